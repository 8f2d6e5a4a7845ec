#include "core/cluster.h"

#include <algorithm>

#include "core/accountant.h"
#include "core/federation_desk.h"
#include "core/inventory.h"
#include "core/node_power.h"
#include "core/usage_upkeep.h"

namespace drover {
namespace {

bool HasProgressed(const Job& before, const Job& after) {
  return (before.state == JobState::kPending) != (after.state == JobState::kPending) ||
         IsFinished(before) != IsFinished(after) ||
         (before.request != after.request && before.request->name != after.request->name);
}

}  // namespace

Cluster::Cluster(ClusterConfig config, State state, Time now)
    : config_(std::move(config)),
      state_(std::move(state)),
      now_(now),
      federation_(std::make_shared<FederationDesk>(*this)) {
  IndexDirectory();
  IndexNodes();
  Rebuild([this](const Job& job) {
    index_.Replace(nullptr, &job, state_.jobs);
    federation_->Track(nullptr, &job);
  });
  for (const auto& [id, array] : index_.arrays) UpdateThrottle(id);
  ResetUsageIfAsked(*this);
}

void Cluster::SetConfig(ClusterConfig config) {
  config_ = std::move(config);
  IndexDirectory();
  IndexNodes();
  Rebuild();
  ResetUsageIfAsked(*this);
}

void Cluster::IndexDirectory() {
  const std::string& name = config_.node_settings.cluster_name;
  const bool set_up = state_.directory && state_.directory->version != 0;
  directory_ = std::make_shared<const DirectoryIndex>(
      set_up ? state_.directory : Share(InitialDirectory(name)), name);
  federation_->Reread();
}

void Cluster::Rebuild(const std::function<void(const Job&)>& first) {
  partitions_ = MergePartitions(*this);
  DropScheduler();
  wakes_.clear();
  std::vector<JobId> ahead_of_clock;
  state_.jobs.ForEachByUser([&](const Shared<JobRecord>& record) {
    const Job& job = record->job;
    if (first) first(job);
    Revisit(job);
    if (job.state == JobState::kPending && job.eligible_time > std::max(now_, job.request->begin))
      ahead_of_clock.push_back(job.id);
  });
  // They became eligible before the clock was set back. Any change makes them so as of now.
  for (const JobId id : ahead_of_clock) Emit(JobChanged{.id = id});
}

void Cluster::SetTime(Time now) {
  // The plan and the wakes count on time going on, and a small step back is cheaper to sit out.
  const bool set_back = now < now_ - std::chrono::seconds(1);
  now_ = set_back ? now : std::max(now, now_);
  if (set_back) Rebuild();
  if (!outdated_nodes_.empty() && now_ >= next_scheduler_) scheduler_ = nullptr;
  looks_.erase(looks_.begin(), looks_.upper_bound(now));
}

Shared<Job> Cluster::FindJob(JobId id) const {
  const Shared<JobRecord> record = state_.jobs.Find(id);
  return record ? JobOf(record) : nullptr;
}

JobId Cluster::NextJobId(uint32_t count) const {
  const FederationLedger& ledger = state_.federation;
  const uint64_t base = uint64_t{ledger.member_id} << kLocalIdBits;
  uint64_t next = base != 0 ? ledger.last_local_id + uint64_t{1}
                            : std::max(state_.last_job_id + 1, config_.first_job_id);
  for (uint32_t free = 0; free < count;) {
    if (base != 0 && next + count - 1 > kMaxLocalId) next = 1;
    const JobId id{base + next + free};
    if (state_.jobs.Contains(id) || index_.arrays.contains(id)) {
      next += std::exchange(free, 0) + 1;
    } else {
      ++free;
    }
  }
  return JobId{base + next};
}

const Partition* Cluster::FindPartition(std::string_view name) const {
  const auto found = std::ranges::find(partitions_, name, &Partition::name);
  return found == partitions_.end() ? nullptr : &*found;
}

void Cluster::Emit(Event event) {
  // It may renumber jobs' associations, which the accountant must not see.
  if (std::holds_alternative<DirectoryChange>(event)) DropScheduler();
  const Entry& entry = effects_.batch.entries.emplace_back(Entry{now_, std::move(event)});
  const size_t first = effects_.changes.jobs.size();
  CHECK(Apply(state_, entry, effects_.changes).ok());
  for (size_t i = first; i < effects_.changes.jobs.size(); ++i) Track(effects_.changes.jobs[i]);

  if (const auto* changed = std::get_if<NodeChanged>(&entry.event)) {
    FollowNodeChange(changed->node);
  } else if (const auto* deleted = std::get_if<NodesDeleted>(&entry.event)) {
    for (const std::string& name : deleted->names) presence_.erase(name);
    IndexNodes();
    partitions_ = MergePartitions(*this);
    DropScheduler();
  } else if (std::holds_alternative<DirectoryChange>(entry.event)) {
    IndexDirectory();
    DropScheduler();
  } else if (std::holds_alternative<ReservationChanged>(entry.event)) {
    scheduler_ = nullptr;
  } else if (std::holds_alternative<PartitionChanged>(entry.event) ||
             std::holds_alternative<OverridesDropped>(entry.event)) {
    Rebuild();
  }
}

void Cluster::Track(const Changes::OfJob& change) {
  const Job* before = change.before ? &change.before->job : nullptr;
  const Job* after = change.after ? &change.after->job : nullptr;
  const Job& job = after != nullptr ? *after : *before;
  index_.Replace(before, after, state_.jobs);
  if (accountant_) accountant_->Track(before, after);
  federation_->Track(before, after);
  touched_.insert(job.id);
  if (before != nullptr) {
    ForgetWakes(*before);
    for (const NodeShare& share : before->allocation) {
      if (!share.released) presence_[share.node].last_busy = now_;
    }
  }
  if (after == nullptr) {
    UpdateQueues(job.id);
  } else {
    if (before == nullptr || !IsFinished(*before)) UpdateTenancy(JobOf(change.after));
    Revisit(*after);
    if (before != nullptr && HasProgressed(*before, *after))
      progressed_.push_back(JobOf(change.before));
  }
  if (IsArray(job)) {
    touched_.insert(job.array.id);
    UpdateThrottle(job.array.id);
  }
}

void Cluster::Send(const std::string& node, Order order, Shared<BatchContent> content) {
  effects_.orders.push_back({node, std::move(order), std::move(content)});
}

State Cluster::FreezeState() {
  // These two have quicker ways than a plain copy, and so step aside for it.
  JobTable jobs = std::exchange(state_.jobs, {});
  KeptAnswers answers = std::exchange(state_.answers, {});
  State copy = state_;
  copy.jobs = jobs.Freeze();
  copy.answers = answers.WithoutIndex();
  state_.jobs = std::move(jobs);
  state_.answers = std::move(answers);
  return copy;
}

}  // namespace drover
