// The options that say what a job needs.

#include <array>

#include "base/memory_size.h"
#include "base/text.h"
#include "cli/submit/job_options.h"
#include "cli/submit/option_values.h"

namespace drover {
namespace {

template <uint32_t ResourceRequest::* kMember, uint32_t kLeast = 1>
Status SetCount(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.resources.*kMember, ParseCount(value, kLeast));
  return {};
}

template <auto kMember>
Status SetSize(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.resources.*kMember, ParseMemoryMib(value));
  return {};
}

template <Gres ResourceRequest::* kMember>
Status SetGpus(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.resources.*kMember, ParseGpus(value));
  return {};
}

template <std::string ResourceRequest::* kMember>
Status SetResourceText(JobOptions& options, std::string_view value) {
  options.request.resources.*kMember = value;
  return {};
}

template <bool ResourceRequest::* kMember>
Status SetResourceFlag(JobOptions& options, std::string_view /*value*/) {
  options.request.resources.*kMember = true;
  return {};
}

template <Status (*kParse)(std::string_view, ResourceRequest&)>
Status SetWith(JobOptions& options, std::string_view value) {
  return kParse(value, options.request.resources);
}

Status SetGres(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(std::vector<Gres> list, ParseGresList(value));
  std::erase_if(list, [](const Gres& gres) { return gres.count == 0; });
  options.gres = std::move(list);
  return {};
}

Status SetGpusPerNode(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.gpus_per_node, ParseGpuList(value));
  return {};
}

Status SetNodeFile(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.resources.required_nodes, ReadHostFile(std::string(value)));
  return {};
}

Status SetDistribution(JobOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.distribution, ParseDistribution(value));
  return {};
}

Status SetExclusive(JobOptions& options, std::string_view value) {
  Sharing& sharing = options.request.resources.sharing;
  const std::string word = ToLower(value);
  if (word.empty() || word == "exclusive" || word == "1" || word == "yes") {
    sharing = Sharing::kExclusive;
  } else if (word == "user") {
    sharing = Sharing::kExclusiveUser;
  } else if (word == "oversubscribe") {
    sharing = Sharing::kOversubscribe;
  } else if (word == "mcs" || word == "topo") {
    return Unsupported("nodes can be kept for one job or one user only");
  } else {
    return Fail("{} is not user", Quoted(value));
  }
  return {};
}

Status SetOversubscribe(JobOptions& options, std::string_view /*value*/) {
  options.request.resources.sharing = Sharing::kOversubscribe;
  return {};
}

using Needs = ResourceRequest;

constexpr auto kResourceOptions = std::to_array<Option<JobOptions>>({
    {{"nodes", 'N', "MIN[-MAX]", "How many nodes to use.", "||SLURM_JOB_NUM_NODES,SLURM_NNODES"},
     SetWith<ParseNodeCount>},
    {{"ntasks", 'n', "N", "How many tasks to run.", "||SLURM_NTASKS,SLURM_NPROCS"},
     SetCount<&Needs::tasks>},
    {{"ntasks-per-node,tasks-per-node", 0, "N", "Tasks on each node; with --ntasks, the most.",
      "||SLURM_NTASKS_PER_NODE"},
     SetCount<&Needs::tasks_per_node>},
    {{"ntasks-per-socket", 0, "N", "The most tasks on a socket.", "||SLURM_NTASKS_PER_SOCKET"},
     SetCount<&Needs::tasks_per_socket>},
    {{"ntasks-per-core", 0, "N", "The most tasks on a core.", "||SLURM_NTASKS_PER_CORE"},
     SetCount<&Needs::tasks_per_core>},
    {{"ntasks-per-gpu,ntasks-per-tres", 0, "N", "Tasks for each GPU.",
      "||SLURM_NTASKS_PER_GPU,SLURM_NTASKS_PER_TRES"},
     SetCount<&Needs::tasks_per_gpu>},
    {{"cpus-per-task", 'c', "N", "CPUs for each task.", "||SRUN_CPUS_PER_TASK,SLURM_CPUS_PER_TASK"},
     SetCount<&Needs::cpus_per_task>},
    {{"cpus-per-gpu", 0, "N", "CPUs for each GPU.",
      "SBATCH_CPUS_PER_GPU|SALLOC_CPUS_PER_GPU|SLURM_CPUS_PER_GPU"},
     SetCount<&Needs::cpus_per_gpu>},
    {{"mincpus", 0, "N", "The fewest CPUs on each node."}, SetCount<&Needs::min_cpus_per_node, 0>},
    {{"tres-per-task", 0, "LIST", "What each task gets, as in cpu=4,gres/gpu=1.",
      "SBATCH_TRES_PER_TASK|SALLOC_TRES_PER_TASK|SRUN_TRES_PER_TASK"},
     SetWith<ParseTresPerTask>},
    {{"mem", 0, "SIZE", "Memory on each node, in MiB or with K, M, G or T. 0 means all of it.",
      "SBATCH_MEM_PER_NODE|SALLOC_MEM_PER_NODE|SLURM_MEM_PER_NODE"},
     SetSize<&Needs::memory_per_node_mib>},
    {{"mem-per-cpu", 0, "SIZE", "Memory for each CPU.",
      "SBATCH_MEM_PER_CPU|SALLOC_MEM_PER_CPU|SLURM_MEM_PER_CPU"},
     SetSize<&Needs::memory_per_cpu_mib>},
    {{"mem-per-gpu", 0, "SIZE", "Memory for each GPU.",
      "SBATCH_MEM_PER_GPU|SALLOC_MEM_PER_GPU|SLURM_MEM_PER_GPU"},
     SetSize<&Needs::memory_per_gpu_mib>},
    {{"gres", 0, "LIST",
      "Generic resources on each node, as NAME[:TYPE][:COUNT]; or none, or help.",
      "SBATCH_GRES|SALLOC_GRES|SLURM_STEP_GRES,SLURM_GRES"},
     SetGres},
    {{"gpus", 'G', "[TYPE:]N", "GPUs in all.", "SBATCH_GPUS|SALLOC_GPUS|SLURM_GPUS"},
     SetGpus<&Needs::gpus_per_job>},
    {{"gpus-per-node", 0, "[TYPE:]N", "GPUs on each node.",
      "SBATCH_GPUS_PER_NODE|SALLOC_GPUS_PER_NODE|SLURM_GPUS_PER_NODE"},
     SetGpusPerNode},
    {{"gpus-per-socket", 0, "[TYPE:]N", "GPUs on each socket. A job needs --sockets-per-node too.",
      "SBATCH_GPUS_PER_SOCKET|SALLOC_GPUS_PER_SOCKET|SLURM_GPUS_PER_SOCKET"},
     SetGpus<&Needs::gpus_per_socket>},
    {{"gpus-per-task", 0, "[TYPE:]N", "GPUs for each task.",
      "SBATCH_GPUS_PER_TASK|SALLOC_GPUS_PER_TASK|SLURM_GPUS_PER_TASK"},
     SetGpus<&Needs::gpus_per_task>},
    {{"constraint", 'C', "FEATURES", "Use only nodes with these features, as in 'big&(ib|eth)'.",
      "SBATCH_CONSTRAINT|SALLOC_CONSTRAINT|SLURM_CONSTRAINT"},
     SetResourceText<&Needs::constraint>},
    {{"prefer", 0, "FEATURES", "Try nodes with these features first."},
     SetResourceText<&Needs::preferred_constraint>},
    {{"nodelist", 'w', "HOSTS",
      "Include these nodes, or as many of them as --nodes allows. A value with a slash names a "
      "file of them."},
     SetResourceText<&Needs::required_nodes>},
    {{"nodefile", 'F', "FILE", "Include the nodes that the file names."}, SetNodeFile},
    {{"exclude", 'x', "HOSTS", "Avoid these nodes. A value with a slash names a file of them."},
     SetResourceText<&Needs::excluded_nodes>},
    {{"sockets-per-node", 0, "N", "Use only nodes with at least this many sockets."},
     SetCount<&Needs::sockets_per_node>},
    {{"cores-per-socket", 0, "N", "Use only nodes with at least this many cores a socket."},
     SetCount<&Needs::cores_per_socket>},
    {{"threads-per-core", 0, "N", "Use this many threads of each core.",
      "SBATCH_THREADS_PER_CORE|SALLOC_THREADS_PER_CORE|SLURM_THREADS_PER_CORE"},
     SetCount<&Needs::threads_per_core>},
    {{"extra-node-info", 'B', "S[:C[:T]]", "The three options above in one."},
     SetWith<ParseNodeShape>},
    {{"tmp", 0, "SIZE", "Use only nodes with this much temporary disk."},
     SetSize<&Needs::tmp_disk_mib>},
    {{"exclusive", 0, "[user]",
      "Share no node with other jobs, or with other users. For a step, the same as --exact.",
      "SBATCH_EXCLUSIVE|SALLOC_EXCLUSIVE|SLURM_EXCLUSIVE"},
     SetExclusive},
    {{"oversubscribe", 's', "",
      "Share CPUs with other jobs, if the partition allows it. Undoes --exclusive."},
     SetOversubscribe},
    {{"overcommit", 'O', "", "Allow more tasks than CPUs.",
      "SBATCH_OVERCOMMIT|SALLOC_OVERCOMMIT|SLURM_OVERCOMMIT"},
     SetResourceFlag<&Needs::overcommit>},
    {{"contiguous", 0, "", "Use nodes that follow one another."},
     SetResourceFlag<&Needs::contiguous>},
    {{"spread-job", 0, "", "Use as many nodes as possible.",
      "SBATCH_SPREAD_JOB|SALLOC_SPREAD_JOB|SLURM_SPREAD_JOB"},
     SetResourceFlag<&Needs::spread>},
    {{"use-min-nodes", 0, "", "Prefer the low end of a range of node counts.",
      "SBATCH_USE_MIN_NODES|SALLOC_USE_MIN_NODES|SLURM_USE_MIN_NODES"},
     SetResourceFlag<&Needs::use_min_nodes>},
    {{"distribution", 'm', "METHOD",
      "How tasks are dealt to nodes: block, cyclic, plane=SIZE or arbitrary. Then :block, :cyclic "
      "or :fcyclic for sockets, the same for cores, and ,Pack or ,NoPack.",
      "SBATCH_DISTRIBUTION||SLURM_DISTRIBUTION"},
     SetDistribution},
});

}  // namespace

std::span<const Option<JobOptions>> ResourceOptions() { return kResourceOptions; }

}  // namespace drover
