#include "controller/tally.h"
#include "model/federated_job.h"

#include <algorithm>
#include <iterator>
#include <utility>

namespace drover {
namespace {

// Later users' requests are counted only by type.
constexpr size_t kMaxUsersCounted = 10'000;

// In the order of Request. They have Slurm's names and numbers, but for those from 9000 on.
constexpr std::pair<std::string_view, uint32_t> kRequestTypes[] = {
    {"REQUEST_UNKNOWN", 9000},
    {"REQUEST_SUBMIT_BATCH_JOB", 4003},
    {"REQUEST_JOB_INFO", 2003},
    {"REQUEST_JOB_READY", 4019},
    {"REQUEST_COMPLETE_JOB_ALLOCATION", 5017},
    {"REQUEST_KILL_JOB", 5032},
    {"REQUEST_UPDATE_JOB", 3001},
    {"REQUEST_BATCH_SCRIPT", 2051},
    {"REQUEST_JOB_STEP_CREATE", 5001},
    {"REQUEST_STEP_STATUS", 9001},
    {"REQUEST_NODE_INFO", 2007},
    {"REQUEST_UPDATE_NODE", 3002},
    {"REQUEST_UPDATE_PARTITION", 3005},
    {"REQUEST_BUILD_INFO", 2001},
    {"REQUEST_JOB_HISTORY", 9002},
    {"REQUEST_RECONFIGURE", 1003},
    {"REQUEST_SHUTDOWN", 1005},
    {"REQUEST_STEP_LAYOUT", 5021},
    {"REQUEST_SHARE_INFO", 2022},
    {"REQUEST_PRIORITY_FACTORS", 2026},
    {"REQUEST_RESERVATION_INFO", 2024},
    {"REQUEST_UPDATE_RESERVATION", 3009},
    {"REQUEST_LICENSE_INFO", 1021},
    {"REQUEST_EXPLANATION", 9003},
    {"REQUEST_USAGE_REPORT", 9004},
    {"REQUEST_STATS_INFO", 2035},
    {"REQUEST_UPDATE_ACCOUNTS", 9005},
    {"REQUEST_ACCOUNT_INFO", 9006},
    {"REQUEST_ASSOC_MGR_INFO", 2043},
    {"REQUEST_UPDATE_CRONTAB", 2202},
    {"REQUEST_CRONTAB", 2200},
    {"REQUEST_CREATE_NODE", 3016},
    {"REQUEST_CLUSTER_INFO", 9020},
    {"REQUEST_IMPORT_JOBS", 9021},
    {"REQUEST_CONTROL_SERVER", 9022},
    {"REQUEST_CONTAINER_INFO", 9050},
    {"REQUEST_EVENT_INFO", 9023},
    {"REQUEST_AUTH_TOKEN", 5039},
    {"REQUEST_CALLER_INFO", 9060},
    {"REQUEST_EVENT_FEED", 9061},
    {"REQUEST_METRICS", 9062},
    {"REQUEST_FED_INFO", 2049},
    {"REQUEST_PING", 1008},
    {"REQUEST_TAKEOVER", 1010},
};
static_assert(std::size(kRequestTypes) == std::variant_size_v<Request>);

uint64_t MicrosecondsSince(Tally::Clock::time_point start) {
  return static_cast<uint64_t>((Tally::Clock::now() - start) / std::chrono::microseconds(1));
}

uint64_t TasksOf(const Job& job) { return IsArray(job) ? job.array.tasks.size() : 1; }

void Add(Samples& samples, uint64_t value) {
  samples = {samples.count + 1, value, std::max(samples.max, value), samples.sum + value};
}

}  // namespace

// As in Slurm, a job has failed only if that was the cluster's fault.
void Tally::CountEnd(const Job& job) {
  if (IsAway(job)) return;
  if (job.state == JobState::kNodeFail || job.reason == Reason::kJobLaunchFailure) {
    ++counts_.failed;
  } else if (job.requeue_when_stopped || job.state == JobState::kRequeued) {
    return;
  } else if (!HasStarted(job) || job.state == JobState::kCancelled ||
             job.state == JobState::kPreempted) {
    counts_.cancelled += TasksOf(job);
  } else {
    ++counts_.completed;
  }
}

void Tally::CountJobs(const Effects& effects) {
  meters_.CountJobs(effects);
  for (const Entry& entry : effects.batch.entries) {
    const auto* submitted = std::get_if<JobSubmitted>(&entry.event);
    if (submitted != nullptr && !IsOffered(submitted->record->job))
      counts_.submitted += TasksOf(submitted->record->job);
  }
  for (const Changes::OfJob& change : effects.changes.jobs) {
    if (!change.before || !change.after) continue;
    const Job& before = change.before->job;
    const Job& job = change.after->job;
    if (!HasEnded(before.state) && HasEnded(job.state)) CountEnd(job);
    if (HasStarted(before) || !HasStarted(job)) continue;
    ++counts_.started;
    if (!job.started.backfilled) continue;
    ++counts_.backfilled;
    ++counts_.backfilled_since_start;
    if (job.het.leader != JobId::kNone) ++counts_.backfilled_components;
  }
}

void Tally::CountPass(const Cluster& cluster, Clock::time_point began) {
  const PassCounters& pass = cluster.pass_counters();
  if (std::exchange(passes_seen_, pass.passes) == pass.passes) return;
  const uint64_t microseconds = MicrosecondsSince(began);
  meters_.CountPass(std::chrono::microseconds(microseconds));
  const auto count = [&](PassStatistics& passes) {
    passes.last_time = cluster.now();
    Add(passes.microseconds, microseconds);
    Add(passes.depth, pass.depth);
    Add(passes.tried, pass.tried);
    Add(passes.queue_length, pass.queue_length);
    Add(passes.promises, pass.promises);
  };
  count(counts_.passes);
  if (pass.backfilled) count(counts_.backfill_passes);
}

void Tally::CountRequest(const Request& request, const Owner& sender, Clock::time_point arrived) {
  const uint64_t microseconds = MicrosecondsSince(arrived);
  const auto count = [&](RequestStatistics& row, std::string_view name, uint32_t id) {
    if (row.count++ == 0) row.name = name;
    row.id = id;
    row.microseconds += microseconds;
  };
  const auto& [name, id] = kRequestTypes[request.index()];
  count(by_type_[request.index()], name, id);
  if (by_user_.size() < kMaxUsersCounted || by_user_.contains(sender.uid))
    count(by_user_[sender.uid], sender.user, sender.uid);
}

void Tally::FollowTrend(Cluster& cluster) {
  if (!trend_.IsDue(cluster.now())) return;
  TrendPoint sample = MeasureUse(cluster);
  sample.running = static_cast<double>(cluster.index().running);
  sample.pending = static_cast<double>(cluster.index().pending_tasks);
  trend_.Add(sample);
}

Statistics Tally::Read(const Cluster& cluster) const {
  Statistics statistics = counts_;
  statistics.now = cluster.now();
  statistics.pending = cluster.index().pending_tasks;
  statistics.running = cluster.index().running;
  for (const auto& [type, row] : by_type_) statistics.by_type.push_back(row);
  for (const auto& [uid, row] : by_user_) statistics.by_user.push_back(row);
  const Clock::time_point began = Clock::now();
  for (int i = 0; i < 1000; ++i) static_cast<void>(WallClockNow());
  statistics.clock_microseconds = MicrosecondsSince(began);
  return statistics;
}

void Tally::Reset(Time now) {
  counts_ = {.since = now, .backfilled_since_start = counts_.backfilled_since_start};
  by_type_.clear();
  by_user_.clear();
}

}  // namespace drover
