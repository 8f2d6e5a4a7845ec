#include "core/federation_desk.h"

#include <utility>

#include "base/text.h"
#include "core/federated_requests.h"
#include "model/federated_job.h"

namespace drover {
namespace {

bool HasRefusedOwnJobs(const Cluster& cluster) {
  bool any = false;
  cluster.state().jobs.ForEach([&](const Shared<JobRecord>& record) {
    any = any || (record->job.state == JobState::kPending && IsRefusedByOrigin(record->job));
  });
  return any;
}

}  // namespace

void FederationDesk::Reread() {
  FederationMembers fresh(cluster_.state().directory, cluster_.config().node_settings.cluster_name);
  members_changed_ = members_changed_ || fresh.DifferFrom(members_);
  directory_changed_ = true;
  members_ = std::move(fresh);
}

void FederationDesk::Track(const Job* before, const Job* after) {
  const Job& job = after != nullptr ? *after : *before;
  if (!job.federated) return;
  IsGuest(job) ? host_.Track(before, after) : origin_.Track(before, after);
}

void FederationDesk::Tend() {
  const FederationLedger& ledger = cluster_.state().federation;
  if (ledger.member_id != members_.id()) {
    // As in Slurm, the low bits count on from where they were.
    const uint64_t last = (Number(cluster_.NextJobId()) - 1) & kMaxLocalId;
    cluster_.Emit(MemberIdChanged{members_.id(), static_cast<uint32_t>(last)});
  }
  // A new configuration is read in the same way as new accounts, and either may lift a refusal.
  if (std::exchange(members_changed_, false) ||
      (directory_changed_ && members_.id() != 0 && HasRefusedOwnJobs(cluster_)))
    origin_.ReviewAll();
  if (std::exchange(directory_changed_, false)) origin_.GiveUpOnDeletedClusters();
  origin_.Tend();
  host_.Tend();
}

bool MayQueueHere(const Job& job) {
  const FederatedPart* part = PartOf(job);
  if (part == nullptr) return true;
  if (IsGuest(job)) return IsOffered(job) || !HasConcluded(job);
  return !IsAway(job) && IsListed(part->viable, part->origin) &&
         RefusalBy(*part, part->origin) == nullptr;
}

bool HasConcluded(const Job& job) {
  return IsFinished(job) || job.attempt != PartOf(job)->granted_attempt;
}

}  // namespace drover
