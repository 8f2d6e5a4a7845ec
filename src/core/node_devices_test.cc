#include "core/node_devices.h"

#include <gmock/gmock.h>

#include "core/cluster_fixture.h"

namespace drover {
namespace {

using testing::HasSubstr;

// As in "gpu:a100:1#0", with ! for a fault, and then the node's Gres.
std::string Adopt(std::string_view gres, const std::vector<Device>& reported) {
  NodeConfig node{.gres = *ParseGresList(gres)};
  AdoptDevices(reported, node);
  std::string text;
  for (const Device& device : node.devices) {
    text += fmt::format("{}#{}{} ", FormatGresList({{device.name, device.type, device.count}}),
                        device.number, device.fault.empty() ? "" : "!");
  }
  return text + "| " + FormatGresList(node.gres);
}

TEST(AdoptDevicesTest, TypesMatchByWordBeforeSubstring) {
  EXPECT_EQ(
      Adopt("gpu:A10:1,gpu:a100:1", {{"gpu", "nvidia_a100-sxm4", 0}, {"gpu", "nvidia_a10", 1}}),
      "gpu:a100:1#0 gpu:A10:1#1 | gpu:A10:1,gpu:a100:1");
  EXPECT_EQ(Adopt("gpu:a100:1,gpu:1g.5gb:1",
                  {{.name = "gpu", .type = "nvidia_a100_1g.5gb", .uuid = "MIG-1"},
                   {"gpu", "nvidia_a100", 1}}),
            "gpu:1g.5gb:1#0 gpu:a100:1#1 | gpu:a100:1,gpu:1g.5gb:1");
}

TEST(AdoptDevicesTest, MissingOnesAreFaultyAndSurplusOnesLeftOut) {
  EXPECT_EQ(Adopt("gpu:v100:2", {{"gpu", "t4", 0}, {"gpu", "v100", 1}}),
            "gpu:v100:1#1 gpu:v100:1#2! | gpu:v100:2");
  EXPECT_EQ(Adopt("gpu:1", {{"gpu", "t4", 0}, {"gpu", "t4", 1}}), "gpu:1#0 | gpu:1");
  EXPECT_EQ(Adopt("gpu:2,disk:9", {{"disk", "", 0, 5}}), "| gpu:2,disk:5");
}

TEST(AdoptDevicesTest, PartsAreSpreadUnlessListed) {
  EXPECT_EQ(Adopt("gpu:2,shard:5", {}), "shard:3#0 shard:2#1 | gpu:2,shard:5");
  EXPECT_EQ(Adopt("gpu:2,mps:300", {{"gpu", "", 0}, {"gpu", "", 1}, {"mps", "", 1, 200}}),
            "gpu:1#0 gpu:1#1 mps:200#1 | gpu:2,mps:200");
}

using LargeClusterTest = ClusterFixture;

TEST_F(LargeClusterTest, NodesThatTellOfTheirDevicesShareOneNewScheduler) {
  for (int number = 3; number <= 1000; ++number) {
    config_.nodes.push_back({.name = fmt::format("n{}", number), .hardware = kHardware});
    config_.nodes.back().gres = {{"gpu", "", 1}};
    config_.partitions.front().nodes.push_back(config_.nodes.back().name);
  }
  config_.gres_types = {"gpu"};
  Restart();
  for (const char* node : {"n3", "n4"}) {
    RegisterNode(*cluster_,
                 {node, {.hardware = kHardware, .devices = {{"gpu", "t4", 5}}}, "first"});
    Submit(Script({.gres_per_node = {{"gpu", "", 1}}}));
  }
  EXPECT_TRUE(cluster_->index().by_node.empty());
  EXPECT_LT(cluster_->NextWake().value_or(Time::max()), now_ + std::chrono::seconds(1));
  Pass(1);
  EXPECT_EQ(Queue(), "1 R, 2 R");
}

using NodeFaultTest = ClusterFixture;

TEST_F(NodeFaultTest, AgentsFaultDrainsTheNodeUntilItIsMended) {
  EXPECT_THAT(
      RegisterNode(*cluster_, {"n1", {.hardware = kHardware, .fault = "no cgroups"}, "first"}),
      HasSubstr("drained: no cgroups"));
  const Result<Done> resumed =
      Ask(kRoot, UpdateNodes{.nodes = {"n1"}, .state = UpdateNodes::State::kResume});
  ASSERT_FALSE(resumed.ok());
  EXPECT_THAT(resumed.error().message, HasSubstr("no cgroups"));
  EXPECT_TRUE(cluster_->RecordOf("n1").condition.drain);
  Connect("n1");
  EXPECT_FALSE(cluster_->RecordOf("n1").condition.drain);
}

}  // namespace
}  // namespace drover
