// The way from this host to the controller, which the host's commands take too, and the
// configuration that comes with it.
#pragma once

#include <memory>
#include <string>

#include "agent/config_source.h"
#include "agent/dial.h"
#include "daemon/authenticator.h"
#include "daemon/command_socket.h"
#include "daemon/relay.h"

namespace drover {

class Uplink {
 public:
  Uplink(IoLoop& loop, const ConfigSource& source, ClusterConfig config);

  Status Open(const std::string& socket_name);
  const std::string& socket_folder() const { return socket_folder_; }
  DialController Dialler();
  const ClusterConfig& config() const { return config_; }
  // Reads the files again, and takes up a new key or controller's address. A failure changes
  // nothing.
  Status Reload();

 private:
  IoLoop& loop_;
  const ConfigSource& source_;
  ClusterConfig config_;
  std::string socket_folder_;
  std::unique_ptr<Authenticator> authenticator_;
  Relay relay_;
  std::unique_ptr<CommandSocket> commands_;
};

}  // namespace drover
