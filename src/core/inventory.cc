#include "core/inventory.h"

#include <algorithm>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"
#include "config/node_lines.h"
#include "config/slurm_conf.h"
#include "core/decide.h"
#include "core/reserved_nodes.h"
#include "model/node_policy.h"

namespace drover {
namespace {

using Names = std::vector<std::string>;
using Origin = Partition::Origin;
using InitialState = NodeConfig::InitialState;

constexpr size_t kMaxPartitionCount = 10'000;

const NamedNodeSet* FindSet(const Cluster& cluster, const std::string& name) {
  const std::vector<NamedNodeSet>& sets = cluster.config().node_policy->node_sets;
  const auto found = std::ranges::find(sets, name, &NamedNodeSet::name);
  return found == sets.end() ? nullptr : &*found;
}

Error NoSuchNode(const std::string& name) {
  return Fail("Invalid node name specified: there is no node {}", Quoted(name));
}

Status CheckRoom(const Cluster& cluster, size_t added) {
  const size_t count = cluster.config().nodes.size();
  if (count + added <= cluster.config().node_policy->max_node_count) return {};
  return Fail("the cluster has {} nodes; for {} more, set MaxNodeCount={} or higher in {}", count,
              added, count + added, cluster.config().path);
}

Status CheckDefinition(const Cluster& cluster, const NodeConfig& node) {
  if (FindSet(cluster, node.name) != nullptr)
    return Fail("Invalid node name specified: {} is the name of a NodeSet", node.name);
  for (const Gres& gres : node.gres) {
    if (std::ranges::count(cluster.config().gres_types, gres.name) != 0) continue;
    return Fail("Invalid generic resource (gres) specification: add {} to GresTypes",
                Quoted(gres.name));
  }
  return {};
}

NodeRecord NewRecord(const Cluster& cluster, NodeConfig node) {
  NodeRecord record{.name = node.name,
                    .condition = {.down = node.initial_state == InitialState::kDown,
                                  .drain = node.initial_state == InitialState::kDrain,
                                  .reason = node.initial_reason,
                                  .reason_uid = cluster.config().slurm_uid,
                                  .reason_time = cluster.now()}};
  record.power = {.phase = node.cloud ? NodePower::Phase::kOff : NodePower::Phase::kUp,
                  .since = cluster.now()};
  record.definition = std::move(node);
  return record;
}

Result<std::vector<NodeConfig>> NodesDescribed(const Cluster& cluster,
                                               const ChangeInventory& request) {
  const std::string where = "Invalid argument";
  ConfLine line = {{"NodeName", request.names, where}};
  for (const ShownSetting& setting : request.settings)
    line.push_back({setting.name, setting.value, where});
  Findings findings;
  std::vector<NodeConfig> nodes =
      ReadDynamicNodes(line, cluster.config().node_policy->agent_port, findings);
  RETURN_IF_ERROR(findings.ToStatus());
  if (!findings.notes().empty()) return Fail("{}", findings.notes().front());
  return nodes;
}

Status CreateNodes(Cluster& cluster, const ChangeInventory& request) {
  ASSIGN_OR_RETURN(std::vector<NodeConfig> nodes, NodesDescribed(cluster, request));
  for (const NodeConfig& node : nodes) {
    if (!node.cloud && node.initial_state != InitialState::kFuture)
      return Fail("Invalid node state specified: a new node needs State=FUTURE or State=CLOUD");
    if (cluster.FindNode(node.name) != nullptr)
      return Fail("Invalid node name specified: there is a node {} already", node.name);
    RETURN_IF_ERROR(CheckDefinition(cluster, node));
  }
  RETURN_IF_ERROR(CheckRoom(cluster, nodes.size()));
  for (NodeConfig& node : nodes) {
    NodeRecord record = NewRecord(cluster, std::move(node));
    record.created = true;
    cluster.Emit(NodeChanged{std::move(record)});
  }
  return {};
}

Status ForeseeNodes(Cluster& cluster, const ChangeInventory& request) {
  ASSIGN_OR_RETURN(std::vector<NodeConfig> nodes, NodesDescribed(cluster, request));
  size_t added = 0;
  for (const NodeConfig& node : nodes) {
    const NodeConfig* known = cluster.FindNode(node.name);
    if (known != nullptr && !known->dynamic)
      return Fail("Invalid node name specified: {} is in {}", node.name, cluster.config().path);
    RETURN_IF_ERROR(CheckDefinition(cluster, node));
    added += known == nullptr ? 1 : 0;
  }
  RETURN_IF_ERROR(CheckRoom(cluster, added));
  for (NodeConfig& node : nodes) {
    if (cluster.PresenceOf(node.name).connected || cluster.index().by_node.contains(node.name))
      continue;
    node.cloud = true;
    NodeCondition before = cluster.RecordOf(node.name).condition;
    NodeRecord record = NewRecord(cluster, std::move(node));
    if (before.drain && before.cause == NodeCondition::Cause::kAdministrator) {
      before.down = false;
      record.condition = std::move(before);
    }
    cluster.Emit(NodeChanged{std::move(record)});
  }
  return {};
}

Status CheckDeletable(const Cluster& cluster, const std::string& name) {
  const NodeConfig* node = cluster.FindNode(name);
  if (node == nullptr) return NoSuchNode(name);
  if (!node->dynamic) {
    return Fail("Invalid node state specified: {} is not dynamic; remove it from {} instead", name,
                cluster.config().path);
  }
  if (cluster.index().by_node.contains(name) || !cluster.PresenceOf(name).strays.empty())
    return Fail("Requested nodes are busy: {} has jobs", name);
  for (const auto& [title, reservation] : cluster.state().reservations) {
    const bool follows = reservation.Has(ReservationFlag::kAllNodes) ||
                         reservation.Has(ReservationFlag::kPartitionNodes);
    if (!follows && std::ranges::count(reservation.nodes, name) != 0)
      return Fail("Requested nodes are busy: {} is in reservation {}", name, title);
  }
  return {};
}

Status DeleteNodes(Cluster& cluster, const std::string& list) {
  Result<Names> names = ExpandHostList(list);
  if (!names.ok()) return Fail("Invalid node name specified: {}", names.error().message);
  if (names->empty()) return NoSuchNode(list);
  std::ranges::sort(*names, HostLess);
  for (const std::string& name : *names) RETURN_IF_ERROR(CheckDeletable(cluster, name));
  cluster.Emit(NodesDeleted{*names});
  for (const std::string& name : *names) cluster.Send(name, Refusal{"the node has been deleted"});
  for (auto [title, partition] : std::map(cluster.state().changed_partitions)) {
    const auto is_gone = [&](const std::string& node) {
      return std::ranges::binary_search(*names, node, HostLess);
    };
    if (std::erase_if(partition.nodes, is_gone) != 0)
      cluster.Emit(PartitionChanged{std::move(partition)});
  }
  return {};
}

// Leaves in `nodes` only those that no node set accounts for.
Status SeparateNodeSets(const Cluster& cluster, Partition& partition) {
  for (const std::string& name : partition.nodes) {
    if (EqualsIgnoreCase(name, kAllNodes)) {
      partition.node_sets.emplace_back(kAllNodes);
    } else if (FindSet(cluster, name) != nullptr) {
      partition.node_sets.push_back(name);
    } else if (cluster.FindNode(name) == nullptr) {
      return NoSuchNode(name);
    }
  }
  const Names implied = ResolveNodes(cluster, partition.node_sets);
  std::erase_if(partition.nodes, [&](const std::string& name) {
    return cluster.FindNode(name) == nullptr || std::ranges::binary_search(implied, name, HostLess);
  });
  return {};
}

Status StorePartition(Cluster& cluster, Partition changed) {
  RETURN_IF_ERROR(SeparateNodeSets(cluster, changed));
  for (const Duration limit : {changed.max_time, changed.default_time.value_or(kUnlimited)}) {
    if (limit <= Duration() || limit > kUnlimited) return Fail("Invalid time limit specification");
  }
  const Partition* before = cluster.FindPartition(changed.name);
  changed.origin = before == nullptr ? Origin::kCreated : before->origin;
  if (!changed.qos.empty() && (before == nullptr || changed.qos != before->qos) &&
      cluster.directory()->FindQos(changed.qos) == nullptr)
    return Fail("Invalid qos specification: there is no QOS {}", Quoted(changed.qos));
  if (changed.jobs_per_cpu == 0 || changed.grace_time < Duration() ||
      changed.grace_time >= kUnlimited)
    return Fail("Invalid OverSubscribe or GraceTime value");
  for (Partition other : std::vector(cluster.partitions())) {
    if (!changed.is_default || !other.is_default || other.name == changed.name) continue;
    other.is_default = false;
    RETURN_IF_ERROR(SeparateNodeSets(cluster, other));
    cluster.Emit(PartitionChanged{std::move(other)});
  }
  cluster.Emit(PartitionChanged{std::move(changed)});
  return {};
}

Status CreatePartition(Cluster& cluster, const ChangeInventory& request) {
  if (EqualsIgnoreCase(request.names, "DEFAULT"))
    return Fail("Invalid partition name specified: DEFAULT is no name for a partition");
  if (cluster.FindPartition(request.names) != nullptr)
    return Fail("Duplicate partition name: there is a partition {} already", request.names);
  if (cluster.partitions().size() >= kMaxPartitionCount)
    return Fail("there are {} partitions already; delete some", kMaxPartitionCount);
  Partition partition = cluster.config().node_policy->partition_defaults;
  for (const ShownSetting& setting : request.settings)
    RETURN_IF_ERROR(SetPartitionValue(partition, setting.name, setting.value));
  RETURN_IF_ERROR(SetPartitionValue(partition, "PartitionName", request.names));
  if (partition.max_nodes && partition.min_nodes > *partition.max_nodes)
    return Fail("Node count specification invalid: MinNodes is above MaxNodes");
  if (!partition.alternate.empty() && cluster.FindPartition(partition.alternate) == nullptr)
    return Fail("Invalid partition name specified: Alternate={}", Printable(partition.alternate));
  return StorePartition(cluster, std::move(partition));
}

Status DeletePartition(Cluster& cluster, const std::string& name) {
  if (cluster.FindPartition(name) == nullptr) return Fail("Invalid partition name specified");
  JobId user = JobId::kNone;
  cluster.state().jobs.ForEach([&](const Shared<JobRecord>& record) {
    const Job& job = record->job;
    if (!IsFinished(job) &&
        (job.partition == name || std::ranges::count(job.request->partitions, name) != 0))
      user = job.id;
  });
  if (user != JobId::kNone) return Fail("Partition is in use: job {} is in it", user);
  for (const auto& [title, reservation] : cluster.state().reservations) {
    if (reservation.partition == name)
      return Fail("Partition is in use: reservation {} names it", title);
  }
  cluster.Emit(PartitionChanged{{.name = name, .origin = Origin::kDeleted}});
  return {};
}

Status ChangeNodesOrPartitions(Cluster& cluster, const ChangeInventory& request) {
  switch (request.action) {
    case ChangeInventory::Action::kCreateNodes:
      return CreateNodes(cluster, request);
    case ChangeInventory::Action::kDeleteNodes:
      return DeleteNodes(cluster, request.names);
    case ChangeInventory::Action::kCreatePartition:
      return CreatePartition(cluster, request);
    case ChangeInventory::Action::kDeletePartition:
      return DeletePartition(cluster, request.names);
    case ChangeInventory::Action::kForeseeNodes:
      return ForeseeNodes(cluster, request);
  }
  return Fail("the controller is too old to know this request");
}

bool Suits(const NodeConfig& node, const ClaimFutureNode& claim) {
  const Hardware& wanted = node.hardware;
  const Hardware& found = claim.hardware;
  return wanted.sockets == found.sockets && wanted.cores_per_socket == found.cores_per_socket &&
         wanted.threads_per_core == found.threads_per_core &&
         (claim.feature.empty() || std::ranges::count(node.features, claim.feature) != 0);
}

}  // namespace

std::vector<Partition> MergePartitions(const Cluster& cluster) {
  const auto& changed = cluster.state().changed_partitions;
  std::vector<Partition> partitions = cluster.config().partitions;
  for (Partition& partition : partitions) {
    const auto found = changed.find(partition.name);
    if (found != changed.end()) partition = found->second;
  }
  for (const auto& [name, partition] : changed) {
    if (partition.origin == Origin::kCreated &&
        std::ranges::count(partitions, name, &Partition::name) == 0)
      partitions.push_back(partition);
  }
  std::erase_if(partitions, [](const Partition& one) { return one.origin == Origin::kDeleted; });
  const bool any_dynamic = std::ranges::any_of(cluster.config().nodes, &NodeConfig::dynamic);
  for (Partition& partition : partitions) {
    if (!changed.contains(partition.name) && (!any_dynamic || partition.node_sets.empty()))
      continue;
    Names& nodes = partition.nodes;
    nodes.insert(nodes.end(), partition.node_sets.begin(), partition.node_sets.end());
    nodes = ResolveNodes(cluster, nodes);
  }
  return partitions;
}

bool HasNode(const Partition& partition, const std::string& node) {
  return std::ranges::binary_search(partition.nodes, node, HostLess);
}

Names ResolveNodes(const Cluster& cluster, const Names& names) {
  const std::vector<NodeConfig>& all = cluster.config().nodes;
  std::vector<bool> chosen(all.size());
  const auto choose = [&](const std::string& name) {
    const NodeConfig* node = cluster.FindNode(name);
    if (node != nullptr) chosen[static_cast<size_t>(node - all.data())] = true;
    return node != nullptr;
  };
  for (const std::string& name : names) {
    if (name == kAllNodes) chosen.assign(all.size(), true);
    const NamedNodeSet* set = choose(name) ? nullptr : FindSet(cluster, name);
    if (set == nullptr) continue;
    std::ranges::for_each(set->nodes, choose);
    for (size_t i = 0; i < all.size(); ++i) {
      const Names& has = all[i].features;
      if (all[i].dynamic && std::ranges::find_first_of(has, set->features) != has.end())
        chosen[i] = true;
    }
  }
  Names nodes;
  for (size_t i = 0; i < all.size(); ++i) {
    if (chosen[i]) nodes.push_back(all[i].name);
  }
  return nodes;
}

Status AdmitNode(Cluster& cluster, const Register& report) {
  const NodeConfig* node = cluster.FindNode(report.node);
  if (node == nullptr && !report.definition) {
    return Fail(
        "node {} is not in the controller's {}; add it there and run `scontrol reconfigure`",
        Quoted(report.node), cluster.config().path);
  }
  // Or else a node that is being taken away would be back as soon as it was deleted.
  if (node == nullptr && report.has_joined)
    return Fail("node {} was deleted; restart its slurmd to join again", Quoted(report.node));
  if (!report.definition || report.has_joined) return {};
  NodeRecord record = cluster.RecordOf(report.node);
  if (node != nullptr && (!node->dynamic || record.created)) return {};
  NodeConfig definition = *report.definition;
  definition.name = report.node;
  definition.dynamic = true;
  RETURN_IF_ERROR(CheckDefinition(cluster, definition));
  if (node == nullptr) {
    RETURN_IF_ERROR(CheckRoom(cluster, 1));
    record = NewRecord(cluster, std::move(definition));
  } else {
    record.definition = std::move(definition);
  }
  cluster.Emit(NodeChanged{std::move(record)});
  ReviewReservedNodes(cluster);
  return {};
}

Result<NodeConfig> ClaimNode(Cluster& cluster, const ClaimFutureNode& claim) {
  const NodeConfig* chosen = nullptr;
  for (const NodeConfig& node : cluster.config().nodes) {
    const auto record = cluster.state().nodes.find(node.name);
    const bool claimed = record != cluster.state().nodes.end() && record->second->claimed;
    if (claimed && record->second->hostname == claim.hostname) return node;
    if (chosen == nullptr && !claimed && node.initial_state == InitialState::kFuture &&
        Suits(node, claim))
      chosen = &node;
  }
  if (chosen == nullptr) {
    return Fail("no node with State=FUTURE has Sockets={} CoresPerSocket={} ThreadsPerCore={}{}{}",
                claim.hardware.sockets, claim.hardware.cores_per_socket,
                claim.hardware.threads_per_core, claim.feature.empty() ? "" : " and the feature ",
                Printable(claim.feature));
  }
  NodeConfig node = *chosen;
  NodeRecord record = cluster.RecordOf(node.name);
  record.claimed = true;
  record.hostname = claim.hostname;
  record.address = claim.address;
  cluster.Emit(NodeChanged{std::move(record)});
  return node;
}

void DropOverrides(Cluster& cluster) {
  const NodePolicy& policy = *cluster.config().node_policy;
  const auto changed = cluster.state().changed_partitions;
  cluster.Emit(OverridesDropped());
  for (const auto& [name, before] : changed) {
    const Partition* stated = cluster.FindPartition(name);
    if (before.origin == Origin::kDeleted) continue;
    Partition kept = before;
    if (policy.keep_partitions) {
      kept.origin = stated == nullptr ? Origin::kCreated : Origin::kFile;
    } else if (policy.keep_partition_states && stated != nullptr && stated->state != before.state) {
      kept = *stated;
      kept.state = before.state;
    } else {
      continue;
    }
    std::erase_if(kept.nodes,
                  [&](const std::string& node) { return cluster.FindNode(node) == nullptr; });
    CHECK(SeparateNodeSets(cluster, kept).ok());
    cluster.Emit(PartitionChanged{std::move(kept)});
  }
  // A dynamic node that slurm.conf now has is the file's from here on.
  for (const NodeConfig& node : cluster.config().nodes) {
    const auto found = cluster.state().nodes.find(node.name);
    if (node.dynamic || found == cluster.state().nodes.end() || !found->second->definition)
      continue;
    NodeRecord record = *found->second;
    record.definition.reset();
    record.created = false;
    cluster.Emit(NodeChanged{std::move(record)});
  }
}

Result<Done> Decide(Cluster& cluster, const RequestContext& /*context*/,
                    const UpdatePartition& request) {
  if (cluster.FindPartition(request.partition.name) == nullptr)
    return Fail("Invalid partition name specified");
  RETURN_IF_ERROR(StorePartition(cluster, request.partition));
  ReviewReservedNodes(cluster);
  return Done();
}

Result<Done> Decide(Cluster& cluster, const RequestContext& context,
                    const ChangeInventory& request) {
  if (EarlierAnswer(cluster, context) != nullptr) return Done();
  RETURN_IF_ERROR(ChangeNodesOrPartitions(cluster, request));
  ReviewReservedNodes(cluster);
  cluster.Emit(Answered{context.request_id, context.caller.owner.uid});
  return Done();
}

}  // namespace drover
