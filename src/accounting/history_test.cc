#include "accounting/history.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "accounting/outbox.h"
#include "accounting/purge.h"
#include "accounting/store_fixture.h"
#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

using enum JobState;

Time At(int64_t second) { return Time(std::chrono::seconds(1'000'000 + second)); }

// Submitted at second `id`.
Job Pending(int64_t id, JobRequest request = {}) {
  return {.id = static_cast<JobId>(id),
          .request = Share(std::move(request)),
          .time_limit = std::chrono::minutes(5),
          .submit_time = At(id),
          .eligible_time = At(id)};
}

Job Started(Job job, int64_t start, const std::string& node = "n1") {
  job.state = kRunning;
  job.start_time = At(start);
  job.allocation = {{.node = node, .cpus = 2}};
  return job;
}

Job Ended(Job job, int64_t end, JobState state = kCompleted) {
  job.state = state;
  job.end_time = At(end);
  return job;
}

// Part of array 1.
Job Tasks(int64_t id, std::string_view tasks) {
  Job job = Pending(1);
  job.id = static_cast<JobId>(id);
  job.array = {.id = JobId{1}, .tasks = *IdSet::Parse(tasks, UINT32_MAX)};
  job.array.single = job.array.tasks.size() == 1;
  return job;
}

HistoryChanges::StepChange StepOf(uint64_t job, StepId id, int64_t end, const std::string& node) {
  return {JobId{job}, 0,
          Share(Step{.id = id,
                     .nodes = {{.node = node}},
                     .start_time = At(end - 5),
                     .end_time = At(end),
                     .state = kCompleted,
                     .submit_line = std::string(100, 's')})};
}

HistoryQuery Naming(std::string_view refs) {
  return {.filter = {.jobs = *ParseJobRefs(refs)}, .with_steps = true};
}

HistoryQuery During(int64_t from, int64_t to, std::vector<JobState> states = {}) {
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

  // Reads on to the end.
  std::vector<HistoryRow> Rows(const HistoryQuery& query, HistoryCursor cursor = {}) {
    std::vector<HistoryRow> rows;
    while (!cursor.finished) {
      Result<std::vector<HistoryRow>> page = history_->Query(query, At(100'000), cursor);
      EXPECT_TRUE(page.ok()) << page.error().message;
      if (!page.ok()) break;
      for (HistoryRow& row : *page) rows.push_back(std::move(row));
    }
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

TEST_P(HistoryTest, ALeadersIdStandsForAllComponents) {
  std::vector<Job> jobs = {Pending(7), Pending(8), Pending(9)};
  jobs[0].het = {JobId{7}, 0, 2};
  jobs[1].het = {JobId{7}, 1, 2};
  Record(jobs);
  const auto ids = [&](std::string_view refs, std::optional<bool> whole = {}) {
    HistoryQuery query = Naming(refs);
    query.whole_hetjob = whole;
    std::string found;
    for (const HistoryRow& row : Rows(query)) found += std::to_string(Number(row.job.id));
    return found;
  };
  EXPECT_EQ(ids("7"), "78");
  EXPECT_EQ(ids("7", false), "7");
  EXPECT_EQ(ids("7+0"), "7");
  EXPECT_EQ(ids("7+1"), "8");
  EXPECT_EQ(ids("8"), "8");
  EXPECT_EQ(ids("8,9", true), "789");
  EXPECT_EQ(ids("7+1", true), "78");
  EXPECT_EQ(ids("7+2,8+1,9+0"), "");
}

TEST_P(HistoryTest, SelectsByAssociationReservationAndStarter) {
  std::vector<Job> jobs = {Pending(1), Started(Pending(2), 5), Started(Pending(3), 5)};
  jobs[0].association = AssociationId{4};
  jobs[1].started.reservation = "course";
  jobs[2].started.backfilled = true;
  Record(jobs);
  EXPECT_EQ(List({.filter = {.associations = {4}}}), "1");
  EXPECT_EQ(List({.filter = {.reservations = {"course"}}}), "2");
  EXPECT_EQ(List({.starters = {Starter::kMain}}), "2");
  EXPECT_EQ(List({.starters = {Starter::kBackfill}}), "3");
}

TEST(HistoryFile, IsPrivateAndMustBeADatabase) {
  const ScratchFolder folder;
  const std::string path = folder.path() + "/history.db";
  std::unique_ptr<History> history = *History::Open(path);
  ASSERT_TRUE(history->Sync().ok());
  for (const char* suffix : {"", "-wal", "-shm"}) {
    struct stat info = {};
    ASSERT_EQ(stat((path + suffix).c_str(), &info), 0);
    EXPECT_EQ(info.st_mode & 0777, 0600U);
  }
  history.reset();
  ASSERT_TRUE(ReplaceFile(path, std::string(5000, 'x'), 0600).ok());
  EXPECT_FALSE(History::Open(path).ok());
}

TEST_P(HistoryTest, RowsAndPositionOutliveTheConnectionAndAreEachClustersOwn) {
  Record({Pending(1)});
  history_ = std::make_unique<History>(Connect(), "far");
  EXPECT_EQ(*history_->Position(), 0U);
  Record({Pending(1, {.name = "other"}), Pending(2)});
  history_ = std::make_unique<History>(Connect(), "lab");
  EXPECT_EQ(*history_->Position(), 1U);
  EXPECT_EQ(List({}), "1");
  EXPECT_EQ(List({.filter = {.names = {"other"}}}), "");
}

TEST_P(HistoryTest, AFailedTransactionChangesNeitherRowsNorPosition) {
  EXPECT_FALSE(history_->Advance(0, 9, {{.jobs = {Share(Pending(1))}}, {.plain_rows = {{}}}}).ok());
  EXPECT_EQ(*history_->Position(), 0U);
  Record({Pending(3)});
  EXPECT_EQ(List({}), "3");
}

TEST_P(HistoryTest, ADeliveryCountsOnceAndOnlyAfterTheOneBeforeIt) {
  ASSERT_TRUE(history_->Advance(0, 9, {{.jobs = {Share(Pending(1))}}}).ok());
  EXPECT_TRUE(history_->Advance(0, 9, {{.jobs = {Share(Pending(2))}}}).ok());
  EXPECT_EQ(history_->Advance(8, 7, {{.jobs = {Share(Pending(3))}}}).error().code,
            ErrorCode::kBusy);
  EXPECT_EQ(List({}), "1");
}

TEST_P(HistoryTest, RefusesALaterSchemaAndADamagedRow) {
  Record({Pending(1)});
  Execute("UPDATE drover_jobs SET image = x'08'");
  Execute("UPDATE drover_schema SET version = 99");
  HistoryCursor cursor;
  EXPECT_FALSE(history_->Query({}, At(9), cursor).ok());
  EXPECT_NE(TryToConnect(SchemaPart::kHistory).error().message.find("version 99"),
            std::string::npos);
}

TEST_P(HistoryTest, EachMigrationIsAppliedOnce) {
  const std::vector<std::string_view> steps = {
      "CREATE TABLE drover_trial (a {int}) {table}; INSERT INTO drover_trial VALUES (1)",
      "ALTER TABLE drover_trial ADD b {integer}; UPDATE drover_trial SET a = a + 1, b = 40"};
  const std::shared_ptr<Database> database = Connect();
  for (const size_t count : {1, 1, 2, 2})
    ASSERT_TRUE(Migrate(*database, "trial", std::span(steps).first(count)).ok());
  EXPECT_EQ(*database->ReadInteger("SELECT SUM(a + b) FROM drover_trial"), 42);
}

TEST_P(HistoryTest, AnyBytesSurviveAndNamesDifferByMoreThanCase) {
  std::string bytes;
  for (int byte = 0; byte < 256; ++byte) bytes += static_cast<char>(byte);
  Record({Pending(1, {.name = bytes, .comment = bytes}), Pending(2, {.name = "é"}),
          Pending(3, {.name = "e "}), Pending(4, {.name = "E"})});
  const std::vector<HistoryRow> rows = Rows({.filter = {.names = {bytes}}});
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0].job.request->name, bytes);
  EXPECT_EQ(rows[0].job.request->comment, bytes);
  EXPECT_EQ(List({.filter = {.names = {"e"}}}), "4");
}

TEST_P(HistoryTest, AnIdThatIsUsedAgainOverwritesNothingAndARollCallEndsTheLost) {
  Record({Started(Pending(1), 5), Pending(2), Ended(Started(Pending(3), 5), 9)},
         {StepOf(1, StepId{0}, 20, "n1")});
  Job again = Started(Pending(50), 55);
  again.id = JobId{1};
  ASSERT_TRUE(history_
                  ->Record({.jobs = {Share(again)},
                            .steps = {StepOf(1, StepId{4}, 60, "n1")},
                            .roll_call = drover::List<JobId>()})
                  .ok());
  EXPECT_EQ(List(Naming("1")), "1 1.4");
  EXPECT_EQ(List({.with_steps = true, .every_attempt = true}), "1 1.0 2 3 1 1.4");
  std::vector<JobState> states;
  for (const HistoryRow& row : Rows({.every_attempt = true})) states.push_back(row.job.state);
  EXPECT_EQ(states, std::vector({kCancelled, kCancelled, kCompleted, kRunning}));
}

TEST_P(HistoryTest, AnImportAddsOnlyWhatIsUnknown) {
  Job live = Ended(Started(Pending(1), 5), 9);
  live.submit_time += Duration(400);
  Record({live});
  Job past = Ended(Started(Pending(2), 5), 9);
  past.steps = {StepOf(2, StepId::kBatch, 9, "n1").step};
  const std::vector jobs = {Share(Ended(Started(Pending(1), 5), 9, kFailed)), Share(past),
                            Share(past)};
  EXPECT_EQ(history_->Import(jobs)->added, 1U);
  EXPECT_EQ(history_->Import(jobs)->known, 3U);
  EXPECT_EQ(List({.with_steps = true, .every_attempt = true}), "1 2 2.batch");
  // Another file may number its attempts differently, and a purge must not make it new again.
  past.attempt = 1;
  EXPECT_EQ(history_->Import({Share(past)})->known, 1U);
  while (*PurgeBatch(*history_, RecordKind::kJob, At(1000), nullptr) != 0) {
  }
  EXPECT_EQ(List({.every_attempt = true}), "");
  EXPECT_EQ(history_->Import({Share(past)})->known, 1U);
  EXPECT_EQ(history_->Import({Share(Pending(3))}).error().message, "job 3 has not ended");
}

TEST_P(HistoryTest, APurgeGoesInBatchesAndItsArchivePutsTheRowsBack) {
  std::vector<Job> jobs = {Started(Pending(1), 5), Ended(Started(Pending(2), 5), 2000)};
  for (int64_t id = 3; id < 600; ++id) jobs.push_back(Ended(Started(Pending(id), 700), 900));
  Record(jobs, {StepOf(1, StepId{0}, 20, "n1"), StepOf(2, StepId{0}, 1500, "n1"),
                StepOf(3, StepId{0}, 900, "n1")});
  const std::string all = List({.with_steps = true});
  const Archiver full = [](RecordKind, const std::string&) { return Fail("the disk is full"); };
  EXPECT_FALSE(PurgeBatch(*history_, RecordKind::kJob, At(1000), full).ok());
  EXPECT_EQ(List({.with_steps = true}), all);

  std::string archive;
  const Archiver keep = [&](RecordKind, const std::string& statements) {
    archive += statements;
    return Status();
  };
  EXPECT_GT(Purge(RecordKind::kJob, 1000, keep), 2U);
  EXPECT_EQ(List({.with_steps = true}), "1 1.0 2 2.0");
  Purge(RecordKind::kStep, 1000, keep);
  EXPECT_EQ(List({.with_steps = true}), "1 2 2.0");
  const std::shared_ptr<Database> database = Connect();
  for (const std::string& statement : Split(Trim(archive), '\n'))
    ASSERT_TRUE(database->Alter(statement).ok());
  EXPECT_EQ(List({.with_steps = true}), all);
}

TEST_P(HistoryTest, EventsFollowANodesReasonsAndOldOnesArePurged) {
  const auto change = [](int64_t second, uint32_t state, const std::string& reason) {
    return HistoryChanges::NodeChanges{At(second), {{.name = "n1", .outage = {state, reason}}}};
  };
  const HistoryChanges::NodeChanges census = {
      At(0), {{.name = "n1", .size = Tres{.cpus = 4}}}, true};
  ASSERT_TRUE(history_
                  ->Record({.nodes = {census, census, change(1, 1, "a"), change(2, 1, "a"),
                                      change(3, 0, ""), change(9, 1, "b")}})
                  .ok());
  const auto list = [&] {
    EventCursor cursor;
    std::string text;
    const std::vector<ClusterEvent> events = *history_->Events({}, {}, cursor);
    for (const ClusterEvent& event : events)
      text += fmt::format("{}:{}:{}:{} ", event.node, event.reason.front(), event.cpus,
                          event.end == At(3));
    return text;
  };
  EXPECT_EQ(list(), ":C:4:false n1:a:4:true n1:b:4:false ");
  Purge(RecordKind::kEvent, 100);
  EXPECT_EQ(list(), ":C:4:false n1:b:4:false ");
}

TEST_P(HistoryTest, AnOutboxTakesOverAHistoryAndKnowsWhereADeliveryEnded) {
  const std::string own = folder_.path() + "/history.db";
  Job held = Pending(2);
  held.hold = Hold::kUser;
  ASSERT_TRUE((*History::Open(own))
                  ->Record({7,
                            {Share(Started(Pending(1), 5)), Share(held), Share(Pending(2))},
                            {StepOf(1, StepId{0}, 20, "n1")}})
                  .ok());
  std::unique_ptr<Outbox> outbox = *Outbox::Open(folder_.path() + "/outbox.db");
  ASSERT_TRUE(outbox->TakeOver(own, "", At(30)).ok());
  ASSERT_TRUE(outbox->TakeOver(own, "", At(30)).ok());
  EXPECT_EQ(*outbox->Position(), 7U);
  ASSERT_TRUE(outbox->Record({8, {Share(Pending(3)), Share(Started(Pending(3), 40))}}).ok());
  EXPECT_EQ(outbox->waiting(), 3U);

  const Outbox::Oldest oldest = *outbox->ReadOldest();
  std::vector<HistoryChanges> parts;
  for (const std::string& image : oldest.images)
    ASSERT_TRUE(DecodeImage(image, parts.emplace_back()).ok());
  ASSERT_TRUE(history_->Advance(0, oldest.token, parts).ok());
  EXPECT_EQ(List({.with_steps = true}), "1 1.0 2 3");
  EXPECT_EQ(List({.reasons = {Reason::kJobHeldUser}}), "2");
  outbox = *Outbox::Open(folder_.path() + "/outbox.db");
  EXPECT_TRUE(*outbox->Acknowledge(*history_->Position()));
  EXPECT_EQ(outbox->waiting(), 0U);
  EXPECT_FALSE(*outbox->Acknowledge(0));
}

TEST_P(HistoryTest, TheLastImageWinsButAReasonForWaitingIsRemembered) {
  Job held = Pending(1);
  held.hold = Hold::kUser;
  Record({held, Pending(1), Started(Pending(1), 5)});
  Record({Ended(Started(Pending(1), 5), 9, kFailed)});
  const std::vector<HistoryRow> rows = Rows({.reasons = {Reason::kJobHeldUser}});
  ASSERT_EQ(rows.size(), 1U);
  EXPECT_EQ(rows[0].job.state, kFailed);
  EXPECT_EQ(rows[0].blocked_by, Reason::kJobHeldUser);
}

TEST_P(HistoryTest, AWindowSelectsByEligibilityOrByState) {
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

TEST_P(HistoryTest, FiltersCombineAndTextStaysText) {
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

TEST_P(HistoryTest, TasksAreFoundInTheirOwnRecordsAndInTheSharedOne) {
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

TEST_P(HistoryTest, StepsAreSelectedByNameTimeAndNode) {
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

TEST_P(HistoryTest, OfSeveralAttemptsTheLatestThatMatchesIsShown) {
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

TEST_P(HistoryTest, FindsHowEachPartOfAnArrayEnded) {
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

TEST_P(HistoryTest, ALongAnswerComesInOrderWithEachRowOnce) {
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

TEST_P(HistoryTest, ManyStepsAreSpreadOverRows) {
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

TEST_P(HistoryTest, ChangesBetweenPagesHideNoJobAndNoTask) {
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

RUN_ON_BOTH_STORES(HistoryTest);

}  // namespace
}  // namespace drover
