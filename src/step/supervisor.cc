#include "step/supervisor.h"

#include <fmt/core.h>
#include <sys/resource.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <optional>

#include "base/log.h"
#include "base/users.h"
#include "model/file_pattern.h"
#include "model/node_fault.h"
#include "step/control_socket.h"
#include "step/descriptors.h"
#include "step/file_receiver.h"
#include "step/job_run.h"
#include "step/mpi_host.h"
#include "step/output_reader.h"
#include "step/private_folders.h"
#include "step/reception.h"
#include "step/spool.h"
#include "step/srun_session.h"
#include "step/task_files.h"
#include "step/task_group.h"
#include "step/usage_meter.h"
#include "step/x11_display.h"

namespace drover {
namespace {

// Usually the controller has the run's end on its own disk well before this, which saves a sync.
constexpr Duration kForgetPatience{500};
// How long srun may take over the last output of a step that was stopped.
constexpr Duration kLastOutputLimit = std::chrono::minutes(10);
// A task's peak memory counts that of the process which it was forked from.
constexpr int64_t kMaxKibForAnotherRun = 12 << 10;

std::string_view CauseSuffix(StopCause cause) {
  switch (cause) {
    case StopCause::kTimeLimit:
      return " DUE TO TIME LIMIT";
    case StopCause::kRequeue:
      return " DUE TO JOB REQUEUE";
    case StopCause::kNodeFailure:
      return " DUE TO NODE FAILURE";
    case StopCause::kPreempted:
      return " DUE TO PREEMPTION";
    default:
      return "";
  }
}

std::string CancellationNotice(const RunPlan& plan, StopCause cause) {
  const RunKey& run = plan.launch.run;
  const std::string subject = plan.batch()
                                  ? fmt::format("JOB {}", Number(run.job))
                                  : fmt::format("STEP {}.{}", Number(run.job), Number(run.step));
  return fmt::format("*** {} ON {} CANCELLED AT {}{} ***", subject, plan.context.node,
                     FormatTime(WallClockNow()), CauseSuffix(cause));
}

StartTasks BatchOrder(const RunPlan& plan, std::string script_path) {
  const BatchContext& context = plan.launch.context;
  const JobRequest& request = *plan.job().request;
  const BatchFiles files = BatchFilesOf(plan.job(), ShortHostName());
  List<std::string> command{{std::move(script_path)}};
  command.items.insert(command.items.end(), context.arguments.begin(), context.arguments.end());
  return {.commands = {std::move(command)},
          .environment = context.environment,
          .work_dir = request.work_dir,
          .input = {.kind = Route::Kind::kPath, .file = files.input},
          .output = {.kind = Route::Kind::kPath, .file = files.output},
          .error = {.kind = Route::Kind::kPath, .file = files.error},
          .append = request.open_mode == OpenMode::kAppend,
          .umask = context.umask,
          .limits = context.limits,
          .limits_chosen = context.limits_chosen,
          .mpi = MpiType::kNone,
          .oom_kills_step = request.oom_kills_step.value_or(plan.settings.oom_kills_step),
          .container = context.container};
}

class Supervisor {
 public:
  Supervisor(IoLoop& loop, RunPlan plan, Fd listener, ProcessTree& tree, TlsOnDemand& tls)
      : loop_(loop),
        tree_(tree),
        tls_(tls),
        plan_(std::move(plan)),
        spool_(plan_.context.spool_folder, plan_.context.node),
        control_(loop, std::move(listener),
                 {.on_order = [this](const Order& order) { Obey(order); },
                  .on_stream = [this](Fd socket) { reception_.Admit(std::move(socket)); }}),
        reception_(loop, tls, plan_.launch, ReceptionHandlers()) {
    exited_.run = plan_.launch.run;
    if (const Status begun = Begin(); !begun.ok()) FailLaunch(begun.error());
  }

 private:
  bool transfer() const { return IsTransfer(plan_.launch.run.step); }

  Reception::Handlers ReceptionHandlers() {
    Reception::Handlers handlers;
    handlers.on_srun = [this](Fd socket) {
      if (session_) session_->Offer(std::move(socket));
    };
    handlers.measure = [this] { return meter_ ? meter_->Measure() : RunUsage{exited_.usage}; };
    handlers.on_viewer = [this](std::unique_ptr<Channel> channel) {
      if (session_) session_->viewers().Add(std::move(channel));
    };
    handlers.read_output = [this](const VisitBegins& wish, OutputReader::Done done) {
      ReadOutput(wish, std::move(done));
    };
    return handlers;
  }

  void ReadOutput(const VisitBegins& wish, OutputReader::Done done) {
    if (gone_ || !tasks_->running()) return done({.problem = "the step has no tasks now"});
    const Route& route = wish.error_stream ? order_.error : order_.output;
    const std::string path = TaskFilePath(plan_, order_, route, plan_.part().tasks.front());
    if (!path.empty()) return output_reader_.Read(path, wish.offset, std::move(done));
    done(session_ ? session_->viewers().Recent(wish.offset) : OutputPiece());
  }

  TaskGroup::Handlers TaskHandlers() {
    TaskGroup::Handlers handlers;
    handlers.on_task_end = [this](const TaskEnd& end) {
      if (mpi_) mpi_->OnTaskEnd(end);
      if (session_) session_->OnTaskEnd(end);
    };
    handlers.on_gone = [this] { OnTasksGone(); };
    handlers.on_unkillable = [this] { OnUnkillable(); };
    handlers.on_reaped = [this](pid_t pid, std::optional<uint32_t> task, const ProcessUsage& used) {
      if (meter_) meter_->OnReaped(pid, task, used);
    };
    return handlers;
  }

  Status Begin() {
    tasks_.emplace(loop_, plan_, tree_, TaskHandlers());
    // Before what may fail, so that srun is told why.
    if (plan_.launch.run.step < StepId::kBatch) AwaitSrun();
    ASSIGN_OR_RETURN(record_, BlameNode(spool_.Claim(exited_.run)));
    RETURN_IF_ERROR(FindOwnPart());
    if (!IsHook(exited_.run.step)) RETURN_IF_ERROR(BlameNode(HoldJobNamespace(plan_)));
    if (!HasTasks(exited_.run.step)) return BeginWithoutTasks();
    if (const Owner& owner = plan_.job().owner; geteuid() != 0 && owner.uid != geteuid()) {
      return Fail("the agent of node {} does not run as root, so it cannot run jobs of user {}",
                  plan_.context.node, owner.user);
    }
    if (const Status enclosed = tasks_->Enclose(); !enclosed.ok()) {
      MarkAsNodeFault(exited_);
      return enclosed;
    }
    if (!plan_.batch()) return {};
    ASSIGN_OR_RETURN(std::string script, BlameNode(spool_.StoreScript(
                                             exited_.run, plan_.launch.script, plan_.job().owner)));
    order_ = BatchOrder(plan_, std::move(script));
    return StartAndMeasure(std::vector<StreamEnds>(plan_.part().tasks.size()), {});
  }

  Status BeginWithoutTasks() {
    job_run_.emplace(loop_, plan_, *tasks_, [this](const std::string& failure) {
      exited_.exit.code = failure.empty() ? 0 : 1;
      exited_.detail = failure;
      exited_.unkillable = !failure.empty() && exited_.run.step == StepId::kExtern;
      OnNothingLeft();
    });
    return BlameNode(job_run_->Start());
  }

  Status StartAndMeasure(std::vector<StreamEnds> ends, std::vector<TaskExtras> extras) {
    RETURN_IF_ERROR(tasks_->Start(order_, std::move(ends), std::move(extras)));
    const Duration usual =
        plan_.job().request->sample_interval.value_or(plan_.settings.sample_interval);
    meter_.emplace(loop_, plan_, *tasks_, order_.sample_interval.value_or(usual));
    return {};
  }

  template <class Outcome>
  Outcome BlameNode(Outcome result) {
    if (!result.ok()) MarkAsNodeFault(exited_);
    return result;
  }

  Status FindOwnPart() {
    const std::vector<StepNode>& nodes = plan_.step().nodes;
    const auto own = std::find_if(nodes.begin(), nodes.end(), [this](const StepNode& part) {
      return part.node == plan_.context.node;
    });
    if (own == nodes.end() || own->tasks.empty() || FindShare(plan_.job(), own->node) == nullptr) {
      return Fail("the step has no tasks on node {}", plan_.context.node);
    }
    plan_.node_number = static_cast<uint32_t>(own - nodes.begin());
    return {};
  }

  void AwaitSrun() {
    SrunSession::Handlers handlers;
    handlers.on_start = [this](StartTasks& order) {
      if (gone_) return;
      order_ = transfer() ? ReceiverOrder(order) : std::move(order);
      if (const Status started = StartStep(); !started.ok()) FailLaunch(started.error());
    };
    handlers.on_signal = [this](int signal) { tasks_->Signal(signal, true); };
    handlers.on_mpi = [this](const MpiMessage& message) {
      if (mpi_ && !gone_) mpi_->OnMessage(message);
    };
    handlers.on_x11 = [this](const X11Message& message) {
      if (x11_) x11_->OnMessage(message);
    };
    handlers.on_end_tasks = [this](bool at_once) {
      // srun may be passing on a signal that it got from the same order to stop.
      if (!stopped_by_controller_) StopTasks(StopCause::kCancelled, at_once);
    };
    handlers.on_over = [this](std::string_view problem) {
      if (!gone_) exited_.detail = transfer() ? "sbcast went away" : problem;
      if (!stopped_by_controller_) StopTasks(StopCause::kCancelled, true);
      Advance();
    };
    handlers.has_excuse = [this] { return !control_.has_agent() || tasks_->frozen(); };
    handlers.on_viewers_gone = [this] { Advance(); };
    session_.emplace(loop_, tls_, plan_.launch.secret, std::move(handlers));
  }

  Status OpenDisplay() {
    X11Tunnel::Link link{.send = [this](X11Message message) { session_->Send(std::move(message)); },
                         .backlog_bytes = [this] { return session_->backlog_bytes(); }};
    ASSIGN_OR_RETURN(x11_, X11Display::Open(loop_, plan_, order_.x11_cookie, std::move(link),
                                            order_.environment));
    return {};
  }

  Status StartStep() {
    if (!order_.x11_cookie.empty()) RETURN_IF_ERROR(OpenDisplay());
    ASSIGN_OR_RETURN(std::vector<StreamEnds> ends, session_->streams().Open(plan_, order_));
    ASSIGN_OR_RETURN(
        mpi_, MpiHost::Open(
                  loop_, plan_, order_, *tasks_,
                  {.send_to_srun = [this](const MpiMessage& message) { session_->Send(message); },
                   .backlog_bytes = [this] { return session_->backlog_bytes(); }}));
    return StartAndMeasure(std::move(ends), mpi_ ? mpi_->TakeExtras() : std::vector<TaskExtras>());
  }

  void Obey(const Order& order) {
    if (const auto* stop = std::get_if<Stop>(&order)) {
      if (!std::exchange(stopped_by_controller_, true) && session_ && !gone_) {
        session_->TellStopping();
      }
      StopTasks(stop->cause, stop->at_once);
    } else if (std::holds_alternative<Forget>(order)) {
      end_is_safe_ = forgotten_ = reported_;
    } else if (gone_) {
      return;
    } else if (const auto* readings = std::get_if<GpuReadings>(&order)) {
      if (meter_) meter_->OnGpuReadings(*readings);
    } else if (const auto* signal = std::get_if<SignalRun>(&order)) {
      if (transfer()) return;  // It is meant for the user's programs.
      if (signal->signal == SIGTERM || signal->signal == SIGKILL)
        TellCancelled(StopCause::kCancelled);
      tasks_->Signal(signal->signal, signal->with_children || !plan_.batch());
    } else if (const auto* freeze = std::get_if<Freeze>(&order)) {
      tasks_->Freeze(freeze->frozen);
    } else if (const auto* notify = std::get_if<Notify>(&order)) {
      session_ ? session_->TellUser(Notice{notify->message}) : TellUser(notify->message);
    }
    Advance();
  }

  void StopTasks(StopCause cause, bool at_once) {
    if (gone_) return;
    if (job_run_) {
      exited_.how = Exited::How::kStopped;
      return job_run_->Stop();
    }
    if (!tasks_->started()) {
      exited_.how = Exited::How::kStopped;
      exited_.exit.signal = at_once ? SIGKILL : SIGTERM;
      return OnNothingLeft();
    }
    if (tasks_->running()) {
      exited_.how = Exited::How::kStopped;
      TellCancelled(cause);
    }
    tasks_->Terminate(at_once ? Duration() : plan_.settings.kill_wait);
  }

  void TellCancelled(StopCause cause) {
    if (plan_.node_number != 0 || transfer() || std::exchange(told_cancelled_, true)) return;
    TellUser(CancellationNotice(plan_, cause));
  }

  // Goes where the standard error of the node's first task goes.
  void TellUser(std::string_view message) {
    if (!tasks_->started()) return;
    const uint32_t task = plan_.part().tasks.front();
    std::string line = SupervisorLine(message);
    if (const std::string path = TaskFilePath(plan_, order_, order_.error, task); !path.empty()) {
      if (order_.label) line = LabelLines(line, task, TaskCount(plan_.step()));
      AppendAsOwner(plan_, order_, path, line);
    } else if (session_ && order_.error.kind != Route::Kind::kNowhere) {
      session_->TellUser(Output{task, true, std::move(line)});
    }
  }

  // They have SIGKILL pending, and end if they ever wake.
  void OnUnkillable() {
    exited_.usage = meter_->Conclude();
    meter_.reset();
    exited_.unkillable = true;
    exited_.how = Exited::How::kStopped;
    exited_.exit = tasks_->running() ? ExitStatus{.signal = SIGKILL} : tasks_->worst_exit();
    exited_.detail = "SIGKILL did not end its processes within UnkillableStepTimeout";
    TellUser(fmt::format(
        "*** JOB {} STEPD TERMINATED ON {} AT {} DUE TO JOB NOT ENDING WITH SIGNALS ***",
        Number(exited_.run.job), plan_.context.node, FormatTime(WallClockNow())));
    OnNothingLeft();
  }

  void OnTasksGone() {
    if (gone_) return;
    exited_.usage = meter_->Conclude();
    meter_.reset();
    const ContainerHost* container = tasks_->container();
    if (container != nullptr) exited_.container_image = container->image();
    if (tasks_->failure()) return FailLaunch(Fail("{}", *tasks_->failure()));
    exited_.exit = tasks_->worst_exit();
    if (const std::optional<std::string>& message = tasks_->out_of_memory()) {
      exited_.out_of_memory = true;
      exited_.detail = *message;
      TellUser(*message);
    }
    if (container == nullptr || container->failure().empty()) return OnNothingLeft();
    exited_.exit = Worse(exited_.exit, {.code = 1});
    exited_.detail = container->failure();
    if (!session_) TellUser(exited_.detail);
    OnNothingLeft(/*tell_detail=*/true);
  }

  void FailLaunch(const Error& error) {
    LogWarning("cannot start run {}: {}", RunName(exited_.run), error.message);
    if (!IsNodeFault(exited_)) exited_.how = Exited::How::kLaunchFailed;
    exited_.exit = {.code = 1};
    exited_.detail = error.message;
    OnNothingLeft();
  }

  void OnNothingLeft(bool tell_detail = false) {
    gone_ = true;
    if (mpi_) mpi_->OnGone();
    x11_.reset();
    exited_.time = WallClockNow();
    const bool failed = exited_.how == Exited::How::kLaunchFailed || IsNodeFault(exited_);
    if (session_) session_->Finish(failed || tell_detail ? exited_.detail : "");
    Advance();
  }

  void Advance() {
    if (!gone_) return;
    // A step lasts until srun has its output, or the job could end and take srun with it.
    const bool streaming = session_ && !session_->over();
    if (!reported_ && (!streaming || stopped_by_controller_)) ReportExit();
    const bool watched = session_ && !session_->viewers().empty();
    if (end_is_safe_ && !watched && !(streaming && session_->connected())) Leave();
  }

  void Leave() {
    if (!IsFitForAnotherRun()) _exit(0);
    loop_.Stop();
  }

  // Hooks, containers and private folders hold locks and namespaces until the process ends.
  bool IsFitForAnotherRun() {
    if (!forgotten_ || exited_.how != Exited::How::kRan || IsNodeFault(exited_) || job_run_ ||
        order_.container || plan_.settings.hooks.contain) {
      return false;
    }
    tree_.Reap();
    rusage own = {};
    return tree_.empty() && getrusage(RUSAGE_SELF, &own) == 0 &&
           own.ru_maxrss <= kMaxKibForAnotherRun;
  }

  void ReportExit() {
    reported_ = true;
    const bool recorded = record_.valid() && Spool::RecordExit(record_, exited_).ok();
    control_.Announce(exited_);
    // Without a record, this process is the only one to know, and stays until it is told to forget.
    if (recorded) {
      loop_.After(kForgetPatience, [this] {
        if (end_is_safe_) return;
        if (const Status synced = spool_.Sync(record_); !synced.ok()) {
          LogWarning("{}", synced.error().message);
        }
        end_is_safe_ = true;
        Advance();
      });
    }
    loop_.After(kLastOutputLimit, [this] {
      if (end_is_safe_) _exit(0);
    });
  }

  IoLoop& loop_;
  ProcessTree& tree_;
  TlsOnDemand& tls_;
  RunPlan plan_;
  Spool spool_;
  ControlSocket control_;
  Reception reception_;
  OutputReader output_reader_{loop_, plan_};
  Fd record_;
  StartTasks order_;
  std::optional<TaskGroup> tasks_;
  std::optional<JobRun> job_run_;
  std::optional<UsageMeter> meter_;  // While there are processes.
  std::optional<SrunSession> session_;
  std::unique_ptr<MpiHost> mpi_;
  std::unique_ptr<X11Display> x11_;
  Exited exited_;
  bool stopped_by_controller_ = false;
  bool told_cancelled_ = false;
  bool gone_ = false;  // No process of the run is left, and none will start.
  bool reported_ = false;
  bool forgotten_ = false;
  bool end_is_safe_ = false;  // On the controller's disk, or on ours.
};

}  // namespace

void Supervise(RunPlan plan, Fd listener, ProcessTree& tree, TlsOnDemand& tls) {
  const std::unique_ptr<IoLoop> loop = IoLoop::Create();
  Supervisor supervisor(*loop, std::move(plan), std::move(listener), tree, tls);
  loop->Run();
}

}  // namespace drover
