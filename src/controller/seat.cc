#include "controller/seat.h"

#include <algorithm>
#include <chrono>
#include <string>
#include <vector>

#include "base/log.h"
#include "base/text.h"
#include "core/permissions.h"
#include "wire/controllers.h"

namespace drover {
namespace {

using std::chrono::seconds;

// Beats to the watchers grow rarer with the cluster, so that they cost the same.
constexpr Duration kQuickestBeat{500};
constexpr Duration kSlowestBeat = seconds(5);
constexpr int64_t kBeatsEachSecond = 2000;
// The successor's time to be elected. If it fails to, service stops for this long.
constexpr Duration kTimeForSuccessor = seconds(2);
constexpr Duration kPauseAfterFailedTerm{200};
// For a primary that finds no state, before it takes the cluster for a new one.
constexpr Duration kTimeToHearOthers = seconds(2);
constexpr Duration kPauseBeforeFounding{250};
// Longer than the leader may take to dial this controller.
constexpr Duration kWishLength = 3 * kSlowestBeat;

Duration BeatFor(const ClusterConfig& config) {
  const Duration beat(static_cast<int64_t>(config.nodes.size()) * 1000 / kBeatsEachSecond);
  return std::clamp(beat, kQuickestBeat, kSlowestBeat);
}

bool EndsOnlyTerm(const Error& why) {
  return why.code == ErrorCode::kUnreachable || why.code == ErrorCode::kTimedOut;
}

}  // namespace

Seat::Seat(Surroundings surroundings)
    : surroundings_(std::move(surroundings)),
      loop_(surroundings_.loop),
      state_{.index = surroundings_.index, .beat = BeatFor(surroundings_.config)},
      herald_(loop_, state_),
      relay_([this]() -> Result<std::unique_ptr<Channel>> {
        const ClusterConfig& config = surroundings_.config;
        if (config.failover.hosts.size() < 2) return InStandby(state_);
        return surroundings_.dial(ControllersOf(config.failover, config.controller_port));
      }) {}

Seat::~Seat() {
  loop_.Cancel(next_step_);
  loop_.Cancel(wish_ends_);
  term_.reset();
  if (surroundings_.leadership != nullptr) surroundings_.leadership->Resign();
}

Status Seat::Take() {
  if (surroundings_.leadership == nullptr) return BeginTerm();
  const ClusterConfig& config = surroundings_.config;
  std::vector<std::string> addresses;
  addresses.reserve(config.failover.hosts.size());
  for (const ControllerHost& host : config.failover.hosts) addresses.push_back(host.address);
  addresses.erase(addresses.begin() + state_.index);
  if (!addresses.empty()) {
    others_.emplace(loop_, ReadAddresses(Join(addresses, ","), config.controller_port),
                    surroundings_.dial, [this] { ReviewOthers(); });
  }
  LogInfo("standing by as controller {} of {}", state_.index, config.failover.hosts.size());
  OpenDesk();
  Campaign();
  return {};
}

void Seat::OpenDesk() {
  if (!desk_) desk_.emplace(*this, [this](const Caller& caller) { return OnTakeOver(caller); });
}

void Seat::AcceptCommand(std::unique_ptr<Channel> channel, Caller caller) {
  if (term_) return term_->controller().AcceptCommand(std::move(channel), std::move(caller));
  relay_.AcceptCommand(std::move(channel), std::move(caller));
}

void Seat::AcceptPeer(std::unique_ptr<Channel> channel, Peer peer) {
  if (term_) return term_->controller().AcceptPeer(std::move(channel), std::move(peer));
  desk_->Accept(std::move(channel), std::move(peer));
}

void Seat::AcceptWatcher(std::unique_ptr<Channel> channel, const Peer& peer) {
  herald_.Accept(std::move(channel), peer);
}

Status Seat::Reload() { return term_ ? term_->controller().Reload() : surroundings_.reload(); }

void Seat::OnReloaded() {
  state_.beat = BeatFor(surroundings_.config);
  if (term_) ++state_.reloads;
  herald_.Announce();
}

// A primary that comes up without its mount, or looks at the wrong keys of etcd, would lead an
// empty cluster in a later epoch. The nodes would follow it, and kill the jobs that it lacks.
bool Seat::MayCampaign() {
  if (!others_ || !surroundings_.would_found || !surroundings_.would_found()) return true;
  for (const ControllerWatch::Sighting& seen : others_->sightings()) {
    if (!seen.state || (!seen.state->leads && !seen.state->trouble.empty())) continue;
    has_seen_a_leader_ = has_seen_a_leader_ || seen.state->leads;
    const std::string& folder = surroundings_.config.controller_files.folder;
    OnWaiting(
        surroundings_.leadership->shares_files()
            ? Fail("StateSaveLocation {} is empty here, but not at {}; mount the shared folder",
                   folder, seen.endpoint.address)
            : Fail("it has not found in etcd the state that {} has; if that lasts, compare their "
                   "settings of etcd, and start it with an empty {}",
                   seen.endpoint.address, folder));
    return false;
  }
  // The state is no less there when its leader falls silent.
  return !has_seen_a_leader_ && loop_.Uptime() >= began_ + kTimeToHearOthers;
}

void Seat::Campaign() {
  loop_.Cancel(next_step_);
  if (!MayCampaign()) {
    next_step_ = loop_.After(kPauseBeforeFounding, [this] { Campaign(); });
    return;
  }
  campaigning_ = true;
  if (std::exchange(state_.successor, 0) != 0) herald_.Announce();
  surroundings_.leadership->Campaign(
      {.on_elected = [this](uint64_t epoch) { OnElected(epoch); },
       .on_waiting = [this](const Status& fitness) { OnWaiting(fitness); },
       .on_lost = [this](const Error& why) { OnLost(why); }});
}

void Seat::OnWaiting(const Status& fitness) {
  const std::string trouble = fitness.ok() ? "" : fitness.error().message;
  if (std::exchange(state_.trouble, trouble) != trouble) {
    fitness.ok() ? LogInfo("ready to take over") : LogWarning("cannot lead: {}", trouble);
    herald_.Announce();
  }
  // As in Slurm, a primary that has been started takes the lead back.
  if (fitness.ok() && !std::exchange(has_been_fit_, true) && state_.index == 0) WantLead();
}

void Seat::OnElected(uint64_t epoch) {
  has_been_fit_ = true;
  state_.epoch = epoch;
  // It may have missed a `scontrol reconfigure`.
  if (const Status read = surroundings_.reload(); !read.ok())
    LogError("keeping the old configuration: {}", read.error().message);
  if (const Status begun = BeginTerm(); !begun.ok()) {
    if (!EndsOnlyTerm(begun.error())) return surroundings_.stop(begun);
    LogWarning("could not take over: {}", begun.error().message);
    state_.trouble = begun.error().message;
    return StandAside(kPauseAfterFailedTerm);
  }
  LogInfo("leading, in epoch {}", epoch);
  // Another may have asked for the lead while none had it.
  if (others_) ReviewOthers();
}

Status Seat::BeginTerm() {
  ASSIGN_OR_RETURN(term_, surroundings_.begin_term());
  desk_.reset();
  state_ = {.index = state_.index, .leads = true, .epoch = state_.epoch, .beat = state_.beat};
  herald_.Announce();
  surroundings_.on_change(true);
  return {};
}

bool Seat::Holds() {
  Leadership* const leadership = surroundings_.leadership;
  if (leadership == nullptr || leadership->Holds()) return true;
  if (leadership->shares_files()) OnLost(Fail("this controller no longer holds the lead"));
  return false;
}

void Seat::OnStop(const Status& why) {
  if (why.ok()) {
    state_.shuts_down = true;
    herald_.Announce();
  } else if (surroundings_.leadership != nullptr && EndsOnlyTerm(why.error())) {
    // The Controller that calls this can't yet be destroyed.
    loop_.Cancel(next_step_);
    next_step_ = loop_.After({}, [this, why] { OnLost(why.error()); });
    return;
  }
  surroundings_.stop(why);
}

void Seat::OnLost(const Error& why) {
  if (term_ && surroundings_.leadership->shares_files()) return surroundings_.abandon(why);
  LogWarning("standing by again: {}", why.message);
  state_.trouble = why.message;
  StandAside({});
}

void Seat::StandAside(Duration pause) {
  const bool led = std::exchange(state_.leads, false);
  herald_.Announce();
  OpenDesk();
  term_.reset();
  surroundings_.leadership->Resign();
  campaigning_ = false;
  loop_.Cancel(next_step_);
  next_step_ = loop_.After(pause, [this] { Campaign(); });
  if (led) surroundings_.on_change(false);
}

void Seat::WantLead() {
  loop_.Cancel(wish_ends_);
  wish_ends_ = loop_.After(kWishLength, [this] {
    if (std::exchange(state_.wants_lead, false)) herald_.Announce();
  });
  if (!std::exchange(state_.wants_lead, true)) herald_.Announce();
}

Error Seat::OnTakeOver(const Caller& caller) {
  // A standby may have no copy of the accounts, where administrators are listed.
  if (!RunsCluster(surroundings_.config, caller))
    return Denied("only root and SlurmUser may have a standby take over");
  if (!state_.trouble.empty()) return Fail("it cannot lead: {}", state_.trouble);
  WantLead();
  if (!campaigning_) Campaign();
  surroundings_.leadership->Insist();
  return Fail(ErrorCode::kUnreachable, "the leader has not made way");
}

void Seat::ReviewOthers() {
  std::set<uint32_t> wanting;
  std::optional<ControllerState> leader;
  bool is_anothers_turn = false;
  for (const ControllerWatch::Sighting& seen : others_->sightings()) {
    if (!seen.state) continue;
    const ControllerState& other = *seen.state;
    if (other.wants_lead && other.trouble.empty()) wanting.insert(other.index);
    if (other.leads && (!leader || other.epoch > leader->epoch)) leader = other;
    if (other.successor != 0 && other.successor != state_.index + 1) is_anothers_turn = true;
  }
  // A wish is granted once: it may be the last word of one that has since been cut off.
  std::erase_if(made_way_for_, [&](uint32_t index) { return !wanting.contains(index); });
  if (term_) {
    const auto successor =
        std::ranges::find_if(wanting, [&](uint32_t one) { return !made_way_for_.contains(one); });
    if (successor == wanting.end() || state_.shuts_down || !Holds()) return;
    LogInfo("making way for controller {}", *successor);
    made_way_for_.insert(*successor);
    state_.successor = *successor + 1;
    StandAside(kTimeForSuccessor);
  } else if (leader) {
    FollowLeader(*leader);
  } else if (is_anothers_turn && campaigning_) {
    StandAside(kTimeForSuccessor);
  }
}

void Seat::FollowLeader(const ControllerState& leader) {
  if (leader.shuts_down) {
    LogInfo("the leader was told to shut down");
    return surroundings_.stop({});
  }
  if (!campaigning_) Campaign();
  const std::pair reload(leader.epoch, leader.reloads);
  if (leader.reloads == 0 || std::exchange(reload_followed_, reload) == reload) return;
  if (const Status read = surroundings_.reload(); !read.ok())
    return LogError("keeping the old configuration: {}", read.error().message);
  LogInfo("read {} again", surroundings_.config.path);
}

}  // namespace drover
