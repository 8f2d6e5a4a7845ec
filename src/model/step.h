// A step: a batch script, or the tasks of one srun.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/id_set.h"
#include "base/time.h"
#include "model/gres.h"
#include "model/ids.h"
#include "model/job_request.h"
#include "model/job_state.h"
#include "model/usage.h"

namespace drover {

// What srun asks for inside a job, having merged its options with the SLURM_* variables.
// Zero or empty means "not given".
struct StepRequest {
  std::string name;
  uint32_t min_nodes = 0;
  uint32_t max_nodes = 0;
  uint32_t tasks = 0;
  uint32_t tasks_per_node = 0;
  uint32_t cpus_per_task = 0;
  uint32_t cpus_per_gpu = 0;
  // Only what srun's own options ask for. Without either, the step reserves no memory.
  std::optional<uint64_t> memory_per_node_mib;
  std::optional<uint64_t> memory_per_cpu_mib;
  // Without any of these, the step sees all the job's and reserves none.
  std::optional<List<Gres>> gres_per_node;  // Empty for --gres=none.
  Gres gpus_per_step;
  Gres gpus_per_task;
  std::string required_nodes;  // With an arbitrary distribution: one host for each task.
  std::string excluded_nodes;
  std::optional<uint32_t> relative;
  Distribution distribution;
  bool exact = false;    // Only the CPUs that its tasks need, not all the job's on its nodes.
  bool overlap = false;  // Neither waits for other steps nor makes them wait.
  bool overcommit = false;
  bool no_kill = false;
  std::optional<Duration> time_limit;
  std::string submit_line;
  Gres gpus_per_socket;
  uint32_t tasks_per_gpu = 0;
  std::optional<uint64_t> memory_per_gpu_mib;
  uint32_t threads_per_core = 0;
  GresBinding gres_binding = GresBinding::kDefault;
  // The tasks are another launcher's daemons. They see all that the job has, and reserve nothing.
  bool external_launcher = false;
  // The steps of one srun in several components of a job share an id and number their tasks as one.
  uint32_t least_id = 0;
  uint32_t first_task = 0;
  std::optional<Shared<ContainerName>> container;
  std::string constraint;
  FIELDS(name, min_nodes, max_nodes, tasks, tasks_per_node, cpus_per_task, cpus_per_gpu,
         memory_per_node_mib, memory_per_cpu_mib, gres_per_node, gpus_per_step, gpus_per_task,
         required_nodes, excluded_nodes, relative, distribution, exact, overlap, overcommit,
         no_kill, time_limit, submit_line, gpus_per_socket, tasks_per_gpu, memory_per_gpu_mib,
         threads_per_core, gres_binding, external_launcher, least_id, first_task, container,
         constraint)
};

// A step's part on one node.
struct StepNode {
  std::string node;
  std::vector<uint32_t> tasks;  // Task numbers, ascending.
  uint32_t cpus = 0;
  uint64_t memory_mib = 0;
  std::vector<GresGrant> gres;  // All that it may use, reserved or not.
  bool ended = false;
  IdSet cpu_ids;  // Of the job's: see NodeShare.
  FIELDS(node, tasks, cpus, memory_mib, gres, ended, cpu_ids)
};

// Why the controller is ending a run early.
enum class StopCause : uint8_t {
  kNone,
  kCancelled,
  kTimeLimit,
  kNodeFailure,
  kRequeue,
  kJobEnded,
  kPreempted
};

struct Step {
  StepId id{};
  std::string name;
  std::vector<StepNode> nodes;  // In the job's order.
  uint32_t cpus_per_task = 0;   // As asked for: may be zero.
  Distribution distribution;
  bool reserves_cpus = false;
  bool reserves_gres = false;
  bool no_kill = false;
  Duration time_limit{};  // kUnlimited unless it has its own.
  Time start_time;
  Time end_time;
  JobState state = JobState::kPending;
  StopCause stop = StopCause::kNone;
  ExitStatus exit;  // The worst of its tasks so far.
  Usage usage;
  std::string submit_line;
  std::string submit_host;
  std::optional<uint32_t> cancelled_by;  // If a user cancelled this step alone.
  std::string container_name;
  FIELDS(id, name, nodes, cpus_per_task, distribution, reserves_cpus, reserves_gres, no_kill,
         time_limit, start_time, end_time, state, stop, exit, usage, submit_line, submit_host,
         cancelled_by, container_name)
};

uint32_t TaskCount(const Step& step);
uint32_t CpuCount(const Step& step);
std::string NodeList(const Step& step);
// Empty if the step has no such task.
std::string NodeOfTask(const Step& step, uint32_t task);

}  // namespace drover
