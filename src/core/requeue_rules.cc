#include "core/requeue_rules.h"

#include <algorithm>

#include "core/crontabs.h"
#include "model/cron_times.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

bool IsOwnExit(const Job& job, const JobEnded& ending) {
  return job.request->kind == JobKind::kBatch && job.het.offset == 0 && !HasEnded(job.state) &&
         (ending.state == JobState::kCompleted || ending.reason == Reason::kNonZeroExitCode);
}

bool WasClustersFault(const Job& job) {
  return job.state == JobState::kNodeFail || job.reason == Reason::kJobLaunchFailure;
}

}  // namespace

JobEnded ApplyRequeueRules(Cluster& cluster, const Job& job, JobEnded ending) {
  const RequeueConfig& config = cluster.config().scheduling->requeue;
  if (IsOwnExit(job, ending)) {
    const bool hold = config.hold_exit_codes.Contains(ending.exit.code);
    if (hold && !IsAdminHold(job.hold))
      cluster.Emit(JobChanged{.id = job.id, .hold = Hold::kSpecialExit});
    // As in Slurm, even with --no-requeue.
    if (hold || config.exit_codes.Contains(ending.exit.code)) {
      ending.state = JobState::kRequeued;
      ending.requeue = true;
    }
  }
  if (ending.requeue || !IsInCrontab(cluster, job)) return ending;
  // What ends it before it starts would do so each time.
  if (!HasStarted(job) || ending.cancelled_by) {
    DisableCronEntry(cluster, job);
  } else {
    ending.requeue = true;
  }
  return ending;
}

JobRequeued PlanNextRun(Cluster& cluster, const Job& job) {
  const JobRequest& request = *job.request;
  JobRequeued next{job.id, std::max(cluster.now() + cluster.config().requeue_delay, request.begin)};
  if (job.state != JobState::kRequeued && IsInCrontab(cluster, job)) {
    const Result<CronTimes> times = CronTimes::Parse(job.cron_times);
    if (times.ok()) next.begin = times->After(std::max(cluster.now(), request.begin));
    // The last run's may have been cut for --time-min.
    next.time_limit = request.time_limit;
  }
  if (!WasClustersFault(job)) return next;
  // A job that brings down each node that it runs on must not go round for ever.
  next.failures = 1 + (job.earlier_run ? (*job.earlier_run)->failures : 0);
  if (next.failures > cluster.config().scheduling->requeue.max_failures) {
    cluster.Emit(JobChanged{.id = job.id, .hold = Hold::kTooManyRequeues});
    next.failures = 0;
  }
  return next;
}

}  // namespace drover
