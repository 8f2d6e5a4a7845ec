// Whether the components of a heterogeneous job fit together, on the nodes and within limits.
#pragma once

#include <string>
#include <vector>

#include "core/limit_checks.h"
#include "scheduler/lineups.h"

namespace drover {

// The partitions in which the components could start if the leader started in `partition`. None if
// one of them could not, even alone.
std::vector<std::vector<Scheduler::Part>> LineupsOf(Cluster& cluster,
                                                    const std::vector<Shared<Job>>& components,
                                                    const std::string& partition);
// Whether each could start by itself, but no way is found for all at once even on idle nodes.
bool FitOnlyApart(Cluster& cluster, const std::vector<Shared<Job>>& components);
// The least that the components other than `job` take of each licence and limit.
PoolAmounts ClaimsBeside(Cluster& cluster, const std::vector<Shared<Job>>& components,
                         const Job& job);
// Likewise of the limits on nodes and minutes, by those that have only one partition to start in.
Companions CompanionsOf(Cluster& cluster, const std::vector<Shared<Job>>& components,
                        const Job& job);

// Refuses components that could each start, but not all at once. Limits refuse them only with
// DenyOnLimit, or for --test-only.
Status CheckTogether(Cluster& cluster, const std::vector<Job>& components, bool test_only);

}  // namespace drover
