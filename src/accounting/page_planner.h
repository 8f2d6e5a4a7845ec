// Finds the rows that a query selects, and puts them in the order of its answer.
#pragma once

#include "accounting/history.h"
#include "accounting/schema.h"
#include "accounting/selection.h"

namespace drover {

// Replaces the cursor's plan with the next batch of rows.
Status PlanPages(ClusterTables tables, const SqlCondition& condition, const Selection& selection,
                 HistoryCursor& cursor);

}  // namespace drover
