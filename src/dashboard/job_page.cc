#include <algorithm>

#include "base/text.h"
#include "dashboard/pages.h"
#include "model/file_pattern.h"
#include "views/job_view.h"

namespace drover::dashboard {
namespace {

Result<JobRef> NamedJob(const Viewer& viewer) {
  const std::string& name = viewer.visit.captures.at("job");
  Result<JobRef> ref = ParseJobRef(name);
  if (ref.ok() && !ref->step && !ref->component && ref->tasks.size() <= 1) return ref;
  return Fail(ErrorCode::kUsage, "{} is neither a job's id nor one task of an array", Quoted(name));
}

// An id may select the tasks of an array or the components of a job, and is also that of one.
bool IsMeant(const JobRef& ref, const Job& job) { return !ref.tasks.empty() || job.id == ref.id; }

Result<Shared<JobRow>> FetchJob(const Viewer& viewer, const JobRef& ref) {
  std::optional<JobRow> found;
  const Status listed = viewer.controller().Stream(ListJobs{{.jobs = {ref}}}, [&](JobRows& part) {
    for (JobRow& row : part.rows) {
      if (IsMeant(ref, *row.job)) found = std::move(row);
    }
  });
  if (found) return Share(*std::move(found));
  if (!listed.ok() && listed.error().code != ErrorCode::kNoSuchJob) return listed.error();
  ASSIGN_OR_RETURN(Job past, FindPastJob(viewer, ref));
  past.steps.clear();
  const Reason reason = past.reason;
  return Share(JobRow{Share(std::move(past)), reason});
}

void PutJobTimes(PageData& data, const JobRow& row) {
  const Job& job = *row.job;
  const Time now = WallClockNow();
  const bool has_start = HasStarted(job) || job.state == JobState::kPending;
  data.Put("submitted", job.submit_time).Put("limit", job.time_limit);
  data.Put("start", has_start ? ShownStartTime(row, now) : Time());
  data.Put("end", ShownEndTime(row, now)).Put("asOf", now);
  data.Put("elapsed", HasStarted(job) ? RunTime(job, now) : Duration());
}

void PutJobResources(PageData& data, const JobRow& row) {
  const Job& job = *row.job;
  const Tres tres = HasStarted(job) ? Allocated(job) : job.requested;
  data.Put("nodeCount", tres.nodes).Put("cpus", tres.cpus).Put("memory", tres.memory_mib);
  data.Put("gres", FormatGresList(tres.gres));
  data.Put("nodes", HasStarted(job) ? NodeList(job) : row.planned_nodes);
  data.Put("firstNode", HasStarted(job) ? job.allocation.front().node : "");
}

// The controller gives the key for usage to just those who may change the job.
bool MayChange(const Viewer& viewer, const Job& job) {
  if (HasEnded(job.state)) return false;
  return job.owner.uid == viewer.uid() || viewer.sign_in.caller.is_operator ||
         viewer.controller().Call(GetStepAccess{{job.id}}).ok();
}

}  // namespace

JobRef RefOf(const Job& job) {
  return IsArray(job) ? JobRef{job.array.id, job.array.tasks} : JobRef{job.id};
}

Result<Job> FindPastJob(const Viewer& viewer, const JobRef& ref) {
  std::optional<Job> job;
  const ListHistory request{{.filter = {.jobs = {ref}}, .with_steps = true},
                            viewer.sign_in.cluster.cluster_name};
  RETURN_IF_ERROR(viewer.controller().Stream(request, [&](HistoryRows& part) {
    for (HistoryRow& row : part.rows) {
      if (!IsMeant(ref, row.job)) continue;
      if (job) row.job.steps.insert(row.job.steps.end(), job->steps.begin(), job->steps.end());
      job = std::move(row.job);
    }
  }));
  if (!job) return Fail(ErrorCode::kNoSuchJob, "there is no job {}", ToString(ref));
  return *std::move(job);
}

Result<Shared<JobRow>> FindShownJob(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const JobRef ref, NamedJob(viewer));
  return viewer.commons.jobs.Get(viewer.OwnKey(ToString(ref)), Duration(800),
                                 [&](const auto&) { return FetchJob(viewer, ref); });
}

Result<std::string> JobData(const Viewer& viewer) {
  ASSIGN_OR_RETURN(const Shared<JobRow> row, FindShownJob(viewer));
  const Job& job = *row->job;
  const JobRequest& request = *job.request;
  const bool is_batch = request.kind == JobKind::kBatch;
  const BatchFiles files = is_batch ? BatchFilesOf(job) : BatchFiles();
  PageData data;
  data.Put("id", DisplayId(job)).Put("name", request.name).Put("comment", request.comment);
  data.Put("state", StateName(ShownState(job))).Put("reason", ReasonName(row->reason));
  data.Put("phase", NameOf(PhaseOf(job))).Put("started", HasStarted(job));
  data.Put("held", job.hold != Hold::kNone).Put("attempt", job.attempt);
  data.Put("exit", HasEnded(job.state) && HasStarted(job) ? ToString(job.exit) : "");
  data.Put("user", job.owner.user).Put("account", request.account).Put("qos", request.qos);
  data.Put("partition", PartitionText(job)).Put("priority", row->priority);
  data.Put("reservation", ReservationText(job));
  data.Put("dependencies", FormatDependencies(job.dependencies));
  data.Put("command", request.submit_line.empty() ? request.command : request.submit_line);
  data.Put("folder", request.work_dir).Put("output", files.output).Put("error", files.error);
  data.Put("isOwn", job.owner.uid == viewer.uid()).Put("mayChange", MayChange(viewer, job));
  PutJobTimes(data, *row);
  PutJobResources(data, *row);
  return data.Finish();
}

Result<std::string> ActOnJob(const Viewer& viewer) {
  using Action = ControlJobs::Action;
  const std::map<std::string_view, Action> actions = {
      {"cancel", Action::kCancel}, {"hold", Action::kHold}, {"release", Action::kRelease}};
  const auto action = actions.find(viewer.visit.captures.at("action"));
  if (action == actions.end())
    return Fail(ErrorCode::kNotFound, "a job's actions are cancel, hold and release");
  ASSIGN_OR_RETURN(const JobRef ref, NamedJob(viewer));
  ASSIGN_OR_RETURN(const Shared<JobRow> row, FetchJob(viewer, ref));
  ASSIGN_OR_RETURN(const JobOutcomes outcomes, viewer.controller().Call(ControlJobs{
                                                   action->second, {.jobs = {RefOf(*row->job)}}}));
  viewer.commons.jobs.Forget(viewer.OwnKey(ToString(ref)));
  if (!outcomes.failures.empty()) return outcomes.failures.front().error;
  return PageData().Finish();
}

}  // namespace drover::dashboard
