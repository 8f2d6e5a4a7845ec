#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/seff/seff.h"
#include "model/efficiency.h"

namespace drover {
namespace {

constexpr double kMib = 1U << 20U;

double Percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

std::string BytesText(double bytes) {
  constexpr std::array kUnits = {"KB", "MB", "GB", "TB", "PB"};
  if (bytes == 0) return "0.00 MB";
  size_t unit = 0;
  for (bytes /= 1024; bytes >= 1024 && unit + 1 < kUnits.size(); ++unit) bytes /= 1024;
  return fmt::format("{:.2f} {}", bytes, kUnits[unit]);
}

std::string PeakText(const Figure& peak) {
  // The tasks need not have had their peaks at the same time.
  return BytesText(static_cast<double>(peak.total)) +
         (peak.tasks > 1 ? " (estimated maximum)" : "");
}

std::string Heading(const Job& job, std::string_view cluster) {
  std::string text = fmt::format("Job ID: {}\n", job.id);
  if (IsArray(job)) text += fmt::format("Array Job ID: {}\n", DisplayId(job));
  text += fmt::format("Cluster: {}\nUser/Group: {}/{}\nState: {}", Printable(cluster),
                      Printable(job.owner.user), Printable(job.owner.group), StateName(job.state));
  text += HasEnded(job.state) ? fmt::format(" (exit code {})\n", job.exit.code) : "\n";
  const Tres tres = HasStarted(job) ? Allocated(job) : job.requested;
  if (tres.cpus == 1) return text + "Cores: 1\n";
  return text + fmt::format("Nodes: {}\nCores per node: {}\n", tres.nodes,
                            tres.cpus / std::max(tres.nodes, 1U));
}

std::string CpuLines(const Efficiency& use) {
  return fmt::format(
      "CPU Utilized: {}\nCPU Efficiency: {:.2f}% of {} core-walltime\nJob Wall-clock time: {}\n",
      FormatLongDuration(use.cpu_used),
      Percent(static_cast<double>(use.cpu_used.count()),
              static_cast<double>(use.cpu_given.count())),
      FormatLongDuration(use.cpu_given), FormatLongDuration(use.wall));
}

std::string MemoryLines(const Job& job, const Figure& peak) {
  const Tres tres = Allocated(job);
  const double given = static_cast<double>(tres.memory_mib) * kMib;
  const bool per_core = job.request->resources.memory_per_cpu_mib.has_value();
  return fmt::format("Memory Utilized: {}\nMemory Efficiency: {:.2f}% of {} ({}/{})\n",
                     PeakText(peak), Percent(static_cast<double>(peak.total), given),
                     BytesText(given), BytesText(given / (per_core ? tres.cpus : tres.nodes)),
                     per_core ? "core" : "node");
}

std::string GpuLines(const Efficiency& use) {
  if (use.gpus == 0) return "";
  const std::string count = fmt::format("GPUs: {}\n", use.gpus);
  if (use.gpu_memory_bytes.tasks == 0) return count + "GPU Efficiency: not measured\n";
  return fmt::format(
      "{}GPU Utilized: {}\nGPU Efficiency: {:.2f}% of {} GPU-walltime\nGPU Memory Utilized: {}\n",
      count, FormatLongDuration(use.gpu_busy),
      Percent(static_cast<double>(use.gpu_busy.count()),
              static_cast<double>(use.gpu_given.count())),
      FormatLongDuration(use.gpu_given), PeakText(use.gpu_memory_bytes));
}

}  // namespace

std::string EfficiencyReport(const Job& job, std::string_view cluster, Time now) {
  std::string text = Heading(job, cluster);
  const std::string_view state = StateName(job.state);
  if (!HasStarted(job)) {
    return text + fmt::format("Efficiency not available for jobs in the {} state.\n", state);
  }
  const Efficiency use = EfficiencyOf(job, now);
  text += CpuLines(use) + MemoryLines(job, use.memory_bytes) + GpuLines(use);
  if (!HasEnded(job.state)) {
    text += fmt::format("WARNING: Efficiency statistics may be misleading for {} jobs.\n", state);
  }
  return text;
}

}  // namespace drover
