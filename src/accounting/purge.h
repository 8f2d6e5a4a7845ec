// Removes old records, a bounded batch to a transaction.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "accounting/history.h"
#include "model/server_config.h"

namespace drover {

// Is given each batch, as SQL statements that put it back, before it is removed. A failure keeps
// it.
using Archiver = std::function<Status(RecordKind kind, const std::string& statements)>;

// The start of the hour, day or month, in local time, that lies the retention's count back.
Time PurgeLimit(const Retention& retention, Time now);

// Also those that the directory no longer has.
Result<std::vector<std::string>> ClustersWithHistory(Database& database);

// Removes some of what ended before `limit`, and returns how many rows; 0 if none is left. A job's
// steps go with it. Transactions belong to no cluster, and need a database that has the directory.
Result<size_t> PurgeBatch(const History& history, RecordKind kind, Time limit,
                          const Archiver& archive);

}  // namespace drover
