#include "views/gres_text.h"

#include <algorithm>

#include "base/text.h"
#include "model/gpu_parts.h"

namespace drover {
namespace {

bool IsNumbered(std::string_view name) { return name == kGpu || IsPartOfGpu(name); }

std::string KindText(const Gres& gres) {
  return gres.type.empty() ? gres.name : gres.name + ":" + gres.type;
}

std::string CountText(uint64_t count) {
  std::string unit;
  for (const char next : std::string_view("KMGT")) {
    if (count == 0 || count % 1024 != 0) break;
    count /= 1024;
    unit = next;
  }
  return std::to_string(count) + unit;
}

std::string UsedText(const GresGrant& grant) {
  std::string text = FormatGresList({grant.gres});
  if (grant.devices.empty() && !IsNumbered(grant.gres.name)) return text;
  return fmt::format("{}(IDX:{})", text, grant.devices.empty() ? "N/A" : RangesText(grant.devices));
}

IdSet SocketsNear(const Gres& gres, const NodeConfig& node) {
  IdSet numbers;
  for (const Device& device : node.devices) {
    if (device.name == gres.name && (gres.type.empty() || EqualsIgnoreCase(device.type, gres.type)))
      numbers.Insert(device.number);
  }
  const std::string_view name = IsPartOfGpu(gres.name) ? kGpu : gres.name;
  const uint32_t cores = std::max(node.hardware.cores_per_socket, 1U);
  const uint32_t last = std::max(node.hardware.sockets, 1U) - 1;
  std::vector<IdSet::Range> sockets;
  for (const Device& device : node.devices) {
    if (device.name != name || !numbers.Contains(device.number)) continue;
    for (const IdSet::Range& range : device.cores.ranges()) {
      sockets.push_back({std::min(range.first / cores, last), std::min(range.last / cores, last)});
    }
  }
  return IdSet::FromRanges(std::move(sockets));
}

// Shards fail with their GPU, which speaks for them.
bool ShowsFault(const Device& device) { return !device.fault.empty() && !IsPartOfGpu(device.name); }

}  // namespace

std::string RangesText(const IdSet& numbers) {
  std::vector<std::string> ranges;
  for (const IdSet::Range& range : numbers.ranges()) {
    ranges.push_back(range.first == range.last ? std::to_string(range.first)
                                               : fmt::format("{}-{}", range.first, range.last));
  }
  return Join(ranges, ",");
}

std::vector<GresGrant> MergeGrants(const std::vector<GresGrant>& grants) {
  std::vector<GresGrant> merged;
  for (const GresGrant& grant : grants) {
    auto same = std::ranges::find_if(merged, [&](const GresGrant& other) {
      return other.gres.name == grant.gres.name && other.gres.type == grant.gres.type;
    });
    if (same == merged.end())
      same = merged.insert(same, GresGrant{{grant.gres.name, grant.gres.type}, {}});
    if (grant.gres.count == 0) continue;
    same->gres.count += grant.gres.count;
    for (const uint32_t number : grant.devices.ToVector()) same->devices.Insert(number);
  }
  return merged;
}

std::string GrantsText(const std::vector<GresGrant>& grants) {
  std::vector<std::string> items;
  for (const GresGrant& grant : MergeGrants(grants)) {
    items.push_back(grant.devices.empty()
                        ? fmt::format("{}(CNT:{})", KindText(grant.gres), grant.gres.count)
                        : UsedText(grant));
  }
  return Join(items, ",");
}

std::string NodeGresText(const NodeConfig& node) {
  std::vector<std::string> items;
  for (const Gres& gres : node.gres) {
    const bool unconsumed = std::ranges::count(node.unconsumed_gres, gres.name) != 0;
    const IdSet sockets = SocketsNear(gres, node);
    items.push_back(fmt::format("{}{}:{}{}", KindText(gres), unconsumed ? ":no_consume" : "",
                                CountText(gres.count),
                                sockets.empty() ? "" : "(S:" + RangesText(sockets) + ")"));
  }
  return Join(items, ",");
}

std::vector<std::string> GresNames(const std::vector<NodeRow>& nodes) {
  std::vector<std::string> names;
  for (const NodeRow& node : nodes) {
    for (const Gres& gres : node.config.gres) {
      if (std::ranges::find(names, gres.name) == names.end()) names.push_back(gres.name);
    }
  }
  return names;
}

std::string GresUsedText(const NodeRow& node, const std::vector<std::string>& gres_names) {
  const std::vector<GresGrant> grants = MergeGrants(node.allocated_gres);
  std::vector<std::string> items;
  for (const std::string& name : gres_names) {
    const size_t before = items.size();
    for (const GresGrant& grant : grants) {
      if (grant.gres.name == name) items.push_back(UsedText(grant));
    }
    if (items.size() == before) items.push_back(name + ":0");
  }
  return Join(items, ",");
}

std::string GresDrainText(const NodeConfig& node) {
  std::vector<GresGrant> drained;
  for (const Device& device : node.devices) {
    if (!ShowsFault(device)) continue;
    drained.push_back({{device.name, device.type, device.count},
                       IdSet::FromRanges({{device.number, device.number}})});
  }
  return GrantsText(drained);
}

std::string DeviceFaultsText(const NodeConfig& node) {
  struct Fault {
    const Device* first = nullptr;
    IdSet numbers;
  };
  std::vector<Fault> faults;
  for (const Device& device : node.devices) {
    if (!ShowsFault(device)) continue;
    auto same = std::ranges::find_if(faults, [&](const Fault& other) {
      return other.first->name == device.name && other.first->fault == device.fault;
    });
    if (same == faults.end()) same = faults.insert(same, {&device, {}});
    same->numbers.Insert(device.number);
  }
  std::vector<std::string> items;
  items.reserve(faults.size());
  for (const auto& [first, numbers] : faults) {
    items.push_back(fmt::format("{} {}: {}", first->name, RangesText(numbers), first->fault));
  }
  return Join(items, "; ");
}

}  // namespace drover
