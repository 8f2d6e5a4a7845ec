// srun while its tasks run: carries their streams and signals, and decides when they are to end.
#pragma once

#include <deque>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "cli/launch/console.h"
#include "cli/launch/input_reader.h"
#include "cli/launch/launch.h"
#include "cli/launch/node_link.h"
#include "cli/launch/step_plan.h"
#include "cli/launch/step_watcher.h"
#include "cli/launch/task_table.h"
#include "cli/launch/x11_forwarder.h"
#include "mpi/hub.h"

namespace drover {

// Runs one step, or those of several components as one. Stops the loop when all are over.
class RunningStep {
 public:
  // `on_terminal`: srun's terminal is in raw mode, lent to task 0.
  RunningStep(IoLoop& loop, const std::vector<GrantedStep>& steps,
              const std::vector<StepPlan>& plans, bool on_terminal);

  Status Start(Routes& routes);
  void OnSignal(int signal);
  LaunchOutcome outcome() const;

 private:
  struct Component {
    Component(const GrantedStep& step, const StepPlan& step_plan)
        : grant(step.grant), options(step.options), plan(step_plan) {}

    const StepGrant& grant;
    const LaunchOptions& options;
    const StepPlan& plan;
    std::optional<StepWatcher> watcher;
    bool ended = false;  // As the controller knows it.
  };

  struct Node {
    Component& component;
    const StepNode& part;
    uint32_t number = 0;
    std::unique_ptr<NodeLink> link;
    std::unique_ptr<X11Forwarder> x11;
    bool needs_input = false;
    bool done = false;
  };

  Status AddNodes(Component& component, Routes& routes);
  void ForwardX11(Node& node, StartTasks& order);
  void OpenMpiHub();
  void OnMessage(Node& node, StreamMessage& message);
  void OnOutput(const Component& component, Output& output);
  void OnTasksEnded(const Node& node, TasksEnded& ended);
  void OnMpi(const Node& node, const MpiMessage& message);
  void OnMpiFailure(std::string_view reason, std::optional<int32_t> status);
  void OnFinished(Node& node, const Finished& finished);
  void OnLost(Node& node, const Error& why);
  void OnStatus(Component& component, const StepStatus& status);
  void OnWriteFailure(int fd, int error_number);
  void OnInterrupt();
  void OnInput(std::string bytes);
  std::vector<uint32_t> Retire(Node& node);

  void Broadcast(const StreamMessage& message);
  void RegulateInput();
  void RegulateOutput();
  // Because of a task or a node.
  void Terminate(bool at_once);
  // Because of a signal to srun, or the loss of its reader. The tasks are killed, unless their job
  // is ending: that may be what has hit srun, and it leaves them KillWait.
  void Abort();
  void BeginAbort();
  void EndTasksEverywhere(bool at_once);
  void CancelSteps();
  void LeaveIfOver();

  void Inform(std::string_view text);
  void Complain(std::string_view text);
  void Print(int fd, std::string line);
  void ShowStates();
  void AnnounceAbort();

  IoLoop& loop_;
  const NodeSettings& settings_;
  const LaunchOptions& options_;
  const bool on_terminal_;
  const uint32_t task_count_;
  const std::string name_;  // StepId=JOB.STEP
  TaskTable tasks_;
  Console console_;
  std::deque<Component> components_;
  std::deque<Node> nodes_;
  size_t nodes_left_ = 0;
  std::optional<mpi::Hub> mpi_;
  std::optional<int32_t> abort_status_;  // As given to MPI_Abort.
  std::optional<InputReader> input_;
  std::optional<Duration> last_interrupt_;
  bool continued_ = false;  // srun has had a SIGCONT.
  bool output_held_ = false;
  bool output_lost_ = false;
  bool seen_task_end_ = false;
  bool terminating_ = false;
  bool aborting_ = false;
  bool abort_announced_ = false;
  bool interrupted_ = false;
  bool awaiting_controller_ = true;
};

}  // namespace drover
