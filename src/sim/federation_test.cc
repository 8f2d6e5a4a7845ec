// DROVER_SIM_SEEDS=N tries N seeds. DROVER_SIM_SEED=S tries that one alone, with the daemons' log.
#include "sim/federation.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/log.h"
#include "base/text.h"

namespace drover::sim {
namespace {

class FederationSimulationTest : public ::testing::Test {
 protected:
  FederationSimulationTest() { SetLogLevel(LogLevel::kQuiet); }

  static uint64_t Chosen(const char* name, uint64_t usual) {
    const char* text = std::getenv(name);
    const Result<uint64_t> number = text == nullptr ? usual : ParseUnsigned(text);
    EXPECT_TRUE(number.ok()) << name << " is not a number";
    return number.ok() ? *number : usual;
  }

  static Result<FederationSummary> Run(FederationScenario scenario) {
    // In memory if possible, since SQLite's real syncs would take most of the time.
    scenario.folder =
        (access("/dev/shm", W_OK) == 0 ? "/dev/shm/" : ::testing::TempDir()) + "drover-sim-XXXXXX";
    CHECK(mkdtemp(scenario.folder.data()) != nullptr);
    Result<FederationSummary> summary = SimulateFederation(scenario);
    std::filesystem::remove_all(scenario.folder);
    return summary;
  }
};

TEST_F(FederationSimulationTest, EachJobRunsExactlyOnceThroughEveryFault) {
  const uint64_t chosen = Chosen("DROVER_SIM_SEED", 0);
  const uint64_t first = chosen != 0 ? chosen : 1;
  const uint64_t count = chosen != 0 ? 1 : Chosen("DROVER_SIM_SEEDS", 8);
  if (chosen != 0) SetLogLevel(LogLevel::kDebug);
  FederationSummary total;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    // Said beforehand, since a failed CHECK leaves no chance to.
    fmt::print(stderr, "seed {}\n", seed);
    const Result<FederationSummary> summary = Run({seed});
    if (!summary.ok()) {
      ADD_FAILURE() << summary.error().message;
      continue;
    }
    total.runs += summary->runs;
    total.runs_elsewhere += summary->runs_elsewhere;
    total.controller_starts += summary->controller_starts;
  }
  fmt::print("{} seeds: {} runs, {} of them on a sibling, {} starts of a controller\n", count,
             total.runs, total.runs_elsewhere, total.controller_starts);
  EXPECT_GT(total.runs_elsewhere, 5 * count) << "too little happened for this to show anything";
}

TEST_F(FederationSimulationTest, ARunRepeatsExactlyFromItsSeed) {
  const Result<FederationSummary> first = Run({3});
  const Result<FederationSummary> again = Run({3});
  ASSERT_TRUE(first.ok() && again.ok());
  EXPECT_EQ(first->fingerprint, again->fingerprint);
}

}  // namespace
}  // namespace drover::sim
