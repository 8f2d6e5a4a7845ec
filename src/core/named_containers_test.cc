#include "core/named_containers.h"

#include "core/cluster_fixture.h"

namespace drover {
namespace {

class NamedContainers : public ClusterFixture {
 protected:
  Shared<Job> Start(const std::string& name, const std::string& image, const std::string& node = "",
                    uint32_t uid = kAnn) {
    SubmitJob request = Script({.required_nodes = node});
    request.request.container = Share(ContainerName{name, image});
    return cluster_->FindJob(Submit(request, uid));
  }

  void End(const Shared<Job>& job, const std::string& image) {
    NodeExited(*cluster_, job->allocation.at(0).node,
               {.run = {job->id, job->attempt, StepId::kBatch}, .container_image = image});
    Flush();
  }

  std::string Known(const ListContainers& request = {}, uint32_t uid = kAnn) {
    const Result<ContainerRows> rows = Ask(uid, request);
    std::vector<std::string> lines;
    for (const NamedContainer& one : rows->containers) {
      lines.push_back(fmt::format("{} {} {}/{}", one.name, one.image, Join(one.nodes, ","),
                                  Join(one.copies, ",")));
    }
    return Join(lines, "; ");
  }
};

TEST_F(NamedContainers, DrawOnlyTheirOwnersJobs) {
  End(Start("box", "app:1", "n2"), "app@1");
  TakeOrders<Launch>();
  const Shared<Job> own = Start("box", "");
  EXPECT_EQ(NodeList(*own), "n2");
  EXPECT_EQ((*TakeOrders<Launch>().at(0).known_container)->image, "app@1");
  End(own, "app@1");
  EXPECT_EQ(NodeList(*Start("box", "", "", kBob)), "n1");
  EXPECT_FALSE(TakeOrders<Launch>().at(0).known_container);
  EXPECT_EQ(Known({"box"}, kBob), "");
  EXPECT_EQ(Known(), "box app@1 n2/");
}

TEST_F(NamedContainers, AreDroppedIfNeverMade) {
  const Shared<Job> job = Start("box", "typo", "n1");
  EXPECT_EQ(Known(), "box typo n1/");
  End(job, "");
  EXPECT_EQ(Known(), "");
}

TEST_F(NamedContainers, MoveToACopyOrToANewImage) {
  End(Start("box", "app:1", "n1"), "app@1");
  End(Start("box", "", "n2"), "app@1");
  EXPECT_EQ(Known(), "box app@1 n1/n2");
  EXPECT_EQ(Known({"box", "n1"}), "box app@1 n2/");
  End(Start("box", "app:2", "n1"), "app@2");
  EXPECT_EQ(Known(), "box app@2 n1/n2");
  EXPECT_EQ(Known({"box"}), "");
}

TEST_F(NamedContainers, TheLeastRecentlyUsedMakesWay) {
  for (size_t i = 0; i <= kMaxContainerNamesOfUser; ++i) {
    End(Start(fmt::format("box{}", 999 - i), "app:1"), "app@1");
    Pass(1);
  }
  EXPECT_EQ(cluster_->state().containers.size(), kMaxContainerNamesOfUser);
  EXPECT_FALSE(cluster_->state().containers.contains({kAnn, "box999"}));
}

}  // namespace
}  // namespace drover
