// A SlurmCluster's spec, and the names and sizes that follow from it. The CRD's schema has checked
// each value and filled in the defaults.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "operator/json.h"

namespace drover::kube {

// A pod's limits, or else its requests.
struct PodSize {
  std::optional<uint32_t> cpus;
  std::optional<uint64_t> memory_mib;
  std::optional<uint32_t> gpus;
};

struct PoolSpec {
  std::string name;
  std::string partition;
  std::string partition_conf;
  uint32_t least = 0;
  uint32_t most = 0;
  Duration idle_time{};
  std::optional<uint32_t> max_unavailable;
  PodSize size;
  std::string gpu_type;
  std::vector<std::string> features;  // The first is its name.
  Json stated;                        // All of it, for what goes into its pods as it is.
};

struct ClusterSpec {
  std::string name;
  std::string space;
  std::string uid;
  int64_t generation = 0;
  std::string image;
  uint32_t controllers = 1;
  std::vector<PoolSpec> pools;  // That of spec.slurmd, if there is one, comes first.
  Json stated;

  bool has_database() const { return stated.contains("database"); }
  std::string ControllerName(uint32_t index) const;
  std::string NodeName(std::string_view pool, uint32_t ordinal) const;
  // NAME-PART, for the objects of which there is one.
  std::string NameFor(std::string_view part) const;
};

inline constexpr std::string_view kMainPool = "slurmd";

ClusterSpec ReadSpec(const Json& cluster, const std::string& default_image);

struct NodePlace {
  std::string pool;
  uint32_t ordinal = 0;
};
// The reverse of NodeName(). The pool need not be in the spec any more.
std::optional<NodePlace> PlaceOf(const ClusterSpec& spec, std::string_view node);

// Such as 500m, 1.5Gi or 2e3. Nothing if it is none, or is negative.
std::optional<double> ReadQuantity(const Json& value);
// Of a resource list, in whole CPUs and MiB.
PodSize SizeOfResources(const Json& list);

}  // namespace drover::kube
