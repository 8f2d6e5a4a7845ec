// Deals a step's CPUs on a node to its tasks, and binds the tasks to them.
#pragma once

#include <string>
#include <vector>

#include "model/environment.h"
#include "step/run_plan.h"
#include "step/stream_messages.h"

namespace drover {

// The job's and the step's on this node, numbered as in NodeShare. Never empty.
IdSet JobCpus(const RunPlan& plan);
IdSet StepCpus(const RunPlan& plan);

// For each of the node's tasks, its CPUs, numbered as in NodeShare.
std::vector<IdSet> DealCpus(const RunPlan& plan, const StartTasks& order);

class TaskBinding {
 public:
  // Fails if the order names CPUs that the step does not have.
  static Result<TaskBinding> Plan(const RunPlan& plan, const StartTasks& order);

  // For each of the node's tasks, the kernel's CPUs. Empty if tasks are left as they are.
  const std::vector<IdSet>& masks() const { return masks_; }
  // Why what the order asks for is not done, if so.
  const std::string& warning() const { return warning_; }

  void AddVariables(Environment& environment) const;
  // Binds the calling process. Returns what --cpu-bind=verbose shows, if that is asked for.
  Result<std::string> Apply(const RunPlan& plan, size_t local_task) const;

 private:
  std::vector<IdSet> masks_;
  std::string warning_;
  bool announced_ = false;
  bool verbose_ = false;
  bool none_ = false;
};

}  // namespace drover
