// What the cluster was like at one moment.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/requests.h"
#include "wire/client.h"

namespace drover::top {

// As little of a job as is shown, since there may be a million.
struct QueuedJob {
  JobId id = JobId::kNone;
  uint32_t uid = 0;
  std::string shown_id;
  std::string name;
  std::string user;
  std::string account;
  std::string partition;  // Comma-separated while there are several to choose from.
  std::string nodes;
  JobState state = JobState::kPending;
  Reason reason = Reason::kNone;
  bool waits = false;
  uint32_t priority = 0;
  uint64_t tasks = 1;  // Of an array, that the record stands for.
  // What it holds, or each of its tasks asks for.
  uint32_t cpus = 0;
  uint64_t gpus = 0;
  Duration time{};  // For which it has run, or waited.
  Duration limit{};
};

struct Snapshot {
  std::string cluster;
  Time now;
  ClusterRows rows;  // Only the partitions that the filter names, and their nodes.
  std::vector<QueuedJob> jobs;
  std::vector<TrendPoint> trend;
};

// Of the unfinished jobs that match the filter.
Result<Snapshot> TakeSnapshot(Client& client, JobFilter filter);

uint64_t GpusOf(const NodeRow& node);
uint64_t UsedGpusOf(const NodeRow& node);

}  // namespace drover::top
