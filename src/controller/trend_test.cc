#include "controller/trend.h"

#include <gtest/gtest.h>

namespace drover {
namespace {

using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;

constexpr Time kTrendStart{hours(480'000)};

TEST(Trend, CoarseLevelsHoldMeansAndFineOnesForget) {
  Trend trend;
  Time now = kTrendStart;
  for (int second = 0; second < 2 * 3600; ++second) {
    now = kTrendStart + seconds(second);
    if (trend.IsDue(now)) trend.Add({.time = now, .pending = second % 120 < 60 ? 10.0 : 30.0});
  }
  EXPECT_EQ(trend.Read(now, minutes(5)).size(), 60U);
  EXPECT_EQ(trend.Read(now, hours(1)).size(), 720U);
  EXPECT_EQ(trend.Read(now, hours(1)).back().pending, 30);
  const std::vector<TrendPoint> day = trend.Read(now, hours(24));
  ASSERT_EQ(day.size(), 60U);
  for (const TrendPoint& point : day) EXPECT_NEAR(point.pending, 20, 1e-9);
  EXPECT_EQ(trend.Read(now, hours(1000)).size(), 8U);
}

TEST(Trend, StaysInOrderWhenTheClockIsSetBack) {
  Trend trend;
  for (const int second : {0, 5, 10, 15, 7}) trend.Add({.time = kTrendStart + seconds(second)});
  const std::vector<TrendPoint> points = trend.Read(kTrendStart + seconds(7), minutes(5));
  ASSERT_EQ(points.size(), 2U);
  EXPECT_EQ(points.back().time, kTrendStart + seconds(7));
}

}  // namespace
}  // namespace drover
