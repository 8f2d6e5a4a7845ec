#include "sim/federation.h"

#include <gtest/gtest.h>

#include "sim/seeds_fixture.h"

namespace drover::sim {
namespace {

class FederationSimulationTest : public SeedsFixture {
 protected:
  static Result<FederationSummary> Run(FederationScenario scenario) {
    const ScratchFolder folder;
    scenario.folder = folder.path();
    return SimulateFederation(scenario);
  }
};

TEST_F(FederationSimulationTest, PromisesHoldAcrossClusters) {
  FederationSummary total;
  const auto add = [&](uint64_t seed) -> Status {
    ASSIGN_OR_RETURN(const FederationSummary summary, Run({seed}));
    total.runs += summary.runs;
    total.runs_elsewhere += summary.runs_elsewhere;
    total.controller_starts += summary.controller_starts;
    return {};
  };
  // Ids wrap with every third seed.
  const uint64_t count = RunSeeds(12, add, [&] { return total.runs_elsewhere > 15; });
  fmt::print("{} seeds: {} runs, {} of them on a sibling, {} starts of a controller\n", count,
             total.runs, total.runs_elsewhere, total.controller_starts);
}

TEST_F(FederationSimulationTest, ARunRepeatsExactlyFromItsSeed) {
  if (kSanitized) GTEST_SKIP() << "the other build shows this sooner";
  const Result<FederationSummary> first = Run({3});
  const Result<FederationSummary> again = Run({3});
  ASSERT_TRUE(first.ok() && again.ok());
  EXPECT_EQ(first->fingerprint, again->fingerprint);
}

}  // namespace
}  // namespace drover::sim
