#include "config/cluster_values.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "base/users.h"
#include "config/log_settings.h"
#include "config/node_policy_settings.h"
#include "model/limit_names.h"

namespace drover {
namespace {

constexpr uint32_t kLargestFirstJobId = 67'043'328;

// Returns whether the list has `honoured`, and remarks on all else that is not `known`.
bool ReadFlags(std::string_view setting, std::string_view value, std::string_view honoured,
               std::string_view known, Remarks& remarks) {
  bool found = false;
  for (const std::string& flag : SplitList(value)) {
    if (EqualsIgnoreCase(flag, honoured)) {
      found = true;
    } else if (!ListHas(known, flag.substr(0, flag.find('=')))) {
      remarks.push_back(fmt::format("{}={} is not yet in effect", setting, flag));
    }
  }
  return found;
}

}  // namespace

std::string PluginName(std::string_view family, std::string_view value) {
  if (value.find('/') != std::string_view::npos) return ToLower(value);
  return fmt::format("{}/{}", family, ToLower(value));
}

Status SetClusterName(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  RETURN_IF_ERROR(CheckName(value));
  draft.config.node_settings.cluster_name = draft.shown_value = ToLower(value);
  return {};
}

Status SetControllerHost(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  return AddControllerHosts(value, draft.controllers.hosts);
}

Status SetControllerAddress(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.config.failover.floating_address = value;
  return {};
}

Status SetPrimaryAddress(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.controllers.primary_address = value;
  return {};
}

Status SetBackupController(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  RETURN_IF_ERROR(CheckName(value));
  draft.controllers.backup.name = value;
  return {};
}

// The table has BackupController first.
Status SetBackupAddress(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  if (draft.controllers.backup.name.empty())
    return Fail("there is no BackupController; name one, or use SlurmctldHost=HOST(ADDRESS)");
  draft.controllers.backup.address = value;
  return {};
}

Status SetControllerPort(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  // Slurm takes a range, to accept connections faster. One port is enough here.
  const size_t dash = value.find('-');
  if (dash != std::string_view::npos) RETURN_IF_ERROR(ParsePort(value.substr(dash + 1)));
  ASSIGN_OR_RETURN(draft.config.controller_port, ParsePort(value.substr(0, dash)));
  return {};
}

Status SetAgentPort(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(draft.agent_port, ParsePort(value));
  return {};
}

Status SetSlurmUser(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.config.slurm_user = value;
  if (const Result<UserEntry> user = FindUser(value); user.ok()) {
    draft.config.slurm_uid = user->uid;
    draft.shown_value = fmt::format("{}({})", user->name, user->uid);
  }
  return {};
}

Status SetTrackedResources(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  constexpr std::string_view kAlwaysTracked = "cpu,mem,energy,node,billing,fs/disk,vmem,pages";
  constexpr std::string_view kGres = "gres/";
  constexpr std::string_view kLicense = "license/";
  draft.shown_value = kAlwaysTracked;
  for (const std::string& resource : SplitList(value)) {
    if (ListHas(kAlwaysTracked, resource)) continue;
    draft.shown_value += "," + resource;
    if (StartsWithIgnoreCase(resource, kGres)) {
      draft.config.tracked_gres.push_back(resource.substr(kGres.size()));
    } else if (StartsWithIgnoreCase(resource, kLicense)) {
      draft.config.tracked_gres.push_back(
          fmt::format("{}{}", kLicense, resource.substr(kLicense.size())));
    } else {
      remarks.push_back(fmt::format("AccountingStorageTRES={} is not yet in effect", resource));
    }
  }
  return {};
}

Status SetDependencyParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  Remarks repeated;
  draft.config.local_singletons |=
      ReadFlags("DependencyParameters", value, "disable_remote_singleton", "", repeated);
  draft.config.kill_invalid_dependents |=
      ReadFlags("DependencyParameters", value, "kill_invalid_depend",
                "max_depend_depth,disable_remote_singleton", remarks);
  return {};
}

Status SetControllerParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  draft.scheduling.preemption.send_user_signal |=
      ReadFlags("SlurmctldParameters", TakeNodeParameters(draft.node_policy, value),
                "preempt_send_user_signal", "", remarks);
  return {};
}

Status SetAgentParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  draft.config.config_overrides |=
      ReadFlags("SlurmdParameters", value, "config_overrides",
                "l3cache_as_socket,numa_node_as_socket,allow_ecores,conmgr_max_connections,"
                "conmgr_threads,contain_spank",
                remarks);
  const std::string list = Join(SplitList(value), ",");
  const bool by_cache = ListHas(list, "l3cache_as_socket");
  const bool by_memory = ListHas(list, "numa_node_as_socket");
  if (by_cache && by_memory)
    return Fail("l3cache_as_socket cannot go with numa_node_as_socket; remove one");
  if (by_cache) draft.config.socket_unit = SocketUnit::kL3Cache;
  if (by_memory) draft.config.socket_unit = SocketUnit::kNumaNode;
  return {};
}

Status SetFastSchedule(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  ASSIGN_OR_RETURN(const size_t level, ParseChoice(value, "0,1,2"));
  if (level == 0) {
    remarks.emplace_back("FastSchedule=0 is read as 1: nodes have what their NodeName lines say");
  }
  if (level == 2) draft.config.config_overrides = true;
  return {};
}

Status SetEnforcedLimits(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  if (const Result<bool> flag = ParseBool(value); flag.ok()) value = *flag ? "ANY" : "NO";
  ASSIGN_OR_RETURN(const size_t place, ParseChoice(value, "NO,ANY,ALL"));
  draft.config.enforce_partition_limits = static_cast<ClusterConfig::EnforceLimits>(place);
  draft.shown_value = ToUpper(value);
  return {};
}

Status SetFirstJobId(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  uint32_t id = 0;
  RETURN_IF_ERROR(SetNumber(id, value, 1, kLargestFirstJobId));
  draft.config.first_job_id = id;
  return {};
}

Status SetPropagatedLimits(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(draft.config.node_settings.propagated_limits, ParseLimitNames(value));
  return {};
}

Status SetUnpropagatedLimits(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(const std::vector<uint32_t> excepted, ParseLimitNames(value));
  for (const uint32_t limit : excepted) {
    std::erase(draft.config.node_settings.propagated_limits, limit);
  }
  return {};
}

Status SetSelectType(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  const std::string name = PluginName("select", value);
  RETURN_IF_ERROR(ParseChoice(name, "select/cons_tres,select/cons_res,select/linear"));
  draft.whole_nodes = name == "select/linear";
  draft.shown_value = name;
  return {};
}

Status SetSelectParameters(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  using Unit = ClusterConfig::CpuUnit;
  constexpr std::string_view kChoices =
      "CR_Core,CR_Core_Memory,CR_CPU,CR_CPU_Memory,CR_Socket,CR_Socket_Memory,CR_Memory,CR_LLN,"
      "CR_ONE_TASK_PER_CORE,CR_CORE_DEFAULT_DIST_BLOCK,CR_Pack_Nodes,CR_ALLOCATE_FULL_SOCKET,"
      "LL_SHARED_GRES,MULTIPLE_SHARING_GRES_PJ,ENFORCE_BINDING_GRES,ONE_TASK_PER_SHARING_GRES,NONE";
  ClusterConfig& config = draft.config;
  if (draft.whole_nodes) {
    config.memory_is_consumed = false;
    if (!draft.value_is_stated) draft.shown_value = value = "NONE";
  }
  for (const std::string& flag : SplitList(value)) {
    RETURN_IF_ERROR(ParseChoice(flag, kChoices));
    if (ListHas("CR_CORE,CR_CORE_MEMORY", flag)) {
      config.cpu_unit = Unit::kCore;
    } else if (ListHas("CR_CPU,CR_CPU_MEMORY,CR_MEMORY", flag)) {
      config.cpu_unit = Unit::kCpu;
    } else if (ListHas("CR_SOCKET,CR_SOCKET_MEMORY", flag)) {
      config.cpu_unit = Unit::kSocket;
    } else {
      if (flag == "CR_LLN") {
        draft.least_loaded_first = true;
      } else if (flag == "CR_ONE_TASK_PER_CORE") {
        config.one_task_per_core = true;
      } else if (flag == "CR_CORE_DEFAULT_DIST_BLOCK") {
        config.node_settings.block_over_sockets = true;
      } else if (flag == "CR_PACK_NODES") {
        config.packs_nodes = true;
      } else if (flag == "ENFORCE_BINDING_GRES") {
        config.enforce_gres_binding = true;
      } else if (flag != "NONE") {
        remarks.push_back(fmt::format("SelectTypeParameters={} is not yet in effect", flag));
      }
      continue;
    }
    config.memory_is_consumed = flag.ends_with("_MEMORY");
  }
  if (draft.whole_nodes) config.cpu_unit = Unit::kNode;
  return {};
}

Status SetTopologyPlugin(ClusterDraft& draft, std::string_view value, Remarks& remarks) {
  const std::string name = draft.shown_value = PluginName("topology", value);
  if (ListHas("topology/3d_torus,topology/hypercube,topology/node_rank,topology/ring", name)) {
    remarks.push_back(fmt::format("TopologyPlugin={} is not yet in effect", value));
    return {};
  }
  RETURN_IF_ERROR(ParseChoice(
      name, "topology/tree,topology/block,topology/flat,topology/default,topology/none"));
  if (name == "topology/tree") draft.config.topology.form = Topology::Form::kTree;
  if (name == "topology/block") draft.config.topology.form = Topology::Form::kBlock;
  return {};
}

Status SetGresTypes(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.config.gres_types = SplitList(value);
  return {};
}

// Only commands act on it.
Status CheckFederationParameters(ClusterDraft& /*draft*/, std::string_view value,
                                 Remarks& /*remarks*/) {
  for (const std::string& flag : SplitList(value))
    RETURN_IF_ERROR(ParseChoice(flag, "fed_display"));
  return {};
}

Status SetMessageTimeout(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  uint32_t seconds = 0;
  RETURN_IF_ERROR(SetNumber(seconds, value, 1, UINT16_MAX));
  draft.config.message_timeout = std::chrono::seconds(seconds);
  return {};
}

Status SetPlugStack(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.plug_stack = value;
  return {};
}

Status SetTmpFolder(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.config.node_settings.tmp_folder = value;
  return {};
}

Status SetKeyFile(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  draft.config.auth.key_file = JoinPath(ParentFolder(draft.config.path), value);
  return {};
}

Status SetTimeFormat(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(draft.config.controller_files.log_time_format, ParseLogTimeFormat(value));
  draft.config.agent_files.log_time_format = draft.config.controller_files.log_time_format;
  return {};
}

Status SetLogDetail(ClusterDraft& draft, LogLevel& out, std::string_view value) {
  constexpr std::string_view kNames =
      "quiet,fatal,error,info,verbose,debug,debug2,debug3,debug4,debug5";
  constexpr std::array<LogLevel, 6> kLevels = {LogLevel::kQuiet, LogLevel::kError,
                                               LogLevel::kError, LogLevel::kInfo,
                                               LogLevel::kInfo,  LogLevel::kDebug};
  const std::vector<std::string> names = SplitList(kNames);
  size_t level = 0;
  if (const Result<uint32_t> number = ParseUint32(value); number.ok()) {
    level = std::min<size_t>(*number, names.size() - 1);
  } else {
    ASSIGN_OR_RETURN(level, ParseChoice(value, kNames));
  }
  out = kLevels[std::min(level, kLevels.size() - 1)];
  draft.shown_value = names[level];
  return {};
}

Status SetDaemonPath(ClusterDraft& draft, std::string& out, std::string_view value) {
  if (draft.value_is_stated) {
    out = draft.shown_value = JoinPath(ParentFolder(draft.config.path), value);
  }
  return {};
}

}  // namespace drover
