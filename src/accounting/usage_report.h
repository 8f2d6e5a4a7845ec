// Makes sreport's reports.
#pragma once

#include "accounting/history.h"
#include "accounting/schema.h"

namespace drover {

Result<UsageReport> MakeReport(ClusterTables tables, const ReportUsage& request,
                               const ReportContext& context);

}  // namespace drover
