// Fair share and priorities, as sshare and sprio ask for them, and the usage behind them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/job_filter.h"

namespace drover {

struct TresFigure {
  std::string name;  // As in TresAmount.
  double value = 0;
  FIELDS(name, value)
};

// Where an association stands among the others.
struct ShareFigures {
  double normalized_shares = 0;
  double normalized_usage = 0;
  double effective_usage = 0;
  std::optional<double> level_fair_share;  // Only by Fair Tree. May be infinite.
  std::optional<double> fair_share;
  FIELDS(normalized_shares, normalized_usage, effective_usage, level_fair_share, fair_share)
};

struct ShareRow {
  AssociationId id = AssociationId::kNone;
  uint32_t depth = 0;
  std::string account;
  std::string user;
  std::string partition;
  std::optional<uint32_t> shares;  // Unset: Fairshare=parent.
  double raw_usage = 0;
  ShareFigures figures;
  std::vector<TresFigure> minute_limits;  // GrpTRESMins
  std::vector<TresFigure> minutes_used;
  std::vector<TresFigure> minutes_left;  // Of running jobs' time limits.
  std::string parent;                    // The account above it. Empty for root.
  FIELDS(id, depth, account, user, partition, shares, raw_usage, figures, minute_limits,
         minutes_used, minutes_left, parent)
};

struct ShareRows {
  std::vector<ShareRow> rows;  // Each before those beneath it.
  std::string cluster;
  bool fair_tree = false;
  std::vector<std::string> resources;  // All that are tracked, in Slurm's order.
  FIELDS(rows, cluster, fair_tree, resources)
};

// Answered in several parts.
struct ListShares {
  using Reply = ShareRows;
  std::vector<std::string> accounts;  // Empty: all.
  std::vector<std::string> users;     // Empty: the caller, unless `all_users`.
  bool all_users = false;
  FIELDS(accounts, users, all_users)
};

// The parts of a job's priority: their factors, or their weights.
struct PriorityParts {
  double age = 0;
  double association = 0;
  double fair_share = 0;
  double size = 0;
  double partition = 0;
  double qos = 0;
  std::vector<TresFigure> tres;  // One for each of PriorityWeightTRES.
  FIELDS(age, association, fair_share, size, partition, qos, tres)
};

// One for each partition of a job.
struct PriorityRow {
  JobId job = JobId::kNone;
  uint32_t uid = 0;
  std::string user;
  std::string account;
  std::string qos;
  std::string partition;
  int32_t nice = 0;
  uint32_t priority = 0;
  bool fixed = false;  // An administrator has set the priority, so it has no parts.
  PriorityParts factors;
  FIELDS(job, uid, user, account, qos, partition, nice, priority, fixed, factors)
};

struct PriorityRows {
  std::vector<PriorityRow> rows;
  std::string cluster;
  PriorityParts weights;
  FIELDS(rows, cluster, weights)
};

// The pending jobs that could start. Answered in several parts.
struct ListPriorities {
  using Reply = PriorityRows;
  JobFilter filter;
  bool only_weights = false;
  FIELDS(filter, only_weights)
};

// How much of one resource has been used, and how fast that grows.
struct Gauge {
  std::string resource;  // As in TresAmount, or one of model/ledger.h.
  double seconds = 0;
  double rate = 0;  // What running jobs hold.
  FIELDS(resource, seconds, rate)
};

// The usage of one association's own jobs, or of one QOS.
struct Meter {
  uint32_t id = 0;
  Time as_of;
  Time zeroed;             // When it was last reset, or else made.
  bool permanent = false;  // NoDecay
  uint32_t running = 0;
  std::vector<Gauge> gauges;
  FIELDS(id, as_of, zeroed, permanent, running, gauges)
};

// Part of the durable state. It follows from the jobs' own events: see model/ledger.h.
struct UsageLedger {
  Duration half_life{};             // Zero: usage does not decay.
  Time period_start;                // Of the current PriorityUsageResetPeriod.
  std::vector<Meter> associations;  // By ascending id, as is the next.
  std::vector<Meter> qos;
  FIELDS(half_life, period_start, associations, qos)
};

// The log's event for a change in how usage is charged: all is charged up to `until` in the old
// way.
struct UsageCharged {
  Time until;
  Duration half_life{};  // From then on.
  bool reset = false;    // A new period starts then, from zero.
  FIELDS(until, half_life, reset)
};

void Charge(UsageLedger& ledger, const UsageCharged& event);

}  // namespace drover
