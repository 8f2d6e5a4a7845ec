// The process that makes or joins a step's container on a node, and holds it while the tasks run.
#pragma once

#include "step/container_messages.h"

namespace drover {

// Returns the exit status.
int RunKeeper();

}  // namespace drover
