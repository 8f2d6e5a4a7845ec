// What power saving and reboots mean for a node's service and its jobs. core/node_keeper.h has what
// happens with time.
#pragma once

#include <string>
#include <string_view>

#include "core/cluster.h"

namespace drover {

NodePower::Phase PhaseOf(const Cluster& cluster, const NodeConfig& node);
// It is powered down, or on its way down or up.
bool IsAsleep(NodePower::Phase phase);
// Whether new jobs may be given the node.
bool IsInService(const Cluster& cluster, const NodeConfig& node);

// Checks --reboot, which takes whole nodes.
Status AdmitReboot(const Cluster& cluster, const Caller& caller, JobRequest& request);
// For a job that has just been given its nodes. Says whether it must first wait for them to boot.
bool AwaitNodes(Cluster& cluster, JobId id);
// With --wait-all-nodes=0 a job begins once its first node is up, but its steps need them all.
bool MustStepsWait(const Cluster& cluster, const Job& job);
// Lets the jobs go on that waited for this node, and for no other.
void ReleaseWaitingJobs(Cluster& cluster, const std::string& node);
void ReleaseWaitingJob(Cluster& cluster, JobId id);

// For those of UpdateNodes' states that concern power and reboots.
Status ChangeWish(const Cluster& cluster, const Caller& caller, const UpdateNodes& request,
                  NodeRecord& record);
// Forgets the wish, and ends a drain that was for its sake. A `fulfilled` one has its NextState.
void EndWish(const Cluster& cluster, NodeRecord& record, bool fulfilled);
// Adds " : NEWS" to the reason, if there is one.
void AppendToReason(NodeCondition& condition, std::string_view news);

// The node's agent has registered. Returns whether a boot of the node was to be expected.
bool NoteArrival(const Cluster& cluster, NodeRecord& record, bool rebooted);
void NotePoweredDown(const Cluster& cluster, NodeRecord& record);
void OrderReboot(Cluster& cluster, const NodeRecord& record);

// These take the highest value of the node's partitions, or else the cluster's.
Duration ResumeTimeoutOf(const Cluster& cluster, const std::string& node);
Duration SuspendTimeoutOf(const Cluster& cluster, const std::string& node);
Duration SuspendTimeOf(const Cluster& cluster, const std::string& node);

}  // namespace drover
