#include "core/explain.h"

#include <gmock/gmock.h>

#include "core/cluster_fixture.h"
#include "core/reservations.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

using namespace std::chrono_literals;
using testing::HasSubstr;
using testing::Not;

class ExplainTest : public ClusterFixture {
 protected:
  JobId Start(ResourceRequest resources, Duration limit, uint32_t uid = kAnn) {
    SubmitJob request = Script(std::move(resources));
    request.request.time_limit = limit;
    return Submit(request, uid);
  }

  Explanation Why(const Explain& request, uint32_t uid = kAnn) {
    const std::optional<Result<Explanation>> answer = Answer(*cluster_, {{uid, uid}}, request);
    EXPECT_TRUE(cluster_->TakeEffects().batch.entries.empty());
    if (!answer) return {.cause = "history"};
    return answer->ok() ? **answer : Explanation{.cause = answer->error().message};
  }

  Explanation WhyJob(std::string_view ref, uint32_t uid = kAnn) {
    return Why({*ParseJobRef(ref)}, uid);
  }

  static std::string Text(const Explanation& answer) {
    std::string text;
    for (const Finding& finding : answer.findings) text += finding.text + "\n";
    return text;
  }

  static std::string Commands(const Explanation& answer) {
    std::vector<std::string> commands;
    commands.reserve(answer.remedies.size());
    for (const Remedy& remedy : answer.remedies)
      commands.push_back(remedy.command + (remedy.starts_now ? " now" : ""));
    return Join(commands, "; ");
  }

  // Job 1 of ann has both nodes, until bob's job 2 takes them.
  void Preempt(PreemptMode mode) {
    config_.partitions.push_back({.name = "top", .nodes = {"n1", "n2"}, .priority_tier = 2});
    config_.scheduling =
        Share(SchedulingConfig{.preemption = {PreemptionConfig::Kind::kPartition, mode}});
    config_.requeue_delay = 5s;
    Restart();
    Start({.tasks = 8}, 1h);
    SubmitJob urgent = Script({.tasks = 8});
    urgent.request.partitions = {"top"};
    urgent.run_as = Owner{kBob, kBob, "bob"};
    Submit(urgent, kRoot);
  }

  // Job 1 has n1 for an hour, and job 2 is promised both nodes after that.
  void PromiseBothNodes() {
    Start({.cpus_per_task = 4}, 1h, kBob);
    Start({.min_nodes = 2, .cpus_per_task = 4}, 1h, kBob);
  }
};

TEST_F(ExplainTest, NamesThePromiseInTheWayAndALimitThatFitsBeforeIt) {
  PromiseBothNodes();
  Start({}, 2h);
  const Explanation answer = WhyJob("3");
  EXPECT_EQ(answer.cause, "priority");
  EXPECT_THAT(answer.summary, HasSubstr("promised to job 2"));
  EXPECT_THAT(Text(answer), HasSubstr("1 short of free CPUs (n1)"));
  EXPECT_THAT(Text(answer), HasSubstr("1 job is ahead of it: 2"));
  EXPECT_EQ(answer.expected_start, now_ + 2h);
  EXPECT_EQ(Commands(answer), "scontrol update JobId=3 TimeLimit=00:55:00 now");
  EXPECT_EQ(Commands(WhyJob("3", kBob)), "");
  EXPECT_THAT(Why({.node = "n2"}).summary, HasSubstr("is idle, and promised to job 2"));

  Pass(30);
  EXPECT_EQ(Change(kAnn, UpdateJobs{.filter = Jobs("3"), .time_limit = 55min}), "ok");
  EXPECT_EQ(WhyJob("3").cause, "running");
}

TEST_F(ExplainTest, NamesWhatIsShortWhereEachNodeHasRoomForAPart) {
  Start({.min_nodes = 2, .memory_per_node_mib = 20'000}, 1h, kBob);
  Start({.tasks = 4, .memory_per_cpu_mib = 7'000}, 2h);
  EXPECT_THAT(WhyJob("2").summary, HasSubstr("short of free memory"));
  EXPECT_THAT(Text(WhyJob("2")), HasSubstr("2 with room in all for 2 of its 4 tasks"));
}

TEST_F(ExplainTest, TellsMemoryFromCpusAndFindsTheMostThatFits) {
  Start({.min_nodes = 2, .memory_per_node_mib = 20'000}, 1h, kBob);
  Start({.memory_per_node_mib = 16'000}, 2h);
  EXPECT_THAT(WhyJob("2").summary, HasSubstr("short of free memory"));
  EXPECT_EQ(Commands(WhyJob("2")), "scontrol update JobId=2 MinMemoryNode=11264 now");
  Control(ControlJobs::Action::kCancel, "2");
  Start({.cpus_per_task = 4}, 2h);
  EXPECT_THAT(WhyJob("3").summary, HasSubstr("short of free CPUs"));
  EXPECT_EQ(Commands(WhyJob("3")), "scontrol update JobId=3 CPUsPerTask=3 now");
}

TEST_F(ExplainTest, BlamesANodeThatIsOutOfService) {
  NodeSilent(*cluster_, "n2");
  Start({.min_nodes = 2, .max_nodes = 2, .tasks = 4}, 1h);
  EXPECT_EQ(WhyJob("1").cause, "nodes_unavailable");
  EXPECT_EQ(Commands(WhyJob("1")), "scontrol update JobId=1 NumNodes=1 NumTasks=2 now");
  EXPECT_EQ(Why({.node = "n2"}).state, "DOWN");
  EXPECT_THAT(Why({.node = "n9"}).cause, HasSubstr("there is no node"));
}

TEST_F(ExplainTest, OffersWhatLetsAStuckJobQueueThoughNothingStartsIt) {
  config_.partitions[0].max_time = 47min;
  Restart();
  Start({.min_nodes = 2, .cpus_per_task = 4}, 10min, kBob);
  Start({}, 2h);
  EXPECT_EQ(WhyJob("2").summary,
            "Job 2 cannot start as it is: it asks for 2 h, but partition p allows 47 min.");
  EXPECT_EQ(Commands(WhyJob("2")), "scontrol update JobId=2 TimeLimit=00:47:00");
}

TEST_F(ExplainTest, PutsTheDependencyThatFailedFirst) {
  Submit(Script());
  Submit(Script());
  Submit(Script({}, "afterany:1,afterok:2"));
  EXPECT_EQ(WhyJob("3").summary, "Job 3 is waiting: job 1 must end, and is running.");
  ExitScript("2", 127);
  EXPECT_EQ(WhyJob("3").summary,
            "Job 3 cannot start as it is: job 2 must succeed, but ended as FAILED.");
  EXPECT_EQ(Commands(WhyJob("3")), "scontrol update JobId=3 Dependency= now");
  EXPECT_THAT(WhyJob("2").summary, HasSubstr("exited with code 127"));
}

TEST_F(ExplainTest, NeverSuggestsAChangeThatWouldReachAnArraysRunningTasks) {
  Submit(Script({.cpus_per_task = 3}, "", "0-4"));
  EXPECT_EQ(Commands(WhyJob("1")), "scontrol update JobId=1_2 CPUsPerTask=1 now");
  EXPECT_THAT(Text(WhyJob("1")), HasSubstr("5 tasks: 3 waiting, 2 running."));
  EXPECT_EQ(WhyJob("1_0").cause, "running");
  EXPECT_EQ(WhyJob("1_4").job, "1_4");
  EXPECT_EQ(WhyJob("1_9").cause, "history");
}

TEST_F(ExplainTest, SaysWhoHoldsALicenceUnlessJobsArePrivate) {
  config_.scheduling = Share(SchedulingConfig{.licenses = {{"solver", 3}}});
  Restart();
  Start({.licenses = {{"solver", 2}}}, 1h, kBob);
  Start({.licenses = {{"solver", 2}}}, 1h);
  EXPECT_THAT(WhyJob("2").summary, HasSubstr("has 3 solver licences, with 2"));
  EXPECT_THAT(Text(WhyJob("2")), HasSubstr("has 2 solver licences (job 1)"));
  config_.privacy.jobs = true;
  cluster_->SetConfig(config_);
  Flush();
  EXPECT_THAT(Text(WhyJob("2")), HasSubstr("others have 2 solver licences"));
}

TEST_F(ExplainTest, KeepsToPrivateData) {
  config_.privacy = {.jobs = true, .nodes = true};
  Restart();
  PromiseBothNodes();
  Start({}, 2h);
  EXPECT_THAT(Text(WhyJob("3")), HasSubstr("promised to another job"));
  EXPECT_THAT(Text(WhyJob("3")), HasSubstr("1 job is ahead of it."));
  EXPECT_THAT(Text(WhyJob("3")), Not(testing::ContainsRegex("n[12]")));
  EXPECT_THAT(Why({.node = "n1"}).cause, HasSubstr("private"));
  EXPECT_EQ(WhyJob("1").cause, "history");
}

TEST_F(ExplainTest, SaysThatAPreemptionRequeuedTheJob) {
  Preempt(PreemptMode::kRequeue);
  EXPECT_THAT(Text(WhyJob("1")), HasSubstr("and then it will be queued again"));
  ExitScript("1");
  EXPECT_EQ(WhyJob("1").summary,
            "Job 1 is waiting: it was preempted and requeued, and its begin time is in 5 s.");
  Pass(60);
  const std::string past = "requeued 1 time; 1 min ago its last run was preempted by job 2 of bob.";
  EXPECT_EQ(WhyJob("1").cause, "resources");
  EXPECT_THAT(Text(WhyJob("1")), HasSubstr(past));
  config_.privacy.jobs = true;
  cluster_->SetConfig(config_);
  Flush();
  EXPECT_THAT(Text(WhyJob("1")), HasSubstr("was preempted by another job."));
}

TEST_F(ExplainTest, DoesNotDenyTheEarlierRunOfAJobCancelledWhileRequeued) {
  Preempt(PreemptMode::kRequeue);
  ExitScript("1");
  Control(ControlJobs::Action::kCancel, "1");
  EXPECT_THAT(Text(WhyJob("1")), HasSubstr("It never started after its last requeue"));
}

TEST_F(ExplainTest, NamesTheJobThatPreemptedOne) {
  Preempt(PreemptMode::kCancel);
  ExitScript("1");
  EXPECT_EQ(WhyJob("1").cause, "preempted");
  EXPECT_EQ(WhyJob("1").summary, "Job 1 was preempted, to make way for job 2.");
}

TEST_F(ExplainTest, TellsOfATimeLimitAndOfADeadline) {
  Start({.tasks = 8}, 10min);
  Start({.deadline = now_ + 15min}, 10min);
  EXPECT_THAT(Text(WhyJob("2")), HasSubstr("it must start within 5 min, or it ends"));
  Pass(301);
  EXPECT_EQ(WhyJob("2").summary, "Job 2 was ended because it could not meet its deadline.");
  EXPECT_THAT(Text(WhyJob("2")), HasSubstr("It never started"));
  Pass(299);
  ExitScript("1");
  EXPECT_EQ(WhyJob("1").summary, "Job 1 was stopped at its time limit of 10 min.");
  EXPECT_THAT(Text(WhyJob("1")), HasSubstr("It ran for 10 min on n[1-2]"));
}

TEST_F(ExplainTest, NamesTheNodeThatFailedUnderAJob) {
  SubmitJob once = Script();
  once.request.requeue = false;
  Submit(once);
  Submit(Script());
  NodeSilent(*cluster_, "n1");
  Flush();
  const std::string lost = "was lost to a failure of the cluster: node n1 stopped responding.";
  EXPECT_EQ(WhyJob("1").summary, "Job 1 " + lost);
  EXPECT_EQ(WhyJob("2").cause, "running");
  EXPECT_THAT(Text(WhyJob("2")), HasSubstr("its last run " + lost));
}

TEST_F(ExplainTest, BlamesAFaultyGpu) {
  config_.gres_types = {"gpu"};
  config_.nodes[0].gres = {{"gpu", "", 2}};
  Restart();
  const std::vector<Device> gpus = {{.name = "gpu"},
                                    {.name = "gpu", .number = 1, .fault = "it fell off the bus"}};
  RegisterNode(*cluster_, {"n1", {.hardware = kHardware, .devices = gpus}, "first"});
  Start({.gres_per_node = {{"gpu", "", 2}}}, 1h);
  EXPECT_EQ(WhyJob("1").summary,
            "Job 1 is waiting: the nodes that it needs are short of working GPUs.");
  EXPECT_THAT(Text(Why({.node = "n1"})), HasSubstr("it fell off the bus"));
}

TEST_F(ExplainTest, SaysThatAReservationToComeIsTooSmall) {
  ASSERT_TRUE(Ask(kRoot, ChangeReservation{.name = "later",
                                           .start = now_ + 1h,
                                           .duration = 1h,
                                           .nodes = ListChange{.names = {"n1", "n2"}},
                                           .users = ListChange{.names = {"ann"}}})
                  .ok());
  for (ResourceRequest resources :
       {ResourceRequest{.tasks = 4}, {.tasks = 5}, {.required_nodes = "n2"}}) {
    resources.reservations = {"later"};
    const Caller ann{{kAnn, kAnn, "ann"}};
    const std::string id = fmt::format("submission {}", cluster_->NextJobId());
    static_cast<void>(Decide(*cluster_,
                             {ann, id, past_, [](const SubmitJob&) { return BatchContent(); },
                              [] { return std::string(); }},
                             Script(resources)));
    Flush();
  }
  ASSERT_TRUE(Ask(kRoot, ChangeReservation{.action = ChangeReservation::Action::kUpdate,
                                           .name = "later",
                                           .nodes = ListChange{.names = {"n1"}}})
                  .ok());
  EXPECT_EQ(WhyJob("1").summary, "Job 1 is waiting: its reservation later begins in 1 h.");
  EXPECT_EQ(WhyJob("2").summary,
            "Job 2 cannot start as it is: it needs 2 nodes, 5 CPUs and 500M of memory, which its "
            "reservation later of 1 node will not have.");
  EXPECT_EQ(WhyJob("3").cause, "reservation_too_small");
}

TEST_F(ExplainTest, GivesTheLimitAndPeakOfAJobThatRanOutOfMemory) {
  Start({.memory_per_node_mib = 2048}, 1h);
  Job job = *cluster_->FindJob(JobId{1});
  Step step = *job.steps.front();
  step.usage.resident_bytes = FigureOf(0, uint64_t{2000} << 20);
  job.state = JobState::kOutOfMemory;
  const auto from_history = [&](uint32_t uid) {
    return ExplainFromHistory({job.id}, Audience(*cluster_, {{uid}}), now_,
                              [&](const HistoryQuery& query) -> Result<std::vector<Job>> {
                                job.steps.assign(query.with_steps ? 1 : 0, Share(step));
                                return std::vector{job};
                              });
  };
  EXPECT_EQ(from_history(kBob)->summary,
            "Job 1 ran out of memory: its limit was 2G per node, and the last peak measured was "
            "2000M.");
  config_.privacy.jobs = true;
  cluster_->SetConfig(config_);
  EXPECT_FALSE(from_history(kBob).ok());
}

}  // namespace
}  // namespace drover
