#include "step/hook_warden.h"

#include <fcntl.h>
#include <glob.h>
#include <poll.h>
#include <spawn.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>
#include <tuple>

#include "base/codec.h"
#include "daemon/hook_runner.h"
#include "model/environment.h"
#include "model/job_state.h"
#include "step/cgroup.h"
#include "step/descriptors.h"
#include "step/execute.h"
#include "step/process_tree.h"

namespace drover {
namespace {

using Clock = std::chrono::steady_clock;

constexpr size_t kMaxHookBytes = size_t{16} << 20;
constexpr size_t kKeptOutputBytes = 4096;
// As much as a pipe can be made to hold.
constexpr int kMaxLastReads = 256;
constexpr int kLongestPollMs = 60'000;
constexpr int kKillPauseMs = 10;
constexpr int kMaxKillRounds = 500;

// As in Slurm, what a pattern matches runs from last to first, and matching nothing is a failure.
std::vector<std::string> ProgramsOf(const Hook& hook) {
  if (hook.patterns.empty()) return {hook.program};
  std::vector<std::string> programs;
  for (const std::string& pattern : hook.patterns) {
    glob_t found = {};
    if (glob(pattern.c_str(), GLOB_ERR, nullptr, &found) != 0) programs.push_back(pattern);
    for (size_t i = found.gl_pathc; i-- > 0;) programs.emplace_back(found.gl_pathv[i]);
    globfree(&found);
  }
  return programs;
}

class Warden {
 public:
  Warden(const Hook& hook, ProcessTree tree, Pipe output)
      : hook_(hook), tree_(std::move(tree)), output_(std::move(output)) {
    SetNonBlocking(output_.read_end.get());
    Environment environment = ParseEnvironment(hook.environment);
    environment.try_emplace("PATH", kHookPath);
    environment_ = ToEntries(environment);
  }

  HookOutcome Run() {
    for (const std::string& program : ProgramsOf(hook_)) {
      outcome_ = {.program = program};
      pid_t pid = 0;
      if (const int error = Spawn(program, pid); error != 0) {
        outcome_.started = false;
        outcome_.failure = fmt::format("could not be started: {}", std::strerror(error));
      } else {
        outcome_.failure = Await(pid);
        for (int reads = 0; reads < kMaxLastReads && ReadOutput();) ++reads;
      }
      if (!outcome_.ok()) break;
    }
    return outcome_;
  }

 private:
  int Spawn(const std::string& program, pid_t& pid) const {
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_adddup2(&actions, output_.write_end.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, output_.write_end.get(), STDERR_FILENO);
    std::vector<std::string> arguments = hook_.arguments;
    arguments.insert(arguments.begin(), program);
    const int error = SpawnAfresh(arguments, environment_, actions, pid);
    posix_spawn_file_actions_destroy(&actions);
    return error;
  }

  // Returns how it failed, if it did.
  std::string Await(pid_t pid) {
    while (true) {
      for (const ProcessTree::Ended& ended : tree_.Reap()) {
        if (ended.pid != pid) continue;
        const ExitStatus exit = FromWaitStatus(ended.wait_status);
        if (exit.signal != 0) return fmt::format("was killed by signal {}", exit.signal);
        return exit.code == 0 ? "" : fmt::format("exited with {}", exit.code);
      }
      const Duration left =
          hook_.time_limit - std::chrono::duration_cast<Duration>(Clock::now() - start_);
      if (left <= Duration()) {
        KillAll();
        const int64_t seconds = hook_.time_limit.count() / 1000;
        return fmt::format("timed out after {} second{}", seconds, seconds == 1 ? "" : "s");
      }
      std::array<pollfd, 2> events = {
          {{tree_.fd(), POLLIN, 0}, {output_.read_end.get(), POLLIN, 0}}};
      poll(events.data(), events.size(),
           static_cast<int>(std::min<int64_t>(left.count(), kLongestPollMs)));
      ReadOutput();
    }
  }

  bool ReadOutput() {
    std::array<char, kKeptOutputBytes> chunk;
    const ssize_t count = read(output_.read_end.get(), chunk.data(), chunk.size());
    if (count <= 0) return false;
    std::string& kept = outcome_.output.append(chunk.data(), count);
    kept.erase(0, kept.size() - std::min(kept.size(), kKeptOutputBytes));
    return true;
  }

  void KillAll() {
    for (int round = 0; round < kMaxKillRounds && tree_.Kill({}); ++round) {
      poll(nullptr, 0, kKillPauseMs);
      tree_.Reap();
    }
  }

  const Hook& hook_;
  ProcessTree tree_;
  Pipe output_;
  std::vector<std::string> environment_;
  const Clock::time_point start_ = Clock::now();
  HookOutcome outcome_;
};

Result<HookOutcome> Watch() {
  Hook hook;
  ASSIGN_OR_RETURN(const std::string bytes, ReadAll(STDIN_FILENO, kMaxHookBytes));
  RETURN_IF_ERROR(DecodeMessage(bytes, hook));
  Fd lock;
  if (!hook.lock_file.empty()) {
    ASSIGN_OR_RETURN(lock, OpenFile(hook.lock_file, O_RDONLY | O_CREAT));
    if (flock(lock.get(), LOCK_EX) != 0) return SystemError("cannot lock {}", hook.lock_file);
  }
  for (const std::string& folder : hook.cgroups)
    RETURN_IF_ERROR(Cgroup(folder).Write("cgroup.procs", "0"));
  ASSIGN_OR_RETURN(ProcessTree tree, ProcessTree::Create());
  ASSIGN_OR_RETURN(Pipe output, MakePipe());
  return Warden(hook, std::move(tree), std::move(output)).Run();
}

}  // namespace

int RunHookWarden() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  CloseAllBut({});
  setpgid(0, 0);
  std::ignore = chdir("/");
  umask(022);
  Result<HookOutcome> outcome = Watch();
  if (!outcome.ok()) {
    outcome = HookOutcome{.failure = "could not be started: " + outcome.error().message,
                          .started = false};
  }
  return WriteAll(STDOUT_FILENO, EncodeMessage(*outcome)).ok() ? 0 : 1;
}

}  // namespace drover
