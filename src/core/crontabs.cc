#include "core/crontabs.h"

#include <algorithm>

#include "base/text.h"
#include "core/lifecycle.h"
#include "core/limit_checks.h"
#include "core/permissions.h"
#include "core/request_limits.h"
#include "core/submit_job.h"
#include "model/cron_times.h"
#include "model/limits.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

Status CheckEnabled(const Cluster& cluster) {
  if (cluster.config().scheduling->cron.enabled) return {};
  return Fail("scrontab is disabled on this cluster: slurm.conf lacks ScronParameters=enable");
}

Shared<Crontab> TableOf(const Cluster& cluster, uint32_t uid) {
  const auto found = cluster.state().crontabs.find(uid);
  return found != cluster.state().crontabs.end() ? found->second : Share(Crontab{uid});
}

std::vector<Shared<Job>> JobsOf(const Cluster& cluster, const Crontab& table) {
  std::vector<Shared<Job>> jobs;
  for (const CronEntry& entry : table.entries) {
    if (Shared<Job> job = cluster.FindJob(entry.job)) jobs.push_back(std::move(job));
  }
  return jobs;
}

Status CheckTable(const SetCrontab& request) {
  RETURN_IF_ERROR(CheckLength("the crontab", request.text, kMaxCrontabBytes));
  if (request.entries.size() > kMaxCronEntries)
    return Fail("a crontab may have up to {} entries", kMaxCronEntries);
  const size_t lines = Split(request.text, '\n').size();
  uint32_t last = 0;
  for (const CronSubmission& entry : request.entries) {
    if (entry.first_line <= last || entry.last_line < entry.first_line || entry.last_line > lines)
      return Fail("the crontab's entries do not match its lines");
    last = entry.last_line;
  }
  return {};
}

Status CheckCanRecur(const SubmitJob& submission) {
  const JobRequest& request = submission.request;
  const bool waits_for_job = std::ranges::any_of(
      submission.dependencies.items,
      [](const Dependency& dependency) { return dependency.kind != Dependency::Kind::kSingleton; });
  for (const auto& [given, what] : {std::pair(!submission.array_tasks.empty(), "be an array"),
                                    {!submission.components.empty(), "be heterogeneous"},
                                    {IsSet(request.begin), "have a --begin time"},
                                    {IsSet(request.resources.deadline), "have a --deadline"},
                                    {waits_for_job, "have a dependency other than singleton"},
                                    {submission.test_only, "be --test-only"},
                                    {submission.run_as.has_value(), "have --uid or --gid"},
                                    {request.kind != JobKind::kBatch, "be interactive"}}) {
    if (given) return Fail("a job that recurs cannot {}", what);
  }
  return {};
}

Result<Job> MakeCronJob(Cluster& cluster, const RequestContext& context,
                        const CronSubmission& entry, const std::vector<Shared<Job>>& old_jobs) {
  RETURN_IF_ERROR(CheckLength("the times", entry.times, kMaxNameBytes));
  ASSIGN_OR_RETURN(const CronTimes times, CronTimes::Parse(entry.times));
  RETURN_IF_ERROR(CheckLimits(entry.submission));
  RETURN_IF_ERROR(CheckCanRecur(entry.submission));
  SubmitJob submission = entry.submission;
  submission.request.begin = times.After(cluster.now());
  // An entry that is installed again must not overlap with its own run that is under way.
  for (const Shared<Job>& old : old_jobs) {
    if (!HasStarted(*old) || old->request->command != submission.request.command) continue;
    submission.dependencies.any = false;
    submission.dependencies.items.push_back({.kind = Dependency::Kind::kAfterAny, .job = old->id});
  }
  Reason obstacle = Reason::kNone;
  ASSIGN_OR_RETURN(Job job, MakeJob(cluster, context, submission, 0, obstacle));
  job.cron_times = entry.times;
  return job;
}

// One that runs goes on to its end.
void StopRecurring(Cluster& cluster, const Job& job) {
  if (job.state == JobState::kPending || job.state == JobState::kRequeued) {
    EndJob(cluster, {.id = job.id,
                     .state = JobState::kCancelled,
                     .cause = StopCause::kCancelled,
                     .detail = "its crontab was replaced or removed"});
  } else if (job.requeue_when_stopped) {
    EndJob(cluster, {job.id, job.state, StopCause::kJobEnded, job.reason, job.exit,
                     job.cancelled_by, job.detail});
  }
}

}  // namespace

Result<Done> Decide(Cluster& cluster, const RequestContext& context, const SetCrontab& request) {
  if (EarlierAnswer(cluster, context) != nullptr) return Done();
  RETURN_IF_ERROR(CheckEnabled(cluster));
  if (request.user && !RunsCluster(cluster.config(), context.caller))
    return Denied("only root and SlurmUser may change another user's crontab");
  RETURN_IF_ERROR(CheckTable(request));
  // The jobs are held to their owner's rights, whoever installs them.
  const Caller& owner = request.user ? *request.user : context.caller;
  const RequestContext as_owner{
      owner,       context.request_id, context.past, context.store_content, context.make_secret,
      context.site};
  const std::vector<Shared<Job>> old_jobs = JobsOf(cluster, *TableOf(cluster, owner.owner.uid));
  std::vector<Job> jobs;
  jobs.reserve(request.entries.size());
  for (const CronSubmission& entry : request.entries) {
    Result<Job> job = MakeCronJob(cluster, as_owner, entry, old_jobs);
    if (!job.ok())
      return Fail(job.error().code, "line {}: {}", entry.last_line, job.error().message);
    jobs.push_back(*std::move(job));
  }
  std::vector<Shared<Job>> leaving = old_jobs;
  std::erase_if(leaving, [](const Shared<Job>& job) { return HasStarted(*job); });
  RETURN_IF_ERROR(CheckSubmitLimits(cluster, jobs, leaving));
  if (jobs.size() > leaving.size())
    RETURN_IF_ERROR(CheckRoomFor(cluster, jobs.size() - leaving.size()));

  Crontab table{owner.owner.uid, request.text};
  for (size_t i = 0; i < jobs.size(); ++i) {
    const CronSubmission& entry = request.entries[i];
    jobs[i].id = cluster.NextJobId();
    table.entries.push_back({jobs[i].id, entry.first_line, entry.last_line});
    JobRecord record{std::move(jobs[i]), Share(context.store_content(entry.submission))};
    record.usage_secret = context.make_secret();
    record.output_secret = context.make_secret();
    cluster.Emit(JobSubmitted{Share(std::move(record))});
  }
  cluster.Emit(CrontabChanged{Share(table)});
  cluster.Emit(Answered{context.request_id, context.caller.owner.uid});
  for (const Shared<Job>& old : old_jobs) StopRecurring(cluster, *old);
  for (const CronEntry& entry : table.entries) ReviewDependencies(cluster, entry.job);
  return Done();
}

Result<Script> Answer(const Cluster& cluster, const Caller& caller, const GetCrontab& request) {
  RETURN_IF_ERROR(CheckEnabled(cluster));
  if (request.uid != caller.owner.uid && RoleOf(cluster, caller) < Role::kOperator)
    return Denied("only an operator may list another user's crontab");
  return Script{TableOf(cluster, request.uid)->text};
}

bool IsInCrontab(const Cluster& cluster, const Job& job) {
  return !job.cron_times.empty() &&
         std::ranges::count(TableOf(cluster, job.owner.uid)->entries, job.id, &CronEntry::job) != 0;
}

void DisableCronEntry(Cluster& cluster, const Job& job) {
  Crontab table = *TableOf(cluster, job.owner.uid);
  const auto entry = std::ranges::find(table.entries, job.id, &CronEntry::job);
  std::vector<std::string> lines = Split(table.text, '\n');
  // A variable among them may serve other entries too.
  for (uint32_t number = entry->first_line; number <= entry->last_line; ++number) {
    std::string& line = lines.at(number - 1);
    if (number == entry->last_line || Trim(line).starts_with("#SCRON"))
      line.insert(0, "#DISABLED: ");
  }
  table.text = Join(lines, "\n");
  table.entries.erase(entry);
  cluster.Emit(CrontabChanged{Share(std::move(table))});
}

Status CheckCronCancel(const Cluster& cluster, const Job& job, const ControlJobs& request) {
  if (request.cron || !cluster.config().scheduling->cron.explicit_scancel ||
      !IsInCrontab(cluster, job))
    return {};
  return Fail("Cannot cancel scrontab jobs without --cron flag");
}

}  // namespace drover
