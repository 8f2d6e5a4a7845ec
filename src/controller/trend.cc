#include "controller/trend.h"

#include <algorithm>

#include "core/cluster.h"
#include "model/gpu_parts.h"
#include "scheduler/node_table.h"

namespace drover {
namespace {

constexpr int64_t kTrendPointsInLevel = 720;

int64_t TrendSlot(Time time, Duration step) { return time.time_since_epoch() / step; }

// Whole or shared.
uint64_t GpusHeldOn(const NodeTable& table, NodeIndex node) {
  uint64_t count = 0;
  for (const auto& [gres, devices] : table.UsedGres(node)) {
    if (gres.name == kGpu) count += gres.count;
    if (IsPartOfGpu(gres.name)) count += devices.size();
  }
  return count;
}

}  // namespace

bool Trend::IsDue(Time now) const {
  const Level& finest = levels_.front();
  return finest.points.empty() ||
         TrendSlot(now, finest.step) != TrendSlot(finest.points.back().time, finest.step);
}

void Trend::Add(const TrendPoint& sample) {
  for (auto& [step, points, samples_in_last] : levels_) {
    // The clock may have been set back.
    while (!points.empty() && points.back().time > sample.time) {
      points.pop_back();
      samples_in_last = 1;
    }
    if (points.empty() || TrendSlot(points.back().time, step) != TrendSlot(sample.time, step)) {
      if (std::ssize(points) == kTrendPointsInLevel) points.pop_front();
      points.emplace_back();
      samples_in_last = 0;
    }
    TrendPoint& mean = points.back();
    mean.time = sample.time;
    ++samples_in_last;
    for (const auto figure : {&TrendPoint::running, &TrendPoint::pending, &TrendPoint::cpus,
                              &TrendPoint::gpus, &TrendPoint::memory}) {
      mean.*figure += (sample.*figure - mean.*figure) / samples_in_last;
    }
  }
}

std::vector<TrendPoint> Trend::Read(Time now, Duration span) const {
  const Level& level = *std::find_if(levels_.begin(), levels_.end() - 1, [&](const Level& each) {
    return each.step * kTrendPointsInLevel >= span;
  });
  const auto first = std::ranges::find_if(
      level.points, [&](const TrendPoint& point) { return now - point.time <= span; });
  return {first, level.points.end()};
}

TrendPoint MeasureUse(Cluster& cluster) {
  struct Amount {
    uint64_t held = 0;
    uint64_t all = 0;
    double Part() const {
      return all == 0 ? 0 : std::min(1.0, static_cast<double>(held) / static_cast<double>(all));
    }
  };
  Amount cpus;
  Amount gpus;
  Amount memory;
  const NodeTable& table = cluster.early_scheduler().table();
  for (NodeIndex node = 0; node < table.size(); ++node) {
    const NodeConfig& config = table.nodes[node];
    if (config.initial_state == NodeConfig::InitialState::kFuture) continue;
    const uint64_t gpus_before = gpus.all;
    cpus.all += config.hardware.cpus;
    memory.all += table.Memory(node);
    for (const Gres& gres : config.gres) gpus.all += gres.name == kGpu ? gres.count : 0;
    if (table.summaries[node].idle) continue;
    cpus.held += config.hardware.cpus - table.summaries[node].free_cpus;
    memory.held += table.Memory(node) -
                   static_cast<uint64_t>(table.Available(node, Occupancy::kNow).memory_mib);
    if (gpus.all != gpus_before) gpus.held += GpusHeldOn(table, node);
  }
  return {.time = cluster.now(), .cpus = cpus.Part(), .gpus = gpus.Part(), .memory = memory.Part()};
}

}  // namespace drover
