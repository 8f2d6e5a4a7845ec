// A time for each node, from which the earliest can be found without reading them all.
#pragma once

#include <algorithm>
#include <span>
#include <utility>
#include <vector>

#include "base/time.h"
#include "scheduler/node_set.h"

namespace drover {

class TimeColumn {
 public:
  TimeColumn() = default;
  explicit TimeColumn(size_t nodes) : times_(nodes), earliest_((nodes + kBlock - 1) / kBlock) {}

  Time operator[](size_t node) const { return times_[node]; }

  void Set(NodeIndex node, Time time) {
    const Time old = std::exchange(times_[node], time);
    if (old == time) return;
    Time& earliest = earliest_[node / kBlock];
    if (time < earliest) {
      earliest = time;
    } else if (old == earliest) {
      earliest = std::ranges::min(Block(node / kBlock));
    }
  }

  size_t blocks() const { return earliest_.size(); }
  // One that more than `count` nodes are not after. Requires that `count` is less than blocks().
  Time Covering(size_t count) const {
    std::vector<Time> times = earliest_;
    std::ranges::nth_element(times, times.begin() + static_cast<ptrdiff_t>(count));
    return times[count];
  }

  // Visits, in ascending order, the nodes whose time is not after `latest`.
  void ForEachUpTo(Time latest, const auto& visit) const {
    for (size_t block = 0; block < blocks(); ++block) {
      if (earliest_[block] > latest) continue;
      auto node = static_cast<NodeIndex>(block * kBlock);
      for (const Time time : Block(block)) {
        if (time <= latest) visit(node);
        ++node;
      }
    }
  }

 private:
  static constexpr size_t kBlock = 64;

  std::span<const Time> Block(size_t block) const {
    const std::span<const Time> rest = std::span(times_).subspan(block * kBlock);
    return rest.first(std::min(kBlock, rest.size()));
  }

  std::vector<Time> times_;
  std::vector<Time> earliest_;  // Of each block.
};

}  // namespace drover
