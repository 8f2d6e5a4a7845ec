// What the controller and an agent say to each other.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "model/cluster_config.h"
#include "model/config_files.h"
#include "model/gpu_readings.h"
#include "model/job.h"
#include "model/node.h"

namespace drover {

// An agent's first report on each connection. An Exited follows for each run that has ended.
struct Register {
  std::string node;
  AgentInfo info;
  // Changes when the host boots or the spool is lost. While it stays the same, a run that `runs`
  // lacks never started, so launching it again cannot run it twice.
  std::string incarnation;
  std::vector<RunKey> runs;  // Every run launched and not yet forgotten, ended or not.
  NodeLoad load;
  std::string config_digest;  // One of the two of the ConfigFiles that it has.
  std::string hostname;
  std::string source_address;            // Its host's, on the way to the controller.
  std::optional<NodeConfig> definition;  // slurmd -Z
  bool has_joined = false;               // This process has been welcomed before.
  bool claims_reboot = false;            // slurmd -b
  FIELDS(node, info, incarnation, runs, load, config_digest, hostname, source_address, definition,
         has_joined, claims_reboot)
};

// Sent at least three times within NodeSettings::silence_limit, and answered with a Heartbeat.
struct Heartbeat {
  NodeLoad load;
  FIELDS(load)
};

// All processes of the run are gone. Sent again on each connection until a Forget comes.
struct Exited {
  enum class How : uint8_t {
    kRan,
    kLaunchFailed,  // Such as an output file that can't be opened; `detail` says what.
    kStopped,       // Ended by a Stop, or by srun giving up or vanishing.
    kLost,          // The supervisor vanished and left no status.
  };
  RunKey run;
  How how = How::kRan;
  ExitStatus exit;  // The worst of its tasks.
  Usage usage;
  Time time;
  std::string detail;
  bool out_of_memory = false;   // The kernel killed a process for the limit, which `detail` gives.
  bool unkillable = false;      // In truth some are left, which SIGKILL has not ended in time.
  std::string container_image;  // The pinned image of the step's named container, if it has one.
  FIELDS(run, how, exit, usage, time, detail, out_of_memory, unkillable, container_image)
};

// Replaces AgentInfo::devices, as when a GPU has failed.
struct DevicesChanged {
  std::vector<Device> devices;
  FIELDS(devices)
};

// In place of Register, from a daemon that has no slurm.conf of its own. It is answered with a
// Welcome, and with another each time that the configuration changes.
struct FetchConfig {
  std::string config_digest;
  FIELDS(config_digest)
};

// In place of Register, from slurmd -F. It is answered with a Welcome that names a node.
struct ClaimFutureNode {
  Hardware hardware;
  std::string feature;
  std::string hostname;
  std::string address;
  FIELDS(hardware, feature, hostname, address)
};

// What is amiss with a node's files, for the controller's log.
struct ConfigComplaint {
  std::vector<std::string> lines;
  FIELDS(lines)
};

using Report = std::variant<std::monostate, Register, Heartbeat, Exited, DevicesChanged,
                            FetchConfig, ClaimFutureNode, ConfigComplaint>;

// The answer to Register, before any other order. Sent again when the settings change.
struct Welcome {
  NodeSettings settings;
  std::optional<ConfigFiles> files;  // If the daemon's differ.
  std::optional<NodeConfig> node;    // If it is dynamic, or was claimed.
  uint64_t epoch = 0;                // As in ControllerState.
  FIELDS(settings, files, node, epoch)
};

// The other answer. The connection then closes.
struct Refusal {
  std::string reason;
  FIELDS(reason)
};

// Harmless to repeat until the run is forgotten.
struct Launch {
  RunKey run;
  Shared<Job> job;  // Without its steps.
  Shared<Step> step;
  std::string script;  // For the batch step, as is the next.
  BatchContext context;
  std::string secret;                   // The key of its streams, or of a batch script's output.
  std::string usage_secret;             // The key with which sstat may ask.
  std::vector<Shared<Job>> components;  // For a heterogeneous job's batch step: all of them.
  std::optional<Shared<NamedContainer>> known_container;  // Of the step's container's name.
  FIELDS(run, job, step, script, context, secret, usage_secret, components, known_container)
};

// SIGCONT and SIGTERM to all the run's processes, and SIGKILL after KillWait. Harmless to repeat.
// The controller stops only runs that it has launched on this connection or seen in Register.
struct Stop {
  RunKey run;
  StopCause cause = StopCause::kNone;
  bool at_once = false;  // SIGKILL without waiting.
  FIELDS(run, cause, at_once)
};

struct SignalRun {
  RunKey run;
  int32_t signal = 0;
  bool with_children = false;  // For the batch step: not the shell alone.
  FIELDS(run, signal, with_children)
};

// Suspends or resumes. Harmless to repeat.
struct Freeze {
  RunKey run;
  bool frozen = false;
  FIELDS(run, frozen)
};

// A line for the run's standard error.
struct Notify {
  RunKey run;
  std::string message;
  FIELDS(run, message)
};

// The controller has the run's end on disk.
struct Forget {
  RunKey run;
  FIELDS(run)
};

// The agent is to run this HealthCheckProgram, unless the last one is still running.
struct CheckHealth {
  std::string program;
  FIELDS(program)
};

// The agent is to exit. Its supervisors go on.
struct Quit {};

// The agent is to run RebootProgram, once for each `issued`.
struct RebootNode {
  std::string program;
  Time issued;
  Duration time_limit{};
  FIELDS(program, issued, time_limit)
};

// GpuReadings go only from an agent to its supervisors.
using Order =
    std::variant<std::monostate, Welcome, Refusal, Heartbeat, Launch, Stop, SignalRun, Freeze,
                 Notify, Forget, Quit, GpuReadings, CheckDevices, CheckHealth, RebootNode>;

}  // namespace drover
