#include <algorithm>
#include <cmath>

#include "base/text.h"
#include "core/accountant.h"
#include "core/admission.h"
#include "core/decide.h"
#include "core/exemptions.h"
#include "core/federated_requests.h"
#include "core/job_accounts.h"
#include "core/limit_checks.h"
#include "core/permissions.h"
#include "core/priorities.h"
#include "core/request_limits.h"
#include "core/requeue_rules.h"
#include "core/selection.h"
#include "model/federated_job.h"
#include "model/limits.h"

namespace drover {
namespace {

template <class T, class U>
bool Set(T& member, const std::optional<U>& value) {
  if (value) member = *value;
  return value.has_value();
}

template <class T>
bool Set(std::optional<T>& member, const std::optional<T>& value) {
  if (value) member = value;
  return value.has_value();
}

// Returns whether the update names any.
bool SetResources(const UpdateJobs& update, ResourceRequest& r) {
  const ResourceRequest before = r;
  Set(r.min_nodes, update.min_nodes);
  Set(r.max_nodes, update.max_nodes);
  Set(r.tasks, update.tasks);
  Set(r.tasks_per_node, update.tasks_per_node);
  Set(r.cpus_per_task, update.cpus_per_task);
  Set(r.min_cpus_per_node, update.min_cpus_per_node);
  Set(r.tmp_disk_mib, update.tmp_disk_mib);
  Set(r.constraint, update.constraint);
  Set(r.preferred_constraint, update.preferred_constraint);
  Set(r.required_nodes, update.required_nodes);
  Set(r.excluded_nodes, update.excluded_nodes);
  Set(r.sharing, update.sharing);
  Set(r.contiguous, update.contiguous);
  Set(r.min_time, update.min_time);
  Set(r.deadline, update.deadline);
  if (update.licenses) r.licenses = update.licenses->items;
  if (update.reservations) r.reservations = SplitList(*update.reservations);
  if (update.gres_per_node) r.gres_per_node = update.gres_per_node->items;
  if (update.memory_per_node_mib || update.memory_per_cpu_mib) {
    r.memory_per_node_mib = update.memory_per_node_mib;
    r.memory_per_cpu_mib = update.memory_per_cpu_mib;
    r.memory_per_gpu_mib.reset();
  }
  if (update.cpus) {
    const uint32_t each = std::max(r.cpus_per_task, 1U);
    r.tasks = *update.cpus / each + (*update.cpus % each != 0 ? 1 : 0);
  }
  return r != before;
}

// Returns whether it changed anything that only a pending job may change.
bool SetRequest(const UpdateJobs& update, JobRequest& request) {
  Set(request.name, update.name);
  Set(request.comment, update.comment);
  Set(request.wckey, update.wckey);
  Set(request.nice, update.nice);
  Set(request.mail_types, update.mail_types);
  Set(request.mail_user, update.mail_user);
  if (update.requeue) request.requeue = update.requeue;
  if (update.priority.value_or(0) != 0) request.priority = update.priority;
  if (update.partitions) request.partitions = SplitList(*update.partitions);
  bool only_pending = SetResources(update, request.resources) || update.partitions ||
                      update.dependencies || update.reset_accrue_time;
  only_pending |= Set(request.account, update.account);
  only_pending |= Set(request.qos, update.qos);
  only_pending |= Set(request.begin, update.begin);
  only_pending |= Set(request.work_dir, update.work_dir);
  only_pending |= Set(request.input, update.input);
  only_pending |= Set(request.output, update.output);
  only_pending |= Set(request.error, update.error);
  return only_pending;
}

Result<Duration> NewTimeLimit(const UpdateJobs& update, const Job& job) {
  const auto in_range = [](Duration length) {
    return length > -kUnlimited && length <= kUnlimited;
  };
  if (!in_range(update.time_limit.value_or(Duration())) ||
      !in_range(update.time_limit_change.value_or(Duration())) ||
      !in_range(update.end_time.value_or(Time()).time_since_epoch())) {
    return Fail("Invalid time limit specification");
  }
  Duration limit = update.time_limit.value_or(job.time_limit);
  if (update.time_limit_change && limit < kUnlimited)
    limit = std::min(limit + *update.time_limit_change, kUnlimited);
  if (update.end_time) {
    if (!HasStarted(job)) return Fail(ErrorCode::kJobPending, "Job is pending execution");
    limit = *update.end_time - job.start_time - job.suspended_for;
  }
  if (limit <= Duration()) return Fail("Invalid time limit specification: no time would be left");
  return limit;
}

// Until a job starts, its owner may give it any limit that it could have been submitted with.
bool MayRaiseLimit(Cluster& cluster, const Job& job) {
  if (IsRefusedByOrigin(job)) return true;  // Each sibling holds it to its own.
  return job.state == JobState::kPending &&
         std::ranges::all_of(job.request->partitions, [&](const std::string& name) {
           const Partition* partition = cluster.FindPartition(name);
           return partition != nullptr &&
                  (job.time_limit <= partition->max_time ||
                   cluster.accountant().BoundsOf(job, *partition).over_partition_time);
         });
}

Status CheckPrivileges(Cluster& cluster, const Job& before, const Job& after) {
  if (after.time_limit > before.time_limit && !MayRaiseLimit(cluster, after)) return Denied();
  if (after.request->nice < std::min(before.request->nice, 0)) return Denied();
  if (IsAdminHold(before.hold) && !IsAdminHold(after.hold)) return Denied();
  if (before.hold != Hold::kNone && after.hold == Hold::kNone)
    return Fail("Job is in held state, pending scheduler release");
  Job unheld = before;
  unheld.hold = Hold::kNone;
  if (after.request->priority != before.request->priority &&
      after.request->priority > cluster.accountant().priorities()->Of(unheld))
    return Denied();
  return {};
}

// A set priority would not fall with its owner's fair share, so a user's becomes a nice value.
void LowerByNice(Cluster& cluster, const Job& before, Job& after) {
  if (before.request->priority || !after.request->priority) return;
  JobRequest request = *after.request;
  const double sum =
      cluster.accountant().priorities()->Sum(after, before.request->partitions.front());
  const double lower = std::max(0.0, std::floor(sum) - *request.priority);
  if (request.nice + lower > kMostNice) return;
  request.nice = static_cast<int32_t>(request.nice + lower);
  request.priority.reset();
  after.request = Share(std::move(request));
}

// Holds the changed job to all that a new one is held to.
Status Readmit(Cluster& cluster, const Caller& caller, const UpdateJobs& update,
               const Target& target, Job& job) {
  const Job& before = *target.job;
  if (IsRefusedByOrigin(job)) {
    return job.request->partitions.empty() ? Fail("Invalid partition name specified") : Status();
  }
  if (update.partitions || update.account || update.qos ||
      job.request->resources != before.request->resources) {
    RETURN_IF_ERROR(Admit(cluster, caller, job));
    return CheckSubmitLimits(cluster, job,
                             target.tasks.empty() ? JobCount(job) : target.tasks.size(), &before);
  }
  if (update.wckey) {
    JobRequest request = *job.request;
    RETURN_IF_ERROR(ChooseWckey(cluster, job.owner.user, request));
    job.request = Share(std::move(request));
  }
  if (job.state != JobState::kPending || job.time_limit == before.time_limit) return {};
  RETURN_IF_ERROR(CheckMinTime(job));
  return CheckDenyOnLimit(cluster, job);
}

// Under a limit on accruing jobs, a job that starts again or comes from elsewhere waits its turn.
std::optional<Time> NewAccrueTime(Cluster& cluster, const UpdateJobs& update, const Job& before,
                                  const Job& after) {
  const bool moved =
      after.association != before.association || after.request->qos != before.request->qos;
  if (!moved && !update.reset_accrue_time) return std::nullopt;
  if (cluster.accountant().priorities()->IsAccrualLimited(after)) return Time();
  return update.reset_accrue_time ? std::optional(cluster.now()) : std::nullopt;
}

// `job` has been updated already, within what the caller may do.
void UpdateForSiblings(Cluster& cluster, const Caller& caller, const UpdateJobs& update,
                       const Job& job, FederatedJobChanged change) {
  if (const auto earlier = cluster.state().jobs.Find(change.id)->submitted) {
    AsSubmitted submitted = **earlier;
    SetRequest(update, submitted.request);
    submitted.request.nice = job.request->nice;
    submitted.request.priority = job.request->priority;
    if (update.time_limit || update.time_limit_change || update.end_time)
      submitted.request.time_limit = job.time_limit;
    // What root submitted for a user does not open root's partitions to that user.
    if (caller.owner.uid == job.owner.uid && submitted.caller.owner.uid != job.owner.uid)
      submitted.caller = caller;
    change.submitted = Share(std::move(submitted));
  }
  if (change.part || change.submitted) cluster.Emit(std::move(change));
}

Status Update(Cluster& cluster, const RequestContext& context, const UpdateJobs& update,
              const Target& target) {
  const Job& before = *target.job;
  const bool is_operator = RoleOf(cluster, context.caller) >= Role::kOperator;
  if (update.array_throttle && !IsArray(before))
    return Fail("Invalid job array specification: the job is no array");
  if (HasEnded(before.state) && !before.requeue_when_stopped)
    return Fail(ErrorCode::kJobFinished, "Job has already finished");

  Job job = before;
  JobRequest request = *before.request;
  const bool only_pending = SetRequest(update, request);
  if (only_pending && before.state != JobState::kPending && !before.requeue_when_stopped) {
    return Fail(ErrorCode::kJobFinished, "Job is no longer pending execution");
  }
  // Whoever chooses these can write any of the owner's files.
  if ((update.work_dir || update.input || update.output || update.error) &&
      context.caller.owner.uid != before.owner.uid &&
      !RunsCluster(cluster.config(), context.caller))
    return Denied("only its owner may change a job's files");
  if (update.work_dir && !update.work_dir->starts_with('/'))
    return Fail("WorkDir must be an absolute path");
  ASSIGN_OR_RETURN(job.time_limit, NewTimeLimit(update, before));
  if (update.time_limit || job.time_limit != before.time_limit) request.time_limit = job.time_limit;
  RETURN_IF_ERROR(CheckLimits(request));
  job.request = Share(std::move(request));
  job.exempt = ExemptionsAfter(update, is_operator, before, job);
  if (update.priority == 0 && !IsAdminHold(job.hold))
    job.hold = is_operator ? Hold::kAdmin : Hold::kUser;
  if (update.priority.value_or(0) != 0) job.hold = Hold::kNone;
  if (!is_operator) RETURN_IF_ERROR(CheckPrivileges(cluster, before, job));
  if (!is_operator) LowerByNice(cluster, before, job);
  RETURN_IF_ERROR(Readmit(cluster, context.caller, update, target, job));
  // A coordinator can't charge another's job to an account that is not theirs.
  if (!MayManage(cluster, context.caller, job)) return InvalidUser();
  ASSIGN_OR_RETURN(const auto part, UpdatedPart(cluster, before, update));

  JobChanged change{.request = job.request,
                    .requested = job.requested,
                    .hold = job.hold,
                    .time_limit = job.time_limit,
                    .admin_comment = update.admin_comment,
                    .association = job.association,
                    .accrue_time = NewAccrueTime(cluster, update, before, job)};
  change.exempt = job.exempt;
  if (job.time_limit > before.time_limit) change.warned = false;
  if (update.dependencies) {
    if (!target.tasks.empty()) job.array.tasks = target.tasks;
    ASSIGN_OR_RETURN(change.dependencies,
                     ResolveDependencies(cluster, job, *update.dependencies, context.past));
  }
  change.id = target.Isolate(cluster)->id;
  change.throttle = update.array_throttle;
  const JobId id = change.id;
  cluster.Emit(std::move(change));
  UpdateForSiblings(cluster, context.caller, update, job, {id, part});
  // The record with the array's id holds the throttle that counts.
  if (update.array_throttle && !IsGuest(job) &&
      cluster.FindJob(job.array.id)->array.throttle != *update.array_throttle) {
    cluster.Emit(JobChanged{.id = job.array.id, .throttle = update.array_throttle});
  }
  ReviewDependencies(cluster, id);
  return {};
}

}  // namespace

Result<JobOutcomes> Decide(Cluster& cluster, const RequestContext& context,
                           const UpdateJobs& request) {
  RETURN_IF_ERROR(CheckLength("the comment", request.admin_comment.value_or(""), kMaxTextBytes));
  return ChangeEach(cluster, context, request.filter, InvalidUser(), [&](const Target& target) {
    return Update(cluster, context, request, target);
  });
}

}  // namespace drover
