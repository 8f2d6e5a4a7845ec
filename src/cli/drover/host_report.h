// What `slurmd -C` and `slurmd -G` print.
#pragma once

#include "base/result.h"
#include "model/cluster_config.h"

namespace drover {

void PrintHardware();
Status PrintDevices(const ClusterConfig& config, NodeConfig node);

}  // namespace drover
