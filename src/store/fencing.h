// Keeps a process that still has a folder's files open from writing to them.
#pragma once

#include <string>

#include "store/disk.h"

namespace drover {

// Puts a copy in the place of each file that is appended to: the last of the log and of the
// content, and SQLite's logs. A late write then goes to a file that no longer has a name.
Status ReplaceAppendedFiles(Disk& disk, const std::string& folder);

}  // namespace drover
