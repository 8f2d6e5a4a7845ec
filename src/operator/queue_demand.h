// Which nodes the waiting jobs need. It packs them roughly, and the scheduler has the last word:
// a job is never tied to a pod that Kubernetes may have no room for.
#pragma once

#include <set>
#include <string>
#include <vector>

#include "operator/limit_forecast.h"

namespace drover::kube {

// Whether more nodes could help it. If it is held, dependent or at a limit, they could not.
bool WaitsForNodes(const JobRow& row);

// Jobs take, in order of priority, nodes that are up, then those in `with_pods`, then the rest.
// Those that `limits` would hold back take none.
std::set<std::string> NeededNodes(std::vector<JobRow> waiting, const ClusterRows& cluster,
                                  const std::set<std::string>& with_pods, LimitForecast limits);

}  // namespace drover::kube
