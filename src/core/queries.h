// The answers to requests that change nothing.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/cluster.h"
#include "core/selection.h"
#include "core/sharing_view.h"
#include "model/requests.h"

namespace drover {

class Priorities;

// Whom jobs are shown to. Command lines are private, since --wrap and --export put scripts and
// environments in them. Safe on any thread.
class Audience {
 public:
  Audience(const Cluster& cluster, const Caller& caller);
  // `directory` is null unless others' jobs are hidden.
  Audience(const Owner& viewer, bool is_administrator, Shared<DirectoryIndex> directory)
      : uid_(viewer.uid),
        is_administrator_(is_administrator),
        user_(viewer.user),
        directory_(std::move(directory)) {}
  // By PrivateData=jobs.
  bool MaySee(const Job& job) const;
  void Censor(Job& job) const;
  // Also leaves out the steps that would make the row too large to send.
  Shared<Job> Present(const Shared<Job>& job) const;
  // The same, made in `spare` if nobody holds what was made there before.
  struct Spare {
    Job job;
    std::shared_ptr<JobRequest> request;
  };
  Shared<Job> Present(const Shared<Job>& job, std::shared_ptr<Spare>& spare) const;

 private:
  bool MaySeeAll(const Job& job) const { return is_administrator_ || job.owner.uid == uid_; }

  uint32_t uid_;
  bool is_administrator_;
  std::string user_;
  Shared<DirectoryIndex> directory_;  // Null unless others' jobs are hidden.
};

// What explains the waits of one moment.
struct WaitView {
  explicit WaitView(Cluster& cluster);
  Reason ReasonOf(const Job& job) const;
  JobRow RowOf(const Shared<Job>& job) const;

  Time now;
  WaitReasons queues;
  Shared<Priorities> priorities;
  std::set<JobId> throttled_arrays;
  SharingView sharing;
};

// The answer to one ListJobs, as of one moment. After it is made, any one thread may use it.
class JobListing {
 public:
  static Result<JobListing> Make(Cluster& cluster, const Caller& caller, const ListJobs& request);

  // Whether it is so small that another thread would only slow it down.
  bool is_small() const { return named_.has_value(); }
  bool finished() const { return finished_; }
  JobRows NextPage();

 private:
  JobListing(Cluster& cluster, const Caller& caller, const JobFilter& filter)
      : audience_(cluster, caller), matcher_(filter), waits_(cluster) {}
  Shared<Job> NextJob(RecordOpener& opener);
  // Null at the end.
  Shared<Job> NextShown(RecordOpener& opener);

  Audience audience_;
  JobMatcher matcher_;
  WaitView waits_;
  std::vector<std::string> hidden_partitions_;
  std::optional<std::vector<Shared<Job>>> named_;  // Descending. If set, `table_` is not used.
  JobTable table_;
  // Two, since a chain holds on to the row before.
  std::array<std::shared_ptr<Audience::Spare>, 2> spares_;
  uint64_t next_id_ = 0;
  bool with_revoked_ = false;
  bool chained_ = false;
  bool finished_ = false;
};

// Nothing while the request must go on waiting.
std::optional<Result<JobStatus>> Answer(Cluster& cluster, const Caller& caller,
                                        const AwaitJob& request);
std::optional<StepStatus> Answer(const Cluster& cluster, const Caller& caller,
                                 const AwaitStep& request);
// Those that are hidden from the caller, or that the caller may not use.
std::vector<std::string> ClosedPartitions(const Cluster& cluster, const Caller& caller);
// The hash of the job's script.
Result<std::string> FindScript(const Cluster& cluster, const Caller& caller, const JobRef& ref);

}  // namespace drover
