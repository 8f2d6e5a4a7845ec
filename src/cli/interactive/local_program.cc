#include "cli/interactive/local_program.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <csignal>
#include <string>
#include <vector>

#include "base/files.h"
#include "daemon/pid_file.h"

namespace drover {
namespace {

std::vector<char*> Pointers(std::vector<std::string>& strings) {
  std::vector<char*> pointers;
  pointers.reserve(strings.size() + 1);
  for (std::string& text : strings) pointers.push_back(text.data());
  pointers.push_back(nullptr);
  return pointers;
}

bool InForeground() { return tcgetpgrp(STDIN_FILENO) == getpgrp(); }

// Works from the background too, where SIGTTOU would stop the caller.
void GiveTerminalTo(pid_t group) {
  sigset_t blocked;
  sigset_t before;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTTOU);
  sigprocmask(SIG_BLOCK, &blocked, &before);
  tcsetpgrp(STDIN_FILENO, group);
  sigprocmask(SIG_SETMASK, &before, nullptr);
}

}  // namespace

Result<LocalProgram> LocalProgram::Start(const Arguments& command, const Environment& environment,
                                         const HeldSignals& signals, bool take_terminal) {
  Arguments words = command;
  std::vector<std::string> entries = ToEntries(environment);
  const std::vector<char*> argv = Pointers(words);
  const std::vector<char*> envp = Pointers(entries);
  const bool terminal = take_terminal && InForeground();
  // If it were ignored, the program's exit status would be thrown away.
  static_cast<void>(std::signal(SIGCHLD, SIG_DFL));

  std::array<int, 2> ends{};
  if (pipe2(ends.data(), O_CLOEXEC) != 0) return SystemError("cannot make a pipe");
  const Fd failure_in(ends[0]);
  Fd failure_out(ends[1]);
  const pid_t pid = fork();
  if (pid < 0) return SystemError("cannot start \"{}\"", command.front());
  if (pid == 0) {
    if (terminal && setpgid(0, 0) == 0) GiveTerminalTo(getpid());
    sigprocmask(SIG_SETMASK, &signals.original_mask(), nullptr);
    execvpe(argv.front(), argv.data(), envp.data());
    const int number = errno;
    _exit(write(failure_out.get(), &number, sizeof number) < 0 ? 2 : 1);
  }
  failure_out.Reset();
  const LocalProgram program(pid, terminal);
  int number = 0;
  if (read(failure_in.get(), &number, sizeof number) <= 0) return program;
  program.Wait();
  if (number == ENOENT) return Fail("Unable to find command \"{}\"", command.front());
  errno = number;
  return SystemError("Unable to exec command \"{}\"", command.front());
}

void LocalProgram::Signal(int signal) const { kill(has_terminal_ ? -pid_ : pid_, signal); }

std::optional<ExitStatus> LocalProgram::Poll() const {
  return Collect(has_terminal_ ? WNOHANG | WUNTRACED : WNOHANG);
}

ExitStatus LocalProgram::Wait() const { return Collect(0).value_or(ExitStatus{.code = 1}); }

bool LocalProgram::EndsWithin(Duration limit) const { return AwaitProcessEnd(pid_, limit); }

void LocalProgram::TakeTerminalBack() const {
  if (!has_terminal_) return;
  // After Ctrl-Z and bg, it is the user's shell's to keep.
  const pid_t holder = tcgetpgrp(STDIN_FILENO);
  if (holder == pid_ || (holder > 0 && kill(-holder, 0) != 0 && errno == ESRCH)) {
    GiveTerminalTo(getpgrp());
  }
}

std::optional<ExitStatus> LocalProgram::Collect(int flags) const {
  int status = 0;
  if (waitpid(pid_, &status, flags) != pid_) return std::nullopt;
  TakeTerminalBack();
  if (!WIFSTOPPED(status)) return FromWaitStatus(status);
  kill(0, SIGTSTP);
  if (InForeground()) GiveTerminalTo(pid_);
  Signal(SIGCONT);
  return std::nullopt;
}

}  // namespace drover
