#include "step/x11_tunnel.h"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <utility>

namespace drover {
namespace {

constexpr size_t kMaxConnections = 128;
constexpr size_t kX11PieceBytes = size_t{64} << 10;
constexpr uint64_t kWindowBytes = uint64_t{256} << 10;
// Far above the window for output, so that output which nobody reads freezes no window.
constexpr uint64_t kMaxX11BacklogBytes = uint64_t{16} << 20;
constexpr Duration kX11BacklogPause{20};

}  // namespace

bool X11Tunnel::HasRoom() const {
  return connections_.size() < kMaxConnections && link_.backlog_bytes() < kMaxX11BacklogBytes;
}

void X11Tunnel::Add(uint64_t id, Fd socket) {
  Connection& connection = connections_[id];
  connection.watch =
      loop_.WatchFd(socket.get(), [this, id] { Read(id); }, [this, id] { Write(id); });
  connection.socket = std::move(socket);
  Rewatch(connection);
}

void X11Tunnel::OnMessage(const X11Message& message) {
  const auto found = connections_.find(message.connection);
  if (found == connections_.end()) return;
  Connection& connection = found->second;
  if (connection.unwritten.size() + message.bytes.size() > 2 * kWindowBytes) {
    return Close(message.connection);
  }
  connection.unwritten += message.bytes;
  connection.untaken_bytes -= std::min(connection.untaken_bytes, message.taken);
  connection.closing |= message.closed;
  Write(message.connection);
}

void X11Tunnel::Read(uint64_t id) {
  Connection& connection = connections_.at(id);
  if (pause_ == Loop::TimerId::kNone && link_.backlog_bytes() >= kMaxX11BacklogBytes) {
    pause_ = loop_.After(kX11BacklogPause, [this] {
      pause_ = Loop::TimerId::kNone;
      for (auto& [other_id, other] : connections_) Rewatch(other);
    });
  }
  if (pause_ == Loop::TimerId::kNone) {
    std::array<char, kX11PieceBytes> piece;
    const ssize_t count = recv(connection.socket.get(), piece.data(), piece.size(), MSG_DONTWAIT);
    if (count == 0 || (count < 0 && errno != EAGAIN && errno != EINTR)) return Close(id);
    if (count > 0) {
      connection.untaken_bytes += count;
      link_.send({.connection = id, .bytes = std::string(piece.data(), count)});
    }
  }
  Rewatch(connection);
}

void X11Tunnel::Write(uint64_t id) {
  Connection& connection = connections_.at(id);
  if (std::string& bytes = connection.unwritten; !bytes.empty()) {
    const ssize_t count =
        send(connection.socket.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL | MSG_DONTWAIT);
    if (count > 0) {
      bytes.erase(0, count);
      connection.untold_bytes += count;
    } else if (errno != EAGAIN && errno != EINTR) {
      bytes.clear();  // Reading gets its last words, and then shows that it has gone.
    }
  }
  if (connection.closing && connection.unwritten.empty()) return Close(id);
  if (connection.untold_bytes >= kWindowBytes / 4) {
    link_.send({.connection = id, .taken = std::exchange(connection.untold_bytes, 0)});
  }
  Rewatch(connection);
}

void X11Tunnel::Close(uint64_t id) {
  if (!connections_.extract(id).mapped().closing) link_.send({.connection = id, .closed = true});
}

void X11Tunnel::Rewatch(Connection& connection) const {
  connection.watch->Want(pause_ == Loop::TimerId::kNone && !connection.closing &&
                             connection.untaken_bytes < kWindowBytes,
                         !connection.unwritten.empty());
}

}  // namespace drover
