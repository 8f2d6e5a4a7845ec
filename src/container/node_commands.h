// Putting sbatch, srun and the other commands in a container, whatever C library its image has.
#pragma once

#include <string>

#include "container/furnishings.h"

namespace drover {

// Adds nothing that the user cannot reach on the node either.
void AddNodeCommands(const std::string& programs_folder, const std::string& config_path,
                     Furnishings& furnishings);

}  // namespace drover
