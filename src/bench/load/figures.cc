#include "bench/load/figures.h"

#include <fmt/core.h>

#include <algorithm>
#include <string>

namespace drover::load {
namespace {

size_t misses = 0;

}  // namespace

size_t Misses() { return misses; }

void Show(std::string_view name, double value, Target target) {
  std::string verdict;
  if (target.kind != Target::Kind::kNone) {
    const bool most = target.kind == Target::Kind::kAtMost;
    const bool met = most ? value <= target.value : value >= target.value;
    if (!met) ++misses;
    verdict = fmt::format("  at {} {}: {}", most ? "most" : "least", target.value,
                          met ? "met" : "MISSED");
  }
  fmt::print("  {:<62}{:>10.{}f}{}\n", name, value, value < 100 ? 2 : 0, verdict);
}

double Percentile(std::vector<double> samples, size_t percent) {
  if (samples.empty()) return 0;
  std::ranges::sort(samples);
  return samples[std::min(samples.size() - 1, samples.size() * percent / 100)];
}

}  // namespace drover::load
