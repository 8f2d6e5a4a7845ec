// slurmdbd: keeps the accounts and the history of several clusters in MariaDB, MySQL or SQLite.
#pragma once

#include <string>

#include "daemon/process.h"

namespace drover {

struct ServerOptions {
  std::string config_path;
  bool foreground = false;
  bool verbose = false;
  // For `drover up`: it listens on a free port of loopback, and notes the number in this file. It
  // keeps the port that the file names, if it can.
  std::string port_file;
};

// Returns when the daemon has been told to stop, or could not start.
Status RunAccountingServer(const ServerOptions& options, const OnReady& on_ready);

}  // namespace drover
