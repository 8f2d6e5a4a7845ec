#include "gateway/doorkeeper.h"

#include <thread>

#include "base/text.h"

namespace drover {
namespace {

// This only spares a round trip: the controller checks the token of every request again.
constexpr Duration kTokenStaysKnown = std::chrono::seconds(5);
constexpr size_t kMaxKnownTokens = 4096;
// Together these bound the work that a flood of bad tokens can give the controller.
constexpr size_t kMaxStrangersInCheck = 4;
constexpr Duration kPauseAfterBadToken = std::chrono::milliseconds(20);
constexpr Duration kLongestWaitForCheck = std::chrono::seconds(10);

}  // namespace

Result<Bearer> BearerOf(const HttpHead& head) {
  constexpr std::string_view kScheme = "Bearer ";
  Bearer bearer{std::string(head.Header("x-slurm-user-token").value_or("")),
                std::string(head.Header("x-slurm-user-name").value_or(""))};
  if (const std::string_view line = head.Header("authorization").value_or("");
      StartsWithIgnoreCase(line, kScheme)) {
    const std::string_view token = Trim(line.substr(kScheme.size()));
    if (!bearer.token.empty() && bearer.token != token)
      return Fail(ErrorCode::kDenied, "Authentication failure: the request has two tokens");
    bearer.token = token;
  }
  if (!bearer.token.empty()) return bearer;
  return Fail(ErrorCode::kDenied,
              "Authentication failure: send a token from `scontrol token` in X-SLURM-USER-TOKEN, "
              "or as a bearer token");
}

Result<CallerFacts> Doorkeeper::Identify(Client& controller, const Bearer& bearer) {
  controller.SetBearer(bearer);
  std::unique_lock lock(mutex_);
  const auto known = known_.find(bearer);
  const bool stranger = known == known_.end();
  if (!stranger && Clock::now() - known->second.checked < kTokenStaysKnown &&
      WallClockNow() < known->second.facts.expires) {
    return known->second.facts;
  }
  if (stranger) {
    if (!check_ended_.wait_for(lock, kLongestWaitForCheck,
                               [&] { return strangers_in_check_ < kMaxStrangersInCheck; })) {
      return Fail(ErrorCode::kBusy, "too many tokens wait for the controller to check them");
    }
    ++strangers_in_check_;
  }
  lock.unlock();
  const Result<CallerFacts> facts = controller.Call(DescribeCaller());
  if (!facts.ok()) std::this_thread::sleep_for(kPauseAfterBadToken);
  lock.lock();
  if (stranger) {
    --strangers_in_check_;
    check_ended_.notify_one();
  }
  if (facts.ok()) {
    if (known_.size() >= kMaxKnownTokens) known_.clear();
    known_[bearer] = {*facts, Clock::now()};
  } else if (facts.error().code == ErrorCode::kDenied) {
    known_.erase(bearer);
  }
  return facts;
}

std::shared_ptr<void> Doorkeeper::Admit(uint32_t uid) {
  const std::lock_guard lock(mutex_);
  if (requests_[uid] >= kMaxRequestsOfUser) return nullptr;
  ++requests_[uid];
  return {this, [this, uid](void*) {
            const std::lock_guard ending(mutex_);
            if (--requests_[uid] == 0) requests_.erase(uid);
          }};
}

}  // namespace drover
