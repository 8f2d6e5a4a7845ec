// Everything that a command can ask of the controller, each with the type of its reply.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "base/result.h"
#include "model/cluster_config.h"
#include "model/directory_requests.h"
#include "model/explanation.h"
#include "model/history.h"
#include "model/job.h"
#include "model/job_filter.h"
#include "model/limit_loads.h"
#include "model/node.h"
#include "model/reports.h"
#include "model/reservation.h"
#include "model/server_requests.h"
#include "model/shares.h"
#include "model/watching.h"

namespace drover {

// Who asks, as the kernel told the daemon on the caller's host.
struct Caller {
  Owner owner;
  std::vector<std::string> groups;
  std::string host;
  FIELDS(owner, groups, host)
};

struct Done {};

struct Submitted {
  JobId id = JobId::kNone;
  // With test_only: when and where the job would start. `id` is the one that it would get.
  Time start_time;
  uint32_t cpus = 0;
  std::string nodes;
  std::string partition;
  // Why it cannot start until a limit or a partition changes, if that is so.
  Reason obstacle = Reason::kNone;
  FIELDS(id, start_time, cpus, nodes, partition, obstacle)
};

struct SubmitJob {
  using Reply = Submitted;
  JobRequest request;
  std::string script;
  BatchContext context;
  Dependencies dependencies;
  IdSet array_tasks;
  uint32_t array_throttle = 0;
  bool hold = false;
  bool test_only = false;
  std::optional<Owner> run_as;         // --uid and --gid: for root alone.
  std::vector<JobRequest> components;  // Of a heterogeneous job: those after `request`.
  ClusterChoice clusters;              // Within a federation.
  FIELDS(request, script, context, dependencies, array_tasks, array_throttle, hold, test_only,
         run_as, components, clusters)
};

struct JobRow {
  Shared<Job> job;
  Reason reason = Reason::kNone;
  uint32_t priority = 0;
  Time expected_start;  // Of a pending job that holds a promise, as is the next.
  std::string planned_nodes;
  Sharing sharing = Sharing::kDefault;  // What it asked for, unless its partition decides.
  Time preemptable_from;                // Of a job that has started, unless it is never preempted.
  FIELDS(job, reason, priority, expected_start, planned_nodes, sharing, preemptable_from)
};

struct JobRows {
  std::vector<JobRow> rows;
  Time now;
  std::string chain;  // In place of `rows`, if asked for. See base/delta.h.
  FIELDS(rows, now, chain)
};

// Answered in several parts, by ascending id. If the filter names some of the tasks in an array's
// shared record, the row holds only those. If it names exactly one job, and the controller has no
// such job, the answer is kNoSuchJob.
struct ListJobs {
  using Reply = JobRows;
  JobFilter filter;
  bool skip_hidden = false;   // Leave out jobs of partitions that the caller is not shown.
  bool with_revoked = false;  // Also the records of jobs that are kRevoked.
  bool chained = false;
  FIELDS(filter, skip_hidden, with_revoked, chained)
};

struct JobStatus {
  JobRow row;
  ExitStatus worst_exit;  // The highest code of an array's tasks. A signal counts as code 1.
  NodeSettings settings;
  // It has started on this other cluster, where the command is to go on with the same id.
  std::optional<ClusterEntry> moved_to;
  FIELDS(row, worst_exit, settings, moved_to)
};

// Answered when the job has got that far or further. While one waits, a job of srun's or salloc's
// counts as attended.
struct AwaitJob {
  enum class Until : uint8_t {
    kNow,
    kStarted,   // Or has ended without starting.
    kEnded,     // Its processes may still be stopping.
    kFinished,  // IsFinished(), for every task of an array.
    kPrepared,  // Its nodes are up and its prologs have run, or it has ended.
  };
  using Reply = JobStatus;
  JobId id = JobId::kNone;
  Until until = Until::kNow;
  FIELDS(id, until)
};

// srun or salloc gives its allocation back. Harmless if the job has ended.
struct EndAllocation {
  using Reply = Done;
  JobId id = JobId::kNone;
  ExitStatus exit;
  bool cancelled = false;
  FIELDS(id, exit, cancelled)
};

struct JobFailure {
  std::string job;  // As the user would name it.
  Error error;
  FIELDS(job, error)
};

// A job that only another cluster of the federation can change.
struct Referral {
  std::string cluster;
  JobRef job;
  FIELDS(cluster, job)
};

// A job that the filter's `jobs` names and that can't be acted on is a failure (kNoSuchJob,
// kJobFinished, kDenied, ...). One that only the other lists match is passed over in silence.
struct JobOutcomes {
  std::vector<JobFailure> failures;
  uint32_t changed = 0;
  std::vector<Referral> referrals;  // The controller follows these up, so no command sees any.
  FIELDS(failures, changed, referrals)
};

struct ControlJobs {
  enum class Action : uint8_t {
    kCancel,  // A JobRef with a step ends that step alone.
    kSignal,
    kHold,
    kUserHold,
    kRelease,
    kRequeue,
    kRequeueHold,
    kSuspend,
    kResume,
    kNotify,
    kTop,
  };
  enum class Target : uint8_t { kSteps, kBatchShell, kEverything };

  using Reply = JobOutcomes;
  Action action = Action::kCancel;
  JobFilter filter;
  int32_t signal = 0;
  Target target = Target::kSteps;  // Of the signal: scancel -b and -f.
  std::string message;             // For kNotify.
  bool cron = false;               // scancel --cron
  bool special_exit = false;       // For kRequeueHold.
  std::string sibling;             // With kCancel: only takes a waiting job away from this cluster.
  FIELDS(action, filter, signal, target, message, cron, special_exit, sibling)
};

// scontrol update job. What is not set stays as it is.
struct UpdateJobs {
  using Reply = JobOutcomes;
  JobFilter filter;
  std::optional<std::string> name;
  std::optional<std::string> comment;
  std::optional<std::string> admin_comment;
  std::optional<std::string> account;
  std::optional<std::string> qos;
  std::optional<std::string> wckey;
  std::optional<std::string> partitions;  // Comma-separated.
  std::optional<Duration> time_limit;
  std::optional<Duration> time_limit_change;  // TimeLimit+= and -=
  std::optional<Time> end_time;
  std::optional<Time> begin;
  std::optional<Dependencies> dependencies;
  std::optional<int32_t> nice;
  std::optional<uint32_t> priority;
  std::optional<bool> requeue;
  std::optional<uint32_t> array_throttle;
  std::optional<uint32_t> min_nodes;
  std::optional<uint32_t> max_nodes;
  std::optional<uint32_t> tasks;
  std::optional<uint32_t> cpus;  // NumCPUs
  std::optional<uint32_t> tasks_per_node;
  std::optional<uint32_t> cpus_per_task;
  std::optional<uint32_t> min_cpus_per_node;
  std::optional<uint64_t> memory_per_node_mib;
  std::optional<uint64_t> memory_per_cpu_mib;
  std::optional<uint64_t> tmp_disk_mib;
  std::optional<List<Gres>> gres_per_node;
  std::optional<std::string> constraint;
  std::optional<std::string> preferred_constraint;
  std::optional<std::string> required_nodes;
  std::optional<std::string> excluded_nodes;
  std::optional<Sharing> sharing;
  std::optional<bool> contiguous;
  std::optional<std::string> work_dir;
  std::optional<std::string> input;
  std::optional<std::string> output;
  std::optional<std::string> error;
  std::optional<List<LicenseCount>> licenses;
  std::optional<std::string> reservations;  // Comma-separated.
  std::optional<Duration> min_time;
  std::optional<Time> deadline;
  bool reset_accrue_time = false;
  std::optional<uint32_t> mail_types;
  std::optional<std::string> mail_user;
  std::optional<List<std::string>> clusters;
  std::optional<std::string> cluster_constraint;
  FIELDS(filter, name, comment, admin_comment, account, qos, wckey, partitions, time_limit,
         time_limit_change, end_time, begin, dependencies, nice, priority, requeue, array_throttle,
         min_nodes, max_nodes, tasks, cpus, tasks_per_node, cpus_per_task, min_cpus_per_node,
         memory_per_node_mib, memory_per_cpu_mib, tmp_disk_mib, gres_per_node, constraint,
         preferred_constraint, required_nodes, excluded_nodes, sharing, contiguous, work_dir, input,
         output, error, licenses, reservations, min_time, deadline, reset_accrue_time, mail_types,
         mail_user, clusters, cluster_constraint)
};

struct Script {
  std::string text;
  FIELDS(text)
};

struct GetScript {
  using Reply = Script;
  JobRef job;
  FIELDS(job)
};

// One entry of a crontab. See CronEntry.
struct CronSubmission {
  SubmitJob submission;
  std::string times;  // The five fields, or an @ shortcut.
  uint32_t first_line = 0;
  uint32_t last_line = 0;
  FIELDS(submission, times, first_line, last_line)
};

// Replaces a user's table and its jobs, or changes nothing. An empty text removes it.
struct SetCrontab {
  using Reply = Done;
  std::optional<Caller> user;  // If it is not the caller.
  std::string text;
  std::vector<CronSubmission> entries;
  FIELDS(user, text, entries)
};

// The text is empty if the user has none.
struct GetCrontab {
  using Reply = Script;
  uint32_t uid = 0;
  FIELDS(uid)
};

struct Endpoint {
  std::string address;
  uint16_t port = 0;
  // Of a cluster with several controllers: their other addresses. Whoever dials gets the leader.
  std::vector<std::string> others;
  bool operator==(const Endpoint&) const = default;
  FIELDS(address, port, others)
};

struct StepGrant {
  Shared<Job> job;  // Without its steps.
  Shared<Step> step;
  std::vector<Endpoint> agents;  // One for each of step->nodes.
  std::string secret;            // The key of the step's streams.
  NodeSettings settings;
  FIELDS(job, step, agents, secret, settings)
};

// The controller has a supervisor started on each of the step's nodes, which waits for srun.
struct CreateStep {
  using Reply = StepGrant;
  JobId job = JobId::kNone;
  StepRequest request;
  bool wait = false;  // While other steps hold what it needs: wait, rather than answer kBusy.
  // In place of `request`: a transfer, to the job's nodes or to those of one of its steps.
  bool transfer = false;
  std::optional<StepId> transfer_to;
  FIELDS(job, request, wait, transfer, transfer_to)
};

struct StepAccess {
  Shared<Job> job;               // With only the steps that were asked for.
  std::vector<Endpoint> agents;  // One for each of job->allocation.
  std::string secret;
  FIELDS(job, agents, secret)
};

// What sstat and sattach need to dial the supervisors of a job's running steps, or of the one that
// is named.
struct GetStepAccess {
  using Reply = StepAccess;
  JobRef job;
  bool streams = false;  // The secret is that of the named step's output, not that for usage.
  FIELDS(job, streams)
};

// Answered when the controller has recorded the step's end, or a failure of one of its nodes that
// is not among `known_failed`.
struct StepStatus {
  bool ended = false;
  std::vector<std::string> failed_nodes;
  FIELDS(ended, failed_nodes)
};

struct AwaitStep {
  using Reply = StepStatus;
  RunKey step;
  std::vector<std::string> known_failed;
  FIELDS(step, known_failed)
};

struct ClusterRows {
  std::vector<NodeRow> nodes;
  std::vector<Partition> partitions;
  std::vector<std::string>
      closed_partitions;  // Hidden ones, and those that the caller may not use.
  FIELDS(nodes, partitions, closed_partitions)
};

struct ListNodes {
  using Reply = ClusterRows;
  // If PrivateData hides these, leave them out rather than refuse.
  bool nodes_optional = false;
  bool partitions_optional = false;
  FIELDS(nodes_optional, partitions_optional)
};

struct UpdateNodes {
  enum class State : uint8_t {
    kUnchanged,
    kDrain,
    kFail,
    kDown,
    kResume,
    kUndrain,
    kIdle,
    kPowerUp,
    kPowerDown,
    kPowerDownAsap,
    kPowerDownForce,
    kReboot,
    kRebootAsap,
    kCancelReboot,
    kFuture,
  };

  using Reply = Done;
  std::vector<std::string> nodes;
  State state = State::kUnchanged;
  std::optional<std::string> reason;
  std::optional<std::string> comment;
  std::optional<std::string> extra;
  std::optional<uint32_t> weight;
  std::optional<List<std::string>> features;
  // None, or one for each node.
  std::vector<std::string> addresses;
  std::vector<std::string> hostnames;
  NodePower::NextState next_state = NodePower::NextState::kUnchanged;
  // A node with another reason is passed over, so that a program undoes only what it did itself.
  std::optional<std::string> expected_reason;
  FIELDS(nodes, state, reason, comment, extra, weight, features, addresses, hostnames, next_state,
         expected_reason)
};

// Replaces the partition of that name, until the next Reconfigure.
struct UpdatePartition {
  using Reply = Done;
  Partition partition;
  FIELDS(partition)
};

// scontrol create and delete.
struct ChangeInventory {
  enum class Action : uint8_t {
    kCreateNodes,
    kDeleteNodes,
    kCreatePartition,
    kDeletePartition,
    // Makes each a powered-down node that jobs may wait for, until an agent joins under its name
    // and says what it really has. One that exists keeps its drain; one in use is passed over.
    kForeseeNodes,
  };

  using Reply = Done;
  Action action = Action::kCreateNodes;
  std::string names;                   // A host list, or the partition's name.
  std::vector<ShownSetting> settings;  // The rest of the line, as in slurm.conf.
  FIELDS(action, names, settings)
};

struct ClusterInfo {
  std::string cluster_name;
  std::string controller_host;
  Time start_time;
  std::vector<std::string> tracked_gres;
  std::vector<ShownSetting> settings;  // If asked for.
  Topology topology;                   // With the settings.
  // Whether PrivateData hides some of these from the caller. Callers from whom it hides none get
  // the same listings, which a gateway may therefore share among them.
  bool hides_jobs = false;
  bool hides_nodes = false;  // Or partitions.
  bool hides_usage = false;  // Or accounts or users.
  FIELDS(cluster_name, controller_host, start_time, tracked_gres, settings, topology, hides_jobs,
         hides_nodes, hides_usage)
};

struct GetClusterInfo {
  using Reply = ClusterInfo;
  bool with_settings = false;
  FIELDS(with_settings)
};

struct HistoryRows {
  std::vector<HistoryRow> rows;
  Time now;
  std::vector<std::string> tracked_gres;
  std::string packed;  // In place of `rows`, if asked for. See views/packed_history.h.
  FIELDS(rows, now, tracked_gres, packed)
};

// Answered in several parts, from a history that holds all that was accepted before.
struct ListHistory {
  using Reply = HistoryRows;
  HistoryQuery query;
  std::string cluster;  // Empty: that of the controller that is asked.
  bool packed = false;
  FIELDS(query, cluster, packed)
};

struct MemberRow {
  ClusterEntry cluster;
  bool self = false;
  // The rest is of a sibling.
  bool sends = false;     // This controller's connection to it is up.
  bool receives = false;  // Its connection to this one is.
  bool synced = false;    // Each has told the other of all its jobs since they connected.
  FIELDS(cluster, self, sends, receives, synced)
};

struct FederationInfo {
  std::vector<MemberRow> members;  // By id. Empty if the cluster is in no federation.
  FIELDS(members)
};

struct GetFederation {
  using Reply = FederationInfo;
};

// Reads slurm.conf again. A bad file changes nothing.
struct Reconfigure {
  using Reply = Done;
};

struct Shutdown {
  using Reply = Done;
  bool agents_too = false;
  bool cancel_running_jobs = false;  // And answer once their processes are gone.
  FIELDS(agents_too, cancel_running_jobs)
};

using Request =
    std::variant<std::monostate, SubmitJob, ListJobs, AwaitJob, EndAllocation, ControlJobs,
                 UpdateJobs, GetScript, CreateStep, AwaitStep, ListNodes, UpdateNodes,
                 UpdatePartition, GetClusterInfo, ListHistory, Reconfigure, Shutdown, GetStepAccess,
                 ListShares, ListPriorities, ListReservations, ChangeReservation, ListLicenses,
                 Explain, ReportUsage, GetStatistics, ChangeDirectory, ListDirectory, ListLoads,
                 SetCrontab, GetCrontab, ChangeInventory, ListClusters, ImportJobs, ControlServer,
                 ListContainers, ListEvents, IssueToken, DescribeCaller, FollowFeed, GetMetrics,
                 GetFederation, PingController, TakeOver>;

using Reply =
    std::variant<std::monostate, Error, Done, Submitted, JobRows, JobStatus, JobOutcomes, Script,
                 StepGrant, StepStatus, ClusterRows, ClusterInfo, HistoryRows, StepAccess,
                 ShareRows, PriorityRows, ReservationRows, LicenseRows, Explanation, UsageReport,
                 Statistics, DirectoryOutcome, DirectoryRows, LoadRows, KnownClusters,
                 ImportOutcome, ServerInfo, ContainerRows, EventRows, IssuedToken, CallerFacts,
                 FeedPage, Metrics, FederationInfo, ControllerState>;

}  // namespace drover
