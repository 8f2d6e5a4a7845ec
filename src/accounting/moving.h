// Carries a controller's own history over to slurmdbd, as changes like any others.
#pragma once

#include <functional>
#include <vector>

#include "accounting/history.h"
#include "accounting/schema.h"

namespace drover {

using TakeChanges = std::function<Status(const HistoryChanges&)>;

// In parts of a bounded size. The spans and events that still last are cut off at `now`, since the
// next census begins them again. Usage is not among them: it follows from the jobs.
Status ExportHistory(const History& history, Time now, const TakeChanges& take);
// `directory` is a connection to the directory's store.
Status ExportTransactions(Database& directory, const TakeChanges& take);
// The one that such a request made, if any.
Result<HistoryChanges> ExportTransaction(Database& directory, std::string_view request_id);

Status WritePlainRows(ClusterTables tables, const std::vector<HistoryChanges::PlainRow>& rows);

}  // namespace drover
