#include "accounting/known_jobs.h"

#include <algorithm>

namespace drover {
namespace {

int64_t Second(int64_t milliseconds) { return milliseconds / 1000; }

}  // namespace

Result<KnownJobs> KnownJobs::Read(ClusterTables tables, const std::vector<Shared<Job>>& jobs) {
  KnownJobs known(tables);
  std::vector<int64_t> ids;
  ids.reserve(jobs.size());
  for (const Shared<Job>& job : jobs) ids.push_back(ToColumn(job->id));
  for (const std::string& table : {"drover_jobs " + tables.database.UsingIndex("jobs_by_id"),
                                   std::string("drover_imported")}) {
    RETURN_IF_ERROR(tables.database.RunForKeys(
        fmt::format("SELECT id, submit_ms, attempt, end_ms FROM {} WHERE cluster = ? AND id",
                    table),
        {tables.cluster}, ids, "", [&](const SqlRow& row) {
          known.runs_.emplace(std::pair(row.Integer(0), Second(row.Integer(1))),
                              Run{row.Integer(2), Second(row.Integer(3))});
          return true;
        }));
  }
  return known;
}

bool KnownJobs::Has(const Job& job) const {
  const auto [first, last] = runs_.equal_range({ToColumn(job.id), UnixSeconds(job.submit_time)});
  return std::any_of(first, last, [&](const auto& entry) {
    return entry.second.attempt == job.attempt || entry.second.end_s == UnixSeconds(job.end_time);
  });
}

Status KnownJobs::Add(const Job& job) {
  runs_.emplace(std::pair(ToColumn(job.id), UnixSeconds(job.submit_time)),
                Run{job.attempt, UnixSeconds(job.end_time)});
  return tables_.database.Run(
      "INSERT INTO drover_imported (cluster, id, submit_ms, end_ms, attempt) VALUES (?, ?, ?, ?, "
      "?)",
      {tables_.cluster, ToColumn(job.id), ToColumn(job.submit_time), ToColumn(job.end_time),
       int64_t{job.attempt}});
}

}  // namespace drover
