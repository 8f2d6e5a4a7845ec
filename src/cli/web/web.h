#pragma once

#include "cli/common/command.h"

namespace drover {

extern const Command kDroverWeb;

}  // namespace drover
