// The ways in which the components of a heterogeneous job can be given one partition each.
#pragma once

#include <algorithm>
#include <map>
#include <vector>

#include "scheduler/policy.h"

namespace drover {

// One of each list, the earlier ones first. Of very many ways it gives the first few, and those in
// which all take their second choice, their third and so on. None if a list is empty.
template <typename T>
std::vector<std::vector<T>> Lineups(const std::vector<std::vector<T>>& options) {
  constexpr size_t kMost = 16;
  size_t longest = 0;
  for (const std::vector<T>& list : options) {
    if (list.empty()) return {};
    longest = std::max(longest, list.size());
  }
  std::vector<std::vector<T>> lineups;
  for (size_t number = 0; number <= kMost; ++number) {
    std::vector<T> lineup;
    size_t digits = number;
    for (const std::vector<T>& list : options) {
      lineup.push_back(list[digits % list.size()]);
      digits /= list.size();
    }
    if (digits != 0) return lineups;
    lineups.push_back(std::move(lineup));
  }
  for (size_t choice = 1; choice < std::min(longest, kMost); ++choice) {
    std::vector<T>& lineup = lineups.emplace_back();
    for (const std::vector<T>& list : options)
      lineup.push_back(list[std::min(choice, list.size() - 1)]);
  }
  return lineups;
}

using PoolAmounts = std::map<PoolId, uint64_t>;

// Adds what a component takes of each pool, whichever of these `ways` it starts in.
inline void AddLeastClaims(const std::vector<std::vector<Claim>>& ways, PoolAmounts& sum) {
  if (ways.empty()) return;
  for (const Claim& claim : ways.front()) {
    uint64_t least = claim.amount;
    for (const std::vector<Claim>& way : ways) {
      const auto same = std::ranges::find(way, claim.pool, &Claim::pool);
      least = same == way.end() ? 0 : std::min(least, same->amount);
    }
    sum[claim.pool] += least;
  }
}

inline uint64_t AmountIn(const PoolAmounts& amounts, PoolId pool) {
  const auto found = amounts.find(pool);
  return found == amounts.end() ? 0 : found->second;
}

}  // namespace drover
