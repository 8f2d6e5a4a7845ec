#include "shapes/nodes.h"

#include <algorithm>
#include <map>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "model/tres.h"
#include "views/gres_text.h"
#include "views/node_view.h"

namespace drover::shapes {
namespace {

using Nodes = std::vector<const NodeRow*>;

void WriteNodeState(ShapeWriter& out, const NodeRow& node) {
  out.Texts("state", Split(ToUpper(CompleteStateName(StateOf(node))), '+'));
}

// A device's fault is nobody's doing.
std::string ReasonUserOf(const NodeRow& node) {
  return node.condition.reason.empty() ? std::string() : UserName(node.condition.reason_uid);
}

Time ReasonTimeOf(const NodeRow& node) {
  return node.condition.reason.empty() ? Time() : node.condition.reason_time;
}

Amount FreeMemoryOf(const NodeRow& node) {
  return node.registered ? Amount(node.load.free_memory_mib) : kUnset;
}

void WriteNodeHardware(ShapeWriter& out, const Site& site, const NodeRow& node) {
  const NodeConfig& config = node.config;
  const Hardware& hardware = config.hardware;
  const Tres has{.cpus = hardware.cpus, .memory_mib = hardware.memory_mib, .gres = config.gres};
  out.Text("architecture", node.agent.architecture);
  out.Text("operating_system", node.agent.operating_system);
  out.Integer("boards", hardware.boards);
  out.Integer("sockets", hardware.sockets);
  out.Integer("cores", hardware.cores_per_socket);
  out.Integer("threads", hardware.threads_per_core);
  out.Integer("cpus", hardware.cpus);
  out.Integer("effective_cpus", hardware.cpus);
  out.Integer("real_memory", hardware.memory_mib);
  out.Integer("specialized_memory", config.reserved_memory_mib);
  out.Integer("temporary_disk", hardware.tmp_disk_mib);
  out.Integer("weight", config.weight);
  out.Texts("features", config.features);
  out.Texts("active_features", config.features);
  out.Text("gres", NodeGresText(config));
  out.Text("tres", FormatTres(has, site.tracked_gres(), TresOrder::kControl));
}

void WriteNodeUse(ShapeWriter& out, const Site& site, const NodeRow& node) {
  const uint32_t cpus = node.config.hardware.cpus;
  const std::string drained = GresDrainText(node.config);
  Tres used{.cpus = node.allocated_cpus, .memory_mib = node.allocated_memory_mib, .billing = 0};
  for (const GresGrant& grant : node.allocated_gres) used.gres.push_back(grant.gres);
  out.Integer("alloc_cpus", node.allocated_cpus);
  out.Integer("alloc_idle_cpus", cpus - std::min(cpus, node.allocated_cpus));
  out.Integer("alloc_memory", node.allocated_memory_mib);
  out.Text("gres_used", GresUsedText(node, site.gres_names()));
  out.Text("gres_drained", drained.empty() ? std::string_view("N/A") : drained);
  out.Text("tres_used", FormatTres(used, site.tracked_gres(), TresOrder::kControl));
  out.Integer("cpu_load", node.load.load_percent);
  out.Number("free_mem", FreeMemoryOf(node));
  out.Moment("last_busy", node.last_busy);
  out.Text("reservation", node.reservation);
}

// Features that Drover lacks, as Slurm shows them when unused.
void WriteUnusedOfNode(ShapeWriter& out) {
  for (const std::string_view key :
       {"burstbuffer_network_address", "specialized_cpus", "gpu_spec", "instance_id",
        "instance_type", "mcs_label", "owner", "topology"})
    out.Text(key, "");
  for (const std::string_view key : {"specialized_cores", "cpu_binding", "res_cores_per_gpu"})
    out.Integer(key, 0);
  out.Number("tls_cert_last_renewal", 0);
  out.Flags("cert_flags", {});
  out.Number("resume_after", 0);
  out.Real("tres_weighted", 0);
  out.Object("energy", [&] {
    for (const std::string_view key : {"average_watts", "base_consumed_energy", "consumed_energy",
                                       "previous_consumed_energy", "last_collected"})
      out.Integer(key, 0);
    out.Number("current_watts", 0);
  });
  out.Object("external_sensors", [] {});
  out.Object("power", [] {});
}

void WriteNode(ShapeWriter& out, const Site& site, const NodeRow& node) {
  using NextState = NodePower::NextState;
  const NextState next = node.power.next_state;
  out.Text("name", node.config.name);
  out.Text("cluster_name", site.cluster());
  out.Text("hostname", node.config.hostname);
  out.Text("address", node.config.address);
  out.Integer("port", node.agent.port != 0 ? node.agent.port : node.config.port);
  out.Text("version", node.agent.version);
  out.Texts("partitions", site.PartitionsOf(node.config.name));
  WriteNodeState(out, node);
  out.Flags("next_state_after_reboot", {FlagIf(next == NextState::kUnchanged, "INVALID"),
                                        FlagIf(next == NextState::kResume, "RESUME"),
                                        FlagIf(next == NextState::kDown, "DOWN")});
  out.Text("reason", ShownReason(node));
  out.Moment("reason_changed_at", ReasonTimeOf(node));
  out.Text("reason_set_by_user", ReasonUserOf(node));
  out.Text("comment", node.comment);
  out.Text("extra", node.extra);
  out.Moment("boot_time", node.agent.boot_time);
  out.Moment("slurmd_start_time", node.agent.start_time);
  WriteNodeHardware(out, site, node);
  WriteNodeUse(out, site, node);
  WriteUnusedOfNode(out);
}

void WritePartitionAccess(ShapeWriter& out, const Partition& partition) {
  out.Object("nodes", [&] {
    out.Text("allowed_allocation", Join(partition.allow_submit_hosts, ","));
    out.Text("configured", CompressHostList(partition.nodes));
    out.Integer("total", partition.nodes.size());
  });
  out.Text("node_sets", Join(partition.node_sets, ","));
  out.Object("accounts", [&] {
    out.Text("allowed", Join(partition.allow_accounts, ","));
    out.Text("deny", Join(partition.deny_accounts, ","));
  });
  out.Object("groups", [&] { out.Text("allowed", Join(partition.allow_groups, ",")); });
  out.Object("qos", [&] {
    out.Text("allowed", Join(partition.allow_qos, ","));
    out.Text("deny", Join(partition.deny_qos, ","));
    out.Text("assigned", partition.qos);
  });
  out.Text("alternate", partition.alternate);
}

void WriteMemoryRule(ShapeWriter& out, uint64_t per_cpu_mib, uint64_t per_node_mib) {
  out.Integer("memory_per_cpu", per_cpu_mib);
  out.Number("partition_memory_per_cpu", NonZeroOr(per_cpu_mib, kUnset));
  out.Number("partition_memory_per_node", per_cpu_mib != 0 ? kUnset : Amount(per_node_mib));
}

Amount MinutesIfSet(const std::optional<Duration>& time) {
  return time ? InMinutes(*time) : kUnset;
}

Amount SecondsIfSet(const std::optional<Duration>& time) {
  return time ? InSeconds(*time) : kUnset;
}

void WritePartitionLimits(ShapeWriter& out, const Partition& partition) {
  constexpr uint32_t kForcedShares = 0x8000;
  const MemoryPolicy& memory = partition.own_memory;
  const uint32_t jobs = partition.exclusive ? 0 : partition.jobs_per_cpu;
  out.Object("defaults", [&] {
    WriteMemoryRule(out, memory.default_per_cpu_mib, memory.default_per_node_mib);
    out.Number("time", MinutesIfSet(partition.default_time));
    out.Text("job", JobDefaultsText(partition));
  });
  out.Object("maximums", [&] {
    out.Number("cpus_per_node", AmountOr(partition.max_cpus_per_node, kInfinite));
    out.Number("cpus_per_socket", kInfinite);
    WriteMemoryRule(out, memory.max_per_cpu_mib, memory.max_per_node_mib);
    out.Number("nodes", AmountOr(partition.max_nodes, kInfinite));
    out.Integer("shares", jobs | (partition.forces_oversubscription ? kForcedShares : 0));
    out.Object("oversubscribe", [&] {
      out.Integer("jobs", jobs);
      out.Flags("flags", {FlagIf(partition.forces_oversubscription, "force")});
    });
    out.Number("time", InMinutes(partition.max_time));
    out.Number("over_time_limit", MinutesIfSet(partition.own_over_time_limit));
  });
  out.Object("minimums", [&] { out.Integer("nodes", partition.min_nodes); });
}

void WritePartition(ShapeWriter& out, const Site& site, const Partition& partition,
                    const Tres& total) {
  out.Text("name", partition.name);
  out.Text("cluster", site.cluster());
  out.Object("partition", [&] { out.Flags("state", {PartitionStateName(partition.state)}); });
  WritePartitionAccess(out, partition);
  out.Object("cpus", [&] {
    out.Integer("task_binding", 0);
    out.Integer("total", total.cpus);
  });
  out.Object("tres", [&] {
    out.Text("billing_weights", partition.billing_text);
    out.Text("configured", FormatTres(total, site.tracked_gres(), TresOrder::kControl));
  });
  out.Flags("select_type", {FlagIf(partition.cpu_unit == CpuUnit::kSocket, "SOCKET"),
                            FlagIf(partition.cpu_unit == CpuUnit::kCore, "CORE")});
  WritePartitionLimits(out, partition);
  out.Integer("grace_time", InSeconds(partition.grace_time).number);
  out.Object("priority", [&] {
    out.Integer("job_factor", partition.priority_job_factor);
    out.Integer("tier", partition.priority_tier);
  });
  out.Object("timeouts", [&] {
    out.Number("resume", SecondsIfSet(partition.resume_timeout));
    out.Number("suspend", SecondsIfSet(partition.suspend_timeout));
  });
  out.Number("suspend_time", SecondsIfSet(partition.suspend_time));
  out.Text("topology", "");
}

void WriteExtremes(ShapeWriter& out, const Nodes& nodes, uint64_t (*value)(const NodeRow&)) {
  const auto [least, most] =
      std::ranges::minmax(nodes, {}, [&](const NodeRow* node) { return value(*node); });
  out.Integer("minimum", value(*least));
  out.Integer("maximum", value(*most));
}

template <auto kMember>
uint64_t OfHardware(const NodeRow& node) {
  return node.config.hardware.*kMember;
}

void WriteTally(ShapeWriter& out, const UseTally& tally) {
  out.Integer("allocated", tally.allocated);
  out.Integer("idle", tally.idle);
  out.Integer("other", tally.other);
  out.Integer("total", tally.allocated + tally.idle + tally.other);
}

void WriteSummedSizes(ShapeWriter& out, const NodeSummary& summary) {
  const Nodes& nodes = summary.nodes;
  const auto range = [&](std::string_view key, uint64_t (*value)(const NodeRow&)) {
    out.Object(key, [&] { WriteExtremes(out, nodes, value); });
  };
  out.Object("cpus", [&] {
    WriteTally(out, TallyCpus(nodes));
    WriteExtremes(out, nodes, OfHardware<&Hardware::cpus>);
    range("load", [](const NodeRow& node) -> uint64_t { return node.load.load_percent; });
    out.Object("per_node", [&] {
      out.Number("max", AmountOr(summary.partition->max_cpus_per_node, kInfinite));
    });
  });
  range("sockets", OfHardware<&Hardware::sockets>);
  range("cores", OfHardware<&Hardware::cores_per_socket>);
  range("threads", OfHardware<&Hardware::threads_per_core>);
  range("disk", OfHardware<&Hardware::tmp_disk_mib>);
  range("weight", [](const NodeRow& node) -> uint64_t { return node.config.weight; });
  out.Object("memory", [&] {
    const auto free = std::ranges::minmax(
        nodes, {}, [](const NodeRow* node) { return FreeMemoryOf(*node).number; });
    WriteExtremes(out, nodes, OfHardware<&Hardware::memory_mib>);
    out.Object("free", [&] {
      out.Number("minimum", FreeMemoryOf(*free.min));
      out.Number("maximum", FreeMemoryOf(*free.max));
    });
    out.Integer("allocated", nodes.front()->allocated_memory_mib);
  });
}

void WriteSummary(ShapeWriter& out, const Site& site, const NodeSummary& summary) {
  const NodeRow& first = *summary.nodes.front();
  const auto names = [&](std::string_view key, std::string NodeConfig::* name) {
    std::vector<std::string_view> list;
    list.reserve(summary.nodes.size());
    for (const NodeRow* node : summary.nodes) list.emplace_back(node->config.*name);
    out.Texts(key, list);
  };
  out.Text("cluster", site.cluster());
  out.Integer("port", first.config.port);
  out.Object("node", [&] { WriteNodeState(out, first); });
  out.Object("nodes", [&] {
    WriteTally(out, TallyNodes(summary.nodes));
    names("nodes", &NodeConfig::name);
    names("hostnames", &NodeConfig::hostname);
    names("addresses", &NodeConfig::address);
  });
  WriteSummedSizes(out, summary);
  out.Object("features", [&] {
    for (const std::string_view key : {"total", "active"})
      out.Text(key, Join(first.config.features, ","));
  });
  out.Object("gres", [&] {
    out.Text("total", NodeGresText(first.config));
    out.Text("used", GresUsedText(first, site.gres_names()));
  });
  out.Text("comment", first.comment);
  out.Text("extra", first.extra);
  out.Object("reason", [&] {
    out.Text("description", ShownReason(first));
    out.Integer("time", UnixSeconds(ReasonTimeOf(first)));
    out.Text("user", ReasonUserOf(first));
  });
  out.Text("reservation", first.reservation);
  out.Object("resource_spec", [&] {
    out.Text("cpus", "");
    out.Integer("memory", first.config.reserved_memory_mib);
  });
}

}  // namespace

void WriteNodes(ShapeWriter& out, const Site& site, std::span<const NodeRow* const> nodes,
                Time now) {
  out.BeginList("nodes");
  for (const NodeRow* node : nodes)
    out.Object(ShapeWriter::kItem, [&] { WriteNode(out, site, *node); });
  out.EndList();
  out.Moment("last_update", now);
}

void WritePartitions(ShapeWriter& out, const Site& site,
                     std::span<const Partition* const> partitions, Time now) {
  out.BeginList("partitions");
  for (const Partition* partition : partitions) {
    out.Object(ShapeWriter::kItem,
               [&] { WritePartition(out, site, *partition, site.TotalOf(*partition)); });
  }
  out.EndList();
  out.Moment("last_update", now);
}

std::string SummaryKey(const Site& site, const NodeRow& node) {
  return Join({CompleteStateName(StateOf(node)), Join(node.config.features, ","),
               NodeGresText(node.config), GresUsedText(node, site.gres_names()), node.comment,
               node.extra, ShownReason(node), node.reservation,
               fmt::format("{} {} {} {} {}", node.config.port, node.allocated_memory_mib,
                           node.config.reserved_memory_mib, UnixSeconds(ReasonTimeOf(node)),
                           node.condition.reason.empty() ? 0 : node.condition.reason_uid)},
              std::string_view("\0", 1));
}

void WriteNodeSummaries(ShapeWriter& out, const Site& site,
                        std::span<const NodeSummary> summaries) {
  std::map<const Partition*, Tres> totals;
  for (const NodeSummary& summary : summaries) {
    const Partition& partition = *summary.partition;
    if (!totals.contains(&partition)) totals[&partition] = site.TotalOf(partition);
    out.Object(ShapeWriter::kItem, [&] {
      WriteSummary(out, site, summary);
      out.Object("partition", [&] { WritePartition(out, site, partition, totals[&partition]); });
    });
  }
}

}  // namespace drover::shapes
