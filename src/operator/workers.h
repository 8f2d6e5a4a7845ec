// One round of care for a cluster's worker pods and their nodes: it gathers what PlanPool() needs,
// and carries out what that says.
#pragma once

#include "operator/config_text.h"
#include "operator/controller_link.h"
#include "operator/pool_plan.h"
#include "operator/steward.h"

namespace drover::kube {

// `nodes` is null if no controller has answered. `config` is null if no spec is in force.
void TendWorkers(Steward& steward, ControllerLink& link, const ClusterRows* nodes,
                 const ConfigText* config);

// A size that the pool leaves open is taken from the smallest of the hosts that it selects.
NodeConfig ForeseenNode(const PoolSpec& pool, const std::vector<Object>& hosts);

}  // namespace drover::kube
