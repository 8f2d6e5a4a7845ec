// Those who wait for events. They are looked at on a beat, not in each turn, and the beat slows as
// they grow in number, so no crowd of them takes much of the controller's thread.
#pragma once

#include <cstdint>
#include <functional>
#include <map>

#include "controller/event_feed.h"
#include "wire/loop.h"

namespace drover {

class Followers {
 public:
  // `answer` is called once for each Add, when there is news or the wait is over.
  Followers(Loop& loop, const EventFeed& feed, std::function<void(uint64_t id)> answer)
      : loop_(loop), feed_(feed), answer_(std::move(answer)) {}
  Followers(const Followers&) = delete;
  Followers& operator=(const Followers&) = delete;
  ~Followers() { loop_.Cancel(beat_); }

  void Add(uint64_t id, const FollowFeed& request);
  void Remove(uint64_t id) { waiting_.erase(id); }
  size_t size() const { return waiting_.size(); }

 private:
  struct Wait {
    FeedPosition after;
    Duration until{};
  };

  void Arm();
  void Beat();

  Loop& loop_;
  const EventFeed& feed_;
  std::function<void(uint64_t id)> answer_;
  std::map<uint64_t, Wait> waiting_;
  Loop::TimerId beat_ = Loop::TimerId::kNone;
  size_t answered_in_beat_ = 0;
};

}  // namespace drover
