// Finding the jobs that a filter means.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/decide.h"
#include "model/job_filter.h"

namespace drover {

// A JobFilter made quick to test many jobs against. Safe on any thread.
class JobMatcher {
 public:
  explicit JobMatcher(const JobFilter& filter);

  bool AdmitsUser(uint32_t uid) const { return users_.empty() || users_.contains(uid); }
  // By every list but `jobs`.
  bool MatchesAttributes(const Job& job) const;
  // The job, cut down to the tasks that the filter names; null if it does not match.
  Shared<Job> Match(const Shared<Job>& job) const;

 private:
  using Names = std::set<std::string, std::less<>>;

  std::map<JobId, std::optional<IdSet>> jobs_;  // With no set: all of its tasks.
  std::set<std::pair<JobId, uint32_t>> components_;
  std::set<uint32_t> users_;
  std::set<JobState> states_;
  Names partitions_, names_, accounts_, qos_, wckeys_, nodes_, reservations_, licenses_;
  std::set<uint32_t> associations_;
};

// The records that hold what `ref` names, ascending.
std::vector<JobId> RecordsOf(const Cluster& cluster, const JobRef& ref);

// One record that a request is to change.
struct Target {
  Shared<Job> job;
  std::optional<StepId> step;
  IdSet tasks;                   // If not empty: only these of the record's tasks are meant.
  bool component_alone = false;  // It was named apart from the rest of its heterogeneous job.

  // Gives the tasks that are meant a record of their own, once the change is known to be allowed.
  Shared<Job> Isolate(Cluster& cluster) const;
};

// Calls `change` for each job that the filter means and that the caller may manage, and collects
// the failures as JobOutcomes describes; `not_yours` is that of another user's job. A repeated
// request gets its first answer. A job that another cluster must change becomes a Referral, but
// with `takes_away`, `change` is also given those that a sibling holds.
Result<JobOutcomes> ChangeEach(Cluster& cluster, const RequestContext& context,
                               const JobFilter& filter, const Error& not_yours,
                               const std::function<Status(const Target&)>& change,
                               bool takes_away = false);

Error NoSuchJob();
// Slurm's phrase for most changes to another user's job.
Error InvalidUser();

}  // namespace drover
