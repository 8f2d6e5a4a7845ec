#include "scheduler/kept_job.h"

#include "base/delta.h"

namespace drover {

bool HaveSameRequest(const Job& a, const Job& b) { return delta::Same(a.request, b.request); }

}  // namespace drover
