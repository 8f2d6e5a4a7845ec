// Whom a waiting job will preempt once their PreemptExemptTime is over. See core/preemption.h.
#pragma once

#include <optional>
#include <vector>

#include "core/cluster.h"

namespace drover {

struct ComingPreemption {
  Time chosen;
  Time start;  // After the grace time.
  std::vector<JobId> victims;
};

// If nothing else starts or ends until then. It changes nothing.
std::optional<ComingPreemption> ForeseePreemption(Cluster& cluster, const Job& job);

}  // namespace drover
