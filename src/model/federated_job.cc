#include "model/federated_job.h"

#include <algorithm>

namespace drover {

const ClusterRefusal* RefusalBy(const FederatedPart& part, std::string_view cluster) {
  const auto found = std::ranges::find(part.refusals, cluster, &ClusterRefusal::cluster);
  return found == part.refusals.end() ? nullptr : &*found;
}

std::vector<std::string> ActiveSiblings(const Job& job) {
  const FederatedPart* part = PartOf(job);
  if (part == nullptr) return {};
  if (!part->holder.empty()) return {part->holder};
  if (HasStarted(job)) return {part->origin};
  std::vector<std::string> active;
  if (job.state != JobState::kPending || !IsSet(job.eligible_time)) return active;
  for (const std::string& cluster : part->viable) {
    if (RefusalBy(*part, cluster) == nullptr) active.push_back(cluster);
  }
  return active;
}

}  // namespace drover
