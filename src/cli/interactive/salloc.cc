// salloc: holds an allocation while a command runs on this host.

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <utility>

#include "base/files.h"
#include "base/signal_names.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/interactive/allocation.h"
#include "cli/interactive/local_program.h"
#include "cli/launch/x11_server.h"
#include "cli/submit/inheritance.h"
#include "cli/submit/option_layers.h"
#include "cli/submit/submission.h"
#include "cli/submit/value_help.h"
#include "wire/working_cluster.h"

namespace drover {
namespace {

constexpr Duration kWaitWorthABell = std::chrono::seconds(10);

struct SallocOptions : InteractiveOptions {
  bool no_shell = false;
  X11Nodes x11 = X11Nodes::kNone;
  std::optional<bool> bell;
  std::optional<int> kill_signal;  // Zero: the usual one.
};

template <bool kRing>
Status SetBell(SallocOptions& options, std::string_view /*value*/) {
  options.bell = kRing;
  return {};
}

Status SetWaitAllNodes(SallocOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.request.wait_all_nodes, ParseBool(value));
  return {};
}

Status SetNoShell(SallocOptions& options, std::string_view /*value*/) {
  options.no_shell = true;
  return {};
}

Status SetPatience(SallocOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.immediate, ParseImmediate(value));
  return {};
}

Status SetKillSignal(SallocOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.kill_signal, value.empty() ? Result<int>(0) : ParseSignal(value));
  return {};
}

Status SetForwarding(SallocOptions& options, std::string_view value) {
  ASSIGN_OR_RETURN(options.x11, ParseX11Nodes(value));
  return {};
}

constexpr auto kSallocOptions = std::to_array<Option<SallocOptions>>({
    {{"no-shell", 0, "", "Run nothing, and leave the job for srun --jobid and scancel."},
     SetNoShell},
    {{"immediate", 'I', "[SECONDS]", "Give up unless the job starts at once, or within SECONDS.",
      "SALLOC_IMMEDIATE"},
     SetPatience},
    {{"kill-command", 'K', "[SIGNAL]",
      "Signal the command if the job ends first: HUP at a terminal, else TERM.", "SALLOC_KILL_CMD"},
     SetKillSignal},
    {{"bell", 0, "", "Ring the terminal's bell when the job starts.", "SALLOC_BELL"},
     SetBell<true>},
    {{"no-bell", 0, "", "Do not ring it, even after a wait of 10 s.", "SALLOC_NO_BELL"},
     SetBell<false>},
    {{"x11", 0, "[NODES]",
      "Have each srun forward your X display to all of the job's nodes, the first or the last."},
     SetForwarding},
    {{"wait-all-nodes", 0, "0|1", "With 0, run the command while the nodes still boot.",
      "SALLOC_WAIT_ALL_NODES"},
     SetWaitAllNodes},
    {{"get-user-env", 0, "[MODE]", "the command runs in the caller's environment", "",
      Support::kRefused}},
    {{"uid", 0, "USER", "only sbatch can act for another user", "", Support::kRefused}},
    {{"gid", 0, "GROUP", "only sbatch can act for another group", "", Support::kRefused}},
});

std::vector<OptionSpec> Specs() {
  return SubmitterSpecs<SallocOptions>(Submitter::kForSalloc, kSallocOptions);
}

std::string UserShell() {
  if (const char* shell = std::getenv("SHELL"); shell != nullptr && *shell != '\0') return shell;
  const Result<UserEntry> user = FindUser(getuid());
  return user.ok() && !user->shell.empty() ? user->shell : "/bin/sh";
}

Arguments DefaultCommand(const NodeSettings& settings) {
  if (settings.salloc_command.empty()) return {UserShell()};
  return {"/usr/bin/env", "SHELL=" + UserShell(), "/bin/sh", "-c", settings.salloc_command};
}

void RingBell(const SallocOptions& options, const Job& job) {
  if (options.bell.value_or(job.start_time - job.submit_time > kWaitWorthABell) &&
      isatty(STDOUT_FILENO) != 0) {
    static_cast<void>(WriteAll(STDOUT_FILENO, "\a"));
  }
}

// The signals with which a user ends a shell do not count as failure.
int StatusFor(ExitStatus exit) {
  if (exit.signal == 0) return static_cast<int>(exit.code);
  const auto signal = static_cast<int>(exit.signal);
  return signal == SIGHUP || signal == SIGINT || signal == SIGQUIT || signal == SIGKILL ? 0 : 1;
}

// Watches the command and its job until the command ends or the terminal hangs up.
class Session {
 public:
  Session(const SallocOptions& options, JobId job, const HeldSignals& signals, Client& client)
      : options_(options), job_(job), signals_(signals), client_(client) {}

  Result<int> Run(const Arguments& command, const Environment& environment) {
    const Result<LocalProgram> program = LocalProgram::Start(command, environment, signals_, true);
    if (!program.ok()) ReportError(kSalloc, program.error());
    const ExitStatus exit = program.ok() ? AwaitExit(*program) : ExitStatus{.code = 1};
    if (!revoked_) {
      Tell(kSalloc, options_, fmt::format("Relinquishing job allocation {}", job_));
      Release(kSalloc, {.id = job_, .exit = exit}, client_);
    }
    return StatusFor(exit);
  }

 private:
  ExitStatus AwaitExit(const LocalProgram& program) {
    client_.InterruptOn(signals_.fd());
    while (true) {
      if (watching_) WatchJob(program);
      const int signal = signals_.Take();
      if (signal == SIGHUP || signal == SIGTERM) program.Signal(signal);
      if (signal == SIGHUP) {
        program.TakeTerminalBack();
        return {.signal = SIGHUP};
      }
      if (const std::optional<ExitStatus> exit = program.Poll()) return *exit;
    }
  }

  // Returns when the job has ended or a signal has come.
  void WatchJob(const LocalProgram& program) {
    const Result<JobStatus> status = client_.Call(AwaitJob{job_, AwaitJob::Until::kEnded});
    if (!status.ok() && status.error().code == ErrorCode::kInterrupted) return;
    watching_ = false;
    revoked_ = status.ok() || status.error().code == ErrorCode::kNoSuchJob;
    if (!revoked_) {
      ReportError(kSalloc,
                  RequestFailure(fmt::format("Cannot watch job {}", job_), status.error()));
      return;
    }
    const bool timed_out = status.ok() && status->row.job->state == JobState::kTimeout;
    Tell(kSalloc, options_,
         timed_out
             ? fmt::format(
                   "Job {} has exceeded its time limit and its allocation has been revoked.", job_)
             : fmt::format("Job allocation {} has been revoked.", job_));
    if (options_.kill_signal) {
      const int usual = program.has_terminal() ? SIGHUP : SIGTERM;
      program.Signal(*options_.kill_signal != 0 ? *options_.kill_signal : usual);
    }
  }

  const SallocOptions& options_;
  const JobId job_;
  const HeldSignals& signals_;
  Client& client_;
  bool watching_ = true;
  bool revoked_ = false;
};

Result<std::vector<SallocOptions>> ReadComponents(const std::vector<ParsedArguments>& typed,
                                                  const Arguments& arguments) {
  ASSIGN_OR_RETURN(const ParsedArguments variables, ParseVariables(kSalloc));
  std::vector<SallocOptions> components;
  OptionLayer passed_on;
  for (const ParsedArguments& part : typed) {
    const std::vector<OptionLayer> layers = {passed_on, variables.uses, part.uses};
    ASSIGN_OR_RETURN(passed_on, PassedOn(Specs(), layers));
    ASSIGN_OR_RETURN(SallocOptions options,
                     ApplyLayers<SallocOptions>(Submitter::kForSalloc, kSallocOptions, layers));
    components.push_back(std::move(options));
  }
  const bool no_shell = components.back().no_shell;
  if (no_shell && !typed.back().operands.empty()) return Fail("--no-shell takes no command");
  for (SallocOptions& options : components) {
    JobRequest& request = options.request;
    request.kind = no_shell ? JobKind::kDetached : JobKind::kSalloc;
    if (request.name.empty()) request.name = no_shell ? "no-shell" : "interactive";
    RETURN_IF_ERROR(SettleOptions(kSalloc, arguments, options));
  }
  return components;
}

Result<int> AllocateAndRun(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const std::vector<ParsedArguments> typed,
                   ParseComponents(kSalloc, arguments, CommandPer::kJob));
  ASSIGN_OR_RETURN(const bool helped, PrintValueHelp(typed.front()));
  if (helped) return 0;
  ASSIGN_OR_RETURN(const std::vector<SallocOptions> components, ReadComponents(typed, arguments));
  const SallocOptions& options = components.back();
  const JobRequest& request = options.request;
  const Arguments& operands = typed.back().operands;

  const X11Nodes x11 = std::ranges::max(components, {}, &SallocOptions::x11).x11;
  if (x11 != X11Nodes::kNone) {
    if (options.no_shell) return Fail("--no-shell leaves nothing to forward X11: use srun --x11");
    RETURN_IF_ERROR(X11Server::Find());
  }

  ASSIGN_OR_RETURN(Client client, OpenCluster(kSalloc, ComponentsIn(components)));
  Environment environment = EnvironmentForNewJob();
  if (WasTyped(options, "chdir") && chdir(request.work_dir.c_str()) != 0) {
    return SystemError("chdir({})", request.work_dir);
  }
  ASSIGN_OR_RETURN(const HeldSignals signals, HeldSignals::Hold({SIGCHLD}));
  ASSIGN_OR_RETURN(const Allocation allocation,
                   Allocate(kSalloc, options, ComponentsIn(components), signals, client));
  const Job& job = *allocation.components.front();
  Tell(kSalloc, options, fmt::format("Granted job allocation {}", job.id));
  RingBell(options, job);
  if (options.no_shell) return 0;

  environment.erase(kWorkingClusterVariable);
  if (const char* const working = std::getenv(kWorkingClusterVariable))
    environment[kWorkingClusterVariable] = working;
  AddJobVariables(job, allocation.settings.cluster_name, environment);
  PassOnX11(x11, job.id, environment);
  AddComponentVariables(allocation.components, environment);
  AddOptionVariables(ComponentsIn(components), environment);
  const Arguments command = operands.empty() ? DefaultCommand(allocation.settings) : operands;
  return Session(options, job.id, signals, client).Run(command, environment);
}

int RunSalloc(const Arguments& arguments) {
  return ExitStatusOf(kSalloc, AllocateAndRun(arguments));
}

}  // namespace

const Command kSalloc = {
    .name = "salloc",
    .synopsis = "[OPTION...] [: OPTION...]... [COMMAND [ARGUMENT...]]",
    .summary = "Hold an allocation while a command, or your shell, runs on this host.",
    .details =
        "The command sees the job's SLURM_* variables, so each srun in it starts a step on the "
        "job's nodes. The job ends when the command does, and salloc returns its exit code.\n\n"
        "While the job waits, Ctrl-C cancels it. Afterwards SIGTERM is passed to the command, and "
        "SIGHUP ends the job.",
    .options = Specs,
    .run = RunSalloc,
};

}  // namespace drover
