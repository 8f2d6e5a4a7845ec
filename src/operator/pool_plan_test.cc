#include "operator/pool_plan.h"

#include <gtest/gtest.h>

#include <map>

#include "base/text.h"
#include "pod/contract.h"

namespace drover::kube {
namespace {

using std::chrono::seconds;
using TestPhase = Member::Pod::Phase;

class Planning : public testing::Test {
 protected:
  // As many pods as that, each with an idle node.
  void Start(uint32_t count) {
    goal_.least = goal_.most = count;
    for (uint32_t ordinal = 0; ordinal < count; ++ordinal) Join(ordinal);
  }

  void Join(uint32_t ordinal) {
    const std::string address = fmt::format("address{}", ordinal);
    pods_[ordinal] = {.address = address, .created = moment_.now};
    nodes_[ordinal] = {.config = {.address = address}, .registered = true, .responding = true};
  }

  void Drain(uint32_t ordinal, std::string_view reason) {
    nodes_[ordinal].condition = {
        .drain = true, .reason = std::string(reason), .reason_time = moment_.now};
  }

  void OutdateAll() {
    for (auto& [ordinal, pod] : pods_) pod.outdated = true;
  }

  // As in "create 2; drain 1 (scaling in)".
  std::string Plan() {
    std::vector<Member> members;
    for (uint32_t ordinal = 0; ordinal < 10; ++ordinal) {
      Member member{.ordinal = ordinal, .needed = IsListed(needed_, std::to_string(ordinal))};
      if (pods_.contains(ordinal)) member.pod = pods_[ordinal];
      if (nodes_.contains(ordinal) && moment_.controller_answers) member.node = &nodes_[ordinal];
      if (member.pod || member.node != nullptr) members.push_back(member);
    }
    const PoolPlan plan = PlanPool(goal_, members, moment_);
    std::vector<std::string> steps;
    for (const auto& [verb, list] : {std::pair{"create", plan.create_pods},
                                     {"delete", plan.delete_pods},
                                     {"undrain", plan.undrains},
                                     {"foresee", plan.foresee_nodes},
                                     {"forget", plan.delete_nodes}}) {
      if (!list.empty()) steps.push_back(fmt::format("{} {}", verb, CommaList(list)));
    }
    for (const auto& [ordinal, reason] : plan.drains)
      steps.push_back(fmt::format("drain {} ({})", ordinal, reason.substr(kOwnDrainPrefix.size())));
    return drover::Join(steps, "; ");
  }

  PoolGoal goal_{.idle_time = seconds(60)};
  PoolMoment moment_{Time(std::chrono::hours(400'000))};
  std::map<uint32_t, Member::Pod> pods_;
  std::map<uint32_t, NodeRow> nodes_;
  std::vector<std::string> needed_;
};

TEST_F(Planning, MakesPodsWithoutWaitingForTheController) {
  goal_.least = goal_.most = 2;
  EXPECT_EQ(Plan(), "create 0,1; foresee 0,1");
  moment_.controller_answers = false;
  EXPECT_EQ(Plan(), "create 0,1");
}

TEST_F(Planning, ScalingInDrainsThenDeletesThePodThenTheNode) {
  Start(2);
  EXPECT_EQ(Plan(), "");
  goal_.least = goal_.most = 1;
  EXPECT_EQ(Plan(), "drain 1 (scaling in)");
  Drain(1, "operator: scaling in");
  EXPECT_EQ(Plan(), "delete 1");
  pods_.erase(1);
  EXPECT_EQ(Plan(), "forget 1");
}

TEST_F(Planning, WaitsForAJobThatStartedJustBeforeTheDrain) {
  Start(1);
  goal_.least = goal_.most = 0;
  Drain(0, "operator: scaling in");
  nodes_[0].jobs = 1;
  EXPECT_EQ(Plan(), "");
}

TEST_F(Planning, TakesAnIdleNodeEvenInPlaceOfOneThatIsDraining) {
  Start(2);
  goal_.least = goal_.most = 1;
  nodes_[0].jobs = nodes_[1].jobs = 1;
  EXPECT_EQ(Plan(), "drain 1 (scaling in)");
  Drain(1, "operator: scaling in");
  nodes_[0].jobs = 0;
  EXPECT_EQ(Plan(), "undrain 1; drain 0 (scaling in)");
}

TEST_F(Planning, KeepsTheNamesInUseAndFillsTheGaps) {
  Join(2);
  goal_.least = goal_.most = 1;
  EXPECT_EQ(Plan(), "");
  goal_.least = goal_.most = 2;
  EXPECT_EQ(Plan(), "create 0; foresee 0");
}

TEST_F(Planning, UnknownCountsAsBusy) {
  Start(2);
  goal_.least = goal_.most = 0;
  Drain(0, "operator: scaling in");
  Drain(1, "operator: scaling in");
  nodes_[0].responding = false;
  EXPECT_EQ(Plan(), "delete 1");
  moment_.controller_answers = false;
  EXPECT_EQ(Plan(), "");
  pods_[1].phase = TestPhase::kPending;
  EXPECT_EQ(Plan(), "delete 1");
}

TEST_F(Planning, NeitherReplacesNorLiftsAnAdministratorsDrain) {
  Start(2);
  Drain(0, "bad cable");
  pods_[0].cordoned_host = pods_[1].cordoned_host = "host";
  EXPECT_EQ(Plan(), "drain 1 (host host is cordoned)");
  Drain(1, "operator: host host is cordoned");
  EXPECT_EQ(Plan(), "");
  pods_[0].cordoned_host = pods_[1].cordoned_host = std::string();
  EXPECT_EQ(Plan(), "undrain 1");
}

TEST_F(Planning, ANodeThatAnAdministratorSetDownStaysSoWhenItsPodGoes) {
  Start(1);
  pods_.erase(0);
  nodes_[0].responding = false;
  nodes_[0].condition = {.down = true, .reason = "bad cable"};
  EXPECT_EQ(Plan(), "create 0");
  nodes_[0].condition.cause = NodeCondition::Cause::kSilence;
  EXPECT_EQ(Plan(), "create 0; foresee 0");
}

TEST_F(Planning, AnEvictedPodIsDrainedAndComesBackUnderItsName) {
  Start(2);
  pods_[0].phase = TestPhase::kTerminating;
  EXPECT_EQ(Plan(), "drain 0 (its pod is stopping)");
  Drain(0, kStoppingDrain);
  pods_.erase(0);
  EXPECT_EQ(Plan(), "create 0");
  pods_[0] = {.phase = TestPhase::kPending};
  EXPECT_EQ(Plan(), "") << "the old agent's link has yet to close";
  nodes_[0].responding = false;
  EXPECT_EQ(Plan(), "foresee 0");
  nodes_[0].registered = false;
  EXPECT_EQ(Plan(), "undrain 0");
}

TEST_F(Planning, LeavesTheDrainOfAPodThatIsStoppingByItself) {
  Start(1);
  Drain(0, kStoppingDrain);
  EXPECT_EQ(Plan(), "");
  nodes_[0].agent.start_time = moment_.now + seconds(1);
  EXPECT_EQ(Plan(), "undrain 0");
}

TEST_F(Planning, ReplacesAPodThatHasEnded) {
  Start(1);
  pods_[0].phase = TestPhase::kEnded;
  EXPECT_EQ(Plan(), "delete 0; drain 0 (its pod is stopping)");
}

TEST_F(Planning, UpdatesAQuarterAtATimeAndIdleNodesFirst) {
  Start(8);
  OutdateAll();
  nodes_[7].jobs = nodes_[5].jobs = 1;
  EXPECT_EQ(Plan(), "drain 4 (updating); drain 6 (updating)");
  goal_.max_unavailable = 1;
  EXPECT_EQ(Plan(), "drain 6 (updating)");
}

TEST_F(Planning, AnUpdateStopsWhileItsPodsFailAndResumesWithTheNextOne) {
  Start(3);
  OutdateAll();
  pods_[2] = {.phase = TestPhase::kPending};
  nodes_[2] = {};
  EXPECT_EQ(Plan(), "");
  OutdateAll();
  EXPECT_EQ(Plan(), "delete 2; drain 2 (updating)");
}

TEST_F(Planning, AnUpdateOfAPoolThatMayBeEmptyStopsUntilOneNewPodServes) {
  Start(3);
  goal_.least = 0;
  OutdateAll();
  EXPECT_EQ(Plan(), "drain 2 (updating)");
  Drain(2, "operator: updating");
  EXPECT_EQ(Plan(), "delete 2");
  pods_[2].phase = TestPhase::kTerminating;
  EXPECT_EQ(Plan(), "");
  pods_.erase(2);
  nodes_[2].registered = nodes_[2].responding = false;
  EXPECT_EQ(Plan(), "create 2") << "though no job needs it";
  pods_[2] = {.phase = TestPhase::kPending};
  EXPECT_EQ(Plan(), "") << "though it is older than the idle time";
  pods_[2].outdated = true;
  EXPECT_EQ(Plan(), "delete 2") << "the spec has changed again";
  Join(2);
  Drain(2, "operator: updating");
  EXPECT_EQ(Plan(), "undrain 2; drain 1 (updating)");
}

TEST_F(Planning, APodOnTrialKeepsItsNameAboveAGap) {
  goal_.most = 2;
  Join(1);
  OutdateAll();
  Drain(5, "operator: updating");
  EXPECT_EQ(Plan(), "create 5");
}

TEST_F(Planning, ARefusedEvictionDrainsAndThenDeletesThePod) {
  Start(2);
  nodes_[0].jobs = 1;
  pods_[0].evicted = true;
  EXPECT_EQ(Plan(), "drain 0 (its pod is being evicted)");
  Drain(0, "operator: its pod is being evicted");
  EXPECT_EQ(Plan(), "");
  pods_[0].evicted = false;
  EXPECT_EQ(Plan(), "undrain 0");
  pods_[0].evicted = true;
  nodes_[0].jobs = 0;
  EXPECT_EQ(Plan(), "delete 0");
  pods_.erase(0);
  nodes_[0].registered = nodes_[0].responding = false;
  EXPECT_EQ(Plan(), "create 0; undrain 0");
}

TEST_F(Planning, AControllersRestartDoesNotMakeOutdatedPodsFreeToTake) {
  Start(3);
  OutdateAll();
  for (auto& [ordinal, node] : nodes_) node.responding = false;
  EXPECT_EQ(Plan(), "");
}

TEST_F(Planning, ScalesOutForWhatIsNeededAndInAfterTheIdleTime) {
  goal_.most = 3;
  EXPECT_EQ(Plan(), "foresee 0,1,2");
  nodes_ = {{0, {}}, {1, {}}, {2, {}}};
  EXPECT_EQ(Plan(), "");
  needed_ = {"0", "2"};
  EXPECT_EQ(Plan(), "create 0,2");
  Join(0);
  Join(2);
  needed_ = {"2"};
  moment_.now += seconds(59);
  EXPECT_EQ(Plan(), "");
  moment_.now += seconds(1);
  EXPECT_EQ(Plan(), "drain 0 (scaling in)");
  nodes_[0].last_busy = moment_.now;
  EXPECT_EQ(Plan(), "");
}

TEST_F(Planning, AutoscalingKeepsTheLeast) {
  Start(3);
  goal_.least = 2;
  moment_.now += seconds(600);
  EXPECT_EQ(Plan(), "drain 2 (scaling in)");
}

TEST_F(Planning, ForeseesAnewWhenThePoolsSizeChanges) {
  goal_.most = 1;
  nodes_[0] = {};
  goal_.foreseen.hardware.cpus = 8;
  EXPECT_EQ(Plan(), "foresee 0");
}

TEST_F(Planning, WithNoSpecInForceItStillHeedsCordons) {
  Start(2);
  OutdateAll();
  goal_.least = goal_.most = 1;
  moment_.frozen = true;
  pods_[0].cordoned_host = "host";
  EXPECT_EQ(Plan(), "drain 0 (host host is cordoned)");
}

}  // namespace
}  // namespace drover::kube
