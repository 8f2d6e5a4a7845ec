#include "dashboard/queue_search.h"

#include <gtest/gtest.h>

namespace drover::dashboard {
namespace {

class QueueSearchTest : public testing::Test {
 protected:
  QueueSearchTest() {
    Add("Train-large", "ann", {"gpu", "gpu-long"}, JobState::kPending, 5);
    Add("train-small", "bob", {"gpu-long"}, JobState::kPending, 9);
    Add("eval", "annika", {"cpu"}, JobState::kRunning, 1);
    Add("old", "ann", {"cpu"}, JobState::kCompleted, 1);
    queue_.Conclude();
  }

  void Add(std::string name, std::string user, std::vector<std::string> partitions, JobState state,
           uint32_t priority) {
    Job job{.id = JobId{101 + queue_.lines.size()},
            .owner = {.user = std::move(user)},
            .request = Share(JobRequest{.name = std::move(name), .partitions = partitions}),
            .state = state};
    if (state != JobState::kPending) {
      job.partition = partitions.front();
      job.allocation = {{.node = "c1", .cpus = 2}};
    }
    queue_.Add({Share(std::move(job)), Reason::kResources, priority});
  }

  std::string Ids(const QueueSearch& search) const {
    const Result<Shared<FoundLines>> found = Search(queue_, search);
    if (!found.ok()) return found.error().message;
    std::string ids;
    for (const uint32_t line : (*found)->lines) ids += queue_.lines[line].shown_id + ' ';
    return ids;
  }

  QueuePicture queue_;
};

TEST_F(QueueSearchTest, RunningJobsComeFirstAndThenThoseThatWaitByPriority) {
  EXPECT_EQ(Ids({}), "103 102 101 104 ");
  EXPECT_EQ(Ids({.sort = "name"}), "103 104 101 102 ");
  EXPECT_EQ(Ids({.sort = "-id"}), "104 103 102 101 ");
  EXPECT_NE(Ids({.sort = "colour"}).find("no column"), std::string::npos);
}

TEST_F(QueueSearchTest, EveryWordMustOccurButFiltersAreExact) {
  EXPECT_EQ(Ids({.text = "TRAIN  ann"}), "101 ");
  EXPECT_EQ(Ids({.text = "resources"}), "102 101 ");
  EXPECT_EQ(Ids({.text = "104"}), "104 ");
  EXPECT_EQ(Ids({.user = "ann"}), "101 104 ");
  EXPECT_EQ(Ids({.partition = "gpu"}), "101 ");
  EXPECT_EQ(Ids({.partition = "gpu-long"}), "102 101 ");
}

TEST_F(QueueSearchTest, PhasesAreCountedEvenIfLeftOut) {
  const QueueSearch search{.user = "ann", .phases = {Phase::kEnded}};
  EXPECT_EQ(Ids(search), "104 ");
  EXPECT_EQ((*Search(queue_, search))->by_phase, (std::array<size_t, 3>{0, 1, 1}));
}

TEST_F(QueueSearchTest, EndedJobsHoldNothing) {
  EXPECT_EQ(queue_.totals.cpus, 2U);
  EXPECT_EQ(queue_.TenantsOf("c1").size(), 1U);
  EXPECT_EQ(queue_.by_partition.at("gpu-long").waiting, 2U);
}

}  // namespace
}  // namespace drover::dashboard
