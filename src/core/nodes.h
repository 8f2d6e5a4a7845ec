// What follows from agents' reports, and from their silence.
#pragma once

#include <string>
#include <vector>

#include "core/cluster.h"

namespace drover {

std::vector<JobId> JobsOn(const Cluster& cluster, std::string_view node);
// They are requeued, or end as NODE_FAIL. `why` follows the node's name.
void FailJobsOn(Cluster& cluster, const std::string& node, std::string_view why);
bool HasFaultyDevice(const Cluster& cluster, const NodeRecord& record);

void SetReason(const Cluster& cluster, NodeCondition& condition, NodeCondition::Cause cause,
               std::string reason, uint32_t uid);
// An administrator's reason outlasts the automatic ones.
void SetAutomaticReason(const Cluster& cluster, NodeCondition& condition,
                        NodeCondition::Cause cause, std::string reason);

// Welcomes the agent, and reconciles what it runs with what it should. Requires AdmitNode.
// Returns warnings for the log, a line each, or nothing.
std::string RegisterNode(Cluster& cluster, const Register& report);
void NodeExited(Cluster& cluster, const std::string& node, const Exited& report);
// Returns lines for the log. Jobs on a GPU that has failed go on, or end, by themselves.
std::vector<std::string> NodeDevicesChanged(Cluster& cluster, const std::string& node,
                                            const DevicesChanged& report);
// A broken connection only keeps new jobs away.
void NodeDisconnected(Cluster& cluster, const std::string& node);
// After SlurmdTimeout: the node goes down, and its jobs are requeued or end as NODE_FAIL.
void NodeSilent(Cluster& cluster, const std::string& node);
// Puts a new configuration in force. Jobs on nodes that it lacks fail.
void ChangeConfig(Cluster& cluster, ClusterConfig config);
// Reservations give such nodes up, too.
void FailJobsOnUnknownNodes(Cluster& cluster);

}  // namespace drover
