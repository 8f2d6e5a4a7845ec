// What a controller's process opens while it is still root, and then the dropping of that.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "daemon/authenticator.h"
#include "daemon/command_socket.h"
#include "daemon/layout.h"
#include "store/disk.h"

namespace drover {

struct ControllerAccess {
  std::unique_ptr<Authenticator> authenticator;
  std::unique_ptr<Authenticator> server_authenticator;  // If slurmdbd has a munged of its own.
  TcpPort port;
  std::unique_ptr<CommandSocket> commands;
};

// Returns as SlurmUser.
Result<ControllerAccess> OpenAccess(IoLoop& loop, const ClusterConfig& config,
                                    const DaemonOptions& options);

// The store has `disk` vet its files as it opens them. SQLite would take any.
Status CheckStateFolder(Disk& disk, const std::string& folder,
                        const std::vector<std::string>& databases);

}  // namespace drover
