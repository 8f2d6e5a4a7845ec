#include "core/sharing_view.h"

#include "core/preemption_rules.h"
#include "model/scheduling_config.h"

namespace drover {

SharingView::SharingView(const Cluster& cluster)
    : scheduling_(cluster.config().scheduling), directory_(cluster.directory()) {
  for (const Partition& whole : cluster.partitions()) {
    Partition& kept = partitions_[whole.name];
    kept.exclusive = whole.exclusive;
    kept.exclusive_user = whole.exclusive_user;
    kept.forces_oversubscription = whole.forces_oversubscription && whole.jobs_per_cpu > 1;
    kept.preempt_mode = whole.preempt_mode;
    kept.qos = whole.qos;
  }
}

const Partition* SharingView::PartitionOf(const Job& job) const {
  const auto found =
      partitions_.find(HasStarted(job) ? job.partition : job.request->partitions.front());
  return found == partitions_.end() ? nullptr : &found->second;
}

// As in Slurm, the request shows while the job waits, and the partition's ruling once it runs.
Sharing SharingView::SharingOf(const Job& job) const {
  const Sharing asked = job.request->resources.sharing;
  const Partition* partition = PartitionOf(job);
  if (partition == nullptr || (asked != Sharing::kDefault && !HasStarted(job))) return asked;
  if (partition->exclusive) return Sharing::kExclusive;
  if (partition->forces_oversubscription) return Sharing::kOversubscribe;
  return asked == Sharing::kDefault && partition->exclusive_user ? Sharing::kExclusiveUser : asked;
}

Time SharingView::PreemptableFrom(const Job& job) const {
  if (!HasStarted(job)) return {};
  const Caste caste(scheduling_->preemption, *directory_, job, PartitionOf(job));
  return caste.mode == PreemptMode::kOff ? Time() : job.start_time + caste.exempt_time;
}

}  // namespace drover
