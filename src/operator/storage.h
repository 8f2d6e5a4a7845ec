// Where a controller keeps the queue, so that it outlasts the controller's pod.
#pragma once

#include <string>

#include "operator/spec.h"

namespace drover::kube {

struct StateStorage {
  enum class Kind : uint8_t { kNewClaim, kGivenClaim, kHostPath };
  Kind kind = Kind::kNewClaim;
  std::string location;  // The first controller's claim, or the folder on the host.
  std::string host;      // With kHostPath: that of a lone controller, once it has had one.
};

struct StorageFacts {
  Json recorded;  // status.storage
  bool has_default_class = false;
  bool has_own_claim = false;  // From an earlier cluster of this name.
  std::string controller_host;
};

// A choice once made is kept, whatever becomes of the storage classes.
StateStorage ChooseStorage(const ClusterSpec& spec, const StorageFacts& facts);
Json StorageRecord(const StateStorage& storage);
// As a StatefulSet names it.
std::string OwnClaimName(const ClusterSpec& spec);

}  // namespace drover::kube
