// A request in one partition, worked out into what it needs of any one node.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <vector>

#include "model/cluster_config.h"
#include "model/job.h"
#include "scheduler/node_table.h"
#include "scheduler/policy.h"
#include "scheduler/wish.h"

namespace drover {

inline constexpr uint32_t kNoNodeLimit = UINT32_MAX;

// The most that a node can take of a job. No tasks: it can take none of it.
struct Offer {
  NodeIndex node = 0;
  uint32_t tasks = 0;
  uint64_t gpus = 0;  // Towards --gpus.
};

class Demand {
 public:
  // A node with less than this has nothing to offer.
  struct Least {
    int64_t cpus = 0;
    int64_t gpus = 0;
    int64_t memory_mib = 0;
    bool idle = false;
  };

  // It holds for `table` and its copies.
  Demand(const NodeTable& table, Shared<JobRequest> job, const Partition& partition,
         const Bounds& bounds = {});

  // These two read from the table only what never changes. `free` may be that of any time.
  Offer OfferOf(const NodeTable& table, NodeIndex node, const Resources& free) const;
  // Given no more than was offered, it fails only for a request that binds CPUs to sockets.
  std::optional<NodeShare> ShareOf(const NodeTable& table, NodeIndex node, const Resources& free,
                                   uint32_t tasks, uint64_t gpus) const;
  // The totals on `nodes` nodes like `typical`, before any rounding to whole cores.
  Tres Totals(uint32_t nodes, uint64_t typical_memory_mib) const;

  const ResourceRequest& request() const { return request_; }
  const Least& least() const { return least_; }
  // The least over all its nodes, as is the next.
  uint64_t total_cpus() const {
    return request_.overcommit ? 0 : uint64_t{tasks_} * cpus_per_task_;
  }
  uint64_t total_gpus() const {
    return std::max(job_gpus(), uint64_t{tasks_} * request_.gpus_per_task.count);
  }
  uint32_t min_nodes() const { return min_nodes_; }
  uint32_t max_nodes() const { return max_nodes_; }
  // As many as it would use if they were free.
  uint32_t wanted_nodes() const { return wanted_nodes_; }
  // Zero if the number of tasks follows from that of nodes.
  uint32_t tasks() const { return tasks_; }
  // Each node has a multiple of this many tasks.
  uint32_t task_group() const { return task_group_; }
  uint64_t job_gpus() const { return request_.gpus_per_job.count; }
  bool wants_gpus() const { return least_.gpus != 0; }
  bool exclusive() const { return exclusive_; }
  bool excludes_other_users() const { return excludes_other_users_; }
  bool least_loaded_first() const { return least_loaded_first_; }
  bool packs() const { return packs_; }
  // A job of one CPU under pack_serial_at_end, which takes the last node that has room.
  bool goes_to_end() const { return goes_to_end_; }

 private:
  struct Need {
    Wish wish;
    uint64_t memory_mib = 0;
    uint64_t own_cpus = 0;  // Those of the wish's that it may use.
  };
  // How much of a node's free resources this job could use.
  struct Stock {
    int64_t cpus = 0;
    int64_t memory_mib = 0;
    uint64_t gpus = 0;
    bool Covers(const Need& need) const {
      return static_cast<int64_t>(need.wish.cpus) <= cpus && need.wish.gpus <= gpus &&
             static_cast<int64_t>(need.memory_mib) <= memory_mib;
    }
  };

  void CountTasks();
  void CountNodes(const Partition& partition, const Bounds& bounds);
  void FindLeast(const NodeTable& table);
  uint64_t GpusFor(uint64_t tasks, uint64_t job_gpus) const;
  uint64_t MemoryFor(uint64_t cpus, uint64_t gpus, uint64_t whole_node_mib) const;
  // How many of a core's threads the tasks use, and how many CPUs are handed out together.
  uint32_t UsableThreads(const NodeShape& shape) const;
  uint32_t UnitOf(const NodeShape& shape) const;
  void LimitBySocket(const NodeShape& shape, uint64_t tasks, Wish& wish) const;
  uint64_t FewestSockets(const NodeShape& shape, uint64_t gpus) const;
  Need NeedOf(const NodeShape& shape, uint64_t whole_node_mib, uint64_t tasks,
              uint64_t job_gpus) const;
  Stock StockOf(const NodeShape& shape, const Resources& free) const;
  // Zero if there is no limit.
  uint32_t TaskLimit(const NodeShape& shape) const;

  Shared<JobRequest> job_;
  const ResourceRequest& request_;
  GresDemand gres_;
  uint32_t cpus_per_task_;
  uint32_t cpus_per_gpu_;
  uint32_t tasks_;
  uint32_t tasks_per_node_;
  uint32_t task_group_ = 1;
  uint32_t min_nodes_ = 1;
  uint32_t max_nodes_ = kNoNodeLimit;
  uint32_t wanted_nodes_ = 1;
  Least least_;
  std::optional<uint32_t> max_cpus_per_node_;
  ClusterConfig::CpuUnit cpu_unit_;
  Distribution::Spread spread_;
  GresBinding binding_;
  bool exclusive_;
  bool whole_nodes_;
  bool excludes_other_users_;
  bool least_loaded_first_;
  bool packs_;
  bool goes_to_end_ = false;
};

bool ExcludesOtherUsers(const ResourceRequest& request, const Partition* partition);

}  // namespace drover
