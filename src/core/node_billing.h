// What whole nodes would bill.
#pragma once

#include <functional>
#include <map>
#include <string_view>

namespace drover {

class Cluster;
struct Partition;

// By name, for each node of the partitions that count: what it bills in the dearest of them.
std::map<std::string_view, double> BillingOfNodes(
    const Cluster& cluster, const std::function<bool(const Partition&)>& counts);

}  // namespace drover
