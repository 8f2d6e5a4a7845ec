// Removing the unnamed containers that a crash of a supervisor, or of the node, has left.
#pragma once

#include <string>

#include "step/run_plan.h"

namespace drover {

inline constexpr const char* kSweepOption = "--sweep";  // FOLDER

// For a supervisor. Leaves word in the spool of where users' caches are, which an agent that has
// just started has no other way to know.
void NoteCacheParent(const NodeContext& context, const std::string& parent);

// For the agent. Has drover-container sweep each user's cache, as that user, from another thread.
// Does nothing on a node that has never run a container.
void SweepContainersSoon(const NodeContext& context);

}  // namespace drover
