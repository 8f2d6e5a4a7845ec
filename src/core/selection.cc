#include "core/selection.h"

#include <algorithm>
#include <map>
#include <tuple>

#include "core/federated_requests.h"
#include "core/het_jobs.h"
#include "core/lifecycle.h"
#include "core/permissions.h"
#include "core/request_limits.h"
#include "model/federated_job.h"

namespace drover {
namespace {

constexpr size_t kMaxFailuresReported = 10'000;
constexpr size_t kMaxSeparateMentions = 32;

bool Admits(const auto& wanted, const auto& value) {
  return wanted.empty() || wanted.contains(value);
}

bool IsWrongState(const Error& error) {
  return error.code == ErrorCode::kJobFinished || error.code == ErrorCode::kJobPending;
}

// Empty if any of them means the whole job.
IdSet TasksOfAll(const std::vector<const JobRef*>& refs) {
  std::vector<IdSet::Range> all;
  for (const JobRef* ref : refs) {
    if (ref->tasks.empty()) return {};
    const std::vector<IdSet::Range> ranges = ref->tasks.ranges();
    all.insert(all.end(), ranges.begin(), ranges.end());
  }
  return IdSet::FromRanges(std::move(all));
}

// Each mention of an array costs time and memory in proportion to the array, so many become one.
std::vector<JobRef> MergeRepeated(const std::vector<JobRef>& refs) {
  using Key = std::tuple<JobId, std::optional<StepId>, std::optional<uint32_t>>;
  std::map<Key, std::vector<const JobRef*>> mentions;
  for (const JobRef& ref : refs) mentions[{ref.id, ref.step, ref.component}].push_back(&ref);
  std::vector<JobRef> merged;
  for (const JobRef& ref : refs) {
    const std::vector<const JobRef*>& same = mentions[{ref.id, ref.step, ref.component}];
    if (same.size() <= kMaxSeparateMentions) {
      merged.push_back(ref);
    } else if (same.front() == &ref) {
      merged.push_back({ref.id, TasksOfAll(same), ref.step, ref.component});
    }
  }
  return merged;
}

// A step is looked for in the components that have it, if any does.
std::vector<JobId> NamedComponents(const Cluster& cluster, const Job& leader, const JobRef& ref) {
  std::vector<JobId> ids;
  for (const Shared<Job>& job : ComponentsOf(cluster, leader)) {
    if (ref.component ? ref.component == job->het.offset
                      : !ref.step || FindStep(*job, *ref.step) != nullptr)
      ids.push_back(job->id);
  }
  if (ids.empty() && !ref.component) ids.push_back(leader.id);
  return ids;
}

// Of a job that is away, the origin is sure only of the id and the owner.
bool OnlyHolderCanMatch(const JobFilter& f) {
  return !(f.states.empty() && f.partitions.empty() && f.names.empty() && f.accounts.empty() &&
           f.qos.empty() && f.wckeys.empty() && f.nodes.empty() && f.reservations.empty() &&
           f.licenses.empty() && f.associations.empty());
}

class Changer {
 public:
  Changer(Cluster& cluster, const RequestContext& context, const JobFilter& filter,
          const Error& not_yours, const std::function<Status(const Target&)>& change,
          bool takes_away)
      : cluster_(cluster),
        caller_(context.caller),
        referred_(context.referred),
        takes_away_(takes_away && !OnlyHolderCanMatch(filter)),
        matcher_(filter),
        owners_(JobFilter{.users = filter.users}),
        not_yours_(not_yours),
        change_(change) {}

  void ChangeNamed(const JobRef& ref) {
    const std::vector<JobId> ids = RecordsOf(cluster_, ref);
    if (!referred_ || ids.empty()) {
      if (std::string origin = WhereToAsk(cluster_, ref, ids); !origin.empty())
        return outcomes_.referrals.push_back({std::move(origin), ref});
    }
    if (ids.empty()) return Report(ToString(ref), NoSuchJob());
    // Among many tasks, those in the wrong state are a failure only if all are.
    std::optional<Error> wrong_state;
    const size_t done_before = Done();
    for (const JobId id : ids) {
      Target target{cluster_.FindJob(id), ref.step};
      const bool is_away = IsAway(*target.job) && !IsFinished(*target.job);
      if (!(is_away ? owners_ : matcher_).MatchesAttributes(*target.job)) continue;
      if (!MayManage(cluster_, caller_, *target.job)) return Report(ToString(ref), not_yours_);
      target.component_alone = target.job->het.size > ids.size() && !ref.step;
      if (!ref.tasks.empty() && !target.job->array.single)
        target.tasks = target.job->array.tasks.Intersection(ref.tasks);
      const Status status = Change(target);
      if (status.ok()) continue;
      if (IsWrongState(status.error())) {
        wrong_state = status.error();
      } else {
        Report(ids.size() == 1 ? ToString(ref) : DisplayId(*target.job), status.error());
      }
    }
    if (wrong_state && Done() == done_before) Report(ToString(ref), *wrong_state);
  }

  void ChangeMatching() {
    std::vector<JobId> ids;
    RecordOpener opener;
    cluster_.state().jobs.ForEachKept([&](const Shared<KeptRecord>& kept) {
      if (!matcher_.AdmitsUser(kept->uid)) return;
      const Shared<JobRecord> record = opener.Open(*kept);
      if (!IsFinished(record->job) && matcher_.MatchesAttributes(record->job))
        ids.push_back(kept->id);
    });
    for (const JobId id : ids) {
      const Target target{cluster_.FindJob(id)};
      if (!MayManage(cluster_, caller_, *target.job)) continue;
      const Status status = Change(target);
      if (!status.ok() && !IsWrongState(status.error()))
        Report(DisplayId(*target.job), status.error());
    }
  }

  JobOutcomes& outcomes() { return outcomes_; }

 private:
  size_t Done() const { return outcomes_.changed + outcomes_.referrals.size(); }

  Status Change(const Target& target) {
    std::optional<Referral> referral = ReferralFor(target);
    if (referral && (!takes_away_ || !IsAway(*target.job) || target.step)) {
      outcomes_.referrals.push_back(*std::move(referral));
      return {};
    }
    RETURN_IF_ERROR(change_(target));
    ++outcomes_.changed;
    return {};
  }

  void Report(std::string job, Error error) {
    if (outcomes_.failures.size() < kMaxFailuresReported)
      outcomes_.failures.push_back({std::move(job), std::move(error)});
  }

  Cluster& cluster_;
  const Caller& caller_;
  bool referred_;
  bool takes_away_;
  JobMatcher matcher_;
  JobMatcher owners_;
  const Error& not_yours_;
  const std::function<Status(const Target&)>& change_;
  JobOutcomes outcomes_;
};

}  // namespace

JobMatcher::JobMatcher(const JobFilter& filter)
    : users_(filter.users.begin(), filter.users.end()),
      states_(filter.states.begin(), filter.states.end()),
      partitions_(filter.partitions.begin(), filter.partitions.end()),
      names_(filter.names.begin(), filter.names.end()),
      accounts_(filter.accounts.begin(), filter.accounts.end()),
      qos_(filter.qos.begin(), filter.qos.end()),
      wckeys_(filter.wckeys.begin(), filter.wckeys.end()),
      nodes_(filter.nodes.begin(), filter.nodes.end()),
      reservations_(filter.reservations.begin(), filter.reservations.end()),
      licenses_(filter.licenses.begin(), filter.licenses.end()),
      associations_(filter.associations.begin(), filter.associations.end()) {
  std::map<JobId, std::vector<const JobRef*>> by_id;
  for (const JobRef& ref : filter.jobs) {
    if (ref.component) {
      components_.emplace(ref.id, *ref.component);
    } else {
      by_id[ref.id].push_back(&ref);
    }
  }
  for (const auto& [id, refs] : by_id) {
    IdSet tasks = TasksOfAll(refs);
    jobs_[id] = tasks.empty() ? std::nullopt : std::optional(std::move(tasks));
  }
}

bool JobMatcher::MatchesAttributes(const Job& job) const {
  // A job that waits is pending, whatever its hold is shown as, and one that is away has its state.
  const bool in_state =
      Admits(states_, ShownState(job)) ||
      ((job.state == JobState::kPending || IsAway(job)) && Admits(states_, job.state));
  if (!Admits(users_, job.owner.uid) || !in_state) return false;
  const JobRequest& request = *job.request;
  const auto in_partition = [&](const std::string& name) { return Admits(partitions_, name); };
  const auto on_node = [&](const NodeShare& share) { return nodes_.contains(share.node); };
  const auto in_reservation = [&](const std::string& name) { return reservations_.contains(name); };
  const auto is_wanted = [&](const LicenseCount& held) { return licenses_.contains(held.name); };
  if (!reservations_.empty() &&
      !(HasStarted(job) ? in_reservation(job.started.reservation)
                        : std::ranges::any_of(request.resources.reservations, in_reservation)))
    return false;
  if (!licenses_.empty() && std::ranges::none_of(request.resources.licenses, is_wanted))
    return false;
  return Admits(associations_, Number(job.association)) && Admits(names_, request.name) &&
         Admits(accounts_, request.account) && Admits(qos_, request.qos) &&
         Admits(wckeys_, request.wckey) &&
         (HasStarted(job) ? in_partition(job.partition)
                          : std::ranges::any_of(request.partitions, in_partition)) &&
         (nodes_.empty() || std::ranges::any_of(job.allocation, on_node));
}

Shared<Job> JobMatcher::Match(const Shared<Job>& job) const {
  if (!MatchesAttributes(*job)) return nullptr;
  const auto is_named = [&](JobId id) {
    const auto found = jobs_.find(id);
    return found != jobs_.end() && !found->second;
  };
  if ((jobs_.empty() && components_.empty()) || is_named(job->id)) return job;
  if (const HetPart& het = job->het; het.leader != JobId::kNone)
    return is_named(het.leader) || components_.contains({het.leader, het.offset}) ? job : nullptr;
  const auto array = jobs_.find(job->array.id);
  if (!IsArray(*job) || array == jobs_.end()) return nullptr;
  if (!array->second) return job;
  if (job->array.single) return array->second->Contains(job->array.tasks.front()) ? job : nullptr;
  Job named = *job;
  named.array.tasks = job->array.tasks.Intersection(*array->second);
  named.array.single = named.array.tasks.size() == 1;
  return named.array.tasks.empty() ? nullptr : Share(std::move(named));
}

std::vector<JobId> RecordsOf(const Cluster& cluster, const JobRef& ref) {
  const auto found = cluster.index().arrays.find(ref.id);
  if (found == cluster.index().arrays.end() || ref.component) {
    const Shared<Job> job = cluster.FindJob(ref.id);
    if (!job || !ref.tasks.empty()) return {};
    if (job->het.leader == ref.id) return NamedComponents(cluster, *job, ref);
    return ref.component ? std::vector<JobId>() : std::vector{ref.id};
  }
  const ArrayIndex& array = found->second;
  if (ref.tasks.empty()) return {array.records.begin(), array.records.end()};
  std::vector<JobId> ids;
  for (const IdSet::Range& range : ref.tasks.ranges()) {
    for (auto own = array.by_task.lower_bound(range.first);
         own != array.by_task.end() && own->first <= range.last; ++own) {
      ids.push_back(own->second);
    }
  }
  for (const JobId id : array.shared) {
    if (!cluster.FindJob(id)->array.tasks.Intersection(ref.tasks).empty()) ids.push_back(id);
  }
  std::ranges::sort(ids);
  return ids;
}

Shared<Job> Target::Isolate(Cluster& cluster) const {
  return tasks.empty() ? job : SplitOff(cluster, *job, tasks);
}

Result<JobOutcomes> ChangeEach(Cluster& cluster, const RequestContext& context,
                               const JobFilter& filter, const Error& not_yours,
                               const std::function<Status(const Target&)>& change,
                               bool takes_away) {
  if (const Shared<Answered> earlier = EarlierAnswer(cluster, context))
    return earlier->outcomes.value_or(JobOutcomes());
  RETURN_IF_ERROR(CheckLimits(filter));
  Changer changer(cluster, context, filter, not_yours, change, takes_away);
  if (filter.jobs.empty()) changer.ChangeMatching();
  for (const JobRef& ref : MergeRepeated(filter.jobs)) changer.ChangeNamed(ref);
  // A retry must take the same way to other clusters, which know it by its id.
  if (changer.outcomes().changed > 0 || !changer.outcomes().referrals.empty()) {
    cluster.Emit(Answered{.request_id = context.request_id,
                          .uid = context.caller.owner.uid,
                          .outcomes = changer.outcomes()});
  }
  return std::move(changer.outcomes());
}

Error InvalidUser() { return Fail(ErrorCode::kDenied, "Invalid user id"); }

Error NoSuchJob() { return Fail(ErrorCode::kNoSuchJob, "Invalid job id specified"); }

}  // namespace drover
