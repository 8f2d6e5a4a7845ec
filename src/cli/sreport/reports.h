// Each of sreport's reports, from the controller's answers to a table.
#pragma once

#include <cstdint>
#include <string>

#include "cli/sreport/table.h"

namespace drover::sreport {

// All parts of the answer, for the resources of -T or else `default_tres`.
Result<UsageReport> Fetch(Settings& settings, ReportUsage request, std::string_view default_tres);

// Any report whose `conditions.request.kind` the controller sums up.
Result<Table> UsageTable(const Settings& settings, const Conditions& conditions,
                         const std::string& cluster, const UsageReport& report);

enum class SizesBy : uint8_t { kAccount, kWckey, kAccountAndWckey };

// Reads the jobs themselves, a page at a time.
Result<Table> JobSizes(Settings& settings, const Conditions& conditions,
                       const std::vector<std::string>& clusters, SizesBy by);

}  // namespace drover::sreport
