// Limits that weigh more than one job's own figures.
#include <gmock/gmock.h>

#include "core/explain.h"
#include "core/limit_use.h"
#include "core/policy_fixture.h"

namespace drover {
namespace {

using testing::EndsWith;
using testing::HasSubstr;
using testing::StartsWith;

class GroupLimitsTest : public PolicyTest {
 protected:
  static uint32_t Flag(QosFlag flag) { return 1U << static_cast<uint32_t>(flag); }

  // Two components, each as `request`.
  std::string RunPair(const JobRequest& request) {
    SubmitJob pair = Script();
    pair.request = request;
    pair.components = {request};
    pair.run_as = Owner{1001, 1001, "user1"};
    const Result<Submitted> reply = Ask(kRoot, pair);
    return reply.ok() ? fmt::format("{}", reply->id) : reply.error().message;
  }
  std::string Cause(std::string_view job) {
    const auto answer = Answer(*cluster_, {{kRoot}}, Explain{*ParseJobRef(job)});
    std::string text;
    for (const Finding& finding : (*answer)->findings) text += finding.text;
    return text;
  }
};

TEST_F(GroupLimitsTest, ComponentsCountTogetherAgainstNodes) {
  Member("user1", "physics").group.tres = {{"node", 1}};
  Publish();
  RunPair(Cpus(4));
  EXPECT_THAT(Queue(), StartsWith("1+0 PD AssocGrpNodeLimit, 1+1 PD"));
  EXPECT_THAT(Cause("1"), HasSubstr("together ask for 2 nodes"));
  Member("user1", "physics").group.tres = {{"node", 2}};
  Publish();
  EXPECT_EQ(Queue(), "1+0 R, 1+1 R");
}

TEST_F(GroupLimitsTest, ComponentsCountTogetherAgainstMinutes) {
  Member("user1", "physics").group.tres_run_minutes = {{"cpu", 150}};
  Publish();
  Run(1, Cpus(1));
  RunPair(Cpus(1));
  EXPECT_THAT(Queue(), StartsWith("1 R, 2+0 PD AssocGrpCPURunMinutesLimit"));
  EXPECT_EQ(LimitsInTheWay(*cluster_, *List("2+1").at(0).job).at(0).asked, 120);
  ExitScript("1");
  Pass(2);
  EXPECT_EQ(Queue("2"), "2+0 R, 2+1 R");
}

TEST_F(GroupLimitsTest, DenyOnLimitRefusesComponentsThatPassALimitTogether) {
  Qos& strict = QosOf("strict");
  strict.flags = Flag(QosFlag::kDenyOnLimit);
  strict.per_user.tres_run_minutes = {{"cpu", 100}};
  Member("user1", "physics");
  Publish();
  EXPECT_THAT(RunPair(Cpus(1, 60, "strict")), HasSubstr("RunMinsPerUser"));
  EXPECT_EQ(RunPair(Cpus(1, 50, "strict")), "1");
}

TEST_F(GroupLimitsTest, RelativeLimitsAreOfTheClusterOrOfTheirPartition) {
  Qos& half = QosOf("half");
  half.flags = Flag(QosFlag::kRelative);
  half.per_user.tres = {{"cpu", 50}};
  Member("user1", "physics");
  Member("user2", "physics");
  Publish();
  for (const uint32_t cpus : {3, 1, 1}) Run(1, Cpus(cpus, 60, "half"));
  EXPECT_EQ(Queue(), "1 R, 2 R, 3 PD QOSMaxCpuPerUserLimit");
  EXPECT_THAT(Cause("3"), HasSubstr("QOS half allows each user 4 CPUs"));

  config_.partitions.push_back({.name = "lab", .nodes = {"n2"}, .qos = "half"});
  Publish();
  JobRequest request = Cpus(3);
  request.partitions = {"lab"};
  Run(2, request);
  EXPECT_THAT(Cause("4"), HasSubstr("QOS half allows each user 2 CPUs"));
}

class LimitStopTest : public GroupLimitsTest {
 protected:
  LimitStopTest() {
    scheduling_.stops_at_association_limit = true;
    Member("user1", "physics").group.tres = {{"cpu", 3}};
    Member("user2", "arts");
    Publish();
    Run(1, Cpus(2));
  }
};

TEST_F(LimitStopTest, NoJobPassesOneThatWaitsForItsAccount) {
  Run(1, Cpus(2));
  Run(2, Cpus(1));
  EXPECT_EQ(Queue(), "1 R, 2 PD AssocGrpCpuLimit, 3 PD Priority");
  EXPECT_THAT(Cause("3"), HasSubstr("assoc_limit_stop"));
  ExitScript("1");
  EXPECT_EQ(Queue("2,3"), "2 R, 3 R");
}

TEST_F(LimitStopTest, TheStopGoesWithTheJob) {
  Run(1, Cpus(2));
  Run(2, Cpus(1));
  EXPECT_THAT(Queue(), EndsWith("3 PD Priority"));
  Control(ControlJobs::Action::kCancel, "2");
  EXPECT_EQ(Queue("3"), "3 R");
}

TEST_F(LimitStopTest, AJobThatCanNeverStartStopsNone) {
  Run(1, Cpus(4));
  Run(2, Cpus(1));
  EXPECT_EQ(Queue(), "1 R, 2 PD AssocGrpCpuLimit, 3 R");
  Run(1, {.resources = {.sharing = Sharing::kExclusive}});
  Run(2, Cpus(1));
  EXPECT_EQ(Queue("4,5"), "4 PD AssocGrpCpuLimit, 5 R");
}

TEST_F(LimitStopTest, ALimitThatNoJobHoldsStopsNone) {
  ExitScript("1");
  Member("user1", "physics").group.tres = {{"node", 1}};
  Publish();
  RunPair(Cpus(4));
  Run(2, Cpus(1));
  EXPECT_EQ(Queue("4"), "4 R");
}

TEST_F(GroupLimitsTest, WithoutBackfillNoJobPassesOneThatMayNotReserve) {
  scheduling_.backfill = {.enabled = false, .least_priority = 5000};
  Member("user1", "physics");
  Publish();
  Run(1, Cpus(2));
  Run(1, {.resources = {.tasks = 8}});
  Run(1, Cpus(1));
  EXPECT_EQ(Queue("3"), "3 PD Priority");
}

TEST_F(GroupLimitsTest, RelativeBillingGoesByThePartitionsWeights) {
  Qos& half = QosOf("half");
  half.flags = Flag(QosFlag::kRelative);
  half.group.tres = {{"billing", 50}};
  config_.partitions[0].billing_weights = {{"cpu", 10}};
  Member("user1", "physics");
  Publish();
  for (const uint32_t cpus : {4, 1}) Run(1, Cpus(cpus, 60, "half"));
  EXPECT_EQ(Queue(), "1 R, 2 PD QOSGrpBilling");
}

}  // namespace
}  // namespace drover
