// srun's second half: starts the tasks of a step that the controller has granted, carries their
// streams and signals, and reports how they ended.
#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "cli/launch/x11_server.h"
#include "model/environment.h"
#include "model/requests.h"

namespace drover {

struct LaunchOptions {
  std::vector<std::string> command;  // With multi_prog: the file's path, then arguments.
  bool multi_prog = false;
  // What --export chose, with the job's variables. Those of the step, node and task are added
  // later.
  Environment environment;
  std::string work_dir;
  // As typed: empty, "all", "none", a task number, or a file name pattern.
  std::string input;
  std::string output;
  std::string error;
  OpenMode open_mode = OpenMode::kDefault;
  bool label = false;
  bool unbuffered = false;
  bool pty = false;
  bool preserve_env = false;  // Leaves SLURM_NNODES and SLURM_NTASKS as `environment` has them.
  std::optional<bool> kill_on_bad_exit;
  std::optional<Duration> wait_after_first_exit;  // -W
  bool quit_on_interrupt = false;
  bool disable_status = false;  // -X
  uint32_t umask = 0;
  std::vector<ResourceLimit> limits;  // As in BatchContext.
  bool limits_chosen = false;
  GpuBinding gpu_binding;
  std::string task_prolog;
  std::string task_epilog;
  CpuBinding cpu_binding;
  uint32_t threads_per_core = 0;
  std::optional<MpiType> mpi;
  std::optional<bool> oom_kills_step;
  std::optional<Duration> sample_interval;
  std::optional<Shared<ContainerOptions>> container;
  X11Nodes x11 = X11Nodes::kNone;
  X11Server x11_server;
  int verbosity = 0;  // -Q is -1; each -v adds 1.
};

// What can be checked before anything is allocated, such as the --multi-prog file.
Status CheckLaunchOptions(const LaunchOptions& options);

struct GrantedStep {
  const StepGrant& grant;
  const LaunchOptions& options;
};

inline RunKey KeyOf(const StepGrant& grant) {
  return {grant.job->id, grant.job->attempt, grant.step->id};
}

struct LaunchOutcome {
  ExitStatus exit;         // The worst of the tasks, or code 1 if they could not be started.
  bool cancelled = false;  // By a signal to srun.
};

struct ClientConfig;
struct Routes;

// Make it before asking for the step: if that seems to need TLS, it sets this up meanwhile.
class Launcher {
 public:
  Launcher(const ClientConfig& host, bool spans_nodes);
  ~Launcher();

  // Prints its own messages. Takes over srun's signals, which the caller may have blocked till now.
  // Uses a Client of its own to follow the step and to cancel it, and needs none to succeed.
  // Returns once the controller has the step's end, or a moment after the tasks' if it does not
  // answer. Several steps run as one, and must number their tasks on from each other; what concerns
  // srun itself, such as --wait, is then taken from the last one's options.
  LaunchOutcome Launch(const std::vector<GrantedStep>& steps);

 private:
  std::unique_ptr<Routes> routes_;
};

}  // namespace drover
