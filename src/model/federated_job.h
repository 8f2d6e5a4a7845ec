// Questions about a job's place in a federation. Each takes any job.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "model/job.h"

namespace drover {

// Null for a job that was not submitted to a member of a federation.
inline const FederatedPart* PartOf(const Job& job) {
  return job.federated ? job.federated->get() : nullptr;
}

inline bool Stands(const Job& job, FederatedPart::Standing standing) {
  return job.federated && (*job.federated)->standing == standing;
}

// The origin's record of a job that a sibling runs or ran. Its state, times and exit status are the
// real ones, in the history too, but it has no allocation and no steps. Slurm calls it REVOKED.
inline bool IsAway(const Job& job) { return Stands(job, FederatedPart::Standing::kAway); }
// A sibling's copy of a job that waits.
inline bool IsOffered(const Job& job) { return Stands(job, FederatedPart::Standing::kOffered); }
// Any record of a job whose origin is another cluster.
inline bool IsGuest(const Job& job) {
  return job.federated && (*job.federated)->standing >= FederatedPart::Standing::kOffered;
}
// Of all members' records of one job, the one that a view of the whole federation shows.
inline bool IsPrincipal(const Job& job) {
  if (IsGuest(job)) return !IsOffered(job) && job.state != JobState::kPending;
  return !IsAway(job) || job.state == JobState::kPending;
}

const ClusterRefusal* RefusalBy(const FederatedPart& part, std::string_view cluster);
// The clusters that have the job in their queues, or the one that runs it.
std::vector<std::string> ActiveSiblings(const Job& job);

}  // namespace drover
