// Starts a node's tasks from one child of the supervisor: the starter.
//
// The starter enters the run's cgroups and then at once gives up root, so whatever touches the
// user's paths or variables runs as the user, and can block without blocking the supervisor. It
// starts all tasks but the last as its own siblings, without copying its memory, and then becomes
// the last. A batch job therefore costs one fork. If files on the node need labels, it stays to
// write them instead.
#pragma once

#include <sys/types.h>

#include <array>
#include <cstdint>
#include <vector>

#include "base/files.h"
#include "model/environment.h"
#include "step/enclosure.h"
#include "step/run_plan.h"
#include "step/stream_messages.h"

namespace drover {

class ContainerHost;

// A task's ends of those of its standard streams that lead to srun.
using StreamEnds = std::array<Fd, 3>;

// What a task starts with, beyond what srun ordered.
struct TaskExtras {
  Environment variables;
  Fd inherited;  // If valid, it stays open in this task alone, under the same number.
};

// What each task writes to the reports pipe before its program runs.
struct StartReport {
  // In place of a task: the rest of the pipe says why the tasks cannot be started.
  static constexpr uint32_t kFailure = UINT32_MAX;
  uint32_t local_task = 0;
  pid_t pid = 0;
};

struct StarterProcess {
  pid_t pid = 0;
  Fd reports;  // Non-blocking. Reaches its end when no more tasks will start.
};

// `ends` has an entry for each of the node's tasks, as has `extras` unless it is empty. Every
// signal must be blocked.
Result<StarterProcess> ForkStarter(const RunPlan& plan, const StartTasks& order,
                                   const Enclosure& enclosure, std::vector<StreamEnds> ends,
                                   std::vector<TaskExtras> extras,
                                   ContainerHost* container = nullptr);

}  // namespace drover
