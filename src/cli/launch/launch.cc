#include "cli/launch/launch.h"

#include <fmt/core.h>
#include <sys/signalfd.h>
#include <unistd.h>

#include <csignal>
#include <tuple>

#include "base/text.h"
#include "cli/launch/multi_prog.h"
#include "cli/launch/running_step.h"
#include "cli/launch/terminal.h"
#include "step/descriptors.h"
#include "wire/locate.h"

namespace drover {
namespace {

void PrintError(std::string_view message) {
  for (const std::string& line : Split(message, '\n')) {
    std::ignore = WriteAll(STDERR_FILENO, fmt::format("srun: error: {}\n", Printable(line)));
  }
}

// They stay blocked afterwards, so that none can keep the caller from giving the job back.
Result<Fd> TakeOverSignals() {
  sigset_t signals;
  sigemptyset(&signals);
  for (const int signal :
       {SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGPIPE, SIGALRM, SIGCONT, SIGTTIN, SIGWINCH}) {
    sigaddset(&signals, signal);
  }
  struct sigaction hangup = {};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // It is ignored under nohup.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  Fd fd(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd.valid()) return SystemError("cannot watch for signals");
  return fd;
}

// A SIGCONT comes first, since it changes what a SIGTERM means.
void DeliverSignals(const Fd& signals, RunningStep& step) {
  std::vector<int> waiting;
  for (signalfd_siginfo info; read(signals.get(), &info, sizeof info) > 0;) {
    const auto signal = static_cast<int>(info.ssi_signo);
    waiting.insert(signal == SIGCONT ? waiting.begin() : waiting.end(), signal);
  }
  for (const int signal : waiting) step.OnSignal(signal);
}

std::optional<WindowSize> TerminalToLend(const LaunchOptions& options) {
  if (!options.pty) return std::nullopt;
  const Result<WindowSize> size = TerminalSize();
  if (size.ok()) return *size;
  PrintError(size.error().message);
  PrintError("Not using a pseudo-terminal, disregarding --pty option");
  return std::nullopt;
}

Result<LaunchOutcome> RunStep(IoLoop& loop, Routes& routes, const std::vector<GrantedStep>& steps) {
  for (const auto& [grant, options] : steps) {
    if (grant.agents.empty() || grant.agents.size() != grant.step->nodes.size()) {
      return Fail("the controller did not say where the step's nodes are");
    }
  }
  ASSIGN_OR_RETURN(const Fd signals, TakeOverSignals());
  const std::optional<WindowSize> terminal = TerminalToLend(steps.back().options);
  ASSIGN_OR_RETURN(const std::vector<StepPlan> plans, StepPlan::Make(steps, terminal));
  RaiseOpenFileLimit();
  std::optional<RawTerminal> raw;
  if (terminal) raw.emplace();

  RunningStep step(loop, steps, plans, terminal.has_value());
  RETURN_IF_ERROR(step.Start(routes));
  const auto watch = loop.WatchFd(signals.get(), [&] { DeliverSignals(signals, step); }, nullptr);
  watch->Want(true, false);
  loop.Run();
  return step.outcome();
}

}  // namespace

Status CheckLaunchOptions(const LaunchOptions& options) {
  if (options.command.empty()) return Fail("No command given to execute.");
  if (options.pty && !(options.input.empty() && options.output.empty() && options.error.empty())) {
    return Fail("--input, --output and --error cannot be combined with --pty");
  }
  if (options.multi_prog) RETURN_IF_ERROR(MultiProg::Load(options.command.front()));
  return {};
}

Launcher::Launcher(const ClientConfig& host, bool spans_nodes) : routes_(new Routes{host}) {
  if (spans_nodes || !HasLocalNode(host)) routes_->tls.Anticipate();
}

Launcher::~Launcher() = default;

LaunchOutcome Launcher::Launch(const std::vector<GrantedStep>& steps) {
  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  const Result<LaunchOutcome> outcome = RunStep(*loop, *routes_, steps);
  if (outcome.ok()) return *outcome;
  PrintError(outcome.error().message);
  for (const GrantedStep& step : steps) CancelStep(KeyOf(step.grant));
  return {.exit = {.code = 1}};
}

}  // namespace drover
