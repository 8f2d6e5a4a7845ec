#include "cli/query/layout.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <array>
#include <set>
#include <string>
#include <vector>

#include "base/text.h"
#include "cli/query/node_fields.h"
#include "cli/query/queue_lines.h"
#include "views/node_view.h"

namespace drover {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;

constexpr auto kLabels = std::to_array<FieldLabel>(
    {{'N', "NodeList", "NODELIST"}, {'i', "JobID,Id", "JOBID"}, {0, "Extra", "EXTRA"}});

// Each field shows its heading.
std::string Render(const Layout& layout) {
  std::string line;
  for (const Column& column : layout.columns) {
    AppendCell(column, column.field ? kLabels[*column.field].heading : "", line);
  }
  return line;
}

std::string Cell(const Column& column, std::string_view value) {
  std::string cell;
  AppendCell(column, value, cell);
  return cell;
}

TEST(LetterFormat, PadsCutsAndKeepsLiteralText) {
  EXPECT_EQ(Render(ParseLetterFormat(" <%7i|%.7i|%3N|%.3N|%N>", kLabels)),
            " <JOBID  |  JOBID|NOD|NOD|NODELIST>");
  EXPECT_EQ(Render(ParseLetterFormat("\x1e%i\x1f%N", kLabels)), "\x1eJOBID\x1fNODELIST");
  EXPECT_EQ(Render(ParseLetterFormat("a%%i%", kLabels)), "aJOBID");
  EXPECT_EQ(Render(ParseLetterFormat("", kLabels)), "");
}

TEST(LetterFormat, AllListsLowerCaseLettersFirst) {
  EXPECT_EQ(Render(ParseLetterFormat("> %all", kLabels)), "> JOBID|NODELIST");
}

TEST(LetterFormat, UnknownFieldsAreReportedAndShownAsTyped) {
  const Layout layout = ParseLetterFormat("%5q|%i|%99999999999999999999i|%5", kLabels);
  EXPECT_THAT(layout.unknown_fields, ElementsAre("q", "9", ""));
  EXPECT_EQ(Render(layout), "%5q|JOBID|%99999999999999999999i|%5");
}

TEST(NamedFormat, IsTwentyWideUnlessItHasAColon) {
  const Layout layout = ParseNamedFormat("jobid,ID:,extra:.7|,nodelist:\x1f,", kLabels);
  EXPECT_THAT(layout.unknown_fields, IsEmpty());
  EXPECT_EQ(Render(layout), "JOBID               JOBID  EXTRA|NODELIST\x1f");
}

TEST(NamedFormat, LeavesOutUnknownNamesAndAbsurdWidths) {
  const Layout layout = ParseNamedFormat("job:3,id:4000000000,id:2", kLabels);
  EXPECT_THAT(layout.unknown_fields, ElementsAre("job", "id:4000000000"));
  EXPECT_EQ(Render(layout), "JO");
}

TEST(Cell, NeverHoldsAControlCharacterOrHalfACharacter) {
  EXPECT_EQ(Cell({}, "a\nb\x1b[2J"), "a?b?[2J");
  EXPECT_EQ(Cell({.width = 2}, "h\xc3\xa9llo"), "h ");
  EXPECT_EQ(Cell({.width = 3}, "h\xc3\xa9llo"), "h\xc3\xa9");
}

TEST(SortList, ReadsLettersNamesAndMarks) {
  const Result<std::vector<SortKey>> keys = ParseSortList("#N,-extra,+i-N", kLabels);
  ASSERT_TRUE(keys.ok());
  std::string seen;
  for (const SortKey& key : *keys) {
    seen +=
        fmt::format("{}{}{} ", key.as_configured ? "#" : "", key.descending ? "-" : "", key.field);
  }
  EXPECT_EQ(seen, "#0 -2 1 -0 ");
  EXPECT_EQ(ParseSortList("i,z", kLabels).error().message, "Invalid sort specification: z");
  EXPECT_FALSE(ParseSortList(std::string(1000, 'i'), kLabels).ok());
}

TEST(SortedOrder, UsesLaterKeysForTiesAndIsStable) {
  const std::vector<SortKey> keys = {{}, {.descending = true}};
  EXPECT_THAT(SortedOrder(4, keys, {{2}, {0}, {1}, {5}, {1}, {7}, {1}, {5}}),
              ElementsAre(2, 1, 3, 0));
  EXPECT_LT(HostSortValue("n2"), HostSortValue("n10"));
  EXPECT_LT(HostSortValue("n10"), HostSortValue(""));
}

TEST(Fields, NoLetterOrNameIsUsedTwice) {
  for (const auto& labels :
       {LabelsOf(JobFields()), LabelsOf(StepFields()), LabelsOf(NodeFields())}) {
    std::set<std::string> seen;
    for (const FieldLabel& label : labels) {
      std::vector<std::string> names = Split(ToLower(label.names), ',');
      if (label.letter != 0) names.push_back({'%', label.letter});
      for (const std::string& name : names) EXPECT_TRUE(seen.insert(name).second) << name;
    }
  }
}

TEST(NodeState, FlagsTakePrecedenceAsInSlurm) {
  using Base = NodeState::Base;
  EXPECT_EQ(LongStateName({.drain = true, .base = Base::kDown}), "drained");
  EXPECT_EQ(LongStateName({.completing = true, .drain = true, .base = Base::kIdle}), "draining");
  EXPECT_EQ(CompactStateName({.completing = true, .base = Base::kAllocated}), "alloc+");
  EXPECT_EQ(CompactStateName({.completing = true, .base = Base::kMixed}), "comp");
  EXPECT_EQ(CompactStateName({.silent = true, .base = Base::kDown}), "down*");
  EXPECT_EQ(CompleteStateName({.silent = true, .drain = true, .base = Base::kIdle}),
            "idle+drain+not_responding");
}

}  // namespace
}  // namespace drover
