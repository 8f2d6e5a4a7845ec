#include "config/gres_conf.h"

#include <gmock/gmock.h>

#include "base/text.h"

namespace drover {
namespace {

using testing::AllOf;
using testing::ElementsAre;
using testing::HasSubstr;

Result<GresConf> ParseGres(std::string_view text) {
  const NodeConfig node{.name = "g1",
                        .hardware = {16, 1, 2, 4, 2},
                        .gres = {{"gpu", "", 4}, {"shard", "", 8}, {"bandwidth", "", 1}}};
  return ParseGresConf(text, "gres.conf", ClusterConfig(), node);
}

// As in "gpu:a100:1 /dev/nvidia0 0-3", or the error.
std::string Read(std::string_view text) {
  const Result<GresConf> conf = ParseGres(text);
  if (!conf.ok()) return conf.error().message;
  std::vector<std::string> lines;
  for (const GresConf::Entry& entry : conf->entries) {
    lines.emplace_back(
        Trim(fmt::format("{} {} {}", FormatGresList({{entry.name, entry.type, entry.count}}),
                         Join(entry.files, "+"), entry.cores.ToString())));
  }
  return Join(lines, "; ");
}

TEST(GresConfTest, ExpandsFilesForThisNodeOnly) {
  EXPECT_EQ(Read("NodeName=g[1-2] name=gpu TYPE=a100 File=/dev/n[0,2],/dev/x COREs=0-3\r\n"
                 "NodeName=g3 Name=gpu File=/dev/n[0-7]\n"),
            "gpu:a100:1 /dev/n0 0-3; gpu:a100:1 /dev/n2 0-3; gpu:a100:1 /dev/x 0-3");
  EXPECT_EQ(Read("Name=gpu MultipleFiles=/n0,/c[1-2]\nName=gpu MultipleFiles=/n0,/c3"),
            "gpu:1 /n0+/c1+/c2; gpu:1 /n0+/c3");
  EXPECT_EQ(Read("Name=shard Count=8 File=/n[0-1]\nName=bandwidth Count=4K Flags=CountOnly"),
            "shard:4 /n0; shard:4 /n1; bandwidth:4096");
}

TEST(GresConfTest, ReadsOldCpusAsCoresAndSaysSo) {
  EXPECT_EQ(Read("Name=gpu File=/n0 CPUs=0-3,8-11"), "gpu:1 /n0 0-3");
  EXPECT_THAT(ParseGres("Name=gpu File=/n0 CPUs=0-3,8-11")->notes,
              ElementsAre(HasSubstr("gres.conf:1: CPUs=0-3,8-11 is read as Cores=0-3")));
  EXPECT_EQ(Read("Name=gpu File=/n0 CPUs=16-31"), "gpu:1 /n0");
  EXPECT_THAT(Read("Name=gpu File=/n0 Cores=16-31"), HasSubstr("has cores 0-7"));
}

TEST(GresConfTest, NodesOwnAutoDetectWins) {
  EXPECT_EQ(ParseGres("NodeName=g1 AutoDetect=off\nAutoDetect=nvml")->detection,
            GresConf::Detection::kOff);
  EXPECT_EQ(ParseGres("NodeName=g2 AutoDetect=rsmi\nAutoDetect=NVML")->detection,
            GresConf::Detection::kRequired);
  EXPECT_THAT(Read("AutoDetect=rsmi"), HasSubstr("rsmi is not supported; name the cards"));
  EXPECT_EQ(ParseGres("AutoDetect=rsmi\nName=gpu File=/dev/dri/renderD128")->variables,
            GpuVariables{.rocr = true});
}

TEST(GresConfTest, TellsEveryErrorWithItsLine) {
  EXPECT_THAT(Read("Name=gpu File=/n[0-1] Count=3\n"
                   "Name=gpu File=/dev/nvidia*\n"
                   "Name=gpus File=/n0\n"
                   "Name=gpu File=/n[0-1] Links=-1,2\n"
                   "Name=gpu File=/n0,/n0\n"
                   "File=/n5\n"
                   "Name=gpu File=/n[0-99999]\n"
                   "Name=shard Count=4 File=/n7\n"
                   "Name=gpu Flags=fast Count=two File=/n[1\n"),
              AllOf(HasSubstr(":1: Count=3, but"), HasSubstr(":2: File: '/dev/nvidia*'"),
                    HasSubstr(":3: 'gpus' is not in"), HasSubstr(":4: Links"),
                    HasSubstr(":5: /n0 is named twice"), HasSubstr(":6: the line has no Name"),
                    HasSubstr(":7: File:"), HasSubstr(":8: /n7 is no GPU's"),
                    HasSubstr(":9: Flags:"), HasSubstr(":9: Count:")));
}

}  // namespace
}  // namespace drover
