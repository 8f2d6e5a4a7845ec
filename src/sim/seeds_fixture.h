// What the tests of seeded runs share. docs/fault-tests.md has the variables that choose the seeds.
#pragma once

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdint>
#include <cstdlib>
#include <filesystem>
#include <functional>
#include <string>

#include "base/log.h"
#include "base/text.h"

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define DROVER_SIM_IS_SANITIZED
#endif
#endif

namespace drover::sim {

// Is removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder() { CHECK(mkdtemp(path_.data()) != nullptr); }
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const std::string& path() const { return path_; }

 private:
  // In memory if possible, since SQLite's real syncs would take most of the time.
  std::string path_ =
      (access("/dev/shm", W_OK) == 0 ? "/dev/shm/" : ::testing::TempDir()) + "drover-sim-XXXXXX";
};

class SeedsFixture : public ::testing::Test {
 protected:
  // A seed takes a dozen times as long there.
#ifdef DROVER_SIM_IS_SANITIZED
  static constexpr bool kSanitized = true;
#else
  static constexpr bool kSanitized = false;
#endif

  SeedsFixture() { SetLogLevel(LogLevel::kQuiet); }

  // Runs the usual number of seeds, and then more until `has_seen_all` says that each kind of thing
  // that the test is about has happened. Returns how many it ran.
  static uint64_t RunSeeds(uint64_t usual_count, const std::function<Status(uint64_t)>& run,
                           const std::function<bool()>& has_seen_all) {
    const uint64_t alone = NumberIn("DROVER_SIM_SEED", 0);
    if (alone != 0) SetLogLevel(LogLevel::kDebug);
    const uint64_t first = alone != 0 ? alone : NumberIn("DROVER_SIM_FIRST", 1);
    const uint64_t least = NumberIn("DROVER_SIM_SEEDS", kSanitized ? usual_count / 4 : usual_count);
    uint64_t count = 0;
    do {
      // Said beforehand, since a failed CHECK leaves no chance to.
      fmt::print(stderr, "seed {}\n", first + count);
      const Status status = run(first + count++);
      if (!status.ok()) ADD_FAILURE() << status.error().message;
      if (alone != 0) return count;
    } while (count < least || (!has_seen_all() && !HasFailure() && count < kMostSeedsToSeeAll));
    EXPECT_TRUE(has_seen_all()) << "too little happened for this to show anything";
    return count;
  }

  // For a scenario in which the world outside the product cheats.
  static void ExpectSomeSeedToFind(const std::string& finding,
                                   const std::function<Status(uint64_t)>& run) {
    std::string others;
    for (uint64_t seed = 1; seed <= kMostSeedsToSeeAll; ++seed) {
      const Status status = run(seed);
      if (status.ok()) continue;
      if (status.error().message.find(finding) != std::string::npos)
        return fmt::print("found: {}\n", status.error().message);
      others += status.error().message + "\n";
    }
    FAIL() << "it was not noticed, only:\n" << others;
  }

 private:
  static constexpr uint64_t kMostSeedsToSeeAll = 100;

  static uint64_t NumberIn(const char* variable, uint64_t usual) {
    const char* text = std::getenv(variable);
    const Result<uint64_t> number = text == nullptr ? usual : ParseUnsigned(text);
    EXPECT_TRUE(number.ok()) << variable << " is not a number";
    return number.ok() ? *number : usual;
  }
};

}  // namespace drover::sim
