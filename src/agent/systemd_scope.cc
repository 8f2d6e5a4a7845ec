#include "agent/systemd_scope.h"

#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <vector>

#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr int kPatienceMs = 30'000;
constexpr size_t kMaxComplaintBytes = 4096;
constexpr char kGreeting = '\0';

// `command` ends by running cat, which echoes a greeting and then reads until the agent is gone.
Result<pid_t> StartHolder(std::vector<std::string> command) {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot make a socket");
  }
  Fd ours(ends[0]);
  Fd theirs(ends[1]);
  RETURN_IF_ERROR(WriteAll(ours.get(), {&kGreeting, 1}));
  std::vector<char*> arguments;
  arguments.reserve(command.size() + 1);
  for (std::string& word : command) arguments.push_back(word.data());
  arguments.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    posix_spawn_file_actions_adddup2(&actions, theirs.get(), stream);
  }
  pid_t pid = 0;
  const int error = posix_spawnp(&pid, arguments[0], &actions, nullptr, arguments.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrorFromErrno(error, "cannot run " + command[0]);
  theirs.Reset();

  std::string complaint;
  pollfd readable{.fd = ours.get(), .events = POLLIN};
  for (char byte = 0;
       complaint.size() < kMaxComplaintBytes &&
       TEMP_FAILURE_RETRY(poll(&readable, 1, kPatienceMs)) == 1 && read(ours.get(), &byte, 1) == 1;
       complaint += byte) {
    if (byte != kGreeting) continue;
    ours.Release();
    return pid;
  }
  kill(pid, SIGKILL);
  waitpid(pid, nullptr, 0);
  return Fail("{} failed: {}", command[0], complaint.empty() ? "no answer" : Trim(complaint));
}

}  // namespace

bool SystemdIsRunning() { return access("/run/systemd/system", F_OK) == 0; }

Result<pid_t> StartScope(const std::string& unit, const std::string& slice) {
  return StartHolder({"systemd-run", "--quiet", "--scope", "--collect", "--unit=" + unit,
                      "--slice=" + slice, "--description=Drover's jobs", "--property=Delegate=yes",
                      "--property=TasksMax=infinity", "cat"});
}

Result<pid_t> StartHolder() { return StartHolder({"cat"}); }

}  // namespace drover
