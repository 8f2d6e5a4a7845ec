#include "config/config_files.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/files.h"
#include "config/slurm_conf.h"
#include "model/node_policy.h"

namespace drover {
namespace {

using Lines = std::vector<std::string>;

constexpr const char* kHead = "ClusterName=Lab\nSlurmctldHost=ctl\n";

class ConfigFilesTest : public testing::Test {
 protected:
  ConfigFilesTest() { CHECK(mkdtemp(top_.data()) != nullptr); }
  ~ConfigFilesTest() override { std::filesystem::remove_all(top_); }

  std::string PathOf(const std::string& name) const { return JoinPath(top_, name); }

  void Put(const std::string& name, const std::string& text) {
    ASSERT_TRUE(MakeFolders(ParentFolder(PathOf(name)), 0755).ok());
    ASSERT_TRUE(ReplaceFile(PathOf(name), text, 0644).ok());
  }

  ConfigFiles Gather(const std::string& folder) {
    Lines notes;
    return GatherConfigFiles(PathOf(folder + "/slurm.conf"), notes);
  }

  std::string top_ = testing::TempDir() + "config-files-XXXXXX";
};

TEST_F(ConfigFilesTest, ACopyStandsAloneAndHasTheSameDigest) {
  Put("a/slurm.conf", std::string("\xEF\xBB\xBF") + kHead + "include  sub/n.conf  # Nodes\r\n" +
                          "Include \"" + PathOf("else where/%c/n.conf") + "\"");
  Put("a/sub/n.conf", "NodeName=x1\r\nInclude ../p.conf \r\n");
  Put("else where/lab/n.conf", "NodeName=x2");
  Put("p.conf", "PartitionName=p Nodes=ALL\n");
  const ConfigFiles files = Gather("a");
  ASSERT_TRUE(StoreConfigFiles(files, PathOf("far/b")).ok());
  for (const char* gone : {"a", "else where", "p.conf"}) std::filesystem::remove_all(PathOf(gone));

  const Result<ClusterConfig> config = LoadClusterConfig(PathOf("far/b/slurm.conf"));
  ASSERT_TRUE(config.ok()) << config.error().message;
  EXPECT_EQ(config->partitions.at(0).nodes, (Lines{"x1", "x2"}));
  EXPECT_EQ(Gather("far/b").digest, files.digest);
}

TEST_F(ConfigFilesTest, LeavesSecretsOut) {
  Put("a/slurm.conf", "Include slurmdbd.conf\nInclude slurm.key\n");
  Put("a/slurmdbd.conf", "StoragePass=x");
  Put("a/slurm.key", "k=v");
  EXPECT_EQ(Gather("a").files.size(), 1U);
}

TEST_F(ConfigFilesTest, NamesOnlyTheCommonLinesThatDifferInSubstance) {
  Put("a/slurm.conf", "A=1 B=2\r\nC=3\nAccountingStoragePass=old\n");
  Put("a/gres.conf", "Name=gpu");
  Put("b/slurm.conf", "# New\n A=1\tB=2 # Why\nC=3\nC=3");
  EXPECT_EQ(DescribeDifferences(Gather("a"), Gather("b")),
            (Lines{"only the node's slurm.conf:3 has: AccountingStoragePass=...",
                   "only the controller's slurm.conf:4 has: C=3"}));
}

TEST_F(ConfigFilesTest, StoresNothingOverOwnFilesOrOutsideItsFolder) {
  Put("a/slurm.conf", kHead);
  EXPECT_FALSE(StoreConfigFiles(Gather("a"), PathOf("a")).ok());
  EXPECT_FALSE(StoreConfigFiles({{{"../out"}, {"slurm.conf"}}}, PathOf("b")).ok());
  EXPECT_NE(access(PathOf("out").c_str(), F_OK), 0);
}

TEST(NodePolicy, ReadsCountsAmongTheSparedNodes) {
  const auto parse = [](const std::string& line) {
    return ParseClusterConfig(kHead + line + "\nNodeName=n[1-9]", "/none/slurm.conf");
  };
  const Result<ClusterConfig> config = parse("SuspendExcNodes=n[1,2],n3:2,n[4-5]:1,n9");
  ASSERT_TRUE(config.ok());
  const std::vector<SparedNodes>& spared = config->node_policy->power.spared_nodes;
  ASSERT_EQ(spared.size(), 3U);
  EXPECT_EQ(spared[0].names, (Lines{"n1", "n2", "n3"}));
  EXPECT_EQ(spared[0].count, 2U);
  EXPECT_EQ(spared[2].count, std::nullopt);
  for (const char* bad : {"SuspendExcNodes=n1:few", "SuspendExcStates=IDLE", "SuspendTime=-2"})
    EXPECT_FALSE(parse(bad).ok()) << bad;
}

}  // namespace
}  // namespace drover
