// Keeps a process that still has a folder's files open from writing to them.
#pragma once

#include <cstdint>
#include <functional>
#include <string>

#include "store/disk.h"

namespace drover {

// Puts a copy in the place of each file that is appended to: the last of the log and of the
// content, and SQLite's logs. A late write then goes to a file that no longer has a name.
// `renew` is called often, and before each replacement, which it forbids by failing.
Status ReplaceAppendedFiles(Disk& disk, const std::string& folder, uint64_t epoch,
                            const std::function<Status()>& renew);

// For a new leader, once `renew` fails for all others: one that has stalled can then replace
// nothing.
Status RemoveUnplacedCopies(Disk& disk, const std::string& folder);

}  // namespace drover
