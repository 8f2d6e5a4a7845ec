#include "scheduler/together.h"

#include <algorithm>
#include <map>

#include "scheduler/lineups.h"

namespace drover {
namespace {

constexpr size_t kMaxPackingOrders = 6;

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
                               const NodeSet* within, bool apart) {
  LeftoverSupply supply(table, shape.demand, left);
  for (const Candidates& candidates : *shape.choices) {
    std::vector<Opening> openings;
    for (const NodeIndex node : *candidates.nodes) {
      if (within != nullptr && !within->Has(node)) continue;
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

bool FitInTurn(const NodeTable& table, std::span<const Member> members, const Confines& confines,
               bool keep_apart) {
  Leftovers left;
  for (const Member& member : members) {
    const auto confine = confines.find(member.job->id);
    const NodeSet* within = confine == confines.end() ? nullptr : &confine->second;
    std::optional<Fit> fit = PlaceBeside(table, *member.need->shape, left, within, keep_apart);
    if (!fit && keep_apart) fit = PlaceBeside(table, *member.need->shape, left, within, false);
    if (!fit) return false;
    for (size_t i = 0; i < fit->nodes.size(); ++i) {
      const NodeIndex node = fit->nodes[i];
      left.try_emplace(node, table.Available(node, Occupancy::kAsConfigured))
          .first->second.Subtract(table.ClaimOf(node, table.Read(node, fit->shares[i])));
    }
  }
  return true;
}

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

}  // namespace

std::vector<std::vector<Member>> LineupsOf(std::span<const Member> members) {
  std::vector<std::vector<Member>> options;
  for (const Member& member : members) {
    std::vector<Member>& own = options.emplace_back();
    own.push_back({member.job, member.need});
    for (const Need* other : member.others) own.push_back({member.job, other});
  }
  return Lineups(options);
}

std::vector<std::vector<Member>> PackingOrders(std::span<const Member> members) {
  std::vector<std::vector<Member>> orders{HardestFirst(members)};
  while (orders.size() < std::min(members.size() - 1, kMaxPackingOrders)) {
    std::vector<Member> next = orders.back();
    std::rotate(next.begin() + 1, next.end() - 1, next.end());
    orders.push_back(std::move(next));
  }
  return orders;
}

bool FitTogetherOnIdle(const NodeTable& table, std::span<const Member> members,
                       const Confines& confines) {
  return std::ranges::any_of(LineupsOf(members), [&](const std::vector<Member>& lineup) {
    return FitInTurn(table, lineup, confines, true) ||
           std::ranges::any_of(PackingOrders(lineup), [&](const std::vector<Member>& order) {
             return FitInTurn(table, order, confines, false);
           });
  });
}

}  // namespace drover
