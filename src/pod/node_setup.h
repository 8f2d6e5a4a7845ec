// How a worker pod becomes a node: its size, its fences, and which GPUs are its own.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/result.h"
#include "gpu/found_gpu.h"

namespace drover {

// What the pod's specification says.
struct PodGrant {
  std::optional<uint32_t> cpus;
  std::optional<uint64_t> memory_mib;
  std::optional<uint32_t> gpus;
  std::string gpu_type;
  std::string features;  // Comma-separated.
  std::string address;
  std::string service;  // A name that DNS has for as long as the SlurmCluster exists.
  bool privileged = false;
};

struct PodSight {
  uint32_t cpus = 0;  // Those that it may run on.
  std::vector<FoundGpu> gpus;
  std::vector<std::string> given_gpus;  // UUIDs or indices, as the device plugin names them.
};

struct NodeSetup {
  std::string settings;  // For slurmd --conf.
  std::string gres_conf;
  std::string cgroup_conf;
  std::vector<std::string> hidden_files;  // Of GPUs that no fence would cover.
};

PodSight LookAroundPod();
// Fails if a privileged pod can't tell its own GPUs from others'.
Result<NodeSetup> PlanNodeSetup(const PodGrant& grant, const PodSight& sight);

}  // namespace drover
