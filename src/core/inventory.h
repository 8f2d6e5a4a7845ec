// Which nodes and partitions there are: those of slurm.conf, and those that came or went since.
#pragma once

#include <string>
#include <vector>

#include "core/cluster.h"

namespace drover {

// slurm.conf's partitions with scontrol's changes, and with the dynamic nodes that belong to them.
std::vector<Partition> MergePartitions(const Cluster& cluster);
// For one of Cluster::partitions().
bool HasNode(const Partition& partition, const std::string& node);
// Replaces ALL and node sets with their nodes, and leaves out unknown names. In HostLess order.
std::vector<std::string> ResolveNodes(const Cluster& cluster,
                                      const std::vector<std::string>& names);

// Says why an agent may not register, or else sees that its node exists, as slurmd -Z defines it.
Status AdmitNode(Cluster& cluster, const Register& report);
// Gives slurmd -F a FUTURE node that its host matches, or the one that it had before.
Result<NodeConfig> ClaimNode(Cluster& cluster, const ClaimFutureNode& claim);

// Puts slurm.conf's partitions, weights and features in force again, as far as ReconfigFlags lets.
void DropOverrides(Cluster& cluster);

}  // namespace drover
