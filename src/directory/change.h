// Changes to the directory, each all or nothing. No I/O, clock or thread.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/result.h"
#include "model/directory_index.h"
#include "model/directory_requests.h"
#include "model/job.h"

namespace drover::directory {

using Entity = DirectoryEntity;

struct Actor {
  std::string name;
  bool runs_cluster = false;  // root or SlurmUser: an administrator, whatever the directory says.
};

AdminLevel LevelOf(const DirectoryIndex& index, const Actor& actor);

// A job that has not ended, with one of the associations that it may run under.
struct ActiveJob {
  JobId id{};
  AssociationId association{};
};

// Under each association that it may run under.
std::vector<ActiveJob> ActiveUnder(const DirectoryIndex& index, const Job& job);

// What a change needs to know of the clusters.
struct Site {
  std::string cluster;  // On which it is asked for. With slurmdbd, it may not exist yet.
  std::vector<std::string> tracked_gres;
  // Called only for a cluster that would lose some associations, and stay.
  std::function<Result<std::vector<ActiveJob>>(const DirectoryIndex&)> active_jobs;
  // The clusters whose controllers follow this directory, and which so can't be deleted.
  std::vector<std::string> running = {cluster};
  std::string default_qos;  // Of a new cluster, if there is such a QOS.
  bool shared = false;      // The store is slurmdbd's, so its clusters can form federations.
};

struct Proposal {
  DirectoryOutcome outcome;
  Directory next;  // Only if `outcome.found`.
};

// Checks the actor's rights too.
Result<Proposal> Propose(const Shared<Directory>& directory, const Site& site, const Actor& actor,
                         const ChangeDirectory& request);

// What a store starts with: the account root, the user root and QOS normal. Its version is 0.
Directory WithoutClusters();
// In a version that has this cluster, and its contact if it gives one.
Result<Directory> WithCluster(const Directory& directory, const ClusterEntry& cluster,
                              const std::string& default_qos);

// Whether the store is to be told when the cluster has no federated job left.
bool IsDraining(const Membership& membership);
// In a version in which such a cluster is DRAINED or, after DRAIN+REMOVE, in no federation.
Result<Directory> WithDrained(const Directory& directory, std::string_view cluster);

}  // namespace drover::directory
