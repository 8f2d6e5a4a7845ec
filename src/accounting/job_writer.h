// Writes the rows of jobs and steps, and the usage that follows from them, in one transaction. It
// reads the rows that it will replace all at once, and writes in batches.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "accounting/schema.h"
#include "accounting/usage_changes.h"

namespace drover {

// Ids come round again if a controller's state is lost, so the time is a part of it.
struct JobKey {
  JobId id = JobId::kNone;
  uint32_t attempt = 0;
  Time submitted;
  auto operator<=>(const JobKey&) const = default;
};

inline JobKey KeyOf(const Job& job) { return {job.id, job.attempt, job.submit_time}; }

class JobWriter {
 public:
  explicit JobWriter(ClusterTables tables);

  // Each attempt that may have a row already must be announced, and then ReadExpected() called.
  void Expect(JobId id, uint32_t attempt) { replaced_[attempt].push_back(ToColumn(id)); }
  void ExpectStepOf(JobId id, uint32_t attempt) { referred_to_[attempt].push_back(ToColumn(id)); }
  Status ReadExpected();

  // The images of one attempt, in order. Returns whether it has given nodes back.
  Result<bool> WriteAttempt(std::span<const Job* const> images, Reason blocked_by = Reason::kNone);
  // With its steps.
  Status WriteWhole(const Job& job, Reason blocked_by);
  // It belongs to the latest job of that id. One whose job has been purged is dropped too.
  Status WriteStep(const HistoryChanges::StepChange& change);
  Status Finish();

 private:
  struct Row {
    int64_t id = 0;
    Reason blocked_by = Reason::kNone;
    std::string image;
    bool written = false;  // By this writer.
  };

  Status Read(uint32_t attempt, const std::vector<int64_t>& ids, std::string_view image);
  Result<int64_t> NextRowId();
  RowWriter& WriterFor(const Job* stored, const Job& job);
  Status WriteJob(RowWriter& writer, const Job& job, const Row& row) const;
  Status WriteStep(int64_t job_row, const Step& step);
  Status FlushJobs();

  ClusterTables tables_;
  std::map<uint32_t, std::vector<int64_t>> replaced_;  // Ids by attempt, as is the next.
  std::map<uint32_t, std::vector<int64_t>> referred_to_;
  std::map<JobKey, Row> rows_;
  std::optional<int64_t> last_row_id_;
  Job stored_;  // Kept only for its memory.
  // By the indexes that a row changes: all, none, and those that have its end.
  RowWriter whole_rows_;
  RowWriter changed_rows_;
  RowWriter ended_rows_;
  RowWriter steps_;
  UsageChanges usage_;
};

}  // namespace drover
