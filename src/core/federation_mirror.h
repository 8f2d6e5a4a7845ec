// How the origin's record of a job follows what becomes of it on the sibling that holds it.
#pragma once

#include <string_view>

#include "core/cluster.h"

namespace drover {

// Each requires a job that is away and not finished.

// `there` is the holder's record.
void Mirror(Cluster& cluster, const Job& away, const Job& there);
// The holder did not start it, and never will.
void TakeBack(Cluster& cluster, const Job& away);
// No more will be heard of it. `what` follows the holder's name in the explanation.
void MirrorLoss(Cluster& cluster, const Job& away, std::string_view what, bool may_requeue);

}  // namespace drover
