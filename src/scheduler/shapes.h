// What follows from a request and a partition alone. All who ask for the same thing share it.
#pragma once

#include <compare>
#include <deque>
#include <map>
#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "scheduler/placement.h"
#include "scheduler/scheduler.h"

namespace drover {

struct Shape {
  uint64_t serial = 0;
  uint32_t partition = 0;  // Its place in the configuration.
  Demand demand;
  Shared<std::vector<Candidates>> choices;
  Shared<NodeSet> nodes;             // Those that it waits for.
  Scheduler::Assessment assessment;  // But for the time limit.
};

class Shapes {
 public:
  Shapes(const NodeTable& table, std::vector<Partition> partitions);

  const std::vector<Partition>& partitions() const { return partitions_; }
  std::optional<uint32_t> FindPartition(const std::string& name) const;
  const NodeSet& NodesOf(uint32_t partition) const { return partition_sets_[partition]; }
  Shared<Shape> Of(const Shared<JobRequest>& request, uint32_t partition, const Bounds& bounds);

 private:
  struct Key {
    std::strong_ordering operator<=>(const Key& other) const;

    std::tuple<uint32_t, Distribution::Spread, bool, bool, bool, uint32_t> terms;
    Shared<JobRequest> request;  // Only its resources count.
  };

  // Finding candidates reads every node, but depends on little of the request.
  using ChoicesKey = std::tuple<uint32_t, Occupancy, std::vector<bool>, std::vector<std::string>,
                                std::vector<uint64_t>>;
  struct Choices {
    Shared<std::vector<Candidates>> candidates;
    Shared<NodeSet> nodes;
  };

  Choices ChoicesOf(const Demand& demand, uint32_t partition, Occupancy occupancy);
  void Assess(Shape& shape) const;
  void ForgetSome();

  const NodeTable& table_;
  std::vector<Partition> partitions_;
  std::vector<Shared<std::vector<NodeIndex>>> partition_nodes_;  // Lowest weight first.
  std::vector<NodeSet> partition_sets_;
  std::map<Key, Shared<Shape>> shapes_;
  std::deque<std::map<Key, Shared<Shape>>::iterator> by_age_;
  std::map<ChoicesKey, Choices> choices_;
  uint64_t serial_ = 0;
};

}  // namespace drover
