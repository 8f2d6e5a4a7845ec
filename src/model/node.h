// A node as sinfo and scontrol see it.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"
#include "model/cluster_config.h"
#include "model/gres.h"

namespace drover {

// Whether a node may take jobs, and if not, who said so. This outlasts a restart.
struct NodeCondition {
  // kPendingAction: it waits to be rebooted or powered down, and a drain ends with that.
  enum class Cause : uint8_t { kAdministrator, kSilence, kReboot, kHardware, kPendingAction };

  bool down = false;
  bool drain = false;
  bool fail = false;  // State=FAIL: a drain that is shown differently. `drain` is set too.
  Cause cause = Cause::kAdministrator;
  std::string reason;
  uint32_t reason_uid = 0;
  Time reason_time;
  FIELDS(down, drain, fail, cause, reason, reason_uid, reason_time)
};

// Where a node stands with power saving and reboots. This outlasts a restart.
struct NodePower {
  enum class Phase : uint8_t { kUp, kPoweringDown, kOff, kPoweringUp, kRebooting };
  enum class Wish : uint8_t { kNone, kPowerDown, kPowerUp, kReboot };
  enum class Program : uint8_t { kNone, kSuspend, kResume, kResumeFail, kReboot };
  enum class NextState : uint8_t { kUnchanged, kResume, kDown };

  Phase phase = Phase::kUp;
  Time since;
  Wish wish = Wish::kNone;                       // What is to be done once it can be.
  NextState next_state = NextState::kUnchanged;  // Once the wish is fulfilled.
  Program owed = Program::kNone;                 // The controller has yet to see this one end.
  bool operator==(const NodePower&) const = default;
  FIELDS(phase, since, wish, next_state, owed)
};

// What an agent says of itself when it connects.
struct AgentInfo {
  Hardware hardware;
  std::string address;  // Where srun dials it. Empty: the configured address.
  uint16_t port = 0;
  std::string version;
  std::string architecture;
  std::string operating_system;
  Time boot_time;
  Time start_time;
  std::vector<Device> devices;
  std::string fault;  // Why it can run no job, such as isolation that can't be had.
  FIELDS(hardware, address, port, version, architecture, operating_system, boot_time, start_time,
         devices, fault)
};

struct GpuLoad {
  uint32_t number = 0;  // As in Device.
  uint32_t busy_percent = 0;
  uint64_t memory_mib = 0;
  FIELDS(number, busy_percent, memory_mib)
};

struct NodeLoad {
  uint32_t load_percent = 0;  // The load average times 100.
  uint64_t free_memory_mib = 0;
  std::vector<GpuLoad> gpus;  // Only while the node has jobs, and of GPUs that can be measured.
  FIELDS(load_percent, free_memory_mib, gpus)
};

struct NodeRow {
  NodeConfig config;  // With scontrol's changes, and the memory that jobs can really have.
  NodeCondition condition;
  std::string comment;
  std::string extra;
  bool registered = false;  // Its agent has connected at some time; if not, it is UNKNOWN.
  bool responding = false;
  bool completing = false;
  AgentInfo agent;
  NodeLoad load;
  uint32_t allocated_cpus = 0;
  uint64_t allocated_memory_mib = 0;
  std::vector<GresGrant> allocated_gres;  // One for each of config.gres.
  Time last_busy;
  std::string reservation;  // The one that is in force on it.
  bool in_maintenance = false;
  bool planned = false;  // It is promised to a waiting job.
  NodePower power;
  bool future = false;
  bool dynamic_future = false;  // A FUTURE node that an agent has taken with slurmd -F.
  uint32_t jobs = 0;            // Those that hold any of it, also while suspended or completing.
  FIELDS(config, condition, comment, extra, registered, responding, completing, agent, load,
         allocated_cpus, allocated_memory_mib, allocated_gres, last_busy, reservation,
         in_maintenance, planned, power, future, dynamic_future, jobs)
};

}  // namespace drover
