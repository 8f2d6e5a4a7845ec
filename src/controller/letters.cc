#include "controller/letters.h"

#include <algorithm>
#include <chrono>

#include "base/text.h"
#include "model/file_pattern.h"
#include "model/hook_variables.h"
#include "model/mail.h"
#include "model/tres.h"

namespace drover {
namespace {

constexpr Duration kMailLimit = std::chrono::seconds(120);

std::string_view EventName(uint32_t type) {
  switch (type) {
    case kMailBegin:
      return "Began";
    case kMailEnd:
      return "Ended";
    case kMailFail:
      return "Failed";
    case kMailRequeue:
      return "Requeued";
    case kMailTimeLimit:
      return "Reached time limit";
    case kMailTimeLimit90:
      return "Reached 90% of time limit";
    case kMailTimeLimit80:
      return "Reached 80% of time limit";
    case kMailTimeLimit50:
      return "Reached 50% of time limit";
    default:
      return "Invalid dependency";
  }
}

bool IsEnding(const Errand& errand) {
  return errand.mail_type == kMailEnd || errand.mail_type == kMailFail;
}

// This and the next return the end of the subject, and add its figures to `variables`.
std::string DescribeArray(const Errand& errand, Environment& variables) {
  if (!IsEnding(errand)) return "";
  const ArraySummary& array = *errand.array;
  std::string text;
  if (array.highest_signal != 0) {
    text = fmt::format(", Mixed, MaxSignal [{}]", array.highest_signal);
    variables["SLURM_JOB_TERM_SIGNAL_MAX"] = std::to_string(array.highest_signal);
  } else {
    const std::string_view state =
        array.all_failed ? "FAILED" : (array.any_failed ? "Mixed" : "COMPLETED");
    text = fmt::format(", {}, ExitCode [{}-{}]", state, array.least_code, array.highest_code);
    variables["SLURM_JOB_EXIT_CODE_MIN"] = std::to_string(array.least_code);
    variables["SLURM_JOB_EXIT_CODE_MAX"] = std::to_string(array.highest_code);
  }
  return array.any_requeued ? text + ", with requeued tasks" : text;
}

std::string DescribeJob(const Errand& errand, Environment& variables) {
  const Job& job = **errand.job;
  if (errand.mail_type == kMailInvalidDependency) return "";
  if (errand.mail_type == kMailBegin) {
    const std::string queued = FormatLongDuration(job.start_time - job.submit_time);
    // The second is how Slurm's manual spells it.
    variables["SLURM_JOB_QUEUED_TIME"] = variables["SLURM_JOB_QEUEUED_TIME"] = queued;
    return ", Queued time " + queued;
  }
  std::string text = ", Run time " + variables.at("SLURM_JOB_RUN_TIME");
  if (!IsEnding(errand)) return text;
  text += fmt::format(", {}", StateName(job.state));
  if (job.state == JobState::kOutOfMemory) return text;
  variables["SLURM_JOB_EXIT_CODE_MAX"] = std::to_string(job.exit.code);
  return text + fmt::format(", ExitCode {}", job.exit.code);
}

Result<std::string> Recipients(const Job& job, const std::string& domain) {
  const std::string& given =
      job.request->mail_user.empty() ? job.owner.user : job.request->mail_user;
  RETURN_IF_ERROR(CheckMailAddresses(given));
  std::vector<std::string> addresses = SplitList(given);
  for (std::string& address : addresses) {
    if (!domain.empty() && address.find('@') == std::string::npos) address += "@" + domain;
  }
  return Join(addresses, ",");
}

// An attempt that is to be run again is on record as what the job has become.
std::string_view RecordedState(const Job& job) {
  return StateName(job.state == JobState::kRequeued ? JobState::kPending : job.state);
}

std::string LimitText(const Job& job) {
  if (job.time_limit >= kUnlimited) return "UNLIMITED";
  return std::to_string(std::chrono::ceil<std::chrono::minutes>(job.time_limit).count());
}

std::string TimeText(Time time) { return IsSet(time) ? FormatTime(time) : "unknown"; }

}  // namespace

Result<Hook> MailOf(const Errand& errand, const ClusterConfig& config) {
  const Job& job = **errand.job;
  ASSIGN_OR_RETURN(std::string recipients, Recipients(job, config.hooks.mail_domain));
  Environment variables = HookVariables(job, config.node_settings.cluster_name, config.path);
  variables["SLURM_JOB_MAIL_TYPE"] = EventName(errand.mail_type);
  variables["SLURM_JOB_STATE"] = StateName(job.state);
  variables["SLURM_JOB_RUN_TIME"] = FormatLongDuration(RunTime(job, errand.time));
  std::string whose = fmt::format("Job_id={}", job.id);
  if (errand.array) {
    whose = fmt::format("Array Summary Job_id={0}_* ({0})", job.array.id);
    variables["SLURM_JOB_ID"] = variables["SLURM_JOBID"] = std::to_string(Number(job.array.id));
  } else if (IsArray(job)) {
    whose = fmt::format("Array Task Job_id={} ({})", DisplayId(job), job.id);
  } else if (job.het.leader != JobId::kNone) {
    whose = fmt::format("Job_id={}+{} ({})", job.het.leader, job.het.offset, job.id);
  }
  const std::string rest =
      errand.array ? DescribeArray(errand, variables) : DescribeJob(errand, variables);
  // A site's script may put any of these in a header.
  for (auto& [name, value] : variables) value = Printable(value);
  return Hook{
      .setting = "MailProg",
      .arguments = {"-s",
                    fmt::format("Slurm {} Name={} {}{}", whose, Printable(job.request->name),
                                EventName(errand.mail_type), rest),
                    std::move(recipients)},
      .environment = ToEntries(variables),
      .time_limit = kMailLimit};
}

std::string CompletionLine(const Job& job, const ClusterConfig& config) {
  const JobRequest& request = *job.request;
  const Tres allocated = Allocated(job);
  std::string line = fmt::format(
      "JobId={} UserId={}({}) GroupId={}({}) Name={} JobState={} Partition={} TimeLimit={} "
      "StartTime={} EndTime={} NodeList={} NodeCnt={} ProcCnt={} WorkDir={} ReservationName={} "
      "Tres={} Account={} QOS={} WcKey={} Cluster={} SubmitTime={} EligibleTime={} ",
      job.id, job.owner.user, job.owner.uid, job.owner.group, job.owner.gid, request.name,
      RecordedState(job), PartitionText(job), LimitText(job), TimeText(job.start_time),
      TimeText(job.end_time), HasStarted(job) ? NodeList(job) : "(null)", allocated.nodes,
      allocated.cpus, request.work_dir, job.started.reservation,
      FormatTres(job.requested, config.tracked_gres, TresOrder::kControl), request.account,
      request.qos, request.wckey, config.node_settings.cluster_name, TimeText(job.submit_time),
      TimeText(job.eligible_time));
  if (job.array.single)
    line += fmt::format("ArrayJobId={} ArrayTaskId={} ", job.array.id, job.array.tasks.front());
  if (job.het.leader != JobId::kNone)
    line += fmt::format("HetJobId={} HetJobOffset={} ", job.het.leader, job.het.offset);
  line += fmt::format("DerivedExitCode={} ExitCode={} ", ToString(job.derived_exit),
                      ToString(job.exit));
  return Printable(line) + '\n';
}

std::vector<std::string> CompletionVariables(const Job& job, const ClusterConfig& config) {
  const JobRequest& request = *job.request;
  const Tres allocated = Allocated(job);
  const auto seconds = [](Time time) { return std::to_string(UnixSeconds(time)); };
  const bool batch = request.kind == JobKind::kBatch;
  Environment variables = {
      {"JOBID", std::to_string(Number(job.id))},
      {"EXITCODE", ToString(job.exit)},
      {"DERIVED_EC", ToString(job.derived_exit)},
      {"ARRAYJOBID", std::to_string(Number(job.array.id))},
      {"ARRAYTASKID", job.array.single ? std::to_string(job.array.tasks.front()) : "4294967294"},
      {"UID", std::to_string(job.owner.uid)},
      {"GID", std::to_string(job.owner.gid)},
      {"USERNAME", job.owner.user},
      {"GROUPNAME", job.owner.group},
      {"START", seconds(job.start_time)},
      {"END", seconds(job.end_time)},
      {"SUBMIT", seconds(job.submit_time)},
      {"PROCS", std::to_string(allocated.cpus)},
      {"NODECNT", std::to_string(allocated.nodes)},
      {"NODES", NodeList(job)},
      {"BATCH", batch ? "yes" : "no"},
      {"CLUSTER", config.node_settings.cluster_name},
      {"CONSTRAINTS", request.resources.constraint},
      {"ACCOUNT", request.account},
      {"QOS", request.qos},
      {"JOBNAME", Printable(request.name)},
      {"JOBSTATE", std::string(RecordedState(job))},
      {"PARTITION", PartitionText(job)},
      {"DEPENDENCY", FormatDependencies(job.dependencies)},
      {"WORK_DIR", request.work_dir},
      {"RESERVATION", job.started.reservation},
      {"LIMIT", LimitText(job)},
      {"SLURM_CONF", config.path}};
  if (job.het.leader != JobId::kNone) {
    variables["HETJOBID"] = variables["PACKJOBID"] = std::to_string(Number(job.het.leader));
    variables["HETJOBOFFSET"] = variables["PACKJOBOFFSET"] = std::to_string(job.het.offset);
  }
  if (batch) {
    const BatchFiles files = BatchFilesOf(job);
    variables.insert({{"STDIN", files.input}, {"STDOUT", files.output}, {"STDERR", files.error}});
  }
  return ToEntries(variables);
}

}  // namespace drover
