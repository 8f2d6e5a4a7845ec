#include "cli/sacct/selection.h"

#include "cli/common/clusters.h"
#include "cli/common/members.h"
#include "model/federated_job.h"

namespace drover::sacct {

Result<std::vector<std::string>> ChooseClusters(Client& store, const Settings& settings) {
  const ViewOptions view = {settings.federation || NamesFederatedJob(settings.query.filter.jobs),
                            settings.local};
  std::vector<std::string> names;
  if (ShowsFederation(view, settings.clusters, store.config())) {
    ASSIGN_OR_RETURN(const std::vector<ClusterEntry> members, FederationOfStore(store));
    for (const ClusterEntry& member : members) names.push_back(member.name);
  }
  return names.empty() ? ClustersOfStore(store, settings.clusters) : names;
}

bool RecordFilter::Lists(const Job& job) {
  if (every_record_) return true;
  if (ShownState(job) == JobState::kRevoked) return false;
  const bool may_have_run_again = job.state == JobState::kRequeued ||
                                  job.state == JobState::kNodeFail ||
                                  job.state == JobState::kPreempted;
  if (!only_latest_ || !IsGuest(job) || !may_have_run_again) return true;
  const Result<bool> superseded = HasLaterAttempt(job);
  return !superseded.ok() || !*superseded;
}

Result<bool> RecordFilter::HasLaterAttempt(const Job& guest) {
  if (!store_) {
    ASSIGN_OR_RETURN(store_, OpenAccounting());
  }
  const JobRef ref = IsArray(guest) ? JobRef{guest.array.id, guest.array.tasks} : JobRef{guest.id};
  const ListHistory request{{.filter = {.jobs = {ref}}}, PartOf(guest)->origin};
  bool later = false;
  RETURN_IF_ERROR(store_->Stream(request, [&](HistoryRows& part) {
    for (const HistoryRow& row : part.rows)
      later = later || (row.job.id == guest.id && row.job.attempt > guest.attempt);
  }));
  return later;
}

}  // namespace drover::sacct
