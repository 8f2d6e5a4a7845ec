#include "step/control_socket.h"

#include <arpa/inet.h>

#include <cstring>

#include "step/descriptors.h"
#include "wire/messages.h"

namespace drover {
namespace {

// Every connection opens with the caller's protocol version, in network byte order.
using Greeting = uint32_t;

Result<Fd> ConnectAndGreet(const std::string& path, const std::vector<int>& descriptors) {
  ASSIGN_OR_RETURN(Fd socket, ConnectUnix(path));
  const Greeting greeting = htonl(kProtocolVersion);
  const std::string_view bytes(reinterpret_cast<const char*>(&greeting), sizeof greeting);
  RETURN_IF_ERROR(SendParcel(socket.get(), bytes, descriptors));
  return socket;
}

bool IsAcceptable(std::string_view bytes) {
  Greeting greeting = 0;
  if (bytes.size() != sizeof greeting) return false;
  std::memcpy(&greeting, bytes.data(), sizeof greeting);
  return ntohl(greeting) >= kOldestProtocolVersion;
}

}  // namespace

Result<std::unique_ptr<Channel>> DialSupervisor(IoLoop& loop, const std::string& socket_path) {
  ASSIGN_OR_RETURN(Fd socket, ConnectAndGreet(socket_path, {}));
  return MakePlainChannel(loop, std::move(socket));
}

Status HandOverStream(const std::string& socket_path, const Fd& stream) {
  RETURN_IF_ERROR(ConnectAndGreet(socket_path, {stream.get()}));
  return {};
}

ControlSocket::ControlSocket(IoLoop& loop, Fd listener, Handlers handlers)
    : loop_(loop), handlers_(std::move(handlers)) {
  listener_ = Listener::Create(loop, std::move(listener), [this](Fd socket) {
    const int fd = socket.get();
    newcomers_[fd].socket = std::move(socket);
    ReadGreeting(fd);
  });
}

void ControlSocket::Announce(const Exited& exited) {
  announcement_ = Encode(Report(exited));
  for (const auto& [id, agent] : agents_) agent->Send(announcement_);
}

void ControlSocket::ReadGreeting(int fd) {
  Newcomer& newcomer = newcomers_[fd];
  Result<Parcel> greeting = ReceiveParcel(fd, sizeof(Greeting));
  if (!greeting.ok() && greeting.error().code == ErrorCode::kBusy) {
    if (!newcomer.watch)
      newcomer.watch = loop_.WatchFd(fd, [this, fd] { ReadGreeting(fd); }, nullptr);
    return newcomer.watch->Want(true, false);
  }
  Fd socket = std::move(newcomer.socket);
  newcomers_.erase(fd);
  if (!greeting.ok() || !IsAcceptable(greeting->bytes)) return;
  if (greeting->descriptors.empty()) return AddAgent(std::move(socket));
  handlers_.on_stream(std::move(greeting->descriptors.front()));
}

void ControlSocket::AddAgent(Fd socket) {
  const uint64_t id = ++agents_seen_;
  Channel& agent = *(agents_[id] = MakePlainChannel(loop_, std::move(socket)));
  const auto on_frame = [this](std::string_view frame) {
    if (Order order; Decode(frame, order).ok()) handlers_.on_order(order);
  };
  agent.Start({.on_frame = on_frame, .on_closed = [this, id](const Error&) { agents_.erase(id); }});
  // Any frame tells the agent that the run has been taken up.
  agent.Send(announcement_);
}

}  // namespace drover
