// What the scheduler asks about a job beyond its shape: how it ranks, and what limits it.
//
// Two jobs get the same answers if they have the same owner, account, QOS, nice value, set
// priority, time limit, exemptions and resources, except that the older one's priority may be the
// higher.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "model/cluster_config.h"
#include "model/job.h"

namespace drover {

// Something that running jobs hold a number of until they end: a licence, an account's GrpTRES of
// one resource, a user's MaxJobs. Pool N is the configuration's Nth licence, as far as those go.
using PoolId = uint32_t;

struct Pool {
  uint64_t capacity = 0;
  Reason reason = Reason::kNone;  // Of a job that waits for it.
};

struct Claim {
  PoolId pool = 0;
  uint64_t amount = 0;
  // The most that the pool may hold, with this claim, for the job to start. Others may have taken
  // the pool past that, and past its capacity.
  uint64_t ceiling = 0;
};

struct Standing {
  uint32_t priority = 0;
  uint32_t without_age = 0;  // Jobs for which this is the same are of equal standing.
  bool may_hold_promise = true;
};

// What a QOS lifts of its partition's limits, and what the limits cut a job's ranges down to.
struct Bounds {
  bool over_partition_time = false;
  bool over_partition_max_nodes = false;
  bool under_partition_min_nodes = false;
  uint32_t max_nodes = UINT32_MAX;
  Duration max_time = kUnlimited;  // For a job with --time-min.
};

// A job, or a component of one, with the place that was found for it.
struct Placed {
  const Job& job;
  const Partition& partition;
  const std::vector<NodeShare>& shares;
  Duration time_limit;
};

class Policy {
 public:
  virtual ~Policy() = default;

  // A standing changes, and a bar is lifted, only with Scheduler::Rerank. These are quick.
  virtual Standing StandingOf(const Job& job, const Partition& partition) const = 0;
  // What keeps the job from starting with `tres`, other than a pool. It then holds no promise.
  virtual Reason Bar(const Job& job, const Partition& partition, const Tres& tres) const = 0;
  // The last word on a job, with all its components.
  virtual Reason BarStart(std::span<const Placed> parts) const = 0;
  // What might keep it from starting at a later time, and so from keeping nodes from others.
  virtual Reason BarPromise(std::span<const Placed> parts) const { return BarStart(parts); }
  // Whether no job may pass one that waits with this reason: assoc_limit_stop.
  virtual bool StopsOthers(const Job& /*job*/, const Partition& /*partition*/, const Tres& /*tres*/,
                           Reason /*reason*/) const {
    return false;
  }

  // These never change: a new Scheduler is made when they would.
  virtual Bounds BoundsOf(const Job& job, const Partition& partition) const = 0;
  // For a job that has `tres`, or would have. It may number new pools. The first that is short
  // gives the reason.
  virtual std::vector<Claim> ClaimsOf(const Job& job, const Partition& partition,
                                      const Tres& tres) = 0;
  virtual Pool PoolOf(PoolId pool) const = 0;
};

}  // namespace drover
