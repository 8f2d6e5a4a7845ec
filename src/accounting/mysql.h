// Connections to MariaDB or MySQL, through MariaDB's Connector/C, which is loaded when needed.
#pragma once

#include <functional>
#include <memory>

#include "accounting/sql.h"
#include "model/server_config.h"

namespace drover {

// Connects at its first transaction, which fails with kTimedOut if no server answers. It makes the
// database if that is missing, and calls `prepare` on each new connection, one process at a time.
Result<std::shared_ptr<Database>> OpenMysql(StorageConfig config,
                                            std::function<Status(Database&)> prepare = nullptr);

// Whether a server answers and lets the user in. Changes nothing.
Status ProbeMysql(const StorageConfig& config);

}  // namespace drover
