#include "daemon/controller_watch.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "wire/messages.h"

namespace drover {
namespace {

constexpr Duration kShortestWatchBeat{500};
constexpr Duration kLongestWatchBeat = std::chrono::seconds(30);
constexpr int kBeatsOfSilence = 3;
constexpr Duration kFirstWatchPause{20};
// The first address is usually the leader's, and a short command is over before this.
constexpr Duration kHeadStart{100};
// Resolving a name blocks the loop, so one that is slow to resolve is seldom tried.
constexpr Duration kSlowResolution{250};
constexpr int kPauseForEachSlowResolution = 20;

}  // namespace

ControllerWatch::ControllerWatch(Loop& loop, const Endpoint& controllers, DialAddress dial,
                                 std::function<void()> on_change)
    : loop_(loop),
      dial_(std::move(dial)),
      on_change_(std::move(on_change)),
      lines_(controllers.others.size() + 1),
      beat_(kShortestWatchBeat) {
  for (size_t index = 0; index < lines_.size(); ++index) {
    const std::string& address = index == 0 ? controllers.address : controllers.others[index - 1];
    sightings_.push_back({.endpoint = {address, controllers.port},
                          .failure = Fail(ErrorCode::kUnreachable, "it does not answer")});
    AttemptAfter(index, index == 0 ? Duration() : kHeadStart);
  }
}

ControllerWatch::~ControllerWatch() {
  for (const Line& line : lines_) loop_.Cancel(line.timer);
}

void ControllerWatch::Hurry() {
  for (size_t index = 0; index < lines_.size(); ++index) {
    const Line& line = lines_[index];
    if (line.attempted && loop_.Uptime() - *line.attempted < kHeadStart) continue;
    if (!line.link && !line.first_attempt && !line.resolves_slowly) AttemptAfter(index, {});
  }
}

void ControllerWatch::AttemptAfter(size_t index, Duration delay) {
  loop_.Cancel(lines_[index].timer);
  lines_[index].timer = loop_.After(delay, [this, index] { Attempt(index); });
}

void ControllerWatch::Attempt(size_t index) {
  Line& line = lines_[index];
  const Duration began = loop_.Uptime();
  Result<std::unique_ptr<Channel>> dialled = dial_(sightings_[index].endpoint);
  const Duration blocked = loop_.Uptime() - began;
  line.attempted = began;
  line.resolves_slowly = blocked > kSlowResolution;
  if (line.resolves_slowly) line.pause = blocked * kPauseForEachSlowResolution;
  if (!dialled.ok()) return OnFailure(index, nullptr, dialled.error());
  Channel* const channel = dialled->get();
  (line.first_attempt ? line.last_attempt : line.first_attempt) = *std::move(dialled);
  channel->Start(
      {.on_frame = [this, index,
                    channel](std::string_view frame) { OnFrame(index, channel, frame); },
       .on_closed = [this, index, channel](const Error& why) { OnFailure(index, channel, why); }});
  channel->Send(Encode(Hello{.protocol = kProtocolVersion, .role = Hello::Role::kWatcher}));
  AttemptAfter(index, line.resolves_slowly ? line.pause : beat_ * 2);
}

void ControllerWatch::OnFrame(size_t index, const Channel* channel, std::string_view frame) {
  Line& line = lines_[index];
  ControllerState state;
  if (!Decode(frame, state).ok() || state.beat <= Duration())
    return OnFailure(index, channel, Fail("it does not let itself be watched"));
  if (channel != line.link.get()) {
    line.link =
        std::move(channel == line.first_attempt.get() ? line.first_attempt : line.last_attempt);
  }
  line.first_attempt.reset();
  line.last_attempt.reset();
  line.pause = {};
  beat_ = std::clamp(state.beat, kShortestWatchBeat, kLongestWatchBeat);
  // A host that has restarted closes nothing until it is spoken to.
  AttemptAfter(index, beat_ * kBeatsOfSilence);
  if (frame == line.last_frame) return;
  line.last_frame = frame;
  sightings_[index].state = std::move(state);
  on_change_();
}

void ControllerWatch::OnFailure(size_t index, const Channel* channel, Error why) {
  Line& line = lines_[index];
  if (channel == line.first_attempt.get()) line.first_attempt.reset();
  if (channel == line.last_attempt.get()) line.last_attempt.reset();
  if (!line.first_attempt) line.first_attempt = std::move(line.last_attempt);
  // If an attempt was under way, the link had fallen silent.
  line.link.reset();
  line.last_frame.clear();
  if (!line.resolves_slowly) line.pause = std::clamp(line.pause * 2, kFirstWatchPause, beat_);
  AttemptAfter(index, line.pause);
  Sighting& sighting = sightings_[index];
  const bool news = sighting.state || sighting.failure.message != why.message;
  sighting.state.reset();
  sighting.failure = std::move(why);
  if (news) on_change_();
}

}  // namespace drover
