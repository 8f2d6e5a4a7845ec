// Which node an agent is: one of slurm.conf's, one that it defines, or a FUTURE one that it is
// given.
#pragma once

#include <optional>
#include <string>

#include "daemon/layout.h"
#include "model/cluster_config.h"

namespace drover {

// What slurmd's command line says.
struct NodeWish {
  std::string name;                           // -N
  bool dynamic = false;                       // -Z
  std::string settings;                       // --conf
  std::optional<std::string> future_feature;  // -F
  bool claims_reboot = false;                 // -b
};

struct NodeIdentity {
  NodeConfig node;
  bool defines_node = false;
  bool claims_reboot = false;
  // What --conf says. Otherwise the host's own count.
  std::string stated_address;
  std::string stated_hostname;
};

// For -F it blocks until the controller has answered.
Result<NodeIdentity> FindIdentity(const ClusterConfig& config, const DaemonOptions& options,
                                  const NodeWish& wish);

// The numeric address from which this host reaches the controller. Empty if there is no way there.
std::string FindSourceAddress(const ClusterConfig& config, const DaemonOptions& options);

}  // namespace drover
