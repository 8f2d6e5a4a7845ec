#include "core/node_power.h"

#include <algorithm>
#include <optional>

#include "core/inventory.h"
#include "core/job_stages.h"
#include "core/nodes.h"
#include "core/permissions.h"
#include "model/node_policy.h"

namespace drover {
namespace {

using Cause = NodeCondition::Cause;
using Phase = NodePower::Phase;
using PowerWish = NodePower::Wish;
using NextState = NodePower::NextState;
using Asked = UpdateNodes::State;

Duration HighestOf(const Cluster& cluster, const std::string& node,
                   std::optional<Duration> Partition::* own, Duration otherwise) {
  std::optional<Duration> highest;
  for (const Partition& partition : cluster.partitions()) {
    if (partition.*own > highest && HasNode(partition, node)) highest = partition.*own;
  }
  return highest.value_or(otherwise);
}

// A node that is out of service for another cause stays so afterwards.
void SetWish(const Cluster& cluster, const Caller& caller, const UpdateNodes& request,
             NodeRecord& record, PowerWish wish, std::string_view drain_reason) {
  NodeCondition& condition = record.condition;
  record.power.wish = wish;
  record.power.next_state = request.next_state;
  const bool has_own =
      (condition.down || condition.drain) && condition.cause != Cause::kPendingAction;
  const std::string reason = request.reason.value_or(has_own ? "" : std::string(drain_reason));
  if (!reason.empty()) {
    SetReason(cluster, condition, has_own ? condition.cause : Cause::kPendingAction, reason,
              caller.owner.uid);
  }
  if (drain_reason.empty() || condition.drain || condition.down) return;
  condition.drain = true;
  condition.cause = Cause::kPendingAction;
}

Status AskForReboot(const Cluster& cluster, const Caller& caller, const UpdateNodes& request,
                    NodeRecord& record) {
  if (cluster.config().node_policy->reboot_program.empty())
    return Fail("RebootProgram isn't defined");
  if (IsAsleep(record.power.phase) ||
      cluster.FindNode(record.name)->initial_state == NodeConfig::InitialState::kFuture)
    return Fail("Invalid node state specified: node {} is not up", record.name);
  if (record.power.phase == Phase::kRebooting) return {};
  SetWish(cluster, caller, request, record, PowerWish::kReboot,
          request.state == Asked::kRebootAsap ? "Reboot ASAP" : "");
  return {};
}

void AskForReboots(Cluster& cluster, const Job& job) {
  for (const NodeShare& share : job.allocation) {
    NodeRecord record = cluster.RecordOf(share.node);
    if (record.power.phase != Phase::kUp) continue;  // It is about to boot anyway.
    record.power.wish = PowerWish::kReboot;
    cluster.Emit(NodeChanged{std::move(record)});
  }
}

bool IsReady(const Cluster& cluster, const Job& job, const NodeShare& share) {
  if (share.failed) return true;
  const auto record = cluster.state().nodes.find(share.node);
  if (record == cluster.state().nodes.end()) return false;
  const NodePower& power = record->second->power;
  return power.phase == Phase::kUp && (!job.request->reboot || power.wish != PowerWish::kReboot);
}

bool AreAllReady(const Cluster& cluster, const Job& job) {
  return std::ranges::all_of(job.allocation,
                             [&](const NodeShare& share) { return IsReady(cluster, job, share); });
}

bool WaitsForAll(const Job& job) {
  return job.request->wait_all_nodes.value_or(true) || job.request->reboot;
}

bool MayBegin(const Cluster& cluster, const Job& job) {
  return WaitsForAll(job) ? AreAllReady(cluster, job)
                          : IsReady(cluster, job, job.allocation.front());
}

}  // namespace

Phase PhaseOf(const Cluster& cluster, const NodeConfig& node) {
  const auto record = cluster.state().nodes.find(node.name);
  if (record != cluster.state().nodes.end()) return record->second->power.phase;
  return node.cloud ? Phase::kOff : Phase::kUp;
}

bool IsAsleep(Phase phase) { return phase != Phase::kUp && phase != Phase::kRebooting; }

bool IsInService(const Cluster& cluster, const NodeConfig& node) {
  if (node.initial_state == NodeConfig::InitialState::kFuture) return false;
  const bool can_wake = cluster.config().node_policy->power.enabled();
  const auto found = cluster.state().nodes.find(node.name);
  if (found == cluster.state().nodes.end())
    return node.cloud && can_wake && node.initial_state == NodeConfig::InitialState::kUp;
  const NodeRecord& record = *found->second;
  if (record.condition.down || record.condition.drain) return false;
  if (record.power.phase == Phase::kOff || record.power.phase == Phase::kPoweringUp)
    return can_wake;
  const NodePresence& presence = cluster.PresenceOf(node.name);
  return record.power.phase == Phase::kUp && presence.connected && presence.strays.empty();
}

Status AdmitReboot(const Cluster& cluster, const Caller& caller, JobRequest& request) {
  if (!request.reboot) return {};
  if (RoleOf(cluster, caller) != Role::kAdministrator)
    return Denied("only administrators may use --reboot");
  if (cluster.config().node_policy->reboot_program.empty())
    return Fail("Requested operation not supported on this system: --reboot needs RebootProgram");
  request.resources.sharing = Sharing::kExclusive;
  return {};
}

bool AwaitNodes(Cluster& cluster, JobId id) {
  const Shared<Job> job = cluster.FindJob(id);
  if (job->request->reboot) AskForReboots(cluster, *job);
  if (MayBegin(cluster, *job)) return false;
  cluster.Emit(JobChanged{.id = id, .stage = JobStage::kAwaitingNodes});
  return true;
}

bool MustStepsWait(const Cluster& cluster, const Job& job) {
  return !WaitsForAll(job) && !AreAllReady(cluster, job);
}

void ReleaseWaitingJobs(Cluster& cluster, const std::string& node) {
  for (const JobId id : JobsOn(cluster, node)) ReleaseWaitingJob(cluster, id);
}

void ReleaseWaitingJob(Cluster& cluster, JobId id) {
  const Shared<Job> job = cluster.FindJob(id);
  if (HasEnded(job->state)) return;
  if (job->stage == JobStage::kAwaitingNodes && MayBegin(cluster, *job)) {
    cluster.Emit(JobConfigured{id});
    Proceed(cluster, id);
  } else if (!WaitsForAll(*job)) {
    cluster.Emit(JobChanged{.id = id});  // So that its waiting steps are looked at again.
  }
}

Status ChangeWish(const Cluster& cluster, const Caller& caller, const UpdateNodes& request,
                  NodeRecord& record) {
  NodePower& power = record.power;
  if (request.state == Asked::kReboot || request.state == Asked::kRebootAsap)
    return AskForReboot(cluster, caller, request, record);
  if (request.state == Asked::kCancelReboot) {
    if (power.phase == Phase::kRebooting)
      return Fail("Reboot already in progress: node {}", record.name);
    if (power.wish == PowerWish::kReboot) EndWish(cluster, record, false);
    return {};
  }
  if (!cluster.config().node_policy->power.enabled()) {
    return Fail(
        "Invalid node state specified: power saving needs SuspendProgram and ResumeProgram");
  }
  if (request.state == Asked::kPowerUp) {
    if (power.wish == PowerWish::kPowerDown) EndWish(cluster, record, false);
    if (power.phase == Phase::kOff || power.phase == Phase::kPoweringDown)
      power.wish = PowerWish::kPowerUp;
    return {};
  }
  SetWish(cluster, caller, request, record, PowerWish::kPowerDown,
          request.state == Asked::kPowerDown ? "" : "Power down ASAP");
  if (request.state == Asked::kPowerDownForce) power.next_state = NextState::kResume;
  return {};
}

void EndWish(const Cluster& cluster, NodeRecord& record, bool fulfilled) {
  NodeCondition& condition = record.condition;
  record.power.wish = PowerWish::kNone;
  const NextState next = std::exchange(record.power.next_state, NextState::kUnchanged);
  if (fulfilled && next == NextState::kDown) {
    if (condition.reason.empty())
      SetReason(cluster, condition, Cause::kAdministrator, "Reboot", cluster.config().slurm_uid);
    AppendToReason(condition, "reboot complete");
    if (condition.cause == Cause::kPendingAction) condition.drain = false;
    condition.cause = Cause::kAdministrator;
    condition.down = true;
  } else if (condition.cause == Cause::kPendingAction && condition.down) {
    condition.drain = false;
    condition.cause = Cause::kSilence;
    if (fulfilled && next == NextState::kResume) condition = {};
  } else if (condition.cause == Cause::kPendingAction ||
             (fulfilled && next == NextState::kResume)) {
    condition = {};
  }
}

void AppendToReason(NodeCondition& condition, std::string_view news) {
  if (!condition.reason.empty()) condition.reason += fmt::format(" : {}", news);
}

bool NoteArrival(const Cluster& cluster, NodeRecord& record, bool rebooted) {
  NodePower& power = record.power;
  if (power.phase == Phase::kUp) return false;
  if (power.phase == Phase::kPoweringDown) return true;
  if (power.phase == Phase::kRebooting && !rebooted) return false;
  if (power.phase == Phase::kRebooting) {
    if (record.condition.down && record.condition.cause == Cause::kSilence) record.condition = {};
    if (power.wish != PowerWish::kPowerDown) EndWish(cluster, record, true);
  }
  if (power.wish == PowerWish::kPowerUp) power.wish = PowerWish::kNone;
  power.phase = Phase::kUp;
  power.since = cluster.now();
  power.owed = NodePower::Program::kNone;
  return true;
}

// A cloud node's next machine has another address, and none of this one's faults.
void NotePoweredDown(const Cluster& cluster, NodeRecord& record) {
  record.power.phase = Phase::kOff;
  if (!cluster.FindNode(record.name)->cloud) return;
  record.address.clear();
  record.hostname.clear();
  record.incarnation.clear();
  record.agent = {};
}

void OrderReboot(Cluster& cluster, const NodeRecord& record) {
  const NodePolicy& policy = *cluster.config().node_policy;
  if (policy.reboot_from_controller) return;
  cluster.Send(record.name, RebootNode{policy.reboot_program, record.power.since,
                                       ResumeTimeoutOf(cluster, record.name)});
}

Duration ResumeTimeoutOf(const Cluster& cluster, const std::string& node) {
  return HighestOf(cluster, node, &Partition::resume_timeout,
                   cluster.config().node_policy->power.resume_timeout);
}

Duration SuspendTimeoutOf(const Cluster& cluster, const std::string& node) {
  return HighestOf(cluster, node, &Partition::suspend_timeout,
                   cluster.config().node_policy->power.suspend_timeout);
}

Duration SuspendTimeOf(const Cluster& cluster, const std::string& node) {
  return HighestOf(cluster, node, &Partition::suspend_time,
                   cluster.config().node_policy->power.suspend_time);
}

}  // namespace drover
