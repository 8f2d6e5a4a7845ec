// One end of the X connections between a node and srun: copies between sockets and messages. Each
// connection has a window of its own, so one that nobody reads holds up nothing else.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>

#include "base/files.h"
#include "step/x11_message.h"
#include "wire/io_loop.h"

namespace drover {

class X11Tunnel {
 public:
  struct Link {
    std::function<void(X11Message message)> send;
    std::function<uint64_t()> backlog_bytes;  // What the other end has yet to acknowledge.
  };

  X11Tunnel(IoLoop& loop, Link link) : loop_(loop), link_(std::move(link)) {}
  X11Tunnel(const X11Tunnel&) = delete;
  X11Tunnel& operator=(const X11Tunnel&) = delete;
  ~X11Tunnel() { loop_.Cancel(pause_); }

  bool HasRoom() const;
  void Add(uint64_t id, Fd socket);
  // One for a connection that has gone is dropped.
  void OnMessage(const X11Message& message);

 private:
  struct Connection {
    Fd socket;
    std::unique_ptr<IoLoop::Watch> watch;
    std::string unwritten;
    uint64_t untold_bytes = 0;   // Written, and not yet reported as taken.
    uint64_t untaken_bytes = 0;  // Sent, and not yet reported as taken.
    bool closing = false;
  };

  void Read(uint64_t id);
  void Write(uint64_t id);
  void Close(uint64_t id);
  void Rewatch(Connection& connection) const;

  IoLoop& loop_;
  const Link link_;
  std::map<uint64_t, Connection> connections_;
  Loop::TimerId pause_ = Loop::TimerId::kNone;
};

}  // namespace drover
