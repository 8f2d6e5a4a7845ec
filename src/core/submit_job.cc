#include "core/submit_job.h"

#include <algorithm>

#include "core/accountant.h"
#include "core/decide.h"
#include "core/federated_requests.h"
#include "core/het_fit.h"
#include "core/limit_checks.h"
#include "core/named_containers.h"
#include "core/permissions.h"
#include "core/priorities.h"
#include "core/request_limits.h"
#include "model/limits.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

Result<ArrayPart> MakeArray(const ClusterConfig& config, const SubmitJob& request, JobId id) {
  const IdSet& tasks = request.array_tasks;
  if (tasks.empty()) return ArrayPart();
  if (tasks.back() >= config.max_array_size || tasks.back() > kMaxArrayTaskId) {
    return Fail(
        "Invalid job array specification: task numbers must be below MaxArraySize, which is {}",
        config.max_array_size);
  }
  const auto count = static_cast<uint32_t>(tasks.size());
  if (count > config.scheduling->max_array_tasks) {
    return Fail("Invalid job array specification: it has {} tasks, and max_array_tasks is {}",
                count, config.scheduling->max_array_tasks);
  }
  uint32_t stride = 1;
  if (const std::vector<IdSet::Range> ranges = tasks.ranges();
      count > 1 && ranges.size() == count) {
    stride = ranges[1].first - tasks.front();
    for (size_t i = 0; i < count && stride != 1; ++i) {
      if (ranges[i].first != tasks.front() + i * stride) stride = 1;
    }
  }
  return ArrayPart{id,    tasks,         false,        request.array_throttle,
                   count, tasks.front(), tasks.back(), stride};
}

Status CheckPrivileges(const Cluster& cluster, const RequestContext& context,
                       const std::optional<Owner>& other, const JobRequest& request) {
  const Caller& caller = context.caller;
  if (other && caller.owner.uid != 0 &&
      (other->uid != caller.owner.uid || other->gid != caller.owner.gid)) {
    return Denied("only root may submit a job as another user or group");
  }
  if (context.site.priority || RoleOf(cluster, caller) >= Role::kOperator) return {};
  if (request.nice < 0)
    return Fail(ErrorCode::kDenied,
                "Invalid --nice value: only an administrator may raise a job's priority");
  if (request.priority.value_or(0) != 0) return Denied("only an administrator may set --priority");
  return {};
}

Status CheckDeadline(const JobRequest& request, Time now) {
  const Time deadline = request.resources.deadline;
  if (!IsSet(deadline)) return {};
  if (deadline < now)
    return Fail(
        "Requested time limit is invalid (missing or exceeds some limit): the deadline has passed");
  if (deadline < request.begin) return Fail("Incompatible begin and deadline time specification");
  return {};
}

Result<Submitted> Forecast(Cluster& cluster, const Job& job) {
  RETURN_IF_ERROR(CheckCouldStart(cluster, job));
  auto forecast = cluster.scheduler().Forecast(job);
  if (!forecast) return Fail("Requested node configuration is not available");
  Job placed = job;
  placed.allocation = std::move(forecast->second.shares);
  return Submitted{job.id, forecast->first, Allocated(placed).cpus, NodeList(placed),
                   forecast->second.partition};
}

// Components are placed each by itself, so this is the earliest that all could start.
Result<Submitted> Forecast(Cluster& cluster, const std::vector<Job>& jobs) {
  ASSIGN_OR_RETURN(Submitted whole, Forecast(cluster, jobs.front()));
  for (size_t i = 1; i < jobs.size(); ++i) {
    ASSIGN_OR_RETURN(const Submitted part, Forecast(cluster, jobs[i]));
    whole.start_time = std::max(whole.start_time, part.start_time);
    whole.cpus += part.cpus;
    whole.nodes.append(1, ',').append(part.nodes);
  }
  return whole;
}

// Each component counts as a job, against the limits that it has in common with the others.
Status CheckAllSubmitLimits(Cluster& cluster, const std::vector<Job>& jobs) {
  for (const Job& job : jobs) {
    uint64_t count = 0;
    for (const Job& other : jobs) {
      if (other.association == job.association || other.request->qos == job.request->qos)
        count += JobCount(other);
    }
    RETURN_IF_ERROR(CheckSubmitLimits(cluster, job, count));
  }
  return {};
}

}  // namespace

Result<Job> MakeJob(Cluster& cluster, const RequestContext& context, const SubmitJob& request,
                    uint32_t offset, Reason& obstacle) {
  JobRequest asked = offset == 0 ? request.request : request.components[offset - 1];
  RETURN_IF_ERROR(CheckPrivileges(cluster, context, request.run_as, asked));
  RETURN_IF_ERROR(CheckDeadline(asked, cluster.now()));
  const bool hold = request.hold || asked.priority == 0;
  if (asked.priority == 0) asked.priority.reset();
  const bool as_another = request.run_as && context.caller.owner.uid == 0;
  PreferContainerNodes(cluster, (as_another ? *request.run_as : context.caller.owner).uid, asked);
  const auto size = static_cast<uint32_t>(request.components.size()) + 1;
  const JobId first = cluster.NextJobId(size);
  Job job{.id = JobId{Number(first) + offset},
          .owner = as_another ? *request.run_as : context.caller.owner,
          .submit_host = context.caller.host,
          .request = Share(std::move(asked)),
          .hold = hold ? Hold::kUser : Hold::kNone,
          .submit_time = cluster.now()};
  job.admin_comment = context.site.admin_comment.value_or("").substr(0, kMaxTextBytes);
  if (size > 1) job.het = {first, offset, size};
  ASSIGN_OR_RETURN(job.array, MakeArray(cluster.config(), request, job.id));
  ASSIGN_OR_RETURN(obstacle, AdmitAtOrigin(cluster, context, request, job));
  ASSIGN_OR_RETURN(job.dependencies,
                   ResolveDependencies(cluster, job, request.dependencies, context.past));
  // For --test-only, Slurm answers as though the limit had been lowered.
  if (request.test_only && obstacle == Reason::kPartitionTimeLimit)
    job.time_limit = std::chrono::minutes(1);
  // History shows this until the job starts.
  job.started.priority =
      cluster.accountant().priorities()->In(job, job.request->partitions.front());
  return job;
}

Status CheckRoomFor(const Cluster& cluster, size_t more_jobs) {
  const uint32_t most = cluster.config().max_job_count;
  if (cluster.index().unfinished + more_jobs <= most) return {};
  return Fail("Resource temporarily unavailable: the queue holds MaxJobCount={} jobs", most);
}

Result<Submitted> Decide(Cluster& cluster, const RequestContext& context,
                         const SubmitJob& request) {
  if (const Shared<Answered> earlier = EarlierAnswer(cluster, context))
    return Submitted{.id = earlier->job};
  RETURN_IF_ERROR(CheckLimits(request));
  if (const uint32_t most = cluster.config().scheduling->max_script_bytes;
      request.script.size() > most) {
    return Fail(
        "Pathname of a file, directory or other parameter too long: the script has {} bytes, and "
        "max_script_size is {}",
        request.script.size(), most);
  }
  Reason obstacle = Reason::kNone;
  std::vector<Job> jobs;
  for (uint32_t offset = 0; offset <= request.components.size(); ++offset) {
    Reason own = Reason::kNone;
    ASSIGN_OR_RETURN(Job job, MakeJob(cluster, context, request, offset, own));
    jobs.push_back(std::move(job));
    if (obstacle == Reason::kNone) obstacle = own;
  }
  RETURN_IF_ERROR(CheckTogether(cluster, jobs, request.test_only));
  if (!IsRefusedByOrigin(jobs.front())) RETURN_IF_ERROR(CheckAllSubmitLimits(cluster, jobs));
  if (request.test_only) return Forecast(cluster, jobs);
  RETURN_IF_ERROR(CheckRoomFor(cluster, jobs.size()));

  const JobId id = jobs.front().id;
  const bool is_batch = request.request.kind == JobKind::kBatch;
  const Shared<BatchContent> content =
      Share(is_batch ? context.store_content(request) : BatchContent());
  for (Job& job : jobs) {
    JobRecord record{std::move(job), content};
    record.submitted = KeptForSiblings(context, request, record.job);
    record.usage_secret = context.make_secret();
    if (is_batch) record.output_secret = context.make_secret();
    cluster.Emit(JobSubmitted{Share(std::move(record))});
  }
  cluster.Emit(Answered{context.request_id, context.caller.owner.uid, id});
  for (size_t i = 0; i < jobs.size(); ++i) ReviewDependencies(cluster, JobId{Number(id) + i});
  return Submitted{.id = id, .obstacle = obstacle};
}

}  // namespace drover
