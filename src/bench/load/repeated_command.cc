#include "bench/load/repeated_command.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <utility>

#include "base/files.h"
#include "base/text.h"

namespace drover::load {
namespace {

constexpr size_t kMaxOutputBytes = size_t{1} << 30;

Result<std::string> RunCommand(std::vector<std::string> words, const std::string& config_path) {
  std::vector<char*> arguments(words.size() + 1);
  std::ranges::transform(words, arguments.begin(), [](std::string& word) { return word.data(); });
  std::string variable = "SLURM_CONF=" + config_path;
  const std::array<char*, 2> environment = {variable.data(), nullptr};
  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot make a pipe");
  const Fd reading(ends[0]);
  Fd writing(ends[1]);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
    posix_spawn_file_actions_adddup2(&actions, writing.get(), stream);
  pid_t pid = 0;
  const int error =
      posix_spawn(&pid, arguments[0], &actions, nullptr, arguments.data(), environment.data());
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrorFromErrno(error, "cannot run " + words[0]);
  writing.Reset();
  Result<std::string> output = ReadAll(reading.get(), kMaxOutputBytes);
  int status = 0;
  waitpid(pid, &status, 0);
  if (output.ok() && status != 0) return Fail("{} failed: {}", Join(words, " "), Trim(*output));
  return output;
}

}  // namespace

RepeatedCommand::RepeatedCommand(Plan plan)
    : plan_(std::move(plan)), thread_([this] { Repeat(); }) {}

const std::vector<RepeatedCommand::Run>& RepeatedCommand::Finish() {
  Stop();
  if (thread_.joinable()) thread_.join();
  return runs_;
}

void RepeatedCommand::Repeat() {
  using Clock = std::chrono::steady_clock;
  // Otherwise each command would begin by copying and closing the agents' thousands of sockets.
  // The loop's signal handlers need one of those descriptors, so they must run on its own thread.
  sigset_t handled;
  sigemptyset(&handled);
  for (const int signal : {SIGINT, SIGTERM}) sigaddset(&handled, signal);
  pthread_sigmask(SIG_BLOCK, &handled, nullptr);
  close_range(STDERR_FILENO + 1, ~0U, CLOSE_RANGE_UNSHARE);
  for (Clock::time_point next = Clock::now() + plan_.delay; runs_.size() < plan_.most_rounds;) {
    std::this_thread::sleep_until(next);
    if (stopping_ && !runs_.empty()) break;
    const Clock::time_point start = Clock::now();
    Result<std::string> output = RunCommand(plan_.words(runs_.size()), plan_.config_path);
    const Clock::time_point end = Clock::now();
    runs_.push_back(
        {std::chrono::duration<double, std::milli>(end - start).count(), std::move(output)});
    next = std::max(next + plan_.interval, end);
  }
  stopped_ = true;
}

}  // namespace drover::load
