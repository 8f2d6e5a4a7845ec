// What comes between a job's start and its first process, and after its last: the controller's
// prolog, the nodes' prolog, the extern step, and the epilogs.
//
// A node's prolog and epilog are hidden steps, so that each runs once through any restart, and the
// node's resources stay the job's until its epilog has ended.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "core/cluster.h"

namespace drover {

// Takes a job that has just been given its nodes, or that waits for them, as far as it can go.
void Proceed(Cluster& cluster, JobId id);

// For a job that holds nodes and has not ended: call these just before and after its JobEnded.
void HoldForEpilogs(Cluster& cluster, const Job& job);
void StartEpilogs(Cluster& cluster, JobId id);

// Whether the step is an epilog that the node has not yet been told of.
bool IsHeldBack(const Job& job, const Step& step, std::string_view node);
// Follows the RunEnded of any step: a prolog's may launch the job, and the last on a node starts
// the epilog there.
void FollowRun(Cluster& cluster, const std::string& node, const Exited& exited);

void FinishErrands(Cluster& cluster, const std::vector<uint64_t>& ids, bool failed);

// Fills in its id and time.
void AddErrand(Cluster& cluster, Errand errand);
// Adds errands for the reservations that have begun or ended since the last call.
void NoteReservations(Cluster& cluster);

}  // namespace drover
