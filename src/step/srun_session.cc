#include "step/srun_session.h"

#include "base/log.h"
#include "step/local_stream.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr size_t kMaxUnprovenConnections = 16;
// Tasks that end this close together share one of srun's messages.
constexpr Duration kGroupingDelay{100};

}  // namespace

SrunSession::SrunSession(IoLoop& loop, TlsOnDemand& tls, std::string secret, Handlers handlers)
    : loop_(loop),
      tls_(tls),
      secret_(std::move(secret)),
      handlers_(std::move(handlers)),
      link_({.on_message = [this](StreamMessage& message) { OnMessage(message); },
             .on_acknowledged = [this] { OnAcknowledged(); },
             .on_detached =
                 [this](const Error& why, bool) {
                   absent_since_ = loop_.Uptime();
                   // A network that has gone silent may take a while to come back.
                   AwaitSrun(why.code == ErrorCode::kTimedOut ? kExcusedAbsenceLimit
                                                              : kReturnLimit);
                 }}),
      streams_(loop, link_, [this](const Output& output) { viewers_.Show(output); }),
      viewers_(loop, {.on_input = [this](const ViewerInput& input) { streams_.Feed(input); },
                      .has_room_for_input = [this] { return streams_.HasRoomForViewers(); },
                      .on_empty = [this] { handlers_.on_viewers_gone(); }}),
      absent_since_(loop.Uptime()) {
  AwaitSrun(kFirstContactLimit);
}

void SrunSession::Offer(Fd socket) {
  if (over_) return;
  const bool local = IsLocalStream(socket);
  const std::string address = local ? "" : PeerAddress(socket.get());
  Result<std::unique_ptr<Channel>> channel =
      local ? AcceptLocalStream(loop_, std::move(socket), secret_)
            : tls_.Wrap(loop_, std::move(socket), Tls::Side::kServer, secret_);
  if (!channel.ok()) return LogError("cannot hear srun: {}", channel.error().message);
  if (unproven_.size() == kMaxUnprovenConnections) unproven_.erase(unproven_.begin());
  const uint64_t id = ++offers_;
  unproven_[id] = *std::move(channel);
  // Only one who holds the secret can get a frame through.
  const auto on_frame = [this, id, address](std::string_view) {
    address_ = address;
    loop_.Cancel(absence_timer_);
    link_.Attach(std::move(unproven_.extract(id).mapped()));
  };
  unproven_[id]->Start(
      {.on_frame = on_frame, .on_closed = [this, id](const Error&) { unproven_.erase(id); }});
}

void SrunSession::OnMessage(StreamMessage& message) {
  if (auto* order = std::get_if<StartTasks>(&message)) {
    if (std::exchange(started_, true)) return;
    const std::string& address = address_.empty() ? order->srun_address : address_;
    order->environment.push_back("SLURM_LAUNCH_NODE_IPADDR=" + address);
    order->environment.push_back("SLURM_SRUN_COMM_HOST=" + address);
    handlers_.on_start(*order);
  } else if (const auto* input = std::get_if<Input>(&message)) {
    if (const Status fed = streams_.Feed(*input); !fed.ok()) End(fed.error().message);
  } else if (const auto* forward = std::get_if<ForwardSignal>(&message)) {
    handlers_.on_signal(forward->signal);
  } else if (const auto* size = std::get_if<WindowSize>(&message)) {
    streams_.Resize(*size);
  } else if (const auto* end = std::get_if<EndTasks>(&message)) {
    handlers_.on_end_tasks(end->at_once);
  } else if (const auto* mpi = std::get_if<MpiMessage>(&message)) {
    handlers_.on_mpi(*mpi);
  } else if (const auto* x11 = std::get_if<X11Message>(&message)) {
    handlers_.on_x11(*x11);
  }
}

void SrunSession::OnAcknowledged() {
  streams_.Resume();
  if (finished_ && link_.UnacknowledgedBytes() == 0) End("");
}

// An excuse is looked for at both ends of the wait: srun needs time after it has ceased to apply.
void SrunSession::AwaitSrun(Duration patience) {
  absence_timer_ = loop_.After(patience, [this, excused = handlers_.has_excuse()] {
    if ((excused || handlers_.has_excuse()) &&
        loop_.Uptime() - absent_since_ < kExcusedAbsenceLimit) {
      return AwaitSrun(kReturnLimit);
    }
    End(started_ ? "srun disappeared" : "srun never connected to the node");
  });
}

void SrunSession::OnTaskEnd(const TaskEnd& end) {
  streams_.OnTaskEnd(end.task);
  viewers_.OnTaskEnd(end);
  if (ended_.tasks.empty()) loop_.After(kGroupingDelay, [this] { SendEndedTasks(); });
  ended_.tasks.push_back(end);
}

void SrunSession::SendEndedTasks() {
  if (!ended_.tasks.empty()) link_.Send(std::exchange(ended_, {}));
}

void SrunSession::TellStopping() {
  SendEndedTasks();
  link_.Send(Stopping{});
}

void SrunSession::Send(const StreamMessage& message) {
  if (!finished_) link_.Send(message);
}

void SrunSession::TellUser(const StreamMessage& message) {
  if (finished_ || link_.UnacknowledgedBytes() > 2 * kMaxWindowBytes) return;
  if (const auto* output = std::get_if<Output>(&message)) viewers_.Show(*output);
  link_.Send(message);
}

void SrunSession::Finish(std::string failure) {
  last_ = {std::move(failure)};
  streams_.Drain([this] {
    SendEndedTasks();
    link_.Send(*last_);
    viewers_.Finish(*last_);
    finished_ = true;
  });
  // Without srun, the rest of the output may never be read.
  if (over_) viewers_.Finish(*last_);
}

void SrunSession::End(std::string_view problem) {
  if (std::exchange(over_, true)) return;
  link_.Detach();
  unproven_.clear();
  if (last_) viewers_.Finish(*last_);
  handlers_.on_over(problem);
}

}  // namespace drover
