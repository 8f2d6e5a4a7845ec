#include "cli/control/show.h"

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/control/controllers.h"
#include "cli/control/host_file.h"
#include "cli/control/reservations.h"
#include "cli/control/show_json.h"
#include "cli/control/show_loads.h"
#include "cli/query/report.h"

namespace drover {
namespace {

using Name = const std::string&;

// Slurm too shows every setting, whatever name is given.
Status ShowConfig(Session& session, Name /*name*/) {
  ASSIGN_OR_RETURN(const ClusterInfo info, Ask(session, "slurm_load_ctl_conf error",
                                               GetClusterInfo{.with_settings = true}));
  Print(fmt::format("Configuration data as of {}\n", FormatTimeForUser(info.start_time)));
  for (const ShownSetting& setting : info.settings) {
    Print(fmt::format("{:23} = {}\n", setting.name, Printable(setting.value)));
  }
  Print("\n");
  PrintPings(PingControllers(*session.client));
  return {};
}

Error InvalidHosts(const Error& error) { return Fail("Invalid hostlist: {}", error.message); }

Status ShowHostNames(Session& /*session*/, Name list) {
  const Result<std::vector<std::string>> hosts = ExpandHostList(list);
  if (!hosts.ok()) return InvalidHosts(hosts.error());
  for (const std::string& host : *hosts) Print(Printable(host) + '\n');
  return {};
}

Status ShowOwnHostNames(Session& session) {
  for (const char* variable : {"SLURM_JOB_NODELIST", "SLURM_NODELIST"}) {
    if (const char* list = std::getenv(variable)) return ShowHostNames(session, list);
  }
  // Slurm's status is 0 here, and scripts that also run outside jobs count on it.
  Complain("scontrol: error: host list is empty");
  return {};
}

template <bool Sorted>
Status ShowHostList(Session& /*session*/, Name list) {
  if (list.empty()) return Fail("invalid encode argument: give a list of hosts or a file");
  Result<std::vector<std::string>> hosts = ExpandHostsOrFile(list);
  if (!hosts.ok()) return InvalidHosts(hosts.error());
  if (Sorted) std::stable_sort(hosts->begin(), hosts->end(), HostLess);
  Print(Printable(CompressHostList(*hosts)) + '\n');
  return {};
}

Result<std::vector<std::string>> NodesOnHost(Session& session, Name host) {
  ASSIGN_OR_RETURN(const ClusterRows cluster, Ask(session, "slurm_load_node error", ListNodes()));
  std::vector<std::string> names;
  for (const NodeRow& node : cluster.nodes) {
    if (node.config.hostname == host) names.push_back(node.config.name);
  }
  return names;
}

Status ShowAliases(Session& session, Name host) {
  ASSIGN_OR_RETURN(const std::vector<std::string> names,
                   NodesOnHost(session, host.empty() ? ShortHostName() : host));
  if (!names.empty()) Print(Join(names, " ") + '\n');
  return {};
}

Status ShowDaemons(Session& session, Name /*name*/) {
  const std::string host = ShortHostName();
  ASSIGN_OR_RETURN(const std::vector<std::string> nodes, NodesOnHost(session, host));
  const bool controls = std::ranges::any_of(
      session.client->config().failover.hosts,
      [&](const ControllerHost& one) { return one.name == host || one.name == "localhost"; });
  Print(fmt::format("{}{}\n", controls ? "slurmctld " : "", nodes.empty() ? "" : "slurmd"));
  return {};
}

std::string SwitchLine(const Topology& topology, size_t index) {
  const Switch& one = topology.switches[index];
  const std::string nodes = CompressHostList(one.nodes);
  if (topology.form == Topology::Form::kBlock) {
    return fmt::format("BlockName={} BlockIndex={} Nodes={} BlockSize={}", one.name, index, nodes,
                       topology.block_sizes.empty() ? 0 : topology.block_sizes.front());
  }
  return fmt::format("SwitchName={} Level={} LinkSpeed={} Nodes={}{}", one.name, one.level,
                     one.link_speed, nodes,
                     one.switches.empty() ? "" : " Switches=" + CompressHostList(one.switches));
}

// A name is that of a switch, or else of a node, for all the switches above it. As in Slurm, the
// status is 0 even if there is nothing to show.
Status ShowTopology(Session& session, Name name) {
  ASSIGN_OR_RETURN(const ClusterInfo info,
                   Ask(session, "slurm_load_topo error", GetClusterInfo{.with_settings = true}));
  const std::vector<Switch>& switches = info.topology.switches;
  const bool names_switch = std::ranges::count(switches, name, &Switch::name) != 0;
  bool found = false;
  for (size_t index = 0; index < switches.size(); ++index) {
    const Switch& one = switches[index];
    const bool named = names_switch ? one.name == name : std::ranges::count(one.nodes, name) != 0;
    if (!name.empty() && !named) continue;
    Print(Printable(SwitchLine(info.topology, index)) + '\n');
    found = true;
  }
  if (switches.empty()) {
    Complain("scontrol: error: No topology information available");
  } else if (!found) {
    Complain("scontrol: error: Topology information contains no switch or node named " +
             Printable(name));
  }
  return {};
}

// For what this cluster has none of, and of which Slurm then says nothing.
Status ShowNothing(Session& /*session*/, Name /*name*/) { return {}; }

struct Entity {
  std::string_view name;
  size_t least_letters = 0;
  Status (*show)(Session& session, Name name) = nullptr;  // Null: refused.
};

constexpr auto kEntities = std::to_array<Entity>({
    {"aliases", 1, ShowAliases},
    {"bbstat", 2},
    {"burstbuffer", 2, ShowNothing},
    {"config", 1, ShowConfig},
    {"daemons", 1, ShowDaemons},
    {"dwstat", 2},
    {"federation", 2, ShowFederation},
    {"frontendname", 1},
    {"hostnames", 5, ShowHostNames},
    {"hostlist", 5, ShowHostList<false>},
    {"hostlistsorted", 9, ShowHostList<true>},
    {"jobs", 1, ShowJobs},
    {"jobid", 4, ShowJobs},
    {"licenses", 1, ShowLicenses},
    {"nodes", 1, ShowNodes},
    {"nodename", 5, ShowNodes},
    {"partitions", 2, ShowPartitions},
    {"partitionname", 10, ShowPartitions},
    {"reservations", 1, ShowReservations},
    {"reservationname", 12, ShowReservations},
    {"slurmd", 2},
    {"steps", 2, ShowSteps},
    {"stepid", 5, ShowSteps},
    {"topology", 1, ShowTopology},
});

}  // namespace

Status Show(Session& session, Words words) {
  if (Abbreviates(words[0], "assoc_mgr", 2) || Abbreviates(words[0], "cache", 2))
    return session.json ? ShowAsJson(session, "assoc_mgr", "")
                        : ShowLoads(session, words.subspan(1));
  if (words.size() > 2) return Fail("too many arguments for keyword:show");
  const size_t equals = words[0].find('=');
  const std::string kind = words[0].substr(0, equals);
  const bool named = equals != std::string::npos || words.size() > 1;
  std::string name = words.size() > 1 ? words[1] : "";
  if (equals != std::string::npos) name = words[0].substr(equals + 1);
  for (const Entity& entity : kEntities) {
    if (!Abbreviates(kind, entity.name, entity.least_letters)) continue;
    if (entity.show == nullptr)
      return Fail("scontrol: error: show {} is not supported", entity.name);
    if (session.json) return ShowAsJson(session, entity.name, name);
    if (entity.show == ShowHostNames && !named) return ShowOwnHostNames(session);
    return entity.show(session, name);
  }
  return Fail("invalid entity:{} for keyword:show ", Printable(kind));
}

}  // namespace drover
