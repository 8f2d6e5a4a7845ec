// The parts of a submission that scrontab's share.
#pragma once

#include "core/decide.h"

namespace drover {

// The request's component at `offset`. Makes every check that is on this job alone, and emits
// nothing. `obstacle` is Admit's.
Result<Job> MakeJob(Cluster& cluster, const RequestContext& context, const SubmitJob& request,
                    uint32_t offset, Reason& obstacle);
// By MaxJobCount.
Status CheckRoomFor(const Cluster& cluster, size_t more_jobs);

}  // namespace drover
