#include "core/het_jobs.h"

#include <gmock/gmock.h>

#include "core/cluster_fixture.h"

namespace drover {
namespace {

using Action = ControlJobs::Action;
using std::chrono::minutes;
using testing::HasSubstr;

class HetJobsTest : public ClusterFixture {
 protected:
  // Each of the two takes a whole node.
  static SubmitJob Pair(std::string_view dependencies = "") {
    SubmitJob pair = Script({.cpus_per_task = 4}, dependencies);
    pair.components = {pair.request};
    return pair;
  }

  uint32_t StepIn(uint64_t job, uint32_t least_id = 0, uint32_t first_task = 0) {
    const StepRequest step{.overlap = true, .least_id = least_id, .first_task = first_task};
    return Number(Ask(kAnn, CreateStep{JobId{job}, step})->step->id);
  }
};

TEST_F(HetJobsTest, StartAndEndTogetherWithOneScript) {
  Submit(Script());
  Submit(Pair());
  for (const JobRow& row : List("2")) EXPECT_EQ(row.job->state, JobState::kPending);
  TakeOrders<Launch>();
  ExitScript("1");
  const std::vector<Launch> launches = TakeOrders<Launch>();
  ASSERT_EQ(launches.size(), 1U);
  ASSERT_EQ(launches[0].components.size(), 2U);
  EXPECT_TRUE(HasStarted(*launches[0].components[1]));
  EXPECT_EQ(Queue("2+1"), "2+1 R");
  EXPECT_EQ(Queue("3"), "2+1 R");
  EXPECT_EQ(Queue("2+2,1+0"), "");
  ExitScript("2+0", 3);
  EXPECT_EQ(Queue("2"), "2+0 F, 2+1 F");
}

TEST_F(HetJobsTest, ARefusedComponentLeavesNoJob) {
  SubmitJob pair = Pair();
  pair.components[0].partitions = {"nowhere"};
  EXPECT_THAT(Ask(kAnn, pair).error().message, HasSubstr("Invalid partition"));
  pair.components[0] = {.nice = -1};
  EXPECT_THAT(Ask(kAnn, pair).error().message, HasSubstr("--nice"));
  EXPECT_EQ(Submit(Script()), JobId{1});
}

TEST_F(HetJobsTest, ComponentsAreNotEachOthersNamesakes) {
  Submit(Pair("singleton"));
  Submit(Pair("singleton"));
  EXPECT_EQ(Queue(), "1+0 R, 1+1 R, 3+0 PD Dependency, 3+1 PD Dependency");
  EXPECT_THAT(Control(Action::kCancel, "4"), HasSubstr("individual component"));
  EXPECT_EQ(Control(Action::kCancel, "3"), "ok");
  EXPECT_EQ(Queue("3"), "3+0 CA, 3+1 CA");
}

TEST_F(HetJobsTest, OneThatEndedEarlyIsKeptForARequeue) {
  SubmitJob pair = Pair();
  pair.components[0].time_limit = minutes(1);
  Submit(pair);
  Pass(60);
  Pass(1000);
  EXPECT_EQ(Queue(), "1+0 R, 1+1 TO");
  EXPECT_EQ(Control(Action::kRequeue, "1"), "ok");
  ExitScript("1+0");
  EXPECT_EQ(Queue(), "1+0 R, 1+1 R");
  ExitScript("1+0");
  Pass(1000);
  EXPECT_EQ(Queue(), "");
}

TEST_F(HetJobsTest, OnlyTheStepsOfOneSrunShareAnId) {
  Submit(Pair());
  EXPECT_EQ(StepIn(1), 0U);
  EXPECT_EQ(StepIn(2), 1U);
  EXPECT_EQ(StepIn(1), 2U);
  EXPECT_EQ(StepIn(2, 2, 1), 2U);
  EXPECT_EQ(StepIn(2, UINT32_MAX, 1), 3U);
  TakeOrders<Stop>();
  EXPECT_EQ(Control(Action::kCancel, "1.1"), "ok");
  EXPECT_EQ(TakeOrders<Stop>().size(), 1U);
  EXPECT_EQ(Control(Action::kCancel, "1.2"), "ok");
  EXPECT_EQ(TakeOrders<Stop>().size(), 2U);
}

TEST_F(HetJobsTest, ComponentsThatNeverFitTogetherAreRefused) {
  SubmitJob job = Pair();
  job.components.push_back(Script().request);
  EXPECT_THAT(Ask(kAnn, job).error().message, HasSubstr("no way was found to place them all"));
  job.hold = true;
  EXPECT_EQ(Submit(job), JobId{1});
}

TEST_F(HetJobsTest, NoComponentTakesWhatOnlyAnotherCouldUse) {
  SubmitJob job = Pair();
  job.components[0].resources.required_nodes = "n1";
  Submit(job);
  EXPECT_EQ(NodeList(*cluster_->FindJob(JobId{1})), "n2");
  job = Script();
  job.components = {job.request, Pair().request};
  Submit(job);
  ExitScript("1+0");
  EXPECT_EQ(Queue("3"), "3+0 R, 3+1 R, 3+2 R");
}

}  // namespace
}  // namespace drover
