// The options that srun has beside those of every submitter, and what each sets.
#pragma once

#include <span>

#include "cli/common/command.h"
#include "cli/interactive/srun_options.h"

namespace drover {

std::span<const Option<SrunOptions>> SrunOptionTable();

}  // namespace drover
