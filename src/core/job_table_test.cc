#include "core/job_table.h"

#include <gtest/gtest.h>

#include <map>
#include <random>
#include <string>
#include <vector>

#include "core/stored_forms.h"

namespace drover {
namespace {

std::string BytesOf(const Shared<JobRecord>& record) {
  return EncodeBatch({.entries = {{.event = JobSubmitted{record}}}});
}

Shared<JobRecord> RandomRecord(std::mt19937& random, JobId id) {
  JobRequest request{.name = "sweep" + std::to_string(random() % 100)};
  if (random() % 20 == 0) request.comment.assign(1000, 'c');
  if (random() % 3 == 0) request.partitions = {"long", "short"};
  Job job{.id = id, .request = Share(std::move(request))};
  job.owner.uid = random() % 3;
  constexpr JobState kStates[] = {JobState::kPending, JobState::kRunning, JobState::kCompleted};
  job.state = kStates[random() % std::size(kStates)];
  if (job.state != JobState::kPending) job.allocation.push_back({.node = "n1", .cpus = 2});
  BatchContent content{std::to_string(random() % 2), "environment"};
  return Share(JobRecord{std::move(job), Share(std::move(content))});
}

using Expected = std::map<JobId, std::string>;

void ChangeAtRandom(std::mt19937& random, JobTable& table, Expected& expected) {
  for (int i = 0; i < 1500; ++i) {
    const JobId id{1 + random() % 700};
    if (random() % 5 == 0) {
      table.Erase(id);
      expected.erase(id);
    } else {
      const Shared<JobRecord> record = RandomRecord(random, id);
      table.Put(record);
      expected[id] = BytesOf(record);
    }
  }
}

Expected ContentsOf(const JobTable& table) {
  Expected contents;
  table.ForEach(
      [&](const Shared<JobRecord>& record) { contents[record->job.id] = BytesOf(record); });
  return contents;
}

TEST(JobTable, GivesBackWhatWasPutAndAFrozenViewStaysAsItWas) {
  std::mt19937 random(1);
  JobTable table;
  Expected expected;
  ChangeAtRandom(random, table, expected);
  const JobTable frozen = table.Freeze();
  const Expected earlier = expected;
  ChangeAtRandom(random, table, expected);
  EXPECT_EQ(ContentsOf(table), expected);
  EXPECT_EQ(ContentsOf(frozen), earlier);
  for (uint64_t id = 0; id < 1000; ++id) {
    const Shared<JobRecord> record = table.Find(JobId{id});
    EXPECT_EQ(record ? BytesOf(record) : "", expected[JobId{id}]) << id;
  }
}

TEST(JobTable, WhatAVisitorHoldsIsNotChangedIntoTheNextJob) {
  std::mt19937 random(2);
  JobTable table;
  Expected expected;
  ChangeAtRandom(random, table, expected);
  std::vector<Shared<JobRecord>> records;
  std::map<JobId, Shared<JobRequest>> requests;
  table.ForEach([&](const Shared<JobRecord>& record) {
    if (random() % 3 == 0) records.push_back(record);
    if (random() % 3 == 0) requests[record->job.id] = record->job.request;
  });
  ASSERT_FALSE(records.empty() || requests.empty());
  for (const Shared<JobRecord>& record : records)
    EXPECT_EQ(BytesOf(record), expected[record->job.id]);
  for (const auto& [id, request] : requests)
    EXPECT_EQ(request->name, table.Find(id)->job.request->name);
}

TEST(JobTable, SnapshotHoldsTheSameJobs) {
  std::mt19937 random(3);
  State state;
  Expected expected;
  ChangeAtRandom(random, state.jobs, expected);
  State loaded;
  ASSERT_TRUE(WriteSnapshot(state, [&](std::string_view record) {
                return ReadSnapshotRecord(record, loaded);
              }).ok());
  EXPECT_EQ(ContentsOf(loaded.jobs), expected);
}

TEST(JobTable, KeepsOnlyHowAWaitingJobDiffersFromItsUsersOthers) {
  JobTable table;
  for (uint64_t id = 1; id <= 2; ++id) {
    const JobRequest request{.name = "run" + std::to_string(id), .work_dir = std::string(900, 'd')};
    table.Put(Share(JobRecord{{.id = JobId{id}, .request = Share(request)}}));
  }
  EXPECT_EQ(table.FindKept(JobId{2})->model, table.FindKept(JobId{1})->model);
  EXPECT_LT(table.FindKept(JobId{2})->delta.size(), 20U);
}

}  // namespace
}  // namespace drover
