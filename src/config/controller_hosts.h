// The settings that name a cluster's controllers, in the form of today and in the older one.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/failover.h"

namespace drover {

struct ControllerLines {
  std::vector<ControllerHost> hosts;  // SlurmctldHost, or ControlMachine.
  std::string primary_address;        // ControlAddr
  ControllerHost backup;              // BackupController and BackupAddr.
};

// HOST or HOST(ADDRESS), or several with commas between.
Status AddControllerHosts(std::string_view value, std::vector<ControllerHost>& hosts);

// The primary, and then the backups.
std::vector<ControllerHost> MergeControllerLines(const ControllerLines& lines);

// For a ClusterConfig or a ClientConfig that has its floating address already.
template <class Config>
void SettleControllers(const ControllerLines& lines, Config& config) {
  config.failover.hosts = MergeControllerLines(lines);
  if (config.failover.hosts.empty()) return;
  config.controller_host = config.failover.hosts.front().name;
  config.controller_address = LeaderAddresses(config.failover).front();
}

}  // namespace drover
