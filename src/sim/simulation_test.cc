// DROVER_SIM_SEEDS=N tries N seeds. DROVER_SIM_SEED=S tries that one alone, with the daemons' log.
#include "sim/simulation.h"

#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <cstdlib>

#include "base/log.h"
#include "base/text.h"

namespace drover::sim {
namespace {

uint64_t Setting(const char* name, uint64_t usual) {
  const char* text = std::getenv(name);
  if (text == nullptr) return usual;
  const Result<uint64_t> number = ParseUnsigned(text);
  EXPECT_TRUE(number.ok()) << name << " is not a number";
  return number.ok() ? *number : usual;
}

class SimulationTest : public ::testing::Test {
 protected:
  SimulationTest() {
    SetLogLevel(LogLevel::kQuiet);
    CHECK(mkdtemp(folder_.data()) != nullptr);
  }
  ~SimulationTest() override { rmdir(folder_.c_str()); }

  Result<Summary> Run(Scenario scenario) {
    scenario.history_path = folder_ + "/history";
    Result<Summary> summary = Simulate(scenario);
    for (const char* suffix :
         {"", "-wal", "-shm", "-directory", "-directory-wal", "-directory-shm"})
      unlink((scenario.history_path + suffix).c_str());
    return summary;
  }

  // Returns their sum.
  Summary RunSeeds(uint64_t usual_count, bool with_policies) {
    const uint64_t chosen = Setting("DROVER_SIM_SEED", 0);
    const uint64_t first = chosen != 0 ? chosen : 1;
    const uint64_t count = chosen != 0 ? 1 : Setting("DROVER_SIM_SEEDS", usual_count);
    if (chosen != 0) SetLogLevel(LogLevel::kDebug);
    Summary total;
    for (uint64_t seed = first; seed < first + count; ++seed) {
      // Said beforehand, since a failed CHECK leaves no chance to.
      fmt::print(stderr, "seed {}\n", seed);
      const Result<Summary> summary = Run({.seed = seed, .with_policies = with_policies});
      if (!summary.ok()) {
        ADD_FAILURE() << summary.error().message;
        continue;
      }
      total.accepted_jobs += summary->accepted_jobs;
      total.runs += summary->runs;
      total.controller_starts += summary->controller_starts;
      for (const auto member : {&PolicyCounts::accounts_added, &PolicyCounts::starts_under_limit,
                                &PolicyCounts::starts_in_reservation, &PolicyCounts::preemptions})
        total.policies.*member += summary->policies.*member;
    }
    fmt::print("{} seeds: {} jobs, {} runs, {} starts of the controller\n", count,
               total.accepted_jobs, total.runs, total.controller_starts);
    EXPECT_GT(total.runs, 5 * count) << "too little happened for this to show anything";
    return total;
  }

  // In memory if possible, since SQLite's real syncs would take most of the time.
  std::string folder_ =
      (access("/dev/shm", W_OK) == 0 ? "/dev/shm/" : ::testing::TempDir()) + "drover-sim-XXXXXX";
};

TEST_F(SimulationTest, TheClusterKeepsItsPromisesThroughEveryFault) { RunSeeds(24, false); }

TEST_F(SimulationTest, LimitsReservationsAndPreemptionHoldThroughEveryFault) {
  const PolicyCounts counts = RunSeeds(18, true).policies;
  fmt::print("{} accounts added, {} starts under a limit, {} in a reservation, {} preemptions\n",
             counts.accounts_added, counts.starts_under_limit, counts.starts_in_reservation,
             counts.preemptions);
  if (std::getenv("DROVER_SIM_SEED") != nullptr) return;
  EXPECT_GT(std::min({counts.accounts_added, counts.starts_under_limit,
                      counts.starts_in_reservation, counts.preemptions}),
            0)
      << "too little happened for this to show anything";
}

TEST_F(SimulationTest, ARunRepeatsExactlyFromItsSeed) {
  const Result<Summary> first = Run({7});
  const Result<Summary> again = Run({7});
  const Result<Summary> other = Run({8});
  ASSERT_TRUE(first.ok() && again.ok() && other.ok());
  EXPECT_EQ(first->fingerprint, again->fingerprint);
  EXPECT_NE(first->fingerprint, other->fingerprint);
}

TEST_F(SimulationTest, ADiskThatLiesAboutSyncingIsCaughtLosingAJob) {
  std::string findings;
  for (uint64_t seed = 1; seed <= 100; ++seed) {
    const Result<Summary> summary = Run({.seed = seed, .disk_lies = true});
    if (!summary.ok()) findings += summary.error().message + "\n";
    if (findings.find("an accepted job was lost") != std::string::npos) return;
  }
  FAIL() << "no lost job was noticed, only:\n" << findings;
}

}  // namespace
}  // namespace drover::sim
