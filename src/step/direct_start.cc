#include "step/direct_start.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "step/cpu_binding.h"
#include "step/descriptors.h"
#include "step/execute.h"
#include "step/gpu_environment.h"
#include "step/task_environment.h"
#include "step/task_files.h"
#include "step/task_hooks.h"

namespace drover {
namespace {

constexpr size_t kDirectStackBytes = size_t{16} << 10;
constexpr std::string_view kTaskPidPrefix = "SLURM_TASK_PID=";
constexpr size_t kMaxPidDigits = 10;

// The C library's syscall() would set errno, which is the supervisor's. Gives -errno on failure.
#if defined(__x86_64__)
constexpr bool kHasRawCalls = true;
int64_t RawCallOfWords(int64_t number, int64_t a, int64_t b, int64_t c, int64_t d) {
  asm volatile("mov %4, %%r10; syscall"
               : "+a"(number)
               : "D"(a), "S"(b), "d"(c), "r"(d)
               : "rcx", "r10", "r11", "memory");
  return number;
}
#else
constexpr bool kHasRawCalls = false;
int64_t RawCallOfWords(int64_t, int64_t, int64_t, int64_t, int64_t) { return -ENOSYS; }
#endif

int64_t ToWord(int64_t number) { return number; }
template <class T>
int64_t ToWord(const T* address) {
  return reinterpret_cast<int64_t>(address);
}

template <class A = int, class B = int, class C = int, class D = int>
int64_t RawCall(int64_t number, A a = 0, B b = 0, C c = 0, D d = 0) {
  return RawCallOfWords(number, ToWord(a), ToWord(b), ToWord(c), ToWord(d));
}

char FirstByteOf(const char* path) {
  const Fd file(open(path, O_RDONLY | O_CLOEXEC));
  char byte = 0;
  return read(file.get(), &byte, 1) == 1 ? byte : '\0';
}

bool HasNul(const std::string& text) { return text.find('\0') != std::string::npos; }

bool IsPlainTask(const RunPlan& plan, const StartTasks& order) {
  return plan.part().tasks.size() == 1 && !order.terminal && !order.container &&
         !plan.launch.context.login_environment && plan.mount_namespace < 0 &&
         TaskPrologsOf(plan, order).empty() && DescribeGpuBinding(plan, order, 0).empty();
}

bool MayShareMemory(const RunPlan& plan) {
  // A cgroup's OOM killer ends all that share its victim's memory, and they share one OOM shield.
  if (!plan.equipment.isolation.trees.empty()) return false;
  if (FirstByteOf("/proc/self/oom_score_adj") == '-') return false;
  if (plan.job().owner.uid == geteuid()) return true;
  // A change of user bars the new one from tracing the memory, unless this says otherwise.
  const char dumpable = FirstByteOf("/proc/sys/fs/suid_dumpable");
  return dumpable == '0' || dumpable == '2';
}

class SharingChild : public DirectStart {
 public:
  SharingChild(const RunPlan& plan, const StartTasks& order)
      : uid_(plan.job().owner.uid),
        gid_(plan.job().owner.gid),
        groups_(plan.groups),
        umask_(order.umask),
        output_flags_(O_WRONLY | O_CREAT | O_APPEND | (order.append ? 0 : O_TRUNC)),
        work_dir_(order.work_dir),
        arguments_(order.commands.front().items) {}

  bool gave_up() const override { return gave_up_; }

  // Says whether the task can start with no remark to its user.
  bool Prepare(const RunPlan& plan, const StartTasks& order, const StreamEnds& ends) {
    const Result<TaskBinding> binding = TaskBinding::Plan(plan, order);
    if (!binding.ok() || !binding->warning().empty() || binding->verbose()) return false;
    if (!binding->masks().empty()) cpus_ = ToCpuSet(binding->masks().front());
    const uint32_t task = plan.part().tasks.front();
    files_ = {TaskFilePath(plan, order, order.input, task),
              TaskFilePath(plan, order, order.output, task),
              TaskFilePath(plan, order, order.error, task)};
    // Labels need a process to write them, and /dev/stdout must not name srun's pipe.
    if (!plan.batch() && files_ != decltype(files_)()) return false;
    std::ranges::transform(ends, ends_.begin(), &Fd::get);
    PrepareEnvironment(plan, order, *binding);
    return std::ranges::none_of(files_, HasNul) && PrepareLimits(plan, order);
  }

  pid_t Start(int reports) {
    reports_ = reports;
    const auto run = [](void* self) {
      auto* child = static_cast<SharingChild*>(self);
      if (child->BecomeUser() && child->EnterFolders() && child->OpenFiles()) child->RunProgram();
      child->gave_up_ = true;
      return 1;
    };
    return clone(run, stack_.data() + stack_.size(), CLONE_VM | SIGCHLD, this);
  }

 private:
  void PrepareEnvironment(const RunPlan& plan, const StartTasks& order,
                          const TaskBinding& binding) {
    Environment environment = ParseEnvironment(order.environment);
    AddNodeVariables(plan, environment);
    binding.AddVariables(environment);
    environment.erase("SLURM_TASK_PID");
    if (const auto [entry, added] = environment.try_emplace("TMPDIR", "/tmp"); !added) {
      temporary_folder_ = entry->second;
    }
    AddTaskVariables(plan, order, 0, environment);
    entries_ = ToEntries(environment);
    entries_.emplace_back(kTaskPidPrefix).append(kMaxPidDigits, '\0');
    places_ = PlacesOfProgram(arguments_.front(), environment, work_dir_);
    argument_pointers_ = PointersTo(arguments_);
    entry_pointers_ = PointersTo(entries_);
  }

  bool PrepareLimits(const RunPlan& plan, const StartTasks& order) {
    const auto add = [this](uint32_t resource, uint64_t value) {
      rlimit limit = {};
      if (getrlimit(static_cast<int>(resource), &limit) != 0) return false;
      limit.rlim_cur = std::min<rlim_t>(value, limit.rlim_max);
      limits_.emplace_back(resource, limit);
      return limit.rlim_cur == value;
    };
    add(RLIMIT_NOFILE, plan.max_open_files);
    return std::ranges::all_of(LimitsToPropagate(plan, order), [&](const ResourceLimit& wanted) {
      return add(wanted.resource, wanted.value) || !order.limits_chosen;
    });
  }

  // The rest runs in the child.

  static bool TakeStreams(const std::array<int64_t, 3>& sources) {
    return std::ranges::all_of(
        std::array{STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}, [&](int stream) {
          return sources[stream] < 0 || RawCall(SYS_dup3, sources[stream], stream) >= 0;
        });
  }

  bool BecomeUser() const {
    if (RawCall(SYS_dup3, STDOUT_FILENO, STDERR_FILENO) < 0 || !TakeStreams(ends_)) return false;
    // Were it to hang with the supervisor's socket and lock, the supervisor would seem alive.
    const int first = STDERR_FILENO + 1;
    if ((reports_ > first && RawCall(SYS_close_range, first, reports_ - 1) != 0) ||
        RawCall(SYS_close_range, reports_ + 1, UINT32_MAX) != 0) {
      return false;
    }
    if (is_root_ && ((RawCall(SYS_setgroups, groups_.size(), groups_.data()) != 0 && uid_ != 0) ||
                     RawCall(SYS_setresgid, gid_, gid_, gid_) != 0 ||
                     RawCall(SYS_setresuid, uid_, uid_, uid_) != 0)) {
      return false;
    }
    RawCall(SYS_prctl, PR_SET_PDEATHSIG, SIGKILL);
    RawCall(SYS_setpgid);
    RawCall(SYS_umask, umask_);
    return RawCall(SYS_getppid) == supervisor_;
  }

  bool EnterFolders() const {
    if (RawCall(SYS_chdir, work_dir_.c_str()) != 0) return false;
    if (!temporary_folder_) return true;
    return RawCall(SYS_faccessat, AT_FDCWD, temporary_folder_->c_str(), W_OK) == 0;
  }

  // A stream without a file stays /dev/null.
  bool OpenFiles() const {
    std::array<int64_t, 3> opened = {-1, -1, -1};
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO, STDIN_FILENO}) {
      if (files_[stream].empty()) continue;
      const int flags = (stream == STDIN_FILENO ? O_RDONLY : output_flags_) | O_NOCTTY | O_CLOEXEC;
      opened[stream] = stream == STDERR_FILENO && files_[stream] == files_[STDOUT_FILENO]
                           ? opened[STDOUT_FILENO]
                           : RawCall(SYS_openat, AT_FDCWD, files_[stream].c_str(), flags, 0666);
      if (opened[stream] < 0) return false;
    }
    return TakeStreams(opened);
  }

  // Returns only on failure.
  void RunProgram() {
    const auto place = std::ranges::find_if(places_, [](const std::string& path) {
      return RawCall(SYS_faccessat, AT_FDCWD, path.c_str(), X_OK) == 0;
    });
    if (place == places_.end()) return;
    argument_pointers_.front() = place->data();
    char* digits = entries_.back().data() + kTaskPidPrefix.size();
    std::to_chars(digits, digits + kMaxPidDigits, RawCall(SYS_getpid));
    for (const auto& [resource, limit] : limits_) RawCall(SYS_prlimit64, 0, resource, &limit);
    if (!cpus_.empty() &&
        RawCall(SYS_sched_setaffinity, 0, cpus_.size() * sizeof(cpu_set_t), cpus_.data()) != 0) {
      return;
    }
    const uint64_t no_signals = 0;
    RawCall(SYS_rt_sigprocmask, SIG_SETMASK, &no_signals, 0, sizeof no_signals);
    RawCall(SYS_execve, argument_pointers_.front(), argument_pointers_.data(),
            entry_pointers_.data());
  }

  const pid_t supervisor_ = getpid();
  const bool is_root_ = geteuid() == 0;
  const uint32_t uid_;
  const uint32_t gid_;
  const std::vector<uint32_t> groups_;
  const uint32_t umask_;
  const int output_flags_;
  const std::string work_dir_;
  const std::vector<std::string> arguments_;
  std::vector<std::string> places_;
  std::vector<std::string> entries_;
  std::vector<char*> argument_pointers_;
  std::vector<char*> entry_pointers_;
  std::array<int64_t, 3> ends_ = {};
  std::array<std::string, 3> files_;
  std::optional<std::string> temporary_folder_;
  std::vector<std::pair<uint32_t, rlimit>> limits_;
  std::vector<cpu_set_t> cpus_;
  int reports_ = -1;
  std::atomic<bool> gave_up_ = false;
  alignas(16) std::array<char, kDirectStackBytes> stack_;
};

}  // namespace

std::unique_ptr<DirectStart> DirectStart::Try(const RunPlan& plan, const StartTasks& order,
                                              const std::vector<StreamEnds>& ends,
                                              StarterProcess& child) {
  if (!kHasRawCalls || !IsPlainTask(plan, order) || !MayShareMemory(plan)) return nullptr;
  auto start = std::make_unique<SharingChild>(plan, order);
  Result<Pipe> reports = MakePipe();
  if (!reports.ok() || !start->Prepare(plan, order, ends.front())) return nullptr;
  const pid_t pid = start->Start(reports->write_end.get());
  if (pid < 0) return nullptr;
  SetNonBlocking(reports->read_end.get());
  child = {pid, std::move(reports->read_end)};
  return start;
}

}  // namespace drover
