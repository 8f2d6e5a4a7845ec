// Two controllers' leaderships around a fake etcd, on a clock that the test moves.
#include "controller/etcd_leadership.h"

#include <gtest/gtest.h>

#include <filesystem>
#include <list>
#include <utility>

#include "base/random.h"
#include "etcd/memory_etcd.h"
#include "store/memory_disk.h"

namespace drover {
namespace {

constexpr Duration kClockStep{50};
constexpr Duration kTestLease{1500};
constexpr size_t kTestChunkBytes = 4096;

// One controller's threads and loop, which run only in Step().
class Candidate final : public EtcdAccess, public Loop {
 public:
  Candidate(MemoryEtcd& etcd, const ClusterConfig& cluster, uint32_t index,
            const std::string& folder)
      : EtcdAccess(*cluster.etcd), etcd_(etcd) {
    Replica::Place place = PlaceOfController(disk_, cluster, index, false);
    const std::string books = fmt::format("{}/{}-", folder, index);
    place.books = {books + "history", books + "directory", books + "outbox"};
    leadership_ = *StartEtcdLeadership(*this, cluster, *this, std::move(place));
    leadership_->Campaign({.on_elected = [this](uint64_t) { leads = true; },
                           .on_waiting = [this](const Status& fitness) { fit = fitness.ok(); },
                           .on_lost =
                               [this](const Error& why) {
                                 loss = why.message;
                                 leads = false;
                                 leadership_->Resign();
                               }});
  }
  ~Candidate() override { leadership_.reset(); }

  Leadership& leadership() { return *leadership_; }

  void Step() {
    uptime_ += kClockStep;
    for (Thread& thread : threads_) {
      if (!thread.step || uptime_ < thread.due) continue;
      thread.due = kUnlimited;
      const Duration wait = thread.step();
      thread.due = std::min(thread.due, uptime_ + wait);
    }
    for (const std::function<void()>& callback : std::exchange(posted_, {})) callback();
    if (uptime_ - last_turn < turn_interval) return;
    last_turn = uptime_;
    leadership_->Holds();
  }

  size_t chunk_bytes() const override { return kTestChunkBytes; }
  std::unique_ptr<EtcdLine> OpenLine() override {
    return etcd_.OpenLine(
        {[this](size_t) { return reaches_etcd; }, [this](Duration length) { Pause(length); }});
  }
  Duration Uptime() const override { return uptime_; }
  Time Now() const override { return Time(uptime_); }
  void Pause(Duration length) override { uptime_ += length; }
  std::string Random(size_t bytes) override { return RandomBytes(bytes); }
  std::unique_ptr<Repeater> Repeat(std::function<Duration()> step) override {
    return std::make_unique<Handle>(threads_.emplace_back(Thread{std::move(step)}));
  }
  TimerId After(Duration /*delay*/, std::function<void()> /*callback*/) override {
    ADD_FAILURE() << "this loop has no timers";
    return TimerId::kNone;
  }
  void Cancel(TimerId /*timer*/) override {}
  void Post(std::function<void()> callback) override { posted_.push_back(std::move(callback)); }

  bool reaches_etcd = true;
  Duration turn_interval = std::chrono::seconds(1);  // Of its main thread.
  Duration last_turn{};
  bool leads = false;
  bool fit = false;
  std::string loss;

 private:
  struct Thread {
    std::function<Duration()> step;
    Duration due{};
  };

  class Handle final : public Repeater {
   public:
    explicit Handle(Thread& thread) : thread_(thread) {}
    ~Handle() override { thread_.step = nullptr; }
    void Wake() override { thread_.due = {}; }

   private:
    Thread& thread_;
  };

  MemoryEtcd& etcd_;
  MemoryDisk disk_{1, kTestChunkBytes};
  Duration uptime_{};
  std::list<Thread> threads_;
  std::vector<std::function<void()>> posted_;
  std::unique_ptr<Leadership> leadership_;
};

class EtcdLeadershipTest : public testing::Test {
 protected:
  EtcdLeadershipTest() { CHECK(mkdtemp(folder_.data()) != nullptr); }
  ~EtcdLeadershipTest() override {
    backup_.reset();
    primary_.reset();
    std::filesystem::remove_all(folder_);
  }

  void Start(Duration slurmctld_timeout) {
    ClusterConfig config;
    config.etcd =
        Share(EtcdConfig{.endpoints = {"e1", "e2", "e3"}, .prefix = "/test/", .lease = kTestLease});
    config.failover = {.hosts = {{"c1"}, {"c2"}}, .timeout = slurmctld_timeout};
    config.controller_files.folder = "/state";
    primary_ = std::make_unique<Candidate>(etcd_, config, 0, folder_);
    backup_ = std::make_unique<Candidate>(etcd_, config, 1, folder_);
    Pass(std::chrono::seconds(5));
    ASSERT_TRUE(primary_->leads && backup_->fit);
  }

  void Pass(Duration length) {
    for (; length > Duration(); length -= kClockStep) {
      primary_->Step();
      backup_->Step();
    }
  }

  std::string folder_ = testing::TempDir() + "drover-leadership-XXXXXX";
  MemoryEtcd etcd_{1, kTestChunkBytes};
  std::unique_ptr<Candidate> primary_;
  std::unique_ptr<Candidate> backup_;
};

TEST_F(EtcdLeadershipTest, ATakeoverDeposesALeaderThatHasNotMadeWayWithinALease) {
  Start(std::chrono::minutes(2));
  backup_->leadership().Insist();
  Pass(kTestLease / 2);
  EXPECT_EQ(primary_->loss, "");
  Pass(4 * kTestLease);
  EXPECT_EQ(primary_->loss, "another controller has taken over");
  EXPECT_TRUE(backup_->leads);
}

TEST_F(EtcdLeadershipTest, ATakeoverThatCouldNotBeCarriedOutLapses) {
  Start(std::chrono::minutes(2));
  backup_->reaches_etcd = false;
  backup_->leadership().Insist();
  Pass(std::chrono::seconds(10));
  backup_->reaches_etcd = true;
  Pass(std::chrono::seconds(20));
  EXPECT_TRUE(primary_->leads && backup_->fit);
  EXPECT_FALSE(backup_->leads);

  backup_->leadership().Insist();
  Pass(4 * kTestLease);
  EXPECT_TRUE(backup_->leads) << "a new request counts";
}

TEST_F(EtcdLeadershipTest, ALeaderWhoseMainThreadIsStuckIsReplacedAfterSlurmctldTimeout) {
  Start(std::chrono::seconds(10));
  primary_->turn_interval = kUnlimited;
  Pass(std::chrono::seconds(8));
  EXPECT_TRUE(primary_->leads);
  Pass(std::chrono::seconds(4));
  EXPECT_EQ(primary_->loss, "it was stuck for longer than SlurmctldTimeout");
  EXPECT_TRUE(backup_->leads);
}

TEST_F(EtcdLeadershipTest, AShortSlurmctldTimeoutDoesNotTakeAnIdleLeaderForStuck) {
  Start(std::chrono::seconds(1));
  primary_->turn_interval = std::chrono::seconds(2);
  Pass(std::chrono::seconds(20));
  EXPECT_EQ(primary_->loss, "");
  primary_->turn_interval = kUnlimited;
  Pass(std::chrono::seconds(5));
  EXPECT_TRUE(backup_->leads);
}

TEST_F(EtcdLeadershipTest, WithoutSlurmctldTimeoutAStuckLeaderStays) {
  Start({});
  primary_->turn_interval = kUnlimited;
  Pass(std::chrono::minutes(3));
  EXPECT_TRUE(primary_->leads);
  EXPECT_FALSE(backup_->leads);
}

}  // namespace
}  // namespace drover
