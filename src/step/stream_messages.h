// What srun and a supervisor say to each other. docs/spool-format.md describes the protocol.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <variant>
#include <vector>

#include "model/binding.h"
#include "model/cluster_config.h"
#include "model/job_request.h"
#include "model/step.h"
#include "mpi/exchange.h"
#include "step/mpi_messages.h"
#include "step/x11_message.h"

namespace drover {

// From srun.

// Where one of the tasks' three standard streams leads.
struct Route {
  enum class Kind : uint8_t {
    kSrun,
    kOneTask,  // To srun for `task`, and nowhere for the others.
    kNowhere,
    kPattern,  // A file on the node for each task, relative to the working folder.
    kPath,     // A file on the node.
  };
  Kind kind = Kind::kSrun;
  uint32_t task = 0;
  std::string file;
  FIELDS(kind, task, file)
};

inline bool LeadsToSrun(const Route& route, uint32_t task) {
  return route.kind == Route::Kind::kSrun ||
         (route.kind == Route::Kind::kOneTask && route.task == task);
}

struct WindowSize {
  uint16_t rows = 0;
  uint16_t columns = 0;
  FIELDS(rows, columns)
};

// All the steps that one srun runs together, as MPI sees them. Empty for a step by itself.
struct World {
  std::string name;  // JOB.STEP of the first.
  mpi::Layout layout;
  uint32_t first_node = 0;  // Where this step's nodes begin in `layout`.
  FIELDS(name, layout, first_node)
};

// The first message. A supervisor makes one of its own for a batch script.
struct StartTasks {
  std::vector<List<std::string>> commands;  // One for all the node's tasks, or one for each.
  std::vector<std::string> environment;
  std::string work_dir;
  Route input;
  Route output;
  Route error;
  bool append = false;
  bool label = false;  // For files on the node. srun labels what it is sent.
  bool unbuffered = false;
  std::optional<WindowSize> terminal;  // Task 0 runs on a pseudo-terminal of this size.
  uint32_t umask = 0;
  std::vector<ResourceLimit> limits;
  bool limits_chosen = false;
  GpuBinding gpu_binding;
  CpuBinding cpu_binding;
  uint32_t threads_per_core = 0;    // Tasks use no more of a core's. Zero: all.
  MpiType mpi = MpiType::kDefault;  // With MpiDefault applied.
  bool oom_kills_step = false;
  std::optional<Duration> sample_interval;  // In place of the job's or the cluster's.
  World world;
  std::string task_prolog;  // The user's own, as is the next.
  std::string task_epilog;
  std::optional<Shared<ContainerOptions>> container;
  std::string x11_cookie;    // If set, the node has an X display, for which this is the cookie.
  std::string srun_address;  // For a supervisor on srun's host, whose connection has none.
  FIELDS(commands, environment, work_dir, input, output, error, append, label, unbuffered, terminal,
         umask, limits, limits_chosen, gpu_binding, cpu_binding, threads_per_core, mpi,
         oom_kills_step, sample_interval, world, task_prolog, task_epilog, container, x11_cookie,
         srun_address)
};

struct Input {
  std::string bytes;  // Empty at the end.
  FIELDS(bytes)
};

struct ForwardSignal {
  int32_t signal = 0;
  FIELDS(signal)
};

struct EndTasks {
  bool at_once = false;  // As in Stop.
  FIELDS(at_once)
};

// From a supervisor.

// Whole lines, unless the step is unbuffered, a line is too long, or the stream has ended.
struct Output {
  uint32_t task = 0;
  bool error = false;
  std::string bytes;
  FIELDS(task, error, bytes)
};

struct TaskEnd {
  uint32_t task = 0;
  ExitStatus exit;
  bool dumped_core = false;
  bool out_of_memory = false;
  FIELDS(task, exit, dumped_core, out_of_memory)
};

struct TasksEnded {
  std::vector<TaskEnd> tasks;
  FIELDS(tasks)
};

// From `scontrol notify`.
struct Notice {
  std::string text;
  FIELDS(text)
};

// The controller is ending the step.
struct Stopping {};

// The last message: every process is gone and all output has been sent.
struct Finished {
  std::string failure;  // Why the tasks could not be started, if so.
  FIELDS(failure)
};

using StreamMessage =
    std::variant<std::monostate, StartTasks, Input, ForwardSignal, WindowSize, EndTasks, Output,
                 TasksEnded, Stopping, Finished, Notice, MpiMessage, X11Message>;

// Offsets count the bytes of encoded messages since the step began, in each direction.
struct StreamFrame {
  uint32_t protocol = 0;
  uint64_t acknowledged = 0;
  uint64_t offset = 0;
  std::string message;  // Empty if the frame only greets or acknowledges.
  FIELDS(protocol, acknowledged, offset, message)
};

inline constexpr uint64_t kMaxWindowBytes = uint64_t{1} << 20;
inline constexpr uint64_t kMinWindowBytes = uint64_t{64} << 10;
// A sender reads no more input or output while this much is unacknowledged. It is less for a wide
// step, since srun has a window for each node.
inline uint64_t WindowFor(size_t node_count) {
  return std::clamp(16 * kMaxWindowBytes / node_count, kMinWindowBytes, kMaxWindowBytes);
}

// How long a supervisor waits for srun: at first, after a connection has closed, and while the
// agent or the network may be to blame. A killed srun and a cut connection look the same from the
// node, but a live srun dials again at once.
inline constexpr Duration kFirstContactLimit = std::chrono::seconds(60);
inline constexpr Duration kReturnLimit = std::chrono::seconds(2);
inline constexpr Duration kExcusedAbsenceLimit = std::chrono::seconds(300);

std::string Encode(const StreamMessage& message);
std::string Encode(const StreamFrame& frame);
Status Decode(std::string_view bytes, StreamMessage& message);
Status Decode(std::string_view bytes, StreamFrame& frame);

// What srun sends in the clear, so that the agent can find the supervisor.
inline constexpr size_t kPreambleBytes = 24;
std::string EncodePreamble(const RunKey& run);
Result<RunKey> DecodePreamble(std::string_view bytes);

}  // namespace drover
