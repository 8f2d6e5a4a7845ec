#include "core/federation_host.h"

#include <algorithm>
#include <utility>

#include "core/accountant.h"
#include "core/admission.h"
#include "core/federation_desk.h"
#include "core/lifecycle.h"
#include "core/limit_checks.h"
#include "core/node_power.h"
#include "core/priorities.h"
#include "core/submit_job.h"
#include "model/federated_job.h"

namespace drover {
namespace {

// The scheduler knows the shares that a bid keeps free as a job with an id that none can have.
JobId StandInFor(uint64_t ticket) { return JobId{(uint64_t{1} << 62) + ticket}; }

bool IsGranted(const Job& job) { return Stands(job, FederatedPart::Standing::kGranted); }

bool IsGuestOf(const Job& job, const std::string& origin) {
  return IsGuest(job) && PartOf(job)->origin == origin;
}

void Enlist(std::map<std::string, std::set<JobId>>& lists, const Job& job, bool in) {
  std::set<JobId>& list = lists[PartOf(job)->origin];
  if (in) list.insert(job.id);
  if (!in) list.erase(job.id);
  if (list.empty()) lists.erase(PartOf(job)->origin);
}

}  // namespace

void HostDesk::Connected(const std::string& origin) {
  Disconnected(origin);
  Talk& talk = talks_[origin];
  if (const auto held = unsettled_.find(origin); held != unsettled_.end())
    talk.to_report = held->second;
}

void HostDesk::Disconnected(const std::string& origin) {
  if (const auto copies = copies_.find(origin); copies != copies_.end())
    cluster_.Emit(JobsPurged{{copies->second.begin(), copies->second.end()}});
  const auto talk = talks_.extract(origin);
  if (!talk) return;
  for (const auto& [ticket, stake] : talk.mapped().stakes) Release(ticket, stake);
}

void HostDesk::Track(const Job* before, const Job* after) {
  for (const auto& [job, in] : {std::pair(before, false), std::pair(after, true)}) {
    if (job == nullptr) continue;
    if (IsOffered(*job)) Enlist(copies_, *job, in);
    if (IsGranted(*job)) Enlist(unsettled_, *job, in);
    if (!in) unstarted_.erase(job->id);
  }
  if (after == nullptr || !IsGranted(*after)) return;
  if (after->state == JobState::kPending && !HasConcluded(*after)) unstarted_.insert(after->id);
  const auto talk = talks_.find(PartOf(*after)->origin);
  if (talk != talks_.end() && before != nullptr &&
      (HasStarted(*before) != HasStarted(*after) || HasConcluded(*after)))
    talk->second.to_report.insert(after->id);
}

void HostDesk::Tend() {
  // After a restart, the log has copies whose connection is gone.
  std::vector<std::string> unconnected;
  for (const auto& [origin, copies] : copies_) {
    if (!talks_.contains(origin)) unconnected.push_back(origin);
  }
  for (const std::string& origin : unconnected) Disconnected(origin);
  // Nobody is left to tell of the jobs of a cluster that was deleted.
  std::vector<JobId> orphans;
  for (const auto& [origin, jobs] : unsettled_) {
    if (members_.Find(origin) == nullptr) orphans.insert(orphans.end(), jobs.begin(), jobs.end());
  }
  for (const JobId id : orphans) {
    if (const Shared<Job> job = cluster_.FindJob(id); HasConcluded(*job)) Settle(*job);
  }
}

std::vector<sibling::Message> HostDesk::TakeMessages(const std::string& origin) {
  Talk& talk = talks_.at(origin);
  std::vector<sibling::Message> messages = std::exchange(talk.answers, {});
  for (const JobId id : std::exchange(talk.to_report, {})) {
    const Shared<Job> job = cluster_.FindJob(id);
    if (!job || !IsGuestOf(*job, origin) || IsOffered(*job)) continue;
    // The origin needs only to know whether there is an allocation, and one may be large.
    Job brief = *job;
    brief.allocation.resize(std::min<size_t>(brief.allocation.size(), 1));
    brief.steps.resize(std::min<size_t>(brief.steps.size(), 1));
    for (Shared<Step>& step : brief.steps) step = Share(Step{.id = step->id});
    messages.emplace_back(sibling::Progress{id, PartOf(*job)->grant, Share(std::move(brief))});
  }
  return messages;
}

uint64_t HostDesk::LastGrantOf(const std::string& origin) const {
  const std::vector<GrantSeen>& seen = cluster_.state().federation.seen;
  const auto found = std::ranges::find(seen, origin, &GrantSeen::origin);
  return found == seen.end() ? 0 : found->grant;
}

uint32_t HostDesk::BidsFor(JobId copy) const {
  const auto found = bid_counts_.find(copy);
  return found == bid_counts_.end() ? 0 : found->second;
}

uint64_t HostDesk::PlaceBid(Stake stake) {
  const Shared<Job> copy = stake.copy;
  const std::string& origin = PartOf(*copy)->origin;
  Talk& talk = talks_.at(origin);
  const uint64_t ticket = ++last_ticket_;
  talk.stakes[ticket] = std::move(stake);
  talk.answers.emplace_back(
      sibling::Bid{ticket, copy->id, talk.revisions.at(copy->id), LastGrantOf(origin)});
  ++bid_counts_[copy->id];
  cluster_.Revisit(*copy);
  return ticket;
}

void HostDesk::Bid(Scheduler::Placement placement) {
  const Shared<Job> copy = cluster_.FindJob(placement.job);
  Job stand_in = *copy;
  stand_in.state = JobState::kRunning;
  stand_in.start_time = cluster_.now();
  stand_in.time_limit = placement.time_limit;
  stand_in.partition = placement.partition;
  stand_in.allocation = placement.shares;
  if (placement.reservation != nullptr) {
    stand_in.started.reservation = placement.reservation->name;
    stand_in.started.reservation_id = placement.reservation->id;
  }
  stand_in.id = StandInFor(PlaceBid({copy, std::move(placement), true}));
  cluster_.scheduler().Occupy(Share(std::move(stand_in)));
}

bool HostDesk::BidToPreempt(const Shared<Job>& copy) {
  if (std::exchange(bidding_to_preempt_, true)) return false;
  PlaceBid({copy});
  return true;
}

void HostDesk::ForgetPlaces() {
  for (auto& [origin, talk] : talks_) {
    for (auto& [ticket, stake] : talk.stakes) stake.place_kept = false;
  }
}

void HostDesk::Release(uint64_t ticket, const Stake& stake) {
  if (!stake.placement) bidding_to_preempt_ = false;
  cluster_.scheduler().Vacate(StandInFor(ticket));
  if (--bid_counts_.at(stake.copy->id) == 0) bid_counts_.erase(stake.copy->id);
  if (const Shared<Job> copy = cluster_.FindJob(stake.copy->id)) cluster_.Revisit(*copy);
}

std::optional<HostDesk::Stake> HostDesk::TakeStake(Talk& talk, uint64_t ticket) {
  const auto found = talk.stakes.find(ticket);
  if (found == talk.stakes.end()) return std::nullopt;
  // While it is still listed, since this may find that the scheduler must be replaced.
  Release(ticket, found->second);
  return std::move(talk.stakes.extract(found).mapped());
}

bool HostDesk::IsStillGood(const Stake& stake) {
  if (!stake.placement) return true;
  if (!stake.place_kept) return false;
  const Scheduler::Placement& placement = *stake.placement;
  const Placed placed{*stake.copy, *cluster_.FindPartition(placement.partition), placement.shares,
                      placement.time_limit};
  return std::ranges::all_of(placement.shares,
                             [&](const NodeShare& share) {
                               return IsInService(cluster_, *cluster_.FindNode(share.node));
                             }) &&
         cluster_.accountant().BarStart({&placed, 1}) == Reason::kNone;
}

// Says whether its id, and that of its array, are free for it.
bool HostDesk::MakeRoomFor(const Job& guest) {
  const std::string& origin = PartOf(guest)->origin;
  const auto& arrays = cluster_.index().arrays;
  for (const JobId id : {guest.id, guest.array.id}) {
    const auto array = arrays.find(id);
    const Shared<Job> other =
        cluster_.FindJob(array == arrays.end() ? id : *array->second.records.begin());
    if (other && !IsGuestOf(*other, origin)) return false;
  }
  const Shared<Job> old = cluster_.FindJob(guest.id);
  if (!old) return true;
  // Only a later attempt shows that the origin knows how the run here ended.
  const bool is_owed =
      IsGranted(*old) && (!HasConcluded(*old) || guest.attempt <= PartOf(*old)->granted_attempt);
  if (is_owed || !IsGuest(*old)) return false;
  cluster_.Emit(JobsPurged{{guest.id}});
  return true;
}

void HostDesk::DropCopy(const std::string& origin, JobId id) {
  talks_.at(origin).revisions.erase(id);
  const Shared<Job> job = cluster_.FindJob(id);
  if (job && IsOffered(*job) && IsGuestOf(*job, origin)) cluster_.Emit(JobsPurged{{id}});
}

void HostDesk::Receive(const std::string& origin, const sibling::Message& message,
                       const Services& services) {
  Talk& talk = talks_.at(origin);
  if (const auto* offer = std::get_if<sibling::Offer>(&message)) {
    On(origin, talk, *offer);
  } else if (const auto* grant = std::get_if<sibling::Grant>(&message)) {
    On(origin, talk, *grant, services);
  } else if (const auto* withdrawal = std::get_if<sibling::Withdrawal>(&message)) {
    DropCopy(origin, withdrawal->job);
  } else if (const auto* denial = std::get_if<sibling::Denial>(&message)) {
    TakeStake(talk, denial->ticket);
  } else if (const auto* left = std::get_if<sibling::TasksLeft>(&message)) {
    if (talk.revisions.contains(left->job) && left->tasks.IsWellFormed() && !left->tasks.empty())
      cluster_.Emit(FederatedJobChanged{.id = left->job, .tasks = left->tasks});
  } else if (const auto* settlement = std::get_if<sibling::Settlement>(&message)) {
    const Shared<Job> job = cluster_.FindJob(settlement->job);
    if (job && IsGranted(*job) && IsGuestOf(*job, origin) &&
        PartOf(*job)->grant == settlement->grant && HasConcluded(*job))
      Settle(*job);
  }
}

void HostDesk::Settle(const Job& guest) {
  if (!IsFinished(guest)) return cluster_.Emit(JobsPurged{{guest.id}});
  FederatedPart part = *PartOf(guest);
  part.standing = FederatedPart::Standing::kSettled;
  cluster_.Emit(FederatedJobChanged{guest.id, Share(std::move(part))});
}

void HostDesk::Refuse(const std::string& origin, const sibling::Offer& offer, std::string why) {
  DropCopy(origin, offer.job->id);
  talks_.at(origin).answers.emplace_back(
      sibling::Verdict{offer.job->id, offer.revision, std::move(why)});
}

void HostDesk::On(const std::string& origin, Talk& talk, const sibling::Offer& offer) {
  DropCopy(origin, offer.job->id);
  const Status queued = Queue(origin, offer);
  if (queued.ok()) talk.revisions[offer.job->id] = offer.revision;
  talk.answers.emplace_back(
      sibling::Verdict{offer.job->id, offer.revision, queued.ok() ? "" : queued.error().message});
}

Status HostDesk::Queue(const std::string& origin, const sibling::Offer& offer) {
  Job copy = *offer.job;
  if (!members_.IsSibling(origin)) return Fail("it is not in one federation with {}", origin);
  if (!copy.federated || !copy.array.tasks.IsWellFormed() ||
      IsArray(copy) == copy.array.tasks.empty())
    return Fail("the offer is malformed");
  FederatedPart part = *PartOf(copy);
  part.origin = origin;
  part.standing = FederatedPart::Standing::kOffered;
  std::erase_if(part.refusals,
                [&](const ClusterRefusal& one) { return one.cluster == members_.self(); });
  copy.federated = Share(std::move(part));
  // The origin's clock may be ahead.
  copy.submit_time = std::min(copy.submit_time, cluster_.now());
  copy.eligible_time = std::min(copy.eligible_time, cluster_.now());
  // It gets the defaults of a new job, even while the record of an earlier run is here.
  copy.id = JobId::kNone;
  RETURN_IF_ERROR(Admit(cluster_, offer.caller, copy));
  copy.id = offer.job->id;
  RETURN_IF_ERROR(CheckSubmitLimits(cluster_, copy, JobCount(copy)));
  RETURN_IF_ERROR(CheckRoomFor(cluster_, 1));
  if (!MakeRoomFor(copy)) return Fail("it has another job with that id");
  copy.started.priority =
      cluster_.accountant().priorities()->In(copy, copy.request->partitions.front());
  cluster_.Emit(JobSubmitted{Share(JobRecord{std::move(copy), Share(BatchContent())})});
  return {};
}

void HostDesk::On(const std::string& origin, Talk& talk, const sibling::Grant& grant,
                  const Services& services) {
  std::optional<Stake> stake = TakeStake(talk, grant.ticket);
  const Shared<Job> held = cluster_.FindJob(grant.job);
  if (held && IsGuestOf(*held, origin) && !IsOffered(*held) &&
      PartOf(*held)->grant == grant.grant) {
    talk.to_report.insert(held->id);
    if (!grant.cancelled_by || HasConcluded(*held) ||
        (HasEnded(held->state) && !held->requeue_when_stopped))
      return;
    return EndJob(cluster_, {.id = held->id,
                             .state = JobState::kCancelled,
                             .cause = StopCause::kCancelled,
                             .cancelled_by = grant.cancelled_by});
  }
  // It is logged whatever follows: a leader that has been deposed fails to, and so can't tell the
  // origin that a job is not here which its successor has started.
  const uint64_t last_grant = LastGrantOf(origin);
  cluster_.Emit(GrantSeen{origin, std::max(last_grant, grant.grant)});
  DropCopy(origin, grant.job);
  if (!stake || grant.grant <= last_grant || grant.cancelled_by ||
      !Accept(grant, *std::move(stake), services))
    talk.answers.emplace_back(sibling::Progress{grant.job, grant.grant});
}

bool HostDesk::Accept(const sibling::Grant& grant, Stake stake, const Services& services) {
  JobRecord record{*stake.copy, Share(BatchContent())};
  Job& job = record.job;
  job.id = grant.job;
  job.array = grant.array;
  FederatedPart part = *PartOf(job);
  part.standing = FederatedPart::Standing::kGranted;
  part.holder = members_.self();
  part.grant = grant.grant;
  part.granted_attempt = job.attempt;
  job.federated = Share(std::move(part));
  const bool is_batch = job.request->kind == JobKind::kBatch;
  const bool is_one = !IsArray(job) || (job.array.single && job.array.tasks.size() == 1);
  if ((is_batch && grant.script.empty()) || !is_one || !IsStillGood(stake) || !MakeRoomFor(job))
    return false;
  record.usage_secret = services.make_secret();
  if (is_batch) {
    record.output_secret = services.make_secret();
    record.content =
        Share(services.store_content({.script = grant.script, .context = grant.context}));
  }
  cluster_.Emit(JobSubmitted{Share(std::move(record))});
  if (stake.placement) {
    stake.placement->job = grant.job;
    StartJob(cluster_, {*std::move(stake.placement)});
  } else {
    cluster_.scheduler().PutFirst(grant.job);
  }
  return true;
}

void HostDesk::HandBackUnstarted() {
  for (const JobId id : std::set(unstarted_)) {
    const auto makes_way = [&](JobId victim) {
      return cluster_.FindJob(victim)->preemption.by == id;
    };
    if (std::ranges::any_of(cluster_.index().victims, makes_way)) continue;
    const FederatedPart part = *PartOf(*cluster_.FindJob(id));
    cluster_.Emit(JobsPurged{{id}});
    // An origin that is not connected will ask, and get the same answer.
    if (const auto talk = talks_.find(part.origin); talk != talks_.end())
      talk->second.answers.emplace_back(sibling::Progress{id, part.grant});
  }
}

}  // namespace drover
