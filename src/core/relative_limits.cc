#include "core/relative_limits.h"

#include <algorithm>
#include <set>

#include "base/text.h"
#include "core/cluster.h"
#include "model/scheduling_config.h"
#include "model/tres.h"

namespace drover {
namespace {

Tres WholeOf(const Cluster& cluster, const Qos& qos) {
  const Partition* owner = nullptr;
  std::set<std::string_view> names;
  for (const Partition& partition : cluster.partitions()) {
    if (!EqualsIgnoreCase(partition.qos, qos.name)) continue;
    if (owner == nullptr) owner = &partition;
    names.insert(partition.nodes.begin(), partition.nodes.end());
  }
  const SchedulingConfig& scheduling = *cluster.config().scheduling;
  Tres whole{.licenses = scheduling.licenses};
  for (const NodeConfig& node : cluster.config().nodes) {
    if (owner == nullptr || names.contains(node.name)) AddNode(node, whole);
  }
  if (owner != nullptr) {
    whole.billing =
        WholeBilling(BillingOf(whole, owner->billing_weights, scheduling.priority.billing));
  }
  return whole;
}

}  // namespace

Qos WithCountedLimits(const Cluster& cluster, Qos qos) {
  constexpr double kMost = 1e18;
  const Tres whole = WholeOf(cluster, qos);
  for (TresLimits* limits : {&qos.group.tres, &qos.per_user.tres, &qos.per_account.tres,
                             &qos.per_job.tres, &qos.per_job.tres_per_node, &qos.minimum.tres}) {
    for (auto& [name, count] : *limits) {
      const auto all = static_cast<double>(AmountOf(whole, name));
      count = static_cast<uint64_t>(std::min(kMost, all * static_cast<double>(count) / 100));
    }
  }
  return qos;
}

}  // namespace drover
