// DROVER_SIM_SEEDS=N tries N seeds. DROVER_SIM_SEED=S tries that one alone, with the daemons' log.
#include <gtest/gtest.h>
#include <unistd.h>

#include <cstdlib>
#include <filesystem>

#include "base/log.h"
#include "sim/simulation.h"

namespace drover::sim {
namespace {

class FailoverSimulationTest : public ::testing::Test {
 protected:
  FailoverSimulationTest() { SetLogLevel(LogLevel::kQuiet); }

  static uint64_t NumberIn(const char* variable, uint64_t usual) {
    const char* text = std::getenv(variable);
    return text == nullptr ? usual : std::stoull(text);
  }

  static Result<Summary> Run(Scenario scenario) {
    // In memory if possible, since SQLite's real syncs would take most of the time.
    std::string folder =
        (access("/dev/shm", W_OK) == 0 ? "/dev/shm/" : ::testing::TempDir()) + "drover-sim-XXXXXX";
    CHECK(mkdtemp(folder.data()) != nullptr);
    scenario.history_path = folder + "/history";
    scenario.with_etcd = true;
    Result<Summary> summary = Simulate(scenario);
    std::filesystem::remove_all(folder);
    return summary;
  }
};

TEST_F(FailoverSimulationTest, TheClusterKeepsItsPromisesWhoeverLeads) {
  const uint64_t chosen = NumberIn("DROVER_SIM_SEED", 0);
  const uint64_t first = chosen != 0 ? chosen : 1;
  const uint64_t count = chosen != 0 ? 1 : NumberIn("DROVER_SIM_SEEDS", 12);
  if (chosen != 0) SetLogLevel(LogLevel::kDebug);
  size_t runs = 0;
  FailoverCounts total;
  for (uint64_t seed = first; seed < first + count; ++seed) {
    fmt::print(stderr, "seed {}\n", seed);
    const Result<Summary> summary = Run({.seed = seed, .with_policies = seed % 2 == 0});
    if (!summary.ok()) {
      ADD_FAILURE() << summary.error().message;
      continue;
    }
    runs += summary->runs;
    total.terms += summary->failover.terms;
    total.new_disks += summary->failover.new_disks;
    total.lost_answers += summary->failover.lost_answers;
  }
  fmt::print("{} seeds: {} runs, {} terms, {} new disks, {} answers of etcd's lost\n", count, runs,
             total.terms, total.new_disks, total.lost_answers);
  if (chosen != 0) return;
  EXPECT_GT(runs, 5 * count) << "too little happened for this to show anything";
  EXPECT_GT(total.terms, 2 * count);
  EXPECT_GT(total.new_disks, 0);
  EXPECT_GT(total.lost_answers, 0);
}

TEST_F(FailoverSimulationTest, ARunRepeatsExactlyFromItsSeed) {
  const Result<Summary> first = Run({7});
  const Result<Summary> again = Run({7});
  ASSERT_TRUE(first.ok() && again.ok());
  EXPECT_EQ(first->fingerprint, again->fingerprint);
}

TEST_F(FailoverSimulationTest, AnEtcdThatIgnoresConditionsIsCaught) {
  for (uint64_t seed = 1; seed <= 50; ++seed) {
    fmt::print(stderr, "seed {}\n", seed);
    const Result<Summary> summary = Run({.seed = seed, .etcd_ignores_conditions = true});
    if (summary.ok()) continue;
    fmt::print("{}\n", summary.error().message);
    return;
  }
  FAIL() << "nothing was noticed";
}

}  // namespace
}  // namespace drover::sim
