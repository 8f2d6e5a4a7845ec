#include "operator/pod_templates.h"

#include <algorithm>

#include "base/text.h"
#include "pod/contract.h"

namespace drover::kube {
namespace {

constexpr int kOwnerOnly = 0400;
constexpr int kDaemonGraceSeconds = 10;

Json& ContainerOf(Json& pod) { return pod["spec"]["containers"][0]; }

bool HasEntry(const Json& list, std::string_view key, const std::string& value) {
  return std::any_of(list.begin(), list.end(),
                     [&](const Json& one) { return TextAt(one, {key}) == value; });
}

Json VolumeNamed(const ClusterSpec& spec, const std::string& name) {
  for (const Json& volume : At(spec.stated, {"volumes"})) {
    if (TextAt(volume, {"name"}) == name) return volume;
  }
  return {{"name", name}, {"persistentVolumeClaim", {{"claimName", name}}}};
}

void AddMount(Json& pod, Json volume, Json mount) {
  Json& volumes = pod["spec"]["volumes"];
  mount["name"] = volume["name"];
  if (!HasEntry(volumes, "name", TextAt(volume, {"name"}))) volumes.push_back(std::move(volume));
  ContainerOf(pod)["volumeMounts"].push_back(std::move(mount));
}

// Returns the Secret's volume source.
Json& MountSecret(Json& pod, const char* volume, const std::string& secret, std::string_view path) {
  AddMount(pod,
           {{"name", volume}, {"secret", {{"secretName", secret}, {"defaultMode", kOwnerOnly}}}},
           {{"mountPath", path}, {"readOnly", true}});
  return pod["spec"]["volumes"].back()["secret"];
}

// Of two at one path, the first holds.
void AddUsersMounts(const ClusterSpec& spec, const PoolSpec& pool, Json& pod) {
  for (const Json& mount : At(pool.stated, {"volumeMounts"})) {
    if (!HasEntry(ContainerOf(pod)["volumeMounts"], "mountPath", TextAt(mount, {"mountPath"})))
      AddMount(pod, VolumeNamed(spec, TextAt(mount, {"name"})), mount);
  }
}

// Returns a reference to it, for the container's arguments.
std::string AddVariable(Json& pod, const char* name, Json source) {
  ContainerOf(pod)["env"].push_back({{"name", name}, {"valueFrom", std::move(source)}});
  return fmt::format("$({})", name);
}

// `stated` is the part of the spec for these pods.
Json BasicTemplate(const ClusterSpec& spec, std::string_view role, const char* daemon,
                   const Json& stated) {
  const std::string image = TextAt(stated, {"image"});
  Json container = {{"name", daemon}, {"image", image.empty() ? spec.image : image}};
  container["command"] = Json::array({"drover", "pod", daemon});
  container["terminationMessagePolicy"] = "FallbackToLogsOnError";
  SetUnlessEmpty(container, "resources", At(stated, {"resources"}));
  SetUnlessEmpty(container, "imagePullPolicy", At(spec.stated, {"imagePullPolicy"}));
  Json pod = {{"metadata", {{"labels", LabelsFor(spec, role)}}}};
  Json& inner = pod["spec"];
  inner = {{"automountServiceAccountToken", false},
           {"enableServiceLinks", false},
           {"terminationGracePeriodSeconds",
            NumberAt(stated, {"terminationGracePeriodSeconds"}, kDaemonGraceSeconds)},
           {"securityContext", {{"runAsUser", 0}, {"runAsGroup", 0}}}};
  inner["containers"].push_back(std::move(container));
  SetUnlessEmpty(inner, "imagePullSecrets", At(spec.stated, {"imagePullSecrets"}));
  for (const char* key : {"nodeSelector", "tolerations", "priorityClassName", "runtimeClassName"})
    SetUnlessEmpty(inner, key, At(stated, {key}));
  AddMount(pod, {{"name", "drover-config"}, {"configMap", {{"name", spec.NameFor("config")}}}},
           {{"mountPath", kPodConfigMount}, {"readOnly", true}});
  MountSecret(pod, "drover-key", spec.NameFor("key"), kPodKeyMount);
  return pod;
}

void ResolveNodeNames(const ClusterSpec& spec, const std::string& dns_domain, Json& pod) {
  pod["spec"]["dnsConfig"]["searches"].push_back(
      fmt::format("{}.{}.svc.{}", spec.NameFor("nodes"), spec.space, dns_domain));
}

// For a size that the spec leaves open, Kubernetes gives a LimitRange's, or what the host can
// spare.
void DescribeNode(const PoolSpec& pool, Json& pod) {
  const auto limit = [&](const char* name, const char* resource, const char* unit) {
    return AddVariable(pod, name,
                       {{"resourceFieldRef", {{"resource", resource}, {"divisor", unit}}}});
  };
  const auto& [cpus, memory_mib, gpus] = pool.size;
  std::vector<std::string> arguments = {
      "--cpus=" + (cpus ? std::to_string(*cpus) : limit("DROVER_POD_CPUS", "limits.cpu", "1")),
      "--memory=" + (memory_mib ? std::to_string(*memory_mib)
                                : limit("DROVER_POD_MEMORY", "limits.memory", "1Mi")),
      "--features=" + Join(pool.features, ","),
      "--address=" +
          AddVariable(pod, "DROVER_POD_ADDRESS", {{"fieldRef", {{"fieldPath", "status.podIP"}}}})};
  if (gpus) arguments.push_back(fmt::format("--gpus={}", *gpus));
  if (!pool.gpu_type.empty()) arguments.push_back("--gpu-type=" + pool.gpu_type);
  if (FlagAt(pool.stated, {"privileged"})) arguments.emplace_back("--privileged");
  ContainerOf(pod)["args"] = arguments;
}

// RDMA pins memory, and NCCL and UCX outgrow the 64 MiB of /dev/shm that a container has.
void AddFastNetworks(const PoolSpec& pool, Json& pod) {
  std::vector<std::string> networks;
  for (const Json& network : At(pool.stated, {"networks"})) networks.push_back(TextAt(network, {}));
  const Json& devices = At(pool.stated, {"rdmaResources"});
  const bool is_fast = !networks.empty() || !devices.empty();
  if (!networks.empty())
    pod["metadata"]["annotations"]["k8s.v1.cni.cncf.io/networks"] = Join(networks, ",");
  for (const auto& device : devices.items()) {
    for (const char* side : {"limits", "requests"})
      ContainerOf(pod)["resources"][side][device.key()] = device.value();
  }
  if (is_fast) ContainerOf(pod)["securityContext"]["capabilities"]["add"].push_back("IPC_LOCK");
  const Json& size = At(pool.stated, {"sharedMemory"});
  if ((!is_fast && size.is_null()) ||
      HasEntry(ContainerOf(pod)["volumeMounts"], "mountPath", "/dev/shm"))
    return;
  Json memory = {{"medium", "Memory"}};
  SetUnlessEmpty(memory, "sizeLimit", size);
  AddMount(pod, {{"name", "drover-shm"}, {"emptyDir", std::move(memory)}},
           {{"mountPath", "/dev/shm"}});
}

void Stamp(Json& pod) {
  const std::string fingerprint = Fingerprint(pod);
  pod["metadata"]["annotations"][kTemplateAnnotation] = fingerprint;
}

// Each controller has a folder of its own name there.
void MountState(const StateStorage& storage, Json& pod) {
  Json volume = {{"name", "drover-state"}};
  if (storage.kind == StateStorage::Kind::kHostPath) {
    volume["hostPath"] = {{"path", storage.location}, {"type", "DirectoryOrCreate"}};
  } else {
    volume["persistentVolumeClaim"]["claimName"] = storage.location;
  }
  const std::string folder =
      AddVariable(pod, "DROVER_POD_NAME", {{"fieldRef", {{"fieldPath", "metadata.name"}}}});
  AddMount(pod, std::move(volume), {{"mountPath", kPodStateMount}, {"subPathExpr", folder}});
  // The StatefulSet adds this one, from its claim template.
  if (Json& volumes = pod["spec"]["volumes"]; storage.kind == StateStorage::Kind::kNewClaim)
    volumes.erase(volumes.size() - 1);
}

Status CheckPool(const ClusterSpec& spec, const PoolSpec& pool) {
  if (!pool.gpu_type.empty() && pool.size.gpus.value_or(0) == 0)
    return Fail("pool {}: gpuType needs GPUs among its resources", pool.name);
  if (pool.stated.contains("sharedMemory") &&
      HasEntry(At(pool.stated, {"volumeMounts"}), "mountPath", "/dev/shm"))
    return Fail("pool {}: give either sharedMemory or a mount at /dev/shm", pool.name);
  if (EqualsIgnoreCase(pool.partition, "DEFAULT"))
    return Fail("pool {}: a partition can't be named {}", pool.name, pool.partition);
  // Partitions find a pool's nodes by the feature of its name.
  for (const PoolSpec& other : spec.pools) {
    if (other.name != pool.name && IsListed(pool.features, other.name))
      return Fail("pool {}: the feature {} would put its nodes in the pool of that name", pool.name,
                  other.name);
  }
  if (!FlagAt(pool.stated, {"privileged"})) {
    if (HasEntry(At(pool.stated, {"volumeMounts"}), "mountPropagation", "Bidirectional"))
      return Fail("pool {}: mountPropagation: Bidirectional needs privileged: true", pool.name);
    return {};
  }
  for (const auto& limit : At(pool.stated, {"resources", "limits"}).items()) {
    if (limit.key() == "amd.com/gpu" || limit.key().starts_with("gpu.intel.com/"))
      return Fail("pool {}: a privileged pod can't tell which of its host's {} are its own",
                  pool.name, limit.key());
  }
  return {};
}

}  // namespace

Json LabelsFor(const ClusterSpec& spec, std::string_view role) {
  Json labels;
  labels[kManagerLabel] = kManager;
  labels[kClusterLabel] = spec.name;
  if (!role.empty()) labels[kRoleLabel] = role;
  return labels;
}

Json WorkerTemplate(const ClusterSpec& spec, const PoolSpec& pool, const std::string& dns_domain) {
  Json pod = BasicTemplate(spec, "worker", "slurmd", pool.stated);
  pod["metadata"]["labels"][kPoolLabel] = pool.name;
  pod["spec"]["subdomain"] = spec.NameFor("nodes");
  SetUnlessEmpty(ContainerOf(pod), "env", At(spec.stated, {"env"}));
  ResolveNodeNames(spec, dns_domain, pod);
  DescribeNode(pool, pod);
  ContainerOf(pod)["args"].push_back(
      fmt::format("--service={}.{}.svc.{}.", spec.ControllerName(0), spec.space, dns_domain));
  AddUsersMounts(spec, pool, pod);
  AddFastNetworks(pool, pod);
  if (FlagAt(pool.stated, {"privileged"})) {
    ContainerOf(pod)["securityContext"]["privileged"] = true;
    // A job's container is an overlay, which can't lie on the pod's own.
    AddMount(pod, {{"name", "drover-cache"}, {"emptyDir", Json::object()}},
             {{"mountPath", kPodCacheMount}});
  }
  Stamp(pod);
  return pod;
}

Json ControllerTemplate(const ClusterSpec& spec, const StateStorage& storage,
                        const std::string& dns_domain) {
  const Json& stated = At(spec.stated, {"slurmctld"});
  Json pod = BasicTemplate(spec, "controller", "slurmctld", stated);
  ResolveNodeNames(spec, dns_domain, pod);
  ContainerOf(pod)["securityContext"]["allowPrivilegeEscalation"] = false;
  if (const std::string secret = TextAt(stated, {"etcd", "tlsSecretName"}); !secret.empty())
    MountSecret(pod, "drover-etcd", secret, kPodEtcdMount);
  MountState(storage, pod);
  // These take a restart, unlike the rest of slurm.conf.
  pod["metadata"]["annotations"]["drover/start-settings"] =
      Fingerprint(Json::array({spec.controllers, At(stated, {"etcd"}), spec.has_database()}));
  Json apart = {{"topologyKey", "kubernetes.io/hostname"}};
  apart["labelSelector"]["matchLabels"] = LabelsFor(spec, "controller");
  pod["spec"]["affinity"]["podAntiAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"]
      .push_back({{"weight", 100}, {"podAffinityTerm", std::move(apart)}});
  // The host is that of the pod which runs, so naming it does not outdate that pod.
  Stamp(pod);
  if (storage.host.empty()) return pod;
  Json term;
  term["matchFields"].push_back(
      {{"key", "metadata.name"}, {"operator", "In"}, {"values", Json::array({storage.host})}});
  pod["spec"]["affinity"]["nodeAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"]
     ["nodeSelectorTerms"]
         .push_back(std::move(term));
  // It can go nowhere else, and while it is away all workers count as busy, so that `kubectl drain`
  // of its host would never end.
  pod["spec"]["tolerations"].push_back({{"key", "node.kubernetes.io/unschedulable"},
                                        {"operator", "Exists"},
                                        {"effect", "NoSchedule"}});
  return pod;
}

Json LoginTemplate(const ClusterSpec& spec, const std::string& dns_domain) {
  Json pod = BasicTemplate(spec, "login", "sackd", At(spec.stated, {"login"}));
  SetUnlessEmpty(ContainerOf(pod), "env", At(spec.stated, {"env"}));
  ResolveNodeNames(spec, dns_domain, pod);
  for (const PoolSpec& pool : spec.pools) AddUsersMounts(spec, pool, pod);
  // Kubernetes allows that only to a privileged pod.
  for (Json& mount : ContainerOf(pod)["volumeMounts"]) {
    if (TextAt(mount, {"mountPropagation"}) == "Bidirectional")
      mount["mountPropagation"] = "HostToContainer";
  }
  // A job starts in the folder that it came from, so that should be one which the nodes share.
  for (const Json& mount : At(ContainerOf(pod), {"volumeMounts"})) {
    const Json volume = VolumeNamed(spec, TextAt(mount, {"name"}));
    if (FlagAt(mount, {"readOnly"}) || mount.contains("subPath") || volume.contains("emptyDir") ||
        volume.contains("configMap") || volume.contains("secret") || volume.contains("hostPath"))
      continue;
    ContainerOf(pod)["workingDir"] = TextAt(mount, {"mountPath"});
    break;
  }
  return pod;
}

Json AccountingTemplate(const ClusterSpec& spec) {
  const Json& database = At(spec.stated, {"database"});
  Json pod = BasicTemplate(spec, "accounting", "slurmdbd", database);
  ContainerOf(pod)["securityContext"]["allowPrivilegeEscalation"] = false;
  MountSecret(pod, "drover-database", TextAt(database, {"passwordSecret", "name"}),
              kPodDatabaseMount)["items"]
      .push_back(
          {{"key", TextAt(database, {"passwordSecret", "key"})}, {"path", kPodPasswordName}});
  pod["metadata"]["annotations"]["drover/start-settings"] = Fingerprint(database);
  return pod;
}

std::set<std::string> MountedClaims(const ClusterSpec& spec) {
  std::set<std::string> claims;
  for (const PoolSpec& pool : spec.pools) {
    for (const Json& mount : At(pool.stated, {"volumeMounts"}))
      claims.insert(TextAt(VolumeNamed(spec, TextAt(mount, {"name"})),
                           {"persistentVolumeClaim", "claimName"}));
  }
  claims.erase("");
  return claims;
}

Status CheckPodFields(const ClusterSpec& spec) {
  for (const PoolSpec& pool : spec.pools) RETURN_IF_ERROR(CheckPool(spec, pool));
  for (const Json& volume : At(spec.stated, {"volumes"})) {
    const std::string name = TextAt(volume, {"name"});
    if (std::ranges::none_of(spec.pools, [&](const PoolSpec& pool) {
          return HasEntry(At(pool.stated, {"volumeMounts"}), "name", name);
        }))
      return Fail("volumes: no pool's volumeMounts has {}", Quoted(name));
  }
  return {};
}

}  // namespace drover::kube
