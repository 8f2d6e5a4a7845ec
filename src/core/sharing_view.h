// What is shown of how a job stands towards others on its nodes. Once made, safe on any thread.
#pragma once

#include <map>
#include <string>

#include "core/cluster.h"

namespace drover {

class SharingView {
 public:
  explicit SharingView(const Cluster& cluster);

  Sharing SharingOf(const Job& job) const;
  // Not set unless it has started and some job might preempt it.
  Time PreemptableFrom(const Job& job) const;

 private:
  const Partition* PartitionOf(const Job& job) const;

  Shared<SchedulingConfig> scheduling_;
  Shared<DirectoryIndex> directory_;
  std::map<std::string, Partition> partitions_;  // With only the settings that matter here.
};

}  // namespace drover
