#include <gmock/gmock.h>

#include "agent/cgroup_trees.h"
#include "agent/processors.h"
#include "base/text.h"
#include "step/cpu_binding.h"
#include "step/cpu_map.h"
#include "step/enclosure.h"

namespace drover {
namespace {

using Kind = CpuBinding::Kind;
using Spread = Distribution::Spread;

// Numbered as Linux does: a core's second thread comes after all the first ones.
constexpr const char* kHost = "package:2 [numa] core:2 pu:2(indexes=0,4,1,5,2,6,3,7)";

IdSet Set(std::string_view text) { return *IdSet::Parse(text, 1000); }

std::vector<Processor> Host(const std::string& description) {
  Result<std::vector<Processor>> processors = ImagineProcessors(description);
  CHECK(processors.ok());
  return *processors;
}

Hardware Shape(uint32_t cpus, uint32_t sockets, uint32_t cores, uint32_t threads) {
  return {.cpus = cpus, .sockets = sockets, .cores_per_socket = cores, .threads_per_core = threads};
}

std::string Mapped(const Hardware& configured, std::string_view cpus) {
  return FormatCpuList(CpuMap(configured, Host(kHost)).ToKernel(Set(cpus)));
}

TEST(CpuMap, FollowsSocketsCoresAndThreads) {
  EXPECT_EQ(Mapped(Shape(8, 2, 2, 2), "0-1"), "0,4");
  EXPECT_EQ(Mapped(Shape(8, 2, 2, 2), "5-6"), "3,6");
  EXPECT_EQ(Mapped(Shape(4, 2, 2, 2), "1"), "1,5") << "CPUs= counts cores";
  EXPECT_EQ(Mapped(Shape(4, 2, 1, 2), "2-3"), "2,6") << "fewer cores than there are";
  EXPECT_EQ(Mapped(Shape(8, 8, 1, 1), "0-7"), "0-7") << "a bare CPUs=8";
  EXPECT_EQ(CpuMap(Shape(8, 2, 2, 2), Host(kHost)).CoresOf(Set("2,7")), Set("2-3"));
}

TEST(CpuMap, TakesRealCoresInTurn) {
  EXPECT_EQ(Mapped(Shape(32, 2, 8, 2), "0,4,8,12"), "0");
  EXPECT_EQ(Mapped(Shape(32, 2, 8, 2), "16-31"), "2-3,6-7");
  EXPECT_EQ(Mapped(Shape(12, 1, 6, 2), "10-11"), "1,5");
}

TEST(Processors, CachesOrMemoryDomainsCanCountAsSockets) {
  const auto sockets = [](const std::string& host, SocketUnit unit) {
    return ImagineProcessors(host, unit)->back().socket + 1;
  };
  const std::string host = "package:2 group:2 [numa] l3:2 core:2 pu:1";
  EXPECT_EQ(sockets(host, SocketUnit::kPackage), 2);
  EXPECT_EQ(sockets(host, SocketUnit::kNumaNode), 4);
  EXPECT_EQ(sockets(host, SocketUnit::kL3Cache), 8);
  EXPECT_EQ(sockets("package:2 core:2 pu:1", SocketUnit::kL3Cache), 2);
  EXPECT_EQ(sockets("package:2 core:2 pu:1", SocketUnit::kNumaNode), 2);
}

class Binding : public ::testing::Test {
 protected:
  std::string Masks(std::string_view cpus, uint32_t tasks, Kind kind = Kind::kDefault) {
    step_.nodes = {{.tasks = std::vector<uint32_t>(tasks), .cpu_ids = Set(cpus)}};
    order_.cpu_binding.kind = kind;
    plan_.launch.step = Share(step_);
    plan_.equipment = {.configured = Shape(8, 2, 2, 2),
                       .isolation = {.bind_tasks = true, .processors = Host(kHost)}};
    const Result<TaskBinding> binding = TaskBinding::Plan(plan_, order_);
    if (!binding.ok()) return binding.error().message;
    std::vector<std::string> texts;
    for (const IdSet& mask : binding->masks()) texts.push_back(FormatCpuList(mask));
    return Join(texts, " ");
  }

  RunPlan plan_;
  Step step_;
  StartTasks order_;
};

TEST_F(Binding, PicksTheUnitThatMatchesTheTasks) {
  EXPECT_EQ(Masks("0-7", 8), "0 2 1 3 4 6 5 7");
  EXPECT_EQ(Masks("0-7", 4), "0,4 2,6 1,5 3,7");
  EXPECT_EQ(Masks("0-7", 2), "0-1,4-5 2-3,6-7");
  EXPECT_EQ(Masks("0-7", 3), "0-7 0-7 0-7");
  step_.cpus_per_task = 2;
  EXPECT_EQ(Masks("0-7", 4), "0,4 2,6 1,5 3,7");
}

TEST_F(Binding, FallsBackOnAutobindOnlyWhereNoUnitMatches) {
  plan_.settings.fallback_binding = Kind::kThreads;
  EXPECT_EQ(Masks("0-7", 3), "0 2 1");
  EXPECT_EQ(Masks("0-7", 2), "0-1,4-5 2-3,6-7");
}

TEST_F(Binding, FollowsTheChosenUnit) {
  EXPECT_EQ(Masks("0-7", 3, Kind::kCores), "0,4 2,6 1,5");
  EXPECT_EQ(Masks("2-3", 3, Kind::kThreads), "1 5 1");
  EXPECT_EQ(Masks("2-7", 2, Kind::kDomains), "1,5 2-3,6-7");
  EXPECT_EQ(Masks("0-7", 3, Kind::kRank), "0 4 1");
  EXPECT_EQ(Masks("0-7", 3, Kind::kRankDomains), "0-1,4-5 2-3,6-7 0-1,4-5");
  EXPECT_EQ(Masks("0-7", 3, Kind::kNone), "");
  plan_.settings.default_binding.kind = Kind::kThreads;
  EXPECT_EQ(Masks("0-7", 2), "0 2");
}

TEST_F(Binding, FollowsTheDistribution) {
  step_.distribution.over_sockets = Spread::kBlock;
  EXPECT_EQ(Masks("0-7", 3, Kind::kThreads), "0 4 1");
  EXPECT_EQ(Masks("0-7", 3, Kind::kCores), "0,4 1,5 2,6");
  step_.distribution.over_sockets = Spread::kFullyCyclic;
  step_.cpus_per_task = 2;
  EXPECT_EQ(Masks("0-7", 2, Kind::kThreads), "0,2 1,3");
}

TEST_F(Binding, LeavesThreadsUnusedOnRequest) {
  step_.cpus_per_task = 2;
  order_.cpu_binding.hint = CpuBinding::Hint::kNoMultithread;
  EXPECT_EQ(Masks("0-7", 2), "0-1 2-3");
  order_ = {.threads_per_core = 1};
  EXPECT_EQ(Masks("0-3", 1, Kind::kSockets), "0-1");
}

TEST_F(Binding, KeepsListsInsideTheStep) {
  order_.cpu_binding.list = {Set("4"), Set("1-2")};
  EXPECT_EQ(Masks("0-3", 3, Kind::kCpuList), "4 1 4");
  EXPECT_EQ(Masks("0-1", 2, Kind::kCpuList),
            "CPU binding outside of job step allocation, allocated CPUs are: 0x11");
  order_.cpu_binding.list = {Set("1")};
  EXPECT_EQ(Masks("0-5", 1, Kind::kDomainList), "2,6");
}

TEST(MemoryLimits, FollowCgroupConf) {
  constexpr uint64_t kMib = 1 << 20;
  Isolation isolation{.constrain_memory = true,
                      .memory = {.allowed_ram = 1'500'000,
                                 .allowed_swap = 500'000,
                                 .max_ram = 900'000,
                                 .max_swap = 100'000,
                                 .min_ram_mib = 30}};
  EXPECT_EQ(LimitFor(isolation, 100, 1000), (MemoryLimit{150 * kMib, 0}));
  EXPECT_EQ(LimitFor(isolation, 1, 1000), (MemoryLimit{30 * kMib, 0}));
  EXPECT_GT(LimitFor(isolation, 1, 1).ram_bytes, 100 * kMib) << "no RealMemory";
  isolation.constrain_swap = true;
  EXPECT_EQ(LimitFor(isolation, 100, 1000), (MemoryLimit{150 * kMib, 50 * kMib}));
  EXPECT_EQ(LimitFor(isolation, 0, 1000), (MemoryLimit{900 * kMib, 100 * kMib}));
  isolation.constrain_memory = false;
  EXPECT_EQ(LimitFor(isolation, 100, 1000), (MemoryLimit{150 * kMib, 0}));
}

TEST(Fence, DeniesOnlyWhatNoGrantNeeds) {
  const std::vector<Device> devices = {
      {.name = "gpu", .number = 0, .files = {"/dev/zero", "/dev/random"}},
      {.name = "gpu", .number = 1, .files = {"/dev/zero", "/dev/full", "/dev/null"}},
      {.name = "gpu", .number = 2, .files = {"/missing/nvidia7"}}};
  const DeviceFence fence = PlanFence(devices, {{{.name = "shard"}, Set("0")}});
  EXPECT_EQ(fence.denied, (std::set<DeviceNumber>{{false, 1, 7}, {false, 195, 7}}));
  EXPECT_TRUE(fence.incomplete);
  EXPECT_EQ(PlanFence(devices, {{{.name = "fpga"}, Set("0-2")}}).denied.size(), 4);
}

TEST(Hierarchies, AreFoundInAContainersMounts) {
  const std::vector<Hierarchy> found = ParseHierarchies(
      "1 0 0:1 /pod /c\\040g/memory rw shared:1 - cgroup cgroup rw,cpu,memory\n"
      "2 0 0:2 /other /c\\040g/cpuset rw - cgroup cgroup rw,cpuset\n"
      "3 0 0:3 / /elsewhere rw - cgroup2 cgroup2 rw\n",
      "2:cpu,memory:/pod/a:b\n1:cpuset:/pod\n0::/\n", "/c g");
  ASSERT_EQ(found.size(), 1);
  EXPECT_EQ(found[0].folder, "/c g/memory/a:b");
}

}  // namespace
}  // namespace drover
