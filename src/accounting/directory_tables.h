// The rows of the directory in SQL. The caller has begun a transaction.
#pragma once

#include "accounting/sql.h"
#include "model/directory.h"

namespace drover {

// Without rows. Other writers wait from now on.
Result<Directory> LockDirectoryHead(Database& database);
Status ReadDirectoryRows(Database& database, Directory& directory);
Status WriteChange(Database& database, const DirectoryChange& change);

}  // namespace drover
