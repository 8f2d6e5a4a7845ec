// Tells what kind of file one is, and reads it as the daemons or sbatch would.
#pragma once

#include <optional>
#include <string>

#include "config/conf_lines.h"
#include "model/cluster_config.h"

namespace drover {

// A folder stands for the slurm.conf in it.
void CheckFile(const std::string& path, Findings& findings);

// Checks slurm.conf and the files beside it. Returns what could be read of it.
std::optional<ClusterConfig> CheckSite(const std::string& path, Findings& findings);

}  // namespace drover
