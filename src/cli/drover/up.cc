// drover up: starts those daemons of a cluster that are not running, all on this host.
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <deque>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "agent/daemon.h"
#include "base/host_list.h"
#include "base/text.h"
#include "cli/common/options_alone.h"
#include "cli/drover/commands.h"
#include "cli/drover/local_cluster.h"
#include "cli/drover/local_federation.h"
#include "cli/drover/personal_config.h"
#include "config/chosen_config.h"
#include "controller/daemon.h"
#include "core/node_devices.h"
#include "daemon/key_file.h"
#include "daemon/pid_file.h"
#include "model/node_policy.h"
#include "step/spool.h"
#include "wire/locate.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr uint32_t kMaxLocalNodes = 1024;
constexpr size_t kMaxStartingAtOnce = 32;
constexpr Duration kRegistrationLimit = std::chrono::seconds(30);
constexpr Duration kProbeLimit = std::chrono::seconds(1);
constexpr useconds_t kProbePauseMicroseconds = 3000;

struct UpSettings {
  std::string folder;
  std::string config_path;
  std::optional<uint32_t> nodes;
  std::vector<std::string> clusters;
  std::optional<PersonalMember> member;  // The one of those that is being started.
};

constexpr Option<UpSettings> kUpOptions[] = {
    {{"nodes", 'N', "N",
      "Run N nodes, which each claim all this host's CPUs and memory, and divide its GPUs. "
      "The default is as many as last time, or one"},
     [](UpSettings& s, std::string_view value) -> Status {
       const Result<uint64_t> count = ParseUnsigned(value, kMaxLocalNodes);
       if (!count.ok() || *count == 0) {
         return Fail("{} is not a number from 1 to {}", Quoted(value), kMaxLocalNodes);
       }
       s.nodes = static_cast<uint32_t>(*count);
       return {};
     }},
    {{"clusters", 0, "NAMES", "Run a federation of personal clusters with these names"},
     [](UpSettings& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(s.clusters, ParseMemberNames(value));
       return {};
     }},
    {{"dir", 0, "DIR", "Keep here the files for which slurm.conf names no place"},
     [](UpSettings& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(s.folder, AbsolutePath(std::string(value)));
       return {};
     }},
    {{"config", 'f', "FILE", "Start the cluster of this slurm.conf, not a personal one"},
     [](UpSettings& s, std::string_view value) -> Status {
       ASSIGN_OR_RETURN(s.config_path, AbsolutePath(std::string(value)));
       return {};
     }},
};

class DaemonStarter {
 public:
  DaemonStarter(const ClusterConfig& config, const DaemonOptions& options)
      : config_(config), options_(options) {
    for (const NodeConfig& node : config.nodes) {
      if (node.initial_state == NodeConfig::InitialState::kFuture ||
          (node.cloud && config.node_policy->power.enabled()))
        continue;
      agents_.push_back({&node, AgentFiles(config, node, options)});
    }
  }

  // Returns the nodes once all have registered.
  Result<std::vector<NodeRow>> Run(LocalCluster& cluster);
  const std::vector<pid_t>& started() const { return started_; }

 private:
  struct PlannedAgent {
    const NodeConfig* node;
    DaemonFiles files;
  };

  Status Prepare(LocalCluster& cluster);
  Status StartMissing();
  Status Start(const std::string& name, std::string label, const DaemonMain& main);
  Status AwaitStarting(size_t how_many_may_remain);
  std::vector<std::string> AbsentNodes(const ClusterRows& rows) const;

  const ClusterConfig& config_;
  const DaemonOptions& options_;
  std::vector<PlannedAgent> agents_;
  std::deque<std::pair<std::string, StartingDaemon>> starting_;
  std::vector<pid_t> started_;
};

Status DaemonStarter::Prepare(LocalCluster& cluster) {
  if (agents_.size() > kMaxLocalNodes) {
    return Fail("{} has {} nodes, and one host runs at most {}; use slurmctld and slurmd",
                config_.path, agents_.size(), kMaxLocalNodes);
  }
  RETURN_IF_ERROR(MakeKeyFile(config_.auth.key_file));
  LocalCluster::Record record{.slurm_user = std::to_string(config_.slurm_uid),
                              .controller_pid_file = config_.controller_files.pid_file,
                              .pid_files = {config_.controller_files.pid_file}};
  ASSIGN_OR_RETURN(record.socket_folder,
                   PrepareSocketFolder(config_.node_settings.cluster_name, config_.socket_folder,
                                       options_.owner_only));
  // Noting its socket would have `drover down` stop a cluster that is not this folder's.
  if (!PidFileHolder(record.controller_pid_file) &&
      ConnectUnix(JoinPath(record.socket_folder, kControllerSocket)).ok()) {
    return Fail(
        "another cluster named {} is running, with its sockets in {}; stop it, or change "
        "ClusterName",
        config_.node_settings.cluster_name, record.socket_folder);
  }
  for (const PlannedAgent& agent : agents_) record.pid_files.insert(agent.files.pid_file);
  return cluster.Note(std::move(record));
}

Status DaemonStarter::Start(const std::string& name, std::string label, const DaemonMain& main) {
  // A daemon may be found missing twice, if it was still stopping at first, but not for ever.
  if (started_.size() > 2 * (agents_.size() + 1))
    return Fail("{} keeps ending; see its log", label);
  ASSIGN_OR_RETURN(StartingDaemon daemon, StartingDaemon::Detach(name, main));
  started_.push_back(daemon.pid());
  starting_.emplace_back(std::move(label), std::move(daemon));
  return AwaitStarting(kMaxStartingAtOnce);
}

Status DaemonStarter::AwaitStarting(size_t how_many_may_remain) {
  for (; starting_.size() > how_many_may_remain; starting_.pop_front()) {
    auto& [label, daemon] = starting_.front();
    if (const Status ready = daemon.AwaitReady(); !ready.ok()) {
      return Fail("{}: {}", label, ready.error().message);
    }
  }
  return {};
}

Status DaemonStarter::StartMissing() {
  if (!PidFileHolder(config_.controller_files.pid_file)) {
    RETURN_IF_ERROR(Start("slurmctld", "the controller", [&](const OnReady& ready) {
      return RunControllerDaemon(config_, options_, ready);
    }));
    RETURN_IF_ERROR(AwaitStarting(0));
  }
  for (const PlannedAgent& agent : agents_) {
    if (PidFileHolder(agent.files.pid_file)) continue;
    RETURN_IF_ERROR(Start("slurmd", "node " + agent.node->name, [&](const OnReady& ready) {
      return RunAgentDaemon(ConfigSource(config_.path, {}, options_), config_, {*agent.node},
                            ready);
    }));
  }
  return AwaitStarting(0);
}

std::vector<std::string> DaemonStarter::AbsentNodes(const ClusterRows& rows) const {
  std::set<std::string_view> present;
  for (const NodeRow& row : rows.nodes) {
    if (row.registered && row.responding) present.insert(row.config.name);
  }
  std::vector<std::string> absent;
  for (const PlannedAgent& agent : agents_) {
    if (!present.contains(agent.node->name)) absent.push_back(agent.node->name);
  }
  return absent;
}

Result<std::vector<NodeRow>> DaemonStarter::Run(LocalCluster& cluster) {
  RETURN_IF_ERROR(Prepare(cluster));
  RETURN_IF_ERROR(StartMissing());
  const auto deadline = std::chrono::steady_clock::now() + kRegistrationLimit;
  Client client = cluster.MakeClient();
  client.SetPatience(kProbeLimit);
  for (;; usleep(kProbePauseMicroseconds)) {
    Result<ClusterRows> rows = client.Call(ListNodes{});
    const std::vector<std::string> absent = AbsentNodes(rows.ok() ? *rows : ClusterRows());
    if (rows.ok() && absent.empty()) return std::move(rows->nodes);
    if (rows.ok() && rows->nodes.size() < agents_.size()) {
      return Fail(
          "the running controller lacks some of the nodes of {}; run `scontrol "
          "reconfigure` first",
          config_.path);
    }
    if (std::chrono::steady_clock::now() >= deadline) {
      RETURN_IF_ERROR(rows);
      return Fail("{} did not register; see {} and the nodes' logs", CompressHostList(absent),
                  config_.controller_files.log_file);
    }
    RETURN_IF_ERROR(StartMissing());
  }
}

DaemonOptions OptionsOf(const UpSettings& settings) {
  return {.local_folder = settings.folder,
          .owner_only = settings.config_path.empty(),
          .federated = settings.member.has_value()};
}

// A job outlives its node's agent. If the node went, the job would be requeued and run twice.
Status CheckNodesMayChange(const UpSettings& settings, const LocalCluster& cluster) {
  if (!settings.nodes || *settings.nodes == WrittenNodeCount(settings.folder)) return {};
  // A clean stop may leave records too, but the controller has their ends.
  if (cluster.StoppedCleanly() || !cluster.RunningDaemons().empty()) return {};
  const DaemonOptions options = OptionsOf(settings);
  const Result<ClusterConfig> config =
      LoadDaemonConfig(JoinPath(settings.folder, "slurm.conf"), options);
  if (!config.ok()) return {};  // It may name the nodes that are about to be made.
  for (const NodeConfig& node : config->nodes) {
    const Spool spool(AgentFiles(*config, node, options).folder, node.name);
    if (const Result<std::vector<RunKey>> runs = spool.List(); runs.ok() && !runs->empty()) {
      return Fail(
          "the cluster stopped with job {} on {}; start it without --nodes, and run `drover down` "
          "first",
          runs->front().job, node.name);
    }
  }
  return {};
}

// A personal cluster keeps its nodes until --nodes says otherwise, which takes a clean stop.
Result<ClusterConfig> PreparePersonal(const UpSettings& settings, const DaemonOptions& options,
                                      const LocalCluster& cluster) {
  const bool running = !cluster.RunningDaemons().empty();
  if (!running) {
    RETURN_IF_ERROR(CheckNodesMayChange(settings, cluster));
    const uint32_t count = settings.nodes.value_or(std::max(WrittenNodeCount(settings.folder), 1U));
    RETURN_IF_ERROR(WritePersonalConfig(settings.folder, count, settings.member));
  }
  ASSIGN_OR_RETURN(ClusterConfig config,
                   LoadDaemonConfig(JoinPath(settings.folder, "slurm.conf"), options));
  if (running && settings.nodes && *settings.nodes != config.nodes.size()) {
    return Fail("the cluster is running with {} node(s); run `drover down` first",
                config.nodes.size());
  }
  if (settings.member && settings.member->server_port != config.accounting.port)
    return Fail("another program has taken slurmdbd's port; run `drover down` first");
  return config;
}

void PrintSummary(const ClusterConfig& config, const std::vector<NodeRow>& rows, bool started_any) {
  std::vector<std::string> names;
  names.reserve(rows.size());
  for (const NodeRow& row : rows) names.push_back(row.config.name);
  fmt::print("Cluster {} is {}up, with {} {}.\n", config.node_settings.cluster_name,
             started_any ? "" : "already ", names.size() == 1 ? "node" : "nodes",
             CompressHostList(names));
  for (const NodeRow& row : rows) {
    for (const std::string& line : DescribeFaultChanges({}, row.config.devices)) {
      fmt::print("{}: {}\n", row.config.name, Printable(line));
    }
    if (!row.condition.down && !row.condition.drain) continue;
    fmt::print("{} takes no jobs: {}\n", row.config.name, Printable(row.condition.reason));
  }
  if (!config.notes.empty()) {
    fmt::print("Notes on its settings are in {}\n", config.controller_files.log_file);
  }
}

void PrintHowToUse(const std::string& config_path) {
  if (const Result<std::string> found = FindConfigFile(); !found.ok() || *found != config_path) {
    fmt::print("To use it: export SLURM_CONF='{}'\n", config_path);
  }
}

Result<UpSettings> ReadUpSettings(const Arguments& arguments) {
  UpSettings settings;
  RETURN_IF_ERROR(ReadOptionsAlone<UpSettings>(kDroverUp, kUpOptions, arguments, settings));
  if (!settings.config_path.empty() && settings.nodes) {
    return Fail("--nodes is for a personal cluster; with --config, the file names the nodes");
  }
  if (!settings.config_path.empty() && !settings.clusters.empty()) {
    return Fail("--clusters makes personal clusters, so it takes no --config");
  }
  if (!settings.config_path.empty() && settings.folder.empty()) {
    return Fail("--config needs --dir, a folder for the cluster's own files");
  }
  if (settings.folder.empty()) {
    ASSIGN_OR_RETURN(settings.folder, PersonalStateFolder());
  }
  return settings;
}

// Adds the daemons that it starts to `started`, and returns the path of the cluster's slurm.conf.
Result<std::string> StartOneCluster(const UpSettings& settings, std::vector<pid_t>& started) {
  const bool personal = settings.config_path.empty();
  const DaemonOptions options = OptionsOf(settings);
  ClusterConfig config;
  if (personal) {
    RETURN_IF_ERROR(CheckPersonalFolder(settings.folder));
  } else {
    ASSIGN_OR_RETURN(config, LoadDaemonConfig(settings.config_path, options));
  }
  RETURN_IF_ERROR(MakeFolders(settings.folder, personal ? 0700 : 0755));
  ASSIGN_OR_RETURN(LocalCluster cluster, LocalCluster::Open(settings.folder, /*create=*/true));
  for (const pid_t pid : cluster.RunningDaemons()) {
    if (pid == 0)
      return Fail("the cluster in {} runs on another host; use another --dir", settings.folder);
  }
  if (personal) {
    ASSIGN_OR_RETURN(config, PreparePersonal(settings, options, cluster));
  }
  DaemonStarter starter(config, options);
  const Result<std::vector<NodeRow>> nodes = starter.Run(cluster);
  started.insert(started.end(), starter.started().begin(), starter.started().end());
  RETURN_IF_ERROR(nodes);
  PrintSummary(config, *nodes, !starter.started().empty());
  return config.path;
}

// Likewise, with the first cluster's path.
Result<std::string> StartFederation(const UpSettings& settings, std::vector<pid_t>& started) {
  const std::string folder = FederationFolder(settings.folder);
  const std::vector<std::string>& names = settings.clusters;
  RETURN_IF_ERROR(MakeFolders(settings.folder, 0700));
  RETURN_IF_ERROR(MakeFolders(folder, 0700));
  ASSIGN_OR_RETURN(const LocalCluster lock, LocalCluster::Open(folder, /*create=*/true));
  ASSIGN_OR_RETURN(const uint16_t port, EnsureLocalServer(folder, started));
  const auto count = static_cast<uint32_t>(names.size());
  std::vector<UpSettings> members;
  for (uint32_t place = 0; place < count; ++place) {
    members.push_back({.folder = JoinPath(folder, names[place]),
                       .nodes = settings.nodes,
                       .member = PersonalMember{names[place], place, count, port}});
    // Before any member's nodes have changed.
    const Result<LocalCluster> known = LocalCluster::Open(members.back().folder, /*create=*/false);
    const Status allowed = known.ok() ? CheckNodesMayChange(members.back(), *known) : Status();
    if (!allowed.ok()) return Fail("cluster {}: {}", names[place], allowed.error().message);
  }
  for (uint32_t place = 0; place < count; ++place) {
    if (const Result<std::string> path = StartOneCluster(members[place], started); !path.ok())
      return Fail("cluster {}: {}", names[place], path.error().message);
  }
  RETURN_IF_ERROR(FormFederation(folder, names));
  std::string path = JoinPath(JoinPath(folder, names.front()), "slurm.conf");
  RETURN_IF_ERROR(ReplaceFile(JoinPath(settings.folder, kChosenConfigNote), path, 0644));
  fmt::print("They are a federation. Commands go to {}, or with -M to another.\n", names.front());
  return path;
}

Status Up(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const UpSettings settings, ReadUpSettings(arguments));
  umask(022);
  std::vector<pid_t> started;
  const Result<std::string> path = settings.clusters.empty() ? StartOneCluster(settings, started)
                                                             : StartFederation(settings, started);
  if (!path.ok()) {
    static_cast<void>(StopDaemons(started));
    return path.error();
  }
  // Commands go to what was started last.
  if (settings.clusters.empty()) unlink(JoinPath(settings.folder, kChosenConfigNote).c_str());
  PrintHowToUse(*path);
  return {};
}

}  // namespace

const Command kDroverUp = {
    .name = "drover up",
    .synopsis = "[--nodes N] [--clusters NAMES] [--dir DIR] [--config FILE]",
    .summary = "Start a cluster on this host",
    .details =
        "Without --config it starts a personal cluster, which listens on loopback, serves only "
        "you, and keeps its state in ~/.local/state/drover (or under XDG_STATE_HOME). The "
        "commands find it by themselves.\n\n"
        "With --clusters it starts several such clusters as a federation, each with N nodes, and a "
        "slurmdbd that needs no database server. The commands find the first.\n\n"
        "With --config it starts the controller and an agent for each node of that file. Started "
        "by root, that cluster runs jobs as their users.\n\n"
        "It starts only what is not running, and returns when every node has registered.",
    .options = [] { return SpecsOf<UpSettings>(kUpOptions); },
    .run = [](const Arguments& arguments) { return ExitStatusOf(kDroverUp, Up(arguments)); },
};

}  // namespace drover
