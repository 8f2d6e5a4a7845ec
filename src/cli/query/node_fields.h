// The lines of sinfo's output, and the fields that each can show.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "cli/query/layout.h"
#include "model/cluster_config.h"
#include "model/node.h"

namespace drover {

// Nodes that are alike in all that is shown. It points into the controller's answer.
struct NodeGroup {
  const std::vector<std::string>* gres_names = nullptr;  // Of the whole cluster.
  const Partition* partition = nullptr;                  // The first that had one of the nodes.
  size_t partition_number = 0;
  std::string_view usual_preempt_mode;  // For a partition that has none of its own.
  std::vector<const NodeRow*> nodes;    // Empty for a partition with none to show.
  std::string_view cluster;             // Empty unless a federation is shown.
};

struct NodeField {
  // Whether nodes that differ in the field go on separate lines.
  enum class Splits : uint8_t { kAlways, kIfExact, kNever };

  FieldLabel label;
  std::string (*text)(const NodeGroup& group) = nullptr;
  SortValue (*order)(const NodeGroup& group) = nullptr;
  Splits splits = Splits::kAlways;
};

std::span<const NodeField> NodeFields();

}  // namespace drover
