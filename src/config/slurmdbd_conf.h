// Reads slurmdbd.conf.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/conf_lines.h"
#include "config/settings.h"
#include "model/server_config.h"

namespace drover {

// Beside the file that SLURM_CONF names; else in /etc/slurm or /etc/slurm-llnl.
Result<std::string> FindServerConfigFile();

// The error has a line for every problem.
Result<ServerConfig> LoadServerConfig(const std::string& path);
// As if `text` were the file at `path`. Returns what it could read, even after errors.
ServerConfig ReadServerConfig(std::string_view text, const std::string& path, Findings& findings);

std::vector<SettingSpec> ServerSettings();

}  // namespace drover
