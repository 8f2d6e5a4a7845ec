#include "controller/rations.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace drover {

Rations::Rations(const Loop& clock, std::function<void(uint64_t)> serve,
                 std::function<bool(uint32_t)> is_held)
    : clock_(clock), serve_(std::move(serve)), is_held_(std::move(is_held)) {}

bool Rations::HasLeft(uint32_t uid, const User& user) const {
  return user.served < kRequestsInRound && user.spent < kTimeInRound && !is_held_(uid);
}

// The clock counts whole milliseconds, so a short request is charged one or none: on average, what
// it took.
void Rations::Serve(uint32_t uid, uint64_t request) {
  ++users_[uid].served;
  const Duration began = clock_.Uptime();
  serve_(request);
  users_[uid].spent += clock_.Uptime() - began;
}

bool Rations::Offer(uint32_t uid, uint64_t request) {
  const User& user = users_[uid];
  const bool now = user.waiting.empty() && HasLeft(uid, user);
  now ? Serve(uid, request) : Add(uid, request);
  return now;
}

void Rations::BeginRound() {
  std::erase_if(users_, [](const auto& entry) { return entry.second.waiting.empty(); });
  std::vector<uint32_t> uids;
  uids.reserve(users_.size());
  for (auto& [uid, user] : users_) {
    user.served = 0;
    user.spent = {};
    uids.push_back(uid);
  }
  for (const uint32_t uid : uids) {
    // Serving may begin another round, which forgets users.
    for (User* user = &users_[uid]; !user->waiting.empty() && HasLeft(uid, *user);
         user = &users_[uid]) {
      const uint64_t request = user->waiting.front();
      user->waiting.pop_front();
      Serve(uid, request);
    }
  }
}

bool Rations::WantsRound() const {
  return std::ranges::any_of(users_, [this](const auto& entry) {
    return !entry.second.waiting.empty() && !is_held_(entry.first);
  });
}

}  // namespace drover
