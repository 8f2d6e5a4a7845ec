#include "controller/herald.h"

#include <string>
#include <utility>

namespace drover {
namespace {

constexpr size_t kMaxWatchesOfUser = 4096;

}  // namespace

Herald::Herald(Loop& loop, const ControllerState& state)
    : loop_(loop), state_(state), quota_({.connections = kMaxWatchesOfUser}) {}

void Herald::Accept(std::unique_ptr<Channel> channel, const Peer& peer) {
  Result<std::unique_ptr<Quota::Ticket>> ticket =
      quota_.Admit(peer.user ? peer.user->owner.uid : 0);
  if (!ticket.ok()) return;
  if (watchers_.empty()) {
    loop_.Cancel(beat_);
    beat_ = loop_.After(state_.beat, [this] { Announce(); });
  }
  const uint64_t id = ++last_watcher_;
  const Watcher& watcher = watchers_[id] = {std::move(channel), *std::move(ticket)};
  watcher.channel->Start({.on_frame = [](std::string_view) {},
                          .on_closed = [this, id](const Error&) { watchers_.erase(id); }});
  watcher.channel->Send(Encode(state_));
}

void Herald::Announce() {
  loop_.Cancel(beat_);
  // One that has long stopped reading would otherwise hold more and more memory.
  std::erase_if(watchers_,
                [](const auto& entry) { return entry.second.channel->QueuedBytes() > 0; });
  if (watchers_.empty()) return;
  const std::string frame = Encode(state_);
  for (const auto& [id, watcher] : watchers_) watcher.channel->Send(frame);
  beat_ = loop_.After(state_.beat, [this] { Announce(); });
}

}  // namespace drover
