#include "fuzz/target.h"

#include <gtest/gtest.h>

#include "base/files.h"
#include "base/text.h"

namespace drover::fuzz {
namespace {

void Replay(const Target& target, size_t place) {
  const Case& one = target.cases[place];
  const std::string choice(1, static_cast<char>(place));
  EXPECT_FALSE(one.accepted.empty() || one.refused.empty()) << one.name;
  for (const std::string& input : one.accepted)
    EXPECT_TRUE(target.Run(choice + input)) << one.name << " refuses " << Printable(input);
  for (const std::string& input : one.refused)
    EXPECT_FALSE(target.Run(choice + input)) << one.name << " accepts " << Printable(input);
}

TEST(FuzzTargets, SeedsAreAcceptedOrRefusedAsListed) {
  for (const NamedTarget& named : AllTargets()) {
    SCOPED_TRACE(named.name);
    const Target target = named.make();
    for (size_t place = 0; place < target.cases.size(); ++place) Replay(target, place);
    // libFuzzer refuses a dictionary with an empty word, and passes over a longer one.
    for (const std::string& word : target.words) EXPECT_TRUE(!word.empty() && word.size() <= 64);
  }
}

TEST(FuzzTargets, OpenNoFileOfTheHost) {
  EXPECT_FALSE(ReadFile("/etc/passwd", 1 << 20).ok());
  EXPECT_TRUE(ReadFile("/any/folder/hosts", 1 << 20).ok());
}

}  // namespace
}  // namespace drover::fuzz
