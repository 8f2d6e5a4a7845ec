// A cluster's dealings with its federation. Like the rest of the core, they read no clock and do no
// I/O: the controller carries the messages, and takes them only once the turn's events are durable.
#pragma once

#include "core/federation_host.h"
#include "core/federation_members.h"
#include "core/federation_origin.h"

namespace drover {

class FederationDesk {
 public:
  explicit FederationDesk(Cluster& cluster)
      : cluster_(cluster), origin_(cluster, members_), host_(cluster, members_) {}

  const FederationMembers& members() const { return members_; }
  OriginDesk& origin() { return origin_; }
  const OriginDesk& origin() const { return origin_; }
  HostDesk& host() { return host_; }
  const HostDesk& host() const { return host_; }

  // After a change of the directory.
  void Reread();
  // For each change of a job. Either may be null.
  void Track(const Job* before, const Job* after);
  // Before a pass of the scheduler: follows up the changes of members and jobs.
  void Tend();

 private:
  Cluster& cluster_;
  FederationMembers members_;
  OriginDesk origin_;
  HostDesk host_;
  bool members_changed_ = true;
  bool directory_changed_ = true;
};

// Whether the federation lets this cluster's scheduler have the pending job.
bool MayQueueHere(const Job& job);
// Of a job that a sibling was granted: its run is over, whether or not the job is to run again.
bool HasConcluded(const Job& job);

}  // namespace drover
