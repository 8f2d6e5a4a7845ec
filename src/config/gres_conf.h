// gres.conf: which device files stand behind a node's generic resources.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "config/conf_lines.h"
#include "model/cluster_config.h"

namespace drover {

inline constexpr size_t kMaxDevicesPerNode = 1024;
// The Device::name of a GPU that the driver has and gres.conf leaves out. No Gres= can name it, so
// every job is fenced off from it.
inline constexpr std::string_view kUnlistedGpu = "(unlisted gpu)";

struct GresConf {
  enum class Detection : uint8_t {
    kUnstated,  // NVML is asked if it is there, and lines that name GPUs' files settle the list.
    kRequired,  // AutoDetect=nvml or nvidia: all that is found counts.
    kOff,
  };

  // One for each device, and one for each line that only counts. A shard's or mps's has the file of
  // its GPU.
  struct Entry {
    std::string name;
    std::string type;
    uint64_t count = 1;
    std::vector<std::string> files;
    IdSet cores;
    std::vector<uint32_t> links;
  };

  Detection detection = Detection::kUnstated;
  std::vector<Entry> entries;
  std::optional<GpuVariables> variables;  // From Flags, which hold for all the node's GPUs.
  bool uuids = false;                     // Flags=env_uuid
  std::vector<std::string> notes;
};

// What the file says about `node`. The error lists every fault, each with its file and line.
Result<GresConf> ParseGresConf(std::string_view text, const std::string& path,
                               const ClusterConfig& config, const NodeConfig& node);
// The same for lines that have been read, as when they are checked for many nodes.
GresConf ReadGresConf(const std::vector<ConfLine>& lines, const ClusterConfig& config,
                      const NodeConfig& node, Findings& findings);
// The file beside slurm.conf, which need not exist.
Result<GresConf> LoadGresConf(const ClusterConfig& config, const NodeConfig& node);

}  // namespace drover
