// Placing the components of a heterogeneous job, which is done one after another.
#pragma once

#include <span>
#include <vector>

#include "scheduler/seeker.h"

namespace drover {

// Those with the fewest nodes to choose from, and then those that need the most of each, so that no
// component takes what only another could use.
std::vector<Member> HardestFirst(std::span<const Member> members);

// Whether they could start together if nothing else ran and no node were out of service.
bool FitTogetherOnIdle(const NodeTable& table, std::span<const Member> members);

}  // namespace drover
