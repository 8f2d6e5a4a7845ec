// When a job runs again without being asked to: RequeueExit, RequeueExitHold, MaxBatchRequeue and
// scrontab.
#pragma once

#include "core/cluster.h"

namespace drover {

// The ending to record in place of this one. It emits what goes with that, such as a hold.
JobEnded ApplyRequeueRules(Cluster& cluster, const Job& job, JobEnded ending);
// For a job that has ended and stopped. It holds one that has failed too often.
JobRequeued PlanNextRun(Cluster& cluster, const Job& job);

// Whether only an operator may release it.
inline bool IsAdminHold(Hold hold) {
  return hold == Hold::kAdmin || hold == Hold::kTooManyRequeues;
}

}  // namespace drover
