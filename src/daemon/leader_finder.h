// Makes channels to whichever of a cluster's controllers leads.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>

#include "daemon/controller_watch.h"

namespace drover {

// Belongs to its loop's thread. Its channels keep it alive. It watches the controllers while it
// has any, and for a while after.
class LeaderFinder : public std::enable_shared_from_this<LeaderFinder> {
 public:
  // To be owned by a shared_ptr.
  LeaderFinder(Loop& loop, Endpoint controllers, DialAddress dial);
  LeaderFinder(const LeaderFinder&) = delete;
  LeaderFinder& operator=(const LeaderFinder&) = delete;
  ~LeaderFinder();

  // Frames wait until a leader is known. The channel closes with kUnreachable if none is for a few
  // seconds, and once another leads. It never goes to one of an older epoch than has been seen.
  std::unique_ptr<Channel> Dial();

 private:
  class LeaderChannel;

  struct Leader {
    Endpoint endpoint;
    uint64_t epoch = 0;
  };

  void Review();
  void Forget(uint64_t number);
  Error WhyNoLeader() const;

  Loop& loop_;
  const Endpoint controllers_;
  const DialAddress dial_;
  std::optional<ControllerWatch> watch_;
  std::optional<Leader> leader_;
  uint64_t highest_epoch_ = 0;
  std::map<uint64_t, LeaderChannel*> channels_;  // Numbered, so that a simulation repeats.
  uint64_t last_channel_ = 0;
  Loop::TimerId idle_timer_ = Loop::TimerId::kNone;
};

}  // namespace drover
