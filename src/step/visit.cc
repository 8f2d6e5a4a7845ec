#include "step/visit.h"

#include <sys/socket.h>

#include "wire/messages.h"
#include "wire/sockets.h"

namespace drover {

Visit::Visit(IoLoop& loop, Tls& tls, const Target& target, Handlers handlers)
    : loop_(loop),
      tls_(tls),
      target_(target),
      handlers_(std::move(handlers)),
      timer_(loop.After({}, [this] { Dial(); })) {}

void Visit::HangUp() {
  loop_.Cancel(timer_);
  watch_.reset();
  connecting_.Reset();
  channel_.reset();
}

void Visit::Dial() {
  const StepAccess& access = target_.access;
  const NodeShare* share = FindShare(*access.job, target_.node);
  if (share == nullptr || access.agents.size() != access.job->allocation.size()) {
    return GiveUp(Fail("the controller did not say where it is"));
  }
  const Endpoint& agent = access.agents[share - access.job->allocation.data()];
  Result<Fd> socket = ConnectTcp(agent.address, agent.port);
  if (!socket.ok()) return GiveUp(socket.error());
  connecting_ = *std::move(socket);
  timer_ = loop_.After(target_.patience,
                       [this] { GiveUp(Fail(ErrorCode::kTimedOut, "it does not answer")); });
  watch_ = loop_.WatchFd(connecting_.get(), nullptr, [this] { SendPreamble(); });
  watch_->Want(false, true);
}

void Visit::SendPreamble() {
  const Job& job = *target_.access.job;
  const std::string preamble =
      EncodePreamble({job.id, job.attempt, target_.step}) + static_cast<char>(target_.purpose);
  // A new connection has room for all of it.
  if (send(connecting_.get(), preamble.data(), preamble.size(), MSG_NOSIGNAL) < 0) {
    return GiveUp(SystemError("cannot connect"));
  }
  watch_.reset();
  channel_ = tls_.Wrap(loop_, std::move(connecting_), Tls::Side::kClient, target_.access.secret);
  channel_->Start({.on_frame = [this](std::string_view frame) { OnFrame(frame); },
                   .on_closed = [this](const Error& why) { GiveUp(why); }});
  target_.opening.protocol = kProtocolVersion;
  channel_->Send(EncodeVisit(target_.opening));
}

void Visit::OnFrame(std::string_view frame) {
  VisitMessage message;
  if (const Status decoded = DecodeVisit(frame, message); !decoded.ok()) {
    return GiveUp(decoded.error());
  }
  if (!std::exchange(answered_, true)) loop_.Cancel(timer_);
  handlers_.on_message(message);
}

void Visit::GiveUp(const Error& why) {
  // `why` may belong to the channel.
  const Error reason = Fail(why.code, "{}: {}", target_.node, why.message);
  HangUp();
  handlers_.on_failure(reason);
}

}  // namespace drover
