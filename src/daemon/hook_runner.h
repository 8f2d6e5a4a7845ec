// Runs a site's programs for a daemon, without ever blocking or forking it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/time.h"

namespace drover {

class IoLoop;

// With this option, drover-step reads a Hook, runs it, and writes its HookOutcome.
inline constexpr std::string_view kHookOption = "--hook";
inline constexpr std::string_view kHookPath =
    "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

// It runs as the daemon's user, in /, with none of the daemon's descriptors or variables.
struct Hook {
  std::string setting;                   // Names it in messages, as in "ResumeProgram".
  std::string program;                   // A path. No shell sees it, or the arguments.
  std::vector<std::string> arguments;    // Those after the name.
  std::vector<std::string> environment;  // NAME=VALUE. All it gets, but for a standard PATH.
  Duration time_limit = kUnlimited;      // From its start. Then it and its descendants are killed.
  // In place of `program`: all that these glob patterns match, until one fails.
  std::vector<std::string> patterns;
  std::string lock_file;             // Hooks that name the same one run one at a time.
  std::vector<std::string> cgroups;  // Folders to run in.
  FIELDS(setting, program, arguments, environment, time_limit, patterns, lock_file, cgroups)
};

struct HookOutcome {
  // Empty if it exited with 0. Else as in "exited with 3", "timed out after 60 seconds" or
  // "could not be started: No such file or directory".
  std::string failure;
  bool started = true;
  std::string output;   // The end of what it wrote to its standard output and error.
  std::string program;  // The one that failed.

  bool ok() const { return failure.empty(); }
  FIELDS(failure, started, output, program)
};

// "SETTING PROGRAM exited with 3: its last line of output", for a log.
std::string DescribeFailure(const Hook& hook, const HookOutcome& outcome);

// Belongs to its loop's thread. Hooks that have started outlive it and the daemon, and their time
// limits still hold. What a hook that exits in time leaves in the background is left alone.
class HookRunner {
 public:
  using OnEnd = std::function<void(const HookOutcome& outcome)>;

  virtual ~HookRunner() = default;
  // Hooks start in order. `on_end` is called once, never from in here, and not at all if the
  // runner is destroyed first. Without one, a failure is logged.
  virtual void Run(Hook hook, OnEnd on_end = nullptr) = 0;
};

// The path of one of Drover's programs, which lie beside the one that is running.
Result<std::string> SiblingProgram(std::string_view name);

// It costs nothing until it is used. Hooks beyond `max_at_once` wait for their turn.
std::unique_ptr<HookRunner> MakeHookRunner(IoLoop& loop, size_t max_at_once);

}  // namespace drover
