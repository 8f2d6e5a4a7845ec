// What a user asks for in sbatch, salloc or srun. Zero or empty means "not given" throughout.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/container.h"
#include "model/gres.h"

namespace drover {

// Of a heterogeneous job.
inline constexpr uint32_t kMaxComponents = 128;

enum class Sharing : uint8_t { kDefault, kExclusive, kExclusiveUser, kOversubscribe };

// How a step's task numbers are dealt to its nodes. The default is block.
struct Distribution {
  enum class Kind : uint8_t { kDefault, kBlock, kCyclic, kPlane, kArbitrary };
  Kind kind = Kind::kDefault;
  uint32_t plane_size = 0;
  bool pack = false;
  // How a node's tasks take CPUs from its sockets, and from their cores.
  enum class Spread : uint8_t { kDefault, kBlock, kCyclic, kFullyCyclic };
  Spread over_sockets = Spread::kDefault;
  Spread over_cores = Spread::kDefault;
  bool no_pack = false;  // Overrides CR_Pack_Nodes.
  FIELDS(kind, plane_size, pack, over_sockets, over_cores, no_pack)
};

struct LicenseCount {
  std::string name;
  uint64_t count = 0;
  auto operator<=>(const LicenseCount&) const = default;
  FIELDS(name, count)
};

// --gres-flags. By default, CPUs near a job's devices are preferred.
enum class GresBinding : uint8_t { kDefault, kEnforce, kDisable };

struct ResourceRequest {
  uint32_t min_nodes = 0;
  uint32_t max_nodes = 0;  // -N2 sets both to 2.
  uint32_t tasks = 0;
  uint32_t tasks_per_node = 0;
  uint32_t tasks_per_socket = 0;
  uint32_t tasks_per_core = 0;
  uint32_t cpus_per_task = 0;
  uint32_t min_cpus_per_node = 0;
  // Only nodes with at least these will do.
  uint32_t sockets_per_node = 0;
  uint32_t cores_per_socket = 0;
  uint32_t threads_per_core = 0;  // Also: tasks use no more than this many of a core's threads.
  uint64_t tmp_disk_mib = 0;
  // At most one is set. Zero means all of each node's memory. The controller fills in the default.
  std::optional<uint64_t> memory_per_node_mib;
  std::optional<uint64_t> memory_per_cpu_mib;
  std::optional<uint64_t> memory_per_gpu_mib;
  std::vector<Gres> gres_per_node;  // --gres and --gpus-per-node
  Gres gpus_per_job;
  Gres gpus_per_task;
  uint32_t cpus_per_gpu = 0;
  uint32_t tasks_per_gpu = 0;
  std::string constraint;
  std::string preferred_constraint;  // --prefer
  std::string required_nodes;        // A host list, as is the next.
  std::string excluded_nodes;
  Sharing sharing = Sharing::kDefault;
  bool overcommit = false;
  bool contiguous = false;
  bool spread = false;
  bool use_min_nodes = false;
  Gres gpus_per_socket;
  GresBinding gres_binding = GresBinding::kDefault;
  uint32_t max_switches = 0;
  std::optional<Duration> switch_wait;  // How long it insists on that.
  uint32_t segment_nodes = 0;
  auto operator<=>(const ResourceRequest&) const = default;
  std::vector<LicenseCount> licenses;
  std::vector<std::string> reservations;  // Any one of them.
  std::optional<Duration> min_time;       // --time-min
  Time deadline;
  std::string preferred_nodes;  // A host list, from the controller: where its container is.
  FIELDS(min_nodes, max_nodes, tasks, tasks_per_node, tasks_per_socket, tasks_per_core,
         cpus_per_task, min_cpus_per_node, sockets_per_node, cores_per_socket, threads_per_core,
         tmp_disk_mib, memory_per_node_mib, memory_per_cpu_mib, memory_per_gpu_mib, gres_per_node,
         gpus_per_job, gpus_per_task, cpus_per_gpu, tasks_per_gpu, constraint, preferred_constraint,
         required_nodes, excluded_nodes, sharing, overcommit, contiguous, spread, use_min_nodes,
         gpus_per_socket, gres_binding, max_switches, switch_wait, segment_nodes, licenses,
         reservations, min_time, deadline, preferred_nodes)
};

// --signal
struct WarningSignal {
  int32_t signal = 0;
  Duration before_end{};
  bool batch_shell_only = false;
  FIELDS(signal, before_end, batch_shell_only)
};

enum class OpenMode : uint8_t { kDefault, kTruncate, kAppend };

// A soft limit of the submitting shell that the job is to have too.
struct ResourceLimit {
  uint32_t resource = 0;  // RLIMIT_*
  uint64_t value = 0;
  FIELDS(resource, value)
};

enum class JobKind : uint8_t {
  kBatch,
  kSrun,      // Made by srun for one step; ended if srun disappears.
  kSalloc,    // Ended if salloc disappears before it has seen the job start.
  kDetached,  // salloc --no-shell
};

struct JobRequest {
  JobKind kind = JobKind::kBatch;
  std::string name;
  std::vector<std::string> partitions;  // The controller fills in the default.
  std::string account;
  std::string qos;  // The controller fills in the default.
  std::string wckey;
  std::string comment;
  ResourceRequest resources;
  Distribution distribution;
  std::optional<Duration> time_limit;  // The one in force is Job::time_limit.
  Time begin;
  int32_t nice = 0;
  std::optional<uint32_t> priority;
  std::optional<bool> requeue;  // The controller fills in the default.
  bool no_kill = false;
  std::optional<bool> kill_on_invalid_dependency;
  WarningSignal warning;
  std::string work_dir;  // Absolute.
  std::string submit_dir;
  std::string command;  // The script's path or the program, for showing. Empty with --wrap.
  std::string submit_line;
  // File name patterns, as typed.
  std::string input;
  std::string output;
  std::string error;
  OpenMode open_mode = OpenMode::kDefault;
  std::string gpu_binding;  // As typed, for showing. Steps learn it from the environment.
  std::optional<bool> oom_kills_step;
  std::optional<Duration> sample_interval;  // --acctg-freq
  uint32_t mail_types = 0;                  // See model/mail.h.
  std::string mail_user;                    // Empty: the owner.
  bool reboot = false;
  std::optional<bool> wait_all_nodes;
  std::optional<Shared<ContainerName>> container;
  bool states_gpus = false;  // It says how many GPUs it wants, even if that is none.
  FIELDS(kind, name, partitions, account, qos, wckey, comment, resources, distribution, time_limit,
         begin, nice, priority, requeue, no_kill, kill_on_invalid_dependency, warning, work_dir,
         submit_dir, command, submit_line, input, output, error, open_mode, gpu_binding,
         oom_kills_step, sample_interval, mail_types, mail_user, reboot, wait_all_nodes, container,
         states_gpus)
};

// What only a job's owner and its supervisor may see of it, apart from the script. Stored by
// content.
struct BatchContext {
  std::vector<std::string> environment;  // NAME=VALUE
  std::vector<std::string> arguments;    // The script's, from $1 on.
  bool login_environment = false;        // `environment` goes on top of the user's login one.
  uint32_t umask = 0;
  std::vector<ResourceLimit> limits;  // All of them; the node picks by NodeSettings unless...
  bool limits_chosen = false;         // ...--propagate chose these.
  std::optional<Shared<ContainerOptions>> container;
  FIELDS(environment, arguments, login_environment, umask, limits, limits_chosen, container)
};

}  // namespace drover
