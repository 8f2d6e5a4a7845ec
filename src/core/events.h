// The changes that the log records. Each says what happened, never what was asked for, so replaying
// them needs neither the configuration nor the policy that decided them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "core/errand.h"
#include "core/job_table.h"
#include "model/crontab.h"
#include "model/directory.h"
#include "model/node.h"
#include "model/requests.h"

namespace drover {

struct JobSubmitted {
  Shared<JobRecord> record;
  FIELDS(record)
};

// Some tasks of an array's record get the record `to`. If `to` is `from`, its one task keeps it.
struct TasksSplit {
  JobId from = JobId::kNone;
  JobId to = JobId::kNone;
  IdSet tasks;
  FIELDS(from, to, tasks)
};

// What is not set stays as it is.
struct JobChanged {
  JobId id = JobId::kNone;
  std::optional<Shared<JobRequest>> request;
  std::optional<Tres> requested;
  std::optional<Hold> hold;
  std::optional<Dependencies> dependencies;
  std::optional<Duration> time_limit;
  std::optional<uint32_t> throttle;
  std::optional<std::string> admin_comment;
  std::optional<bool> warned;
  std::optional<bool> stopped;
  std::optional<AssociationId> association;
  std::optional<Time> accrue_time;
  std::optional<Preemption> preemption;
  std::optional<Exemptions> exempt;
  std::optional<JobStage> stage;
  std::optional<uint32_t> mailed;
  FIELDS(id, request, requested, hold, dependencies, time_limit, throttle, admin_comment, warned,
         stopped, association, accrue_time, preemption, exempt, stage, mailed)
};

struct JobStarted {
  JobId id = JobId::kNone;
  std::string partition;
  std::vector<NodeShare> allocation;
  StartFacts facts;
  FIELDS(id, partition, allocation, facts)
};

// The nodes that it waited for are up. It counts as having started now.
struct JobConfigured {
  JobId id = JobId::kNone;
  FIELDS(id)
};

struct JobSuspended {
  JobId id = JobId::kNone;
  bool suspended = false;
  FIELDS(id, suspended)
};

// Its steps are now to stop. This may also replace an ending that was to requeue the job.
struct JobEnded {
  JobId id = JobId::kNone;
  JobState state = JobState::kCompleted;
  StopCause cause = StopCause::kNone;
  Reason reason = Reason::kNone;
  ExitStatus exit;
  std::optional<uint32_t> cancelled_by;
  std::string detail;
  bool requeue = false;
  Time time;  // If it ended before the controller heard of it.
  FIELDS(id, state, cause, reason, exit, cancelled_by, detail, requeue, time)
};

struct JobRequeued {
  JobId id = JobId::kNone;
  Time begin;
  uint32_t failures = 0;  // See EarlierRun.
  std::optional<Duration> time_limit;
  FIELDS(id, begin, failures, time_limit)
};

struct JobsPurged {
  std::vector<JobId> ids;
  FIELDS(ids)
};

struct StepStarted {
  JobId job = JobId::kNone;
  Shared<Step> step;
  StepSecret secret;
  FIELDS(job, step, secret)
};

struct StepStopping {
  JobId job = JobId::kNone;
  StepId step{};
  StopCause cause = StopCause::kNone;
  std::optional<uint32_t> cancelled_by;
  FIELDS(job, step, cause, cancelled_by)
};

// A step has no processes left on one node.
struct RunEnded {
  JobId job = JobId::kNone;
  StepId step{};
  std::string node;
  ExitStatus exit;
  Usage usage;
  Time time;
  JobState step_state = JobState::kRunning;  // The step's state, if this was its last run.
  FIELDS(job, step, node, exit, usage, time, step_state)
};

struct ShareFailed {
  JobId job = JobId::kNone;
  std::string node;
  FIELDS(job, node)
};

// What is known of a node beyond slurm.conf.
struct NodeRecord {
  std::string name;
  NodeCondition condition;
  std::string incarnation;  // Empty until an agent has registered.
  AgentInfo agent;
  std::string comment;
  std::string extra;
  std::optional<uint32_t> weight;
  std::optional<List<std::string>> features;
  std::optional<NodeConfig> definition;  // Of a dynamic node.
  bool created = false;                  // By scontrol, so that its agent does not redefine it.
  std::string address;                   // In place of the configured one, as is the next.
  std::string hostname;
  NodePower power;
  std::optional<bool> future;  // In place of State=FUTURE.
  bool claimed = false;        // By slurmd -F.
  FIELDS(name, condition, incarnation, agent, comment, extra, weight, features, definition, created,
         address, hostname, power, future, claimed)
};

struct NodeChanged {
  NodeRecord node;
  FIELDS(node)
};

struct NodesDeleted {
  std::vector<std::string> names;
  FIELDS(names)
};

struct PartitionChanged {
  Partition partition;
  FIELDS(partition)
};

// slurm.conf is in force again for partitions, and for nodes' weights and features.
struct OverridesDropped {};

// The answer to a request that changed something, kept for as long as its sender may retry.
struct Answered {
  std::string request_id;
  uint32_t uid = 0;
  JobId job = JobId::kNone;
  std::optional<JobOutcomes> outcomes;
  std::string name;  // Of the reservation that was made.
  FIELDS(request_id, uid, job, outcomes, name)
};

struct AnswersExpired {
  uint64_t count = 0;  // The oldest.
  FIELDS(count)
};

struct CrontabChanged {
  Shared<Crontab> crontab;
  FIELDS(crontab)
};

struct ErrandAdded {
  Shared<Errand> errand;
  FIELDS(errand)
};

struct ErrandsDone {
  std::vector<uint64_t> ids;
  FIELDS(ids)
};

// The cluster has joined a federation, or with 0 has left one. New jobs' ids follow from this.
struct MemberIdChanged {
  uint32_t id = 0;
  uint32_t last_local_id = 0;
  FIELDS(id, last_local_id)
};

// What is not set stays as it is.
struct FederatedJobChanged {
  JobId id = JobId::kNone;
  std::optional<Shared<FederatedPart>> part;
  std::optional<Shared<AsSubmitted>> submitted;
  std::optional<IdSet> tasks;  // Of a sibling's copy of an array.
  FIELDS(id, part, submitted, tasks)
};

// The origin has heard that a job has started or ended on the sibling that holds it.
struct JobMirrored {
  JobId id = JobId::kNone;
  JobState state = JobState::kRunning;
  Reason reason = Reason::kNone;
  ExitStatus exit;
  ExitStatus derived_exit;
  Time start_time;
  Time end_time;
  std::optional<uint32_t> cancelled_by;
  std::string detail;
  FIELDS(id, state, reason, exit, derived_exit, start_time, end_time, cancelled_by, detail)
};

// No grant of that origin's up to this number will be taken again.
struct GrantSeen {
  std::string origin;
  uint64_t grant = 0;
  FIELDS(origin, grant)
};

using Event =
    std::variant<std::monostate, JobSubmitted, TasksSplit, JobChanged, JobStarted, JobSuspended,
                 JobEnded, JobRequeued, JobsPurged, StepStarted, StepStopping, RunEnded,
                 ShareFailed, NodeChanged, PartitionChanged, OverridesDropped, Answered,
                 AnswersExpired, ReservationChanged, UsageCharged, DirectoryChange, CrontabChanged,
                 ErrandAdded, ErrandsDone, JobConfigured, NodesDeleted, ContainerRemembered,
                 TokenKeyMade, MemberIdChanged, FederatedJobChanged, JobMirrored, GrantSeen>;

struct Entry {
  Time time;
  Event event;
  FIELDS(time, event)
};

// What one write of the log holds.
struct Batch {
  std::vector<Entry> entries;
  // What standbys need for their own books and the state does not hold. See controller/asides.h.
  std::vector<std::string> asides;
  FIELDS(entries, asides)
};

}  // namespace drover
