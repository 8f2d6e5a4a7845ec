// Tells those who watch a controller how it stands: at once, with each change, and at each beat.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "daemon/peer.h"
#include "daemon/quota.h"
#include "model/failover.h"
#include "wire/channel.h"
#include "wire/loop.h"

namespace drover {

class Herald {
 public:
  // `state` must outlive it.
  Herald(Loop& loop, const ControllerState& state);
  Herald(const Herald&) = delete;
  Herald& operator=(const Herald&) = delete;
  ~Herald() { loop_.Cancel(beat_); }

  // A channel whose Hello has been read.
  void Accept(std::unique_ptr<Channel> channel, const Peer& peer);
  void Announce();

 private:
  struct Watcher {
    std::unique_ptr<Channel> channel;
    std::unique_ptr<Quota::Ticket> ticket;
  };

  Loop& loop_;
  const ControllerState& state_;
  Quota quota_;
  std::map<uint64_t, Watcher> watchers_;
  uint64_t last_watcher_ = 0;
  Loop::TimerId beat_ = Loop::TimerId::kNone;
};

}  // namespace drover
