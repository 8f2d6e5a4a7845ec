#include "controller/meters.h"

#include <algorithm>
#include <map>
#include <tuple>
#include <utility>

#include "core/queries.h"
#include "model/federated_job.h"

namespace drover {
namespace {

Histogram HistogramUpTo(std::vector<double> bounds) {
  std::vector<uint64_t> counts(bounds.size() + 1);
  return {std::move(bounds), std::move(counts)};
}

uint64_t JobsInRecord(const Job& job) { return IsArray(job) ? job.array.tasks.size() : 1; }

uint64_t MeteredGpus(const Tres& tres) {
  uint64_t count = 0;
  for (const Gres& gres : tres.gres) count += gres.name == kGpu ? gres.count : 0;
  return count;
}

}  // namespace

Histogram LatencyHistogram() {
  return HistogramUpTo({0.0001, 0.00025, 0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                        0.5, 1, 2.5, 10});
}

void Observe(Histogram& histogram, std::chrono::duration<double> value) {
  const auto bound = std::ranges::lower_bound(histogram.bounds, value.count());
  ++histogram.counts[bound - histogram.bounds.begin()];
  histogram.sum += value.count();
}

Meters::Meters()
    : totals_{.waits = HistogramUpTo(
                  {0.1, 1, 10, 60, 300, 900, 3600, 14'400, 43'200, 86'400, 259'200, 604'800}),
              .passes = LatencyHistogram()} {
  // A counter that appears only with its first count would lose that one in rate().
  for (const JobState state :
       {JobState::kCompleted, JobState::kCancelled, JobState::kFailed, JobState::kTimeout,
        JobState::kNodeFail, JobState::kOutOfMemory, JobState::kPreempted, JobState::kDeadline}) {
    totals_.ended.push_back({state});
  }
}

void Meters::CountJobs(const Effects& effects) {
  for (const Entry& entry : effects.batch.entries) {
    if (const auto* submitted = std::get_if<JobSubmitted>(&entry.event))
      totals_.submitted += JobsInRecord(submitted->record->job);
  }
  for (const Changes::OfJob& change : effects.changes.jobs) {
    if (!change.before || !change.after) continue;
    const Job& before = change.before->job;
    const Job& job = change.after->job;
    if (IsAway(job) || IsOffered(job)) continue;
    if (!HasEnded(before.state) && HasEnded(job.state)) {
      const auto count = std::ranges::find(totals_.ended, job.state, &EndCount::state);
      if (count != totals_.ended.end()) count->jobs += JobsInRecord(job);
    }
    if (HasStarted(before) || !HasStarted(job)) continue;
    ++totals_.started;
    if (job.started.backfilled) ++totals_.backfilled;
    const Time since = std::max(job.eligible_time, job.submit_time);
    Observe(totals_.waits, std::max(job.start_time - since, Duration()));
  }
}

std::vector<JobCensus> CountUnfinishedJobs(const JobTable& jobs, const WaitView& waits) {
  std::map<std::tuple<std::string, JobState, Reason>, JobCensus> groups;
  jobs.ForEachByUser([&](const Shared<JobRecord>& record) {
    const Job& job = record->job;
    if (IsFinished(job) || IsAway(job)) return;
    const bool pending = job.state == JobState::kPending;
    JobCensus& group = groups[{PartitionText(job), ShownState(job),
                               pending ? waits.ReasonOf(job) : Reason::kNone}];
    const uint64_t count = JobsInRecord(job);
    const Tres held = pending ? Tres() : Allocated(job);
    const Tres& tres = pending ? job.requested : held;
    group.jobs += count;
    group.cpus += count * tres.cpus;
    group.gpus += count * MeteredGpus(tres);
    group.memory_mib += count * tres.memory_mib;
    if (pending && IsSet(job.eligible_time))
      group.longest_wait = std::max(group.longest_wait, waits.now - job.eligible_time);
  });
  std::vector<JobCensus> census;
  for (auto& [key, group] : groups) {
    std::tie(group.partition, group.state, group.reason) = key;
    census.push_back(std::move(group));
  }
  return census;
}

}  // namespace drover
