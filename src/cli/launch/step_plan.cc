#include "cli/launch/step_plan.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.h"
#include "model/file_pattern.h"
#include "model/mpi_variables.h"
#include "step/mpi_offer.h"
#include "step/task_environment.h"
#include "step/task_files.h"
#include "wire/channel.h"

namespace drover {
namespace {

constexpr size_t kMaxOrderBytes = kMaxFrameBytes / 2;
constexpr size_t kFramingBytes = 8;  // At most, for each text in a message.
constexpr int kUsualDebugLevel = 3;

// A route to srun that has a file is to a file that srun opens.
Route ParseRoute(const std::string& text, const StepGrant& grant, uint32_t task_count) {
  if (text.empty() || EqualsIgnoreCase(text, "all")) return {};
  if (EqualsIgnoreCase(text, "none")) return {.kind = Route::Kind::kNowhere};
  if (const Result<uint32_t> task = ParseUint32(text); task.ok() && *task < task_count) {
    return {.kind = Route::Kind::kOneTask, .task = *task};
  }
  if (VariesByTask(text)) return {.kind = Route::Kind::kPattern, .file = text};
  return {.file = ExpandFilePattern(text, *grant.job, {.step = grant.step->id})};
}

// What the tasks are told of their step: the nodes of all that run together, as one.
Step JoinSteps(const std::vector<GrantedStep>& steps) {
  Step whole{.id = steps.front().grant.step->id};
  for (const auto& [grant, options] : steps) {
    whole.nodes.insert(whole.nodes.end(), grant.step->nodes.begin(), grant.step->nodes.end());
  }
  return whole;
}

// MPI takes a node that serves several steps for several, since each has a server of its own.
World WorldOf(const std::vector<GrantedStep>& steps, const Step& whole) {
  World world{fmt::format("{}.{}", steps.front().grant.job->id, Number(whole.id)),
              MpiLayoutOf(whole)};
  std::map<std::string, uint32_t> uses;
  for (mpi::NodeTasks& part : world.layout) {
    if (const uint32_t earlier = uses[part.node]++) part.node += fmt::format("-het{}", earlier);
  }
  return world;
}

// Launchers work out their world from the job's variables, so those speak of all components too.
void JoinJobVariables(const std::vector<GrantedStep>& steps, Environment& environment) {
  if (steps.front().grant.job->id == steps.back().grant.job->id) return;
  Job whole;
  std::vector<uint32_t> cpus;
  for (const auto& [grant, options] : steps) {
    for (const NodeShare& share : grant.job->allocation) {
      whole.allocation.push_back({share.node});
      cpus.push_back(share.cpus);
    }
  }
  environment["SLURM_JOB_NODELIST"] = environment["SLURM_NODELIST"] = NodeList(whole);
  environment["SLURM_JOB_NUM_NODES"] = std::to_string(cpus.size());
  environment["SLURM_JOB_CPUS_PER_NODE"] = FormatRepeatedCounts(cpus);
}

Environment StepEnvironment(const StepGrant& grant, const LaunchOptions& options, const Step& whole,
                            const std::optional<WindowSize>& terminal) {
  Environment environment = options.environment;
  RemoveMpiVariables(environment);
  AddStepVariables(whole, options.preserve_env, environment);
  PassOnX11(options.x11, grant.job->id, environment);
  environment["SLURM_UMASK"] = fmt::format("{:04o}", options.umask);
  environment["SRUN_DEBUG"] = std::to_string(kUsualDebugLevel + options.verbosity);
  if (options.mpi.value_or(MpiType::kDefault) != MpiType::kDefault) {
    constexpr std::array kNames = {"", "none", "pmi2", "pmix"};
    environment["SLURM_MPI_TYPE"] = kNames.at(static_cast<size_t>(*options.mpi));
  }
  if (terminal) {
    // Start-up files test this one to tell an interactive job.
    environment["SLURM_PTY_PORT"] = std::to_string(grant.agents.front().port);
    environment["SLURM_PTY_WIN_ROW"] = std::to_string(terminal->rows);
    environment["SLURM_PTY_WIN_COL"] = std::to_string(terminal->columns);
  }
  return environment;
}

size_t TotalBytes(const std::vector<std::string>& texts) {
  size_t bytes = 0;
  for (const std::string& text : texts) bytes += text.size() + kFramingBytes;
  return bytes;
}

}  // namespace

Result<std::vector<StepPlan>> StepPlan::Make(const std::vector<GrantedStep>& steps,
                                             std::optional<WindowSize> terminal) {
  Step whole = JoinSteps(steps);
  World world = steps.size() > 1 ? WorldOf(steps, whole) : World();
  std::vector<StepPlan> plans;
  for (const GrantedStep& step : steps) {
    whole.cpus_per_task = step.grant.step->cpus_per_task;
    Environment environment = StepEnvironment(step.grant, step.options, whole, terminal);
    JoinJobVariables(steps, environment);
    StepPlan& plan = plans.emplace_back();
    RETURN_IF_ERROR(plan.Fill(step, environment, TaskCount(whole), terminal));
    plan.order_.world = world;
    world.first_node += static_cast<uint32_t>(step.grant.step->nodes.size());
  }
  return plans;
}

Status StepPlan::Fill(const GrantedStep& step, const Environment& environment, uint32_t task_count,
                      std::optional<WindowSize> terminal) {
  const StepGrant& grant = step.grant;
  const LaunchOptions& options = step.options;
  const OpenMode mode =
      options.open_mode != OpenMode::kDefault ? options.open_mode : grant.job->request->open_mode;
  order_ = {.commands = {{options.command}},
            .environment = ToEntries(environment),
            .work_dir = options.work_dir,
            .append = mode == OpenMode::kAppend,
            .label = options.label && !terminal,
            .unbuffered = options.unbuffered,
            .terminal = terminal,
            .umask = options.umask,
            .limits = options.limits,
            .limits_chosen = options.limits_chosen,
            .gpu_binding = options.gpu_binding,
            .cpu_binding = options.cpu_binding,
            .threads_per_core = options.threads_per_core,
            .mpi = options.mpi.value_or(grant.settings.mpi_default),
            .oom_kills_step = options.oom_kills_step.value_or(
                grant.job->request->oom_kills_step.value_or(grant.settings.oom_kills_step)),
            .sample_interval = options.sample_interval};
  order_.container = options.container;
  order_.task_prolog = options.task_prolog;
  order_.task_epilog = options.task_epilog;
  if (options.multi_prog) {
    ASSIGN_OR_RETURN(programs_, MultiProg::Load(options.command.front()));
    RETURN_IF_ERROR(programs_->Check(task_count));
    order_.commands = {{{options.command.begin() + 1, options.command.end()}}};
  }
  if (terminal) {
    order_.input = order_.output = order_.error = {.kind = Route::Kind::kOneTask};
  } else {
    RETURN_IF_ERROR(RouteStreams(grant, options, task_count));
  }
  return {};
}

Status StepPlan::RouteStreams(const StepGrant& grant, const LaunchOptions& options,
                              uint32_t task_count) {
  order_.input = ParseRoute(options.input, grant, task_count);
  order_.output = ParseRoute(options.output, grant, task_count);
  order_.error =
      options.error.empty() ? order_.output : ParseRoute(options.error, grant, task_count);
  const std::array<const Route*, 3> routes = {&order_.input, &order_.output, &order_.error};
  constexpr std::array<std::string_view, 3> kNames = {"stdin", "stdout", "stderr"};
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    const Route& route = *routes[stream];
    if (route.kind != Route::Kind::kSrun || route.file.empty()) continue;
    Result<Fd> file = stream == STDIN_FILENO ? OpenFile(route.file, O_RDONLY | O_NOCTTY)
                                             : OpenOutputFile(route.file, order_.append);
    if (!file.ok()) {
      const std::string& message = file.error().message;
      return Fail("Could not open {} file{}", kNames[stream], message.substr(message.rfind(": ")));
    }
    files_[stream] = *std::move(file);
  }
  return {};
}

Result<StartTasks> StepPlan::OrderFor(const StepNode& node) const {
  StartTasks order = order_;
  size_t bytes = TotalBytes(order.environment) + TotalBytes(order.commands.front().items);
  if (programs_) {
    const std::vector<std::string>& shared = order_.commands.front().items;
    order.commands.clear();
    for (size_t i = 0; i < node.tasks.size() && bytes <= kMaxOrderBytes; ++i) {
      std::vector<std::string> command = programs_->CommandOf(node.tasks[i]);
      command.insert(command.end(), shared.begin(), shared.end());
      bytes += TotalBytes(command);
      order.commands.push_back({std::move(command)});
    }
  }
  if (bytes > kMaxOrderBytes) {
    return Fail("the commands and environment for node {} take more than {} bytes", node.node,
                kMaxOrderBytes);
  }
  return order;
}

bool StepPlan::NeedsInput(const StepNode& node) const {
  return std::any_of(node.tasks.begin(), node.tasks.end(),
                     [this](uint32_t task) { return LeadsToSrun(order_.input, task); });
}

}  // namespace drover
