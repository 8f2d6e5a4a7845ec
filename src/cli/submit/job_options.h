// The options that sbatch, salloc and srun have in common.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/common/command.h"
#include "cli/submit/binding_values.h"
#include "model/job_request.h"

namespace drover {

enum class Submitter : uint8_t { kForSbatch, kForSalloc, kForSrun };

// An option that is in force.
struct GivenOption {
  std::string_view name;
  std::string value;
  bool typed = false;  // On the command line.
};

struct JobOptions {
  JobRequest request;  // As far as single options settle it. The rest is below, as given.
  std::optional<std::vector<Gres>> gres;
  std::vector<Gres> gpus_per_node;
  CpuBinding::Hint hint = CpuBinding::Hint::kNone;
  GpuBindingChoice gpu_binding;
  ContainerOptions container;
  std::string dependency;
  std::string clusters;
  std::string cluster_constraint;
  std::optional<std::string> exported;
  std::optional<std::vector<uint32_t>> propagated_limits;
  bool hold = false;
  bool test_only = false;
  bool quiet = false;
  int verbosity = 0;
  std::vector<GivenOption> given;
};

// Null unless the option with that long name is in force.
const GivenOption* FindGiven(const JobOptions& options, std::string_view name);
bool WasTyped(const JobOptions& options, std::string_view name);

// The shared options that `submitter` has, with its variables.
std::vector<Option<JobOptions>> JobOptionTable(Submitter submitter);

// Parts of that table. Their variables are written as "SBATCH'S|SALLOC'S|SRUN'S".
std::span<const Option<JobOptions>> ResourceOptions();
std::span<const Option<JobOptions>> PlacementOptions();
std::span<const Option<JobOptions>> UnsupportedOptions();

}  // namespace drover
