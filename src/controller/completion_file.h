// The file of jobcomp/filetxt.
#pragma once

#include <string>
#include <vector>

#include "base/result.h"

namespace drover {

// Appends the lines and syncs them, so it blocks. The file is opened anew each time, which lets it
// be rotated. With `again`, an earlier try may have written some of them, and those are left out.
Status AppendCompletions(const std::string& path, const std::vector<std::string>& lines,
                         bool again);

}  // namespace drover
