// The job options that Drover refuses, takes only with a value that asks for nothing, or has no
// use for.

#include <array>

#include "base/text.h"
#include "cli/submit/job_options.h"
#include "cli/submit/option_values.h"

namespace drover {
namespace {

constexpr std::string_view kNoBundles = "Drover runs no OCI bundles; use --container-image";
constexpr std::string_view kNoBurstBuffers = "Drover has no burst buffers";
constexpr std::string_view kNoFrequency = "Drover does not set clock frequencies";
constexpr std::string_view kNoSpecialization = "Drover does not set cores aside for the system";

constexpr Option<JobOptions> Refused(OptionSpec spec) {
  spec.support = Support::kRefused;
  return {spec};
}

constexpr Option<JobOptions> Harmless(OptionSpec spec) {
  spec.support = Support::kHarmless;
  return {spec};
}

Status CheckMemoryBinding(JobOptions& /*options*/, std::string_view value) {
  return AcceptOnly(value, {"none", "no", "quiet", "q"}, "Drover does not bind tasks to memory");
}

Status CheckProfile(JobOptions& /*options*/, std::string_view value) {
  return AcceptOnly(value, {"none"}, "Drover does not profile jobs");
}

constexpr auto kUnsupportedOptions = std::to_array<Option<JobOptions>>({
    {{"mem-bind", 0, "none", "Do not bind tasks to memory. Other values are refused.",
      "SBATCH_MEM_BIND|SALLOC_MEM_BIND|SLURM_MEM_BIND"},
     CheckMemoryBinding},
    {{"profile", 0, "none", "Record no profile. Other values are refused.",
      "SBATCH_PROFILE|SALLOC_PROFILE|SLURM_PROFILE"},
     CheckProfile},

    Harmless({"delay-boot", 0, "MINUTES", "nodes are never rebooted to change their features",
              "SBATCH_DELAY_BOOT|SALLOC_DELAY_BOOT|SLURM_DELAY_BOOT"}),
    Harmless({"network", 0, "TYPE", "it is for Cray and Slingshot switch plugins",
              "SBATCH_NETWORK|SALLOC_NETWORK|SLURM_NETWORK"}),
    Harmless({"power", 0, "FLAGS", "it is for Cray's power capping",
              "SBATCH_POWER|SALLOC_POWER|SLURM_POWER"}),
    Harmless({"stepmgr", 0, "", "the controller manages every job's steps"}),

    Refused({"bb", 0, "SPEC", kNoBurstBuffers,
             "SBATCH_BURST_BUFFER|SALLOC_BURST_BUFFER|SLURM_BURST_BUFFER"}),
    Refused({"bbf", 0, "FILE", kNoBurstBuffers}),
    Refused(
        {"container", 0, "BUNDLE", kNoBundles, "SBATCH_CONTAINER|SALLOC_CONTAINER|SRUN_CONTAINER"}),
    Refused({"container-id", 0, "ID", kNoBundles,
             "SBATCH_CONTAINER_ID|SALLOC_CONTAINER_ID|SRUN_CONTAINER_ID"}),
    Refused({"core-spec", 'S', "N", kNoSpecialization,
             "SBATCH_CORE_SPEC|SALLOC_CORE_SPEC|SLURM_CORE_SPEC"}),
    Refused({"cpu-freq", 0, "FREQUENCY", kNoFrequency, "||SLURM_CPU_FREQ_REQ"}),
    Refused({"extra", 0, "TEXT", "Drover keeps no such text; use --comment"}),
    Refused({"gpu-freq", 0, "FREQUENCY", kNoFrequency,
             "SBATCH_GPU_FREQ|SALLOC_GPU_FREQ|SLURM_GPU_FREQ"}),
    Refused({"mcs-label", 0, "LABEL", "Drover has no security categories"}),
    Refused({"resv-ports", 0, "[N]", "Drover does not reserve ports", "||SLURM_RESV_PORTS"}),
    Refused({"thread-spec", 0, "N", kNoSpecialization,
             "SBATCH_THREAD_SPEC|SALLOC_THREAD_SPEC|SLURM_THREAD_SPEC"}),
});

}  // namespace

std::span<const Option<JobOptions>> UnsupportedOptions() { return kUnsupportedOptions; }

}  // namespace drover
