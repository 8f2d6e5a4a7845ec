// Counts and times the controller's work, for sdiag. None of it outlasts a restart.
#pragma once

#include <chrono>
#include <cstdint>
#include <map>

#include "controller/meters.h"
#include "controller/trend.h"
#include "core/cluster.h"
#include "model/requests.h"

namespace drover {

class Tally {
 public:
  using Clock = std::chrono::steady_clock;

  explicit Tally(Time now) : counts_{.since = now} {}

  void CountJobs(const Effects& effects);
  // After a Settle that began at `began`, whether or not it made a pass.
  void CountPass(const Cluster& cluster, Clock::time_point began);
  void CountRequest(const Request& request, const Owner& sender, Clock::time_point arrived);
  // About once a second.
  void FollowTrend(Cluster& cluster);

  const Trend& trend() const { return trend_; }
  const Meters& meters() const { return meters_; }
  Statistics Read(const Cluster& cluster) const;
  void Reset(Time now);

 private:
  void CountEnd(const Job& job);

  Statistics counts_;  // Without the requests, and the jobs that are there now.
  uint64_t passes_seen_ = 0;
  Trend trend_;
  Meters meters_;
  std::map<size_t, RequestStatistics> by_type_;
  std::map<uint32_t, RequestStatistics> by_user_;
};

}  // namespace drover
