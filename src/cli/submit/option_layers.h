// Options come in layers: a script's directives, variables, the command line. The highest layer
// that gives an option, or one that excludes it, decides it.
#pragma once

#include <span>
#include <string_view>
#include <utility>
#include <vector>

#include "cli/common/command.h"
#include "cli/submit/job_options.h"

namespace drover {

using OptionLayer = std::vector<ParsedArguments::Use>;

// `layers` go from lowest to highest. Fails if the deciding layer has options that exclude each
// other.
Result<OptionLayer> MergeLayers(const std::vector<OptionSpec>& specs,
                                std::vector<OptionLayer> layers);

// The last use in `layer` of the option with that long name, or null.
const ParsedArguments::Use* FindUse(const std::vector<OptionSpec>& specs, const OptionLayer& layer,
                                    std::string_view name);

// Notes in `options` that `use` is in force, or puts its failure into Slurm's words.
Status RecordUse(const OptionSpec& spec, const ParsedArguments::Use& use, const Status& applied,
                 JobOptions& options);

// A submitter's whole table: its own options, and then the shared ones.
template <class Own>
std::vector<OptionSpec> SubmitterSpecs(Submitter submitter, std::span<const Option<Own>> own) {
  const std::vector<Option<JobOptions>> shared = JobOptionTable(submitter);
  std::vector<OptionSpec> specs;
  specs.reserve(own.size() + shared.size() + 3);  // The parser adds --help, --usage and --version.
  for (const Option<Own>& option : own) specs.push_back(option.spec);
  for (const Option<JobOptions>& option : shared) specs.push_back(option.spec);
  return specs;
}

// `Own` derives from JobOptions.
template <class Own>
Result<Own> ApplyLayers(Submitter submitter, std::span<const Option<Own>> own,
                        std::vector<OptionLayer> layers) {
  const std::vector<OptionSpec> specs = SubmitterSpecs(submitter, own);
  const std::vector<Option<JobOptions>> shared = JobOptionTable(submitter);
  ASSIGN_OR_RETURN(const OptionLayer uses, MergeLayers(specs, std::move(layers)));
  Own options;
  for (const ParsedArguments::Use& use : uses) {
    const Status applied = use.option < own.size()
                               ? own[use.option].apply(options, use.value)
                               : shared[use.option - own.size()].apply(options, use.value);
    RETURN_IF_ERROR(RecordUse(specs[use.option], use, applied, options));
  }
  return options;
}

}  // namespace drover
