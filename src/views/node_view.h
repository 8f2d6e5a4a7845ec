// What sinfo and scontrol say about a node, where that is more than one of its members.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/node.h"

namespace drover {

// A node's state as Slurm has it: a base and flags. Both are in the order in which sinfo sorts.
struct NodeState {
  enum class Base : uint8_t { kUnknown, kDown, kIdle, kAllocated, kMixed, kFuture };

  bool planned = false;
  bool maintenance = false;
  bool fail = false;
  bool silent = false;
  bool completing = false;
  bool drain = false;
  bool reserved = false;
  Base base = Base::kUnknown;
  NodePower::Phase phase = NodePower::Phase::kUp;
  NodePower::Wish wish = NodePower::Wish::kNone;
  bool cloud = false;
  bool dynamic = false;
  bool dynamic_future = false;
};

NodeState StateOf(const NodeRow& node);
bool IsBusy(const NodeState& state);
int64_t StateRank(const NodeState& state);

std::string LongStateName(const NodeState& state);      // draining*
std::string CompactStateName(const NodeState& state);   // drng*
std::string CompleteStateName(const NodeState& state);  // mixed+drain+not_responding

// The value of sinfo --states: "idle,mixed" for any of them, "idle&drain" for all, "~idle" for not.
class NodeStateFilter {
 public:
  static Result<NodeStateFilter> Parse(std::string_view text);
  // A filter that was not parsed matches every state.
  bool Matches(const NodeState& state) const;

 private:
  struct Term {
    bool (*holds)(const NodeState& state) = nullptr;
    bool negated = false;
  };

  std::vector<Term> terms_;
  bool needs_all_ = false;
};

// Of nodes, or of their CPUs. What is out of service and not in use is "other".
struct UseTally {
  int64_t allocated = 0;
  int64_t idle = 0;
  int64_t other = 0;
};

bool IsOutOfService(const NodeState& state);
UseTally TallyNodes(std::span<const NodeRow* const> nodes);
UseTally TallyCpus(std::span<const NodeRow* const> nodes);

// Why the node is out of service, and then why any of its devices is. Empty if nothing is.
std::string ShownReason(const NodeRow& node);
std::string LoadText(uint32_t load_percent);

// DefCpuPerGPU=4,DefMemPerGPU=1000, or empty.
std::string JobDefaultsText(const Partition& partition);
std::string_view PartitionStateName(PartitionState state);
// NO, EXCLUSIVE, YES:4 or FORCE:4.
std::string OverSubscribeText(const Partition& partition);
std::string_view PreemptModeText(PreemptMode mode);

}  // namespace drover
