#include "core/node_listing.h"

#include <algorithm>
#include <utility>

#include "core/permissions.h"
#include "core/queries.h"
#include "core/reservations.h"
#include "scheduler/node_table.h"

namespace drover {
namespace {

// A row has them in its configuration.
AgentInfo WithoutDevices(const AgentInfo& agent) {
  return {agent.hardware,  agent.address,      agent.port,
          agent.version,   agent.architecture, agent.operating_system,
          agent.boot_time, agent.start_time,   {},
          agent.fault};
}

NodeRow RowOfNode(const Cluster& cluster, const NodeTable& table, NodeIndex node,
                  const NodeRecord& record) {
  const NodeConfig& config = table.nodes[node];
  const NodePresence& presence = cluster.PresenceOf(config.name);
  const auto free_mib = static_cast<uint64_t>(table.Available(node, Occupancy::kNow).memory_mib);
  // The scheduler's weight also says whether the node is asleep.
  NodeRow row{.config = {.name = config.name,
                         .hostname = record.hostname,
                         .address = record.address,
                         .weight = record.weight.value_or(cluster.config().nodes[node].weight)},
              .condition = record.condition,
              .comment = record.comment,
              .extra = record.extra,
              .registered = !record.incarnation.empty(),
              .responding = presence.connected,
              .completing = !presence.strays.empty(),
              .agent = WithoutDevices(record.agent),
              .load = presence.load,
              .allocated_cpus = config.hardware.cpus - table.summaries[node].free_cpus,
              .allocated_memory_mib = table.Memory(node) - free_mib,
              .allocated_gres = table.UsedGres(node),
              .last_busy = presence.last_busy,
              .power = record.power,
              .future = config.initial_state == NodeConfig::InitialState::kFuture,
              .dynamic_future = record.claimed};
  const auto jobs = cluster.index().by_node.find(config.name);
  if (jobs == cluster.index().by_node.end()) return row;
  row.jobs = static_cast<uint32_t>(jobs->second.size());
  // As in Slurm, the CPUs of a job that has ended do not count as allocated.
  for (const JobId id : jobs->second) {
    const Shared<Job> job = cluster.FindJob(id);
    if (!HasEnded(job->state)) continue;
    row.completing = true;
    row.allocated_cpus -= std::min(row.allocated_cpus, FindShare(*job, config.name)->cpus);
  }
  return row;
}

std::vector<NodeRow> RowsOfNodes(Cluster& cluster) {
  const NodeTable& table = cluster.scheduler().table();
  const auto& records = cluster.state().nodes;
  std::vector<NodeRow> rows;
  rows.reserve(table.size());
  for (NodeIndex node = 0; node < table.size(); ++node) {
    const std::string& name = table.nodes[node].name;
    if (const auto record = records.find(name); record != records.end()) {
      rows.push_back(RowOfNode(cluster, table, node, *record->second));
    } else {
      rows.push_back(RowOfNode(cluster, table, node, cluster.RecordOf(name)));
    }
  }
  MarkReservedNodes(cluster, rows);
  for (const Promise& promise : cluster.scheduler().Promises()) {
    for (const std::string& node : promise.nodes) rows[*table.Find(node)].planned = true;
  }
  return rows;
}

}  // namespace

Result<NodeListing> NodeListing::Make(Cluster& cluster, const Caller& caller,
                                      const ListNodes& request) {
  const Privacy hidden = HiddenFrom(cluster, caller);
  if ((hidden.nodes && !request.nodes_optional) ||
      (hidden.partitions && !request.partitions_optional))
    return Error{.message = Denied().message};  // scontrol words kDenied as Slurm does for changes.
  NodeListing listing;
  if (!hidden.partitions) {
    listing.first_page_ = {.partitions = cluster.partitions(),
                           .closed_partitions = ClosedPartitions(cluster, caller)};
  }
  if (hidden.nodes) return listing;
  listing.nodes_ = RowsOfNodes(cluster);
  listing.configs_ = cluster.scheduler().table().shared_nodes;
  return listing;
}

ClusterRows NodeListing::NextPage(size_t most_nodes) {
  ClusterRows page = std::exchange(first_page_, {});
  const size_t end = std::min(next_ + most_nodes, nodes_.size());
  page.nodes.reserve(end - next_);
  for (; next_ < end; ++next_) {
    NodeRow& row = page.nodes.emplace_back(std::move(nodes_[next_]));
    NodeConfig own = std::exchange(row.config, (*configs_)[next_]);
    row.config.weight = own.weight;
    if (!own.address.empty()) row.config.address = std::move(own.address);
    if (!own.hostname.empty()) row.config.hostname = std::move(own.hostname);
  }
  return page;
}

}  // namespace drover
