// Carries the requests of commands on this host to the controller, and vouches for who makes them.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>

#include "model/requests.h"
#include "wire/channel.h"

namespace drover {

// Belongs to the thread of its channels. Destroying it closes them all.
class Relay {
 public:
  using Dial = std::function<Result<std::unique_ptr<Channel>>()>;

  // `on_end`, if given, is called whenever a command has gone.
  explicit Relay(Dial dial, std::function<void()> on_end = nullptr);
  ~Relay();

  // A command on this host's Unix socket, which gets a link of its own to the controller. If that
  // fails or breaks, the command is answered kUnreachable, or kUnauthenticated, and its channel is
  // closed.
  void AcceptCommand(std::unique_ptr<Channel> command, Caller caller);
  // The same, over a link that has been dialled for it.
  void Carry(std::unique_ptr<Channel> command, Result<std::unique_ptr<Channel>> link,
             Caller caller);

 private:
  class Passage;

  Dial dial_;
  std::function<void()> on_end_;
  uint64_t next_passage_ = 0;
  std::map<uint64_t, std::unique_ptr<Passage>> passages_;
};

}  // namespace drover
