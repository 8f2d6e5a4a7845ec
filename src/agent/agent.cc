#include "agent/agent.h"

#include <algorithm>
#include <chrono>
#include <type_traits>
#include <utility>
#include <variant>
#include <vector>

#include "base/log.h"
#include "wire/messages.h"

namespace drover {
namespace {

using std::chrono::seconds;

constexpr Duration kFirstBackoff{10};
constexpr Duration kLongestBackoff = seconds(1);
// A refusal lasts until someone changes the configuration, and the controller logs each one.
constexpr Duration kWaitAfterRefusal = seconds(5);
constexpr Duration kWelcomeLimit = seconds(15);
constexpr Duration kShortestBeat{100};
constexpr Duration kLongestBeat = seconds(10);
// The link is given up once both of these are reached.
constexpr uint32_t kMaxUnansweredBeats = 2;
constexpr Duration kLeastSilence = seconds(5);

Duration BeatInterval(const NodeSettings& settings) {
  if (settings.silence_limit <= Duration()) return kLongestBeat;
  return std::clamp(settings.silence_limit / 4, kShortestBeat, kLongestBeat);
}

}  // namespace

Agent::Agent(std::string node, AgentInfo info, Surroundings surroundings)
    : node_(std::move(node)), info_(std::move(info)), surroundings_(std::move(surroundings)) {
  surroundings_.runner.OnExit([this](const Exited& exited) {
    if (exited.unkillable) surroundings_.on_unkillable(exited.run);
    Send(exited);
  });
  Schedule({}, [this] {
    surroundings_.before_dialling([this] {
      if (!link_) Dial();
    });
  });
}

Agent::~Agent() {
  surroundings_.runner.OnExit([](const Exited&) {});
  HangUp();
}

void Agent::ReportDevices(std::vector<Device> devices) {
  info_.devices = std::move(devices);
  Send(DevicesChanged{info_.devices});
}

// The controller takes it only from a registration.
bool Agent::ReportFault(std::string fault) {
  if (fault == info_.fault) return false;
  info_.fault = std::move(fault);
  RegisterAgain();
  return true;
}

void Agent::ReportHost(const Hardware& hardware, std::string address, uint16_t port) {
  info_.hardware = hardware;
  info_.address = std::move(address);
  info_.port = port;
  RegisterAgain();
}

void Agent::RegisterAgain() {
  HangUp();
  Schedule({}, [this] { Dial(); });
}

void Agent::Dial() {
  Result<std::unique_ptr<Channel>> link = surroundings_.dial();
  if (!link.ok()) return Redial(link.error().message);
  link_ = *std::move(link);
  link_->Start({.on_frame = [this](std::string_view frame) { OnFrame(frame); },
                .on_closed = [this](const Error& why) { Redial(why.message); }});
  Introduce();
  Schedule(kWelcomeLimit, [this] { Redial("it did not answer the registration"); });
}

void Agent::Introduce() {
  const std::vector<Runner::Known> runs = surroundings_.runner.List();
  Register registration{.node = node_,
                        .info = info_,
                        .incarnation = surroundings_.runner.Incarnation(),
                        .load = surroundings_.measure_load(),
                        .has_joined = has_joined_};
  surroundings_.describe(registration);
  for (const Runner::Known& known : runs) registration.runs.push_back(known.run);
  link_->Send(Encode(Hello{.protocol = kProtocolVersion, .role = Hello::Role::kAgent}));
  Send(std::move(registration));
  for (const Runner::Known& known : runs) {
    if (known.exited) Send(*known.exited);
  }
}

// Without a link nothing need be kept: the next one starts from what the runner remembers.
void Agent::Send(const Report& report) {
  if (link_) link_->Send(Encode(report));
}

void Agent::OnFrame(std::string_view frame) {
  Order order;
  if (const Status decoded = Decode(frame, order); !decoded.ok()) {
    return Redial("it sent a " + decoded.error().message);
  }
  unanswered_beats_ = 0;
  if (const auto* welcome = std::get_if<Welcome>(&order)) {
    OnWelcome(*welcome);
  } else if (const auto* refusal = std::get_if<Refusal>(&order)) {
    Redial("it refused this node: " + refusal->reason, kWaitAfterRefusal);
  } else if (std::holds_alternative<Quit>(order)) {
    LogInfo("exiting on the controller's order");
    HangUp();
    surroundings_.quit();
  } else if (!welcomed()) {
    Redial("it sent an order before accepting this node");
  } else {
    Obey(order);
  }
}

void Agent::OnWelcome(const Welcome& welcome) {
  // Zero is that of a controller without a rival.
  if (welcome.epoch != 0 && welcome.epoch < highest_epoch_) {
    return Redial(fmt::format("it leads in epoch {}, and this node has seen {}", welcome.epoch,
                              highest_epoch_));
  }
  highest_epoch_ = std::max(highest_epoch_, welcome.epoch);
  const bool again = welcomed();
  if (!again) {
    LogInfo("registered as node {} of cluster {}", node_, welcome.settings.cluster_name);
    welcomed_at_ = surroundings_.loop.Uptime();
  }
  settings_ = welcome.settings;
  has_joined_ = true;
  last_complaint_.clear();
  Schedule(BeatInterval(*settings_), [this] { Beat(); });
  surroundings_.on_welcome(welcome, again);
}

void Agent::Obey(const Order& order) {
  Runner& runner = surroundings_.runner;
  std::visit(
      [&]<class T>(const T& held) {
        if constexpr (std::is_same_v<T, Launch>) {
          runner.Start(held, *settings_);
        } else if constexpr (std::is_same_v<T, CheckDevices>) {
          surroundings_.check_devices(held);
        } else if constexpr (std::is_same_v<T, CheckHealth>) {
          surroundings_.check_health(held);
        } else if constexpr (std::is_same_v<T, RebootNode>) {
          surroundings_.reboot(held);
        } else if constexpr (requires { runner.Obey(held); }) {
          runner.Obey(held);
        } else if constexpr (std::is_same_v<T, std::monostate>) {
          LogWarning("passing over an order that this release does not know");
        }
      },
      order);
}

// Silence is counted in beats, not by the clock, so that an agent which was itself stalled does not
// blame the controller.
void Agent::Beat() {
  const Duration interval = BeatInterval(*settings_);
  if (unanswered_beats_ >= kMaxUnansweredBeats && interval * unanswered_beats_ >= kLeastSilence) {
    return Redial("it has stopped answering");
  }
  ++unanswered_beats_;
  Send(Heartbeat{surroundings_.measure_load()});
  Schedule(interval, [this] { Beat(); });
}

void Agent::HangUp() {
  surroundings_.loop.Cancel(std::exchange(timer_, Loop::TimerId::kNone));
  link_.reset();
  settings_.reset();
  unanswered_beats_ = 0;
}

void Agent::Redial(const std::string& why, Duration least_wait) {
  if (why != last_complaint_) {
    LogWarning("no link to the controller, and will keep trying: {}", why);
    last_complaint_ = why;
  }
  // Only a link that has lasted earns a quick redial, or one that keeps failing would spin.
  if (welcomed() && surroundings_.loop.Uptime() - welcomed_at_ >= kLongestBackoff) backoff_ = {};
  HangUp();
  backoff_ = std::clamp(backoff_ * 2, kFirstBackoff, kLongestBackoff);
  // Between half and all of it, so that a cluster's agents do not all come back at one instant.
  const auto chance = static_cast<uint8_t>(surroundings_.random_bytes(1).front());
  Schedule(least_wait + backoff_ / 2 + backoff_ * chance / 512, [this] { Dial(); });
}

void Agent::Schedule(Duration delay, std::function<void()> action) {
  surroundings_.loop.Cancel(timer_);
  timer_ = surroundings_.loop.After(delay, std::move(action));
}

}  // namespace drover
