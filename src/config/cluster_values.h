// Readers for those cluster-wide settings whose values have a syntax of their own.
#pragma once

#include <string>
#include <string_view>

#include "config/cluster_settings.h"

namespace drover {

// FAMILY/NAME in lower case, whether or not `value` has the family.
std::string PluginName(std::string_view family, std::string_view value);

Status SetClusterName(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetControllerHost(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetControllerAddress(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetPrimaryAddress(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetBackupController(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetBackupAddress(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetControllerPort(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetAgentPort(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetSlurmUser(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetTrackedResources(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetDependencyParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetControllerParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetAgentParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetFastSchedule(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetEnforcedLimits(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetFirstJobId(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetPropagatedLimits(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetUnpropagatedLimits(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetSelectType(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetSelectParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetTopologyPlugin(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetGresTypes(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status CheckFederationParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetMessageTimeout(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetPlugStack(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetTmpFolder(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetKeyFile(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetTimeFormat(ClusterDraft& draft, std::string_view value, Remarks& remarks);

Status SetLogDetail(ClusterDraft& draft, LogLevel& out, std::string_view value);
// A relative path counts from slurm.conf's folder. A default is shown but not stored.
Status SetDaemonPath(ClusterDraft& draft, std::string& out, std::string_view value);

}  // namespace drover
