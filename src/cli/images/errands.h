// Reaching a user's caches. They are on the nodes, where a user may act only through a job.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/time.h"
#include "cli/common/command.h"
#include "model/ids.h"

namespace drover {

inline constexpr size_t kMaxErrandsAtOnce = 32;

struct CacheErrand {
  std::string node;
  JobId job = JobId::kNone;  // A running job of the user's there, which it joins as a step.
  std::string partition;     // Otherwise these two are for a job of its own.
  Duration time_limit{};
};

// The fields of each line that image/inventory.h describes.
using InventoryLines = std::vector<std::vector<std::string>>;

// Runs `request` on each node, and waits for them all. `job_options` are srun's, for new jobs.
std::map<std::string, Result<InventoryLines>> RunErrands(const std::vector<CacheErrand>& errands,
                                                         const Arguments& job_options,
                                                         const Arguments& request);

}  // namespace drover
