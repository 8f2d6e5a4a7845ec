// How the benchmark prints a figure beside its target.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace drover::load {

inline constexpr double kMegabyte = 1e6;

struct Target {
  enum class Kind : uint8_t { kNone, kAtMost, kAtLeast };
  Kind kind = Kind::kNone;
  double value = 0;
};

inline Target AtMost(double value) { return {Target::Kind::kAtMost, value}; }
inline Target AtLeast(double value) { return {Target::Kind::kAtLeast, value}; }

void Show(std::string_view name, double value, Target target = {});

// Zero if there are no samples.
double Percentile(std::vector<double> samples, size_t percent);
// How many of the figures shown so far have missed their targets.
size_t Misses();

}  // namespace drover::load
