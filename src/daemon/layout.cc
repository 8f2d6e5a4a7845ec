#include "daemon/layout.h"

#include <sys/stat.h>
#include <unistd.h>

#include <utility>
#include <vector>

#include "base/paths.h"
#include "base/text.h"
#include "base/users.h"
#include "config/client_config.h"
#include "config/config_files.h"
#include "config/slurm_conf.h"
#include "model/node_policy.h"
#include "wire/controllers.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr std::string_view kLoopback = "127.0.0.1";
constexpr std::string_view kControllerRecord = "slurmctld.address";
constexpr size_t kMaxRecordBytes = 1024;

void FillIn(std::string& path, const DaemonOptions& options, std::string_view local,
            std::string_view usual) {
  if (!path.empty()) return;
  path = options.local_folder.empty() ? std::string(usual) : JoinPath(options.local_folder, local);
}

void ApplyLogOptions(DaemonFiles& files, std::string_view name, const DaemonOptions& options) {
  if (!options.log_file.empty()) files.log_file = options.log_file;
  if (files.log_file.empty() && !options.foreground) files.log_file = JoinPath(files.folder, name);
  if (options.verbose) files.log_level = LogLevel::kDebug;
}

void ShowAs(ClusterConfig& config, std::string_view name, std::string_view value) {
  for (ShownSetting& setting : config.shown) {
    if (setting.name == name) setting.value = value;
  }
}

// All daemons of `drover up` are on one host, and need no munged.
void UseKeyInPlaceOfMunge(ClusterConfig& config) {
  config.auth.type = AuthConfig::Type::kKey;
  if (const Result<ClientConfig> stated = LoadClientConfig(config.path);
      stated.ok() && stated->auth.type == AuthConfig::Type::kMunge) {
    config.notes.push_back(config.path +
                           ": AuthType=auth/munge is read as auth/slurm by `drover up`");
  }
  ShowAs(config, "AuthType", "auth/slurm");
}

void LeaveOutBackups(ClusterConfig& config) {
  if (config.failover.hosts.size() < 2) return;
  config.failover.hosts.resize(1);
  config.notes.push_back(config.path + ": `drover up` runs one controller, and no backup");
}

// slurmd.pid becomes slurmd-%n.pid.
void MarkWithNode(std::string& path) {
  if (path.find("%n") != std::string::npos || path.starts_with("/dev/null")) return;
  const size_t dot = path.rfind('.');
  path.insert(dot != std::string::npos && dot > path.rfind('/') ? dot : path.size(), "-%n");
}

DaemonFiles AgentFilePatterns(const ClusterConfig& config, const DaemonOptions& options) {
  DaemonFiles files = config.agent_files;
  FillIn(files.folder, options, "spool/%n", kDefaultSpoolFolder);
  FillIn(files.pid_file, options, "slurmd-%n.pid", kDefaultAgentPidFile);
  FillIn(files.log_file, options, "log/slurmd-%n.log", "");
  // A file that was written for one agent on each host must serve several on this one.
  if (!options.local_folder.empty() && config.nodes.size() > 1) {
    if (files.folder.find("%n") == std::string::npos) files.folder = JoinPath(files.folder, "%n");
    MarkWithNode(files.pid_file);
    MarkWithNode(files.log_file);
  }
  return files;
}

// Other names are not even looked up: asking about another site's hosts can take many seconds.
bool IsWorthBinding(const std::string& address) {
  return IsNumericAddress(address) || address.substr(0, address.find('.')) == ShortHostName();
}

Result<Endpoint> ReadRecord(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxRecordBytes));
  const std::vector<std::string> words = Split(Trim(text), ' ');
  if (words.size() != 2) return Fail("{} is damaged", path);
  ASSIGN_OR_RETURN(const uint64_t port, ParseUnsigned(words[1], UINT16_MAX));
  return Endpoint{words[0], static_cast<uint16_t>(port)};
}

Result<TcpPort> Listen(const Endpoint& wanted, std::string_view record_name,
                       const DaemonOptions& options) {
  if (options.local_folder.empty()) {
    ASSIGN_OR_RETURN(Fd socket, ListenTcp("", wanted.port));
    const uint16_t port = LocalPort(socket.get());
    return TcpPort{std::move(socket), "", port};
  }
  const std::string record = JoinPath(LocalRunFolder(options.local_folder), record_name);
  // The port of the daemon's last run comes before a new one, since steps' streams resume there.
  const Result<Endpoint> last = ReadRecord(record);
  std::vector<uint16_t> ports = {wanted.port, last.ok() ? last->port : uint16_t{0}};
  std::erase(ports, 0);
  ports.push_back(0);
  std::vector<std::string> addresses = {std::string(kLoopback)};
  if (!options.owner_only && IsWorthBinding(wanted.address)) {
    addresses.insert(addresses.begin(), wanted.address);
  }
  Error failure;
  for (const std::string& address : addresses) {
    for (const uint16_t port : ports) {
      Result<Fd> socket = ListenTcp(address, port);
      if (!socket.ok()) {
        failure = socket.error();
        continue;
      }
      const uint16_t taken = LocalPort(socket->get());
      RETURN_IF_ERROR(ReplaceFile(record, fmt::format("{} {}\n", address, taken), 0644));
      return TcpPort{*std::move(socket), address, taken};
    }
  }
  return failure;
}

// `drover up` may be given a file in a folder that is not the user's to write, or that of a site
// which a key beside it would turn from MUNGE.
std::string LocalKeyFile(const ClusterConfig& config, const DaemonOptions& options,
                         bool meant_for_munge) {
  const std::string& usual = config.auth.key_file;
  const std::string beside = ParentFolder(config.path);
  if (usual != JoinPath(beside, "drover.key") || access(usual.c_str(), R_OK) == 0 ||
      (!meant_for_munge && access(beside.c_str(), W_OK) == 0))
    return usual;
  const std::string own = JoinPath(options.local_folder, "drover.key");
  // A controller that root started, and that has become SlurmUser, stays with root's choice.
  struct stat folder = {};
  const bool anothers =
      stat(options.local_folder.c_str(), &folder) == 0 && folder.st_uid != geteuid();
  return anothers && Exists(usual) && !Exists(own) ? usual : own;
}

}  // namespace

Result<ClusterConfig> LoadDaemonConfig(const std::string& path, const DaemonOptions& options) {
  ASSIGN_OR_RETURN(ClusterConfig config, LoadClusterConfig(path));
  const bool meant_for_munge = config.auth.type == AuthConfig::Type::kMunge;
  if (!options.local_folder.empty()) {
    UseKeyInPlaceOfMunge(config);
    LeaveOutBackups(config);
  }
  std::vector<std::string> unread;
  config.files = Share(GatherConfigFiles(config.path, unread));
  for (const std::string& why : unread) {
    if (config.node_policy->configless) config.notes.push_back("nodes are not sent a file: " + why);
  }
  DaemonFiles& files = config.controller_files;
  FillIn(files.folder, options, "state", kDefaultStateFolder);
  FillIn(files.pid_file, options, "slurmctld.pid", kDefaultControllerPidFile);
  FillIn(files.log_file, options, "log/slurmctld.log", "");
  ApplyLogOptions(files, "slurmctld.log", options);
  ShowAs(config, "StateSaveLocation", files.folder);
  ShowAs(config, "SlurmctldPidFile", files.pid_file);
  if (geteuid() != 0) config.slurm_uid = geteuid();
  if (options.local_folder.empty()) return config;
  config.auth.key_file = LocalKeyFile(config, options, meant_for_munge);
  const DaemonFiles agents = AgentFilePatterns(config, options);
  ShowAs(config, "SlurmctldLogFile", files.log_file);
  ShowAs(config, "SlurmdSpoolDir", agents.folder);
  ShowAs(config, "SlurmdPidFile", agents.pid_file);
  ShowAs(config, "SlurmdLogFile", agents.log_file);
  return config;
}

DaemonFiles AgentFiles(const ClusterConfig& config, const NodeConfig& node,
                       const DaemonOptions& options) {
  DaemonFiles files = AgentFilePatterns(config, options);
  ApplyLogOptions(files, "slurmd.log", options);
  for (std::string* path : {&files.folder, &files.pid_file, &files.log_file}) {
    *path = ExpandNodePath(*path, node);
  }
  return files;
}

std::string ExpandNodePath(std::string_view path, const NodeConfig& node) {
  std::string expanded;
  while (!path.empty()) {
    if (path.starts_with("%n") || path.starts_with("%h")) {
      expanded += path[1] == 'n' ? node.name : node.hostname;
      path.remove_prefix(2);
    } else {
      expanded += path.front();
      path.remove_prefix(1);
    }
  }
  return expanded;
}

std::string AgentSocketName(const NodeConfig& node) {
  const bool taken = node.name == "controller" || node.name == "sackd";
  return node.name + (taken ? ".node.sock" : ".sock");
}

std::string LocalRunFolder(const std::string& local_folder) {
  return JoinPath(local_folder, "drover-up");
}

Result<TcpPort> ListenAsController(const ClusterConfig& config, const DaemonOptions& options) {
  if (options.local_folder.empty() && config.controller_port == 0) {
    return Fail("SlurmctldPort=0 is only for `drover up`; choose a port that agents can dial");
  }
  return Listen({config.controller_address, config.controller_port}, kControllerRecord, options);
}

Result<TcpPort> ListenAsAgent(const NodeConfig& node, const DaemonOptions& options) {
  return Listen({node.address, node.port}, fmt::format("slurmd-{}.address", node.name), options);
}

Result<Endpoint> FindController(const ClusterConfig& config, const DaemonOptions& options) {
  if (options.local_folder.empty()) return ControllersOf(config.failover, config.controller_port);
  return ReadRecord(JoinPath(LocalRunFolder(options.local_folder), kControllerRecord));
}

}  // namespace drover
