#include "step/task_hooks.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <tuple>

#include "base/text.h"
#include "daemon/pid_file.h"
#include "model/limits.h"
#include "step/descriptors.h"
#include "step/execute.h"

namespace drover {
namespace {

// Unless EpilogTimeout says otherwise. A user's epilog must not keep the node for ever.
constexpr Duration kUsualEpilogLimit = std::chrono::seconds(60);

std::vector<std::string> Named(const RunPlan& plan, std::vector<std::string> programs) {
  if (IsTransfer(plan.launch.run.step)) return {};
  std::erase(programs, "");
  return programs;
}

void Obey(std::string_view line, Environment& environment) {
  line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
  const size_t space = std::min(line.find(' '), line.size());
  const std::string_view verb = line.substr(0, space);
  const std::string_view rest = line.substr(std::min(space + 1, line.size()));
  if (verb == "print") {
    std::ignore = WriteAll(STDOUT_FILENO, std::string(rest) + '\n');
  } else if (verb == "unset") {
    environment.erase(std::string(Trim(rest)));
  } else if (const size_t equals = rest.find('='); verb == "export" && equals != rest.npos) {
    const std::string name(Trim(rest.substr(0, equals)));
    if (!name.empty()) environment[name] = rest.substr(equals + 1);
  }
}

// Its output goes to a file, since something that it leaves running would hold a pipe open.
Result<std::string> OutputOf(const std::string& program, const Environment& environment,
                             Duration limit) {
  ASSIGN_OR_RETURN(const Fd output, MakeMemoryFile(""));
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
  posix_spawn_file_actions_adddup2(&actions, output.get(), STDOUT_FILENO);
  pid_t pid = 0;
  const int error = SpawnAfresh({program}, ToEntries(environment), actions, pid);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrorFromErrno(error, "TaskProlog failed: cannot run " + program);
  const bool late = limit != Duration() && !AwaitProcessEnd(pid, limit);
  if (late) kill(pid, SIGKILL);
  int status = 0;
  TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
  if (late) return Fail("TaskProlog failed: {} took longer than PrologTimeout", program);
  if (status != 0)
    return Fail("TaskProlog failed status={}: {}", ShellStatus(FromWaitStatus(status)), program);
  lseek(output.get(), 0, SEEK_SET);
  Result<std::string> text = ReadAll(output.get(), kMaxEnvironmentBytes);
  if (!text.ok()) return Fail("TaskProlog failed: {}: {}", program, text.error().message);
  return text;
}

}  // namespace

std::vector<std::string> TaskPrologsOf(const RunPlan& plan, const StartTasks& order) {
  return Named(plan, {plan.settings.hooks.task_prolog, order.task_prolog});
}

Status RunTaskPrologs(const std::vector<std::string>& programs, const std::string& work_dir,
                      Duration limit, Environment& environment) {
  for (const std::string& program : programs) {
    Environment own = environment;
    own["SLURM_SCRIPT_CONTEXT"] = "prolog_task";
    ASSIGN_OR_RETURN(const std::string text,
                     OutputOf(FindProgram(program, own, work_dir), own, limit));
    for (const std::string& line : Split(text, '\n')) Obey(line, environment);
  }
  return {};
}

std::optional<TaskEpilogs> TaskEpilogs::Of(const RunPlan& plan, const StartTasks& order) {
  const std::vector<std::string> programs =
      Named(plan, {order.task_epilog, plan.settings.hooks.task_epilog});
  if (programs.empty()) return std::nullopt;
  // The paths are arguments, so the shell takes them as they are. Like the tasks' own programs,
  // they are looked for along PATH and then in the working folder.
  List<std::string> command{
      {"/bin/sh", "-c", R"(for p; do command -v "$p" || p=./$p; "$p"; done)", "sh"}};
  command.items.insert(command.items.end(), programs.begin(), programs.end());
  const Route nowhere{.kind = Route::Kind::kNowhere};
  TaskEpilogs epilogs(plan, {.commands = {std::move(command)},
                             .environment = order.environment,
                             .work_dir = order.work_dir,
                             .input = nowhere,
                             .output = nowhere,
                             .error = nowhere,
                             .umask = order.umask,
                             .gpu_binding = order.gpu_binding,
                             .mpi = MpiType::kNone,
                             .world = order.world});
  epilogs.plan_.settings.hooks.task_prolog.clear();
  epilogs.order_.environment.emplace_back("SLURM_SCRIPT_CONTEXT=epilog_task");
  return epilogs;
}

Status TaskEpilogs::Start(const Enclosure& enclosure) {
  ASSIGN_OR_RETURN(starter_, ForkStarter(plan_, order_, enclosure,
                                         std::vector<StreamEnds>(plan_.part().tasks.size()), {}));
  running_.insert(starter_.pid);
  return {};
}

Duration TaskEpilogs::time_limit() const {
  const Duration limit = plan_.settings.hooks.epilog_limit;
  return limit == Duration() ? kUsualEpilogLimit : limit;
}

// Each reports before it can end, and the starter is the last to.
bool TaskEpilogs::OnReaped(const std::vector<ProcessTree::Ended>& ended) {
  StartReport report;
  while (read(starter_.reports.get(), &report, sizeof report) == sizeof report) {
    if (report.local_task < plan_.part().tasks.size()) running_.insert(report.pid);
  }
  for (const ProcessTree::Ended& process : ended) running_.erase(process.pid);
  return running_.empty();
}

}  // namespace drover
