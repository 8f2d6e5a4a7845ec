#include "accounting/recorder.h"

#include <algorithm>
#include <utility>

#include "accounting/capacity_recorder.h"
#include "accounting/events.h"
#include "accounting/job_writer.h"
#include "accounting/known_jobs.h"
#include "accounting/moving.h"

namespace drover {
namespace {

// The last of the changes to each step, in order of their keys.
std::vector<const HistoryChanges::StepChange*> LastStepChanges(const HistoryChanges& changes) {
  const auto key_of = [](const HistoryChanges::StepChange* change) {
    return RunKey{change->job, change->attempt, change->step->id};
  };
  std::vector<const HistoryChanges::StepChange*> steps;
  steps.reserve(changes.steps.size());
  for (auto change = changes.steps.rbegin(); change != changes.steps.rend(); ++change)
    steps.push_back(&*change);
  std::ranges::stable_sort(steps, {}, key_of);
  steps.erase(std::ranges::unique(steps, {}, key_of).begin(), steps.end());
  return steps;
}

Status WriteJobs(ClusterTables tables, const HistoryChanges& changes) {
  if (changes.whole_jobs.empty() && changes.jobs.empty() && changes.steps.empty()) return {};
  JobWriter writer(tables);
  for (const auto& whole : changes.whole_jobs) writer.Expect(whole.job->id, whole.job->attempt);
  std::vector<std::pair<JobKey, const Job*>> jobs;
  jobs.reserve(changes.jobs.size());
  for (const Shared<Job>& job : changes.jobs) {
    jobs.emplace_back(KeyOf(*job), job.get());
    writer.Expect(job->id, job->attempt);
  }
  std::ranges::stable_sort(jobs, {}, &std::pair<JobKey, const Job*>::first);
  const std::vector<const HistoryChanges::StepChange*> steps = LastStepChanges(changes);
  for (const auto* change : steps) writer.ExpectStepOf(change->job, change->attempt);
  RETURN_IF_ERROR(writer.ReadExpected());

  for (const auto& [job, blocked_by] : changes.whole_jobs)
    RETURN_IF_ERROR(writer.WriteWhole(*job, blocked_by));
  std::vector<const Job*> images;
  std::vector<const Job*> ended;
  for (size_t i = 0; i < jobs.size(); ++i) {
    images.push_back(jobs[i].second);
    if (i + 1 < jobs.size() && jobs[i + 1].first == jobs[i].first) continue;
    ASSIGN_OR_RETURN(const bool released, writer.WriteAttempt(images));
    if (released) ended.push_back(images.back());
    images.clear();
  }
  for (const auto* change : steps) RETURN_IF_ERROR(writer.WriteStep(*change));
  RETURN_IF_ERROR(writer.Finish());
  return NoteEnds(tables, ended);
}

// When it ended is not known, so it is charged for no more than is certain.
Status Abandon(ClusterTables tables, int64_t row_id, HistoryChanges& ends) {
  Job job;
  const Status status = tables.database.Run("SELECT image FROM drover_jobs WHERE row_id = ?",
                                            {row_id}, [&](const SqlRow& row) -> Result<bool> {
                                              RETURN_IF_ERROR(DecodeImage(row.Bytes(0), job));
                                              return false;
                                            });
  RETURN_IF_ERROR(status);
  job.end_time = std::max({job.submit_time, job.start_time, job.suspend_time});
  job.state = JobState::kCancelled;
  job.detail = "its end was never recorded";
  for (NodeShare& share : job.allocation) share.released = true;
  const Status ran =
      tables.database.Run("SELECT image FROM drover_steps WHERE job_row = ? AND end_ms = ?",
                          {row_id, kNotEnded}, [&](const SqlRow& row) -> Result<bool> {
                            Step step;
                            RETURN_IF_ERROR(DecodeImage(row.Bytes(0), step));
                            step.state = JobState::kCancelled;
                            step.end_time = step.start_time;
                            job.steps.push_back(Share(std::move(step)));
                            return true;
                          });
  RETURN_IF_ERROR(ran);
  ends.whole_jobs.push_back({Share(std::move(job))});
  return {};
}

Status CallRoll(ClusterTables tables, const HistoryChanges& changes) {
  std::vector<JobId> present = changes.roll_call->items;
  // These may have come after it.
  for (const Shared<Job>& job : changes.jobs) present.push_back(job->id);
  std::ranges::sort(present);
  std::vector<int64_t> lost;
  RETURN_IF_ERROR(tables.database.Run(
      fmt::format("SELECT row_id, id, EXISTS (SELECT 1 FROM drover_jobs later WHERE {}) "
                  "FROM drover_jobs jobs WHERE cluster = ? AND end_ms = ?",
                  kLaterRow),
      {tables.cluster, kNotEnded}, [&](const SqlRow& row) {
        if (row.Integer(2) != 0 ||
            !std::ranges::binary_search(present, static_cast<JobId>(row.Integer(1))))
          lost.push_back(row.Integer(0));
        return true;
      }));
  for (const int64_t row : lost) {
    HistoryChanges end;
    RETURN_IF_ERROR(Abandon(tables, row, end));
    RETURN_IF_ERROR(WriteJobs(tables, end));
    RETURN_IF_ERROR(NoteEnds(tables, {end.whole_jobs.front().job.get()}));
  }
  return {};
}

}  // namespace

Status WriteChanges(ClusterTables tables, const HistoryChanges& changes) {
  RETURN_IF_ERROR(WritePlainRows(tables, changes.plain_rows));
  RETURN_IF_ERROR(WriteJobs(tables, changes));
  if (changes.roll_call) RETURN_IF_ERROR(CallRoll(tables, changes));
  RETURN_IF_ERROR(WriteNodes(tables, changes.nodes));
  RETURN_IF_ERROR(WriteEvents(tables, changes.nodes));
  for (const HistoryChanges::ReservationChange& change : changes.reservations)
    RETURN_IF_ERROR(WriteReservation(tables, change));
  return {};
}

Result<uint64_t> AddUnknownJobs(ClusterTables tables, const std::vector<Shared<Job>>& jobs) {
  ASSIGN_OR_RETURN(KnownJobs known, KnownJobs::Read(tables, jobs));
  JobWriter writer(tables);
  uint64_t added = 0;
  for (const Shared<Job>& job : jobs) {
    if (known.Has(*job)) continue;
    RETURN_IF_ERROR(known.Add(*job));
    // When it was suspended is not known, and this has the time taken off its end.
    Job placed = *job;
    if (!IsSet(placed.suspend_time) && placed.suspended_for > Duration())
      placed.suspend_time = placed.end_time;
    RETURN_IF_ERROR(writer.WriteWhole(placed, Reason::kNone));
    ++added;
  }
  RETURN_IF_ERROR(writer.Finish());
  return added;
}

}  // namespace drover
