// The Channel over a socket, with or without a cipher between its frames and the socket's bytes.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "base/files.h"
#include "wire/channel.h"
#include "wire/io_loop.h"

namespace drover {

// Works on bytes in memory, and never touches the socket. Its outputs are appended to.
class Cipher {
 public:
  virtual ~Cipher() = default;
  virtual bool established() const = 0;
  // Takes bytes from the peer, or none to begin the handshake. Even if it fails, there may be
  // something `to_peer` that tells it why.
  virtual Status Receive(std::string_view from_peer, std::string& plain, std::string& to_peer) = 0;
  // For one that waits on more than its peer: `wake`, called from the loop, has Receive() called
  // with no bytes.
  virtual void WakeWith(std::function<void()> /*wake*/) {}  // NOLINT(performance-*)
  // Requires: established().
  virtual Status Seal(std::string_view plain, std::string& to_peer) = 0;
};

// `cipher` may be null.
std::unique_ptr<Channel> MakeSocketChannel(IoLoop& loop, Fd socket, std::unique_ptr<Cipher> cipher);

}  // namespace drover
