#include "daemon/leader_finder.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"

namespace drover {
namespace {

// About one election. Whoever dialled then tries again, or has a reason to give.
constexpr Duration kWaitForLeader = std::chrono::seconds(3);
constexpr Duration kIdleWatch = std::chrono::minutes(1);

}  // namespace

class LeaderFinder::LeaderChannel final : public Channel {
 public:
  LeaderChannel(std::shared_ptr<LeaderFinder> finder, uint64_t number)
      : finder_(std::move(finder)), number_(number) {}

  ~LeaderChannel() override {
    finder_->loop_.Cancel(timer_);
    finder_->Forget(number_);
  }

  void Start(Handlers handlers) override {
    if (ended_) return;
    const bool first = handlers_ == nullptr;
    handlers_ = std::make_shared<const Handlers>(std::move(handlers));
    if (!first) return;
    timer_ = finder_->loop_.After(kWaitForLeader, [this] { End(finder_->WhyNoLeader()); });
    if (finder_->leader_) Follow(*finder_->leader_);
  }

  void Send(std::string_view frame) override {
    if (link_) return link_->Send(frame);
    if (ended_) return;
    waiting_.emplace_back(frame);
    waiting_bytes_ += frame.size();
  }

  size_t QueuedBytes() const override { return link_ ? link_->QueuedBytes() : waiting_bytes_; }

  void PauseReading(bool paused) override {
    paused_ = paused;
    if (link_) link_->PauseReading(paused);
  }

  // Calls no handler.
  void Follow(const Leader& leader) {
    if (ended_ || !handlers_) return;
    if (link_) {
      if (leader.epoch == epoch_) return;
      return EndSoon(
          Fail(ErrorCode::kUnreachable, "the controller at {} leads now", leader.endpoint.address));
    }
    Result<std::unique_ptr<Channel>> dialled = finder_->dial_(leader.endpoint);
    if (!dialled.ok()) return EndSoon(dialled.error());
    link_ = *std::move(dialled);
    epoch_ = leader.epoch;
    link_->Start({.on_frame = [this](std::string_view frame) { Held()->on_frame(frame); },
                  .on_closed = [this](const Error& why) { End(why); },
                  .on_drained = [this] { TellIfDrained(); }});
    link_->PauseReading(paused_);
    for (const std::string& frame : std::exchange(waiting_, {})) link_->Send(frame);
    finder_->loop_.Cancel(timer_);
    if (std::exchange(waiting_bytes_, 0) > 0 && link_->QueuedBytes() == 0)
      timer_ = finder_->loop_.After({}, [this] { TellIfDrained(); });
  }

 private:
  // A handler that is running may replace them, or destroy the channel.
  std::shared_ptr<const Handlers> Held() const { return handlers_; }

  void TellIfDrained() {
    if (handlers_->on_drained && QueuedBytes() == 0) Held()->on_drained();
  }

  void Close() {
    ended_ = true;
    link_.reset();
    waiting_.clear();
    waiting_bytes_ = 0;
    finder_->loop_.Cancel(timer_);
  }

  void EndSoon(const Error& why) {
    Close();
    timer_ = finder_->loop_.After({}, [this, why] { End(why); });
  }

  void End(const Error& why) {
    // NOLINTNEXTLINE(performance-unnecessary-copy-initialization): `why` may be the link's.
    const Error reason = why;
    Close();
    if (handlers_->on_closed) Held()->on_closed(reason);
  }

  const std::shared_ptr<LeaderFinder> finder_;
  const uint64_t number_;
  std::shared_ptr<const Handlers> handlers_;
  std::unique_ptr<Channel> link_;
  uint64_t epoch_ = 0;
  std::vector<std::string> waiting_;
  size_t waiting_bytes_ = 0;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
  bool paused_ = false;
  bool ended_ = false;
};

LeaderFinder::LeaderFinder(Loop& loop, Endpoint controllers, DialAddress dial)
    : loop_(loop), controllers_(std::move(controllers)), dial_(std::move(dial)) {}

LeaderFinder::~LeaderFinder() { loop_.Cancel(idle_timer_); }

std::unique_ptr<Channel> LeaderFinder::Dial() {
  loop_.Cancel(idle_timer_);
  if (!watch_) watch_.emplace(loop_, controllers_, dial_, [this] { Review(); });
  auto channel = std::make_unique<LeaderChannel>(shared_from_this(), ++last_channel_);
  channels_[last_channel_] = channel.get();
  return channel;
}

void LeaderFinder::Forget(uint64_t number) {
  channels_.erase(number);
  if (!channels_.empty()) return;
  idle_timer_ = loop_.After(kIdleWatch, [this] {
    watch_.reset();
    leader_.reset();
  });
}

void LeaderFinder::Review() {
  leader_.reset();
  for (const ControllerWatch::Sighting& seen : watch_->sightings()) {
    if (!seen.state || !seen.state->leads) continue;
    const uint64_t epoch = seen.state->epoch;
    // Zero is that of a controller whose backups have been taken out of its slurm.conf.
    if (epoch != 0 && epoch < highest_epoch_) continue;
    if (!leader_ || epoch > leader_->epoch) leader_ = {seen.endpoint, epoch};
  }
  if (!leader_) return watch_->Hurry();
  highest_epoch_ = std::max(highest_epoch_, leader_->epoch);
  for (const auto& [number, channel] : channels_) channel->Follow(*leader_);
}

Error LeaderFinder::WhyNoLeader() const {
  std::vector<std::string> reasons;
  ErrorCode code = ErrorCode::kUnauthenticated;
  bool refused = false;
  for (const ControllerWatch::Sighting& seen : watch_->sightings()) {
    std::string reason = seen.failure.message;
    if (seen.state) {
      code = ErrorCode::kUnreachable;
      reason = seen.state->leads             ? "it claims to lead, but a later leader was seen"
               : seen.state->trouble.empty() ? "it stands by"
                                             : Printable(seen.state->trouble);
    } else if (seen.failure.code == ErrorCode::kUnauthenticated) {
      refused = true;
    }
    reasons.push_back(fmt::format("{}: {}", seen.endpoint.address, reason));
  }
  return Fail(refused ? code : ErrorCode::kUnreachable, "no controller leads ({})",
              Join(reasons, "; "));
}

}  // namespace drover
