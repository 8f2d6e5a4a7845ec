#include "step/task_environment.h"

#include <sys/resource.h>

#include "base/text.h"
#include "step/gpu_environment.h"

namespace drover {
namespace {}  // namespace

void AddStepVariables(const Step& step, bool preserve_counts, Environment& environment) {
  std::vector<uint32_t> counts;
  counts.reserve(step.nodes.size());
  for (const StepNode& node : step.nodes) counts.push_back(node.tasks.size());
  const std::string nodes = std::to_string(step.nodes.size());
  const std::string tasks = std::to_string(TaskCount(step));
  const std::string tasks_per_node = FormatRepeatedCounts(counts);
  environment["SLURM_STEP_ID"] = environment["SLURM_STEPID"] = StepName(step.id);
  environment["SLURM_STEP_NODELIST"] = NodeList(step);
  environment["SLURM_STEP_NUM_NODES"] = nodes;
  environment["SLURM_STEP_NUM_TASKS"] = tasks;
  environment["SLURM_STEP_TASKS_PER_NODE"] = tasks_per_node;
  if (step.cpus_per_task != 0) {
    environment["SLURM_CPUS_PER_TASK"] = std::to_string(step.cpus_per_task);
  }
  if (preserve_counts) return;
  environment["SLURM_NNODES"] = nodes;
  environment["SLURM_NTASKS"] = environment["SLURM_NPROCS"] = tasks;
  environment["SLURM_TASKS_PER_NODE"] = tasks_per_node;
}

void AddNodeVariables(const RunPlan& plan, Environment& environment) {
  const std::string& node = plan.context.node;
  const NodeShare& share = *FindShare(plan.job(), node);
  if (plan.batch()) {
    AddJobVariables(plan.job(), plan.settings.cluster_name, environment);
    AddComponentVariables(plan.launch.components, environment);
    environment["ENVIRONMENT"] = "BATCH";
    environment["HOSTNAME"] = node;
  }
  environment["SLURM_CONF"] = environment["DROVER_CONF"] = plan.context.config_path;
  environment["SLURMD_NODENAME"] = node;
  const bool located = !plan.equipment.topology_address.empty();
  environment["SLURM_TOPOLOGY_ADDR"] = located ? plan.equipment.topology_address : node;
  environment["SLURM_TOPOLOGY_ADDR_PATTERN"] = located ? plan.equipment.topology_pattern : "node";
  environment["SLURM_CPUS_ON_NODE"] = std::to_string(plan.batch() ? share.cpus : plan.part().cpus);
  environment["SLURM_GTIDS"] = CommaList(plan.part().tasks);
  environment["SLURM_PRIO_PROCESS"] = std::to_string(getpriority(PRIO_PROCESS, 0));
  AddGpuVariables(plan, environment);
}

void AddTaskVariables(const RunPlan& plan, const StartTasks& order, size_t local_task,
                      Environment& environment) {
  environment["SLURM_PROCID"] = std::to_string(plan.part().tasks[local_task]);
  environment["SLURM_LOCALID"] = std::to_string(local_task);
  environment["SLURM_NODEID"] = std::to_string(order.world.first_node + plan.node_number);
  BindTaskToGpus(plan, order, local_task, environment);
}

}  // namespace drover
