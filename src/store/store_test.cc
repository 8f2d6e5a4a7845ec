#include "store/store.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cstdlib>
#include <random>
#include <vector>

#include "base/files.h"
#include "base/log.h"
#include "store/memory_disk.h"
#include "store/record_file.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

namespace drover {
namespace {

using ::testing::Contains;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;

constexpr const char* kFirstLog = "/state/log-00000000000000000001";
constexpr size_t kFirstBatchOffset = kRecordHeaderBytes + sizeof "drover log" + 8;

template <class Outcome>
std::string Problem(const Outcome& outcome) {
  return outcome.ok() ? "" : outcome.error().message;
}

class StoreTest : public ::testing::Test {
 protected:
  StoreTest() { SetLogLevel(LogLevel::kError); }

  // Leaves in `replayed_` the snapshot's records and then the batches.
  Status Open(Disk& disk, const std::string& folder = "/state") {
    store_.reset();
    replayed_.clear();
    const auto keep = [this](std::string_view bytes) {
      replayed_.emplace_back(bytes);
      return Status();
    };
    const auto keep_batch = [&](uint64_t, std::string_view batch) { return keep(batch); };
    ASSIGN_OR_RETURN(store_, Store::Open(disk, folder, {keep, keep_batch}));
    return {};
  }

  void Commit(const std::vector<std::string>& batches) {
    for (const std::string& batch : batches) ASSERT_EQ(Problem(store_->Commit(batch)), "");
  }

  Status Snapshot(const std::vector<std::string>& records, const std::set<std::string>& live = {}) {
    ASSIGN_OR_RETURN(const auto writer, store_->BeginSnapshot());
    for (const std::string& record : records) RETURN_IF_ERROR(writer->Add(record));
    RETURN_IF_ERROR(writer->Finish());
    std::vector<ContentHash> hashes;
    std::ranges::transform(live, std::back_inserter(hashes), ToContentHash);
    return store_->Trim(hashes);
  }

  std::unique_ptr<DiskFile> File(const std::string& path) {
    return *disk_.Open(path, Disk::IfMissing::kCreate);
  }

  void Flip(const std::string& path, uint64_t offset) {
    std::string byte = *File(path)->Read(offset, 1);
    byte[0] ^= 1;
    ASSERT_TRUE(File(path)->Write(offset, byte).ok());
  }

  void RunWithCrashes(uint64_t seed);

  MemoryDisk disk_{1, 256};
  std::unique_ptr<Store> store_;
  std::vector<std::string> replayed_;
};

TEST_F(StoreTest, ReplaysTheSnapshotAndTheBatchesAfterIt) {
  ASSERT_EQ(Problem(Open(disk_)), "");
  Commit({"one", "two"});
  ASSERT_EQ(Problem(Snapshot({"a", "", "."})), "");
  Commit({"three", ""});
  ASSERT_EQ(Problem(Open(disk_)), "");
  EXPECT_THAT(replayed_, ElementsAre("a", "", ".", "three", ""));
  EXPECT_EQ(store_->last_index(), 4);
  EXPECT_FALSE(disk_.Open(kFirstLog, Disk::IfMissing::kFail).ok());
}

TEST_F(StoreTest, SyncsOnceABatchAndOnceMoreOnlyForNewContent) {
  ASSERT_TRUE(Open(disk_).ok());
  store_->PutContent("script");
  Commit({"first"});
  const auto syncs = [&](const std::vector<std::string>& contents) {
    const uint64_t before = disk_.sync_count();
    for (const std::string& content : contents) store_->PutContent(content);
    Commit({"batch"});
    return disk_.sync_count() - before;
  };
  EXPECT_EQ(syncs({}), 1);
  EXPECT_EQ(syncs({"script"}), 1);
  EXPECT_EQ(syncs({"new", "newer"}), 2);
}

TEST_F(StoreTest, CutsATornLastBatchButRefusesDamageToAnyByteBeforeIt) {
  ASSERT_TRUE(Open(disk_).ok());
  Commit({"one", "two"});
  store_.reset();
  const size_t second = kFirstBatchOffset + kRecordHeaderBytes + 3;
  for (size_t offset = 0; offset < second; ++offset) {
    Flip(kFirstLog, offset);
    EXPECT_THAT(Problem(Open(disk_)),
                HasSubstr(fmt::format("{} is damaged at offset {}:", kFirstLog,
                                      offset < kFirstBatchOffset ? 0 : kFirstBatchOffset)));
    Flip(kFirstLog, offset);
  }
  Flip(kFirstLog, second + 9);
  ASSERT_EQ(Problem(Open(disk_)), "");
  EXPECT_THAT(replayed_, ElementsAre("one"));
  Commit({"2"});
  ASSERT_TRUE(Open(disk_).ok());
  EXPECT_THAT(replayed_, ElementsAre("one", "2"));
}

TEST_F(StoreTest, RecordsInsideATornBatchAreNotTakenForLaterOnes) {
  ASSERT_TRUE(Open(disk_, "/other").ok());
  Commit({"one", "two", "three"});
  const std::string lookalike = *File("/other/log-00000000000000000001")->Read(0, 1000);
  ASSERT_TRUE(Open(disk_).ok());
  Commit({lookalike});
  Flip(kFirstLog, kFirstBatchOffset);
  EXPECT_EQ(Problem(Open(disk_)), "");
}

TEST_F(StoreTest, RefusesALaterFormat) {
  ASSERT_TRUE(Open(disk_).ok());
  std::string header = *File(kFirstLog)->Read(0, 32);
  header[2] = 2;
  const uint64_t checksum = XXH64(header.data(), header.size(), 0);
  header.append(reinterpret_cast<const char*>(&checksum), sizeof checksum);
  ASSERT_TRUE(File(kFirstLog)->Write(0, header).ok());
  EXPECT_THAT(Problem(Open(disk_)), HasSubstr("has format version 2"));
}

TEST_F(StoreTest, RefusesAShortSnapshotAndMissingFiles) {
  const std::string snapshot = "/state/snapshot-00000000000000000001";
  ASSERT_TRUE(Open(disk_).ok());
  Commit({"one"});
  ASSERT_TRUE(Snapshot({"a"}).ok());
  ASSERT_TRUE(File(snapshot)->Truncate(*File(snapshot)->Size() - kRecordHeaderBytes - 1).ok());
  EXPECT_THAT(Problem(Open(disk_)), HasSubstr("its end is missing"));
  ASSERT_TRUE(disk_.Remove(snapshot).ok());
  EXPECT_THAT(Problem(Open(disk_)), HasSubstr(std::string(kFirstLog) + " is missing"));
}

TEST_F(StoreTest, RefusesAGapBetweenSegments) {
  ASSERT_TRUE(Open(disk_).ok());
  Commit(std::vector<std::string>(3, std::string(70'000, 'x')));
  ASSERT_TRUE(Open(disk_).ok());
  EXPECT_EQ(replayed_.size(), 3);
  ASSERT_TRUE(disk_.Remove("/state/log-00000000000000000002").ok());
  EXPECT_THAT(Problem(Open(disk_)), HasSubstr("it ends before batch 2"));
}

TEST_F(StoreTest, OneFailedCommitFailsAllLaterOnes) {
  ASSERT_TRUE(Open(disk_).ok());
  disk_.BreakAfter(1);
  EXPECT_FALSE(store_->Commit("one").ok());
  disk_.Mend();
  EXPECT_FALSE(store_->Commit("two").ok());
  EXPECT_EQ(store_->last_index(), 0);
}

TEST_F(StoreTest, AnUnfinishedSnapshotLeavesNoTraceAndAllowsNoTrim) {
  ASSERT_TRUE(Open(disk_).ok());
  Commit({"one"});
  {
    const auto writer = *store_->BeginSnapshot();
    EXPECT_TRUE(writer->Add("a").ok());
    EXPECT_FALSE(store_->BeginSnapshot().ok());
  }
  EXPECT_FALSE(store_->Trim({}).ok());
  EXPECT_THAT(*disk_.ListFolder("/state"), Not(Contains(HasSubstr("snapshot"))));
  ASSERT_TRUE(Open(disk_).ok());
  EXPECT_THAT(replayed_, ElementsAre("one"));
}

TEST_F(StoreTest, TrimKeepsWhatIsLiveOrWasPutSinceTheSnapshotBegan) {
  ASSERT_TRUE(Open(disk_).ok());
  const std::string live = store_->PutContent("live");
  const std::string dead = store_->PutContent("dead");
  const std::string again = store_->PutContent("again");
  EXPECT_EQ(*store_->GetContent(dead), "dead");
  const auto writer = *store_->BeginSnapshot();
  EXPECT_EQ(store_->PutContent("again"), again);
  ASSERT_TRUE(writer->Finish().ok());
  ASSERT_TRUE(store_->Trim({ToContentHash(live)}).ok());
  EXPECT_EQ(*store_->GetContent(live), "live");
  EXPECT_EQ(*store_->GetContent(again), "again");
  EXPECT_EQ(store_->GetContent(dead).error().code, ErrorCode::kNotFound);
  EXPECT_FALSE(store_->GetContent("no hash").ok());
}

TEST_F(StoreTest, SpaceStaysBoundedWhenALittleOfEachPackLivesOn) {
  ASSERT_TRUE(Open(disk_).ok());
  std::set<std::string> live;
  for (int i = 0; i < 4000; ++i) {
    const std::string hash = store_->PutContent(fmt::format("{:200}", i));
    if (i % 40 == 0) live.insert(hash);
    Commit({"batch"});
    if (store_->WantsSnapshot()) {
      ASSERT_EQ(Problem(Snapshot({}, live)), "");
    }
  }
  EXPECT_LT(disk_.used_bytes(), 100'000) << "of the 800,000 that were put, 20,000 are live";
  ASSERT_TRUE(Open(disk_).ok());
  for (const std::string& hash : live) EXPECT_EQ(Problem(store_->GetContent(hash)), "");
}

// Each batch names a content, which is needed for as long as the batch is among the latest few or
// is one of every tenth. A snapshot holds all the batches so far.
void StoreTest::RunWithCrashes(uint64_t seed) {
  MemoryDisk disk(seed, 64);
  std::mt19937_64 random(seed);
  std::vector<std::string> batches;
  size_t known_durable = 0;
  const auto live = [&] {
    std::set<std::string> hashes;
    for (size_t i = 0; i < batches.size(); ++i) {
      if (i % 10 == 0 || i + 5 >= batches.size()) hashes.insert(batches[i].substr(0, 32));
    }
    return hashes;
  };
  for (int life = 0; life < 30 && !HasFailure(); ++life) {
    store_.reset();
    if (random() % 2 == 0) disk.CutPower();
    disk.Mend();
    disk.BreakAfter(random() % 60);
    if (const Status opened = Open(disk); !opened.ok()) {
      EXPECT_EQ(Problem(opened), "the disk is broken");
      continue;
    }
    EXPECT_GE(replayed_.size(), known_durable);
    batches.resize(known_durable = replayed_.size());
    EXPECT_TRUE(replayed_ == batches);
    EXPECT_EQ(store_->last_index(), batches.size());
    for (const std::string& hash : live()) EXPECT_EQ(Problem(store_->GetContent(hash)), "");
    do {
      const std::string content(random() % 20 * 30, static_cast<char>('a' + random() % 5));
      batches.push_back(store_->PutContent(content) + std::string(random() % 100, 'b'));
      if (!store_->Commit(batches.back()).ok()) break;
      known_durable = batches.size();
    } while (random() % 8 != 0 || Snapshot(batches, live()).ok());
  }
  store_.reset();
}

TEST_F(StoreTest, NothingCommittedIsLostToKillsAndPowerCutsAtAnyMoment) {
  for (uint64_t seed = 1; seed <= 60 && !HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    RunWithCrashes(seed);
  }
}

TEST_F(StoreTest, OnARealDiskFilesArePrivateAndTheFolderIsLockedAndShared) {
  std::string parent = ::testing::TempDir() + "drover-store-XXXXXX";
  ASSERT_NE(mkdtemp(parent.data()), nullptr);
  const std::string folder = parent + "/state";
  const std::unique_ptr<Disk> disk = OpenRealDisk();
  ASSERT_EQ(Problem(Open(*disk, folder)), "");
  ASSERT_TRUE(ReplaceFile(folder + "/job_state", "Slurm's", 0600).ok());
  ASSERT_TRUE(ReplaceFile(folder + "/log-1", "someone's", 0600).ok());
  const std::string hash = store_->PutContent("abc");
  EXPECT_EQ(hash.substr(0, 4), "\xba\x78\x16\xbf");
  Commit({"one"});
  ASSERT_EQ(Problem(Snapshot({"a"}, {hash})), "");
  Commit({"two"});
  EXPECT_THAT(Problem(Store::Open(*disk, folder, {})), HasSubstr("another controller is using"));

  ASSERT_EQ(Problem(Open(*disk, folder)), "");
  EXPECT_THAT(replayed_, ElementsAre("a", "two"));
  EXPECT_EQ(*store_->GetContent(hash), "abc");
  EXPECT_EQ(*ReadFile(folder + "/log-1", 100), "someone's");
  store_.reset();
  const std::vector<std::string> names = *disk->ListFolder(folder);
  for (const std::string& name : names) {
    struct stat status = {};
    ASSERT_EQ(stat(JoinPath(folder, name).c_str(), &status), 0);
    EXPECT_EQ(status.st_mode & 077, 0) << name;
    unlink(JoinPath(folder, name).c_str());
  }
  rmdir(folder.c_str());
  rmdir(parent.c_str());
}

}  // namespace
}  // namespace drover
