// The names to which the program `drover` answers, and its subcommands.
#pragma once

#include "cli/common/command.h"

namespace drover {

extern const Command kDrover;
extern const Command kDroverUp;
extern const Command kDroverDown;
extern const Command kDroverEtcd;
extern const Command kDroverOperator;
extern const Command kDroverPod;
extern const Command kSlurmctld;
extern const Command kSlurmd;
extern const Command kSlurmdbd;
extern const Command kSlurmrestd;
extern const Command kSackd;

inline int ExitStatusOf(const Command& command, const Status& status) {
  return status.ok() ? 0 : ReportError(command, status.error());
}

}  // namespace drover
