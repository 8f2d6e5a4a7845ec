// What the Kubernetes operator asks of the controller.
#include "core/inventory.h"

#include "core/cluster_fixture.h"
#include "model/node_policy.h"

namespace drover {
namespace {

// The partition "pods" has the dynamic nodes.
class Foreseeing : public ClusterFixture {
 protected:
  Foreseeing() {
    config_.gres_types = {"gpu"};
    config_.node_policy =
        Share(NodePolicy{.max_node_count = 10, .node_sets = {{"set", {}, {"pod"}}}});
    config_.partitions.push_back({.name = "pods", .node_sets = {"set"}, .gpus_by_default = true});
    Restart();
  }

  void Foresee(const std::string& names, const std::string& gres) {
    const Result<Done> done =
        Ask(kRoot, ChangeInventory{ChangeInventory::Action::kForeseeNodes,
                                   names,
                                   {{"CPUs", "1"}, {"Features", "pod"}, {"Gres", gres}}});
    ASSERT_TRUE(done.ok()) << done.error().message;
  }

  void JoinAs(const std::string& name) {
    const Register report = {
        .node = name,
        .info = {kHardware},
        .incarnation = "first",
        .definition =
            NodeConfig{.hardware = kHardware, .features = {"pod"}, .gres = {{"gpu", "", 2}}}};
    ASSERT_TRUE(AdmitNode(*cluster_, report).ok());
    RegisterNode(*cluster_, report);
    Flush();
  }

  std::string GresOfJob(std::vector<std::string> partitions, bool states_gpus = false) {
    SubmitJob job = Script();
    job.request.partitions = std::move(partitions);
    job.request.states_gpus = states_gpus;
    return FormatGresList(cluster_->FindJob(Submit(job))->request->resources.gres_per_node);
  }

  void SetDrain(UpdateNodes::State state, const char* reason, const char* expected) {
    ASSERT_TRUE(
        Ask(kRoot,
            UpdateNodes{
                .nodes = {"v1"}, .state = state, .reason = reason, .expected_reason = expected})
            .ok());
  }
};

TEST_F(Foreseeing, AJobWaitsUntilAnAgentSaysWhatTheNodeReallyHas) {
  Foresee("v1", "gpu:2");
  GresOfJob({"pods"});
  EXPECT_EQ(Queue(), "1 PD ReqNodeNotAvail");
  JoinAs("v1");
  EXPECT_EQ(Queue(), "1 R");
  Foresee("v1", "gpu:2");
  EXPECT_EQ(cluster_->FindNode("v1")->hardware.cpus, 4) << "a node in use is passed over";
}

TEST_F(Foreseeing, ADrainOutlastsThePodAndIsLiftedOnlyByWhoeverKnowsItsReason) {
  JoinAs("v1");
  SetDrain(UpdateNodes::State::kDrain, "bad cable", "");
  NodeSilent(*cluster_, "v1");
  Foresee("v1", "gpu:2");
  SetDrain(UpdateNodes::State::kUndrain, "", "operator: updating");
  EXPECT_EQ(cluster_->RecordOf("v1").condition.reason, "bad cable");
  EXPECT_FALSE(cluster_->RecordOf("v1").condition.down);
  SetDrain(UpdateNodes::State::kUndrain, "", "bad cable");
  EXPECT_FALSE(cluster_->RecordOf("v1").condition.drain);
}

TEST_F(Foreseeing, ByDefaultAJobGetsTheGpusThatEveryNodeOfItsPartitionsHas) {
  Foresee("v1", "gpu:4");
  EXPECT_EQ(GresOfJob({"pods"}), "gpu:4");
  EXPECT_EQ(GresOfJob({"pods"}, /*states_gpus=*/true), "");
  EXPECT_EQ(GresOfJob({"pods", "p"}), "");
  Foresee("v2", "gpu:2");
  EXPECT_EQ(GresOfJob({"pods"}), "gpu:2");
}

}  // namespace
}  // namespace drover
