// Holds a job against the rules of its account and QOS.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <vector>

#include "core/cluster.h"
#include "core/limit_book.h"

namespace drover {

struct Footprint;

// What the other components of a job take of the limits that are no pools.
struct Companions {
  struct Part {
    std::set<std::string> nodes;
    uint64_t unplaced_nodes = 0;
    double seconds = 0;
  };

  void Add(const LimitTerms& terms, const Footprint& footprint);

  std::map<PoolId, Part> by_counter;
};

// What a job has in a partition, or would have.
struct Footprint {
  // Before it is placed: with the shortest time limit that it accepts.
  Footprint(const Cluster& cluster, const Job& job, const Partition& partition, Tres resources);
  Footprint(const Cluster& cluster, const Job& job, const Partition& partition,
            const std::vector<NodeShare>& placed, Duration limit);

  Tres tres;  // With billing and licences.
  double billing = 0;
  Duration time_limit{};
  Exemptions exempt;
  const std::vector<NodeShare>* shares = nullptr;  // Null before it is placed.
  const Companions* companions = nullptr;
};

// In the unit of the rule's limit. Of a pool, `used` is left at zero.
struct Weighing {
  uint64_t used = 0;
  uint64_t asked = 0;
  bool breached = false;
};

// Whether it binds the job, and is on something other than pending jobs.
bool LimitsStarts(const LimitRule& rule, const Footprint& footprint);
// Requires a rule that LimitsStarts.
Weighing Weigh(const Cluster& cluster, const LimitTerms& terms, const LimitRule& rule,
               const Footprint& footprint);
// The first binding rule that is breached, or null.
const LimitRule* FindBreach(const Cluster& cluster, const LimitTerms& terms,
                            const Footprint& footprint);
// Null if the job could start once others have ended.
const LimitRule* FindHopelessBreach(const Cluster& cluster, const LimitTerms& terms,
                                    const Footprint& footprint);
// The longest time limit that the limits on each job allow.
Duration LongestWall(const LimitTerms& terms);

// Refuses a job that its limits would not let start even by itself.
Status CheckCouldStart(Cluster& cluster, const Job& job);
// Likewise, but only if its QOS says DenyOnLimit.
Status CheckDenyOnLimit(Cluster& cluster, const Job& job);
// For `count` more jobs like this one. They take the place of as many of `replaced`, if there is
// one.
Status CheckSubmitLimits(Cluster& cluster, const Job& job, uint64_t count,
                         const Job* replaced = nullptr);

// For these jobs together, which take the place of those.
Status CheckSubmitLimits(Cluster& cluster, const std::vector<Job>& added,
                         const std::vector<Shared<Job>>& leaving);

std::optional<PoolId> LicensePool(const Cluster& cluster, const std::string& name);
// Whether the cluster has that many in all.
Status CheckLicenses(const Cluster& cluster, const ResourceRequest& request);

}  // namespace drover
