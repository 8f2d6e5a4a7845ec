// What slurm.conf says of a site's own programs. An empty path means that there is none.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/time.h"

namespace drover {

// Those that run on nodes and beside srun.
struct NodeHooks {
  std::vector<std::string> prologs;  // Glob patterns, as are the next.
  std::vector<std::string> epilogs;
  Duration prolog_limit{};  // Zero: none. These two hold for the controller's too.
  Duration epilog_limit{};
  // PrologFlags
  bool salloc_waits = false;
  bool contain = false;
  bool serial = false;
  bool x11 = false;
  // Each job has a start and an end on each of its nodes, even with no Prolog or Epilog.
  bool frames_jobs = false;
  std::string task_prolog;
  std::string task_epilog;
  std::string srun_prolog;
  std::string srun_epilog;
  std::string unkillable_program;
  Duration unkillable_limit{};  // Zero: none.
  bool run_in_job = false;      // Prolog and Epilog are inside the job's cgroups.
  FIELDS(prologs, epilogs, prolog_limit, epilog_limit, salloc_waits, contain, serial, x11,
         frames_jobs, task_prolog, task_epilog, srun_prolog, srun_epilog, unkillable_program,
         unkillable_limit, run_in_job)
};

struct HealthCheck {
  std::string program;
  Duration interval{};  // Zero: only when an agent starts.
  bool on_idle = true;
  bool on_undrained_idle = true;
  bool on_mixed = true;
  bool on_allocated = true;
  bool cycles = false;  // The nodes take turns over the interval.
};

enum class CompletionLog : uint8_t { kNone, kFile, kScript };
enum class SubmitPlugin : uint8_t { kLua, kRequireTimeLimit, kAllPartitions };

// Those that the controller runs or orders.
struct ControllerHooks {
  std::vector<std::string> prologs;  // Glob patterns, as are the next.
  std::vector<std::string> epilogs;
  bool holds_after_prolog_failure = true;
  bool forces_requeue = false;  // After a prolog fails, even a job with --no-requeue.
  std::string reservation_prolog;
  std::string reservation_epilog;
  HealthCheck health;
  std::string mail_program;  // Empty: the system's.
  std::string mail_domain;
  CompletionLog completion_log = CompletionLog::kNone;
  std::string completion_place;  // JobCompLoc
  std::vector<SubmitPlugin> submit_plugins;
};

}  // namespace drover
