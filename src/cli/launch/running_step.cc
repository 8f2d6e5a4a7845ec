#include "cli/launch/running_step.h"

#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>

#include "base/text.h"
#include "cli/launch/terminal.h"
#include "step/lines.h"
#include "step/mpi_offer.h"

namespace drover {
namespace {

using std::chrono::seconds;

constexpr size_t kMaxUnwrittenBytes = size_t{1} << 20;
constexpr Duration kSecondInterruptLimit = seconds(1);
// Time for tasks to act on a SIGINT, or for their supervisors to get an order that is on its way.
constexpr Duration kLastMoment{200};
constexpr Duration kControllerPatience = seconds(1);
constexpr Duration kAbortMargin = seconds(2);

int64_t WholeSeconds(Duration duration) {
  return std::chrono::duration_cast<seconds>(duration).count();
}

uint32_t CountTasks(const std::vector<GrantedStep>& steps) {
  uint32_t count = 0;
  for (const GrantedStep& step : steps) count += TaskCount(*step.grant.step);
  return count;
}

}  // namespace

RunningStep::RunningStep(IoLoop& loop, const std::vector<GrantedStep>& steps,
                         const std::vector<StepPlan>& plans, bool on_terminal)
    : loop_(loop),
      settings_(steps.front().grant.settings),
      options_(steps.back().options),
      on_terminal_(on_terminal),
      task_count_(CountTasks(steps)),
      name_(fmt::format("StepId={}.{}", steps.front().grant.job->id,
                        StepName(steps.front().grant.step->id))),
      tasks_(task_count_),
      console_(loop, {.on_written =
                          [this] {
                            RegulateOutput();
                            LeaveIfOver();
                          },
                      .on_failure = [this](int fd, int error) { OnWriteFailure(fd, error); }}) {
  for (size_t i = 0; i < steps.size(); ++i) {
    components_.emplace_back(steps[i], plans[i]);
  }
}

Status RunningStep::Start(Routes& routes) {
  const StepPlan& first = components_.front().plan;
  if (OffersMpi(first.order().mpi, task_count_)) OpenMpiHub();
  for (Component& component : components_) RETURN_IF_ERROR(AddNodes(component, routes));
  for (Node& node : nodes_) {
    if (options_.verbosity > 0) {
      Inform(fmt::format("launching {} on host {}, {}", name_, node.part.node,
                         NameTasks(node.part.tasks)));
    }
    node.link->Dial();
  }
  input_.emplace(loop_, first.LocalStream(STDIN_FILENO),
                 [this](std::string bytes) { OnInput(std::move(bytes)); });
  RegulateInput();
  for (Component& component : components_) {
    component.watcher.emplace(
        loop_, KeyOf(component.grant),
        [this, &component](const StepStatus& status) { OnStatus(component, status); });
  }
  return {};
}

Status RunningStep::AddNodes(Component& component, Routes& routes) {
  const std::vector<StepNode>& parts = component.grant.step->nodes;
  for (size_t i = 0; i < parts.size(); ++i) {
    ASSIGN_OR_RETURN(StartTasks order, component.plan.OrderFor(parts[i]));
    Node& node = nodes_.emplace_back(Node{.component = component,
                                          .part = parts[i],
                                          .number = static_cast<uint32_t>(nodes_left_++),
                                          .needs_input = component.plan.NeedsInput(parts[i])});
    node.link = std::make_unique<NodeLink>(
        loop_, routes, component.grant, i,
        NodeLink::Handlers{
            .on_message = [this, &node](StreamMessage& message) { OnMessage(node, message); },
            .on_acknowledged = [this] { RegulateInput(); },
            .on_lost = [this, &node](const Error& why) { OnLost(node, why); }});
    ForwardX11(node, order);
    order.srun_address = node.link->OwnAddress();
    node.link->stream().Send(std::move(order));
  }
  return {};
}

void RunningStep::ForwardX11(Node& node, StartTasks& order) {
  const LaunchOptions& options = node.component.options;
  const std::vector<NodeShare>& shares = node.component.grant.job->allocation;
  if (options.x11 == X11Nodes::kNone ||
      (options.x11 == X11Nodes::kFirst && node.part.node != shares.front().node) ||
      (options.x11 == X11Nodes::kLast && node.part.node != shares.back().node)) {
    return;
  }
  StreamLink& stream = node.link->stream();
  node.x11 = std::make_unique<X11Forwarder>(
      loop_, options.x11_server,
      X11Tunnel::Link{.send = [&stream](X11Message message) { stream.Send(std::move(message)); },
                      .backlog_bytes = [&stream] { return stream.UnacknowledgedBytes(); }},
      [this, &node](std::string_view why) {
        Complain(fmt::format("{}: {}", node.part.node, why));
      });
  order.x11_cookie = node.x11->cookie();
}

void RunningStep::OpenMpiHub() {
  const auto send = [this](uint32_t node, std::string_view bytes) {
    if (!nodes_[node].done) nodes_[node].link->stream().Send(MpiMessage{std::string(bytes)});
  };
  const Component& first = components_.front();
  mpi_.emplace(
      components_.size() > 1 ? first.plan.order().world.layout : MpiLayoutOf(*first.grant.step),
      kMpiWindowBytes, !options_.kill_on_bad_exit.value_or(true),
      mpi::Hub::Handlers{send, std::bind_front(&RunningStep::OnMpiFailure, this)});
}

LaunchOutcome RunningStep::outcome() const {
  // The signals that then ended the other tasks would hide it.
  if (abort_status_) return {{.code = static_cast<uint8_t>(*abort_status_)}, aborting_};
  const bool incomplete = output_lost_ || tasks_.any_running();
  return {Worse(tasks_.worst_exit(), {.code = incomplete ? 1U : 0U}), aborting_};
}

void RunningStep::OnMessage(Node& node, StreamMessage& message) {
  if (node.done) return;
  if (auto* output = std::get_if<Output>(&message)) {
    OnOutput(node.component, *output);
  } else if (auto* ended = std::get_if<TasksEnded>(&message)) {
    OnTasksEnded(node, *ended);
  } else if (const auto* mpi = std::get_if<MpiMessage>(&message)) {
    OnMpi(node, *mpi);
  } else if (const auto* x11 = std::get_if<X11Message>(&message)) {
    if (node.x11) node.x11->OnMessage(*x11);
  } else if (std::holds_alternative<Stopping>(message)) {
    // The tasks of other components would wait for these in vain.
    if (!std::exchange(terminating_, true) && components_.size() > 1) EndTasksEverywhere(false);
    AnnounceAbort();
  } else if (const auto* notice = std::get_if<Notice>(&message)) {
    Inform(notice->text);
  } else if (const auto* finished = std::get_if<Finished>(&message)) {
    OnFinished(node, *finished);
  }
}

void RunningStep::OnOutput(const Component& component, Output& output) {
  const int fd = component.plan.LocalStream(output.error ? STDERR_FILENO : STDOUT_FILENO);
  if (component.options.label && !on_terminal_) {
    output.bytes = LabelLines(output.bytes, output.task, task_count_);
  }
  // A task on a terminal has only that, so this is a line of its supervisor's.
  if (on_terminal_ && output.error) return Print(fd, std::move(output.bytes));
  console_.Write(fd, std::move(output.bytes));
  RegulateOutput();
}

void RunningStep::OnTasksEnded(const Node& node, TasksEnded& ended) {
  bool out_of_memory = false;
  for (TaskEnd& end : ended.tasks) {
    // Even if the task outlived the child that was killed.
    if (end.out_of_memory) end.exit = {.code = 1};
    out_of_memory |= end.out_of_memory;
    tasks_.Record(end);
  }
  const std::vector<std::string> failures = DescribeFailures(ended.tasks);
  for (const std::string& line : failures) {
    if (!interrupted_) Complain(fmt::format("{}: {}", node.part.node, line));
  }
  if (out_of_memory && node.component.plan.order().oom_kills_step && tasks_.any_running())
    Terminate(true);
  if (!failures.empty() && options_.kill_on_bad_exit.value_or(settings_.kill_on_bad_exit)) {
    Terminate(false);
  }
  for (const TaskEnd& end : ended.tasks) {
    if (mpi_) mpi_->OnTaskEnd(end.task, Succeeded(end.exit));
  }
  const Duration wait = options_.wait_after_first_exit.value_or(settings_.wait_time);
  if (std::exchange(seen_task_end_, true) || wait <= Duration()) return;
  loop_.After(wait, [this, wait] {
    if (!tasks_.any_running() || terminating_) return;
    Inform(fmt::format("First task exited {}s ago", WholeSeconds(wait)));
    ShowStates();
    Terminate(true);
    AnnounceAbort();
  });
}

void RunningStep::OnMpi(const Node& node, const MpiMessage& message) {
  if (!mpi_) return;
  if (!message.failure.empty()) {
    return OnMpiFailure(fmt::format("{}: {}", node.part.node, message.failure), 1);
  }
  mpi_->OnTaken(node.number, message.taken);
  mpi_->OnBytes(node.number, message.bytes);
}

void RunningStep::OnMpiFailure(std::string_view reason, std::optional<int32_t> status) {
  if (terminating_ || !tasks_.any_running()) return;
  // Only its low byte can be an exit code, and a failure must not read as success.
  abort_status_ = status && *status != 0 && *status % 256 == 0 ? 1 : status;
  Complain(reason);
  Terminate(status.has_value());
}

void RunningStep::OnFinished(Node& node, const Finished& finished) {
  node.link->stream().Acknowledge();
  const std::vector<uint32_t> unstarted = Retire(node);
  if (!finished.failure.empty() && unstarted.empty()) {
    // The tasks ran, but their container could not be saved.
    Complain(fmt::format("{}: {}", node.part.node, finished.failure));
    abort_status_ = abort_status_.value_or(1);
  } else if (!finished.failure.empty()) {
    Complain(fmt::format("{} launch failed: {}", NameTasks(node.part.tasks), finished.failure));
  }
  if (!unstarted.empty() && tasks_.any_running()) Terminate(true);
  LeaveIfOver();
}

void RunningStep::OnLost(Node& node, const Error& why) {
  if (const std::vector<uint32_t> unknown = Retire(node); !unknown.empty()) {
    if (node.component.ended && !node.link->ever_answered()) {
      if (!std::exchange(terminating_, true) && components_.size() > 1) EndTasksEverywhere(true);
      if (!std::exchange(abort_announced_, true)) {
        Inform("Job step aborted before step completely launched.");
      }
    } else if (!aborting_) {
      Complain(
          fmt::format("{}: {}: Lost contact: {}", node.part.node, NameTasks(unknown), why.message));
    }
    const bool goes_on = node.component.grant.step->no_kill;
    if (!goes_on && tasks_.any_running()) Terminate(true);
    if (!goes_on && awaiting_controller_) CancelSteps();
  } else {
    output_lost_ = true;
    Complain(fmt::format("{}: The last output was lost: {}", node.part.node, why.message));
  }
  LeaveIfOver();
}

void RunningStep::OnStatus(Component& component, const StepStatus& status) {
  component.ended = status.ended;
  if (std::ranges::all_of(components_, &Component::ended)) awaiting_controller_ = false;
  const bool goes_on = component.grant.step->no_kill;
  const std::vector<std::string>& failed = status.failed_nodes;
  for (Node& node : nodes_) {
    if (node.done || &node.component != &component ||
        std::ranges::count(failed, node.part.node) == 0) {
      continue;
    }
    // The controller ends the rest of the step, unless that is to outlast a node.
    Complain("Node failure on " + node.part.node);
    node.link->stream().Detach();
    for (const uint32_t task : Retire(node)) {
      if (mpi_ && goes_on) mpi_->OnTaskEnd(task, false);
    }
    if (!goes_on && components_.size() > 1 && tasks_.any_running()) Terminate(true);
  }
  for (Node& node : nodes_) {
    if (node.component.ended && !node.done) node.link->OnStepEnded();
  }
  LeaveIfOver();
}

std::vector<uint32_t> RunningStep::Retire(Node& node) {
  node.done = true;
  node.x11.reset();
  node.link->StopDialling();
  RegulateInput();
  if (--nodes_left_ == 0) {
    loop_.After(kControllerPatience, [this] {
      awaiting_controller_ = false;
      LeaveIfOver();
    });
  }
  return tasks_.GiveUp(node.part.tasks);
}

void RunningStep::OnWriteFailure(int fd, int error_number) {
  // A reader that has gone, as in `srun ... | head`, wanted no more.
  if (error_number != EPIPE) {
    output_lost_ = true;
    if (fd != STDERR_FILENO) {
      Complain(ErrorFromErrno(error_number, "Could not write the tasks' output").message);
    }
  }
  // The tasks may be about to end by themselves.
  loop_.After(kLastMoment, [this] {
    if (nodes_left_ > 0) Abort();
  });
}

void RunningStep::OnSignal(int signal) {
  switch (signal) {
    case SIGINT:
      return OnInterrupt();
    case SIGQUIT:
      Inform("Quit");
      [[fallthrough]];
    case SIGTERM:
    case SIGHUP:
      if (!aborting_) Inform("forcing job termination");
      [[fallthrough]];
    case SIGPIPE:
      return Abort();
    case SIGCONT:
      continued_ = true;
      return;
    case SIGWINCH:
      if (const Result<WindowSize> size = TerminalSize(); on_terminal_ && size.ok())
        Broadcast(*size);
      return;
    case SIGUSR1:
    case SIGUSR2:
      return Broadcast(ForwardSignal{signal});
    default:
      return;
  }
}

void RunningStep::OnInterrupt() {
  if (aborting_) {
    // The supervisors have been told, or will miss srun.
    return loop_.Stop();
  }
  const bool second = last_interrupt_ && loop_.Uptime() - *last_interrupt_ < kSecondInterruptLimit;
  last_interrupt_ = loop_.Uptime();
  const bool abort = second || options_.quit_on_interrupt || nodes_left_ == 0;
  if (!abort && !options_.disable_status) {
    Inform("interrupt (one more within 1 sec to abort)");
    return ShowStates();
  }
  Inform("sending Ctrl-C to " + name_);
  Broadcast(ForwardSignal{SIGINT});
  if (!abort) return;
  interrupted_ = true;
  Inform("forcing job termination");
  BeginAbort();
  loop_.After(kLastMoment, [this] { EndTasksEverywhere(true); });
}

void RunningStep::OnInput(std::string bytes) {
  const StreamMessage message = Input{std::move(bytes)};
  for (Node& node : nodes_) {
    if (node.needs_input && !node.done) node.link->stream().Send(message);
  }
  RegulateInput();
}

void RunningStep::Broadcast(const StreamMessage& message) {
  for (Node& node : nodes_) {
    if (!node.done) node.link->stream().Send(message);
  }
}

void RunningStep::RegulateInput() {
  const uint64_t window = WindowFor(nodes_.size());
  bool needed = false;
  for (Node& node : nodes_) {
    if (!node.needs_input || node.done) continue;
    if (node.link->stream().UnacknowledgedBytes() >= window) return input_->Want(false);
    needed = true;
  }
  input_->Want(needed);
}

void RunningStep::RegulateOutput() {
  const bool hold = console_.pending_bytes() > kMaxUnwrittenBytes;
  if (std::exchange(output_held_, hold) == hold) return;
  for (Node& node : nodes_) node.link->stream().HoldAcknowledgements(hold);
}

void RunningStep::Terminate(bool at_once) {
  if (std::exchange(terminating_, true)) return;
  Inform("Terminating " + name_);
  EndTasksEverywhere(at_once);
}

void RunningStep::Abort() {
  if (aborting_) return;
  BeginAbort();
  const auto end_tasks = [this](std::optional<bool> job_is_ending) {
    // A job is stopped by SIGCONT and then SIGTERM, which is the only hint without the controller.
    if (!job_is_ending.value_or(continued_)) return EndTasksEverywhere(true);
    // The controller's own order names the cause, so it had better come first.
    loop_.After(kLastMoment, [this] { Broadcast(EndTasks{.at_once = false}); });
  };
  const auto timer = loop_.After(kControllerPatience, [end_tasks] { end_tasks(std::nullopt); });
  components_.front().watcher->AskIfJobIsEnding([this, timer, end_tasks](std::optional<bool> is) {
    loop_.Cancel(timer);
    end_tasks(is);
  });
}

void RunningStep::BeginAbort() {
  aborting_ = terminating_ = true;
  if (tasks_.any_running()) AnnounceAbort();
  loop_.After(settings_.kill_wait + kAbortMargin, [this] {
    Complain("Timed out waiting for job step to complete");
    loop_.After(kLastMoment, [this] { loop_.Stop(); });
  });
}

void RunningStep::EndTasksEverywhere(bool at_once) {
  Broadcast(EndTasks{at_once});
  loop_.After(kControllerPatience, [this] {
    for (Node& node : nodes_) {
      if (!node.done && !node.link->stream().answered()) return CancelSteps();
    }
  });
}

void RunningStep::CancelSteps() {
  for (Component& component : components_) {
    if (!component.ended) component.watcher->Cancel();
  }
}

void RunningStep::LeaveIfOver() {
  if (nodes_left_ == 0 && !awaiting_controller_ && console_.pending_bytes() == 0) loop_.Stop();
}

void RunningStep::Inform(std::string_view text) {
  if (options_.verbosity >= 0) Print(STDERR_FILENO, fmt::format("srun: {}\n", Printable(text)));
}

void RunningStep::Complain(std::string_view text) {
  Print(STDERR_FILENO, fmt::format("srun: error: {}\n", Printable(text)));
}

void RunningStep::Print(int fd, std::string line) {
  if (on_terminal_ && line.ends_with('\n') && isatty(fd) != 0) {
    line.back() = '\r';
    line += '\n';
  }
  console_.Write(fd, std::move(line));
}

void RunningStep::ShowStates() {
  for (const std::string& line : tasks_.DescribeStates()) Inform(fmt::format("{} {}", name_, line));
}

void RunningStep::AnnounceAbort() {
  if (std::exchange(abort_announced_, true)) return;
  Inform(fmt::format("Job step aborted: Waiting up to {} seconds for job step to finish.",
                     WholeSeconds(settings_.kill_wait + kAbortMargin)));
}

}  // namespace drover
