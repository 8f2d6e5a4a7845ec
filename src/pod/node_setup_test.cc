#include "pod/node_setup.h"

#include <gmock/gmock.h>

#include "pod/pod_files.h"

namespace drover {
namespace {

using testing::HasSubstr;

PodSight HostOfThreeGpus(std::vector<std::string> given) {
  PodSight sight{.cpus = 64, .given_gpus = std::move(given)};
  for (int i = 0; i < 3; ++i)
    sight.gpus.push_back(
        {.uuid = fmt::format("GPU-{}", i), .files = {fmt::format("/dev/nvidia{}", i)}});
  return sight;
}

TEST(NodeSetup, TakesWhatThePodSeesWhereItsSpecSaysNothing) {
  const NodeSetup setup = *PlanNodeSetup({.cpus = 64}, HostOfThreeGpus({}));
  EXPECT_EQ(setup.settings, "Gres=gpu:3");
  EXPECT_EQ(setup.gres_conf + setup.cgroup_conf, "");
}

TEST(NodeSetup, APrivilegedPodHasOnlyTheGpusThatItWasGiven) {
  const PodGrant grant = {.cpus = 8, .memory_mib = 100, .gpus = 2, .privileged = true};
  const NodeSetup setup = *PlanNodeSetup(grant, HostOfThreeGpus({"GPU-2", "0"}));
  EXPECT_EQ(setup.settings,
            "Sockets=1 CoresPerSocket=8 ThreadsPerCore=1 RealMemory=100 Gres=gpu:2");
  EXPECT_EQ(setup.gres_conf, "Name=gpu File=/dev/nvidia0\nName=gpu File=/dev/nvidia2\n");
  EXPECT_THAT(setup.cgroup_conf, HasSubstr("ConstrainCores=no\n"));
  EXPECT_THAT(PlanNodeSetup(grant, HostOfThreeGpus({"all"})).error().message,
              HasSubstr("sees 3 GPUs and was given 2"));
}

TEST(NodeSetup, APrivilegedPodThatWasGivenNoGpuHidesThemAll) {
  const NodeSetup setup = *PlanNodeSetup({.privileged = true}, HostOfThreeGpus({"all"}));
  EXPECT_EQ(setup.settings, "Gres=gpu:0");
  EXPECT_EQ(setup.hidden_files.size(), 3);
  EXPECT_THAT(setup.cgroup_conf, HasSubstr("ConstrainCores=yes\n"));
}

TEST(PodAccounts, DisplaceThoseOfTheImageWithTheSameNameOrId) {
  EXPECT_EQ(
      MergeAccounts("root:x:0:0\nubuntu:x:1000:1000\nbob:x:5:5", "ann:*:1000:1000\nbob:*:7:7\n"),
      "root:x:0:0\nann:*:1000:1000\nbob:*:7:7\n");
}

}  // namespace
}  // namespace drover
