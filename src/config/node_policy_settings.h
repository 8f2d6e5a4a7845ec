// Readers for the settings of power saving, reboots and dynamic nodes.
#pragma once

#include <string>
#include <string_view>

#include "config/cluster_settings.h"
#include "config/cluster_values.h"

namespace drover {

// INFINITE and -1 give kUnlimited.
Status SetIdleSeconds(Duration& out, std::string_view value);

template <std::string PowerPolicy::* member>
Status SetPowerProgram(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  return SetDaemonPath(draft, draft.node_policy.power.*member, value);
}

template <uint32_t PowerPolicy::* member>
Status SetPowerRate(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  return SetNumber(draft.node_policy.power.*member, value);
}

template <Duration PowerPolicy::* member>
Status SetPowerTimeout(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  return SetSeconds(draft.node_policy.power.*member, value);
}

Status SetSuspendTime(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetSparedNodes(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetSparedPartitions(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetSparedStates(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetRebootProgram(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetReconfigFlags(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetMaxNodeCount(ClusterDraft& draft, std::string_view value, Remarks& remarks);

// Applies those of SlurmctldParameters that concern nodes, and returns the others.
std::string TakeNodeParameters(NodePolicy& policy, std::string_view value);

// Once the nodes and partitions are read: notes what can have no effect, and stores the policy.
void FinishNodePolicy(ClusterDraft& draft, Findings& findings);

}  // namespace drover
