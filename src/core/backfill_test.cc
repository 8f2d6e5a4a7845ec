// Backfill and promises as users meet them. scheduler/scheduler_test.cc has the random tests.
#include <gmock/gmock.h>

#include "core/cluster_fixture.h"
#include "model/scheduling_config.h"
#include "scheduler/node_table.h"

namespace drover {
namespace {

using std::chrono::minutes;

class BackfillTest : public ClusterFixture {
 protected:
  void Configure(const SchedulingConfig& scheduling) {
    config_.scheduling = Share(scheduling);
    Restart();
  }

  JobId Run(ResourceRequest resources, std::optional<int> limit, std::string_view tasks = "") {
    SubmitJob request = Script(std::move(resources), "", tasks);
    if (limit) request.request.time_limit = minutes(*limit);
    return Submit(request);
  }

  static ResourceRequest Nodes(uint32_t count) {
    return {.min_nodes = count, .max_nodes = count, .sharing = Sharing::kExclusive};
  }

  Duration WaitOf(std::string_view job) { return List(job).at(0).expected_start - now_; }
};

TEST_F(BackfillTest, ASchedulerThatIsFilledInSlicesFollowsChangesMeanwhile) {
  for (int i = 0; i < 600; ++i) Run(Nodes(2), 10);
  cluster_->SetConfig(config_);
  ASSERT_FALSE(cluster_->FillScheduler(1));
  EXPECT_EQ(cluster_->early_scheduler().table().summaries[0].free_cpus, 0U);
  for (uint64_t id = 2; id < 599; ++id)
    EndJob(*cluster_, {.id = JobId{id}, .state = JobState::kCancelled});
  ASSERT_TRUE(cluster_->is_filling_scheduler());
  Run(Nodes(2), 10);
  EXPECT_EQ(Queue("1,599,600,601"), "1 R, 599 PD Resources, 600 PD Priority, 601 PD Priority");
  ExitScript("1");
  EXPECT_EQ(Queue("599,600"), "599 R, 600 PD Resources");
}

TEST_F(BackfillTest, AnAllocationIsNotCalledPendingUntilTheSchedulerIsFilled) {
  SubmitJob allocation = Script(Nodes(2));
  allocation.request.kind = JobKind::kSalloc;
  for (int i = 0; i < 600; ++i) Run(Nodes(2), 10);
  const JobId id = Submit(allocation);
  const Caller ann{{kAnn, kAnn}};
  cluster_->SetConfig(config_);
  ASSERT_FALSE(cluster_->FillScheduler(1));
  cluster_->TakeTouched();
  EXPECT_FALSE(Answer(*cluster_, ann, AwaitJob{id}));
  EXPECT_TRUE(cluster_->is_filling_scheduler());
  Flush();
  EXPECT_TRUE(cluster_->TakeTouched().contains(id));
  EXPECT_TRUE(Answer(*cluster_, ann, AwaitJob{id}));
}

TEST_F(BackfillTest, ASchedulerWhoseForerunnerWasNeverFilledIsFilledAtOnce) {
  for (int i = 0; i < 600; ++i) Run(Nodes(2), 10);
  cluster_->SetConfig(config_);
  ASSERT_FALSE(cluster_->FillScheduler(1));
  cluster_->SetConfig(config_);
  EXPECT_TRUE(cluster_->FillScheduler(1));
}

TEST_F(BackfillTest, ThePlanAllowsForKillWaitButShownTimesDoNot) {
  config_.node_settings.kill_wait = std::chrono::seconds(30);
  Restart();
  Run(Nodes(1), 20);
  Run(Nodes(2), 20);
  Run(Nodes(1), 21);
  Run(Nodes(1), 20);
  EXPECT_EQ(Queue(), "1 R, 2 PD Resources, 3 PD Priority, 4 R");
  EXPECT_EQ(WaitOf("2"), minutes(20));
  EXPECT_EQ(WaitOf("3"), minutes(40));
  EXPECT_EQ(List("2").at(0).planned_nodes, "n[1-2]");
  EXPECT_TRUE(List("4").at(0).job->started.backfilled);
}

TEST_F(BackfillTest, APromiseLeavesTheCoresThatItDoesNotNeed) {
  Run({.tasks = 4, .required_nodes = "n2"}, 600);
  Run({.tasks = 1}, 1);
  Run({.tasks = 2}, 20);
  ExitScript("2");
  Run({.max_nodes = 1, .tasks = 3}, 20);
  Run({.tasks = 1}, 600);
  Run({.tasks = 1}, 600);
  EXPECT_EQ(Queue("4,5,6"), "4 PD Resources, 5 R, 6 PD Priority");
}

TEST_F(BackfillTest, AStreamOfSmallJobsNeverStarvesAWideOne) {
  for (const std::optional<int> limit : {std::optional(10), std::optional<int>()}) {
    const JobId first = Run(Nodes(1), limit);
    const std::string wide = std::to_string(Number(Run(Nodes(2), limit)));
    for (int i = 0; i < 5; ++i) {
      Pass(60);
      Run({}, limit);
    }
    ExitScript(std::to_string(Number(first)));
    EXPECT_EQ(Queue(wide), wide + " R");
    for (uint64_t id = Number(first) + 1; id < Number(cluster_->NextJobId()); ++id)
      ExitScript(std::to_string(id));
  }
}

TEST_F(BackfillTest, AnArraysTasksEachHoldAPromise) {
  Run(Nodes(2), 10, "1-3");
  Run(Nodes(1), 10);
  EXPECT_EQ(WaitOf("3"), minutes(30));
  Pass(60);
  ExitScript("1_1");
  EXPECT_EQ(WaitOf("3"), minutes(20));
}

TEST_F(BackfillTest, APromiseKeepsToItsSwitchesUntilTheirWaitIsOver) {
  config_.nodes.push_back({.name = "n3", .hardware = kHardware});
  config_.partitions[0].nodes.emplace_back("n3");
  config_.topology = {
      .form = Topology::Form::kTree,
      .switches = {{"a", 0, {"n1", "n2"}}, {"b", 0, {"n3"}}, {"top", 1, {}, {"a", "b"}}}};
  config_.max_switch_wait = minutes(10);
  Restart();
  Connect("n3");
  Run({.required_nodes = "n1"}, 60);
  ResourceRequest near = Nodes(2);
  near.max_switches = 1;
  Run(near, 60);
  EXPECT_EQ(List("2").at(0).planned_nodes, "n[1-2]");
  EXPECT_EQ(WaitOf("2"), minutes(60));
  Run({.required_nodes = "n2"}, 120);
  EXPECT_EQ(Queue("2,3"), "2 PD Resources, 3 PD Priority");
  Pass(600);
  EXPECT_EQ(NodeList(*List("2").at(0).job), "n[2-3]");
}

TEST_F(BackfillTest, TheBuiltinSchedulerLetsNobodyPass) {
  Configure({.backfill = {.enabled = false}});
  Run(Nodes(1), 20);
  Run(Nodes(2), 20);
  Run(Nodes(1), 1);
  EXPECT_EQ(Queue(), "1 R, 2 PD Resources, 3 PD Priority");
  Control(ControlJobs::Action::kHold, "2");
  EXPECT_EQ(Queue("3"), "3 R");
}

TEST_F(BackfillTest, TimeMinGetsAllOfTheGap) {
  Run(Nodes(1), 20);
  Run(Nodes(2), 20);
  Pass(150);
  Run({.min_time = minutes(5)}, 60);
  EXPECT_EQ(Queue("3"), "3 R");
  EXPECT_EQ(List("3").at(0).job->time_limit, minutes(17));
}

TEST_F(BackfillTest, ADeadlineThatCanNeverBeMetIsRefused) {
  const auto refusal = [&](const SubmitJob& job) { return Ask(kAnn, job).error().message; };
  EXPECT_THAT(refusal(Script({.deadline = now_ - minutes(1)})), testing::HasSubstr("has passed"));
  SubmitJob late = Script({.deadline = now_ + minutes(60)});
  late.request.begin = now_ + minutes(61);
  EXPECT_EQ(refusal(late), "Incompatible begin and deadline time specification");
}

TEST_F(BackfillTest, ASiteMayLimitAnArraysTasksAndAScriptsSize) {
  Configure({.max_array_tasks = 3, .max_script_bytes = 10});
  EXPECT_TRUE(Ask(kAnn, Script({}, "", "1,500,900")).ok());
  EXPECT_THAT(Ask(kAnn, Script({}, "", "1-4")).error().message,
              testing::HasSubstr("max_array_tasks is 3"));
  SubmitJob large = Script();
  large.script += "\n\n";
  EXPECT_THAT(Ask(kAnn, large).error().message, testing::HasSubstr("max_script_size is 10"));
}

TEST_F(BackfillTest, AJobEndsOnceItCannotMeetItsDeadline) {
  Run(Nodes(2), 60);
  Run({.deadline = now_ + minutes(30)}, 20);
  Pass(600);
  EXPECT_EQ(Queue("2"), "2 PD Resources");
  Pass(1);
  EXPECT_EQ(Queue("2"), "2 DL");
}

TEST_F(BackfillTest, SmallJobsGoFirstOnlyUntilOneHasWaitedLong) {
  Configure({.backfill = {.small_first = minutes(30)}});
  Run(Nodes(2), 60);
  Run(Nodes(2), 60);
  Run(Nodes(2), 50);
  ExitScript("1");
  EXPECT_EQ(Queue("2,3"), "2 PD Resources, 3 R");
  Pass(1800);
  Run(Nodes(2), 5);
  ExitScript("3");
  EXPECT_EQ(Queue("2,4"), "2 R, 4 PD Resources");
}

TEST_F(BackfillTest, SmallClaimsPassALargeOneOnlyForAWhile) {
  Configure({.licenses = {{"solver", 2}}});
  Run({.licenses = {{"solver", 1}}}, 60);
  Run({.licenses = {{"solver", 2}}}, 60);
  Run({.licenses = {{"solver", 1}}}, 120);
  Run({.licenses = {{"solver", 1}}}, 120);
  Run(Nodes(1), 600);
  EXPECT_EQ(Queue(), "1 R, 2 PD Licenses, 3 R, 4 PD Licenses, 5 R");
  Pass(1200);
  ExitScript("3");
  ExitScript("1");
  EXPECT_EQ(Queue("2,4"), "2 R, 4 PD Licenses");
}

}  // namespace
}  // namespace drover
