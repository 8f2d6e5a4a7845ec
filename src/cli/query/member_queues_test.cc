#include "cli/query/member_queues.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace drover {
namespace {

class MemberQueuesTest : public testing::Test {
 protected:
  using enum FederatedPart::Standing;

  // Job 7, whose origin is a.
  static JobRow Record(FederatedPart::Standing standing, JobState state, uint32_t attempt = 0) {
    Job job;
    job.attempt = attempt;
    job.id = JobId{7};
    job.state = state;
    job.federated = Share(FederatedPart{.origin = "a",
                                        .origin_id = 1,
                                        .standing = standing,
                                        .holder = standing == kAway ? "b" : ""});
    return {Share(std::move(job))};
  }
  MemberQueue At(const std::string& cluster, std::vector<JobRow> rows) {
    return {cluster, &client_, {.rows = std::move(rows)}};
  }
  static std::string Shown(std::vector<MemberQueue> queues) {
    KeepOneRowOfEachJob(queues);
    std::vector<std::string> lines;
    for (const MemberQueue& queue : queues) {
      for (const JobRow& row : queue.jobs.rows)
        lines.push_back(fmt::format("{} {}", queue.cluster, StateName(ShownState(*row.job))));
    }
    return Join(lines, ", ");
  }

  Client client_{ClientConfig()};
  const JobRow waiting_ = Record(kHome, JobState::kPending);
  const JobRow copy_ = Record(kOffered, JobState::kPending);
  const JobRow revoked_ = Record(kAway, JobState::kRunning);
  const JobRow running_ = Record(kGranted, JobState::kRunning);
};

TEST_F(MemberQueuesTest, AJobIsShownOnceWhicheverMemberAnsweredFirst) {
  EXPECT_EQ(Shown({At("b", {copy_}), At("a", {waiting_})}), "a PENDING");
  EXPECT_EQ(Shown({At("a", {waiting_}), At("b", {running_})}), "b RUNNING");
  EXPECT_EQ(Shown({At("a", {revoked_}), At("b", {copy_})}), "b PENDING");
  EXPECT_EQ(Shown({At("a", {revoked_}), At("b", {running_})}), "b RUNNING");
}

TEST_F(MemberQueuesTest, AnAbsentMembersJobsAreShownFromOthersRecords) {
  EXPECT_EQ(Shown({At("a", {revoked_})}), "b RUNNING");
  EXPECT_EQ(Shown({At("b", {copy_}), At("c", {copy_})}), "b PENDING");
  EXPECT_EQ(Shown({At("a", {revoked_}), At("b", {})}), "");
}

TEST_F(MemberQueuesTest, ARunThatEndedDoesNotHideTheNext) {
  const JobRow failed = Record(kSettled, JobState::kFailed);
  EXPECT_EQ(Shown({At("b", {failed}), At("a", {Record(kHome, JobState::kPending, 1)})}),
            "a PENDING");
  EXPECT_EQ(Shown({At("b", {failed}), At("c", {Record(kGranted, JobState::kRunning, 1)})}),
            "c RUNNING");
}

TEST_F(MemberQueuesTest, JobsFromBeforeTheFederationMayShareAnId) {
  const JobRow old = {Share(Job{.id = JobId{7}})};
  EXPECT_EQ(Shown({At("a", {old}), At("b", {old})}), "a PENDING, b PENDING");
}

}  // namespace
}  // namespace drover
