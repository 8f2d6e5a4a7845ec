#include "controller/controller.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/log.h"
#include "controller/agent_links.h"
#include "controller/journal.h"
#include "controller/node_programs.h"
#include "controller/sessions.h"
#include "controller/site_hooks.h"
#include "controller/tally.h"
#include "core/lifecycle.h"
#include "core/nodes.h"
#include "wire/messages.h"

namespace drover {
namespace {

// Also the longest that a jump of the clock goes unnoticed.
constexpr Duration kTick = std::chrono::seconds(1);
// Beyond KillWait, for cancelled jobs' processes to be gone before a shutdown.
constexpr Duration kShutdownMargin = std::chrono::seconds(5);
constexpr Duration kLeastClockJump = std::chrono::seconds(10);

class RunningController final : public Controller, Turns, Administration {
 public:
  RunningController(ClusterConfig config, Surroundings surroundings, State state,
                    std::unique_ptr<Books> books, std::unique_ptr<Journal> journal)
      : surroundings_(std::move(surroundings)),
        loop_(surroundings_.loop),
        books_(std::move(books)),
        journal_(std::move(journal)),
        cluster_(std::move(config), std::move(state), loop_.Now()),
        tally_(cluster_.now()),
        agents_(loop_, *this, cluster_, *journal_, StateOf(surroundings_).epoch),
        node_programs_(*this, cluster_, surroundings_.node_hooks),
        sessions_(surroundings_, *this, *this, cluster_, *journal_, *books_, tally_) {
    if (surroundings_.host != nullptr)
      hooks_.emplace(*surroundings_.host, static_cast<Turns&>(*this), cluster_);
    Join();
    books_->Start({*this, cluster_, journal_->history()});
    if (!cluster_.state().changed_partitions.empty())
      LogInfo("partitions changed by scontrol stay so until `scontrol reconfigure`");
    FailJobsOnUnknownNodes(cluster_);
    Tick();
  }

  ~RunningController() override {
    loop_.Cancel(tick_);
    loop_.Cancel(wake_);
  }

  void AcceptCommand(std::unique_ptr<Channel> channel, Caller caller) override {
    sessions_.Accept(std::move(channel), std::move(caller), true);
  }

  void AcceptPeer(std::unique_ptr<Channel> channel, Peer peer) override {
    const uint64_t id = ++last_newcomer_;
    const Newcomer& newcomer = newcomers_[id] = {std::move(channel), std::move(peer)};
    newcomer.channel->Start({.on_frame = [this, id](std::string_view frame) { OnHello(id, frame); },
                             .on_closed = [this, id](const Error&) { newcomers_.erase(id); }});
  }

  Status Reload() override { return Reconfigure(); }

 private:
  struct Newcomer {
    std::unique_ptr<Channel> channel;
    Peer peer;
  };

  struct Ending {
    Shutdown request;
    Duration deadline{};
    std::vector<std::function<void()>> waiters;
  };

  void OnHello(uint64_t id, std::string_view frame) {
    Hello hello;
    const bool understood = Decode(frame, hello).ok() && hello.protocol >= kOldestProtocolVersion;
    auto [channel, peer] = std::move(newcomers_.extract(id).mapped());
    if (understood && hello.role == Hello::Role::kWatcher && surroundings_.office != nullptr)
      return surroundings_.office->AcceptWatcher(std::move(channel), peer);
    Result<Caller> caller = CallerOf(peer, hello);
    if (peer.user && !(understood && caller.ok())) {
      // Any user can cause this, so it is told to that user and kept out of the usual log.
      const std::string why = caller.ok() ? "its protocol is too old" : caller.error().message;
      LogDebug("refusing {}: {}", peer.address, why);
      return channel->Send(Encode(Order(Refusal{why})));
    }
    if (understood && hello.role == Hello::Role::kAgent) return agents_.Accept(std::move(channel));
    if (understood && hello.role == Hello::Role::kSibling)
      return sessions_.siblings().Accept(std::move(channel));
    if (understood && hello.role == Hello::Role::kRelay)
      return sessions_.Accept(std::move(channel), *std::move(caller), false);
    LogError("refusing a daemon of protocol version {}; this controller speaks {} to {}",
             hello.protocol, kOldestProtocolVersion, kProtocolVersion);
  }

  void Join() override {
    cluster_.SetTime(loop_.Now());
    if (std::exchange(in_turn_, true)) return;
    loop_.Post([this] { EndNow(); });
  }

  void EndNow() override {
    if (!std::exchange(in_turn_, false) || stopped_) return;
    cluster_.SetTime(loop_.Now());
    const Tally::Clock::time_point began = Tally::Clock::now();
    const bool more = Settle(cluster_, !ending_, ClockSteadyFor());
    tally_.CountPass(cluster_, began);
    sessions_.ReviewWaits();
    const bool last = ending_ && ReadyToEnd();
    if (last) {
      for (const std::function<void()>& waiter : ending_->waiters) waiter();
    }
    Effects effects = cluster_.TakeEffects();
    if (const Status committed = Commit(effects); !committed.ok()) return Stop(committed);
    if (std::exchange(census_due_, false)) journal_->history().TakeCensus(cluster_);
    inventory_changed_ = inventory_changed_ || AltersInventory(effects.batch);
    tally_.CountJobs(effects);
    // Queries take their views first, while the state is still exactly what is on disk.
    sessions_.Release();
    agents_.Deliver(std::move(effects.orders));
    if (last) {
      if (ending_->request.agents_too) agents_.SendToAll(Quit());
      return Stop({});
    }
    node_programs_.RunDue();
    if (hooks_) hooks_->Release();
    if (more || cluster_.is_filling_scheduler()) Join();
    ArmWake();
  }

  // It may also have jumped just before this controller started.
  Duration ClockSteadyFor() {
    const Duration uptime = loop_.Uptime();
    const Time boot = cluster_.now() - uptime;
    if (std::chrono::abs(boot - std::exchange(boot_by_clock_, boot)) > kLeastClockJump)
      steady_since_ = uptime;
    return uptime - steady_since_;
  }

  // A turn that changes nothing writes nothing, so the log alone would not stop a deposed leader
  // from giving orders out of its old state.
  Status Commit(const Effects& effects) {
    const auto check = [office = surroundings_.office]() -> Status {
      if (office == nullptr || office->Holds()) return {};
      return Fail(ErrorCode::kUnreachable, "its term has run out");
    };
    RETURN_IF_ERROR(check());
    RETURN_IF_ERROR(journal_->Commit(effects, cluster_));
    return check();
  }

  void ArmWake() {
    const std::optional<Time> next = cluster_.NextWake();
    if (!next || *next - cluster_.now() > kTick || next == wake_time_) return;
    loop_.Cancel(wake_);
    wake_time_ = next;
    wake_ = loop_.After(std::max(*next - cluster_.now(), Duration()), [this] {
      wake_time_.reset();
      Join();
    });
  }

  void Tick() {
    tick_ = loop_.After(kTick, [this] { Tick(); });
    Join();
    agents_.CheckSilence();
    tally_.FollowTrend(cluster_);
    node_programs_.Tend();
    if (std::exchange(inventory_changed_, false)) census_due_ = true;
    sessions_.CheckAttendance();
    sessions_.siblings().Tick();
    if (hooks_) hooks_->Tick();
  }

  Status Reconfigure() override {
    ASSIGN_OR_RETURN(ClusterConfig fresh, surroundings_.reload_config());
    RETURN_IF_ERROR(CheckChangeWithoutRestart(cluster_.config(), fresh));
    RETURN_IF_ERROR(books_->Reconfigure(fresh));
    if (surroundings_.adopt_config) RETURN_IF_ERROR(surroundings_.adopt_config(fresh));
    Join();
    ChangeConfig(cluster_, std::move(fresh));
    agents_.ShareConfig();
    census_due_ = true;
    LogInfo("read {} again", cluster_.config().path);
    return {};
  }

  void BeginShutdown(const Shutdown& request, std::function<void()> ready) override {
    if (!ending_)
      ending_ = {request,
                 loop_.Uptime() + cluster_.config().node_settings.kill_wait + kShutdownMargin};
    ending_->waiters.push_back(std::move(ready));
    if (!request.cancel_running_jobs) return;
    std::set<JobId> running;
    for (const auto& [node, jobs] : cluster_.index().by_node)
      running.insert(jobs.begin(), jobs.end());
    for (const JobId id : running) {
      if (HasEnded(cluster_.FindJob(id)->state)) continue;
      EndJob(cluster_, {.id = id,
                        .state = JobState::kCancelled,
                        .cause = StopCause::kCancelled,
                        .cancelled_by = cluster_.config().slurm_uid,
                        .detail = "the cluster was shut down"});
    }
  }

  bool ReadyToEnd() const {
    return !ending_->request.cancel_running_jobs || cluster_.index().by_node.empty() ||
           loop_.Uptime() >= ending_->deadline;
  }

  void Stop(const Status& why) {
    stopped_ = true;
    if (why.ok()) journal_->history().CatchUp([](const Status&) {});
    surroundings_.stop(why);
  }

  Surroundings surroundings_;
  Loop& loop_;
  std::unique_ptr<Books> books_;
  std::unique_ptr<Journal> journal_;
  Cluster cluster_;
  Tally tally_;
  AgentLinks agents_;
  NodePrograms node_programs_;
  Sessions sessions_;
  std::optional<SiteHooks> hooks_;
  std::map<uint64_t, Newcomer> newcomers_;  // Whose Hello is still to be read.
  uint64_t last_newcomer_ = 0;
  bool census_due_ = true;
  bool inventory_changed_ = false;  // Since the last tick.
  bool in_turn_ = false;
  bool stopped_ = false;
  std::optional<Ending> ending_;
  Loop::TimerId tick_ = Loop::TimerId::kNone;
  Loop::TimerId wake_ = Loop::TimerId::kNone;
  std::optional<Time> wake_time_;
  Time boot_by_clock_;
  Duration steady_since_ = loop_.Uptime();
};

}  // namespace

ControllerState StateOf(const Controller::Surroundings& surroundings) {
  return surroundings.office != nullptr ? surroundings.office->state()
                                        : ControllerState{.leads = true};
}

Status CheckChangeWithoutRestart(const ClusterConfig& old, const ClusterConfig& fresh) {
  if (fresh.node_settings.cluster_name != old.node_settings.cluster_name ||
      fresh.controller_files.folder != old.controller_files.folder ||
      fresh.slurm_uid != old.slurm_uid || fresh.socket_folder != old.socket_folder) {
    return Fail(
        "ClusterName, StateSaveLocation, SlurmUser and "
        "DroverSocketDir change only with a restart of the daemons");
  }
  if ((old.failover.hosts.size() > 1 || fresh.failover.hosts.size() > 1) &&
      (fresh.failover.hosts != old.failover.hosts ||
       fresh.controller_port != old.controller_port)) {
    return Fail(
        "with backup controllers, SlurmctldHost and SlurmctldPort change only with a restart of "
        "them all");
  }
  if ((old.etcd == nullptr) != (fresh.etcd == nullptr))
    return Fail("DroverEtcdEndpoints is added or removed only with a restart of the controllers");
  return {};
}

Result<std::unique_ptr<Controller>> Controller::Start(ClusterConfig config,
                                                      Surroundings surroundings) {
  State state;
  ASSIGN_OR_RETURN(std::unique_ptr<Books> books, Books::Open(config, surroundings));
  ASSIGN_OR_RETURN(std::unique_ptr<Journal> journal,
                   Journal::Open(config.controller_files.folder, surroundings, *books, state));
  RETURN_IF_ERROR(books->Prepare(config, *state.directory));
  return std::unique_ptr<Controller>(
      std::make_unique<RunningController>(std::move(config), std::move(surroundings),
                                          std::move(state), std::move(books), std::move(journal)));
}

}  // namespace drover
