// What became of the cluster's resources, and of its reservations, in a period.
#pragma once

#include <string>
#include <vector>

#include "accounting/usage_series.h"
#include "model/reports.h"

namespace drover {

// In seconds since 1970. `to` is not included.
struct Period {
  int64_t from = 0;
  int64_t to = 0;
};

// Only `count` and `reported` of each.
Result<std::vector<ResourceUse>> ReadCapacity(ClusterTables tables, Period period,
                                              const std::vector<std::string>& tres);
// Fills in the rest of one of those.
Status ReadUtilisation(ClusterTables tables, UsageReader& usage, Period period,
                       ResourceUse& resource);
// Those that were in force in the period, each from its start until its end or `now`.
Result<std::vector<ReservationUse>> ReadReservations(ClusterTables tables, UsageReader& usage,
                                                     const ReportUsage& request, Time now);

}  // namespace drover
