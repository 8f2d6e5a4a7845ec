// A large cluster's nodes don't fit one frame. They travel in pages, the first with the partitions,
// and those who asked see them joined.
#pragma once

#include <algorithm>
#include <iterator>
#include <utility>

#include "model/requests.h"

namespace drover {

inline constexpr size_t kNodesInPage = 512;

inline void AddNodePage(Reply& page, Reply& joined) {
  auto* all = std::get_if<ClusterRows>(&joined);
  auto* more = std::get_if<ClusterRows>(&page);
  if (all != nullptr && more != nullptr) {
    std::ranges::move(more->nodes, std::back_inserter(all->nodes));
  } else {
    joined = std::move(page);
  }
}

}  // namespace drover
