#include "operator/daemon.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/users.h"
#include "http/server.h"
#include "operator/evictions.h"
#include "operator/lease.h"
#include "operator/pod_templates.h"
#include "operator/reconciler.h"

namespace drover::kube {
namespace {

// Kubernetes's changes wake a cluster's thread, and the controller's are found by asking.
constexpr Duration kRoundInterval = std::chrono::seconds(1);
constexpr Duration kRoundSpacing{100};
constexpr timespec kOperatorTick = {.tv_nsec = 200'000'000};
// Two such calls fit between a renewal's deadline and the end of the lease.
constexpr Duration kLeaseCallTimeout = std::chrono::seconds(2);
constexpr uint16_t kWebhookPort = 8443;

class ClusterThread {
 public:
  ClusterThread(const World& world, Api api, const Json& cluster)
      : world_(world),
        space_(NamespaceOf(cluster)),
        name_(NameOf(cluster)),
        uid_(UidOf(cluster)),
        reconciler_(world, std::move(api)),
        thread_([this] { Run(); }) {}
  ~ClusterThread() {
    Stop();
    thread_.join();
  }

  void Stop() {
    alarm_.Stop();
    reconciler_.Cancel();
  }
  void Wake(const std::string& space) {
    if (space == space_) alarm_.Wake();
  }

  // Adds this cluster's line to each metric.
  void Measure(std::map<std::string, std::string>& metrics) const {
    const std::lock_guard lock(mutex_);
    const auto add = [&](const char* name, std::string_view state, int64_t value) {
      metrics[name] +=
          fmt::format("{}{{namespace=\"{}\",cluster=\"{}\"{}}} {}\n", name, space_, name_,
                      state.empty() ? "" : fmt::format(",state=\"{}\"", state), value);
    };
    add("drover_operator_rounds_total", "", rounds_);
    add("drover_operator_cluster_ready", "",
        TextAt(ConditionOf(found_, "Ready"), {"status"}) == "True" ? 1 : 0);
    for (const auto& count : At(found_, {"status", "nodes"}).items())
      add("drover_operator_nodes", count.key(), NumberAt(count.value(), {}));
    for (const auto& count : At(found_, {"status", "jobs"}).items())
      add("drover_operator_jobs", count.key(), NumberAt(count.value(), {}));
  }

 private:
  void Run() {
    do {
      const Object cluster = world_[kSlurmClusters].Find(space_, name_);
      if (!cluster || UidOf(*cluster) != uid_ || IsBeingDeleted(*cluster)) continue;
      const Json& status = reconciler_.Round(*cluster);
      const std::lock_guard lock(mutex_);
      found_["status"] = status;
      ++rounds_;
    } while (alarm_.Sleep(kRoundSpacing) && alarm_.AwaitNews(kRoundInterval - kRoundSpacing));
  }

  const World& world_;
  const std::string space_;
  const std::string name_;
  const std::string uid_;
  Reconciler reconciler_;
  Alarm alarm_;
  mutable std::mutex mutex_;
  Json found_;
  int64_t rounds_ = 0;
  std::thread thread_;
};

class OperatorDaemon {
 public:
  OperatorDaemon(World world, LeaderLease lease)
      : world_(std::move(world)), lease_(std::move(lease)) {}
  // The mirrors' threads wake the clusters', which read the mirrors.
  ~OperatorDaemon() {
    StopClusters();
    world_.mirrors.clear();
  }

  const World& world() const { return world_; }

  Status OpenMirrors(const std::string& space) {
    const auto open = [&](const Kind& kind, const std::string& selector) -> Status {
      ASSIGN_OR_RETURN(Api api, Api::Open(world_.access));
      world_.mirrors[&kind] = std::make_unique<Mirror>(
          std::move(api), Mirror::Scope{kind, space, selector}, [this](const std::string& changed) {
            const std::lock_guard lock(mutex_);
            for (const auto& [uid, cluster] : clusters_) cluster->Wake(changed);
          });
      return {};
    };
    const std::string ours = fmt::format("{}={}", kManagerLabel, kManager);
    for (const Kind* kind : {&kSlurmClusters, &kClaims, &kHosts, &kStorageClasses})
      RETURN_IF_ERROR(open(*kind, ""));
    for (const Kind* kind : kAppliedKinds) RETURN_IF_ERROR(open(*kind, ours));
    return open(kPods, ours);
  }

  // Requires: every thread blocks `stops`.
  void Run(const sigset_t& stops) {
    std::thread campaign([this] { Campaign(); });
    while (sigtimedwait(&stops, nullptr, &kOperatorTick) < 0) {
      if (!leads_ || !IsFilled()) continue;
      if (const Status matched = MatchClusters(); !matched.ok())
        LogError("{}", matched.error().message);
    }
    StopClusters();
    campaign_alarm_.Stop();
    campaign.join();
    if (const Status released = leads_ ? lease_.Release() : Status(); !released.ok())
      LogWarning("cannot release the lease: {}", released.error().message);
  }

  void Answer(HttpExchange& exchange) const {
    const std::string& path = exchange.head().path;
    if (path == "/metrics") return exchange.Respond(200, "text/plain; version=0.0.4", Metrics());
    if (path == "/readyz" && !IsFilled())
      return exchange.Respond(503, "text/plain", "the API server's lists have yet to come\n");
    if (path == "/readyz" || path == "/healthz") return exchange.Respond(200, "text/plain", "ok\n");
    exchange.Respond(404, "text/plain", "there are /healthz, /readyz and /metrics\n");
  }

 private:
  using Clusters = std::map<std::string, std::unique_ptr<ClusterThread>>;  // By uid.

  bool IsFilled() const {
    return std::ranges::all_of(world_.mirrors,
                               [](const auto& entry) { return entry.second->filled(); });
  }

  void Campaign() {
    do {
      if (const Status asked = lease_.Contend(SteadyNow()); !asked.ok())
        LogWarning("cannot reach the lease: {}", asked.error().message);
      const bool leads = lease_.Leads(SteadyNow());
      if (leads_ && !leads) {
        // Calls that are under way can't be waited for, since another may be about to lead.
        LogError("the lease is lost; ending, to start again as a standby");
        _exit(1);
      }
      if (leads && !leads_) LogInfo("leading, as {}", world_.identity);
      leads_ = leads;
    } while (campaign_alarm_.Sleep(LeaderLease::kInterval));
  }

  Status MatchClusters() {
    std::map<std::string, Object> wanted;
    for (const Object& cluster : world_[kSlurmClusters].List()) {
      if (!IsBeingDeleted(*cluster)) wanted[UidOf(*cluster)] = cluster;
    }
    Clusters gone;  // They are joined after the lock has been given up.
    const std::lock_guard lock(mutex_);
    for (auto next = clusters_.begin(); next != clusters_.end();) {
      const auto one = next++;
      if (!wanted.contains(one->first)) gone.insert(clusters_.extract(one));
    }
    for (const auto& [uid, cluster] : wanted) {
      if (clusters_.contains(uid)) continue;
      ASSIGN_OR_RETURN(Api api, Api::Open(world_.access));
      clusters_[uid] = std::make_unique<ClusterThread>(world_, std::move(api), *cluster);
    }
    return {};
  }

  void StopClusters() {
    Clusters all;
    const std::lock_guard lock(mutex_);
    all.swap(clusters_);
    for (const auto& [uid, cluster] : all) cluster->Stop();
  }

  std::string Metrics() const {
    const ApiCounters& counters = *world_.access.counters;
    std::map<std::string, std::string> metrics;
    for (const auto& [name, value] : std::initializer_list<std::pair<const char*, uint64_t>>{
             {"drover_operator_leader", leads_ ? 1 : 0},
             {"drover_operator_api_requests_total", counters.requests},
             {"drover_operator_api_failures_total", counters.failures},
             {"drover_operator_api_lists_total", counters.lists}})
      metrics[name] = fmt::format("{} {}\n", name, value);
    const std::lock_guard lock(mutex_);
    for (const auto& [uid, cluster] : clusters_) cluster->Measure(metrics);
    std::string text;
    for (const auto& [name, lines] : metrics)
      text += fmt::format("# TYPE {} {}\n{}", name, name.ends_with("_total") ? "counter" : "gauge",
                          lines);
    return text;
  }

  World world_;
  LeaderLease lease_;
  Alarm campaign_alarm_;
  std::atomic<bool> leads_ = false;
  mutable std::mutex mutex_;
  Clusters clusters_;
};

Result<std::string> FindApiServer(const OperatorOptions& options) {
  if (!options.server.empty()) return options.server;
  const char* host = std::getenv("KUBERNETES_SERVICE_HOST");
  const char* port = std::getenv("KUBERNETES_SERVICE_PORT");
  if (host == nullptr || port == nullptr)
    return Fail("this is not a pod; install the chart, or give --server and --account");
  const bool is_v6 = std::string_view(host).find(':') != std::string_view::npos;
  return is_v6 ? fmt::format("https://[{}]:{}", host, port)
               : fmt::format("https://{}:{}", host, port);
}

}  // namespace

Status RunOperator(const OperatorOptions& options) {
  constexpr size_t kMaxNamespaceBytes = 256;
  World world{.default_image = options.image, .dns_domain = options.dns_domain};
  ASSIGN_OR_RETURN(world.access.server, FindApiServer(options));
  world.access.token_file = JoinPath(options.account_folder, "token");
  world.access.authority_file = JoinPath(options.account_folder, "ca.crt");
  ASSIGN_OR_RETURN(const std::string own_space,
                   ReadFile(JoinPath(options.account_folder, "namespace"), kMaxNamespaceBytes));
  // A pod's name is its own, so its container, once restarted, need not wait for the lease.
  world.identity =
      options.server.empty() ? ShortHostName() : fmt::format("{}_{}", ShortHostName(), getpid());

  sigset_t stops;
  sigemptyset(&stops);
  for (const int signal : {SIGTERM, SIGINT}) sigaddset(&stops, signal);
  sigprocmask(SIG_BLOCK, &stops, nullptr);
  static_cast<void>(std::signal(SIGPIPE, SIG_IGN));

  ApiAccess hasty = world.access;
  hasty.timeout = kLeaseCallTimeout;
  ASSIGN_OR_RETURN(Api lease_api, Api::Open(hasty));
  LeaderLease lease(std::move(lease_api), std::string(Trim(own_space)), options.lease_name,
                    world.identity);
  OperatorDaemon daemon(std::move(world), std::move(lease));
  ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> server,
                   HttpServer::Listen({.address = options.listen_address, .port = options.port}));
  RETURN_IF_ERROR(daemon.OpenMirrors(options.watched_space));
  server->Serve([&](HttpExchange& exchange) { daemon.Answer(exchange); });
  std::unique_ptr<HttpServer> webhook;
  if (!options.webhook_folder.empty()) {
    const WebhookOptions place = {options.webhook_folder, options.listen_address, kWebhookPort};
    ASSIGN_OR_RETURN(webhook, ServeEvictions(daemon.world(), place));
  }
  daemon.Run(stops);
  return {};
}

}  // namespace drover::kube
