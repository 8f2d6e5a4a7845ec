// What sbatch would refuse or pass over in a batch script.
#pragma once

#include <string>

#include "config/conf_lines.h"

namespace drover {

void CheckScript(std::string text, const std::string& path, Findings& findings);

}  // namespace drover
