#include "step/task_starter.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <memory>
#include <tuple>

#include "model/limits.h"
#include "step/container_host.h"
#include "step/cpu_binding.h"
#include "step/descriptors.h"
#include "step/execute.h"
#include "step/gpu_environment.h"
#include "step/lines.h"
#include "step/login_environment.h"
#include "step/task_environment.h"
#include "step/task_files.h"
#include "step/task_hooks.h"

namespace drover {
namespace {

constexpr size_t kSiblingStackBytes = size_t{256} << 10;
constexpr size_t kMaxFailureBytes = 4096;
constexpr const char* kFallbackFolder = "/tmp";
// In the order of their RLIMIT_ numbers.
constexpr auto kLimitNames = std::to_array<std::string_view>(
    {"CPU", "FSIZE", "DATA", "STACK", "CORE", "RSS", "NPROC", "NOFILE", "MEMLOCK", "AS"});

void SendReport(int reports, StartReport report, std::string_view text = {}) {
  std::string bytes(sizeof report, '\0');
  std::memcpy(bytes.data(), &report, sizeof report);
  std::ignore = WriteAll(reports, bytes.append(text));
}

// Hard limits stay as the administrator set them for the agent. Returns whether it fitted.
bool SetSoftLimit(uint32_t resource, uint64_t value) {
  rlimit limit = {};
  if (getrlimit(static_cast<int>(resource), &limit) != 0) return false;
  const rlim_t wanted = std::min<rlim_t>(value, limit.rlim_max);
  if (limit.rlim_cur != wanted) {
    limit.rlim_cur = wanted;
    if (setrlimit(static_cast<int>(resource), &limit) != 0) return false;
  }
  return wanted == value;
}

std::string ExecFailure(const std::string& path, int error) {
  std::string culprit = path;
  if (error == ENOENT) {
    const Result<std::string> text = ReadFile(path, kMaxScriptBytes);
    if (text.ok() && text->starts_with("#!")) {
      culprit = fmt::format("bad interpreter({})", text->substr(2, text->find('\n') - 2));
    }
  }
  return SupervisorLine(ErrorFromErrno(error, "execve(): " + culprit).message);
}

// A site may have shielded the agent from the kernel's OOM killer. Its jobs must not inherit that.
void DropOomShield() {
  const Result<Fd> file = OpenFile("/proc/self/oom_score_adj", O_RDWR);
  if (char sign = 0; file.ok() && read(file->get(), &sign, 1) == 1 && sign == '-') {
    std::ignore = pwrite(file->get(), "0", 1, 0);
  }
}

class TaskStarter {
 public:
  TaskStarter(const RunPlan& plan, const StartTasks& order, std::vector<StreamEnds>& ends,
              std::vector<TaskExtras>& extras, ContainerHost* container, int reports,
              pid_t supervisor)
      : plan_(plan),
        order_(order),
        ends_(ends),
        extras_(extras),
        container_(container),
        reports_(reports),
        supervisor_(supervisor),
        files_(plan, order) {}

  // Returns only if this process does not become a task.
  Status Run() {
    RETURN_IF_ERROR(Prepare());
    const size_t count = plan_.part().tasks.size();
    std::unique_ptr<char[]> stack;
    for (local_task_ = 0; local_task_ < count; ++local_task_) {
      PrepareTask();
      if (local_task_ + 1 == count && !files_.has_labelled()) BecomeTask();
      if (!stack) stack = std::make_unique_for_overwrite<char[]>(kSiblingStackBytes);
      RETURN_IF_ERROR(StartSibling(stack.get() + kSiblingStackBytes));
      ends_[local_task_] = {};
      extras_[local_task_] = {};
    }
    // Out of the tasks' group, which is killed as a whole when they have ended.
    setpgid(0, supervisor_);
    close(reports_);
    files_.CopyLabelled();
    return {};
  }

 private:
  // We wait until it has run its program, so it may use all our memory but the stack. One that has
  // prologs to run first gets a copy instead, and we wait only until it has reported.
  Status StartSibling(char* stack_top) {
    Pipe reported;
    if (!prologs_.empty()) {
      ASSIGN_OR_RETURN(reported, MakePipe());
    }
    const int sharing = prologs_.empty() ? CLONE_VM | CLONE_VFORK : 0;
    const auto start = [](void* self) -> int { static_cast<TaskStarter*>(self)->BecomeTask(); };
    if (clone(start, stack_top, CLONE_PARENT | sharing | SIGCHLD, this) < 0)
      return SystemError("cannot start task {}", plan_.part().tasks[local_task_]);
    reported.write_end.Reset();
    if (char none = 0; !prologs_.empty()) std::ignore = read(reported.read_end.get(), &none, 1);
    return {};
  }

  // The task counts as started meanwhile, so that it gets its signals.
  void RunPrologs() {
    std::vector<int> kept = ContainerDescriptors();
    kept.push_back(extras_[local_task_].inherited.get());
    CloseAllBut(std::move(kept));
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, nullptr);
    Environment environment = ParseEnvironment(entries_);
    Status ran =
        RunTaskPrologs(prologs_, work_dir_, plan_.settings.hooks.prolog_limit, environment);
    if (ran.ok() && container_ != nullptr) ran = container_->Enter(order_, environment, work_dir_);
    if (!ran.ok()) {
      std::ignore = WriteAll(STDERR_FILENO, SupervisorLine(ran.error().message));
      _exit(1);
    }
    entries_ = ToEntries(environment);
    ChooseProgram(environment);
  }

  Status Prepare() {
    std::vector<int> kept = ContainerDescriptors();
    kept.push_back(reports_);
    for (const StreamEnds& task_ends : ends_) {
      for (const Fd& end : task_ends) kept.push_back(end.get());
    }
    for (const TaskExtras& extra : extras_) kept.push_back(extra.inherited.get());
    DropOomShield();
    RETURN_IF_ERROR(BecomeOwner(plan_, std::move(kept)));
    DieWithSupervisor();
    // A group's leader could not start the session that a terminal needs.
    if (!order_.terminal) setpgid(0, 0);
    umask(order_.umask);
    ASSIGN_OR_RETURN(binding_, TaskBinding::Plan(plan_, order_));
    if (!binding_.warning().empty() && plan_.node_number == 0) {
      remarks_ += SupervisorLine(binding_.warning());
    }
    RETURN_IF_ERROR(OpenStreams());
    RETURN_IF_ERROR(MakeEnvironment());
    if (container_ != nullptr) return PrepareContainer();
    EnterWorkFolder();
    PrepareTemporaryFolder();
    return {};
  }

  std::vector<int> ContainerDescriptors() const {
    return container_ != nullptr ? container_->descriptors() : std::vector<int>();
  }

  // Prologs are programs of the node's, so with them each task enters later, by itself.
  Status PrepareContainer() {
    const int notes = streams_.front()[STDERR_FILENO];
    work_dir_ = chdir(order_.work_dir.c_str()) == 0 ? order_.work_dir : "/";
    Status ready = container_->Build(environment_, notes);
    if (ready.ok() && prologs_.empty()) ready = container_->Enter(order_, environment_, work_dir_);
    if (ready.ok() && prologs_.empty()) PrepareTemporaryFolder();
    // srun would tell, but a script's user has only its output to look at.
    if (!ready.ok() && plan_.batch())
      std::ignore = WriteAll(notes, SupervisorLine(ready.error().message));
    return ready;
  }

  void ChooseProgram(const Environment& environment) {
    arguments_ = order_.commands[std::min(local_task_, order_.commands.size() - 1)].items;
    if (container_ != nullptr) container_->Adapt(arguments_);
    arguments_[0] = FindProgram(arguments_[0], environment, work_dir_);
  }

  void DieWithSupervisor() const {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != supervisor_) _exit(1);
  }

  Status OpenStreams() {
    for (const uint32_t task : plan_.part().tasks) {
      std::array<int, 3> streams = {};
      ASSIGN_OR_RETURN(streams[STDOUT_FILENO], files_.OpenOutput(order_.output, task));
      ASSIGN_OR_RETURN(streams[STDERR_FILENO], files_.OpenOutput(order_.error, task));
      ASSIGN_OR_RETURN(streams[STDIN_FILENO], files_.OpenInput(task));
      for (size_t i = 0; i < streams.size(); ++i) {
        streams[i] = std::max(streams[i], ends_[streams_.size()][i].get());
      }
      streams_.push_back(streams);
    }
    return {};
  }

  Status MakeEnvironment() {
    environment_ = ParseEnvironment(order_.environment);
    if (plan_.launch.context.login_environment) {
      Result<Environment> login = ReadLoginEnvironment();
      if (!login.ok()) return Fail("cannot get the user's environment: {}", login.error().message);
      environment_.merge(*login);
    }
    AddNodeVariables(plan_, environment_);
    binding_.AddVariables(environment_);
    environment_.erase("SLURM_TASK_PID");
    return {};
  }

  void EnterWorkFolder() {
    work_dir_ = order_.work_dir;
    if (chdir(work_dir_.c_str()) == 0) return;
    const Error error = SystemError("couldn't chdir to `{}'", work_dir_);
    remarks_ +=
        SupervisorLine(fmt::format("{}: going to {} instead", error.message, kFallbackFolder));
    work_dir_ = kFallbackFolder;
    std::ignore = chdir(kFallbackFolder);
  }

  void PrepareTemporaryFolder() {
    const auto [entry, added] = environment_.try_emplace("TMPDIR", kFallbackFolder);
    const char* folder = entry->second.c_str();
    if (added || ((mkdir(folder, 0700) == 0 || errno == EEXIST) && access(folder, W_OK) == 0)) {
      return;
    }
    remarks_ += SupervisorLine(SystemError("Unable to create TMPDIR [{}]", folder).message);
    remarks_ += SupervisorLine(fmt::format("Setting TMPDIR to {}", kFallbackFolder));
    entry->second = kFallbackFolder;
  }

  void PrepareTask() {
    AddTaskVariables(plan_, order_, local_task_, environment_);
    for (const auto& [name, value] : extras_[local_task_].variables) environment_[name] = value;
    entries_ = ToEntries(environment_);
    if (local_task_ > 0) remarks_.clear();
    if (const std::string line = DescribeGpuBinding(plan_, order_, local_task_); !line.empty())
      remarks_ += line + '\n';
    if (local_task_ < order_.commands.size()) ChooseProgram(environment_);
  }

  void SetLimits() {
    SetSoftLimit(RLIMIT_NOFILE, plan_.max_open_files);
    const std::vector<uint32_t>& usual = plan_.settings.propagated_limits;
    for (const auto& [resource, value] : order_.limits) {
      if (resource >= kLimitNames.size()) continue;
      if (!order_.limits_chosen && std::count(usual.begin(), usual.end(), resource) == 0) continue;
      if (!SetSoftLimit(resource, value) && order_.limits_chosen) {
        remarks_ += SupervisorLine(fmt::format(
            "Can't propagate RLIMIT_{} of {} from submit host: it is above this node's hard limit",
            kLimitNames[resource], value == RLIM_INFINITY ? "unlimited" : std::to_string(value)));
      }
    }
  }

  [[noreturn]] void BecomeTask() {
    DieWithSupervisor();
    SendReport(reports_, {static_cast<uint32_t>(local_task_), getpid()});
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
      if (const int fd = streams_[local_task_][stream]; fd >= 0) dup2(fd, stream);
    }
    if (const Fd& kept = extras_[local_task_].inherited; kept.valid())
      fcntl(kept.get(), F_SETFD, 0);
    if (order_.terminal) {
      setsid();
      if (plan_.part().tasks[local_task_] == 0) ioctl(STDIN_FILENO, TIOCSCTTY, 0);
    }
    entries_.push_back(fmt::format("SLURM_TASK_PID={}", getpid()));
    SetLimits();
    const Result<std::string> bound = binding_.Apply(plan_, local_task_);
    remarks_ += bound.ok() ? *bound : SupervisorLine(bound.error().message);
    std::ignore = WriteAll(STDERR_FILENO, remarks_);
    if (!bound.ok()) _exit(1);
    if (!prologs_.empty()) RunPrologs();
    const int error = Execute(arguments_[0], arguments_, entries_);
    std::ignore = WriteAll(STDERR_FILENO, ExecFailure(arguments_[0], error));
    _exit(error);
  }

  const RunPlan& plan_;
  const StartTasks& order_;
  std::vector<StreamEnds>& ends_;
  std::vector<TaskExtras>& extras_;
  ContainerHost* container_;  // May be null.
  int reports_;
  pid_t supervisor_;
  TaskFiles files_;
  std::vector<std::array<int, 3>> streams_;  // -1 stays /dev/null.
  TaskBinding binding_;
  const std::vector<std::string> prologs_ = TaskPrologsOf(plan_, order_);
  Environment environment_;
  std::string work_dir_;
  // Of the task that is being started.
  size_t local_task_ = 0;
  std::vector<std::string> arguments_;
  std::vector<std::string> entries_;
  std::string remarks_;
};

}  // namespace

Result<StarterProcess> ForkStarter(const RunPlan& plan, const StartTasks& order,
                                   const Enclosure& enclosure, std::vector<StreamEnds> ends,
                                   std::vector<TaskExtras> extras, ContainerHost* container) {
  extras.resize(ends.size());
  ASSIGN_OR_RETURN(Pipe reports, MakePipe());
  const pid_t supervisor = getpid();
  Status joined;
  const pid_t pid = enclosure.Fork(joined);
  if (pid < 0) return SystemError("cannot start a process");
  if (pid == 0) {
    TaskStarter starter(plan, order, ends, extras, container, reports.write_end.get(), supervisor);
    const Status started = joined.ok() ? starter.Run() : joined;
    if (started.ok()) _exit(0);
    SendReport(reports.write_end.get(), {StartReport::kFailure},
               started.error().message.substr(0, kMaxFailureBytes));
    _exit(1);
  }
  SetNonBlocking(reports.read_end.get());
  return StarterProcess{pid, std::move(reports.read_end)};
}

}  // namespace drover
