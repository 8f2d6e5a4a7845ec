#include "cli/launch/node_link.h"

#include <sys/socket.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "step/local_stream.h"
#include "wire/locate.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr Duration kConnectLimit = std::chrono::seconds(5);
constexpr Duration kShortestPause{10};
constexpr Duration kLongestPause{500};
static_assert(2 * kLongestPause < kReturnLimit);

}  // namespace

NodeLink::NodeLink(IoLoop& loop, Routes& routes, const StepGrant& grant, size_t node,
                   Handlers handlers)
    : loop_(loop),
      routes_(routes),
      grant_(grant),
      node_(grant.step->nodes[node].node),
      agent_(grant.agents[node]),
      on_lost_(std::move(handlers.on_lost)),
      stream_({.on_message = std::move(handlers.on_message),
               .on_acknowledged = std::move(handlers.on_acknowledged),
               .on_detached =
                   [this](const Error& why, bool had_answered) {
                     // It may be a second agent with the node's name, which has no runs.
                     skips_local_ = local_ && !had_answered;
                     if (had_answered) {
                       answered_before_ = true;
                       pause_ = {};
                       deadline_ = loop_.Uptime() + kExcusedAbsenceLimit;
                     }
                     Redial(why);
                   }}),
      deadline_(loop.Uptime() + kFirstContactLimit),
      is_local_node_(grant.settings.cluster_name == routes.host.cluster_name &&
                     HasLocalNode(routes.host, node_)) {}

std::string NodeLink::OwnAddress() const {
  if (!is_local_node_) return "";
  const std::string address = SourceAddressTowards(agent_.address, agent_.port);
  return address.empty() ? "127.0.0.1" : address;
}

void NodeLink::Dial() {
  const bool tries_local = is_local_node_ && !std::exchange(skips_local_, false);
  Result<Fd> socket = tries_local ? ConnectToLocalNode(routes_.host, node_) : Fd();
  local_ = socket.ok() && socket->valid();
  if (!local_) socket = ConnectTcp(agent_.address, agent_.port);
  if (!socket.ok()) return Redial(socket.error());
  connecting_ = *std::move(socket);
  SendPreamble();
}

void NodeLink::SendPreamble() {
  const std::string preamble =
      EncodePreamble({grant_.job->id, grant_.job->attempt, grant_.step->id});
  // A new connection has room for all of it.
  if (send(connecting_.get(), preamble.data(), preamble.size(), MSG_NOSIGNAL) >= 0) {
    loop_.Cancel(timer_);
    connecting_watch_.reset();
    Result<std::unique_ptr<Channel>> channel =
        local_ ? OpenLocalStream(loop_, std::move(connecting_), grant_.secret)
               : routes_.tls.Wrap(loop_, std::move(connecting_), Tls::Side::kClient, grant_.secret);
    if (channel.ok()) return stream_.Attach(*std::move(channel));
    // Dial() is called before the loop runs, and its caller expects no news.
    timer_ = loop_.After({}, [this, why = channel.error()] { Abandon(why); });
    return;
  }
  if (errno != EAGAIN) {
    return Redial(SystemError("cannot connect to port {} of {}", agent_.port, agent_.address));
  }
  if (connecting_watch_) return;
  connecting_watch_ = loop_.WatchFd(connecting_.get(), nullptr, [this] { SendPreamble(); });
  connecting_watch_->Want(false, true);
  timer_ = loop_.After(kConnectLimit, [this] {
    Redial(Fail("port {} of {} does not answer", agent_.port, agent_.address));
  });
}

void NodeLink::Redial(const Error& why) {
  if (!dialling_) return;
  if (step_ended_ || loop_.Uptime() > deadline_) return Abandon(why);
  HangUp();
  pause_ = std::clamp(2 * pause_, kShortestPause, kLongestPause);
  timer_ = loop_.After(pause_, [this] { Dial(); });
}

void NodeLink::StopDialling() {
  dialling_ = false;
  HangUp();
}

void NodeLink::OnStepEnded() {
  step_ended_ = true;
  if (dialling_ && !stream_.answered()) Abandon(Fail("the step has ended there"));
}

void NodeLink::HangUp() {
  loop_.Cancel(timer_);
  connecting_watch_.reset();
  connecting_.Reset();
}

void NodeLink::Abandon(const Error& why) {
  StopDialling();
  stream_.Detach();
  on_lost_(why);
}

}  // namespace drover
