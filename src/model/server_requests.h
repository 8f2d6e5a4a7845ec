// Requests that concern the accounting store as a whole, which may serve several clusters.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/cluster_config.h"
#include "model/directory.h"
#include "model/job.h"

namespace drover {

struct KnownClusters {
  std::vector<ClusterEntry> clusters;  // By name.
  FIELDS(clusters)
};

// A controller answers from its copy of the directory.
struct ListClusters {
  using Reply = KnownClusters;
};

struct ImportOutcome {
  uint64_t added = 0;
  uint64_t known = 0;  // The history had them already, and is unchanged.
  FIELDS(added, known)
};

// Adds jobs that ran elsewhere to the history and its reports, in one transaction. A job is known
// by its id, its attempt and the second of its submission. For administrators.
struct ImportJobs {
  using Reply = ImportOutcome;
  std::string cluster;            // Empty: that of the controller that is asked.
  std::vector<Shared<Job>> jobs;  // Each has ended, and has its steps in Job::steps.
  FIELDS(cluster, jobs)
};

struct ServerInfo {
  std::string host;  // Empty if the store is the controller's own.
  std::vector<ShownSetting> settings;
  FIELDS(host, settings)
};

struct ControlServer {
  enum class Action : uint8_t { kDescribe, kReconfigure, kShutdown };

  using Reply = ServerInfo;
  Action action = Action::kDescribe;
  FIELDS(action)
};

}  // namespace drover
