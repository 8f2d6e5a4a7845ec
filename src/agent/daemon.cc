#include "agent/daemon.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <utility>

#include "agent/agent.h"
#include "agent/cgroup_trees.h"
#include "agent/hardware.h"
#include "agent/isolation.h"
#include "agent/node_equipment.h"
#include "agent/node_hooks.h"
#include "agent/supervisor_runner.h"
#include "agent/uplink.h"
#include "base/log.h"
#include "base/random.h"
#include "base/text.h"
#include "base/users.h"
#include "config/config_files.h"
#include "daemon/hook_runner.h"
#include "daemon/notify.h"
#include "wire/locate.h"

namespace drover {
namespace {

std::string ReportedFault(const Result<Isolation>& isolation) {
  if (isolation.ok()) return "";
  LogError("this node will take no job: {}", isolation.error().message);
  return isolation.error().message;
}

class NodeDaemon {
 public:
  NodeDaemon(IoLoop& loop, const ConfigSource& source, const ClusterConfig& config,
             NodeIdentity identity, DaemonFiles files)
      : loop_(loop),
        source_(source),
        identity_(std::move(identity)),
        files_(std::move(files)),
        uplink_(loop, source, config),
        hooks_(MakeHookRunner(loop, 1)) {}

  ~NodeDaemon() {
    if (local_streams_) unlink(StreamSocket().c_str());
  }

  Status Open();

 private:
  const ClusterConfig& config() const { return uplink_.config(); }
  const NodeConfig& node() const { return identity_.node; }
  std::string TmpFolder() const {
    return ExpandNodePath(config().node_settings.tmp_folder, node());
  }

  std::string StreamSocket() const {
    return StreamSocketPath(uplink_.socket_folder(), node().name);
  }

  Status Listen();
  std::unique_ptr<Listener> AcceptStreams(Fd socket);
  void Describe(Register& registration) const;
  void OnWelcome(const Welcome& welcome, bool again);
  void Reload();
  void FollowConfig(const NodeConfig& before, const std::string& tmp_before);
  void CheckDevicesAgain(bool forget_faults);
  void CompareConfig();
  void Complain(std::string_view what, const Error& why);
  void Reboot(const RebootNode& order);

  IoLoop& loop_;
  const ConfigSource& source_;
  NodeIdentity identity_;
  const DaemonFiles files_;
  Uplink uplink_;
  std::unique_ptr<HookRunner> hooks_;
  HeldScope scope_;
  std::unique_ptr<SupervisorRunner> runner_;
  // By configured port. An earlier one stays open, since running steps' streams resume there.
  struct Port {
    std::unique_ptr<Listener> listener;
    std::string address;
    uint16_t number = 0;
  };
  std::map<uint16_t, Port> ports_;
  std::unique_ptr<Listener> local_streams_;
  std::optional<NodeEquipment> equipment_;
  std::optional<NodeHookRunner> site_hooks_;
  std::optional<Agent> agent_;
  Shared<ConfigFiles> controllers_files_;  // Null until the first Welcome.
  Time last_reboot_order_;
};

Status NodeDaemon::Open() {
  RETURN_IF_ERROR(MakeFolders(files_.folder, 0755));
  RETURN_IF_ERROR(uplink_.Open(AgentSocketName(node())));
  ASSIGN_OR_RETURN(DeviceSurvey::Plan plan, PlanSurvey(config(), node(), files_.folder));
  RETURN_IF_ERROR(Listen());
  // Its folder decides who can reach it.
  ASSIGN_OR_RETURN(Fd stream_socket, ListenUnix(StreamSocket(), 0666));
  local_streams_ = AcceptStreams(std::move(stream_socket));
  const Result<Isolation> isolation = PrepareIsolation(config(), node(), scope_);
  ASSIGN_OR_RETURN(runner_, SupervisorRunner::Open(loop_, {.node = node().name,
                                                           .spool_folder = files_.folder,
                                                           .config_path = config().path}));
  AgentInfo info = DescribeHost(TmpFolder(), config().socket_unit);
  info.address = ports_.at(node().port).address;
  info.port = ports_.at(node().port).number;
  info.fault = ReportedFault(isolation);
  equipment_.emplace(
      loop_, *runner_, node(), std::move(plan), isolation,
      AddressOf(node().name, config().topology),
      [this](const std::vector<Device>& devices) { agent_->ReportDevices(devices); });
  info.devices = equipment_->devices();
  loop_.OnSignal(SIGHUP, [this] {
    const ReloadNotice notice;
    Reload();
    CompareConfig();
  });
  site_hooks_.emplace(loop_, node().name, config().path);
  agent_.emplace(
      node().name, std::move(info),
      Agent::Surroundings{
          .loop = loop_,
          .runner = *runner_,
          .dial = uplink_.Dialler(),
          .measure_load =
              [this] {
                NodeLoad load = MeasureLoad();
                load.gpus = equipment_->gpu_loads();
                return load;
              },
          .random_bytes = RandomBytes,
          .quit = [this] { loop_.Stop(); },
          .check_devices =
              [this](const CheckDevices& order) { CheckDevicesAgain(order.forget_faults); },
          .describe = [this](Register& registration) { Describe(registration); },
          .on_welcome = [this](const Welcome& welcome, bool again) { OnWelcome(welcome, again); },
          .reboot = [this](const RebootNode& order) { Reboot(order); },
          .before_dialling =
              [this](std::function<void()> go_on) {
                site_hooks_->CheckHealth(config().hooks.health.program, std::move(go_on));
              },
          .check_health =
              [this](const CheckHealth& order) { site_hooks_->CheckHealth(order.program, [] {}); },
          .on_unkillable =
              [this](const RunKey& run) {
                site_hooks_->TellUnkillable(config().node_settings.hooks.unkillable_program, run);
              }});
  return {};
}

Status NodeDaemon::Listen() {
  if (ports_.contains(node().port)) return {};
  ASSIGN_OR_RETURN(TcpPort port, ListenAsAgent(node(), source_.options()));
  ports_[node().port] = {AcceptStreams(std::move(port.socket)), port.address, port.number};
  return {};
}

std::unique_ptr<Listener> NodeDaemon::AcceptStreams(Fd socket) {
  return Listener::Create(loop_, std::move(socket),
                          [this](Fd stream) { runner_->AcceptStream(std::move(stream)); });
}

void NodeDaemon::Describe(Register& registration) const {
  registration.config_digest = source_.DigestOf(config());
  registration.claims_reboot = identity_.claims_reboot && !registration.has_joined;
  if (identity_.defines_node) registration.definition = node();
  if (!identity_.defines_node && !node().cloud) return;
  registration.hostname =
      identity_.stated_hostname.empty() ? ShortHostName() : identity_.stated_hostname;
  registration.source_address = identity_.stated_address.empty()
                                    ? FindSourceAddress(config(), source_.options())
                                    : identity_.stated_address;
}

// It comes before any order that the new configuration applies to.
void NodeDaemon::OnWelcome(const Welcome& welcome, bool again) {
  if (welcome.files) {
    controllers_files_ = Share(*welcome.files);
  } else if (!again) {
    controllers_files_ = config().files;
  }
  if (welcome.files && source_.is_fetched()) {
    if (const Status stored = source_.Store(*welcome.files); !stored.ok())
      return Complain("keeping the old configuration", stored.error());
  }
  // What `scontrol create` said of the node holds, whatever its agent would say.
  const bool redefined =
      welcome.node && welcome.node->dynamic &&
      (welcome.node->hardware != node().hardware || welcome.node->gres != node().gres);
  if (redefined) {
    identity_.node.hardware = welcome.node->hardware;
    identity_.node.gres = welcome.node->gres;
  }
  if (!again && !welcome.files && !redefined) return;
  Reload();
  CompareConfig();
}

void NodeDaemon::Reload() {
  const NodeConfig before = node();
  const std::string tmp_before = TmpFolder();
  if (const Status read = uplink_.Reload(); !read.ok())
    return Complain("keeping the old configuration", read.error());
  const auto listed = std::ranges::find(config().nodes, node().name, &NodeConfig::name);
  if (listed != config().nodes.end() && !identity_.defines_node) identity_.node = *listed;
  const DaemonFiles files = AgentFiles(config(), node(), source_.options());
  FollowLogSettings(files);
  if (files.folder != files_.folder || files.pid_file != files_.pid_file) {
    Complain("SlurmdSpoolDir and SlurmdPidFile", Fail("they change when slurmd is restarted"));
  }
  CheckDevicesAgain(false);
  FollowConfig(before, tmp_before);
}

// What changes here takes a new registration, so it comes after all complaints.
void NodeDaemon::FollowConfig(const NodeConfig& before, const std::string& tmp_before) {
  if (const Status listening = Listen(); !listening.ok()) {
    Complain("keeping the old port", listening.error());
    identity_.node.port = before.port;
  }
  const Result<Isolation> isolation = PrepareIsolation(config(), node(), scope_);
  equipment_->Isolate(isolation);
  agent_->ReportFault(ReportedFault(isolation));
  if (node().port == before.port && TmpFolder() == tmp_before) return;
  const Port& port = ports_.at(node().port);
  agent_->ReportHost(FindHardware(TmpFolder(), config().socket_unit), port.address, port.number);
}

void NodeDaemon::CheckDevicesAgain(bool forget_faults) {
  if (const Status read = equipment_->Reload(config(), node(), forget_faults); !read.ok())
    Complain("keeping the old list of devices", read.error());
}

void NodeDaemon::CompareConfig() {
  if (!controllers_files_) return;
  std::vector<std::string> lines = DescribeDifferences(*config().files, *controllers_files_);
  if (lines.empty()) return;
  lines.insert(lines.begin(),
               fmt::format("{} differs from the controller's; copy that, or use --conf-server",
                           config().path));
  for (const std::string& line : lines) LogWarning("{}", line);
  agent_->Complain(std::move(lines));
}

void NodeDaemon::Complain(std::string_view what, const Error& why) {
  const std::string text = fmt::format("{}: {}", what, why.message);
  LogError("{}", text);
  agent_->Complain(Split(text, '\n'));
}

// A shell runs it, since sites give it arguments, as in "/sbin/shutdown -r now".
void NodeDaemon::Reboot(const RebootNode& order) {
  if (std::exchange(last_reboot_order_, order.issued) == order.issued) return;
  LogInfo("rebooting on the controller's order, with {}", order.program);
  hooks_->Run({.setting = "RebootProgram",
               .program = "/bin/sh",
               .arguments = {"-c", order.program},
               .environment = {"SLURM_CONF=" + config().path, "SLURMD_NODENAME=" + node().name},
               .time_limit = order.time_limit},
              [this, program = order.program](const HookOutcome& outcome) {
                if (outcome.ok()) return;
                const Hook named{.setting = "RebootProgram", .program = program};
                Complain("cannot reboot", Fail("{}", DescribeFailure(named, outcome)));
              });
}

DaemonFiles RelayFiles(const ClusterConfig& config, const std::string& folder,
                       const DaemonOptions& options) {
  DaemonFiles files = config.agent_files;
  files.pid_file = JoinPath(folder, "sackd.pid");
  files.log_file = options.log_file;
  if (files.log_file.empty() && !options.foreground) files.log_file = JoinPath(folder, "sackd.log");
  if (options.verbose) files.log_level = LogLevel::kDebug;
  return files;
}

}  // namespace

Status RunAgentDaemon(const ConfigSource& source, const ClusterConfig& config,
                      const NodeIdentity& identity, const OnReady& on_ready) {
  const DaemonOptions& options = source.options();
  const DaemonFiles files = AgentFiles(config, identity.node, options);
  return RunDaemon("slurmd", files, geteuid(), options.owner_only, [&](IoLoop& loop) -> Status {
    NodeDaemon daemon(loop, source, config, identity, files);
    RETURN_IF_ERROR(daemon.Open());
    on_ready();
    loop.Run();
    return {};
  });
}

Status RunRelayDaemon(const ConfigSource& source, const ClusterConfig& config,
                      const OnReady& on_ready) {
  const DaemonOptions& options = source.options();
  umask(022);
  ASSIGN_OR_RETURN(const std::string folder,
                   PrepareSocketFolder(config.node_settings.cluster_name, config.socket_folder,
                                       options.owner_only));
  const auto serve = [&](IoLoop& loop) -> Status {
    Uplink uplink(loop, source, config);
    RETURN_IF_ERROR(uplink.Open("sackd.sock"));
    const auto reload = [&](Status status) {
      if (status.ok()) status = uplink.Reload();
      if (!status.ok())
        return LogError("keeping the old configuration: {}", status.error().message);
      FollowLogSettings(RelayFiles(uplink.config(), folder, options));
    };
    loop.OnSignal(SIGHUP, [&] {
      const ReloadNotice notice;
      reload({});
    });
    std::optional<ConfigFollower> follower;
    if (source.is_fetched()) {
      follower.emplace(
          loop, ConfigFollower::Handlers{
                    .dial = uplink.Dialler(),
                    .digest = [&] { return source.DigestOf(uplink.config()); },
                    .on_files = [&](const ConfigFiles& files) { reload(source.Store(files)); }});
    }
    on_ready();
    loop.Run();
    return {};
  };
  return RunDaemon("sackd", RelayFiles(config, folder, options), geteuid(), options.owner_only,
                   serve);
}

}  // namespace drover
