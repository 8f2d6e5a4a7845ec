#include "daemon/command_socket.h"

#include <sys/socket.h>
#include <unistd.h>

#include <utility>

#include "base/users.h"
#include "daemon/metered_channel.h"
#include "wire/route.h"

namespace drover {

Result<std::unique_ptr<CommandSocket>> CommandSocket::Open(std::string path, bool owner_only) {
  ASSIGN_OR_RETURN(Fd socket, ListenUnix(path, owner_only ? 0600 : 0666));
  return std::make_unique<CommandSocket>(std::move(path), std::move(socket), owner_only);
}

CommandSocket::CommandSocket(std::string path, Fd socket, bool owner_only)
    : path_(std::move(path)),
      owner_only_(owner_only),
      socket_(std::move(socket)),
      quota_(LimitsOfUser()) {}

CommandSocket::~CommandSocket() { unlink(path_.c_str()); }

void CommandSocket::Serve(IoLoop& loop, Authenticator& authenticator, Handler handler) {
  authenticator_ = &authenticator;
  handler_ = std::move(handler);
  lobby_.emplace(loop, Lobby::Limits());
  auto accept = [this, &loop](Fd connection) {
    const Status admitted = Admit(loop, connection);
    if (admitted.ok()) return;
    const std::string refusal = RefusalBytes(admitted.error());
    send(connection.get(), refusal.data(), refusal.size(), MSG_NOSIGNAL);
  };
  listener_ = Listener::Create(loop, std::move(socket_), std::move(accept));
}

Status CommandSocket::Admit(IoLoop& loop, Fd& connection) {
  ASSIGN_OR_RETURN(Caller caller, callers_.Identify(connection.get(), loop.Uptime()));
  if (owner_only_ && caller.owner.uid != geteuid()) {
    return Fail(ErrorCode::kDenied, "Access/permission denied: this cluster serves only {}",
                UserName(geteuid()));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Quota::Ticket> ticket, quota_.Admit(caller.owner.uid));
  lobby_->Admit(MakeMeteredChannel(loop, std::move(connection), std::move(ticket)),
                {.on_speech = [this, caller = std::move(caller)](std::unique_ptr<Channel> channel,
                                                                 std::string_view first) {
                  Sort(std::move(channel), first, caller);
                }});
  return {};
}

void CommandSocket::Sort(std::unique_ptr<Channel> channel, std::string_view first,
                         const Caller& caller) {
  const std::optional<Endpoint> route = DecodeRoute(first);
  if (!route) return handler_(std::move(channel), caller);
  onward_.Carry(Lobby::SkipFirstFrame(std::move(channel)), authenticator_->DialForCommand(*route),
                caller);
}

}  // namespace drover
