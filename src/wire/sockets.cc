#include "wire/sockets.h"

#include <arpa/inet.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/users.h"

namespace drover {
namespace {

constexpr int kBacklog = 65535;  // The kernel lowers it to net.core.somaxconn.
constexpr int kKeepAliveIdleSeconds = 30;
constexpr int kKeepAliveIntervalSeconds = 10;
constexpr int kKeepAliveProbes = 6;
constexpr int kAcceptsPerTurn = 64;
constexpr Duration kAcceptPause{100};

Result<Fd> NewSocket(int family) {
  Fd fd(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  if (!fd.valid()) return SystemError("cannot make a socket");
  return fd;
}

void SetOption(const Fd& socket, int level, int name, int value) {
  setsockopt(socket.get(), level, name, &value, sizeof value);
}

struct UnixAddress {
  sockaddr_un name{.sun_family = AF_UNIX};
  Fd folder;  // What a path that is too long for `name` is reached through.
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }
};

Result<UnixAddress> MakeUnixAddress(const std::string& path) {
  UnixAddress address;
  std::string name = path;
  if (name.size() >= sizeof address.name.sun_path) {
    ASSIGN_OR_RETURN(address.folder, OpenFile(ParentFolder(path), O_PATH | O_DIRECTORY));
    name = fmt::format("/proc/self/fd/{}/{}", address.folder.get(), BaseName(path));
  }
  if (name.empty() || name.size() >= sizeof address.name.sun_path) {
    return Fail("the name of socket '{}' is empty or too long", path);
  }
  name.copy(address.name.sun_path, name.size());
  return address;
}

Status RemoveStaleSocket(const std::string& path) {
  struct stat status = {};
  if (lstat(path.c_str(), &status) != 0) return {};
  if (!S_ISSOCK(status.st_mode)) return Fail("{} is in the way: it is not a socket", path);
  if (const Result<Fd> probe = ConnectUnix(path);
      probe.ok() || probe.error().code == ErrorCode::kBusy) {
    return Fail(ErrorCode::kBusy, "another process is listening on {}", path);
  }
  if (unlink(path.c_str()) != 0) return SystemError("cannot remove the old socket {}", path);
  return {};
}

struct TcpAddress {
  sockaddr_storage name = {};
  socklen_t size = 0;
  const sockaddr* get() const { return reinterpret_cast<const sockaddr*>(&name); }
};

// IPv4 comes first, so that whoever listens on a name and whoever dials it pick the same address.
Result<std::vector<TcpAddress>> Resolve(const std::string& host, uint16_t port) {
  const addrinfo hints{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* list = nullptr;
  const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &hints, &list);
  if (error != 0) {
    return Fail(ErrorCode::kUnreachable, "cannot resolve '{}': {}", host, gai_strerror(error));
  }
  std::vector<TcpAddress> addresses;
  for (const int family : {AF_INET, AF_INET6}) {
    for (const addrinfo* entry = list; entry != nullptr; entry = entry->ai_next) {
      if (entry->ai_family != family) continue;
      TcpAddress& address = addresses.emplace_back();
      address.size = entry->ai_addrlen;
      std::memcpy(&address.name, entry->ai_addr, entry->ai_addrlen);
    }
  }
  freeaddrinfo(list);
  return addresses;
}

std::string Spell(const TcpAddress& address, int flags) {
  std::array<char, NI_MAXHOST> text{};
  if (getnameinfo(address.get(), address.size, text.data(), text.size(), nullptr, 0, flags) != 0) {
    return "";
  }
  constexpr std::string_view kMapped = "::ffff:";
  const std::string_view spelled = text.data();
  return std::string(spelled.substr(spelled.starts_with(kMapped) ? kMapped.size() : 0));
}

// Accepted sockets inherit these options from their listener.
Result<Fd> NewTcpSocket(int family) {
  ASSIGN_OR_RETURN(Fd socket, NewSocket(family));
  SetOption(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  SetOption(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPIDLE, kKeepAliveIdleSeconds);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPINTVL, kKeepAliveIntervalSeconds);
  SetOption(socket, IPPROTO_TCP, TCP_KEEPCNT, kKeepAliveProbes);
  // On dialling sockets too: one that lingers on a daemon's port would keep the daemon from it.
  SetOption(socket, SOL_SOCKET, SO_REUSEADDR, 1);
  return socket;
}

// Dialling a free port of this host can be given that same port to dial from.
bool IsConnectedToItself(const Fd& socket, const TcpAddress& peer) {
  TcpAddress own{.size = sizeof own.name};
  return getsockname(socket.get(), reinterpret_cast<sockaddr*>(&own.name), &own.size) == 0 &&
         own.size == peer.size && std::memcmp(&own.name, &peer.name, own.size) == 0;
}

class SocketListener : public Listener {
 public:
  SocketListener(IoLoop& loop, Fd socket, std::function<void(Fd)> on_connection)
      : loop_(loop),
        socket_(std::move(socket)),
        on_connection_(std::make_shared<std::function<void(Fd)>>(std::move(on_connection))),
        watch_(loop.WatchFd(socket_.get(), [this] { Accept(); }, nullptr)) {
    watch_->Want(true, false);
  }

  ~SocketListener() override { loop_.Cancel(pause_); }

 private:
  void Accept() {
    const auto on_connection = on_connection_;
    // The callback may destroy the listener, which leaves this the only owner.
    for (int i = 0; i < kAcceptsPerTurn && on_connection.use_count() > 1; ++i) {
      Fd connection(accept4(socket_.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
      if (!connection.valid()) {
        if (errno == EMFILE || errno == ENFILE || errno == ENOBUFS || errno == ENOMEM) Pause();
        return;
      }
      starved_ = false;
      (*on_connection)(std::move(connection));
    }
  }

  void Pause() {
    if (!std::exchange(starved_, true)) {
      LogWarning("{}", SystemError("cannot accept connections for now").message);
    }
    watch_->Want(false, false);
    pause_ = loop_.After(kAcceptPause, [this] { watch_->Want(true, false); });
  }

  IoLoop& loop_;
  Fd socket_;
  std::shared_ptr<std::function<void(Fd)>> on_connection_;
  std::unique_ptr<IoLoop::Watch> watch_;
  Loop::TimerId pause_ = Loop::TimerId::kNone;
  bool starved_ = false;
};

}  // namespace

Result<Fd> ListenUnix(const std::string& path, mode_t mode) {
  ASSIGN_OR_RETURN(const UnixAddress address, MakeUnixAddress(path));
  RETURN_IF_ERROR(RemoveStaleSocket(path));
  ASSIGN_OR_RETURN(Fd socket, NewSocket(AF_UNIX));
  // No one can connect before listen(), by when the mode is right.
  if (bind(socket.get(), address.get(), sizeof address.name) != 0 ||
      chmod(path.c_str(), mode) != 0 || listen(socket.get(), kBacklog) != 0) {
    return SystemError("cannot listen on {}", path);
  }
  return socket;
}

Result<Fd> ConnectUnix(const std::string& path) {
  ASSIGN_OR_RETURN(const UnixAddress address, MakeUnixAddress(path));
  ASSIGN_OR_RETURN(Fd socket, NewSocket(AF_UNIX));
  if (connect(socket.get(), address.get(), sizeof address.name) == 0) return socket;
  if (errno == EAGAIN) return Fail(ErrorCode::kBusy, "too many connections wait at {}", path);
  return SystemError("cannot connect to {}", path);
}

Result<Fd> ListenTcp(const std::string& address, uint16_t port) {
  std::string host = address;
  if (host.empty()) host = NewSocket(AF_INET6).ok() ? "::" : "0.0.0.0";
  ASSIGN_OR_RETURN(const std::vector<TcpAddress> candidates, Resolve(host, port));
  Error failure = Fail("'{}' has no address", host);
  for (const TcpAddress& candidate : candidates) {
    ASSIGN_OR_RETURN(Fd socket, NewTcpSocket(candidate.name.ss_family));
    if (candidate.name.ss_family == AF_INET6) SetOption(socket, IPPROTO_IPV6, IPV6_V6ONLY, 0);
    if (bind(socket.get(), candidate.get(), candidate.size) == 0 &&
        listen(socket.get(), kBacklog) == 0) {
      return socket;
    }
    const bool taken = errno == EADDRINUSE;
    failure =
        SystemError("cannot listen on port {}{}{}", port, address.empty() ? "" : " of ", address);
    if (taken) return Error{ErrorCode::kBusy, failure.message};
  }
  return failure;
}

uint16_t LocalPort(int socket) {
  sockaddr_in6 name = {};  // IPv4 has its port in the same place.
  socklen_t size = sizeof name;
  if (getsockname(socket, reinterpret_cast<sockaddr*>(&name), &size) != 0) return 0;
  return ntohs(name.sin6_port);
}

Result<Fd> ConnectTcp(const std::string& address, uint16_t port) {
  ASSIGN_OR_RETURN(const std::vector<TcpAddress> candidates, Resolve(address, port));
  int error = EHOSTUNREACH;
  for (const TcpAddress& candidate : candidates) {
    ASSIGN_OR_RETURN(Fd socket, NewTcpSocket(candidate.name.ss_family));
    if (connect(socket.get(), candidate.get(), candidate.size) != 0 && errno != EINPROGRESS) {
      error = errno;
    } else if (IsConnectedToItself(socket, candidate)) {
      error = ECONNREFUSED;
    } else {
      return socket;
    }
  }
  const std::string action = fmt::format("cannot connect to port {} of {}", port, address);
  return Error{ErrorCode::kUnreachable, ErrorFromErrno(error, action).message};
}

Result<std::string> ResolveAddress(const std::string& host) {
  ASSIGN_OR_RETURN(const std::vector<TcpAddress> candidates, Resolve(host, 0));
  if (candidates.empty()) return Fail(ErrorCode::kUnreachable, "'{}' has no address", host);
  return Spell(candidates.front(), NI_NUMERICHOST);
}

bool IsNumericAddress(const std::string& address) {
  in6_addr parsed = {};
  return inet_pton(AF_INET, address.c_str(), &parsed) == 1 ||
         inet_pton(AF_INET6, address.c_str(), &parsed) == 1;
}

// Connecting a datagram socket picks a route and sends nothing.
std::string SourceAddressTowards(const std::string& address, uint16_t port) {
  const Result<std::vector<TcpAddress>> candidates = Resolve(address, port);
  if (!candidates.ok()) return "";
  for (const TcpAddress& candidate : *candidates) {
    const Fd probe(socket(candidate.name.ss_family, SOCK_DGRAM | SOCK_CLOEXEC, 0));
    TcpAddress own{.size = sizeof own.name};
    if (connect(probe.get(), candidate.get(), candidate.size) == 0 &&
        getsockname(probe.get(), reinterpret_cast<sockaddr*>(&own.name), &own.size) == 0)
      return Spell(own, NI_NUMERICHOST);
  }
  return "";
}

std::string PeerAddress(int socket) {
  TcpAddress peer{.size = sizeof peer.name};
  if (getpeername(socket, reinterpret_cast<sockaddr*>(&peer.name), &peer.size) != 0) return "";
  return Spell(peer, NI_NUMERICHOST);
}

std::string HostNameAt(const std::string& address) {
  if (address.starts_with("127.") || address == "::1") return ShortHostName();
  const Result<std::vector<TcpAddress>> given = Resolve(address, 0);
  const std::string name = given.ok() && !given->empty() ? Spell(given->front(), NI_NAMEREQD) : "";
  if (name.empty()) return address;
  const Result<std::vector<TcpAddress>> named = Resolve(name, 0);
  const bool confirmed = named.ok() && std::ranges::any_of(*named, [&](const TcpAddress& one) {
                           return Spell(one, NI_NUMERICHOST) == address;
                         });
  return confirmed ? name.substr(0, name.find('.')) : address;
}

std::unique_ptr<Listener> Listener::Create(IoLoop& loop, Fd socket,
                                           std::function<void(Fd)> on_connection) {
  return std::make_unique<SocketListener>(loop, std::move(socket), std::move(on_connection));
}

}  // namespace drover
