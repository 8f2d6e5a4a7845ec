// The life of a controller's process: it stands by, leads for a term, and stands by again. Like the
// Controller, it is handed its sockets and its clock.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <set>
#include <utility>

#include "controller/controller.h"
#include "controller/herald.h"
#include "controller/leadership.h"
#include "controller/standby_desk.h"
#include "daemon/controller_watch.h"
#include "daemon/relay.h"

namespace drover {

// Belongs to its loop's thread.
class Seat final : public Office {
 public:
  // A Controller with all that lasts only as long as it does. The loop goes on after its end.
  class Term {
   public:
    virtual ~Term() = default;
    virtual Controller& controller() = 0;
  };

  struct Surroundings {
    Loop& loop;
    const ClusterConfig& config;  // Kept up to date.
    uint32_t index = 0;           // Among its controllers.
    Leadership* leadership;       // Null: there is no rival, and so one term.
    DialAddress dial;             // As Authenticator::Dial().
    // Its Controller has this seat for an office, and OnStop() for `stop`.
    std::function<Result<std::unique_ptr<Term>>()> begin_term;
    // Reads the configuration again, while there is no Controller to do so.
    std::function<Status()> reload;
    std::function<void(bool leads)> on_change;
    // The process must end: it was asked to (ok), or can't go on.
    std::function<void(const Status& why)> stop;
    // The same, but without touching a file of the state. It does not return.
    std::function<void(const Error& why)> abandon;
    // Optional: whether this controller, were it to lead, would begin a state of its own.
    std::function<bool()> would_found;
  };

  explicit Seat(Surroundings surroundings);
  // Ends the term and resigns, without calling `on_change`.
  ~Seat() override;

  // Without a rival, it leads when this returns.
  Status Take();

  // As those of Controller. A standby relays commands to the leader.
  void AcceptCommand(std::unique_ptr<Channel> channel, Caller caller);
  void AcceptPeer(std::unique_ptr<Channel> channel, Peer peer);
  Status Reload();

  void OnStop(const Status& why);
  // Has the standbys read their configuration again, if this leads.
  void OnReloaded();

  ControllerState state() const override { return state_; }
  bool Holds() override;
  void AcceptWatcher(std::unique_ptr<Channel> channel, const Peer& peer) override;

 private:
  void OpenDesk();
  void Campaign();
  bool MayCampaign();
  void OnWaiting(const Status& fitness);
  void OnElected(uint64_t epoch);
  Status BeginTerm();
  void OnLost(const Error& why);
  // Ends any term or campaign, and campaigns again after `pause`.
  void StandAside(Duration pause);
  void WantLead();
  Error OnTakeOver(const Caller& caller);
  void ReviewOthers();
  void FollowLeader(const ControllerState& leader);

  const Surroundings surroundings_;
  Loop& loop_;
  ControllerState state_;
  Herald herald_;
  Relay relay_;
  std::optional<ControllerWatch> others_;
  std::optional<StandbyDesk> desk_;  // While there is no term.
  std::unique_ptr<Term> term_;
  const Duration began_ = loop_.Uptime();
  bool campaigning_ = false;
  bool has_been_fit_ = false;
  bool has_seen_a_leader_ = false;                 // While this one found no state.
  std::set<uint32_t> made_way_for_;                // Those that still want the lead.
  std::pair<uint64_t, uint32_t> reload_followed_;  // The leader's epoch, and its count.
  Loop::TimerId next_step_ = Loop::TimerId::kNone;
  Loop::TimerId wish_ends_ = Loop::TimerId::kNone;
};

}  // namespace drover
