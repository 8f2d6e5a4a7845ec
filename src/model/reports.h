// What sreport and sdiag ask for.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/fields.h"
#include "base/time.h"
#include "model/trend.h"

namespace drover {

// What became of one resource of the cluster. All but `count` are amounts times seconds.
struct ResourceUse {
  std::string tres;
  uint64_t count = 0;  // How much the cluster had at the end of the period.
  uint64_t reported = 0;
  // These five add up to `reported`, unless jobs shared CPUs.
  uint64_t allocated = 0;
  uint64_t down = 0;
  uint64_t planned_down = 0;
  uint64_t planned = 0;
  uint64_t idle = 0;
  uint64_t overcommitted = 0;  // What waiting jobs asked for beyond `planned`.
  FIELDS(tres, count, reported, allocated, down, planned_down, planned, idle, overcommitted)
};

struct UsageRow {
  std::string user;               // Empty in the row that sums an account or a wckey.
  std::string group;              // The account or the wckey. Merged rows list several.
  uint32_t depth = 0;             // In the tree of accounts.
  std::vector<uint64_t> seconds;  // One for each of UsageReport::resources.
  FIELDS(user, group, depth, seconds)
};

// A stretch of time in which a reservation was in force and did not change.
struct ReservationUse {
  std::string name;
  uint32_t id = 0;
  Time start;
  Time end;
  std::string nodes;
  std::string flags;
  // One for each of UsageReport::resources.
  std::vector<uint64_t> counts;
  std::vector<uint64_t> allocated;
  FIELDS(name, id, start, end, nodes, flags, counts, allocated)
};

struct UsageReport {
  std::vector<ResourceUse> resources;  // Only kCluster has more than tres, count and reported.
  std::vector<UsageRow> rows;
  std::vector<ReservationUse> reservations;
  FIELDS(resources, rows, reservations)
};

// Answered in several parts, each with all of `resources`.
struct ReportUsage {
  enum class Kind : uint8_t {
    kCluster,
    kAccountTree,     // An account, its users, then the accounts beneath it.
    kUsersByAccount,  // These three have the greatest use of the first resource first.
    kUsers,
    kUsersByWckey,
    kWckeys,  // A wckey, then its users.
    kReservations,
    kAccounts,  // The whole tree, without users or figures.
  };

  using Reply = UsageReport;
  Kind kind = Kind::kCluster;
  Time from;
  Time to;                        // Not included.
  std::vector<std::string> tres;  // Empty: all.
  // An empty list selects all.
  std::vector<std::string> users;
  std::vector<std::string> accounts;  // In kAccountTree without users, with those beneath them.
  std::vector<std::string> wckeys;
  std::vector<std::string> reservations;
  std::vector<std::string> nodes;  // Of reservations.
  uint32_t top_count = 0;          // 0: all rows.
  std::string cluster;             // Empty: that of the controller that is asked.
  FIELDS(kind, from, to, tres, users, accounts, wckeys, reservations, nodes, top_count, cluster)
};

// A quantity that is measured again and again.
struct Samples {
  uint64_t count = 0;
  uint64_t last = 0;
  uint64_t max = 0;
  uint64_t sum = 0;
  FIELDS(count, last, max, sum)
};

struct PassStatistics {
  Time last_time;
  Samples microseconds;
  Samples depth;  // Jobs looked at.
  Samples tried;  // Those for which nodes were sought.
  Samples queue_length;
  Samples promises;
  FIELDS(last_time, microseconds, depth, tried, queue_length, promises)
};

// Of one type of request, or of one user's.
struct RequestStatistics {
  std::string name;
  uint32_t id = 0;
  uint64_t count = 0;
  uint64_t microseconds = 0;
  FIELDS(name, id, count, microseconds)
};

struct Statistics {
  Time now;
  Time since;
  uint64_t requests_under_way = 0;
  uint64_t history_backlog = 0;  // Changes that the history has yet to take.
  uint64_t submitted = 0;
  uint64_t started = 0;
  uint64_t completed = 0;
  uint64_t cancelled = 0;
  uint64_t failed = 0;
  uint64_t pending = 0;
  uint64_t running = 0;
  uint64_t backfilled = 0;
  uint64_t backfilled_since_start = 0;
  uint64_t backfilled_components = 0;
  PassStatistics passes;
  PassStatistics backfill_passes;   // Those that went on past a job that could not start.
  uint64_t clock_microseconds = 0;  // For reading the clock 1,000 times.
  std::vector<RequestStatistics> by_type;
  std::vector<RequestStatistics> by_user;
  std::vector<TrendPoint> trend;  // If asked for. Oldest first.
  FIELDS(now, since, requests_under_way, history_backlog, submitted, started, completed, cancelled,
         failed, pending, running, backfilled, backfilled_since_start, backfilled_components,
         passes, backfill_passes, clock_microseconds, by_type, by_user, trend)
};

struct GetStatistics {
  using Reply = Statistics;
  bool reset = false;
  Duration trend_span{};  // How far back Statistics::trend is to reach.
  FIELDS(reset, trend_span)
};

}  // namespace drover
