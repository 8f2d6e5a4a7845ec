#include "agent/supervisor_runner.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <map>

#include "agent/private_folder_upkeep.h"
#include "agent/stream_lobby.h"
#include "base/log.h"
#include "model/node_fault.h"
#include "step/container_sweep.h"
#include "step/control_socket.h"
#include "step/enclosure.h"
#include "step/process_tree.h"
#include "step/spawner.h"
#include "step/spool.h"
#include "wire/messages.h"

namespace drover {
namespace {

constexpr Duration kRedialPause{20};
// A job has no run here while it waits for those, yet what its prolog has left running must stay.
constexpr Duration kWaitForOtherPrologs = std::chrono::hours(24);
constexpr Duration kWaitForEpilog = std::chrono::seconds(5);
constexpr Duration kLongestClearingPause{10'000};
constexpr uint32_t kMaxLaunches = 4;

// Supervisors leave the agent's working folder, and jobs must find the file from theirs.
std::string Absolute(const std::string& path) {
  const std::unique_ptr<char, decltype(&std::free)> folder(realpath(".", nullptr), std::free);
  return folder ? JoinPath(folder.get(), path) : path;
}

Result<std::string> SpawnerProgram() {
  const std::unique_ptr<char, decltype(&std::free)> self(realpath("/proc/self/exe", nullptr),
                                                         std::free);
  if (!self) return SystemError("cannot find this program's folder");
  return JoinPath(ParentFolder(self.get()), "drover-step");
}

// A run's socket is made before its supervisor is asked for, and its record before anything of it
// executes. So a dead socket without a record is a run that never started and never will.
class SpoolRunner : public SupervisorRunner {
 public:
  SpoolRunner(IoLoop& loop, std::string program, const NodeContext& context)
      : loop_(loop),
        context_(context),
        spool_(context.spool_folder, context.node),
        spawner_(std::move(program), context),
        sweeper_(loop, context),
        lobby_(loop, [this](const RunKey& key, const Fd& socket) { return Deliver(key, socket); }) {
  }

  ~SpoolRunner() override {
    for (const auto& [key, run] : runs_) loop_.Cancel(run.timer);
    loop_.Cancel(clearing_timer_);
  }

  Status Recover() {
    ASSIGN_OR_RETURN(incarnation_, spool_.Prepare());
    RETURN_IF_ERROR(spawner_.Start());
    SweepContainersSoon(context_);
    ASSIGN_OR_RETURN(const std::vector<RunKey> keys, spool_.List());
    for (const RunKey& key : keys) {
      if (Connect(key).ok()) continue;
      const Result<RunRecord> record = spool_.ReadAbandoned(key);
      if (!record.ok() && record.error().code == ErrorCode::kNotFound) {
        spool_.Remove(key);
      } else {
        Investigate(key);
      }
    }
    return {};
  }

  void OnExit(std::function<void(const Exited&)> handler) override {
    on_exit_ = std::move(handler);
  }

  std::string Incarnation() const override { return incarnation_; }

  std::vector<Known> List() const override {
    std::vector<Known> known;
    known.reserve(runs_.size());
    for (const auto& [key, run] : runs_) known.push_back({key, run.exited});
    return known;
  }

  void Start(const Launch& order, const NodeSettings& settings) override {
    if (runs_.contains(order.run)) return;
    runs_[order.run].untaken = std::make_unique<Untaken>(Untaken{order, settings});
    TryLaunch(order.run);
    lobby_.OnLaunched(order.run);
  }

  void Obey(const Stop& order) override { Forward(order.run, order); }
  void Obey(const SignalRun& order) override { Forward(order.run, order); }
  void Obey(const Freeze& order) override { Forward(order.run, order); }
  void Obey(const Notify& order) override { Forward(order.run, order); }

  void Obey(const Forget& order) override {
    const auto run = runs_.find(order.run);
    if (run == runs_.end() || !run->second.exited) return;
    Forward(order.run, order);
    loop_.Cancel(run->second.timer);
    runs_.erase(run);
    spool_.Remove(order.run);
    sweeper_.OnRunForgotten();
  }

  void AcceptStream(Fd socket) override { lobby_.Admit(std::move(socket)); }

  void Equip(Result<Equipment> equipment) override {
    equipment_ = std::move(equipment);
    ClearCgroups();
  }

  void Share(const GpuReadings& readings) override {
    const std::string frame = Encode(Order(readings));
    for (const auto& [key, run] : runs_) {
      if (run.channel && !run.exited) run.channel->Send(frame);
    }
  }

 private:
  // All that a run has been told, until its supervisor is heard from.
  struct Untaken {
    Launch launch;
    NodeSettings settings;
    std::vector<std::string> orders;
    uint32_t losses = 0;
  };

  struct Run {
    std::unique_ptr<Untaken> untaken;
    std::unique_ptr<Channel> channel;
    std::vector<std::string> unsent;  // Orders that came while there was no channel.
    Loop::TimerId timer = Loop::TimerId::kNone;
    std::optional<Exited> exited;
  };

  void TryLaunch(const RunKey& key) {
    Run& run = runs_.at(key);
    run.unsent = run.untaken->orders;
    const Status spawned = Spawn(run.untaken->launch, run.untaken->settings);
    if (spawned.ok()) return;
    LogError("cannot start run {}: {}", RunName(key), spawned.error().message);
    Exited exited{.run = key, .time = loop_.Now(), .detail = spawned.error().message};
    MarkAsNodeFault(exited);
    run.channel.reset();
    run.timer = loop_.After({}, [this, exited] { Conclude(exited); });
  }

  Status Spawn(const Launch& order, const NodeSettings& settings) {
    RETURN_IF_ERROR(equipment_);
    ASSIGN_OR_RETURN(const Fd listener, ListenUnix(spool_.SocketPath(order.run), 0600));
    RETURN_IF_ERROR(Connect(order.run));
    spool_.LendFolder(order.run);
    return spawner_.Spawn(order, settings, *equipment_, listener);
  }

  Status Connect(const RunKey& key) {
    ASSIGN_OR_RETURN(std::unique_ptr<Channel> channel,
                     DialSupervisor(loop_, spool_.SocketPath(key)));
    const auto on_frame = [this, key](std::string_view frame) {
      runs_.at(key).untaken.reset();
      Report report;
      const auto* exited = Decode(frame, report).ok() ? std::get_if<Exited>(&report) : nullptr;
      if (exited != nullptr && exited->run == key) Conclude(*exited);
    };
    channel->Start(
        {.on_frame = on_frame, .on_closed = [this, key](const Error&) { Investigate(key); }});
    Run& run = runs_[key];
    for (const std::string& frame : std::exchange(run.unsent, {})) channel->Send(frame);
    run.channel = std::move(channel);
    return {};
  }

  // Finds out what has become of a supervisor that cannot be reached.
  void Investigate(const RunKey& key) {
    Run& run = runs_[key];
    run.channel.reset();
    if (run.exited) return;
    const Result<RunRecord> record = spool_.ReadAbandoned(key);
    if (!record.ok() && record.error().code != ErrorCode::kNotFound) {
      run.timer = loop_.After(kRedialPause, [this, key] {
        if (!Connect(key).ok()) Investigate(key);
      });
      return;
    }
    if (record.ok() && record->exited && record->exited->run == key)
      return Conclude(*record->exited);
    // Not for ever, since a node may be unable to make any supervisor.
    if (!record.ok() && run.untaken && ++run.untaken->losses < kMaxLaunches) {
      LogWarning("run {} lost its supervisor before it began, and is launched again", RunName(key));
      run.timer = loop_.After(kRedialPause, [this, key] { TryLaunch(key); });
      return;
    }
    LogWarning("the supervisor of run {} has vanished", RunName(key));
    SweepContainersSoon(context_);
    // Its spawner kills all that it left, unless that has died too.
    if (record.ok()) KillSession(record->session, fmt::format("SLURM_JOB_ID={}", Number(key.job)));
    Conclude({.run = key,
              .how = Exited::How::kLost,
              .exit = {.signal = SIGKILL},
              .time = loop_.Now(),
              .detail = "its supervisor vanished"});
  }

  void Conclude(const Exited& exited) {
    Run& run = runs_[exited.run];
    if (run.exited) return;
    run.exited = exited;
    run.untaken.reset();
    const bool job_is_over = exited.run.step == StepId::kExtern;
    const Duration epilog_due = loop_.Uptime() + kWaitForEpilog;
    if (job_is_over) hooks_spared_until_[HooksCgroup(exited.run)] = epilog_due;
    // The epilog comes only after the steps that outlast the extern one.
    if (const auto hooks = hooks_spared_until_.find(HooksCgroup(exited.run));
        hooks != hooks_spared_until_.end())
      hooks->second = std::max(hooks->second, epilog_due);
    // A supervisor removes a run's cgroups only if its tasks started and it saw them end.
    if (exited.how != Exited::How::kRan || job_is_over) ClearCgroups();
    if (on_exit_) on_exit_(exited);
  }

  void ClearCgroups(Duration pause = kRedialPause) {
    std::map<std::string, Duration> earlier = std::exchange(hooks_spared_until_, {});
    if (!equipment_.ok() || equipment_->isolation.trees.empty()) return;
    loop_.Cancel(clearing_timer_);
    std::vector<RunKey> live;
    for (const auto& [key, run] : runs_) {
      if (!run.exited) live.push_back(key);
    }
    const auto spares_hooks = [&](const std::string& name) {
      const Duration until =
          earlier.try_emplace(name, loop_.Uptime() + kWaitForOtherPrologs).first->second;
      hooks_spared_until_[name] = until;
      return loop_.Uptime() < until;
    };
    const Result<Fd> lock = spool_.Lock();
    if (ClearAbandoned(equipment_->isolation, live, spares_hooks)) return;
    clearing_timer_ = loop_.After(
        pause, [this, pause] { ClearCgroups(std::min(2 * pause, kLongestClearingPause)); });
  }

  void Forward(const RunKey& key, const Order& order) {
    const auto found = runs_.find(key);
    if (found == runs_.end()) return;
    Run& run = found->second;
    if (run.untaken) run.untaken->orders.push_back(Encode(order));
    if (run.channel) {
      run.channel->Send(Encode(order));
    } else if (!run.exited) {
      run.unsent.push_back(Encode(order));
    }
  }

  bool Deliver(const RunKey& key, const Fd& socket) {
    const auto run = runs_.find(key);
    if (run == runs_.end()) return false;
    // srun dials again if this fails, until the controller tells it that the step is over.
    if (const Status handed = HandOverStream(spool_.SocketPath(key), socket); !handed.ok()) {
      LogDebug("cannot pass srun on to run {}: {}", RunName(key), handed.error().message);
    }
    return true;
  }

  IoLoop& loop_;
  const NodeContext context_;
  Spool spool_;
  Spawner spawner_;
  std::map<std::string, Duration> hooks_spared_until_;  // By cgroup.
  PrivateFolderSweeper sweeper_;
  StreamLobby lobby_;
  Result<Equipment> equipment_ = Equipment();
  Loop::TimerId clearing_timer_ = Loop::TimerId::kNone;
  std::string incarnation_;
  std::map<RunKey, Run> runs_;
  std::function<void(const Exited&)> on_exit_;
};

}  // namespace

Result<std::unique_ptr<SupervisorRunner>> SupervisorRunner::Open(IoLoop& loop, Options options) {
  ASSIGN_OR_RETURN(std::string program, SpawnerProgram());
  const NodeContext context{std::move(options.node), Absolute(options.spool_folder),
                            Absolute(options.config_path)};
  auto runner = std::make_unique<SpoolRunner>(loop, std::move(program), context);
  RETURN_IF_ERROR(runner->Recover());
  return std::unique_ptr<SupervisorRunner>(std::move(runner));
}

}  // namespace drover
