// The nodes at one moment, summed up for the pages.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/requests.h"

namespace drover::dashboard {

// Slurm's many states, as the few that have a colour.
enum class Health : uint8_t { kIdle, kMixed, kFull, kDrained, kDown, kOff };
inline constexpr std::array<std::string_view, 6> kHealthNames = {"idle",    "mixed", "full",
                                                                 "drained", "down",  "off"};
inline std::string_view NameOf(Health health) { return kHealthNames[static_cast<size_t>(health)]; }

struct Capacity {
  std::array<uint32_t, kHealthNames.size()> nodes{};
  uint64_t cpus = 0;
  uint64_t held_cpus = 0;
  uint64_t gpus = 0;
  uint64_t held_gpus = 0;
  uint64_t faulty_gpus = 0;
  uint64_t memory_mib = 0;
  uint64_t held_memory_mib = 0;
  uint64_t measured_gpus = 0;  // Of those that are held.
  uint64_t busy_percent = 0;   // Their sum.
};

struct NodeLine {
  NodeRow row;
  Health health = Health::kIdle;
  std::string state;
  std::vector<std::string> partitions;
  std::vector<Device> gpus;  // Also those that are only counted.
  IdSet held_gpus;
  std::string searched;  // In lower case, all that a search looks at.
};

struct PartitionLine {
  Partition partition;
  Capacity capacity;
};

struct NodePicture {
  explicit NodePicture(ClusterRows rows);

  std::vector<NodeLine> nodes;            // Less FUTURE ones.
  std::vector<PartitionLine> partitions;  // Less hidden ones.
  Capacity capacity;
};

const GpuLoad* LoadOf(const NodeLine& node, uint32_t gpu);

}  // namespace drover::dashboard
