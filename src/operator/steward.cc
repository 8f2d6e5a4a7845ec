#include "operator/steward.h"

#include "base/log.h"
#include "operator/pod_templates.h"

namespace drover::kube {

void Steward::BeginRound(ClusterSpec spec) {
  if (spec.generation != spec_.generation) failures_.clear();
  spec_ = std::move(spec);
  census_ = {};
}

void Steward::FallBackTo(ClusterSpec earlier) {
  earlier.generation = spec_.generation;
  spec_ = std::move(earlier);
}

bool Steward::Attempt(const std::string& what, const std::function<Status()>& action) {
  if (const auto last = failures_.find(what);
      last == failures_.end() || last->second.next_try <= SteadyNow()) {
    const Status outcome = action();
    if (outcome.ok()) {
      failures_.erase(what);
      return true;
    }
    Failure& failure = failures_[what];
    failure.next_try = SteadyNow() + failure.backoff.Next();
    const std::string message = fmt::format("cannot {}: {}", what, outcome.error().message);
    if (std::exchange(failure.message, message) != message)
      Tell("Failed", message, /*warning=*/true);
  }
  Obstruct("Failed", failures_[what].message);
  return false;
}

void Steward::Obstruct(std::string reason, std::string message) {
  census_.obstacles.push_back({std::move(reason), std::move(message)});
}

void Steward::Tell(std::string_view reason, const std::string& message, bool warning) {
  constexpr size_t kMaxEventMessageBytes = 1000;
  warning ? LogWarning("{}/{}: {}", spec_.space, spec_.name, message)
          : LogInfo("{}/{}: {}", spec_.space, spec_.name, message);
  const std::string now = Timestamp(WallClockNow());
  const Json event = {
      {"metadata", {{"generateName", spec_.NameFor("")}, {"namespace", spec_.space}}},
      {"involvedObject",
       {{"apiVersion", kSlurmClusters.api_version},
        {"kind", kSlurmClusters.name},
        {"namespace", spec_.space},
        {"name", spec_.name},
        {"uid", spec_.uid}}},
      {"type", warning ? "Warning" : "Normal"},
      {"reason", reason},
      {"message", message.substr(0, kMaxEventMessageBytes)},
      {"source", {{"component", "drover-operator"}}},
      {"reportingInstance", world_.identity},
      {"firstTimestamp", now},
      {"lastTimestamp", now},
      {"count", 1}};
  if (const Result<Json> made = api_.Create(kEvents, event); !made.ok())
    LogDebug("cannot record an event: {}", made.error().message);
}

std::vector<Object> Steward::Pods(std::string_view role) const {
  std::vector<Object> pods = world_[kPods].List(spec_.space);
  std::erase_if(pods, [&](const Object& pod) {
    return LabelOf(*pod, kClusterLabel) != spec_.name || LabelOf(*pod, kRoleLabel) != role;
  });
  return pods;
}

}  // namespace drover::kube
