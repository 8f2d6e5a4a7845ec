#include "accounting/recorder.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>
#include <utility>

#include "accounting/capacity_recorder.h"
#include "accounting/events.h"
#include "accounting/known_jobs.h"
#include "accounting/moving.h"
#include "accounting/usage_series.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr const char* kPutJobsSql =
    "REPLACE INTO drover_jobs (row_id, cluster, id, attempt, blocked_by, array_id, task, uid, gid, "
    "user_name, name, account, qos, wckey, partitions, constraints, state, submit_ms, eligible_ms, "
    "start_ms, end_ms, suspend_ms, suspended_for_ms, limit_minutes, nodes, cpus, memory_mib, gpus, "
    "association, reservation, starter, het_leader, het_size, image)";
constexpr const char* kPutStepsSql =
    "REPLACE INTO drover_steps (job_row, step, cluster, state, start_ms, end_ms, cpu_ms, "
    "max_rss_kib, gpu_busy_percent, gpu_memory_mib, image)";

// Ids come round again if a controller's state is lost, so the time is a part of it.
struct JobKey {
  JobId id = JobId::kNone;
  uint32_t attempt = 0;
  Time submitted;
  auto operator<=>(const JobKey&) const = default;
};

JobKey KeyOf(const Job& job) { return {job.id, job.attempt, job.submit_time}; }

SqlValue TimeOrNull(Time time) { return IsSet(time) ? SqlValue(ToColumn(time)) : SqlValue(); }

int64_t EndColumn(JobState state, Time end_time) {
  return HasEnded(state) ? ToColumn(end_time) : kNotEnded;
}

Starter StarterOf(const Job& job) {
  if (!HasStarted(job)) return Starter::kNone;
  return job.started.backfilled ? Starter::kBackfill : Starter::kMain;
}

int64_t GpuCount(const Tres& tres) {
  uint64_t count = 0;
  for (const Gres& gres : tres.gres) count += gres.name == kGpu ? gres.count : 0;
  return static_cast<int64_t>(count);
}

// Reads the rows that it will replace all at once, and writes them in batches.
class JobWriter {
 public:
  explicit JobWriter(ClusterTables tables)
      : tables_(tables),
        jobs_(tables.database, kPutJobsSql),
        steps_(tables.database, kPutStepsSql) {}

  void Expect(JobId id, uint32_t attempt, bool replaced) {
    (replaced ? replaced_ : referred_to_)[attempt].insert(ToColumn(id));
  }

  Status ReadExpected() {
    for (auto& [attempt, ids] : replaced_) {
      RETURN_IF_ERROR(Read(attempt, ids, "image"));
      for (const int64_t id : ids) referred_to_[attempt].erase(id);
    }
    for (const auto& [attempt, ids] : referred_to_) RETURN_IF_ERROR(Read(attempt, ids, "NULL"));
    return {};
  }

  // The images of one attempt, in order. Returns whether it has given nodes back.
  Result<bool> WriteAttempt(const std::vector<const Job*>& images, Reason blocked_by) {
    const Job& last = *images.back();
    Row& row = rows_[KeyOf(last)];
    std::optional<Job> stored;
    if (row.id != 0) {
      RETURN_IF_ERROR(DecodeImage(row.image, stored.emplace()));
    } else {
      ASSIGN_OR_RETURN(row.id, NextRowId());
    }
    if (blocked_by != Reason::kNone) row.blocked_by = blocked_by;
    const Job* counted = stored ? &*stored : nullptr;
    for (const Job* job : images) {
      if (const Reason reason = BlockedBy(*job); reason != Reason::kNone) row.blocked_by = reason;
      // Of the images between, only those around a suspension say more than the last.
      if (job != &last && !IsSet(job->suspend_time)) continue;
      usage_.Replace(counted, *job);
      counted = job;
    }
    row.image = EncodeImage(last);
    RETURN_IF_ERROR(WriteJob(last, row));
    return stored && stored->state != JobState::kPending && !HasEnded(stored->state) &&
           HasEnded(last.state);
  }

  Status WriteWhole(const Job& job, Reason blocked_by) {
    RETURN_IF_ERROR(WriteAttempt({&job}, blocked_by));
    for (const Shared<Step>& step : job.steps)
      RETURN_IF_ERROR(WriteStep(rows_[KeyOf(job)].id, *step));
    return {};
  }

  // It belongs to the latest job of that id. One whose job has been purged is dropped too.
  Status WriteStep(const HistoryChanges::StepChange& change) {
    auto row = rows_.upper_bound({change.job, change.attempt, Time::max()});
    if (row == rows_.begin()) return {};
    --row;
    if (row->first.id != change.job || row->first.attempt != change.attempt) return {};
    return WriteStep(row->second.id, *change.step);
  }

  Status WriteStep(int64_t job_row, const Step& step) {
    return steps_.Add({job_row, ToColumn(step.id), tables_.cluster, ToColumn(step.state),
                       ToColumn(step.start_time), EndColumn(step.state, step.end_time),
                       (step.usage.user_cpu + step.usage.system_cpu).count(),
                       static_cast<int64_t>(step.usage.resident_bytes.max >> 10),
                       static_cast<int64_t>(step.usage.gpu_busy_percent.total),
                       static_cast<int64_t>(step.usage.gpu_memory_bytes.total >> 20),
                       SqlBlob{EncodeImage(step)}});
  }

  Status Finish() {
    RETURN_IF_ERROR(jobs_.Flush());
    RETURN_IF_ERROR(steps_.Flush());
    RETURN_IF_ERROR(usage_.Write(tables_));
    if (!last_row_id_) return {};
    return tables_.database.Run("UPDATE drover_counters SET last_id = ? WHERE name = 'jobs'",
                                {*last_row_id_});
  }

 private:
  struct Row {
    int64_t id = 0;
    Reason blocked_by = Reason::kNone;
    std::string image;
  };

  Status Read(uint32_t attempt, const std::set<int64_t>& ids, std::string_view image) {
    return tables_.database.RunForKeys(
        fmt::format("SELECT id, submit_ms, row_id, blocked_by, {} FROM drover_jobs {} "
                    "WHERE cluster = ? AND attempt = ? AND id",
                    image, tables_.database.UsingIndex("jobs_by_id")),
        {tables_.cluster, attempt}, {ids.begin(), ids.end()}, "", [&](const SqlRow& row) {
          rows_[{static_cast<JobId>(row.Integer(0)), attempt, Time(Duration(row.Integer(1)))}] = {
              row.Integer(2), static_cast<Reason>(row.Integer(3)), std::string(row.Bytes(4))};
          return true;
        });
  }

  // None is used twice, not even after a purge.
  Result<int64_t> NextRowId() {
    if (!last_row_id_) {
      ASSIGN_OR_RETURN(
          last_row_id_,
          tables_.database.ReadInteger("SELECT last_id FROM drover_counters WHERE name = 'jobs'"));
    }
    return ++*last_row_id_;
  }

  Status WriteJob(const Job& job, const Row& row) {
    const JobRequest& request = *job.request;
    const Tres allocated = Allocated(job);
    int64_t task = IsArray(job) ? kSharedTask : 0;
    if (job.array.single && !job.array.tasks.empty()) task = job.array.tasks.front();
    const int64_t limit_minutes =
        job.time_limit >= kUnlimited
            ? kNoLimit
            : std::chrono::ceil<std::chrono::minutes>(job.time_limit).count();
    return jobs_.Add(
        {row.id,
         tables_.cluster,
         ToColumn(job.id),
         job.attempt,
         ToColumn(row.blocked_by),
         IsArray(job) ? SqlValue(ToColumn(job.array.id)) : SqlValue(),
         task,
         job.owner.uid,
         job.owner.gid,
         job.owner.user,
         ToLower(request.name),
         ToLower(request.account),
         ToLower(request.qos),
         ToLower(request.wckey),
         ToLower(PartitionText(job)),
         ToLower(request.resources.constraint),
         ToColumn(job.state),
         ToColumn(job.submit_time),
         TimeOrNull(job.eligible_time),
         TimeOrNull(HasStarted(job) ? job.start_time : Time()),
         EndColumn(job.state, job.end_time),
         TimeOrNull(job.suspend_time),
         job.suspended_for.count(),
         limit_minutes,
         allocated.nodes,
         allocated.cpus,
         static_cast<int64_t>(allocated.memory_mib),
         GpuCount(allocated),
         Number(job.association),
         job.started.reservation,
         ToColumn(StarterOf(job)),
         job.het.leader == JobId::kNone ? SqlValue() : SqlValue(ToColumn(job.het.leader)),
         job.het.size,
         SqlBlob{row.image}});
  }

  ClusterTables tables_;
  std::map<uint32_t, std::set<int64_t>> replaced_;  // Ids by attempt, as is the next.
  std::map<uint32_t, std::set<int64_t>> referred_to_;
  std::map<JobKey, Row> rows_;
  std::optional<int64_t> last_row_id_;
  RowWriter jobs_;
  RowWriter steps_;
  UsageWriter usage_;
};

Status WriteJobs(ClusterTables tables, const HistoryChanges& changes) {
  JobWriter writer(tables);
  for (const auto& whole : changes.whole_jobs)
    writer.Expect(whole.job->id, whole.job->attempt, true);
  std::map<JobKey, std::vector<const Job*>> attempts;
  for (const Shared<Job>& job : changes.jobs) {
    attempts[KeyOf(*job)].push_back(job.get());
    writer.Expect(job->id, job->attempt, true);
  }
  std::map<RunKey, const HistoryChanges::StepChange*> steps;
  for (const HistoryChanges::StepChange& change : changes.steps) {
    steps[{change.job, change.attempt, change.step->id}] = &change;
    writer.Expect(change.job, change.attempt, false);
  }
  RETURN_IF_ERROR(writer.ReadExpected());
  for (const auto& [job, blocked_by] : changes.whole_jobs)
    RETURN_IF_ERROR(writer.WriteWhole(*job, blocked_by));
  std::vector<const Job*> ended;
  for (const auto& [key, images] : attempts) {
    ASSIGN_OR_RETURN(const bool released, writer.WriteAttempt(images, Reason::kNone));
    if (released) ended.push_back(images.back());
  }
  for (const auto& [key, change] : steps) RETURN_IF_ERROR(writer.WriteStep(*change));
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
