#include "core/kept_answers.h"

#include <gmock/gmock.h>

#include <random>

namespace drover {
namespace {

// Enough of them that some buckets overflow.
TEST(KeptAnswersTest, FindsExactlyThoseNotYetDropped) {
  std::mt19937_64 random(1);
  KeptAnswers answers;
  std::vector<std::string> ids;
  size_t dropped = 0;
  for (int round = 0; round < 20; ++round) {
    for (int i = 0; i < 1000; ++i) {
      ids.push_back(fmt::format("{:016x}", random()));
      answers.Add({}, {.request_id = ids.back(), .job = JobId{ids.size()}});
    }
    answers.Add({}, {.request_id = ids.back(), .job = JobId::kNone});
    const size_t count = random() % 1000;
    answers.DropOldest(count);
    dropped += count;
    ASSERT_EQ(answers.size(), ids.size() - dropped);
    for (size_t i = 0; i < ids.size(); ++i) {
      const Shared<Answered> found = answers.Find(ids[i]);
      ASSERT_EQ(found ? found->job : JobId::kNone, i < dropped ? JobId::kNone : JobId{i + 1});
    }
  }
}

TEST(KeptAnswersTest, TakesAnIdAgainOnceItWasDropped) {
  KeptAnswers answers;
  answers.Add({}, {.request_id = "one", .job = JobId{1}});
  answers.DropOldest(5);
  EXPECT_EQ(answers.Find("one"), nullptr);
  answers.Add({}, {.request_id = "one", .job = JobId{2}});
  EXPECT_EQ(answers.Find("one")->job, JobId{2});
}

}  // namespace
}  // namespace drover
