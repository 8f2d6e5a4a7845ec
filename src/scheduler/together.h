// Placing the components of a heterogeneous job, which is done one after another.
#pragma once

#include <map>
#include <span>
#include <vector>

#include "scheduler/seeker.h"

namespace drover {

// The same members with one of their needs each, in the order of preference.
std::vector<std::vector<Member>> LineupsOf(std::span<const Member> members);

// A few orders in which to place them. The first begins with those that have the fewest nodes to
// choose from, and then those that need the most of each, so that no component takes what only
// another could use. In the others, smaller ones come sooner, to fill up the first one's nodes.
std::vector<std::vector<Member>> PackingOrders(std::span<const Member> members);

// The nodes to which their reservations keep some jobs.
using Confines = std::map<JobId, NodeSet>;

// Whether a way is found for them to start together, if nothing else ran and no node were out of
// service.
bool FitTogetherOnIdle(const NodeTable& table, std::span<const Member> members,
                       const Confines& confines);

}  // namespace drover
