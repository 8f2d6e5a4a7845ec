#include "controller/folder_lease.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"
#include "store/fencing.h"
#include "store/memory_disk.h"
#include "store/store.h"

namespace drover {
namespace {

using std::chrono::seconds;
using testing::HasSubstr;

class FolderLeaseTest : public testing::Test {
 protected:
  static constexpr Duration kStep{125};
  static constexpr Duration kTimeout = seconds(20);

  FolderLeaseTest() {
    SetLogLevel(LogLevel::kError);
    CHECK(disk_.MakeFolder("/state").ok());
  }

  FolderLease::Holder On(std::string host, bool may_found) {
    return {std::move(host), may_found, [this] { return now_; }, [] { return Time(seconds(5)); }};
  }

  // How long the backup takes to win, if it does within `limit`. A live primary renews meanwhile.
  std::optional<Duration> TimeToWin(Duration limit, bool primary_renews = false) {
    for (const Duration began = now_; now_ - began <= limit; now_ += kStep) {
      if (primary_renews) {
        EXPECT_TRUE(primary_->Renew().ok());
      }
      const Result<bool> won = backup_.Pursue(kTimeout);
      if (won.ok() && *won) return now_ - began;
    }
    return std::nullopt;
  }

  void ElectPrimary() {
    const Result<bool> won = primary_->Pursue(kTimeout);
    ASSERT_TRUE(won.ok() && *won);
  }

  MemoryDisk disk_{1, 4096};
  Duration now_{};
  std::optional<FolderLease> primary_{std::in_place, disk_, "/state", On("one", true)};
  FolderLease backup_{disk_, "/state", On("two", false)};
};

TEST_F(FolderLeaseTest, ABackupDoesNotFoundACluster) {
  const Result<bool> won = backup_.Pursue(kTimeout);
  ASSERT_FALSE(won.ok());
  EXPECT_THAT(won.error().message, HasSubstr("the primary has never run"));
}

TEST_F(FolderLeaseTest, ALiveLeaderKeepsTheLeadUntilItReleasesIt) {
  ElectPrimary();
  EXPECT_EQ(TimeToWin(3 * kTimeout, true), std::nullopt);
  primary_->Release();
  EXPECT_EQ(TimeToWin(kTimeout), Duration());
  EXPECT_GT(backup_.epoch(), primary_->epoch());
}

TEST_F(FolderLeaseTest, ADeadLeaderIsFollowedOnceItsLeaseHasRunOut) {
  ElectPrimary();
  primary_.reset();
  EXPECT_EQ(TimeToWin(kTimeout), FolderLease::kLength);
}

TEST_F(FolderLeaseTest, APausedLeaderLosesItsLockAfterTheTimeoutAndFindsOut) {
  ElectPrimary();
  EXPECT_EQ(TimeToWin(2 * kTimeout), kTimeout + FolderLease::kLength);
  const Status renewed = primary_->Renew();
  ASSERT_FALSE(renewed.ok());
  EXPECT_THAT(renewed.error().message, HasSubstr("two"));
  primary_->Release();
  EXPECT_TRUE(backup_.Renew().ok());
  const Result<bool> regained = primary_->Pursue(kTimeout);
  EXPECT_TRUE(regained.ok() && !*regained);
}

TEST_F(FolderLeaseTest, ALateWriteOfAPausedLeaderHarmsNothing) {
  std::vector<std::string> batches;
  const Store::Replay replay{.snapshot_record = [](std::string_view) { return Status(); },
                             .batch =
                                 [&](uint64_t /*index*/, std::string_view batch) {
                                   batches.emplace_back(batch);
                                   return Status();
                                 }};
  ElectPrimary();
  const auto deposed = *Store::Open(disk_, "/state", replay);
  deposed->PutContent("early");
  ASSERT_TRUE(deposed->Commit("first").ok());
  ASSERT_TRUE(TimeToWin(2 * kTimeout));
  auto store = *Store::Open(disk_, "/state", replay);
  const std::string script = store->PutContent("accepted");
  ASSERT_TRUE(store->Commit("second").ok());
  ASSERT_TRUE(store->Commit("third").ok());

  deposed->PutContent("never answered");
  ASSERT_TRUE(deposed->Commit("late, and longer").ok());

  store.reset();
  batches.clear();
  const auto reopened = Store::Open(disk_, "/state", replay);
  ASSERT_TRUE(reopened.ok()) << reopened.error().message;
  EXPECT_THAT(batches, testing::ElementsAre("first", "second", "third"));
  EXPECT_EQ(*(*reopened)->GetContent(script), "accepted");
}

TEST_F(FolderLeaseTest, ALeaderWhoseLockWasFreedIsFencedToo) {
  ElectPrimary();
  const auto held = *disk_.Open("/state/history.db-wal", Disk::IfMissing::kCreate);
  primary_.reset();
  ASSERT_TRUE(TimeToWin(kTimeout));
  ASSERT_TRUE(held->Write(0, "late").ok());
  EXPECT_EQ(*(*disk_.Open("/state/history.db-wal", Disk::IfMissing::kFail))->Size(), 0U);
}

TEST_F(FolderLeaseTest, OneThatStallsWhileFencingReplacesNothingOfTheNextLeader) {
  ElectPrimary();
  ASSERT_TRUE(disk_.Open("/state/history.db-wal", Disk::IfMissing::kCreate).ok());
  std::unique_ptr<DiskFile> live;
  // The backup takes over between this one's last look at the lease and its renaming.
  const Status fenced = ReplaceAppendedFiles(disk_, "/state", primary_->epoch(), [&] {
    Status renewed = primary_->Renew();
    EXPECT_TRUE(TimeToWin(2 * kTimeout));
    live = *disk_.Open("/state/history.db-wal", Disk::IfMissing::kFail);
    return renewed;
  });
  EXPECT_FALSE(fenced.ok());
  ASSERT_TRUE(live->Write(0, "kept").ok());
  EXPECT_EQ(*(*disk_.Open("/state/history.db-wal", Disk::IfMissing::kFail))->Size(), 4U);
}

TEST_F(FolderLeaseTest, ReadsTheFilesOfVersionOneAndRefusesLaterOnes) {
  const auto store = [&](const std::string& path, std::string line) {
    line.resize(511, ' ');
    CHECK((*disk_.Open(path, Disk::IfMissing::kCreate))->Write(0, line + "\n").ok());
  };
  store("/state/leader", "2 40 one");
  EXPECT_THAT(backup_.Pursue(kTimeout).error().message, HasSubstr("a later release"));
  store("/state/leader", "1 40 one");
  store("/state/leader-beat", "1 40 one released");
  EXPECT_EQ(TimeToWin(kTimeout), Duration());
  EXPECT_EQ(backup_.epoch(), 41U);
}

TEST_F(FolderLeaseTest, WhereLocksAreLocalOnlyTheTimeoutEndsATerm) {
  ElectPrimary();
  // The backup now locks another file than the primary has.
  ASSERT_TRUE(disk_.Remove("/state/leader.lock").ok());
  EXPECT_EQ(TimeToWin(seconds(5), true), std::nullopt);
  EXPECT_GE(TimeToWin(2 * kTimeout), kTimeout);
}

}  // namespace
}  // namespace drover
