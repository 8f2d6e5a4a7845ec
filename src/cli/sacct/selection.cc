#include "cli/sacct/selection.h"

#include <algorithm>

#include "cli/common/clusters.h"
#include "cli/common/members.h"
#include "model/federated_job.h"

namespace drover::sacct {

Result<std::vector<std::string>> ChooseClusters(Client& store, const Settings& settings) {
  const ViewOptions view = {settings.federation || NamesFederatedJob(settings.query.filter.jobs),
                            settings.local, settings.sibling};
  std::vector<std::string> names;
  if (ShowsFederation(view, settings.clusters, store.config())) {
    ASSIGN_OR_RETURN(const std::vector<ClusterEntry> members, FederationOfStore(store));
    for (const ClusterEntry& member : members) names.push_back(member.name);
  }
  return names.empty() ? ClustersOfStore(store, settings.clusters) : names;
}

void RecordFilter::Narrow(std::vector<HistoryRow>& rows) {
  if (settings_.query.every_attempt || settings_.sibling) return;
  std::erase_if(rows,
                [](const HistoryRow& row) { return ShownState(row.job) == JobState::kRevoked; });
  if (clusters_.size() < 2) return;
  // Any job that has ended can be requeued by hand, and only its origin knows of that.
  std::map<std::string, std::vector<JobRef>> guests;
  for (const HistoryRow& row : rows) {
    const Job& job = row.job;
    if (!IsGuest(job) || !HasEnded(job.state)) continue;
    guests[PartOf(job)->origin].push_back({IsArray(job) ? job.array.id : job.id, job.array.tasks});
  }
  std::map<JobId, uint32_t> last_attempts;
  for (auto& [origin, jobs] : guests) {
    // A row too many is better than none.
    static_cast<void>(FindLastAttempts(origin, std::move(jobs), last_attempts));
  }
  std::erase_if(rows, [&](const HistoryRow& row) {
    const auto last = last_attempts.find(row.job.id);
    return last != last_attempts.end() && last->second > row.job.attempt;
  });
}

// As on one cluster, an attempt gives way only to one that is listed in its place.
bool RecordFilter::IsListed(const Job& at_origin) const {
  const FederatedPart* const part = PartOf(at_origin);
  if (part == nullptr) return false;
  const bool revoked = ShownState(at_origin) == JobState::kRevoked;
  if (std::ranges::count(clusters_, revoked ? part->holder : part->origin) == 0) return false;
  if (settings_.jobs_named || settings_.states_named) return true;
  const Time since =
      IsSet(at_origin.eligible_time) ? at_origin.eligible_time : at_origin.start_time;
  return IsSet(since) && since <= (IsSet(settings_.query.to) ? settings_.query.to : WallClockNow());
}

Status RecordFilter::FindLastAttempts(const std::string& origin, std::vector<JobRef> jobs,
                                      std::map<JobId, uint32_t>& last_attempts) {
  if (!store_) {
    ASSIGN_OR_RETURN(store_, OpenAccounting());
    store_->OnNotice([](const std::string&) {});  // The caller's connection gets them too.
  }
  HistoryQuery query = settings_.query;
  query.filter.jobs = std::move(jobs);
  query.with_steps = false;
  query.every_attempt = true;
  return store_->Stream(ListHistory{std::move(query), origin}, [&](HistoryRows& part) {
    for (const HistoryRow& row : part.rows) {
      const Job& job = row.job;
      if (job.attempt != 0 && IsListed(job))
        last_attempts[job.id] = std::max(last_attempts[job.id], job.attempt);
    }
  });
}

}  // namespace drover::sacct
