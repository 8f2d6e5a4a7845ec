// One round of care for a cluster's worker pods and their nodes: it gathers what PlanPool() needs,
// and carries out what that says.
#pragma once

#include "operator/controller_link.h"
#include "operator/pool_plan.h"
#include "operator/steward.h"

namespace drover::kube {

// `nodes` is null if no controller has answered. With `frozen`, see PoolMoment.
void TendWorkers(Steward& steward, ControllerLink& link, const ClusterRows* nodes, bool frozen);

// A size that the pool leaves open is taken from the smallest of the hosts that it selects.
NodeConfig ForeseenNode(const PoolSpec& pool, const std::vector<Object>& hosts);

}  // namespace drover::kube
