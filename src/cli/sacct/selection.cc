#include "cli/sacct/selection.h"

#include <algorithm>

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
  // Any job that has ended can be requeued by hand, but to ask after each of a long list is dear.
  const bool may_have_run_again =
      (settings_.jobs_named && IsFinished(job)) || job.state == JobState::kRequeued ||
      job.state == JobState::kNodeFail || job.state == JobState::kPreempted;
  if (!only_latest_ || !IsGuest(job) || !may_have_run_again) return true;
  const Result<bool> superseded = HasLaterAttempt(job);
  return !superseded.ok() || !*superseded;
}

Result<bool> RecordFilter::HasLaterAttempt(const Job& guest) {
  if (!store_) {
    ASSIGN_OR_RETURN(store_, OpenAccounting());
  }
  // One question to each origin covers all named jobs.
  if (!settings_.jobs_named) last_attempts_.clear();
  const auto [known, is_new] = last_attempts_.try_emplace(PartOf(guest)->origin);
  auto& [origin, attempts] = *known;
  if (is_new) {
    std::vector<JobRef> refs = {IsArray(guest) ? JobRef{guest.array.id, guest.array.tasks}
                                               : JobRef{guest.id}};
    if (settings_.jobs_named) refs = settings_.query.filter.jobs;
    for (JobRef& ref : refs) ref.step.reset();
    const auto note = [&found = attempts](HistoryRows& part) {
      for (const HistoryRow& row : part.rows) {
        if (row.job.attempt != 0) found[row.job.id] = std::max(found[row.job.id], row.job.attempt);
      }
    };
    RETURN_IF_ERROR(store_->Stream(ListHistory{{.filter = {.jobs = refs}}, origin}, note));
  }
  const auto last = attempts.find(guest.id);
  return last != attempts.end() && last->second > guest.attempt;
}

}  // namespace drover::sacct
