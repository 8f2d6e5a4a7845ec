// Several clusters' usage as that of one: a federation's.
#pragma once

#include <vector>

#include "model/reports.h"

namespace drover::sreport {

// Requires that each part has all its rows, whatever `request.top_count` is. Not for reservations.
UsageReport MergeUsage(const ReportUsage& request, const std::vector<UsageReport>& parts);

}  // namespace drover::sreport
