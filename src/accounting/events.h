// The events that `sacctmgr show events` lists.
#pragma once

#include <string>
#include <vector>

#include "accounting/history.h"
#include "accounting/schema.h"

namespace drover {

// Requires that the nodes' spans are written, which have their sizes.
Status WriteEvents(ClusterTables tables, const std::vector<HistoryChanges::NodeChanges>& changes);

Result<std::vector<ClusterEvent>> ReadEvents(ClusterTables tables, const ListEvents& request,
                                             const std::vector<std::string>& tracked_gres,
                                             EventCursor& cursor);

}  // namespace drover
