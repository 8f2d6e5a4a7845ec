#include <gmock/gmock.h>

#include <deque>
#include <utility>
#include <vector>

#include "controller/fair_worker.h"
#include "controller/rations.h"

namespace drover {
namespace {

using testing::ElementsAre;

constexpr uint32_t kFlooder = 1;
constexpr uint32_t kBystander = 2;
constexpr uint64_t kBystandersRequest = 1'000'000;

// A loop and its worker, which run what they are given when told to.
struct SteppedThreads : Loop, Worker {
  Time Now() const override { return Time(uptime); }
  Duration Uptime() const override { return uptime; }
  TimerId After(Duration, std::function<void()>) override { return TimerId::kNone; }
  void Cancel(TimerId) override {}
  void Post(std::function<void()> callback) override { tasks.push_back(std::move(callback)); }
  void Run(std::function<void()> task) override { tasks.push_back(std::move(task)); }

  void RunAll() {
    for (; !tasks.empty(); tasks.pop_front()) tasks.front()();
  }

  Duration uptime{};
  std::deque<std::function<void()>> tasks;
};

struct RationsTest : testing::Test {
  SteppedThreads threads;
  Duration cost{};
  bool flooder_is_held = false;
  std::vector<uint64_t> served;
  Rations rations{threads,
                  [this](uint64_t request) {
                    served.push_back(request);
                    threads.uptime += cost;
                  },
                  [this](uint32_t uid) { return flooder_is_held && uid == kFlooder; }};
};

TEST_F(RationsTest, OthersGoPastAFloodWhichIsServedInOrder) {
  constexpr size_t kFlood = 2 * Rations::kRequestsInRound + 1;
  for (uint64_t i = 0; i < kFlood; ++i)
    EXPECT_EQ(rations.Offer(kFlooder, i), i < Rations::kRequestsInRound);
  EXPECT_TRUE(rations.Offer(kBystander, kBystandersRequest));
  EXPECT_EQ(served.back(), kBystandersRequest);
  served.pop_back();
  int rounds = 0;
  for (; rations.WantsRound(); ++rounds) rations.BeginRound();
  EXPECT_EQ(rounds, 2);
  EXPECT_EQ(served.size(), kFlood);
  EXPECT_TRUE(std::ranges::is_sorted(served));
}

TEST_F(RationsTest, OneSlowRequestUsesUpARound) {
  cost = 20 * Rations::kTimeInRound;
  for (uint64_t i = 0; i < 3; ++i) rations.Add(kFlooder, i);
  rations.Add(kBystander, kBystandersRequest);
  rations.BeginRound();
  EXPECT_THAT(served, ElementsAre(0, kBystandersRequest));
  rations.BeginRound();
  EXPECT_THAT(served, ElementsAre(0, kBystandersRequest, 1));
}

TEST_F(RationsTest, AUserWhoIsHeldWantsNoRound) {
  flooder_is_held = true;
  EXPECT_FALSE(rations.Offer(kFlooder, 0));
  rations.BeginRound();
  EXPECT_FALSE(rations.WantsRound());
  flooder_is_held = false;
  EXPECT_TRUE(rations.WantsRound());
  EXPECT_FALSE(rations.Offer(kFlooder, 1));
  rations.BeginRound();
  EXPECT_THAT(served, ElementsAre(0, 1));
}

TEST(FairWorker, ATaskWaitsBehindFewOfAFloodAndUnwantedOnesAreDropped) {
  SteppedThreads threads;
  FairWorker worker(threads, threads);
  std::vector<uint64_t> done;
  const auto run = [&](uint32_t uid, uint64_t number) {
    worker.Run(uid, {[number] { return number != 3; },
                     [&done, number] { return [&done, number] { done.push_back(number); }; }});
  };
  for (uint64_t i = 0; i < 6; ++i) run(kFlooder, i);
  run(kBystander, kBystandersRequest);
  EXPECT_EQ(worker.UnfinishedOf(kFlooder), 6U);
  threads.RunAll();
  EXPECT_THAT(done, ElementsAre(0, 1, kBystandersRequest, 2, 4, 5));
  EXPECT_EQ(worker.UnfinishedOf(kFlooder), 0U);
}

}  // namespace
}  // namespace drover
