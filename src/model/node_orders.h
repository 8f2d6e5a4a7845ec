// What the controller and an agent say to each other.
#pragma once

#include <cstdint>
#include <string>
#include <variant>
#include <vector>

#include "model/cluster_config.h"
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
  FIELDS(node, info, incarnation, runs, load)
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
  bool out_of_memory = false;  // The kernel killed a process for the limit, which `detail` gives.
  bool unkillable = false;     // In truth some are left, which SIGKILL has not ended in time.
  FIELDS(run, how, exit, usage, time, detail, out_of_memory, unkillable)
};

// Replaces AgentInfo::devices, as when a GPU has failed.
struct DevicesChanged {
  std::vector<Device> devices;
  FIELDS(devices)
};

using Report = std::variant<std::monostate, Register, Heartbeat, Exited, DevicesChanged>;

// The answer to Register, before any other order. Sent again when the settings change.
struct Welcome {
  NodeSettings settings;
  FIELDS(settings)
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
  std::string secret;                   // For other steps: the key of their streams.
  std::string usage_secret;             // The key with which sstat may ask.
  std::vector<Shared<Job>> components;  // For a heterogeneous job's batch step: all of them.
  FIELDS(run, job, step, script, context, secret, usage_secret, components)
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

// GpuReadings go only from an agent to its supervisors.
using Order = std::variant<std::monostate, Welcome, Refusal, Heartbeat, Launch, Stop, SignalRun,
                           Freeze, Notify, Forget, Quit, GpuReadings, CheckDevices, CheckHealth>;

}  // namespace drover
