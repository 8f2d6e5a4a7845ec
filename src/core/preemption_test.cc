#include "core/preemption.h"

#include <gmock/gmock.h>

#include <csignal>
#include <random>

#include "core/cluster_fixture.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

using Kind = PreemptionConfig::Kind;
using std::chrono::seconds;
using testing::MatchesRegex;

// The partitions p, mid and top have the same nodes and ever higher tiers.
class Preempting : public ClusterFixture {
 protected:
  Preempting() {
    config_.partitions.resize(3, config_.partitions[0]);
    for (const uint32_t place : {1U, 2U}) {
      Partition& partition = config_.partitions[place];
      partition.name = place == 1 ? "mid" : "top";
      partition.is_default = false;
      partition.priority_tier = 1 + place;
    }
  }

  void Configure(const PreemptionConfig& preemption) {
    config_.scheduling =
        Share(SchedulingConfig{.preemption = preemption, .licenses = {{"solver", 2}}});
    Restart();
  }

  JobId Run(std::string partition, ResourceRequest resources, std::string qos = "",
            std::string_view tasks = "") {
    SubmitJob job = Script(std::move(resources), "", tasks);
    job.request.partitions = {std::move(partition)};
    job.request.qos = std::move(qos);
    job.request.time_limit = std::chrono::hours(1);
    return Submit(job);
  }

  // Without the reasons.
  std::string States() {
    std::vector<std::string> states;
    for (const JobRow& row : List()) states.emplace_back(StateCode(ShownState(*row.job)));
    return Join(states, " ");
  }

  void AddQos(std::vector<Qos> added) {
    Directory directory = cluster_->directory()->directory();
    for (Qos& qos : added) {
      qos.id = static_cast<QosId>(++directory.last_qos_id);
      directory.qos.push_back(Share(std::move(qos)));
    }
    std::ranges::sort(directory.qos, {}, [](const Shared<Qos>& qos) { return qos->name; });
    ++directory.version;
    cluster_->Emit(Difference(*cluster_->state().directory, directory));
  }
};

TEST_F(Preempting, TakesOneLargeJobRatherThanTwoSmallAndKeepsItsPlace) {
  Configure({Kind::kPartition, PreemptMode::kRequeue});
  for (const uint32_t cpus : {2U, 2U, 4U}) Run("p", {.cpus_per_task = cpus});
  Run("p", {.tasks = 1});
  Run("top", {.cpus_per_task = 4});
  EXPECT_EQ(States(), "R R CG PD PD");
  EXPECT_EQ(TakeOrders<Stop>().at(0).cause, StopCause::kPreempted);
  ExitScript("3");
  EXPECT_EQ(States(), "R R PD PD R");
  EXPECT_EQ(List("3").at(0).job->attempt, 1);
}

TEST_F(Preempting, AHeterogeneousJobNeedsTheRightForEachComponent) {
  Configure({Kind::kPartition, PreemptMode::kCancel, false, seconds(1)});
  Run("p", {.cpus_per_task = 4});
  Run("p", {.cpus_per_task = 4});
  EXPECT_EQ(List("1").at(0).preemptable_from, now_ + seconds(1));
  Pass(1);
  SubmitJob pair = Script({.cpus_per_task = 4});
  pair.components = {pair.request};
  pair.request.partitions = {"top"};
  Submit(pair);
  EXPECT_EQ(States(), "R R PD PD");
  Control(ControlJobs::Action::kCancel, "3");
  pair.components[0].partitions = {"mid"};
  Submit(pair);
  EXPECT_EQ(States(), "CG CG CA CA PD PD");
  ExitScript("1");
  ExitScript("2");
  EXPECT_EQ(States(), "PR PR CA CA R R");
}

TEST_F(Preempting, AHeterogeneousJobSuspendsOthersAndStartsWhole) {
  Configure({Kind::kPartition, PreemptMode::kSuspend});
  Run("p", {.cpus_per_task = 4});
  SubmitJob pair = Script({.cpus_per_task = 4});
  pair.request.partitions = {"top"};
  pair.components = {pair.request};
  Submit(pair);
  EXPECT_EQ(States(), "S R R");
  ExitScript("2+0");
  EXPECT_EQ(States(), "R CD CD");
}

TEST_F(Preempting, APartitionsSharingShowsUnlessAWaitingJobAskedOtherwise) {
  config_.partitions[1].exclusive = true;
  Configure({});
  for (int i = 0; i < 3; ++i) Run("mid", {.sharing = Sharing::kOversubscribe});
  Run("mid", {});
  EXPECT_EQ(List("1").at(0).sharing, Sharing::kExclusive);
  EXPECT_EQ(List("3").at(0).sharing, Sharing::kOversubscribe);
  EXPECT_EQ(List("4").at(0).sharing, Sharing::kExclusive);
  EXPECT_FALSE(IsSet(List("1").at(0).preemptable_from));
}

TEST_F(Preempting, AJobOfANoReserveQosHoldsNoPromiseAndMayBePassed) {
  Configure({});
  Qos loose{.name = "loose"};
  loose.flags = 1U << static_cast<uint32_t>(QosFlag::kNoReserve);
  AddQos({loose});
  Run("p", {.cpus_per_task = 4});
  Run("p", {.tasks = 8}, "loose");
  EXPECT_FALSE(IsSet(List("2").at(0).expected_start));
  Pass(60);
  Run("p", {.cpus_per_task = 4});
  EXPECT_EQ(States(), "R PD R");
  ExitScript("1");
  ExitScript("3");
  EXPECT_EQ(States(), "CD R CD");
}

TEST_F(Preempting, SparesAllIfThatWouldNotBeEnough) {
  config_.partitions[1].preempt_mode = PreemptMode::kOff;
  Configure({Kind::kPartition, PreemptMode::kCancel});
  Run("p", {.tasks = 7});
  Run("mid", {.tasks = 1});
  Run("top", {.tasks = 8});
  EXPECT_EQ(States(), "R R PD");
  ExitScript("2");
  ExitScript("1");
  EXPECT_EQ(States(), "PR CD R");
}

TEST_F(Preempting, WaitsOutExemptAndGraceTimesAcrossARestart) {
  config_.partitions[0].grace_time = seconds(30);
  Configure({Kind::kPartition, PreemptMode::kCancel, false, seconds(60)});
  const JobId first = Run("p", {.cpus_per_task = 4});
  Run("p", {.cpus_per_task = 4});
  ASSERT_TRUE(Ask(kAnn, CreateStep{first, {}}).ok());
  Run("top", {.tasks = 8});
  EXPECT_EQ(cluster_->NextWake(), now_ + seconds(60));
  Pass(59);
  EXPECT_TRUE(cluster_->index().victims.empty());
  Pass(1);
  EXPECT_EQ(cluster_->index().victims.size(), 2);
  EXPECT_EQ(TakeOrders<SignalRun>().back().signal, SIGTERM);
  Restart();
  ExitScript("2");
  Run("p", {.tasks = 1});
  Pass(29);
  EXPECT_EQ(States(), "R PR PD PD");
  Pass(1);
  EXPECT_EQ(States(), "CG PR PD PD");
  NodeExited(*cluster_, "n1", {.run = {first, 0, StepId{0}}});
  ExitScript("1");
  EXPECT_EQ(States(), "PR PR R PD");
}

TEST_F(Preempting, MakesWayForSeveralJobsInOneGraceTime) {
  config_.partitions[0].grace_time = seconds(300);
  Configure({Kind::kPartition, PreemptMode::kCancel});
  for (int job = 0; job < 4; ++job) Run("p", {.cpus_per_task = 2});
  Run("top", {.tasks = 1}, "", "0-4");
  EXPECT_EQ(cluster_->index().victims.size(), 3);
}

TEST_F(Preempting, RequeuesAllComponentsOfAHeterogeneousJob) {
  Configure({Kind::kPartition, PreemptMode::kRequeue});
  SubmitJob both = Script({.cpus_per_task = 4});
  both.components = {both.request};
  Submit(both);
  Run("top", {.tasks = 8});
  ExitScript("1");
  EXPECT_EQ(States(), "PD PD R");
}

TEST_F(Preempting, ResumesVictimsInTurnAndKeepsTheirCpus) {
  Configure({Kind::kPartition, PreemptMode::kSuspend});
  Run("p", {.tasks = 8});
  Run("mid", {.tasks = 6});
  Run("p", {.tasks = 1});
  EXPECT_EQ(States(), "S R PD");
  EXPECT_TRUE(TakeOrders<Freeze>().at(0).frozen);
  Run("top", {.tasks = 4});
  EXPECT_EQ(States(), "S S PD R");
  Restart();
  ExitScript("4");
  EXPECT_EQ(States(), "S R PD CD");
  Pass(100);
  ExitScript("2");
  EXPECT_EQ(States(), "R CD PD CD");
  EXPECT_TRUE(cluster_->index().victims.empty());
  EXPECT_EQ(List("1").at(0).job->suspended_for, seconds(100));
}

TEST_F(Preempting, BySuspensionFreesNeitherMemoryNorLicenses) {
  Configure({Kind::kPartition, PreemptMode::kSuspend});
  Run("p", {.tasks = 8, .memory_per_node_mib = 20'000, .licenses = {{"solver", 2}}});
  Run("top", {.tasks = 1, .memory_per_node_mib = 20'000});
  Run("top", {.tasks = 1, .licenses = {{"solver", 1}}});
  EXPECT_EQ(States(), "R PD PD");
}

TEST_F(Preempting, FreesLicensesOnOtherNodes) {
  config_.partitions[2].nodes = {"n2"};
  Configure({Kind::kPartition, PreemptMode::kCancel});
  Run("p", {.required_nodes = "n1", .licenses = {{"solver", 2}}});
  Run("p", {.required_nodes = "n2"});
  Run("top", {.licenses = {{"solver", 1}}});
  EXPECT_EQ(States(), "CG R PD");
  ExitScript("1");
  EXPECT_EQ(States(), "PR R R");
}

TEST_F(Preempting, ByQosPassesOlderJobsThatItCouldPreempt) {
  Configure({Kind::kQos, PreemptMode::kCancel});
  AddQos({{.name = "high", .preempts = {"low"}},
          {.name = "low", .preempt_mode = QosPreemptMode::kRequeue}});
  Run("p", {.cpus_per_task = 4}, "low");
  Run("p", {.cpus_per_task = 4});
  Run("p", {.cpus_per_task = 4}, "low");
  Run("p", {.cpus_per_task = 4}, "high");
  EXPECT_EQ(States(), "CG R PD PD");
  ExitScript("1");
  EXPECT_EQ(States(), "PD R PD R");
}

TEST_F(Preempting, KeepsItsClaimIfTheVictimEndsWhileTheSchedulerIsFilled) {
  Configure({Kind::kQos, PreemptMode::kCancel});
  AddQos({{.name = "high", .preempts = {"low"}}, {.name = "low"}});
  const JobId victim = Run("p", {.cpus_per_task = 4}, "low");
  Run("p", {.cpus_per_task = 4});
  SubmitJob job = Script({.cpus_per_task = 4});
  job.hold = true;
  for (int i = 0; i < 600; ++i) Submit(job);
  job.hold = false;
  job.request.qos = "high";
  const JobId preemptor = Submit(job);
  ASSERT_EQ(cluster_->FindJob(victim)->preemption.by, preemptor);
  Run("top", {.cpus_per_task = 4});
  cluster_->SetConfig(config_);
  ASSERT_FALSE(cluster_->FillScheduler(1));
  NodeExited(*cluster_, cluster_->FindJob(victim)->allocation.at(0).node,
             {.run = {victim, 0, StepId::kBatch}});
  ASSERT_TRUE(cluster_->is_filling_scheduler());
  Flush();
  EXPECT_EQ(cluster_->FindJob(preemptor)->state, JobState::kRunning);
}

TEST_F(Preempting, NeverRunsTwoJobsOnACpuOrForgetsAVictim) {
  config_.partitions[0].preempt_mode = PreemptMode::kSuspend;
  config_.partitions[1].grace_time = seconds(20);
  config_.min_job_age = {};
  Configure({Kind::kPartition, PreemptMode::kRequeue});
  std::mt19937 random(7);
  const auto exit_one = [&] {
    std::vector<JobRow> rows = List();
    std::erase_if(rows, [](const JobRow& row) {
      return row.job->steps.empty() || row.job->state == JobState::kSuspended;
    });
    if (!rows.empty()) ExitScript(DisplayId(*rows[random() % rows.size()].job));
    return !rows.empty();
  };
  size_t victims_seen = 0;
  for (int turn = 0; turn < 300; ++turn) {
    if (random() % 5 < 2) {
      const auto tasks = static_cast<uint32_t>(1 + random() % 6);
      Run(config_.partitions[random() % 3].name, {.tasks = tasks});
    } else {
      exit_one();
    }
    Pass(static_cast<int64_t>(random() % 10));
    victims_seen += cluster_->index().victims.size();
    std::set<std::pair<std::string, uint32_t>> taken;
    for (const JobRow& row : List()) {
      if (row.job->state == JobState::kSuspended) continue;
      for (const NodeShare& share : row.job->allocation) {
        for (const uint32_t cpu : share.cpu_ids.ToVector())
          ASSERT_TRUE(share.released || taken.emplace(share.node, cpu).second) << "turn " << turn;
      }
    }
  }
  while (exit_one()) Pass(1);
  EXPECT_GT(victims_seen, 20);
  EXPECT_EQ(cluster_->index().unfinished, 0);
}

using Counting = Preempting;

TEST_F(Counting, APartitionMayHandOutSocketsWithTheirMemory) {
  config_.partitions[1].cpu_unit = CpuUnit::kSocket;
  Configure({});
  Run("mid", {.tasks = 1});
  Run("p", {.tasks = 1});
  const Tres socket = Allocated(*List("1").at(0).job);
  EXPECT_EQ(std::pair(socket.cpus, socket.memory_mib), std::pair(4U, uint64_t{400}));
  EXPECT_EQ(Allocated(*List("2").at(0).job).cpus, 1);
}

using Oversubscribing = Preempting;

TEST_F(Oversubscribing, FillsEachLayerOfCpusBeforeTheNext) {
  config_.partitions[0].jobs_per_cpu = 3;
  config_.partitions[0].forces_oversubscription = true;
  Configure({});
  for (int job = 0; job < 7; ++job) Run("p", {.cpus_per_task = 4});
  EXPECT_EQ(States(), "R R R R R R PD");
  EXPECT_NE(NodeList(*List("3").at(0).job), NodeList(*List("4").at(0).job));
  Run("mid", {.tasks = 1});
  EXPECT_THAT(Queue("8"), MatchesRegex("8 PD.*"));
}

TEST_F(Oversubscribing, NeedsTheConsentOfBothAndNeverSharesMemory) {
  config_.partitions[0].jobs_per_cpu = 4;
  Configure({});
  const ResourceRequest sharing{
      .cpus_per_task = 4, .memory_per_node_mib = 12'000, .sharing = Sharing::kOversubscribe};
  Run("p", {.cpus_per_task = 4});
  for (int job = 0; job < 3; ++job) Run("p", sharing);
  Run("p", {.tasks = 1});
  EXPECT_EQ(States(), "R R R PD PD");
}

}  // namespace
}  // namespace drover
