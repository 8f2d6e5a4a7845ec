// slurmdbd: keeps the accounts and the history of several clusters in MariaDB or MySQL.
#pragma once

#include <string>

#include "daemon/process.h"

namespace drover {

struct ServerOptions {
  std::string config_path;
  bool foreground = false;
  bool verbose = false;
};

// Returns when the daemon has been told to stop, or could not start.
Status RunAccountingServer(const ServerOptions& options, const OnReady& on_ready);

}  // namespace drover
