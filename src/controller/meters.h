// The figures of /metrics. Unlike sdiag's, they are never reset.
#pragma once

#include <chrono>
#include <vector>

#include "core/cluster.h"
#include "model/watching.h"

namespace drover {

struct WaitView;

// For what takes from microseconds to seconds.
Histogram LatencyHistogram();
void Observe(Histogram& histogram, std::chrono::duration<double> value);

class Meters {
 public:
  Meters();

  void CountJobs(const Effects& effects);
  void CountPass(std::chrono::duration<double> length) { Observe(totals_.passes, length); }
  // Only what this class counts is filled in.
  const Metrics& totals() const { return totals_; }

 private:
  Metrics totals_;
};

// Reads every job. Safe on any thread.
std::vector<JobCensus> CountUnfinishedJobs(const JobTable& jobs, const WaitView& waits);

}  // namespace drover
