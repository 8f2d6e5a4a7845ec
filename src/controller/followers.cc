#include "controller/followers.h"

#include <algorithm>
#include <vector>

namespace drover {
namespace {

constexpr Duration kShortestBeat = std::chrono::milliseconds(50);
constexpr Duration kLongestBeat = std::chrono::seconds(2);
constexpr Duration kBeatForEachAnswer = std::chrono::milliseconds(2);
constexpr Duration kLongestFollowerWait = std::chrono::seconds(30);
// One who is further behind than this catches up as fast as it reads.
constexpr size_t kEventsInBeat = 512;

}  // namespace

void Followers::Add(uint64_t id, const FollowFeed& request) {
  if (!request.after || request.wait <= Duration() ||
      feed_.CountAfter(*request.after) > kEventsInBeat) {
    return answer_(id);
  }
  waiting_[id] = {*request.after, loop_.Uptime() + std::min(request.wait, kLongestFollowerWait)};
  Arm();
}

void Followers::Arm() {
  if (beat_ != Loop::TimerId::kNone || waiting_.empty()) return;
  const Duration pause = kBeatForEachAnswer * static_cast<int64_t>(answered_in_beat_);
  beat_ = loop_.After(std::clamp(pause, kShortestBeat, kLongestBeat), [this] { Beat(); });
}

void Followers::Beat() {
  beat_ = Loop::TimerId::kNone;
  const Duration now = loop_.Uptime();
  std::vector<uint64_t> due;
  for (const auto& [id, wait] : waiting_) {
    if (now >= wait.until || feed_.CountAfter(wait.after) > 0) due.push_back(id);
  }
  answered_in_beat_ = due.size();
  for (const uint64_t id : due) {
    waiting_.erase(id);
    answer_(id);
  }
  Arm();
}

}  // namespace drover
