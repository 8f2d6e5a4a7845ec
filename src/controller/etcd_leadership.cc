#include "controller/etcd_leadership.h"

#include <algorithm>
#include <atomic>
#include <mutex>
#include <optional>
#include <utility>

#include "controller/etcd_upkeep.h"
#include "controller/journal.h"

namespace drover {
namespace {

constexpr int kPulsesInLease = 6;
constexpr int kLooksInLease = 15;
constexpr int kLeasesOfDeference = 2;
constexpr Duration kFollowInterval{200};
constexpr Duration kFetchInterval{20};
constexpr Duration kPauseWhenUnfit = std::chrono::seconds(1);
// Longer than `scontrol takeover` pauses between its tries.
constexpr Duration kLeastInsistence = std::chrono::seconds(5);
// An idle loop turns only once a second.
constexpr Duration kLeastPatienceWithLoop = std::chrono::seconds(3);

// Two threads serve it. The voter's watches, claims and pulses, and so must never be long busy. The
// keeper's follows the log, prepares a term, and during one looks after etcd's space.
class EtcdLeadership final : public Leadership {
 public:
  EtcdLeadership(Loop& loop, const ClusterConfig& config, EtcdAccess& access, Replica::Place place)
      : loop_(loop),
        access_(access),
        uses_server_(config.accounting.uses_server),
        loop_client_(access, [this] { return held_->over(); }),
        voter_client_(access, [this] { return closing_.load(); }),
        keeper_client_(access, [this] { return closing_.load(); }),
        replica_(keeper_client_, std::move(place)),
        election_(voter_client_, replica_.name()) {
    Adopt(config);
  }

  ~EtcdLeadership() override {
    const std::shared_ptr<EtcdTerm> term = Current().term;
    closing_ = true;
    if (term) term->End();
    std::unique_ptr<EtcdAccess::Repeater> voter;
    std::unique_ptr<EtcdAccess::Repeater> keeper;
    Locked([&] {
      voter = std::move(voter_);
      keeper = std::move(keeper_);
    });
    voter.reset();
    keeper.reset();
    if (!shared_.term) return;
    // If etcd does not answer at once, the lease will do.
    size_t tries = 0;
    EtcdClient client(access_, [&] { return ++tries > access_.config().endpoints.size(); });
    static_cast<void>(Vacate(client, *shared_.term));
  }

  Status Start() {
    RETURN_IF_ERROR(replica_.LockFolder());
    Locked([&] {
      voter_ = access_.Repeat([this] { return Vote(); });
      keeper_ = access_.Repeat([this] { return Keep(); });
    });
    return {};
  }

  // For a leadership that is the only user of these.
  void Own(std::unique_ptr<EtcdAccess> access, std::unique_ptr<Disk> disk) {
    own_access_ = std::move(access);
    own_disk_ = std::move(disk);
  }

  void Campaign(Handlers handlers) override {
    handlers_ = std::move(handlers);
    Locked([&] {
      shared_.campaigning = true;
      told_.reset();
      TellFitness();
      WakeBoth();
    });
  }

  void Resign() override {
    held_.reset();
    Locked([&] {
      ++campaign_;
      if (shared_.term) shared_.term->End();
      shared_.campaigning = shared_.announced = false;
      shared_.insists_from.reset();
      handover_.reset();
      WakeBoth();
    });
  }

  // The leader gets a lease's time to make way by itself, which is quicker. The wish lapses soon
  // after the last call, or it would depose whoever leads when etcd is back.
  void Insist() override {
    Locked([&] {
      const Duration now = access_.Uptime();
      const Duration lease = access_.config().lease;
      if (!shared_.insists_from || now >= shared_.insists_until) shared_.insists_from = now + lease;
      shared_.insists_until = now + 2 * lease + kLeastInsistence;
    });
  }

  Status Reconfigure(const ClusterConfig& fresh) override {
    if (!fresh.etcd || *fresh.etcd != access_.config() ||
        fresh.accounting.uses_server != uses_server_) {
      return Fail(
          "DroverEtcdEndpoints, DroverEtcdParameters and AccountingStorageType change only with a "
          "restart of slurmctld");
    }
    Adopt(fresh);
    return {};
  }

  bool Holds() override {
    last_turn_ = access_.Uptime();
    if (!held_) return false;
    if (held_->IsFresh(access_)) return true;
    const Status renewed = held_->Pulse(loop_client_);
    if (!renewed.ok()) Lose(renewed.error());
    return renewed.ok();
  }

  void Equip(Controller::Surroundings& surroundings) override {
    std::shared_ptr<Replica::Handover> handover;
    Locked([&] { handover = std::move(handover_); });
    CHECK(handover != nullptr);
    surroundings.open_journal = [handover](const Controller::Surroundings& final_surroundings,
                                           HistorySink& history, State& state) {
      state = std::move(handover->state);
      return std::make_unique<Journal>(final_surroundings, std::move(handover->store), history,
                                       std::move(handover->feed));
    };
  }

  bool shares_files() const override { return false; }

 private:
  struct Standing {
    bool campaigning = false;
    std::optional<Duration> insists_from;
    Duration insists_until{};
    std::shared_ptr<EtcdTerm> term;  // From its claim until the voter has vacated it.
    bool announced = false;          // From then until Resign(), the books are a Controller's.
    bool able = false;               // The replica could take over.
    bool lacks_history = false;
    std::optional<Status> following;
    std::optional<Status> watching;
  };

  void Locked(const std::function<void()>& body) {
    const std::scoped_lock lock(mutex_);
    body();
  }

  Standing Current() {
    const std::scoped_lock lock(mutex_);
    return shared_;
  }

  void Adopt(const ClusterConfig& config) {
    replica_.stored_records().Adopt(config.accounting);
    const Duration timeout = config.failover.timeout;
    longest_turn_ = timeout > Duration() ? std::max(timeout, kLeastPatienceWithLoop) : kUnlimited;
  }

  // This and the next two require the lock.
  void WakeBoth() {
    if (voter_) voter_->Wake();
    if (keeper_) keeper_->Wake();
  }

  // The handlers are copied, since one of them may begin another campaign.
  void Tell(std::function<void(const Handlers&)> tell) {
    loop_.Post([this, alive = std::weak_ptr(alive_), campaign = campaign_, tell = std::move(tell)] {
      if (!alive.expired() && campaign == campaign_) tell(Handlers(handlers_));
    });
  }

  void TellFitness() {
    if (!shared_.campaigning || shared_.announced) return;
    std::optional<Status> fitness = shared_.watching;
    if (!fitness || fitness->ok()) fitness = shared_.following;
    if (!fitness || (fitness->ok() && !shared_.watching)) return;
    std::string text = fitness->ok() ? "" : fitness->error().message;
    if (told_ == text) return;
    told_ = std::move(text);
    Tell([fitness](const Handlers& handlers) { handlers.on_waiting(*fitness); });
  }

  void Lose(const Error& why) {
    Locked([&] {
      // Looking again may take as long to fail, and users are to hear the reason meanwhile.
      if (!shared_.watching) shared_.watching = why;
      if (shared_.announced) Tell([why](const Handlers& handlers) { handlers.on_lost(why); });
    });
  }

  Duration Vote() {
    const Standing now = Current();
    const Duration lease = access_.config().lease;
    if (!now.term) {
      const Result<Duration> left = Watch(now);
      Locked([&] {
        shared_.watching = left.ok() ? Status() : left.error();
        // With nobody leading, there is nothing yet to say.
        if (left.ok() && *left == Duration()) shared_.watching.reset();
        TellFitness();
      });
      const Duration interval = lease / kLooksInLease;
      return left.ok() && *left > Duration() ? std::min(*left, interval) : interval;
    }
    if (now.announced && access_.Uptime() - last_turn_.load() > longest_turn_.load()) {
      now.term->End();
      Lose(Fail(ErrorCode::kTimedOut, "it was stuck for longer than SlurmctldTimeout"));
    } else if (!now.term->over()) {
      const Status pulsed = now.term->Pulse(voter_client_);
      if (pulsed.ok()) return lease / kPulsesInLease;
      Lose(pulsed.error());
    }
    // If this fails, the lease will do.
    if (Vacate(voter_client_, *now.term).ok() || !closing_) Locked([&] { shared_.term.reset(); });
    return {};
  }

  // Returns for how much longer another's lease runs.
  Result<Duration> Watch(const Standing& now) {
    ASSIGN_OR_RETURN(const Duration left, election_.Observe());
    const Duration uptime = access_.Uptime();
    if (left > Duration() || !now.campaigning) vacant_since_ = uptime;
    // One with the whole history goes first.
    if (now.lacks_history && uptime < vacant_since_ + kLeasesOfDeference * access_.config().lease)
      return left;
    const bool insists =
        now.insists_from && uptime >= *now.insists_from && uptime < now.insists_until;
    if (!now.campaigning || now.announced || !now.able || (left > Duration() && !insists))
      return left;
    ASSIGN_OR_RETURN(const std::shared_ptr<EtcdTerm> term, election_.Claim());
    if (!term) return left;
    Locked([&] {
      if (!shared_.campaigning) term->End();
      shared_.term = term;
      shared_.insists_from.reset();
      WakeBoth();
    });
    return Duration();
  }

  Duration Keep() {
    const Standing now = Current();
    const bool has_term = now.term && !now.term->over();
    if (now.announced) return has_term ? upkeep_->Step() : kPauseWhenUnfit;
    upkeep_.reset();
    if (has_term && access_.Uptime() >= now.term->begins()) return Prepare(now.term);
    Status status = replica_.Follow();
    if (status.ok() && replica_.lacks_history()) status = replica_.FetchHistory();
    const bool able = replica_.is_current();
    // It leads if nobody else does, but no leader should make way for it.
    const bool fetching = status.ok() && replica_.lacks_history();
    if (fetching) status = Fail("it is still copying the history from the leader");
    Report(able, status);
    return fetching ? kFetchInterval : status.ok() ? kFollowInterval : kPauseWhenUnfit;
  }

  void Report(bool able, const Status& status) {
    Locked([&] {
      if (!std::exchange(shared_.able, able) && able && voter_) voter_->Wake();
      shared_.lacks_history = replica_.lacks_history();
      shared_.following = status;
      TellFitness();
    });
  }

  Duration Prepare(const std::shared_ptr<EtcdTerm>& term) {
    upkeep_.emplace(keeper_client_, term, replica_.place().books);
    upkeep_->Measure();
    Result<Replica::Handover> handover = replica_.TakeOver(term);
    if (!handover.ok()) {
      term->End();
      Report(false, handover.error());
      return kPauseWhenUnfit;
    }
    Locked([&] {
      shared_.able = false;
      shared_.following.reset();
      if (term->over()) return;
      shared_.announced = true;
      last_turn_ = access_.Uptime();
      handover_ = std::make_shared<Replica::Handover>(*std::move(handover));
      Tell([this, term](const Handlers& handlers) {
        held_ = term;
        handlers.on_elected(term->epoch());
      });
    });
    return {};
  }

  std::unique_ptr<EtcdAccess> own_access_;
  std::unique_ptr<Disk> own_disk_;
  Loop& loop_;
  EtcdAccess& access_;
  const bool uses_server_;
  const std::shared_ptr<bool> alive_ = std::make_shared<bool>();
  std::atomic<bool> closing_ = false;
  std::atomic<Duration> last_turn_{};
  std::atomic<Duration> longest_turn_{};

  // The loop's.
  Handlers handlers_;
  std::shared_ptr<EtcdTerm> held_;
  EtcdClient loop_client_;

  // The voter's and the keeper's.
  EtcdClient voter_client_;
  EtcdClient keeper_client_;
  Replica replica_;
  EtcdElection election_;
  Duration vacant_since_ = access_.Uptime();
  std::optional<EtcdUpkeep> upkeep_;

  std::mutex mutex_;  // For the rest. Only the loop changes `campaign_`.
  Standing shared_;
  uint64_t campaign_ = 0;
  std::optional<std::string> told_;
  std::shared_ptr<Replica::Handover> handover_;
  std::unique_ptr<EtcdAccess::Repeater> voter_;
  std::unique_ptr<EtcdAccess::Repeater> keeper_;
};

}  // namespace

Replica::Place PlaceOfController(Disk& disk, const ClusterConfig& config, uint32_t index,
                                 bool has_server) {
  const std::string& folder = config.controller_files.folder;
  Replica::Place place{
      .disk = disk,
      .folder = folder,
      .books = {JoinPath(folder, "history.db"), JoinPath(folder, "directory.db"),
                JoinPath(folder, "outbox.db"), has_server && config.accounting.uses_server},
      .index = index};
  for (const ControllerHost& host : config.failover.hosts) place.names.push_back(host.name);
  return place;
}

Result<std::unique_ptr<Leadership>> StartEtcdLeadership(Loop& loop, const ClusterConfig& config,
                                                        EtcdAccess& access, Replica::Place place) {
  auto leadership = std::make_unique<EtcdLeadership>(loop, config, access, std::move(place));
  RETURN_IF_ERROR(leadership->Start());
  return std::unique_ptr<Leadership>(std::move(leadership));
}

Result<std::unique_ptr<Leadership>> OpenEtcdLeadership(Loop& loop, const ClusterConfig& config,
                                                       uint32_t index, bool has_server) {
  ASSIGN_OR_RETURN(std::unique_ptr<EtcdAccess> access,
                   OpenEtcdAccess(*config.etcd, config.node_settings.cluster_name));
  std::unique_ptr<Disk> disk = OpenRealDisk();
  auto leadership = std::make_unique<EtcdLeadership>(
      loop, config, *access, PlaceOfController(*disk, config, index, has_server));
  leadership->Own(std::move(access), std::move(disk));
  RETURN_IF_ERROR(leadership->Start());
  return std::unique_ptr<Leadership>(std::move(leadership));
}

}  // namespace drover
