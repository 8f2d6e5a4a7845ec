#include "model/hook_variables.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "model/file_pattern.h"

namespace drover {
namespace {

// Those of a job's script that hooks have too.
constexpr auto kShared = std::to_array<std::string_view>(
    {"SLURM_CLUSTER_NAME", "SLURM_JOB_ACCOUNT", "SLURM_JOB_QOS", "SLURM_JOB_NODELIST",
     "SLURM_NODELIST", "SLURM_JOB_NUM_NODES", "SLURM_JOB_CPUS_PER_NODE", "SLURM_JOB_LICENSES",
     "SLURM_NTASKS", "SLURM_ARRAY_JOB_ID", "SLURM_ARRAY_TASK_ID", "SLURM_ARRAY_TASK_COUNT",
     "SLURM_ARRAY_TASK_MIN", "SLURM_ARRAY_TASK_MAX", "SLURM_ARRAY_TASK_STEP"});

std::string WaitStatus(ExitStatus exit) { return std::to_string(exit.code << 8 | exit.signal); }

}  // namespace

Environment HookVariables(const Job& job, std::string_view cluster_name,
                          std::string_view config_path) {
  Environment all;
  AddJobVariables(job, cluster_name, all);
  Environment variables;
  const auto set = [&](std::string_view name, std::string value) {
    if (!value.empty()) variables.emplace(name, std::move(value));
  };
  for (const std::string_view name : kShared) {
    if (const auto found = all.find(name); found != all.end()) set(name, found->second);
  }
  const JobRequest& request = *job.request;
  set("SLURM_JOB_ID", std::to_string(Number(job.id)));
  set("SLURM_JOBID", std::to_string(Number(job.id)));
  set("SLURM_CONF", std::string(config_path));
  set("SLURM_JOB_NAME", Printable(request.name));
  set("SLURM_JOB_COMMENT", Printable(request.comment));
  set("SLURM_JOB_CONSTRAINTS", Printable(request.resources.constraint));
  set("SLURM_WCKEY", Printable(request.wckey));
  set("SLURM_JOB_USER", job.owner.user);
  set("SLURM_JOB_GROUP", job.owner.group);
  set("SLURM_JOB_UID", std::to_string(job.owner.uid));
  set("SLURM_UID", std::to_string(job.owner.uid));
  set("SLURM_JOB_GID", std::to_string(job.owner.gid));
  set("SLURM_JOB_PARTITION", PartitionText(job));
  set("SLURM_JOB_RESERVATION", job.started.reservation);
  set("SLURM_JOB_RESTART_COUNT", std::to_string(job.attempt));
  set("SLURM_JOB_WORK_DIR", request.work_dir);
  if (request.kind == JobKind::kBatch) {
    BatchFiles files = BatchFilesOf(job);
    set("SLURM_JOB_STDIN", std::move(files.input));
    set("SLURM_JOB_STDOUT", std::move(files.output));
    set("SLURM_JOB_STDERR", std::move(files.error));
  }
  if (job.het.leader != JobId::kNone) {
    set("SLURM_HET_JOB_ID", std::to_string(Number(job.het.leader)));
    set("SLURM_HET_JOB_OFFSET", std::to_string(job.het.offset));
  }
  if (HasStarted(job)) {
    set("SLURM_JOB_START_TIME", std::to_string(UnixSeconds(job.start_time)));
    const Time end = HasEnded(job.state) ? job.end_time : LimitTime(job, job.start_time);
    if (IsSet(end)) set("SLURM_JOB_END_TIME", std::to_string(UnixSeconds(end)));
  }
  if (HasEnded(job.state)) {
    set("SLURM_JOB_EXIT_CODE", WaitStatus(job.exit));
    set("SLURM_JOB_EXIT_CODE2", ToString(job.exit));
    set("SLURM_JOB_DERIVED_EC", WaitStatus(job.derived_exit));
  }
  return variables;
}

}  // namespace drover
