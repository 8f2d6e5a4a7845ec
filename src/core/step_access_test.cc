#include "core/step_access.h"

#include "core/cluster_fixture.h"

namespace drover {
namespace {

class StepAccessTest : public ClusterFixture {
 protected:
  Result<StepAccess> Access(uint32_t uid, std::string_view ref, bool streams) {
    return Answer(*cluster_, Caller{{uid}}, GetStepAccess{*ParseJobRef(ref), streams});
  }
  JobId SubmitOnBothNodes() { return Submit(Script({.min_nodes = 2, .max_nodes = 2})); }
};

TEST_F(StepAccessTest, SlurmUserMaySeeUsageButNotStreams) {
  config_.slurm_uid = 64;
  Restart();
  ASSERT_TRUE(Ask(kAnn, CreateStep{SubmitOnBothNodes()}).ok());
  for (const bool streams : {false, true}) {
    EXPECT_TRUE(Access(kAnn, "1.0", streams).ok());
    EXPECT_TRUE(Access(kRoot, "1.0", streams).ok());
    EXPECT_EQ(Access(kBob, "1.0", streams).error().code, ErrorCode::kDenied);
    EXPECT_EQ(Access(64, "1.0", streams).ok(), !streams);
  }
  EXPECT_EQ(Access(kAnn, "1", true).error().code, ErrorCode::kNoSuchJob);
  EXPECT_TRUE(Access(kAnn, "1.batch", true).ok());
  EXPECT_EQ(Access(64, "1.batch", true).error().code, ErrorCode::kDenied);
}

TEST_F(StepAccessTest, TransferLeavesNoTraceInItsJob) {
  const JobId job = SubmitOnBothNodes();
  EXPECT_EQ(Ask(kBob, CreateStep{.job = job, .transfer = true}).error().code, ErrorCode::kDenied);
  const Result<StepGrant> transfer = Ask(kAnn, CreateStep{.job = job, .transfer = true});
  ASSERT_TRUE(transfer.ok());
  EXPECT_EQ(NodeList(*transfer->step), "n[1-2]");
  EXPECT_EQ(List("1").at(0).job->steps.size(), 1U);
  EXPECT_EQ(Access(kAnn, "1", false)->job->steps.size(), 1U);

  // This one takes all the job's CPUs.
  const Result<StepGrant> step = Ask(kAnn, CreateStep{job});
  ASSERT_TRUE(step.ok());
  EXPECT_EQ(Number(step->step->id), 0U);
  for (const char* node : {"n1", "n2"}) {
    NodeExited(*cluster_, node, {.run = {job, 0, transfer->step->id}, .exit = {17}});
  }
  EXPECT_TRUE(Succeeded(cluster_->FindJob(job)->derived_exit));

  const Result<StepGrant> second = Ask(kAnn, CreateStep{.job = job, .transfer = true});
  ASSERT_TRUE(second.ok());
  EXPECT_NE(second->step->id, transfer->step->id);
}

}  // namespace
}  // namespace drover
