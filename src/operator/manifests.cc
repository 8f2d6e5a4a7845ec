#include "operator/manifests.h"

#include "operator/pod_templates.h"
#include "pod/contract.h"

namespace drover::kube {
namespace {

// More than there can be, so that no pod under the budget is ever evicted. With maxUnavailable: 0
// Kubernetes would count from the scale subresource, which covers only one pool.
constexpr int kAllBusyPods = 1'000'000;

Manifest Owned(const Kind& kind, const ClusterSpec& spec, const std::string& name) {
  Json object = NewObject(kind, spec.space, name);
  object["metadata"]["labels"] = LabelsFor(spec);
  object["metadata"]["ownerReferences"].push_back({{"apiVersion", kSlurmClusters.api_version},
                                                   {"kind", kSlurmClusters.name},
                                                   {"name", spec.name},
                                                   {"uid", spec.uid},
                                                   {"controller", true}});
  return {&kind, std::move(object)};
}

Manifest ServiceFor(const ClusterSpec& spec, const std::string& name, Json selector,
                    uint16_t port) {
  Manifest service = Owned(kServices, spec, name);
  Json& inner = service.object["spec"];
  inner = {{"selector", std::move(selector)}, {"publishNotReadyAddresses", true}};
  inner["ports"].push_back({{"name", "drover"}, {"port", port}});
  return service;
}

Manifest Workload(const Kind& kind, const ClusterSpec& spec, std::string_view role,
                  int64_t replicas, Json pod_template) {
  Manifest workload = Owned(kind, spec, spec.NameFor(role));
  workload.object["spec"] = {{"replicas", replicas},
                             {"selector", {{"matchLabels", LabelsFor(spec, role)}}},
                             {"template", std::move(pod_template)}};
  return workload;
}

// The operator replaces its pods, since not every change to the template is a reason to.
Manifest Controllers(const ClusterSpec& spec, const StateStorage& storage,
                     const std::string& dns_domain) {
  Manifest set = Workload(kStatefulSets, spec, "controller", spec.controllers,
                          ControllerTemplate(spec, storage, dns_domain));
  Json& inner = set.object["spec"];
  inner["serviceName"] = spec.NameFor("nodes");
  inner["podManagementPolicy"] = "Parallel";
  inner["updateStrategy"]["type"] = "OnDelete";
  if (storage.kind != StateStorage::Kind::kNewClaim) return set;
  const Json& stated = At(spec.stated, {"slurmctld", "storage"});
  Json claim;
  claim["metadata"]["name"] = "drover-state";
  claim["spec"]["accessModes"].push_back("ReadWriteOnce");
  claim["spec"]["resources"]["requests"]["storage"] =
      stated.contains("size") ? At(stated, {"size"}) : Json("10Gi");
  SetUnlessEmpty(claim["spec"], "storageClassName", At(stated, {"storageClassName"}));
  inner["volumeClaimTemplates"].push_back(std::move(claim));
  return set;
}

Manifest BusyBudget(const ClusterSpec& spec) {
  Manifest budget = Owned(kBudgets, spec, spec.NameFor("busy"));
  Json labels = LabelsFor(spec, "worker");
  labels[kBusyLabel] = "true";
  budget.object["spec"] = {{"minAvailable", kAllBusyPods},
                           {"selector", {{"matchLabels", std::move(labels)}}}};
  return budget;
}

}  // namespace

std::vector<Manifest> ClusterManifests(const ClusterSpec& spec, const ConfigText& config,
                                       const StateStorage& storage, const std::string& dns_domain) {
  std::vector<Manifest> all;
  all.push_back(Owned(kConfigMaps, spec, spec.NameFor("config")));
  all.back().object["data"] = config.files;
  all.push_back(ServiceFor(spec, spec.NameFor("nodes"), LabelsFor(spec, "worker"), kAgentPort));
  all.back().object["spec"]["clusterIP"] = "None";
  // An address that outlasts the pod, so that no cache of DNS delays its successor.
  for (uint32_t index = 0; index < spec.controllers; ++index) {
    const std::string name = spec.ControllerName(index);
    Json selector = LabelsFor(spec, "controller");
    selector["statefulset.kubernetes.io/pod-name"] = name;
    all.push_back(ServiceFor(spec, name, std::move(selector), kControllerPort));
  }
  if (spec.has_database()) {
    all.push_back(ServiceFor(spec, spec.NameFor("accounting"), LabelsFor(spec, "accounting"),
                             kAccountingPort));
    all.push_back(Workload(kDeployments, spec, "accounting", 1, AccountingTemplate(spec)));
    all.back().object["spec"]["strategy"]["type"] = "Recreate";
  }
  all.push_back(Controllers(spec, storage, dns_domain));
  all.push_back(Workload(kDeployments, spec, "login",
                         NumberAt(spec.stated, {"login", "replicas"}, 1),
                         LoginTemplate(spec, dns_domain)));
  all.push_back(BusyBudget(spec));
  all.push_back(SpecRecord(spec));
  return all;
}

Manifest SpecRecord(const ClusterSpec& spec) {
  Manifest record = Owned(kConfigMaps, spec, spec.NameFor("applied"));
  record.object["data"] = {{"apiVersion", kSlurmClusters.api_version},
                           {"spec", JsonText(spec.stated)}};
  return record;
}

Json WithRecordedSpec(Json cluster, const Json& record) {
  Json stated = ParseJson(TextAt(record, {"data", "spec"}));
  if (OwnerUidOf(record) != UidOf(cluster) || !stated.is_object() ||
      TextAt(record, {"data", "apiVersion"}) != kSlurmClusters.api_version)
    return {};
  cluster["spec"] = std::move(stated);
  return cluster;
}

Json KeySecret(const ClusterSpec& spec, const std::string& key) {
  Json secret = Owned(kSecrets, spec, spec.NameFor("key")).object;
  secret["stringData"][kPodKeyName] = key;
  return secret;
}

Json WorkerPod(const ClusterSpec& spec, const Json& pod_template, const std::string& name) {
  Json pod = Owned(kPods, spec, name).object;
  pod.merge_patch(pod_template);
  pod["metadata"]["labels"][kBusyLabel] = "false";
  pod["spec"]["hostname"] = name;
  return pod;
}

}  // namespace drover::kube
