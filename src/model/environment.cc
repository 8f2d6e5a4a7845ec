#include "model/environment.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "base/text.h"
#include "model/licenses.h"
#include "model/mpi_variables.h"

namespace drover {
namespace {

// Each stands for every variable whose name starts so. What users set to configure the commands,
// such as SLURM_CONF and SLURM_TIME_FORMAT, is not among them.
constexpr auto kAllocationPrefixes = std::to_array<std::string_view>({
    "SLURMD_NODENAME",
    "SLURM_ACCTG_FREQ",
    "SLURM_ARBITRARY_NODELIST",
    "SLURM_ARRAY_",
    "SLURM_CLUSTER_NAME",
    "SLURM_CPUS_",
    "SLURM_CPU_BIND",
    "SLURM_DISTRIBUTION",
    "SLURM_DIST_PLANESIZE",
    "SLURM_EXPORT_ENV",
    "SLURM_GET_USER_ENV",
    "SLURM_GPUS",
    "SLURM_GPU_BIND",
    "SLURM_GTIDS",
    "SLURM_JOBID",
    "SLURM_JOB_",
    "SLURM_LAUNCH_NODE_IPADDR",
    "SLURM_LOCALID",
    "SLURM_MEM_PER_",
    "SLURM_NNODES",
    "SLURM_NODEID",
    "SLURM_NODELIST",
    "SLURM_NODE_ALIASES",
    "SLURM_NPROCS",
    "SLURM_NTASKS",
    "SLURM_OOM_KILL_STEP",
    "SLURM_OPEN_MODE",
    "SLURM_OVERCOMMIT",
    "SLURM_PRIO_PROCESS",
    "SLURM_PROCID",
    "SLURM_PTY_",
    "SLURM_RESTART_COUNT",
    "SLURM_SCRIPT_CONTEXT",
    "SLURM_SHARDS_ON_NODE",
    "SLURM_SRUN_COMM_",
    "SLURM_STEPID",
    "SLURM_STEP_",
    "SLURM_SUBMIT_",
    "SLURM_TASKS_PER_NODE",
    "SLURM_TASK_PID",
    "SLURM_THREADS_PER_CORE",
    "SLURM_TOPOLOGY_ADDR",
    "SLURM_TRES_BIND",
    "SLURM_TRES_PER_TASK",
    "SLURM_UMASK",
    "SLURM_WORKING_CLUSTER",
});

constexpr std::string_view kGroupMark = "_HET_GROUP_";
// Slurm still sets each under its older name too.
constexpr std::string_view kOldGroupMark = "_PACK_GROUP_";

// These name the GPUs of the enclosing job if Slurm's own variables say that it has any.
constexpr auto kDeviceLists = std::to_array<std::string_view>(
    {"CUDA_VISIBLE_DEVICES", "GPU_DEVICE_ORDINAL", "ROCR_VISIBLE_DEVICES", "ZE_AFFINITY_MASK",
     "CUDA_MPS_ACTIVE_THREAD_PERCENTAGE"});

void SetIfGiven(Environment& environment, const char* name, const std::string& text) {
  if (!text.empty()) environment[name] = text;
}

void SetIfGiven(Environment& environment, const char* name, uint64_t number) {
  if (number != 0) environment[name] = std::to_string(number);
}

void SetMemory(Environment& environment, const char* name, std::optional<uint64_t> mib) {
  if (mib.value_or(0) != 0) environment[name] = std::to_string(mib.value_or(0));
}

// As --gpus takes it: 2, or a100:2.
std::string GpuText(const Gres& gpus) {
  if (gpus.count == 0) return "";
  return fmt::format("{}{}{}", gpus.type, gpus.type.empty() ? "" : ":", gpus.count);
}

std::string DistributionName(Distribution::Kind kind) {
  switch (kind) {
    case Distribution::Kind::kBlock:
      return "block";
    case Distribution::Kind::kCyclic:
      return "cyclic";
    case Distribution::Kind::kPlane:
      return "plane";
    case Distribution::Kind::kArbitrary:
      return "arbitrary";
    case Distribution::Kind::kDefault:
      break;
  }
  return "";
}

// Empty unless the variable is a component's.
std::string_view PlainName(std::string_view name, std::string_view group_mark = kGroupMark) {
  const size_t mark = name.rfind(group_mark);
  return name.starts_with("SLURM_") && mark != std::string_view::npos ? name.substr(0, mark) : "";
}

void AddIdentity(const Job& job, Environment& environment) {
  const JobRequest& request = *job.request;
  const JobId id = job.het.leader != JobId::kNone ? job.het.leader : job.id;
  environment["SLURM_JOB_ID"] = environment["SLURM_JOBID"] = std::to_string(Number(id));
  environment["SLURM_JOB_NAME"] = request.name;
  environment["SLURM_JOB_PARTITION"] = job.partition;
  environment["SLURM_JOB_USER"] = job.owner.user;
  environment["SLURM_JOB_UID"] = std::to_string(job.owner.uid);
  environment["SLURM_JOB_GID"] = std::to_string(job.owner.gid);
  environment["SLURM_SUBMIT_DIR"] = request.submit_dir;
  environment["SLURM_SUBMIT_HOST"] = job.submit_host;
  SetIfGiven(environment, "SLURM_JOB_ACCOUNT", request.account);
  SetIfGiven(environment, "SLURM_JOB_QOS", request.qos);
  SetIfGiven(environment, "SLURM_JOB_RESERVATION", job.started.reservation);
  SetIfGiven(environment, "SLURM_JOB_LICENSES", FormatLicenses(request.resources.licenses));
  SetIfGiven(environment, "SLURM_RESTART_COUNT", job.attempt);
  // Slurm gives a job without a limit one year.
  const Duration limit = job.time_limit == kUnlimited ? std::chrono::days(365) : job.time_limit;
  environment["SLURM_JOB_START_TIME"] = std::to_string(UnixSeconds(job.start_time));
  environment["SLURM_JOB_END_TIME"] =
      std::to_string(UnixSeconds(job.start_time + job.suspended_for + limit));
}

void AddArrayPart(const ArrayPart& array, Environment& environment) {
  if (array.id == JobId::kNone || array.tasks.empty()) return;
  environment["SLURM_ARRAY_JOB_ID"] = std::to_string(Number(array.id));
  environment["SLURM_ARRAY_TASK_ID"] = std::to_string(array.tasks.front());
  environment["SLURM_ARRAY_TASK_COUNT"] = std::to_string(array.count);
  environment["SLURM_ARRAY_TASK_MIN"] = std::to_string(array.min);
  environment["SLURM_ARRAY_TASK_MAX"] = std::to_string(array.max);
  environment["SLURM_ARRAY_TASK_STEP"] = std::to_string(std::max(array.stride, 1U));
}

void AddAllocation(const Job& job, Environment& environment) {
  std::vector<uint32_t> cpus;
  std::vector<uint32_t> tasks;
  uint64_t all_tasks = 0;
  for (const NodeShare& share : job.allocation) {
    cpus.push_back(share.cpus);
    tasks.push_back(share.tasks);
    all_tasks += share.tasks;
  }
  environment["SLURM_JOB_NODELIST"] = environment["SLURM_NODELIST"] = NodeList(job);
  environment["SLURM_JOB_NUM_NODES"] = environment["SLURM_NNODES"] =
      std::to_string(job.allocation.size());
  environment["SLURM_JOB_CPUS_PER_NODE"] = FormatRepeatedCounts(cpus);
  environment["SLURM_TASKS_PER_NODE"] = FormatRepeatedCounts(tasks);

  // Programs take a missing SLURM_NTASKS to mean that nobody asked for tasks.
  const ResourceRequest& asked = job.request->resources;
  if (asked.tasks != 0 || asked.tasks_per_node != 0 || asked.tasks_per_gpu != 0) {
    environment["SLURM_NTASKS"] = environment["SLURM_NPROCS"] =
        std::to_string(asked.tasks != 0 ? asked.tasks : all_tasks);
  }
}

void AddRequest(const JobRequest& request, Environment& environment) {
  const ResourceRequest& asked = request.resources;
  SetIfGiven(environment, "SLURM_NTASKS_PER_NODE", asked.tasks_per_node);
  SetIfGiven(environment, "SLURM_NTASKS_PER_SOCKET", asked.tasks_per_socket);
  SetIfGiven(environment, "SLURM_NTASKS_PER_CORE", asked.tasks_per_core);
  SetIfGiven(environment, "SLURM_NTASKS_PER_GPU", asked.tasks_per_gpu);
  SetIfGiven(environment, "SLURM_THREADS_PER_CORE", asked.threads_per_core);
  SetIfGiven(environment, "SLURM_CPUS_PER_TASK", asked.cpus_per_task);
  SetIfGiven(environment, "SLURM_CPUS_PER_GPU", asked.cpus_per_gpu);
  SetIfGiven(environment, "SLURM_OVERCOMMIT", asked.overcommit ? 1 : 0);
  SetMemory(environment, "SLURM_MEM_PER_NODE", asked.memory_per_node_mib);
  SetMemory(environment, "SLURM_MEM_PER_CPU", asked.memory_per_cpu_mib);
  SetMemory(environment, "SLURM_MEM_PER_GPU", asked.memory_per_gpu_mib);
  SetIfGiven(environment, "SLURM_GPUS", GpuText(asked.gpus_per_job));
  SetIfGiven(environment, "SLURM_GPUS_PER_TASK", GpuText(asked.gpus_per_task));
  SetIfGiven(environment, "SLURM_GPUS_PER_SOCKET", GpuText(asked.gpus_per_socket));
  SetIfGiven(environment, "SLURM_JOB_SEGMENT_SIZE", asked.segment_nodes);
  if (request.oom_kills_step) {
    environment["SLURM_OOM_KILL_STEP"] = *request.oom_kills_step ? "1" : "0";
  }
  // The submitter passes on the option as it was written, which may say more.
  if (const std::string method = DistributionName(request.distribution.kind);
      !method.empty() && !environment["SLURM_DISTRIBUTION"].starts_with(method)) {
    environment["SLURM_DISTRIBUTION"] = method;
  }
  SetIfGiven(environment, "SLURM_DIST_PLANESIZE", request.distribution.plane_size);

  std::vector<std::string> per_task;
  if (asked.cpus_per_task != 0) per_task.push_back(fmt::format("cpu={}", asked.cpus_per_task));
  if (const Gres& gpus = asked.gpus_per_task; gpus.count != 0) {
    per_task.push_back(
        fmt::format("gres/gpu{}{}={}", gpus.type.empty() ? "" : ":", gpus.type, gpus.count));
  }
  SetIfGiven(environment, "SLURM_TRES_PER_TASK", Join(per_task, ","));
}

// Has mpirun and mpiexec start their daemons as a step that holds nothing and sees everything.
void AddLauncherSettings(Environment& environment) {
  constexpr std::string_view kFlag = "--external-launcher";
  environment.try_emplace("OMPI_MCA_plm_slurm_args", kFlag);
  environment.try_emplace("PRTE_MCA_plm_slurm_args", kFlag);
  for (const auto& [launcher, arguments] :
       {std::pair{"HYDRA_BOOTSTRAP", "HYDRA_LAUNCHER_EXTRA_ARGS"},
        {"I_MPI_HYDRA_BOOTSTRAP", "I_MPI_HYDRA_BOOTSTRAP_EXEC_EXTRA_ARGS"}}) {
    const bool uses_srun = environment.try_emplace(launcher, "slurm").first->second == "slurm";
    const auto entry = environment.try_emplace(arguments, kFlag).first;
    // It would go to ssh, or whatever else the user chose.
    if (!uses_srun && entry->second == kFlag) environment.erase(entry);
  }
}

}  // namespace

Environment ParseEnvironment(const std::vector<std::string>& entries) {
  Environment environment;
  for (const std::string& entry : entries) {
    const size_t equals = entry.find('=');
    if (equals == 0 || equals == std::string::npos) continue;
    environment.insert_or_assign(entry.substr(0, equals), entry.substr(equals + 1));
  }
  return environment;
}

std::vector<std::string> ToEntries(const Environment& environment) {
  std::vector<std::string> entries;
  entries.reserve(environment.size());
  for (const auto& [name, value] : environment) {
    entries.emplace_back(name).append(1, '=').append(value);
  }
  return entries;
}

void RemoveAllocationVariables(Environment& environment) {
  if (environment.contains("SLURM_JOB_GPUS") || environment.contains("SLURM_STEP_GPUS")) {
    for (const std::string_view name : kDeviceLists) environment.erase(std::string(name));
  }
  RemoveMpiVariables(environment);
  if (environment.erase("SLURM_HET_SIZE") != 0) {
    environment.erase("SLURM_PACK_SIZE");
    std::erase_if(environment, [](const auto& entry) {
      return !PlainName(entry.first).empty() || !PlainName(entry.first, kOldGroupMark).empty();
    });
  }
  for (const std::string_view prefix : kAllocationPrefixes) {
    auto entry = environment.lower_bound(prefix);
    while (entry != environment.end() && entry->first.starts_with(prefix)) {
      entry = environment.erase(entry);
    }
  }
}

void AddJobVariables(const Job& job, std::string_view cluster_name, Environment& environment) {
  environment["SLURM_CLUSTER_NAME"] = cluster_name;
  AddIdentity(job, environment);
  AddArrayPart(job.array, environment);
  AddAllocation(job, environment);
  AddRequest(*job.request, environment);
  AddLauncherSettings(environment);
}

void AddComponentVariables(const std::vector<Shared<Job>>& components, Environment& environment) {
  for (const Shared<Job>& job : components) {
    if (job->het.leader == JobId::kNone) return;
    Environment own;
    AddIdentity(*job, own);
    AddAllocation(*job, own);
    AddRequest(*job->request, own);
    own["SLURM_JOB_ID"] = own["SLURM_JOBID"] = std::to_string(Number(job->id));
    for (const char* same : {"SLURM_JOB_USER", "SLURM_JOB_UID", "SLURM_JOB_GID", "SLURM_SUBMIT_DIR",
                             "SLURM_SUBMIT_HOST", "SLURM_RESTART_COUNT"}) {
      own.erase(same);
    }
    AddAsComponent(own, job->het.offset, environment);
    environment["SLURM_HET_SIZE"] = environment["SLURM_PACK_SIZE"] = std::to_string(job->het.size);
  }
}

void AddAsComponent(const Environment& own, size_t offset, Environment& environment) {
  for (const auto& [name, value] : own) {
    std::string& entry = environment[fmt::format("{}{}{}", name, kGroupMark, offset)];
    // The submitter's spelling of an option may say more.
    if (name != "SLURM_DISTRIBUTION" || !entry.starts_with(value)) entry = value;
    environment[fmt::format("{}{}{}", name, kOldGroupMark, offset)] = entry;
  }
}

void SelectComponent(uint32_t offset, Environment& environment) {
  if (!environment.contains("SLURM_HET_SIZE")) return;
  const std::string suffix = fmt::format("{}{}", kGroupMark, offset);
  std::map<std::string, std::optional<std::string>> plain;
  for (const auto& [name, value] : environment) {
    const std::string_view stem = PlainName(name);
    if (stem.empty() || stem == "SLURM_JOB_ID" || stem == "SLURM_JOBID") continue;
    std::optional<std::string>& own = plain[std::string(stem)];
    if (name.ends_with(suffix)) own = value;
  }
  for (auto& [name, value] : plain) {
    if (value) {
      environment[name] = *std::move(value);
    } else {
      environment.erase(name);
    }
  }
}

std::string FormatRepeatedCounts(const std::vector<uint32_t>& counts) {
  std::string text;
  for (size_t first = 0; first < counts.size();) {
    size_t end = first + 1;
    while (end < counts.size() && counts[end] == counts[first]) ++end;
    if (first != 0) text += ',';
    text += std::to_string(counts[first]);
    if (end - first > 1) text += fmt::format("(x{})", end - first);
    first = end;
  }
  return text;
}

}  // namespace drover
