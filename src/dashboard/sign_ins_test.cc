#include "dashboard/sign_ins.h"

#include <gtest/gtest.h>

namespace drover::dashboard {
namespace {

constexpr Time kSignInTime{std::chrono::hours(1)};
constexpr Time kSignInExpiry{std::chrono::hours(2)};

TEST(SignIns, NeedCookieAndProofOfOneThatHasNotExpired) {
  SignIns all;
  const SignIn ann =
      all.Add({"ann's token"}, {.owner = {1}, .expires = kSignInExpiry}, kSignInTime);
  const SignIn bob = all.Add({"bob's token"}, {.owner = {2}}, kSignInTime);
  EXPECT_EQ(all.Find(ann.id, ann.proof, kSignInTime).value_or(bob).bearer.token, "ann's token");
  EXPECT_FALSE(all.Find(ann.id, "", kSignInTime));
  EXPECT_FALSE(all.Find(ann.id, bob.proof, kSignInTime));
  EXPECT_FALSE(all.Find("", ann.proof, kSignInTime));
  EXPECT_FALSE(all.Find(ann.id, ann.proof, kSignInExpiry));
  all.Remove(bob.id);
  all.Update(bob);
  EXPECT_FALSE(all.Find(bob.id, bob.proof, kSignInTime));
}

TEST(SignIns, ManyOfOneUserDisplaceOnlyThatUsersIdleOnes) {
  SignIns all;
  const SignIn ann = all.Add({}, {.owner = {1}}, kSignInTime);
  SignIn in_use = all.Add({}, {.owner = {2}}, kSignInTime);
  in_use.checked = kSignInTime;
  all.Update(in_use);
  std::vector<SignIn> idle(100);
  for (SignIn& each : idle) each = all.Add({}, {.owner = {2}}, kSignInTime);
  const auto is_known = [&](const SignIn& each) {
    return all.Find(each.id, each.proof, kSignInTime).has_value();
  };
  EXPECT_TRUE(is_known(ann));
  EXPECT_TRUE(is_known(in_use));
  EXPECT_EQ(static_cast<size_t>(std::ranges::count_if(idle, is_known)), SignIns::kMaxOfOneUser - 1);
}

}  // namespace
}  // namespace drover::dashboard
