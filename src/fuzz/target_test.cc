#include "fuzz/target.h"

#include <gmock/gmock.h>

#include "base/files.h"

namespace drover::fuzz {
namespace {

TEST(FuzzTargets, SeedsAreAcceptedOrRefusedAsListed) {
  for (const NamedTarget& target : AllTargets())
    EXPECT_THAT(target.make().Faults(), testing::IsEmpty()) << target.name;
}

TEST(FuzzTargets, OpenNoFileOfTheHost) {
  EXPECT_FALSE(ReadFile("/etc/passwd", 1 << 20).ok());
  EXPECT_TRUE(ReadFile("/any/folder/hosts", 1 << 20).ok());
}

}  // namespace
}  // namespace drover::fuzz
