// Jobs and queries for the history's tests.
#pragma once

#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "accounting/history.h"
#include "accounting/purge.h"
#include "accounting/store_fixture.h"
#include "base/text.h"

namespace drover::history_fixture {

using enum JobState;

inline Time At(int64_t second) { return Time(std::chrono::seconds(1'000'000 + second)); }

// Submitted at second `id`.
inline Job Pending(int64_t id, JobRequest request = {}) {
  return {.id = static_cast<JobId>(id),
          .request = Share(std::move(request)),
          .time_limit = std::chrono::minutes(5),
          .submit_time = At(id),
          .eligible_time = At(id)};
}

inline Job Started(Job job, int64_t start, const std::string& node = "n1") {
  job.state = kRunning;
  job.start_time = At(start);
  job.allocation = {{.node = node, .cpus = 2}};
  return job;
}

inline Job Ended(Job job, int64_t end, JobState state = kCompleted) {
  job.state = state;
  job.end_time = At(end);
  return job;
}

// Part of array 1.
inline Job Tasks(int64_t id, std::string_view tasks) {
  Job job = Pending(1);
  job.id = static_cast<JobId>(id);
  job.array = {.id = JobId{1}, .tasks = *IdSet::Parse(tasks, UINT32_MAX)};
  job.array.single = job.array.tasks.size() == 1;
  return job;
}

inline HistoryChanges::StepChange StepOf(uint64_t job, StepId id, int64_t end,
                                         const std::string& node) {
  return {JobId{job}, 0,
          Share(Step{.id = id,
                     .nodes = {{.node = node}},
                     .start_time = At(end - 5),
                     .end_time = At(end),
                     .state = kCompleted,
                     .submit_line = std::string(100, 's')})};
}

inline HistoryQuery Naming(std::string_view refs) {
  return {.filter = {.jobs = *ParseJobRefs(refs)}, .with_steps = true};
}

inline HistoryQuery During(int64_t from, int64_t to, std::vector<JobState> states = {}) {
  return {.filter = {.states = std::move(states)}, .from = At(from), .to = At(to)};
}

class HistoryTest : public StoreTest {
 protected:
  size_t Purge(RecordKind kind, int64_t limit, const Archiver& archive = nullptr) {
    size_t batches = 0;
    while (true) {
      const Result<size_t> removed = PurgeBatch(*history_, kind, At(limit), archive);
      EXPECT_TRUE(removed.ok()) << removed.error().message;
      if (!removed.ok() || *removed == 0) return batches;
      ++batches;
    }
  }

  void Record(const std::vector<Job>& jobs, std::vector<HistoryChanges::StepChange> steps = {}) {
    HistoryChanges changes = {.log_index = ++log_index_, .steps = std::move(steps)};
    for (const Job& job : jobs) changes.jobs.push_back(Share(job));
    const Status status = history_->Record(changes);
    ASSERT_TRUE(status.ok()) << status.error().message;
  }

  // Reads on to the end, in the form that sacct is sent.
  std::vector<HistoryRow> Rows(const HistoryQuery& query, HistoryCursor cursor = {}) {
    std::string packed;
    Status status;
    while (!cursor.finished && status.ok()) {
      status = history_->Query(query, At(100'000), cursor, [&](const StoredRow& row) {
        PackRow(row.encoded, packed);
        return Status();
      });
    }
    EXPECT_TRUE(status.ok()) << status.error().message;
    std::vector<HistoryRow> rows;
    EXPECT_TRUE(UnpackRows(packed, [&](const HistoryRow& row) { rows.push_back(row); }).ok());
    return rows;
  }

  // As in "1 1.batch 2#1", where #1 is the attempt.
  std::string List(const HistoryQuery& query) {
    std::vector<std::string> ids;
    for (const HistoryRow& row : Rows(query)) {
      std::string id = DisplayId(row.job);
      if (row.job.attempt > 0) id += fmt::format("#{}", row.job.attempt);
      if (!row.steps_only) ids.push_back(id);
      for (const Shared<Step>& step : row.job.steps) ids.push_back(id + "." + StepName(step->id));
    }
    return Join(ids, " ");
  }

  std::unique_ptr<History> history_ = std::make_unique<History>(Connect(), "lab");
  uint64_t log_index_ = 0;
};

}  // namespace drover::history_fixture
