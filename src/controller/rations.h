// Shares the controller's thread between users. In each round a user has so many requests served,
// for so long. The rest wait for later rounds, in order, and others' requests go past them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>

#include "wire/loop.h"

namespace drover {

class Rations {
 public:
  static constexpr size_t kRequestsInRound = 256;
  // The request that exceeds it is served to its end.
  static constexpr Duration kTimeInRound{5};

  // `serve` may call anything here. A user who `is_held` is served nothing for now.
  Rations(
      const Loop& clock, std::function<void(uint64_t request)> serve,
      std::function<bool(uint32_t uid)> is_held = [](uint32_t) { return false; });

  // Serves it at once if it can, and says whether it did. Otherwise it waits.
  bool Offer(uint32_t uid, uint64_t request);
  void Add(uint32_t uid, uint64_t request) { users_[uid].waiting.push_back(request); }
  // Serves as many of those that wait as it allows.
  void BeginRound();
  // Whether a new round would serve any.
  bool WantsRound() const;

 private:
  struct User {
    size_t served = 0;
    Duration spent{};
    std::list<uint64_t> waiting;
  };

  bool HasLeft(uint32_t uid, const User& user) const;
  void Serve(uint32_t uid, uint64_t request);

  const Loop& clock_;
  const std::function<void(uint64_t)> serve_;
  const std::function<bool(uint32_t)> is_held_;
  std::map<uint32_t, User> users_;  // Those who were served in this round, or wait.
};

}  // namespace drover
