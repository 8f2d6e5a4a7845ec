// Readers for the settings that name a site's own programs.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "config/cluster_settings.h"

namespace drover {

// A relative path counts from slurm.conf's folder.
std::string HookPath(const ClusterDraft& draft, std::string_view value);

template <std::string NodeHooks::* kMember>
Status SetNodeHook(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.config.node_settings.hooks.*kMember = HookPath(draft, value);
  return {};
}

template <std::string ControllerHooks::* kMember>
Status SetControllerHook(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.config.hooks.*kMember = HookPath(draft, value);
  return {};
}

// These four may be given on several lines, and each adds to the last.
inline constexpr std::string_view kRepeatableSettings =
    "Prolog,Epilog,PrologSlurmctld,EpilogSlurmctld";
Status AddProlog(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status AddEpilog(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status AddControllerProlog(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status AddControllerEpilog(ClusterDraft& draft, std::string_view value, Remarks& remarks);

Status SetPrologFlags(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetPrologTimeout(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetEpilogTimeout(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetPrologEpilogTimeout(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetUnkillableTimeout(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetHealthProgram(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetHealthInterval(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetHealthStates(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetMailDomain(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetMailProgram(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetCompletionPlace(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetCompletionType(ClusterDraft& draft, std::string_view value, Remarks& remarks);
Status SetSubmitPlugins(ClusterDraft& draft, std::string_view value, Remarks& remarks);

}  // namespace drover
