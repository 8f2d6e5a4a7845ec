// sbatch's options, from all the places where they can be given.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "cli/submit/batch_script.h"
#include "cli/submit/job_options.h"

namespace drover {

struct SbatchOptions : JobOptions {
  std::string array;
  std::string export_file;
  bool login_environment = false;
  std::optional<uint32_t> uid;
  std::optional<uint32_t> gid;
  bool parsable = false;
  bool wait = false;
};

std::vector<OptionSpec> SbatchSpecs();

struct SubmitJob;
// `text` is the value of --array, or empty.
Status SetArray(std::string_view text, SubmitJob& submission);

// One for each component that the command line or the script has. Hints at directives that have no
// effect.
Result<std::vector<SbatchOptions>> ReadSbatchOptions(const std::vector<ParsedArguments>& typed,
                                                     const BatchScript& script);

}  // namespace drover
