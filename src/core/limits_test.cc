#include <gmock/gmock.h>

#include <random>

#include "core/limit_loads.h"
#include "core/limit_use.h"
#include "core/policy_fixture.h"
#include "model/tres.h"

namespace drover {
namespace {

using std::chrono::minutes;
using testing::ElementsAre;
using testing::EndsWith;
using testing::Pair;
using testing::StartsWith;

constexpr uint32_t QosBit(QosFlag flag) { return 1U << static_cast<uint32_t>(flag); }

TEST_F(PolicyTest, AJobGetsItsDefaultsOrIsRefused) {
  QosOf("low");
  QosOf("high");
  AccountOf("optics", "physics");
  Member("user1", "optics").qos.own = {"low"};
  Member("user1", "arts");
  config_.partitions.push_back({.name = "lab", .nodes = {"n1"}, .allow_accounts = {"physics"}});
  Publish();
  ASSERT_EQ(Run(1, {.partitions = {"lab"}}), "1");
  EXPECT_EQ(List("1").at(0).job->request->account, "optics");
  EXPECT_EQ(List("1").at(0).job->request->qos, "low");
  EXPECT_THAT(Run(2), StartsWith("Invalid account or account/partition"));
  EXPECT_THAT(Run(1, {.account = "physics"}), StartsWith("Invalid account or"));
  EXPECT_THAT(Run(1, {.partitions = {"lab"}, .account = "arts"}),
              EndsWith("specified: partition lab is not open to account 'arts'"));
  EXPECT_EQ(Run(1, {.qos = "high"}),
            "Invalid qos specification: user user1 may not use 'high' in account 'optics'");
  EXPECT_EQ(Run(1, {.account = "ARTS", .qos = "High"}), "2");
  EXPECT_THAT(Run(1, {.resources = {.licenses = {{"solver", 1}}}}), StartsWith("Invalid license"));
  scheduling_.enforce.wckeys = true;
  Publish();
  EXPECT_THAT(Run(1, {.wckey = "x"}), StartsWith("Invalid wckey specification"));
}

TEST_F(PolicyTest, SubmitLimitsCountTasksAndHoldForUpdates) {
  QosOf("few").per_user.submitted_jobs = 2;
  Member("user1", "physics");
  AccountOf("physics").group.submitted_jobs = 4;
  Close();
  EXPECT_THAT(
      Run(1, {}, "1-5"),
      EndsWith(": AssocGrpSubmitJobsLimit: account physics allows 4, and this would make 5"));
  EXPECT_EQ(Run(1, {.qos = "few"}, "1-2"), "1");
  EXPECT_THAT(Run(1, {.qos = "few"}),
              EndsWith(": QOSMaxSubmitJobPerUserLimit: QOS few allows 2, and this would make 3"));
  EXPECT_EQ(Run(1), "2");
  EXPECT_THAT(Change(kAnn, UpdateJobs{.filter = Jobs("2"), .qos = "few"}),
              EndsWith(": QOSMaxSubmitJobPerUserLimit: QOS few allows 2, and this would make 3"));
  EXPECT_EQ(Change(kAnn, UpdateJobs{.filter = Jobs("1"), .cpus_per_task = 2}), "ok");
  Restart();
  EXPECT_EQ(Control(ControlJobs::Action::kCancel, "1_1"), "ok");
  EXPECT_EQ(Change(kAnn, UpdateJobs{.filter = Jobs("2"), .qos = "few"}), "ok");
}

TEST_F(PolicyTest, DenyOnLimitRefusesWhatCouldNeverStart) {
  Qos& strict = QosOf("strict");
  strict.flags = QosBit(QosFlag::kDenyOnLimit);
  strict.per_job.wall = minutes(10);
  strict.group.tres = {{"cpu", 3}};
  strict.minimum.tres = {{"cpu", 2}};
  Member("user1", "physics");
  Close();
  EXPECT_THAT(Run(1, Cpus(2, 11, "strict")), EndsWith(": QOSMaxWallDurationPerJobLimit"));
  EXPECT_THAT(Run(1, Cpus(4, 5, "strict")), EndsWith(": QOSGrpCpuLimit"));
  EXPECT_THAT(Run(1, Cpus(1, 5, "strict")), EndsWith(": QOSMinCpuNotSatisfied"));
  EXPECT_EQ(Run(1, {.qos = "strict", .resources = {.tasks = 2}}), "1");
  EXPECT_EQ(List("1").at(0).job->time_limit, minutes(10));
  EXPECT_THAT(Change(kAnn, UpdateJobs{.filter = Jobs("1"), .time_limit = minutes(20)}),
              EndsWith(": QOSMaxWallDurationPerJobLimit"));
}

TEST_F(PolicyTest, AGroupLimitHoldsForAllBeneathItAndIsExplained) {
  AccountOf("physics").group.tres = {{"cpu", 5}};
  AccountOf("optics", "physics");
  Member("user1", "physics");
  Member("user2", "optics");
  Member("user3", "arts");
  Publish();
  Run(1, Cpus(3));
  Run(2, Cpus(3));
  Run(3, Cpus(3));
  EXPECT_EQ(Queue(), "1 R, 2 PD AssocGrpCpuLimit, 3 R");
  const std::vector<LimitUse> uses = LimitsInTheWay(*cluster_, *List("2").at(0).job);
  ASSERT_EQ(uses.size(), 1U);
  EXPECT_EQ(fmt::format("{} {} {} {} {}", uses[0].setting, uses[0].owner_name, uses[0].limit,
                        uses[0].used, uses[0].asked),
            "GrpTRES physics 5 3 3");
  EXPECT_THAT(uses[0].holders, ElementsAre(Pair(JobId{1}, 3)));
  ExitScript("1");
  EXPECT_EQ(Queue("2"), "2 R");
}

TEST_F(PolicyTest, TheFirstLimitThatIsSetTakesPrecedence) {
  QosOf("part").per_user.jobs = 2;
  QosOf("own").per_user.jobs = 1;
  QosOf("over").per_user.jobs = 1;
  QosOf("over").flags = QosBit(QosFlag::kOverPartQos);
  AccountOf("physics").max.jobs = 1;
  Member("user1", "physics");
  Member("user2", "physics");
  config_.partitions[0].qos = "part";
  config_.partitions.push_back({.name = "free", .nodes = {"n2"}});
  Publish();
  for (int i = 0; i < 3; ++i) Run(1, {.qos = "own"});
  for (int i = 0; i < 2; ++i) Run(2, {.qos = "over"});
  // The jobs that were exempt from the association's limit count towards it all the same.
  Run(1, {.partitions = {"free"}});
  EXPECT_EQ(Queue(),
            "1 R, 2 R, 3 PD QOSMaxJobsPerUserLimit, 4 R, 5 PD QOSMaxJobsPerUserLimit, "
            "6 PD AssocMaxJobsLimit");
}

TEST_F(PolicyTest, LimitsBindOnWhatIsAllocated) {
  Member("user1", "physics").max.tres = {{"cpu", 2}};
  QosOf("double").limit_factor = Factor{2 * Factor::kOne};
  Publish();
  Run(1, {.resources = {.sharing = Sharing::kExclusive}});
  Run(1, {.qos = "double", .resources = {.sharing = Sharing::kExclusive}});
  EXPECT_EQ(Queue(), "1 PD AssocMaxCpuPerJobLimit, 2 R");
}

TEST_F(PolicyTest, JobsThatShareANodeCountItOnce) {
  QosOf("normal").per_user.tres = {{"node", 1}};
  Member("user1", "physics");
  Publish();
  for (int i = 0; i < 3; ++i) Run(1, Cpus(2));
  EXPECT_EQ(Queue(), "1 R, 2 R, 3 PD QOSMaxNodePerUserLimit");
  Pass(2);
  ExitScript("1");
  EXPECT_EQ(Queue("3"), "3 R");
}

TEST_F(PolicyTest, RunMinutesComeFreeAsJobsRun) {
  Member("user1", "physics").group.tres_run_minutes = {{"cpu", 200}};
  Publish();
  Run(1, Cpus(2, 60));
  Run(1, Cpus(2, 60));
  Pass(1190);  // Just short of 20 minutes.
  EXPECT_EQ(Queue(), "1 R, 2 PD AssocGrpCPURunMinutesLimit");
  Pass(10);
  EXPECT_EQ(Queue(), "1 R, 2 R");
}

TEST_F(PolicyTest, JobsEndWhenTheirMinutesAreUsedUp) {
  scheduling_.priority.half_life = {};
  AccountOf("physics").group.tres_minutes = {{"cpu", 20}};
  Member("user1", "physics");
  Publish();
  Run(1, Cpus(2));
  Pass(590);
  EXPECT_EQ(Queue(), "1 R");
  Pass(10);
  ExitScript("1");
  Run(1, Cpus(1));
  EXPECT_EQ(Queue(), "1 TO, 2 PD AssocGrpCPUMinutesLimit");
  ++Member("user1", "physics").usage_resets;
  Publish();
  EXPECT_EQ(Queue("2"), "2 R");
}

TEST_F(PolicyTest, SafeLimitsStartOnlyWhatCanFinish) {
  scheduling_.enforce.safe = true;
  QosOf("normal").group.tres_minutes = {{"cpu", 100}};
  Member("user1", "physics");
  Publish();
  Run(1, Cpus(1, 60), "1-2");
  EXPECT_EQ(Queue(), "1_[2] PD QOSGrpCPUMinutesLimit, 1_1 R");
  Pass(600);
  ExitScript("1_1");
  Pass(2);
  EXPECT_EQ(Queue("1_2"), "1_2 R");
}

TEST_F(PolicyTest, APendingJobWaitsOnceItsQosIsTakenAway) {
  QosOf("high");
  Member("user1", "physics");
  Publish();
  Run(1, {.resources = {.tasks = 8}});
  Run(1, {.qos = "high"});
  Member("user1", "physics").qos.own = {"normal"};
  Publish();
  ExitScript("1");
  EXPECT_EQ(Queue("2"), "2 PD InvalidQOS");
}

TEST_F(PolicyTest, AQosLimitsEachAccountByItself) {
  Qos& qos = QosOf("normal");
  qos.per_account = {.jobs = 2, .submitted_jobs = 3, .tres = {{"cpu", 3}}};
  Member("user1", "physics");
  Member("user2", "physics");
  Member("user3", "arts");
  Publish();
  for (const uint32_t user : {1, 2, 2}) Run(user);
  EXPECT_THAT(Run(1), HasSubstr(": MaxSubmitJobsPerAccount: "));
  Run(3, Cpus(2));
  Run(3, Cpus(2));
  EXPECT_EQ(Queue(), "1 R, 2 R, 3 PD MaxJobsPerAccount, 4 R, 5 PD MaxCpuPerAccount");
  ExitScript("1");
  ExitScript("4");
  EXPECT_EQ(Queue("3,5"), "3 R, 5 R");
}

TEST_F(PolicyTest, GrpWallCountsEachJobsTimeWhateverItsSize) {
  scheduling_.priority.half_life = {};
  AccountOf("physics").group.wall = minutes(10);
  QosOf("brief").group.wall = minutes(1);
  Member("user1", "physics");
  Member("user2", "arts");
  Publish();
  Run(1, Cpus(1));
  Run(1, Cpus(3));
  Run(2, Cpus(1, 60, "brief"));
  Pass(60);
  ExitScript("3");
  Run(2, Cpus(1, 60, "brief"));
  Pass(230);
  EXPECT_EQ(Queue(), "1 R, 2 R, 3 TO, 4 PD QOSGrpWallLimit");
  Pass(10);
  ExitScript("1");
  ExitScript("2");
  Run(1);
  EXPECT_EQ(Queue("1,2,5"), "1 TO, 2 TO, 5 PD AssocGrpWallLimit");
  EXPECT_EQ(List("1").at(0).job->detail,
            "the 10 minutes of GrpWall of account physics were used up");
}

TEST_F(PolicyTest, ASafeGrpWallStartsOnlyWhatFitsInWhatIsLeft) {
  scheduling_.enforce.safe = true;
  AccountOf("physics").group.wall = minutes(100);
  Member("user1", "physics");
  Publish();
  for (const int length : {60, 41, 40}) Run(1, Cpus(2, length));
  EXPECT_EQ(Queue(), "1 R, 2 PD AssocGrpWallLimit, 3 R");
}

TEST_F(PolicyTest, MaxTresMinsHoldsForEachJob) {
  Member("user1", "physics").max.tres_minutes = {{"cpu", 60}};
  QosOf("long").per_job.tres_minutes = {{"cpu", 120}};
  Publish();
  Run(1, Cpus(2, 30));
  Run(1, Cpus(2, 31));
  Run(1, Cpus(2, 60, "long"));
  Run(1, Cpus(2, 61, "long"));
  JobRequest elastic = Cpus(2, 600);
  elastic.resources.min_time = minutes(5);
  Run(1, elastic);
  EXPECT_EQ(Queue(),
            "1 R, 2 PD AssocMaxCpuMinutesPerJobLimit, 3 R, 4 PD QOSMaxCpuMinutesPerJobLimit, 5 R");
  EXPECT_EQ(List("5").at(0).job->time_limit, minutes(30));
  // A longer time limit does not buy more minutes.
  EXPECT_EQ(Change(kRoot, UpdateJobs{.filter = Jobs("1"), .time_limit = minutes(90)}), "ok");
  Pass(1800);
  ExitScript("1");
  EXPECT_EQ(Queue("1,3"), "1 TO, 3 R");
}

TEST_F(PolicyTest, JobsWaitWhileTheirFairShareIsBelowTheUsageThreshold) {
  QosOf("lax").usage_threshold = QosOf("strict").usage_threshold = Factor{Factor::kOne * 3 / 4};
  QosOf("strict").flags = QosBit(QosFlag::kEnforceUsageThreshold);
  Member("user1", "physics");
  Member("user2", "physics");
  Publish();
  Run(1, Cpus(1, 60, "strict"));
  Pass(10);
  ExitScript("1");
  for (const char* qos : {"strict", "lax"}) Run(1, Cpus(1, 60, qos));
  Run(2, Cpus(4, 60, "strict"));
  EXPECT_EQ(Queue("2,3,4"), "2 PD QOSUsageThreshold, 3 R, 4 R");
  Pass(300);
  EXPECT_EQ(Queue("2"), "2 R");
}

// Slurm 22.05 did the same with each of these.
TEST_F(PolicyTest, WhatAnOperatorSetsIsExemptFromItsLimits) {
  config_.partitions[0].max_time = minutes(100);
  QosOf("q").per_job = {.wall = minutes(10), .tres = {{"cpu", 1}, {"mem", 500}, {"node", 1}}};
  QosOf("pool").group.tres = {{"cpu", 1}};
  Member("user1", "physics");
  Publish();
  const auto set = [&](std::string_view id, UpdateJobs update) {
    update.filter = Jobs(id);
    EXPECT_EQ(Change(kRoot, update), "ok");
    return Queue(id);
  };
  Run(1, Cpus(1, 20, "q"));
  EXPECT_EQ(set("1", {.time_limit = minutes(20)}), "1 PD QOSMaxWallDurationPerJobLimit");
  Run(1, Cpus(1, 21, "q"));
  EXPECT_EQ(set("1", {.time_limit = minutes(21)}), "1 R");
  EXPECT_EQ(Queue("2"), "2 PD QOSMaxWallDurationPerJobLimit");
  Run(1, Cpus(1, 200));
  EXPECT_EQ(set("3", {.time_limit = minutes(201)}), "3 R");
  Run(1, {.qos = "q", .resources = {.tasks = 3, .memory_per_node_mib = 600}});
  EXPECT_EQ(set("4", {.cpus = 2}), "4 PD QOSMaxMemoryPerJob");
  EXPECT_EQ(set("4", {.memory_per_node_mib = 700}), "4 R");
  Run(1, {.qos = "pool", .resources = {.tasks = 3}});
  EXPECT_EQ(set("5", {.cpus = 2}), "5 R");
  Run(1, {.qos = "pool"});
  EXPECT_EQ(Queue("6"), "6 PD QOSGrpCpuLimit");
  Control(ControlJobs::Action::kRequeue, "1");
  ExitScript("1");
  EXPECT_EQ(Queue("1"), "1 R");
}

TEST_F(PolicyTest, AnOwnerCannotStretchAnExemption) {
  QosOf("normal").per_job = QosOf("other").per_job = {.wall = minutes(10), .tres = {{"cpu", 1}}};
  Member("user1", "physics");
  Publish();
  const auto after = [&](UpdateJobs update) {
    const std::string id = Run(1, {.begin = now_ + minutes(1)});
    Change(kRoot, UpdateJobs{.filter = Jobs(id), .time_limit = minutes(20), .cpus = 2});
    update.filter = Jobs(id);
    update.begin = now_;
    EXPECT_EQ(Change(kAnn, update), "ok");
    return Queue(id);
  };
  EXPECT_EQ(after({.time_limit = minutes(15)}), "1 R");
  EXPECT_EQ(after({.time_limit = minutes(25)}), "2 PD QOSMaxWallDurationPerJobLimit");
  EXPECT_EQ(after({.cpus = 3}), "3 PD QOSMaxCpuPerJobLimit");
  EXPECT_EQ(after({.qos = "other"}), "4 PD QOSMaxWallDurationPerJobLimit");
}

TEST_F(PolicyTest, ALimitOnNodesIsTheReasonThoughTheNodesAreFullToo) {
  QosOf("one").group.tres = {{"node", 1}};
  Member("user1", "physics");
  Publish();
  Run(1, Cpus(4, 30, "one"));
  Run(1, Cpus(4, 60));
  Run(1, Cpus(1, 60, "one"));
  EXPECT_EQ(Queue(), "1 R, 2 R, 3 PD QOSGrpNodeLimit");
  Pass(5);
  ExitScript("1");
  EXPECT_EQ(Queue("3"), "3 R");
}

TEST_F(PolicyTest, AJobThatALimitOnNodesHoldsKeepsNoNodeFromOthers) {
  QosOf("one").group.tres = {{"node", 1}};
  Member("user1", "physics");
  Publish();
  Run(1, Cpus(2, 10));
  Run(1, Cpus(3, 20));
  Run(1, Cpus(4, 60, "one"));
  EXPECT_TRUE(IsSet(List("3").at(0).expected_start));
  // It takes the QOS's one node for longer than that promise is off.
  JobRequest sibling = Cpus(1, 600, "one");
  sibling.resources.required_nodes = NodeList(*List("2").at(0).job);
  Run(1, sibling);
  Pass(10);
  EXPECT_FALSE(IsSet(List("3").at(0).expected_start));
  Run(1, Cpus(2, 600));
  EXPECT_EQ(Queue(), "1 R, 2 R, 3 PD QOSGrpNodeLimit, 4 R, 5 R");
}

TEST_F(PolicyTest, AJobWhoseWholeNodesWouldPassItsMinutesKeepsNoneFromOthers) {
  Member("user1", "physics").max.tres_minutes = {{"cpu", 200}};
  Member("user2", "physics");
  Publish();
  Run(2, {.resources = {.min_nodes = 2}, .time_limit = minutes(10)});
  Run(1,
      {.resources = {.min_nodes = 2, .sharing = Sharing::kExclusive}, .time_limit = minutes(60)});
  Run(2, Cpus(1, 600));
  EXPECT_EQ(Queue(), "1 R, 2 PD AssocMaxCpuMinutesPerJobLimit, 3 R");
}

TEST_F(PolicyTest, LoadsAreSummedUpTheTreeAndKeepToPrivateData) {
  scheduling_.priority.half_life = {};
  AccountOf("physics").max.jobs = 1;
  Member("user1", "physics");
  Member("user2", "physics");
  Publish();
  Run(1, Cpus(2, 60), "1-3");
  Run(2, Cpus(1, 60));
  Pass(600);
  const auto loads = [&](const Caller& caller) {
    const LoadRows page =
        LoadListing::Make(*cluster_, caller, {.with_associations = true, .with_qos = true})
            ->NextPage();
    std::vector<std::string> lines;
    const auto add = [&](const std::string& name, const JobLoad& load) {
      const auto of = [](const std::vector<TresFigure>& figures, const char* resource) {
        return std::ranges::find(figures, resource, &TresFigure::name)->value;
      };
      lines.push_back(fmt::format("{} {}/{}/{} node={} used={:.0f} left={:.0f}", name,
                                  load.running_jobs, load.accruing_jobs, load.submitted_jobs,
                                  of(load.held, "node"), of(load.minutes_used, "cpu"),
                                  of(load.minutes_left, "cpu")));
    };
    for (const AssociationLoad& row : page.associations)
      add(row.association.account + ":" + row.association.user, row.load);
    add("normal", page.qos.at(0).load);
    for (const MemberLoad& member : page.qos.at(0).users) lines.push_back(member.name);
    return lines;
  };
  const std::string all = " 2/2/4 node=1 used=30 left=150";
  const std::string own = "physics:user1 1/2/3 node=1 used=20 left=100";
  const Caller ann{{kAnn, kAnn, "user1"}};
  EXPECT_THAT(loads(ann), ElementsAre("root:" + all, "physics:" + all, own,
                                      "physics:user2 1/0/1 node=1 used=10 left=50", "normal" + all,
                                      "user1", "user2"));
  config_.privacy.usage = true;
  Publish();
  EXPECT_THAT(loads(ann), ElementsAre(own, "normal" + all, "user1"));
}

// Counts from the jobs themselves, with no help from the accountant.
class RandomPolicyTest : public PolicyTest, public testing::WithParamInterface<uint32_t> {
 protected:
  std::vector<Shared<Job>> InState(JobState state) {
    std::vector<Shared<Job>> jobs;
    for (const JobRow& row : List()) {
      if (row.job->state == state) jobs.push_back(row.job);
    }
    return jobs;
  }

  void CheckLimits() {
    std::map<std::string, uint64_t> sums;
    std::set<std::string> nodes_of_user1;
    for (const Shared<Job>& job : InState(JobState::kRunning)) {
      const Tres tres = Allocated(*job);
      sums[job->request->account] += tres.cpus;
      sums["licences"] += AmountOf(tres, "license/solver");
      sums["run seconds"] += tres.cpus * ((LimitTime(*job, now_) - now_) / std::chrono::seconds(1));
      if (job->request->qos == "single") ++sums["single " + job->owner.user];
      for (const NodeShare& share : job->allocation) {
        if (job->owner.user == "user1") nodes_of_user1.insert(share.node);
      }
    }
    EXPECT_LE(sums["physics"], 5U);
    EXPECT_LE(sums["licences"], 2U);
    EXPECT_LE(sums["run seconds"], 200U * 60);
    EXPECT_LE(nodes_of_user1.size(), 1U);
    for (const char* user : {"single user1", "single user2", "single user3"})
      EXPECT_LE(sums[user], 1U);
  }

  void ExitOne() {
    const std::vector<Shared<Job>> running = InState(JobState::kRunning);
    if (running.empty()) return;
    const Job& job = *running[Below(running.size())];
    cpu_seconds_ += Allocated(job).cpus * (RunTime(job, now_) / std::chrono::seconds(1));
    ExitScript(DisplayId(job));
  }

  uint32_t Below(size_t bound) { return static_cast<uint32_t>(random_() % bound); }

  std::mt19937 random_{GetParam()};
  int64_t cpu_seconds_ = 0;
};

TEST_P(RandomPolicyTest, NoLimitIsPassedAndEveryJobRunsAndIsCharged) {
  scheduling_.priority = {.age_weight = 100, .fair_share_weight = 1000, .half_life = {}};
  scheduling_.licenses = {{"solver", 2}};
  config_.min_job_age = {};
  QosOf("single").per_user.jobs = 1;
  AccountOf("root").group.tres_run_minutes = {{"cpu", 200}};
  AccountOf("physics").group.tres = {{"cpu", 5}};
  Member("user1", "physics").group.tres = {{"node", 1}};
  Member("user2", "physics");
  Member("user3", "arts");
  Publish();
  for (int step = 0; step < 100 && !HasFailure(); ++step) {
    if (const uint32_t choice = Below(10); choice < 4) {
      JobRequest request =
          Cpus(1 + Below(3), 30 + static_cast<int>(Below(30)), Below(3) == 0 ? "single" : "normal");
      if (Below(3) == 0) request.resources.licenses = {{"solver", 1 + Below(2)}};
      const uint32_t user = 1 + Below(3);
      ASSERT_TRUE(Try(user, request, Below(5) == 0 ? "1-3" : "").ok());
    } else if (choice < 7) {
      ExitOne();
    } else {
      Pass(Below(15));
    }
    CheckLimits();
  }
  for (int step = 0; step < 200 && !InState(JobState::kRunning).empty(); ++step) {
    ExitOne();
    Pass(2);
    CheckLimits();
  }
  EXPECT_THAT(InState(JobState::kPending), testing::IsEmpty()) << Queue();
  EXPECT_NEAR(UsageOf("root"), static_cast<double>(cpu_seconds_), 1e-6);
}

INSTANTIATE_TEST_SUITE_P(Seeds, RandomPolicyTest, testing::Range(0U, 6U));

TEST(Billing, AddsWeightsOrTakesTheLargest) {
  const Tres tres{1, 4, 8192, {{"gpu", "A100", 1}}, {}, {{"solver", 2}}};
  const std::vector<TresWeight> weights = {
      {"cpu", 1}, {"mem", 1.0 / 1024}, {"gres/gpu:a100", 5}, {"license/solver", 0.5}};
  EXPECT_EQ(BillingOf(tres, weights, BillingRule::kSum), 18);
  EXPECT_EQ(BillingOf(tres, weights, BillingRule::kLargest), 9);
  EXPECT_EQ(BillingOf(tres, weights, BillingRuleOf("fair_tree,max_tres_gres")), 14);
}

}  // namespace
}  // namespace drover
