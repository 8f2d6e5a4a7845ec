// What slurm.conf says. config/ fills in Slurm's defaults.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/log_style.h"
#include "base/time.h"
#include "model/auth_config.h"
#include "model/binding.h"
#include "model/container.h"
#include "model/device.h"
#include "model/failover.h"
#include "model/gres.h"
#include "model/hooks.h"
#include "model/tokens.h"
#include "model/topology.h"

namespace drover {

struct Hardware {
  uint32_t cpus = 0;
  uint32_t boards = 0;
  uint32_t sockets = 0;  // Over all boards.
  uint32_t cores_per_socket = 0;
  uint32_t threads_per_core = 0;
  uint64_t memory_mib = 0;
  uint64_t tmp_disk_mib = 0;
  bool operator==(const Hardware&) const = default;
  FIELDS(cpus, boards, sockets, cores_per_socket, threads_per_core, memory_mib, tmp_disk_mib)
};

// What an agent counts as a socket.
enum class SocketUnit : uint8_t { kPackage, kL3Cache, kNumaNode };

struct NodeConfig {
  enum class InitialState : uint8_t { kUp, kDown, kDrain, kFuture };

  std::string name;
  std::string hostname;
  std::string address;
  uint16_t port = 0;
  Hardware hardware;
  uint64_t reserved_memory_mib = 0;  // MemSpecLimit
  uint32_t weight = 0;
  std::vector<std::string> features;
  std::vector<Gres> gres;
  InitialState initial_state = InitialState::kUp;
  std::string initial_reason;
  // Not from slurm.conf: the controller fills in the agent's, as far as `gres` counts them. Of a
  // name that has none, the resources are only counted, and GPUs are numbered in `gres`'s order.
  std::vector<Device> devices;
  // The names in `gres` marked no_consume: each job may ask for up to the whole count.
  std::vector<std::string> unconsumed_gres;
  bool cloud = false;    // State=CLOUD: it starts powered down.
  bool dynamic = false;  // It is not in slurm.conf, but was created or has joined.
  bool operator==(const NodeConfig&) const = default;
  FIELDS(name, hostname, address, port, hardware, reserved_memory_mib, weight, features, gres,
         initial_state, initial_reason, devices, unconsumed_gres, cloud, dynamic)
};

// Zero means not set. Of each pair, at most one is set.
struct MemoryPolicy {
  uint64_t default_per_cpu_mib = 0;
  uint64_t default_per_node_mib = 0;
  uint64_t max_per_cpu_mib = 0;
  uint64_t max_per_node_mib = 0;
  uint64_t default_per_gpu_mib = 0;
  FIELDS(default_per_cpu_mib, default_per_node_mib, max_per_cpu_mib, max_per_node_mib,
         default_per_gpu_mib)
};

enum class PreemptMode : uint8_t { kOff, kCancel, kRequeue, kSuspend };
enum class CpuUnit : uint8_t { kCore, kCpu, kSocket, kNode };

struct TresWeight {
  std::string name;   // As in TresAmount.
  double weight = 0;  // Of "mem", for a MiB.
  FIELDS(name, weight)
};

// How the weighed resources make up a job's billing. Licences are always added.
enum class BillingRule : uint8_t { kSum, kLargest, kLargestPlusGres };

enum class PartitionState : uint8_t { kUp, kDown, kDrain, kInactive };

// Cluster-wide defaults (DefMemPerCPU, OverTimeLimit, ...) are already folded in.
struct Partition {
  // Whether scontrol made it, or took it away. Only the controller's state holds a deleted one.
  enum class Origin : uint8_t { kFile, kCreated, kDeleted };

  std::string name;
  std::vector<std::string> nodes;
  bool is_default = false;
  PartitionState state = PartitionState::kUp;
  Duration max_time = kUnlimited;
  std::optional<Duration> default_time;
  Duration over_time_limit{};
  uint32_t min_nodes = 0;
  std::optional<uint32_t> max_nodes;
  std::optional<uint32_t> max_cpus_per_node;
  MemoryPolicy memory;
  uint32_t default_cpus_per_gpu = 0;
  uint32_t priority_tier = 1;
  uint32_t priority_job_factor = 1;
  bool exclusive = false;  // OverSubscribe=EXCLUSIVE
  bool exclusive_user = false;
  bool hidden = false;
  bool root_only = false;
  bool disable_root_jobs = false;
  bool least_loaded_first = false;  // LLN
  // An empty Allow list allows all.
  std::vector<std::string> allow_groups;
  std::vector<std::string> allow_accounts;
  std::vector<std::string> deny_accounts;
  std::vector<std::string> allow_qos;
  std::vector<std::string> deny_qos;
  std::vector<std::string> allow_submit_hosts;  // AllocNodes
  std::string alternate;
  // What the partition sets for itself, which is all that `scontrol show partition` shows.
  MemoryPolicy own_memory;
  uint32_t own_cpus_per_gpu = 0;
  std::optional<Duration> own_over_time_limit;
  std::string qos;
  std::vector<TresWeight> billing_weights;
  std::string billing_text;  // As typed.
  std::optional<PreemptMode> preempt_mode;
  Duration grace_time{};
  uint32_t jobs_per_cpu = 1;  // OverSubscribe=YES:N or FORCE:N
  bool forces_oversubscription = false;
  bool requires_reservation = false;
  std::optional<CpuUnit> cpu_unit;
  std::vector<std::string>
      node_sets;  // Those that Nodes= names, and ALL: dynamic nodes join by them.
  std::optional<Duration> suspend_time;
  std::optional<Duration> suspend_timeout;
  std::optional<Duration> resume_timeout;
  bool power_down_on_idle = false;
  Origin origin = Origin::kFile;
  bool gpus_by_default = false;  // DroverDefaultGpus=ALL
  FIELDS(name, nodes, is_default, state, max_time, default_time, over_time_limit, min_nodes,
         max_nodes, max_cpus_per_node, memory, default_cpus_per_gpu, priority_tier,
         priority_job_factor, exclusive, exclusive_user, hidden, root_only, disable_root_jobs,
         least_loaded_first, allow_groups, allow_accounts, deny_accounts, allow_qos, deny_qos,
         allow_submit_hosts, alternate, own_memory, own_cpus_per_gpu, own_over_time_limit, qos,
         billing_weights, billing_text, preempt_mode, grace_time, jobs_per_cpu,
         forces_oversubscription, requires_reservation, cpu_unit, node_sets, suspend_time,
         suspend_timeout, resume_timeout, power_down_on_idle, origin, gpus_by_default)
};

// kDefault offers both PMIx and PMI-2 to a step of several tasks.
enum class MpiType : uint8_t { kDefault, kNone, kPmi2, kPmix };

// What agents and supervisors are told by the controller.
struct NodeSettings {
  std::string cluster_name;
  Duration kill_wait{};
  Duration silence_limit{};                 // SlurmdTimeout. Zero: a silent node never goes down.
  std::vector<uint32_t> propagated_limits;  // RLIMIT_* values.
  std::string tmp_folder;                   // TmpFS
  bool kill_on_bad_exit = false;            // srun's default for -K, as is the next for -W.
  Duration wait_time{};
  MpiType mpi_default = MpiType::kDefault;
  Duration sample_interval{};  // JobAcctGatherFrequency. Zero: usage is measured only at the end.
  CpuBinding default_binding;  // TaskPluginParam
  bool oom_kills_step = false;
  bool block_over_sockets = false;  // CR_CORE_DEFAULT_DIST_BLOCK. Otherwise the default is cyclic.
  std::string salloc_command;  // For sh -c, when salloc is given none. Empty: the user's shell.
  NodeHooks hooks;
  std::optional<Shared<ContainerSettings>> containers;
  // Autobind: for a step whose tasks match neither its threads, its cores nor its sockets.
  CpuBinding::Kind fallback_binding = CpuBinding::Kind::kDefault;
  FIELDS(cluster_name, kill_wait, silence_limit, propagated_limits, tmp_folder, kill_on_bad_exit,
         wait_time, mpi_default, sample_interval, default_binding, oom_kills_step,
         block_over_sockets, salloc_command, hooks, containers, fallback_binding)
};

// Where a daemon keeps its files. An agent's may hold %n and %h. What slurm.conf does not name is
// empty until the daemon chooses it.
struct DaemonFiles {
  std::string pid_file;
  std::string log_file;
  std::string folder;  // StateSaveLocation or SlurmdSpoolDir
  LogLevel log_level = LogLevel::kInfo;
  LogLevel syslog_level = LogLevel::kQuiet;
  LogTimeFormat log_time_format = LogTimeFormat::kIso8601Ms;
};

// A line of `scontrol show config`.
struct ShownSetting {
  std::string name;
  std::string value;
  FIELDS(name, value)
};

// PrivateData: what a user sees only of their own.
struct Privacy {
  bool accounts = false;
  bool events = false;
  bool jobs = false;
  bool nodes = false;
  bool partitions = false;
  bool reservations = false;
  bool usage = false;
  bool users = false;
};

// Where accounts and history are kept.
struct AccountingConfig {
  bool uses_server = false;  // slurmdbd, and not the controller's own files.
  std::string host = "localhost";
  uint16_t port = 6819;
  std::string munge_socket;  // AccountingStoragePass. Empty: the cluster's own.
  bool stores_jobs = true;   // AccountingStorageEnforce=nojobs, and nosteps.
  bool stores_steps = true;
  bool stores_comments = true;  // AccountingStoreJobComment
  bool operator==(const AccountingConfig&) const = default;
};

struct SchedulingConfig;
// What holds where slurm.conf says nothing.
Shared<SchedulingConfig> DefaultScheduling();
struct NodePolicy;
Shared<NodePolicy> DefaultNodePolicy();
struct ConfigFiles;
struct EtcdConfig;

struct ClusterConfig {
  using CpuUnit = drover::CpuUnit;
  enum class EnforceLimits : uint8_t { kNo, kAny, kAll };

  std::string path;
  NodeSettings node_settings;
  std::string controller_host;  // The primary, as is the next.
  std::string controller_address;
  uint16_t controller_port = 0;
  FailoverConfig failover;
  std::string slurm_user;
  uint32_t slurm_uid = 0;  // Root's if this host has no such user.
  AuthConfig auth;
  TokenConfig tokens;
  std::string socket_folder;  // Empty: the usual one. See wire/locate.h.
  DaemonFiles controller_files;
  DaemonFiles agent_files;
  Duration message_timeout = std::chrono::seconds(10);

  std::vector<NodeConfig> nodes;  // In HostLess order.
  std::vector<Partition> partitions;
  std::vector<std::string> gres_types;
  // From AccountingStorageTRES: gpu, gpu:a100, and licences with their prefix, as license/solver.
  std::vector<std::string> tracked_gres;

  Topology topology;

  // Each is true only if slurm.conf names it.
  bool task_affinity = false;
  bool task_cgroup = false;
  bool proctrack_cgroup = false;
  bool private_folders = false;  // job_container/tmpfs

  bool enforce_gres_binding = false;  // SelectTypeParameters=ENFORCE_BINDING_GRES
  bool one_task_per_core = false;     // CR_ONE_TASK_PER_CORE: the default of --ntasks-per-core.
  bool packs_nodes = false;           // CR_Pack_Nodes
  SocketUnit socket_unit = SocketUnit::kPackage;
  Duration max_switch_wait = std::chrono::seconds(300);
  CpuUnit cpu_unit = CpuUnit::kCore;
  bool memory_is_consumed = true;
  bool config_overrides = false;  // Trust the file over what agents find.
  uint32_t return_to_service = 0;
  EnforceLimits enforce_partition_limits = EnforceLimits::kNo;
  uint64_t first_job_id = 1;
  uint32_t max_job_count = 10'000;
  uint32_t max_array_size = 1001;
  uint32_t max_step_count = 40'000;
  uint32_t max_tasks_per_node = 512;
  Duration min_job_age = std::chrono::seconds(300);
  Duration inactive_limit{};
  bool job_requeue = true;
  // Long enough that tools which poll see a requeue, and that a job which keeps requeueing can't
  // spin.
  Duration requeue_delay = std::chrono::seconds(5);
  bool job_file_append = false;
  bool kill_invalid_dependents = false;
  bool local_singletons = false;  // They wait for no namesake from another cluster.

  ControllerHooks hooks;
  AccountingConfig accounting;
  Shared<EtcdConfig> etcd;  // Null if the log is in StateSaveLocation.
  Privacy privacy;
  bool tracks_wckeys = false;
  Shared<SchedulingConfig> scheduling = DefaultScheduling();
  Shared<NodePolicy> node_policy = DefaultNodePolicy();
  Shared<ConfigFiles> files;  // As they were when this was read. Null except in a daemon.

  std::vector<ShownSetting> shown;
  // Sentences for the controller's log: settings not yet in effect, old names and the like.
  std::vector<std::string> notes;
};

}  // namespace drover
