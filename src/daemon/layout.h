// Where a daemon's files go and where it listens, from slurm.conf and from how it was started.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "base/files.h"
#include "model/cluster_config.h"
#include "model/requests.h"

namespace drover {

struct DaemonOptions {
  // The folder of `drover up`, which runs the whole cluster on this host. Empty for a lone daemon.
  std::string local_folder;
  bool owner_only = false;  // Serve no other user. Always so for a daemon that root does not run.
  bool foreground = false;
  bool verbose = false;
  std::string log_file;    // In place of slurm.conf's.
  bool federated = false;  // Of `drover up --clusters`, which runs a slurmdbd too.
};

// Reads slurm.conf, and fills in the controller's files and whom it runs as.
Result<ClusterConfig> LoadDaemonConfig(const std::string& path, const DaemonOptions& options);

DaemonFiles AgentFiles(const ClusterConfig& config, const NodeConfig& node,
                       const DaemonOptions& options);
// Replaces %n and %h.
std::string ExpandNodePath(std::string_view path, const NodeConfig& node);
std::string AgentSocketName(const NodeConfig& node);

// Holds what `drover up` and its daemons note down for each other.
std::string LocalRunFolder(const std::string& local_folder);

struct TcpPort {
  Fd socket;
  std::string address;  // Empty: all of this host's.
  uint16_t number = 0;
};

// A lone daemon listens on the configured port of every address. One of `drover up` takes the
// configured address and port if it can, and otherwise falls back on loopback and a free port.
Result<TcpPort> ListenAsController(const ClusterConfig& config, const DaemonOptions& options);
Result<TcpPort> ListenAsAgent(const NodeConfig& node, const DaemonOptions& options);
// May change when the controller restarts.
Result<Endpoint> FindController(const ClusterConfig& config, const DaemonOptions& options);

}  // namespace drover
