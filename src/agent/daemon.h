// slurmd and sackd: the Agent and the Relay on real sockets and processes.
#pragma once

#include "agent/config_source.h"
#include "agent/node_identity.h"
#include "daemon/process.h"
#include "model/cluster_config.h"

namespace drover {

// Both return when the daemon has stopped. `config` is what `source` has loaded.
Status RunAgentDaemon(const ConfigSource& source, const ClusterConfig& config,
                      const NodeIdentity& identity, const OnReady& on_ready);
Status RunRelayDaemon(const ConfigSource& source, const ClusterConfig& config,
                      const OnReady& on_ready);

}  // namespace drover
