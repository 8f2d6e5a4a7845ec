#include "cli/interactive/srun_option_table.h"

#include <array>
#include <utility>

#include "base/text.h"
#include "cli/launch/x11_server.h"
#include "cli/submit/binding_values.h"
#include "cli/submit/option_values.h"
#include "config/mpi_type.h"

namespace drover {
namespace {

template <bool SrunOptions::* kMember>
Status SetFlag(SrunOptions& options, std::string_view /*value*/) {
  options.*kMember = true;
  return {};
}

template <bool LaunchOptions::* kMember>
Status SetLaunchFlag(SrunOptions& options, std::string_view /*value*/) {
  options.launch.*kMember = true;
  return {};
}

template <std::string SrunOptions::* kMember>
Status SetProgram(SrunOptions& options, std::string_view value) {
  options.*kMember = EqualsIgnoreCase(value, "none") ? "" : value;
  return {};
}

template <std::string LaunchOptions::* kMember>
Status SetTaskProgram(SrunOptions& options, std::string_view value) {
  options.launch.*kMember = EqualsIgnoreCase(value, "none") ? "" : value;
  return {};
}

Result<Duration> ParseSeconds(std::string_view value) {
  ASSIGN_OR_RETURN(const uint32_t seconds, ParseCount(value, 0));
  return Duration(std::chrono::seconds(seconds));
}

Status SetJob(SrunOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(JobRef job, ParseJobRef(value));
  if (job.step || job.tasks.size() > 1) return Fail("{} is not one job", Quoted(value));
  options.job = std::move(job);
  return {};
}

Status SetImmediate(SrunOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.immediate, ParseImmediate(value));
  return {};
}

Status SetRelative(SrunOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.relative, ParseCount(value, 0));
  return {};
}

Status SetKillOnBadExit(SrunOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.launch.kill_on_bad_exit, ParseBool(value.empty() ? "1" : value));
  return {};
}

Status SetWait(SrunOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.launch.wait_after_first_exit, ParseSeconds(value));
  return {};
}

Status SetMessageTimeout(SrunOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.message_timeout, ParseSeconds(value));
  return {};
}

Status SetPty(SrunOptions& options, std::string_view value) {
  if (!value.empty() && value != "0") return Unsupported("the terminal must be standard input");
  options.launch.pty = true;
  return {};
}

Status SetMpi(SrunOptions& options, std::string_view value) {
  options.list_mpi = value == "list";
  options.launch.mpi = ParseMpiType(value);
  if (options.list_mpi || options.launch.mpi) return {};
  return Fail("Invalid MPI type {}, --mpi=list for acceptable types", Quoted(value));
}

Status SetX11(SrunOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.launch.x11, ParseX11Nodes(value));
  return {};
}

Status SetCpuBinding(SrunOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.launch.cpu_binding, ParseCpuBinding(value));
  return {};
}

Status SetBroadcast(SrunOptions& options, std::string_view value) {
  options.broadcast = value;
  return {};
}

Status CheckNoLibraries(SrunOptions& /*options*/, std::string_view value) {
  if (const Result<bool> wanted = ParseBool(value); wanted.ok() && !*wanted) return {};
  return Unsupported("send each library with sbcast");
}

Status SetInteractive(SrunOptions& options, std::string_view /*value*/) {
  ResourceRequest& resources = options.request.resources;
  resources.tasks = resources.min_nodes = resources.max_nodes = 1;
  options.relative = 0;
  options.external_launcher = true;
  return {};
}

// It decides which variables count, and so is read before any option is applied.
Status AlreadyApplied(SrunOptions& /*options*/, std::string_view /*value*/) { return {}; }

constexpr auto kOptions = std::to_array<Option<SrunOptions>>({
    {{"jobid", 0, "ID", "Run the step in this job.", "SLURM_JOB_ID,SLURM_JOBID"}, SetJob},
    {{"het-group,pack-group", 0, "GROUPS",
      "Run in these components of a heterogeneous job, as in 1 or 0,2-3."},
     AlreadyApplied},
    {{"label", 'l', "", "Put the task's number before each line of output.", "SLURM_LABELIO"},
     SetLaunchFlag<&LaunchOptions::label>},
    {{"unbuffered", 'u', "", "Pass output on as it comes, not by the line.", "SLURM_UNBUFFEREDIO"},
     SetLaunchFlag<&LaunchOptions::unbuffered>},
    {{"pty", 0, "[0]", "Give task 0 a terminal."}, SetPty},
    {{"multi-prog", 0, "", "COMMAND is a file that gives each task its program."},
     SetLaunchFlag<&LaunchOptions::multi_prog>},
    {{"exact", 0, "", "Take only the CPUs that the tasks need, so that other steps can run.",
      "SLURM_EXACT"},
     SetFlag<&SrunOptions::exact>},
    {{"overlap", 0, "", "Share CPUs, memory and GPUs with the job's other steps.", "SLURM_OVERLAP"},
     SetFlag<&SrunOptions::overlap>},
    {{"external-launcher", 0, "",
      "For mpirun's daemons: overlap, with all that the job has, unbound and without PMI.",
      "SLURM_EXTERNAL_LAUNCHER"},
     SetFlag<&SrunOptions::external_launcher>},
    {{"interactive", 0, "",
      "For salloc's shell: one task on the first node, which reserves nothing."},
     SetInteractive},
    {{"relative", 'r', "N", "Start from the job's node N, counted from 0."}, SetRelative},
    {{"immediate", 'I', "[SECONDS]", "Give up unless the step starts at once, or within SECONDS.",
      "SLURM_IMMEDIATE"},
     SetImmediate},
    {{"kill-on-bad-exit", 'K', "[0|1]", "End all tasks when one fails.", "SLURM_KILL_BAD_EXIT"},
     SetKillOnBadExit},
    {{"wait", 'W', "SECONDS", "End all tasks this long after the first has ended. 0 means never.",
      "SLURM_WAIT"},
     SetWait},
    {{"quit-on-interrupt", 0, "", "End the step at the first Ctrl-C."},
     SetLaunchFlag<&LaunchOptions::quit_on_interrupt>},
    {{"disable-status", 'X', "", "Pass the first Ctrl-C to the tasks.", "SLURM_DISABLE_STATUS"},
     SetLaunchFlag<&LaunchOptions::disable_status>},
    {{"preserve-env", 'E', "", "Leave SLURM_NNODES and SLURM_NTASKS as they are."},
     SetLaunchFlag<&LaunchOptions::preserve_env>},
    {{"prolog", 0, "PROGRAM", "Run this here before the step, with the command as its arguments.",
      "SLURM_PROLOG"},
     SetProgram<&SrunOptions::prolog>},
    {{"epilog", 0, "PROGRAM", "Run this here after the step, likewise.", "SLURM_EPILOG"},
     SetProgram<&SrunOptions::epilog>},
    {{"task-prolog", 0, "PROGRAM",
      "Run this before each task. It may print export, unset and print lines.",
      "SLURM_TASK_PROLOG"},
     SetTaskProgram<&LaunchOptions::task_prolog>},
    {{"task-epilog", 0, "PROGRAM", "Run this for each task, once a node's tasks have ended.",
      "SLURM_TASK_EPILOG"},
     SetTaskProgram<&LaunchOptions::task_epilog>},
    {{"msg-timeout", 0, "SECONDS", "Use this for MessageTimeout when asking for the step."},
     SetMessageTimeout},
    {{"mpi", 0, "TYPE",
      "How MPI's ranks find each other: pmix, pmi2 or none. list shows the types.",
      "SLURM_MPI_TYPE"},
     SetMpi},
    {{"x11", 0, "[NODES]",
      "Forward your X display to all of the job's nodes, the first or the last."},
     SetX11},
    {{"cpu-bind,cpu_bind", 0, "[verbose,]TYPE",
      "Bind each task to threads, cores, sockets or ldoms, by rank, by map_cpu:LIST or "
      "mask_cpu:LIST, or none. help shows all types.",
      "SLURM_CPU_BIND"},
     SetCpuBinding},
    {{"threads", 'T', "N", "srun needs no thread for each node", "SLURM_THREADS",
      Support::kHarmless}},
    {{"accel-bind", 0, "OPTIONS", "use --gpu-bind=closest", "", Support::kRefused}},
    {{"bcast", 0, "[PATH]",
      "Copy the program to the job's nodes and run the copy. PATH is a file, or a folder if it "
      "ends in a slash.",
      "SLURM_BCAST"},
     SetBroadcast},
    {{"bcast-exclude", 0, "PATHS", "no libraries are sent", "SLURM_BCAST_EXCLUDE",
      Support::kHarmless}},
    {{"compress", 0, "[TYPE]", "the program arrives the same either way", "SLURM_COMPRESS",
      Support::kHarmless}},
    {{"send-libs", 0, "[yes|no]", "Libraries are never sent, so yes and a bare option are refused.",
      "SLURM_SEND_LIBS"},
     CheckNoLibraries},
    {{"no-allocate", 'Z', "", "every step needs a job", "", Support::kRefused}},
    {{"slurmd-debug", 0, "LEVEL", "the nodes' logs are not sent to srun", "SLURMD_DEBUG",
      Support::kRefused}},
    {{"wait-for-children", 0, "", "a task ends when its first process does", "",
      Support::kRefused}},
    {{"uid", 0, "USER", "only sbatch can act for another user", "", Support::kRefused}},
    {{"gid", 0, "GROUP", "only sbatch can act for another group", "", Support::kRefused}},
});

}  // namespace

std::span<const Option<SrunOptions>> SrunOptionTable() { return kOptions; }

}  // namespace drover
