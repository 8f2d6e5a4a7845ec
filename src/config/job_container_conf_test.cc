#include "config/job_container_conf.h"

#include <gmock/gmock.h>

namespace drover {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

TEST(JobContainerConfTest, NodesLineOverridesGeneralSettingsWhereverTheyStand) {
  Findings findings;
  const JobContainerConf conf = ReadJobContainerConf(
      "\xEF\xBB\xBFNodeName=big[1-2] BasePath=/nvme/%n/ Dirs=/tmp,/var/tmp \r\n"
      "nodename=login basepath=None\r\n"
      "AutoBasePath=true Shared=true\r\nBasePath=/scratch  ",
      "job_container.conf", findings);
  ASSERT_TRUE(findings.ToStatus().ok()) << findings.ToStatus().error().message;
  EXPECT_EQ(conf.For("small").folders.base_path, "/scratch");
  EXPECT_THAT(conf.For("small").folders.folders, ElementsAre("/tmp", "/dev/shm"));
  EXPECT_EQ(conf.For("big2").folders.base_path, "/nvme/%n");
  EXPECT_THAT(conf.For("big2").folders.folders, ElementsAre("/tmp", "/var/tmp"));
  EXPECT_TRUE(conf.For("big2").auto_base_path && conf.For("big2").folders.shared);
  EXPECT_EQ(conf.For("login").folders.base_path, "");
}

TEST(JobContainerConfTest, NamesEveryProblem) {
  Findings findings;
  ReadJobContainerConf(
      "BasePath=scratch\nDirs=/tmp,/tmp/a\nShare=1\nNodeName=a\nNodeName=a\nDirs=/\n", "f",
      findings);
  const std::string said = findings.ToStatus().error().message;
  for (const char* part : {"f:1: ", "overlap", "f:3: unknown", "f:5: node", "f:6: "}) {
    EXPECT_THAT(said, HasSubstr(part));
  }
}

}  // namespace
}  // namespace drover
