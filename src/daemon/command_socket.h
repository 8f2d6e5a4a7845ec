// The Unix socket on which a daemon hears the commands of its host.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "daemon/authenticator.h"
#include "daemon/lobby.h"
#include "daemon/quota.h"
#include "daemon/relay.h"
#include "wire/caller.h"
#include "wire/channel.h"
#include "wire/io_loop.h"
#include "wire/sockets.h"

namespace drover {

// Destroying it removes the socket, which tells commands that the daemon is not coming back.
class CommandSocket {
 public:
  using Handler = std::function<void(std::unique_ptr<Channel> channel, Caller caller)>;

  // Callers wait from now until Serve(). With `owner_only`, those of other users are turned away.
  static Result<std::unique_ptr<CommandSocket>> Open(std::string path, bool owner_only);
  CommandSocket(std::string path, Fd socket, bool owner_only);
  CommandSocket(const CommandSocket&) = delete;
  CommandSocket& operator=(const CommandSocket&) = delete;
  ~CommandSocket();

  // `handler` gets the commands for the controller. Those for another daemon are relayed there.
  void Serve(IoLoop& loop, Authenticator& authenticator, Handler handler);

 private:
  // Takes `connection` unless it fails.
  Status Admit(IoLoop& loop, Fd& connection);
  void Sort(std::unique_ptr<Channel> channel, std::string_view first, const Caller& caller);

  const std::string path_;
  const bool owner_only_;
  Fd socket_;
  CallerDirectory callers_;
  Quota quota_;
  Authenticator* authenticator_ = nullptr;
  Handler handler_;
  std::optional<Lobby> lobby_;
  Relay onward_{nullptr};
  std::unique_ptr<Listener> listener_;
};

}  // namespace drover
