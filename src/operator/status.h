// A SlurmCluster's status, from what a round of the operator has found.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "operator/spec.h"
#include "operator/storage.h"

namespace drover::kube {

struct PoolCounts {
  std::string name;
  uint32_t least = 0;
  uint32_t pods = 0;
  uint32_t ready = 0;
  uint32_t busy = 0;
  uint32_t draining = 0;
  uint32_t outdated = 0;
  std::string trouble;  // Why its first pod that is not running is not.
};

struct Obstacle {
  std::string reason;  // One word, such as VolumeMissing.
  std::string message;
};

struct Census {
  std::vector<Obstacle> obstacles;  // To being ready. The first is told, so causes come first.
  std::vector<PoolCounts> pools;
  StateStorage storage;
  struct Jobs {
    uint64_t pending = 0;
    uint64_t running = 0;
  };
  std::optional<Jobs> jobs;  // Not set while no controller answers.
};

// A condition keeps the time that it has in `before` for as long as its status stays the same.
Json StatusOf(const ClusterSpec& spec, const Census& census, const Json& before, Time now);

// Why a pod is not running, in Kubernetes's words. Empty if it is.
std::string TroubleOf(const Json& pod);

}  // namespace drover::kube
