// Where accepted channels wait for their first frame.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/time.h"
#include "wire/channel.h"
#include "wire/loop.h"

namespace drover {

class Lobby {
 public:
  struct Limits {
    size_t guests = SIZE_MAX;  // Beyond this, the oldest makes way.
    Duration wait = kUnlimited;
  };
  struct Handlers {
    // Gets the channel as if it had never been started: `first` is still to be delivered.
    std::function<void(std::unique_ptr<Channel> channel, std::string_view first)> on_speech;
    std::function<void(const Error& why)> on_failure;  // Optional.
  };

  Lobby(Loop& loop, Limits limits) : loop_(loop), limits_(limits) {}
  Lobby(const Lobby&) = delete;
  Lobby& operator=(const Lobby&) = delete;
  ~Lobby();

  void Admit(std::unique_ptr<Channel> channel, Handlers handlers);

  // Requires: `channel` is as on_speech got it.
  static std::unique_ptr<Channel> SkipFirstFrame(std::unique_ptr<Channel> channel);

 private:
  struct Guest {
    std::unique_ptr<Channel> channel;
    Handlers handlers;
    Loop::TimerId timer = Loop::TimerId::kNone;
  };

  Guest Take(uint64_t id);
  void Dismiss(uint64_t id, const Error& why);

  Loop& loop_;
  const Limits limits_;
  std::map<uint64_t, Guest> guests_;
  uint64_t last_guest_ = 0;
};

}  // namespace drover
