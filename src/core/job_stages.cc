#include "core/job_stages.h"

#include <algorithm>
#include <set>

#include "core/job_news.h"
#include "core/lifecycle.h"
#include "core/named_containers.h"
#include "core/reserved_nodes.h"
#include "model/mail.h"

namespace drover {
namespace {

const NodeHooks& HooksOf(const Cluster& cluster) { return cluster.config().node_settings.hooks; }

void SetStage(Cluster& cluster, const Job& job, JobStage stage) {
  if (job.stage != stage) cluster.Emit(JobChanged{.id = job.id, .stage = stage});
}

// It has all that the job has on each node, and reserves none of it. Says whether there is any.
bool AddStepEverywhere(Cluster& cluster, const Job& job, StepId id) {
  Step step{.id = id,
            .name = StepName(id),
            .no_kill = true,
            .time_limit = kUnlimited,
            .start_time = cluster.now(),
            .state = JobState::kRunning};
  for (const NodeShare& share : job.allocation) {
    if (share.failed) continue;
    const auto task = static_cast<uint32_t>(step.nodes.size());
    step.nodes.push_back(
        {share.node, {task}, share.cpus, share.memory_mib, share.gres, false, share.cpu_ids});
  }
  if (step.nodes.empty()) return false;
  cluster.Emit(StepStarted{job.id, Share(std::move(step))});
  return true;
}

void LaunchJob(Cluster& cluster, const Job& job) {
  SetStage(cluster, job, JobStage::kLaunched);
  if (HooksOf(cluster).contain && AddStepEverywhere(cluster, job, StepId::kExtern))
    SendLaunch(cluster, job.id, StepId::kExtern);
  if (job.request->kind != JobKind::kBatch || job.het.offset != 0) return;
  const NodeShare& head = job.allocation.front();
  Step step{.id = StepId::kBatch,
            .name = "batch",
            .nodes = {{head.node, {0}, head.cpus, head.memory_mib, head.gres, false, head.cpu_ids}},
            .time_limit = kUnlimited,
            .start_time = cluster.now(),
            .state = JobState::kRunning};
  ExpectContainer(cluster, job, step, job.request->container);
  cluster.Emit(StepStarted{job.id, Share(std::move(step))});
  SendLaunch(cluster, job.id, StepId::kBatch);
  if (job.state == JobState::kSuspended)
    cluster.Send(head.node, Freeze{{job.id, job.attempt, StepId::kBatch}, true});
}

void StartNodePrologs(Cluster& cluster, const Job& job) {
  const NodeHooks& hooks = HooksOf(cluster);
  if ((hooks.prologs.empty() && !hooks.frames_jobs) ||
      !AddStepEverywhere(cluster, job, StepId::kProlog)) {
    return LaunchJob(cluster, job);
  }
  SetStage(cluster, job, JobStage::kProlog);
  SendLaunch(cluster, job.id, StepId::kProlog);
}

// Like an administrator's drain, this one lasts until the node is resumed.
void Drain(Cluster& cluster, const std::string& node, std::string reason) {
  NodeRecord record = cluster.RecordOf(node);
  NodeCondition& condition = record.condition;
  if (condition.drain || condition.down) return;
  condition.drain = true;
  condition.cause = NodeCondition::Cause::kAdministrator;
  condition.reason = std::move(reason);
  condition.reason_uid = cluster.config().slurm_uid;
  condition.reason_time = cluster.now();
  cluster.Emit(NodeChanged{std::move(record)});
  ReviewReservedNodes(cluster);
}

void FailProlog(Cluster& cluster, const Job& job, const std::string& detail, bool hold) {
  const bool requeue =
      job.request->kind == JobKind::kBatch &&
      (job.request->requeue.value_or(false) || cluster.config().hooks.forces_requeue);
  if (requeue && hold && job.hold == Hold::kNone)
    cluster.Emit(JobChanged{.id = job.id, .hold = Hold::kLaunchFailure});
  EndJob(cluster, {.id = job.id,
                   .state = requeue ? JobState::kRequeued : JobState::kCancelled,
                   .cause = requeue ? StopCause::kRequeue : StopCause::kCancelled,
                   .reason = Reason::kJobLaunchFailure,
                   .detail = detail,
                   .requeue = requeue});
}

void StartEpilogOn(Cluster& cluster, const Job& job, const std::string& node) {
  const Step* epilog = FindStep(job, StepId::kEpilog);
  if (epilog != nullptr && !FindShare(job, node)->failed && !IsHeldBack(job, *epilog, node))
    SendLaunch(cluster, job.id, StepId::kEpilog, &node);
}

void FinishErrand(Cluster& cluster, const Errand& errand, bool failed) {
  const Shared<Job> job = errand.job ? cluster.FindJob((*errand.job)->id) : nullptr;
  if (!job || job->attempt != (*errand.job)->attempt) return;
  if (errand.kind == Errand::Kind::kEpilog && job->stage == JobStage::kControllerEpilog) {
    SetStage(cluster, *job, JobStage::kLaunched);
    FinishIfStopped(cluster, job->id);
  } else if (errand.kind == Errand::Kind::kProlog && !HasEnded(job->state)) {
    failed ? FailProlog(cluster, *job, "the site's PrologSlurmctld failed", false)
           : StartNodePrologs(cluster, *job);
  }
}

}  // namespace

void Proceed(Cluster& cluster, JobId id) {
  const Shared<Job> job = cluster.FindJob(id);
  Mail(cluster, *job, kMailBegin);
  if (cluster.config().hooks.prologs.empty()) return StartNodePrologs(cluster, *job);
  SetStage(cluster, *job, JobStage::kControllerProlog);
  AddErrand(cluster, {.kind = Errand::Kind::kProlog, .job = job});
}

void HoldForEpilogs(Cluster& cluster, const Job& job) {
  if (job.stage == JobStage::kAwaitingNodes) return;
  const NodeHooks& hooks = HooksOf(cluster);
  if (job.stage != JobStage::kControllerProlog && (!hooks.epilogs.empty() || hooks.frames_jobs))
    AddStepEverywhere(cluster, job, StepId::kEpilog);
  if (!cluster.config().hooks.epilogs.empty()) SetStage(cluster, job, JobStage::kControllerEpilog);
}

void StartEpilogs(Cluster& cluster, JobId id) {
  const Shared<Job> job = cluster.FindJob(id);
  if (job->stage == JobStage::kControllerEpilog)
    AddErrand(cluster, {.kind = Errand::Kind::kEpilog, .job = WithoutSteps(*job)});
  const Step* epilog = FindStep(*job, StepId::kEpilog);
  if (epilog == nullptr) return;
  std::set<std::string_view> busy;
  for (const Shared<Step>& step : job->steps) {
    for (const StepNode& part : step->nodes) {
      if (step->id != StepId::kEpilog && !part.ended) busy.insert(part.node);
    }
  }
  const Order launch = LaunchOf(cluster, id, StepId::kEpilog);
  for (const StepNode& part : epilog->nodes) {
    if (!busy.contains(part.node)) cluster.Send(part.node, launch);
  }
}

bool IsHeldBack(const Job& job, const Step& step, std::string_view node) {
  if (step.id != StepId::kEpilog) return false;
  const auto is_busy = [&](const StepNode& part) { return !part.ended && part.node == node; };
  return std::ranges::any_of(job.steps, [&](const Shared<Step>& other) {
    return other->id != StepId::kEpilog && std::ranges::any_of(other->nodes, is_busy);
  });
}

void FollowRun(Cluster& cluster, const std::string& node, const Exited& exited) {
  const StepId step = exited.run.step;
  const bool lost = exited.how == Exited::How::kLost;
  const bool failed =
      !HasTasks(step) && !lost && !Succeeded(exited.exit) && exited.how != Exited::How::kStopped;
  if (exited.unkillable) Drain(cluster, node, "Kill task failed");
  if (failed && IsHook(step))
    Drain(cluster, node, step == StepId::kProlog ? "Prolog error" : "Epilog error");

  const Shared<Job> job = cluster.FindJob(exited.run.job);
  if (HasEnded(job->state)) {
    if (step != StepId::kEpilog) StartEpilogOn(cluster, *job, node);
    return FinishIfStopped(cluster, job->id);
  }
  if (HasTasks(step)) return;
  if (lost && !FindShare(*job, node)->failed) {
    FailJob(cluster, *job, fmt::format("on node {}, {}", node, exited.detail));
  } else if (step == StepId::kProlog && failed) {
    // Every user may read this, so what the script said is only in the log.
    FailProlog(cluster, *job, "the site's Prolog failed on node " + node,
               cluster.config().hooks.holds_after_prolog_failure);
  } else if (step == StepId::kProlog && FindStep(*job, step) == nullptr) {
    LaunchJob(cluster, *job);
  }
}

void FinishErrands(Cluster& cluster, const std::vector<uint64_t>& ids, bool failed) {
  std::vector<Shared<Errand>> errands;
  errands.reserve(ids.size());
  for (const uint64_t id : ids) errands.push_back(cluster.state().errands.waiting.at(id));
  cluster.Emit(ErrandsDone{ids});
  for (const Shared<Errand>& errand : errands) FinishErrand(cluster, *errand, failed);
}

void AddErrand(Cluster& cluster, Errand errand) {
  errand.id = cluster.state().errands.last_id + 1;
  errand.time = cluster.now();
  cluster.Emit(ErrandAdded{Share(std::move(errand))});
}

void NoteReservations(Cluster& cluster) {
  const ControllerHooks& hooks = cluster.config().hooks;
  const auto& reservations = cluster.state().reservations;
  const std::set<std::string> begun = cluster.state().errands.begun_reservations;
  for (const std::string& name : begun) {
    const auto found = reservations.find(name);
    if (found == reservations.end() || !found->second.IsActive(cluster.now()))
      AddErrand(cluster, {.kind = Errand::Kind::kReservationEpilog, .reservation = name});
  }
  if (hooks.reservation_prolog.empty() && hooks.reservation_epilog.empty()) return;
  for (const auto& [name, reservation] : reservations) {
    if (reservation.IsActive(cluster.now()) && !begun.contains(name))
      AddErrand(cluster, {.kind = Errand::Kind::kReservationProlog, .reservation = name});
  }
}

}  // namespace drover
