// Leadership among controllers that share their StateSaveLocation.
#pragma once

#include <cstdint>
#include <memory>

#include "controller/leadership.h"

namespace drover {

// `index` is this host's among the controllers. `disk` must outlive it.
std::unique_ptr<Leadership> MakeFolderLeadership(Loop& loop, Disk& disk,
                                                 const ClusterConfig& config, uint32_t index);

}  // namespace drover
