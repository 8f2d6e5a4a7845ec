#include <algorithm>
#include <csignal>
#include <optional>

#include "base/text.h"
#include "core/crontabs.h"
#include "core/decide.h"
#include "core/federated_requests.h"
#include "core/het_jobs.h"
#include "core/lifecycle.h"
#include "core/limit_checks.h"
#include "core/permissions.h"
#include "core/preemption.h"
#include "core/queries.h"
#include "core/request_limits.h"
#include "core/requeue_rules.h"
#include "core/selection.h"
#include "core/top_jobs.h"
#include "model/federated_job.h"
#include "model/limits.h"

namespace drover {
namespace {

using JobAction = ControlJobs::Action;

Error AlreadyDone() {
  return Fail(ErrorCode::kJobFinished, "Job/step already completing or completed");
}
Error AlreadyFinished() { return Fail(ErrorCode::kJobFinished, "Job has already finished"); }
Error StillPending() { return Fail(ErrorCode::kJobPending, "Job is pending execution"); }

class Control {
 public:
  Control(Cluster& cluster, const Caller& caller, const ControlJobs& request)
      : cluster_(cluster),
        caller_(caller),
        request_(request),
        is_operator_(RoleOf(cluster, caller) >= Role::kOperator),
        raiser_(is_operator_) {}

  Status operator()(const Target& target) {
    if (const std::optional<Status> outcome = OutcomeForComponent(request_, target))
      return *outcome;
    switch (request_.action) {
      case JobAction::kTop:
        return raiser_.Raise(cluster_, target);
      case JobAction::kCancel:
        if (!request_.sibling.empty()) return RemoveSibling(cluster_, target, request_.sibling);
        return target.step ? OnStep(target) : Cancel(target);
      case JobAction::kSignal:
        return target.step ? OnStep(target) : Signal(target);
      case JobAction::kHold:
      case JobAction::kUserHold:
        return SetHold(target, HoldFor(*target.job));
      case JobAction::kRelease:
        return SetHold(target, Hold::kNone);
      case JobAction::kRequeue:
      case JobAction::kRequeueHold:
        return Requeue(target);
      case JobAction::kSuspend:
      case JobAction::kResume:
        return Suspend(*target.job, request_.action == JobAction::kSuspend);
      case JobAction::kNotify:
        return SendMessage(*target.job);
    }
    return Fail("this controller does not know that action");
  }

 private:
  bool Kills() const { return request_.action == JobAction::kSignal && request_.signal == SIGKILL; }

  Status Cancel(const Target& target) {
    if (HasEnded(target.job->state) && !target.job->requeue_when_stopped) return AlreadyDone();
    RETURN_IF_ERROR(CheckCronCancel(cluster_, *target.job, request_));
    const Reason reason = WhyWaiting(*target.job);
    EndJob(cluster_,
           {.id = target.Isolate(cluster_)->id,
            .state = JobState::kCancelled,
            .cause = StopCause::kCancelled,
            .reason = reason,
            .cancelled_by = caller_.owner.uid},
           Kills());
    return {};
  }

  // As in Slurm, a job that is cancelled before it starts goes on showing why it waited.
  Reason WhyWaiting(const Job& job) {
    if (job.state != JobState::kPending) return Reason::kNone;
    if (!waits_) waits_.emplace(cluster_);
    return waits_->ReasonOf(job);
  }

  Status Signal(const Target& target) {
    const Job& job = *target.job;
    if (Kills() && (request_.target != ControlJobs::Target::kBatchShell || !HasStarted(job))) {
      if (!HasEnded(job.state) || job.steps.empty() || job.requeue_when_stopped)
        return Cancel(target);
      for (const Shared<Step>& step : job.steps)
        StopStep(cluster_, job, *step, StopCause::kCancelled, true);
      return {};
    }
    if (HasEnded(job.state)) return IsFinished(job) ? NoSuchJob() : AlreadyDone();
    if (job.state == JobState::kPending) return StillPending();
    if (request_.target == ControlJobs::Target::kBatchShell &&
        job.request->kind != JobKind::kBatch) {
      return Fail("Only batch jobs are accepted or processed");
    }
    if (request_.signal == (job.stopped ? SIGCONT : SIGSTOP))
      cluster_.Emit(JobChanged{.id = job.id, .stopped = !job.stopped});
    SignalJob(cluster_, job, request_.signal, request_.target);
    return {};
  }

  Status OnStep(const Target& target) {
    const Job& job = *target.job;
    const Step* step = FindStep(job, *target.step);
    if (step == nullptr)
      return HasEnded(job.state) || Number(*target.step) < job.next_step ? AlreadyDone()
                                                                         : NoSuchJob();
    if (request_.action == JobAction::kCancel || Kills()) {
      if (step->id == StepId::kBatch && !Kills()) return Cancel(target);
      // No grace, as in Slurm.
      StopStep(cluster_, job, *step, StopCause::kCancelled, true, caller_.owner.uid);
    } else {
      SendToStep(cluster_, *step,
                 SignalRun{KeyOf(job, *step), request_.signal,
                           request_.target == ControlJobs::Target::kEverything});
    }
    return {};
  }

  Hold HoldFor(const Job& job) const {
    if (is_operator_) return request_.action == JobAction::kUserHold ? Hold::kUser : Hold::kAdmin;
    return IsAdminHold(job.hold) ? job.hold : Hold::kUser;
  }

  Status SetHold(const Target& target, Hold hold) {
    if (HasEnded(target.job->state) && !target.job->requeue_when_stopped) return AlreadyFinished();
    if (IsAdminHold(target.job->hold) && !IsAdminHold(hold) && !is_operator_) return Denied();
    if (target.job->hold != hold)
      cluster_.Emit(JobChanged{.id = target.Isolate(cluster_)->id, .hold = hold});
    return {};
  }

  Status Requeue(const Target& target) {
    if (target.job->request->kind != JobKind::kBatch)
      return Fail("Only batch jobs are accepted or processed");
    if (!target.job->request->requeue.value_or(true))
      return Fail("Requested operation is presently disabled");
    if (target.job->state == JobState::kPending) return StillPending();
    if (HasEnded(target.job->state) && !target.job->requeue_when_stopped) {
      Job again = *target.job;
      again.allocation.clear();
      RETURN_IF_ERROR(CheckSubmitLimits(
          cluster_, again, target.tasks.empty() ? JobCount(again) : target.tasks.size()));
    }
    const Shared<Job> job = target.Isolate(cluster_);
    if (IsFinished(*job)) {
      RequeueJob(cluster_, job->id);
    } else if (!HasEnded(job->state)) {
      EndJob(cluster_, {.id = job->id,
                        .state = JobState::kRequeued,
                        .cause = StopCause::kRequeue,
                        .requeue = true});
    } else {
      // A job that requeues itself when it is told to stop gets here.
      EndJob(cluster_, {job->id, job->state, StopCause::kRequeue, job->reason, job->exit,
                        job->cancelled_by, job->detail, true});
    }
    if (request_.action == JobAction::kRequeueHold &&
        !IsAdminHold(cluster_.FindJob(job->id)->hold)) {
      cluster_.Emit(JobChanged{.id = job->id,
                               .hold = request_.special_exit ? Hold::kSpecialExit : Hold::kUser});
    }
    return {};
  }

  Status Suspend(const Job& job, bool suspend) {
    if (HasEnded(job.state)) return AlreadyDone();
    if (job.state == JobState::kPending) return StillPending();
    if (suspend && job.state == JobState::kSuspended) return {};
    if (!suspend && job.state != JobState::kSuspended)
      return Fail(ErrorCode::kJobPending, "Job is not suspended");
    SetSuspended(cluster_, job, suspend);
    return {};
  }

  Status SendMessage(const Job& job) {
    if (HasEnded(job.state)) return AlreadyDone();
    if (job.state == JobState::kPending)
      return Fail(ErrorCode::kJobPending, "Requested operation is presently disabled");
    const auto found = std::ranges::find_if(job.steps, HasTasks,
                                            [](const Shared<Step>& step) { return step->id; });
    if (found == job.steps.end())
      return Fail("the job has no step whose output could show the message");
    const Step& step = **found;
    for (const StepNode& part : step.nodes) {
      if (part.ended) continue;
      cluster_.Send(part.node, Notify{KeyOf(job, step), Printable(request_.message)});
      break;
    }
    return {};
  }

  Cluster& cluster_;
  const Caller& caller_;
  const ControlJobs& request_;
  bool is_operator_;
  JobRaiser raiser_;
  std::optional<WaitView> waits_;  // As of the request's first pending job.
};

}  // namespace

Result<JobOutcomes> Decide(Cluster& cluster, const RequestContext& context,
                           const ControlJobs& request) {
  if (request.signal < 0 || request.signal >= NSIG) return Fail("Invalid signal specification");
  RETURN_IF_ERROR(CheckLength("the message", request.message, kMaxTextBytes));
  const bool like_update =
      request.action == JobAction::kHold || request.action == JobAction::kUserHold ||
      request.action == JobAction::kRelease || request.action == JobAction::kNotify;
  // The origin logs a cancel for a holder that it can't reach.
  const bool takes_away = request.action == JobAction::kCancel;
  return ChangeEach(cluster, context, request.filter, like_update ? InvalidUser() : Denied(),
                    Control(cluster, context.caller, request), takes_away);
}

Result<Done> Decide(Cluster& cluster, const RequestContext& context, const EndAllocation& request) {
  const Shared<Job> job = cluster.FindJob(request.id);
  if (!job || IsOffered(*job)) return NoSuchJob();
  if (!MayManage(cluster, context.caller, *job)) return Denied();
  if (job->request->kind == JobKind::kBatch) return Fail("a batch job ends with its script");
  if (HasEnded(job->state)) return Done();
  JobEnded ending{.id = job->id, .cause = StopCause::kJobEnded, .exit = request.exit};
  if (request.cancelled || !HasStarted(*job)) {
    ending.state = JobState::kCancelled;
    ending.cause = StopCause::kCancelled;
    ending.cancelled_by = context.caller.owner.uid;
  } else if (!Succeeded(request.exit)) {
    ending.state = JobState::kFailed;
    ending.reason = request.exit.signal != 0 ? Reason::kRaisedSignal : Reason::kNonZeroExitCode;
  }
  EndJob(cluster, ending);
  return Done();
}

}  // namespace drover
