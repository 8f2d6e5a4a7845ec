#include "controller/daemon.h"

#include <sys/stat.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "base/log.h"
#include "base/paths.h"
#include "base/random.h"
#include "base/text.h"
#include "base/users.h"
#include "config/config_files.h"
#include "controller/access.h"
#include "controller/etcd_leadership.h"
#include "controller/folder_leadership.h"
#include "controller/recovery.h"
#include "controller/seat.h"
#include "controller/term_loop.h"
#include "daemon/hook_runner.h"
#include "daemon/notify.h"
#include "daemon/own_controller.h"
#include "daemon/service_user.h"
#include "store/store.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr size_t kMaxNodePrograms = 256;
// The next change of role waits behind it.
constexpr Duration kRoleProgramLimit = std::chrono::minutes(1);

// Notes are logged however terse the log is set to be, short of quiet.
void LogNotes(const ClusterConfig& config) {
  const LogLevel level = config.controller_files.log_level;
  if (level != LogLevel::kQuiet) SetLogLevel(LogLevel::kWarning);
  for (const std::string& note : config.notes) LogWarning("{}", note);
  SetLogLevel(level);
}

bool MayBeThisHost(const ControllerHost& host) {
  const Result<std::string> address = ResolveAddress(host.address);
  return !address.ok() || address->starts_with("127.");
}

// Sites name a lone controller by an alias, and `drover up` by anything, so it is refused only
// where its address is another host's. It would answer commands there from an empty queue.
Result<uint32_t> FindOwnIndex(const ClusterConfig& config, const DaemonOptions& options) {
  const bool alone = config.failover.hosts.size() == 1;
  if (config.failover.hosts.empty() || (alone && !options.local_folder.empty())) return 0;
  if (const std::optional<uint32_t> index = FindOwnController(config.failover)) return *index;
  if (alone && MayBeThisHost(config.failover.hosts.front())) return 0;
  std::vector<std::string> names;
  names.reserve(config.failover.hosts.size());
  for (const ControllerHost& host : config.failover.hosts) names.push_back(host.name);
  return Fail(
      "This host ({}) is not a valid controller: by name or address, it is not one of {}; start "
      "slurmctld there, or add a SlurmctldHost line",
      ShortHostName(), Join(names, ", "));
}

// A Controller with its threads.
class ThreadedTerm final : public Seat::Term {
 public:
  explicit ThreadedTerm(IoLoop& loop)
      : loop_(loop), node_hooks_(MakeHookRunner(loop_, kMaxNodePrograms)) {}
  ~ThreadedTerm() override { loop_.End(); }

  Controller::Surroundings Surround(Disk& disk) {
    Controller::Surroundings surroundings{.loop = loop_,
                                          .disk = disk,
                                          .query_worker = *query_worker_,
                                          .history_worker = *history_worker_,
                                          .snapshot_worker = *snapshot_worker_};
    surroundings.node_hooks = node_hooks_.get();
    surroundings.host = &loop_;
    return surroundings;
  }

  Status Start(const ClusterConfig& config, Controller::Surroundings surroundings) {
    ASSIGN_OR_RETURN(controller_, Controller::Start(config, std::move(surroundings)));
    return {};
  }

  Controller& controller() override { return *controller_; }

 private:
  TermLoop loop_;
  const std::unique_ptr<HookRunner> node_hooks_;
  // The workers are destroyed first, and their last tasks may still use the controller.
  std::unique_ptr<Controller> controller_;
  const std::unique_ptr<Worker> query_worker_ = StartWorkerThread();
  const std::unique_ptr<Worker> history_worker_ = StartWorkerThread();
  const std::unique_ptr<Worker> snapshot_worker_ = StartWorkerThread();
};

class ControllerDaemon {
 public:
  ControllerDaemon(IoLoop& loop, ClusterConfig config, const DaemonOptions& options, uint32_t index)
      : loop_(loop), config_(std::move(config)), options_(options), index_(index) {}

  Status Run(const OnReady& on_ready);

 private:
  std::string StatePath(std::string_view name) const {
    return JoinPath(config_.controller_files.folder, name);
  }

  Status OpenLeadership();
  Status TakeSeat();
  bool WouldFound() const;
  Result<std::unique_ptr<Seat::Term>> BeginTerm();
  Status Adopt(const ClusterConfig& fresh);
  void Serve(uint16_t configured, TcpPort port);
  void RunRoleProgram(HookRunner& runner, bool leads);
  [[noreturn]] void Abandon(const Error& why);

  IoLoop& loop_;
  ClusterConfig config_;
  const DaemonOptions& options_;
  const uint32_t index_;
  const std::unique_ptr<Disk> disk_ = OpenRealDisk();
  const std::unique_ptr<HookRunner> role_programs_ = MakeHookRunner(loop_, 1);
  ControllerAccess access_;
  std::unique_ptr<Leadership> leadership_;
  std::optional<Seat> seat_;
  // By configured port. An earlier one stays open, for the hosts that have not heard of the change.
  std::map<uint16_t, std::unique_ptr<Listener>> ports_;
  Status outcome_;
};

Status ControllerDaemon::Run(const OnReady& on_ready) {
  LogNotes(config_);
  ASSIGN_OR_RETURN(access_, OpenAccess(loop_, config_, options_));
  WarnIfMungeIsDown(config_.auth);
  RETURN_IF_ERROR(CheckStateFolder(
      *disk_, config_.controller_files.folder,
      {StatePath("history.db"), StatePath("directory.db"), StatePath("outbox.db")}));
  RETURN_IF_ERROR(OpenLeadership());
  RETURN_IF_ERROR(TakeSeat());
  access_.commands->Serve(loop_, *access_.authenticator,
                          [this](std::unique_ptr<Channel> channel, Caller caller) {
                            seat_->AcceptCommand(std::move(channel), std::move(caller));
                          });
  loop_.OnSignal(SIGHUP, [this] {
    const ReloadNotice notice;
    if (const Status reloaded = seat_->Reload(); !reloaded.ok()) {
      LogError("keeping the old configuration: {}", reloaded.error().message);
    }
  });
  Serve(config_.controller_port, std::move(access_.port));
  on_ready();
  loop_.Run();
  // systemd stops a paused process with SIGTERM and SIGCONT, so no turn may have found it deposed.
  if (seat_->state().leads && leadership_ && leadership_->shares_files()) seat_->Holds();
  access_.commands.reset();
  if (seat_->state().leads) RunRoleProgram(*MakeHookRunner(loop_, 1), false);
  return outcome_;
}

Status ControllerDaemon::OpenLeadership() {
  if (config_.etcd) {
    const bool has_server = options_.local_folder.empty() || options_.federated;
    ASSIGN_OR_RETURN(leadership_, OpenEtcdLeadership(loop_, config_, index_, has_server));
  } else if (config_.failover.hosts.size() > 1) {
    leadership_ = MakeFolderLeadership(loop_, *disk_, config_, index_);
  }
  return {};
}

Status ControllerDaemon::TakeSeat() {
  seat_.emplace(Seat::Surroundings{
      .loop = loop_,
      .config = config_,
      .index = index_,
      .leadership = leadership_.get(),
      .dial = [this](const Endpoint& other) { return access_.authenticator->Dial(other); },
      .begin_term = [this] { return BeginTerm(); },
      .reload = [this]() -> Status {
        ASSIGN_OR_RETURN(const ClusterConfig fresh, LoadDaemonConfig(config_.path, options_));
        RETURN_IF_ERROR(CheckChangeWithoutRestart(config_, fresh));
        return Adopt(fresh);
      },
      .on_change = [this](bool leads) { RunRoleProgram(*role_programs_, leads); },
      .stop =
          [this](const Status& why) {
            outcome_ = why;
            loop_.Stop();
          },
      .abandon = [this](const Error& why) { Abandon(why); },
      .would_found = [this] { return WouldFound(); }});
  return seat_->Take();
}

// A backup never does. The lease reports a folder that can't be read.
bool ControllerDaemon::WouldFound() const {
  if (index_ != 0) return false;
  // The replica leaves this mark as soon as it finds a state in etcd, campaign or not.
  if (config_.etcd) return !disk_->Has(StatePath(kEtcdMarkFile));
  const Result<bool> has_log = HoldsStore(*disk_, config_.controller_files.folder);
  return has_log.ok() && !*has_log;
}

Result<std::unique_ptr<Seat::Term>> ControllerDaemon::BeginTerm() {
  auto term = std::make_unique<ThreadedTerm>(loop_);
  Controller::Surroundings surroundings = term->Surround(*disk_);
  surroundings.history_path = StatePath("history.db");
  surroundings.directory_path = StatePath("directory.db");
  surroundings.outbox_path = StatePath("outbox.db");
  surroundings.random_bytes = RandomBytes;
  surroundings.descriptors = DescriptorLimit();
  surroundings.office = &*seat_;
  surroundings.stop = [this](const Status& why) { seat_->OnStop(why); };
  surroundings.reload_config = [this] {
    Result<ClusterConfig> fresh = LoadDaemonConfig(config_.path, options_);
    if (fresh.ok()) LogNotes(*fresh);
    return fresh;
  };
  surroundings.adopt_config = [this](const ClusterConfig& fresh) { return Adopt(fresh); };
  surroundings.port = [this] { return access_.port.number; };
  surroundings.dial_sibling = [this](const Endpoint& sibling) {
    return access_.authenticator->Dial(sibling);
  };
  if (options_.local_folder.empty() || options_.federated) {
    surroundings.dial_server = [this](const Endpoint& server) {
      return (access_.server_authenticator ? access_.server_authenticator : access_.authenticator)
          ->Dial(server);
    };
  }
  if (leadership_) leadership_->Equip(surroundings);
  RETURN_IF_ERROR(term->Start(config_, std::move(surroundings)));
  return std::unique_ptr<Seat::Term>(std::move(term));
}

Status ControllerDaemon::Adopt(const ClusterConfig& fresh) {
  RETURN_IF_ERROR(CheckFilesForNodes(fresh));
  if (leadership_) RETURN_IF_ERROR(leadership_->Reconfigure(fresh));
  if (!ports_.contains(fresh.controller_port)) {
    ASSIGN_OR_RETURN(TcpPort port, ListenAsController(fresh, options_));
    Serve(fresh.controller_port, std::move(port));
  }
  // Root's `drover up` may have made the key in a folder that is closed to SlurmUser.
  const bool key_is_hidden = !options_.local_folder.empty() &&
                             fresh.auth.key_file == JoinPath(options_.local_folder, "drover.key") &&
                             !Exists(fresh.auth.key_file);
  if (!key_is_hidden) RETURN_IF_ERROR(access_.authenticator->Reload(fresh.auth));
  FollowLogSettings(fresh.controller_files);
  config_ = fresh;
  seat_->OnReloaded();
  return {};
}

void ControllerDaemon::Serve(uint16_t configured, TcpPort port) {
  LogInfo("serving cluster {} on port {}", config_.node_settings.cluster_name, port.number);
  ports_[configured] = access_.authenticator->Serve(
      std::move(port.socket), [this](std::unique_ptr<Channel> channel, Peer peer) {
        seat_->AcceptPeer(std::move(channel), std::move(peer));
      });
}

// It goes on after `runner` and this process have ended.
void ControllerDaemon::RunRoleProgram(HookRunner& runner, bool leads) {
  const FailoverConfig& failover = config_.failover;
  const std::string& program = leads ? failover.primary_on_program : failover.primary_off_program;
  if (program.empty()) return;
  runner.Run({.setting = leads ? "SlurmctldPrimaryOnProg" : "SlurmctldPrimaryOffProg",
              .program = program,
              .environment = {"SLURM_CONF=" + config_.path},
              .time_limit = kRoleProgramLimit});
}

void ControllerDaemon::Abandon(const Error& why) {
  LogError("{}; ending at once, so as to write no more there", why.message);
  RunRoleProgram(*MakeHookRunner(loop_, 1), false);
  _exit(1);
}

}  // namespace

Status RunControllerDaemon(const ClusterConfig& config, const DaemonOptions& options,
                           const OnReady& on_ready) {
  umask(022);
  ASSIGN_OR_RETURN(const uint32_t index, FindOwnIndex(config, options));
  RETURN_IF_ERROR(MakeStateFolder(config.controller_files.folder, config.slurm_uid));
  return RunDaemon(
      "slurmctld", config.controller_files, config.slurm_uid, options.owner_only,
      [&](IoLoop& loop) { return ControllerDaemon(loop, config, options, index).Run(on_ready); });
}

}  // namespace drover
