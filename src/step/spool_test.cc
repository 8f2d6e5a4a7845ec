#include "step/spool.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/codec.h"

namespace drover {
namespace {

constexpr RunKey kRun{JobId{7}, 1, StepId::kBatch};

class SpoolTest : public testing::Test {
 protected:
  static std::string MakeFolder() {
    std::string folder = testing::TempDir() + "spool-XXXXXX";
    return mkdtemp(folder.data());
  }

  void SetUp() override { ASSERT_TRUE(spool_.Prepare().ok()); }
  void TearDown() override { std::filesystem::remove_all(folder_); }

  std::string folder_ = MakeFolder();
  Spool spool_{folder_, "n1"};
};

TEST_F(SpoolTest, FollowsRunFromClaimToRemoval) {
  EXPECT_EQ(spool_.ReadAbandoned(kRun).error().code, ErrorCode::kNotFound);
  Result<Fd> record = spool_.Claim(kRun);
  ASSERT_TRUE(record.ok());
  EXPECT_FALSE(spool_.Claim(kRun).ok());
  EXPECT_EQ(spool_.ReadAbandoned(kRun).error().code, ErrorCode::kBusy);
  EXPECT_TRUE(*spool_.List() == std::vector{kRun});
  EXPECT_TRUE(Spool(folder_, "n2").Prepare().ok() && Spool(folder_, "n2").List()->empty());

  ASSERT_TRUE(Spool::RecordExit(*record, {.run = kRun, .exit = {.code = 6}}).ok());
  record->Reset();
  const Result<RunRecord> read = spool_.ReadAbandoned(kRun);
  ASSERT_TRUE(read.ok() && read->exited);
  EXPECT_EQ(read->session, getsid(0));
  EXPECT_EQ(read->exited->exit.code, 6U);
  spool_.Remove(kRun);
  EXPECT_TRUE(spool_.List()->empty());
}

TEST_F(SpoolTest, ScriptsFolderServesLaterRunWithoutTheScript) {
  namespace fs = std::filesystem;
  const Owner owner{.uid = geteuid()};
  constexpr RunKey kLater{JobId{8}, 0, StepId::kBatch};
  const std::string first = *spool_.StoreScript(kRun, "first", owner);
  spool_.Remove(kRun);
  EXPECT_FALSE(fs::exists(ParentFolder(first)));
  EXPECT_TRUE(fs::is_empty(folder_ + "/drover-n1/spare0"));
  spool_.LendFolder(kLater);
  EXPECT_FALSE(fs::exists(folder_ + "/drover-n1/spare0"));
  EXPECT_EQ(*ReadFile(*spool_.StoreScript(kLater, "later", owner), 100), "later");
  spool_.Remove(kLater);
  ASSERT_TRUE(Spool(folder_, "n1").Prepare().ok());
  EXPECT_FALSE(fs::exists(folder_ + "/drover-n1/spare0"));
}

TEST_F(SpoolTest, TornRecordShowsRunThatMayHaveExecuted) {
  Result<Fd> record = spool_.Claim(kRun);
  ASSERT_TRUE(Spool::RecordExit(*record, {.run = kRun, .detail = "some words"}).ok());
  ASSERT_EQ(ftruncate(record->get(), lseek(record->get(), 0, SEEK_END) - 1), 0);
  record->Reset();
  const Result<RunRecord> read = spool_.ReadAbandoned(kRun);
  ASSERT_TRUE(read.ok());
  EXPECT_FALSE(read->exited);
}

TEST_F(SpoolTest, RecordOfALaterVersionIsNotBelieved) {
  Result<Fd> record = spool_.Claim(kRun);
  ASSERT_TRUE(Spool::RecordExit(*record, {.run = kRun}).ok());
  ASSERT_TRUE(WriteAll(record->get(), EncodeMessage(RunRecord{.version = 2})).ok());
  record->Reset();
  EXPECT_FALSE(spool_.ReadAbandoned(kRun)->exited);
}

TEST_F(SpoolTest, IncarnationChangesOnlyWhenRecordsAreLost) {
  const std::string first = *spool_.Prepare();
  EXPECT_EQ(*spool_.Prepare(), first);
  std::filesystem::remove_all(folder_ + "/drover-n1/runs");
  EXPECT_NE(*spool_.Prepare(), first);
}

}  // namespace
}  // namespace drover
