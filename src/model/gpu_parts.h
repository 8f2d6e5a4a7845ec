// Which generic resources stand for GPUs.
#pragma once

#include <string_view>

#include "model/gres.h"

namespace drover {

inline bool IsPartOfGpu(std::string_view name) { return name == kShard || name == kMps; }
inline bool IsGpuOrPart(std::string_view name) { return name == kGpu || IsPartOfGpu(name); }

}  // namespace drover
