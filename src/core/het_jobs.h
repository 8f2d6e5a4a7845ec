// Heterogeneous jobs: what happens to the other components when something happens to one.
#pragma once

#include <optional>
#include <vector>

#include "core/cluster.h"
#include "core/selection.h"

namespace drover {

// By offset, with `job` among them. Empty if it is no component.
std::vector<Shared<Job>> ComponentsOf(const Cluster& cluster, const Job& job);

// Follows up the ending of `job`. All components share the leader's end, a requeue, a failure of a
// node, a preemption, and any end before they have started. A running one may end alone otherwise.
void EndOtherComponents(Cluster& cluster, const Job& job, const JobEnded& ending, bool at_once);

// Components leave the table only when all have finished, since a requeue needs them all.
bool HasUnfinishedComponent(const Cluster& cluster, const Job& job);
// Whether the job is a component that is in use for as long as its leader is.
bool FollowsLeader(const Cluster& cluster, const Job& job);

// The outcome of an action that does not apply to this component by itself. Empty if it does.
std::optional<Status> OutcomeForComponent(const ControlJobs& request, const Target& target);

// The id of the job's next step. The steps of one srun share theirs where they can, and no others.
uint32_t NextStepNumber(const Cluster& cluster, const Job& job, const StepRequest& request);

}  // namespace drover
