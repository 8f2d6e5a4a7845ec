// The settings of slurm.conf that only older releases of Slurm have.
#pragma once

#include <span>

#include "config/cluster_settings.h"

namespace drover {

std::span<const Setting<ClusterDraft>> RetiredSettings();

}  // namespace drover
