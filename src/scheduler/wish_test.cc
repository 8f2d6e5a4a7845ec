// Which CPUs and devices of a node go to a job or step.
#include <gmock/gmock.h>

#include <bit>
#include <random>

#include "scheduler/gpu_choice.h"
#include "scheduler/scheduler_fixture.h"

namespace drover {
namespace {

using Spread = Distribution::Spread;
using ::testing::HasSubstr;

class WishTest : public SchedulerFixture {
 protected:
  WishTest() { SetNodes(1, {16, 1, 2, 8, 1, 8000}); }

  static ResourceRequest Of(const std::string& name, uint64_t count, uint32_t cpus = 0) {
    return {.cpus_per_task = cpus, .gres_per_node = {{name, "", count}}};
  }
  std::string StepGpus() const { return Listed(job_.steps.back()->nodes[0].gres.at(0).devices); }
};

TEST(Bits, AgreeWithAPlainSetBeyondTheInlineWords) {
  for (uint32_t seed = 0; seed < 30; ++seed) {
    std::mt19937 random(seed);
    DeviceMask bits;
    std::vector<bool> plain(768);
    for (int i = 0; i < 12; ++i) {
      const auto first = static_cast<uint32_t>(random() % 300);
      const auto count = static_cast<uint32_t>(random() % 150);
      i % 3 == 2 ? bits -= DeviceMask::Run(first, count) : bits |= DeviceMask::Run(first, count);
      std::fill_n(plain.begin() + first, count, i % 3 != 2);
    }
    ASSERT_EQ(bits.Count(), std::ranges::count(plain, true)) << seed;
    ASSERT_TRUE(DeviceMask::FromIds(bits.ToIds(), 768) == bits) << seed;
    for (const uint32_t length : {1, 2, 3, 8, 24, 64, 96}) {
      const DeviceMask whole = bits.WholeRuns(length);
      for (uint32_t bit = 0; bit < 768; ++bit) {
        const auto run = plain.begin() + (bit - bit % length);
        ASSERT_EQ(whole.Has(bit), std::count(run, run + length, true) == length) << seed;
      }
    }
  }
}

TEST_F(WishTest, CpusAreSpreadOverSocketsAsInSlurm) {
  const auto cpus_of = [&](const ResourceRequest& request, Spread spread = Spread::kDefault) {
    scheduler_ = nullptr;
    distribution_.over_sockets = spread;
    Start(request);
    return Cpus();
  };
  EXPECT_EQ(cpus_of({.tasks = 4}), "0-1,8-9");
  EXPECT_EQ(cpus_of({.tasks = 4}, Spread::kBlock), "0-3");
  EXPECT_EQ(cpus_of({.tasks = 2, .cpus_per_task = 3}), "0-5");
  EXPECT_EQ(cpus_of({.tasks = 3, .cpus_per_task = 3}, Spread::kCyclic), "0-5,8-10");
  EXPECT_EQ(cpus_of({.cpus_per_task = 4}, Spread::kFullyCyclic), "0-1,8-9");
  EXPECT_EQ(cpus_of({.cpus_per_task = 12}), "0-5,8-13");
  EXPECT_EQ(cpus_of({.tasks = 4, .tasks_per_socket = 2}, Spread::kBlock), "0-1,8-9");
}

TEST_F(WishTest, TasksPerSocketWaitForRoomOnEachSocket) {
  Start({.cpus_per_task = 7});
  EXPECT_EQ(Start({.tasks = 2, .tasks_per_socket = 1, .cpus_per_task = 2}), "Resources");
  EXPECT_EQ(Start({.tasks = 2, .tasks_per_socket = 1}), "n1:2/2");
  EXPECT_EQ(Cpus(), "7-8");
}

TEST_F(WishTest, TheUnitIsAThreadCoreOrSocket) {
  using Unit = ClusterConfig::CpuUnit;
  for (const auto& [unit, second] : {std::pair(Unit::kCpu, "2"), std::pair(Unit::kCore, "2-3"),
                                     std::pair(Unit::kSocket, "8-15")}) {
    SetNodes(1, {16, 1, 2, 4, 2, 8000});
    config_.cpu_unit = unit;
    Start({});
    Start({});
    EXPECT_EQ(Cpus(), second);
  }
}

TEST_F(WishTest, SuspendedJobsCpusAreLentLast) {
  SetNodes(1, {4, 1, 1, 4, 1, 8000});
  Start({.tasks = 2});
  Job suspended = job_;
  const auto change = [&](JobState state) {
    scheduler_->Vacate(suspended.id);
    suspended.state = state;
    scheduler_->Occupy(Share(suspended));
  };
  change(JobState::kSuspended);
  Start({.tasks = 2});
  EXPECT_EQ(Cpus(), "2-3");
  Start({.tasks = 2});
  EXPECT_EQ(Cpus(), "0-1");
  change(JobState::kRunning);
  scheduler_->Vacate(job_.id);
  EXPECT_EQ(Start({}), "Resources");
}

TEST_F(WishTest, ShrunkNodeStillCountsItsJobsCpus) {
  distribution_.over_sockets = Spread::kBlock;
  Start({.tasks = 8});
  Start({.tasks = 3});
  const Job old = job_;
  ASSERT_EQ(Cpus(), "8-10");
  SetNodes(1, {4, 1, 1, 4, 1, 8000});
  Start({.tasks = 5});
  scheduler_->Occupy(Share(old));
  EXPECT_EQ(Start({.tasks = 2}), "Resources");
  scheduler_->Vacate(old.id);
  EXPECT_EQ(Start({.tasks = 4}), "n1:4/4");
}

TEST_F(WishTest, CoresAreNearTheGpuAndLinkedPairsStayWhole) {
  AddGpus(nodes_[0]);
  EXPECT_EQ(Start(Of("gpu", 1, 2)), "n1:1/2+0");
  EXPECT_EQ(Start(Of("gpu", 2, 4)), "n1:1/4+2-3");
  EXPECT_EQ(Cpus(), "8-11");
  const Job pair = job_;
  scheduler_->Vacate(pair.id);
  EXPECT_EQ(Start(Of("gpu", 1, 2)), "n1:1/2+1");
  EXPECT_EQ(Cpus(), "2-3");
}

TEST_F(WishTest, JobWithoutGpusStrandsNone) {
  AddGpus(nodes_[0]);
  Start({.tasks = 3, .cpus_per_task = 4});
  ResourceRequest bound = Of("gpu", 1);
  bound.gres_binding = GresBinding::kEnforce;
  for (int i = 0; i < 4; ++i) EXPECT_THAT(Start(bound), HasSubstr("n1:1/1+"));
}

TEST_F(WishTest, EnforcedBindingWaitsForNearCores) {
  AddGpus(nodes_[0]);
  config_.enforce_gres_binding = true;
  EXPECT_EQ(Start(Of("gpu", 1, 9)), "BadConstraints");
  EXPECT_EQ(Start(Of("gpu", 4)), "n1:2/2+0-3");
  EXPECT_EQ(Cpus(), "0,8");
  scheduler_->Vacate(job_.id);
  EXPECT_EQ(Start(Of("gpu", 1, 6)), "n1:1/6+0");
  EXPECT_EQ(Start(Of("gpu", 2, 2)), "n1:1/2+2-3");
  ResourceRequest last = Of("gpu", 1, 3);
  EXPECT_EQ(Start(last), "Resources");
  last.gres_binding = GresBinding::kDisable;
  EXPECT_EQ(Start(last), "n1:1/3+1");
}

TEST_F(WishTest, GpusPerSocketAreOnTheJobsSockets) {
  AddGpus(nodes_[0]);
  EXPECT_EQ(Start({.tasks = 2, .sockets_per_node = 2, .gpus_per_socket = {"gpu", "", 1}}),
            "n1:2/2+0,2");
  EXPECT_EQ(Cpus(), "0,8");
  EXPECT_EQ(Start({.sockets_per_node = 1, .gpus_per_socket = {"gpu", "", 2}}), "Resources");
}

TEST_F(WishTest, FaultyGpuGoesToNobody) {
  AddGpus(nodes_[0]);
  nodes_[0].gres.push_back({"shard", "", 8});
  nodes_[0].devices[0].fault = "fell off the bus";
  EXPECT_EQ(Start(Of("gpu", 4)), "ReqNodeNotAvail");
  EXPECT_EQ(Start({.sharing = Sharing::kExclusive}), "n1:16/16+1-3");
  scheduler_->Vacate(job_.id);
  EXPECT_EQ(Start(Of("shard", 1)), "n1:1/1+1");
}

TEST_F(WishTest, SharedGpuGoesToNobodyWhole) {
  nodes_[0].gres = {{"gpu", "", 3}, {"shard", "", 12}};
  EXPECT_EQ(Start(Of("gpu", 1)), "n1:1/1+0");
  EXPECT_EQ(Start(Of("shard", 3)), "n1:1/1+1");
  EXPECT_EQ(Start(Of("shard", 1)), "n1:1/1+1");
  EXPECT_EQ(Start(Of("shard", 5)), "BadConstraints");
  EXPECT_EQ(Start(Of("gpu", 2)), "Resources");
  EXPECT_EQ(Start(Of("shard", 2)), "n1:1/1+2");
  EXPECT_EQ(Start(Of("gpu", 1)), "Resources");
}

TEST_F(WishTest, OneGpuAtATimeRunsMps) {
  nodes_[0].gres = {{"gpu", "", 2}, {"mps", "", 200}};
  EXPECT_EQ(Start(Of("mps", 60)), "n1:1/1+0");
  EXPECT_EQ(Start(Of("mps", 60)), "Resources");
  EXPECT_EQ(Start(Of("gpu", 1)), "n1:1/1+1");
  EXPECT_EQ(Start(Of("mps", 40)), "n1:1/1+0");
  EXPECT_EQ(StartStep({.gres_per_node = {{{{"mps", "", 30}}}}}), "n1:0");
  EXPECT_THAT(StartStep({.gres_per_node = {{{{"gpu", "", 1}}}}}), HasSubstr("Invalid generic"));
}

TEST_F(WishTest, OtherResourcesAreNumberedCountedOrNotConsumed) {
  AddGpus(nodes_[0]);
  nodes_[0].gres.insert(nodes_[0].gres.end(), {{"nic", "", 2}, {"io", "", 10}, {"fast", "", 1}});
  nodes_[0].unconsumed_gres = {"fast"};
  for (uint32_t nic = 0; nic < 2; ++nic) {
    nodes_[0].devices.push_back(
        {.name = "nic", .number = nic, .files = {"f"}, .cores = Ids(8 - nic * 8, 15 - nic * 8)});
  }
  EXPECT_EQ(Start({.gres_per_node = {{"gpu", "", 1}, {"nic", "", 1}}}), "n1:1/1+0+1");
  EXPECT_EQ(Start(Of("nic", 2)), "Resources");
  EXPECT_EQ(Start(Of("io", 7)), "n1:1/1+");
  EXPECT_EQ(Start(Of("io", 4)), "Resources");
  for (int i = 0; i < 2; ++i) EXPECT_EQ(Start(Of("fast", 1)), "n1:1/1+");
  EXPECT_EQ(Start(Of("fast", 2)), "BadConstraints");
}

TEST_F(WishTest, GpusOfEveryTypeBringCpusAndMemory) {
  nodes_[0].gres = {{"gpu", "a", 2}, {"gpu", "b", 2}};
  EXPECT_EQ(Start({.memory_per_gpu_mib = 1000,
                   .gres_per_node = {{"gpu", "b", 1}, {"gpu", "a", 2}},
                   .cpus_per_gpu = 2}),
            "n1:6/6+0-1+2");
  EXPECT_EQ(job_.allocation[0].memory_mib, 3000);
}

TEST_F(WishTest, SmallJobsFillOneGpuNodeFirst) {
  SetNodes(3, {});
  for (NodeConfig& node : nodes_) AddGpus(node);
  Start({.tasks = 8, .required_nodes = "n2"});
  Start({.gres_per_node = {{"gpu", "", 3}}, .required_nodes = "n3"});
  EXPECT_EQ(Start(Of("gpu", 1)), "n3:1/1+3");
  EXPECT_EQ(Start({}), "n3:1/1");
  EXPECT_EQ(Start({.min_nodes = 2, .max_nodes = 2}), "n2:1/1 n3:1/1");
}

TEST_F(WishTest, TasksThatShareAGpuStayTogether) {
  SetNodes(2, {5, 1, 1, 5, 1, 8000});
  for (NodeConfig& node : nodes_) node.gres = {{"gpu", "", 4}};
  EXPECT_EQ(Start({.gpus_per_job = {"gpu", "", 3}, .tasks_per_gpu = 2}), "n1:4/4+0-1 n2:2/2+0");
}

TEST_F(WishTest, ConcurrentStepsHaveTheirOwnCpusNearTheirGpus) {
  AddGpus(nodes_[0]);
  Start({.tasks = 8, .gres_per_node = {{"gpu", "", 4}}});
  const StepRequest step{
      .tasks = 1, .cpus_per_task = 4, .gpus_per_step = {"gpu", "", 2}, .exact = true};
  StartStep(step);
  EXPECT_EQ(StepCpus() + " " + StepGpus(), "0-3 0-1");
  StartStep(step);
  EXPECT_EQ(StepCpus() + " " + StepGpus(), "8-11 2-3");
  EXPECT_EQ(StartStep(step), "Requested nodes are busy");
  EXPECT_EQ(StartStep({.gpus_per_task = {"gpu", "", 1}, .external_launcher = true}), "n1:0");
  EXPECT_EQ(StepCpus() + " " + StepGpus(), "0-3,8-11 0-3");
}

TEST_F(WishTest, StepsCountTasksAndMemoryByGpu) {
  AddGpus(nodes_[0]);
  Start({.tasks = 8, .gres_per_node = {{"gpu", "", 3}}});
  EXPECT_EQ(StartStep({.overlap = true, .tasks_per_gpu = 2}), "n1:0,1,2,3,4,5");
  job_.steps.clear();
  StartStep({.tasks = 4, .tasks_per_gpu = 2, .memory_per_gpu_mib = 300});
  EXPECT_EQ(StepGpus(), "0-1");
  EXPECT_EQ(job_.steps.back()->nodes[0].memory_mib, 600);
  EXPECT_EQ(StartStep({.memory_per_gpu_mib = 300}), "Memory required by task is not available");
  EXPECT_THAT(StartStep({.tasks = 8, .tasks_per_gpu = 2}), HasSubstr("Invalid generic"));
}

TEST_F(WishTest, StepOfAnExclusiveJobInheritsOnlyWhatTheJobAskedFor) {
  AddGpus(nodes_[0]);
  EXPECT_EQ(Start({.gpus_per_job = {"gpu", "", 2}, .sharing = Sharing::kExclusive}),
            "n1:16/16+0-3");
  StartStep({.overlap = true});
  EXPECT_EQ(StepGpus(), "0-1");
  StartStep({.gpus_per_step = {"gpu", "", 3}});
  EXPECT_EQ(StepGpus(), "0-2");
}

TEST_F(WishTest, StepsWithoutMultithreadingTakeWholeCores) {
  SetNodes(1, {8, 1, 1, 4, 2, 8000});
  Start({.tasks = 3, .threads_per_core = 1});
  EXPECT_EQ(StartStep({.tasks = 4}), "More processors requested than permitted");
  StartStep({.tasks = 1, .exact = true});
  StartStep({.tasks = 2, .exact = true});
  EXPECT_EQ(StepCpus(), "2-5");
}

uint32_t LinksWithin(const NodeConfig& node, uint32_t set) {
  uint32_t links = 0;
  for (const Device& gpu : node.devices) {
    for (uint32_t other = 0; other < gpu.links.size(); ++other)
      links += (set >> gpu.number & set >> other & 1) * gpu.links[other];
  }
  return links;
}

// Any links among up to eight GPUs; and sixteen GPUs in fully linked groups.
TEST(GpuChoice, HasAsManyLinksAsTheBestOfAllSets) {
  for (uint32_t seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    const uint32_t count = seed % 20 == 0 ? 16 : 2 + seed % 7;
    NodeConfig node{.hardware = {4, 1, 1, 4, 1}, .gres = {{"gpu", "", count}}};
    for (uint32_t a = 0; a < count; ++a) {
      node.devices.push_back({.name = "gpu", .number = a, .links = std::vector<uint32_t>(count)});
      for (uint32_t b = 0; b < a; ++b) {
        node.devices[a].links[b] = node.devices[b].links[a] =
            count == 16 ? uint32_t{a % 4 == b % 4} : static_cast<uint32_t>(random() % 3);
      }
    }
    GresKinds kinds;
    const NodeShape shape(node, kinds);
    DeviceMask free = shape.gpus;
    const auto taken = static_cast<uint32_t>(random() % count);
    free.Reset(taken);
    const auto wanted = static_cast<int>(1 + random() % (count - 1));
    uint32_t best = 0;
    for (uint32_t set = 0; set < 1U << count; ++set) {
      if (std::popcount(set) == wanted && (set >> taken & 1) == 0)
        best = std::max(best, LinksWithin(node, set));
    }
    const DeviceMask chosen =
        ChooseGpus(shape, free, shape.all.cpus, {.cpus = 1, .gpus = static_cast<uint64_t>(wanted)})
            .value_or(DeviceMask());
    uint32_t set = 0;
    for (const uint32_t gpu : chosen& free) set |= 1U << gpu;
    ASSERT_EQ(std::popcount(set), wanted) << "seed " << seed;
    ASSERT_EQ(LinksWithin(node, set), best) << "seed " << seed;
  }
}

}  // namespace
}  // namespace drover
