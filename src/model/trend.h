// How full the cluster and its queue have been, for plots.
#pragma once

#include <cstdint>

#include "base/fields.h"
#include "base/time.h"

namespace drover {

// Means over the stretch of time that ends at `time`. An array counts as its tasks.
struct TrendPoint {
  Time time;
  double running = 0;
  double pending = 0;
  // Each is the part of all that is configured which jobs hold, from 0 to 1.
  double cpus = 0;
  double gpus = 0;
  double memory = 0;
  FIELDS(time, running, pending, cpus, gpus, memory)
};

}  // namespace drover
