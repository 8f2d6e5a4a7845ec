// scontrol show node and show partition.

#include <algorithm>
#include <map>
#include <utility>

#include "base/host_list.h"
#include "base/memory_size.h"
#include "base/users.h"
#include "cli/control/show.h"
#include "cli/control/shown_entry.h"
#include "model/tres.h"
#include "views/gres_text.h"
#include "views/job_view.h"
#include "views/node_view.h"

namespace drover {
namespace {

using Names = std::vector<std::string>;

struct Cluster {
  ClusterRows rows;
  Names tracked_gres;
  Names gres_names;
  std::vector<ShownSetting> settings;  // Only with partitions.
  std::map<std::string, size_t> node_numbers;
  std::map<std::string, Names> partitions_of_nodes;
};

Result<Cluster> LoadCluster(Session& session, std::string_view call_name, ListNodes request) {
  Cluster cluster;
  ASSIGN_OR_RETURN(ClusterInfo info, Ask(session, call_name,
                                         GetClusterInfo{.with_settings = request.nodes_optional}));
  ASSIGN_OR_RETURN(cluster.rows, Ask(session, call_name, request));
  cluster.tracked_gres = std::move(info.tracked_gres);
  cluster.settings = std::move(info.settings);
  cluster.gres_names = GresNames(cluster.rows.nodes);
  for (size_t i = 0; i < cluster.rows.nodes.size(); ++i) {
    cluster.node_numbers[cluster.rows.nodes[i].config.name] = i;
  }
  if (!session.all_partitions) {
    const Names& closed = cluster.rows.closed_partitions;
    std::erase_if(cluster.rows.partitions, [&](const Partition& partition) {
      return std::find(closed.begin(), closed.end(), partition.name) != closed.end();
    });
  }
  for (const Partition& partition : cluster.rows.partitions) {
    for (const std::string& node : partition.nodes) {
      cluster.partitions_of_nodes[node].push_back(partition.name);
    }
  }
  return cluster;
}

std::string_view YesNo(bool yes) { return yes ? "YES" : "NO"; }

// Slurm bills for what a node has, and leaves that out of what is in use.
std::string AllocatedTres(const NodeRow& node, const Names& tracked_gres) {
  Tres used{.cpus = node.allocated_cpus, .memory_mib = node.allocated_memory_mib};
  for (const GresGrant& grant : node.allocated_gres) used.gres.push_back(grant.gres);
  Names items = SplitList(FormatTres(used, tracked_gres, TresOrder::kControl));
  std::erase_if(items, [](const std::string& item) { return item.starts_with("billing="); });
  return Join(items, ",");
}

void AddHardware(const NodeRow& node, const Cluster& cluster, bool details, ShownEntry& entry) {
  const NodeConfig& config = node.config;
  const Hardware& hardware = config.hardware;
  const std::string features = OrNull(Join(config.features, ","));
  const AgentInfo& agent = node.agent;
  entry.AddLine("NodeName={} {}CoresPerSocket={} ", config.name,
                agent.architecture.empty() ? "" : fmt::format("Arch={} ", agent.architecture),
                hardware.cores_per_socket);
  entry.AddLine("CPUAlloc={0} CPUEfctv={1} CPUTot={1} CPULoad={2}", node.allocated_cpus,
                hardware.cpus, node.registered ? LoadText(node.load.load_percent) : "N/A");
  entry.AddLine("AvailableFeatures={}", features);
  entry.AddLine("ActiveFeatures={}", features);
  entry.AddLine("Gres={}", OrNull(NodeGresText(config)));
  if (const std::string drained = GresDrainText(config); details || !drained.empty()) {
    entry.AddLine("GresDrain={}", drained.empty() ? "N/A" : drained);
  }
  if (details) entry.AddIfSet("GresUsed", GresUsedText(node, cluster.gres_names));
  entry.AddLine("NodeAddr={} NodeHostName={} Port={} {}", config.address, config.hostname,
                agent.port != 0 ? agent.port : config.port,
                agent.version.empty() ? "" : "Version=" + agent.version);
  entry.AddIfSet("OS", agent.operating_system, " ");
  entry.AddLine("RealMemory={} AllocMem={} FreeMem={} Sockets={} Boards={}", hardware.memory_mib,
                node.allocated_memory_mib,
                node.registered ? std::to_string(node.load.free_memory_mib) : "N/A",
                hardware.sockets, hardware.boards);
  if (config.reserved_memory_mib != 0) entry.AddLine("MemSpecLimit={}", config.reserved_memory_mib);
}

void ShowNode(const Session& session, const Cluster& cluster, const NodeRow& node) {
  const NodeConfig& config = node.config;
  const Hardware& hardware = config.hardware;
  const NodeCondition& condition = node.condition;
  ShownEntry entry;
  AddHardware(node, cluster, session.details, entry);
  entry.AddLine("State={} ThreadsPerCore={} TmpDisk={} Weight={} Owner=N/A MCS_label=N/A",
                ToUpper(CompleteStateName(StateOf(node))), hardware.threads_per_core,
                hardware.tmp_disk_mib, config.weight);
  if (node.power.next_state != NodePower::NextState::kUnchanged) {
    entry.AddLine("NextState={}",
                  node.power.next_state == NodePower::NextState::kDown ? "DOWN" : "RESUME");
  }
  if (const auto partitions = cluster.partitions_of_nodes.find(config.name);
      partitions != cluster.partitions_of_nodes.end()) {
    entry.AddLine("Partitions={} ", Join(partitions->second, ","));
  }
  entry.AddLine("BootTime={} SlurmdStartTime={}", TimeOr(node.agent.boot_time, "None"),
                TimeOr(node.agent.start_time, "None"));
  entry.AddLine("LastBusyTime={} ResumeAfterTime=None", TimeOr(node.last_busy, "Unknown"));
  const Tres has{.cpus = hardware.cpus, .memory_mib = hardware.memory_mib, .gres = config.gres};
  entry.AddLine("CfgTRES={}", FormatTres(has, cluster.tracked_gres, TresOrder::kControl));
  entry.AddLine("AllocTRES={}", AllocatedTres(node, cluster.tracked_gres));
  entry.AddLine("CurrentWatts=0 AveWatts=0");
  if (!condition.reason.empty()) {
    entry.AddLine("Reason={} [{}@{}]", ShownReason(node), UserName(condition.reason_uid),
                  TimeOr(condition.reason_time, "Unknown"));
  } else {
    entry.AddIfSet("Reason", ShownReason(node));
  }
  entry.AddIfSet("Comment", node.comment);
  entry.AddIfSet("Extra", node.extra);
  entry.AddIfSet("ReservationName", node.reservation);
  entry.Show(session.one_line);
}

std::string ListOrAll(const Names& list) { return list.empty() ? "ALL" : Join(list, ","); }

std::string AccessText(std::string_view kind, const Names& allowed, const Names& denied) {
  if (allowed.empty() && !denied.empty()) return fmt::format("Deny{}={}", kind, Join(denied, ","));
  return fmt::format("Allow{}={}", kind, ListOrAll(allowed));
}

std::string CountOrUnlimited(std::optional<uint32_t> count) {
  return count ? std::to_string(*count) : "UNLIMITED";
}

std::string MemoryLimitText(std::string_view kind, uint64_t per_cpu_mib, uint64_t per_node_mib) {
  if (per_cpu_mib != 0) return fmt::format("{}MemPerCPU={}", kind, per_cpu_mib);
  if (per_node_mib != 0) return fmt::format("{}MemPerNode={}", kind, per_node_mib);
  return fmt::format("{}MemPerNode=UNLIMITED", kind);
}

std::string OverTimeText(std::optional<Duration> limit) {
  if (!limit) return "NONE";
  return *limit >= kUnlimited ? "UNLIMITED" : std::to_string(*limit / std::chrono::minutes(1));
}

std::string SecondsText(std::optional<Duration> time) {
  if (!time) return "GLOBAL";
  return *time >= kUnlimited ? "INFINITE" : std::to_string(*time / std::chrono::seconds(1));
}

std::string_view SettingOf(const Cluster& cluster, std::string_view name) {
  const auto found = std::ranges::find(cluster.settings, name, &ShownSetting::name);
  return found == cluster.settings.end() ? std::string_view() : found->value;
}

std::string_view CpuUnitText(std::optional<CpuUnit> unit) {
  if (!unit) return "NONE";
  return *unit == CpuUnit::kSocket ? "CR_SOCKET" : "CR_CORE";
}

Tres TotalOf(const Partition& partition, const Cluster& cluster) {
  Tres total;
  for (const std::string& name : partition.nodes) {
    const auto number = cluster.node_numbers.find(name);
    if (number == cluster.node_numbers.end()) continue;
    AddNode(cluster.rows.nodes[number->second].config, total);
  }
  const BillingRule rule = BillingRuleOf(SettingOf(cluster, "PriorityFlags"));
  total.billing = WholeBilling(BillingOf(total, partition.billing_weights, rule));
  return total;
}

void ShowPartition(const Session& session, const Cluster& cluster, const Partition& partition) {
  const Tres total = TotalOf(partition, cluster);
  const MemoryPolicy& memory = partition.own_memory;
  ShownEntry entry;
  entry.AddLine("PartitionName={}", partition.name);
  entry.AddLine("AllowGroups={} {} {}", ListOrAll(partition.allow_groups),
                AccessText("Accounts", partition.allow_accounts, partition.deny_accounts),
                AccessText("Qos", partition.allow_qos, partition.deny_qos));
  entry.AddLine("AllocNodes={}{} Default={} QoS={}", ListOrAll(partition.allow_submit_hosts),
                partition.alternate.empty() ? "" : " Alternate=" + partition.alternate,
                YesNo(partition.is_default), partition.qos.empty() ? "N/A" : partition.qos);
  entry.AddLine("DefaultTime={} DisableRootJobs={} ExclusiveUser={} GraceTime={} Hidden={}",
                partition.default_time ? FormatLongDuration(*partition.default_time) : "NONE",
                YesNo(partition.disable_root_jobs), YesNo(partition.exclusive_user),
                partition.grace_time / std::chrono::seconds(1), YesNo(partition.hidden));
  entry.AddLine("MaxNodes={} MaxTime={} MinNodes={} LLN={} MaxCPUsPerNode={}",
                CountOrUnlimited(partition.max_nodes), FormatLongDuration(partition.max_time),
                partition.min_nodes, YesNo(partition.least_loaded_first),
                CountOrUnlimited(partition.max_cpus_per_node));
  entry.AddIfSet("NodeSets", Join(partition.node_sets, ","));
  entry.AddLine("Nodes={}", OrNull(CompressHostList(partition.nodes)));
  entry.AddLine("PriorityJobFactor={} PriorityTier={} RootOnly={} ReqResv={} OverSubscribe={}",
                partition.priority_job_factor, partition.priority_tier, YesNo(partition.root_only),
                YesNo(partition.requires_reservation), OverSubscribeText(partition));
  entry.AddLine("OverTimeLimit={} PreemptMode={}", OverTimeText(partition.own_over_time_limit),
                partition.preempt_mode ? PreemptModeText(*partition.preempt_mode)
                                       : SettingOf(cluster, "PreemptMode"));
  entry.AddLine("State={} TotalCPUs={} TotalNodes={} SelectTypeParameters={}",
                PartitionStateName(partition.state), total.cpus, total.nodes,
                CpuUnitText(partition.cpu_unit));
  entry.AddLine("JobDefaults={}", OrNull(JobDefaultsText(partition)));
  entry.AddLine("{} {}",
                MemoryLimitText("Def", memory.default_per_cpu_mib, memory.default_per_node_mib),
                MemoryLimitText("Max", memory.max_per_cpu_mib, memory.max_per_node_mib));
  entry.AddLine("TRES={}", OrNull(FormatTres(total, cluster.tracked_gres, TresOrder::kControl)));
  entry.AddIfSet("TRESBillingWeights", partition.billing_text);
  if (partition.resume_timeout || partition.suspend_timeout || partition.suspend_time ||
      partition.power_down_on_idle) {
    entry.AddLine("ResumeTimeout={} SuspendTimeout={} SuspendTime={} PowerDownOnIdle={}",
                  SecondsText(partition.resume_timeout), SecondsText(partition.suspend_timeout),
                  SecondsText(partition.suspend_time), YesNo(partition.power_down_on_idle));
  }
  entry.Show(session.one_line);
}

}  // namespace

Status ShowNodes(Session& session, const std::string& name) {
  const Result<Names> names = ExpandHostList(name);
  if (!names.ok()) return Fail("unable to parse node list: {}", names.error().message);
  ASSIGN_OR_RETURN(const Cluster cluster,
                   LoadCluster(session, "slurm_load_node error", {.partitions_optional = true}));
  Status status;
  for (const std::string& node : *names) {
    if (const auto number = cluster.node_numbers.find(node); number != cluster.node_numbers.end()) {
      ShowNode(session, cluster, cluster.rows.nodes[number->second]);
    } else {
      status = NotFound(session, "Node " + node);
    }
  }
  if (!names->empty()) return status;
  if (cluster.rows.nodes.empty() && !session.quiet) Print("No nodes in the system\n");
  for (const NodeRow& node : cluster.rows.nodes) {
    if (session.future_nodes || StateOf(node).base != NodeState::Base::kFuture) {
      ShowNode(session, cluster, node);
    }
  }
  return {};
}

Status ShowPartitions(Session& session, const std::string& name) {
  ASSIGN_OR_RETURN(const Cluster cluster,
                   LoadCluster(session, "slurm_load_partitions error", {.nodes_optional = true}));
  bool found = false;
  for (const Partition& partition : cluster.rows.partitions) {
    if (!name.empty() && partition.name != name) continue;
    ShowPartition(session, cluster, partition);
    found = true;
  }
  if (found) return {};
  if (!name.empty()) return NotFound(session, "Partition " + name);
  if (!session.quiet) Print("No partitions in the system\n");
  return {};
}

}  // namespace drover
