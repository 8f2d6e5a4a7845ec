// Images as squashfs files.
#pragma once

#include <string>
#include <vector>

#include "image/cache.h"

namespace drover {

// Writes the tree at `root`, as this process sees it, with `config`. `path` is absolute, and is
// replaced only by a whole file. What is mounted inside `root` is left out. `environment` is the
// job's, for its PATH.
Status SaveSquashfs(const std::string& root, const ImageConfig& config, const std::string& path,
                    const std::vector<std::string>& environment);

}  // namespace drover
