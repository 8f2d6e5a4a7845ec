#include "core/nodes.h"

#include <algorithm>
#include <csignal>
#include <set>

#include "base/text.h"
#include "core/inventory.h"
#include "core/job_stages.h"
#include "core/lifecycle.h"
#include "core/node_devices.h"
#include "core/node_power.h"
#include "core/reservations.h"
#include "core/reserved_nodes.h"
#include "model/node_fault.h"
#include "model/node_policy.h"

namespace drover {
namespace {

using Cause = NodeCondition::Cause;

// Firmware and kernels each keep a little memory, so a figure from a data sheet is always too high.
constexpr uint64_t kLeastMemoryPercent = 90;

bool RunsOn(const Step& step, std::string_view node) {
  return std::ranges::any_of(
      step.nodes, [&](const StepNode& part) { return !part.ended && part.node == node; });
}

bool IsUnderWay(const Cluster& cluster, const RunKey& run, std::string_view node) {
  const Shared<Job> job = cluster.FindJob(run.job);
  const Step* step = job && job->attempt == run.attempt ? FindStep(*job, run.step) : nullptr;
  return step != nullptr && RunsOn(*step, node);
}

// The node takes no new job until the run is gone.
void KillStray(Cluster& cluster, const std::string& node, const RunKey& run) {
  cluster.ChangePresence(node, [&](NodePresence& presence) { presence.strays.insert(run); });
  cluster.Send(node, Stop{run, StopCause::kNodeFailure, true});
}

void FailJobOn(Cluster& cluster, JobId id, const std::string& node, const std::string& detail) {
  const Shared<Job> job = cluster.FindJob(id);
  const auto alive = std::ranges::count(job->allocation, false, &NodeShare::failed);
  const bool holds_script =
      job->request->kind == JobKind::kBatch && job->allocation.front().node == node;
  cluster.Emit(ShareFailed{id, node});
  if (!HasEnded(job->state) && (!job->request->no_kill || holds_script || alive == 1))
    FailJob(cluster, *job, detail);
  for (const Shared<Step>& step : job->steps) {
    if (!RunsOn(*step, node)) continue;
    if (cluster.PresenceOf(node).connected && !IsHeldBack(*job, *step, node))
      KillStray(cluster, node, KeyOf(*job, *step));
    EndRun(cluster, node, {.run = KeyOf(*job, *step), .how = Exited::How::kLost, .detail = detail});
  }
  // With --no-kill it may have waited for this node alone.
  if (job->request->no_kill) ReleaseWaitingJob(cluster, id);
}

// Left in service, the node would fail the whole queue. Like an administrator's drain, this one
// lasts until the node is resumed.
void DrainForFault(Cluster& cluster, const std::string& node, const std::string& detail) {
  NodeRecord record = cluster.RecordOf(node);
  if (record.condition.drain || record.condition.down) return;
  SetReason(cluster, record.condition, Cause::kAdministrator, "Launch failure: " + detail,
            cluster.config().slurm_uid);
  record.condition.drain = true;
  cluster.Emit(NodeChanged{std::move(record)});
  ReviewReservedNodes(cluster);
}

std::string Shortfall(const Hardware& configured, const Hardware& found) {
  if (found.cpus < configured.cpus)
    return fmt::format("Low CPUs (reported:{} < configured:{})", found.cpus, configured.cpus);
  if (found.memory_mib * 100 < configured.memory_mib * kLeastMemoryPercent) {
    return fmt::format("Low RealMemory (reported:{} < configured:{})", found.memory_mib,
                       configured.memory_mib);
  }
  if (found.tmp_disk_mib < configured.tmp_disk_mib)
    return fmt::format("Low TmpDisk (reported:{} < configured:{})", found.tmp_disk_mib,
                       configured.tmp_disk_mib);
  return "";
}

// Returns a warning, or nothing.
std::string ReviewHardware(const Cluster& cluster, NodeRecord& record) {
  const Hardware& configured = cluster.FindNode(record.name)->hardware;
  const Hardware& found = record.agent.hardware;
  NodeCondition& condition = record.condition;
  const bool trusted = cluster.config().config_overrides;
  std::string shortfall = record.agent.fault;
  if (shortfall.empty() && !trusted) shortfall = Shortfall(configured, found);
  if (!shortfall.empty()) {
    SetAutomaticReason(cluster, condition, Cause::kHardware, shortfall);
    condition.drain = true;
    return fmt::format("node {} is drained: {}", record.name, shortfall);
  }
  if (condition.drain && condition.cause == Cause::kHardware) condition = {};
  if (trusted || found.memory_mib >= configured.memory_mib) return "";
  return fmt::format(
      "node {} has {} MiB of memory, not RealMemory={}; jobs get at most what it has", record.name,
      found.memory_mib, configured.memory_mib);
}

NodeConfig WithDevices(const Cluster& cluster, const NodeRecord& record) {
  NodeConfig node = *cluster.FindNode(record.name);
  AdoptDevices(record.agent.devices, node);
  return node;
}

// What the log should say, now that `record` is to replace the node's.
std::vector<std::string> ReviewDevices(const Cluster& cluster, const NodeRecord& record) {
  const NodeConfig& configured = *cluster.FindNode(record.name);
  if (configured.gres.empty()) return {};
  const NodeConfig node = WithDevices(cluster, record);
  std::vector<std::string> lines = DescribeFaultChanges(
      WithDevices(cluster, cluster.RecordOf(record.name)).devices, node.devices);
  if (node.gres != configured.gres) {
    lines.push_back(fmt::format("its gres.conf has less than Gres={}; jobs get at most {}",
                                FormatGresList(configured.gres),
                                node.gres.empty() ? "none" : FormatGresList(node.gres)));
  }
  for (std::string& line : lines) line = fmt::format("node {}: {}", record.name, line);
  return lines;
}

void ReviewReturn(const Cluster& cluster, NodeRecord& record, bool rebooted) {
  NodeCondition& condition = record.condition;
  const uint32_t policy = cluster.config().return_to_service;
  const bool expected =
      condition.drain || (condition.down && condition.cause == Cause::kAdministrator);
  if (rebooted && !expected && policy < 2 && !IsInMaintenance(cluster, record.name)) {
    SetAutomaticReason(cluster, condition, Cause::kReboot, "Node unexpectedly rebooted");
    condition.down = true;
  } else if (condition.down && condition.drain && policy >= 1) {
    condition.down = false;
  } else if (condition.down && ((condition.cause == Cause::kSilence && policy >= 1) ||
                                (condition.cause == Cause::kReboot && policy >= 2))) {
    condition = {};
  }
}

// A job outlives a reboot only if all its runs here had ended, and the node kept their statuses.
bool SurvivedReboot(const Job& job, const std::string& node, const std::set<RunKey>& known) {
  bool has_run = false;
  for (const Shared<Step>& step : job.steps) {
    if (!RunsOn(*step, node)) continue;
    if (!known.contains(KeyOf(job, *step))) return false;
    has_run = true;
  }
  return has_run;
}

// Whether an outage has kept its script from being launched for all of its time.
bool HasMissedItsTime(const Cluster& cluster, const Job& job, const std::string& node,
                      const std::set<RunKey>& known) {
  const RunKey run{job.id, job.attempt, StepId::kBatch};
  if (job.state != JobState::kRunning || known.contains(run) || !IsUnderWay(cluster, run, node))
    return false;
  return job.time_limit < kUnlimited && !IsHeldBack(job, *FindStep(job, StepId::kBatch), node) &&
         job.start_time + job.suspended_for + job.time_limit <= cluster.now();
}

void Reconcile(Cluster& cluster, const Job& job, const std::string& node,
               const std::set<RunKey>& known) {
  for (const Shared<Step>& step : job.steps) {
    const RunKey run = KeyOf(job, *step);
    // The end of the run before it launches an epilog that was held back.
    if (!IsUnderWay(cluster, run, node) || IsHeldBack(job, *step, node)) continue;
    const bool stopping = step->stop != StopCause::kNone;
    if (stopping && !known.contains(run)) {
      EndRun(cluster, node,
             {.run = run, .how = Exited::How::kStopped, .exit = {.signal = SIGTERM}});
    } else if (stopping) {
      cluster.Send(node, Stop{run, step->stop});
    } else {
      if (!known.contains(run)) SendLaunch(cluster, job.id, step->id, &node);
      if (IsSet(job.suspend_time))
        cluster.Send(node, Freeze{run, job.state == JobState::kSuspended});
    }
  }
}

void NoteWhereabouts(const Cluster& cluster, const Register& report, NodeRecord& record) {
  const NodeConfig& node = *cluster.FindNode(report.node);
  if (node.initial_state == NodeConfig::InitialState::kFuture && !report.has_joined)
    record.future = false;
  if (!report.definition && !(node.cloud && cluster.config().node_policy->cloud_reg_addrs)) return;
  if (!report.source_address.empty()) record.address = report.source_address;
  if (!report.hostname.empty()) record.hostname = report.hostname;
}

Welcome WelcomeFor(const Cluster& cluster, const NodeConfig& node) {
  Welcome welcome{cluster.config().node_settings};
  if (node.dynamic) welcome.node = node;
  return welcome;
}

}  // namespace

std::vector<JobId> JobsOn(const Cluster& cluster, std::string_view node) {
  const auto found = cluster.index().by_node.find(node);
  if (found == cluster.index().by_node.end()) return {};
  return {found->second.begin(), found->second.end()};
}

void FailJobsOn(Cluster& cluster, const std::string& node, std::string_view why) {
  for (const JobId id : JobsOn(cluster, node))
    FailJobOn(cluster, id, node, fmt::format("node {} {}", node, why));
}

void SetReason(const Cluster& cluster, NodeCondition& condition, Cause cause, std::string reason,
               uint32_t uid) {
  condition.cause = cause;
  condition.reason = std::move(reason);
  condition.reason_uid = uid;
  condition.reason_time = cluster.now();
}

void SetAutomaticReason(const Cluster& cluster, NodeCondition& condition, Cause cause,
                        std::string reason) {
  const bool has_own =
      (condition.down || condition.drain) && condition.cause == Cause::kAdministrator;
  if (!has_own) SetReason(cluster, condition, cause, std::move(reason), cluster.config().slurm_uid);
}

bool HasFaultyDevice(const Cluster& cluster, const NodeRecord& record) {
  return std::ranges::any_of(WithDevices(cluster, record).devices,
                             [](const Device& device) { return !device.fault.empty(); });
}

std::string RegisterNode(Cluster& cluster, const Register& report) {
  const std::string& node = report.node;
  cluster.ChangePresence(node, [](NodePresence& presence) {
    presence.connected = false;
    presence.strays.clear();
  });
  NodeRecord record = cluster.RecordOf(node);
  const bool same_process = record.agent.start_time == report.info.start_time;
  const bool booted = !record.incarnation.empty() && (record.incarnation != report.incarnation ||
                                                      (report.claims_reboot && !same_process));
  const bool was_rebooting = record.power.phase == NodePower::Phase::kRebooting;
  record.incarnation = report.incarnation;
  record.agent = report.info;
  NoteWhereabouts(cluster, report, record);
  const bool expected = NoteArrival(cluster, record, booted);
  const bool rebooted = booted && !expected;
  if (!was_rebooting) ReviewReturn(cluster, record, rebooted);
  std::vector<std::string> warnings = ReviewDevices(cluster, record);
  warnings.push_back(ReviewHardware(cluster, record));
  std::erase(warnings, "");
  const bool unfit = record.condition.down || record.condition.drain;
  cluster.Emit(NodeChanged{std::move(record)});
  if (unfit) ReviewReservedNodes(cluster);
  cluster.Send(node, WelcomeFor(cluster, *cluster.FindNode(node)));
  // The order may have been lost with the link. A new agent would not know that it had been obeyed.
  if (was_rebooting && !expected && same_process) OrderReboot(cluster, cluster.RecordOf(node));

  const std::set<RunKey> known(report.runs.begin(), report.runs.end());
  for (const JobId id : JobsOn(cluster, node)) {
    const Shared<Job> job = cluster.FindJob(id);
    if (rebooted && !SurvivedReboot(*job, node, known)) {
      FailJobOn(cluster, id, node, fmt::format("node {} rebooted", node));
      continue;
    }
    if (HasMissedItsTime(cluster, *job, node, known)) {
      EndJob(cluster, {.id = id,
                       .state = JobState::kRequeued,
                       .cause = StopCause::kRequeue,
                       .detail = "its time ran out before the script could be launched",
                       .requeue = true});
    }
    Reconcile(cluster, *cluster.FindJob(id), node, known);
  }
  for (const RunKey& run : known) {
    if (!IsUnderWay(cluster, run, node)) KillStray(cluster, node, run);
  }
  cluster.ChangePresence(node, [&](NodePresence& presence) {
    presence.connected = true;
    presence.connected_at = cluster.now();
    presence.load = report.load;
    if (!IsSet(presence.last_busy)) presence.last_busy = cluster.now();
  });
  if (expected) ReleaseWaitingJobs(cluster, node);
  return Join(warnings, "\n");
}

std::vector<std::string> NodeDevicesChanged(Cluster& cluster, const std::string& node,
                                            const DevicesChanged& report) {
  if (cluster.FindNode(node) == nullptr) return {};
  NodeRecord record = cluster.RecordOf(node);
  record.agent.devices = report.devices;
  std::vector<std::string> lines = ReviewDevices(cluster, record);
  cluster.Emit(NodeChanged{std::move(record)});
  return lines;
}

void NodeExited(Cluster& cluster, const std::string& node, const Exited& report) {
  if (IsUnderWay(cluster, report.run, node)) {
    if (IsNodeFault(report)) DrainForFault(cluster, node, report.detail);
    EndRun(cluster, node, report);
  } else {
    cluster.ChangePresence(node,
                           [&](NodePresence& presence) { presence.strays.erase(report.run); });
  }
  cluster.Send(node, Forget{report.run});
}

void NodeDisconnected(Cluster& cluster, const std::string& node) {
  cluster.ChangePresence(node, [](NodePresence& presence) { presence.connected = false; });
}

void NodeSilent(Cluster& cluster, const std::string& node) {
  NodeDisconnected(cluster, node);
  NodeRecord record = cluster.RecordOf(node);
  if (record.incarnation.empty() || record.condition.down ||
      record.power.phase != NodePower::Phase::kUp)
    return;
  if (!record.condition.drain)
    SetAutomaticReason(cluster, record.condition, Cause::kSilence, "Not responding");
  record.condition.down = true;
  cluster.Emit(NodeChanged{std::move(record)});
  FailJobsOn(cluster, node, "stopped responding");
  ReviewReservedNodes(cluster);
}

void FailJobsOnUnknownNodes(Cluster& cluster) {
  std::vector<std::string> unknown;
  for (const auto& [node, jobs] : cluster.index().by_node) {
    if (cluster.FindNode(node) == nullptr) unknown.push_back(node);
  }
  for (const std::string& node : unknown) FailJobsOn(cluster, node, "was removed from slurm.conf");
  ReviewReservedNodes(cluster);
}

void ChangeConfig(Cluster& cluster, ClusterConfig config) {
  cluster.SetConfig(std::move(config));
  DropOverrides(cluster);
  FailJobsOnUnknownNodes(cluster);
  for (const NodeConfig& node : cluster.config().nodes) {
    if (!cluster.PresenceOf(node.name).connected) continue;
    cluster.Send(node.name, WelcomeFor(cluster, node));
    if (IsAsleep(PhaseOf(cluster, node))) continue;
    NodeRecord record = cluster.RecordOf(node.name);
    const NodeCondition before = record.condition;
    ReviewHardware(cluster, record);
    if (record.condition.drain != before.drain || record.condition.reason != before.reason)
      cluster.Emit(NodeChanged{std::move(record)});
  }
}

}  // namespace drover
