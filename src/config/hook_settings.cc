#include "config/hook_settings.h"

#include "base/files.h"
#include "base/text.h"
#include "config/cluster_values.h"
#include "model/mail.h"

namespace drover {
namespace {

using Text = std::string_view;

// Slurm's way of saying that a timeout is not set.
constexpr uint32_t kNoTimeout = 65534;

NodeHooks& NodeHooksOf(ClusterDraft& draft) { return draft.config.node_settings.hooks; }

Status AddPattern(ClusterDraft& draft, std::vector<std::string>& patterns, Text value) {
  patterns.push_back(HookPath(draft, value));
  if (patterns.size() > 1) draft.shown_value = Join(patterns, ",");
  return {};
}

Status SetTimeout(Duration& out, Text value) {
  uint32_t seconds = 0;
  if (!IsUnlimited(value)) RETURN_IF_ERROR(SetNumber(seconds, value));
  if (seconds != kNoTimeout) out = std::chrono::seconds(seconds);
  return {};
}

}  // namespace

std::string HookPath(const ClusterDraft& draft, Text value) {
  return JoinPath(ParentFolder(draft.config.path), value);
}

Status AddProlog(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  return AddPattern(draft, NodeHooksOf(draft).prologs, value);
}

Status AddEpilog(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  return AddPattern(draft, NodeHooksOf(draft).epilogs, value);
}

Status AddControllerProlog(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  return AddPattern(draft, draft.config.hooks.prologs, value);
}

Status AddControllerEpilog(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  return AddPattern(draft, draft.config.hooks.epilogs, value);
}

Status SetPrologFlags(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  constexpr Text kFlags = "Alloc,Contain,DeferBatch,ForceRequeueOnFail,NoHold,RunInJob,Serial,X11";
  std::string given;
  for (const std::string& flag : SplitList(value)) {
    RETURN_IF_ERROR(ParseChoice(flag, kFlags));
    given += flag + ",";
  }
  const auto has = [&](Text flag) { return ListHas(given, flag); };
  NodeHooks& hooks = NodeHooksOf(draft);
  hooks.x11 = has("X11");
  hooks.run_in_job = has("RunInJob");
  hooks.frames_jobs |= hooks.run_in_job;  // The epilog's run clears what the prolog has left.
  hooks.contain = hooks.x11 || has("Contain") || hooks.run_in_job;
  hooks.serial = has("Serial");
  hooks.salloc_waits = (hooks.contain || has("Alloc") || has("DeferBatch")) && !has("NoHold");
  draft.config.hooks.forces_requeue = has("ForceRequeueOnFail");
  if (hooks.contain && has("NoHold"))
    return Fail("NoHold cannot go with Contain, RunInJob or X11; remove one");
  std::vector<std::string> shown;
  for (const std::string& flag : SplitList(kFlags)) {
    const bool implied =
        flag == "Alloc" ? hooks.contain || has("NoHold") : flag == "Contain" && hooks.contain;
    if (has(flag) || implied) shown.push_back(flag);
  }
  draft.shown_value = Join(shown, ",");
  return {};
}

// The table has EpilogTimeout before PrologEpilogTimeout, and PrologTimeout after it.
Status SetEpilogTimeout(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  return SetTimeout(NodeHooksOf(draft).epilog_limit, value);
}

Status SetPrologEpilogTimeout(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  NodeHooks& hooks = NodeHooksOf(draft);
  RETURN_IF_ERROR(SetTimeout(hooks.prolog_limit, value));
  if (hooks.epilog_limit == Duration()) hooks.epilog_limit = hooks.prolog_limit;
  return {};
}

Status SetPrologTimeout(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  return SetTimeout(NodeHooksOf(draft).prolog_limit, value);
}

Status SetUnkillableTimeout(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  return SetTimeout(NodeHooksOf(draft).unkillable_limit, value);
}

Status SetHealthProgram(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  draft.config.hooks.health.program = HookPath(draft, value);
  return {};
}

Status SetHealthInterval(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  return SetTimeout(draft.config.hooks.health.interval, value);
}

Status SetHealthStates(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  const std::vector<std::string> words = SplitList(ToUpper(value));
  for (const std::string& word : words)
    RETURN_IF_ERROR(ParseChoice(word, "ALLOC,ANY,CYCLE,IDLE,MIXED,NONDRAINED_IDLE,START_ONLY"));
  draft.shown_value = Join(words, ",");
  const auto has = [&](Text word) { return ListHas(draft.shown_value, word); };
  const bool any = has("ANY") || draft.shown_value == "CYCLE";
  HealthCheck& health = draft.config.hooks.health;
  health.on_allocated = any || has("ALLOC");
  health.on_mixed = any || has("MIXED");
  health.on_idle = any || has("IDLE");
  health.on_undrained_idle = health.on_idle || has("NONDRAINED_IDLE");
  health.cycles = has("CYCLE");
  return {};
}

Status SetMailDomain(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  if (value.starts_with('@')) value.remove_prefix(1);
  if (!CheckMailAddresses(value).ok() || value.find_first_of("@,") != Text::npos)
    return Fail("{} is not a domain; use one such as example.org", Quoted(value));
  draft.config.hooks.mail_domain = value;
  return {};
}

Status SetMailProgram(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  if (draft.value_is_stated) draft.config.hooks.mail_program = HookPath(draft, value);
  return {};
}

Status SetCompletionPlace(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  draft.config.hooks.completion_place = HookPath(draft, value);
  return {};
}

// The table has JobCompLoc first.
Status SetCompletionType(ClusterDraft& draft, Text value, Remarks& remarks) {
  ControllerHooks& hooks = draft.config.hooks;
  const std::string type = draft.shown_value = PluginName("jobcomp", value);
  if (type == "jobcomp/filetxt") {
    hooks.completion_log = CompletionLog::kFile;
    if (hooks.completion_place.empty()) hooks.completion_place = "/var/log/slurm_jobcomp.log";
  } else if (type == "jobcomp/script") {
    hooks.completion_log = CompletionLog::kScript;
    if (hooks.completion_place.empty()) return Fail("jobcomp/script needs a JobCompLoc; add one");
  } else if (ListHas("jobcomp/mysql,jobcomp/slurmdbd", type)) {
    remarks.harmless.push_back(
        fmt::format("JobCompType={}: the history holds every job; use sacct", type));
  } else if (type != "jobcomp/none") {
    return Fail("{} is a plugin that Drover does not have; use jobcomp/filetxt or jobcomp/script",
                Quoted(value));
  }
  return {};
}

Status SetSubmitPlugins(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  std::vector<SubmitPlugin>& plugins = draft.config.hooks.submit_plugins;
  for (const std::string& word : SplitList(value)) {
    const std::string name = PluginName("job_submit", word);
    if (name == "job_submit/lua") {
      plugins.push_back(SubmitPlugin::kLua);
    } else if (name == "job_submit/require_timelimit") {
      plugins.push_back(SubmitPlugin::kRequireTimeLimit);
    } else if (name == "job_submit/all_partitions") {
      plugins.push_back(SubmitPlugin::kAllPartitions);
    } else if (name != "job_submit/none") {
      return Fail(
          "{} is a plugin that Drover does not have; use lua, require_timelimit or all_partitions",
          Quoted(word));
    }
  }
  return {};
}

}  // namespace drover
