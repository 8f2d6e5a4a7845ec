// Nodes, partitions, and sinfo's groups of nodes. The pointers are to the site's rows.
#pragma once

#include <span>
#include <string>
#include <vector>

#include "shapes/shape_writer.h"
#include "shapes/site.h"

namespace drover::shapes {

// "nodes" and "last_update".
void WriteNodes(ShapeWriter& out, const Site& site, std::span<const NodeRow* const> nodes,
                Time now);
// "partitions" and "last_update".
void WritePartitions(ShapeWriter& out, const Site& site,
                     std::span<const Partition* const> partitions, Time now);

// Nodes of one partition that are alike. There is at least one.
struct NodeSummary {
  const Partition* partition = nullptr;
  std::vector<const NodeRow*> nodes;
};

// Equal for nodes that a summary would show alike.
std::string SummaryKey(const Site& site, const NodeRow& node);
// Items of a list "sinfo".
void WriteNodeSummaries(ShapeWriter& out, const Site& site, std::span<const NodeSummary> summaries);

}  // namespace drover::shapes
