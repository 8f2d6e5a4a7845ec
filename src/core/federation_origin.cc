#include "core/federation_origin.h"

#include <algorithm>
#include <utility>

#include "base/delta.h"
#include "base/text.h"
#include "core/admission.h"
#include "core/dependencies.h"
#include "core/federated_requests.h"
#include "core/federation_desk.h"
#include "core/federation_mirror.h"
#include "core/lifecycle.h"
#include "core/limit_checks.h"
#include "model/federated_job.h"

namespace drover {
namespace {

// A refusal may come of a limit or a partition that changes. Many are tried again less often.
constexpr uint64_t kTicksBeforeRetry = 10;
constexpr uint64_t kRefusalsRetriedInTick = 1000;
constexpr size_t kMaxRefusalBytes = 512;

bool WaitsAtHome(const Job& job) {
  return Stands(job, FederatedPart::Standing::kHome) && job.state == JobState::kPending;
}

bool HasSameTerms(const JobRecord& a, const JobRecord& b) {
  return delta::Same(a.submitted, b.submitted) && a.job.attempt == b.job.attempt &&
         a.job.array.single == b.job.array.single && a.job.admin_comment == b.job.admin_comment;
}

// The origin has seen to its hold, dependencies, begin time and throttle.
sibling::Offer OfferOf(const JobRecord& record, uint64_t revision) {
  const Job& job = record.job;
  JobRequest request = (*record.submitted)->request;
  request.begin = {};
  Job copy{.id = job.id,
           .attempt = job.attempt,
           .owner = job.owner,
           .submit_host = job.submit_host,
           .request = Share(std::move(request)),
           .array = job.array,
           .submit_time = job.submit_time,
           .eligible_time = job.eligible_time,
           .admin_comment = job.admin_comment,
           .earlier_run = job.earlier_run,
           .federated = job.federated};
  copy.array.throttle = 0;
  return {Share(std::move(copy)), (*record.submitted)->caller, revision};
}

Result<Job> AdmitAsSubmitted(Cluster& cluster, const JobRecord& record) {
  JobRequest request = (*record.submitted)->request;
  request.begin = record.job.request->begin;
  Job job = record.job;
  job.request = Share(std::move(request));
  job.time_limit = {};
  job.id = JobId::kNone;  // It gets the defaults of a new job.
  RETURN_IF_ERROR(Admit(cluster, (*record.submitted)->caller, job));
  job.id = record.job.id;
  RETURN_IF_ERROR(CheckSubmitLimits(cluster, job, JobCount(job), &record.job));
  return job;
}

// A job that only siblings could take may fit its origin now, since either has changed.
void Reconsider(Cluster& cluster, const JobRecord& record, FederatedPart& part) {
  // The request is kept as it was before this site's plugins, which must not be evaded.
  if (!record.submitted || !cluster.config().hooks.submit_plugins.empty()) return;
  const auto refusal = std::ranges::find(part.refusals, part.origin, &ClusterRefusal::cluster);
  const Result<Job> job = AdmitAsSubmitted(cluster, record);
  if (!job.ok()) {
    refusal->why = job.error().message;
    return;
  }
  part.refusals.erase(refusal);
  cluster.Emit(JobChanged{.id = job->id,
                          .request = job->request,
                          .requested = job->requested,
                          .time_limit = job->time_limit,
                          .association = job->association});
}

}  // namespace

std::set<std::string> OriginDesk::Partners() const {
  std::set<std::string> names(members_.siblings().begin(), members_.siblings().end());
  for (const auto& [holder, jobs] : away_) names.insert(holder);
  return names;
}

void OriginDesk::Connected(const std::string& host) {
  Talk& talk = talks_[host] = {};
  cluster_.state().jobs.ForEach([&](const Shared<JobRecord>& record) {
    const Job& job = record->job;
    if (WaitsAtHome(job)) talk.unsure.insert(talk.unsure.end(), job.id);
    if (IsAway(job) && !IsFinished(job) && PartOf(job)->holder == host)
      talk.grants[PartOf(job)->grant] = {job.id};
  });
}

void OriginDesk::Track(const Job* before, const Job* after) {
  if (before != nullptr && IsAway(*before) && !IsFinished(*before)) {
    const auto held = away_.find(PartOf(*before)->holder);
    held->second.erase(before->id);
    if (held->second.empty()) away_.erase(held);
  }
  if (after == nullptr) return;
  if (IsAway(*after) && !IsFinished(*after)) away_[PartOf(*after)->holder].insert(after->id);
  if (!WaitsAtHome(*after)) return;
  if (before == nullptr || !WaitsAtHome(*before) ||
      (before->request != after->request && IsRefusedByOrigin(*after)))
    to_review_.insert(after->id);
}

void OriginDesk::Note(JobId id) {
  for (auto& [host, talk] : talks_) talk.unsure.insert(id);
}

void OriginDesk::ReviewAll() {
  const JobIndex& index = cluster_.index();
  to_review_.insert(index.held_by_dependencies.begin(), index.held_by_dependencies.end());
  if (index.federated == 0) return;
  cluster_.state().jobs.ForEach([&](const Shared<JobRecord>& record) {
    if (WaitsAtHome(record->job)) to_review_.insert(record->job.id);
  });
}

void OriginDesk::GiveUpOnDeletedClusters() {
  std::vector<JobId> lost;
  for (const auto& [holder, jobs] : away_) {
    if (members_.Find(holder) == nullptr) lost.insert(lost.end(), jobs.begin(), jobs.end());
  }
  // They may well be running still, so they are not requeued.
  for (const JobId id : lost) MirrorLoss(cluster_, *cluster_.FindJob(id), "was deleted", false);
}

void OriginDesk::Tend() {
  for (const JobId id : std::exchange(to_review_, {})) {
    const Shared<JobRecord> record = cluster_.state().jobs.Find(id);
    if (!record) continue;
    if (WaitsAtHome(record->job)) {
      FederatedPart part = *PartOf(record->job);
      part.viable = members_.Viable(part, record->submitted.has_value());
      if (IsRefusedByOrigin(record->job)) Reconsider(cluster_, *record, part);
      if (part != *PartOf(record->job))
        cluster_.Emit(FederatedJobChanged{id, Share(std::move(part))});
    }
    // The origin of a job that it waits for may have left.
    ReviewDependencies(cluster_, id);
  }
}

void OriginDesk::Tick() {
  for (auto& [host, talk] : talks_) {
    talk.unsure.merge(std::exchange(talk.handed_back, {}));
    if (++talk.ticks_since_retry < kTicksBeforeRetry + talk.refused.size() / kRefusalsRetriedInTick)
      continue;
    talk.ticks_since_retry = 0;
    for (const JobId id : talk.refused) talk.offered.erase(id);
    talk.unsure.merge(std::exchange(talk.refused, {}));
  }
}

void OriginDesk::Cancel(const Job& away, uint32_t by_uid) {
  FederatedPart part = *PartOf(away);
  if (part.cancelled_by) return;
  part.cancelled_by = by_uid;
  if (const auto talk = talks_.find(part.holder); talk != talks_.end())
    talk->second.grants.try_emplace(part.grant, Granted{away.id});
  cluster_.Emit(FederatedJobChanged{away.id, Share(std::move(part))});
}

bool OriginDesk::IsOnOffer(const JobRecord* record, const std::string& host) const {
  if (record == nullptr || !record->submitted || !WaitsAtHome(record->job)) return false;
  const Job& job = record->job;
  const ClusterRefusal* refusal = RefusalBy(*PartOf(job), host);
  return IsSet(job.eligible_time) && job.eligible_time <= cluster_.now() &&
         !cluster_.throttled_arrays().contains(job.array.id) && members_.IsSibling(host) &&
         IsListed(PartOf(job)->viable, host) && (refusal == nullptr || !refusal->by_user);
}

std::vector<sibling::Message> OriginDesk::TakeMessages(const std::string& host, size_t most) {
  Talk& talk = talks_.at(host);
  std::vector<sibling::Message> messages = std::exchange(talk.answers, {});
  for (const auto& [number, granted] : std::exchange(talk.grants, {}))
    messages.push_back(GrantMessage(number, granted));
  most += messages.size();
  while (!talk.unsure.empty() && messages.size() < most)
    Reoffer(host, talk, talk.unsure.extract(talk.unsure.begin()).value(), messages);
  if (talk.unsure.empty() && !std::exchange(talk.all_told, true))
    messages.emplace_back(sibling::AllTold());
  return messages;
}

sibling::Message OriginDesk::GrantMessage(uint64_t number, const Granted& granted) const {
  const Shared<Job> job = cluster_.FindJob(granted.job);
  if (!job || !IsAway(*job) || IsFinished(*job) || PartOf(*job)->grant != number)
    return sibling::Denial{granted.ticket};
  sibling::Grant grant{job->id, number, PartOf(*job)->cancelled_by, granted.ticket, job->array};
  grant.array.throttle = 0;
  return grant;
}

void OriginDesk::Reoffer(const std::string& host, Talk& talk, JobId id,
                         std::vector<sibling::Message>& messages) const {
  if (talk.handed_back.contains(id)) return;
  const Shared<JobRecord> record = cluster_.state().jobs.Find(id);
  if (!IsOnOffer(record.get(), host)) {
    talk.refused.erase(id);
    if (talk.offered.erase(id) != 0) messages.emplace_back(sibling::Withdrawal{id});
    return;
  }
  Offered& offered = talk.offered[id];
  if (!offered.record || !HasSameTerms(*offered.record, *record)) {
    offered.revision = ++talk.last_revision;
    messages.emplace_back(OfferOf(*record, offered.revision));
  } else if (offered.record->job.array.tasks != record->job.array.tasks) {
    messages.emplace_back(sibling::TasksLeft{id, record->job.array.tasks});
  }
  offered.record = record;
}

void OriginDesk::Receive(const std::string& host, const sibling::Message& message) {
  std::visit([&](const auto& body) { On(host, talks_.at(host), body); }, message);
}

void OriginDesk::On(const std::string& host, Talk& talk, const sibling::Verdict& verdict) {
  const auto offered = talk.offered.find(verdict.job);
  const Shared<JobRecord> record = cluster_.state().jobs.Find(verdict.job);
  if (offered == talk.offered.end() || offered->second.revision != verdict.revision ||
      !IsOnOffer(record.get(), host))
    return;
  const std::string why = verdict.refusal.substr(0, kMaxRefusalBytes);
  if (why.empty()) {
    talk.refused.erase(verdict.job);
  } else {
    talk.refused.insert(verdict.job);
  }
  const ClusterRefusal* known = RefusalBy(*PartOf(record->job), host);
  if (known == nullptr ? why.empty() : known->why == why) return;
  FederatedPart part = *PartOf(record->job);
  std::erase_if(part.refusals, [&](const ClusterRefusal& one) { return one.cluster == host; });
  if (!why.empty()) part.refusals.push_back({host, why});
  cluster_.Emit(FederatedJobChanged{verdict.job, Share(std::move(part))});
}

void OriginDesk::On(const std::string& host, Talk& talk, const sibling::Bid& bid) {
  const Shared<JobRecord> record = cluster_.state().jobs.Find(bid.job);
  const auto offered = talk.offered.find(bid.job);
  const bool is_latest = offered != talk.offered.end() && offered->second.revision == bid.revision;
  if (!is_latest || !IsOnOffer(record.get(), host) ||
      !HasSameTerms(*offered->second.record, *record)) {
    // The copy goes first, or the host would bid with it again.
    if (is_latest) {
      talk.offered.erase(offered);
      talk.answers.emplace_back(sibling::Withdrawal{bid.job});
      talk.unsure.insert(bid.job);
    }
    talk.answers.emplace_back(sibling::Denial{bid.ticket});
    return;
  }
  Shared<Job> job = JobOf(record);
  if (IsArray(*job) && !job->array.single) {
    IdSet first;
    first.Insert(job->array.tasks.front());
    job = SplitOff(cluster_, *job, first);
  }
  FederatedPart part = *PartOf(*job);
  part.standing = FederatedPart::Standing::kAway;
  part.holder = host;
  // The host knows better if this cluster's state was restored from a backup.
  part.grant = std::max(cluster_.state().federation.last_grant, bid.last_grant) + 1;
  part.granted_attempt = job->attempt;
  talk.grants[part.grant] = {job->id, bid.ticket};
  talk.offered.erase(job->id);
  cluster_.Emit(FederatedJobChanged{job->id, Share(std::move(part))});
}

void OriginDesk::On(const std::string& host, Talk& talk, const sibling::Progress& progress) {
  if (progress.record && !IsGuest(**progress.record)) return;
  // A leader that was deposed before the grant was made must not have the host forget its run.
  if (progress.record && HasConcluded(**progress.record) &&
      progress.grant <= cluster_.state().federation.last_grant)
    talk.answers.emplace_back(sibling::Settlement{progress.job, progress.grant});
  const Shared<Job> job = cluster_.FindJob(progress.job);
  if (!job || !IsAway(*job) || IsFinished(*job) || PartOf(*job)->holder != host ||
      PartOf(*job)->grant != progress.grant)
    return;
  if (progress.record) return Mirror(cluster_, *job, **progress.record);
  if (job->state != JobState::kPending) return MirrorLoss(cluster_, *job, "has lost it", true);
  talk.handed_back.insert(job->id);
  TakeBack(cluster_, *job);
}

}  // namespace drover
