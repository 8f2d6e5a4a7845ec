#include "core/lifecycle.h"

#include <algorithm>

#include "core/accountant.h"
#include "core/dependencies.h"
#include "core/federation_desk.h"
#include "core/het_jobs.h"
#include "core/job_news.h"
#include "core/job_stages.h"
#include "core/named_containers.h"
#include "core/node_power.h"
#include "core/preemption.h"
#include "core/requeue_rules.h"
#include "core/reservation_access.h"
#include "core/reservations.h"
#include "model/federated_job.h"

namespace drover {
namespace {

// The most that one call of Settle takes on, so that requests get their turn.
constexpr size_t kMaxWakesAtOnce = 4096;
constexpr uint64_t kMaxJobsQueuedAtOnce = 16'384;
// Slurm's mark for it. There is no such signal.
constexpr ExitStatus kOutOfMemory = {.signal = 125};

// Returns the id under which it runs.
JobId Allocate(Cluster& cluster, Scheduler::Placement placement) {
  Shared<Job> job = cluster.FindJob(placement.job);
  if (IsArray(*job) && !job->array.single) {
    IdSet first;
    first.Insert(job->array.tasks.front());
    job = SplitOff(cluster, *job, first);
  }
  StartFacts facts =
      FactsFor(cluster, *job, *cluster.FindPartition(placement.partition), placement.shares);
  facts.backfilled = placement.backfilled;
  if (placement.reservation != nullptr) {
    facts.reservation = placement.reservation->name;
    facts.reservation_id = placement.reservation->id;
  }
  if (placement.time_limit != job->time_limit)
    cluster.Emit(JobChanged{.id = job->id, .time_limit = placement.time_limit});
  cluster.Emit(JobStarted{job->id, std::move(placement.partition), std::move(placement.shares),
                          std::move(facts)});
  return job->id;
}

void WakeRunning(Cluster& cluster, const Job& job) {
  const auto due = [&](std::optional<Time> time) { return time && *time <= cluster.now(); };
  MailAboutTime(cluster, job);
  if (due(TimeoutTime(cluster, job))) {
    return EndJob(cluster, {job.id, JobState::kTimeout, StopCause::kTimeLimit, Reason::kTimeLimit});
  }
  if (due(WarningTime(job))) {
    const WarningSignal& warning = job.request->warning;
    cluster.Emit(JobChanged{.id = job.id, .warned = true});
    SignalJob(
        cluster, job, warning.signal,
        warning.batch_shell_only ? ControlJobs::Target::kBatchShell : ControlJobs::Target::kSteps);
  }
  for (const Shared<Step>& step : job.steps) {
    if (due(TimeoutTime(*step))) StopStep(cluster, job, *step, StopCause::kTimeLimit);
  }
}

void PurgeIfOld(Cluster& cluster, const Job& job) {
  const Duration age = cluster.config().min_job_age;
  if (IsGuest(job)) {
    // Until the origin knows how it ended, the record is all that shows that it has run.
    if (age == Duration() || !Stands(job, FederatedPart::Standing::kSettled)) return;
    if (job.end_time + age > cluster.now()) return cluster.WakeAt(job.end_time + age, job.id);
    return cluster.Emit(JobsPurged{{job.id}});
  }
  if (age == Duration() || (IsArray(job) && job.array.id != job.id)) return;
  const ArrayIndex* array = IsArray(job) ? &cluster.index().arrays.at(job.id) : nullptr;
  Time old_at = job.end_time + age;
  if (array != nullptr) old_at = (array->finished() ? array->last_end : cluster.now()) + age;
  if (HasUnfinishedComponent(cluster, job)) old_at = cluster.now() + age;
  if (old_at > cluster.now()) return cluster.WakeAt(old_at, job.id);
  cluster.Emit(array == nullptr ? JobsPurged{{job.id}}
                                : JobsPurged{{array->records.begin(), array->records.end()}});
}

void Wake(Cluster& cluster, JobId id) {
  Shared<Job> job = cluster.FindJob(id);
  if (!job) return;
  if (IsFinished(*job)) return PurgeIfOld(cluster, *job);
  if (IsDoomed(*job) && !HasEnded(job->state) && job->preemption.due <= cluster.now())
    return EndPreempted(cluster, *job);
  if (job->state == JobState::kRunning && !IsAway(*job)) WakeRunning(cluster, *job);
  if (const std::optional<Time> last = LatestStart(*job); last && *last < cluster.now()) {
    return EndJob(
        cluster,
        {.id = id, .state = JobState::kDeadline, .reason = Reason::kDeadline, .exit = {.code = 1}});
  }
  if (job->state == JobState::kPending) ReviewDependencies(cluster, id);
  job = cluster.FindJob(id);
  cluster.Revisit(*job);
}

// Returns whether there was any.
bool FollowProgress(Cluster& cluster) {
  bool any = false;
  for (auto jobs = cluster.TakeProgressed(); !jobs.empty(); jobs = cluster.TakeProgressed()) {
    ReviewDependents(cluster, jobs);
    any = true;
  }
  return any;
}

// An answer is kept for as long as a command retries, with a margin. Just after a jump of the
// clock, one that seems old may not be.
void ExpireAnswers(Cluster& cluster, Duration steady_for) {
  const KeptAnswers& answers = cluster.state().answers;
  const Duration lifetime = 7 * cluster.config().message_timeout + std::chrono::seconds(30);
  const auto older_than = [&](size_t place, Duration age) {
    return place < answers.size() && answers.TimeAt(place) + age < cluster.now();
  };
  if (steady_for < lifetime || !older_than(0, lifetime + std::chrono::seconds(5))) return;
  uint64_t count = 1;
  while (older_than(count, lifetime)) ++count;
  cluster.Emit(AnswersExpired{count});
}

// Slurm shows its error number for a script that could not be started as a signal, and people
// know 0:53 by that meaning.
ExitStatus ExitOf(const Exited& exited) {
  constexpr ExitStatus kScriptNotStarted = {.signal = 53};
  if (exited.out_of_memory) return kOutOfMemory;
  const bool not_started =
      exited.how == Exited::How::kLaunchFailed && exited.run.step == StepId::kBatch;
  return not_started ? kScriptNotStarted : exited.exit;
}

JobState StateAfter(const Job& job, const Step& step, const Exited& exited) {
  if (exited.how == Exited::How::kLost || step.stop == StopCause::kNodeFailure)
    return JobState::kNodeFail;
  if (step.stop == StopCause::kTimeLimit && !HasEnded(job.state)) return JobState::kTimeout;
  if (exited.out_of_memory || step.exit == kOutOfMemory) return JobState::kOutOfMemory;
  const ExitStatus exit = Worse(step.exit, exited.exit);
  if (exited.how == Exited::How::kLaunchFailed)
    return step.id == StepId::kBatch ? JobState::kCancelled : JobState::kFailed;
  // A step that is stopped with its job is judged by how its tasks end, as in Slurm.
  const bool with_job = HasEnded(job.state) && step.stop != StopCause::kNone && !step.cancelled_by;
  const bool stopped =
      !with_job && (exited.how == Exited::How::kStopped || step.stop != StopCause::kNone);
  if (stopped || exit.signal != 0) return JobState::kCancelled;
  return exit.code == 0 ? JobState::kCompleted : JobState::kFailed;
}

// The job's script has ended, or the one step that srun made it for.
void EndWithMainStep(Cluster& cluster, const Job& job, const Step& step, const Exited& exited,
                     Time time) {
  if (exited.how == Exited::How::kLost) return FailJob(cluster, job, exited.detail);
  if (IsDoomed(job)) return EndPreempted(cluster, job, Worse(step.exit, ExitOf(exited)));
  JobEnded ending{.id = job.id,
                  .cause = StopCause::kJobEnded,
                  .exit = Worse(step.exit, ExitOf(exited)),
                  .detail = exited.detail,
                  .time = time};
  if (exited.how == Exited::How::kLaunchFailed) {
    ending.state = JobState::kFailed;
    ending.reason = Reason::kJobLaunchFailure;
    if (Succeeded(ending.exit)) ending.exit.code = 1;
  } else if (step.stop == StopCause::kTimeLimit) {
    ending.state = JobState::kTimeout;
    ending.reason = Reason::kTimeLimit;
  } else if (exited.out_of_memory || step.exit == kOutOfMemory ||
             (job.derived_exit == kOutOfMemory && !Succeeded(ending.exit))) {
    // The last is a script that fails because its srun did.
    ending.state = JobState::kOutOfMemory;
    ending.reason = Reason::kOutOfMemory;
    ending.exit = kOutOfMemory;
  } else if (step.id != StepId::kBatch &&
             (exited.how == Exited::How::kStopped || step.stop == StopCause::kCancelled) &&
             ending.exit.code == 0) {
    ending.state = JobState::kCancelled;
    ending.cancelled_by = job.owner.uid;
  } else if (!Succeeded(ending.exit)) {
    ending.state = JobState::kFailed;
    ending.reason = ending.exit.signal != 0 ? Reason::kRaisedSignal : Reason::kNonZeroExitCode;
  }
  EndJob(cluster, ending);
}

}  // namespace

bool Settle(Cluster& cluster, bool start_jobs, Duration steady_for) {
  cluster.federation().Tend();
  TendReservations(cluster);
  bool stirred = FollowProgress(cluster);
  size_t wakes = 0;
  for (; wakes < kMaxWakesAtOnce; ++wakes) {
    const std::optional<JobId> id = cluster.TakeDueJob();
    if (!id) break;
    Wake(cluster, *id);
    FollowProgress(cluster);
  }
  KeepAccounts(cluster);
  FollowProgress(cluster);
  ExpireAnswers(cluster, steady_for);
  if (!cluster.FillScheduler(kMaxJobsQueuedAtOnce)) return true;
  if (!start_jobs) return wakes == kMaxWakesAtOnce;
  if (cluster.scheduler().has_work()) {
    cluster.scheduler().RunPass(
        [&](std::vector<Scheduler::Placement> placements) {
          StartJob(cluster, std::move(placements));
        },
        cluster.pass_counters());
    FollowProgress(cluster);
    stirred = true;
  }
  if ((stirred || wakes != 0) && !cluster.scheduler().has_work() && MakeWay(cluster)) return true;
  if (!cluster.scheduler().has_work()) cluster.federation().host().HandBackUnstarted();
  return wakes == kMaxWakesAtOnce || cluster.scheduler().has_work();
}

void StartJob(Cluster& cluster, std::vector<Scheduler::Placement> placements) {
  if (IsOffered(*cluster.FindJob(placements.front().job)))
    return cluster.federation().host().Bid(std::move(placements.front()));
  std::vector<JobId> ids;
  ids.reserve(placements.size());
  for (Scheduler::Placement& placement : placements)
    ids.push_back(Allocate(cluster, std::move(placement)));
  for (const JobId id : ids) {
    if (!AwaitNodes(cluster, id)) Proceed(cluster, id);
  }
}

Shared<Job> SplitOff(Cluster& cluster, const Job& record, const IdSet& tasks) {
  const bool all = tasks == record.array.tasks;
  const JobId id = all ? record.id : cluster.NextJobId();
  if (!all || (!record.array.single && tasks.size() == 1))
    cluster.Emit(TasksSplit{record.id, id, tasks});
  return cluster.FindJob(id);
}

void EndJob(Cluster& cluster, const JobEnded& ending, bool at_once) {
  if (const Shared<Job> away = cluster.FindJob(ending.id); IsAway(*away)) {
    return cluster.federation().origin().Cancel(
        *away, ending.cancelled_by.value_or(cluster.config().slurm_uid));
  }
  const JobEnded ruled = ApplyRequeueRules(cluster, *cluster.FindJob(ending.id), ending);
  const Shared<Job> before = cluster.FindJob(ending.id);
  const bool was_running = HasStarted(*before) && !HasEnded(before->state);
  if (was_running) HoldForEpilogs(cluster, *before);
  cluster.Emit(ruled);
  if (was_running) StartEpilogs(cluster, ending.id);
  const Shared<Job> job = cluster.FindJob(ending.id);
  for (const Shared<Step>& step : job->steps) StopStep(cluster, *job, *step, ending.cause, at_once);
  FinishIfStopped(cluster, ending.id);
  EndOtherComponents(cluster, *job, ruled, at_once);
}

void FinishIfStopped(Cluster& cluster, JobId id) {
  const Shared<Job> job = cluster.FindJob(id);
  if (!job->steps.empty() || job->stage == JobStage::kControllerEpilog) return;
  ReportEnd(cluster, *job);
  if (job->requeue_when_stopped) RequeueJob(cluster, id);
}

void RequeueJob(Cluster& cluster, JobId id) {
  cluster.Emit(PlanNextRun(cluster, *cluster.FindJob(id)));
  if (!MayQueueHere(*cluster.FindJob(id))) return;
  // A reservation that goes turns away only the jobs that wait for it then.
  const Shared<JobRequest> request = cluster.FindJob(id)->request;
  for (const std::string& name : request->resources.reservations) {
    if (!cluster.state().reservations.contains(name))
      TurnAway(cluster, {.name = name}, *cluster.FindJob(id));
  }
}

void FailJob(Cluster& cluster, const Job& job, const std::string& detail) {
  const bool requeue = job.request->kind == JobKind::kBatch && job.request->requeue.value_or(false);
  EndJob(cluster, {.id = job.id,
                   .state = JobState::kNodeFail,
                   .cause = StopCause::kNodeFailure,
                   .reason = Reason::kNodeDown,
                   .exit = {.code = requeue ? 0U : 1U},
                   .detail = detail,
                   .requeue = requeue});
}

void StopStep(Cluster& cluster, const Job& job, const Step& step, StopCause cause, bool at_once,
              std::optional<uint32_t> cancelled_by) {
  if (IsHook(step.id)) return;
  if (step.stop == StopCause::kNone)
    cluster.Emit(StepStopping{job.id, step.id, cause, cancelled_by});
  SendToStep(cluster, step,
             Stop{KeyOf(job, step), step.stop == StopCause::kNone ? cause : step.stop, at_once});
}

void EndRun(Cluster& cluster, const std::string& node, const Exited& exited) {
  const Shared<Job> job = cluster.FindJob(exited.run.job);
  const Step& step = *FindStep(*job, exited.run.step);
  // The node's clock may differ from this one, so its word is taken only for a long delay.
  const bool late = IsSet(exited.time) && exited.time < cluster.now() - std::chrono::seconds(2) &&
                    exited.time > step.start_time;
  const Time time = late ? exited.time : cluster.now();
  cluster.Emit(RunEnded{job->id, step.id, node, ExitOf(exited), exited.usage, time,
                        StateAfter(*job, step, exited)});
  RecordContainer(cluster, *job, step, node, exited);
  FollowRun(cluster, node, exited);
  if (HasEnded(job->state) || !HasTasks(step.id)) return;

  const Shared<Job> after = cluster.FindJob(job->id);
  const Step* rest = FindStep(*after, step.id);
  const bool is_main =
      step.id == StepId::kBatch || (job->request->kind == JobKind::kSrun && Number(step.id) == 0);
  const bool lost = exited.how == Exited::How::kLost;
  if (is_main && (rest == nullptr || (lost && !step.no_kill))) {
    EndWithMainStep(cluster, *after, step, exited, time);
  } else if (rest != nullptr && lost && !step.no_kill) {
    StopStep(cluster, *after, *rest, StopCause::kNodeFailure);
  } else if (rest != nullptr && exited.how == Exited::How::kLaunchFailed) {
    StopStep(cluster, *after, *rest, StopCause::kCancelled);
  }
}

void SendToStep(Cluster& cluster, const Step& step, const Order& order) {
  for (const StepNode& part : step.nodes) {
    if (!part.ended) cluster.Send(part.node, order);
  }
}

Launch LaunchOf(const Cluster& cluster, JobId id, StepId step_id) {
  const Shared<JobRecord> record = cluster.state().jobs.Find(id);
  const Job& job = record->job;
  const Shared<Step>& step =
      *std::ranges::find(job.steps, step_id, [](const Shared<Step>& s) { return s->id; });
  Launch launch{.run = KeyOf(job, *step),
                .job = WithoutSteps(job),
                .step = step,
                .usage_secret = record->usage_secret};
  if (step_id == StepId::kBatch) {
    launch.secret = record->output_secret;
    for (const Shared<Job>& component : ComponentsOf(cluster, job))
      launch.components.push_back(WithoutSteps(*component));
  } else if (HasTasks(step_id)) {
    launch.secret = std::ranges::find(record->secrets, step_id, &StepSecret::step)->secret;
  }
  launch.known_container = KnownContainer(cluster, job, *step);
  return launch;
}

void SendLaunch(Cluster& cluster, JobId id, StepId step_id, const std::string* only_node) {
  Launch launch = LaunchOf(cluster, id, step_id);
  const Shared<Step> step = launch.step;
  if (step_id == StepId::kBatch) {
    return cluster.Send(step->nodes.front().node, std::move(launch),
                        cluster.state().jobs.Find(id)->content);
  }
  if (only_node != nullptr) return cluster.Send(*only_node, std::move(launch));
  SendToStep(cluster, *step, std::move(launch));
}

void SignalJob(Cluster& cluster, const Job& job, int32_t signal, ControlJobs::Target target) {
  const bool everything = target == ControlJobs::Target::kEverything;
  for (const Shared<Step>& step : job.steps) {
    if (everything ||
        (step->id == StepId::kBatch) == (target == ControlJobs::Target::kBatchShell)) {
      SendToStep(cluster, *step, SignalRun{KeyOf(job, *step), signal, everything});
    }
  }
}

Shared<Job> WithoutSteps(const Job& job) {
  Job copy = job;
  copy.steps.clear();
  return Share(std::move(copy));
}

}  // namespace drover
