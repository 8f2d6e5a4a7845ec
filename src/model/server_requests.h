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

// A stretch of time in which a node was out of service for one reason, or in which the cluster
// kept its nodes and their resources.
struct ClusterEvent {
  // The bits of `state`, which are Slurm's.
  static constexpr uint32_t kDown = 0x1;
  static constexpr uint32_t kIdle = 0x2;
  static constexpr uint32_t kDrain = 0x200;
  static constexpr uint32_t kSilent = 0x800;
  static constexpr uint32_t kFail = 0x2000;

  std::string cluster;
  std::string node;  // Empty for the cluster's own.
  Time start;
  Time end;  // Not set while it lasts.
  uint32_t state = 0;
  std::string reason;
  uint32_t reason_uid = 0;
  uint32_t cpus = 0;
  std::string tres;
  std::string cluster_nodes;
  FIELDS(cluster, node, start, end, state, reason, reason_uid, cpus, tres, cluster_nodes)
};

struct EventRows {
  std::vector<ClusterEvent> rows;
  Time now;
  FIELDS(rows, now)
};

// Those that overlap the period, oldest first. Answered in parts.
struct ListEvents {
  using Reply = EventRows;
  std::string cluster;  // Empty: that of the controller that is asked.
  Time from;
  Time to;  // Not set: until now.
  bool only_open = false;
  FIELDS(cluster, from, to, only_open)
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
