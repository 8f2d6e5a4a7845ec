// Finding slurm.conf, and the little of it that a command needs.
#pragma once

#include <cstdint>
#include <string>

#include "base/result.h"
#include "base/time.h"
#include "model/auth_config.h"
#include "model/failover.h"

namespace drover {

struct ClientConfig {
  std::string path;
  std::string cluster_name;
  std::string controller_host;
  std::string slurm_user;  // Not looked up until it is needed.
  std::string socket_folder;
  Duration message_timeout{};
  // For dialling a daemon when none on this host relays. `auth` is not yet settled.
  AuthConfig auth;
  std::string controller_address;
  uint16_t controller_port = 0;
  FailoverConfig failover;  // Only its hosts and floating address.
  std::string accounting_host;
  uint16_t accounting_port = 0;
  std::string accounting_munge_socket;
  bool uses_accounting_server = false;
  bool shows_federation = false;  // FederationParameters=fed_display.
};

// `path` as seen from any working folder.
Result<std::string> AbsolutePath(const std::string& path);

// Where `drover up` keeps this user's own cluster.
Result<std::string> PersonalStateFolder();

// SLURM_CONF; else DROVER_CONF, which jobs have for tools that clear SLURM_*; else /etc/slurm,
// /etc/slurm-llnl, what a daemon has fetched to /run/slurm/conf, or the user's own cluster.
Result<std::string> FindConfigFile();

// Quick even for a large file: it passes over nodes, partitions and their errors.
Result<ClientConfig> LoadClientConfig(const std::string& path);

}  // namespace drover
