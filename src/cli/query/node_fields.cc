#include "cli/query/node_fields.h"

#include <algorithm>
#include <array>
#include <optional>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "views/gres_text.h"
#include "views/job_view.h"
#include "views/node_view.h"

namespace drover {
namespace {

using Group = const NodeGroup&;
using Node = const NodeRow&;
using Splits = NodeField::Splits;
using Text = std::string;

// For fields in which a group's nodes are all alike.
Node First(Group group) {
  static const NodeRow kNoNode;
  return group.nodes.empty() ? kNoNode : *group.nodes.front();
}

struct Extremes {
  uint64_t least = 0;
  uint64_t most = 0;
};

Extremes ExtremesOf(Group group, uint64_t (*value)(Node)) {
  Extremes extremes{value(First(group)), value(First(group))};
  for (const NodeRow* node : group.nodes) {
    extremes = {std::min(extremes.least, value(*node)), std::max(extremes.most, value(*node))};
  }
  return extremes;
}

uint64_t Cpus(Node node) { return node.config.hardware.cpus; }
uint64_t Sockets(Node node) { return node.config.hardware.sockets; }
uint64_t Cores(Node node) { return node.config.hardware.cores_per_socket; }
uint64_t Threads(Node node) { return node.config.hardware.threads_per_core; }
uint64_t MemoryMib(Node node) { return node.config.hardware.memory_mib; }
uint64_t DiskMib(Node node) { return node.config.hardware.tmp_disk_mib; }
uint64_t Weight(Node node) { return node.config.weight; }
uint64_t Port(Node node) { return node.config.port; }
uint64_t AllocatedMib(Node node) { return node.allocated_memory_mib; }

// Above every real figure, so that it ends a range as in "100-N/A".
constexpr uint64_t kNotReported = INT64_MAX;
uint64_t Load(Node node) { return node.registered ? node.load.load_percent : kNotReported; }
uint64_t FreeMib(Node node) { return node.registered ? node.load.free_memory_mib : kNotReported; }

template <uint64_t (*Value)(Node)>
Text AtLeast(Group group) {
  const Extremes extremes = ExtremesOf(group, Value);
  return std::to_string(extremes.least) + (extremes.most > extremes.least ? "+" : "");
}

template <uint64_t (*Value)(Node)>
SortValue ByLeast(Group group) {
  return {static_cast<int64_t>(ExtremesOf(group, Value).least)};
}

template <uint64_t (*Value)(Node)>
constexpr NodeField AmountField(FieldLabel label, Splits splits = Splits::kIfExact) {
  return {label, AtLeast<Value>, ByLeast<Value>, splits};
}

Text RangeText(Extremes extremes, Text (*spell)(uint64_t)) {
  const auto text = [&](uint64_t value) { return value == kNotReported ? "N/A" : spell(value); };
  if (extremes.least == extremes.most) return text(extremes.least);
  return text(extremes.least) + "-" + text(extremes.most);
}

Text LoadRange(Group group) {
  if (group.nodes.empty()) return LoadText(0);
  return RangeText(ExtremesOf(group, Load),
                   [](uint64_t load) { return LoadText(static_cast<uint32_t>(load)); });
}

Text FreeMemoryRange(Group group) {
  if (group.nodes.empty()) return "0";
  return RangeText(ExtremesOf(group, FreeMib), [](uint64_t mib) { return std::to_string(mib); });
}

Text SocketsCoresThreads(Group group) {
  return fmt::format("{}:{}:{}", AtLeast<Sockets>(group), AtLeast<Cores>(group),
                     AtLeast<Threads>(group));
}

Text TallyText(const UseTally& tally) {
  return fmt::format("{}/{}/{}/{}", tally.allocated, tally.idle, tally.other,
                     tally.allocated + tally.idle + tally.other);
}

Text AllocatedAndIdle(Group group) {
  const UseTally tally = TallyNodes(group.nodes);
  return fmt::format("{}/{}", tally.allocated, tally.idle);
}

SortValue ByAllocatedNodes(Group group) { return {TallyNodes(group.nodes).allocated}; }

Text NodeNames(Group group) {
  std::vector<Text> names;
  names.reserve(group.nodes.size());
  for (const NodeRow* node : group.nodes) names.push_back(node->config.name);
  std::sort(names.begin(), names.end(), HostLess);
  return CompressHostList(names);
}

template <Text (*Name)(const NodeState&)>
Text StateText(Group group) {
  return group.nodes.empty() ? "n/a" : Name(StateOf(First(group)));
}

SortValue ByState(Group group) {
  return {group.nodes.empty() ? 0 : StateRank(StateOf(First(group)))};
}

bool HasReason(Group group) { return !ShownReason(First(group)).empty(); }
uint32_t ReasonUid(Group group) {
  const NodeCondition& condition = First(group).condition;
  return condition.reason.empty() ? 0 : condition.reason_uid;
}
Text ReasonUser(Group group) { return HasReason(group) ? UserName(ReasonUid(group)) : "Unknown"; }
Text ReasonUserAndId(Group group) {
  if (!HasReason(group)) return ReasonUser(group);
  return fmt::format("{}({})", ReasonUser(group), ReasonUid(group));
}
Time ReasonTime(Group group) {
  const NodeCondition& condition = First(group).condition;
  return condition.reason.empty() ? Time() : condition.reason_time;
}

Text Features(Group group) { return OrNull(Join(First(group).config.features, ",")); }
Text Version(Group group) { return First(group).registered ? First(group).agent.version : "N/A"; }

Text Availability(Group group) {
  switch (group.partition->state) {
    case PartitionState::kUp:
      return "up";
    case PartitionState::kDown:
      return "down";
    case PartitionState::kDrain:
      return "drain";
    case PartitionState::kInactive:
      break;
  }
  return "inactive";
}

Text LimitText(std::optional<Duration> limit) {
  if (!limit) return "n/a";
  return *limit >= kUnlimited ? "infinite" : FormatShortDuration(*limit);
}

Text JobSize(Group group) {
  const uint32_t least = std::max(group.partition->min_nodes, 1U);
  const std::optional<uint32_t> most = group.partition->max_nodes;
  if (most == least) return std::to_string(least);
  return fmt::format("{}-{}", least, most ? std::to_string(*most) : "infinite");
}

Text MaxCpus(Group group) {
  const std::optional<uint32_t> most = group.partition->max_cpus_per_node;
  return most ? std::to_string(*most) : "UNLIMITED";
}

Text PreemptModeOf(Group group) {
  const std::optional<PreemptMode> own = group.partition->preempt_mode;
  return Text(own ? PreemptModeText(*own) : group.usual_preempt_mode);
}

Text OrAll(const std::vector<Text>& list) { return list.empty() ? "all" : Join(list, ","); }
SortValue ByPartitionName(Group group) { return {.text = group.partition->name}; }

constexpr auto kNodeFields = std::to_array<NodeField>({
    // Of the partition
    {{'P', "Partition", "PARTITION"},
     [](Group g) { return g.partition->name + (g.partition->is_default ? "*" : ""); },
     ByPartitionName},
    {{'R', "PartitionName", "PARTITION"}, [](Group g) { return g.partition->name; }},
    {{'a', "Available", "AVAIL"}, Availability},
    {{'l', "Time", "TIMELIMIT"},
     [](Group g) { return LimitText(g.partition->max_time); },
     [](Group g) { return SortValue{g.partition->max_time.count()}; }},
    {{'L', "DefaultTime", "DEFAULTTIME"},
     [](Group g) { return LimitText(g.partition->default_time); },
     [](Group g) { return SortValue{g.partition->default_time.value_or(kUnlimited).count()}; }},
    {{'s', "Size", "JOB_SIZE"},
     JobSize,
     [](Group g) { return SortValue{g.partition->max_nodes.value_or(UINT32_MAX)}; }},
    {{'B', "MaxCPUsPerNode", "MAX_CPUS_PER_NODE"}, MaxCpus},
    {{'r', "Root", "ROOT"}, [](Group g) { return Text(g.partition->root_only ? "yes" : "no"); }},
    {{'h', "OverSubscribe,Share", "OVERSUBSCRIBE"},
     [](Group g) { return OverSubscribeText(*g.partition); }},
    {{'M', "PreemptMode", "PREEMPT_MODE"}, PreemptModeOf},
    {{'g', "Groups", "GROUPS"}, [](Group g) { return OrAll(g.partition->allow_groups); }},
    {{'S', "AllocNodes", "ALLOCNODES"},
     [](Group g) { return OrAll(g.partition->allow_submit_hosts); }},
    {{'p', "PriorityTier,Priority", "PRIO_TIER"},
     [](Group g) { return std::to_string(g.partition->priority_tier); },
     [](Group g) { return SortValue{g.partition->priority_tier}; }},
    {{'I', "PriorityJobFactor", "PRIO_JOB_FACTOR"},
     [](Group g) { return std::to_string(g.partition->priority_job_factor); },
     [](Group g) { return SortValue{g.partition->priority_job_factor}; }},

    // Sums over the nodes
    {{'N', "NodeList", "NODELIST"},
     NodeNames,
     [](Group g) { return HostSortValue(First(g).config.name); },
     Splits::kNever},
    {{'D', "Nodes", "NODES"},
     [](Group g) { return std::to_string(g.nodes.size()); },
     [](Group g) { return SortValue{static_cast<int64_t>(g.nodes.size())}; },
     Splits::kNever},
    {{'A', "NodeAI", "NODES(A/I)"}, AllocatedAndIdle, ByAllocatedNodes, Splits::kNever},
    {{'F', "NodeAIOT", "NODES(A/I/O/T)"},
     [](Group g) { return TallyText(TallyNodes(g.nodes)); },
     ByAllocatedNodes,
     Splits::kNever},
    {{'C', "CPUsState", "CPUS(A/I/O/T)"},
     [](Group g) { return TallyText(TallyCpus(g.nodes)); },
     [](Group g) { return SortValue{TallyCpus(g.nodes).allocated}; },
     Splits::kNever},

    // Of each node
    {{'n', "NodeHost", "HOSTNAMES"},
     [](Group g) { return First(g).config.hostname; },
     [](Group g) { return HostSortValue(First(g).config.hostname); }},
    {{'o', "NodeAddr", "NODE_ADDR"},
     [](Group g) { return First(g).config.address; },
     [](Group g) { return HostSortValue(First(g).config.address); }},
    {{0, "Port", "PORT"},
     [](Group g) { return std::to_string(Port(First(g))); },
     ByLeast<Port>,
     Splits::kIfExact},
    {{'t', "StateCompact", "STATE"}, StateText<CompactStateName>, ByState},
    {{'T', "StateLong", "STATE"}, StateText<LongStateName>, ByState},
    {{0, "StateComplete", "STATECOMPLETE"}, StateText<CompleteStateName>, ByState},
    {{'E', "Reason", "REASON"},
     [](Group g) { return HasReason(g) ? ShownReason(First(g)) : "none"; }},
    {{'H', "TimeStamp", "TIMESTAMP"},
     [](Group g) { return TimeOr(ReasonTime(g), "Unknown"); },
     [](Group g) { return SortValue{UnixSeconds(ReasonTime(g))}; }},
    {{'u', "User", "USER"}, ReasonUser},
    {{'U', "UserLong", "USER"}, ReasonUserAndId},
    {{'f', "Features", "AVAIL_FEATURES"}, Features},
    {{'b', "features_act", "ACTIVE_FEATURES"}, Features},
    {{'G', "Gres", "GRES"}, [](Group g) { return OrNull(NodeGresText(First(g).config)); }},
    {{0, "GresUsed", "GRES_USED"},
     [](Group g) { return OrNull(g.nodes.empty() ? "" : GresUsedText(First(g), *g.gres_names)); }},
    {{0, "Comment", "COMMENT"}, [](Group g) { return OrNull(First(g).comment); }},
    {{0, "Extra", "EXTRA"}, [](Group g) { return OrNull(First(g).extra); }},
    {{'i', "Reservation", "RESERVATION"}, [](Group g) { return First(g).reservation; }},
    {{'v', "Version", "VERSION"}, Version},
    AmountField<Cpus>({'c', "CPUs", "CPUS"}),
    AmountField<Sockets>({'X', "Sockets", "SOCKETS"}),
    AmountField<Cores>({'Y', "Cores", "CORES"}),
    AmountField<Threads>({'Z', "Threads", "THREADS"}),
    {{'z', "SocketCoreThread", "S:C:T"}, SocketsCoresThreads, ByLeast<Cpus>, Splits::kIfExact},
    AmountField<MemoryMib>({'m', "Memory", "MEMORY"}),
    AmountField<AllocatedMib>({0, "AllocMem", "ALLOCMEM"}, Splits::kAlways),
    AmountField<DiskMib>({'d', "Disk", "TMP_DISK"}),
    AmountField<Weight>({'w', "Weight", "WEIGHT"}),
    {{'O', "CPUsLoad", "CPU_LOAD"}, LoadRange, ByLeast<Load>, Splits::kIfExact},
    {{'e', "FreeMem", "FREE_MEM"}, FreeMemoryRange, ByLeast<FreeMib>, Splits::kIfExact},

    // Features that Drover lacks, as Slurm shows them when unused
    {{'V', "Cluster", "CLUSTER"},
     [](Group g) { return Text(g.cluster.empty() ? "N/A" : g.cluster); }},
});

}  // namespace

std::span<const NodeField> NodeFields() { return kNodeFields; }

}  // namespace drover
