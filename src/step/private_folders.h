// A job's own /tmp and /dev/shm on a node. docs/private-tmp.md has the records.
//
// The files lie in a folder under BasePath, from before the job's prolog until after its epilog.
// One mount namespace shows them to all the job's processes. Nothing is mounted on the host: the
// job's supervisors stay outside the namespace and hold it open, so it ends with the last of them.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "step/run_plan.h"

namespace drover {

// Runs InitScript, and makes the job's folders. For a node without a BasePath it does nothing.
Status MakePrivateFolders(const RunPlan& plan);
Status RemovePrivateFolders(const RunPlan& plan);

// Sets plan.mount_namespace, if the job has private folders. The first of its supervisors makes the
// namespace and runs CloneNSScript. This process holds it until it exits.
Status HoldJobNamespace(RunPlan& plan);
// Runs CloneNSEpilog, if there is one.
void BidNamespaceFarewell(const RunPlan& plan);
// For a process with one thread, which is then in /.
Status EnterJobNamespace(const RunPlan& plan);
// Has `action` see the files as the job does, and waits for it.
Status InJobNamespace(const RunPlan& plan, const std::function<Status()>& action);

bool HasPrivateFolders(const std::string& spool_folder, const std::string& node);
// For the agent: removes the folders of jobs that have left the node without an epilog. It blocks.
void SweepPrivateFolders(const std::string& spool_folder, const std::string& node);

}  // namespace drover
