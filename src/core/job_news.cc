#include "core/job_news.h"

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "core/job_stages.h"
#include "core/lifecycle.h"
#include "model/federated_job.h"
#include "model/mail.h"

namespace drover {
namespace {

// A mail program that hangs, or a full disk, must not take the controller's memory. The more
// valuable records are the last to be dropped.
constexpr size_t kMaxErrandsBeforeMail = 100'000;
constexpr size_t kMaxErrandsBeforeRecord = 1'000'000;

constexpr std::array<std::pair<uint32_t, int>, 3> kPercentages = {
    {{kMailTimeLimit50, 50}, {kMailTimeLimit80, 80}, {kMailTimeLimit90, 90}}};

bool Asks(const Job& job, uint32_t types) { return (job.request->mail_types & types) != 0; }
bool IsMailedAsWhole(const Job& job) { return IsArray(job) && !Asks(job, kMailArrayTasks); }

// Only the origin sees all of an array. Of any other job, the cluster that runs it tells.
bool IsMailedElsewhere(const Job& job) { return IsMailedAsWhole(job) ? IsGuest(job) : IsAway(job); }

// A job of scrontab's is queued again after each run, which has ended all the same.
bool IsToRepeat(const Job& job) {
  return job.requeue_when_stopped && (job.cron_times.empty() || job.state == JobState::kRequeued);
}

// A cancelled job has not failed.
bool HasFailed(const Job& job) {
  return job.state != JobState::kCompleted && job.state != JobState::kCancelled &&
         job.state != JobState::kRequeued &&
         (job.state != JobState::kPreempted || !job.requeue_when_stopped);
}

void Post(Cluster& cluster, const Job& job, uint32_t type, std::optional<ArraySummary> array = {}) {
  if (cluster.state().errands.waiting.size() >= kMaxErrandsBeforeMail) return;
  AddErrand(
      cluster,
      {.kind = Errand::Kind::kMail, .job = WithoutSteps(job), .mail_type = type, .array = array});
}

// Says whether this is the first time.
bool Mark(Cluster& cluster, JobId id, uint32_t type) {
  const uint32_t mailed = cluster.FindJob(id)->mailed;
  if ((mailed & type) != 0) return false;
  cluster.Emit(JobChanged{.id = id, .mailed = mailed | type});
  return true;
}

void MailEnd(Cluster& cluster, const Job& job, bool failed,
             std::optional<ArraySummary> array = {}) {
  if (failed && Asks(job, kMailFail)) return Post(cluster, job, kMailFail, array);
  if (Asks(job, kMailEnd) && !IsToRepeat(job)) Post(cluster, job, kMailEnd, array);
}

ArraySummary Summarize(const Cluster& cluster, const ArrayIndex& array) {
  ArraySummary summary{.least_code = UINT32_MAX, .all_failed = true};
  for (const JobId id : array.records) {
    const Shared<Job> task = cluster.FindJob(id);
    summary.least_code = std::min(summary.least_code, task->exit.code);
    summary.highest_code = std::max(summary.highest_code, task->exit.code);
    const bool killed_unstarted = task->state == JobState::kCancelled && !HasStarted(*task);
    summary.highest_signal =
        std::max(summary.highest_signal, killed_unstarted ? SIGKILL : task->exit.signal);
    summary.any_failed = summary.any_failed || HasFailed(*task);
    summary.all_failed = summary.all_failed && HasFailed(*task);
    summary.any_requeued = summary.any_requeued || task->attempt != 0;
  }
  return summary;
}

std::optional<Time> TimeOfMail(const Job& job, uint32_t type, int percentage) {
  if (!Asks(job, type) || (job.mailed & type) != 0 || job.time_limit >= kUnlimited ||
      IsMailedAsWhole(job) || job.stage == JobStage::kAwaitingNodes) {
    return std::nullopt;
  }
  return job.start_time + job.suspended_for + job.time_limit / 100 * percentage;
}

}  // namespace

void Mail(Cluster& cluster, const Job& job, uint32_t type) {
  if (!Asks(job, type) || IsMailedElsewhere(job)) return;
  if (IsMailedAsWhole(job)) {
    const bool of_whole = type == kMailBegin || type == kMailInvalidDependency;
    if (of_whole && Mark(cluster, job.array.id, type)) Post(cluster, job, type, ArraySummary());
  } else if (type != kMailInvalidDependency || Mark(cluster, job.id, type)) {
    Post(cluster, job, type);
  }
}

std::optional<Time> NextMailTime(const Job& job) {
  for (const auto& [type, percentage] : kPercentages) {
    if (const std::optional<Time> time = TimeOfMail(job, type, percentage)) return time;
  }
  return std::nullopt;
}

void MailAboutTime(Cluster& cluster, const Job& job) {
  for (const auto& [type, percentage] : kPercentages) {
    const std::optional<Time> time = TimeOfMail(job, type, percentage);
    if (time && *time <= cluster.now() && Mark(cluster, job.id, type)) Post(cluster, job, type);
  }
}

void ReportEnd(Cluster& cluster, const Job& job) {
  if (cluster.config().hooks.completion_log != CompletionLog::kNone && !IsAway(job) &&
      cluster.state().errands.waiting.size() < kMaxErrandsBeforeRecord) {
    AddErrand(cluster, {.kind = Errand::Kind::kCompletion, .job = WithoutSteps(job)});
  }
  if (job.request->mail_types == 0 || IsMailedElsewhere(job)) return;
  if (!IsMailedAsWhole(job)) {
    if (job.state == JobState::kTimeout) Mail(cluster, job, kMailTimeLimit);
    MailEnd(cluster, job, HasFailed(job));
    if (IsToRepeat(job)) Mail(cluster, job, kMailRequeue);
  } else if (const ArrayIndex& array = cluster.index().arrays.at(job.array.id); array.finished()) {
    const ArraySummary summary = Summarize(cluster, array);
    MailEnd(cluster, job, summary.any_failed, summary);
  }
}

}  // namespace drover
