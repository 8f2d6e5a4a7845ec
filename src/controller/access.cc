#include "controller/access.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/users.h"
#include "daemon/key_file.h"
#include "daemon/own_controller.h"
#include "daemon/service_user.h"
#include "wire/locate.h"

namespace drover {
namespace {

bool ChangesUser(const ClusterConfig& config) { return config.slurm_uid != geteuid(); }

Status CheckSlurmUser(const ClusterConfig& config, const DaemonOptions& options) {
  const Result<UserEntry> user = FindUser(config.slurm_user);
  if (user.ok() && user->uid == config.slurm_uid) return {};
  if (!user.ok() && geteuid() == 0 && options.local_folder.empty()) {
    return Fail(
        "SlurmUser={0} is no user of this host; run `useradd --system {0}`, or name another",
        config.slurm_user);
  }
  LogWarning("running as {}, not as SlurmUser={}", UserName(geteuid()), config.slurm_user);
  return {};
}

// Then it serves every user, as one that root started does.
bool IsStartedAsService(const ClusterConfig& config, const DaemonOptions& options) {
  struct stat status = {};
  return geteuid() != 0 && options.local_folder.empty() && config.socket_folder.empty() &&
         lstat(ParentFolder(ServiceSocketPath("")).c_str(), &status) == 0 &&
         S_ISDIR(status.st_mode) && status.st_uid == geteuid();
}

// The folder of sockets stays root's. So that SlurmUser can make and remove the controller's, it
// lies in a folder of that user's, and a link leads there.
Result<std::string> PrepareSocketPath(const ClusterConfig& config, bool owner_only) {
  ASSIGN_OR_RETURN(const std::string folder, PrepareSocketFolder(config.node_settings.cluster_name,
                                                                 config.socket_folder, owner_only));
  std::string path = JoinPath(folder, kControllerSocket);
  struct stat status = {};
  const bool was_link = lstat(path.c_str(), &status) == 0 && S_ISLNK(status.st_mode);
  if (was_link || (ChangesUser(config) && !ConnectUnix(path).ok())) unlink(path.c_str());
  if (!ChangesUser(config)) return path;
  const std::string own_folder = JoinPath(folder, fmt::format("slurmctld-{}", config.slurm_uid));
  RETURN_IF_ERROR(MakeOwnFolder(own_folder, 0755, config.slurm_uid));
  std::string target = JoinPath(own_folder, "socket");
  if (symlink(target.c_str(), path.c_str()) != 0) return SystemError("cannot make {}", path);
  return target;
}

// With a key of its own, a backup would still win the lead, and then keep it and serve nobody.
Status ProvideKey(const ClusterConfig& config) {
  const std::string& path = config.auth.key_file;
  if (access(path.c_str(), F_OK) == 0) return {};
  if (config.failover.hosts.size() < 2 || FindOwnController(config.failover) == 0U)
    return MakeKeyFile(path);
  return Fail("a backup controller needs the cluster's key; copy {} from {}", path,
              config.failover.hosts.front().name);
}

}  // namespace

Result<ControllerAccess> OpenAccess(IoLoop& loop, const ClusterConfig& config,
                                    const DaemonOptions& options) {
  const bool service = IsStartedAsService(config, options);
  const bool owner_only = options.owner_only || (geteuid() != 0 && !service);
  const std::string& state = config.controller_files.folder;
  ControllerAccess opened;
  RETURN_IF_ERROR(CheckSlurmUser(config, options));
  if (config.auth.type == AuthConfig::Type::kKey) RETURN_IF_ERROR(ProvideKey(config));
  ASSIGN_OR_RETURN(opened.authenticator, Authenticator::Open(loop, config.auth));
  if (AuthConfig auth = config.auth; !config.accounting.munge_socket.empty()) {
    auth.munge_socket = config.accounting.munge_socket;
    ASSIGN_OR_RETURN(opened.server_authenticator, Authenticator::Open(loop, auth));
  }
  ASSIGN_OR_RETURN(opened.port, ListenAsController(config, options));
  std::string socket_path = ServiceSocketPath(config.node_settings.cluster_name);
  if (!service) {
    ASSIGN_OR_RETURN(socket_path, PrepareSocketPath(config, owner_only));
  }
  RETURN_IF_ERROR(BecomeUser(config.slurm_uid));
  if (access(state.c_str(), W_OK | X_OK) != 0) {
    return SystemError("StateSaveLocation {} must be writable by {}", state, UserName(geteuid()));
  }
  ASSIGN_OR_RETURN(opened.commands, CommandSocket::Open(socket_path, owner_only));
  return opened;
}

Status CheckStateFolder(Disk& disk, const std::string& folder,
                        const std::vector<std::string>& databases) {
  struct stat status = {};
  if (stat(folder.c_str(), &status) != 0) return SystemError("cannot examine {}", folder);
  if ((status.st_mode & S_IWOTH) != 0 || (status.st_uid != 0 && status.st_uid != geteuid())) {
    LogWarning("others can write to StateSaveLocation {}; use a folder of SlurmUser's alone",
               folder);
  }
  for (const std::string& database : databases) {
    for (const char* suffix : {"", "-wal", "-shm", "-journal"}) {
      const auto file = disk.Open(database + suffix, Disk::IfMissing::kFail);
      if (!file.ok() && file.error().code != ErrorCode::kNotFound) return file.error();
    }
  }
  return {};
}

}  // namespace drover
