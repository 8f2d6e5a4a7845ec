#include "core/node_billing.h"

#include <algorithm>

#include "core/cluster.h"
#include "model/scheduling_config.h"
#include "model/tres.h"

namespace drover {

std::map<std::string_view, double> BillingOfNodes(
    const Cluster& cluster, const std::function<bool(const Partition&)>& counts) {
  const BillingRule rule = cluster.config().scheduling->priority.billing;
  std::map<std::string_view, double> billing;
  for (const Partition& partition : cluster.partitions()) {
    if (!counts(partition)) continue;
    for (const std::string& name : partition.nodes) {
      Tres size;
      if (const NodeConfig* node = cluster.FindNode(name)) AddNode(*node, size);
      double& dearest = billing[name];
      dearest = std::max(dearest, BillingOf(size, partition.billing_weights, rule));
    }
  }
  return billing;
}

}  // namespace drover
