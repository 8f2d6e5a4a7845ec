#include "shapes/site.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "model/tres.h"
#include "views/gres_text.h"

namespace drover::shapes {

Site::Site(ClusterInfo info, ClusterRows rows)
    : info_(std::move(info)), rows_(std::move(rows)), gres_names_(GresNames(rows_.nodes)) {
  for (size_t i = 0; i < rows_.nodes.size(); ++i) node_numbers_[rows_.nodes[i].config.name] = i;
  for (const Partition& partition : rows_.partitions) {
    for (const std::string& node : partition.nodes)
      partitions_of_nodes_[node].push_back(partition.name);
  }
  const std::string parameters = ToUpper(Setting("SelectTypeParameters"));
  for (const std::string_view unit : {"CPU", "SOCKET"}) {
    if (parameters.find(fmt::format("CR_{}", unit)) != std::string::npos) cpu_unit_ = unit;
  }
}

std::string_view Site::Setting(std::string_view name) const {
  const auto found = std::ranges::find(info_.settings, name, &ShownSetting::name);
  return found == info_.settings.end() ? std::string_view() : found->value;
}

const NodeRow* Site::FindNode(std::string_view name) const {
  const auto number = node_numbers_.find(name);
  return number == node_numbers_.end() ? nullptr : &rows_.nodes[number->second];
}

std::span<const std::string> Site::PartitionsOf(std::string_view node) const {
  const auto found = partitions_of_nodes_.find(node);
  if (found == partitions_of_nodes_.end()) return {};
  return found->second;
}

Tres Site::TotalOf(const Partition& partition) const {
  Tres total;
  for (const std::string& name : partition.nodes) {
    const NodeRow* row = FindNode(name);
    if (row == nullptr) continue;
    AddNode(row->config, total);
  }
  const BillingRule rule = BillingRuleOf(Setting("PriorityFlags"));
  total.billing = WholeBilling(BillingOf(total, partition.billing_weights, rule));
  return total;
}

}  // namespace drover::shapes
