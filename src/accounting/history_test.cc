#include "accounting/history.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "accounting/history_fixture.h"
#include "accounting/outbox.h"
#include "base/files.h"
#include "base/text.h"

namespace drover::history_fixture {
namespace {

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

RUN_ON_BOTH_STORES(HistoryTest);

}  // namespace
}  // namespace drover::history_fixture
