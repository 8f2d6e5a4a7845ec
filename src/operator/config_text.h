// The files that a cluster's pods read: slurm.conf and those beside it, and the users.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "operator/spec.h"

namespace drover::kube {

inline constexpr uint16_t kControllerPort = 6817;
inline constexpr uint16_t kAgentPort = 6818;
inline constexpr uint16_t kAccountingPort = 6819;

struct ConfigText {
  std::map<std::string, std::string> files;
  std::vector<std::string> notes;  // On settings that are not in effect as they are written.
  bool enforces_limits = false;
};

// Fails with all that the controller would find wrong with them.
Result<ConfigText> WriteConfigText(const ClusterSpec& spec);

}  // namespace drover::kube
