#include "sim/cluster.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "agent/agent.h"
#include "daemon/relay.h"
#include "sim/etcd_controllers.h"
#include "sim/fake_runner.h"

namespace drover::sim {
namespace {

using std::chrono::seconds;

// So small that the store takes a snapshot every few dozen requests.
constexpr size_t kDiskGrowthBytes = 256;
constexpr Duration kLongestOutage = seconds(60);
constexpr Duration kWatchInterval{500};

}  // namespace

struct Cluster::Node {
  const NodeConfig& config;
  FakeRunner runner;
  Time boot_time;
  Duration last_in_touch{};
  std::unique_ptr<Process> process;
  std::shared_ptr<LeaderFinder> finder;
  std::unique_ptr<Agent> agent;
  std::unique_ptr<Relay> relay;
};

Cluster::Cluster(Timeline& timeline, Ledger& ledger, const ClusterConfig& config,
                 std::string history_path, Site site)
    : timeline_(timeline),
      ledger_(ledger),
      config_(config),
      history_path_(std::move(history_path)),
      site_(std::move(site)),
      own_network_(timeline),
      network_(site_.network != nullptr ? *site_.network : own_network_),
      disk_(timeline.Below(UINT64_MAX), kDiskGrowthBytes) {
  if (config.etcd) {
    rivals_ = std::make_unique<EtcdControllers>(timeline, network_, ledger, config, history_path_);
  } else {
    timeline_.After({}, [this] { StartController(); });
  }
  for (const NodeConfig& node : config.nodes) {
    nodes_.push_back(std::make_unique<Node>(
        Node{node, FakeRunner(timeline, ledger, node.name), timeline.Now()}));
    StartAgent(*nodes_.back());
  }
  WatchNodes();
}

Cluster::~Cluster() {
  disk_.Mend();
  if (controller_process_) controller_process_->DropCallbacks();
}

std::unique_ptr<Channel> Cluster::ConnectCommand(const Caller& caller) {
  if (timeline_.OneIn(3)) {
    Node& node = *timeline_.Pick(nodes_);
    if (!node.relay) return nullptr;
    const std::string& host = node.config.name;
    auto [near, far] = network_.Connect({host, commands_life_}, {host, node.process->life()});
    node.relay->AcceptCommand(std::move(far), caller);
    return std::move(near);
  }
  if (rivals_) return rivals_->ConnectCommand(caller, commands_life_);
  if (!ControllerIsUp()) return nullptr;
  const std::string& host = config_.controller_host;
  auto [near, far] = network_.Connect({host, commands_life_}, {host, controller_process_->life()});
  controller_->AcceptCommand(std::move(far), caller);
  return std::move(near);
}

Result<std::unique_ptr<Channel>> Cluster::ConnectPeer(const Network::Party& from) {
  const std::string& host = config_.controller_host;
  if (!ControllerIsUp() || network_.AreApart(from.host, host))
    return Fail(ErrorCode::kUnreachable, "cannot connect");
  auto [near, far] = network_.Connect(from, {host, controller_process_->life()});
  controller_->AcceptPeer(std::move(far), {});
  return std::move(near);
}

void Cluster::InjectControllerFault() {
  const bool power_cut = timeline_.OneIn(2);
  if (timeline_.OneIn(3)) return KillController(power_cut);
  if (ControllerIsUp())
    disk_.BreakAfter(timeline_.Below(30), [this, power_cut] { KillController(power_cut); });
}

void Cluster::InjectFault() {
  Node& node = *timeline_.Pick(nodes_);
  const uint64_t percent = timeline_.Below(100);
  const bool power_cut = timeline_.OneIn(2);
  if (rivals_ && (percent < 30 || (percent >= 62 && percent < 90))) {
    rivals_->InjectFault();
  } else if (percent < 8) {
    KillController(power_cut);
  } else if (percent < 14) {
    cuts_power_on_acceptance_ = true;
  } else if (percent < 30) {
    if (!ControllerIsUp()) return;
    disk_.BreakAfter(timeline_.Below(30), [this, power_cut] { KillController(power_cut); });
  } else if (percent < 48) {
    KillAgent(node, false);
  } else if (percent < 53) {
    KillAgent(node, true);
  } else if (percent < 62) {
    CutOff(node.config.name);
  } else if (percent < 63) {
    CutOff(config_.controller_host);
  } else {
    network_.BreakOne();
  }
}

bool Cluster::ControllerIsUp() const {
  return rivals_ ? rivals_->HasLeader() : controller_ && controller_process_->running();
}

void Cluster::OnAccepted() {
  if (std::exchange(cuts_power_on_acceptance_, false)) KillController(true);
}

void Cluster::Disarm() {
  cuts_power_on_acceptance_ = false;
  if (rivals_) rivals_->Disarm();
  if (ControllerIsUp()) disk_.Mend();
}

bool Cluster::IsAtRest() const {
  if (rivals_ && !rivals_->IsAtRest()) return false;
  return ControllerIsUp() && std::all_of(nodes_.begin(), nodes_.end(), [](const auto& node) {
           return node->agent && node->agent->welcomed() && node->runner.List().empty();
         });
}

void Cluster::StartController() {
  ++controller_starts_;
  controller_process_ = std::make_unique<Process>(timeline_);
  Process& process = *controller_process_;
  if (controller_starts_ > 1 && timeline_.OneIn(5)) {  // It may die again while it recovers.
    disk_.BreakAfter(timeline_.Below(6), [this] { KillController(timeline_.OneIn(2)); });
  }
  const auto stopped = [this, &process](const Status& why) {
    if (!process.running()) return;
    ledger_.Violated("the controller stopped: " + (why.ok() ? "as asked" : why.error().message));
  };
  Controller::Surroundings surroundings{
      .loop = process,
      .disk = disk_,
      .history_path = history_path_,
      .directory_path = history_path_ + "-directory",
      .query_worker = process.AddWorker(),
      .history_worker = process.AddWorker(),
      .snapshot_worker = process.AddWorker(),
      .random_bytes = [this](size_t count) { return timeline_.Bytes(count); },
      .reload_config = [this] { return config_; },
      .stop = stopped};
  if (site_.equip) site_.equip(surroundings, {config_.controller_host, process.life()});
  Result<std::unique_ptr<Controller>> started = Controller::Start(config_, std::move(surroundings));
  if (started.ok()) {
    controller_ = *std::move(started);
  } else {
    stopped(started.error());
  }
}

// May be called from inside the controller, in the middle of a write.
void Cluster::KillController(bool power_cut) {
  if (!controller_process_ || !controller_process_->running()) return;
  controller_process_->Kill(power_cut);
  timeline_.After({}, [this] { BuryController(); });
}

void Cluster::BuryController() {
  const bool power_cut = controller_process_->life()->host_crashed;
  disk_.BreakNow();  // Destructors get no chance to tidy up.
  controller_process_->DropCallbacks();
  controller_.reset();
  controller_process_.reset();
  if (power_cut) disk_.CutPower();
  disk_.Mend();
  timeline_.After(Outage(), [this] { StartController(); });
}

void Cluster::StartAgent(Node& node) {
  node.process = std::make_unique<Process>(timeline_);
  if (rivals_) node.finder = rivals_->MakeFinder(*node.process, node.config.name);
  const DialController dial = [this, &node] { return Dial(node); };
  node.relay = std::make_unique<Relay>(dial);
  node.agent = std::make_unique<Agent>(
      node.config.name,
      AgentInfo{.hardware = node.config.hardware,
                .port = node.config.port,
                .boot_time = node.boot_time,
                .start_time = timeline_.Now()},
      Agent::Surroundings{.loop = *node.process,
                          .runner = node.runner,
                          .dial = dial,
                          .measure_load = [] { return NodeLoad(); },
                          .random_bytes = [this](size_t count) { return timeline_.Bytes(count); },
                          .quit = [this] { ledger_.Violated("an agent was told to quit"); }});
}

void Cluster::KillAgent(Node& node, bool reboot) {
  if (!node.process) return;
  node.process->Kill(reboot);
  node.relay.reset();
  node.agent.reset();
  node.finder.reset();
  node.process.reset();
  if (reboot) {
    node.runner.Reboot();
    node.boot_time = timeline_.Now();
    ledger_.Troubled(node.config.name);
  }
  timeline_.After(Outage(), [this, &node] { StartAgent(node); });
}

void Cluster::CutOff(const std::string& host) {
  if (network_.IsCutOff(host)) return;
  network_.CutOff(host);
  timeline_.After(Outage(), [this, host] { network_.Rejoin(host); });
}

Result<std::unique_ptr<Channel>> Cluster::Dial(const Node& node) {
  if (node.finder) return node.finder->Dial();
  return ConnectPeer({node.config.name, node.process->life()});
}

// Tells the ledger of nodes that have been out of touch for long enough to be given up on. Time for
// which the controller was itself away is no excuse.
void Cluster::WatchNodes() {
  const bool controller_cut_off =
      rivals_ ? rivals_->LeaderIsCutOff() : network_.IsCutOff(config_.controller_host);
  for (const std::unique_ptr<Node>& node : nodes_) {
    const std::string& name = node->config.name;
    const bool linked = node->agent && node->agent->welcomed() && !network_.IsCutOff(name);
    if (!ControllerIsUp() || (linked && !controller_cut_off)) {
      node->last_in_touch = timeline_.elapsed();
    }
    if (timeline_.elapsed() - node->last_in_touch > config_.node_settings.silence_limit / 2) {
      ledger_.Troubled(name);
    }
  }
  timeline_.After(kWatchInterval, [this] { WatchNodes(); });
}

Duration Cluster::Outage() {
  return timeline_.OneIn(6) ? Duration(timeline_.Below(kLongestOutage.count()))
                            : timeline_.UpTo(kLongestOutage);
}

}  // namespace drover::sim
