#include "gateway/body_budget.h"

#include <gtest/gtest.h>

#include <thread>

#include "gateway/request_body.h"

namespace drover {
namespace {

constexpr size_t kUsersShare = BodyBudget::kMaxBytesOfUser;

TEST(BodyBudget, OneUserLeavesRoomForOthersAndForRequestsWithoutBodies) {
  BodyBudget budget;
  const std::shared_ptr<void> held = budget.Take(1, kUsersShare, {});
  ASSERT_TRUE(held);
  EXPECT_FALSE(budget.Take(1, 1, {}));
  EXPECT_TRUE(budget.Take(1, 0, {}));
  EXPECT_TRUE(budget.Take(2, kUsersShare, {}));
}

TEST(BodyBudget, AllUsersTogetherAreBoundedAndWaitTheirTurn) {
  BodyBudget budget;
  std::vector<std::shared_ptr<void>> held(BodyBudget::kMaxBytesOfAll / kUsersShare);
  for (uint32_t uid = 0; uid < held.size(); ++uid) held[uid] = budget.Take(uid, kUsersShare, {});
  EXPECT_FALSE(budget.Take(99, 1, {}));
  const std::jthread ending([&] { held.pop_back(); });
  EXPECT_TRUE(budget.Take(99, kUsersShare, std::chrono::minutes(5)));
}

TEST(BodyBudget, ABodyInChunksCountsAsTheLongestWhichFits) {
  EXPECT_EQ(LongestBodyOf({}), 0U);
  EXPECT_EQ(LongestBodyOf({.headers = {{"content-length", "12"}}}), 12U);
  const size_t longest = LongestBodyOf({.headers = {{"transfer-encoding", "chunked"}}});
  EXPECT_EQ(longest, HttpLimits().body_bytes);
  EXPECT_LE(MemoryForBody(longest), kUsersShare);
}

}  // namespace
}  // namespace drover
