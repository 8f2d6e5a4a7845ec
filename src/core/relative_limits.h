// The limits of a QOS with the flag Relative, which are percentages.
#pragma once

#include "model/directory.h"

namespace drover {

class Cluster;

// With its limits on resources as counts: of what the partitions have whose QOS it is, or else of
// the cluster. Requires the flag.
Qos WithCountedLimits(const Cluster& cluster, Qos qos);

}  // namespace drover
