#include "scheduler/node_table.h"

#include <algorithm>
#include <functional>

#include "model/scheduling_config.h"

namespace drover {

NodeTable::NodeTable(std::vector<NodeConfig> configs, const ClusterConfig& cluster)
    : shared_nodes(Share(std::move(configs))),
      nodes(*shared_nodes),
      cpu_unit(cluster.cpu_unit),
      memory_is_consumed(cluster.memory_is_consumed),
      default_binding(cluster.enforce_gres_binding ? GresBinding::kEnforce : GresBinding::kDefault),
      default_spread(cluster.node_settings.block_over_sockets ? Distribution::Spread::kBlock
                                                              : Distribution::Spread::kDefault),
      packs_nodes(cluster.packs_nodes),
      serial_at_end(cluster.scheduling->serial_at_end),
      summaries(nodes.size()),
      tenants(nodes.size()),
      free_(nodes.size()) {
  std::vector<NodeIndex> first_of_shape;
  for (NodeIndex node = 0; node < nodes.size(); ++node) AddNode(node, first_of_shape);
  network = Network(cluster.topology, by_name_);
}

bool NodeTable::Packs(const Distribution& distribution) const {
  return distribution.pack ||
         (packs_nodes && !distribution.no_pack && distribution.kind <= Distribution::Kind::kBlock);
}

void NodeTable::AddNode(NodeIndex node, std::vector<NodeIndex>& first_of_shape) {
  constexpr size_t kRecentShapes = 16;
  const NodeConfig& config = nodes[node];
  by_name_[config.name] = node;
  size_t shape = shapes_.size() - std::min(shapes_.size(), kRecentShapes);
  while (shape < shapes_.size() && !HaveSameShape(config, nodes[first_of_shape[shape]])) ++shape;
  if (shape == shapes_.size()) {
    shapes_.emplace_back(config, kinds);
    first_of_shape.push_back(node);
  }
  shape_of_.push_back(static_cast<uint32_t>(shape));

  const uint64_t memory = config.hardware.memory_mib;
  whole_.push_back(shapes_[shape].all);
  whole_.back().memory_mib =
      static_cast<int64_t>(memory - std::min(memory, config.reserved_memory_mib));
  healthy_.push_back(whole_.back());
  healthy_.back().Subtract(shapes_[shape].Faulty(config));

  const auto is_faulty = [&](NodeIndex one) {
    return std::ranges::any_of(nodes[one].devices,
                               [](const Device& device) { return !device.fault.empty(); });
  };
  has_faults = has_faults || is_faulty(node);
  const bool like_last = node > 0 && shape_of_[node - 1] == shape &&
                         Memory(node - 1) == Memory(node) && !is_faulty(node - 1) &&
                         !is_faulty(node);
  summaries[node].twin = like_last ? summaries[node - 1].twin : node;
  if (!like_last) twins.push_back(node);
  summaries[node].weight = config.weight;
  has_weights = has_weights || config.weight != nodes.front().weight;
  most_cpus = std::max(most_cpus, shapes_[shape].cpus);
  most_gpus = std::max(most_gpus, shapes_[shape].gpus.Count());
  Recount(node);
}

std::optional<NodeIndex> NodeTable::Find(std::string_view name) const {
  const auto found = by_name_.find(name);
  return found == by_name_.end() ? std::nullopt : std::optional(found->second);
}

std::vector<GresGrant> NodeTable::UsedGres(NodeIndex node) const {
  Resources used;
  for (const Tenant& tenant : tenants[node]) {
    used.devices |= tenant.held.devices;
    used.counts.Combine(tenant.held.counts, std::plus());
  }
  for (const GresPool& pool : ShapeOf(node).pools) {
    if (!pool.consumed && pool.form != GresPool::Form::kNumbered) used.counts.At(pool.counter) = 0;
  }
  return ShapeOf(node).Grants(used, true);
}

Resources NodeTable::Read(NodeIndex node, const NodeShare& share) const {
  return ShapeOf(node).Read(share.cpu_ids, memory_is_consumed ? share.memory_mib : 0, share.gres);
}

Resources NodeTable::ClaimOf(NodeIndex node, const Resources& held) const {
  const NodeShape& shape = ShapeOf(node);
  Resources claim = shape.Claim(held);
  if (cpu_unit == ClusterConfig::CpuUnit::kCpu && shape.core_cpus > 1)
    claim.cpus = shape.all.cpus - (shape.all.cpus - held.cpus).WholeRuns(shape.core_cpus);
  return claim;
}

const Resources& NodeTable::Occupy(NodeIndex node, const NodeShare& share, const Tenancy& tenancy) {
  Resources held = Read(node, share);
  const uint32_t lost_cpus = share.cpus - std::min(share.cpus, held.cpus.Count());
  tenants[node].push_back({tenancy, std::move(held), lost_cpus});
  Recount(node);
  return tenants[node].back().held;
}

void NodeTable::Vacate(NodeIndex node, JobId job) {
  std::erase_if(tenants[node], [&](const Tenant& tenant) { return tenant.tenancy.job == job; });
  Recount(node);
}

void NodeTable::Recount(NodeIndex node) {
  const NodeShape& shape = ShapeOf(node);
  Summary& summary = summaries[node];
  Resources& free = free_[node];
  free = healthy_[node];
  summary.reserved_for_a_user = false;
  uint64_t lost_cpus = 0;
  for (const Tenant& tenant : tenants[node]) {
    Resources claim = ClaimOf(node, tenant.held);
    if (tenant.tenancy.holds_cpus) {
      lost_cpus += tenant.lost_cpus;
    } else {
      claim.cpus = {};
    }
    free.Subtract(claim);
    if (tenant.tenancy.excludes_other_users) summary.reserved_for_a_user = true;
  }
  if (lost_cpus != 0) free.cpus -= free.cpus.Lowest(lost_cpus);
  summary.free_cpus = free.cpus.Count();
  summary.free_gpus = (free.devices & shape.gpus).Count();
  summary.idle = tenants[node].empty();
}

}  // namespace drover
