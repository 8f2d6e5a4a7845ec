// What `drover etcd` does. Both block, and require config.etcd.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"
#include "model/cluster_config.h"

namespace drover {

// Lines for an administrator: the members, the leader, the log, and etcd's space.
Result<std::string> DescribeEtcd(const ClusterConfig& config);

// Moves the state to this host's StateSaveLocation, as SlurmUser. Fails while a controller runs.
// `index` is this host's in config.failover.hosts. Returns what to do next.
Result<std::string> MoveOutOfEtcd(const ClusterConfig& config, uint32_t index);

}  // namespace drover
