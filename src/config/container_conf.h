// containers.conf, and plugstack.conf, in which a site may have set up pyxis.
#pragma once

#include <string>
#include <string_view>

#include "config/conf_lines.h"
#include "model/cluster_config.h"

namespace drover {

// Each changes what the file sets, and leaves the rest of `settings`.
void ReadContainerConf(std::string_view text, const std::string& path, ContainerSettings& settings,
                       Findings& findings);
void ReadPlugStack(std::string_view text, const std::string& path, ContainerSettings& settings,
                   Findings& findings);

// Reads those of the two that are there. `plug_stack` is PlugStackConfig, or empty.
void LoadContainerSettings(const std::string& plug_stack, ClusterConfig& config,
                           Findings& findings);

}  // namespace drover
