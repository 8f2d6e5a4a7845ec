// The command lines of slurmctld, slurmd and sackd.
#include <sys/resource.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/daemon.h"
#include "agent/hardware.h"
#include "agent/node_equipment.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/drover/commands.h"
#include "config/client_config.h"
#include "controller/daemon.h"
#include "core/node_devices.h"
#include "daemon/notify.h"

namespace drover {
namespace {

struct Settings {
  DaemonOptions daemon;
  std::string config_path;
  std::string node;
  std::optional<int> nice;
  bool print_hardware = false;
  bool print_devices = false;
};

using Row = Option<Settings>;
using Text = std::string_view;

constexpr Row kForeground = {{"foreground", 'D', "", "Stay in the foreground, and log there too"},
                             [](Settings& s, Text) -> Status {
                               s.daemon.foreground = true;
                               return {};
                             }};
constexpr Row kConfigFile = {{"config", 'f', "FILE", "Read this slurm.conf"},
                             [](Settings& s, Text value) -> Status {
                               s.config_path = value;
                               return {};
                             }};
constexpr Row kLogFile = {{"log-file", 'L', "FILE", "Log to this file"},
                          [](Settings& s, Text value) -> Status {
                            ASSIGN_OR_RETURN(s.daemon.log_file, AbsolutePath(std::string(value)));
                            return {};
                          }};
constexpr Row kVerbose = {{"verbose", 'v', "", "Log in detail"}, [](Settings& s, Text) -> Status {
                            s.daemon.verbose = true;
                            return {};
                          }};
constexpr Row kNice = {{"nice", 'n', "N", "Run at this nice value"},
                       [](Settings& s, Text value) -> Status {
                         ASSIGN_OR_RETURN(const int64_t nice, ParseSigned(value, -20, 19));
                         s.nice = static_cast<int>(nice);
                         return {};
                       }};

constexpr Row Harmless(Text name, char letter, Text why) {
  return {{name, letter, "", why, "", Support::kHarmless}};
}

constexpr Row Refused(Text name, char letter, Text value, Text why) {
  return {{name, letter, value, why, "", Support::kRefused}};
}

constexpr Row kWorkingFolder = Harmless("chdir", 's', "Nothing is written to the working folder");
constexpr Row kSystemd = {{"systemd", 0, "", "As -D, for a systemd service of Type=notify"},
                          kForeground.apply};
constexpr Row kConfServer = Refused("conf-server", 0, "HOST", "each host needs its own slurm.conf");
constexpr Text kNoDynamicNodes = "every node must have a NodeName line";

constexpr Row kControllerOptions[] = {
    kForeground,
    kConfigFile,
    kLogFile,
    kNice,
    kVerbose,
    kWorkingFolder,
    Harmless("background", 'd', "It goes to the background unless -D is given"),
    Harmless("recover", 'r', "Jobs and the states of nodes are always recovered"),
    Refused("recover-all", 'R', "", "partitions are always as slurm.conf has them"),
    Refused("clear", 'c', "", "to start afresh, move StateSaveLocation's files away"),
    Refused("ignore-state-errors", 'i', "", "a damaged state is never passed over"),
    kSystemd,
};

constexpr Row kAgentOptions[] = {
    kForeground,
    kConfigFile,
    {{"node-name", 'N', "NAME", "Be this node, not the one that has this host's name"},
     [](Settings& s, Text value) -> Status {
       s.node = value;
       return {};
     }},
    {{"print-hardware", 'C', "", "Print this host's NodeName line, and exit"},
     [](Settings& s, Text) -> Status {
       s.print_hardware = true;
       return {};
     }},
    {{"print-gres", 'G', "", "Print the devices that the agent would find, and exit"},
     [](Settings& s, Text) -> Status {
       s.print_devices = s.daemon.foreground = true;
       return {};
     }},
    kLogFile,
    kNice,
    kVerbose,
    kWorkingFolder,
    Harmless("clear-locks", 'c', "No lock outlives an agent"),
    Refused("rebooted", 'b', "", "a reboot is noticed without it"),
    Refused("stepd", 'd', "FILE", "the supervisor is always drover-step, beside this program"),
    Refused("mlock", 'M', "", "the agent's memory cannot be locked"),
    Refused("dynamic", 'Z', "", kNoDynamicNodes),
    Refused("dynamic-future", 'F', "[FEATURE]", kNoDynamicNodes),
    Refused("conf", 0, "SETTINGS", kNoDynamicNodes),
    kConfServer,
    kSystemd,
};

constexpr Row kRelayOptions[] = {kForeground, kConfigFile, kLogFile,
                                 kVerbose,    kConfServer, kSystemd};

Result<Settings> ReadSettings(const Command& command, std::span<const Row> table,
                              const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(const Arguments operands,
                   ReadOptions(command, table, arguments, Operands::kMixWithOptions, settings));
  if (!operands.empty()) {
    return Fail(ErrorCode::kUsage, "unexpected argument {}", Quoted(operands.front()));
  }
  return settings;
}

Status Start(const Command& command, Settings settings,
             const std::function<Status(const ClusterConfig&, const OnReady&)>& run) {
  if (settings.config_path.empty()) {
    ASSIGN_OR_RETURN(settings.config_path, FindConfigFile());
  }
  ASSIGN_OR_RETURN(const ClusterConfig config,
                   LoadDaemonConfig(settings.config_path, settings.daemon));
  if (settings.nice && setpriority(PRIO_PROCESS, 0, *settings.nice) != 0) {
    return SystemError("cannot take the nice value {}", *settings.nice);
  }
  if (settings.daemon.foreground) return run(config, NotifyReady);
  ASSIGN_OR_RETURN(StartingDaemon daemon,
                   StartingDaemon::Detach(std::string(command.name), [&](const OnReady& ready) {
                     return run(config, ready);
                   }));
  return daemon.AwaitReady();
}

Result<NodeConfig> FindOwnNode(const ClusterConfig& config, const std::string& name) {
  if (!name.empty()) {
    for (const NodeConfig& node : config.nodes) {
      if (node.name == name) return node;
    }
    return Fail("{} has no node {}; add a NodeName line for it", config.path, Quoted(name));
  }
  const std::string own_name = ShortHostName();
  for (const Text host : {Text(own_name), Text("localhost")}) {
    for (const NodeConfig& node : config.nodes) {
      if (node.hostname.substr(0, node.hostname.find('.')) == host || node.name == host)
        return node;
    }
  }
  return Fail("{} has no node on host {}; add a NodeName line for it, or name a node with -N",
              config.path, own_name);
}

void PrintHardware() {
  const AgentInfo host = DescribeHost("/tmp");
  const Hardware& h = host.hardware;
  const int64_t up = UnixSeconds(host.start_time) - UnixSeconds(host.boot_time);
  fmt::print(
      "NodeName={} CPUs={} Boards={} SocketsPerBoard={} CoresPerSocket={} ThreadsPerCore={} "
      "RealMemory={}{}\nUpTime={}-{:02}:{:02}:{:02}\n",
      ShortHostName(), h.cpus, h.boards, h.sockets, h.cores_per_socket, h.threads_per_core,
      h.memory_mib, GresSetting(FindGpus()), up / 86400, up / 3600 % 24, up / 60 % 60, up % 60);
}

Status PrintDevices(const ClusterConfig& config, NodeConfig node) {
  ASSIGN_OR_RETURN(DeviceSurvey::Plan plan, PlanSurvey(config, node, ""));
  DeviceSurvey survey;
  survey.Discover(std::move(plan), /*forget_faults=*/false);
  AdoptDevices(survey.Check(), node);
  for (const Gres& gres : node.gres) {
    if (std::ranges::count(node.devices, gres.name, &Device::name) == 0)
      node.devices.push_back({.name = gres.name, .type = gres.type, .count = gres.count});
  }
  for (const Device& device : node.devices) {
    std::vector<std::string> links;
    links.reserve(device.links.size());
    for (const uint32_t count : device.links) links.push_back(std::to_string(count));
    std::string line = "Gres";
    for (const auto& [key, value] : std::initializer_list<std::pair<Text, std::string>>{
             {"Name", device.name},
             {"Type", device.type},
             {"Count", std::to_string(device.count)},
             {"Index", std::to_string(device.number)},
             {"File", Join(device.files, ",")},
             {"Cores", device.cores.ToString()},
             {"Links", Join(links, ",")},
             {"UUID", device.uuid},
             {"Bus", device.bus_id},
             {"Fault", device.fault}}) {
      if (!value.empty()) line += fmt::format(" {}={}", key, value);
    }
    fmt::print("{}\n", Printable(line));
  }
  return {};
}

Status Slurmctld(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Settings settings,
                   ReadSettings(kSlurmctld, kControllerOptions, arguments));
  return Start(kSlurmctld, settings, [&](const ClusterConfig& config, const OnReady& ready) {
    return RunControllerDaemon(config, settings.daemon, ready);
  });
}

Status Slurmd(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Settings settings, ReadSettings(kSlurmd, kAgentOptions, arguments));
  if (settings.print_hardware) {
    PrintHardware();
    return {};
  }
  return Start(kSlurmd, settings, [&](const ClusterConfig& config, const OnReady& ready) -> Status {
    ASSIGN_OR_RETURN(const NodeConfig node, FindOwnNode(config, settings.node));
    if (settings.print_devices) return PrintDevices(config, node);
    return RunAgentDaemon(config, node, settings.daemon, ready);
  });
}

Status Sackd(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Settings settings, ReadSettings(kSackd, kRelayOptions, arguments));
  return Start(kSackd, settings, [&](const ClusterConfig& config, const OnReady& ready) {
    return RunRelayDaemon(config, settings.daemon, ready);
  });
}

constexpr Text kSignals =
    "SIGHUP reads slurm.conf again, SIGUSR2 reopens the log file, and SIGTERM stops the daemon. "
    "Running jobs go on while it is away.";

}  // namespace

const Command kSlurmctld = {
    .name = "slurmctld",
    .synopsis = "[OPTION...]",
    .summary = "The controller, which keeps the queue and schedules jobs",
    .details = kSignals,
    .options = [] { return SpecsOf<Settings>(kControllerOptions); },
    .run =
        [](const Arguments& arguments) { return ExitStatusOf(kSlurmctld, Slurmctld(arguments)); },
};

const Command kSlurmd = {
    .name = "slurmd",
    .synopsis = "[OPTION...]",
    .summary = "A node's agent, which runs jobs and serves the commands on its host",
    .details = kSignals,
    .options = [] { return SpecsOf<Settings>(kAgentOptions); },
    .run = [](const Arguments& arguments) { return ExitStatusOf(kSlurmd, Slurmd(arguments)); },
};

const Command kSackd = {
    .name = "sackd",
    .synopsis = "[OPTION...]",
    .summary = "Serves the commands on a login host",
    .details = kSignals,
    .options = [] { return SpecsOf<Settings>(kRelayOptions); },
    .run = [](const Arguments& arguments) { return ExitStatusOf(kSackd, Sackd(arguments)); },
};

}  // namespace drover
