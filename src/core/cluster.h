// The state machine: the durable state, the configuration, and all that is derived from the two.
// Policy lives in the functions beside this class. They read it freely, and change the state only
// through Emit. Nothing here or there does I/O or reads a clock.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <set>
#include <string>
#include <utility>
#include <vector>

#include "core/job_index.h"
#include "core/state.h"
#include "model/cluster_config.h"
#include "model/directory_index.h"
#include "model/node_orders.h"
#include "scheduler/scheduler.h"

namespace drover {

class Accountant;
class Priorities;
class FederationDesk;

struct Dispatch {
  std::string node;
  Order order;
  Shared<BatchContent> content;  // For a batch Launch, whose script and context are still to add.
};

// What has been decided. None of it may leave the process before `batch` is durable.
struct Effects {
  Batch batch;
  Changes changes;
  std::vector<Dispatch> orders;
};

// What is known of a node only from its connection, and is never logged.
struct NodePresence {
  bool connected = false;
  NodeLoad load;
  std::set<RunKey> strays;  // Runs that were given up for lost, and are now being killed.
  Time last_busy;
  Time connected_at;
};

class Cluster {
 public:
  Cluster(ClusterConfig config, State state, Time now);
  Cluster(const Cluster&) = delete;
  Cluster& operator=(const Cluster&) = delete;

  // Its nodes include the dynamic ones, so emitting a change of those moves them.
  const ClusterConfig& config() const { return config_; }
  const State& state() const { return state_; }
  const JobIndex& index() const { return index_; }
  // Of state().directory. Replaced by each change of that.
  const Shared<DirectoryIndex>& directory() const { return directory_; }
  Time now() const { return now_; }
  void SetTime(Time now);
  void SetConfig(ClusterConfig config);

  // Null if there is none. The job stays as it is while it is held, whatever is emitted.
  Shared<Job> FindJob(JobId id) const;
  // The first of `count` ids in a row that are free.
  JobId NextJobId(uint32_t count = 1) const;
  // With scontrol's changes.
  const std::vector<Partition>& partitions() const { return partitions_; }
  const Partition* FindPartition(std::string_view name) const;
  // These three take any name; the first returns null for one that is not configured.
  const NodeConfig* FindNode(std::string_view name) const;
  NodeRecord RecordOf(std::string_view node) const;
  const NodePresence& PresenceOf(std::string_view node) const;
  void ChangePresence(const std::string& node, const std::function<void(NodePresence&)>& change);
  Scheduler& scheduler();
  // A new scheduler takes seconds to hear of a million waiting jobs. This one may know only the
  // nodes and what runs there.
  Scheduler& early_scheduler();
  // Tells it of that many more. Returns whether it has now heard of all.
  bool FillScheduler(uint64_t jobs = JobTable::kSlice);
  bool is_filling_scheduler() const { return unqueued_from_.has_value(); }
  Accountant& accountant();
  FederationDesk& federation() { return *federation_; }
  const FederationDesk& federation() const { return *federation_; }
  // Whether the cluster is the origin of an unfinished job of a federation, or has one from
  // another.
  bool HasFederatedJobs() const { return index_.federated != 0; }
  PassCounters& pass_counters() { return pass_counters_; }
  const PassCounters& pass_counters() const { return pass_counters_; }
  const std::set<JobId>& throttled_arrays() const { return throttled_; }

  // Applies the event at once, and adds it to the effects.
  void Emit(Event event);
  void Send(const std::string& node, Order order, Shared<BatchContent> content = nullptr);
  Effects TakeEffects() { return std::exchange(effects_, {}); }
  // Jobs and arrays that have changed since the last call.
  std::set<JobId> TakeTouched() { return std::exchange(touched_, {}); }
  // Jobs as they were before a change that others may wait for: a start, an end, a new name.
  std::vector<Shared<Job>> TakeProgressed() { return std::exchange(progressed_, {}); }

  // When some job next needs a look, if ever.
  std::optional<Time> NextWake() const;
  // A job whose time has come. It is woken again only if it changes or WakeAt says so.
  std::optional<JobId> TakeDueJob();
  void WakeAt(Time time, JobId id) { wakes_.emplace(time, id); }
  // Has NextWake give no later time than this, until it has come.
  void LookAgainAt(Time time) { looks_.insert(time); }
  // Queues the job if its begin time has come, and sets its next wake.
  void Revisit(const Job& job);
  void ForgetWakes(const Job& job);

  // A copy for a snapshot, or of the jobs alone for a query.
  State FreezeState();
  JobTable FreezeJobs() { return state_.jobs.Freeze(); }

 private:
  // Opening every job is dear, so the constructor has `first` called with each on the way.
  void Rebuild(const std::function<void(const Job&)>& first = nullptr);
  void IndexDirectory();
  // Brings the dynamic nodes in `config_` up to date with the state.
  void IndexNodes();
  void FollowNodeChange(const NodeRecord& record);
  NodeConfig EffectiveConfig(const NodeConfig& configured) const;
  void UpdateService(std::string_view node);
  void Track(const Changes::OfJob& change);
  void UpdateThrottle(JobId array_id);
  void UpdateQueues(JobId id);
  // Requires a scheduler, and a pending job as the table has it.
  void UpdatePlace(const Shared<Job>& job);
  void UpdateTenancy(const Shared<Job>& job);
  void DropScheduler();
  // When a pending job stops insisting on --switches.
  std::optional<Time> SwitchWaitEnd(const Job& job) const;
  std::optional<Time> WakeOf(const Job& job) const;

  ClusterConfig config_;
  State state_;
  Time now_;
  JobIndex index_;
  Shared<DirectoryIndex> directory_;
  std::vector<Partition> partitions_;
  std::map<std::string, size_t, std::less<>> node_places_;
  std::map<std::string, NodePresence, std::less<>> presence_;
  NodePresence absent_;
  // Each is null when it must be made afresh. The scheduler refers to the accountant.
  std::shared_ptr<Accountant> accountant_;
  std::unique_ptr<Scheduler> scheduler_;
  Shared<Priorities> last_priorities_;  // The last accountant's, until there is another.
  std::optional<JobId> unqueued_from_;  // Where FillScheduler() goes on.
  // Nodes that have changed, and stay out of service until the next scheduler is made.
  std::set<std::string, std::less<>> outdated_nodes_;
  Time next_scheduler_;
  std::shared_ptr<FederationDesk> federation_;
  PassCounters pass_counters_;
  std::set<Time> looks_;
  std::set<JobId> throttled_;
  std::set<std::pair<Time, JobId>> wakes_;
  Effects effects_;
  std::set<JobId> touched_;
  std::vector<Shared<Job>> progressed_;
};

// The last moment at which a pending job can start and still meet its --deadline.
std::optional<Time> LatestStart(const Job& job);
// When a running job's warning signal is due, if it has one that is not yet sent.
std::optional<Time> WarningTime(const Job& job);
// When a running job is ended for its limit, with the partition's OverTimeLimit. A script may have
// ended in time while its node was out of touch, so that gets to say so first.
std::optional<Time> TimeoutTime(const Cluster& cluster, const Job& job);
// Likewise for a step's own limit.
std::optional<Time> TimeoutTime(const Step& step);

}  // namespace drover
