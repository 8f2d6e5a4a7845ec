#include "sim/simulation.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "sim/seeds_fixture.h"

namespace drover::sim {
namespace {

class SimulationTest : public SeedsFixture {
 protected:
  static Result<Summary> Run(Scenario scenario) {
    const ScratchFolder folder;
    scenario.history_path = folder.path() + "/history";
    return Simulate(scenario);
  }

  // Adds what happened to `total_`.
  Status Add(const Scenario& scenario) {
    ASSIGN_OR_RETURN(const Summary summary, Run(scenario));
    for (const auto member : {&Summary::accepted_jobs, &Summary::runs, &Summary::controller_starts})
      total_.*member += summary.*member;
    for (const auto member : {&PolicyCounts::accounts_added, &PolicyCounts::starts_under_limit,
                              &PolicyCounts::starts_in_reservation, &PolicyCounts::preemptions})
      total_.policies.*member += summary.policies.*member;
    for (const auto member :
         {&FailoverCounts::terms, &FailoverCounts::new_disks, &FailoverCounts::lost_answers})
      total_.failover.*member += summary.failover.*member;
    return {};
  }

  static constexpr size_t kLeastRuns = 50;
  Summary total_;
};

TEST_F(SimulationTest, PromisesHoldThroughEveryFault) {
  const uint64_t count = RunSeeds(
      24, [&](uint64_t seed) { return Add({seed}); },
      [&] { return total_.runs > kLeastRuns && total_.controller_starts > 10; });
  fmt::print("{} seeds: {} jobs, {} runs, {} starts of the controller\n", count,
             total_.accepted_jobs, total_.runs, total_.controller_starts);
}

TEST_F(SimulationTest, PromisesHoldWithLimitsReservationsAndPreemption) {
  const PolicyCounts& counts = total_.policies;
  const uint64_t count = RunSeeds(
      18, [&](uint64_t seed) { return Add({.seed = seed, .with_policies = true}); },
      [&] {
        return std::min({counts.accounts_added, counts.starts_under_limit,
                         counts.starts_in_reservation, counts.preemptions}) > 0;
      });
  fmt::print(
      "{} seeds: {} accounts added, {} starts under a limit, {} in a reservation, {} preemptions\n",
      count, counts.accounts_added, counts.starts_under_limit, counts.starts_in_reservation,
      counts.preemptions);
}

TEST_F(SimulationTest, PromisesHoldWhoeverLeads) {
  const FailoverCounts& counts = total_.failover;
  const uint64_t count = RunSeeds(
      12,
      [&](uint64_t seed) {
        return Add({.seed = seed, .with_policies = seed % 2 == 0, .with_etcd = true});
      },
      [&] {
        return total_.runs > kLeastRuns && counts.terms > 8 && counts.new_disks > 0 &&
               counts.lost_answers > 0;
      });
  fmt::print("{} seeds: {} runs, {} terms, {} new disks, {} answers of etcd's lost\n", count,
             total_.runs, counts.terms, counts.new_disks, counts.lost_answers);
}

// In these, a leader is deposed between storing a new account and logging it, and leads again.
TEST_F(SimulationTest, AnAccountThatMissedTheLogIsAddedOnceByItsRetry) {
  for (const uint64_t seed : {166, 4770}) {
    const Status status = Add({.seed = seed, .with_policies = true, .with_etcd = true});
    EXPECT_TRUE(status.ok()) << status.error().message;
  }
}

TEST_F(SimulationTest, ARunRepeatsExactlyFromItsSeed) {
  const Result<Summary> first = Run({7});
  const Result<Summary> again = Run({7});
  const Result<Summary> other = Run({8});
  ASSERT_TRUE(first.ok() && again.ok() && other.ok());
  EXPECT_EQ(first->fingerprint, again->fingerprint);
  EXPECT_NE(first->fingerprint, other->fingerprint);
}

TEST_F(SimulationTest, ARunWithEtcdRepeatsExactlyFromItsSeed) {
  if (kSanitized) GTEST_SKIP() << "the other build shows this sooner";
  const Result<Summary> first = Run({.seed = 7, .with_etcd = true});
  const Result<Summary> again = Run({.seed = 7, .with_etcd = true});
  ASSERT_TRUE(first.ok() && again.ok());
  EXPECT_EQ(first->fingerprint, again->fingerprint);
}

TEST_F(SimulationTest, AReplySentBeforeTheSyncIsCaught) {
  if (kSanitized) GTEST_SKIP() << "the other build shows this sooner";
  ExpectSomeSeedToFind("an accepted job was lost",
                       [&](uint64_t seed) { return Add({.seed = seed, .syncs_late = true}); });
}

TEST_F(SimulationTest, AnEtcdThatIgnoresConditionsIsCaught) {
  if (kSanitized) GTEST_SKIP() << "the other build shows this sooner";
  ExpectSomeSeedToFind("finds the log broken", [&](uint64_t seed) {
    return Add({.seed = seed, .with_etcd = true, .etcd_ignores_conditions = true});
  });
}

}  // namespace
}  // namespace drover::sim
