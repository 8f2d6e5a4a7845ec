// Which of the jobs of an import the history has, or had until it was purged.
#pragma once

#include <map>
#include <utility>
#include <vector>

#include "accounting/schema.h"
#include "model/job.h"

namespace drover {

// sacct prints whole seconds and often no attempt, which an import then guesses from the rows
// before. So a job is known by its id and the second of its submission, with either its attempt or
// its end.
class KnownJobs {
 public:
  static Result<KnownJobs> Read(ClusterTables tables, const std::vector<Shared<Job>>& jobs);

  bool Has(const Job& job) const;
  // The note outlasts the job's row, as its usage does.
  Status Add(const Job& job);

 private:
  struct Run {
    int64_t attempt = 0;
    int64_t end_s = 0;
  };

  explicit KnownJobs(ClusterTables tables) : tables_(tables) {}

  ClusterTables tables_;
  std::multimap<std::pair<int64_t, int64_t>, Run> runs_;  // By id and second of submission.
};

}  // namespace drover
