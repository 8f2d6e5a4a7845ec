#include "step/gpu_usage.h"

#include <algorithm>

#include "model/gpu_parts.h"

namespace drover {
namespace {

struct Load {
  uint64_t busy_percent = 0;
  uint64_t memory_mib = 0;
};

using Loads = std::map<uint32_t, Load>;  // By a task's place.

// In proportion to what each has now, or evenly if none has any.
void Apportion(uint64_t amount, uint64_t Load::* quantity, Loads& loads) {
  uint64_t weights = 0;
  for (const auto& [task, load] : loads) weights += load.*quantity;
  const bool evenly = weights == 0;
  if (evenly) weights = loads.size();
  for (auto& [task, load] : loads) {
    const uint64_t weight = evenly ? 1 : load.*quantity;
    load.*quantity = weight == 0 ? 0 : amount * weight / weights;
    amount -= load.*quantity;
    weights -= weight;
  }
}

}  // namespace

GpuUsage::GpuUsage(const StepNode& part) {
  for (const GresGrant& grant : part.gres) {
    const std::string& name = grant.gres.name;
    if (!IsGpuOrPart(name)) continue;
    for (const uint32_t number : grant.devices.ToVector()) {
      (name == kGpu ? whole_ : shared_).Insert(number);
    }
  }
  if (!has_gpus()) return;
  for (const uint32_t task : part.tasks) tasks_.push_back({task});
}

void GpuUsage::Record(const GpuReadings& readings, const std::map<pid_t, uint32_t>& owners) {
  std::vector<uint64_t> memory_mib(tasks_.size());
  size_t seen = 0;
  for (const GpuReading& gpu : readings.gpus) {
    const bool whole = whole_.Contains(gpu.number);
    if (!whole && !shared_.Contains(gpu.number)) continue;
    Loads loads;
    for (const GpuProcess& process : gpu.processes) {
      const auto owner = owners.find(process.pid);
      if (owner == owners.end()) continue;
      loads[owner->second].busy_percent += process.busy_percent;
      loads[owner->second].memory_mib += process.memory_mib;
    }
    if (whole) {
      // The driver may name no process, or name them as another PID namespace does.
      if (loads.empty()) loads[seen % tasks_.size()] = {};
      Apportion(gpu.busy_percent, &Load::busy_percent, loads);
      Apportion(gpu.memory_mib, &Load::memory_mib, loads);
    }
    for (const auto& [task, load] : loads) {
      tasks_[task].busy_percent += load.busy_percent;
      memory_mib[task] += load.memory_mib;
    }
    ++seen;
  }
  if (seen == 0) return;
  ++readings_;
  for (size_t i = 0; i < tasks_.size(); ++i) {
    tasks_[i].peak_mib = std::max(tasks_[i].peak_mib, memory_mib[i]);
  }
}

void GpuUsage::AddTo(Usage& usage) const {
  if (readings_ == 0) return;
  for (const auto& [task, busy_percent, peak_mib] : tasks_) {
    Add(usage.gpu_busy_percent, FigureOf(task, (busy_percent + readings_ / 2) / readings_));
    Add(usage.gpu_memory_bytes, FigureOf(task, peak_mib << 20));
  }
}

}  // namespace drover
