#include "gateway/job_fields.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/common/help.h"
#include "cli/submit/option_values.h"

namespace drover {
namespace {

using Field = const GivenField&;
using Asked = JobRequest;
using Wants = ResourceRequest;
using Changed = UpdateJobs;

template <auto From, auto To>
void CopyAsked(const DescribedJob& job, UpdateJobs& update) {
  update.*To = job.request.*From;
}

template <auto From, auto To>
void CopyWanted(const DescribedJob& job, UpdateJobs& update) {
  update.*To = job.request.resources.*From;
}

const std::string& TextOfField(const DescribedJob& job, std::string_view name) {
  return FindField(job.fields, name)->text;
}

void ChangeNodeCount(const DescribedJob& job, UpdateJobs& update) {
  const ResourceRequest& resources = job.request.resources;
  if (resources.min_nodes != 0) update.min_nodes = resources.min_nodes;
  if (resources.max_nodes != 0) update.max_nodes = resources.max_nodes;
}

// For what the submission or the update takes from DescribedJob::fields itself.
Status LeaveForLater(DescribedJob& /*job*/, Field /*field*/) { return {}; }
void ChangeLater(const DescribedJob& /*job*/, UpdateJobs& /*update*/) {}

Status ReadBeginTime(DescribedJob& job, Field field) {
  ASSIGN_OR_RETURN(job.request.begin, ParseTimeField(field.text));
  return {};
}

Status ReadDeadline(DescribedJob& job, Field field) {
  ASSIGN_OR_RETURN(job.request.resources.deadline, ParseTimeField(field.text));
  return {};
}

template <uint32_t ResourceRequest::* kMember>
Status ReadNodeBound(DescribedJob& job, Field field) {
  if (FindField(job.fields, "nodes") != nullptr) return Fail("nodes is given too");
  ResourceRequest& resources = job.request.resources;
  ASSIGN_OR_RETURN(resources.*kMember, ParseCount(field.text));
  if (resources.max_nodes != 0 && resources.min_nodes > resources.max_nodes)
    return Fail("minimum_nodes is more than maximum_nodes");
  return {};
}

// To sbatch, a list with a slash is the name of a file to read.
template <std::string ResourceRequest::* kMember>
Status ReadHosts(DescribedJob& job, Field field) {
  if (field.text.find('/') != std::string::npos) return Fail("no node's name has a slash");
  job.request.resources.*kMember = field.text;
  return {};
}

Status ReadFolder(DescribedJob& job, Field field) {
  if (!field.text.starts_with('/')) return Fail("it must be an absolute path");
  job.request.work_dir = field.text;
  return {};
}

template <auto kMember>
Status ReadTruth(DescribedJob& job, Field field) {
  job.request.*kMember = field.flag();
  return {};
}

Status ReadKillOnNodeFail(DescribedJob& job, Field field) {
  job.request.no_kill = !field.flag();
  return {};
}

// What follows "gres/gpu:" or "gres/gpu=".
Result<std::string> GpuPartOf(std::string text) {
  std::ranges::replace(text, '=', ':');
  for (const std::string_view prefix : {"gres/gpu:", "gres:gpu:", "gpu:"}) {
    if (text.starts_with(prefix) && text.find(',') == std::string::npos)
      return text.substr(prefix.size());
  }
  return Fail("only gres/gpu can be given here, as in gres/gpu:2");
}

Status ReadGpuFigure(DescribedJob& job, Field field) {
  if (field.text.empty()) return {};
  ASSIGN_OR_RETURN(const std::string value, GpuPartOf(field.text));
  return GiveOption(job,
                    field.name == "cpus_per_tres"     ? "cpus-per-gpu"
                    : field.name == "memory_per_tres" ? "mem-per-gpu"
                    : field.name == "tres_per_job"    ? "gpus"
                                                      : "gpus-per-socket",
                    value);
}

Status ReadNodeTres(DescribedJob& job, Field field) {
  std::string list = field.text;
  std::ranges::replace(list, '=', ':');
  return list.empty() ? Status() : GiveOption(job, "gres", list);
}

Status ReadJobFlags(DescribedJob& job, Field field) {
  for (const std::string& flag : SplitList(ToUpper(field.text))) {
    if (flag == "KILL_INVALID_DEPENDENCY" || flag == "NO_KILL_INVALID_DEPENDENCY") {
      job.request.kill_on_invalid_dependency = flag.starts_with('K');
    } else if (flag == "SPREAD_JOB" || flag == "PREFER_MINIMUM_NODE_COUNT") {
      RETURN_IF_ERROR(GiveOption(job, flag == "SPREAD_JOB" ? "spread-job" : "use-min-nodes", {}));
    } else if (flag == "GRES_BINDING_ENFORCED" || flag == "GRES_BINDING_DISABLED") {
      RETURN_IF_ERROR(GiveOption(
          job, "gres-flags", flag.ends_with("ENFORCED") ? "enforce-binding" : "disable-binding"));
    } else {
      return Fail("{} is unknown or not supported", Quoted(flag));
    }
  }
  return {};
}

Status ReadWarning(DescribedJob& job, Field field) {
  const GivenField* signal = FindField(job.fields, "kill_warning_signal");
  if (field.text.empty()) return {};
  if (signal == nullptr || signal->text.empty()) return Fail("it needs kill_warning_signal");
  if (signal != &field) return {};
  const GivenField* delay = FindField(job.fields, "kill_warning_delay");
  const GivenField* flags = FindField(job.fields, "kill_warning_flags");
  const bool shell = flags != nullptr && !flags->text.empty();
  if (shell && !EqualsIgnoreCase(flags->text, "BATCH_JOB"))
    return Fail("of kill_warning_flags, only BATCH_JOB is supported");
  return GiveOption(job, "signal",
                    fmt::format("{}{}@{}", shell ? "B:" : "", field.text,
                                delay != nullptr ? delay->text.c_str() : "60"));
}

Status ReadMailTypes(DescribedJob& job, Field field) {
  std::vector<std::string> types = SplitList(ToUpper(field.text));
  for (std::string& type : types) {
    if (type == "INVALID_DEPENDENCY") type = "INVALID_DEPEND";
    if (type == "TIME=100%") type = "TIME_LIMIT";
    if (type.starts_with("TIME=") && type.ends_with('%'))
      type = fmt::format("TIME_LIMIT_{}", type.substr(5, type.size() - 6));
  }
  return types.empty() ? Status() : GiveOption(job, "mail-type", Join(types, ","));
}

Status ReadPriority(DescribedJob& job, Field field) {
  return field.text == kInfiniteAmount ? Status() : GiveOption(job, "priority", field.text);
}

Status ReadSharing(DescribedJob& job, Field field) {
  if (field.text.empty()) return {};
  return GiveOption(job, "exclusive", EqualsIgnoreCase(field.text, "none") ? "" : field.text);
}

Status ReadSwitchWait(DescribedJob& job, Field field) {
  ASSIGN_OR_RETURN(const uint32_t seconds, ParseUint32(field.text));
  job.request.resources.switch_wait = std::chrono::seconds(seconds);
  return {};
}

using enum FieldType;

constexpr auto kJobFields = std::to_array<JobField>({
    {{"account"}, "account", CopyAsked<&Asked::account, &Changed::account>},
    {{"account_gather_frequency"}, "acctg-freq"},
    {{"admin_comment", kText, "Only in an update, and only by an administrator"},
     "",
     [](const DescribedJob& job, UpdateJobs& update) {
       update.admin_comment = TextOfField(job, "admin_comment");
     }},
    {{"argv", kList, "The script's name, and then its arguments"}, "", nullptr, LeaveForLater},
    {{"array", kText, "As for sbatch --array"}, "", nullptr, LeaveForLater},
    {{"begin_time", kTime, "Seconds since 1970, or as for sbatch --begin"},
     "",
     CopyAsked<&Asked::begin, &Changed::begin>,
     ReadBeginTime},
    {{"cluster_constraint"},
     "cluster-constraint",
     [](const DescribedJob& job, UpdateJobs& update) {
       update.cluster_constraint = ToLower(job.cluster_constraint);
     }},
    {{"clusters", kText, "Of this cluster's federation"},
     "clusters",
     [](const DescribedJob& job, UpdateJobs& update) {
       update.clusters.emplace().items = SplitList(ToLower(job.clusters));
     }},
    {{"comment"}, "comment", CopyAsked<&Asked::comment, &Changed::comment>},
    {{"constraints"}, "constraint", CopyWanted<&Wants::constraint, &Changed::constraint>},
    {{"contiguous", kBool}, "contiguous", CopyWanted<&Wants::contiguous, &Changed::contiguous>},
    {{"cpus_per_task", kInteger},
     "cpus-per-task",
     CopyWanted<&Wants::cpus_per_task, &Changed::cpus_per_task>},
    {{"cpus_per_tres", kText, "As in gres/gpu:4"}, "", nullptr, ReadGpuFigure},
    {{"current_working_directory", kText, "An absolute path. A submission needs it"},
     "",
     CopyAsked<&Asked::work_dir, &Changed::work_dir>,
     ReadFolder},
    {{"deadline", kTime, "Seconds since 1970, or as for sbatch --deadline"},
     "",
     CopyWanted<&Wants::deadline, &Changed::deadline>,
     ReadDeadline},
    {{"dependency"}, "dependency", ChangeLater},
    {{"distribution"}, "distribution"},
    {{"end_time", kTime, "Only in an update"}, "", ChangeLater},
    {{"environment", kList, "NAME=VALUE. Without it, the job gets the user's login environment"},
     "",
     nullptr,
     LeaveForLater},
    {{"excluded_nodes", kList},
     "",
     CopyWanted<&Wants::excluded_nodes, &Changed::excluded_nodes>,
     ReadHosts<&Wants::excluded_nodes>},
    {{"flags", kList,
      "KILL_INVALID_DEPENDENCY, NO_KILL_INVALID_DEPENDENCY, SPREAD_JOB, PREFER_MINIMUM_NODE_COUNT, "
      "GRES_BINDING_ENFORCED or GRES_BINDING_DISABLED"},
     "",
     nullptr,
     ReadJobFlags},
    {{"group_id", kText, "Only the token's own"}, "", nullptr, LeaveForLater},
    {{"hold", kBool, "In an update, false releases the job"}, "hold", ChangeLater},
    {{"job_id", kText, "Only in an update, and as in its path"}, "", ChangeLater},
    {{"kill_on_node_fail", kBool}, "", nullptr, ReadKillOnNodeFail},
    {{"kill_warning_delay", kAmount, "Seconds before the time limit"}, "", nullptr, ReadWarning},
    {{"kill_warning_flags", kList, "BATCH_JOB"}, "", nullptr, ReadWarning},
    {{"kill_warning_signal"}, "", nullptr, ReadWarning},
    {{"licenses"},
     "licenses",
     [](const DescribedJob& job, UpdateJobs& update) {
       update.licenses.emplace().items = job.request.resources.licenses;
     }},
    {{"mail_type", kList}, "", CopyAsked<&Asked::mail_types, &Changed::mail_types>, ReadMailTypes},
    {{"mail_user"}, "mail-user", CopyAsked<&Asked::mail_user, &Changed::mail_user>},
    {{"maximum_nodes", kInteger}, "", ChangeNodeCount, ReadNodeBound<&Wants::max_nodes>},
    {{"memory_per_cpu", kAmount, "MiB"},
     "mem-per-cpu",
     CopyWanted<&Wants::memory_per_cpu_mib, &Changed::memory_per_cpu_mib>},
    {{"memory_per_node", kAmount, "MiB"},
     "mem",
     CopyWanted<&Wants::memory_per_node_mib, &Changed::memory_per_node_mib>},
    {{"memory_per_tres", kText, "MiB, as in gres/gpu:1024"}, "", nullptr, ReadGpuFigure},
    {{"minimum_cpus", kInteger, "The job gets as many tasks as have this many CPUs"},
     "",
     ChangeLater,
     LeaveForLater},
    {{"minimum_cpus_per_node", kInteger},
     "mincpus",
     CopyWanted<&Wants::min_cpus_per_node, &Changed::min_cpus_per_node>},
    {{"minimum_nodes", kInteger}, "", ChangeNodeCount, ReadNodeBound<&Wants::min_nodes>},
    {{"name"}, "job-name", CopyAsked<&Asked::name, &Changed::name>},
    {{"nice", kInteger}, "nice", CopyAsked<&Asked::nice, &Changed::nice>},
    {{"nodes", kText, "A count, or MIN-MAX"}, "nodes", ChangeNodeCount},
    {{"ntasks_per_tres", kInteger}, "ntasks-per-gpu"},
    {{"oom_kill_step", kInteger}, "oom-kill-step"},
    {{"open_mode", kList, "APPEND or TRUNCATE"}, "open-mode"},
    {{"overcommit", kBool}, "overcommit"},
    {{"partition"},
     "partition",
     [](const DescribedJob& job, UpdateJobs& update) {
       update.partitions = TextOfField(job, "partition");
     }},
    {{"prefer"},
     "prefer",
     CopyWanted<&Wants::preferred_constraint, &Changed::preferred_constraint>},
    {{"priority", kAmount, "Infinite leaves it to the scheduler, and so releases a job"},
     "",
     CopyAsked<&Asked::priority, &Changed::priority>,
     ReadPriority},
    {{"qos"}, "qos", CopyAsked<&Asked::qos, &Changed::qos>},
    {{"reboot", kBool}, "reboot"},
    {{"requeue", kBool},
     "",
     CopyAsked<&Asked::requeue, &Changed::requeue>,
     ReadTruth<&Asked::requeue>},
    {{"required_nodes", kList},
     "",
     CopyWanted<&Wants::required_nodes, &Changed::required_nodes>,
     ReadHosts<&Wants::required_nodes>},
    {{"required_switches", kAmount}, "switches"},
    {{"reservation"},
     "reservation",
     [](const DescribedJob& job,
        UpdateJobs& update) { update.reservations = TextOfField(job, "reservation"); }},
    {{"script", kText, "Its #SBATCH lines have no effect"}, "", nullptr, LeaveForLater},
    {{"segment_size", kAmount}, "segment"},
    {{"shared", kList, "none, oversubscribe or user"},
     "",
     CopyWanted<&Wants::sharing, &Changed::sharing>,
     ReadSharing},
    {{"sockets_per_node", kInteger}, "sockets-per-node"},
    {{"standard_error"}, "error", CopyAsked<&Asked::error, &Changed::error>},
    {{"standard_input"}, "input", CopyAsked<&Asked::input, &Changed::input>},
    {{"standard_output"}, "output", CopyAsked<&Asked::output, &Changed::output>},
    {{"tasks", kInteger}, "ntasks", CopyWanted<&Wants::tasks, &Changed::tasks>},
    {{"tasks_per_core", kInteger}, "ntasks-per-core"},
    {{"tasks_per_node", kInteger},
     "ntasks-per-node",
     CopyWanted<&Wants::tasks_per_node, &Changed::tasks_per_node>},
    {{"tasks_per_socket", kInteger}, "ntasks-per-socket"},
    {{"temporary_disk_per_node", kInteger, "MiB"},
     "tmp",
     CopyWanted<&Wants::tmp_disk_mib, &Changed::tmp_disk_mib>},
    {{"threads_per_core", kInteger}, "threads-per-core"},
    {{"time_limit", kAmount, "Minutes"},
     "time",
     CopyAsked<&Asked::time_limit, &Changed::time_limit>},
    {{"time_minimum", kAmount, "Minutes"},
     "time-min",
     CopyWanted<&Wants::min_time, &Changed::min_time>},
    {{"tres_bind"}, "tres-bind"},
    {{"tres_per_job", kText, "As in gres/gpu:2"}, "", nullptr, ReadGpuFigure},
    {{"tres_per_node", kText, "As in gres/gpu:a100:2"},
     "",
     [](const DescribedJob& job, UpdateJobs& update) {
       update.gres_per_node.emplace().items = job.gres.value_or(std::vector<Gres>());
     },
     ReadNodeTres},
    {{"tres_per_socket", kText, "As in gres/gpu:1"}, "", nullptr, ReadGpuFigure},
    {{"tres_per_task", kText, "As in cpu=4,gres/gpu=1"}, "tres-per-task"},
    {{"user_id", kText, "Only the token's own"}, "", nullptr, LeaveForLater},
    {{"wait_all_nodes", kBool}, "", nullptr, ReadTruth<&Asked::wait_all_nodes>},
    {{"wait_for_switch", kInteger, "Seconds"}, "", nullptr, ReadSwitchWait},
    {{"wckey"}, "wckey", CopyAsked<&Asked::wckey, &Changed::wckey>},
});

}  // namespace

std::span<const JobField> JobFieldTable() { return kJobFields; }

Status GiveOption(DescribedJob& job, std::string_view option, const std::string& value) {
  static const std::vector<Option<JobOptions>> table = JobOptionTable(Submitter::kForSbatch);
  const auto row = std::ranges::find(
      table, option, [](const Option<JobOptions>& one) { return ShownName(one.spec); });
  CHECK(row != table.end() && row->apply != nullptr);
  RETURN_IF_ERROR(row->apply(job, value));
  job.given.push_back({ShownName(row->spec), value, true});
  return {};
}

}  // namespace drover
