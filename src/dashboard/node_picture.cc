#include "dashboard/node_picture.h"

#include <algorithm>
#include <unordered_map>

#include "base/text.h"
#include "dashboard/queue_picture.h"
#include "views/node_view.h"

namespace drover::dashboard {
namespace {

Health HealthOf(const NodeState& state) {
  using Base = NodeState::Base;
  if (state.base == Base::kDown) return Health::kDown;
  if (state.drain) return Health::kDrained;
  if (state.phase != NodePower::Phase::kUp) return Health::kOff;
  if (state.silent || state.base == Base::kUnknown) return Health::kDown;
  if (state.base == Base::kAllocated) return Health::kFull;
  return state.base == Base::kMixed ? Health::kMixed : Health::kIdle;
}

std::vector<Device> GpusOf(const NodeConfig& config) {
  std::vector<Device> gpus = config.devices;
  std::erase_if(gpus, [](const Device& device) { return device.name != kGpu; });
  std::ranges::sort(gpus, {}, &Device::number);
  if (!gpus.empty()) return gpus;
  for (const Gres& gres : config.gres) {
    for (uint64_t i = 0; gres.name == kGpu && i < gres.count; ++i)
      gpus.push_back({gres.name, gres.type, static_cast<uint32_t>(gpus.size())});
  }
  return gpus;
}

void AddCapacity(const NodeLine& node, Capacity& sum) {
  ++sum.nodes[static_cast<size_t>(node.health)];
  sum.cpus += node.row.config.hardware.cpus;
  sum.held_cpus += node.row.allocated_cpus;
  sum.memory_mib += node.row.config.hardware.memory_mib;
  sum.held_memory_mib += node.row.allocated_memory_mib;
  for (const Device& gpu : node.gpus) {
    ++sum.gpus;
    if (!gpu.fault.empty()) ++sum.faulty_gpus;
    if (!node.held_gpus.Contains(gpu.number)) continue;
    ++sum.held_gpus;
    if (const GpuLoad* load = LoadOf(node, gpu.number)) {
      ++sum.measured_gpus;
      sum.busy_percent += load->busy_percent;
    }
  }
}

}  // namespace

NodePicture::NodePicture(ClusterRows rows) {
  std::unordered_map<std::string, size_t> places;
  for (NodeRow& row : rows.nodes) {
    const NodeState state = StateOf(row);
    if (state.base == NodeState::Base::kFuture) continue;
    places[row.config.name] = nodes.size();
    NodeLine& node = nodes.emplace_back(NodeLine{.health = HealthOf(state),
                                                 .state = CompleteStateName(state),
                                                 .gpus = GpusOf(row.config),
                                                 .held_gpus = GpuNumbers(row.allocated_gres)});
    node.searched = ToLower(fmt::format("{} {} {} {} {}", row.config.name, node.state,
                                        Join(row.config.features, " "),
                                        FormatGresList(row.config.gres), ShownReason(row)));
    node.row = std::move(row);
    AddCapacity(node, capacity);
  }
  for (Partition& partition : rows.partitions) {
    if (partition.hidden) continue;
    Capacity sum;
    for (const std::string& name : partition.nodes) {
      const auto place = places.find(name);
      if (place == places.end()) continue;
      nodes[place->second].partitions.push_back(partition.name);
      AddCapacity(nodes[place->second], sum);
    }
    partitions.push_back({std::move(partition), sum});
  }
}

const GpuLoad* LoadOf(const NodeLine& node, uint32_t gpu) {
  const std::vector<GpuLoad>& loads = node.row.load.gpus;
  const auto found = std::ranges::find(loads, gpu, &GpuLoad::number);
  return found == loads.end() || !node.row.responding ? nullptr : &*found;
}

}  // namespace drover::dashboard
