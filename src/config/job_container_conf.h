// Reads job_container.conf, and the setting of slurm.conf that turns it on.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/setting_table.h"
#include "model/cluster_config.h"
#include "model/isolation.h"

namespace drover {

struct ClusterDraft;

struct JobContainerConf {
  struct Rules {
    PrivateFolders folders;  // Its base_path may hold %n and %h.
    bool auto_base_path = false;
  };
  Rules general;
  std::map<std::string, Rules> by_node;

  const Rules& For(const std::string& node) const;
};

JobContainerConf ReadJobContainerConf(std::string_view text, const std::string& path,
                                      Findings& findings);
// From the file beside `slurm_conf_path`, which must be there.
JobContainerConf LoadJobContainerConf(const std::string& slurm_conf_path, Findings& findings);
std::vector<SettingSpec> JobContainerSettings();

// JobContainerType and NamespaceType.
Status SetNamespaceType(ClusterDraft& draft, std::string_view value, Remarks& remarks);
// Once all of slurm.conf is read: gives each job the start, end and extern step that this needs.
void SettleJobContainers(ClusterConfig& config, Findings& findings);

}  // namespace drover
