// sbatch's options from a script's #SBATCH lines alone, with no variables and no command line.
#pragma once

#include "cli/submit/sbatch_options.h"

namespace drover {

// For a job of one component.
Result<SbatchOptions> ReadDirectiveOptions(const BatchScript& script);

}  // namespace drover
