#include "accounting/job_writer.h"

#include <algorithm>
#include <array>
#include <iterator>
#include <utility>

#include "accounting/usage_series.h"
#include "base/text.h"

namespace drover {
namespace {

// Those of `jobs` that are in an index, and the others. WriteJob() has them in this order.
constexpr std::string_view kIndexedColumns =
    "row_id,row_block,cluster,id,attempt,submit_ms,array_id,task,uid,end_ms";
constexpr std::string_view kPlainColumns =
    "blocked_by,gid,user_name,name,account,qos,wckey,partitions,constraints,state,eligible_ms,"
    "start_ms,suspend_ms,suspended_for_ms,limit_minutes,nodes,cpus,association,reservation,"
    "starter,het_leader,het_size,image";

std::string IntoJobs(std::string_view verb) {
  return fmt::format("{} INTO drover_jobs ({},{})", verb, kIndexedColumns, kPlainColumns);
}

SqlValue TimeOrNull(Time time) { return IsSet(time) ? SqlValue(ToColumn(time)) : SqlValue(); }
SqlValue IdOrNull(JobId id) { return id == JobId::kNone ? SqlValue() : SqlValue(ToColumn(id)); }

int64_t EndColumn(JobState state, Time end_time) {
  return HasEnded(state) ? ToColumn(end_time) : kNotEnded;
}

int64_t TaskColumn(const Job& job) {
  if (job.array.single && !job.array.tasks.empty()) return job.array.tasks.front();
  return IsArray(job) ? kSharedTask : 0;
}

int64_t LimitColumn(const Job& job) {
  if (job.time_limit >= kUnlimited) return kNoLimit;
  return std::chrono::ceil<std::chrono::minutes>(job.time_limit).count();
}

Starter StarterOf(const Job& job) {
  if (!HasStarted(job)) return Starter::kNone;
  return job.started.backfilled ? Starter::kBackfill : Starter::kMain;
}

// Sorts `ids`, and leaves of each that is at most `highest` one.
void KeepDistinctUpTo(int64_t highest, std::vector<int64_t>& ids) {
  std::erase_if(ids, [&](int64_t id) { return id > highest; });
  std::ranges::sort(ids);
  ids.erase(std::ranges::unique(ids).begin(), ids.end());
}

}  // namespace

JobWriter::JobWriter(ClusterTables tables)
    : tables_(tables),
      whole_rows_(tables.database, IntoJobs("REPLACE")),
      changed_rows_(tables.database, IntoJobs("INSERT"),
                    tables.database.OrUpdating("row_id", kPlainColumns)),
      ended_rows_(tables.database, IntoJobs("INSERT"),
                  tables.database.OrUpdating("row_id", fmt::format("end_ms,{}", kPlainColumns))),
      steps_(tables.database,
             "REPLACE INTO drover_steps (job_row, step, cluster, start_ms, end_ms, image)") {}

Status JobWriter::ReadExpected() {
  // New jobs mostly have higher ids, and need no looking up.
  ASSIGN_OR_RETURN(const int64_t highest,
                   tables_.database.ReadInteger("SELECT MAX(id) FROM drover_jobs WHERE cluster = ?",
                                                {tables_.cluster}));
  for (auto& [attempt, ids] : replaced_) {
    KeepDistinctUpTo(highest, ids);
    RETURN_IF_ERROR(Read(attempt, ids, "image"));
  }
  for (auto& [attempt, ids] : referred_to_) {
    KeepDistinctUpTo(highest, ids);
    std::vector<int64_t> unread;
    std::ranges::set_difference(ids, replaced_[attempt], std::back_inserter(unread));
    RETURN_IF_ERROR(Read(attempt, unread, "NULL"));
  }
  return {};
}

Status JobWriter::Read(uint32_t attempt, const std::vector<int64_t>& ids, std::string_view image) {
  return tables_.database.RunForKeys(
      fmt::format("SELECT id, submit_ms, row_id, blocked_by, {} FROM drover_jobs {} "
                  "WHERE cluster = ? AND attempt = ? AND id",
                  image, tables_.database.UsingIndex("jobs_by_id")),
      {tables_.cluster, attempt}, ids, "", [&](const SqlRow& row) {
        rows_[{static_cast<JobId>(row.Integer(0)), attempt, Time(Duration(row.Integer(1)))}] = {
            row.Integer(2), static_cast<Reason>(row.Integer(3)), std::string(row.Bytes(4))};
        return true;
      });
}

Result<bool> JobWriter::WriteAttempt(std::span<const Job* const> images, Reason blocked_by) {
  const Job& last = *images.back();
  Row& row = rows_[KeyOf(last)];
  // The two might be in different batches, which keep no order between them.
  if (std::exchange(row.written, true)) RETURN_IF_ERROR(FlushJobs());
  const Job* const stored = row.id != 0 ? &stored_ : nullptr;
  if (stored != nullptr) {
    RETURN_IF_ERROR(DecodeImage(row.image, stored_));
  } else {
    ASSIGN_OR_RETURN(row.id, NextRowId());
  }
  if (blocked_by != Reason::kNone) row.blocked_by = blocked_by;
  const Job* counted = stored;
  for (const Job* const& job : images) {
    if (const Reason reason = BlockedBy(*job); reason != Reason::kNone) row.blocked_by = reason;
    // Of the images between, only those around a suspension say more than the last.
    if (&job != &images.back() && !IsSet(job->suspend_time)) continue;
    usage_.Replace(counted, *job);
    counted = job;
  }
  row.image = EncodeImage(last);
  RETURN_IF_ERROR(WriteJob(WriterFor(stored, last), last, row));
  return stored != nullptr && stored->state != JobState::kPending && !HasEnded(stored->state) &&
         HasEnded(last.state);
}

Status JobWriter::WriteWhole(const Job& job, Reason blocked_by) {
  RETURN_IF_ERROR(WriteAttempt(std::array{&job}, blocked_by));
  for (const Shared<Step>& step : job.steps)
    RETURN_IF_ERROR(WriteStep(rows_[KeyOf(job)].id, *step));
  return {};
}

Status JobWriter::WriteStep(const HistoryChanges::StepChange& change) {
  auto row = rows_.upper_bound({change.job, change.attempt, Time::max()});
  if (row == rows_.begin()) return {};
  --row;
  if (row->first.id != change.job || row->first.attempt != change.attempt) return {};
  return WriteStep(row->second.id, *change.step);
}

Status JobWriter::WriteStep(int64_t job_row, const Step& step) {
  return steps_.Add({job_row, ToColumn(step.id), tables_.cluster, ToColumn(step.start_time),
                     EndColumn(step.state, step.end_time), SqlBlob{EncodeImage(step)}});
}

Status JobWriter::FlushJobs() {
  for (RowWriter* writer : {&changed_rows_, &ended_rows_, &whole_rows_})
    RETURN_IF_ERROR(writer->Flush());
  return {};
}

Status JobWriter::Finish() {
  RETURN_IF_ERROR(FlushJobs());
  RETURN_IF_ERROR(steps_.Flush());
  RETURN_IF_ERROR(WriteUsage(tables_, usage_));
  if (!last_row_id_) return {};
  return tables_.database.Run("UPDATE drover_counters SET last_id = ? WHERE name = 'jobs'",
                              {*last_row_id_});
}

// None is used twice, not even after a purge.
Result<int64_t> JobWriter::NextRowId() {
  if (!last_row_id_) {
    ASSIGN_OR_RETURN(last_row_id_, tables_.database.ReadInteger(
                                       "SELECT last_id FROM drover_counters WHERE name = 'jobs'"));
  }
  return ++*last_row_id_;
}

RowWriter& JobWriter::WriterFor(const Job* stored, const Job& job) {
  if (stored == nullptr || stored->array.id != job.array.id ||
      TaskColumn(*stored) != TaskColumn(job) || stored->owner.uid != job.owner.uid)
    return whole_rows_;
  return EndColumn(stored->state, stored->end_time) == EndColumn(job.state, job.end_time)
             ? changed_rows_
             : ended_rows_;
}

Status JobWriter::WriteJob(RowWriter& writer, const Job& job, const Row& row) const {
  const JobRequest& request = *job.request;
  int64_t cpus = 0;
  for (const NodeShare& share : job.allocation) cpus += share.cpus;
  return writer.Add({row.id,
                     row.id / kRowsInBlock,
                     tables_.cluster,
                     ToColumn(job.id),
                     job.attempt,
                     ToColumn(job.submit_time),
                     IdOrNull(job.array.id),
                     TaskColumn(job),
                     job.owner.uid,
                     EndColumn(job.state, job.end_time),
                     ToColumn(row.blocked_by),
                     job.owner.gid,
                     job.owner.user,
                     ToLower(request.name),
                     ToLower(request.account),
                     ToLower(request.qos),
                     ToLower(request.wckey),
                     ToLower(PartitionText(job)),
                     ToLower(request.resources.constraint),
                     ToColumn(job.state),
                     TimeOrNull(job.eligible_time),
                     TimeOrNull(HasStarted(job) ? job.start_time : Time()),
                     TimeOrNull(job.suspend_time),
                     job.suspended_for.count(),
                     LimitColumn(job),
                     std::ssize(job.allocation),
                     cpus,
                     Number(job.association),
                     job.started.reservation,
                     ToColumn(StarterOf(job)),
                     IdOrNull(job.het.leader),
                     job.het.size,
                     SqlBlob{row.image}});
}

}  // namespace drover
