#include "model/efficiency.h"

#include <algorithm>

#include "model/gpu_parts.h"

namespace drover {
namespace {

// The step with the largest total of a figure.
Figure LargestOfSteps(const Job& job, Figure Usage::* figure) {
  Figure largest;
  for (const Shared<Step>& step : job.steps) {
    const Figure& next = step->usage.*figure;
    if (next.tasks != 0 && next.total >= largest.total) largest = next;
  }
  return largest;
}

// Whole or shared.
uint64_t CountHeldGpus(const Job& job) {
  uint64_t count = 0;
  for (const NodeShare& share : job.allocation) {
    for (const auto& [gres, devices] : share.gres) {
      if (gres.name == kGpu) count += gres.count;
      if (IsPartOfGpu(gres.name)) count += devices.size();
    }
  }
  return count;
}

// The batch step's figure for a whole GPU includes what the other steps did on it.
Duration GpuBusyTime(const Job& job) {
  Duration batch{};
  Duration others{};
  for (const Shared<Step>& step : job.steps) {
    if (!HasEnded(step->state)) continue;
    const auto percent = static_cast<int64_t>(step->usage.gpu_busy_percent.total);
    const Duration span = std::min(step->end_time - step->start_time, RunTime(job, step->end_time));
    (step->id == StepId::kBatch ? batch : others) += span * percent / 100;
  }
  return std::max(batch, others);
}

}  // namespace

Efficiency EfficiencyOf(const Job& job, Time now) {
  Efficiency use{.wall = RunTime(job, now),
                 .memory_bytes = LargestOfSteps(job, &Usage::resident_bytes),
                 .gpus = CountHeldGpus(job),
                 .gpu_memory_bytes = LargestOfSteps(job, &Usage::gpu_memory_bytes)};
  for (const Shared<Step>& step : job.steps)
    use.cpu_used += step->usage.user_cpu + step->usage.system_cpu;
  use.cpu_given = use.wall * Allocated(job).cpus;
  use.gpu_given = use.wall * static_cast<int64_t>(use.gpus);
  use.gpu_busy = std::min(GpuBusyTime(job), use.gpu_given);
  return use;
}

}  // namespace drover
