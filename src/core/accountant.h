// The scheduler's Policy, from the directory, the configuration, the jobs and their usage.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "scheduler/policy.h"

namespace drover {

class Cluster;
class LimitBook;
class Priorities;

// Made anew, with the Scheduler, when the configuration, the partitions or the directory change.
class Accountant final : public Policy {
 public:
  // Takes in the jobs that the cluster has. It keeps the reference. `earlier` may be null.
  Accountant(const Cluster& cluster, const Priorities* earlier);
  ~Accountant() override;

  // For each later change of a job. Either may be null.
  void Track(const Job* before, const Job* after);

  Standing StandingOf(const Job& job, const Partition& partition) const override;
  Reason Bar(const Job& job, const Partition& partition, const Tres& tres) const override;
  Reason BarStart(std::span<const Placed> parts) const override;
  Reason BarPromise(std::span<const Placed> parts) const override;
  bool StopsOthers(const Job& job, const Partition& partition, const Tres& tres,
                   Reason reason) const override;
  Bounds BoundsOf(const Job& job, const Partition& partition) const override;
  std::vector<Claim> ClaimsOf(const Job& job, const Partition& partition,
                              const Tres& tres) override;
  Pool PoolOf(PoolId pool) const override;

  // Replaced by each new calculation.
  const Shared<Priorities>& priorities() const { return priorities_; }
  const LimitBook& limits() const { return *limits_; }
  // When KeepAccounts next has work, if nothing else happens.
  std::optional<Time> NextDue() const;

 private:
  friend void KeepAccounts(Cluster& cluster);

  Time AgesDue() const;
  // Each of these is not set while there is nothing to do.
  std::optional<Time> SharesDue() const;
  std::optional<Time> ClocksDue() const;
  std::optional<Time> RetryDue() const;
  // Returns whether the scheduler must rerank.
  bool Recalculate(Cluster& cluster, bool ages_too);

  const Cluster& cluster_;
  std::unique_ptr<LimitBook> limits_;
  Shared<Priorities> priorities_;
  Time clocks_checked_;
  Time reranked_;
  bool usage_grew_ = false;      // A job has ended since the last calculation.
  bool bars_are_stale_ = false;  // Perhaps one can be lifted, or a promise can no longer be kept.
  // Since `reranked_`, a job was barred by something that can pass.
  mutable bool barred_for_now_ = false;
};

// Brings fair share and ages up to date, and ends jobs that have used up a limit, when that is due.
// Settle calls it before each pass.
void KeepAccounts(Cluster& cluster);

// For a job that is about to start: its priority, and what its usage is charged to.
StartFacts FactsFor(Cluster& cluster, const Job& job, const Partition& partition,
                    const std::vector<NodeShare>& shares);

}  // namespace drover
