#include "core/relative_limits.h"

#include <algorithm>
#include <map>

#include "base/text.h"
#include "core/cluster.h"
#include "core/node_billing.h"
#include "model/scheduling_config.h"
#include "model/tres.h"

namespace drover {
namespace {

Tres WholeOf(const Cluster& cluster, const Qos& qos) {
  const auto is_own = [&](const Partition& one) { return EqualsIgnoreCase(one.qos, qos.name); };
  const bool of_cluster = std::ranges::none_of(cluster.partitions(), is_own);
  std::map<std::string_view, double> billing =
      BillingOfNodes(cluster, [&](const Partition& one) { return of_cluster || is_own(one); });
  Tres whole{.licenses = cluster.config().scheduling->licenses};
  double all_billing = 0;
  for (const NodeConfig& node : cluster.config().nodes) {
    if (!of_cluster && !billing.contains(node.name)) continue;
    AddNode(node, whole);
    all_billing += billing[node.name];
  }
  whole.billing = WholeBilling(all_billing);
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
