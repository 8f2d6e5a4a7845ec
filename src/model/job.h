// A job as the controller keeps it. Every user may see all of this.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/id_set.h"
#include "base/time.h"
#include "model/dependency.h"
#include "model/federation.h"
#include "model/gres.h"
#include "model/ids.h"
#include "model/job_request.h"
#include "model/job_state.h"
#include "model/step.h"

namespace drover {

struct Owner {
  uint32_t uid = 0;
  uint32_t gid = 0;
  std::string user;
  std::string group;
  FIELDS(uid, gid, user, group)
};

// A job's share of one node.
struct NodeShare {
  std::string node;
  uint32_t cpus = 0;
  uint32_t tasks = 0;  // For SLURM_TASKS_PER_NODE.
  uint64_t memory_mib = 0;
  std::vector<GresGrant> gres;
  bool released = false;  // Free for other jobs again.
  bool failed = false;    // The node went down under the job.
  // `cpus` of them. A node's CPUs are numbered from 0 by socket, then core, then thread, as it is
  // configured. If its CPUs= counts cores, each number is a core.
  IdSet cpu_ids;
  FIELDS(node, cpus, tasks, memory_mib, gres, released, failed, cpu_ids)
};

// Trackable resources: totals over all of a job's or step's nodes.
struct Tres {
  uint32_t nodes = 0;
  uint32_t cpus = 0;
  uint64_t memory_mib = 0;
  std::vector<Gres> gres;
  std::optional<uint64_t> billing;  // If it is not the number of CPUs.
  std::vector<LicenseCount> licenses;
  FIELDS(nodes, cpus, memory_mib, gres, billing, licenses)
};

// The tasks of an array that have not started share one record, whose id is the array's. A task
// gets a record and an id of its own when it starts or is changed alone; the last keeps the
// array's.
struct ArrayPart {
  JobId id = JobId::kNone;  // kNone: the job is no array.
  IdSet tasks;              // Those that this record stands for.
  bool single = false;      // The record is one task's own.
  uint32_t throttle = 0;
  // Of the whole array, as submitted.
  uint32_t count = 0;
  uint32_t min = 0;
  uint32_t max = 0;
  uint32_t stride = 0;
  FIELDS(id, tasks, single, throttle, count, min, max, stride)
};

// The components of a heterogeneous job are jobs with consecutive ids, which start together.
struct HetPart {
  JobId leader = JobId::kNone;  // kNone: the job is no component.
  uint32_t offset = 0;
  uint32_t size = 0;
  FIELDS(leader, offset, size)
};

// What a job's usage is charged to, and at what rate.
struct Charging {
  AssociationId association = AssociationId::kNone;
  uint32_t qos = 0;
  uint32_t partition_qos = 0;
  double usage_factor = 0;
  double billing = 0;
  FIELDS(association, qos, partition_qos, usage_factor, billing)
};

// How a job came to start.
struct StartFacts {
  uint32_t priority = 0;
  bool backfilled = false;  // Ahead of a job of higher rank.
  std::optional<uint64_t> billing;
  std::string reservation;
  uint32_t reservation_id = 0;
  Charging charging;
  FIELDS(priority, backfilled, billing, reservation, reservation_id, charging)
};

// A job that has been chosen to make way for another.
struct Preemption {
  JobId by = JobId::kNone;
  Time chosen;
  Time due;  // When its grace time is over.
  FIELDS(by, chosen, due)
};

// The figures that an operator has set for a job, which its limits no longer hold it to.
struct Exemptions {
  bool time_limit = false;
  bool cpus = false;
  bool memory = false;
  auto operator<=>(const Exemptions&) const = default;
  FIELDS(time_limit, cpus, memory)
};

// How the run before a requeue ended.
struct EarlierRun {
  JobState state = JobState::kPending;
  Reason reason = Reason::kNone;
  ExitStatus exit;
  Time end_time;
  JobId preempted_by = JobId::kNone;
  std::string detail;
  uint32_t failures = 0;  // How many runs in a row the cluster's faults have ended.
  FIELDS(state, reason, exit, end_time, preempted_by, detail, failures)
};

enum class Hold : uint8_t {
  kNone,
  kUser,
  kAdmin,
  kReservationDeleted,
  kSpecialExit,
  kTooManyRequeues,
  kLaunchFailure
};

// What a job that has started waits for before anything of its user's may run, or, once it has
// ended, before it is finished.
enum class JobStage : uint8_t {
  kLaunched,
  kAwaitingNodes,
  kControllerProlog,
  kProlog,
  kControllerEpilog
};

struct Job {
  JobId id = JobId::kNone;
  uint32_t attempt = 0;  // How often it has been requeued.
  Owner owner;
  std::string submit_host;
  Shared<JobRequest> request;
  ArrayPart array;
  Dependencies dependencies;
  JobState state = JobState::kPending;
  Reason reason = Reason::kNone;  // Why it ended. A pending job's is derived: see JobRow.
  Hold hold = Hold::kNone;
  Duration time_limit{};
  Tres requested;  // The least that would satisfy the request.
  Time submit_time;
  Time eligible_time;  // Not set while held or dependent. May be in the future.
  Time start_time;
  Time end_time;             // Set once it has ended.
  Time suspend_time;         // Of the latest suspension or resumption.
  Duration suspended_for{};  // Not counting a suspension that still lasts.
  std::string partition;     // Where it started.
  std::vector<NodeShare> allocation;
  std::vector<Shared<Step>> steps;  // Only those with processes left.
  uint32_t next_step = 0;
  ExitStatus exit;
  ExitStatus derived_exit;  // The worst of its steps.
  std::optional<uint32_t> cancelled_by;
  std::string detail;  // In words, what ended it, if that was not its own exit or a user.
  std::string admin_comment;
  bool warned = false;
  bool requeue_when_stopped =
      false;             // It has ended, and will be pending again once it has no steps.
  bool stopped = false;  // It was sent SIGSTOP, and no SIGCONT since.
  AssociationId association =
      AssociationId::kNone;  // In its partition, or in the first of several.
  Time accrue_time;          // Since when it gains priority by age, if a limit made that later than
                             // eligible.
  HetPart het;
  StartFacts started;
  Preemption preemption;
  Exemptions exempt;
  std::optional<Shared<EarlierRun>> earlier_run;
  std::string cron_times;  // As typed, if it comes from scrontab. See core/crontabs.h.
  JobStage stage = JobStage::kLaunched;
  uint32_t mailed = 0;  // Of the request's mail types, those that are sent only once.
  std::optional<Shared<FederatedPart>> federated;  // See model/federated_job.h.
  FIELDS(id, attempt, owner, submit_host, request, array, dependencies, state, reason, hold,
         time_limit, requested, submit_time, eligible_time, start_time, end_time, suspend_time,
         suspended_for, partition, allocation, steps, next_step, exit, derived_exit, cancelled_by,
         detail, admin_comment, warned, requeue_when_stopped, stopped, association, accrue_time,
         het, started, preemption, exempt, earlier_run, cron_times, stage, mailed, federated)
};

inline bool IsArray(const Job& job) { return job.array.id != JobId::kNone; }
inline bool HasStarted(const Job& job) { return !job.allocation.empty(); }
// Ended, with no process left, and not to run again.
inline bool IsFinished(const Job& job) {
  return HasEnded(job.state) && job.steps.empty() && !job.requeue_when_stopped &&
         job.stage != JobStage::kControllerEpilog;
}
// What sbatch --wait reports, as in Slurm: a signal counts as code 1.
inline ExitStatus OutcomeOf(const Job& job) {
  return {.code = job.exit.signal != 0 ? 1 : job.exit.code};
}
// kCompleting while an ended job still has processes.
inline JobState ShownState(const Job& job) {
  if (job.federated && (*job.federated)->standing == FederatedPart::Standing::kAway &&
      job.state != JobState::kPending)
    return JobState::kRevoked;
  if (job.hold == Hold::kSpecialExit && job.state == JobState::kPending)
    return JobState::kSpecialExit;
  if (job.hold == Hold::kReservationDeleted && job.state == JobState::kPending)
    return JobState::kReservationHold;
  if (job.state == JobState::kRunning &&
      (job.stage == JobStage::kAwaitingNodes || job.stage == JobStage::kControllerProlog))
    return JobState::kConfiguring;
  if (job.stopped && job.state == JobState::kRunning) return JobState::kStopped;
  return HasEnded(job.state) && !IsFinished(job) ? JobState::kCompleting : job.state;
}

// 7, 7_3, or 7_[0-2,5%2].
std::string DisplayId(const Job& job);
// 3, or 0-2,5%2. Requires an array.
std::string ArrayTaskText(const Job& job);
// Where it started, or else all that it may start in.
std::string PartitionText(const Job& job);
std::string NodeList(const Job& job);
// Without the time spent suspended.
Duration RunTime(const Job& job, Time now);
// When a running or suspended job reaches its limit, if it runs from now on. Not set if unlimited.
Time LimitTime(const Job& job, Time now);
Tres Allocated(const Job& job);
// Block, Cyclic, Plane or Arbitrary; Unknown for the batch step.
std::string_view DistributionName(const Job& job, const Step& step);
const NodeShare* FindShare(const Job& job, std::string_view node);
const Step* FindStep(const Job& job, StepId id);

}  // namespace drover
