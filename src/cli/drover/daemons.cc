// The command lines of slurmctld, slurmd and sackd.
#include <sys/resource.h>

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "agent/daemon.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/common/options_alone.h"
#include "cli/drover/commands.h"
#include "cli/drover/host_report.h"
#include "config/auth_settings.h"
#include "config/client_config.h"
#include "controller/daemon.h"
#include "daemon/notify.h"

namespace drover {
namespace {

struct Settings {
  DaemonOptions daemon;
  std::string config_path;
  ConfigServer server;
  NodeWish node;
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
constexpr Row kConfServer = {
    {"conf-server", 0, "HOST[:PORT]", "Fetch slurm.conf and its companions from this controller"},
    [](Settings& s, Text value) -> Status {
      ASSIGN_OR_RETURN(s.server.endpoints, ParseConfigServers(value));
      return {};
    }};
constexpr Row kConfCache = {
    {"conf-cache", 0, "FOLDER", "Keep the fetched files here, not in /run/slurm/conf"},
    [](Settings& s, Text value) -> Status {
      ASSIGN_OR_RETURN(s.server.folder, AbsolutePath(std::string(value)));
      return {};
    }};
constexpr Row kKeyFile = {
    {"key-file", 0, "FILE", "With --conf-server: the cluster's key, if not /etc/slurm/drover.key"},
    [](Settings& s, Text value) -> Status {
      ASSIGN_OR_RETURN(s.server.auth.key_file, AbsolutePath(std::string(value)));
      return {};
    }};
constexpr Row kAuthInfo = {
    {"authinfo", 0, "TEXT", "With --conf-server: as AuthInfo, for munged's socket"},
    [](Settings& s, Text value) { return SetAuthInfo(s.server.auth, value); }};
constexpr Row kSlurmUser = {
    {"slurm-user", 0, "USER", "With --conf-server and MUNGE: SlurmUser, if that is not slurm"},
    [](Settings& s, Text value) -> Status {
      s.server.auth.slurm_user = value;
      return {};
    }};

constexpr Row kControllerOptions[] = {
    kForeground,
    kConfigFile,
    kLogFile,
    kNice,
    kVerbose,
    kWorkingFolder,
    Harmless("background", 'd', "It goes to the background unless -D is given"),
    Harmless("recover", 'r', "Jobs and the states of nodes are always recovered"),
    Harmless("recover-all", 'R', "Changes to partitions always outlast a restart"),
    Refused("clear", 'c', "", "to start afresh, move StateSaveLocation's files away"),
    Refused("ignore-state-errors", 'i', "", "a damaged state is never passed over"),
    kSystemd,
};

constexpr Row kAgentOptions[] = {
    kForeground,
    kConfigFile,
    {{"node-name", 'N', "NAME", "Be this node, not the one that has this host's name"},
     [](Settings& s, Text value) -> Status {
       s.node.name = value;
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
    {{"rebooted", 'b', "", "Tell the controller that the node has been rebooted"},
     [](Settings& s, Text) -> Status {
       s.node.claims_reboot = true;
       return {};
     }},
    Refused("stepd", 'd', "FILE", "the supervisor is always drover-step, beside this program"),
    Refused("mlock", 'M', "", "the agent's memory cannot be locked"),
    {{"dynamic", 'Z', "", "Join as a node that slurm.conf need not have"},
     [](Settings& s, Text) -> Status {
       s.node.dynamic = true;
       return {};
     }},
    {{"conf", 0, "SETTINGS", "With -Z: the node's settings, as on a NodeName line"},
     [](Settings& s, Text value) -> Status {
       s.node.settings = value;
       return {};
     }},
    {{"dynamic-future", 'F', "[FEATURE]", "Become a FUTURE node that has this host's processors"},
     [](Settings& s, Text value) -> Status {
       s.node.future_feature = value;
       return {};
     }},
    kConfServer,
    kConfCache,
    kKeyFile,
    kAuthInfo,
    kSlurmUser,
    kSystemd,
};

constexpr Row kRelayOptions[] = {kForeground, kConfigFile, kLogFile,  kVerbose,   kConfServer,
                                 kConfCache,  kKeyFile,    kAuthInfo, kSlurmUser, kSystemd};

Status CheckCombination(const Settings& settings) {
  const ConfigServer& server = settings.server;
  const NodeWish& node = settings.node;
  if (server.endpoints.empty() &&
      (server.auth != AuthConfig() || server.folder != ConfigServer().folder)) {
    return Fail(ErrorCode::kUsage,
                "--conf-cache, --key-file, --authinfo and --slurm-user need --conf-server");
  }
  if (!server.endpoints.empty() && !settings.config_path.empty())
    return Fail(ErrorCode::kUsage, "give either -f or --conf-server");
  if (!node.settings.empty() && !node.dynamic) return Fail(ErrorCode::kUsage, "--conf needs -Z");
  if (node.future_feature && (node.dynamic || !node.name.empty()))
    return Fail(ErrorCode::kUsage, "with -F the controller names the node; leave out -Z and -N");
  return {};
}

Result<Settings> ReadSettings(const Command& command, std::span<const Row> table,
                              const Arguments& arguments) {
  Settings settings;
  RETURN_IF_ERROR(ReadOptionsAlone(command, table, arguments, settings));
  RETURN_IF_ERROR(CheckCombination(settings));
  return settings;
}

using RunsDaemon = std::function<Status(const ConfigSource&, const ClusterConfig&, const OnReady&)>;

Status Start(const Command& command, Settings settings, const RunsDaemon& run) {
  if (settings.config_path.empty() && settings.server.endpoints.empty()) {
    ASSIGN_OR_RETURN(settings.config_path, FindConfigFile());
  }
  ASSIGN_OR_RETURN(settings.config_path, AbsolutePath(settings.config_path));
  if (settings.nice && setpriority(PRIO_PROCESS, 0, *settings.nice) != 0) {
    return SystemError("cannot take the nice value {}", *settings.nice);
  }
  // Fetching may start threads, so it comes after the fork.
  const auto load_and_run = [&](const OnReady& ready) -> Status {
    const ConfigSource source(settings.config_path, settings.server, settings.daemon);
    RETURN_IF_ERROR(source.Fetch());
    ASSIGN_OR_RETURN(const ClusterConfig config, source.Load());
    return run(source, config, ready);
  };
  if (settings.daemon.foreground) return load_and_run(NotifyReady);
  ASSIGN_OR_RETURN(StartingDaemon daemon,
                   StartingDaemon::Detach(std::string(command.name), load_and_run));
  return daemon.AwaitReady();
}

Status Slurmctld(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Settings settings,
                   ReadSettings(kSlurmctld, kControllerOptions, arguments));
  return Start(kSlurmctld, settings,
               [&](const ConfigSource& source, const ClusterConfig& config, const OnReady& ready) {
                 return RunControllerDaemon(config, source.options(), ready);
               });
}

Status Slurmd(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Settings settings, ReadSettings(kSlurmd, kAgentOptions, arguments));
  if (settings.print_hardware) {
    PrintHardware();
    return {};
  }
  return Start(
      kSlurmd, settings,
      [&](const ConfigSource& source, const ClusterConfig& config, const OnReady& ready) -> Status {
        ASSIGN_OR_RETURN(const NodeIdentity identity,
                         FindIdentity(config, source.options(), settings.node));
        if (settings.print_devices) return PrintDevices(config, identity.node);
        return RunAgentDaemon(source, config, identity, ready);
      });
}

Status Sackd(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const Settings settings, ReadSettings(kSackd, kRelayOptions, arguments));
  return Start(kSackd, settings,
               [&](const ConfigSource& source, const ClusterConfig& config, const OnReady& ready) {
                 return RunRelayDaemon(source, config, ready);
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
