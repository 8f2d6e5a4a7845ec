// scontrol show job, show step and completing.

#include <algorithm>
#include <iterator>
#include <utility>

#include "base/host_list.h"
#include "base/memory_size.h"
#include "cli/control/show.h"
#include "cli/control/shown_entry.h"
#include "cli/query/member_queues.h"
#include "cli/query/sibling_text.h"
#include "model/federated_job.h"
#include "model/file_pattern.h"
#include "model/licenses.h"
#include "model/mail.h"
#include "model/tres.h"
#include "views/gres_text.h"
#include "views/job_view.h"

namespace drover {
namespace {

struct Queue {
  JobRows jobs;
  std::vector<std::string> tracked_gres;
};

// Of all clusters that are shown.
Result<Queue> LoadQueue(Session& session, std::string_view call_name, JobFilter filter) {
  ASSIGN_OR_RETURN(ClusterInfo info, Ask(session, call_name, GetClusterInfo()));
  const bool named = !filter.jobs.empty();
  Members members(kScontrol, *session.client);
  const Status chosen = members.Choose(session.view, session.clusters, filter.jobs);
  const ListJobs request{std::move(filter), !session.all_partitions && !named,
                         session.all_partitions || named};
  Result<std::vector<MemberQueue>> queues =
      chosen.ok() ? FetchQueues(members, request, session.view.sibling) : chosen.error();
  if (!queues.ok()) return Fail("{}: {}", call_name, queues.error().message);
  Queue all{std::move(queues->front().jobs), std::move(info.tracked_gres)};
  for (MemberQueue& queue : std::span(*queues).subspan(1)) {
    std::ranges::move(queue.jobs.rows, std::back_inserter(all.jobs.rows));
    if (queue.client == nullptr) continue;
    ASSIGN_OR_RETURN(const ClusterInfo other, queue.client->Call(GetClusterInfo()));
    for (const std::string& name : other.tracked_gres) {
      if (std::ranges::count(all.tracked_gres, name) == 0) all.tracked_gres.push_back(name);
    }
  }
  return all;
}

std::string CountOrStar(uint32_t count) { return count == 0 ? "*" : std::to_string(count); }

void AddIdentity(const JobRow& row, bool details, ShownEntry& entry) {
  const Job& job = *row.job;
  const JobRequest& request = *job.request;
  std::string array;
  if (IsArray(job)) {
    const uint32_t throttle = job.array.throttle;
    array = fmt::format("ArrayJobId={} ArrayTaskId={} ", job.array.id,
                        TaskListText(job.array.tasks, job.array.single ? 0 : throttle));
    if (throttle != 0) array += fmt::format("ArrayTaskThrottle={} ", throttle);
  }
  const std::string het =
      job.het.leader == JobId::kNone
          ? ""
          : fmt::format("HetJobId={} HetJobOffset={} ", job.het.leader, job.het.offset);
  entry.AddLine("JobId={} {}{}JobName={}", job.id, array, het, request.name);
  entry.AddIfSet("HetJobIdSet", HetIdSet(job));
  entry.AddLine("UserId={}({}) GroupId={}({}) MCS_label=N/A", job.owner.user, job.owner.uid,
                job.owner.group, job.owner.gid);
  entry.AddLine("Priority={} Nice={} Account={} QOS={}{}", row.priority, request.nice,
                OrNull(request.account), OrNull(request.qos),
                request.wckey.empty() ? "" : " WCKey=" + request.wckey);
  entry.AddLine("JobState={} Reason={} Dependency={}", StateName(ShownState(job)),
                ReasonName(row.reason), OrNull(FormatDependencies(job.dependencies)));
  const bool held_for_exit = ShownState(job) == JobState::kSpecialExit && job.earlier_run;
  entry.AddLine("Requeue={:d} Restarts={} BatchFlag={:d} Reboot={:d} ExitCode={}",
                request.requeue.value_or(false), job.attempt, request.kind == JobKind::kBatch,
                request.reboot, ToString(held_for_exit ? (*job.earlier_run)->exit : job.exit));
  if (details) entry.AddLine("DerivedExitCode={}", ToString(job.derived_exit));
}

void AddTimes(const JobRow& row, Time now, ShownEntry& entry) {
  const Job& job = *row.job;
  const ResourceRequest& wanted = job.request->resources;
  const Time start = ShownStartTime(row, now);
  const Duration before_suspension = job.state == JobState::kSuspended
                                         ? RunTime(job, now)
                                         : job.suspend_time - job.start_time - job.suspended_for;
  entry.AddLine("RunTime={} TimeLimit={} TimeMin={}", FormatLongDuration(TimeUsed(job, now)),
                FormatLongDuration(job.time_limit),
                wanted.min_time ? FormatLongDuration(*wanted.min_time) : "N/A");
  entry.AddLine("SubmitTime={} EligibleTime={}", TimeOr(job.submit_time, "Unknown"),
                TimeOr(ShownEligibleTime(row), "Unknown"));
  entry.AddLine("AccrueTime={}", TimeOr(ShownAccrueTime(job), "Unknown"));
  entry.AddLine("StartTime={} EndTime={} Deadline={}", TimeOr(start, "Unknown"),
                TimeOr(ShownEndTime(row, now), "Unknown"), TimeOr(wanted.deadline, "N/A"));
  if (IsSet(row.preemptable_from) || IsSet(job.preemption.chosen)) {
    entry.AddLine("PreemptEligibleTime={} PreemptTime={}", TimeOr(row.preemptable_from, "None"),
                  TimeOr(job.preemption.chosen, "None"));
  }
  entry.AddLine("SuspendTime={} SecsPreSuspend={} LastSchedEval={} Scheduler={}",
                TimeOr(job.suspend_time, "None"),
                std::max<int64_t>(before_suspension / std::chrono::seconds(1), 0),
                TimeOr(job.state == JobState::kPending ? now : start, "Unknown"),
                job.started.backfilled ? "Backfill" : "Main");
}

std::string NodeCountText(const Job& job) {
  const ResourceRequest& wanted = job.request->resources;
  const uint32_t nodes = ShownNodeCount(job);
  if (HasStarted(job) || wanted.max_nodes == 0) return std::to_string(nodes);
  return fmt::format("{}-{}", nodes, std::max(nodes, wanted.max_nodes));
}

// Nodes that follow one another and are alike share a line.
void AddShares(const Job& job, ShownEntry& entry) {
  entry.AddLine("JOB_GRES={}", OrNull(FormatGresList(Allocated(job).gres)));
  const auto text_of = [](const NodeShare& share) {
    return fmt::format("CPU_IDs={} Mem={} GRES={}", RangesText(share.cpu_ids), share.memory_mib,
                       GrantsText(share.gres));
  };
  for (auto share = job.allocation.begin(); share != job.allocation.end();) {
    const std::string text = text_of(*share);
    std::vector<std::string> alike;
    for (; share != job.allocation.end() && text_of(*share) == text; ++share) {
      alike.push_back(share->node);
    }
    entry.AddLine("  Nodes={} {}", CompressHostList(alike), text);
  }
}

void AddResources(const JobRow& row, const Queue& queue, bool details, ShownEntry& entry) {
  const Job& job = *row.job;
  const ResourceRequest& wanted = job.request->resources;
  entry.AddLine("Partition={} AllocNode:Sid={}:0", PartitionText(job), job.submit_host);
  entry.AddLine("ReqNodeList={} ExcNodeList={}", OrNull(wanted.required_nodes),
                OrNull(wanted.excluded_nodes));
  entry.AddLine("NodeList={}{}", NodeList(job),
                row.planned_nodes.empty() ? "" : " SchedNodeList=" + row.planned_nodes);
  if (HasStarted(job)) entry.AddLine("BatchHost={}", job.allocation.front().node);
  if (PartOf(job) != nullptr) {
    entry.AddLine("FedOrigin={} FedViableSiblings={} FedActiveSiblings={}", OriginText(job),
                  SiblingsText(ViableSiblings(job)), SiblingsText(ActiveSiblings(job)));
  }
  entry.AddLine("NumNodes={} NumCPUs={} NumTasks={} CPUs/Task={} ReqB:S:C:T=0:0:{}:{}",
                NodeCountText(job), ShownCpus(job), ShownTasks(job),
                std::max(wanted.cpus_per_task, 1U), CountOrStar(wanted.cores_per_socket),
                CountOrStar(wanted.threads_per_core));
  entry.AddLine("ReqTRES={}", FormatTres(job.requested, queue.tracked_gres, TresOrder::kControl));
  entry.AddLine("AllocTRES={}",
                OrNull(FormatTres(Allocated(job), queue.tracked_gres, TresOrder::kControl)));
  entry.AddLine("Socks/Node={} NtasksPerN:B:S:C={}:0:{}:{} CoreSpec=*",
                CountOrStar(wanted.sockets_per_node), wanted.tasks_per_node,
                CountOrStar(wanted.tasks_per_socket), CountOrStar(wanted.tasks_per_core));
  if (details && HasStarted(job)) AddShares(job, entry);
  entry.AddLine("MinCPUsNode={} MinMemory{}={} MinTmpDiskNode={}", MinCpusPerNode(job),
                wanted.memory_per_cpu_mib ? "CPU" : "Node", FormatMemory(MinMemoryMib(job)),
                FormatMemory(wanted.tmp_disk_mib));
  entry.AddLine("Features={} DelayBoot=00:00:00", OrNull(wanted.constraint));
  entry.AddIfSet("ClusterFeatures", ClusterConstraintOf(job));
  entry.AddIfSet("Prefer", wanted.preferred_constraint);
  entry.AddIfSet("Reservation", ReservationText(job));
  entry.AddLine("OverSubscribe={} Contiguous={:d} Licenses={} Network=(null)", SharingText(row),
                wanted.contiguous, OrNull(FormatLicenses(wanted.licenses)));
}

void AddScript(const Job& job, ShownEntry& entry) {
  const JobRequest& request = *job.request;
  entry.AddLine("Command={}", OrNull(request.command));
  entry.AddLine("WorkDir={}", request.work_dir);
  if (!job.cron_times.empty()) entry.AddLine("CronJob=Yes CrontabSpec=\"{}\"", job.cron_times);
  entry.AddIfSet("AdminComment", job.admin_comment, " ");
  entry.AddIfSet("SystemComment", job.detail, " ");
  entry.AddIfSet("Comment", request.comment, " ");
  if (request.kind != JobKind::kBatch) return;
  const BatchFiles files = BatchFilesOf(job);
  entry.AddLine("StdErr={}", files.error);
  entry.AddLine("StdIn={}", files.input);
  entry.AddLine("StdOut={}", files.output);
}

void AddMail(const Job& job, ShownEntry& entry) {
  const JobRequest& request = *job.request;
  if (request.mail_types == 0) return;
  entry.AddLine("MailUser={} MailType={}",
                request.mail_user.empty() ? job.owner.user : request.mail_user,
                FormatMailTypes(request.mail_types));
}

void AddGres(const JobRequest& request, ShownEntry& entry) {
  const ResourceRequest& wanted = request.resources;
  if (wanted.max_switches != 0) {
    entry.AddLine("Switches={}@{}", wanted.max_switches,
                  FormatLongDuration(wanted.switch_wait.value_or(Duration())));
  }
  if (wanted.segment_nodes != 0) entry.AddLine("SegmentSize={}", wanted.segment_nodes);
  if (wanted.gres_binding != GresBinding::kDefault) {
    entry.AddLine("GresEnforceBind={}",
                  wanted.gres_binding == GresBinding::kEnforce ? "Yes" : "No");
  }
  entry.AddIfSet("CpusPerTres", PerGpuText(wanted.cpus_per_gpu));
  entry.AddIfSet("MemPerTres", PerGpuText(wanted.memory_per_gpu_mib.value_or(0)));
  entry.AddIfSet("TresBind", TresBindText(request));
  entry.AddIfSet("TresPerJob", GresRequestText({wanted.gpus_per_job}));
  entry.AddIfSet("TresPerNode", GresRequestText(wanted.gres_per_node));
  entry.AddIfSet("TresPerSocket", GresRequestText({wanted.gpus_per_socket}));
  entry.AddIfSet("TresPerTask", GresRequestText({wanted.gpus_per_task}));
  if (wanted.tasks_per_gpu != 0) entry.AddLine("NtasksPerTRES={}", wanted.tasks_per_gpu);
}

void ShowJob(const Session& session, const Queue& queue, const JobRow& row) {
  ShownEntry entry;
  AddIdentity(row, session.details, entry);
  AddTimes(row, queue.jobs.now, entry);
  AddResources(row, queue, session.details, entry);
  AddScript(*row.job, entry);
  AddGres(*row.job->request, entry);
  AddMail(*row.job, entry);
  entry.AddLine("");
  entry.Show(session.one_line);
}

std::string StepTres(const Job& job, const Step& step,
                     const std::vector<std::string>& tracked_gres) {
  Tres total{.nodes = static_cast<uint32_t>(step.nodes.size()), .cpus = CpuCount(step)};
  for (const StepNode& part : step.nodes) {
    // A step that reserves no memory may use all of the job's.
    const NodeShare* share = FindShare(job, part.node);
    total.memory_mib +=
        part.memory_mib == 0 && share != nullptr ? share->memory_mib : part.memory_mib;
    for (const GresGrant& grant : part.gres) total.gres.push_back(grant.gres);
  }
  std::vector<std::string> items =
      SplitList(FormatTres(total, tracked_gres, TresOrder::kAccounting));
  std::erase_if(items, [](const std::string& item) { return item.starts_with("billing="); });
  return OrNull(Join(items, ","));
}

void ShowStep(const Session& session, const Queue& queue, const Job& job, const Step& step) {
  ShownEntry entry;
  entry.AddLine("StepId={} UserId={} StartTime={} TimeLimit={}", StepDisplayId(job, step),
                job.owner.uid, TimeOr(step.start_time, "Unknown"),
                FormatLongDuration(step.time_limit));
  entry.AddLine("State={} Partition={} NodeList={}", StateName(step.state), job.partition,
                NodeList(step));
  entry.AddLine("Nodes={} CPUs={} Tasks={} Name={} Network=(null)", step.nodes.size(),
                CpuCount(step), TaskCount(step), step.name);
  entry.AddLine("TRES={}", StepTres(job, step, queue.tracked_gres));
  entry.AddLine("ResvPorts=(null)");
  if (step.id == StepId::kBatch) {
    entry.AddLine("CPUFreqReq=Default");
    entry.AddLine("SrunHost:Pid=(null):0");
  } else {
    entry.AddLine("CPUFreqReq=Default Dist={}", DistributionName(job, step));
    entry.AddLine("SrunHost:Pid={}:0", OrNull(step.submit_host));
  }
  entry.AddIfSet("TresPerStep", StepTotalText(step));
  entry.AddIfSet("TresPerNode", StepGresText(step));
  entry.Show(session.one_line);
}

}  // namespace

Status ShowJobs(Session& session, const std::string& name) {
  JobFilter filter;
  if (!name.empty()) {
    Result<JobRef> ref = ParseJobRef(name);
    if (!ref.ok()) return Fail("scontrol_print_job error: Invalid job id specified");
    ref->step.reset();
    filter.jobs = {*ref};
  }
  ASSIGN_OR_RETURN(const Queue queue, LoadQueue(session, "slurm_load_jobs error", filter));
  std::vector<JobRow> rows = queue.jobs.rows;
  if (rows.empty() && !name.empty()) return NotFound(session, "Job " + name);
  if (rows.empty() && !session.quiet) Print("No jobs in the system\n");
  // Of one array, Slurm shows the record with the array's id and then the others, newest first.
  if (!name.empty() && IsArray(*rows[0].job))
    std::reverse(rows.begin() + (rows[0].job->id == rows[0].job->array.id ? 1 : 0), rows.end());
  for (const JobRow& row : rows) ShowJob(session, queue, row);
  return {};
}

Status ShowSteps(Session& session, const std::string& name) {
  constexpr std::string_view kCallName = "slurm_get_job_steps error";
  JobFilter filter{.states = {JobState::kRunning, JobState::kSuspended, JobState::kCompleting,
                              JobState::kStopped, JobState::kConfiguring}};
  std::optional<StepId> wanted;
  if (!name.empty()) {
    Result<JobRef> ref = ParseJobRef(name);
    if (!ref.ok()) return Fail("{}: Invalid job id specified", kCallName);
    wanted = std::exchange(ref->step, std::nullopt);
    filter.jobs = {*ref};
  }
  ASSIGN_OR_RETURN(const Queue queue, LoadQueue(session, kCallName, filter));
  bool found = false;
  for (const JobRow& row : queue.jobs.rows) {
    for (const Shared<Step>& step : row.job->steps) {
      if (IsHidden(step->id) || wanted.value_or(step->id) != step->id) continue;
      ShowStep(session, queue, *row.job, *step);
      found = true;
    }
  }
  if (found) return {};
  if (!name.empty())
    return NotFound(session, fmt::format("Job step {}{}", name, wanted ? "" : "."));
  if (!session.quiet) Print("No job steps in the system\n");
  return {};
}

Status ShowCompletingJobs(Session& session, Words /*words*/) {
  ASSIGN_OR_RETURN(const Queue queue, LoadQueue(session, "slurm_load_jobs error",
                                                {.states = {JobState::kCompleting}}));
  for (const JobRow& row : queue.jobs.rows) {
    const Job& job = *row.job;
    Print(fmt::format("JobId={} EndTime={} CompletingTime={} Nodes(COMPLETING)={} \n", job.id,
                      TimeOr(job.end_time, "Unknown"),
                      FormatLongDuration(std::max(Duration(), queue.jobs.now - job.end_time)),
                      ShownNodeList(job)));
  }
  return {};
}

}  // namespace drover
