// Cluster's view of its nodes: what slurm.conf, their records and their agents say together.

#include <algorithm>

#include "base/host_list.h"
#include "core/cluster.h"
#include "core/inventory.h"
#include "core/node_devices.h"
#include "core/node_power.h"
#include "scheduler/node_table.h"

namespace drover {
namespace {

NodeConfig AsRecorded(const NodeConfig& configured, const NodeRecord& record) {
  using InitialState = NodeConfig::InitialState;
  NodeConfig node = configured.dynamic && record.definition ? *record.definition : configured;
  if (record.future && *record.future != (node.initial_state == InitialState::kFuture))
    node.initial_state = *record.future ? InitialState::kFuture : InitialState::kUp;
  return node;
}

// Whatever their weights, nodes that are up come before those that would have to be woken.
uint32_t WeightWhenAsleep(uint32_t weight) {
  constexpr uint32_t kHalf = uint32_t{1} << 31;
  return kHalf + std::min(weight, kHalf - 1);
}

}  // namespace

void Cluster::IndexNodes() {
  std::vector<NodeConfig>& nodes = config_.nodes;
  std::erase_if(nodes, [](const NodeConfig& node) { return node.dynamic; });
  const auto stated = static_cast<ptrdiff_t>(nodes.size());
  for (const auto& [name, record] : state_.nodes) {
    if (record->definition && !std::ranges::binary_search(nodes.begin(), nodes.begin() + stated,
                                                          name, HostLess, &NodeConfig::name))
      nodes.push_back(*record->definition);
  }
  if (std::ssize(nodes) != stated) {
    std::ranges::sort(nodes.begin() + stated, nodes.end(), HostLess, &NodeConfig::name);
    std::ranges::inplace_merge(nodes, nodes.begin() + stated, HostLess, &NodeConfig::name);
  }
  node_places_.clear();
  for (size_t i = 0; i < nodes.size(); ++i) {
    node_places_[nodes[i].name] = i;
    const auto record = state_.nodes.find(nodes[i].name);
    if (record != state_.nodes.end()) nodes[i] = AsRecorded(nodes[i], *record->second);
  }
}

void Cluster::FollowNodeChange(const NodeRecord& record) {
  const auto place = node_places_.find(record.name);
  if (place == node_places_.end() && !record.definition) return;
  if (place == node_places_.end()) {
    const auto next =
        std::ranges::upper_bound(config_.nodes, record.name, HostLess, &NodeConfig::name);
    const auto number = static_cast<size_t>(next - config_.nodes.begin());
    config_.nodes.insert(next, AsRecorded(*record.definition, record));
    for (auto& [name, other] : node_places_) other += other >= number ? 1 : 0;
    node_places_[record.name] = number;
  } else if (NodeConfig node = AsRecorded(config_.nodes[place->second], record);
             node != config_.nodes[place->second]) {
    config_.nodes[place->second] = std::move(node);
  } else {
    if (!scheduler_) return;
    const NodeConfig& was = scheduler_->table().nodes[place->second];
    if (const NodeConfig now = EffectiveConfig(node); now != was) {
      const bool may_wait = now_ < next_scheduler_ && now.features == was.features &&
                            now.weight == was.weight && !PresenceOf(record.name).connected &&
                            !index_.by_node.contains(record.name);
      if (may_wait) {
        outdated_nodes_.insert(record.name);
        LookAgainAt(next_scheduler_);
      } else {
        scheduler_ = nullptr;
      }
    }
    return UpdateService(record.name);
  }
  partitions_ = MergePartitions(*this);
  DropScheduler();
}

NodeConfig Cluster::EffectiveConfig(const NodeConfig& configured) const {
  NodeConfig node = configured;
  const auto found = state_.nodes.find(node.name);
  if (found != state_.nodes.end()) node.weight = found->second->weight.value_or(node.weight);
  if (IsAsleep(PhaseOf(*this, node))) node.weight = WeightWhenAsleep(node.weight);
  if (found == state_.nodes.end()) return node;
  const NodeRecord& record = *found->second;
  if (record.features) node.features = record.features->items;
  AdoptDevices(record.agent.devices, node);
  const bool drained_for_it =
      record.condition.drain && record.condition.cause == NodeCondition::Cause::kHardware;
  if (!config_.config_overrides && !record.incarnation.empty() && !drained_for_it) {
    node.hardware.memory_mib = std::min(node.hardware.memory_mib, record.agent.hardware.memory_mib);
  }
  return node;
}

const NodeConfig* Cluster::FindNode(std::string_view name) const {
  const auto place = node_places_.find(name);
  return place == node_places_.end() ? nullptr : &config_.nodes[place->second];
}

NodeRecord Cluster::RecordOf(std::string_view node) const {
  if (const auto found = state_.nodes.find(node); found != state_.nodes.end())
    return *found->second;
  NodeRecord record{.name = std::string(node)};
  if (const NodeConfig* config = FindNode(node)) {
    record.condition.down = config->initial_state == NodeConfig::InitialState::kDown;
    record.condition.drain = config->initial_state == NodeConfig::InitialState::kDrain;
    record.condition.reason = config->initial_reason;
    record.condition.reason_uid = config_.slurm_uid;
    record.power.phase = PhaseOf(*this, *config);
  }
  return record;
}

const NodePresence& Cluster::PresenceOf(std::string_view node) const {
  const auto found = presence_.find(node);
  return found == presence_.end() ? absent_ : found->second;
}

void Cluster::ChangePresence(const std::string& node,
                             const std::function<void(NodePresence&)>& change) {
  NodePresence& presence = presence_[node];
  change(presence);
  if (!presence.connected && !node_places_.contains(node)) presence_.erase(node);
  UpdateService(node);
}

void Cluster::UpdateService(std::string_view node) {
  const auto place = node_places_.find(node);
  if (!scheduler_ || place == node_places_.end()) return;
  scheduler_->SetInService(
      static_cast<NodeIndex>(place->second),
      !outdated_nodes_.contains(node) && IsInService(*this, config_.nodes[place->second]));
}

}  // namespace drover
