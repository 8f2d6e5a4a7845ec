#include "core/node_keeper.h"

#include <algorithm>

#include "base/host_list.h"
#include "core/inventory.h"
#include "core/node_power.h"
#include "core/nodes.h"
#include "core/reserved_nodes.h"
#include "model/node_policy.h"

namespace drover {
namespace {

using Cause = NodeCondition::Cause;
using Phase = NodePower::Phase;
using Program = NodePower::Program;
using PowerWish = NodePower::Wish;

bool HasJobs(const Cluster& cluster, const std::string& node) {
  return cluster.index().by_node.contains(node);
}

bool IsFreeToReboot(const Cluster& cluster, const std::string& node) {
  return std::ranges::all_of(JobsOn(cluster, node), [&](JobId id) {
    const Shared<Job> job = cluster.FindJob(id);
    return job->request->reboot && job->stage == JobStage::kAwaitingNodes;
  });
}

bool IsUsableAndIdle(const Cluster& cluster, const std::string& name) {
  const NodeConfig* node = cluster.FindNode(name);
  return node != nullptr && PhaseOf(cluster, *node) == Phase::kUp && IsInService(cluster, *node) &&
         !HasJobs(cluster, name);
}

bool IsReserved(const Cluster& cluster, const std::string& node, bool for_maintenance) {
  return std::ranges::any_of(cluster.state().reservations, [&](const auto& entry) {
    const Reservation& reservation = entry.second;
    return reservation.IsActive(cluster.now()) &&
           (!for_maintenance || reservation.Has(ReservationFlag::kMaintenance)) &&
           std::ranges::binary_search(reservation.nodes, node, HostLess);
  });
}

// `state` is one of SuspendExcStates but PLANNED.
bool IsInState(const Cluster& cluster, const NodeConfig& node, const NodeRecord& record,
               std::string_view state) {
  const NodeCondition& condition = record.condition;
  if (state == "CLOUD") return node.cloud;
  if (state == "DOWN") return condition.down;
  if (state == "DRAIN") return condition.drain && !condition.fail;
  if (state == "FAIL") return condition.fail;
  if (state == "DYNAMIC_NORM") return node.dynamic;
  if (state == "DYNAMIC_FUTURE") return record.claimed;
  if (state == "INVALID_REG") return condition.drain && condition.cause == Cause::kHardware;
  if (state == "NOT_RESPONDING") return !cluster.PresenceOf(node.name).connected;
  if (state == "MAINTENANCE") return IsReserved(cluster, node.name, true);
  return state == "RESERVED" && IsReserved(cluster, node.name, false);
}

bool PowersDownOnIdle(const Cluster& cluster, const std::string& node) {
  return std::ranges::any_of(cluster.partitions(), [&](const Partition& partition) {
    return partition.power_down_on_idle && HasNode(partition, node);
  });
}

}  // namespace

bool NodeKeeper::Allowance::Take(uint32_t per_minute, Time now) {
  if (per_minute == 0) return true;
  const std::chrono::duration<double, std::ratio<60>> passed = now - std::exchange(as_of_, now);
  used_ = std::max(0.0, used_ - std::max(0.0, passed.count()) * per_minute);
  if (used_ + 1 > per_minute) return false;
  used_ += 1;
  return true;
}

NodeKeeper::NodeKeeper(Cluster& cluster) : cluster_(cluster), start_(cluster.now()) {
  for (const auto& [name, record] : cluster_.state().nodes) {
    if (cluster_.FindNode(name) != nullptr) Owe(record->power.owed, name);
  }
}

std::vector<std::string> NodeKeeper::Tend() {
  std::vector<std::string> names;
  const auto& records = cluster_.state().nodes;
  for (const auto& [name, record] : records) {
    const NodePower& power = record->power;
    const bool at_rest =
        power.phase == Phase::kUp || (power.phase == Phase::kOff && !HasJobs(cluster_, name));
    if ((!at_rest || power.wish != PowerWish::kNone) && cluster_.FindNode(name) != nullptr)
      names.push_back(name);
  }
  const bool enabled = cluster_.config().node_policy->power.enabled();
  // A cloud node has no record until it is first used.
  for (const NodeConfig& node : cluster_.config().nodes) {
    if (node.cloud && HasJobs(cluster_, node.name) && !records.contains(node.name))
      names.push_back(node.name);
  }
  std::ranges::sort(names, HostLess);
  for (const std::string& name : names) TendNode(cluster_.RecordOf(name));
  if (enabled) SuspendIdleNodes();
  for (ProgramRun& run : due_) std::ranges::sort(run.nodes, HostLess);
  return std::exchange(news_, {});
}

void NodeKeeper::TendNode(const NodeRecord& record) {
  const NodePolicy& policy = *cluster_.config().node_policy;
  const NodePower& power = record.power;
  const std::string& name = record.name;
  const bool busy = HasJobs(cluster_, name);
  if (power.wish == PowerWish::kPowerDown && !busy && policy.power.enabled()) {
    if (suspensions_.Take(policy.power.suspend_rate, cluster_.now())) Suspend(record);
  } else if (power.phase == Phase::kPoweringDown) {
    if (HasLasted(record, SuspendTimeoutOf(cluster_, name))) FinishSuspension(record);
  } else if (power.phase == Phase::kPoweringUp || power.phase == Phase::kRebooting) {
    if (HasLasted(record, ResumeTimeoutOf(cluster_, name))) GiveUp(record);
  } else if (power.phase == Phase::kOff && !policy.power.enabled()) {
    FailJobsOn(cluster_, name, "is powered down, and there is no ResumeProgram");
  } else if (power.phase == Phase::kOff) {
    if (resumptions_.Take(policy.power.resume_rate, cluster_.now())) Resume(record);
  } else if (power.wish == PowerWish::kReboot && IsFreeToReboot(cluster_, name) &&
             (policy.reboot_from_controller || cluster_.PresenceOf(name).connected)) {
    Reboot(record);
  }
}

std::set<std::string> NodeKeeper::SparedByName() const {
  const PowerPolicy& policy = cluster_.config().node_policy->power;
  std::set<std::string> spared;
  for (const SparedNodes& group : policy.spared_nodes) {
    uint32_t left = group.count.value_or(UINT32_MAX);
    for (const std::string& node : ResolveNodes(cluster_, group.names)) {
      if (left == 0 || (group.count && !IsUsableAndIdle(cluster_, node))) continue;
      spared.insert(node);
      --left;
    }
  }
  for (const std::string& name : policy.spared_partitions) {
    if (const Partition* partition = cluster_.FindPartition(name))
      spared.insert(partition->nodes.begin(), partition->nodes.end());
  }
  if (std::ranges::count(policy.spared_states, "PLANNED") == 0) return spared;
  for (const Promise& promise : cluster_.scheduler().Promises())
    spared.insert(promise.nodes.begin(), promise.nodes.end());
  return spared;
}

void NodeKeeper::SuspendIdleNodes() {
  const PowerPolicy& policy = cluster_.config().node_policy->power;
  const auto& records = cluster_.state().nodes;
  std::vector<const NodeConfig*> idle;
  for (const NodeConfig& node : cluster_.config().nodes) {
    if (node.initial_state == NodeConfig::InitialState::kFuture ||
        PhaseOf(cluster_, node) != Phase::kUp || HasJobs(cluster_, node.name))
      continue;
    const auto record = records.find(node.name);
    const NodePower power = record == records.end() ? NodePower() : record->second->power;
    const Time last_busy = cluster_.PresenceOf(node.name).last_busy;
    const Time since = std::max({start_, power.since, last_busy});
    const bool is_due = since + SuspendTimeOf(cluster_, node.name) <= cluster_.now() ||
                        (last_busy > power.since && PowersDownOnIdle(cluster_, node.name));
    if (is_due && power.wish == PowerWish::kNone) idle.push_back(&node);
  }
  if (idle.empty()) return;
  const std::set<std::string> spared = SparedByName();
  for (const NodeConfig* node : idle) {
    if (spared.contains(node->name)) continue;
    NodeRecord record = cluster_.RecordOf(node->name);
    const auto holds = [&](const std::string& state) {
      return IsInState(cluster_, *node, record, state);
    };
    if (std::ranges::any_of(policy.spared_states, holds)) continue;
    if (!suspensions_.Take(policy.suspend_rate, cluster_.now())) return;
    Suspend(std::move(record));
  }
}

void NodeKeeper::Suspend(NodeRecord record) {
  EndWish(cluster_, record, true);
  if (cluster_.config().node_policy->power.idle_on_suspend) record.condition = {};
  if (record.power.phase == Phase::kPoweringDown)
    return cluster_.Emit(NodeChanged{std::move(record)});
  Enter(std::move(record), Phase::kPoweringDown, Program::kSuspend);
}

void NodeKeeper::FinishSuspension(NodeRecord record) {
  NotePoweredDown(cluster_, record);
  Enter(std::move(record), Phase::kOff, Program::kNone);
}

void NodeKeeper::Resume(NodeRecord record) {
  if (record.power.wish == PowerWish::kPowerUp) record.power.wish = PowerWish::kNone;
  Enter(std::move(record), Phase::kPoweringUp, Program::kResume);
}

void NodeKeeper::Reboot(NodeRecord record) {
  const std::string name = record.name;
  const bool here = cluster_.config().node_policy->reboot_from_controller;
  record.power.wish = PowerWish::kNone;
  AppendToReason(record.condition, "reboot issued");
  news_.push_back(fmt::format("rebooting node {}", name));
  Enter(std::move(record), Phase::kRebooting, here ? Program::kReboot : Program::kNone);
  OrderReboot(cluster_, cluster_.RecordOf(name));
}

void NodeKeeper::GiveUp(NodeRecord record) {
  const std::string name = record.name;
  const bool rebooting = record.power.phase == Phase::kRebooting;
  NodeCondition& condition = record.condition;
  std::string reason = "ResumeTimeout reached";
  if (rebooting) {
    AppendToReason(condition, "reboot timed out");
    reason = condition.reason.empty() ? "reboot timed out" : condition.reason;
  }
  EndWish(cluster_, record, false);
  SetAutomaticReason(cluster_, condition, Cause::kReboot, reason);
  condition.down = true;
  const std::string why =
      fmt::format("did not {} within ResumeTimeout", rebooting ? "reboot" : "come up");
  news_.push_back(fmt::format("node {} {}, and is set down", name, why));
  Enter(std::move(record), rebooting ? Phase::kUp : Phase::kOff,
        rebooting ? Program::kNone : Program::kResumeFail);
  FailJobsOn(cluster_, name, why);
  ReviewReservedNodes(cluster_);
}

void NodeKeeper::Enter(NodeRecord record, Phase phase, Program program) {
  record.power.phase = phase;
  record.power.since = cluster_.now();
  record.power.owed = program;
  Owe(program, record.name);
  cluster_.Emit(NodeChanged{std::move(record)});
}

void NodeKeeper::Owe(Program program, const std::string& node) {
  if (program == Program::kNone) return;
  auto run = std::ranges::find(due_, program, &ProgramRun::program);
  if (run == due_.end()) run = due_.insert(run, {.program = program});
  run->nodes.push_back(node);
  run->decided = cluster_.now();
}

void NodeKeeper::NoteEnd(const ProgramRun& run) {
  for (const std::string& name : run.nodes) {
    NodeRecord record = cluster_.RecordOf(name);
    if (record.power.owed != run.program || record.power.since > run.decided) continue;
    record.power.owed = Program::kNone;
    cluster_.Emit(NodeChanged{std::move(record)});
  }
}

bool NodeKeeper::HasLasted(const NodeRecord& record, Duration length) const {
  return std::max(record.power.since, start_) + length <= cluster_.now();
}

}  // namespace drover
