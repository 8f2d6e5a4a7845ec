// Where the daemons of a cluster put their Unix sockets, and how a command finds one.
#pragma once

#include <string>
#include <string_view>

#include "base/files.h"
#include "config/client_config.h"

namespace drover {

inline constexpr std::string_view kControllerSocket = "controller.sock";
inline constexpr std::string_view kStreamSocketSuffix = ".srun";

// For a daemon, before it drops any privilege. Makes, with safe modes, and returns the folder:
// ClientConfig::socket_folder if set; else /run/drover/CLUSTER for root and
// /tmp/drover-UID/CLUSTER for anyone else. Only root's is open to other users, unless
// `owner_only`. Refuses a folder that someone else could write.
Result<std::string> PrepareSocketFolder(std::string_view cluster_name,
                                        const std::string& socket_folder, bool owner_only);

// Where a controller that was started as SlurmUser, and so cannot use root's folder, serves all
// users. Its folder is the RuntimeDirectory of a systemd unit.
std::string ServiceSocketPath(std::string_view cluster_name);

// The folder in which a command of this user looks for them.
std::string FindSocketFolder(const ClientConfig& config);

// Connects to the controller's socket if that answers, else to any other *.sock of the cluster.
// Talks only to a daemon of root, SlurmUser or the caller. Fails with kUnreachable.
Result<Fd> ConnectToLocalDaemon(const ClientConfig& config);

// Where a node's agent hears an srun of its own host.
std::string StreamSocketPath(const std::string& folder, std::string_view node);
// Connects to that, with the care of ConnectToLocalDaemon().
Result<Fd> ConnectToLocalNode(const ClientConfig& config, std::string_view node);
// Whether such a socket is there. An empty name stands for any node.
bool HasLocalNode(const ClientConfig& config, std::string_view node = "");

// Whether a socket that this user could connect to is there, with or without a daemon behind it.
// Daemons remove theirs when they stop cleanly, so if not, none is about to come back from a crash.
bool HasDaemonSocket(const ClientConfig& config);

}  // namespace drover
