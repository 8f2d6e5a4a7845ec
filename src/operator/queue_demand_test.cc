#include "operator/queue_demand.h"

#include <gtest/gtest.h>

#include "base/text.h"

namespace drover::kube {
namespace {

// Four nodes without pods, each of 4 CPUs, 2 GPUs and 4000 MiB.
class Packing : public testing::Test {
 protected:
  Packing() {
    cluster_.partitions = {{.name = "main", .nodes = {"n0", "n1", "n2", "n3"}}};
    for (const std::string& name : cluster_.partitions[0].nodes) {
      cluster_.nodes.push_back({.config = {.name = name,
                                           .hardware = {.cpus = 4, .memory_mib = 4000},
                                           .gres = {{"gpu", "", 2}}}});
    }
  }

  void Wait(ResourceRequest asked, Tres total, ArrayPart array = {},
            Reason reason = Reason::kReqNodeNotAvail) {
    if (!asked.memory_per_node_mib) asked.memory_per_cpu_mib = 100;
    JobRequest request = {.partitions = {"main"}, .resources = std::move(asked)};
    request.qos = "normal";
    waiting_.push_back({Share(Job{.owner = {.user = "ann"},
                                  .request = Share(request),
                                  .array = std::move(array),
                                  .requested = std::move(total),
                                  .association = AssociationId{2}}),
                        reason});
  }

  NodeRow& Up(size_t place, uint32_t allocated_cpus) {
    NodeRow& node = cluster_.nodes[place];
    node.registered = node.responding = true;
    node.allocated_cpus = allocated_cpus;
    with_pods_.insert(node.config.name);
    return node;
  }

  std::string Needed() {
    const std::set<std::string> names = NeededNodes(waiting_, cluster_, with_pods_, limits_);
    return Join({names.begin(), names.end()}, ",");
  }

  ClusterRows cluster_;
  std::vector<JobRow> waiting_;
  std::set<std::string> with_pods_;
  LimitForecast limits_;
};

// Four jobs that would each fill a node. They are of association 2, beneath 1, and in QOS normal.
class LimitedPacking : public Packing {
 protected:
  LimitedPacking() {
    for (int i = 0; i < 4; ++i) Wait({.cpus_per_task = 4}, {.nodes = 1, .cpus = 4});
  }

  std::string Limited() {
    limits_ = {};
    limits_.Learn(
        LoadRows{.associations = {account_, user_},
                 .qos = {{.qos = Share(qos_), .users = {{.name = "ann", .load = user_.load}}},
                         {.qos = Share(partitions_qos_)}}});
    return Needed();
  }

  AssociationLoad account_{.association = {.id = AssociationId{1}}};
  AssociationLoad user_{.association = {.id = AssociationId{2}, .parent = AssociationId{1}}};
  Qos qos_{.name = "normal"};
  Qos partitions_qos_{.name = "part"};
};

TEST_F(Packing, SmallJobsShareANode) {
  for (int i = 0; i < 5; ++i) Wait({}, {.cpus = 1});
  EXPECT_EQ(Needed(), "n0,n1");
}

TEST_F(Packing, CountsGpusMemoryAndTasks) {
  Wait({}, {.cpus = 1, .gres = {{"gpu", "", 5}}});
  EXPECT_EQ(Needed(), "n0,n1,n2");
  waiting_.clear();
  for (int i = 0; i < 2; ++i) Wait({.memory_per_node_mib = 3000}, {.cpus = 1});
  EXPECT_EQ(Needed(), "n0,n1");
  waiting_.clear();
  Wait({.tasks = 9}, {.cpus = 9});
  EXPECT_EQ(Needed(), "n0,n1,n2");
}

TEST_F(Packing, UsesNodesThatAreUpOrComingBeforeNewOnes) {
  Up(3, 0);
  with_pods_.insert("n2");
  Wait({.min_nodes = 3, .max_nodes = 3}, {.cpus = 3});
  EXPECT_EQ(Needed(), "n0,n2,n3");
}

TEST_F(Packing, JobsThatMoreNodesWouldNotHelpNeedNone) {
  Wait({}, {.cpus = 1}, {}, Reason::kDependency);
  Wait({}, {.cpus = 1}, {}, Reason::kJobHeldUser);
  cluster_.nodes[0].condition.drain = true;
  Wait({.min_nodes = 4, .max_nodes = 4}, {.cpus = 4});
  EXPECT_EQ(Needed(), "");
}

TEST_F(Packing, AJobThatAlsoNeedsBusyNodesGetsTheOthers) {
  Up(0, 4);
  Up(1, 4);
  Wait({.min_nodes = 4, .max_nodes = 4}, {.cpus = 4});
  EXPECT_EQ(Needed(), "n2,n3");
}

TEST_F(Packing, AnArrayNeedsNoMoreThanItsThrottleAllows) {
  Wait({.cpus_per_task = 4}, {.cpus = 4},
       {.id = JobId{1}, .tasks = *IdSet::Parse("1-100", 1000), .throttle = 3});
  EXPECT_EQ(Needed(), "n0,n1,n2");
}

TEST_F(Packing, HeedsConstraintsAndNodeLists) {
  cluster_.nodes[2].config.features = {"big"};
  Wait({.constraint = "big"}, {.cpus = 1});
  EXPECT_EQ(Needed(), "n2");
  Wait({.required_nodes = "n3"}, {.cpus = 1});
  Wait({.excluded_nodes = "n0", .sharing = Sharing::kExclusive}, {.cpus = 1});
  EXPECT_EQ(Needed(), "n1,n2,n3");
}

TEST_F(LimitedPacking, JobsBeyondWhatTheRunningOnesLeaveOfALimitNeedNone) {
  EXPECT_EQ(Limited(), "n0,n1,n2,n3");
  user_.association.max.jobs = 3;
  EXPECT_EQ(Limited(), "n0,n1,n2");
  user_.load.running_jobs = 1;
  EXPECT_EQ(Limited(), "n0,n1");
  account_.association.group.tres = {{"cpu", 11}};
  account_.load.held = {{"cpu", 4}};
  EXPECT_EQ(Limited(), "n0");
  qos_.limit_factor = Factor{2 * Factor::kOne};
  EXPECT_EQ(Limited(), "n0,n1");
}

TEST_F(LimitedPacking, LimitsOverrideEachOtherAsInTheController) {
  user_.association.max.jobs = 1;
  qos_.per_user.jobs = 2;
  EXPECT_EQ(Limited(), "n0,n1");
  cluster_.partitions[0].qos = "Part";
  partitions_qos_.per_user.jobs = 3;
  EXPECT_EQ(Limited(), "n0,n1,n2");
  qos_.flags = 1U << static_cast<uint32_t>(QosFlag::kOverPartQos);
  EXPECT_EQ(Limited(), "n0,n1");
}

TEST_F(LimitedPacking, ALimitOnNodesCountsASharedNodeOnce) {
  waiting_.clear();
  Wait({.cpus_per_task = 2}, {.nodes = 1, .cpus = 2},
       {.id = JobId{1}, .tasks = *IdSet::Parse("1-100", 1000)});
  account_.association.group.tres = {{"node", 2}};
  EXPECT_EQ(Limited(), "n0,n1");
  Up(3, 2).jobs = 1;
  account_.load.held = {{"node", 2}};
  EXPECT_EQ(Limited(), "n3");
}

TEST_F(Packing, JobsBeyondTheFreeLicencesNeedNone) {
  ResourceRequest asked{.cpus_per_task = 4};
  asked.licenses = {{"solver", 2}};
  for (int i = 0; i < 3; ++i) Wait(asked, {.cpus = 4});
  Wait({.cpus_per_task = 4}, {.cpus = 4});
  limits_.Learn(LicenseRows{{{.name = "solver", .total = 4, .used = 1}}});
  EXPECT_EQ(Needed(), "n0,n1");
}

}  // namespace
}  // namespace drover::kube
