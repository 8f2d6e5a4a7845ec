// The pods of a cluster. Each template has `metadata` and `spec`.
#pragma once

#include <set>
#include <string>

#include "operator/spec.h"
#include "operator/storage.h"

namespace drover::kube {

inline constexpr std::string_view kManagerLabel = "app.kubernetes.io/managed-by";
inline constexpr std::string_view kManager = "drover-operator";
inline constexpr std::string_view kClusterLabel = "app.kubernetes.io/instance";
inline constexpr std::string_view kRoleLabel = "app.kubernetes.io/component";
inline constexpr std::string_view kPoolLabel = "drover/pool";
inline constexpr std::string_view kBusyLabel = "drover/busy";
// A fingerprint of the template that a pod was made from.
inline constexpr std::string_view kTemplateAnnotation = "drover/template";
// One of the ConfigMap. Any change to a pod has the kubelet refresh its mounts at once.
inline constexpr std::string_view kConfigAnnotation = "drover/config";

// With no `role`, those of all the cluster's objects.
Json LabelsFor(const ClusterSpec& spec, std::string_view role = "");

Json WorkerTemplate(const ClusterSpec& spec, const PoolSpec& pool, const std::string& dns_domain);
Json ControllerTemplate(const ClusterSpec& spec, const StateStorage& storage,
                        const std::string& dns_domain);
Json LoginTemplate(const ClusterSpec& spec, const std::string& dns_domain);
Json AccountingTemplate(const ClusterSpec& spec);

// The PersistentVolumeClaims that workers' mounts refer to.
std::set<std::string> MountedClaims(const ClusterSpec& spec);
// Refuses what the schema can't: fields that contradict each other, or would have no effect.
Status CheckPodFields(const ClusterSpec& spec);

}  // namespace drover::kube
