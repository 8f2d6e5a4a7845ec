// Remembers how full the cluster and its queue have been: finely for an hour, coarsely for a week.
#pragma once

#include <array>
#include <deque>
#include <vector>

#include "model/trend.h"

namespace drover {

class Cluster;

class Trend {
 public:
  bool IsDue(Time now) const;
  void Add(const TrendPoint& sample);
  // Oldest first, from the finest level that reaches so far back.
  std::vector<TrendPoint> Read(Time now, Duration span) const;

 private:
  struct Level {
    Duration step{};
    std::deque<TrendPoint> points;
    uint32_t samples_in_last = 0;
  };

  std::array<Level, 3> levels_{
      {{std::chrono::seconds(5)}, {std::chrono::minutes(2)}, {std::chrono::minutes(15)}}};
};

// With the time and the parts that jobs hold, but without the counts of jobs.
TrendPoint MeasureUse(Cluster& cluster);

}  // namespace drover
