// Which limits hold for a job, by Slurm's precedence, and how much of each the jobs have taken.
#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "model/directory_index.h"
#include "model/job.h"
#include "model/limit_reasons.h"
#include "scheduler/policy.h"

namespace drover {

class Cluster;

// What several jobs together have of one limit. The scheduler does the counting for a pool.
struct LimitCounter {
  LimitKind kind;
  std::string resource;
  uint32_t owner = 0;  // The id of the association or QOS.
  PoolId pool = 0;
  Pool as_pool;
  uint64_t submitted = 0;
  std::map<std::string, uint32_t, std::less<>> nodes;  // With the number of jobs on each.
  // For limits on time, in seconds times the resource.
  Time as_of;
  double used = 0;
  double left = 0;  // Of the running jobs' time limits.
  double rate = 0;  // At which `left` turns into `used`.

  double UsedAt(Time now) const;
  double LeftAt(Time now) const;
};

struct LimitRule {
  LimitKind kind;
  std::string resource;  // Empty for jobs and wall time.
  uint64_t limit = 0;    // Of time, in minutes.
  // False if a limit that takes precedence stands in its place. The job still counts towards it.
  bool binding = true;
  Reason reason = Reason::kNone;
  const Association* association = nullptr;  // Where it is set, unless that is `qos`.
  const Qos* qos = nullptr;
  LimitCounter* counter = nullptr;  // Null for a limit on each job.

  // Jobs that share a node count it once, so limits on nodes can't be pools.
  bool counts_nodes() const;
  bool is_pool() const;
  bool counts_time() const;
  // Whether it is binding, and an operator has not lifted it for the job.
  bool Binds(const Exemptions& exempt) const;
};

// What holds for one user's jobs in one account, QOS and partition.
struct LimitTerms {
  const Association* association = nullptr;
  const Qos* qos = nullptr;
  const Qos* partition_qos = nullptr;  // Null if it is `qos`.
  Reason obstacle = Reason::kNone;     // They may not use the account, QOS or partition.
  bool denies_on_limit = false;
  uint32_t least_priority_for_promise = 0;
  std::vector<LimitRule> rules;

  double usage_factor() const { return qos == nullptr ? 1 : qos->usage_factor.value(); }
};

// For one version of the directory, the configuration and the partitions.
class LimitBook {
 public:
  explicit LimitBook(const Cluster& cluster);

  // Worked out once, and kept.
  const LimitTerms& TermsOf(const Job& job, const Partition& partition) const;
  Pool PoolOf(PoolId pool) const;
  // The rules on `measure` in any of the job's partitions, one for each counter.
  std::vector<const LimitRule*> CountedBy(const Job& job, Measure measure) const;

  // Whether a job that has started counts towards a limit that the scheduler can't plan with.
  bool CountsUnplanned(const Job& job) const;

  // Takes a job in, or out again.
  void Count(const Job& job, bool in);
  // Reads the ledger again, where usage decays.
  void RereadUsage();
  // The running jobs that could use up a limit on time.
  const std::set<JobId>& on_the_clock() const { return on_the_clock_; }

 private:
  class Drafter;
  using TermsKey = std::tuple<uint32_t, std::string, std::string, std::string>;
  using CounterKey = std::tuple<LimitKind, uint32_t, std::string, std::string>;

  LimitCounter& CounterFor(const LimitRule& rule, const Job& job, const LimitTerms& terms) const;
  // Itself, unless its limits are percentages.
  const Qos* InCounts(const Qos* qos) const;
  void ReadUsage(LimitCounter& counter) const;
  void CountRunning(const Job& job, const LimitTerms& terms, bool in);

  const Cluster& cluster_;
  Shared<DirectoryIndex> directory_;
  mutable std::map<TermsKey, LimitTerms, std::less<>> terms_;
  mutable std::map<CounterKey, LimitCounter*> counter_index_;
  mutable std::deque<LimitCounter> counters_;
  mutable std::map<QosId, Qos> relative_;
  std::set<JobId> on_the_clock_;
};

// Of an array's shared record, its tasks.
uint64_t JobCount(const Job& job);
// Whether it counts towards limits on running jobs.
inline bool HoldsResources(const Job& job) { return HasStarted(job) && !HasEnded(job.state); }
// Where a job without a time limit must be given some length.
inline constexpr Duration kTakenForUnlimited = std::chrono::hours(365 * 24);
// What remains of a started job's time limit.
double SecondsLeft(const Job& job, Time now);
// How fast the job uses the resource of a rule on time, before the usage factor.
double RateOf(const LimitRule& rule, const Tres& tres);

}  // namespace drover
