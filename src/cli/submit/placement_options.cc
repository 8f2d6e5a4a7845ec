// The options that say where a job's tasks go among switches, CPUs and GPUs, and how they are
// watched.

#include <array>

#include "base/text.h"
#include "cli/submit/job_options.h"
#include "cli/submit/option_values.h"
#include "config/task_settings.h"

namespace drover {
namespace {

Status SetHint(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.hint, ParseHint(value));
  return {};
}

Status SetGpuBinding(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.gpu_binding, ParseGpuBinding(value));
  options.request.gpu_binding = value;
  return {};
}

Status SetTresBinding(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(const std::string_view binding, GpuPartOfTresBinding(value));
  return SetGpuBinding(options, binding);
}

Status SetGresFlags(JobOptions& options, std::string_view value) {
  GresBinding chosen = GresBinding::kDefault;
  for (const std::string& flag : SplitList(ToLower(value))) {
    // These two describe what Drover always does.
    if (flag == "allow-task-sharing" || flag == "multiple-tasks-per-sharing") continue;
    if (flag == "one-task-per-sharing") return Unsupported("a job's shards are not kept apart");
    if (flag != "enforce-binding" && flag != "disable-binding") {
      return Fail(
          "{} is not enforce-binding, disable-binding, allow-task-sharing or "
          "multiple-tasks-per-sharing",
          Quoted(flag));
    }
    const GresBinding binding =
        flag == "enforce-binding" ? GresBinding::kEnforce : GresBinding::kDisable;
    if (chosen != GresBinding::kDefault && chosen != binding) {
      return Fail("enforce-binding and disable-binding exclude each other");
    }
    chosen = binding;
  }
  options.request.resources.gres_binding = chosen;
  return {};
}

Status SetSwitches(JobOptions& options, std::string_view value) {
  ResourceRequest& resources = options.request.resources;
  const size_t at = value.find('@');
  ASSIGN_OR_RETURN(resources.max_switches, ParseCount(value.substr(0, at), 0));
  resources.switch_wait.reset();
  if (at != std::string_view::npos) {
    ASSIGN_OR_RETURN(resources.switch_wait, ParseDuration(value.substr(at + 1)));
  }
  return {};
}

Status SetSegment(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.resources.segment_nodes, ParseCount(value));
  return {};
}

Status SetOomKillsStep(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.oom_kills_step, ParseBool(value.empty() ? "1" : value));
  return {};
}

Status SetSampling(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.sample_interval, ParseSampleInterval(value));
  return {};
}

constexpr auto kPlacementOptions = std::to_array<Option<JobOptions>>({
    {{"hint", 0, "TYPE",
      "nomultithread and compute_bound use one thread of each core, memory_bound spreads tasks "
      "over sockets too, and multithread uses all threads.",
      "SBATCH_HINT,SLURM_HINT|SALLOC_HINT,SLURM_HINT|SLURM_HINT"},
     SetHint},
    {{"tres-bind", 0, "gres/gpu:TYPE", "The same as --gpu-bind=TYPE.",
      "SBATCH_TRES_BIND|SALLOC_TRES_BIND|SLURM_TRES_BIND"},
     SetTresBinding},
    {{"gpu-bind", 0, "[verbose,]TYPE",
      "Which of the step's GPUs each task uses: closest, map_gpu:LIST, mask_gpu:LIST, "
      "single:TASKS, "
      "per_task:GPUS or none.",
      "SBATCH_GPU_BIND|SALLOC_GPU_BIND|SLURM_GPU_BIND"},
     SetGpuBinding},
    {{"gres-flags", 0, "FLAGS",
      "enforce-binding takes only CPUs near the job's GPUs, and disable-binding any. "
      "one-task-per-sharing is refused.",
      "SBATCH_GRES_FLAGS|SALLOC_GRES_FLAGS|SLURM_GRES_FLAGS"},
     SetGresFlags},
    {{"switches", 0, "COUNT[@TIME]",
      "Wait up to TIME for nodes under no more than COUNT leaf switches.",
      "SBATCH_REQ_SWITCH|SALLOC_REQ_SWITCH|SLURM_REQ_SWITCH"},
     SetSwitches},
    {{"segment", 0, "N", "Take nodes in groups of N, each within one block of topology.conf.",
      "SBATCH_SEGMENT_SIZE|SALLOC_SEGMENT_SIZE|SRUN_SEGMENT_SIZE"},
     SetSegment},
    {{"oom-kill-step", 0, "[0|1]", "End a whole step when one of its tasks runs out of memory.",
      "||SLURM_OOM_KILL_STEP"},
     SetOomKillsStep},
    {{"acctg-freq", 0, "[task=]SECONDS", "How often usage is sampled. 0 means only at the end.",
      "SBATCH_ACCTG_FREQ|SALLOC_ACCTG_FREQ|SLURM_ACCTG_FREQ"},
     SetSampling},
});

}  // namespace

std::span<const Option<JobOptions>> PlacementOptions() { return kPlacementOptions; }

}  // namespace drover
