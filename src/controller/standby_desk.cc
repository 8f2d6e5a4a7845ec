#include "controller/standby_desk.h"

#include <utility>

#include "wire/messages.h"

namespace drover {
namespace {

constexpr size_t kMaxVisitsOfUser = 256;
// No request that a standby answers is longer, so no longer one is decoded.
constexpr size_t kMaxStandbyRequestBytes = 8192;

}  // namespace

Error InStandby(const ControllerState& state) {
  return Fail(ErrorCode::kUnreachable, "the controller is in standby mode{}{}",
              state.trouble.empty() ? "" : ": ", state.trouble);
}

StandbyDesk::StandbyDesk(Office& office, OnTakeOver on_take_over)
    : office_(office),
      on_take_over_(std::move(on_take_over)),
      quota_({.connections = kMaxVisitsOfUser}) {}

void StandbyDesk::Accept(std::unique_ptr<Channel> channel, Peer peer) {
  Result<std::unique_ptr<Quota::Ticket>> ticket =
      quota_.Admit(peer.user ? peer.user->owner.uid : 0);
  if (!ticket.ok()) return;
  const uint64_t id = ++last_visitor_;
  const Visitor& added = visitors_[id] = {std::move(channel), std::move(peer), *std::move(ticket)};
  const auto on_frame = [this, id](std::string_view frame) {
    const Visitor& visitor = visitors_.at(id);
    if (!visitor.caller) return OnHello(id, frame);
    if (visitor.channel->QueuedBytes() > 0) return static_cast<void>(visitors_.erase(id));
    visitor.channel->Send(Encode(ReplyFrame{Answer(*visitor.caller, frame)}));
  };
  added.channel->Start(
      {.on_frame = on_frame, .on_closed = [this, id](const Error&) { visitors_.erase(id); }});
}

// An agent or a sibling cluster takes the closing for a controller that is away, and tries again.
void StandbyDesk::OnHello(uint64_t id, std::string_view frame) {
  auto entry = visitors_.extract(id);
  Visitor& visitor = entry.mapped();
  Hello hello;
  if (!Decode(frame, hello).ok() || hello.protocol < kOldestProtocolVersion) return;
  if (hello.role == Hello::Role::kWatcher)
    return office_.AcceptWatcher(std::move(visitor.channel), visitor.peer);
  Result<Caller> caller = CallerOf(visitor.peer, hello);
  if (hello.role != Hello::Role::kRelay || !caller.ok()) return;
  visitor.caller = *std::move(caller);
  visitors_.insert(std::move(entry));
}

Reply StandbyDesk::Answer(const Caller& caller, std::string_view frame) {
  ControllerState state = office_.state();
  RequestFrame asked;
  if (frame.size() <= kMaxStandbyRequestBytes && Decode(frame, asked).ok()) {
    if (std::holds_alternative<PingController>(asked.request)) return state;
    // Only the leader can tell whose a token is.
    if (std::holds_alternative<TakeOver>(asked.request) && !asked.bearer)
      return on_take_over_(caller);
  }
  return InStandby(state);
}

}  // namespace drover
