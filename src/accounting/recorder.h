// Writes changes to the history's tables.
#pragma once

#include <vector>

#include "accounting/schema.h"

namespace drover {

Status WriteChanges(ClusterTables tables, const HistoryChanges& changes);
// Each with its steps. Returns how many there were.
Result<uint64_t> AddUnknownJobs(ClusterTables tables, const std::vector<Shared<Job>>& jobs);

}  // namespace drover
