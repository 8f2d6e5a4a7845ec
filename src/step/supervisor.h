// The process that looks after one run on one node.
#pragma once

#include "base/files.h"
#include "step/process_tree.h"
#include "step/run_plan.h"
#include "wire/tls_on_demand.h"

namespace drover {

// For a process in a session of its own that has every signal blocked. `listener` is the run's
// control socket. Ends the process once the run's end has been reported or stored, but returns if
// the run has left nothing behind, so that the process is fit for another.
void Supervise(RunPlan plan, Fd listener, ProcessTree& tree, TlsOnDemand& tls);

}  // namespace drover
