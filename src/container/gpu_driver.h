// The node's GPU driver, as a container needs it. Its libraries must match the kernel's module, so
// no image can bring them.
#pragma once

#include "container/furnishings.h"
#include "container/root_tree.h"
#include "model/environment.h"
#include "step/container_messages.h"

namespace drover {

// Adds the driver's files to `furnishings` if the step or the image, by `environment`, calls for
// them, and returns the variables that a CDI file sets. A node without a driver adds nothing.
Result<Environment> AddGpuDriver(const ContainerOrder& order, const Environment& environment,
                                 const RootTree& tree, Furnishings& furnishings);

}  // namespace drover
