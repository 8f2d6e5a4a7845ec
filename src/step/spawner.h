// The process, drover-step, that finds or forks a supervisor for each of an agent's runs.
//
// Forking the agent would copy its threads' locks and other users' data, and running a program for
// each run would cost more than a short job does. The spawner knows no job.
#pragma once

#include <sys/types.h>

#include <string>
#include <vector>

#include "base/files.h"
#include "step/run_plan.h"

namespace drover {

// The agent's handle on its spawner, which it starts again whenever it has died.
class Spawner {
 public:
  Spawner(std::string program, NodeContext context)
      : program_(std::move(program)), context_(std::move(context)) {}

  Status Start();
  // From here on `listener` stays open, in the spawner or its queue or the supervisor, until the
  // run has ended or can no longer start, whatever becomes of the agent.
  Status Spawn(const Launch& launch, const NodeSettings& settings, const Equipment& equipment,
               const Fd& listener);

 private:
  bool HasDied();

  std::string program_;
  NodeContext context_;
  pid_t pid_ = 0;
  Fd socket_;
};

// The main() of drover-step. `arguments` are those after the name.
int RunSpawner(const std::vector<std::string>& arguments);

}  // namespace drover
