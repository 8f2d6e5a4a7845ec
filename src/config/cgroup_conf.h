// Reads cgroup.conf.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "config/conf_lines.h"
#include "config/settings.h"
#include "model/isolation.h"

namespace drover {

struct CgroupConfig {
  enum class Plugin : uint8_t { kAutodetect, kV1, kV2, kDisabled };

  Plugin plugin = Plugin::kAutodetect;
  std::string mount_point = "/sys/fs/cgroup";
  std::string slice = "system.slice";
  bool ignore_systemd = false;
  bool ignore_systemd_on_failure = false;
  bool constrain_cores = false;
  bool constrain_memory = false;
  bool constrain_swap = false;
  bool constrain_devices = false;
  bool task_affinity = false;
  MemoryRules memory = {
      .allowed_ram = 1'000'000, .max_ram = 1'000'000, .max_swap = 1'000'000, .min_ram_mib = 30};
  std::vector<std::string> notes;  // Sentences for the agent's log.
};

// From the file beside `slurm_conf_path`, or the defaults if there is none. The error has a line
// for every problem.
Result<CgroupConfig> LoadCgroupConfig(const std::string& slurm_conf_path);
// As if `text` were the file at `path`.
Result<CgroupConfig> ParseCgroupConfig(std::string_view text, const std::string& path);
CgroupConfig ReadCgroupConfig(std::string_view text, const std::string& path, Findings& findings);

std::vector<SettingSpec> CgroupSettings();

}  // namespace drover
