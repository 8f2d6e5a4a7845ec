// What the threads that look after the clusters have in common.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "operator/mirror.h"

namespace drover::kube {

struct World {
  ApiAccess access;
  std::string default_image;
  std::string dns_domain;
  std::string identity;
  std::map<const Kind*, std::unique_ptr<Mirror>> mirrors;

  const Mirror& operator[](const Kind& kind) const { return *mirrors.at(&kind); }
};

// Those that ClusterManifests() has.
inline constexpr const Kind* kAppliedKinds[] = {&kConfigMaps, &kServices, &kStatefulSets,
                                                &kDeployments, &kBudgets};

}  // namespace drover::kube
