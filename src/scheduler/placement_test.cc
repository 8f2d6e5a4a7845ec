// Constraints, placement and step layout. Expected layouts are those that Slurm gives.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "model/scheduling_config.h"
#include "scheduler/constraint.h"
#include "scheduler/scheduler_fixture.h"

namespace drover {
namespace {

using ::testing::HasSubstr;

bool Passes(std::string_view expression, const std::vector<std::string>& features) {
  return ParseConstraint(expression)->every_node.Passes(features);
}

TEST(Constraint, OperatorsBindFromTheLeft) {
  EXPECT_TRUE(Passes("a&b|c", {"c"}));
  EXPECT_FALSE(Passes("a|b&c", {"a"}));
  EXPECT_TRUE(Passes("a|(b&c)", {"a"}));
  EXPECT_FALSE(Passes("a,b", {"a"}));
}

TEST(Constraint, RefusesWhatIsMalformedOrTooDeep) {
  for (const std::string& text : std::vector<std::string>{
           "a&", "(a", "a)", "[a|b]&[c|d]", "a*0", "a*2|b", "(a*2)", std::string(60000, '(')}) {
    const Result<Constraint> constraint = ParseConstraint(text);
    ASSERT_FALSE(constraint.ok()) << text;
    EXPECT_THAT(constraint.error().message, HasSubstr("Invalid feature specification"));
  }
}

using PlacementTest = SchedulerFixture;

TEST_F(PlacementTest, FillsNodesInOrderButGivesEachATask) {
  EXPECT_EQ(Start({.tasks = 12}), "n1:8/8 n2:4/4");
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 2, .tasks = 4}), "n2:3/3 n3:1/1");
}

TEST_F(PlacementTest, RequiredNodesAreFilledFirst) {
  EXPECT_EQ(Start({.tasks = 9, .required_nodes = "n2"}), "n1:1/1 n2:8/8");
}

TEST_F(PlacementTest, SmallJobGoesToTheFullestNodeThatHoldsIt) {
  Start({.tasks = 5, .required_nodes = "n3"});
  EXPECT_EQ(Start({.tasks = 3}), "n3:3/3");
  EXPECT_EQ(Start({.tasks = 3}), "n1:3/3");
}

TEST_F(PlacementTest, CountingThreadsStillKeepsJobsOffEachOthersCores) {
  config_.cpu_unit = ClusterConfig::CpuUnit::kCpu;
  SetNodes(1, {8, 1, 1, 4, 2, 8000});
  EXPECT_EQ(Start({.tasks = 3}), "n1:3/3");
  EXPECT_EQ(job_.allocation[0].memory_mib, 300);
  EXPECT_EQ(Start({.cpus_per_task = 3}), "n1:1/3");
  EXPECT_EQ(Cpus(), "4-6");
  EXPECT_EQ(Start({}), "Resources");
}

TEST_F(PlacementTest, LowerWeightGoesFirst) {
  for (NodeConfig& node : nodes_) node.weight = node.name == "n4" ? 1 : 5;
  EXPECT_EQ(Start({}), "n4:1/1");
}

TEST_F(PlacementTest, NodeRangeTakesAsManyAsAreFree) {
  Start({.required_nodes = "n2", .sharing = Sharing::kExclusive});
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 4}), "n1:1/1 n3:1/1 n4:1/1");
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 4, .use_min_nodes = true}), "n1:1/1 n3:1/1");
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 2, .contiguous = true}), "n3:1/1 n4:1/1");
}

TEST_F(PlacementTest, ExclusiveNeedsEmptyNodesAndTakesThemWhole) {
  Start({});
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 2, .tasks = 5, .sharing = Sharing::kExclusive}),
            "n2:3/8 n3:2/8");
  EXPECT_EQ(Start({.required_nodes = "n1", .sharing = Sharing::kExclusiveUser}, 2), "Resources");
  EXPECT_EQ(Start({.required_nodes = "n1", .sharing = Sharing::kExclusiveUser}, 1), "n1:1/1");
  EXPECT_EQ(Start({.required_nodes = "n1"}, 2), "Resources");
}

TEST_F(PlacementTest, MemoryLimitsTasksOnANode) {
  EXPECT_EQ(Start({.tasks = 3, .memory_per_cpu_mib = 4000}), "n1:2/2 n2:1/1");
  EXPECT_EQ(Start({.memory_per_node_mib = 0}), "n3:1/1");
  EXPECT_EQ(Start({.memory_per_node_mib = 8001}), "BadConstraints");
}

TEST_F(PlacementTest, WholeCoresAreGiven) {
  for (NodeConfig& node : nodes_) node.hardware = {8, 1, 1, 4, 2, 8000};
  EXPECT_EQ(Start({.tasks = 3}), "n1:3/4");
  EXPECT_EQ(Start({.tasks = 3, .threads_per_core = 1}), "n2:3/6");
}

TEST_F(PlacementTest, FeaturesMayBeCountedMatchedOrPreferred) {
  nodes_[0].features = {"a"};
  nodes_[1].features = nodes_[2].features = {"b"};
  nodes_[3].features = {"c"};
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 2, .constraint = "a|b"}), "n1:1/1 n2:1/1");
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 2, .constraint = "[a|b]"}), "n2:1/1 n3:1/1");
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 2, .constraint = "[b*1&c*1]"}), "n2:1/1 n4:1/1");
  EXPECT_EQ(Start({.tasks = 7, .preferred_constraint = "c"}), "n4:7/7");
  EXPECT_EQ(Start({.preferred_constraint = "c"}), "n2:1/1");
}

TEST_F(PlacementTest, NoGpuIsGivenTwice) {
  nodes_[2].gres = nodes_[3].gres = {{"gpu", "A100", 4}};
  EXPECT_EQ(Start({.gres_per_node = {{"gpu", "", 1}}}), "n3:1/1+0");
  EXPECT_EQ(Start({.gpus_per_job = {"gpu", "a100", 5}, .cpus_per_gpu = 2}),
            "n3:6/6+1-3 n4:4/4+0-1");
  EXPECT_EQ(Start({.tasks = 3, .gpus_per_task = {"gpu", "", 1}}), "Resources");
  EXPECT_EQ(Start({.gres_per_node = {{"gpu", "V100", 1}}}), "BadConstraints");
}

TEST_F(PlacementTest, PartitionLimitsAreNamed) {
  partition_.max_nodes = 2;
  EXPECT_EQ(Start({.min_nodes = 3, .max_nodes = 3}), "PartitionNodeLimit");
  EXPECT_EQ(Start({.tasks = 17}), "PartitionNodeLimit");
  EXPECT_EQ(Start({.min_nodes = 1, .max_nodes = 4}), "n1:1/1 n2:1/1");
}

TEST_F(PlacementTest, StepsDealTasksAsAsked) {
  using Kind = Distribution::Kind;
  Start({.min_nodes = 2, .max_nodes = 2, .tasks_per_node = 4});
  EXPECT_EQ(StartStep({.tasks = 5, .overlap = true}), "n1:0,1,2 n2:3,4");
  EXPECT_EQ(StartStep({.tasks = 5, .distribution = {Kind::kCyclic}, .overlap = true}),
            "n1:0,2,4 n2:1,3");
  EXPECT_EQ(StartStep({.tasks = 6, .distribution = {Kind::kPlane, 2}, .overlap = true}),
            "n1:0,1,4,5 n2:2,3");
  EXPECT_EQ(
      StartStep(
          {.required_nodes = "n2,n1,n2", .distribution = {Kind::kArbitrary}, .overlap = true}),
      "n1:1 n2:0,2");
  EXPECT_EQ(StartStep({.tasks = 1, .relative = 1, .overlap = true}), "n2:0");
  EXPECT_EQ(StartStep({.tasks = 9}), "More processors requested than permitted");
  EXPECT_EQ(StartStep({.tasks = 9, .overcommit = true}), "n1:0,1,2,3,4 n2:5,6,7,8");
}

TEST_F(PlacementTest, StepsKeepToNodesWithTheirFeatures) {
  nodes_[0].features = {"old", "ib"};
  nodes_[1].features = {"new", "ib"};
  Start({.min_nodes = 2, .max_nodes = 2, .constraint = "[old*1&new*1]"});
  const auto step = [&](const std::string& constraint, const std::string& node = "") {
    return StartStep({.required_nodes = node, .overlap = true, .constraint = constraint});
  };
  EXPECT_EQ(step("new"), "n2:0");
  EXPECT_EQ(step("ib&old"), "n1:0");
  EXPECT_EQ(step("old|new"), "n1:0 n2:1");
  EXPECT_EQ(step("[old*1&new*1]"), "n1:0 n2:1");
  EXPECT_EQ(step("eth"),
            "Requested node configuration is not available: no node of the job meets 'eth'");
  EXPECT_EQ(step("new", "n1"),
            "Requested node configuration is not available: node 'n1' does not meet 'new'");
  EXPECT_TRUE(StartStep({.min_nodes = 2, .overlap = true, .constraint = "new"})
                  .ends_with("2 nodes are wanted and the job can offer 1 with 'new'"));
  EXPECT_EQ(step("ib*2"),
            "Invalid feature specification: a step's constraint has no counts or brackets");
  EXPECT_TRUE(step("new&").starts_with("Invalid feature specification"));
}

TEST_F(PlacementTest, StepsWaitForWhatOthersHold) {
  nodes_[0].gres = {{"gpu", "", 1}};
  Start({.tasks = 3, .gres_per_node = {{"gpu", "", 1}}});
  const StepRequest with_gpu{.tasks = 1, .gpus_per_task = {"gpu", "", 1}, .exact = true};
  EXPECT_EQ(StartStep(with_gpu), "n1:0");
  EXPECT_EQ(StartStep(with_gpu), "Requested nodes are busy");
  EXPECT_EQ(StartStep({.tasks = 1}), "Requested nodes are busy");
  EXPECT_EQ(StartStep({.tasks = 2, .exact = true}), "n1:0,1");
  EXPECT_EQ(StartStep({.tasks = 3, .overlap = true}), "n1:0,1,2");
  EXPECT_EQ(StartStep({.tasks = 1, .memory_per_node_mib = 301}),
            "Memory required by task is not available");
}

TEST_F(PlacementTest, PackedNodesAreFilledInTurnUnlessAStepSaysOtherwise) {
  config_.packs_nodes = true;
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 2, .tasks = 10, .sharing = Sharing::kExclusive}),
            "n1:8/8 n2:2/8");
  EXPECT_EQ(StartStep({.tasks = 4, .overlap = true}), "n1:0,1,2 n2:3");
  EXPECT_EQ(StartStep({.tasks = 10, .distribution = {.no_pack = true}, .overlap = true}),
            "n1:0,1,2,3,4 n2:5,6,7,8,9");
  EXPECT_EQ(StartStep({.tasks = 4, .distribution = {Distribution::Kind::kCyclic}, .overlap = true}),
            "n1:0,2 n2:1,3");
  distribution_.no_pack = true;
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 2, .tasks = 10, .sharing = Sharing::kExclusive}),
            "n3:5/8 n4:5/8");
}

TEST_F(PlacementTest, SerialJobsCanGoToTheEnd) {
  config_.scheduling = Share(SchedulingConfig{.serial_at_end = true});
  EXPECT_EQ(Start({.tasks = 2}), "n1:2/2");
  EXPECT_EQ(Start({}), "n4:1/1");
  EXPECT_EQ(Start({.tasks_per_node = 2}), "n1:2/2");
}

}  // namespace
}  // namespace drover
