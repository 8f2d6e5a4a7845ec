// A connection that carries frames: a 4-byte big-endian length, then that many bytes.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "base/result.h"

namespace drover {

inline constexpr size_t kMaxFrameBytes = size_t{16} << 20;

// Belongs to its loop's thread. No handler runs inside one of these calls, any handler may destroy
// the channel, and none runs after that. Destroying it closes it and drops what is still queued.
class Channel {
 public:
  struct Handlers {
    std::function<void(std::string_view frame)> on_frame;
    // Once, after the last whole frame. Also tells of a failure to connect or authenticate.
    std::function<void(const Error& why)> on_closed;
    // Optional. QueuedBytes() has fallen to zero.
    std::function<void()> on_drained;
  };

  virtual ~Channel() = default;
  // Nothing is read before this. A handler may call it to replace the handlers.
  virtual void Start(Handlers handlers) = 0;
  // Writes what it can at once and queues the rest. Does nothing once closed.
  virtual void Send(std::string_view frame) = 0;
  // The same for each, with one write where the channel can.
  virtual void SendAll(std::span<const std::string> frames) {
    for (const std::string& frame : frames) Send(frame);
  }
  virtual size_t QueuedBytes() const = 0;
  // While paused no frame is delivered, and the sender is slowed down.
  virtual void PauseReading(bool paused) = 0;
};

}  // namespace drover
