// What power saving and reboots have to do with a node's state, or with a job's wait.
#pragma once

#include <optional>
#include <string>

#include "core/explain_parts.h"

namespace drover::explain {

struct PowerNews {
  std::string kind;
  std::string state;
  std::string text;  // Follows the node's name.
};

// Nothing if the node is up, and is to stay so.
std::optional<PowerNews> DescribePower(const Cluster& cluster, const NodeRecord& record);
// For a job whose stage is kAwaitingNodes.
void ExplainConfiguring(Inquiry& inquiry, const Job& job);

}  // namespace drover::explain
