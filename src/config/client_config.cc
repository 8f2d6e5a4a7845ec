#include "config/client_config.h"

#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <string_view>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/users.h"
#include "config/auth_settings.h"
#include "config/chosen_config.h"
#include "config/conf_lines.h"
#include "config/controller_hosts.h"

namespace drover {
namespace {

std::string Variable(const char* name) {
  const char* value = std::getenv(name);
  return value == nullptr ? "" : value;
}

// Of a range, the first.
void ReadPort(std::string_view value, uint16_t& port) {
  const Result<uint64_t> number = ParseUnsigned(value.substr(0, value.find('-')), UINT16_MAX);
  if (number.ok()) port = static_cast<uint16_t>(*number);
}

void Read(const ConfItem& item, ClientConfig& config, ControllerLines& controllers) {
  const auto is = [&](std::string_view name) { return EqualsIgnoreCase(item.key, name); };
  if (is("ClusterName")) {
    config.cluster_name = ToLower(item.value);
  } else if (is("SlurmUser")) {
    config.slurm_user = item.value;
  } else if (is("DroverSocketDir")) {
    config.socket_folder = JoinPath(ParentFolder(config.path), item.value);
  } else if (is("SlurmctldHost") || is("ControlMachine")) {
    static_cast<void>(AddControllerHosts(item.value, controllers.hosts));
  } else if (is("ControlAddr")) {
    controllers.primary_address = item.value;
  } else if (is("BackupController")) {
    controllers.backup.name = item.value;
  } else if (is("BackupAddr")) {
    controllers.backup.address = item.value;
  } else if (is("SlurmctldAddr")) {
    config.failover.floating_address = item.value;
  } else if (is("SlurmctldPort")) {
    ReadPort(item.value, config.controller_port);
  } else if (is("AccountingStorageHost")) {
    config.accounting_host = item.value;
  } else if (is("AccountingStoragePort")) {
    ReadPort(item.value, config.accounting_port);
  } else if (is("AccountingStorageType")) {
    config.uses_accounting_server = ToLower(item.value).ends_with("slurmdbd");
  } else if (is("AccountingStoragePass") && item.value.starts_with('/')) {
    config.accounting_munge_socket = item.value;
  } else if (is("AuthType")) {
    static_cast<void>(SetAuthType(config.auth, item.value));
  } else if (is("AuthInfo")) {
    static_cast<void>(SetAuthInfo(config.auth, item.value));
  } else if (is("DroverKeyFile")) {
    config.auth.key_file = JoinPath(ParentFolder(config.path), item.value);
  } else if (is("FederationParameters")) {
    config.shows_federation = ToLower(item.value).find("fed_display") != std::string::npos;
  } else if (is("MessageTimeout")) {
    const Result<uint64_t> seconds = ParseUnsigned(item.value, UINT16_MAX);
    if (seconds.ok() && *seconds > 0) config.message_timeout = std::chrono::seconds(*seconds);
  }
}

// These come first, since they hold only where the AccountingStorage settings are not set.
void ReadStorageDefaults(const std::vector<ConfLine>& lines, ClientConfig& config,
                         ControllerLines& controllers) {
  constexpr std::string_view kPrefix = "DefaultStorage";
  for (const ConfLine& line : lines) {
    for (const ConfItem& item : line) {
      if (item.value.empty() || !StartsWithIgnoreCase(item.key, kPrefix) ||
          EqualsIgnoreCase(item.key, "DefaultStoragePass"))
        continue;
      ConfItem renamed = item;
      renamed.key.replace(0, kPrefix.size(), "AccountingStorage");
      Read(renamed, config, controllers);
    }
  }
}

}  // namespace

Result<std::string> AbsolutePath(const std::string& path) {
  if (path.starts_with('/')) return path;
  std::array<char, PATH_MAX> folder{};
  if (getcwd(folder.data(), folder.size()) == nullptr) {
    return SystemError("cannot find the working folder");
  }
  return JoinPath(folder.data(), path.starts_with("./") ? path.substr(2) : path);
}

Result<std::string> PersonalStateFolder() {
  if (const std::string state = Variable("XDG_STATE_HOME"); state.starts_with('/')) {
    return JoinPath(state, "drover");
  }
  std::string home = Variable("HOME");
  if (!home.starts_with('/')) {
    ASSIGN_OR_RETURN(const UserEntry user, FindUser(getuid()));
    home = user.home;
  }
  return JoinPath(home, ".local/state/drover");
}

Result<std::string> FindConfigFile() {
  for (const char* name : {"SLURM_CONF", "DROVER_CONF"}) {
    if (const std::string path = Variable(name); !path.empty()) return AbsolutePath(path);
  }
  for (const char* path :
       {"/etc/slurm/slurm.conf", "/etc/slurm-llnl/slurm.conf", "/run/slurm/conf/slurm.conf"}) {
    if (Exists(path)) return std::string(path);
  }
  if (const Result<std::string> folder = PersonalStateFolder(); folder.ok()) {
    const Result<std::string> chosen = ReadFile(JoinPath(*folder, kChosenConfigNote), PATH_MAX);
    if (chosen.ok() && Exists(*chosen)) return *chosen;
    if (std::string path = JoinPath(*folder, "slurm.conf"); Exists(path)) return path;
  }
  return Fail(ErrorCode::kNotFound,
              "Could not establish a configuration source: start a cluster with `drover up`, or "
              "set SLURM_CONF");
}

Result<ClientConfig> LoadClientConfig(const std::string& path) {
  ClientConfig config{.slurm_user = "root",
                      .message_timeout = std::chrono::seconds(10),
                      .controller_port = 6817,
                      .accounting_host = "localhost",
                      .accounting_port = 6819};
  ASSIGN_OR_RETURN(config.path, AbsolutePath(path));
  ASSIGN_OR_RETURN(const std::string text, ReadFile(config.path, kMaxConfigBytes));
  Findings findings;
  ControllerLines controllers;
  const std::vector<ConfLine> lines =
      ReadConfLines(text, config.path, LinesWanted::kWithoutNodesAndPartitions, findings);
  ReadStorageDefaults(lines, config, controllers);
  for (const ConfLine& line : lines) {
    for (const ConfItem& item : line) {
      if (!item.value.empty()) Read(item, config, controllers);
    }
  }
  SettleControllers(controllers, config);
  // An error that leaves the cluster's name legible need not keep users from the running daemons.
  if (config.cluster_name.empty()) {
    findings.AddError(config.path, "ClusterName is not set; add a line ClusterName=NAME");
    return findings.ToStatus().error();
  }
  return config;
}

}  // namespace drover
