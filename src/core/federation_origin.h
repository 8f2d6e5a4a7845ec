// The origin's side of a federated job: offers it, grants it to one bidder, and follows its run.
// What a sibling is told is derived from the state, so a new connection just starts over.
#pragma once

#include <cstdint>
#include <map>
#include <set>
#include <string>
#include <vector>

#include "core/cluster.h"
#include "core/federation_members.h"
#include "core/sibling_messages.h"

namespace drover {

class OriginDesk {
 public:
  OriginDesk(Cluster& cluster, const FederationMembers& members)
      : cluster_(cluster), members_(members) {}

  // The clusters to keep a connection to: the siblings, and any other that still holds a job.
  std::set<std::string> Partners() const;
  void Connected(const std::string& host);
  void Disconnected(const std::string& host) { talks_.erase(host); }
  // These two require that the host is connected.
  void Receive(const std::string& host, const sibling::Message& message);
  // Of offers, at most about `most`. The caller adds scripts and contexts.
  std::vector<sibling::Message> TakeMessages(const std::string& host, size_t most);
  // About once a second: tries again with the hosts that would not take a job.
  void Tick();

  // The holder is to end the job, as soon as it can be told.
  void Cancel(const Job& away, uint32_t by_uid);

  // The rest is for FederationDesk and Cluster.
  void Track(const Job* before, const Job* after);
  // The job may have become eligible, or ceased to be.
  void Note(JobId id);
  void ReviewAll();
  void GiveUpOnDeletedClusters();
  void Tend();

 private:
  struct Offered {
    Shared<JobRecord> record;
    uint64_t revision = 0;
  };
  struct Granted {
    JobId job = JobId::kNone;
    uint64_t ticket = 0;
  };
  // What goes with one connection.
  struct Talk {
    std::vector<sibling::Message> answers;
    std::map<uint64_t, Granted> grants;  // To be sent, by number.
    std::set<JobId> unsure;              // Those whose offer may be out of date.
    std::map<JobId, Offered> offered;
    std::set<JobId> handed_back;  // Not offered again before the next tick.
    std::set<JobId> refused;
    uint64_t ticks_since_retry = 0;
    uint64_t last_revision = 0;
    bool all_told = false;
  };

  bool IsOnOffer(const JobRecord* record, const std::string& host) const;
  sibling::Message GrantMessage(uint64_t number, const Granted& granted) const;
  void Reoffer(const std::string& host, Talk& talk, JobId id,
               std::vector<sibling::Message>& messages) const;
  void On(const std::string& host, Talk& talk, const sibling::Verdict& verdict);
  void On(const std::string& host, Talk& talk, const sibling::Bid& bid);
  void On(const std::string& host, Talk& talk, const sibling::Progress& progress);
  void On(const std::string& /*host*/, Talk& /*talk*/, const auto& /*other*/) {}

  Cluster& cluster_;
  const FederationMembers& members_;
  std::map<std::string, Talk> talks_;
  std::map<std::string, std::set<JobId>> away_;  // Unfinished jobs, by holder.
  std::set<JobId> to_review_;
};

}  // namespace drover
