#include "wire/client.h"

#include <poll.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <chrono>
#include <string>
#include <string_view>

#include "base/random.h"
#include "base/text.h"
#include "config/auth_settings.h"
#include "wire/channel.h"
#include "wire/controllers.h"
#include "wire/framing.h"
#include "wire/locate.h"
#include "wire/messages.h"
#include "wire/node_pages.h"
#include "wire/route.h"
#include "wire/sockets.h"
#include "wire/working_cluster.h"

namespace drover {
namespace {

constexpr int kMessageTimeouts = 6;
constexpr Duration kUsualMessageTimeout = std::chrono::seconds(10);
// Long enough for a daemon that was stopped cleanly to be started again.
constexpr Duration kAbsenceGrace = std::chrono::seconds(2);
constexpr Duration kInterruptionGrace = std::chrono::seconds(1);
// Longer than a relay waits for a leader before it says why there is none.
constexpr Duration kLifeOfRefusal = std::chrono::seconds(5);
constexpr Duration kFirstPause{2};
constexpr Duration kLongestPause{250};
constexpr Duration kLongestPoll = std::chrono::hours(1);

Duration Uptime() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

Error TimedOut() { return Fail(ErrorCode::kTimedOut, "Socket timed out on send/recv operation"); }
Error Dropped() { return Fail(ErrorCode::kUnreachable, "the daemon closed the connection"); }

// Leaves out the names that do not resolve, unless none does.
Result<Endpoint> ResolveAddresses(const Endpoint& endpoint) {
  const Result<std::string> first = ResolveAddress(endpoint.address);
  std::vector<std::string> numeric;
  if (first.ok()) numeric.push_back(*first);
  for (const std::string& name : endpoint.others) {
    if (const Result<std::string> other = ResolveAddress(name); other.ok())
      numeric.push_back(*other);
  }
  if (numeric.empty()) return first.error();
  return ReadAddresses(Join(numeric, ","), endpoint.port);
}

// Any command that submits or updates a job may be sent some, so they are shown here for all.
void ShowNotices(const ReplyFrame& frame) {
  const bool refused = std::holds_alternative<Error>(frame.reply);
  for (const std::string& notice : frame.notices) {
    static_cast<void>(
        WriteAll(STDERR_FILENO, fmt::format("{}: {}{}\n", program_invocation_short_name,
                                            refused ? "error: " : "", Printable(notice))));
  }
}

}  // namespace

bool WaitsByDesign(const Request& request) {
  if (const auto* await = std::get_if<AwaitJob>(&request)) {
    return await->until != AwaitJob::Until::kNow;
  }
  if (const auto* create = std::get_if<CreateStep>(&request)) return create->wait;
  if (const auto* shutdown = std::get_if<Shutdown>(&request)) return shutdown->cancel_running_jobs;
  return std::holds_alternative<AwaitStep>(request);
}

// One call, tried until it is answered. In here, MayPass() says whether another try may help.
class Client::Attempts {
 public:
  Attempts(Client& client, const RequestFrame& request, int timeouts = kMessageTimeouts)
      : client_(client),
        timeouts_(timeouts),
        waits_(WaitsByDesign(request.request)),
        // Whatever became of the order, a cluster that has gone is not coming back to answer it.
        outlasts_absence_(waits_ && !std::holds_alternative<Shutdown>(request.request)) {
    AppendFrame(request_, Encode(request));
    if (client_.patience_) last_moment_ = Uptime() + *client_.patience_;
    RenewDeadline();
  }

  Status Run(const std::function<Status(Reply&)>& on_part) {
    if (request_.size() > kFrameHeaderBytes + kMaxFrameBytes) {
      return Fail("the request is larger than the limit of {} MiB", kMaxFrameBytes >> 20);
    }
    for (Duration pause{};; pause = std::clamp(pause * 2, kFirstPause, kLongestPause)) {
      Status outcome = Try(on_part);
      if (answered_) return outcome;
      client_.connection_ = {};
      // The last try may be cut short by the deadline, and an earlier one have heard why.
      if (outcome.error().code == ErrorCode::kTimedOut && last_refusal_ &&
          Uptime() - last_refusal_->second < kLifeOfRefusal && !client_.patience_)
        return Unreachable(last_refusal_->first);
      if (!MayPass(outcome.error())) return outcome;
      last_refusal_.emplace(outcome.error(), Uptime());
      if (delivered_part_ || client_.tries_once_ || IsHopeless(outcome.error()))
        return Unreachable(outcome.error());
      RETURN_IF_ERROR(Sleep(std::min(pause, deadline_ - Uptime())));
      if (Uptime() >= deadline_) {
        return client_.patience_ && Uptime() >= last_moment_ ? TimedOut()
                                                             : Unreachable(outcome.error());
      }
    }
  }

 private:
  enum class Way : uint8_t { kNone, kRelay, kOwnLink };

  // A munged may be restarting too.
  static bool MayPass(const Error& error) {
    return error.code == ErrorCode::kUnreachable || error.code == ErrorCode::kUnauthenticated;
  }

  Error Unreachable(const Error& cause) const {
    return Fail(cause.code, "Unable to contact {} (connect failure): {}",
                client_.destination_ ? client_.destination_->name : "slurm controller",
                cause.message);
  }

  Duration MessageTimeout() const {
    const Duration timeout = client_.config_.message_timeout;
    return timeout > Duration() ? timeout : kUsualMessageTimeout;
  }

  void RenewDeadline() {
    deadline_ =
        std::min(last_moment_, waits_ ? kUnlimited : Uptime() + MessageTimeout() * timeouts_);
  }

  // For how long tries may fail as the last one did, within the deadline.
  Duration Grace(const Error& failure) const {
    if (outlasts_absence_ && client_.reached_daemon_) return kUnlimited;
    if (failure.code == ErrorCode::kUnauthenticated) return kAbsenceGrace;
    // Its relay is always reached, so that says nothing of the cluster.
    if (client_.destination_ && !client_.destination_->endpoint.others.empty())
      return way_ == Way::kNone ? kAbsenceGrace : MessageTimeout();
    if (way_ == Way::kOwnLink) {
      if (client_.reached_daemon_) return kUnlimited;
      if (client_.destination_) return kAbsenceGrace;
    } else if (client_.destination_) {
      return way_ == Way::kRelay ? MessageTimeout() : kAbsenceGrace;
    }
    if (HasDaemonSocket(client_.config_)) return kUnlimited;
    return way_ == Way::kOwnLink ? MessageTimeout() : kAbsenceGrace;
  }

  bool IsHopeless(const Error& failure) {
    const Duration grace = Grace(failure);
    if (grace == kUnlimited) {
      failing_since_.reset();
      return false;
    }
    if (!failing_since_) failing_since_ = Uptime();
    return Uptime() - *failing_since_ >= grace;
  }

  // A daemon with MUNGE relays only to its controller: see Authenticator::DialForCommand().
  Status Connect() {
    way_ = Way::kNone;
    const bool for_controller = !client_.destination_;
    Status local = for_controller ? ConnectToRelay() : Status();
    // Port 0 is that of `drover up`, which only its own daemons can find.
    if (for_controller && (local.ok() || client_.config_.controller_port == 0)) return local;
    AuthConfig auth = client_.config_.auth;
    SettleAuth(auth, client_.config_.path, client_.config_.slurm_user);
    if (auth.type != AuthConfig::Type::kMunge) {
      if (for_controller) return local;
      local = ConnectToRelay();
      if (local.ok() || way_ == Way::kRelay) return local;
    }
    if (const Status proof = CheckOwnProof(auth); !proof.ok()) {
      if (local.ok()) return Error{ErrorCode::kUnauthenticated, proof.error().message};
      return Fail(ErrorCode::kUnreachable, "{}; and the command cannot dial by itself: {}",
                  local.error().message, proof.error().message);
    }
    return DialItself(auth);
  }

  Status ConnectToRelay() {
    ASSIGN_OR_RETURN(client_.connection_.socket, ConnectToLocalDaemon(client_.config_));
    way_ = Way::kRelay;
    if (!client_.destination_) return {};
    ASSIGN_OR_RETURN(const Endpoint numeric, ResolveAddresses(client_.destination_->endpoint));
    std::string route;
    AppendFrame(route, EncodeRoute(numeric));
    return Send(route);
  }

  Status DialItself(const AuthConfig& auth) {
    way_ = Way::kOwnLink;
    const ClientConfig& config = client_.config_;
    const Endpoint to = client_.destination_
                            ? client_.destination_->endpoint
                            : ControllersOf(config.failover, config.controller_port);
    Fd& socket = client_.connection_.socket;
    if (!to.others.empty()) {
      ASSIGN_OR_RETURN(client_.connection_.link, OwnLink::Open({auth, to}, Fd(), socket));
      return {};
    }
    ASSIGN_OR_RETURN(socket, ConnectTcp(to.address, to.port));
    ASSIGN_OR_RETURN(const bool ready,
                     Poll(POLLOUT, std::min(MessageTimeout(), deadline_ - Uptime())));
    int error = ETIMEDOUT;
    socklen_t size = sizeof error;
    if (ready) getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &error, &size);
    if (error != 0) {
      const std::string action =
          fmt::format("cannot connect to port {} of {}", to.port, to.address);
      return Error{ErrorCode::kUnreachable, ErrorFromErrno(error, action).message};
    }
    ASSIGN_OR_RETURN(client_.connection_.link,
                     OwnLink::Open({auth, to}, Fd(socket.Release()), socket));
    return {};
  }

  Status Try(const std::function<Status(Reply&)>& on_part) {
    if (!client_.connection_.socket.valid()) {
      RETURN_IF_ERROR(Connect());
      client_.reached_daemon_ = true;
    }
    RETURN_IF_ERROR(Send(request_));
    for (;;) {
      ASSIGN_OR_RETURN(ReplyFrame frame, ReceiveFrame());
      if (client_.on_notice_) {
        std::ranges::for_each(frame.notices, client_.on_notice_);
      } else {
        ShowNotices(frame);
      }
      if (const auto* error = std::get_if<Error>(&frame.reply)) {
        answered_ = !MayPass(*error);
        return *error;
      }
      RETURN_IF_ERROR(on_part(frame.reply));
      answered_ = !frame.more;
      if (answered_) return {};
      delivered_part_ = true;
      RenewDeadline();
    }
  }

  Status Send(std::string_view rest) {
    while (!rest.empty()) {
      const ssize_t count =
          send(client_.connection_.socket.get(), rest.data(), rest.size(), MSG_NOSIGNAL);
      if (count >= 0) {
        rest.remove_prefix(count);
      } else if (errno == EAGAIN || errno == EINTR) {
        RETURN_IF_ERROR(AwaitSocket(POLLOUT));
      } else {
        break;  // The daemon has hung up. Reading finds that too, and any reason that it gave.
      }
    }
    return {};
  }

  Result<ReplyFrame> ReceiveFrame() {
    RETURN_IF_ERROR(AwaitSocket(POLLIN));
    ASSIGN_OR_RETURN(const std::string header, Receive(kFrameHeaderBytes));
    if (FrameLength(header) > kMaxFrameBytes) return Fail("the controller's reply is too large");
    ASSIGN_OR_RETURN(const std::string bytes, Receive(FrameLength(header)));
    ReplyFrame frame;
    if (!Decode(bytes, frame).ok()) return Fail("the controller's reply is malformed");
    return frame;
  }

  Result<std::string> Receive(size_t size) {
    std::string bytes(size, '\0');
    for (size_t done = 0; done < size;) {
      const ssize_t count = recv(client_.connection_.socket.get(), &bytes[done], size - done, 0);
      if (count > 0) {
        done += count;
      } else if (count < 0 && (errno == EAGAIN || errno == EINTR)) {
        RETURN_IF_ERROR(AwaitSocket(POLLIN));
      } else {
        return Dropped();
      }
    }
    return bytes;
  }

  Status AwaitSocket(int16_t event) {
    do {
      ASSIGN_OR_RETURN(const bool ready, Poll(event, deadline_ - Uptime()));
      if (ready) return {};
    } while (Uptime() < deadline_);
    return TimedOut();
  }

  // Requires: the socket is closed.
  Status Sleep(Duration length) {
    RETURN_IF_ERROR(Poll(0, length));
    return {};
  }

  // An answer that is already here wins over an interruption, since its request has taken effect.
  Result<bool> Poll(int16_t event, Duration limit) {
    std::array<pollfd, 2> fds = {
        {{client_.connection_.socket.get(), event, 0}, {client_.interrupt_fd_, POLLIN, 0}}};
    poll(fds.data(), fds.size(),
         static_cast<int>(std::clamp(limit, Duration(), kLongestPoll).count()));
    if (fds[0].revents != 0) return true;
    if (fds[1].revents == 0) return false;
    // So does one that is about to come: without it, the caller could not undo what it asked for.
    if (event == POLLIN && !waits_ &&
        poll(fds.data(), 1, static_cast<int>(kInterruptionGrace.count())) > 0) {
      return true;
    }
    return Fail(ErrorCode::kInterrupted, "Interrupted system call");
  }

  Client& client_;
  const int timeouts_;  // How many times MessageTimeout it may take.
  const bool waits_;
  const bool outlasts_absence_;
  std::string request_;
  Duration last_moment_ = kUnlimited;
  Duration deadline_{};
  std::optional<Duration> failing_since_;
  std::optional<std::pair<Error, Duration>> last_refusal_;  // And when it came.
  Way way_ = Way::kNone;                                    // That the last try took.
  bool delivered_part_ = false;
  bool answered_ = false;  // Which leaves the connection fit for another call.
};

Result<Client> Client::Open() {
  ASSIGN_OR_RETURN(const std::string path, FindConfigFile());
  ASSIGN_OR_RETURN(ClientConfig config, LoadClientConfig(path));
  return WorkingClient(std::move(config));
}

Status Client::Exchange(Request request, const std::function<Status(Reply&)>& on_part) {
  if (bearer_ && destination_) return Fail("a token is of no use at {}", destination_->name);
  // A request must be retried for long once it may have arrived, so none goes to a silent cluster.
  if (destination_ && !destination_->cluster.empty() && !reached_daemon_ && !patience_ &&
      !WaitsByDesign(request)) {
    Status alive =
        Attempts(*this, {kProtocolVersion, RandomBytes(kRequestIdBytes), GetClusterInfo()}, 1)
            .Run([](Reply&) { return Status(); });
    reached_daemon_ = alive.ok();
    if (!alive.ok() && alive.error().code == ErrorCode::kTimedOut) {
      return Fail(ErrorCode::kUnreachable,
                  "Unable to contact {} (connect failure): cluster {} does not answer",
                  destination_->name, destination_->cluster);
    }
    RETURN_IF_ERROR(alive);
  }
  const bool of_nodes = std::holds_alternative<ListNodes>(request);
  Attempts attempts(*this,
                    {kProtocolVersion, RandomBytes(kRequestIdBytes), std::move(request), bearer_});
  if (!of_nodes) return attempts.Run(on_part);
  Reply joined;
  RETURN_IF_ERROR(attempts.Run([&](Reply& page) {
    AddNodePage(page, joined);
    return Status();
  }));
  return on_part(joined);
}

}  // namespace drover
