// Starts a plain script or lone task without copying the supervisor, which would cost more than a
// short program does.
//
// All is worked out beforehand. A child that shares the supervisor's memory then makes a fixed list
// of system calls: it gives up root, opens the user's files and runs the program. It touches
// nothing of the C library's, so the supervisor need not wait for it, and it may block or be killed
// at any point. If a call fails it gives up, and the starter, which can explain or mend that,
// begins anew.
#pragma once

#include <memory>

#include "step/task_starter.h"

namespace drover {

// Must last until the child's reports have reached their end, or the process has.
class DirectStart {
 public:
  // Null if the run needs a starter. Else `child` is the task, whose reports are empty.
  // The caller keeps `ends` open for a starter until then.
  static std::unique_ptr<DirectStart> Try(const RunPlan& plan, const StartTasks& order,
                                          const std::vector<StreamEnds>& ends,
                                          StarterProcess& child);
  virtual ~DirectStart() = default;

  // Whether nothing of the user's was run. Requires: the reports have reached their end.
  virtual bool gave_up() const = 0;
};

}  // namespace drover
