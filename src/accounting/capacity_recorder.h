// Writes what the cluster had to offer, and when: nodes' sizes and states, and reservations.
#pragma once

#include <vector>

#include "accounting/schema.h"

namespace drover {

// For jobs that have just ended. It must come before the nodes' changes of the same transaction.
Status NoteEnds(ClusterTables tables, const std::vector<const Job*>& jobs);
// Requires that the jobs of the same transaction are written.
Status WriteNodes(ClusterTables tables, const std::vector<HistoryChanges::NodeChanges>& changes);
Status WriteReservation(ClusterTables tables, const HistoryChanges::ReservationChange& change);

}  // namespace drover
