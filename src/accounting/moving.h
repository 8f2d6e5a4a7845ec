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

// Where the log is the directory's home, a change counts only once the log has it. Until then its
// record is provisional: it has this time, which no listing reaches.
inline Time Provisional(Time time) { return Time(-time.time_since_epoch()); }
// With their true times.
Result<HistoryChanges> ExportProvisional(Database& directory);
// Those that were exported.
Status ConfirmProvisional(Database& directory, const HistoryChanges& exported);
Status DropProvisional(Database& directory);

Status WritePlainRows(ClusterTables tables, const std::vector<HistoryChanges::PlainRow>& rows);

}  // namespace drover
