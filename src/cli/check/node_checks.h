// Whether this host has what slurm.conf says of its node, and can fence jobs as cgroup.conf asks.
#pragma once

#include "config/conf_lines.h"
#include "model/cluster_config.h"

namespace drover {

void CheckNode(const ClusterConfig& config, const NodeConfig& node, Findings& findings);

}  // namespace drover
