#include "accounting/answers.h"
#include "accounting/history_fixture.h"
#include "model/directory_index.h"

namespace drover::history_fixture {
namespace {

class QueryTest : public HistoryTest {};

TEST_P(QueryTest, AWindowSelectsByEligibilityOrByState) {
  Job held = Pending(4);
  held.eligible_time = {};
  Job suspended = Started(Pending(5), 10);
  suspended.state = kSuspended;
  suspended.suspend_time = At(50);
  Record({Ended(Started(Pending(1), 10), 20), Started(Pending(2), 30), Pending(3), held, suspended,
          Ended(Pending(6), 15, kCancelled), Pending(200'000)});
  EXPECT_EQ(List({}), "1 2 3 5 6");
  EXPECT_EQ(List(During(0, 2)), "1 2");
  EXPECT_EQ(List(During(20, 25)), "1 2 3 5");
  EXPECT_EQ(List(During(21, 25)), "2 3 5");
  EXPECT_EQ(List(During(12, 14, {kPending})), "2 3 6");
  EXPECT_EQ(List(During(12, 14, {kRunning})), "1 5");
  EXPECT_EQ(List(During(12, 14, {kCompleted, kCancelled, kSuspended})), "");
  EXPECT_EQ(List(During(15, 60, {kCompleted, kCancelled, kSuspended})), "1 5 6");
  EXPECT_EQ(List(Naming("200000,4,4,77")), "4 200000");
}

TEST_P(QueryTest, FiltersCombineAndTextStaysText) {
  const std::string sly = "x') OR 1=1; DROP TABLE jobs; --";
  Job second = Started(Pending(2, {.name = "Train", .account = "phys"}), 9, "n2");
  second.owner = {.uid = 7, .gid = 8};
  second.partition = "gpu";
  Record({Pending(1, {.name = sly, .resources = {.constraint = "big&ib"}}), second});
  EXPECT_EQ(List({.filter = {.names = {sly}}}), "1");
  EXPECT_EQ(List({.filter = {.names = {"%", "train"}}}), "2");
  EXPECT_EQ(List({.filter = {.users = {7}, .partitions = {"gpu"}, .accounts = {"phys"}}}), "2");
  EXPECT_EQ(List({.filter = {.users = {0}, .accounts = {"phys"}}}), "");
  EXPECT_EQ(List({.filter = {.nodes = {"n3", "n2"}}, .groups = {8}}), "2");
  EXPECT_EQ(List({.constraints = {"ib", "big"}}), "1");
  EXPECT_EQ(List({.cpu_count = CountRange{1, UINT64_MAX}, .limit_minutes = CountRange{5, 5}}), "2");

  HistoryCursor cursor;
  EXPECT_FALSE(history_->Query({.groups = std::vector<uint32_t>(50'000)}, At(9), cursor).ok());
}

TEST_P(QueryTest, TasksAreFoundInTheirOwnRecordsAndInTheSharedOne) {
  Record({Tasks(1, "0-9"), Pending(2)});
  Record({Started(Tasks(4, "0"), 9), Started(Tasks(3, "1"), 9), Tasks(1, "2-9")});
  EXPECT_EQ(List({}), "1_0 1_1 1_[2-9] 2");
  EXPECT_EQ(List(Naming("1")), "1_0 1_1 1_[2-9]");
  EXPECT_EQ(List(Naming("3")), "1_1");
  EXPECT_EQ(List(Naming("1_5")), "1_5");
  EXPECT_EQ(List(Naming("1_[1-3],1_7")), "1_1 1_[2-3,7]");
  EXPECT_EQ(List(Naming("1_10,2_0,3_1")), "");
  Record({Started(Tasks(1, "9"), 9)});
  EXPECT_EQ(List(Naming("1_0")), "1_0");
  EXPECT_EQ(List(Naming("1_[9-5000:2]")), "1_9");
}

TEST_P(QueryTest, StepsAreSelectedByNameTimeAndNode) {
  Job job = Ended(Started(Pending(1), 5), 50);
  job.allocation.push_back({.node = "n2"});
  Record({job}, {StepOf(1, StepId{10}, 40, "n1"), StepOf(1, StepId{2}, 20, "n2"),
                 StepOf(1, StepId::kBatch, 50, "n1")});
  EXPECT_EQ(List(Naming("1")), "1 1.batch 1.2 1.10");
  EXPECT_EQ(List(Naming("1.10,1.batch")), "1.batch 1.10");
  EXPECT_EQ(List(Naming("1.3")), "");
  EXPECT_EQ(List({.filter = {.nodes = {"n2"}}, .with_steps = true}), "1 1.2");
  EXPECT_EQ(List({.from = At(21), .to = At(41), .with_steps = true}), "1 1.10");
}

TEST_P(QueryTest, OfSeveralAttemptsTheLatestThatMatchesIsShown) {
  Job again = Pending(30);
  again.id = JobId{1};
  again.attempt = 1;
  Record({Ended(Started(Pending(1), 5), 30, kNodeFail), Pending(2), Started(again, 40, "n2")});
  EXPECT_EQ(List({}), "2 1#1");
  EXPECT_EQ(List(Naming("1")), "1#1");
  EXPECT_EQ(List({.every_attempt = true}), "1 2 1#1");
  EXPECT_EQ(List(During(0, 20)), "1 2");
  EXPECT_EQ(List({.filter = {.nodes = {"n1"}}}), "1");
  const std::vector<PastJob> past = *history_->FindPast(JobId{1});
  ASSERT_EQ(past.size(), 1U);
  EXPECT_EQ(past[0].state, kRunning);
  EXPECT_TRUE(past[0].start_time == At(40));
}

TEST_P(QueryTest, FindsHowEachPartOfAnArrayEnded) {
  Record({Ended(Started(Tasks(2, "0"), 5), 9), Ended(Tasks(1, "1-3"), 7, kCancelled)});
  const std::vector<PastJob> past = *history_->FindPast(JobId{1});
  ASSERT_EQ(past.size(), 2U);
  for (const PastJob& part : past) {
    EXPECT_EQ(part.tasks.ToString(), part.state == kCancelled ? "1-3" : "0");
    EXPECT_TRUE(part.start_time == At(part.state == kCancelled ? 7 : 5));
  }
  EXPECT_EQ(history_->FindPast(JobId{2})->size(), 1U);
  EXPECT_TRUE(history_->FindPast(JobId{3})->empty());
}

TEST_P(QueryTest, ALongAnswerComesInOrderWithEachRowOnce) {
  // Shared records this large also make the query plan more than once.
  std::vector<Job> jobs;
  for (int64_t id = 200; id > 0; --id) {
    jobs.push_back(Pending(id, {.comment = std::string(50'000, 'c')}));
    jobs.back().array = {.id = jobs.back().id, .tasks = IdSet::FromRanges({{0, 5}})};
  }
  Record(jobs);
  HistoryCursor cursor;
  EXPECT_LT(history_->Query({}, At(999), cursor)->size(), 20U);
  EXPECT_LT(cursor.plan.size(), jobs.size());
  uint64_t expected = 0;
  for (const HistoryRow& row : Rows({})) ASSERT_EQ(Number(row.job.id), ++expected);
  EXPECT_EQ(expected, jobs.size());
}

TEST_P(QueryTest, ManyStepsAreSpreadOverRows) {
  std::vector<HistoryChanges::StepChange> steps;
  steps.reserve(5000);
  for (uint32_t id = 0; id < 5000; ++id) steps.push_back(StepOf(1, StepId{id}, 20, "n1"));
  Record({Started(Pending(1), 5)}, steps);
  const std::vector<HistoryRow> rows = Rows(Naming("1"));
  EXPECT_GT(rows.size(), 1U);
  uint32_t expected = 0;
  for (const HistoryRow& row : rows) {
    EXPECT_EQ(row.more_steps, &row != &rows.back());
    for (const Shared<Step>& step : row.job.steps) ASSERT_EQ(Number(step->id), expected++);
  }
  EXPECT_EQ(expected, steps.size());
}

TEST_P(QueryTest, ChangesBetweenPagesHideNoJobAndNoTask) {
  Job filler = Pending(0, {.comment = std::string(300'000, 'c')});
  filler.id = JobId{9};
  Record({filler, Tasks(1, "0-3"), Started(Pending(2), 5)});
  HistoryCursor cursor;
  ASSERT_EQ(history_->Query({}, At(99), cursor)->size(), 1U);

  Job again = Pending(2);
  again.attempt = 1;
  Record({Started(Tasks(3, "0"), 9), Tasks(1, "1-3"), Ended(Started(Pending(2), 5), 9, kRequeued),
          again});
  const std::vector<HistoryRow> rest = Rows({}, cursor);
  ASSERT_EQ(rest.size(), 2U);
  EXPECT_EQ(DisplayId(rest[0].job), "1_[0-3]");
  EXPECT_EQ(rest[1].job.state, kRequeued);
}

TEST_P(QueryTest, AUsersJobsAreFoundInEveryBlockOfRows) {
  for (int64_t id = 1; id <= 3; ++id) {
    Job job = Pending(id);
    job.owner.uid = 7;
    Record({job, Pending(10 + id)});
    Record({Started(job, 20)});
    if (id == 2) Record({Ended(Started(job, 20), 30)});
    Execute(fmt::format("UPDATE drover_counters SET last_id = last_id + {}", 200 * kRowsInBlock));
  }
  EXPECT_EQ(List({.filter = {.users = {7}}}), "1 2 3");
  EXPECT_EQ(List({.filter = {.users = {7}}, .from = At(31)}), "1 3");
  EXPECT_EQ(List({.filter = {.users = std::vector<uint32_t>(100, 7)}}), "1 2 3");
}

TEST_P(QueryTest, RowsBetweenTheSelectedOnesStayOutWithTheirSteps) {
  std::vector<HistoryChanges::StepChange> steps;
  for (uint64_t job = 1; job <= 3; ++job) {
    for (uint32_t id = 0; id < (job == 2 ? 1100 : 1); ++id)
      steps.push_back(StepOf(job, StepId{id}, 20, "n1"));
  }
  Record({Started(Pending(1, {.name = "a"}), 5), Started(Pending(2), 5),
          Started(Pending(3, {.name = "a"}), 5)},
         steps);
  EXPECT_EQ(List({.filter = {.names = {"a"}}, .with_steps = true}), "1 1.0 3 3.0");
}

TEST_P(QueryTest, AnAttemptIsHiddenByOneInALaterPlan) {
  std::vector<Job> jobs = {Ended(Started(Pending(1), 5), 9, kRequeued), Pending(500)};
  jobs[1].id = JobId{1};
  jobs[1].attempt = 1;
  for (int64_t id = 2; id < 8; ++id) {
    jobs.push_back(Pending(id, {.comment = std::string(1'000'000, 'c')}));
    jobs.back().array = {.id = jobs.back().id, .tasks = IdSet::FromRanges({{0, 1}})};
  }
  Record(jobs);
  EXPECT_EQ(List({}), "2_[0-1] 3_[0-1] 4_[0-1] 5_[0-1] 6_[0-1] 7_[0-1] 1#1");
}

TEST_P(QueryTest, PackedRowsOfOtherUsersAreCensoredOrHidden) {
  std::vector<Job> jobs;
  for (uint32_t id = 1; id <= 2; ++id) {
    jobs.push_back(Started(Pending(id, {.qos = "Normal", .submit_line = "secret"}), 5));
    jobs.back().owner = {.uid = id, .user = fmt::format("user{}", id)};
  }
  Record(jobs, {StepOf(1, StepId{0}, 20, "n1"), StepOf(2, StepId{0}, 20, "n1")});
  const auto seen_by = [&](uint32_t uid, Privacy privacy) {
    const Inquiry inquiry = {
        {.uid = uid, .user = fmt::format("user{}", uid)},
        uid == 0,
        privacy,
        std::make_shared<DirectoryIndex>(Share(InitialDirectory("lab")), "lab"),
        {},
        At(99)};
    const ListHistory request = {.query = {.with_steps = true}, .packed = true};
    const AnswerPart part = (*Answer(*history_, inquiry, request))();
    std::string text;
    EXPECT_TRUE(UnpackRows(std::get<HistoryRows>(part.reply).packed, [&](const HistoryRow& row) {
                  EXPECT_NE(row.qos_id, 0U);
                  text += fmt::format("{}:{}:{} ", row.job.id, row.job.request->submit_line,
                                      row.job.steps.at(0)->submit_line.size());
                }).ok());
    return text;
  };
  EXPECT_EQ(seen_by(0, {}), "1:secret:100 2:secret:100 ");
  EXPECT_EQ(seen_by(2, {}), "1::0 2:secret:100 ");
  EXPECT_EQ(seen_by(2, {.jobs = true}), "2:secret:100 ");
}

TEST(PackedRows, DamageIsAnError) {
  std::string packed;
  PackRow(HistoryRow{.job = Pending(1), .index = 300}, packed);
  const auto ignore = [](const HistoryRow&) {};
  EXPECT_TRUE(UnpackRows(packed, ignore).ok());
  EXPECT_FALSE(UnpackRows(packed.substr(0, packed.size() - 1), ignore).ok());
  PackRow(EncodedRow{.job = "\x08"}, packed);
  EXPECT_FALSE(UnpackRows(packed, ignore).ok());
}

RUN_ON_BOTH_STORES(QueryTest);

}  // namespace
}  // namespace drover::history_fixture
