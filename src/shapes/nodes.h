// Nodes, partitions, and sinfo's groups of nodes. The pointers are to the site's rows.
#pragma once

#include <span>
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

// Nodes of one partition that are in the same state.
struct NodeSummary {
  const Partition* partition = nullptr;
  std::vector<const NodeRow*> nodes;
};

// "sinfo".
void WriteNodeSummaries(ShapeWriter& out, const Site& site, std::span<const NodeSummary> summaries);

}  // namespace drover::shapes
