#include <gmock/gmock.h>

#include <csignal>

#include "core/cluster_fixture.h"
#include "core/node_listing.h"
#include "core/permissions.h"

namespace drover {
namespace {

using ::testing::HasSubstr;
using Action = ControlJobs::Action;
using std::chrono::minutes;
using std::chrono::seconds;
using Lifecycle = ClusterFixture;

const ResourceRequest kWholeCluster{.tasks = 8};

TEST_F(Lifecycle, ARepeatedSubmissionMakesOneJobEvenAfterARestart) {
  const JobId id = Ask(kAnn, Script(), "same")->id;
  Restart();
  EXPECT_EQ(Ask(kAnn, Script(), "same")->id, id);
  EXPECT_EQ(Queue(), "1 R");
  Pass(200);
  EXPECT_TRUE(cluster_->state().answers.empty());
}

TEST_F(Lifecycle, SmallJobsDoNotOvertakeAWideOne) {
  Submit(Script());
  Submit(Script(kWholeCluster));
  Submit(Script());
  EXPECT_EQ(Queue(), "1 R, 2 PD Resources, 3 PD Priority");
  ExitScript("1");
  EXPECT_EQ(Queue(), "1 CD, 2 R, 3 PD Resources");
}

TEST_F(Lifecycle, AJobInSeveralPartitionsGetsTheDefaultLimitOfTheOneItStartsIn) {
  config_.partitions[0].state = PartitionState::kDown;
  config_.partitions.push_back({.name = "short", .nodes = {"n2"}, .max_time = minutes(5)});
  Restart();
  SubmitJob job = Script();
  job.request.partitions = {"p", "short"};
  Submit(job);
  EXPECT_EQ(Queue(), "1 R");
  EXPECT_EQ(List()[0].job->time_limit, minutes(5));
}

TEST_F(Lifecycle, AKillForMemoryShowsEvenIfTheScriptSucceeds) {
  const JobId id = Submit(Script());
  NodeExited(*cluster_, List().at(0).job->allocation.at(0).node,
             {.run = {id, 0, StepId::kBatch}, .out_of_memory = true});
  Flush();
  EXPECT_EQ(Queue(), "1 OOM");
  EXPECT_EQ(ToString(List().at(0).job->exit), "0:125");
}

TEST_F(Lifecycle, RefusedRequestsLogNothing) {
  SubmitJob long_name = Script();
  long_name.request.name.assign(5000, 'x');
  SubmitJob as_root = Script();
  as_root.run_as = Owner();
  SubmitJob urgent = Script();
  urgent.request.nice = -1;
  const size_t batches = log_.size();
  for (const SubmitJob& bad :
       {long_name, as_root, urgent, Script({.cpus_per_task = 5}), Script({.tasks = UINT32_MAX}),
        Script({.constraint = "nope"}), Script({.required_nodes = "n[1-99999999999]"}),
        Script({}, "afterok:9")}) {
    EXPECT_FALSE(Ask(kAnn, bad).ok());
  }
  EXPECT_EQ(log_.size(), batches);
}

TEST_F(Lifecycle, WarningComesOnTimeAndThenTheLimit) {
  SubmitJob job = Script();
  job.request.time_limit = minutes(2);
  job.request.warning = {SIGUSR1, seconds(20), true};
  Submit(job);
  Pass(99);
  EXPECT_TRUE(TakeOrders<SignalRun>().empty());
  Pass(1);
  EXPECT_EQ(TakeOrders<SignalRun>().size(), 1);
  Pass(20);
  EXPECT_EQ(TakeOrders<Stop>().at(0).cause, StopCause::kTimeLimit);
  EXPECT_EQ(Queue(), "1 CG");
  ExitScript("1");
  EXPECT_EQ(Queue(), "1 TO");
  Pass(300);
  EXPECT_EQ(Queue(), "");
}

TEST_F(Lifecycle, SuspensionFreesCpusAndStopsTheClock) {
  SubmitJob job = Script(kWholeCluster);
  job.request.time_limit = minutes(1);
  Submit(job);
  Submit(Script());
  EXPECT_EQ(Control(Action::kSuspend, "1", kRoot), "ok");
  Pass(200);
  EXPECT_EQ(Queue(), "1 S, 2 R");
  EXPECT_EQ(Control(Action::kResume, "1", kRoot), "ok");
  Pass(59);
  EXPECT_EQ(Queue("1"), "1 R");
  Pass(1);
  EXPECT_EQ(Queue("1"), "1 CG");
}

TEST_F(Lifecycle, AJobThatRequeuesItselfAndFailsRunsAgain) {
  Submit(Script());
  EXPECT_EQ(Control(Action::kRequeue, "1"), "ok");
  ExitScript("1", 255);
  EXPECT_EQ(Queue(), "1 R");
  EXPECT_EQ(TakeOrders<Launch>().back().run.attempt, 1);
  Control(Action::kRequeue, "1");
  Control(Action::kCancel, "1");
  ExitScript("1");
  EXPECT_EQ(Queue(), "1 CA");
}

TEST_F(Lifecycle, ARequeuedJobWaitsForTheDelay) {
  config_.requeue_delay = seconds(5);
  Restart();
  Submit(Script());
  Control(Action::kRequeue, "1");
  ExitScript("1");
  Pass(4);
  EXPECT_EQ(Queue(), "1 PD BeginTime");
  Pass(1);
  EXPECT_EQ(Queue(), "1 R");
}

TEST_F(Lifecycle, AJobIsStoppedFromSigstopToSigcont) {
  Submit(Script());
  Change(kAnn, ControlJobs{Action::kSignal, Jobs("1"), SIGSTOP});
  EXPECT_EQ(Queue(), "1 ST");
  Change(kAnn, ControlJobs{Action::kSignal, Jobs("1"), SIGCONT});
  EXPECT_EQ(Queue(), "1 R");
}

TEST_F(Lifecycle, ArraysKeepToTheirThrottleAndSplitOnlyAsNeeded) {
  SubmitJob array = Script({}, "", "0-9");
  array.array_throttle = 2;
  Submit(array);
  EXPECT_EQ(Queue(), "1_[2-9%2] PD JobArrayTaskLimit, 1_0 R, 1_1 R");
  Control(Action::kCancel, "1_[2-7]");
  ExitScript("1_0");
  EXPECT_EQ(Queue("1_[1,8,9]"), "1_9 PD JobArrayTaskLimit, 1_1 R, 1_8 R");
  EXPECT_EQ(Change(kAnn, UpdateJobs{.filter = Jobs("1"), .array_throttle = 0}), "ok");
  EXPECT_EQ(Queue("1_9"), "1_9 R");
  EXPECT_FALSE(Answer(*cluster_, {}, AwaitJob{JobId{1}, AwaitJob::Until::kFinished}));
  for (const char* task : {"1_1", "1_9"}) ExitScript(task);
  Pass(1000);
  ExitScript("1_8", 3);
  EXPECT_EQ(
      (*Answer(*cluster_, {}, AwaitJob{JobId{1}, AwaitJob::Until::kFinished}))->worst_exit.code, 3);
  Pass(300);
  EXPECT_EQ(Queue(), "");
}

TEST_F(Lifecycle, EachKindOfDependencyWaitsForItsOwnEvent) {
  Submit(Script());
  for (const char* text : {"after:1", "after:1+2", "afterany:1", "afterok:1", "afternotok:1",
                           "afterok:1?afternotok:1"})
    Submit(Script({}, text));
  EXPECT_EQ(Queue("2,3,4"), "2 R, 3 PD Dependency, 4 PD Dependency");
  ExitScript("1", 1);
  Restart();
  Pass(120);
  EXPECT_EQ(Queue("3,4,5,6,7"), "3 R, 4 R, 5 PD DependencyNeverSatisfied, 6 R, 7 R");
}

TEST_F(Lifecycle, SingletonsOfOneUserAndNameRunInTurn) {
  for (int i = 0; i < 3; ++i) Submit(Script({}, "singleton"));
  Submit(Script({}, "singleton"), kBob);
  EXPECT_EQ(Queue(), "1 R, 2 PD Dependency, 3 PD Dependency, 4 R");
  ExitScript("1");
  EXPECT_EQ(Queue("2,3"), "2 R, 3 PD Dependency");
}

TEST_F(Lifecycle, CorrespondingTasksFollowOneByOne) {
  Submit(Script({}, "", "0-2"));
  EXPECT_EQ(Submit(Script({}, "aftercorr:1", "0-2")), JobId{4});
  ExitScript("1_1");
  ExitScript("1_2", 1);
  EXPECT_EQ(Queue("4"), "4_[0] PD Dependency, 4_1 R, 4_2 PD DependencyNeverSatisfied");
  ExitScript("1_0");
  EXPECT_EQ(Queue("4_0"), "4_0 R");
}

TEST_F(Lifecycle, ADependencyMayNotCloseACircle) {
  SubmitJob held = Script();
  held.hold = true;
  Submit(held);
  Submit(Script({}, "afterok:1"));
  EXPECT_EQ(Change(kAnn, UpdateJobs{.filter = Jobs("1"),
                                    .dependencies = *ParseDependencies("afterok:2")}),
            "Circular job dependency");
}

TEST_F(Lifecycle, OnlyTheOwnerAndAdministratorsTouchAJob) {
  SubmitJob job = Script();
  job.request.time_limit = minutes(5);
  job.request.submit_line = "sbatch --export=TOKEN=x";
  const JobId id = Submit(job);
  const size_t batches = log_.size();
  for (const Action action : {Action::kCancel, Action::kSignal, Action::kHold, Action::kRelease,
                              Action::kRequeue, Action::kNotify}) {
    EXPECT_THAT(Control(action, "1", kBob),
                ::testing::AnyOf("Access/permission denied", "Invalid user id"));
  }
  EXPECT_EQ(Ask(kBob, ControlJobs{.filter = {.users = {kAnn}}})->changed, 0);
  EXPECT_THAT(Change(kBob, UpdateJobs{.filter = Jobs("1"), .name = "mine"}),
              HasSubstr("Invalid user id"));
  EXPECT_THAT(Change(kAnn, UpdateJobs{.filter = Jobs("1"), .time_limit = minutes(6)}),
              HasSubstr("denied"));
  EXPECT_THAT(Change(kAnn, UpdateJobs{.filter = Jobs("1"), .priority = UINT32_MAX}),
              HasSubstr("denied"));
  EXPECT_FALSE(Ask(kBob, CreateStep{id}).ok());
  EXPECT_FALSE(Ask(kBob, EndAllocation{id}).ok());
  EXPECT_FALSE(FindScript(*cluster_, {{kBob}}, {id}).ok());
  EXPECT_EQ(List("1", kBob).at(0).job->request->submit_line, "");
  EXPECT_EQ(List("1", kAnn).at(0).job->request->submit_line, job.request.submit_line);
  EXPECT_EQ(log_.size(), batches);

  for (const Request& request :
       std::vector<Request>{UpdateNodes(), UpdatePartition(), Reconfigure(), Shutdown()}) {
    EXPECT_EQ(LeastRoleFor(request), Role::kAdministrator);
  }
  EXPECT_EQ(LeastRoleFor(ControlJobs{Action::kSuspend}), Role::kOperator);
  EXPECT_EQ(LeastRoleFor(Request()), Role::kNobody);
}

TEST_F(Lifecycle, AViewStaysAsItWasWhileJobsChange) {
  Submit(Script());
  Result<JobListing> listing = JobListing::Make(*cluster_, {}, {});
  ExitScript("1");
  Submit(Script());
  const JobRows page = listing->NextPage();
  ASSERT_EQ(page.rows.size(), 1);
  EXPECT_EQ(page.rows[0].job->state, JobState::kRunning);
}

TEST_F(Lifecycle, ReconcilingLaunchesOnlyWhatNeverStarted) {
  Submit(Script());
  Submit(Script());
  Submit(Script());
  Control(Action::kCancel, "3");
  TakeOrders<Launch>();
  Connect("n1", {{JobId{1}, 0, StepId::kBatch}});
  const std::vector<Launch> launches = TakeOrders<Launch>();
  ASSERT_EQ(launches.size(), 1);
  EXPECT_EQ(launches[0].run.job, JobId{2});
  EXPECT_EQ(Queue(), "1 R, 2 R, 3 CA");
}

TEST_F(Lifecycle, ASilentNodesJobsMoveOrFailAndItsLeftoversAreKilledFirst) {
  SubmitJob once = Script();
  once.request.requeue = false;
  Submit(Script());
  Submit(once);
  NodeSilent(*cluster_, "n1");
  Submit(Script({.required_nodes = "n1"}));
  EXPECT_EQ(Queue(), "1 R, 2 NF, 3 PD ReqNodeNotAvail");
  EXPECT_EQ(NodeList(*List("1")[0].job), "n2");

  const RunKey leftover{JobId{1}, 0, StepId::kBatch};
  TakeOrders<Stop>();
  Connect("n1", {leftover});
  EXPECT_EQ(TakeOrders<Stop>().at(0).run, leftover);
  EXPECT_EQ(Queue("3"), "3 PD ReqNodeNotAvail");
  NodeExited(*cluster_, "n1", {leftover});
  Flush();
  EXPECT_EQ(Queue(), "1 R, 2 NF, 3 R");
}

TEST_F(Lifecycle, ARebootNeverRelaunchesTheSameAttempt) {
  Submit(Script());
  TakeOrders<Launch>();
  Connect("n1", {}, "second");
  EXPECT_EQ(TakeOrders<Launch>().at(0).run.attempt, 1);
  EXPECT_EQ(cluster_->RecordOf("n1").condition.reason, "Node unexpectedly rebooted");
}

TEST_F(Lifecycle, ALittleLessMemoryIsUsedAndMuchLessDrains) {
  Hardware found = kHardware;
  found.memory_mib = 31810;
  EXPECT_THAT(Connect("n1", {}, "first", found), HasSubstr("31810"));
  EXPECT_EQ(NodeListing::Make(*cluster_, {}, {})->NextPage(1).nodes[0].config.hardware.memory_mib,
            31810);
  EXPECT_FALSE(cluster_->RecordOf("n1").condition.drain);
  found.memory_mib = 16000;
  Connect("n1", {}, "first", found);
  EXPECT_EQ(cluster_->RecordOf("n1").condition.reason,
            "Low RealMemory (reported:16000 < configured:32000)");
  Connect("n1");
  EXPECT_FALSE(cluster_->RecordOf("n1").condition.drain);
}

TEST_F(Lifecycle, ALimitThatPassesInAnOutageWaitsForTheNodesWord) {
  config_.node_settings.silence_limit = std::chrono::minutes(5);
  Restart();
  SubmitJob job = Script({.required_nodes = "n1"});
  job.request.time_limit = std::chrono::minutes(1);
  const JobId ended = Submit(job);
  const JobId overrun = Submit(job);
  const JobId unlaunched = Submit(job);
  NodeDisconnected(*cluster_, "n1");
  Pass(100);
  EXPECT_EQ(cluster_->FindJob(overrun)->state, JobState::kRunning);
  Connect("n1", {{ended, 0, StepId::kBatch}, {overrun, 0, StepId::kBatch}});
  Pass(1);
  ExitScript("1");
  Pass(2);
  EXPECT_EQ(cluster_->FindJob(ended)->state, JobState::kCompleted);
  EXPECT_EQ(cluster_->FindJob(overrun)->state, JobState::kTimeout);
  EXPECT_EQ(cluster_->FindJob(unlaunched)->attempt, 1);
  EXPECT_FALSE(HasEnded(cluster_->FindJob(unlaunched)->state));
}

}  // namespace
}  // namespace drover
