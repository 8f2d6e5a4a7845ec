// What dependencies.cc shares with remote_dependencies.cc.
#pragma once

#include <optional>

#include "core/dependencies.h"

namespace drover {

// How far a job, a task or a whole array has got.
struct JobProgress {
  bool started = true;
  bool finished = true;
  bool failed = false;
  Time start_time;
};

// `job` is the one that waits. Nothing if what it waits for is not in the table.
std::optional<JobProgress> ProgressInTable(const Cluster& cluster, const Job& job,
                                           const Dependency& dependency);
void JudgeDependency(Dependency& dependency, const JobProgress& progress, Time now);
// On this cluster.
bool HasEarlierNamesake(const Cluster& cluster, const Job& job);
// Whether a singleton must also wait for the namesakes that were submitted to siblings.
bool HeedsRemoteNamesakes(const Cluster& cluster);
// Gives the job the reviewed dependencies, and ends it if it should go when they can't be met.
void AdoptDependencies(Cluster& cluster, const Job& job, const Dependencies& reviewed);

}  // namespace drover
