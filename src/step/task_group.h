// The processes of one run, from the start of its tasks until the last descendant is gone.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "step/container_host.h"
#include "step/process_tree.h"
#include "step/task_hooks.h"
#include "step/task_starter.h"
#include "wire/io_loop.h"

namespace drover {

class TaskGroup {
 public:
  // None runs inside one of the calls below.
  struct Handlers {
    std::function<void(const TaskEnd& end)> on_task_end;
    std::function<void()> on_gone;
    // For every process, and for a task before on_task_end. May be empty.
    std::function<void(pid_t pid, std::optional<uint32_t> local_task, const ProcessUsage& usage)>
        on_reaped;
    // Processes have outlasted SIGKILL by UnkillableStepTimeout.
    std::function<void()> on_unkillable;
  };

  TaskGroup(IoLoop& loop, const RunPlan& plan, ProcessTree& tree, Handlers handlers);

  // Sets up what keeps the run apart from others. A failure is the node's fault.
  Status Enclose();
  // For a child of the supervisor that serves the tasks: call it there, while still root. Such a
  // child is killed when the tasks have ended.
  Status JoinEnclosure() const;
  Status Start(const StartTasks& order, std::vector<StreamEnds> ends,
               std::vector<TaskExtras> extras = {});
  bool started() const { return starter_.pid != 0; }
  // Whether a task is yet to end. Other processes may outlast the tasks briefly.
  bool running() const { return tasks_left_ > 0; }

  // These three may come before the tasks have started, and then wait for them.
  void Signal(int signal, bool with_children);
  void Freeze(bool frozen);
  bool frozen() const { return frozen_; }
  // SIGTERM, and SIGKILL after `grace`. Repeating it can only bring the SIGKILL forward to now.
  void Terminate(Duration grace);

  ExitStatus worst_exit() const { return worst_exit_; }
  const ProcessTree& tree() const { return tree_; }
  // The tasks that still run, each with its place among the node's.
  const std::map<pid_t, uint32_t>& running_tasks() const { return local_task_of_; }
  // The most that the run's processes have held together, if a cgroup counts it.
  std::optional<uint64_t> PeakMemoryKib() const;
  // If the kernel killed a process for the memory limit: a sentence with the limit and the peak.
  const std::optional<std::string>& out_of_memory() const { return out_of_memory_; }
  // Why the tasks could not be started, if so.
  const std::optional<std::string>& failure() const { return failure_; }
  // Null unless the tasks run in one.
  const ContainerHost* container() const { return container_.get(); }

 private:
  bool starting() const { return !started() || starter_.reports.valid(); }
  // Goes on looking for as long as a device's file is missing.
  Status FenceDevices();
  void WatchForOomKills();
  void Collect();
  // Says whether they have started, which they do once no other process is left.
  bool StartEpilogs();
  // Likewise for the process that saves or removes the container, after those.
  bool StartClosing();
  void LimitClosing();
  void StopSweeping();
  void Finish();
  void RemoveEnclosure(int attempts_left);
  void ReadReports();
  void OnAllStarted();
  void EndTask(uint32_t local_task, int wait_status);
  // Kills everything, again and again, until nothing is left.
  void Sweep();
  void KillRemaining();

  IoLoop& loop_;
  const RunPlan& plan_;
  ProcessTree& tree_;
  Handlers handlers_;
  Enclosure enclosure_;
  std::unique_ptr<IoLoop::Watch> children_watch_;
  StarterProcess starter_;
  std::optional<int> starter_status_;
  std::unique_ptr<IoLoop::Watch> reports_watch_;
  std::string unread_reports_;
  uint32_t reported_tasks_ = 0;
  size_t tasks_left_ = 0;
  std::map<pid_t, uint32_t> local_task_of_;
  std::map<int, bool> early_signals_;
  bool frozen_ = false;
  bool in_grace_ = false;
  std::optional<Duration> sweeping_since_;
  Loop::TimerId sweep_timer_ = Loop::TimerId::kNone;
  Loop::TimerId unkillable_timer_ = Loop::TimerId::kNone;
  std::optional<TaskEpilogs> epilogs_;
  bool in_epilogs_ = false;
  std::unique_ptr<ContainerHost> container_;
  pid_t closer_ = 0;
  bool terminated_ = false;
  bool gone_ = false;
  ExitStatus worst_exit_;
  std::optional<std::string> failure_;
  uint64_t tasks_out_of_memory_ = 0;
  std::optional<std::string> out_of_memory_;
  std::optional<uint64_t> final_peak_kib_;
};

}  // namespace drover
