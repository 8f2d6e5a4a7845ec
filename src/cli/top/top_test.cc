#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <clocale>

#include "cli/top/screen.h"

namespace drover::top {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

class TopTest : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_NE(std::setlocale(LC_CTYPE, "C.UTF-8"), nullptr); }
  void TearDown() override { static_cast<void>(std::setlocale(LC_CTYPE, "C")); }
};

std::vector<KeyPress::Kind> KeysIn(std::string& input, bool more_may_come) {
  std::vector<KeyPress::Kind> kinds;
  while (const std::optional<KeyPress> key = TakeKey(input, more_may_come))
    kinds.push_back(key->kind);
  return kinds;
}

Snapshot WithJobs(uint64_t count) {
  Snapshot snapshot{.cluster = "lab"};
  for (uint64_t id = 1; id <= count; ++id) {
    snapshot.jobs.push_back({.id = static_cast<JobId>(id),
                             .shown_id = std::to_string(id),
                             .name = fmt::format("日本語の長い名前-{}", id),
                             .waits = true});
  }
  snapshot.rows.nodes.push_back({.config = {.name = "node", .hardware = {.cpus = 4}}});
  return snapshot;
}

TEST_F(TopTest, NothingInALineActsOnTheTerminal) {
  EXPECT_EQ(Line("a\x1b[2J\n\xc2\x9b\xff\xe2\x80\xa8z").Text(Paint::kColour), "a?[2J????z");
  static_cast<void>(std::setlocale(LC_CTYPE, "C"));
  EXPECT_EQ(Line("日x").Text(Paint::kNone), "?x");
}

TEST_F(TopTest, LinesAreCutBetweenCharacters) {
  EXPECT_EQ(Line("a日本e\xcc\x81").width(), 6U);
  EXPECT_EQ(Line("a日本").CutTo(4).Text(Paint::kNone), "a日");
  EXPECT_EQ(Line("ab").Add("cd").Add("ef").CutTo(2).Text(Paint::kNone), "ab");
}

TEST_F(TopTest, ASequenceMayComeInPieces) {
  using enum KeyPress::Kind;
  std::string input = "\x1b[A\x1bOB\x1b[1;5Cq\x1b[6";
  EXPECT_THAT(KeysIn(input, true), ElementsAre(kUp, kDown, kOther, kText));
  input += "~\x1b";
  EXPECT_THAT(KeysIn(input, true), ElementsAre(kPageDown));
  EXPECT_THAT(KeysIn(input, false), ElementsAre(kEscape));
}

TEST_F(TopTest, EveryPageFitsAnySize) {
  for (const Page page : {Page::kOverview, Page::kNodes, Page::kQueue}) {
    Screen screen(page, 0);
    screen.Show(WithJobs(30));
    for (const size_t columns : {1, 2, 9, 40, 81, 300}) {
      for (const size_t rows : {1, 2, 3, 4, 5, 50}) {
        screen.Press({KeyPress::Kind::kEnd});
        const std::vector<Line> lines = screen.Render({columns, rows});
        EXPECT_EQ(lines.size(), rows);
        for (const Line& line : lines) EXPECT_LE(line.width(), columns);
      }
    }
  }
}

TEST_F(TopTest, TheViewFollowsAQueueThatShrinks) {
  Screen screen(Page::kQueue, 0);
  const auto footer = [&] { return screen.Render({100, 14}).back().Text(Paint::kNone); };
  screen.Show(WithJobs(2000));
  EXPECT_THAT(footer(), HasSubstr("1-10 of 2,000"));
  screen.Press({KeyPress::Kind::kEnd});
  EXPECT_THAT(footer(), HasSubstr("1,991-2,000 of 2,000"));
  screen.Show(WithJobs(12));
  EXPECT_THAT(footer(), HasSubstr("3-12 of 12"));
}

}  // namespace
}  // namespace drover::top
