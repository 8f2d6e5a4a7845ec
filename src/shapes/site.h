// What the shapes of jobs, nodes and partitions need to know of the rest of the cluster.
#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "model/requests.h"

namespace drover::shapes {

class Site {
 public:
  Site() = default;
  // `info` should have the settings. What PrivateData has kept from `rows` is shown as empty.
  Site(ClusterInfo info, ClusterRows rows);

  const std::string& cluster() const { return info_.cluster_name; }
  const std::vector<std::string>& tracked_gres() const { return info_.tracked_gres; }
  const std::vector<std::string>& gres_names() const { return gres_names_; }
  const ClusterRows& rows() const { return rows_; }
  // What jobs are given: CORE, CPU or SOCKET.
  std::string_view cpu_unit() const { return cpu_unit_; }

  // Empty if there is none of that name.
  std::string_view Setting(std::string_view name) const;
  // Null if there is none.
  const NodeRow* FindNode(std::string_view name) const;
  std::span<const std::string> PartitionsOf(std::string_view node) const;
  // What its nodes have.
  Tres TotalOf(const Partition& partition) const;

 private:
  ClusterInfo info_;
  ClusterRows rows_;
  std::vector<std::string> gres_names_;
  std::string_view cpu_unit_ = "CORE";
  std::map<std::string, size_t, std::less<>> node_numbers_;
  std::map<std::string, std::vector<std::string>, std::less<>> partitions_of_nodes_;
};

}  // namespace drover::shapes
