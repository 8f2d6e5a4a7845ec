#include "cli/interactive/srun_options.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "cli/common/help.h"
#include "cli/interactive/srun_option_table.h"
#include "cli/launch/multi_prog.h"
#include "cli/submit/container_options.h"
#include "cli/submit/inheritance.h"
#include "cli/submit/option_layers.h"
#include "cli/submit/option_values.h"
#include "cli/submit/submission.h"
#include "cli/submit/value_help.h"

namespace drover {
namespace {

Result<IdSet> ParseGroups(std::string_view value) {
  Result<IdSet> groups = IdSet::Parse(value, kMaxComponents - 1);
  if (groups.ok() && !groups->empty()) return groups;
  return Fail("{} is not a list of numbers below {}\nInvalid --het-group specification",
              Quoted(value), kMaxComponents);
}

bool DescribesAllocation(const std::string& variable) {
  Environment environment = {{variable, ""}};
  RemoveAllocationVariables(environment);
  return environment.empty();
}

// In a task, SLURM_CPU_BIND says how that task was bound, unless the user has set it anew.
bool CpuBindingIsReport() {
  const auto part = [](const char* name) {
    const char* value = std::getenv(name);
    return std::string(value != nullptr ? value : "");
  };
  return part("SLURM_CPU_BIND") == part("SLURM_CPU_BIND_VERBOSE") + "," +
                                       part("SLURM_CPU_BIND_TYPE") + part("SLURM_CPU_BIND_LIST");
}

// Drops the variables that are not meant for this step.
void ChooseVariableUses(const OptionLayer& typed, OptionLayer& variables) {
  const std::vector<OptionSpec> specs = SrunSpecs();
  const auto drop = [&](std::string_view name) {
    std::erase_if(variables, [&](const auto& use) {
      return ShownName(specs[use.option]) == name && use.origin != "SLURM_STEP_GRES";
    });
  };
  if (CpuBindingIsReport()) drop("cpu-bind");
  const ParsedArguments::Use* enclosing = FindUse(specs, variables, "jobid");
  const ParsedArguments::Use* chosen = FindUse(specs, typed, "jobid");
  if (enclosing == nullptr && chosen == nullptr) {
    std::erase_if(variables, [](const auto& use) { return use.origin == "SLURM_STEP_GRES"; });
    return;
  }
  if (enclosing != nullptr && chosen != nullptr && enclosing->value != chosen->value) {
    std::erase_if(variables, [](const auto& use) { return DescribesAllocation(use.origin); });
  }
  // These speak of the whole job, all of which a step may use unless it asks for a part.
  for (const std::string_view name : {"job-name", "mem", "mem-per-cpu", "mem-per-gpu", "gres",
                                      "gpus", "gpus-per-node", "gpus-per-socket"}) {
    drop(name);
  }
  const ParsedArguments::Use* gres = FindUse(specs, typed, "gres");
  if (gres == nullptr) gres = FindUse(specs, variables, "gres");
  const ParsedArguments::Use* gpus = FindUse(specs, typed, "gpus");
  if ((gres != nullptr && EqualsIgnoreCase(gres->value, "none")) ||
      (gpus != nullptr && gpus->value == "0")) {
    for (const std::string_view name :
         {"gpus-per-task", "ntasks-per-gpu", "cpus-per-gpu", "gpu-bind", "tres-bind"}) {
      drop(name);
    }
  }
  // A step's tasks have both the job's variable and that for the step's option which replaced it.
  for (const auto& [of_step, of_job] : {std::pair{"cpus-per-task", "cpus-per-gpu"},
                                        {"ntasks-per-node", "ntasks-per-gpu"},
                                        {"gpus-per-task", "ntasks-per-gpu"}}) {
    if (FindUse(specs, variables, of_step) != nullptr) drop(of_job);
  }
  // The job's count of tasks follows from its count of nodes, and so does the step's.
  const bool per_node = FindUse(specs, variables, "ntasks-per-node") != nullptr ||
                        FindUse(specs, typed, "ntasks-per-node") != nullptr;
  if (per_node && FindUse(specs, typed, "nodes") != nullptr) drop("ntasks");
}

// The count of tasks prevails over a count for each node that can't give it.
void SettleTasksPerNode(SrunOptions& options) {
  ResourceRequest& resources = options.request.resources;
  if (resources.tasks == 0 || resources.tasks_per_node == 0 || resources.min_nodes == 0 ||
      resources.min_nodes != resources.max_nodes ||
      resources.tasks_per_node ==
          (resources.tasks + resources.min_nodes - 1) / resources.min_nodes) {
    return;
  }
  if (resources.tasks > resources.tasks_per_node && !options.external_launcher) {
    Tell(kSrun, options,
         fmt::format("warning: can't honor --ntasks-per-node set to {} which doesn't match the "
                     "requested tasks {} with the number of requested nodes {}. Ignoring "
                     "--ntasks-per-node.",
                     resources.tasks_per_node, resources.tasks, resources.min_nodes));
  }
  resources.tasks_per_node = 0;
}

// What --cpu-bind leaves open, the options that count threads and cores imply.
CpuBinding SettleCpuBinding(const SrunOptions& options) {
  using Kind = CpuBinding::Kind;
  const ResourceRequest& asked = options.request.resources;
  CpuBinding binding = options.launch.cpu_binding;
  const bool hint_typed = WasTyped(options, "hint") && options.hint != CpuBinding::Hint::kNone;
  if (binding.kind != Kind::kDefault && (!hint_typed || WasTyped(options, "cpu-bind"))) {
    return binding;
  }
  binding = {.verbose = binding.verbose, .hint = options.hint};
  if (binding.hint != CpuBinding::Hint::kNone) return binding;
  if (asked.tasks_per_core != 0) {
    binding.kind = asked.tasks_per_core == 1 ? Kind::kCores : Kind::kThreads;
  } else if (asked.threads_per_core != 0) {
    binding.kind = Kind::kThreads;
  } else if (WasTyped(options, "extra-node-info")) {
    binding.kind = asked.cores_per_socket != 0 ? Kind::kCores : Kind::kSockets;
  }
  return binding;
}

GpuBinding SettleGpuBinding(const SrunOptions& options) {
  const ResourceRequest& asked = options.request.resources;
  GpuBinding binding = options.gpu_binding.binding;
  if (options.gpu_binding.has_type) return binding;
  if (asked.gpus_per_task.count != 0) {
    binding.kind = GpuBinding::Kind::kPerTask;
    binding.count = static_cast<uint32_t>(asked.gpus_per_task.count);
  } else if (asked.tasks_per_gpu != 0) {
    binding.kind = GpuBinding::Kind::kSingle;
    binding.count = asked.tasks_per_gpu;
  }
  return binding;
}

void SettleLaunch(const Arguments& command, SrunOptions& options) {
  JobRequest& request = options.request;
  LaunchOptions& launch = options.launch;
  launch.command = command;
  launch.work_dir = request.work_dir;
  // The files are the step's, not the job's.
  launch.input = std::exchange(request.input, "");
  launch.output = std::exchange(request.output, "");
  launch.error = std::exchange(request.error, "");
  launch.container = ContainerOf(options);
  launch.open_mode = request.open_mode;
  launch.oom_kills_step = request.oom_kills_step;
  launch.sample_interval = request.sample_interval;
  launch.verbosity = options.quiet ? -1 : options.verbosity;
  if (options.external_launcher) {
    launch.cpu_binding = {.kind = CpuBinding::Kind::kNone};
    if (!WasTyped(options, "mpi")) launch.mpi = MpiType::kNone;
    return;
  }
  launch.cpu_binding = SettleCpuBinding(options);
  launch.gpu_binding = SettleGpuBinding(options);
  launch.threads_per_core = request.resources.threads_per_core;
}

Status CheckPlacement(const SrunOptions& options) {
  const ResourceRequest& resources = options.request.resources;
  if (options.relative && !options.job) {
    return Fail("--relative option invalid for job allocation request");
  }
  if (options.relative && !(resources.required_nodes.empty() && resources.excluded_nodes.empty())) {
    return Fail("-r,--relative not allowed with -w,--nodelist or -x,--exclude.");
  }
  if (options.job && options.test_only) return Fail("--test-only is for new jobs, not for steps");
  if (!options.job) return {};
  for (const std::string_view name : {"begin", "dependency", "hold"}) {
    if (!WasTyped(options, name)) continue;
    ReportError(kSrun, Fail("--{} is ignored because nodes are already allocated.", name));
  }
  // Scripts often repeat these, and Slurm says nothing.
  for (const std::string_view name :
       {"account",     "comment", "contiguous", "deadline", "licenses", "mail-type", "mail-user",
        "mincpus",     "nice",    "partition",  "prefer",   "priority", "qos",       "reboot",
        "reservation", "signal",  "spread-job", "switches", "time-min", "tmp",       "wckey"}) {
    if (WasTyped(options, name) && !options.quiet)
      Hint(kSrun, fmt::format("--{} is for a new job, and does nothing in a step", name));
  }
  return {};
}

Result<SrunOptions> ReadPart(const Arguments& arguments, const OptionLayer& typed,
                             const Arguments& command, uint32_t group) {
  EnterComponent(group);
  ASSIGN_OR_RETURN(ParsedArguments variables, ParseVariables(kSrun));
  ChooseVariableUses(typed, variables.uses);
  ASSIGN_OR_RETURN(
      SrunOptions options,
      ApplyLayers<SrunOptions>(Submitter::kForSrun, SrunOptionTable(), {variables.uses, typed}));
  options.group = group;
  if (options.list_mpi) return options;
  if (command.empty() && !options.test_only) return Fail("No command given to execute.");
  if (!options.job && WasTyped(options, "het-group")) {
    return Fail("--het-group is for a step in a heterogeneous job; use colons to make such a job");
  }
  if (options.broadcast && options.launch.multi_prog) {
    return Fail("--bcast copies one program: with --multi-prog, send each with sbcast");
  }
  JobRequest& request = options.request;
  request.kind = JobKind::kSrun;
  request.command = command.empty() ? "" : command.front();
  if (request.name.empty()) request.name = command.empty() ? "srun" : BaseName(request.command);
  if (options.launch.multi_prog && request.resources.tasks == 0 && !command.empty()) {
    ASSIGN_OR_RETURN(const MultiProg programs, MultiProg::Load(command.front()));
    request.resources.tasks = programs.ImpliedTaskCount();
  }
  RETURN_IF_ERROR(SettleOptions(kSrun, arguments, options));
  RETURN_IF_ERROR(CheckPlacement(options));
  SettleTasksPerNode(options);
  SettleLaunch(command, options);
  return options;
}

Status CheckTogether(const std::vector<SrunOptions>& parts) {
  if (parts.size() == 1) return {};
  const auto job_of = [](const SrunOptions& part) { return part.job ? ToString(*part.job) : ""; };
  const SrunOptions& last = parts.back();
  for (const SrunOptions& part : parts) {
    if (part.launch.multi_prog) return Fail("--multi-prog cannot span several components");
    if (job_of(part) != job_of(last) || part.launch.mpi != last.launch.mpi ||
        part.launch.input != last.launch.input || part.launch.pty != last.launch.pty) {
      return Fail("--jobid, --mpi, --input and --pty hold for all components: give them first");
    }
  }
  return {};
}

}  // namespace

std::vector<OptionSpec> SrunSpecs() {
  return SubmitterSpecs<SrunOptions>(Submitter::kForSrun, SrunOptionTable());
}

Result<std::vector<SrunOptions>> ReadSrunOptions(const Arguments& arguments) {
  ASSIGN_OR_RETURN(std::vector<ParsedArguments> typed,
                   ParseComponents(kSrun, arguments, CommandPer::kComponent));
  ASSIGN_OR_RETURN(const bool helped, PrintValueHelp(typed.front()));
  std::vector<SrunOptions> parts;
  if (helped) {
    parts.emplace_back().helped = true;
    return parts;
  }
  for (size_t i = typed.size() - 1; i > 0; --i) {
    if (typed[i - 1].operands.empty()) typed[i - 1].operands = typed[i].operands;
  }
  const std::vector<OptionSpec> specs = SrunSpecs();
  OptionLayer passed_on;
  for (const ParsedArguments& part : typed) {
    IdSet groups;
    groups.Insert(parts.empty() ? 0 : parts.back().group + 1);
    if (const ParsedArguments::Use* chosen = FindUse(specs, part.uses, "het-group")) {
      ASSIGN_OR_RETURN(groups, ParseGroups(chosen->value));
    }
    ASSIGN_OR_RETURN(const OptionLayer uses, MergeLayers(specs, {passed_on, part.uses}));
    for (const uint32_t group : groups.ToVector()) {
      if (std::ranges::count(parts, group, &SrunOptions::group) != 0)
        return Fail("Duplicate het groups in single srun not supported");
      ASSIGN_OR_RETURN(SrunOptions options, ReadPart(arguments, uses, part.operands, group));
      parts.push_back(std::move(options));
    }
    ASSIGN_OR_RETURN(passed_on, PassedOn(specs, {uses}));
  }
  RETURN_IF_ERROR(CheckTogether(parts));
  return parts;
}

StepRequest BuildStepRequest(const SrunOptions& options, const Job* own_job) {
  const JobRequest& request = options.request;
  const ResourceRequest& asked = request.resources;
  const bool exclusive = asked.sharing == Sharing::kExclusive;
  StepRequest step{
      .name = request.name,
      .tasks = asked.tasks,
      .tasks_per_node = asked.tasks_per_node,
      .cpus_per_task = asked.cpus_per_task,
      .cpus_per_gpu = asked.cpus_per_gpu,
      .gpus_per_task = asked.gpus_per_task,
      .distribution = request.distribution,
      .exact = options.exact || asked.cpus_per_task != 0 || exclusive ||
               WasTyped(options, "cpus-per-gpu"),
      .overlap = options.overlap,
      .overcommit = asked.overcommit,
      .no_kill = request.no_kill,
      .submit_line = request.submit_line,
      .threads_per_core = asked.threads_per_core,
      .gres_binding = asked.gres_binding,
      .external_launcher = options.external_launcher,
      .container = request.container,
  };
  // In srun's own job the list has done its work, and the step takes all the job's nodes.
  if (own_job == nullptr || request.distribution.kind == Distribution::Kind::kArbitrary)
    step.required_nodes = asked.required_nodes;
  if (own_job == nullptr) {
    step.min_nodes = asked.min_nodes;
    step.max_nodes = asked.max_nodes;
    step.memory_per_node_mib = asked.memory_per_node_mib;
    step.memory_per_cpu_mib = asked.memory_per_cpu_mib;
    if (options.gres || !asked.gres_per_node.empty()) step.gres_per_node = {asked.gres_per_node};
    step.memory_per_gpu_mib = asked.memory_per_gpu_mib;
    step.gpus_per_socket = asked.gpus_per_socket;
    step.tasks_per_gpu = asked.tasks_per_gpu;
    step.gpus_per_step = asked.gpus_per_job;
    step.excluded_nodes = asked.excluded_nodes;
    step.constraint = asked.constraint;
    step.relative = options.relative;
    step.time_limit = request.time_limit;
  } else if (step.tasks == 0 && (asked.tasks_per_gpu != 0 || asked.gpus_per_task.count != 0)) {
    for (const NodeShare& share : own_job->allocation) step.tasks += share.tasks;
  }
  // With no count of tasks to go by, the step has all of the nodes that srun took for itself.
  if (own_job != nullptr && exclusive && step.tasks == 0 && step.tasks_per_node == 0 &&
      step.cpus_per_task == 0)
    step.exact = false;
  if (options.external_launcher) {
    step.cpus_per_task = step.cpus_per_gpu = step.tasks_per_gpu = step.threads_per_core = 0;
    step.gpus_per_task = Gres();
    step.exact = false;
    step.overlap = true;
  }
  return step;
}

}  // namespace drover
