#include "cli/check/host_checks.h"

#include <linux/magic.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/timex.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <optional>

#include "accounting/mysql.h"
#include "agent/node_identity.h"
#include "base/text.h"
#include "base/users.h"
#include "base/wording.h"
#include "cli/check/file_checks.h"
#include "cli/check/node_checks.h"
#include "config/client_config.h"
#include "config/slurm_conf.h"
#include "config/slurmdbd_conf.h"
#include "daemon/authenticator.h"
#include "daemon/key_file.h"
#include "daemon/layout.h"
#include "daemon/own_controller.h"
#include "daemon/pid_file.h"
#include "wire/client.h"
#include "wire/locate.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr Duration kPatience = std::chrono::seconds(5);
// Beyond the first, jobs' times disagree from host to host. Near the second, MUNGE refuses.
constexpr Duration kTolerableSkew = std::chrono::seconds(2);
constexpr Duration kMostSkew = std::chrono::minutes(4);
constexpr uint64_t kLeastFreeMib = 256;

Status Reach(const std::string& host, uint16_t port) {
  ASSIGN_OR_RETURN(const Fd socket, ConnectTcp(host, port));
  pollfd wanted{socket.get(), POLLOUT, 0};
  if (poll(&wanted, 1, static_cast<int>(kPatience.count())) != 1) {
    return Fail("{}:{} does not answer; is a firewall in the way?", host, port);
  }
  int failure = 0;
  socklen_t size = sizeof failure;
  getsockopt(socket.get(), SOL_SOCKET, SO_ERROR, &failure, &size);
  return failure == 0 ? Status() : ErrorFromErrno(failure, fmt::format("{}:{}", host, port));
}

bool IsThisHost(std::string_view name) {
  return name == "localhost" || name == "127.0.0.1" ||
         EqualsIgnoreCase(name.substr(0, name.find('.')), ShortHostName());
}

class HostCheck {
 public:
  HostCheck(ClusterConfig config, Findings& findings)
      : config_(std::move(config)), findings_(findings) {}

  void Run(const std::string& node_name) {
    const Result<NodeIdentity> identity = FindIdentity(config_, {}, {.name = node_name});
    const NodeConfig* node = identity.ok() ? &identity->node : nullptr;
    if (node == nullptr && !node_name.empty())
      return findings_.AddError("role", identity.error().message);
    std::vector<std::string> roles;
    if (is_controller_) roles.push_back(NameControllerRole());
    if (node != nullptr) roles.push_back("node " + node->name);
    if (roles.empty())
      roles.push_back("a login host, since slurm.conf does not name " + ShortHostName());
    Good("role", Join(roles, ", and "));
    const bool has_key = CheckKey();
    if (is_controller_) CheckOwnPort("slurmctld", config_.controller_port, ControllerRuns());
    if (node != nullptr) {
      CheckOwnPort("slurmd", node->port,
                   Runs(AgentFiles(config_, *node, {}).pid_file, AgentSocketName(*node)));
    }
    CheckClock(has_key ? AskControllerForTime() : std::nullopt);
    if (node != nullptr) CheckNode(config_, *node, findings_);
    CheckHooks(node != nullptr);
    CheckDatabase();
  }

 private:
  void Good(std::string_view topic, std::string_view message) {
    findings_.Add(ConfFinding::Kind::kGood, topic, message);
  }

  std::string NameControllerRole() const {
    if (!has_backups_) return "the controller";
    return own_index_ == 0U ? "the primary controller"
                            : fmt::format("backup controller {}", *own_index_);
  }

  // Says whether any can be reached.
  bool ReachOtherControllers() {
    std::vector<std::string> failures;
    size_t tried = 0;
    for (const std::string& address : LeaderAddresses(config_.failover)) {
      if (own_index_ && address == config_.failover.hosts[*own_index_].address) continue;
      ++tried;
      if (const Status open = Reach(address, config_.controller_port); !open.ok())
        failures.push_back(open.error().message);
    }
    const bool any = failures.size() < tried;
    for (const std::string& why : failures) {
      findings_.Add(any || is_controller_ ? ConfFinding::Kind::kNote : ConfFinding::Kind::kError,
                    "ports",
                    fmt::format("cannot reach {} controller: {}", has_backups_ ? "a" : "the", why));
    }
    return any;
  }

  bool CheckKey() {
    if (is_controller_ && !PidFileHolder(config_.controller_files.pid_file) && ControllerRuns() &&
        config_.auth.type == AuthConfig::Type::kMunge && !CheckMunge(config_.auth).ok()) {
      findings_.AddNote("key", "munged does not answer; only `drover up` does without it");
      return true;
    }
    if (config_.auth.type == AuthConfig::Type::kMunge) {
      const Status works = CheckMunge(config_.auth);
      works.ok() ? Good("key", "munged makes and reads credentials")
                 : findings_.AddError("key", works.error().message);
      return works.ok();
    }
    const std::string& path = config_.auth.key_file;
    const Result<std::string> key = ReadKeyFile(path, config_.slurm_uid);
    if (key.ok()) {
      Good("key", fmt::format("{} is private, and of a good length", path));
    } else if (is_controller_ && own_index_.value_or(0) == 0 && access(path.c_str(), F_OK) != 0 &&
               errno == ENOENT) {
      findings_.AddNote("key",
                        fmt::format("slurmctld will make {}; copy it to the other hosts", path));
    } else if (geteuid() != 0 && access(path.c_str(), R_OK) != 0 && errno == EACCES) {
      findings_.AddNote("key", fmt::format("only root can check {}", path));
    } else {
      findings_.AddError("key", key.error().message);
      return false;
    }
    return true;
  }

  // `drover up` keeps pid files in a folder of its own, which slurm.conf does not name.
  bool Runs(const std::string& pid_file, std::string_view socket) const {
    if (PidFileHolder(pid_file)) return true;
    const Result<ClientConfig> client = LoadClientConfig(config_.path);
    return client.ok() && ConnectUnix(JoinPath(FindSocketFolder(*client), socket)).ok();
  }

  bool ControllerRuns() const { return Runs(config_.controller_files.pid_file, kControllerSocket); }

  void CheckOwnPort(std::string_view daemon, uint16_t port, bool runs) {
    if (runs) return Good("ports", fmt::format("{} is running", daemon));
    if (const Result<Fd> socket = ListenTcp("", port); !socket.ok()) {
      return findings_.AddError(
          "ports", fmt::format("{} could not start: {}; is Slurm's still running?", daemon,
                               socket.error().message));
    }
    Good("ports", fmt::format("{} is not running, and its port {} is free", daemon, port));
  }

  std::string NameLeader(Client& client) const {
    if (!has_backups_) return config_.controller_host;
    const Result<ControllerState> leader = client.Call(PingController());
    if (!leader.ok() || leader->index >= config_.failover.hosts.size()) return "the leader";
    return config_.failover.hosts[leader->index].name + " leads, and";
  }

  // Where slurm.conf names none, it may be one of `drover up`'s.
  void AdoptStateFolder(Client& client) {
    const Result<ClusterConfig> stated = LoadClusterConfig(config_.path);
    if (!stated.ok() || !stated->controller_files.folder.empty()) return;
    const Result<ClusterInfo> info = client.Call(GetClusterInfo{true});
    if (!info.ok()) return;
    const auto used = std::ranges::find(info->settings, "StateSaveLocation", &ShownSetting::name);
    if (used != info->settings.end() && used->value.starts_with('/'))
      config_.controller_files.folder = used->value;
  }

  // A whole request, so it also shows that both hosts have the same key.
  std::optional<Duration> AskControllerForTime() {
    if (is_controller_ && !ControllerRuns()) return std::nullopt;
    if (is_controller_ && has_backups_) ReachOtherControllers();
    if (!is_controller_ && !ReachOtherControllers()) return std::nullopt;
    const Result<ClientConfig> client_config = LoadClientConfig(config_.path);
    if (!client_config.ok()) return std::nullopt;
    Client client(*client_config);
    client.SetPatience(kPatience);
    const Time before = WallClockNow();
    const Result<JobRows> answer = client.Call(ListJobs{.filter = {.users = {UINT32_MAX}}});
    if (answer.ok()) {
      const Time now = WallClockNow();
      Good("controller", NameLeader(client) + " answers this host");
      if (is_controller_) AdoptStateFolder(client);
      return answer->now < before ? before - answer->now : std::max(answer->now - now, Duration());
    }
    // With a key file, commands get through only once a daemon runs on this host.
    const bool expected = config_.auth.type != AuthConfig::Type::kMunge &&
                          answer.error().code == ErrorCode::kUnreachable;
    findings_.Add(expected ? ConfFinding::Kind::kNote : ConfFinding::Kind::kError, "controller",
                  Join(Split(answer.error().message, '\n'), "; "));
    return std::nullopt;
  }

  void CheckClock(std::optional<Duration> skew) {
    if (skew > kTolerableSkew) {
      findings_.Add(skew > kMostSkew ? ConfFinding::Kind::kError : ConfFinding::Kind::kNote,
                    "clock",
                    fmt::format("it is {} from the controller's; run chrony or systemd-timesyncd",
                                Spoken(*skew)));
    } else if (skew && !is_controller_) {
      Good("clock", "it agrees with the controller's");
    } else if (timex clock = {}; adjtimex(&clock) == TIME_ERROR) {
      findings_.AddNote("clock", "nothing keeps it right; run chrony or systemd-timesyncd");
    } else {
      Good("clock", "it is kept right");
    }
  }

  void CheckHooks(bool is_node) {
    const auto need = [&](std::string_view setting, const std::vector<std::string>& programs) {
      for (const std::string& program : programs) {
        const bool pattern = program.find_first_of("*?[") != std::string::npos;
        if (program.empty() || pattern || access(program.c_str(), X_OK) == 0) continue;
        findings_.AddError("hooks", SystemError("{} cannot be run: {}", setting, program).message);
      }
    };
    const NodeHooks& on_nodes = config_.node_settings.hooks;
    const ControllerHooks& central = config_.hooks;
    if (is_node) {
      need("Prolog", on_nodes.prologs);
      need("Epilog", on_nodes.epilogs);
      need("TaskProlog", {on_nodes.task_prolog});
      need("TaskEpilog", {on_nodes.task_epilog});
      need("HealthCheckProgram", {central.health.program});
      need("UnkillableStepProgram", {on_nodes.unkillable_program});
    }
    if (!is_controller_) return;
    need("PrologSlurmctld", central.prologs);
    need("EpilogSlurmctld", central.epilogs);
    need("SlurmctldPrimaryOnProg", {config_.failover.primary_on_program});
    need("SlurmctldPrimaryOffProg", {config_.failover.primary_off_program});
    need("MailProg", {central.mail_program});
    if (central.completion_log == CompletionLog::kScript)
      need("JobCompLoc", {central.completion_place});
    const std::string script = JoinPath(ParentFolder(config_.path), "job_submit.lua");
    if (std::ranges::count(central.submit_plugins, SubmitPlugin::kLua) != 0 &&
        access(script.c_str(), R_OK) != 0) {
      findings_.AddError("hooks",
                         SystemError("no job could be submitted without {}", script).message);
    }
  }

  void CheckStateFolder() {
    std::string folder = config_.controller_files.folder;
    struct statvfs disk = {};
    while (statvfs(folder.c_str(), &disk) != 0 && folder != "/") folder = ParentFolder(folder);
    const uint64_t free_mib = uint64_t{disk.f_bavail} * disk.f_frsize >> 20;
    const std::string& name = config_.controller_files.folder;
    if ((disk.f_flag & ST_RDONLY) != 0 || free_mib == 0) {
      return findings_.AddError("database",
                                fmt::format("the disk of {} is full or read-only", name));
    }
    findings_.Add(
        free_mib < kLeastFreeMib ? ConfFinding::Kind::kNote : ConfFinding::Kind::kGood, "database",
        fmt::format("the state is kept in {}, which has {} MiB free", name, Grouped(free_mib)));
  }

  // Only a note, since this host may be the one that exports the folder.
  void CheckSharedFolder() {
    const std::string& folder = config_.controller_files.folder;
    struct statfs disk = {};
    const bool local = statfs(folder.c_str(), &disk) == 0 &&
                       (disk.f_type == EXT4_SUPER_MAGIC || disk.f_type == XFS_SUPER_MAGIC ||
                        disk.f_type == BTRFS_SUPER_MAGIC || disk.f_type == TMPFS_MAGIC);
    if (!local) return;
    findings_.AddNote("database",
                      fmt::format("{} is on a disk of this host's own, but all controllers must "
                                  "share it; mount one folder on each, or set DroverEtcdEndpoints",
                                  folder));
  }

  // Sites copy slurmdbd.conf to hosts that don't use it.
  void CheckDatabaseServer() {
    const Result<std::string> path = FindServerConfigFile();
    const Result<ServerConfig> server = path.ok() ? LoadServerConfig(*path) : path.error();
    if (!server.ok() || !(server->host.empty() || IsThisHost(server->host))) return;
    if (!server->storage.file.empty()) return;
    const Status open = ProbeMysql(server->storage);
    open.ok() ? Good("database",
                     fmt::format("the server on {} takes slurmdbd's login", server->storage.host))
              : findings_.AddError("database", open.error().message);
  }

  void CheckDatabase() {
    if (is_controller_) CheckStateFolder();
    if (is_controller_ && has_backups_ && !config_.etcd) CheckSharedFolder();
    CheckDatabaseServer();
    const AccountingConfig& accounting = config_.accounting;
    if (!accounting.uses_server || !is_controller_) return;
    const Status open = Reach(accounting.host, accounting.port);
    open.ok() ? Good("database",
                     fmt::format("slurmdbd listens at {}:{}", accounting.host, accounting.port))
              : findings_.AddError("database", "cannot reach slurmdbd: " + open.error().message);
  }

  ClusterConfig config_;
  Findings& findings_;
  const bool has_backups_ = config_.failover.hosts.size() > 1;
  const std::optional<uint32_t> own_index_ =
      has_backups_ ? FindOwnController(config_.failover) : std::nullopt;
  const bool is_controller_ =
      FindOwnController(config_.failover) || (!has_backups_ && IsThisHost(config_.controller_host));
};

}  // namespace

void CheckHost(const std::string& node, Findings& of_files, Findings& of_host) {
  const Result<std::string> path = FindConfigFile();
  if (!path.ok()) return of_host.AddError("configuration", path.error().message);
  CheckSite(*path, of_files);
  Result<ClusterConfig> config = LoadDaemonConfig(*path, {});
  if (!config.ok())
    return of_host.AddNote("configuration", "the host is checked once it has no error");
  HostCheck(*std::move(config), of_host).Run(node);
}

}  // namespace drover
