// drover top: the overview, the nodes and the queue in a terminal.
#pragma once

#include "cli/common/command.h"

namespace drover {

extern const Command kDroverTop;

}  // namespace drover
