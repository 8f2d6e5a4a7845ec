#include "daemon/lobby.h"

#include <optional>
#include <utility>

namespace drover {
namespace {

// A channel with one frame put back.
class RewoundChannel : public Channel {
 public:
  RewoundChannel(Loop& loop, std::unique_ptr<Channel> channel, std::string_view first)
      : loop_(loop), channel_(std::move(channel)), first_(first) {
    channel_->PauseReading(true);
    channel_->Start({});
  }

  void Start(Handlers handlers) override {
    if (first_) *on_first_ = handlers.on_frame;
    channel_->Start(std::move(handlers));
    PauseReading(paused_);
  }

  void Send(std::string_view frame) override { channel_->Send(frame); }
  void SendAll(std::span<const std::string> frames) override { channel_->SendAll(frames); }
  size_t QueuedBytes() const override { return channel_->QueuedBytes(); }

  void PauseReading(bool paused) override {
    paused_ = paused;
    channel_->PauseReading(paused || first_);
    DeliverLater();
  }

  void SkipFirstFrame() { first_.reset(); }

 private:
  void DeliverLater() {
    if (!first_) return;
    loop_.Post([this, life = std::weak_ptr(on_first_)] {
      if (life.expired() || !first_ || paused_ || !*on_first_) return;
      const std::string frame = *std::exchange(first_, std::nullopt);
      channel_->PauseReading(false);
      std::exchange(*on_first_, nullptr)(frame);
    });
  }

  Loop& loop_;
  const std::unique_ptr<Channel> channel_;
  std::optional<std::string> first_;
  const std::shared_ptr<std::function<void(std::string_view)>> on_first_ =
      std::make_shared<std::function<void(std::string_view)>>();
  bool paused_ = false;
};

}  // namespace

Lobby::~Lobby() {
  for (const auto& [id, guest] : guests_) loop_.Cancel(guest.timer);
}

void Lobby::Admit(std::unique_ptr<Channel> channel, Handlers handlers) {
  if (!guests_.empty() && guests_.size() >= limits_.guests) {
    Dismiss(guests_.begin()->first, Fail("too many others came after it"));
  }
  const uint64_t id = ++last_guest_;
  Guest& guest = guests_[id] = {std::move(channel), std::move(handlers)};
  if (limits_.wait != kUnlimited) {
    guest.timer = loop_.After(limits_.wait, [this, id] { Dismiss(id, Fail("it said nothing")); });
  }
  guest.channel->Start(
      {.on_frame =
           [this, id](std::string_view frame) {
             Guest speaker = Take(id);
             speaker.handlers.on_speech(
                 std::make_unique<RewoundChannel>(loop_, std::move(speaker.channel), frame), frame);
           },
       .on_closed = [this, id](const Error& why) { Dismiss(id, why); }});
}

std::unique_ptr<Channel> Lobby::SkipFirstFrame(std::unique_ptr<Channel> channel) {
  static_cast<RewoundChannel&>(*channel).SkipFirstFrame();
  return channel;
}

Lobby::Guest Lobby::Take(uint64_t id) {
  Guest guest = std::move(guests_.extract(id).mapped());
  loop_.Cancel(guest.timer);
  return guest;
}

void Lobby::Dismiss(uint64_t id, const Error& why) {
  if (const Guest guest = Take(id); guest.handlers.on_failure) guest.handlers.on_failure(why);
}

}  // namespace drover
