// A supervisor's part in running a step in a container. Root makes the user's cache folder and
// opens two programs; all the rest happens in processes of the user's, inside the step's cgroups.
//
// The tasks are not bubblewrap's children. The starter enters the finished container's namespaces
// and starts them as it always does, so their signals, terminals, statuses and usage need nothing
// new.
#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "base/files.h"
#include "model/environment.h"
#include "step/container_messages.h"
#include "step/enclosure.h"
#include "step/run_plan.h"
#include "step/stream_messages.h"

namespace drover {

class ContainerHost {
 public:
  // Null for an order without a container.
  static Result<std::unique_ptr<ContainerHost>> Open(const RunPlan& plan, const StartTasks& order);
  explicit ContainerHost(const RunPlan& plan) : plan_(plan) {}

  // For the starter.

  // What it must keep open.
  std::vector<int> descriptors() const;
  // Has the container made or found, which may take as long as a pull. `notes` is where the user is
  // told of progress, or -1.
  Status Build(const Environment& environment, int notes);
  // Moves this process into it, and changes the last two to what they are there.
  Status Enter(const StartTasks& order, Environment& environment, std::string& work_dir);
  // Makes a task's command one that works after Enter.
  void Adapt(std::vector<std::string>& command) const;

  // For the supervisor.

  void OnStarterForked() { keeper_end_.Reset(); }
  // Lets the keeper go.
  void OnTasksEnded() const;
  // Once no process is left: starts the one that saves or removes the container, and returns its
  // id. Returns 0 if there is nothing, or nothing more, to do.
  pid_t StartClosing(const Enclosure& enclosure, bool tasks_ran);
  void OnClosed(int wait_status);
  // These two are known after that.
  const std::string& image() const { return image_; }
  const std::string& failure() const { return failure_; }

 private:
  Status Prepare(const ContainerOptions& options);
  Result<ContainerEntry> StartKeeper(int notes) const;

  const RunPlan& plan_;
  ContainerOrder order_;
  ContainerEntry entry_;
  Fd program_;
  Fd inside_program_;
  Fd own_end_;
  Fd keeper_end_;
  std::string script_inside_;
  Fd complaints_;  // The closing process's standard error.
  std::string image_;
  std::string failure_;
};

}  // namespace drover
