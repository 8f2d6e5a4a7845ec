// How much of what a job was given its steps have used.
#pragma once

#include <cstdint>

#include "model/job.h"

namespace drover {

struct Efficiency {
  Duration wall{};
  Duration cpu_used{};
  Duration cpu_given{};
  Figure memory_bytes;  // Of the step whose tasks' peaks add up to the most.
  uint64_t gpus = 0;    // Whole or shared.
  Duration gpu_busy{};
  Duration gpu_given{};
  Figure gpu_memory_bytes;  // Likewise. Without tasks, nothing was measured of the GPUs.
};

// `job` has started, and has all its steps. Of GPUs' time, only ended steps count.
Efficiency EfficiencyOf(const Job& job, Time now);

}  // namespace drover
