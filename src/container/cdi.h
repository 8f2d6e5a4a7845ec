// Container Device Interface files, in which a vendor's tool lists what containers need for its
// GPUs.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/result.h"
#include "model/container.h"

namespace drover {

struct CdiEdits {
  std::vector<std::string> environment;  // NAME=VALUE
  std::vector<ContainerMount> mounts;
  std::vector<ContainerMount> devices;
  // From NVIDIA's create-symlinks hook: each link's target and path. No hook is run.
  std::vector<std::pair<std::string, std::string>> links;
};

struct CdiSpec {
  std::string path;
  std::string kind;  // As in nvidia.com/gpu.
  CdiEdits common;
  std::map<std::string, CdiEdits> devices;  // By name.
};

// YAML or JSON.
Result<CdiSpec> ParseCdi(std::string_view text, const std::string& path);

// One for each kind of GPU. A later folder's goes before an earlier one's.
Result<std::vector<CdiSpec>> LoadGpuCdi(const std::vector<std::string>& folders);

}  // namespace drover
