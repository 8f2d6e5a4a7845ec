// The parts of the benchmark. Each starts a cluster of its own, prints its figures, and fails only
// if the controller did something wrong.
#pragma once

#include "bench/load/options.h"

namespace drover::load {

// For comparing sizes.
struct QueueCosts {
  double bytes_a_job = 0;
  double cpu_microseconds_a_job = 0;
  double restart_microseconds_a_job = 0;
};

Result<QueueCosts> MeasureQueue(const Options& options);
// Returns the controller's processor time a job, in microseconds.
Result<double> MeasureThroughput(const Options& options);
Status MeasureSoak(const Options& options);
Status MeasureLatency(const Options& options);
Status MeasureFlood(const Options& options);

}  // namespace drover::load
