#include "operator/reconciler.h"

#include <openssl/evp.h>

#include <algorithm>

#include "base/random.h"
#include "base/text.h"
#include "operator/pod_templates.h"
#include "operator/workers.h"
#include "pod/contract.h"

namespace drover::kube {
namespace {

constexpr size_t kClusterKeyBytes = 32;
// Secrets are not watched, which would take the right to list them all.
constexpr Duration kKeyCheckInterval = std::chrono::seconds(60);

std::string NewClusterKey() {
  std::string key;
  for (const unsigned char byte : RandomBytes(kClusterKeyBytes)) key += fmt::format("{:02x}", byte);
  return key;
}

// As the daemons read it.
Result<std::string> KeyIn(const Json& secret) {
  const std::string coded = TextAt(secret, {"data", kPodKeyName});
  std::string key(coded.size(), '\0');
  const int size = EVP_DecodeBlock(reinterpret_cast<unsigned char*>(key.data()),
                                   reinterpret_cast<const unsigned char*>(coded.data()),
                                   static_cast<int>(coded.size()));
  key.resize(static_cast<size_t>(std::max<ptrdiff_t>(size - std::ranges::count(coded, '='), 0)));
  if (key.size() < kClusterKeyBytes)
    return Fail("the Secret {} needs an entry {} of at least {} bytes", NameOf(secret), kPodKeyName,
                kClusterKeyBytes);
  while (key.size() > kClusterKeyBytes && (key.back() == '\n' || key.back() == '\r'))
    key.pop_back();
  return key;
}

std::string VersionOf(const Json& object) {
  return TextAt(object, {"metadata", "resourceVersion"});
}

// It was made for a cluster of this name, if not for this very one.
bool IsLabelledFor(const ClusterSpec& spec, const Json& object) {
  return LabelOf(object, kManagerLabel) == kManager && LabelOf(object, kClusterLabel) == spec.name;
}

Result<ConfigText> CheckedConfig(const ClusterSpec& spec) {
  RETURN_IF_ERROR(CheckPodFields(spec));
  return WriteConfigText(spec);
}

bool IsUp(const Json& pod) { return !IsBeingDeleted(pod) && TroubleOf(pod).empty(); }

}  // namespace

const Json& Reconciler::Round(const Json& cluster) {
  steward_.BeginRound(ReadSpec(cluster, world().default_image));
  if (status_.is_null()) {
    status_ = At(cluster, {"status"});
    RecallSpec(cluster);
  }
  ReadConfig();
  if (!config_.ok() && in_force_) steward_.FallBackTo(in_force_->spec);
  FindStorage();
  const bool has_key = SteadyNow() < key_checked_until_ ||
                       steward_.Attempt("provide the cluster's key", [&] { return EnsureKey(); });
  const ConfigText* config = config_.ok() ? &*config_ : nullptr;
  if (config == nullptr && in_force_) config = &in_force_->config;
  if (has_key && config != nullptr && ApplyAll(*config)) {
    AnnounceConfig(*config);
    ReplaceOutdatedController();
    if (!in_force_ || in_force_->spec.stated != spec().stated)
      in_force_ = SoundSpec{spec(), *config};
  } else if (in_force_) {
    steward_.FallBackTo(in_force_->spec);
  }
  const std::optional<ClusterRows> nodes = AskController();
  TendWorkers(steward_, link_, nodes ? &*nodes : nullptr, in_force_ ? &in_force_->config : nullptr);
  CheckDeployment("login", "LoginNotReady");
  if (spec().has_database()) CheckDeployment("accounting", "AccountingNotReady");
  PublishStatus(cluster);
  return status_;
}

// As an earlier operator has left it.
void Reconciler::RecallSpec(const Json& cluster) {
  const Object record = world()[kConfigMaps].Find(spec().space, NameOf(SpecRecord(spec()).object));
  const Json earlier = record ? WithRecordedSpec(cluster, *record) : Json();
  if (earlier.is_null()) return;
  ClusterSpec recalled = ReadSpec(earlier, world().default_image);
  if (Result<ConfigText> config = CheckedConfig(recalled); config.ok())
    in_force_ = SoundSpec{std::move(recalled), *std::move(config)};
}

void Reconciler::ReadConfig() {
  if (std::exchange(read_generation_, spec().generation) != spec().generation) {
    config_ = CheckedConfig(spec());
    if (config_.ok() && !config_->notes.empty())
      steward_.Tell("Configuration", Join(config_->notes, "\n"), /*warning=*/true);
  }
  if (!config_.ok()) steward_.Obstruct("InvalidSpec", config_.error().message);
}

void Reconciler::FindStorage() {
  const Mirror& claims = world()[kClaims];
  StorageFacts facts{.recorded = At(status_, {"storage"}),
                     .has_own_claim = claims.Find(spec().space, OwnClaimName(spec())) != nullptr};
  for (const Object& kind : world()[kStorageClasses].List()) {
    if (AnnotationOf(*kind, "storageclass.kubernetes.io/is-default-class") == "true")
      facts.has_default_class = true;
  }
  if (const Object pod = world()[kPods].Find(spec().space, spec().ControllerName(0)))
    facts.controller_host = TextAt(*pod, {"spec", "nodeName"});
  const StateStorage& storage = steward_.census().storage = ChooseStorage(spec(), facts);
  if (!storage.host.empty() && !world()[kHosts].Find("", storage.host)) {
    steward_.Obstruct(
        "HostGone",
        fmt::format("the host {}, which has the controller's state, is gone; bring it back, "
                    "or delete this SlurmCluster and start afresh",
                    storage.host));
  }
  std::set<std::string> wanted = MountedClaims(spec());
  if (storage.kind == StateStorage::Kind::kGivenClaim) wanted.insert(storage.location);
  for (const std::string& name : wanted) {
    if (claims.Find(spec().space, name)) continue;
    steward_.Obstruct(
        "VolumeMissing",
        fmt::format("there is no PersistentVolumeClaim {} in namespace {}; create it, "
                    "or declare the volume in spec.volumes",
                    name, spec().space));
  }
}

// A Secret that was there first is the site's own, and is used as it is. One that is deleted comes
// back with the same key, which the running daemons hold.
Status Reconciler::EnsureKey() {
  Result<Json> secret = steward_.api().Get(PathOf(kSecrets, spec().space, spec().NameFor("key")));
  if (!secret.ok() && secret.error().code == ErrorCode::kNotFound)
    secret =
        steward_.api().Create(kSecrets, KeySecret(spec(), key_.empty() ? NewClusterKey() : key_));
  RETURN_IF_ERROR(secret);
  if (IsLabelledFor(spec(), *secret) && !OwnerUidOf(*secret).empty() &&
      OwnerUidOf(*secret) != spec().uid)
    return Fail("the Secret {} is that of an earlier cluster, and is about to go", NameOf(*secret));
  ASSIGN_OR_RETURN(key_, KeyIn(*secret));
  key_checked_until_ = SteadyNow() + kKeyCheckInterval;
  return {};
}

bool Reconciler::ApplyAll(const ConfigText& config) {
  const std::vector<Manifest> wanted =
      ClusterManifests(spec(), config, steward_.census().storage, world().dns_domain);
  for (const Manifest& manifest : wanted) {
    const std::string what =
        fmt::format("apply the {} {}", manifest.kind->name, NameOf(manifest.object));
    if (!steward_.Attempt(what, [&] { return ApplyOne(manifest); })) return false;
  }
  Prune(wanted);
  return true;
}

// It is sent only if it has changed, here or there.
Status Reconciler::ApplyOne(const Manifest& manifest) {
  const Kind& kind = *manifest.kind;
  const std::string name = NameOf(manifest.object);
  const std::string path = PathOf(kind, spec().space, name);
  const std::string fingerprint = Fingerprint(manifest.object);
  Object present = world()[kind].Find(spec().space, name);
  Applied& last = applied_[path];
  if (present && last.fingerprint == fingerprint && last.version == VersionOf(*present)) return {};
  if (!present) {
    Result<Json> unmirrored = steward_.api().Get(path);
    if (!unmirrored.ok() && unmirrored.error().code != ErrorCode::kNotFound)
      return unmirrored.error();
    if (unmirrored.ok()) present = std::make_shared<const Json>(*std::move(unmirrored));
  }
  if (present && OwnerUidOf(*present) != spec().uid && !IsLabelledFor(spec(), *present))
    return Fail("there is one already, which is not this cluster's");
  ASSIGN_OR_RETURN(const Json result, steward_.api().Apply(kind, manifest.object));
  last = {fingerprint, VersionOf(result)};
  return {};
}

void Reconciler::Prune(const std::vector<Manifest>& wanted) {
  for (const Kind* kind : kAppliedKinds) {
    for (const Object& object : world()[*kind].List(spec().space)) {
      const auto is_it = [&](const Manifest& one) {
        return one.kind == kind && NameOf(one.object) == NameOf(*object);
      };
      if (OwnerUidOf(*object) != spec().uid || IsBeingDeleted(*object) ||
          std::ranges::any_of(wanted, is_it))
        continue;
      steward_.Attempt(fmt::format("delete the {} {}", kind->name, NameOf(*object)),
                       [&] { return steward_.api().Delete(*kind, *object); });
    }
  }
}

// Left to itself, the kubelet may take more than a minute to show a pod its changed ConfigMap.
void Reconciler::AnnounceConfig(const ConfigText& config) {
  const std::string fingerprint = Fingerprint(config.files);
  Json patch;
  patch["metadata"]["annotations"][kConfigAnnotation] = fingerprint;
  for (const std::string_view role : {"controller", "login", "worker"}) {
    for (const Object& pod : steward_.Pods(role)) {
      if (AnnotationOf(*pod, kConfigAnnotation) == fingerprint || !IsUp(*pod)) continue;
      steward_.Attempt("tell the pods of the configuration",
                       [&] { return steward_.api().Merge(kPods, *pod, patch); });
    }
  }
}

// One at a time, and only once the StatefulSet would make the new kind.
void Reconciler::ReplaceOutdatedController() {
  const std::string wanted =
      AnnotationOf(ControllerTemplate(spec(), steward_.census().storage, world().dns_domain),
                   kTemplateAnnotation);
  const Object set = world()[kStatefulSets].Find(spec().space, spec().NameFor("controller"));
  if (!set || AnnotationOf(At(*set, {"spec", "template"}), kTemplateAnnotation) != wanted ||
      NumberAt(*set, {"status", "observedGeneration"}) !=
          NumberAt(*set, {"metadata", "generation"}))
    return;
  const std::vector<Object> pods = steward_.Pods("controller");
  const bool all_up = pods.size() >= spec().controllers &&
                      std::ranges::all_of(pods, [](const Object& pod) { return IsUp(*pod); });
  for (const Object& pod : pods) {
    if (AnnotationOf(*pod, kTemplateAnnotation) == wanted || IsBeingDeleted(*pod) ||
        (IsUp(*pod) && !all_up))
      continue;
    if (steward_.Attempt("replace a controller",
                         [&] { return steward_.api().Delete(kPods, *pod); }))
      steward_.Tell("ControllerReplaced",
                    fmt::format("deleted pod {}, which was outdated", NameOf(*pod)));
    return;
  }
}

std::optional<ClusterRows> Reconciler::AskController() {
  std::vector<Endpoint> controllers;
  std::string trouble;
  for (const Object& pod : steward_.Pods("controller")) {
    const std::string address = TextAt(*pod, {"status", "podIP"});
    if (!address.empty() && !key_.empty()) controllers.push_back({address, kControllerPort});
    if (trouble.empty()) trouble = TroubleOf(*pod);
  }
  link_.Aim(std::move(controllers), key_);
  Result<ClusterRows> nodes = link_.Call(ListNodes());
  if (!nodes.ok()) {
    steward_.Obstruct(
        "ControllerNotReady",
        trouble.empty() ? "cannot reach the controller: " + nodes.error().message : trouble);
    return std::nullopt;
  }
  if (const Result<Statistics> counts = link_.Call(GetStatistics()); counts.ok())
    steward_.census().jobs = {counts->pending, counts->running};
  for (const PoolSpec& pool : spec().pools) {
    if (std::ranges::count(nodes->partitions, pool.partition, &Partition::name) == 0)
      steward_.Obstruct(
          "Reconfiguring",
          fmt::format("the controller does not have partition {} yet", pool.partition));
  }
  return *std::move(nodes);
}

void Reconciler::CheckDeployment(std::string_view role, const char* reason) {
  const Object deployment = world()[kDeployments].Find(spec().space, spec().NameFor(role));
  if (deployment && (NumberAt(*deployment, {"status", "availableReplicas"}) > 0 ||
                     NumberAt(*deployment, {"spec", "replicas"}) == 0))
    return;
  const std::vector<Object> pods = steward_.Pods(role);
  const std::string trouble = pods.empty() ? "" : TroubleOf(*pods.front());
  steward_.Obstruct(
      reason, trouble.empty()
                  ? fmt::format("the Deployment {} has no pod that is ready", spec().NameFor(role))
                  : trouble);
}

void Reconciler::PublishStatus(const Json& cluster) {
  const Json before =
      std::exchange(status_, StatusOf(spec(), steward_.census(), status_, WallClockNow()));
  for (size_t i = 0; i < status_["conditions"].size(); ++i) {
    const Json& now = status_["conditions"][i];
    const Json& earlier = At(before, {"conditions"});
    const bool holds = TextAt(now, {"status"}) == "True";
    const bool is_new =
        i >= earlier.size() || TextAt(earlier[i], {"reason"}) != TextAt(now, {"reason"});
    if (is_new && TextAt(now, {"reason"}) != "Failed")
      steward_.Tell(TextAt(now, {"reason"}), TextAt(now, {"message"}), /*warning=*/!holds);
  }
  if (status_ == At(cluster, {"status"})) return;
  Json object = NewObject(kSlurmClusters, spec().space, spec().name);
  object["metadata"]["uid"] = spec().uid;
  object["status"] = status_;
  steward_.Attempt("write the status", [&]() -> Status {
    const Result<Json> written = steward_.api().Apply(kSlurmClusters, object, "status");
    return written.ok() || written.error().code == ErrorCode::kNotFound ? Status()
                                                                        : written.error();
  });
}

}  // namespace drover::kube
