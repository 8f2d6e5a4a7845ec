#include "scheduler/shapes.h"

#include <algorithm>

namespace drover {
namespace {

constexpr size_t kShapesAlwaysKept = 1024;
constexpr size_t kMaxChoicesKept = 1024;

}  // namespace

std::strong_ordering Shapes::Key::operator<=>(const Key& other) const {
  const auto order = terms <=> other.terms;
  if (std::is_neq(order) || request == other.request) return order;
  return request->resources <=> other.request->resources;
}

Shapes::Shapes(const NodeTable& table, std::vector<Partition> partitions)
    : table_(table), partitions_(std::move(partitions)) {
  for (const Partition& partition : partitions_) {
    std::vector<NodeIndex> nodes;
    for (const std::string& name : partition.nodes) {
      if (const std::optional<NodeIndex> node = table_.Find(name)) nodes.push_back(*node);
    }
    std::ranges::sort(nodes, {},
                      [&](NodeIndex node) { return std::pair(table_.nodes[node].weight, node); });
    nodes.erase(std::unique(nodes.begin(), nodes.end()), nodes.end());
    partition_sets_.emplace_back(table_.size(), nodes);
    partition_nodes_.push_back(Share(std::move(nodes)));
  }
}

std::optional<uint32_t> Shapes::FindPartition(const std::string& name) const {
  const auto found = std::ranges::find(partitions_, name, &Partition::name);
  if (found == partitions_.end()) return std::nullopt;
  return static_cast<uint32_t>(found - partitions_.begin());
}

Shapes::Choices Shapes::ChoicesOf(const Demand& demand, uint32_t partition, Occupancy occupancy) {
  IdleSupply supply(table_, demand, occupancy);
  std::vector<bool> suitable;
  suitable.reserve(table_.twins.size());
  for (const NodeIndex twin : table_.twins) suitable.push_back(supply.OfferOf({twin}).tasks != 0);
  const ResourceRequest& r = demand.request();
  ChoicesKey key(
      partition, occupancy, suitable,
      {r.constraint, r.preferred_constraint, r.required_nodes, r.excluded_nodes, r.preferred_nodes},
      {r.sockets_per_node, r.cores_per_socket, r.threads_per_core, r.tmp_disk_mib,
       r.required_nodes.empty() ? 0 : r.max_nodes});
  if (const auto found = choices_.find(key); found != choices_.end()) return found->second;
  if (choices_.size() == kMaxChoicesKept) choices_.clear();
  std::vector<Candidates> choices =
      FindCandidates(table_, demand, partition_nodes_[partition], occupancy);
  NodeSet nodes(table_.size());
  for (const Candidates& candidates : choices) nodes |= candidates.set;
  return choices_[std::move(key)] = {Share(std::move(choices)), Share(std::move(nodes))};
}

void Shapes::Assess(Shape& shape) const {
  const Demand& demand = shape.demand;
  const std::vector<NodeIndex>& nodes = *partition_nodes_[shape.partition];
  const std::optional<Fit> fit =
      PlaceOnIdle(table_, demand, *shape.choices, Occupancy::kAsConfigured);
  uint32_t node_count = demand.min_nodes();
  if (fit && demand.wanted_nodes() == demand.min_nodes())
    node_count = static_cast<uint32_t>(fit->nodes.size());
  Scheduler::Assessment& assessment = shape.assessment;
  assessment.requested =
      demand.Totals(node_count, nodes.empty() ? 0 : table_.Memory(nodes.front()));
  if (fit) return;

  uint64_t cpus = 0;
  for (const NodeIndex node : nodes) cpus += table_.ShapeOf(node).cpus;
  const bool at_node_limit = demand.max_nodes() == partitions_[shape.partition].max_nodes &&
                             demand.max_nodes() < nodes.size();
  if (shape.choices->empty() && !nodes.empty()) {
    assessment.obstacle = Reason::kBadConstraints;
  } else if (demand.min_nodes() > demand.max_nodes() || demand.min_nodes() > nodes.size() ||
             (at_node_limit && demand.request().max_nodes == 0)) {
    assessment.obstacle = Reason::kPartitionNodeLimit;
  } else {
    assessment.obstacle =
        assessment.requested.cpus > cpus ? Reason::kPartitionConfig : Reason::kBadConstraints;
  }
}

// Two for each that is made, so that unused ones never come to outnumber the others.
void Shapes::ForgetSome() {
  for (int i = 0; i < 2 && by_age_.size() > kShapesAlwaysKept; ++i, by_age_.pop_front()) {
    const auto oldest = by_age_.front();
    if (oldest->second.use_count() == 1) {
      shapes_.erase(oldest);
    } else {
      by_age_.push_back(oldest);
    }
  }
}

Shared<Shape> Shapes::Of(const Shared<JobRequest>& request, uint32_t partition,
                         const Bounds& bounds) {
  Key key{{partition, request->distribution.over_sockets, table_.Packs(request->distribution),
           bounds.over_partition_max_nodes, bounds.under_partition_min_nodes, bounds.max_nodes},
          request};
  if (const auto found = shapes_.find(key); found != shapes_.end()) return found->second;
  ForgetSome();
  Shape shape{++serial_, partition, Demand(table_, request, partitions_[partition], bounds)};
  const auto choose = [&](Occupancy occupancy) {
    Choices choices = ChoicesOf(shape.demand, partition, occupancy);
    shape.choices = std::move(choices.candidates);
    shape.nodes = std::move(choices.nodes);
  };
  choose(Occupancy::kAsConfigured);
  Assess(shape);
  // A fault may be mended, so it refuses no job; but a job waits for no node that it could not use.
  if (table_.has_faults) choose(Occupancy::kAsIfIdle);
  if (!shape.choices->empty() &&
      shape.choices->front().required.size() >= shape.assessment.requested.nodes &&
      shape.demand.wanted_nodes() == shape.demand.min_nodes())
    shape.nodes = Share(NodeSet(table_.size(), shape.choices->front().required));
  by_age_.push_back(shapes_.emplace(std::move(key), Share(std::move(shape))).first);
  return by_age_.back()->second;
}

}  // namespace drover
