#pragma once

#include "cli/common/command.h"

namespace drover {

extern const Command kDroverImport;

}  // namespace drover
