#include "scheduler/together.h"

#include <algorithm>
#include <map>

namespace drover {
namespace {

// What is free on the nodes that earlier components have.
using Leftovers = std::map<NodeIndex, Resources>;

class LeftoverSupply final : public Supply {
 public:
  LeftoverSupply(const NodeTable& table, const Demand& demand, const Leftovers& left)
      : table_(table),
        demand_(demand),
        left_(left),
        idle_(table, demand, Occupancy::kAsConfigured) {}

  Offer OfferOf(const Opening& opening) override {
    if (opening.idle) return idle_.OfferOf(opening);
    return demand_.OfferOf(table_, opening.node, left_.at(opening.node));
  }
  std::optional<NodeShare> ShareOn(NodeIndex node, uint32_t tasks, uint64_t gpus) override {
    const auto used = left_.find(node);
    if (used == left_.end()) return idle_.ShareOn(node, tasks, gpus);
    return demand_.ShareOf(table_, node, used->second, tasks, gpus);
  }

 private:
  const NodeTable& table_;
  const Demand& demand_;
  const Leftovers& left_;
  IdleSupply idle_;
};

std::optional<Fit> PlaceBeside(const NodeTable& table, const Shape& shape, const Leftovers& left,
                               bool apart) {
  LeftoverSupply supply(table, shape.demand, left);
  for (const Candidates& candidates : *shape.choices) {
    std::vector<Opening> openings;
    for (const NodeIndex node : *candidates.nodes) {
      const auto used = left.find(node);
      const bool idle = used == left.end();
      if (!idle && (apart || shape.demand.least().idle)) continue;
      openings.push_back({.node = node, .weight = table.summaries[node].weight, .idle = idle});
      if (!idle) openings.back().cpus = used->second.cpus.Count();
    }
    if (auto fit = Place(table, shape.demand, candidates, std::move(openings), supply, 0))
      return fit;
  }
  return std::nullopt;
}

bool FitInTurn(const NodeTable& table, std::span<const Member> members, bool keep_apart) {
  Leftovers left;
  for (const Member& member : members) {
    std::optional<Fit> fit = PlaceBeside(table, *member.need->shape, left, keep_apart);
    if (!fit && keep_apart) fit = PlaceBeside(table, *member.need->shape, left, false);
    if (!fit) return false;
    for (size_t i = 0; i < fit->nodes.size(); ++i) {
      const NodeIndex node = fit->nodes[i];
      left.try_emplace(node, table.Available(node, Occupancy::kAsConfigured))
          .first->second.Subtract(table.ClaimOf(node, table.Read(node, fit->shares[i])));
    }
  }
  return true;
}

}  // namespace

std::vector<Member> HardestFirst(std::span<const Member> members) {
  std::vector<Member> ordered(members.begin(), members.end());
  std::ranges::stable_sort(ordered, {}, [](const Member& member) {
    const Shape& shape = *member.need->shape;
    const Demand::Least& least = shape.demand.least();
    return std::tuple(shape.nodes->Count(), !least.idle, -least.gpus, -least.cpus,
                      -least.memory_mib);
  });
  return ordered;
}

bool FitTogetherOnIdle(const NodeTable& table, std::span<const Member> members) {
  return FitInTurn(table, members, true) || FitInTurn(table, HardestFirst(members), false);
}

}  // namespace drover
