// What to do next about one pool's pods and nodes. It remembers nothing, so an operator that has
// just started decides as the last one would have.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "model/node.h"

namespace drover::kube {

// One name in a pool, which may have a pod, a node, or both.
struct Member {
  struct Pod {
    enum class Phase : uint8_t { kPending, kRunning, kEnded, kTerminating };
    Phase phase = Phase::kRunning;
    std::string address;
    Time created;
    bool outdated = false;
    std::string cordoned_host;  // Its host, if that is cordoned.
    bool evicted = false;       // Someone has asked for that, and may have been refused.
  };

  uint32_t ordinal = 0;
  std::optional<Pod> pod;
  const NodeRow* node = nullptr;
  bool needed = false;  // By a job that waits.
};

struct PoolGoal {
  uint32_t least = 0;
  uint32_t most = 0;
  Duration idle_time{};
  std::optional<uint32_t> max_unavailable;  // Not set: a quarter.
  NodeConfig foreseen;                      // What a node is taken to have until its pod says.
};

struct PoolMoment {
  Time now;
  bool controller_answers = true;  // If not, no member has a node, and any may be busy.
  bool frozen = false;             // No spec is in force, so no pod is to come or go for its sake.
};

// Each holds ordinals.
struct PoolPlan {
  struct Drain {
    uint32_t ordinal = 0;
    std::string reason;
    bool operator==(const Drain&) const = default;
  };

  std::vector<uint32_t> create_pods;
  std::vector<uint32_t> delete_pods;
  std::vector<Drain> drains;
  std::vector<uint32_t> undrains;
  std::vector<uint32_t> foresee_nodes;
  std::vector<uint32_t> delete_nodes;
};

PoolPlan PlanPool(const PoolGoal& goal, std::vector<Member> members, const PoolMoment& moment);

// It is neither ended nor on its way out.
bool HasLivePod(const Member& member);
// The agent in its pod is connected.
bool IsServing(const Member& member);
// It has jobs, or it can't be told that it has none.
bool IsBusy(const Member& member, bool controller_answers);
// No agent has joined under its name yet.
bool IsForeseen(const NodeRow& node);

}  // namespace drover::kube
