// Ways to find jobs other than by id. All of it follows from the job table.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <utility>

#include "core/job_table.h"

namespace drover {

// An array's records stay in the table until all of them can go.
struct ArrayIndex {
  std::set<JobId> records;
  std::set<JobId> pending;
  std::set<JobId> shared;             // Records that are not one task's own.
  std::map<uint32_t, JobId> by_task;  // The others.
  uint32_t running = 0;               // Started and not finished.
  IdSet succeeded;
  IdSet failed;
  Time last_start;
  Time last_end;

  bool finished() const { return pending.empty() && running == 0; }
};

struct JobIndex {
  using Namesake = std::pair<uint32_t, std::string>;

  // Either may be null, for a job that comes or goes.
  void Replace(const Job* before, const Job* after, const JobTable& table);

  std::map<JobId, ArrayIndex> arrays;
  std::map<JobId, std::set<JobId>> dependents;  // By the job or array that they still wait for.
  // Unfinished jobs by user and name, only for names that some singleton has.
  std::map<Namesake, std::set<JobId>> namesakes;
  std::map<std::string, std::set<JobId>, std::less<>> by_node;  // Jobs that hold a share.
  std::set<JobId> interactive;  // Unended jobs that belong to an srun or salloc.
  std::set<JobId> victims;      // Unfinished jobs that have been chosen to make way for another.
  // Unfinished jobs: under the reservation that they run in, or else under each that they name.
  std::map<std::string, std::set<JobId>, std::less<>> by_reservation;
  std::set<JobId> held_by_dependencies;
  uint64_t unfinished = 0;     // Records, so an array counts once until its tasks start.
  uint64_t federated = 0;      // Of those.
  uint64_t pending_tasks = 0;  // Here an array counts each of its tasks.
  uint64_t running = 0;        // On this cluster.

 private:
  void Add(const Job& job, const JobTable& table);
  void Remove(const Job& job);
  void Count(const Job& job, int sign);
};

bool AwaitsNamesakes(const Job& job);

}  // namespace drover
