// Which job may preempt which, and how.
#pragma once

#include <string>

#include "core/cluster.h"

namespace drover {

struct PreemptionConfig;

// What the rules go by, for a job in one partition.
struct Caste {
  Caste(const Cluster& cluster, const Job& job, const std::string& partition_name);
  Caste(const PreemptionConfig& config, const DirectoryIndex& directory, const Job& job,
        const Partition* its_partition);

  const Partition* partition;  // Null if it is gone, as is the next. That is only for preempt/qos.
  const Qos* qos = nullptr;
  // When it is the victim:
  PreemptMode mode = PreemptMode::kOff;
  Duration grace_time{};
  Duration exempt_time{};
};

// Whether there is any job that it might preempt.
bool HasInferiors(const Cluster& cluster, const Caste& caste);
// Jobs of a QOS that has WITHIN also need the higher priority, which the caller compares.
bool Outranks(const Caste& preemptor, const Caste& victim);
bool PreemptsByPriority(const Cluster& cluster, const Caste& preemptor, const Caste& victim);

}  // namespace drover
