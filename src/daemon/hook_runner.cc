#include "daemon/hook_runner.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <deque>
#include <map>
#include <tuple>
#include <utility>

#include "base/codec.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "wire/io_loop.h"

namespace drover {
namespace {

constexpr size_t kMaxQuotedBytes = 200;

std::string NotStarted(const Error& why) {
  return EncodeMessage(
      HookOutcome{.failure = "could not be started: " + why.message, .started = false});
}

// posix_spawn copies no page tables, so its cost does not grow with the daemon.
Result<pid_t> SpawnWarden(const Hook& hook, int outcome) {
  ASSIGN_OR_RETURN(std::string program, SiblingProgram("drover-step"));
  const Fd order(memfd_create("hook", MFD_CLOEXEC));
  if (!order.valid()) return SystemError("cannot make a file in memory");
  RETURN_IF_ERROR(WriteAll(order.get(), EncodeMessage(hook)));
  lseek(order.get(), 0, SEEK_SET);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, order.get(), STDIN_FILENO);
  posix_spawn_file_actions_adddup2(&actions, outcome, STDOUT_FILENO);
  std::string option(kHookOption);
  const std::array<char*, 3> arguments = {program.data(), option.data(), nullptr};
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, program.c_str(), &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrorFromErrno(error, "cannot run " + program);
  return pid;
}

// Each hook has a warden: a process that keeps its time limit whatever becomes of the daemon.
class WardenRunner : public HookRunner {
 public:
  WardenRunner(IoLoop& loop, size_t max_at_once) : loop_(loop), max_at_once_(max_at_once) {}
  ~WardenRunner() override {
    for (const auto& [id, task] : running_) loop_.Cancel(task.timer);
  }

  void Run(Hook hook, OnEnd on_end) override {
    waiting_.push_back({Share(std::move(hook)), std::move(on_end)});
    StartWaiting();
  }

 private:
  struct Task {
    Shared<Hook> hook;
    OnEnd on_end;
    Fd pipe;
    std::unique_ptr<IoLoop::Watch> watch;
    Loop::TimerId timer = Loop::TimerId::kNone;
    std::string outcome;
    std::shared_ptr<pid_t> warden;  // Only the worker uses it.
  };

  void StartWaiting() {
    for (; !waiting_.empty() && running_.size() < max_at_once_; waiting_.pop_front()) {
      const uint64_t id = ++last_id_;
      Start(id, running_[id] = std::move(waiting_.front()));
    }
  }

  void Start(uint64_t id, Task& task) {
    std::array<int, 2> ends = {};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) {
      task.outcome = NotStarted(SystemError("cannot make a pipe"));
      task.timer = loop_.After({}, [this, id] { End(id); });
      return;
    }
    task.pipe = Fd(ends[0]);
    task.watch = loop_.WatchFd(ends[0], [this, id] { Read(id); }, nullptr);
    task.watch->Want(true, false);
    task.warden = std::make_shared<pid_t>(0);
    if (!worker_) worker_ = StartWorkerThread();
    worker_->Run([hook = task.hook, warden = task.warden, write_end = ends[1]] {
      const Fd outcome(write_end);
      const Result<pid_t> pid = SpawnWarden(*hook, outcome.get());
      if (pid.ok()) {
        *warden = *pid;
      } else {
        std::ignore = WriteAll(outcome.get(), NotStarted(pid.error()));
      }
    });
  }

  void Read(uint64_t id) {
    Task& task = running_.at(id);
    std::array<char, 4096> chunk;
    const ssize_t count = TEMP_FAILURE_RETRY(read(task.pipe.get(), chunk.data(), chunk.size()));
    if (count <= 0) return End(id);
    task.outcome.append(chunk.data(), count);
  }

  void End(uint64_t id) {
    const Task task = std::move(running_.extract(id).mapped());
    if (task.warden) {
      worker_->Run([warden = task.warden] {
        if (*warden != 0) TEMP_FAILURE_RETRY(waitpid(*warden, nullptr, 0));
      });
    }
    // A success has `started` set, so no outcome is empty.
    HookOutcome outcome;
    if (task.outcome.empty() || !DecodeMessage(task.outcome, outcome).ok())
      outcome = {.failure = "was lost: the drover-step that watched it has died"};
    StartWaiting();
    if (task.on_end) return task.on_end(outcome);
    if (!outcome.ok()) LogError("{}", DescribeFailure(*task.hook, outcome));
  }

  IoLoop& loop_;
  const size_t max_at_once_;
  std::deque<Task> waiting_;
  std::map<uint64_t, Task> running_;
  uint64_t last_id_ = 0;
  std::unique_ptr<Worker> worker_;
};

}  // namespace

std::string DescribeFailure(const Hook& hook, const HookOutcome& outcome) {
  const std::string program = !outcome.program.empty() ? outcome.program
                              : hook.patterns.empty()  ? hook.program
                                                       : Join(hook.patterns, ",");
  std::string_view line = Trim(outcome.output);
  line = line.substr(line.rfind('\n') + 1).substr(0, kMaxQuotedBytes);
  return fmt::format("{} {} {}{}{}", hook.setting, program, outcome.failure,
                     line.empty() ? "" : ": ", Printable(line));
}

// The link names the folder even after an upgrade has replaced the file.
Result<std::string> SiblingProgram(std::string_view name) {
  std::array<char, PATH_MAX> self;
  const ssize_t length = readlink("/proc/self/exe", self.data(), self.size());
  if (length <= 0) return SystemError("cannot find this program's folder");
  return JoinPath(ParentFolder({self.data(), static_cast<size_t>(length)}), name);
}

std::unique_ptr<HookRunner> MakeHookRunner(IoLoop& loop, size_t max_at_once) {
  return std::make_unique<WardenRunner>(loop, max_at_once);
}

}  // namespace drover
