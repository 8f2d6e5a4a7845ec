// A program that salloc or srun runs on this host.
#pragma once

#include <sys/types.h>

#include <optional>

#include "cli/common/command.h"
#include "cli/interactive/held_signals.h"
#include "model/environment.h"

namespace drover {

class LocalProgram {
 public:
  // If this process has the terminal's foreground and `take_terminal` is set, the program gets it
  // in a process group of its own, until it ends or stops.
  static Result<LocalProgram> Start(const Arguments& command, const Environment& environment,
                                    const HeldSignals& signals, bool take_terminal);

  bool has_terminal() const { return has_terminal_; }
  void Signal(int signal) const;
  // How it ended, if it has. If it has been stopped from the terminal, this process stops too, and
  // both go on together.
  std::optional<ExitStatus> Poll() const;
  ExitStatus Wait() const;
  bool EndsWithin(Duration limit) const;
  void TakeTerminalBack() const;

 private:
  LocalProgram(pid_t pid, bool has_terminal) : pid_(pid), has_terminal_(has_terminal) {}

  std::optional<ExitStatus> Collect(int flags) const;

  pid_t pid_;
  bool has_terminal_;
};

}  // namespace drover
