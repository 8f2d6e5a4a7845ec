#include "cli/visit/attachment.h"

#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <deque>

#include "base/text.h"
#include "cli/launch/console.h"
#include "cli/launch/input_reader.h"
#include "cli/launch/terminal.h"
#include "step/descriptors.h"
#include "step/lines.h"
#include "step/visit.h"

namespace drover {
namespace {

constexpr size_t kMaxUnwrittenBytes = size_t{1} << 20;
constexpr Duration kInputPause{10};

class Attachment {
 public:
  Attachment(IoLoop& loop, const Step& step, const AttachOptions& options)
      : loop_(loop),
        step_(step),
        options_(options),
        exit_(step.exit),
        console_(loop, {.on_written = [this] { Regulate(); },
                        .on_failure = [this](int, int) { Leave({.code = 1}); }}),
        input_(loop, STDIN_FILENO, [this](std::string bytes) { OnInput(std::move(bytes)); }) {}

  void Dial(Tls& tls, const StepAccess& access, Duration patience) {
    for (const StepNode& part : step_.nodes) {
      if (part.ended) continue;
      Node& node = nodes_.emplace_back(Node{part});
      node.visit = std::make_unique<Visit>(
          loop_, tls, Visit::Target{access, step_.id, part.node, Purpose::kStreams, patience},
          Visit::Handlers{
              .on_message = [this, &node](VisitMessage& message) { OnMessage(node, message); },
              .on_failure = [this, &node](const Error& why) { Retire(node, why.message); }});
    }
    nodes_left_ = unheard_nodes_ = nodes_.size();
    Regulate();
  }

  void Leave(ExitStatus exit) {
    exit_ = exit;
    loop_.Stop();
  }

  ExitStatus exit() const { return exit_; }

 private:
  struct Node {
    const StepNode& part;
    std::unique_ptr<Visit> visit;
    bool heard = false;
  };

  void OnMessage(Node& node, VisitMessage& message) {
    if (!node.heard && options_.verbosity > 0) Say("attached to " + node.part.node);
    MarkHeard(node);
    if (auto* output = std::get_if<Output>(&message)) {
      Show(*output);
    } else if (const auto* skipped = std::get_if<OutputSkipped>(&message)) {
      Say(fmt::format("error: {}: {} bytes of output were skipped, since they came too fast",
                      node.part.node, skipped->bytes));
    } else if (const auto* ended = std::get_if<TasksEnded>(&message)) {
      for (const TaskEnd& end : ended->tasks) OnTaskEnd(end);
    } else if (const auto* finished = std::get_if<Finished>(&message)) {
      Retire(node, finished->failure.empty() ? "" : node.part.node + ": " + finished->failure);
    }
  }

  void Show(Output& output) {
    const std::optional<uint32_t>& only = output.error ? options_.error_task : options_.output_task;
    if (only.value_or(output.task) != output.task) return;
    if (options_.label) output.bytes = LabelLines(output.bytes, output.task, TaskCount(step_));
    console_.Write(output.error ? STDERR_FILENO : STDOUT_FILENO, std::move(output.bytes));
    Regulate();
  }

  void OnTaskEnd(const TaskEnd& end) {
    exit_ = Worse(exit_, end.exit);
    if (end.exit.signal != 0) {
      Say(fmt::format("error: task {} killed by signal {}", end.task, end.exit.signal));
    } else if (end.exit.code != 0) {
      Say(fmt::format("error: task {} exited with exit code {}", end.task, end.exit.code));
    }
  }

  void Retire(Node& node, const std::string& failure) {
    if (!failure.empty()) {
      Say("error: " + failure);
      exit_ = Worse(exit_, {.code = 1});
    }
    node.visit->HangUp();
    MarkHeard(node);
    --nodes_left_;
    Regulate();
  }

  void MarkHeard(Node& node) {
    if (!std::exchange(node.heard, true) && --unheard_nodes_ == 0) input_.Want(true);
  }

  // The end of our input is not passed on: the tasks' own goes on.
  void OnInput(std::string bytes) {
    if (bytes.empty()) return;
    const std::optional<uint32_t>& task = options_.input_task;
    const std::string frame = EncodeVisit(ViewerInput{std::move(bytes), task});
    for (const Node& node : nodes_) {
      Channel* channel = node.visit->channel();
      if (channel != nullptr && (!task || std::ranges::binary_search(node.part.tasks, *task))) {
        channel->Send(frame);
      }
    }
    RegulateInput();
  }

  void RegulateInput() {
    const bool behind = std::ranges::any_of(nodes_, [](const Node& node) {
      return node.visit->channel() != nullptr && node.visit->channel()->QueuedBytes() > 0;
    });
    input_.Want(!behind);
    if (behind) loop_.After(kInputPause, [this] { RegulateInput(); });
  }

  void Regulate() {
    if (nodes_left_ == 0 && console_.pending_bytes() == 0) return loop_.Stop();
    const bool full = console_.pending_bytes() > kMaxUnwrittenBytes;
    if (!std::exchange(paused_, full) && !full) return;
    for (const Node& node : nodes_) {
      if (Channel* channel = node.visit->channel()) channel->PauseReading(full);
    }
  }

  void Say(std::string_view text) {
    const bool raw = options_.pty && isatty(STDERR_FILENO) != 0;
    console_.Write(STDERR_FILENO, fmt::format("sattach: {}{}\n", Printable(text), raw ? "\r" : ""));
  }

  IoLoop& loop_;
  const Step& step_;
  const AttachOptions& options_;
  ExitStatus exit_;
  Console console_;
  InputReader input_;
  std::deque<Node> nodes_;
  size_t nodes_left_ = 0;
  size_t unheard_nodes_ = 0;  // Input waits for them, so that every task gets all of it.
  bool paused_ = false;
};

}  // namespace

Result<int> Attach(const StepAccess& access, const AttachOptions& options, Duration patience) {
  ASSIGN_OR_RETURN(const std::unique_ptr<Tls> tls, Tls::Create(Tls::Rehearsal::kNo));
  RaiseOpenFileLimit();
  sigset_t blocked;
  sigemptyset(&blocked);
  sigaddset(&blocked, SIGTTIN);
  pthread_sigmask(SIG_BLOCK, &blocked, nullptr);

  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  Attachment attachment(*loop, *access.job->steps.front(), options);
  std::optional<RawTerminal> raw;
  if (options.pty) {
    raw.emplace();
    // So that the terminal is put back.
    for (const uint32_t signal : {SIGTERM, SIGHUP, SIGINT}) {
      loop->OnSignal(static_cast<int>(signal),
                     [&, signal] { attachment.Leave({.signal = signal}); });
    }
  }
  attachment.Dial(*tls, access, patience);
  loop->Run();
  return ShellStatus(attachment.exit());
}

}  // namespace drover
