// Runs a federation of three clusters, its users and its faults from one seed, and checks that each
// job ran exactly once.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"

namespace drover::sim {

struct FederationScenario {
  uint64_t seed = 0;
  std::string folder;  // Empty. Files are left behind in it.
};

struct FederationSummary {
  uint64_t fingerprint = 0;  // Of where and when each run started.
  size_t runs = 0;
  size_t runs_elsewhere = 0;  // On another cluster than the job's origin.
  size_t controller_starts = 0;
};

// The error gives the seed and the first invariant that broke.
Result<FederationSummary> SimulateFederation(const FederationScenario& scenario);

}  // namespace drover::sim
