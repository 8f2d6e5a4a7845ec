// How Cluster makes its scheduler, and keeps that in step with the jobs.

#include <algorithm>

#include "core/accountant.h"
#include "core/cluster.h"
#include "core/federation_desk.h"
#include "core/preemption.h"
#include "core/reservations.h"
#include "model/federated_job.h"
#include "scheduler/node_table.h"

namespace drover {
namespace {

// Making a scheduler takes time, of which a large cluster would have none left while its nodes
// first tell of their devices one by one. A small cluster gets no pause.
Duration PauseBetweenSchedulers(size_t nodes, uint64_t jobs) {
  constexpr Duration kUnit{100};
  return kUnit * static_cast<int64_t>(nodes / 1000 + jobs / 5000);
}

}  // namespace

void Cluster::DropScheduler() {
  scheduler_ = nullptr;
  if (accountant_) last_priorities_ = accountant_->priorities();
  accountant_ = nullptr;
}

Accountant& Cluster::accountant() {
  if (!accountant_)
    accountant_ = std::make_shared<Accountant>(*this, std::exchange(last_priorities_, {}).get());
  return *accountant_;
}

Scheduler& Cluster::scheduler() {
  while (!FillScheduler()) {
  }
  return *scheduler_;
}

Scheduler& Cluster::early_scheduler() {
  if (scheduler_) return *scheduler_;
  federation_->host().ForgetPlaces();
  outdated_nodes_.clear();
  next_scheduler_ = now_ + PauseBetweenSchedulers(config_.nodes.size(), index_.unfinished);
  std::vector<NodeConfig> nodes;
  nodes.reserve(config_.nodes.size());
  for (const NodeConfig& node : config_.nodes) nodes.push_back(EffectiveConfig(node));
  scheduler_ = std::make_unique<Scheduler>(NodeTable(std::move(nodes), config_), partitions_,
                                           config_, Occurrences(*this), accountant(), now_);
  for (const NodeConfig& node : config_.nodes) UpdateService(node.name);
  state_.jobs.ForEachUnderWay(
      [&](const Shared<JobRecord>& record) { UpdateTenancy(JobOf(record)); });
  // Now, since a victim may end before the filling reaches its preemptor.
  for (const JobId id : index_.victims) {
    const Shared<Job> victim = FindJob(id);
    if (!IsDoomed(*victim)) continue;
    UpdateQueues(victim->preemption.by);
    scheduler_->PutFirst(victim->preemption.by);
  }
  // Changes that kept on coming could otherwise keep any job from starting.
  const bool last_was_cut_short = std::exchange(unqueued_from_, JobId::kNone).has_value();
  return last_was_cut_short ? scheduler() : *scheduler_;
}

bool Cluster::FillScheduler(uint64_t jobs) {
  early_scheduler();
  if (!unqueued_from_) return true;
  unqueued_from_ =
      state_.jobs.ForSomeByUser(*unqueued_from_, jobs, [&](const Shared<JobRecord>& record) {
        const Shared<Job> job = JobOf(record);
        federation_->origin().Note(job->id);
        if (job->state == JobState::kPending) UpdatePlace(job);
        if (IsFinished(*job)) UpdateTenancy(job);
      });
  if (unqueued_from_) return false;
  // Their commands' questions were put off meanwhile.
  touched_.insert(index_.interactive.begin(), index_.interactive.end());
  return true;
}

void Cluster::UpdateThrottle(JobId array_id) {
  const auto array = index_.arrays.find(array_id);
  const Shared<JobRecord> first = state_.jobs.Find(array_id);
  const uint32_t throttle = first && array != index_.arrays.end() ? first->job.array.throttle : 0;
  const bool full = throttle != 0 && array->second.running >= throttle;
  if (full == throttled_.contains(array_id)) {
    if (throttle != 0) UpdateQueues(array_id);
    return;
  }
  if (full) {
    throttled_.insert(array_id);
  } else {
    throttled_.erase(array_id);
  }
  if (!first) return;
  for (const JobId id : array->second.pending) UpdateQueues(id);
}

void Cluster::UpdateQueues(JobId id) {
  federation_->origin().Note(id);
  if (!scheduler_) return;
  const Shared<Job> job = FindJob(id);
  job && job->state == JobState::kPending ? UpdatePlace(job) : scheduler_->Dequeue(id);
}

void Cluster::UpdatePlace(const Shared<Job>& job) {
  const JobId id = job->id;
  if (!IsSet(job->eligible_time) || job->eligible_time > now_ ||
      throttled_.contains(job->array.id) || !MayQueueHere(*job)) {
    return scheduler_->Dequeue(id);
  }
  Scheduler::Terms terms{.insists_on_switches = SwitchWaitEnd(*job) > now_};
  if (const uint32_t throttle = job->array.throttle; throttle != 0 && job->array.id == id)
    terms.most_starts = throttle - std::min(throttle - 1, index_.arrays.at(id).running);
  if (const uint32_t bids = federation_->host().BidsFor(id); bids != 0) {
    if (bids >= job->array.tasks.size()) return scheduler_->Dequeue(id);
    terms.most_starts = static_cast<uint32_t>(job->array.tasks.size()) - bids;
  }
  scheduler_->Enqueue(job, terms, state_.jobs.FindKept(id));
}

void Cluster::UpdateTenancy(const Shared<Job>& job) {
  if (!scheduler_) return;
  if (HasStarted(*job) && !IsFinished(*job)) return scheduler_->Occupy(job);
  scheduler_->Vacate(job->id);
  if (HasStarted(*job)) scheduler_->NoteRunTime(job->owner.uid, RunTime(*job, now_));
}

}  // namespace drover
