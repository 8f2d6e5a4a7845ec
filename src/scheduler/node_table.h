// What each node has and what of it is free, as flat columns that a placement scans.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/cluster_config.h"
#include "model/job.h"
#include "scheduler/network.h"
#include "scheduler/node_shape.h"

namespace drover {

// Which of a node's resources count as free.
enum class Occupancy : uint8_t {
  kAsConfigured,  // All, even devices with a fault.
  kAsIfIdle,
  kNow,
};

// How one running or suspended job takes its nodes.
struct Tenancy {
  JobId job = JobId::kNone;
  uint32_t uid = 0;
  bool holds_cpus = true;  // A suspended job keeps only its memory and devices.
  bool excludes_other_users = false;
  Time end;  // The latest at which it should be gone.
  Time shown_end;
  bool operator==(const Tenancy&) const = default;
};

struct NodeTable {
  // `configs` stands in for cluster.nodes.
  NodeTable(std::vector<NodeConfig> configs, const ClusterConfig& cluster);

  size_t size() const { return nodes.size(); }
  std::optional<NodeIndex> Find(std::string_view name) const;
  uint64_t Memory(NodeIndex node) const { return static_cast<uint64_t>(whole_[node].memory_mib); }
  const NodeShape& ShapeOf(NodeIndex node) const { return shapes_[shape_of_[node]]; }
  const Resources& Available(NodeIndex node, Occupancy occupancy) const {
    if (occupancy == Occupancy::kNow) return free_[node];
    return occupancy == Occupancy::kAsIfIdle ? healthy_[node] : whole_[node];
  }
  Resources Read(NodeIndex node, const NodeShare& share) const;
  // What no other job can have while a job holds `held`. Jobs never share a core.
  Resources ClaimOf(NodeIndex node, const Resources& held) const;
  // Whether tasks fill one node after another, where they could also be spread evenly.
  bool Packs(const Distribution& distribution) const;
  // An entry for each of the node's pools, used or not.
  std::vector<GresGrant> UsedGres(NodeIndex node) const;

  // Returns what the job now holds there.
  const Resources& Occupy(NodeIndex node, const NodeShare& share, const Tenancy& tenancy);
  void Vacate(NodeIndex node, JobId job);

  struct Tenant {
    Tenancy tenancy;
    Resources held;
    uint32_t lost_cpus = 0;  // Given to it before the node shrank.
  };

  // What a scan reads of Available(kNow) and the tenants before it looks any closer.
  struct Summary {
    uint32_t free_cpus = 0;
    uint32_t free_gpus = 0;
    uint32_t weight = 0;
    uint32_t twin = 0;  // Nodes with the same twin have the same to offer when idle.
    bool idle = true;
    bool reserved_for_a_user = false;
  };

  Shared<std::vector<NodeConfig>> shared_nodes;
  std::span<const NodeConfig> nodes;  // The same.
  ClusterConfig::CpuUnit cpu_unit;
  bool memory_is_consumed;
  GresBinding default_binding;
  Distribution::Spread default_spread;
  bool packs_nodes;
  bool serial_at_end;
  GresKinds kinds;
  Network network;
  bool has_faults = false;
  bool has_weights = false;  // They differ.
  uint32_t most_cpus = 0;    // On any one node, as is the next.
  uint32_t most_gpus = 0;
  std::vector<NodeIndex> twins;  // One of each.

  std::vector<Summary> summaries;
  std::vector<std::vector<Tenant>> tenants;

 private:
  void AddNode(NodeIndex node, std::vector<NodeIndex>& first_of_shape);
  // Tenants may overlap, as when a job is resumed, so what is free is never found by adding back.
  void Recount(NodeIndex node);

  std::map<std::string, NodeIndex, std::less<>> by_name_;
  std::vector<NodeShape> shapes_;
  std::vector<uint32_t> shape_of_;
  std::vector<Resources> whole_;
  std::vector<Resources> healthy_;
  std::vector<Resources> free_;
};

}  // namespace drover
