#include "controller/daemon.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <map>
#include <memory>
#include <string>
#include <utility>

#include "base/log.h"
#include "base/random.h"
#include "base/users.h"
#include "config/config_files.h"
#include "controller/controller.h"
#include "daemon/authenticator.h"
#include "daemon/command_socket.h"
#include "daemon/hook_runner.h"
#include "daemon/key_file.h"
#include "daemon/notify.h"
#include "daemon/service_user.h"
#include "wire/locate.h"

namespace drover {
namespace {

constexpr size_t kMaxNodePrograms = 256;

bool ChangesUser(const ClusterConfig& config) { return config.slurm_uid != geteuid(); }

// Notes are logged however terse the log is set to be, short of quiet.
void LogNotes(const ClusterConfig& config) {
  const LogLevel level = config.controller_files.log_level;
  if (level != LogLevel::kQuiet) SetLogLevel(LogLevel::kWarning);
  for (const std::string& note : config.notes) LogWarning("{}", note);
  SetLogLevel(level);
}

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

// The store has `disk` vet its files as it opens them. SQLite would take any.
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

// What is opened before privileges are dropped.
struct Access {
  std::unique_ptr<Authenticator> authenticator;
  std::unique_ptr<Authenticator> server_authenticator;  // If slurmdbd has a munged of its own.
  TcpPort port;
  std::unique_ptr<CommandSocket> commands;
};

Result<Access> OpenAccess(IoLoop& loop, const ClusterConfig& config, const DaemonOptions& options) {
  const bool service = IsStartedAsService(config, options);
  const bool owner_only = options.owner_only || (geteuid() != 0 && !service);
  const std::string& state = config.controller_files.folder;
  Access opened;
  RETURN_IF_ERROR(CheckSlurmUser(config, options));
  if (config.auth.type == AuthConfig::Type::kKey)
    RETURN_IF_ERROR(MakeKeyFile(config.auth.key_file));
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

Status Serve(IoLoop& loop, const ClusterConfig& config, const DaemonOptions& options,
             const OnReady& on_ready) {
  LogNotes(config);
  ASSIGN_OR_RETURN(Access opened, OpenAccess(loop, config, options));
  WarnIfMungeIsDown(config.auth);
  const std::unique_ptr<Disk> disk = OpenRealDisk();
  const std::string history_path = JoinPath(config.controller_files.folder, "history.db");
  const std::string directory_path = JoinPath(config.controller_files.folder, "directory.db");
  const std::string outbox_path = JoinPath(config.controller_files.folder, "outbox.db");
  RETURN_IF_ERROR(CheckStateFolder(*disk, config.controller_files.folder,
                                   {history_path, directory_path, outbox_path}));
  Status outcome;
  // The workers are destroyed first, and their last tasks may still use the controller.
  std::unique_ptr<Controller> controller;
  const std::unique_ptr<Worker> query_worker = StartWorkerThread();
  const std::unique_ptr<Worker> history_worker = StartWorkerThread();
  const std::unique_ptr<Worker> snapshot_worker = StartWorkerThread();
  Controller::Surroundings surroundings{.loop = loop,
                                        .disk = *disk,
                                        .history_path = history_path,
                                        .directory_path = directory_path,
                                        .query_worker = *query_worker,
                                        .history_worker = *history_worker,
                                        .snapshot_worker = *snapshot_worker,
                                        .random_bytes = RandomBytes,
                                        .reload_config =
                                            [&] {
                                              Result<ClusterConfig> fresh =
                                                  LoadDaemonConfig(config.path, options);
                                              if (fresh.ok()) LogNotes(*fresh);
                                              return fresh;
                                            },
                                        .stop =
                                            [&](const Status& why) {
                                              outcome = why;
                                              loop.Stop();
                                            },
                                        .descriptors = DescriptorLimit()};
  const std::unique_ptr<HookRunner> node_hooks = MakeHookRunner(loop, kMaxNodePrograms);
  surroundings.node_hooks = node_hooks.get();
  // By configured port. An earlier one stays open, for the hosts that have not heard of the change.
  std::map<uint16_t, std::unique_ptr<Listener>> ports;
  const auto serve = [&](uint16_t configured, TcpPort port) {
    LogInfo("serving cluster {} on port {}", config.node_settings.cluster_name, port.number);
    ports[configured] = opened.authenticator->Serve(
        std::move(port.socket), [&](std::unique_ptr<Channel> channel, Peer peer) {
          controller->AcceptPeer(std::move(channel), std::move(peer));
        });
  };
  surroundings.host = &loop;
  surroundings.adopt_config = [&](const ClusterConfig& fresh) -> Status {
    RETURN_IF_ERROR(CheckFilesForNodes(fresh));
    if (!ports.contains(fresh.controller_port)) {
      ASSIGN_OR_RETURN(TcpPort port, ListenAsController(fresh, options));
      serve(fresh.controller_port, std::move(port));
    }
    RETURN_IF_ERROR(opened.authenticator->Reload(fresh.auth));
    FollowLogSettings(fresh.controller_files);
    return {};
  };
  surroundings.outbox_path = outbox_path;
  surroundings.port = [&] { return opened.port.number; };
  if (options.local_folder.empty()) {
    surroundings.dial_server = [&](const Endpoint& server) {
      return (opened.server_authenticator ? opened.server_authenticator : opened.authenticator)
          ->Dial(server);
    };
  }
  ASSIGN_OR_RETURN(controller, Controller::Start(config, std::move(surroundings)));

  const std::unique_ptr<CommandSocket> commands = std::move(opened.commands);
  commands->Serve(loop, *opened.authenticator,
                  [&](std::unique_ptr<Channel> channel, Caller caller) {
                    controller->AcceptCommand(std::move(channel), std::move(caller));
                  });
  loop.OnSignal(SIGHUP, [&] {
    const ReloadNotice notice;
    if (const Status reloaded = controller->Reload(); !reloaded.ok()) {
      LogError("keeping the old configuration: {}", reloaded.error().message);
    }
  });
  serve(config.controller_port, std::move(opened.port));
  on_ready();
  loop.Run();
  return outcome;
}

}  // namespace

Status RunControllerDaemon(const ClusterConfig& config, const DaemonOptions& options,
                           const OnReady& on_ready) {
  umask(022);
  RETURN_IF_ERROR(MakeStateFolder(config.controller_files.folder, config.slurm_uid));
  return RunDaemon("slurmctld", config.controller_files, config.slurm_uid, options.owner_only,
                   [&](IoLoop& loop) { return Serve(loop, config, options, on_ready); });
}

}  // namespace drover
