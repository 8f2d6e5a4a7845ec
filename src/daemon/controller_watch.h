// Keeps a connection to each of a cluster's controllers, on which it tells how it stands. A new
// leader is so heard of at once, even if the old one is paused or cut off and closes nothing.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/failover.h"
#include "model/requests.h"
#include "wire/channel.h"
#include "wire/loop.h"

namespace drover {

// Makes an authenticated channel to just that address, not yet started.
using DialAddress = std::function<Result<std::unique_ptr<Channel>>(const Endpoint& endpoint)>;

// Belongs to its loop's thread.
class ControllerWatch {
 public:
  struct Sighting {
    Endpoint endpoint;
    std::optional<ControllerState> state;  // The last, for as long as the connection lasts.
    Error failure;                         // Why there is none.
  };

  // `on_change` is called from the loop, and must not destroy the watch.
  ControllerWatch(Loop& loop, const Endpoint& controllers, DialAddress dial,
                  std::function<void()> on_change);
  ControllerWatch(const ControllerWatch&) = delete;
  ControllerWatch& operator=(const ControllerWatch&) = delete;
  ~ControllerWatch();

  const std::vector<Sighting>& sightings() const { return sightings_; }
  // Dials now those that are neither connected, nor being dialled, nor have just been.
  void Hurry();

 private:
  struct Line {
    std::unique_ptr<Channel> link;  // It has spoken.
    // A host that was cut off is found sooner by a new attempt, but a busy one answers the old.
    std::unique_ptr<Channel> first_attempt;
    std::unique_ptr<Channel> last_attempt;
    std::string last_frame;
    Loop::TimerId timer = Loop::TimerId::kNone;
    Duration pause{};
    std::optional<Duration> attempted;
    bool resolves_slowly = false;
  };

  void Attempt(size_t index);
  void AttemptAfter(size_t index, Duration delay);
  void OnFrame(size_t index, const Channel* channel, std::string_view frame);
  void OnFailure(size_t index, const Channel* channel, Error why);

  Loop& loop_;
  const DialAddress dial_;
  const std::function<void()> on_change_;
  std::vector<Sighting> sightings_;
  std::vector<Line> lines_;
  Duration beat_;
};

}  // namespace drover
