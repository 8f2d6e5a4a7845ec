#include "core/dependencies.h"

#include <algorithm>
#include <set>

#include "core/dependency_rules.h"
#include "core/federated_requests.h"
#include "core/federation_desk.h"
#include "core/job_news.h"
#include "core/lifecycle.h"
#include "model/federated_job.h"
#include "model/limits.h"
#include "model/mail.h"

namespace drover {
namespace {

using DependencyKind = Dependency::Kind;
using Outcome = Dependency::State;

JobProgress ProgressOf(const Job& job) {
  return {job.state != JobState::kPending, IsFinished(job), job.state != JobState::kCompleted,
          job.start_time};
}

Shared<Job> FindTask(const Cluster& cluster, const ArrayIndex& array, uint32_t task) {
  if (const auto own = array.by_task.find(task); own != array.by_task.end())
    return cluster.FindJob(own->second);
  for (const JobId id : array.shared) {
    if (Shared<Job> record = cluster.FindJob(id); record->array.tasks.Contains(task)) return record;
  }
  return nullptr;
}

const ArrayIndex* FindArray(const Cluster& cluster, JobId id) {
  const auto found = cluster.index().arrays.find(id);
  return found == cluster.index().arrays.end() ? nullptr : &found->second;
}

bool IsWithin(const IdSet& part, const IdSet& whole) {
  return part.size() == 1 ? whole.Contains(part.front()) : part.Without(whole).empty();
}

Result<JobProgress> ProgressInHistory(const Job& job, const Dependency& dependency,
                                      const PastJobs& past) {
  const auto records = past.find(dependency.job);
  const bool by_task = dependency.kind == DependencyKind::kAfterCorresponding && IsArray(job);
  JobProgress progress;
  bool found = false;
  bool some_succeeded = false;
  for (const PastJob& record : records == past.end() ? std::vector<PastJob>() : records->second) {
    if (dependency.task &&
        (record.array_id != dependency.job || !record.tasks.Contains(*dependency.task)))
      continue;
    found = true;
    if (by_task && !record.tasks.empty() && record.tasks.Intersection(job.array.tasks).empty())
      continue;
    (record.state == JobState::kCompleted ? some_succeeded : progress.failed) = true;
    progress.start_time = std::max(progress.start_time, record.start_time);
  }
  // As in Slurm, a job that nobody knows is over, though how it ended can't be said.
  if (!found && dependency.kind != DependencyKind::kAfter &&
      dependency.kind != DependencyKind::kAfterAny) {
    return Fail("Job dependency problem: there is no job {}{}", dependency.job,
                dependency.task ? fmt::format("_{}", *dependency.task) : "");
  }
  if (by_task && some_succeeded && progress.failed) {
    return Fail(
        "Job dependency problem: array {} has left the queue and only some of its tasks succeeded; "
        "submit just those",
        dependency.job);
  }
  return progress;
}

bool Reaches(const Cluster& cluster, const Dependencies& start, const Job& job) {
  // Nothing can wait for a job that is only now being submitted.
  if (!cluster.FindJob(job.id)) return false;
  std::set<JobId> seen;
  std::vector<Dependency> open = start.items;
  while (!open.empty()) {
    const Dependency next = open.back();
    open.pop_back();
    if (next.job == JobId::kNone || next.state != Outcome::kUnfulfilled) continue;
    const bool other_task = next.task && !job.array.tasks.Contains(*next.task);
    if ((next.job == job.id || next.job == job.array.id) && !other_task) return true;
    const Shared<Job> target = cluster.FindJob(next.job);
    if (target && !other_task && seen.insert(next.job).second) {
      open.insert(open.end(), target->dependencies.items.begin(), target->dependencies.items.end());
    }
  }
  return false;
}

// Gives a record of their own to the tasks whose counterparts have finished.
void SplitByCounterparts(Cluster& cluster, JobId id, JobId target) {
  for (const auto outcome : {&ArrayIndex::succeeded, &ArrayIndex::failed}) {
    const ArrayIndex* array = FindArray(cluster, target);
    const Shared<Job> job = cluster.FindJob(id);
    if (array == nullptr || job->state != JobState::kPending) return;
    const IdSet settled = job->array.tasks.Intersection(array->*outcome);
    if (!settled.empty() && settled != job->array.tasks)
      ReviewDependencies(cluster, SplitOff(cluster, *job, settled)->id);
  }
}

}  // namespace

std::optional<JobProgress> ProgressInTable(const Cluster& cluster, const Job& job,
                                           const Dependency& dependency) {
  const ArrayIndex* array = FindArray(cluster, dependency.job);
  if (dependency.task || array == nullptr) {
    Shared<Job> target;
    if (!dependency.task) target = cluster.FindJob(dependency.job);
    if (dependency.task && array != nullptr) target = FindTask(cluster, *array, *dependency.task);
    return target ? std::optional(ProgressOf(*target)) : std::nullopt;
  }
  if (dependency.kind == DependencyKind::kAfterCorresponding && IsArray(job)) {
    if (IsWithin(job.array.tasks, array->succeeded)) return JobProgress();
    if (IsWithin(job.array.tasks, array->failed)) return JobProgress{.failed = true};
  }
  return JobProgress{array->pending.empty(), array->finished(), !array->failed.empty(),
                     array->last_start};
}

void JudgeDependency(Dependency& dependency, const JobProgress& progress, Time now) {
  if (dependency.kind == DependencyKind::kAfter) {
    if (IsSet(progress.start_time) && progress.started && dependency.delay > Duration())
      dependency.due = progress.start_time + dependency.delay;
    if (progress.started && dependency.due <= now) dependency.state = Outcome::kFulfilled;
  } else if (progress.finished) {
    const bool needs_success = dependency.kind == DependencyKind::kAfterOk ||
                               dependency.kind == DependencyKind::kAfterCorresponding;
    const bool never = needs_success
                           ? progress.failed
                           : dependency.kind == DependencyKind::kAfterNotOk && !progress.failed;
    dependency.state = never ? Outcome::kFailed : Outcome::kFulfilled;
  }
}

bool HasEarlierNamesake(const Cluster& cluster, const Job& job) {
  const auto whole = [](const Job& part) {
    if (part.het.leader != JobId::kNone) return part.het.leader;
    return IsArray(part) ? part.array.id : part.id;
  };
  const JobId own = whole(job);
  return std::ranges::any_of(
      cluster.index().namesakes.at({job.owner.uid, job.request->name}), [&](JobId id) {
        const Shared<Job> other = cluster.FindJob(id);
        const JobId theirs = whole(*other);
        return theirs != own && !IsOffered(*other) &&
               (theirs < own || other->state != JobState::kPending || IsAway(*other));
      });
}

bool HeedsRemoteNamesakes(const Cluster& cluster) {
  return !cluster.config().local_singletons && !cluster.federation().members().siblings().empty();
}

std::vector<JobId> UnknownTargets(const Cluster& cluster, const Dependencies& dependencies,
                                  const PastJobs& past) {
  std::set<JobId> unknown;
  if (dependencies.items.size() > kMaxDependencies) return {};
  for (const Dependency& dependency : dependencies.items) {
    const JobId id = dependency.job;
    // A member's ids wrap.
    const bool may_be_past = cluster.state().federation.member_id != 0 ||
                             id < cluster.NextJobId() || OriginIdOf(id) != 0;
    if (id != JobId::kNone && may_be_past && !cluster.FindJob(id) && !past.contains(id) &&
        OriginElsewhere(cluster, id).empty())
      unknown.insert(id);
  }
  return {unknown.begin(), unknown.end()};
}

Result<Dependencies> ResolveDependencies(const Cluster& cluster, const Job& job,
                                         Dependencies dependencies, const PastJobs& past) {
  if (dependencies.items.size() > kMaxDependencies)
    return Fail("Job dependency problem: more than {} jobs are named", kMaxDependencies);
  for (Dependency& dependency : dependencies.items) {
    if (dependency.kind > DependencyKind::kSingleton || dependency.delay < Duration() ||
        dependency.delay >= kUnlimited)
      return Fail("Job dependency problem");
    dependency = {dependency.kind, dependency.job, dependency.task, dependency.delay};
    if (dependency.kind == DependencyKind::kSingleton) {
      dependency.job = JobId::kNone;
    } else if (!OriginElsewhere(cluster, dependency.job).empty()) {
      continue;  // See core/remote_dependencies.h.
    } else if (ProgressInTable(cluster, job, dependency)) {
      dependency.whole_array = !dependency.task && FindArray(cluster, dependency.job) != nullptr;
    } else {
      ASSIGN_OR_RETURN(const JobProgress progress, ProgressInHistory(job, dependency, past));
      JudgeDependency(dependency, progress, cluster.now());
    }
  }
  if (Reaches(cluster, dependencies, job)) return Fail("Circular job dependency");
  return dependencies;
}

void ReviewDependencies(Cluster& cluster, JobId id) {
  Shared<Job> job = cluster.FindJob(id);
  if (job->state != JobState::kPending || AreFulfilled(job->dependencies)) return;
  for (const Dependency& dependency : job->dependencies.items) {
    if (dependency.kind == DependencyKind::kAfterCorresponding &&
        dependency.state == Outcome::kUnfulfilled && !dependency.task && IsArray(*job) &&
        !job->array.single && OriginElsewhere(cluster, dependency.job).empty()) {
      SplitByCounterparts(cluster, id, dependency.job);
    }
  }
  job = cluster.FindJob(id);
  Dependencies reviewed = job->dependencies;
  for (Dependency& dependency : reviewed.items) {
    if (dependency.state != Outcome::kUnfulfilled) continue;
    if (dependency.kind == DependencyKind::kSingleton) {
      if (!HeedsRemoteNamesakes(cluster) && !HasEarlierNamesake(cluster, *job))
        dependency.state = Outcome::kFulfilled;
    } else if (IsSet(dependency.due)) {
      if (dependency.due <= cluster.now()) dependency.state = Outcome::kFulfilled;
    } else if (!OriginElsewhere(cluster, dependency.job).empty()) {
      continue;
    } else if (const std::optional<JobProgress> progress =
                   ProgressInTable(cluster, *job, dependency)) {
      JudgeDependency(dependency, *progress, cluster.now());
    } else {
      dependency.state = Outcome::kFailed;  // Its job was purged while this one was not pending.
    }
  }
  AdoptDependencies(cluster, *job, reviewed);
}

void AdoptDependencies(Cluster& cluster, const Job& job, const Dependencies& reviewed) {
  if (reviewed != job.dependencies)
    cluster.Emit(JobChanged{.id = job.id, .dependencies = reviewed});
  if (CanNeverBeFulfilled(reviewed)) Mail(cluster, job, kMailInvalidDependency);
  if (CanNeverBeFulfilled(reviewed) &&
      job.request->kill_on_invalid_dependency.value_or(cluster.config().kill_invalid_dependents)) {
    EndJob(cluster, {job.id, JobState::kCancelled, StopCause::kCancelled,
                     Reason::kDependencyNeverSatisfied});
  }
}

void ReviewDependents(Cluster& cluster, const std::vector<Shared<Job>>& progressed) {
  const JobIndex& index = cluster.index();
  std::set<JobId> waiting;
  std::set<JobIndex::Namesake> names;
  for (const Shared<Job>& job : progressed) {
    for (const JobId id : {job->id, job->array.id}) {
      const auto found = index.dependents.find(id);
      if (found != index.dependents.end())
        waiting.insert(found->second.begin(), found->second.end());
    }
    // A requeued job may have dependencies that went unwatched.
    if (HasEnded(job->state) && !job->dependencies.items.empty()) waiting.insert(job->id);
    if (!index.namesakes.empty()) names.emplace(job->owner.uid, job->request->name);
  }
  for (const JobIndex::Namesake& name : names) {
    const auto found = index.namesakes.find(name);
    if (found == index.namesakes.end()) continue;
    for (const JobId id : found->second) {
      if (AwaitsNamesakes(*cluster.FindJob(id))) waiting.insert(id);
    }
  }
  for (const JobId id : waiting) ReviewDependencies(cluster, id);
}

}  // namespace drover
