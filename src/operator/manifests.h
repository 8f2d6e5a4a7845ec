// The objects that a cluster consists of. Each is owned by the SlurmCluster, and goes with it.
#pragma once

#include <string>
#include <vector>

#include "operator/api.h"
#include "operator/config_text.h"
#include "operator/storage.h"

namespace drover::kube {

struct Manifest {
  const Kind* kind = nullptr;
  Json object;
};

// All but the key and the worker pods, with those first that others need.
std::vector<Manifest> ClusterManifests(const ClusterSpec& spec, const ConfigText& config,
                                       const StateStorage& storage, const std::string& dns_domain);
// Keeps the spec that was last applied whole, which stays in force while a later one can't be.
Manifest SpecRecord(const ClusterSpec& spec);
// `cluster` with the spec of that record. Null if the record is not its own, or can't be read.
Json WithRecordedSpec(Json cluster, const Json& record);
Json KeySecret(const ClusterSpec& spec, const std::string& key);
Json WorkerPod(const ClusterSpec& spec, const Json& pod_template, const std::string& name);

}  // namespace drover::kube
