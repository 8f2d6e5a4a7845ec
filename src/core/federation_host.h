// A sibling's side of a federated job: queues a copy, bids when it could start, runs what it is
// granted, and reports. Copies and bids last only as long as the origin's connection.
#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "core/cluster.h"
#include "core/federation_members.h"
#include "core/sibling_messages.h"

namespace drover {

class HostDesk {
 public:
  // As in RequestContext.
  struct Services {
    std::function<BatchContent(const SubmitJob&)> store_content;
    std::function<std::string()> make_secret;
  };

  HostDesk(Cluster& cluster, const FederationMembers& members)
      : cluster_(cluster), members_(members) {}

  void Connected(const std::string& origin);
  void Disconnected(const std::string& origin);
  // These three require that the origin is connected.
  void Receive(const std::string& origin, const sibling::Message& message,
               const Services& services);
  // In place of Receive, for an offer that the site's plugins turn down.
  void Refuse(const std::string& origin, const sibling::Offer& offer, std::string why);
  std::vector<sibling::Message> TakeMessages(const std::string& origin);

  // In place of a copy's start. Its shares are kept free until the origin answers.
  void Bid(Scheduler::Placement placement);
  // For a copy that could start by preempting, which harms nobody before it is granted. Returns
  // false while another such bid is open.
  bool BidToPreempt(const Shared<Job>& copy);
  // How many of the copy's tasks have been bid for.
  uint32_t BidsFor(JobId copy) const;
  // Once the scheduler has done all that it can: gives back what it has not started.
  void HandBackUnstarted();

  // The rest is for FederationDesk and Cluster.
  void Track(const Job* before, const Job* after);
  // The scheduler has been replaced, and with it went the shares that were kept free.
  void ForgetPlaces();
  void Tend();

 private:
  struct Stake {
    Shared<Job> copy;
    std::optional<Scheduler::Placement> placement;  // None for a bid to preempt.
    bool place_kept = false;
  };
  // What goes with one connection.
  struct Talk {
    std::vector<sibling::Message> answers;
    std::set<JobId> to_report;
    std::map<JobId, uint64_t> revisions;  // Of the copies.
    std::map<uint64_t, Stake> stakes;     // By ticket.
  };

  uint64_t LastGrantOf(const std::string& origin) const;
  uint64_t PlaceBid(Stake stake);
  void Release(uint64_t ticket, const Stake& stake);
  std::optional<Stake> TakeStake(Talk& talk, uint64_t ticket);
  bool IsStillGood(const Stake& stake);
  bool MakeRoomFor(const Job& guest);
  void DropCopy(const std::string& origin, JobId id);
  Status Queue(const std::string& origin, const sibling::Offer& offer);
  bool Accept(const sibling::Grant& grant, Stake stake, const Services& services);
  void Settle(const Job& guest);
  void On(const std::string& origin, Talk& talk, const sibling::Offer& offer);
  void On(const std::string& origin, Talk& talk, const sibling::Grant& grant,
          const Services& services);

  Cluster& cluster_;
  const FederationMembers& members_;
  std::map<std::string, Talk> talks_;
  std::map<std::string, std::set<JobId>> copies_;  // By origin, as is the next.
  std::map<std::string, std::set<JobId>> unsettled_;
  std::set<JobId> unstarted_;  // Granted, and waiting for others to make way.
  std::map<JobId, uint32_t> bid_counts_;
  uint64_t last_ticket_ = 0;
  bool bidding_to_preempt_ = false;
};

}  // namespace drover
