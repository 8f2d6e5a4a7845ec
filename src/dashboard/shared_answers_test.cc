#include "dashboard/shared_answers.h"

#include <gtest/gtest.h>

#include <future>

namespace drover::dashboard {
namespace {

using std::chrono::seconds;

class SharedAnswersTest : public testing::Test {
 protected:
  // Each fetch gives the next number, and takes `cost`.
  int Get(const std::string& key, Duration cost = {}) {
    return **answers_.Get(key, seconds(1), [&](const auto&) {
      now_ += cost;
      return Share(++fetches_);
    });
  }

  SharedAnswers<int>::Clock::time_point now_{seconds(1)};
  SharedAnswers<int> answers_{[this] { return now_; }};
  int fetches_ = 0;
};

TEST_F(SharedAnswersTest, ViewersShareAnAnswerWhileItIsFresh) {
  for (int viewer = 0; viewer < 100; ++viewer) EXPECT_EQ(Get("all"), 1);
  EXPECT_EQ(Get("ann"), 2);
  now_ += seconds(1);
  EXPECT_EQ(Get("all"), 3);
  answers_.Forget("all");
  EXPECT_EQ(Get("all"), 4);
}

TEST_F(SharedAnswersTest, SlowAnswerIsFollowedByARestForAllKeys) {
  EXPECT_EQ(Get("ann"), 1);
  EXPECT_EQ(Get("all", seconds(2)), 2);
  now_ += seconds(7);
  EXPECT_EQ(Get("all"), 2);
  EXPECT_EQ(Get("ann"), 1);
  now_ += seconds(1);
  EXPECT_EQ(Get("ann"), 3);
}

TEST_F(SharedAnswersTest, OthersGetTheOldAnswerDuringARenewal) {
  Get("all");
  now_ += seconds(1);
  const auto renewal = [&](const Shared<int>& old) {
    return Share(*old + 10 * std::async(std::launch::async, [&] { return Get("all"); }).get());
  };
  EXPECT_EQ(**answers_.Get("all", seconds(1), renewal), 11);
  EXPECT_EQ(fetches_, 1);
}

TEST_F(SharedAnswersTest, NeitherAFailureNorAVeryOldAnswerIsKept) {
  Get("all");
  now_ += seconds(1);
  EXPECT_FALSE(answers_.Get("all", seconds(1), [](const auto&) { return Fail("gone"); }).ok());
  EXPECT_EQ(Get("all", seconds(100)), 2);
  now_ += seconds(61);
  EXPECT_EQ(Get("all"), 3);
}

}  // namespace
}  // namespace drover::dashboard
