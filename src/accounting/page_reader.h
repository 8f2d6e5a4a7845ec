// Reads one page of a query's answer.
//
// The index that finds a window's jobs does not have them in order of submission. So the first page
// sorts their row ids into the cursor, and each page reads the next of those. No transaction stays
// open between pages, and a slow reader holds nothing up.
#pragma once

#include "accounting/history.h"
#include "accounting/schema.h"

namespace drover {

Status ReadPage(ClusterTables tables, const HistoryQuery& query, Time now, HistoryCursor& cursor,
                const TakeStoredRow& take);

}  // namespace drover
