#include <gmock/gmock.h>

#include "core/policy_fixture.h"
#include "scheduler/fair_share.h"

namespace drover {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using testing::ElementsAre;

TEST_F(PolicyTest, UsageSurvivesSuspensionRequeueAndOutage) {
  scheduling_.priority.half_life = {};
  Member("user1", "physics");
  Publish();
  Run(1, Cpus(2, 10'000));
  Pass(100);
  Control(ControlJobs::Action::kSuspend, "1", kRoot);
  Pass(1000);
  Control(ControlJobs::Action::kResume, "1", kRoot);
  Pass(50);
  Control(ControlJobs::Action::kRequeue, "1");
  ExitScript("1");
  EXPECT_NEAR(UsageOf("physics"), 2 * 150, 1e-6);

  // The second attempt ends after 30 s, which the controller learns a day later.
  const Time end = now_ + std::chrono::seconds(30);
  Pass(86'400);
  const Shared<Job> job = List("1").at(0).job;
  NodeExited(*cluster_, job->allocation.at(0).node,
             {.run = {job->id, job->attempt, StepId::kBatch}, .time = end});
  Flush();
  Restart();
  EXPECT_NEAR(UsageOf("physics"), 2 * 180, 1e-6);
}

TEST_F(PolicyTest, UsageDecaysAndIsResetAndOutlivesItsUser) {
  scheduling_.priority.half_life = hours(1);
  AccountOf("physics");
  Member("user1", "physics");
  Publish();
  Run(1, Cpus(4));
  Pass(1);
  ExitScript("1");
  Pass(7200);
  EXPECT_NEAR(UsageOf("physics", "user1"), 1, 1e-3);
  associations_.pop_back();
  scheduling_.priority.half_life = {};
  Publish();
  Pass(7200);
  EXPECT_NEAR(UsageOf("physics"), 1, 1e-3);
  scheduling_.priority.reset_period = PriorityConfig::ResetPeriod::kDaily;
  Publish();
  Pass(90'000);
  EXPECT_EQ(UsageOf("physics"), 0);
}

TEST_F(PolicyTest, OnlyTheOldestJobsAccrueUnderALimit) {
  scheduling_.priority.age_weight = 1000;
  scheduling_.priority.max_age = minutes(10);
  Member("user1", "physics").max.accruing_jobs = 1;
  Close();
  Run(1);
  Run(1);
  Pass(300);
  EXPECT_THAT(PendingPriorities(), ElementsAre(500, 1));
  Control(ControlJobs::Action::kCancel, "1");
  Pass(300);
  EXPECT_THAT(PendingPriorities(), ElementsAre(500));
}

TEST_F(PolicyTest, WhoHasUsedLessGoesFirst) {
  scheduling_.priority.fair_share_weight = 1000;
  Member("user1", "physics");
  Member("user2", "physics");
  Publish();
  for (const uint32_t user : {1, 1, 2}) Run(user, {.resources = {.tasks = 8}});
  Pass(300);
  ExitScript("1");
  EXPECT_EQ(Queue("2,3"), "2 PD Resources, 3 R");
}

TEST_F(PolicyTest, TopReordersOnlyTheOwnersJobs) {
  scheduling_.priority.partition_weight = 100;
  Member("user1", "physics");
  Member("user2", "physics");
  Close();
  for (const uint32_t user : {1, 2, 1, 1}) Run(user);
  EXPECT_EQ(Control(ControlJobs::Action::kTop, "4"), "Access/permission denied");
  scheduling_.users_may_top = true;
  Publish();
  EXPECT_EQ(Control(ControlJobs::Action::kTop, "4,3"), "ok");
  EXPECT_THAT(PendingPriorities(), ElementsAre(98, 100, 99, 100));
}

TEST_F(PolicyTest, NiceAndTopOrderJobsEvenWithoutWeights) {
  Member("user1", "physics");
  Publish();
  for (const int32_t nice : {0, 5, 0, 0}) Run(1, {.resources = {.tasks = 8}, .nice = nice});
  EXPECT_EQ(Control(ControlJobs::Action::kTop, "4", kRoot), "ok");
  ExitScript("1");
  EXPECT_EQ(Queue("4"), "4 R");
  ExitScript("4");
  EXPECT_EQ(Queue("2,3"), "2 PD Resources, 3 R");
}

TEST_F(PolicyTest, WithAccrueAlwaysAHeldJobAges) {
  scheduling_.priority = {.age_weight = 1000, .max_age = minutes(10)};
  Member("user1", "physics");
  Close();
  Run(1);
  Control(ControlJobs::Action::kHold, "1");
  Pass(300);
  Control(ControlJobs::Action::kRelease, "1");
  EXPECT_THAT(PendingPriorities(), ElementsAre(1));
  scheduling_.priority.accrue_always = true;
  Publish();
  EXPECT_THAT(PendingPriorities(), ElementsAre(500));
}

TEST_F(PolicyTest, SizeCountsByItselfOrRelativeToTime) {
  scheduling_.priority.size_weight = 8000;
  Member("user1", "physics");
  Close();
  Run(1, Cpus(2, 10));
  Run(1, {.resources = {.tasks = 8}, .time_limit = minutes(100)});
  EXPECT_THAT(PendingPriorities(), ElementsAre(3000, 8000));
  scheduling_.priority.favor_small = true;
  Publish();
  EXPECT_THAT(PendingPriorities(), ElementsAre(5000, 1));
  scheduling_.priority = {.size_weight = 8000, .small_relative_to_time = true};
  Publish();
  EXPECT_THAT(PendingPriorities(), ElementsAre(400, 80));
}

TEST_F(PolicyTest, EachNoNormalFlagLeavesItsFactorRaw) {
  PriorityConfig& config = scheduling_.priority;
  config = {.association_weight = 1,
            .partition_weight = 10,
            .qos_weight = 100,
            .tres_weights = {{"cpu", 1000}}};
  Member("user1", "physics").priority = 3;
  QosOf("normal").priority = 7;
  config_.partitions[0].priority_job_factor = 5;
  Close();
  Run(1, Cpus(2));
  EXPECT_THAT(PendingPriorities(), ElementsAre(1 + 10 + 100 + 250));
  for (const auto& [flag, priority] : {std::pair(&config.normalize_association, 363),
                                       {&config.normalize_partition, 403},
                                       {&config.normalize_qos, 1003},
                                       {&config.normalize_tres, 2753}}) {
    *flag = false;
    Publish();
    EXPECT_THAT(PendingPriorities(), ElementsAre(priority));
  }
}

TEST_F(PolicyTest, MaxTresChargesOnlyTheDearestResource) {
  scheduling_.priority = {.half_life = {}, .billing = BillingRule::kLargest};
  config_.partitions[0].billing_weights = {{"cpu", 1}, {"mem", 0.05}};
  Member("user1", "physics");
  Publish();
  Run(1, Cpus(2));
  Pass(10);
  ExitScript("1");
  Pass(2);
  EXPECT_NEAR(UsageOf("physics"), 10 * 200 * 0.05, 1e-6);
}

TEST_F(PolicyTest, WithIncrOnlyAFallingFairShareLowersOnlyLaterJobs) {
  scheduling_.priority = {.fair_share_weight = 1000, .only_rises = true};
  Member("user1", "physics");
  Member("user2", "arts");
  Publish();
  Run(1, Cpus(4));
  Close();
  Run(1);
  EXPECT_THAT(PendingPriorities(), ElementsAre(1000));
  Pass(600);
  Pass(1);
  Run(1);
  EXPECT_THAT(PendingPriorities(), ElementsAre(1000, 500));
  Member("user1", "physics").max.jobs = 9;
  Publish();
  EXPECT_THAT(PendingPriorities(), ElementsAre(1000, 500));
  scheduling_.priority.only_rises = false;
  Publish();
  EXPECT_THAT(PendingPriorities(), ElementsAre(500, 500));
}

TEST_F(PolicyTest, WithCalculateRunningARunningJobsPriorityChanges) {
  scheduling_.priority.qos_weight = 1000;
  QosOf("normal").priority = 10;
  Member("user1", "physics");
  Publish();
  Run(1);
  QosOf("high").priority = 40;
  Publish();
  EXPECT_EQ(List("1").at(0).priority, 1000);
  EXPECT_THAT(PendingPriorities(), ElementsAre());
  scheduling_.priority.calculate_running = true;
  Publish();
  EXPECT_EQ(List("1").at(0).priority, 250);
  EXPECT_THAT(PendingPriorities(), ElementsAre(250));
}

// The usage and the factors are those that Slurm 22.05's sshare showed for this tree.
TEST(FairShare, DepthObliviousFactorsAreSlurms) {
  constexpr std::optional<uint32_t> kParent;
  const std::vector<std::pair<ShareNode, double>> rows = {{{0, 1, false, 1}, 0.5},
                                                          {{0, 1, true, 0}, 1},
                                                          {{0, 1, false, 0.875503}, 0.161936},
                                                          {{2, 1, true, 0.510042}, 0.001723},
                                                          {{2, 3, false, 0.128514}, 0.177097},
                                                          {{4, 2, true, 0.108434}, 0.111820},
                                                          {{4, 1, true, 0.020080}, 0.187815},
                                                          {{2, 1, false, 0.204818}, 0.077657},
                                                          {{7, 1, true, 0.192770}, 0.077657},
                                                          {{7, kParent, true, 0.012048}, 0.077657},
                                                          {{2, kParent, false, 0.032129}, 0.161936},
                                                          {{10, 1, true, 0.032129}, 0.180741},
                                                          {{0, 1, false, 0.124497}, 0.771912},
                                                          {{12, 5, true, 0.012048}, 0.965533},
                                                          {{12, 1, true, 0}, 1},
                                                          {{12, 1, true, 0.112449}, 0.756918}};
  std::vector<ShareNode> tree;
  tree.reserve(rows.size());
  for (const auto& [node, factor] : rows) tree.push_back(node);
  const std::vector<ShareFigures> figures =
      ComputeFairShare(tree, {.fair_tree = false, .depth_oblivious = true});
  for (size_t i = 0; i < rows.size(); ++i)
    EXPECT_NEAR(figures[i].fair_share.value_or(-1), rows[i].second, 1e-5) << "row " << i;
}

// The same cluster, tree and jobs were given to Slurm 22.05, whose figures these are.
class LikeSlurmTest : public PolicyTest {
 protected:
  LikeSlurmTest() {
    const Hardware small{8, 1, 1, 8, 1, 16000};
    const Hardware big{16, 1, 2, 8, 1, 64000};
    const MemoryPolicy memory{.default_per_cpu_mib = 1000};
    config_.config_overrides = true;
    config_.gres_types = {"gpu"};
    config_.nodes = {{.name = "g1", .hardware = big, .gres = {{"gpu", "A100", 4}}},
                     {.name = "g2", .hardware = big, .gres = {{"gpu", "A100", 4}}},
                     {.name = "n1", .hardware = small},
                     {.name = "n2", .hardware = small}};
    config_.partitions = {
        {.name = "cpu", .nodes = {"n1", "n2"}, .is_default = true, .memory = memory},
        {.name = "gpu", .nodes = {"g1", "g2"}, .memory = memory},
        {.name = "bill",
         .nodes = {"g1", "g2"},
         .memory = memory,
         .priority_job_factor = 4,
         .billing_weights = {{"cpu", 1.5}, {"mem", 0.25 / 1024}, {"gres/gpu", 2.3}}}};
    scheduling_.priority = {.association_weight = 2000,
                            .fair_share_weight = 100'000,
                            .size_weight = 5000,
                            .partition_weight = 300,
                            .qos_weight = 10'000,
                            .tres_weights = {{"cpu", 400}, {"mem", 200}, {"gres/gpu", 3000}},
                            .half_life = {}};
    PlantTree();
    Publish();
    for (const char* node : {"g1", "g2"}) Connect(node, {}, "first", big);
    RunFor(10, 1, Cpus(2, 60, "high"));
    RunFor(8, 2, Cpus(4));
    RunFor(7, 3, Cpus(1));
    RunFor(5, 3, {.account = "chem", .resources = {.cpus_per_task = 3}});
    RunFor(10, 4, WithGpu());
    RunFor(6, 5, {.account = "arts", .resources = {.cpus_per_task = 5}});
    RunFor(3, 6, {.partitions = {"gpu"}, .resources = {.cpus_per_task = 5}});
    Pass(2);
  }

  void PlantTree() {
    QosOf("high").priority = 100;
    QosOf("high").usage_factor = {2 * Factor::kOne};
    QosOf("low").priority = 25;
    Member("root", "root");
    for (const auto& [name, shares] : std::map<std::string, uint32_t>{
             {"science", 40}, {"arts", 20}, {"idle1", 5}, {"idle2", 7}, {"none", 0}})
      AccountOf(name).shares = shares;
    AccountOf("physics", "science").shares = 30;
    AccountOf("physics").priority = 10;
    AccountOf("chem", "science").shares = 10;
    AccountOf("loose", "science").shares.reset();
    Member("user1", "physics").shares = 3;
    Member("user2", "physics").priority = 40;
    Member("user3", "physics").shares.reset();
    Member("user3", "chem");
    Member("user4", "loose").shares = 5;
    Member("user5", "loose").shares = 2;
    Member("user5", "arts").shares = 2;
    Member("user6", "arts").shares = 2;
    Member("user6", "arts", "gpu").shares = 0;
    Member("user1", "idle1");
    Member("user2", "idle1");
    Member("user4", "idle2");
    Member("user6", "none");
  }

  static JobRequest WithGpu() {
    return {.partitions = {"bill"},
            .resources = {.cpus_per_task = 3, .gres_per_node = {{"gpu", "", 1}}}};
  }

  void RunFor(int64_t seconds, uint32_t user, JobRequest request) {
    const std::string id = Run(user, std::move(request));
    Pass(seconds);
    ExitScript(id);
  }
};

TEST_F(LikeSlurmTest, FairTree) {
  const auto shown = [](std::optional<double> value) {
    return value ? fmt::format("{:f}", *value) : "";
  };
  std::string table = "\n";
  for (const ShareRow& row : Shares()) {
    const ShareFigures& figures = row.figures;
    table += fmt::format("{}|{}|{}|{:f}|{}|{:f}|{:f}|{}|{}\n", row.account, row.user, row.partition,
                         figures.normalized_shares, static_cast<int>(row.raw_usage),
                         figures.normalized_usage, figures.effective_usage,
                         shown(figures.fair_share), shown(figures.level_fair_share));
  }
  EXPECT_EQ(table, R"(
root|||0.000000|214|0.000000|1.000000||
root|root||0.013699|0|0.000000|0.000000|1.000000|inf
arts|||0.273973|45|0.209962|0.209962||1.304866
arts|user5||0.500000|30|0.139975|0.666667|0.642857|0.750000
arts|user6||0.500000|0|0.000000|0.000000|0.714286|inf
arts|user6|gpu|0.000000|15|0.069987|0.333333|0.571429|0.000000
idle1|||0.068493|0|0.000000|0.000000||inf
idle1|user1||0.500000|0|0.000000|0.000000|1.000000|inf
idle1|user2||0.500000|0|0.000000|0.000000|1.000000|inf
idle2|||0.095890|0|0.000000|0.000000||inf
idle2|user4||1.000000|0|0.000000|0.000000|1.000000|inf
none|||0.000000|0|0.000000|0.000000||0.000000
none|user6||1.000000|0|0.000000|0.000000|0.071429|inf
science|||0.547945|169|0.790038|0.790038||0.693568
chem|||0.212766|15|0.069987|0.088587||2.401762
chem|user3||1.000000|15|0.069987|1.000000|0.428571|1.000000
loose|||0.547945|75|0.351450|0.444852||
loose|user4||0.106383|75|0.351450|0.444852|0.142857|0.239142
loose|user5||0.042553|0|0.000000|0.000000|0.500000|inf
physics|||0.638298|79|0.368600|0.466561||1.368092
physics|user1||0.750000|40|0.186633|0.506329|0.285714|1.481250
physics|user2||0.250000|32|0.149307|0.405063|0.214286|0.617188
physics|user3||0.638298|7|0.032661|0.088608|0.357143|
)");
}

TEST_F(LikeSlurmTest, TheClassicFormula) {
  RunFor(30, 1, Cpus(1));
  RunFor(5, 2, Cpus(1));
  RunFor(3, 4, Cpus(1));
  scheduling_.priority.fair_tree = false;
  Publish();
  std::vector<std::string> factors;
  for (const ShareRow& row : Shares())
    factors.push_back(fmt::format("{:f}", row.figures.fair_share.value_or(-1)));
  EXPECT_EQ(Join(factors, " "),
            "0.500000 1.000000 0.636862 0.471420 0.636862 0.000000 1.000000 1.000000 1.000000 "
            "1.000000 1.000000 0.000000 0.000000 0.353670 0.267768 0.267768 0.353670 0.013065 "
            "0.353670 0.255827 0.212987 0.106984 0.255827");
}

TEST_F(LikeSlurmTest, Priorities) {
  Close();
  Run(1, Cpus(2, 60, "high"));
  Run(2, {.resources = {.min_nodes = 2, .max_nodes = 2, .tasks = 6}, .nice = 50});
  Run(3, {.partitions = {"cpu", "bill"}});
  Run(4, WithGpu());
  Run(1, {.qos = "low"}, "1-3");
  Run(5, {.account = "arts", .resources = {.memory_per_node_mib = 3000}});
  EXPECT_THAT(PendingPriorities(), ElementsAre(39938, 25203, 36997, 37205, 15784, 32354, 65081));
}

}  // namespace
}  // namespace drover
