// The commands that follow the controller's events.
#pragma once

#include "cli/common/command.h"

namespace drover {

extern const Command kDroverEvents;
extern const Command kDroverWait;

}  // namespace drover
