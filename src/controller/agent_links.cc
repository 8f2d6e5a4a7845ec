#include "controller/agent_links.h"

#include <algorithm>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "config/config_files.h"
#include "core/inventory.h"
#include "core/node_power.h"
#include "core/nodes.h"
#include "model/node_policy.h"
#include "wire/messages.h"

namespace drover {
namespace {

constexpr size_t kMaxMissedOrders = 1024;
constexpr size_t kMaxGatheredOrders = 16;
constexpr size_t kMaxGatheredOrderBytes = size_t{8} << 10;
constexpr Duration kTimeToRegister = std::chrono::seconds(30);
// An agent speaks at least every ten seconds.
constexpr Duration kSilenceBeforeTakeover = std::chrono::seconds(15);
// Checks further apart than this mean that the controller was not listening.
constexpr Duration kLongestGapBetweenChecks = std::chrono::seconds(5);
// A batch of registrations may always take this long.
constexpr Duration kLeastTimeForBatch{20};
// Well within the time for which an agent waits for its Welcome.
constexpr Duration kMostTimeForBatch = std::chrono::seconds(3);

// Reconciling brings back every other order.
bool IsOnceOnly(const Order& order) {
  return std::holds_alternative<SignalRun>(order) || std::holds_alternative<Notify>(order) ||
         std::holds_alternative<CheckDevices>(order);
}

}  // namespace

AgentLinks::AgentLinks(Loop& loop, Turns& turns, Cluster& cluster, Journal& journal, uint64_t epoch)
    : loop_(loop),
      turns_(turns),
      cluster_(cluster),
      journal_(journal),
      epoch_(epoch),
      last_check_(loop.Uptime()) {}

AgentLinks::Node& AgentLinks::NodeNamed(const std::string& name) {
  const auto [place, added] = nodes_.try_emplace(name);
  if (added) place->second.last_heard = loop_.Uptime();
  return place->second;
}

void AgentLinks::Accept(std::unique_ptr<Channel> channel) {
  const uint64_t id = ++last_link_;
  Channel& started =
      *(links_[id] = {.channel = std::move(channel), .accepted = loop_.Uptime()}).channel;
  started.Start({.on_frame = [this, id](std::string_view frame) { OnFrame(id, frame); },
                 .on_closed =
                     [this, id](const Error& why) {
                       if (!links_.at(id).node.empty())
                         LogInfo("node {} disconnected: {}", links_.at(id).node, why.message);
                       Drop(id);
                     }});
}

void AgentLinks::Drop(uint64_t id) {
  const auto link = links_.extract(id);
  const std::string& node = link.mapped().node;
  if (node.empty()) return;
  NodeNamed(node).link = 0;
  turns_.Join();
  NodeDisconnected(cluster_, node);
}

void AgentLinks::OnFrame(uint64_t id, std::string_view frame) {
  Link& link = links_.at(id);
  Report report;
  if (const Status status = Decode(frame, report); !status.ok()) {
    LogError("dropping the agent of node {}: {}", link.node, status.error().message);
    return Drop(id);
  }
  if (link.node.empty()) {
    if (auto* registration = std::get_if<Register>(&report))
      OnRegister(id, std::move(*registration));
    else if (const auto* fetch = std::get_if<FetchConfig>(&report))
      OnFetch(link, *fetch);
    else if (const auto* claim = std::get_if<ClaimFutureNode>(&report))
      OnClaim(link, *claim);
    return;
  }
  NodeNamed(link.node).last_heard = loop_.Uptime();
  if (const auto* heartbeat = std::get_if<Heartbeat>(&report)) {
    cluster_.ChangePresence(link.node,
                            [&](NodePresence& presence) { presence.load = heartbeat->load; });
    if (link.welcomed) link.channel->Send(Encode(Order(Heartbeat())));
  } else if (const auto* exited = std::get_if<Exited>(&report)) {
    if (!exited->detail.empty())
      LogInfo("job {} on node {}: {}", exited->run.job, link.node, exited->detail);
    turns_.Join();
    NodeExited(cluster_, link.node, *exited);
  } else if (const auto* changed = std::get_if<DevicesChanged>(&report)) {
    turns_.Join();
    for (const std::string& line : NodeDevicesChanged(cluster_, link.node, *changed))
      LogWarning("{}", line);
  } else if (const auto* complaint = std::get_if<ConfigComplaint>(&report)) {
    for (const std::string& line : complaint->lines) LogWarning("node {}: {}", link.node, line);
  }
}

void AgentLinks::AddFilesIfNew(Link& link, Welcome& welcome) const {
  const Shared<ConfigFiles>& files = cluster_.config().files;
  if (!files || link.config_digest == files->digest || link.config_digest == files->common_digest ||
      SizeOf(*files) > kMaxSharedConfigBytes)
    return;
  welcome.files = *files;
  link.config_digest = files->digest;
}

void AgentLinks::OnFetch(Link& link, const FetchConfig& fetch) {
  if (!cluster_.config().node_policy->configless) {
    return link.channel->Send(Encode(Order(
        Refusal{fmt::format("add SlurmctldParameters=enable_configless to the controller's {}",
                            cluster_.config().path)})));
  }
  link.config_digest = fetch.config_digest;
  link.follows_config = true;
  Welcome welcome;
  AddFilesIfNew(link, welcome);
  link.channel->Send(Encode(Order(std::move(welcome))));
}

void AgentLinks::ShareConfig() {
  for (auto& [id, link] : links_) {
    if (link.follows_config) OnFetch(link, {link.config_digest});
  }
}

void AgentLinks::OnClaim(Link& link, const ClaimFutureNode& claim) {
  turns_.Join();
  const Result<NodeConfig> node = ClaimNode(cluster_, claim);
  turns_.EndNow();
  if (!node.ok()) return link.channel->Send(Encode(Order(Refusal{node.error().message})));
  LogInfo("host {} is to be node {}", claim.hostname, node->name);
  link.channel->Send(Encode(Order(Welcome{.node = *node})));
}

// Either two hosts claim the name, or it has rebooted or moved, and then the old link breaks or
// falls silent.
bool AgentLinks::IsTaken(const Register& report) {
  const auto node = nodes_.find(report.node);
  if (node == nodes_.end() || node->second.link == 0 ||
      cluster_.RecordOf(report.node).incarnation == report.incarnation ||
      loop_.Uptime() - node->second.last_heard > kSilenceBeforeTakeover)
    return false;
  LogWarning("a second agent claims to be node {}; it must wait until the first has gone",
             report.node);
  links_.at(node->second.link).channel->Send(Encode(Order(Heartbeat())));
  return true;
}

// The jobs of a node that has left slurm.conf were requeued or ended, and must not go on there.
void AgentLinks::KillRunsOfRemovedNode(Channel& agent, const Register& report) {
  if (report.runs.empty() || cluster_.RecordOf(report.node).incarnation != report.incarnation)
    return;
  turns_.EndNow();
  agent.Send(Encode(Order(Welcome{.settings = cluster_.config().node_settings, .epoch = epoch_})));
  for (const RunKey& run : report.runs) {
    agent.Send(Encode(Order(Stop{run, StopCause::kNodeFailure, true})));
    // This takes effect at a later try, once the run has ended.
    agent.Send(Encode(Order(Forget{run})));
  }
}

void AgentLinks::OnRegister(uint64_t id, Register report) {
  links_.at(id).channel->PauseReading(true);
  arrivals_.emplace_back(id, std::move(report));
  if (next_batch_ == Loop::TimerId::kNone)
    next_batch_ = loop_.After({}, [this] { RegisterBatch(); });
}

// Ending a turn costs a sync and, if a node has brought new devices, a new scheduler. So batches
// are as far apart as that took, and it takes at most half of the time however many nodes come.
void AgentLinks::RegisterBatch() {
  turns_.EndNow();
  const Duration began = loop_.Uptime();
  for (const Duration until = began + std::max(batch_overhead_, kLeastTimeForBatch);
       !arrivals_.empty() && loop_.Uptime() < until; arrivals_.pop_front()) {
    const auto& [id, report] = arrivals_.front();
    if (links_.contains(id)) RegisterOne(id, report);
  }
  const Duration registered = loop_.Uptime();
  turns_.EndNow();
  batch_overhead_ = std::min(loop_.Uptime() - registered, kMostTimeForBatch);
  next_batch_ = loop_.After(std::max(batch_overhead_ - (registered - began), Duration()), [this] {
    next_batch_ = Loop::TimerId::kNone;
    if (!arrivals_.empty()) RegisterBatch();
  });
}

void AgentLinks::RegisterOne(uint64_t id, const Register& report) {
  links_.at(id).channel->PauseReading(false);
  if (IsTaken(report)) return Drop(id);
  turns_.Join();
  if (const Status admitted = AdmitNode(cluster_, report); !admitted.ok()) {
    LogError("refusing node {}: {}", report.node, admitted.error().message);
    KillRunsOfRemovedNode(*links_.at(id).channel, report);
    return links_.at(id).channel->Send(Encode(Order(Refusal{admitted.error().message})));
  }
  Node& node = NodeNamed(report.node);
  if (node.link != 0) {
    const bool welcome_is_due = !links_.at(node.link).welcomed;
    Drop(node.link);
    // The new link must not take it for its own.
    if (welcome_is_due) turns_.EndNow();
  }
  node.link = id;
  node.last_heard = loop_.Uptime();
  node.silent = false;
  links_.at(id).node = report.node;
  links_.at(id).config_digest = report.config_digest;
  turns_.Join();
  const std::string warnings = RegisterNode(cluster_, report);
  for (Order& order : std::exchange(node.missed, {})) cluster_.Send(report.node, std::move(order));
  LogInfo("node {} connected", report.node);
  for (const std::string& line : Split(warnings, '\n')) LogWarning("{}", line);
}

void AgentLinks::Deliver(std::vector<Dispatch> orders) {
  std::vector<Dispatch*> late;
  for (Dispatch& dispatch : orders) {
    if (!PrecedesWelcome(dispatch)) {
      DeliverOne(dispatch);
    } else if (IsOnceOnly(dispatch.order)) {
      late.push_back(&dispatch);
    }
  }
  for (Dispatch* dispatch : late) DeliverOne(*dispatch);
  for (const uint64_t id : std::exchange(gathering_, {})) {
    if (const auto link = links_.find(id); link != links_.end()) link->second.SendGathered();
  }
}

void AgentLinks::Gather(uint64_t id, std::string frame) {
  Link& link = links_.at(id);
  const bool is_long = frame.size() > kMaxGatheredOrderBytes;
  if (link.gathered.empty()) gathering_.push_back(id);
  link.gathered.push_back(std::move(frame));
  if (is_long || link.gathered.size() == kMaxGatheredOrders) link.SendGathered();
}

// It was decided in the turn in which its node registered, but before that.
bool AgentLinks::PrecedesWelcome(const Dispatch& dispatch) {
  const Node& node = NodeNamed(dispatch.node);
  return node.link != 0 && !links_.at(node.link).welcomed &&
         !std::holds_alternative<Welcome>(dispatch.order);
}

void AgentLinks::DeliverOne(Dispatch& dispatch) {
  Node& node = NodeNamed(dispatch.node);
  if (std::holds_alternative<Refusal>(dispatch.order)) {
    if (node.link != 0) {
      Gather(node.link, Encode(dispatch.order));
      links_.at(node.link).SendGathered();
      Drop(node.link);
    }
    // Unless it is about to be made again.
    if (cluster_.FindNode(dispatch.node) == nullptr) nodes_.erase(dispatch.node);
    return;
  }
  if (node.link == 0) {
    if (IsOnceOnly(dispatch.order) && node.missed.size() < kMaxMissedOrders)
      node.missed.push_back(std::move(dispatch.order));
    return;
  }
  Link& link = links_.at(node.link);
  link.welcomed = true;
  auto* welcome = std::get_if<Welcome>(&dispatch.order);
  if (welcome != nullptr) welcome->epoch = epoch_;
  if (welcome != nullptr && !link.config_digest.empty()) AddFilesIfNew(link, *welcome);
  auto* launch = std::get_if<Launch>(&dispatch.order);
  Status status = dispatch.content ? journal_.FillContent(*dispatch.content, *launch) : Status();
  std::string frame = Encode(dispatch.order);
  if (launch != nullptr && frame.size() > kMaxFrameBytes)
    status = Fail("the launch is larger than {} bytes", kMaxFrameBytes);
  if (status.ok()) return Gather(node.link, std::move(frame));
  LogError("job {} can't be launched: {}", launch->run.job, status.error().message);
  turns_.Join();
  NodeExited(cluster_, dispatch.node,
             {.run = launch->run,
              .how = Exited::How::kLaunchFailed,
              .exit = {.code = 1},
              .detail = status.error().message});
}

void AgentLinks::CheckSilence() {
  const Duration now = loop_.Uptime();
  const Duration gap = now - std::exchange(last_check_, now);
  std::erase_if(links_, [&](const auto& entry) {
    return entry.second.node.empty() && now - entry.second.accepted > kTimeToRegister;
  });
  const Duration limit = cluster_.config().node_settings.silence_limit;
  for (const NodeConfig& config : cluster_.config().nodes) {
    Node& node = NodeNamed(config.name);
    if (gap > kLongestGapBetweenChecks) node.last_heard = now;
    if (limit == Duration() || node.silent || now - node.last_heard < limit) continue;
    if (PhaseOf(cluster_, config) != NodePower::Phase::kUp ||
        (config.initial_state == NodeConfig::InitialState::kFuture && node.link == 0)) {
      if (node.link != 0) Drop(node.link);
      node.last_heard = now;
      continue;
    }
    LogWarning("node {} has been silent for SlurmdTimeout", config.name);
    node.silent = true;
    if (node.link != 0) Drop(node.link);
    turns_.Join();
    NodeSilent(cluster_, config.name);
  }
}

void AgentLinks::SendToAll(const Order& order) {
  const std::string frame = Encode(order);
  for (const auto& [id, link] : links_) link.channel->Send(frame);
}

}  // namespace drover
