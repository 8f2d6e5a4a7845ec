#include "core/remote_dependencies.h"

#include <algorithm>
#include <set>
#include <tuple>

#include "core/dependency_rules.h"
#include "core/federated_requests.h"
#include "core/federation_desk.h"
#include "core/lifecycle.h"
#include "model/federated_job.h"
#include "model/limits.h"

namespace drover {
namespace {

using sibling::Sighting;
using sibling::Watch;
using WatchKind = Dependency::Kind;

// So many fit in a frame. The rest have their turn when these are settled.
constexpr size_t kMaxWatches = 200'000;
constexpr size_t kMaxSingletonWatches = 5'000;

bool IsOpen(const Dependency& dependency) {
  return dependency.state == Dependency::State::kUnfulfilled && !IsSet(dependency.due);
}

bool NeedsOutcome(WatchKind kind) {
  return kind == WatchKind::kAfterOk || kind == WatchKind::kAfterNotOk ||
         kind == WatchKind::kAfterCorresponding;
}

Watch WatchFor(const Dependency& dependency) {
  return {dependency.job, dependency.task, dependency.kind};
}

std::vector<Watch> SingletonWatches(const Cluster& cluster) {
  std::vector<Watch> watches;
  if (!HeedsRemoteNamesakes(cluster)) return watches;
  for (const auto& [namesake, ids] : cluster.index().namesakes) {
    // Any later one waits for this one anyway.
    const auto first =
        std::ranges::find_if(ids, [&](JobId id) { return AwaitsNamesakes(*cluster.FindJob(id)); });
    if (first == ids.end() || watches.size() == kMaxSingletonWatches) continue;
    const Shared<Job> job = cluster.FindJob(*first);
    if (HasEarlierNamesake(cluster, *job)) continue;
    watches.push_back({job->id, std::nullopt, WatchKind::kSingleton, namesake.first,
                       namesake.second, job->submit_time});
  }
  return watches;
}

// One that has been let through counts whatever the clocks say.
bool IsInTheWayOf(const Job& other, const Watch& watch) {
  const bool let_through = std::ranges::any_of(other.dependencies.items, [](const Dependency& one) {
    return one.kind == WatchKind::kSingleton && one.state == Dependency::State::kFulfilled;
  });
  return let_through || other.state != JobState::kPending || IsAway(other) ||
         std::tie(other.submit_time, other.id) < std::tie(watch.submit_time, watch.job);
}

void SightNamesakes(const Cluster& cluster, const std::vector<Watch>& watches,
                    std::vector<Sighting>& sightings) {
  std::multimap<std::pair<uint32_t, std::string_view>, const Watch*> clear;
  for (const Watch& watch : watches) {
    if (watch.kind == WatchKind::kSingleton) clear.insert({{watch.uid, watch.name}, &watch});
  }
  if (clear.empty()) return;
  cluster.state().jobs.ForEach([&](const Shared<JobRecord>& record) {
    const Job& job = record->job;
    if (IsFinished(job) || IsGuest(job)) return;
    auto [next, end] = clear.equal_range({job.owner.uid, job.request->name});
    while (next != end) next = IsInTheWayOf(job, *next->second) ? clear.erase(next) : ++next;
  });
  for (const auto& [name, watch] : clear) sightings.push_back({*watch, true});
}

std::optional<Sighting> SightInTable(const Cluster& cluster, const Watch& watch) {
  const std::optional<JobProgress> progress =
      ProgressInTable(cluster, Job(), {watch.kind, watch.job, watch.task});
  if (!progress) return std::nullopt;
  Sighting sighting{watch, progress->finished, true, progress->failed};
  if (progress->started) sighting.start_time = progress->start_time;
  const auto array = cluster.index().arrays.find(watch.job);
  if (watch.kind == WatchKind::kAfterCorresponding && !watch.task &&
      array != cluster.index().arrays.end()) {
    sighting.succeeded_tasks = array->second.succeeded;
    sighting.failed_tasks = array->second.failed;
  }
  return sighting;
}

Sighting SightInHistory(const Watch& watch, const std::vector<PastJob>& records) {
  Sighting sighting{watch, true};
  std::vector<IdSet::Range> succeeded;
  std::vector<IdSet::Range> failed;
  for (const PastJob& record : records) {
    if (watch.task && (record.array_id != watch.job || !record.tasks.Contains(*watch.task)))
      continue;
    const bool completed = record.state == JobState::kCompleted;
    sighting.known = true;
    sighting.failed = sighting.failed || !completed;
    sighting.start_time = std::max(sighting.start_time, record.start_time);
    std::ranges::copy(record.tasks.ranges(), std::back_inserter(completed ? succeeded : failed));
  }
  if (watch.kind != WatchKind::kAfterCorresponding || watch.task) return sighting;
  sighting.succeeded_tasks = IdSet::FromRanges(std::move(succeeded));
  sighting.failed_tasks = IdSet::FromRanges(std::move(failed));
  return sighting;
}

bool IsNews(const Sighting& sighting) {
  return sighting.finished || !sighting.succeeded_tasks.empty() || !sighting.failed_tasks.empty() ||
         (sighting.watch.kind == WatchKind::kAfter && IsSet(sighting.start_time));
}

void JudgeBySighting(Dependency& dependency, const Job& job, const Sighting& sighting, Time now) {
  // As on one cluster, a job that nobody knows is over, though how it ended can't be said.
  if (!sighting.known && NeedsOutcome(dependency.kind)) {
    dependency.state = Dependency::State::kFailed;
    return;
  }
  JobProgress progress{sighting.finished || IsSet(sighting.start_time), sighting.finished,
                       sighting.failed, sighting.start_time};
  if (IsArray(job) && job.array.tasks.Without(sighting.succeeded_tasks).empty()) progress = {};
  if (IsArray(job) && job.array.tasks.Without(sighting.failed_tasks).empty())
    progress = {.failed = true};
  JudgeDependency(dependency, progress, now);
}

void Follow(Cluster& cluster, JobId id, const Sighting& sighting) {
  const auto is_meant = [&](const Dependency& dependency) {
    return IsOpen(dependency) && WatchFor(dependency) == sighting.watch;
  };
  // The tasks whose counterparts have finished get a record of their own.
  for (const IdSet* outcome : {&sighting.succeeded_tasks, &sighting.failed_tasks}) {
    const Shared<Job> job = cluster.FindJob(id);
    if (job->state != JobState::kPending || std::ranges::none_of(job->dependencies.items, is_meant))
      return;
    const IdSet settled = job->array.tasks.Intersection(*outcome);
    if (!settled.empty() && settled != job->array.tasks)
      Follow(cluster, SplitOff(cluster, *job, settled)->id, sighting);
  }
  const Shared<Job> job = cluster.FindJob(id);
  if (AreFulfilled(job->dependencies)) return;
  Dependencies reviewed = job->dependencies;
  for (Dependency& dependency : reviewed.items) {
    if (is_meant(dependency)) JudgeBySighting(dependency, *job, sighting, cluster.now());
  }
  if (reviewed != job->dependencies) AdoptDependencies(cluster, *job, reviewed);
}

// With the other records of its array or its heterogeneous job, which wait for no part of it.
void LetSingletonThrough(Cluster& cluster, const Watch& watch) {
  const auto namesakes = cluster.index().namesakes.find({watch.uid, watch.name});
  if (namesakes == cluster.index().namesakes.end() || !namesakes->second.contains(watch.job))
    return;
  for (const JobId id : std::set(namesakes->second)) {
    const Shared<Job> job = cluster.FindJob(id);
    if (!AwaitsNamesakes(*job) || HasEarlierNamesake(cluster, *job)) continue;
    Dependencies reviewed = job->dependencies;
    for (Dependency& dependency : reviewed.items) {
      if (dependency.kind == WatchKind::kSingleton)
        dependency.state = Dependency::State::kFulfilled;
    }
    AdoptDependencies(cluster, *job, reviewed);
  }
}

}  // namespace

std::map<std::string, std::vector<Watch>> TargetsToVerify(const Cluster& cluster,
                                                          const Dependencies& dependencies,
                                                          const PastJobs& asked) {
  std::map<std::string, std::vector<Watch>> all;
  if (dependencies.items.size() > kMaxDependencies) return all;
  for (const Dependency& dependency : dependencies.items) {
    if (!NeedsOutcome(dependency.kind) || asked.contains(dependency.job)) continue;
    if (const std::string origin = OriginElsewhere(cluster, dependency.job); !origin.empty())
      all[origin].push_back(WatchFor(dependency));
  }
  return all;
}

Status CheckTargetsExist(const std::vector<Sighting>& sightings) {
  const auto unknown = std::ranges::find(sightings, false, &Sighting::known);
  if (unknown == sightings.end()) return {};
  const Watch& watch = unknown->watch;
  return Fail("Job dependency problem: there is no job {}{}", watch.job,
              watch.task ? fmt::format("_{}", *watch.task) : "");
}

std::map<std::string, std::vector<Watch>> WatchesToSend(const Cluster& cluster) {
  std::map<std::string, std::vector<Watch>> all;
  const FederationMembers& members = cluster.federation().members();
  const std::vector<Watch> singletons = SingletonWatches(cluster);
  const auto& dependents = cluster.index().dependents;
  for (const Shared<ClusterEntry>& member : members.all()) {
    if (member->name == members.self()) continue;
    std::set<Watch> watches(singletons.begin(), singletons.end());
    const uint32_t origin = member->membership.id;
    for (auto next = dependents.lower_bound(JobId{uint64_t{origin} << kLocalIdBits});
         next != dependents.end() && OriginIdOf(next->first) == origin; ++next) {
      if (watches.size() >= kMaxWatches || OriginElsewhere(cluster, next->first).empty()) continue;
      for (const JobId id : next->second) {
        const Shared<Job> job = cluster.FindJob(id);
        for (const Dependency& dependency : job->dependencies.items) {
          if (dependency.job == next->first && IsOpen(dependency))
            watches.insert(WatchFor(dependency));
        }
      }
    }
    if (!watches.empty()) all[member->name] = {watches.begin(), watches.end()};
  }
  return all;
}

std::vector<JobId> WatchedPastJobs(const Cluster& cluster, const std::vector<Watch>& watches) {
  std::set<JobId> ids;
  for (const Watch& watch : watches) {
    if (watch.kind != WatchKind::kSingleton && !cluster.FindJob(watch.job)) ids.insert(watch.job);
  }
  return {ids.begin(), ids.end()};
}

std::vector<Sighting> SightingsOf(const Cluster& cluster, const std::vector<Watch>& watches,
                                  const PastJobs& past) {
  std::vector<Sighting> sightings;
  SightNamesakes(cluster, watches, sightings);
  for (const Watch& watch : watches) {
    if (watch.kind == WatchKind::kSingleton) continue;
    std::optional<Sighting> sighting = SightInTable(cluster, watch);
    if (!sighting && cluster.FindJob(watch.job)) sighting = Sighting{watch, true};  // No such task.
    if (const auto records = past.find(watch.job); !sighting && records != past.end())
      sighting = SightInHistory(watch, records->second);
    if (sighting && IsNews(*sighting)) sightings.push_back(*std::move(sighting));
  }
  return sightings;
}

void FollowSightings(Cluster& cluster,
                     const std::map<std::string, std::vector<Sighting>>& answers) {
  const FederationMembers& members = cluster.federation().members();
  std::map<Watch, size_t> clearances;
  for (const auto& [name, sightings] : answers) {
    for (const Sighting& sighting : sightings) {
      const Watch& watch = sighting.watch;
      if (watch.kind == WatchKind::kSingleton) {
        if (members.IsSibling(name) && ++clearances[watch] == members.siblings().size())
          LetSingletonThrough(cluster, watch);
        continue;
      }
      const auto waiting = cluster.index().dependents.find(watch.job);
      if (waiting == cluster.index().dependents.end() || !sighting.succeeded_tasks.IsWellFormed() ||
          !sighting.failed_tasks.IsWellFormed())
        continue;
      for (const JobId id : std::set(waiting->second)) Follow(cluster, id, sighting);
    }
  }
}

}  // namespace drover
