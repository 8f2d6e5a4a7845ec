#include "agent/daemon.h"

#include <sys/stat.h>
#include <unistd.h>

#include <csignal>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "agent/agent.h"
#include "agent/cgroup_trees.h"
#include "agent/hardware.h"
#include "agent/isolation.h"
#include "agent/node_equipment.h"
#include "agent/supervisor_runner.h"
#include "base/log.h"
#include "base/random.h"
#include "daemon/authenticator.h"
#include "daemon/command_socket.h"
#include "daemon/notify.h"
#include "daemon/relay.h"
#include "wire/locate.h"

namespace drover {
namespace {

// The way from this host to the controller, which the host's commands take too.
class Uplink {
 public:
  Uplink(IoLoop& loop, ClusterConfig config, const DaemonOptions& options)
      : loop_(loop), config_(std::move(config)), options_(options), relay_(Dialler()) {}

  Status Open(const std::string& socket_name) {
    const bool owner_only = options_.owner_only || geteuid() != 0;
    ASSIGN_OR_RETURN(authenticator_, Authenticator::Open(loop_, config_.auth));
    WarnIfMungeIsDown(config_.auth);
    ASSIGN_OR_RETURN(
        const std::string folder,
        PrepareSocketFolder(config_.node_settings.cluster_name, config_.socket_folder, owner_only));
    ASSIGN_OR_RETURN(commands_, CommandSocket::Open(JoinPath(folder, socket_name), owner_only));
    commands_->Serve(loop_, *authenticator_,
                     [this](std::unique_ptr<Channel> channel, Caller caller) {
                       relay_.AcceptCommand(std::move(channel), std::move(caller));
                     });
    return {};
  }

  DialController Dialler() {
    return [this]() -> Result<std::unique_ptr<Channel>> {
      ASSIGN_OR_RETURN(const Endpoint controller, FindController(config_, options_));
      return authenticator_->Dial(controller);
    };
  }

  // Takes up a new key, controller's address or log level. The controller sends all else.
  void Reload() {
    if (const Status reloaded = TryReload(); !reloaded.ok()) {
      LogError("keeping the old configuration: {}", reloaded.error().message);
    }
  }

 private:
  Status TryReload() {
    ASSIGN_OR_RETURN(ClusterConfig fresh, LoadDaemonConfig(config_.path, options_));
    RETURN_IF_ERROR(authenticator_->Reload(fresh.auth));
    config_ = std::move(fresh);
    DaemonFiles log = config_.agent_files;
    log.log_file.clear();
    if (options_.verbose) log.log_level = LogLevel::kDebug;
    FollowLogSettings(log);
    LogInfo("read {} again", config_.path);
    return {};
  }

  IoLoop& loop_;
  ClusterConfig config_;
  const DaemonOptions& options_;
  std::unique_ptr<Authenticator> authenticator_;
  Relay relay_;
  std::unique_ptr<CommandSocket> commands_;
};

std::string ReportedFault(const Result<Isolation>& isolation) {
  if (isolation.ok()) return "";
  LogError("this node will take no job: {}", isolation.error().message);
  return isolation.error().message;
}

}  // namespace

Status RunAgentDaemon(const ClusterConfig& config, const NodeConfig& node,
                      const DaemonOptions& options, const OnReady& on_ready) {
  const DaemonFiles files = AgentFiles(config, node, options);
  return RunDaemon("slurmd", files, geteuid(), options.owner_only, [&](IoLoop& loop) -> Status {
    RETURN_IF_ERROR(MakeFolders(files.folder, 0755));
    Uplink uplink(loop, config, options);
    RETURN_IF_ERROR(uplink.Open(AgentSocketName(node)));
    ASSIGN_OR_RETURN(DeviceSurvey::Plan plan, PlanSurvey(config, node, files.folder));
    ASSIGN_OR_RETURN(TcpPort port, ListenAsAgent(node, options));
    HeldScope scope;
    const Result<Isolation> isolation = PrepareIsolation(config, node, scope);
    ASSIGN_OR_RETURN(
        const std::unique_ptr<SupervisorRunner> runner,
        SupervisorRunner::Open(
            loop, {.node = node.name, .spool_folder = files.folder, .config_path = config.path}));
    const auto streams = Listener::Create(
        loop, std::move(port.socket), [&](Fd socket) { runner->AcceptStream(std::move(socket)); });
    AgentInfo info = DescribeHost(ExpandNodePath(config.node_settings.tmp_folder, node));
    info.address = port.address;
    info.port = port.number;
    info.fault = ReportedFault(isolation);
    std::optional<Agent> agent;
    NodeEquipment equipment(
        loop, *runner, node, std::move(plan), isolation, AddressOf(node.name, config.topology),
        [&](const std::vector<Device>& devices) { agent->ReportDevices(devices); });
    info.devices = equipment.devices();
    const auto check_devices = [&](const CheckDevices& order) {
      equipment.Reload(LoadDaemonConfig(config.path, options), order.forget_faults);
    };
    const auto check_isolation = [&] {
      const Result<ClusterConfig> read = LoadDaemonConfig(config.path, options);
      if (!read.ok()) return LogError("keeping the old isolation: {}", read.error().message);
      const Result<Isolation> fresh = PrepareIsolation(*read, node, scope);
      equipment.Isolate(fresh);
      if (agent->ReportFault(ReportedFault(fresh))) check_devices({});
    };
    loop.OnSignal(SIGHUP, [&] {
      const ReloadNotice notice;
      uplink.Reload();
      check_isolation();
      check_devices({});
    });
    agent.emplace(node.name, std::move(info),
                  Agent::Surroundings{.loop = loop,
                                      .runner = *runner,
                                      .dial = uplink.Dialler(),
                                      .measure_load = MeasureLoad,
                                      .random_bytes = RandomBytes,
                                      .quit = [&] { loop.Stop(); },
                                      .check_devices = check_devices,
                                      .reconfigured = check_isolation});
    on_ready();
    loop.Run();
    return {};
  });
}

Status RunRelayDaemon(const ClusterConfig& config, const DaemonOptions& options,
                      const OnReady& on_ready) {
  umask(022);
  ASSIGN_OR_RETURN(const std::string folder,
                   PrepareSocketFolder(config.node_settings.cluster_name, config.socket_folder,
                                       options.owner_only));
  DaemonFiles files{.pid_file = JoinPath(folder, "sackd.pid"),
                    .log_file = options.log_file,
                    .log_level = options.verbose ? LogLevel::kDebug : config.agent_files.log_level,
                    .syslog_level = config.agent_files.syslog_level,
                    .log_time_format = config.agent_files.log_time_format};
  if (files.log_file.empty() && !options.foreground) files.log_file = JoinPath(folder, "sackd.log");
  return RunDaemon("sackd", files, geteuid(), options.owner_only, [&](IoLoop& loop) -> Status {
    Uplink uplink(loop, config, options);
    RETURN_IF_ERROR(uplink.Open("sackd.sock"));
    loop.OnSignal(SIGHUP, [&] {
      const ReloadNotice notice;
      uplink.Reload();
    });
    on_ready();
    loop.Run();
    return {};
  });
}

}  // namespace drover
