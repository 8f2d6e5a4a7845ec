// What a supervisor does for a step without tasks: a job's prolog, epilog or extern step.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "daemon/hook_runner.h"
#include "step/login_door.h"
#include "step/task_group.h"

namespace drover {

class JobRun {
 public:
  // `failure` is empty if all went well. It is never called from inside a call here.
  using OnEnd = std::function<void(const std::string& failure)>;

  JobRun(IoLoop& loop, const RunPlan& plan, TaskGroup& group, OnEnd on_end)
      : loop_(loop), plan_(plan), group_(group), on_end_(std::move(on_end)) {}

  // A failure is the node's fault. An extern step then lasts until it is stopped.
  Status Start();
  // Kills all that the run has. Harmless to repeat.
  void Stop();

 private:
  Status StartExtern();
  void RunScripts(const OnEnd& then);
  void KillScripts();
  // The run's own. An epilog also removes the prolog's, with what that has left in the background.
  void RemoveEnclosures(const OnEnd& then);
  void RetryRemoval(Duration pause, const OnEnd& then);

  IoLoop& loop_;
  const RunPlan& plan_;
  TaskGroup& group_;
  OnEnd on_end_;
  std::unique_ptr<HookRunner> runner_;
  std::unique_ptr<LoginDoor> logins_;
  bool stopping_ = false;
  Duration stopped_at_{};
};

}  // namespace drover
