// TaskProlog and TaskEpilog, and srun's --task-prolog and --task-epilog. All run as the job's user,
// inside the run's fences.
#pragma once

#include <sys/types.h>

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "step/process_tree.h"
#include "step/task_starter.h"

namespace drover {

// In the order in which they run.
std::vector<std::string> TaskPrologsOf(const RunPlan& plan, const StartTasks& order);

// For a task, once it has its streams. Obeys the export, unset and print lines that each writes.
Status RunTaskPrologs(const std::vector<std::string>& programs, const std::string& work_dir,
                      Duration limit, Environment& environment);

// Runs the epilogs once for each task, with that task's variables.
class TaskEpilogs {
 public:
  // Nothing if the run has none.
  static std::optional<TaskEpilogs> Of(const RunPlan& plan, const StartTasks& order);

  Status Start(const Enclosure& enclosure);
  bool started() const { return starter_.pid != 0; }
  Duration time_limit() const;
  // Is told of every child that ends after Start(), and says whether the epilogs all have.
  bool OnReaped(const std::vector<ProcessTree::Ended>& ended);

 private:
  TaskEpilogs(RunPlan plan, StartTasks order) : plan_(std::move(plan)), order_(std::move(order)) {}

  RunPlan plan_;
  StartTasks order_;
  StarterProcess starter_;
  std::set<pid_t> running_;
};

}  // namespace drover
