#include "dashboard/recent.h"

#include <gtest/gtest.h>

#include <future>

namespace drover::dashboard {
namespace {

using std::chrono::seconds;

class RecentTest : public testing::Test {
 protected:
  // Each fetch gives the next number, and takes `cost`.
  int Get(const std::string& key, Duration cost = {}) {
    return **recent_.Get(key, seconds(1), [&](const auto&) {
      now_ += cost;
      return Share(++fetches_);
    });
  }

  Recent<int>::Clock::time_point now_{seconds(1)};
  Recent<int> recent_{[this] { return now_; }};
  int fetches_ = 0;
};

TEST_F(RecentTest, ViewersShareAnAnswerWhileItIsFresh) {
  for (int viewer = 0; viewer < 100; ++viewer) EXPECT_EQ(Get("all"), 1);
  EXPECT_EQ(Get("ann"), 2);
  now_ += seconds(1);
  EXPECT_EQ(Get("all"), 3);
  recent_.Forget("all");
  EXPECT_EQ(Get("all"), 4);
}

TEST_F(RecentTest, SlowAnswerIsFollowedByARestForAllKeys) {
  EXPECT_EQ(Get("ann"), 1);
  EXPECT_EQ(Get("all", seconds(2)), 2);
  now_ += seconds(7);
  EXPECT_EQ(Get("all"), 2);
  EXPECT_EQ(Get("ann"), 1);
  now_ += seconds(1);
  EXPECT_EQ(Get("ann"), 3);
}

TEST_F(RecentTest, OthersGetTheOldAnswerDuringARenewal) {
  Get("all");
  now_ += seconds(1);
  const auto renewal = [&](const Shared<int>& old) {
    return Share(*old + 10 * std::async(std::launch::async, [&] { return Get("all"); }).get());
  };
  EXPECT_EQ(**recent_.Get("all", seconds(1), renewal), 11);
  EXPECT_EQ(fetches_, 1);
}

TEST_F(RecentTest, NeitherAFailureNorAVeryOldAnswerIsKept) {
  Get("all");
  now_ += seconds(1);
  EXPECT_FALSE(recent_.Get("all", seconds(1), [](const auto&) { return Fail("gone"); }).ok());
  EXPECT_EQ(Get("all", seconds(100)), 2);
  now_ += seconds(61);
  EXPECT_EQ(Get("all"), 3);
}

}  // namespace
}  // namespace drover::dashboard
