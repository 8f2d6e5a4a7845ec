// Decides which waiting job starts where and when. It keeps a plan, in which the first blocked jobs
// of each partition hold promises, and repairs that on each event. A job sees only the promises of
// those who rank above it, so it never delays them; it may displace the others.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "model/cluster_config.h"
#include "model/job.h"
#include "scheduler/kept_job.h"
#include "scheduler/network.h"
#include "scheduler/policy.h"
#include "scheduler/reserved.h"

namespace drover {

class Planner;
struct NodeTable;
struct WaitSnapshot;

// Whether the job's time limit is to be the default of whichever partition it starts in.
bool LeavesTimeLimitOpen(const Job& job);

// What the plan holds for one job, or for one task of an array.
struct Promise {
  JobId job = JobId::kNone;
  Time start;  // As it is shown: without the allowance for KillWait and OverTimeLimit.
  Time end;
  std::string partition;
  std::vector<std::string> nodes;
};

// Why the queued jobs wait. May be read on any thread.
class WaitReasons {
 public:
  explicit WaitReasons(Shared<WaitSnapshot> snapshot) : snapshot_(std::move(snapshot)) {}
  // For a job that is queued.
  Reason Of(const Job& job) const;
  // Its earliest, or null.
  const Promise* PromiseOf(JobId job) const;

 private:
  Shared<WaitSnapshot> snapshot_;
};

struct PassCounters {
  uint64_t passes = 0;
  // The rest are of the last pass.
  uint64_t depth = 0;  // Promises and heads of queues that it looked at.
  uint64_t tried = 0;  // Those for which it sought nodes.
  uint64_t queue_length = 0;
  uint64_t promises = 0;
  bool backfilled = false;  // It went on past a job that could not start.
};

class Scheduler {
 public:
  struct Placement {
    JobId job = JobId::kNone;
    std::string partition;
    std::vector<NodeShare> shares;
    Duration time_limit{};  // May differ from the job's, as with --time-min.
    bool backfilled = false;
    const Reserved* reservation = nullptr;  // One of reserved().
  };
  // One, or one for each component of a heterogeneous job.
  using Start = std::function<void(std::vector<Placement>)>;

  // How a job stands with one partition, whatever else runs there.
  struct Assessment {
    // kNone, a kPartition* limit, or kBadConstraints if the nodes can't hold it.
    Reason obstacle = Reason::kNone;
    Tres requested;
  };

  // What of a queued job's state is not in the job.
  struct Terms {
    bool insists_on_switches = false;
    uint32_t most_starts = UINT32_MAX;  // What an array's throttle leaves.
  };

  // A running job that is imagined away.
  struct Absent {
    const Job* job;
    bool only_cpus;  // It keeps its memory, generic resources and pools.
  };

  // A job, or a component of one, in one of its partitions.
  struct Part {
    const Job* job;
    std::string partition;
  };

  struct Ahead {
    uint64_t count = 0;
    bool at_least = false;  // There were too many to count.
    std::vector<JobId> first;
  };

  // Every node starts out of service. `policy` and `clock` must outlive it.
  Scheduler(NodeTable table, const std::vector<Partition>& partitions, const ClusterConfig& config,
            std::vector<Reserved> reserved, Policy& policy, const Time& clock);
  ~Scheduler();
  Scheduler(const Scheduler&) = delete;
  Scheduler& operator=(const Scheduler&) = delete;

  const NodeTable& table() const;
  const std::vector<Reserved>& reserved() const;
  // By running jobs.
  uint64_t Used(PoolId pool) const;

  // Each of these is harmless to repeat, and is to be repeated when the job changes.
  void SetInService(NodeIndex node, bool in_service);
  void Occupy(const Shared<Job>& job);
  void Vacate(JobId job);
  // With `kept`, which is the same job, it lets go of `job` until that comes to the front.
  void Enqueue(const Shared<Job>& job, Terms terms, Shared<KeptJob> kept = nullptr);
  void Dequeue(JobId job);
  // A queued job ranks above all others until it, or its next task, starts.
  void PutFirst(JobId job);
  // The Policy's standings or bars have changed.
  void Rerank();
  // For the order that goes by users' recent run times.
  void NoteRunTime(uint32_t uid, Duration run_time);

  // Whether a pass could now start a job or mend the plan.
  bool has_work() const;
  // When it next will, if nothing else happens.
  std::optional<Time> NextDue() const;
  // Does a bounded amount of that work. `start` must Occupy the shares, and Dequeue the job or, if
  // it has more tasks to start, Enqueue what is left of it.
  void RunPass(const Start& start, PassCounters& counters);

  // None of the rest changes a later decision. A job that they take need not be queued, or may be a
  // changed copy of one that is; the promises that it holds itself never count.

  // Requires that the partition exists.
  Assessment Assess(const Job& job, const std::string& partition);
  WaitReasons Reasons();
  // In the order of rank.
  std::vector<Promise> Promises() const;
  // When and where it could start, if each running job lasts until its limit.
  std::optional<std::pair<Time, Placement>> Forecast(const Job& job);
  std::optional<Placement> WouldStartNow(const Job& job);
  // Likewise in one partition, without those jobs and without the promises that it `may_delay`.
  std::optional<Placement> PlaceWithout(const Job& job, const std::string& partition,
                                        const std::vector<Absent>& absent,
                                        const std::function<bool(JobId)>& may_delay);
  // Likewise for all the components of a job, the leader first. Empty if they can't start.
  std::vector<Placement> PlaceAllWithout(const std::vector<Part>& parts,
                                         const std::vector<Absent>& absent,
                                         const std::function<bool(JobId)>& may_delay);
  // Whether the nodes could hold them all at once, whatever else runs there.
  bool FitTogether(const std::vector<Part>& parts);
  // Queued jobs that rank above it, in partitions that share nodes with one of its own.
  Ahead JobsAhead(const Job& job, size_t most);
  // The job whose wait for a limit keeps this one from starting, or kNone.
  JobId StoppedBy(const Job& job);
  // The first `most` jobs that head a queue and wait only for nodes or pools, and the first few of
  // each partition and QOS besides. With their partitions, in the order of rank.
  std::vector<std::pair<JobId, std::string>> WaitingHeads(size_t most) const;

 private:
  std::unique_ptr<Planner> planner_;
};

}  // namespace drover
