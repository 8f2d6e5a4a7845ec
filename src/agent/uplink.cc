#include "agent/uplink.h"

#include <unistd.h>

#include <utility>

#include "base/log.h"
#include "wire/locate.h"

namespace drover {

Uplink::Uplink(IoLoop& loop, const ConfigSource& source, ClusterConfig config)
    : loop_(loop), source_(source), config_(std::move(config)), relay_(Dialler()) {}

Status Uplink::Open(const std::string& socket_name) {
  const bool owner_only = source_.options().owner_only || geteuid() != 0;
  ASSIGN_OR_RETURN(authenticator_, Authenticator::Open(loop_, config_.auth));
  WarnIfMungeIsDown(config_.auth);
  ASSIGN_OR_RETURN(socket_folder_, PrepareSocketFolder(config_.node_settings.cluster_name,
                                                       config_.socket_folder, owner_only));
  ASSIGN_OR_RETURN(commands_,
                   CommandSocket::Open(JoinPath(socket_folder_, socket_name), owner_only));
  commands_->Serve(loop_, *authenticator_, [this](std::unique_ptr<Channel> channel, Caller caller) {
    relay_.AcceptCommand(std::move(channel), std::move(caller));
  });
  return {};
}

DialController Uplink::Dialler() {
  return [this]() -> Result<std::unique_ptr<Channel>> {
    ASSIGN_OR_RETURN(const Endpoint controller, FindController(config_, source_.options()));
    return authenticator_->Dial(controller);
  };
}

Status Uplink::Reload() {
  ASSIGN_OR_RETURN(ClusterConfig fresh, source_.Load());
  RETURN_IF_ERROR(authenticator_->Reload(fresh.auth));
  config_ = std::move(fresh);
  LogInfo("read {} again", config_.path);
  return {};
}

}  // namespace drover
