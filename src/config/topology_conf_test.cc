#include "config/topology_conf.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "base/host_list.h"
#include "base/text.h"

namespace drover {
namespace {

using TopologyForm = Topology::Form;
using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

struct Reading {
  Topology topology;
  std::vector<std::string> errors;
  std::vector<std::string> notes;
};

// The cluster has n[1-12].
Reading Read(TopologyForm form, const std::string& text) {
  std::vector<NodeConfig> nodes;
  for (int i = 1; i <= 12; ++i) nodes.push_back({.name = fmt::format("n{}", i)});
  Findings findings;
  Reading reading{.topology = ParseTopology(text, "t", form, nodes, findings)};
  if (const Status status = findings.ToStatus(); !status.ok()) {
    reading.errors = Split(status.error().message, '\n');
  }
  reading.notes = findings.notes();
  return reading;
}

std::vector<std::string> Summary(const Topology& topology) {
  std::vector<std::string> lines;
  lines.reserve(topology.switches.size());
  for (const Switch& one : topology.switches) {
    lines.push_back(fmt::format("{} {} {}", one.name, one.level, CompressHostList(one.nodes)));
  }
  return lines;
}

TEST(TopologyConf, TreeGathersNodesInAnyOrderOfLines) {
  const Reading reading = Read(TopologyForm::kTree,
                               "\xEF\xBB\xBFSwitchName=top Switches=mid,s2 # spine\r\n"
                               "switchname=mid switches=s[0-1] LinkSpeed=400\r\n"
                               "SwitchName=twin Switches=s[0-1]\r\n"
                               "SwitchName=s0 Nodes=n10,n[1-4]\r\n"
                               "SwitchName=s1 Nodes=n[4-9]\r\n"
                               "SwitchName=s2 Nodes=n[11-12]");
  EXPECT_THAT(reading.errors, IsEmpty());
  EXPECT_THAT(reading.notes, IsEmpty());
  EXPECT_THAT(Summary(reading.topology),
              ElementsAre("top 2 n[1-12]", "mid 1 n[1-10]", "twin 1 n[1-10]", "s0 0 n[1-4,10]",
                          "s1 0 n[4-9]", "s2 0 n[11-12]"));
  EXPECT_EQ(reading.topology.switches[1].link_speed, 400U);
  const TopologyAddress path = AddressOf("n4", reading.topology);
  EXPECT_EQ(path.address, "top.mid,twin.s[0-1].n4");
  EXPECT_EQ(path.pattern, "switch.switch.switch.node");
  EXPECT_EQ(AddressOf("n4", Topology()).address, "n4");
}

TEST(TopologyConf, UnknownAndUnlistedNodesAreOnlyNoted) {
  const Reading reading = Read(TopologyForm::kTree, "SwitchName=s Nodes=n[3-14]");
  EXPECT_THAT(reading.errors, IsEmpty());
  EXPECT_THAT(Summary(reading.topology), ElementsAre("s 0 n[3-12]"));
  EXPECT_THAT(reading.notes, ElementsAre(HasSubstr("t:1: 'n[13-14]' is left out"),
                                         HasSubstr("no SwitchName line lists 'n[1-2]'")));
  EXPECT_EQ(Read(TopologyForm::kTree, "# nothing\n").topology.form, TopologyForm::kFlat);
}

TEST(TopologyConf, TellsAllErrorsAtOnce) {
  EXPECT_THAT(Read(TopologyForm::kTree,
                   "SwitchName=a Switches=b\nSwitchName=b Switches=a\nSwitchName=a Nodes=n1\n"
                   "SwitchName=c\nSwitchName=d Nodes=n1 Switches=c\nSwitchName=e Switches=x[1-2]\n"
                   "SwitchName=f Nodes=n[1-\nSwitchName=g Nodes=n1 Speed=1\nBlockName=h Nodes=n1\n"
                   "Nodes=n1\n")
                  .errors,
              ElementsAre(HasSubstr("t:2: Switches: 'a' would be beneath itself"),
                          HasSubstr("t:3: SwitchName: 'a' is also defined at t:1"),
                          HasSubstr("t:4: SwitchName: 'c' has neither"),
                          HasSubstr("t:5: SwitchName: 'd' has both"),
                          HasSubstr("t:6: Switches: no SwitchName line defines 'x[1-2]'"),
                          HasSubstr("t:7: Nodes:"), HasSubstr("t:8: Speed: a switch has no such"),
                          HasSubstr("t:9: BlockName: this needs TopologyPlugin=topology/block"),
                          HasSubstr("t:10: Nodes: a line can't start with this")));
}

TEST(TopologyConf, RefusesATreeOfUnboundedDepth) {
  std::string text;
  for (int i = 0; i < 100; ++i) text += fmt::format("SwitchName=s{} Switches=s{}\n", i, i + 1);
  EXPECT_THAT(Read(TopologyForm::kTree, text + "SwitchName=s100 Nodes=n1").errors,
              testing::Contains(HasSubstr("more than 64 levels")));
}

TEST(TopologyConf, BlocksHaveStatedOrDerivedSizes) {
  const std::string blocks =
      "BlockName=a Nodes=n[1-3]\nBlockName=b Nodes=n[4-6]\nBlockName=c "
      "Nodes=n[7-12]\nBlockName=d\n";
  const Reading reading = Read(TopologyForm::kBlock, blocks);
  EXPECT_THAT(reading.errors, IsEmpty());
  EXPECT_THAT(Summary(reading.topology),
              ElementsAre("a 0 n[1-3]", "b 0 n[4-6]", "c 0 n[7-12]", "d 0 "));
  EXPECT_THAT(reading.topology.block_sizes, ElementsAre(3, 6, 12));
  EXPECT_THAT(Read(TopologyForm::kBlock, blocks + "BlockSizes=2,8").topology.block_sizes,
              ElementsAre(2, 8));
  EXPECT_THAT(Read(TopologyForm::kBlock, blocks + "BlockSizes=2,6\nBlockName=e Nodes=n1").errors,
              ElementsAre(HasSubstr("t:5: BlockSizes: 6 can't follow 2"),
                          HasSubstr("t:6: Nodes: 'n1' is also in block 'a'")));
}

}  // namespace
}  // namespace drover
