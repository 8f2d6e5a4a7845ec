#include "sim/etcd_controllers.h"

#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <utility>

#include "controller/etcd_leadership.h"
#include "controller/seat.h"
#include "store/memory_disk.h"
#include "wire/controllers.h"

namespace drover::sim {
namespace {

// So small that most batches need several chunks, and many several transactions.
constexpr size_t kEtcdChunkBytes = 256;
constexpr Duration kLongestEtcdOutage = std::chrono::seconds(60);
constexpr Duration kLongestLateness = std::chrono::seconds(20);

class TimerRepeater final : public EtcdAccess::Repeater {
 public:
  TimerRepeater(Process& process, std::function<Duration()> step)
      : process_(process), step_(std::move(step)) {
    StepAfter({});
  }
  ~TimerRepeater() override { process_.Cancel(timer_); }

  void Wake() override {
    woken_ = true;
    StepAfter({});
  }

 private:
  void StepAfter(Duration delay) {
    process_.Cancel(timer_);
    timer_ = process_.After(delay, [this] {
      woken_ = false;
      const Duration wait = step_();
      if (!woken_) StepAfter(wait);
    });
  }

  Process& process_;
  const std::function<Duration()> step_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
  bool woken_ = false;
};

}  // namespace

struct EtcdControllers::Host {
  bool IsUp() const { return seat && process->running(); }

  uint32_t index = 0;
  std::string name;
  BookFiles books;
  std::unique_ptr<MemoryDisk> disk;
  bool cut_off = false;
  bool cut_from_etcd = false;
  bool paused = false;
  std::optional<uint64_t> tries_until_death;
  std::unique_ptr<Process> process;
  Process* term_process = nullptr;
  std::shared_ptr<LeaderFinder> finder;
  std::unique_ptr<EtcdAccess> access;
  std::unique_ptr<Leadership> leadership;
  std::unique_ptr<Seat> seat;
};

// A call that waits returns at once, with the host's clock that much ahead. So the clocks here run
// at wildly different rates, and only etcd's conditions keep the log whole.
class EtcdControllers::HostAccess final : public EtcdAccess {
 public:
  HostAccess(EtcdControllers& all, Host& host)
      : EtcdAccess(*all.config_.etcd), all_(all), host_(host) {}

  size_t chunk_bytes() const override { return kEtcdChunkBytes; }
  std::unique_ptr<EtcdLine> OpenLine() override {
    return all_.etcd_.OpenLine({[this](size_t member) { return all_.Reaches(host_, member); },
                                [this](Duration length) { Pause(length); }});
  }
  Duration Uptime() const override { return host_.process->Uptime() + waited_; }
  Time Now() const override { return all_.timeline_.Now(); }
  void Pause(Duration length) override { waited_ += length; }
  std::string Random(size_t bytes) override { return all_.timeline_.Bytes(bytes); }
  std::unique_ptr<Repeater> Repeat(std::function<Duration()> step) override {
    return std::make_unique<TimerRepeater>(*host_.process, std::move(step));
  }

 private:
  EtcdControllers& all_;
  Host& host_;
  Duration waited_{};
};

class EtcdControllers::HostTerm final : public Seat::Term {
 public:
  HostTerm(EtcdControllers& all, Host& host) : all_(all), host_(host), process_(all.timeline_) {
    host.term_process = &process_;
  }

  ~HostTerm() override {
    host_.term_process = nullptr;
    process_.Kill(false);
    process_.DropCallbacks();
  }

  Status Start() {
    Controller::Surroundings surroundings{
        .loop = process_,
        .disk = *host_.disk,
        .history_path = host_.books.history,
        .directory_path = host_.books.directory,
        .query_worker = process_.AddWorker(),
        .history_worker = process_.AddWorker(),
        .snapshot_worker = process_.AddWorker(),
        .random_bytes = [this](size_t count) { return all_.timeline_.Bytes(count); },
        .reload_config = [this] { return all_.config_; },
        .stop = [this](const Status& why) { host_.seat->OnStop(why); }};
    surroundings.office = host_.seat.get();
    host_.leadership->Equip(surroundings);
    ASSIGN_OR_RETURN(controller_, Controller::Start(all_.config_, std::move(surroundings)));
    return {};
  }

  Controller& controller() override { return *controller_; }

 private:
  EtcdControllers& all_;
  Host& host_;
  Process process_;
  std::unique_ptr<Controller> controller_;
};

EtcdControllers::EtcdControllers(Timeline& timeline, Network& network, Ledger& ledger,
                                 const ClusterConfig& config, std::string books_path)
    : timeline_(timeline),
      network_(network),
      ledger_(ledger),
      config_(config),
      books_path_(std::move(books_path)),
      etcd_(timeline.Below(UINT64_MAX), kEtcdChunkBytes) {
  for (const ControllerHost& configured : config.failover.hosts) {
    Host& host = *hosts_.emplace_back(std::make_unique<Host>());
    host.index = static_cast<uint32_t>(hosts_.size() - 1);
    host.name = configured.name;
    ReplaceDisk(host);
    timeline_.After({}, [this, &host] { Start(host); });
  }
  // It may die while it puts the first state in etcd.
  if (timeline_.OneIn(3)) hosts_.front()->tries_until_death = timeline_.Below(32);
  DeliverLateTries();
}

EtcdControllers::~EtcdControllers() {
  for (const std::unique_ptr<Host>& host : hosts_) {
    if (!host->process) continue;
    host->process->Kill(false);
    Bury(*host);
  }
}

std::shared_ptr<LeaderFinder> EtcdControllers::MakeFinder(Process& process,
                                                          const std::string& host) {
  return std::make_shared<LeaderFinder>(
      process, ControllersOf(config_.failover, config_.controller_port),
      [this, from = Network::Party{host, process.life()}](const Endpoint& to) {
        return Connect(from, to);
      });
}

Result<std::unique_ptr<Channel>> EtcdControllers::Connect(const Network::Party& from,
                                                          const Endpoint& to) {
  const Host& host = **std::ranges::find(hosts_, to.address, &Host::name);
  if (!host.IsUp() || network_.AreApart(from.host, host.name))
    return Fail(ErrorCode::kUnreachable, "cannot connect");
  auto [near, far] = network_.Connect(from, {host.name, host.process->life()});
  // It waits in the kernel's queue for as long as the process is paused.
  host.process->After({},
                      [&host, end = std::make_shared<std::unique_ptr<Channel>>(std::move(far))] {
                        host.seat->AcceptPeer(std::move(*end), {});
                      });
  return std::move(near);
}

std::unique_ptr<Channel> EtcdControllers::ConnectCommand(const Caller& caller,
                                                         const std::shared_ptr<const Life>& life) {
  const Host& host = *timeline_.Pick(hosts_);
  if (!host.IsUp() || host.paused) return nullptr;
  auto [near, far] = network_.Connect({host.name, life}, {host.name, host.process->life()});
  host.seat->AcceptCommand(std::move(far), caller);
  return std::move(near);
}

bool EtcdControllers::Reaches(Host& host, size_t member) {
  if (host.tries_until_death && (*host.tries_until_death)-- == 0) Kill(host, timeline_.OneIn(2));
  return host.process->running() && !host.cut_off && !host.cut_from_etcd &&
         !member_down_.at(member) && std::ranges::count(member_down_, true) < 2;
}

void EtcdControllers::Start(Host& host) {
  host.process = std::make_unique<Process>(timeline_);
  host.access = std::make_unique<HostAccess>(*this, host);
  host.finder = MakeFinder(*host.process, host.name);
  const auto stopped = [this, &host](const Status& why) {
    if (!host.process->running()) return;
    ledger_.Violated(host.name + " stopped: " + (why.ok() ? "as asked" : why.error().message));
  };
  Replica::Place place = PlaceOfController(*host.disk, config_, host.index, false);
  place.books = host.books;
  auto leadership = StartEtcdLeadership(*host.process, config_, *host.access, std::move(place));
  if (!leadership.ok()) return stopped(leadership.error());
  host.leadership = *std::move(leadership);
  const auto dial = [this, &host](const Endpoint& to) -> Result<std::unique_ptr<Channel>> {
    if (!to.others.empty()) return host.finder->Dial();
    return Connect({host.name, host.process->life()}, to);
  };
  const auto begin_term = [this, &host]() -> Result<std::unique_ptr<Seat::Term>> {
    auto term = std::make_unique<HostTerm>(*this, host);
    RETURN_IF_ERROR(term->Start());
    ++counts_.terms;
    return std::unique_ptr<Seat::Term>(std::move(term));
  };
  host.seat = std::make_unique<Seat>(
      Seat::Surroundings{.loop = *host.process,
                         .config = config_,
                         .index = host.index,
                         .leadership = host.leadership.get(),
                         .dial = dial,
                         .begin_term = begin_term,
                         .reload = [] { return Status(); },
                         .on_change = [](bool /*leads*/) {},
                         .stop = stopped,
                         .abandon = [stopped](const Error& why) { stopped(why); }});
  if (const Status taken = host.seat->Take(); !taken.ok()) stopped(taken);
}

// May be called from inside the controller, in the middle of a write.
void EtcdControllers::Kill(Host& host, bool power_cut) {
  host.tries_until_death.reset();
  if (!host.IsUp() || host.paused) return;
  host.process->Kill(power_cut);
  if (host.term_process != nullptr) host.term_process->Kill(power_cut);
  host.disk->BreakNow();
  ++lasting_faults_;
  timeline_.After({}, [this, &host, power_cut] {
    Bury(host);
    if (power_cut) host.disk->CutPower();
    host.disk->Mend();
    timeline_.After(Outage(), [this, &host] {
      --lasting_faults_;
      Start(host);
    });
  });
}

void EtcdControllers::Bury(Host& host) {
  host.tries_until_death.reset();
  host.process->DropCallbacks();
  host.seat.reset();
  host.leadership.reset();
  host.finder.reset();
  host.access.reset();
  host.process.reset();
}

void EtcdControllers::Pause(Host& host) {
  if (!host.IsUp()) return;
  Afflict(host.paused, [this, &host] {
    // The term may have ended by the time that the rest has run.
    if (host.term_process != nullptr) host.term_process->SetPaused(host.paused);
    host.process->SetPaused(host.paused);
    if (!host.paused) network_.Mend(host.name, host.name);
  });
}

void EtcdControllers::LoseDisk(uint32_t index) {
  Host& host = *hosts_.at(index);
  if (host.term_process != nullptr) host.term_process->Kill(true);
  host.process->Kill(true);
  Bury(host);
  ++counts_.new_disks;
  ReplaceDisk(host);
  Start(host);
}

void EtcdControllers::ReplaceDisk(Host& host) {
  const std::string path = fmt::format("{}-{}-{}", books_path_, host.name, counts_.new_disks);
  host.books = {path, path + "-directory", path + "-outbox"};
  host.disk = std::make_unique<MemoryDisk>(timeline_.Below(UINT64_MAX), kEtcdChunkBytes);
}

// A standby that has to lead before it has the history loses a part of it, by design.
bool EtcdControllers::AreAllWhole() const {
  return std::ranges::all_of(hosts_, [](const std::unique_ptr<Host>& host) {
    return access(host->books.history.c_str(), F_OK) == 0 && !AreIncomplete(host->books);
  });
}

void EtcdControllers::InjectFault() {
  if (!AreAllWhole()) return;
  Host* const leader = FindLeader();
  Host& host = leader != nullptr && !timeline_.OneIn(3) ? *leader : *timeline_.Pick(hosts_);
  const uint64_t percent = timeline_.Below(100);
  if (percent % 4 == 0 && IsAtRest()) {
    LoseDisk(host.index);
  } else if (percent < 12) {
    Kill(host, timeline_.OneIn(2));
  } else if (percent < 30) {
    if (host.IsUp()) host.tries_until_death = timeline_.Below(30);
  } else if (percent < 48) {
    Pause(host);
  } else if (percent < 56) {
    Afflict(host.cut_off, [this, &host] {
      host.cut_off ? network_.CutOff(host.name) : network_.Rejoin(host.name);
    });
  } else if (percent < 64) {
    Afflict(host.cut_from_etcd);
  } else {
    InjectEtcdFault();
  }
}

void EtcdControllers::InjectEtcdFault() {
  if (timeline_.OneIn(2))
    return Afflict(lossy_, [this] { etcd_.LoseOneIn(lossy_ ? timeline_.Between(2, 10) : 0); });
  for (uint32_t count = timeline_.Between(1, 2); count > 0; --count)
    Afflict(member_down_.at(timeline_.Below(member_down_.size())));
}

void EtcdControllers::Afflict(bool& flag, const std::function<void()>& on_change) {
  if (std::exchange(flag, true)) return;
  ++lasting_faults_;
  if (on_change) on_change();
  timeline_.After(Outage(), [this, &flag, on_change] {
    flag = false;
    --lasting_faults_;
    if (on_change) on_change();
  });
}

void EtcdControllers::DeliverLateTries() {
  etcd_.DeliverLate();
  for (const std::unique_ptr<Host>& host : hosts_) {
    // A batch that is lost, missing or can't be applied. The cluster would only never come to rest.
    const std::string trouble = host->IsUp() ? host->seat->state().trouble : "";
    if (trouble.find("batch") != std::string::npos)
      ledger_.Violated(fmt::format("{} finds the log broken: {}", host->name, trouble));
  }
  timeline_.After(Duration(1) + timeline_.UpTo(kLongestLateness), [this] { DeliverLateTries(); });
}

void EtcdControllers::Disarm() {
  for (const std::unique_ptr<Host>& host : hosts_) host->tries_until_death.reset();
}

EtcdControllers::Host* EtcdControllers::FindLeader() const {
  Host* leader = nullptr;
  for (const std::unique_ptr<Host>& host : hosts_) {
    if (!host->IsUp() || !host->seat->state().leads) continue;
    if (leader == nullptr || host->seat->state().epoch > leader->seat->state().epoch)
      leader = host.get();
  }
  return leader;
}

bool EtcdControllers::LeaderIsCutOff() const { return HasLeader() && FindLeader()->cut_off; }

bool EtcdControllers::IsAtRest() const {
  const auto is_well = [](const std::unique_ptr<Host>& host) {
    const bool up = host->IsUp() && !host->tries_until_death;
    return up && host->seat->state().trouble.empty() && !host->seat->state().wants_lead;
  };
  return lasting_faults_ == 0 && HasLeader() && std::ranges::all_of(hosts_, is_well) &&
         AreAllWhole();
}

FailoverCounts EtcdControllers::counts() const {
  FailoverCounts counts = counts_;
  counts.lost_answers = etcd_.lost_answers();
  return counts;
}

// Often longer than a lease.
Duration EtcdControllers::Outage() {
  return timeline_.OneIn(2) ? Duration(timeline_.Below(kLongestEtcdOutage.count() / 4))
                            : timeline_.UpTo(kLongestEtcdOutage);
}

}  // namespace drover::sim
