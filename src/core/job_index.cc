#include "core/job_index.h"

#include <algorithm>
#include <span>

#include "core/state.h"
#include "model/federated_job.h"

namespace drover {
namespace {

bool IsAwaited(const Job& job, const Dependency& dependency) {
  return job.state == JobState::kPending && dependency.state == Dependency::State::kUnfulfilled;
}

void EraseFrom(auto& sets, const auto& key, JobId id) {
  const auto found = sets.find(key);
  if (found == sets.end()) return;
  found->second.erase(id);
  if (found->second.empty()) sets.erase(found);
}

void AddTasks(const IdSet& tasks, IdSet& to) {
  if (tasks.size() == 1) return to.Insert(tasks.front());
  const std::vector<IdSet::Range> old = to.ranges();
  const std::vector<IdSet::Range> added = tasks.ranges();
  std::vector<IdSet::Range> both(old.size() + added.size());
  std::ranges::merge(old, added, both.begin(), {}, &IdSet::Range::first, &IdSet::Range::first);
  to = IdSet::FromRanges(std::move(both));
}

// A task that a sibling has been granted counts against the throttle from then on.
bool WaitsForStart(const Job& job) { return job.state == JobState::kPending && !IsAway(job); }

void AddToArray(const Job& job, ArrayIndex& array) {
  array.records.insert(job.id);
  if (job.array.single) {
    array.by_task[job.array.tasks.front()] = job.id;
  } else {
    array.shared.insert(job.id);
  }
  array.last_start = std::max(array.last_start, job.start_time);
  if (WaitsForStart(job)) {
    array.pending.insert(job.id);
  } else if (!IsFinished(job)) {
    ++array.running;
  } else {
    IdSet& outcome = job.state == JobState::kCompleted ? array.succeeded : array.failed;
    AddTasks(job.array.tasks, outcome);
    array.last_end = std::max(array.last_end, job.end_time);
  }
}

void RemoveFromArray(const Job& job, ArrayIndex& array) {
  array.records.erase(job.id);
  array.shared.erase(job.id);
  if (job.array.single) array.by_task.erase(job.array.tasks.front());
  if (WaitsForStart(job)) {
    array.pending.erase(job.id);
  } else if (!IsFinished(job)) {
    --array.running;
  } else {
    IdSet& outcome = job.state == JobState::kCompleted ? array.succeeded : array.failed;
    if (job.array.single) {
      outcome.Erase(job.array.tasks.front());
    } else {
      outcome = outcome.Without(job.array.tasks);
    }
  }
}

std::span<const std::string> ReservationsOf(const Job& job) {
  if (IsAway(job)) return {};
  if (!HasStarted(job)) return job.request->resources.reservations;
  return {&job.started.reservation, job.started.reservation.empty() ? 0U : 1U};
}

}  // namespace

bool AwaitsNamesakes(const Job& job) {
  return std::ranges::any_of(job.dependencies.items, [&](const Dependency& dependency) {
    return dependency.kind == Dependency::Kind::kSingleton && IsAwaited(job, dependency);
  });
}

void JobIndex::Replace(const Job* before, const Job* after, const JobTable& table) {
  if (before != nullptr) Remove(*before);
  if (after != nullptr) Add(*after, table);
  if (before == nullptr) return;
  if (IsArray(*before) && arrays.at(before->array.id).records.empty())
    arrays.erase(before->array.id);
  if (namesakes.empty()) return;
  const auto same = namesakes.find({before->owner.uid, before->request->name});
  if (same != namesakes.end() && same->second.empty()) namesakes.erase(same);
}

void JobIndex::Count(const Job& job, int sign) {
  const auto one = static_cast<uint64_t>(sign);
  unfinished += one;
  if (job.federated) federated += one;
  if (job.state == JobState::kPending)
    pending_tasks += one * (IsArray(job) ? job.array.tasks.size() : 1);
  if (job.state == JobState::kRunning && !IsAway(job)) running += one;
}

void JobIndex::Add(const Job& job, const JobTable& table) {
  if (IsArray(job)) AddToArray(job, arrays[job.array.id]);
  if (IsFinished(job)) return;
  Count(job, 1);
  if (job.state == JobState::kPending && !AreFulfilled(job.dependencies))
    held_by_dependencies.insert(job.id);
  for (const Dependency& dependency : job.dependencies.items) {
    if (IsAwaited(job, dependency) && dependency.job != JobId::kNone)
      dependents[dependency.job].insert(job.id);
  }
  for (const NodeShare& share : job.allocation) {
    if (!share.released) by_node[share.node].insert(job.id);
  }
  const JobKind kind = job.request->kind;
  const bool is_elsewhere = IsAway(job) || (IsGuest(job) && !HasStarted(job));
  if (!HasEnded(job.state) && !is_elsewhere && (kind == JobKind::kSrun || kind == JobKind::kSalloc))
    interactive.insert(job.id);
  if (job.preemption.by != JobId::kNone) victims.insert(job.id);
  for (const std::string& name : ReservationsOf(job)) by_reservation[name].insert(job.id);

  if (namesakes.empty() && !AwaitsNamesakes(job)) return;
  const Namesake key(job.owner.uid, job.request->name);
  if (const auto same = namesakes.find(key); same != namesakes.end()) {
    same->second.insert(job.id);
  } else if (AwaitsNamesakes(job)) {
    std::set<JobId>& ids = namesakes[key];
    table.ForEachOfUser(key.first, [&](const Shared<JobRecord>& record) {
      const Job& other = record->job;
      if (!IsFinished(other) && other.request->name == key.second) ids.insert(other.id);
    });
  }
}

void JobIndex::Remove(const Job& job) {
  if (IsArray(job)) RemoveFromArray(job, arrays.at(job.array.id));
  if (IsFinished(job)) return;
  Count(job, -1);
  held_by_dependencies.erase(job.id);
  for (const Dependency& dependency : job.dependencies.items)
    EraseFrom(dependents, dependency.job, job.id);
  for (const NodeShare& share : job.allocation) EraseFrom(by_node, share.node, job.id);
  interactive.erase(job.id);
  victims.erase(job.id);
  for (const std::string& name : ReservationsOf(job)) EraseFrom(by_reservation, name, job.id);
  if (namesakes.empty()) return;
  const auto same = namesakes.find({job.owner.uid, job.request->name});
  if (same != namesakes.end()) same->second.erase(job.id);
}

}  // namespace drover
