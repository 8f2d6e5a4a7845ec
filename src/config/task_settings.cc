#include "config/task_settings.h"

#include <array>

#include "base/text.h"
#include "config/cluster_values.h"
#include "config/mpi_type.h"

namespace drover {

Status SetTaskPlugins(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  for (const std::string& item : SplitList(value)) {
    const std::string name = PluginName("task", item);
    RETURN_IF_ERROR(ParseChoice(name, "task/affinity,task/cgroup,task/none,task/cray_aries"));
    if (name == "task/affinity") draft.config.task_affinity = true;
    if (name == "task/cgroup") draft.config.task_cgroup = true;
    if (name == "task/cray_aries") {
      remarks.push_back(fmt::format("TaskPlugin={} is not yet in effect", item));
    }
  }
  return {};
}

Status SetTaskParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  using Kind = CpuBinding::Kind;
  constexpr std::array<Kind, 4> kKinds = {Kind::kNone, Kind::kThreads, Kind::kCores,
                                          Kind::kSockets};
  if (!draft.value_is_stated) return {};
  NodeSettings& settings = draft.config.node_settings;
  for (const std::string& item : SplitList(value)) {
    if (const Result<size_t> kind = ParseChoice(item, "None,Threads,Cores,Sockets"); kind.ok()) {
      settings.default_binding.kind = kKinds.at(*kind);
    } else if (EqualsIgnoreCase(item, "Verbose")) {
      settings.default_binding.verbose = true;
    } else if (EqualsIgnoreCase(item, "OOMKillStep")) {
      settings.oom_kills_step = true;
    } else if (constexpr std::string_view kKey = "Autobind="; StartsWithIgnoreCase(item, kKey)) {
      ASSIGN_OR_RETURN(const size_t unit,
                       ParseChoice(item.substr(kKey.size()), "None,Threads,Cores,Sockets"));
      if (unit != 0) settings.fallback_binding = kKinds.at(unit);
    } else if (EqualsIgnoreCase(item, "SlurmdOffSpec")) {
      remarks.harmless.emplace_back("TaskPluginParam=SlurmdOffSpec: no cores are set aside");
    } else if (!ListHas("Sched,Cpusets", item)) {  // Old names for ways of setting the affinity.
      remarks.push_back(fmt::format("TaskPluginParam={} is not yet in effect", item));
    }
  }
  return {};
}

Status SetLaunchParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  for (const std::string& item : SplitList(value)) {
    if (EqualsIgnoreCase(item, "use_interactive_step")) {
      draft.config.node_settings.salloc_command = "exec srun " + draft.interactive_step_options;
    } else if (ListHas("send_gids,disable_send_gids,enable_nss_slurm,test_exec", item)) {
      remarks.harmless.push_back(
          fmt::format("LaunchParameters={}: each node looks up users and programs itself", item));
    } else {
      remarks.push_back(fmt::format("LaunchParameters={} is not yet in effect", item));
    }
  }
  return {};
}

Status SetProcessTracking(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  const std::string name = PluginName("proctrack", value);
  RETURN_IF_ERROR(ParseChoice(
      name, "proctrack/cgroup,proctrack/linuxproc,proctrack/pgid,proctrack/cray_aries"));
  draft.config.proctrack_cgroup = draft.value_is_stated && name == "proctrack/cgroup";
  draft.shown_value = name;
  return {};
}

Status SetMpiDefault(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  const std::optional<MpiType> type = ParseMpiType(value);
  if (!type && !EqualsIgnoreCase(value, "cray_shasta")) {
    return Fail("{} is not valid; use one of pmix, pmi2, none", Quoted(value));
  }
  draft.config.node_settings.mpi_default = type.value_or(MpiType::kDefault);
  if (draft.config.node_settings.mpi_default == MpiType::kDefault) {
    remarks.push_back(fmt::format(
        "MpiDefault={} is read as no default: steps are offered both PMIx and PMI-2", value));
  }
  return {};
}

Status SetMpiParameters(ClusterDraft& /*draft*/, std::string_view value, Remarks& remarks) {
  for (const std::string& item : SplitList(value)) {
    if (StartsWithIgnoreCase(item, "ports=")) {
      remarks.harmless.push_back(fmt::format("MpiParams={}: PMI opens no port", item));
    } else {
      remarks.push_back(fmt::format("MpiParams={} is not yet in effect", item));
    }
  }
  return {};
}

Status SetSampleInterval(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(const std::optional<Duration> interval, ParseSampleInterval(value));
  draft.config.node_settings.sample_interval = interval.value_or(std::chrono::seconds(30));
  return {};
}

Result<std::optional<Duration>> ParseSampleInterval(std::string_view text) {
  std::optional<Duration> for_tasks;
  for (const std::string& item : SplitList(text)) {
    const size_t equals = item.find('=');
    const std::string type = equals == std::string::npos ? "task" : item.substr(0, equals);
    RETURN_IF_ERROR(ParseChoice(type, "task,energy,network,filesystem"));
    Duration interval{};
    RETURN_IF_ERROR(SetSeconds(interval, item.substr(equals + 1)));
    if (EqualsIgnoreCase(type, "task")) for_tasks = interval;
  }
  return for_tasks;
}

}  // namespace drover
