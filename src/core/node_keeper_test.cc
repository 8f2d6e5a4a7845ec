#include "core/node_keeper.h"

#include "base/host_list.h"
#include "core/cluster_fixture.h"
#include "core/inventory.h"
#include "model/node_policy.h"

namespace drover {
namespace {

using std::chrono::minutes;
using std::chrono::seconds;
using Program = NodePower::Program;

// n1 and n2 are up, and the cloud nodes v1 to v4 are not.
class Keeping : public ClusterFixture {
 protected:
  Keeping() {
    for (const char* name : {"v1", "v2", "v3", "v4"}) {
      config_.nodes.push_back({.name = name, .hardware = kHardware, .cloud = true});
      config_.partitions[0].nodes.emplace_back(name);
    }
    policy_.power.suspend_program = policy_.power.resume_program = "/bin/true";
  }

  void Start() {
    config_.node_policy = Share(policy_);
    Restart();
    keeper_.emplace(*cluster_);
  }

  // The programs that are then due, as in "resume v[1-2]". They end at once if `ended`.
  std::string After(int64_t time, bool ended = true) {
    Pass(time);
    keeper_->Tend();
    std::vector<std::string> due;
    for (const ProgramRun& run : keeper_->TakePrograms()) {
      const char* name = run.program == Program::kSuspend  ? "suspend"
                         : run.program == Program::kResume ? "resume"
                                                           : "fail";
      due.push_back(fmt::format("{} {}", name, CompressHostList(run.nodes)));
      if (ended) keeper_->NoteEnd(run);
    }
    Flush();
    return Join(due, ", ");
  }

  NodePolicy policy_;
  std::optional<NodeKeeper> keeper_;
};

TEST_F(Keeping, PrefersNodesThatAreUpWhateverTheirWeight) {
  config_.nodes[0].weight = config_.nodes[1].weight = 1000;
  Start();
  Submit(Script({.min_nodes = 3, .max_nodes = 3}));
  EXPECT_EQ(After(1), "resume v1");
}

TEST_F(Keeping, TheTimeLimitStartsWhenTheNodesAreUp) {
  policy_.power.resume_timeout = minutes(10);
  Start();
  SubmitJob request = Script({.required_nodes = "v1"});
  request.request.time_limit = minutes(1);
  Submit(request);
  EXPECT_EQ(After(1), "resume v1");
  After(300);
  EXPECT_EQ(Queue(), "1 CF");
  EXPECT_TRUE(TakeOrders<Launch>().empty());
  Connect("v1");
  EXPECT_EQ(TakeOrders<Launch>().size(), 1U);
  After(59);
  EXPECT_EQ(Queue(), "1 R");
  After(1);
  EXPECT_EQ(Queue(), "1 CG");
}

TEST_F(Keeping, KeepsToTheRates) {
  policy_.power.resume_rate = 2;
  policy_.power.resume_timeout = minutes(10);
  Start();
  Submit(Script({.min_nodes = 6}));
  EXPECT_EQ(After(1), "resume v[1-2]");
  EXPECT_EQ(After(29), "");
  EXPECT_EQ(After(2), "resume v3");
  EXPECT_EQ(After(30), "resume v4");
}

TEST_F(Keeping, ARestartRepeatsAnUnfinishedProgramAndGrantsTheTimeAgain) {
  Start();
  Submit(Script({.required_nodes = "v1"}));
  EXPECT_EQ(After(1, false), "resume v1");
  Pass(1000);
  Start();
  EXPECT_EQ(After(1), "resume v1");
  Start();
  EXPECT_EQ(After(59), "");
  EXPECT_EQ(After(1), "fail v1");
  EXPECT_EQ(Queue(), "1 PD ReqNodeNotAvail");
}

TEST_F(Keeping, KeepsAsManyIdleNodesUpAsAreSpared) {
  policy_.power.suspend_time = seconds(100);
  policy_.power.spared_nodes = {{{"n1", "n2"}, 1}};
  Start();
  Submit(Script({.required_nodes = "n1"}));
  EXPECT_EQ(After(200), "");
  ExitScript("1");
  EXPECT_EQ(After(1), "suspend n2");
  EXPECT_EQ(After(200), "");
}

TEST_F(Keeping, SparesStatesAndPartitionsAndTakesTheLongestTime) {
  policy_.power.suspend_time = seconds(10);
  policy_.power.spared_states = {"DRAIN"};
  config_.partitions.push_back({.name = "long", .nodes = {"n1"}, .suspend_time = seconds(100)});
  config_.partitions.push_back({.name = "short", .nodes = {"n1"}, .suspend_time = seconds(20)});
  config_.partitions.push_back({.name = "kept", .nodes = {"v1"}});
  policy_.power.spared_partitions = {"kept"};
  Start();
  Connect("v1");
  ASSERT_TRUE(Ask(kRoot, UpdateNodes{{"n2"}, UpdateNodes::State::kDrain, "why"}).ok());
  EXPECT_EQ(After(99), "");
  EXPECT_EQ(After(1), "suspend n1");
}

TEST_F(Keeping, ASuspendedNodeMayFallSilentAndBootAgain) {
  config_.return_to_service = 0;
  config_.partitions[0].power_down_on_idle = true;
  Start();
  ASSERT_TRUE(Ask(kRoot, UpdateNodes{{"n1", "n2"}, UpdateNodes::State::kPowerDown}).ok());
  EXPECT_EQ(After(1), "suspend n[1-2]");
  NodeSilent(*cluster_, "n1");
  Submit(Script({.required_nodes = "n1"}));
  EXPECT_EQ(After(29), "");
  EXPECT_EQ(After(1), "");
  EXPECT_EQ(After(1), "resume n1");
  Connect("n1", {}, "second");
  EXPECT_EQ(Queue(), "1 R");
  Pass(1);
  ExitScript("1");
  EXPECT_EQ(After(1), "suspend n1");
}

TEST_F(Keeping, ADeletedNodeLeavesNothingBehind) {
  policy_.max_node_count = 7;
  config_.partitions[0].node_sets = {"ALL"};
  Start();
  Register pod{.node = "pod", .info = {kHardware}, .incarnation = "first"};
  pod.definition = NodeConfig{.hardware = kHardware};
  ASSERT_TRUE(AdmitNode(*cluster_, pod).ok());
  RegisterNode(*cluster_, pod);
  EXPECT_TRUE(HasNode(*cluster_->FindPartition("p"), "pod"));
  ASSERT_TRUE(Ask(kRoot, UpdatePartition{*cluster_->FindPartition("p")}).ok());
  Submit(Script({.min_nodes = 7}));
  const ChangeInventory removal{ChangeInventory::Action::kDeleteNodes, "pod"};
  EXPECT_FALSE(Ask(kRoot, removal).ok());
  Control(ControlJobs::Action::kCancel, "1");
  ASSERT_TRUE(Ask(kRoot, removal, "once").ok());
  EXPECT_TRUE(Ask(kRoot, removal, "once").ok());
  Start();
  EXPECT_EQ(cluster_->FindPartition("p")->nodes.size(), 6U);
  EXPECT_FALSE(cluster_->state().nodes.contains("pod"));
  pod.has_joined = true;
  EXPECT_FALSE(AdmitNode(*cluster_, pod).ok());
}

}  // namespace
}  // namespace drover
