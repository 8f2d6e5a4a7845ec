// The times at which Cluster must look at a job again.

#include <algorithm>

#include "core/accountant.h"
#include "core/cluster.h"
#include "core/job_news.h"
#include "core/preemption.h"
#include "model/federated_job.h"
#include "scheduler/deadline.h"

namespace drover {
namespace {

constexpr Duration kTick{1};

void KeepEarlier(std::optional<Time>& earliest, std::optional<Time> time) {
  if (time && (!earliest || *time < *earliest)) earliest = time;
}

}  // namespace

std::optional<Time> LatestStart(const Job& job) {
  const ResourceRequest& request = job.request->resources;
  if (job.state != JobState::kPending || !IsSet(request.deadline) || IsAway(job) || IsGuest(job))
    return std::nullopt;
  return request.deadline - LeastTimeToRun(job);
}

std::optional<Time> WarningTime(const Job& job) {
  const WarningSignal& warning = job.request->warning;
  if (warning.signal == 0 || job.warned || job.time_limit >= kUnlimited ||
      job.stage == JobStage::kAwaitingNodes)
    return std::nullopt;
  // A job that has only just started has not yet installed its handler.
  constexpr Duration kLeastRunTime = std::chrono::seconds(10);
  return job.start_time + job.suspended_for +
         std::max(job.time_limit - warning.before_end, kLeastRunTime);
}

std::optional<Time> TimeoutTime(const Cluster& cluster, const Job& job) {
  const Partition* partition = cluster.FindPartition(job.partition);
  const Duration limit =
      job.time_limit + (partition == nullptr ? Duration() : partition->over_time_limit);
  if (limit >= kUnlimited || job.stage == JobStage::kAwaitingNodes) return std::nullopt;
  const Time end = job.start_time + job.suspended_for + limit;
  // Without SlurmdTimeout, nothing else would end the job of a node that never returns.
  if (end > cluster.now() || job.request->kind != JobKind::kBatch || job.allocation.empty() ||
      cluster.config().node_settings.silence_limit == Duration())
    return end;
  constexpr Duration kTimeToReport = std::chrono::seconds(2);
  const NodePresence& presence = cluster.PresenceOf(job.allocation.front().node);
  if (!presence.connected) return cluster.now() + kTimeToReport;
  return presence.connected_at > end ? presence.connected_at + kTimeToReport : end;
}

std::optional<Time> TimeoutTime(const Step& step) {
  if (step.time_limit >= kUnlimited || step.stop != StopCause::kNone) return std::nullopt;
  return step.start_time + step.time_limit;
}

std::optional<Time> Cluster::SwitchWaitEnd(const Job& job) const {
  const ResourceRequest& request = job.request->resources;
  if (request.max_switches == 0 || config_.topology.form != Topology::Form::kTree ||
      job.state != JobState::kPending || !IsSet(job.eligible_time))
    return std::nullopt;
  return job.eligible_time + request.switch_wait.value_or(Duration());
}

std::optional<Time> Cluster::WakeOf(const Job& job) const {
  std::optional<Time> wake;
  if (job.state == JobState::kPending) {
    if (IsSet(job.eligible_time)) return job.eligible_time;
    for (const Dependency& dependency : job.dependencies.items) {
      if (dependency.state == Dependency::State::kUnfulfilled && IsSet(dependency.due))
        KeepEarlier(wake, dependency.due);
    }
  } else if (job.state == JobState::kRunning && !IsAway(job)) {
    wake = TimeoutTime(*this, job);
    KeepEarlier(wake, WarningTime(job));
    KeepEarlier(wake, NextMailTime(job));
    for (const Shared<Step>& step : job.steps) KeepEarlier(wake, TimeoutTime(*step));
  } else if (IsFinished(job) && config_.min_job_age > Duration() &&
             (IsGuest(job) ? Stands(job, FederatedPart::Standing::kSettled)
                           : !IsArray(job) || job.array.id == job.id)) {
    wake = job.end_time + config_.min_job_age;
  }
  if (IsDoomed(job) && !HasEnded(job.state)) KeepEarlier(wake, job.preemption.due);
  return wake;
}

void Cluster::Revisit(const Job& job) {
  UpdateQueues(job.id);
  std::optional<Time> wake = WakeOf(job);
  // News of its end may be older than MinJobAge, and sbatch --wait is yet to hear it.
  if (wake && IsAway(job)) wake = std::max(*wake, now_ + kTick);
  const bool eligible_already =
      job.state == JobState::kPending && IsSet(job.eligible_time) && job.eligible_time <= now_;
  if (wake && !eligible_already) wakes_.emplace(*wake, job.id);
  if (const std::optional<Time> last = LatestStart(job)) wakes_.emplace(*last + kTick, job.id);
  if (const std::optional<Time> end = SwitchWaitEnd(job); end > now_) wakes_.emplace(*end, job.id);
}

void Cluster::ForgetWakes(const Job& job) {
  if (const std::optional<Time> wake = WakeOf(job)) wakes_.erase({*wake, job.id});
  if (const std::optional<Time> last = LatestStart(job)) wakes_.erase({*last + kTick, job.id});
  if (const std::optional<Time> end = SwitchWaitEnd(job)) wakes_.erase({*end, job.id});
}

std::optional<Time> Cluster::NextWake() const {
  std::optional<Time> wake;
  if (!wakes_.empty()) wake = wakes_.begin()->first;
  if (!looks_.empty()) KeepEarlier(wake, *looks_.begin());
  if (scheduler_) KeepEarlier(wake, scheduler_->NextDue());
  if (accountant_) KeepEarlier(wake, accountant_->NextDue());
  return wake;
}

std::optional<JobId> Cluster::TakeDueJob() {
  if (wakes_.empty() || wakes_.begin()->first > now_) return std::nullopt;
  return wakes_.extract(wakes_.begin()).value().second;
}

}  // namespace drover
