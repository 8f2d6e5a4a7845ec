#include "cli/query/line_store.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdio>
#include <random>
#include <string>
#include <vector>

namespace drover {
namespace {

using Numbered = std::pair<int64_t, int>;

const Field<Numbered> kNumberedFields[] = {
    {{'k'},
     [](const Numbered& line) { return std::to_string(line.first); },
     [](const Numbered& line) { return SortValue{line.first}; }},
    {{'n'}, [](const Numbered& line) { return std::to_string(line.second); }}};

TEST(LineStoreTest, SortsStablyWhateverRunsTheLinesComeInAndHoweverWideTheyAre) {
  std::mt19937 random(1);
  const std::vector<SortKey> keys{{.field = 0}};
  for (const size_t width : {5, 600}) {
    const Layout layout{{{.suffix = ">"}, {0, width, true, "|"}, {1}}};
    LineStore store(layout, keys);
    std::vector<Numbered> lines;
    int64_t key = 0;
    int64_t slope = 0;
    for (int number = 0; number < 500; ++number) {
      if (random() % 20 == 0) slope = static_cast<int64_t>(random() % 3) - 1;
      key += slope;
      store.Add<Numbered>(lines.emplace_back(key, number), kNumberedFields, {});
    }
    std::ranges::sort(lines);
    std::string expected;
    for (const auto& [first, second] : lines)
      expected += fmt::format(">{:>{}}|{}\n", first, width, second);
    testing::internal::CaptureStdout();
    store.PrintSorted();
    std::fflush(stdout);
    EXPECT_EQ(testing::internal::GetCapturedStdout(), expected);
  }
}

}  // namespace
}  // namespace drover
