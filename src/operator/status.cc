#include "operator/status.h"

#include "operator/pod_templates.h"

namespace drover::kube {
namespace {

constexpr size_t kMaxMessageBytes = 2000;

Obstacle Durability(const StateStorage& storage) {
  if (storage.kind != StateStorage::Kind::kHostPath)
    return {"Claim", fmt::format("the controller's state is in the claim {}", storage.location)};
  return {"HostPath",
          fmt::format("the controller's state is in {} on {}, and is lost if that host is; to "
                      "avoid that, make the cluster anew with a claim in spec.slurmctld.storage",
                      storage.location,
                      storage.host.empty() ? "its host" : "the host " + storage.host)};
}

}  // namespace

Json StatusOf(const ClusterSpec& spec, const Census& census, const Json& before, Time now) {
  Json status = {{"observedGeneration", spec.generation},
                 {"replicas", 0},
                 {"storage", StorageRecord(census.storage)}};
  status["selector"] = fmt::format("{}={},{}={},{}={}", kManagerLabel, kManager, kClusterLabel,
                                   spec.name, kPoolLabel, kMainPool);
  for (const PoolCounts& pool : census.pools) {
    Json counts = {{"pods", pool.pods},
                   {"ready", pool.ready},
                   {"busy", pool.busy},
                   {"draining", pool.draining},
                   {"outdated", pool.outdated}};
    for (const auto& count : counts.items())
      status["nodes"][count.key()] =
          NumberAt(status, {"nodes", count.key()}) + NumberAt(count.value(), {});
    if (pool.name == kMainPool) status["replicas"] = pool.pods;
    counts["name"] = pool.name;
    SetUnlessEmpty(counts, "message", pool.trouble.substr(0, kMaxMessageBytes));
    status["pools"].push_back(std::move(counts));
  }
  if (census.jobs)
    status["jobs"] = {{"pending", census.jobs->pending}, {"running", census.jobs->running}};

  const auto add = [&](const char* type, bool holds, const Obstacle& why) {
    const std::string word = holds ? "True" : "False";
    std::string since = Timestamp(now);
    for (const Json& earlier : At(before, {"conditions"})) {
      if (TextAt(earlier, {"type"}) == type && TextAt(earlier, {"status"}) == word)
        since = TextAt(earlier, {"lastTransitionTime"});
    }
    status["conditions"].push_back({{"type", type},
                                    {"status", word},
                                    {"reason", why.reason},
                                    {"message", why.message.substr(0, kMaxMessageBytes)},
                                    {"observedGeneration", spec.generation},
                                    {"lastTransitionTime", since}});
  };
  const bool ready = census.obstacles.empty();
  add("Ready", ready,
      ready ? Obstacle{"Running", "the cluster takes jobs"} : census.obstacles.front());
  add("DurableStorage", census.storage.kind != StateStorage::Kind::kHostPath,
      Durability(census.storage));
  return status;
}

std::string TroubleOf(const Json& pod) {
  const auto say = [&](const Json& state, std::string_view detail) {
    return fmt::format("pod {}: {}{}{}", NameOf(pod), TextAt(state, {"reason"}),
                       detail.empty() ? "" : ": ", detail);
  };
  if (const Json& placed = ConditionOf(pod, "PodScheduled"); TextAt(placed, {"status"}) == "False")
    return say(placed, TextAt(placed, {"message"}));
  for (const Json& container : At(pod, {"status", "containerStatuses"})) {
    if (At(container, {"state", "running"}).is_object()) return "";
    for (const std::string_view when : {"state", "lastState"}) {
      if (const Json& ended = At(container, {when, "terminated"}); ended.is_object())
        return say(ended, TextAt(ended, {"message"}));
    }
    const Json& waiting = At(container, {"state", "waiting"});
    return say(waiting, TextAt(waiting, {"message"}));
  }
  return fmt::format("pod {} is starting", NameOf(pod));
}

}  // namespace drover::kube
