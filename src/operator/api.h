// Blocking calls to the Kubernetes API server.
#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "http/client.h"
#include "operator/json.h"

namespace drover::kube {

struct Kind {
  std::string_view api_version;
  std::string_view name;
  std::string_view plural;
  bool namespaced = true;
};

inline constexpr Kind kSlurmClusters = {"slinky.schedmd.com/v1alpha1", "SlurmCluster",
                                        "slurmclusters"};
inline constexpr Kind kPods = {"v1", "Pod", "pods"};
inline constexpr Kind kServices = {"v1", "Service", "services"};
inline constexpr Kind kConfigMaps = {"v1", "ConfigMap", "configmaps"};
inline constexpr Kind kSecrets = {"v1", "Secret", "secrets"};
inline constexpr Kind kClaims = {"v1", "PersistentVolumeClaim", "persistentvolumeclaims"};
inline constexpr Kind kEvents = {"v1", "Event", "events"};
// Kubernetes's nodes are called hosts here, since a Slurm node is a pod.
inline constexpr Kind kHosts = {"v1", "Node", "nodes", false};
inline constexpr Kind kStatefulSets = {"apps/v1", "StatefulSet", "statefulsets"};
inline constexpr Kind kDeployments = {"apps/v1", "Deployment", "deployments"};
inline constexpr Kind kBudgets = {"policy/v1", "PodDisruptionBudget", "poddisruptionbudgets"};
inline constexpr Kind kLeases = {"coordination.k8s.io/v1", "Lease", "leases"};
inline constexpr Kind kStorageClasses = {"storage.k8s.io/v1", "StorageClass", "storageclasses",
                                         false};

// With no `space`, that of all namespaces. With no `name`, that of the collection.
std::string PathOf(const Kind& kind, std::string_view space, std::string_view name = "");
// Has only apiVersion, kind, name and namespace.
Json NewObject(const Kind& kind, const std::string& space, const std::string& name);

struct ApiCounters {
  std::atomic<uint64_t> requests = 0;
  std::atomic<uint64_t> failures = 0;
  std::atomic<uint64_t> lists = 0;
};

struct ApiAccess {
  std::string server;      // https://HOST:PORT
  std::string token_file;  // Read for each call, since the kubelet replaces it.
  std::string authority_file;
  Duration timeout = std::chrono::seconds(15);
  std::shared_ptr<ApiCounters> counters = std::make_shared<ApiCounters>();
};

// Errors have the server's message. 404 and 410 are kNotFound, 409 is kBusy, 401 and 403 are
// kDenied. For one thread, except for Cancel().
class Api {
 public:
  static Result<Api> Open(ApiAccess access);

  Result<Json> Get(const std::string& path);
  Result<Json> Create(const Kind& kind, const Json& object);
  // Refused unless the object's resourceVersion is still the server's.
  Result<Json> Replace(const Kind& kind, const Json& object);
  // Server-side apply, which takes over the fields that others have changed.
  Result<Json> Apply(const Kind& kind, const Json& object, std::string_view subresource = "");
  // These two touch only that very object, not a later one of its name, and succeed if it is gone.
  Status Merge(const Kind& kind, const Json& object, Json patch);
  Status Delete(const Kind& kind, const Json& object);

  // Hands over each event until the server ends the watch, or `on_event` returns false.
  Status Watch(const std::string& path, const std::function<bool(Json event)>& on_event);
  void Cancel() { http_->Cancel(); }
  ApiCounters& counters() const { return *access_.counters; }

 private:
  Api(ApiAccess access, std::unique_ptr<HttpClient> http)
      : access_(std::move(access)), http_(std::move(http)) {}

  Result<HttpClient::Call> Prepare(const std::string& method, const std::string& path) const;
  Result<Json> Send(const std::string& method, const std::string& path, const Json& body,
                    const std::string& content_type = "application/json");
  Status Judge(const Result<HttpClient::Answer>& answer) const;

  ApiAccess access_;
  std::unique_ptr<HttpClient> http_;
};

}  // namespace drover::kube
