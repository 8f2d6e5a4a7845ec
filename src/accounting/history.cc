#include "accounting/history.h"

#include <algorithm>
#include <utility>

#include "accounting/events.h"
#include "accounting/page_reader.h"
#include "accounting/recorder.h"
#include "accounting/schema.h"
#include "accounting/usage_report.h"
#include "model/limits.h"

namespace drover {
namespace {

using Access = Database::Access;

constexpr const char* kFindClusterSql = "SELECT id FROM drover_clusters WHERE name = ?";
constexpr size_t kMaxImportedJobs = 100'000;

Result<uint64_t> ReadPosition(ClusterTables tables) {
  ASSIGN_OR_RETURN(const int64_t reached,
                   tables.database.ReadInteger("SELECT reached FROM drover_clusters WHERE id = ?",
                                               {tables.cluster}));
  return static_cast<uint64_t>(reached);
}

Status WritePosition(ClusterTables tables, uint64_t position) {
  return tables.database.Run("UPDATE drover_clusters SET reached = ? WHERE id = ?",
                             {static_cast<int64_t>(position), tables.cluster});
}

Result<PastJob> ToPastJob(const SqlRow& row) {
  const int64_t start = row.Integer(4) == kNotEnded ? 0 : row.Integer(4);
  PastJob past = {.id = static_cast<JobId>(row.Integer(0)),
                  .array_id = static_cast<JobId>(row.Integer(1)),
                  .state = static_cast<JobState>(row.Integer(3)),
                  .start_time = Time(Duration(start))};
  if (row.Integer(2) == kSharedTask) {
    Job job;
    RETURN_IF_ERROR(DecodeImage(row.Bytes(5), job));
    past.tasks = std::move(job.array.tasks);
  } else if (past.array_id != JobId::kNone) {
    past.tasks.Insert(static_cast<uint32_t>(row.Integer(2)));
  }
  return past;
}

Result<std::vector<PastJob>> ReadPast(ClusterTables tables, JobId id) {
  Database& database = tables.database;
  // An array that had this id before is not meant.
  ASSIGN_OR_RETURN(const int64_t since,
                   database.ReadInteger("SELECT MAX(submit_ms) FROM drover_jobs "
                                        "WHERE cluster = ? AND id = ? AND attempt = 0",
                                        {tables.cluster, ToColumn(id)}));
  std::vector<PastJob> found;
  const auto read = [&](const SqlRow& row) -> Result<bool> {
    ASSIGN_OR_RETURN(found.emplace_back(), ToPastJob(row));
    return true;
  };
  for (const auto& [index, match] :
       {std::pair{"jobs_by_id", "id = ?"}, {"jobs_by_task", "array_id = ? AND id != array_id"}}) {
    RETURN_IF_ERROR(
        database.Run(fmt::format("SELECT id, array_id, task, state, COALESCE(start_ms, end_ms), "
                                 "CASE task WHEN {} THEN image END FROM drover_jobs jobs {} "
                                 "WHERE cluster = ? AND {} AND submit_ms >= ? "
                                 "AND NOT EXISTS (SELECT 1 FROM drover_jobs later WHERE {})",
                                 kSharedTask, database.UsingIndex(index), match, kLaterRow),
                     {tables.cluster, ToColumn(id), since}, read));
  }
  return found;
}

Status CheckImported(const Job& job) {
  constexpr Time kFarOff(std::chrono::hours(24 * 365 * 1000));
  const auto refuse = [&](std::string_view why) { return Fail("job {} {}", job.id, why); };
  if (job.id == JobId::kNone || Number(job.id) > INT64_MAX) return refuse("has no valid id");
  if (!HasEnded(job.state)) return refuse("has not ended");
  if (job.het.size > kMaxTasks) return refuse("has too many components");
  if (!job.array.tasks.IsWellFormed() || (IsArray(job) && job.array.tasks.empty()))
    return refuse("has no valid list of tasks");
  if (job.submit_time <= Time() || job.end_time <= Time() ||
      (HasStarted(job) && job.start_time <= Time()))
    return refuse("lacks the time of its submission, start or end");
  for (const Time time :
       {job.submit_time, job.eligible_time, job.start_time, job.end_time, job.suspend_time}) {
    if (time < Time() || time > kFarOff) return refuse("has a time that is out of range");
  }
  if (job.suspended_for < Duration() ||
      job.suspended_for > std::max(job.end_time - job.start_time, Duration()))
    return refuse("was suspended for longer than it lasted");
  return {};
}

}  // namespace

Result<std::unique_ptr<History>> History::Open(const std::string& path) {
  ASSIGN_OR_RETURN(std::shared_ptr<Database> database, OpenStore(path, SchemaPart::kHistory));
  // The log has the same facts.
  RETURN_IF_ERROR(database->SyncCommits(false));
  return std::make_unique<History>(std::move(database), "");
}

Status History::With(Access access, const std::function<Status(ClusterTables)>& body) const {
  return database_->InTransaction(access, [&]() -> Status {
    // Writers of all processes take turns at this row, before they read anything.
    if (access == Access::kWrite && database_->dialect() == Database::Dialect::kMysql) {
      RETURN_IF_ERROR(
          database_->ReadInteger("SELECT 1 FROM drover_counters WHERE name = 'jobs' FOR UPDATE"));
    }
    ASSIGN_OR_RETURN(int64_t id, database_->ReadInteger(kFindClusterSql, {KeyColumn(cluster_)}));
    if (id == 0 && access == Access::kWrite) {
      RETURN_IF_ERROR(database_->Run(
          "INSERT INTO drover_clusters (name, reached, usage_from_s) VALUES (?, 0, 0)",
          {KeyColumn(cluster_)}));
      id = database_->last_key();
    }
    return body({*database_, id});
  });
}

Result<uint64_t> History::Position() {
  uint64_t position = 0;
  RETURN_IF_ERROR(With(Access::kRead, [&](ClusterTables tables) -> Status {
    ASSIGN_OR_RETURN(position, ReadPosition(tables));
    return {};
  }));
  return position;
}

Status History::Record(const HistoryChanges& changes) {
  return With(Access::kWrite, [&](ClusterTables tables) -> Status {
    RETURN_IF_ERROR(WriteChanges(tables, changes));
    return WritePosition(tables, changes.log_index);
  });
}

// A synced commit takes all earlier ones with it and, unlike a checkpoint, waits for no reader.
Status History::Sync() {
  RETURN_IF_ERROR(database_->SyncCommits(true));
  Status status = database_->InTransaction(Access::kWrite, [&] {
    return database_->Run("UPDATE drover_counters SET last_id = last_id + 1 WHERE name = 'syncs'");
  });
  RETURN_IF_ERROR(database_->SyncCommits(false));
  return status;
}

Status History::Advance(uint64_t from, uint64_t to, const std::vector<HistoryChanges>& changes) {
  return With(Access::kWrite, [&](ClusterTables tables) -> Status {
    ASSIGN_OR_RETURN(const uint64_t position, ReadPosition(tables));
    if (position == to) return {};
    if (position != from) return Fail(ErrorCode::kBusy, "the database has been replaced");
    for (const HistoryChanges& part : changes) RETURN_IF_ERROR(WriteChanges(tables, part));
    return WritePosition(tables, to);
  });
}

Result<ImportOutcome> History::Import(const std::vector<Shared<Job>>& jobs) {
  if (jobs.size() > kMaxImportedJobs)
    return Fail("at most {} jobs can be imported at a time", kMaxImportedJobs);
  for (const Shared<Job>& job : jobs) RETURN_IF_ERROR(CheckImported(*job));
  // No log has these.
  RETURN_IF_ERROR(database_->SyncCommits(true));
  uint64_t added = 0;
  const Status status = With(Access::kWrite, [&](ClusterTables tables) -> Status {
    ASSIGN_OR_RETURN(added, AddUnknownJobs(tables, jobs));
    return {};
  });
  // In slurmdbd's store, which names its clusters, every commit stays synced.
  RETURN_IF_ERROR(database_->SyncCommits(!cluster_.empty()));
  RETURN_IF_ERROR(status);
  return ImportOutcome{added, jobs.size() - added};
}

Status History::Query(const HistoryQuery& query, Time now, HistoryCursor& cursor,
                      const TakeStoredRow& take) const {
  return With(Access::kRead,
              [&](ClusterTables tables) { return ReadPage(tables, query, now, cursor, take); });
}

Result<std::vector<HistoryRow>> History::Query(const HistoryQuery& query, Time now,
                                               HistoryCursor& cursor) const {
  std::vector<HistoryRow> page;
  RETURN_IF_ERROR(Query(query, now, cursor, [&](const StoredRow& row) {
    return DecodeRow(row.encoded, page.emplace_back());
  }));
  return page;
}

Result<std::vector<PastJob>> History::FindPast(JobId id) const {
  std::vector<PastJob> found;
  RETURN_IF_ERROR(With(Access::kRead, [&](ClusterTables tables) -> Status {
    ASSIGN_OR_RETURN(found, ReadPast(tables, id));
    return {};
  }));
  return found;
}

Status History::ForEachUnfinished(const std::function<void(const Job&)>& visit) const {
  return With(Access::kRead, [&](ClusterTables tables) {
    return tables.database.Run("SELECT image FROM drover_jobs WHERE cluster = ? AND end_ms = ?",
                               {tables.cluster, kNotEnded}, [&](const SqlRow& row) -> Result<bool> {
                                 Job job;
                                 RETURN_IF_ERROR(DecodeImage(row.Bytes(0), job));
                                 visit(job);
                                 return true;
                               });
  });
}

Result<UsageReport> History::Report(const ReportUsage& request,
                                    const ReportContext& context) const {
  UsageReport report;
  RETURN_IF_ERROR(With(Access::kRead, [&](ClusterTables tables) -> Status {
    ASSIGN_OR_RETURN(report, MakeReport(tables, request, context));
    return {};
  }));
  return report;
}

Result<std::vector<ClusterEvent>> History::Events(const ListEvents& request,
                                                  const std::vector<std::string>& tracked_gres,
                                                  EventCursor& cursor) const {
  std::vector<ClusterEvent> events;
  RETURN_IF_ERROR(With(Access::kRead, [&](ClusterTables tables) -> Status {
    ASSIGN_OR_RETURN(events, ReadEvents(tables, request, tracked_gres, cursor));
    return {};
  }));
  return events;
}

}  // namespace drover
