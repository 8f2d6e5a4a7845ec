#include "operator/workers.h"

#include <algorithm>
#include <cmath>

#include "base/host_list.h"
#include "base/text.h"
#include "operator/evictions.h"
#include "operator/manifests.h"
#include "operator/pod_templates.h"
#include "operator/queue_demand.h"

namespace drover::kube {
namespace {

// So that a large scale-out does not keep the other pools waiting.
constexpr size_t kMaxNewPodsInRound = 50;
constexpr uint64_t kMemoryOfUnknownHostMib = 1024;

bool Selects(const Json& selector, const Json& host) {
  for (const auto& label : selector.items()) {
    if (label.value() != LabelOf(host, label.key())) return false;
  }
  return true;
}

Member::Pod::Phase PhaseOfPod(const Json& pod) {
  using Phase = Member::Pod::Phase;
  if (IsBeingDeleted(pod)) return Phase::kTerminating;
  const std::string phase = TextAt(pod, {"status", "phase"});
  if (phase == "Failed" || phase == "Succeeded") return Phase::kEnded;
  return phase == "Pending" ? Phase::kPending : Phase::kRunning;
}

class WorkerRound {
 public:
  WorkerRound(Steward& steward, ControllerLink& link, const ClusterRows* nodes,
              const ConfigText* config)
      : steward_(steward),
        spec_(steward.spec()),
        link_(link),
        nodes_(nodes),
        moment_{WallClockNow(), nodes != nullptr, /*frozen=*/config == nullptr},
        enforces_limits_(config != nullptr && config->enforces_limits) {}

  void Run() {
    for (const PoolSpec& pool : spec_.pools) {
      pools_[pool.name] = {
          .spec = &pool, .pod_template = WorkerTemplate(spec_, pool, steward_.world().dns_domain)};
    }
    GatherPods();
    if (nodes_ != nullptr) GatherNodes();
    GatherDemand();
    for (const auto& [name, pool] : pools_) {
      MarkBusyPods(pool);
      CarryOut(name, pool);
      Count(name, pool);
    }
  }

 private:
  struct Pool {
    const PoolSpec* spec = nullptr;  // Null if it has been taken out of the spec.
    Json pod_template;
    std::map<uint32_t, Member> members;
    std::map<uint32_t, Object> pods;

    Member& MemberAt(uint32_t ordinal) {
      return members.try_emplace(ordinal, Member{ordinal}).first->second;
    }
  };

  void GatherPods() {
    for (const Object& pod : steward_.Pods("worker")) {
      const std::optional<NodePlace> place = PlaceOf(spec_, NameOf(*pod));
      if (!place) continue;
      Pool& pool = pools_[place->pool];
      const Object host = steward_.world()[kHosts].Find("", TextAt(*pod, {"spec", "nodeName"}));
      pool.pods[place->ordinal] = pod;
      pool.MemberAt(place->ordinal).pod = Member::Pod{
          .phase = PhaseOfPod(*pod),
          .address = TextAt(*pod, {"status", "podIP"}),
          .created = ParseTimestamp(TextAt(*pod, {"metadata", "creationTimestamp"})),
          // One that an earlier cluster of this name has left behind is replaced like any other.
          .outdated = AnnotationOf(*pod, kTemplateAnnotation) !=
                          AnnotationOf(pool.pod_template, kTemplateAnnotation) ||
                      OwnerUidOf(*pod) != spec_.uid,
          .cordoned_host = host && FlagAt(*host, {"spec", "unschedulable"}) ? NameOf(*host) : "",
          .evicted = !AnnotationOf(*pod, kEvictedAnnotation).empty()};
    }
  }

  // Hosts outside Kubernetes may have joined under other names, and are left alone.
  void GatherNodes() {
    for (const NodeRow& node : nodes_->nodes) {
      const std::optional<NodePlace> place = PlaceOf(spec_, node.config.name);
      if (place && node.config.dynamic) pools_[place->pool].MemberAt(place->ordinal).node = &node;
    }
  }

  void GatherDemand() {
    const bool scales = std::ranges::any_of(
        spec_.pools, [](const PoolSpec& pool) { return pool.most > pool.least; });
    if (!scales || nodes_ == nullptr) return;
    std::vector<JobRow> waiting;
    Status listed =
        link_.Stream(ListJobs{.filter = {.states = {JobState::kPending}}}, [&](JobRows& page) {
          std::ranges::copy_if(page.rows, std::back_inserter(waiting), WaitsForNodes);
        });
    LimitForecast limits;
    if (listed.ok() && !waiting.empty()) listed = LearnLimits(waiting, limits);
    std::set<std::string> with_pods;
    for (const auto& [name, pool] : pools_) {
      for (const auto& [ordinal, member] : pool.members) {
        if (HasLivePod(member)) with_pods.insert(spec_.NodeName(name, ordinal));
      }
    }
    // With the queue unknown, none is scaled in.
    for (const std::string& node :
         listed.ok() ? NeededNodes(std::move(waiting), *nodes_, with_pods, std::move(limits))
                     : with_pods) {
      const std::optional<NodePlace> place = PlaceOf(spec_, node);
      if (place && pools_.contains(place->pool))
        pools_[place->pool].MemberAt(place->ordinal).needed = true;
    }
  }

  Status LearnLimits(const std::vector<JobRow>& waiting, LimitForecast& limits) {
    if (std::ranges::any_of(waiting, [](const JobRow& row) {
          return !row.job->request->resources.licenses.empty();
        })) {
      ASSIGN_OR_RETURN(const LicenseRows licenses, link_.Call(ListLicenses()));
      limits.Learn(licenses);
    }
    if (!enforces_limits_) return {};
    return link_.Stream(ListLoads{.with_associations = true, .with_qos = true},
                        [&](LoadRows& page) { limits.Learn(std::move(page)); });
  }

  void MarkBusyPods(const Pool& pool) {
    for (const auto& entry : pool.pods) {
      const Json& pod = *entry.second;
      const char* busy =
          IsBusy(pool.members.at(entry.first), moment_.controller_answers) ? "true" : "false";
      if (LabelOf(pod, kBusyLabel) == busy) continue;
      Json patch;
      patch["metadata"]["labels"][kBusyLabel] = busy;
      steward_.Attempt("mark the busy pods",
                       [&] { return steward_.api().Merge(kPods, pod, patch); });
    }
  }

  void CarryOut(const std::string& name, const Pool& pool) {
    PoolGoal goal;
    if (const PoolSpec* stated = pool.spec) {
      goal = {stated->least, stated->most, stated->idle_time, stated->max_unavailable,
              ForeseenNode(*stated, steward_.world()[kHosts].List())};
    }
    std::vector<Member> members;
    members.reserve(pool.members.size());
    for (const auto& [ordinal, member] : pool.members) members.push_back(member);
    const PoolPlan plan = PlanPool(goal, std::move(members), moment_);
    for (const PoolPlan::Drain& drain : plan.drains)
      SetDrain(*pool.members.at(drain.ordinal).node, drain.reason);
    for (const uint32_t ordinal : plan.undrains) SetDrain(*pool.members.at(ordinal).node, "");
    if (!plan.foresee_nodes.empty()) Foresee(name, plan.foresee_nodes, goal.foreseen);
    for (const uint32_t ordinal : plan.delete_nodes) DeleteNode(spec_.NodeName(name, ordinal));
    for (const uint32_t ordinal : plan.delete_pods) DeletePod(*pool.pods.at(ordinal));
    for (size_t i = 0; i < std::min(plan.create_pods.size(), kMaxNewPodsInRound); ++i) {
      if (!CreatePod(name, pool, plan.create_pods[i])) break;
    }
  }

  // A controller that has just gone is no failure: the next round finds it away.
  template <class T>
  bool Order(const std::string& what, const T& request) {
    bool done = false;
    steward_.Attempt(what, [&]() -> Status {
      if (link_lost_) return {};
      const Result<Done> answer = link_.Call(request);
      done = answer.ok();
      link_lost_ = !done && answer.error().code == ErrorCode::kUnreachable;
      return done || link_lost_ ? Status() : answer.error();
    });
    return done;
  }

  // No reason lifts it. Neither takes effect if an administrator has come between.
  void SetDrain(const NodeRow& node, const std::string& reason) {
    const std::string& name = node.config.name;
    UpdateNodes request{.nodes = {name},
                        .state = UpdateNodes::State::kUndrain,
                        .expected_reason = node.condition.reason};
    if (!reason.empty()) {
      request.state = UpdateNodes::State::kDrain;
      request.reason = reason;
    }
    if (!Order("change the drain of " + name, request)) return;
    reason.empty()
        ? steward_.Tell("Undrained", fmt::format("node {} takes jobs again", name))
        : steward_.Tell("Draining", fmt::format("node {} is drained ({})", name, reason));
  }

  void Foresee(const std::string& pool, const std::vector<uint32_t>& ordinals,
               const NodeConfig& node) {
    std::vector<std::string> names;
    names.reserve(ordinals.size());
    for (const uint32_t ordinal : ordinals) names.push_back(spec_.NodeName(pool, ordinal));
    ChangeInventory request{ChangeInventory::Action::kForeseeNodes,
                            CompressHostList(names),
                            {{"Sockets", "1"},
                             {"CoresPerSocket", std::to_string(node.hardware.cpus)},
                             {"ThreadsPerCore", "1"},
                             {"RealMemory", std::to_string(node.hardware.memory_mib)},
                             {"Features", Join(node.features, ",")}}};
    if (!node.gres.empty()) request.settings.push_back({"Gres", FormatGresList(node.gres)});
    Order("add the nodes of pool " + pool, request);
  }

  void DeleteNode(const std::string& name) {
    if (Order("delete node " + name, ChangeInventory{ChangeInventory::Action::kDeleteNodes, name}))
      steward_.Tell("NodeDeleted", "deleted node " + name);
  }

  void DeletePod(const Json& pod) {
    if (steward_.Attempt("delete pod " + NameOf(pod),
                         [&] { return steward_.api().Delete(kPods, pod); }))
      steward_.Tell("PodDeleted", fmt::format("deleted pod {}, which had no jobs", NameOf(pod)));
  }

  bool CreatePod(const std::string& pool_name, const Pool& pool, uint32_t ordinal) {
    const std::string name = spec_.NodeName(pool_name, ordinal);
    return steward_.Attempt("create pods in pool " + pool_name, [&]() -> Status {
      const Result<Json> made =
          steward_.api().Create(kPods, WorkerPod(spec_, pool.pod_template, name));
      if (made.ok()) {
        steward_.Tell("PodCreated", "created pod " + name);
        return {};
      }
      if (made.error().code != ErrorCode::kBusy) return made.error();
      // The last round may have made it, and the mirror not yet have heard.
      const Result<Json> other = steward_.api().Get(PathOf(kPods, spec_.space, name));
      return other.ok() && OwnerUidOf(*other) != spec_.uid ? made.error() : Status();
    });
  }

  void Count(const std::string& name, const Pool& pool) {
    PoolCounts counts{.name = name, .least = pool.spec == nullptr ? 0 : pool.spec->least};
    std::string& trouble = counts.trouble;
    for (const auto& [ordinal, member] : pool.members) {
      if (!member.pod) continue;
      ++counts.pods;
      counts.ready += IsServing(member) ? 1 : 0;
      counts.outdated += member.pod->outdated ? 1 : 0;
      if (trouble.empty() && !IsServing(member)) trouble = TroubleOf(*pool.pods.at(ordinal));
      if (member.node == nullptr) continue;
      counts.busy += member.node->jobs != 0 ? 1 : 0;
      counts.draining += member.node->condition.drain ? 1 : 0;
    }
    if (counts.ready < counts.least) {
      steward_.Obstruct("NodesNotReady",
                        fmt::format("pool {} has {} of {} nodes{}{}", name, counts.ready,
                                    counts.least, trouble.empty() ? "" : "; ", trouble));
    }
    steward_.census().pools.push_back(std::move(counts));
  }

  Steward& steward_;
  const ClusterSpec& spec_;
  ControllerLink& link_;
  const ClusterRows* const nodes_;
  const PoolMoment moment_;
  const bool enforces_limits_;
  std::map<std::string, Pool> pools_;
  bool link_lost_ = false;
};

}  // namespace

void TendWorkers(Steward& steward, ControllerLink& link, const ClusterRows* nodes,
                 const ConfigText* config) {
  WorkerRound(steward, link, nodes, config).Run();
}

NodeConfig ForeseenNode(const PoolSpec& pool, const std::vector<Object>& hosts) {
  PodSize smallest;
  for (const Object& host : hosts) {
    const Json& spare = At(*host, {"status", "allocatable"});
    const PodSize size = SizeOfResources(spare);
    if (!Selects(At(pool.stated, {"nodeSelector"}), *host) || !size.cpus || !size.memory_mib ||
        size.gpus.value_or(0) < pool.size.gpus.value_or(0))
      continue;
    // A pod is told of them rounded up.
    const auto cpus = static_cast<uint32_t>(std::ceil(*ReadQuantity(At(spare, {"cpu"}))));
    smallest.cpus = std::min(cpus, smallest.cpus.value_or(cpus));
    smallest.memory_mib = std::min(*size.memory_mib, smallest.memory_mib.value_or(UINT64_MAX));
  }
  NodeConfig node{.features = pool.features};
  node.hardware.cpus = pool.size.cpus.value_or(smallest.cpus.value_or(1));
  node.hardware.memory_mib =
      pool.size.memory_mib.value_or(smallest.memory_mib.value_or(kMemoryOfUnknownHostMib));
  if (pool.size.gpus > 0U) node.gres.push_back({std::string(kGpu), pool.gpu_type, *pool.size.gpus});
  return node;
}

}  // namespace drover::kube
