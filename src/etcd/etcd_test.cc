// Each test of EtcdTest runs against a real etcd and against the fake, which so is held to the real
// one. Those of EtcdFaultTest need the fake's faults.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <random>

#include "base/files.h"
#include "etcd/courier.h"
#include "etcd/etcd_store.h"
#include "etcd/test_etcd.h"

namespace drover {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using Strings = std::vector<std::string>;

template <class T>
T Must(Result<T> result) {
  if (!result.ok()) ADD_FAILURE() << result.error().message;
  CHECK(result.ok());
  return *std::move(result);
}

void Must(const Status& status) { EXPECT_TRUE(status.ok()) << status.error().message; }

template <class T>
std::string ErrorOf(const T& result) {
  return result.ok() ? "no error" : result.error().message;
}

class EtcdFixture : public ::testing::Test {
 protected:
  void Use(std::unique_ptr<EtcdAccess> access) {
    access_ = std::move(access);
    client_.emplace(*access_);
  }

  // As soon as it can, with or without a wait for the lease.
  std::shared_ptr<EtcdTerm> Elect(const std::string& name) {
    EtcdElection election(*client_, name);
    while (true) {
      Must(election.Observe());
      if (std::shared_ptr<EtcdTerm> term = Must(election.Claim())) return term;
    }
  }

  EtcdSeat SeatOf(const std::string& name) {
    term_ = Elect(name);
    return {*access_, term_, name, {"a", "b"}};
  }

  EtcdView View() { return Must(ReadEtcdView(*client_)); }

  std::unique_ptr<Store> Found(uint64_t last_index = 0) {
    EtcdSeat seat = SeatOf("a");
    std::unique_ptr<Store> store = Must(FoundEtcdStore(seat, View(), "one", last_index));
    Snapshot(*store, {"first"});
    return store;
  }

  std::unique_ptr<Store> TakeOver(const std::string& name) {
    EtcdSeat seat = SeatOf(name);
    return Must(OpenEtcdStore(seat, View()));
  }

  static void Snapshot(Store& store, const Strings& records,
                       const std::set<std::string>& live = {}) {
    const std::unique_ptr<SnapshotWriter> writer = Must(store.BeginSnapshot());
    for (const std::string& record : records) Must(writer->Add(record));
    Must(writer->Finish());
    std::vector<ContentHash> hashes;
    std::ranges::transform(live, std::back_inserter(hashes), ToContentHash);
    Must(store.Trim(hashes));
  }

  // The oldest snapshot's records, and the batches after it.
  Strings Replay() {
    const EtcdView view = View();
    const EtcdSnapshot& oldest = view.catalog.snapshots.at(0);
    Strings seen;
    const auto see = [&](std::string_view bytes) {
      seen.emplace_back(bytes);
      return Status();
    };
    Must(ReadEtcdSnapshot(*client_, oldest, see));
    Must(ReadEtcdLog(*client_, oldest.index, view.head.last_index,
                     [&](uint64_t, std::string_view batch) { return see(batch); }));
    return seen;
  }

  size_t Count(const char* keys) {
    EtcdTxn::Range range = KeysUnder(keys);
    range.keys_only = true;
    return Must(client_->Read(range)).size();
  }

  std::string Noise(size_t chunks) {
    std::string bytes(chunks * access_->chunk_bytes() + random_() % 3, '\0');
    std::ranges::generate(bytes, [&] { return static_cast<char>(random_()); });
    return bytes;
  }

  std::minstd_rand random_;
  MemoryEtcd fake_{1, 256};
  std::unique_ptr<EtcdAccess> access_;
  std::optional<EtcdClient> client_;
  std::shared_ptr<EtcdTerm> term_;
};

class EtcdTest : public EtcdFixture, public ::testing::WithParamInterface<bool> {
 protected:
  void SetUp() override {
    if (!GetParam()) return Use(std::make_unique<FakeEtcdAccess>(fake_));
    static const Result<std::unique_ptr<RealEtcd>> real = RealEtcd::Start();
    if (!real.ok() && real.error().code == ErrorCode::kNotFound) GTEST_SKIP() << "no etcd";
    ASSERT_TRUE(real.ok()) << real.error().message;
    Use(Must(OpenEtcdAccess((*real)->NewConfig(), "lab")));
  }
};

INSTANTIATE_TEST_SUITE_P(Both, EtcdTest, ::testing::Bool(),
                         [](const auto& kind) { return kind.param ? "Real" : "Fake"; });

TEST_P(EtcdTest, TransactionsAreConditionalAndHaveLimits) {
  const std::string odd("\0\xff\"", 3);
  const EtcdOutcome put = Must(client_->Run({.conditions = {{"k", 0}}, .puts = {{"k", odd}}}));
  EXPECT_TRUE(put.succeeded);
  const EtcdOutcome again = Must(
      client_->Run({.conditions = {{"k", 0}}, .puts = {{"k"}}, .reads_if_not = {{"k"}, {"l"}}}));
  EXPECT_FALSE(again.succeeded);
  EXPECT_EQ(OnlyItem(again.reads[0]).value, odd);
  EXPECT_EQ(OnlyItem(again.reads[0]).revision, put.revision);
  EXPECT_TRUE(again.reads[1].empty());

  EtcdTxn many;
  for (size_t i = 0; i <= kEtcdMaxOperations; ++i) many.puts.push_back({std::to_string(i)});
  EXPECT_THAT(ErrorOf(client_->Run(many)), HasSubstr("too many operations"));
  EXPECT_THAT(ErrorOf(client_->Run({.puts = {{"k", Noise(kEtcdMaxChunksInRequest + 1)}}})),
              HasSubstr("too large"));
  EXPECT_THAT(ErrorOf(client_->Run({.removals = {KeysUnder("k")}, .puts = {{"k1"}}})),
              HasSubstr("duplicate key"));
  Must(client_->Compact(put.revision));
  Must(client_->Compact(put.revision));
  EXPECT_GT(Must(client_->Examine()).used_bytes, 0);
}

TEST_P(EtcdTest, TheLeadingMemberIsPreferred) {
  client_->PreferLeadingMember();
  EXPECT_TRUE(Must(client_->Examine()).leads);
}

TEST_P(EtcdTest, WhatIsLargerThanARequestComesBackWhole) {
  const std::unique_ptr<Store> store = Found(41);
  const std::string script = Noise(7);
  const std::string record = Noise(5);
  const std::string batch = Noise(7);
  Snapshot(*store, {"", record, "last"});
  const std::string hash = store->PutContent(script);
  const std::string empty = store->PutContent("");
  Strings small(2 * kEtcdMaxOperations);
  for (size_t i = 0; i < small.size(); ++i) small[i] = store->PutContent(std::to_string(i));
  Must(store->Commit(batch));
  Must(store->Commit("next"));

  const std::unique_ptr<Store> next = TakeOver("b");
  EXPECT_EQ(next->last_index(), 43);
  EXPECT_TRUE(Replay() == Strings({"", record, "last", batch, "next"}));
  EXPECT_TRUE(Must(next->GetContent(hash)) == script);
  EXPECT_EQ(Must(next->GetContent(empty)), "");
  EXPECT_EQ(Must(next->GetContent(small.back())), std::to_string(small.size() - 1));
}

TEST_P(EtcdTest, ADeposedLeaderWritesNothing) {
  const std::unique_ptr<Store> old = Found();
  const std::shared_ptr<EtcdTerm> old_term = term_;
  Must(old->Commit("kept"));
  const std::unique_ptr<SnapshotWriter> writer = Must(old->BeginSnapshot());
  // The head is still as the old one left it.
  const EtcdSeat seat = SeatOf("b");
  EXPECT_GT(seat.term->epoch(), old_term->epoch());
  EXPECT_THAT(ErrorOf(writer->Finish()), HasSubstr("taken over"));
  old->PutContent("script");
  EXPECT_THAT(ErrorOf(old->Commit("stale")), HasSubstr("taken over"));
  EXPECT_FALSE(old_term->IsFresh(*access_));
  EXPECT_THAT(ErrorOf(old_term->Pulse(*client_)), HasSubstr("taken over"));
  Must(Vacate(*client_, *old_term));

  Must(Must(OpenEtcdStore(seat, View()))->Commit("new"));
  EXPECT_THAT(Replay(), ElementsAre("first", "kept", "new"));
  EXPECT_EQ(Count(kContentKeys), 0);
}

TEST_P(EtcdTest, AClaimLosesToAnySignOfLife) {
  const std::unique_ptr<Store> store = Found();
  EtcdElection rival(*client_, "b");
  Must(rival.Observe());
  EXPECT_EQ(rival.claim().holder, "a");
  Must(term_->Pulse(*client_));
  EXPECT_EQ(Must(rival.Claim()), nullptr);
  Must(rival.Observe());
  Must(store->Commit("batch"));
  EXPECT_EQ(Must(rival.Claim()), nullptr);
  Must(Vacate(*client_, *term_));
  EXPECT_EQ(Must(rival.Observe()), Duration());
  EXPECT_LE(Must(rival.Claim())->begins(), access_->Uptime());
}

TEST_P(EtcdTest, TrimmingKeepsWhatIsLiveAndWhatAStandbyNeeds) {
  const std::unique_ptr<Store> store = Found();
  const std::string live = store->PutContent("live");
  const std::string dead = store->PutContent("dead");
  const std::string revived = store->PutContent("revived");
  Must(store->Commit("1"));
  Must(WritePosition(*client_, "b", 0));
  Must(WritePosition(*client_, "retired", 0));
  Snapshot(*store, {"second"}, {live});
  store->PutContent("revived");
  Must(store->Commit("2"));
  EXPECT_THAT(Replay(), ElementsAre("first", "1", "2"));
  EXPECT_EQ(Must(ReadEtcdContent(*client_, live)), "live");
  EXPECT_EQ(Must(ReadEtcdContent(*client_, revived)), "revived");
  EXPECT_THAT(ErrorOf(ReadEtcdContent(*client_, dead)), HasSubstr("missing"));

  Must(Must(store->BeginSnapshot())->Add(Noise(2)));  // Never finished.
  Must(WritePosition(*client_, "b", 2));
  Snapshot(*store, {"third"});
  Must(store->Tend());
  EXPECT_THAT(Replay(), ElementsAre("third"));
  EXPECT_EQ(Count(kLogKeys) + Count(kContentKeys), 0);
  EXPECT_EQ(Count(kSnapshotKeys), 1);
  EXPECT_EQ(ReadEtcdLog(*client_, 0, 2, nullptr).error().code, ErrorCode::kNotFound);
}

TEST_P(EtcdTest, ALaterFormatIsRefused) {
  Must(client_->Run({.puts = {{kCatalogKey, EncodeValue(EtcdCatalog{kEtcdFormatVersion + 1})}}}));
  EXPECT_THAT(ErrorOf(ReadEtcdView(*client_)), HasSubstr("has format 2"));
}

TEST_P(EtcdTest, AFileReachesAStandbyThroughAChangeOfLeader) {
  const std::string path = ::testing::TempDir() + "courier-" + LowerHex(RandomBytes(8));
  const auto sender_of = [&](const std::string& bytes) {
    return FileSender(*client_, [path, bytes] {
      Must(ReplaceFile(path + "-sent", bytes, 0600));
      return OpenFile(path + "-sent", O_RDONLY);
    });
  };
  FileReceiver receiver(*client_, "b", path);
  FileSender first = sender_of(Noise(9));
  for (int i = 0; i < 2; ++i) {
    EXPECT_FALSE(Must(receiver.Fetch()));
    EXPECT_TRUE(Must(first.Serve()));
  }
  const std::string bytes = Noise(3);
  FileSender second = sender_of(bytes);
  while (!Must(receiver.Fetch())) ASSERT_TRUE(Must(second.Serve()));
  EXPECT_TRUE(Must(ReadFile(path, bytes.size())) == bytes);
  EXPECT_EQ(Count(kCopyKeys), 0);
  unlink(path.c_str());
  unlink((path + "-sent").c_str());
}

class EtcdFaultTest : public EtcdFixture {
 protected:
  EtcdFaultTest() { Use(std::make_unique<FakeEtcdAccess>(fake_)); }
  FakeEtcdAccess& access() { return static_cast<FakeEtcdAccess&>(*access_); }
};

TEST_F(EtcdFaultTest, EachBatchIsLoggedOnceWhateverBecomesOfItsTries) {
  const std::unique_ptr<Store> store = Found();
  fake_.LoseOneIn(5);
  Strings expected;
  for (int i = 0; i < 300; ++i) {
    // It is in turn dead and alive, so a removal that came late would lose it.
    const std::string hash = i % 20 >= 10 ? store->PutContent("script") : "";
    if (i % 10 == 0) {
      expected = {Noise(2)};
      Snapshot(*store, expected, {hash});
    }
    Must(store->Commit(expected.emplace_back(Noise(i % 7))));
    if (i % 20 == 19) fake_.DeliverLate();
    if (!hash.empty()) Must(ReadEtcdContent(*client_, hash));
    ASSERT_TRUE(Replay() == expected) << "after batch " << i + 1;
  }
  EXPECT_EQ(store->last_index(), 300);
  EXPECT_GT(fake_.lost_answers(), 100);
}

TEST_F(EtcdFaultTest, HalfABatchIsNoPartOfTheLog) {
  const std::unique_ptr<Store> old = Found();
  access().reaches = [left = 1](size_t) mutable { return left-- > 0; };
  EXPECT_THAT(ErrorOf(old->Commit(Noise(12))), HasSubstr("no quorum"));
  access().reaches = [](size_t) { return true; };
  EXPECT_GT(Count(kLogKeys), 0);
  Must(TakeOver("b")->Commit("whole"));
  EXPECT_THAT(Replay(), ElementsAre("first", "whole"));
}

TEST_F(EtcdFaultTest, AnotherClustersStateIsRefusedUntilItHasLeft) {
  Found();
  FakeEtcdAccess other(fake_, "trial");
  EtcdClient stranger(other);
  EXPECT_THAT(ErrorOf(ReadEtcdView(stranger)), ::testing::ContainsRegex("lab.*/test/.*trial"));
  Must(LeaveEtcd(SeatOf("a")));
  EXPECT_FALSE(Must(ReadEtcdView(stranger)).holds_state());
}

// It does every write, but the answers to those of half a chunk or more are lost.
class SlowEtcdAccess final : public EtcdAccess {
 public:
  explicit SlowEtcdAccess(EtcdAccess& quick)
      : EtcdAccess(quick.config(), quick.cluster()), quick_(quick) {}

  size_t chunk_bytes() const override { return quick_.chunk_bytes(); }
  std::unique_ptr<EtcdLine> OpenLine() override { return std::make_unique<Line>(*this); }
  Duration Uptime() const override { return quick_.Uptime(); }
  Time Now() const override { return quick_.Now(); }
  void Pause(Duration length) override { quick_.Pause(length); }
  std::string Random(size_t bytes) override { return quick_.Random(bytes); }
  std::unique_ptr<Repeater> Repeat(std::function<Duration()> /*step*/) override { return nullptr; }

  size_t large_writes = 0;
  std::optional<Error> next_failure;  // The next transaction fails so, and is not done.

 private:
  class Line final : public EtcdLine {
   public:
    explicit Line(SlowEtcdAccess& owner) : owner_(owner), line_(owner.quick_.OpenLine()) {}

    Result<EtcdOutcome> Execute(size_t member, const EtcdTxn& txn, Duration timeout) override {
      if (owner_.next_failure) return *std::exchange(owner_.next_failure, std::nullopt);
      Result<EtcdOutcome> outcome = line_->Execute(member, txn, timeout);
      size_t bytes = 0;
      for (const EtcdTxn::Put& put : txn.puts) bytes += put.value.size();
      if (bytes < owner_.chunk_bytes() / 2) return outcome;
      ++owner_.large_writes;
      owner_.Pause(timeout);
      return Fail(ErrorCode::kUnreachable, "no answer in time");
    }
    Status Compact(size_t member, int64_t revision, Duration timeout) override {
      return line_->Compact(member, revision, timeout);
    }
    Result<EtcdMemberStatus> Examine(size_t member, Duration timeout) override {
      return line_->Examine(member, timeout);
    }

   private:
    SlowEtcdAccess& owner_;
    const std::unique_ptr<EtcdLine> line_;
  };

  EtcdAccess& quick_;
};

TEST_F(EtcdFaultTest, ASlowEtcdGetsEachChunkOnceAndAlone) {
  Found();
  SlowEtcdAccess slow(*access_);
  const std::shared_ptr<EtcdTerm> term = Elect("b");
  const std::unique_ptr<Store> store = Must(OpenEtcdStore({slow, term, "b", {"a", "b"}}, View()));
  const std::string batch = Noise(5);
  Must(store->Commit(batch));
  EXPECT_EQ(slow.large_writes, 5);
  EXPECT_FALSE(term->over());
  EXPECT_TRUE(Replay() == Strings({"first", batch}));
}

TEST_F(EtcdFaultTest, ATimeOutDoesNotHideWhyAMemberFailedBefore) {
  access().reaches = [](size_t) { return false; };
  SlowEtcdAccess slow(*access_);
  slow.next_failure = Fail(ErrorCode::kUnreachable, "bad certificate");
  EXPECT_THAT(ErrorOf(EtcdClient(slow).Read({"key"})),
              HasSubstr("e1: bad certificate; e2: no answer in time"));
}

TEST_F(EtcdFaultTest, OneSilentMemberCostsOneTimeOutAndNotTheLease) {
  const std::unique_ptr<Store> store = Found();
  const Duration before = access_->Uptime();
  access().reaches = [](size_t member) { return member != 0; };
  Must(store->Commit("1"));
  Must(term_->Pulse(*client_));
  EXPECT_EQ(access_->Uptime() - before, access_->config().lease / 3);
  EXPECT_TRUE(term_->IsFresh(*access_));
}

TEST_F(EtcdFaultTest, ALeaderStopsCountingOnItsLeaseBeforeAStandbyMayClaim) {
  const std::shared_ptr<EtcdTerm> term = Elect("a");
  EtcdElection rival(*client_, "b");
  Duration left = Must(rival.Observe());
  EXPECT_EQ(left, access_->config().lease);
  access_->Pause(left / 2);
  EXPECT_TRUE(term->IsFresh(*access_));
  // Trouble with etcd starts the count again.
  access().reaches = [](size_t member) { return member != 0; };
  left = Must(rival.Observe());
  EXPECT_EQ(left, access_->config().lease);
  access_->Pause(left);
  EXPECT_FALSE(term->IsFresh(*access_));
  EXPECT_EQ(Must(rival.Observe()), Duration());
}

TEST_F(EtcdFaultTest, AForcedTermBeginsOnlyAfterTheLease) {
  Elect("a");
  EXPECT_EQ(Elect("b")->begins(), access_->Uptime() + access_->config().lease);
}

TEST_F(EtcdFaultTest, NearTheQuotaJobsAreRefusedAndNothingIsKeptForStandbys) {
  const std::unique_ptr<Store> store = Found();
  Must(WritePosition(*client_, "b", 0));
  Must(store->Commit("1"));
  Must(store->CheckRoom());
  EXPECT_FALSE(store->WantsSnapshot());
  term_->used_bytes = (access_->config().quota_mib << 20) * 7 / 10;
  EXPECT_THAT(ErrorOf(store->CheckRoom()), HasSubstr("quota of 2048 MiB"));
  access_->Pause(std::chrono::seconds(3));
  EXPECT_TRUE(store->WantsSnapshot());
  Snapshot(*store, {"second"});
  EXPECT_THAT(Replay(), ElementsAre("second"));
}

}  // namespace
}  // namespace drover
