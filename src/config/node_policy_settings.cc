#include "config/node_policy_settings.h"

#include <algorithm>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"

namespace drover {
namespace {

using Text = std::string_view;

// Nodes are looked at each second, and srun is always told their addresses.
constexpr Text kHarmlessParameters = "power_save_interval,power_save_min_interval,cloud_dns";

constexpr std::pair<Text, bool NodePolicy::*> kSwitches[] = {
    {"enable_configless", &NodePolicy::configless},
    {"cloud_reg_addrs", &NodePolicy::cloud_reg_addrs},
    {"reboot_from_controller", &NodePolicy::reboot_from_controller},
};

bool IsKnown(const ClusterDraft& draft, const std::string& name) {
  return std::ranges::binary_search(draft.config.nodes, name, HostLess, &NodeConfig::name) ||
         std::ranges::count(draft.node_policy.node_sets, name, &NamedNodeSet::name) != 0;
}

void NoteUnknownExceptions(const ClusterDraft& draft, Findings& findings) {
  const ClusterConfig& config = draft.config;
  std::vector<std::string> unknown;
  for (const SparedNodes& spared : draft.node_policy.power.spared_nodes) {
    for (const std::string& name : spared.names) {
      if (!IsKnown(draft, name)) unknown.push_back(name);
    }
  }
  if (!unknown.empty() && draft.node_policy.max_node_count <= config.nodes.size()) {
    findings.AddNote(config.path, fmt::format("SuspendExcNodes: there is no node {}",
                                              Quoted(CompressHostList(unknown))));
  }
  for (const std::string& name : draft.node_policy.power.spared_partitions) {
    if (std::ranges::count(config.partitions, name, &Partition::name) != 0) continue;
    findings.AddNote(config.path,
                     fmt::format("SuspendExcParts: there is no partition {}", Quoted(name)));
  }
}

}  // namespace

Status SetIdleSeconds(Duration& out, Text value) {
  if (!IsUnlimited(value) && value != "-1" && !EqualsIgnoreCase(value, "NONE"))
    return SetSeconds(out, value);
  out = kUnlimited;
  return {};
}

Status SetSuspendTime(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  Duration& time = draft.node_policy.power.suspend_time;
  RETURN_IF_ERROR(SetIdleSeconds(time, value));
  draft.shown_value = time >= kUnlimited ? "INFINITE" : fmt::format("{} sec", value);
  return {};
}

// A count is of all the names since the count before it.
Status SetSparedNodes(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  while (!value.empty()) {
    const size_t colon = std::min(value.find(':'), value.size());
    const size_t end = std::min(value.find(',', colon), value.size());
    SparedNodes spared;
    ASSIGN_OR_RETURN(spared.names, ExpandHostList(value.substr(0, colon)));
    if (colon != end)
      RETURN_IF_ERROR(SetNumber(spared.count.emplace(), value.substr(colon + 1, end - colon - 1)));
    draft.node_policy.power.spared_nodes.push_back(std::move(spared));
    value.remove_prefix(std::min(end + 1, value.size()));
  }
  return {};
}

Status SetSparedPartitions(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  draft.node_policy.power.spared_partitions = SplitList(value);
  return {};
}

Status SetSparedStates(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  for (const std::string& state : SplitList(value)) {
    RETURN_IF_ERROR(ParseChoice(state,
                                "CLOUD,DOWN,DRAIN,DYNAMIC_FUTURE,DYNAMIC_NORM,FAIL,INVALID_REG,"
                                "MAINTENANCE,NOT_RESPONDING,PERFCTRS,PLANNED,RESERVED"));
    draft.node_policy.power.spared_states.push_back(ToUpper(state));
  }
  return {};
}

Status SetRebootProgram(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  draft.node_policy.reboot_program = value;
  return {};
}

Status SetReconfigFlags(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  for (const std::string& flag : SplitList(value)) {
    ASSIGN_OR_RETURN(const size_t place,
                     ParseChoice(flag, "KeepPartInfo,KeepPartState,KeepPowerSaveSettings"));
    if (place == 0) draft.node_policy.keep_partitions = true;
    if (place == 1) draft.node_policy.keep_partition_states = true;
  }
  return {};
}

Status SetMaxNodeCount(ClusterDraft& draft, Text value, Remarks& /*remarks*/) {
  return SetNumber(draft.node_policy.max_node_count, value, 0, kMaxHostsInList);
}

std::string TakeNodeParameters(NodePolicy& policy, Text value) {
  std::vector<std::string> others;
  for (std::string& flag : SplitList(value)) {
    const auto* known = std::ranges::find_if(
        kSwitches, [&](const auto& entry) { return EqualsIgnoreCase(entry.first, flag); });
    if (known != std::end(kSwitches)) {
      policy.*known->second = true;
    } else if (EqualsIgnoreCase(flag, "idle_on_node_suspend")) {
      policy.power.idle_on_suspend = true;
    } else if (!ListHas(kHarmlessParameters, flag.substr(0, flag.find('=')))) {
      others.push_back(std::move(flag));
    }
  }
  return Join(others, ",");
}

void FinishNodePolicy(ClusterDraft& draft, Findings& findings) {
  ClusterConfig& config = draft.config;
  NodePolicy& policy = draft.node_policy;
  const auto suspends = [](const Partition& partition) {
    return partition.suspend_time.value_or(kUnlimited) < kUnlimited || partition.power_down_on_idle;
  };
  const bool wanted = policy.power.suspend_time < kUnlimited ||
                      std::ranges::any_of(config.partitions, suspends) ||
                      std::ranges::any_of(config.nodes, &NodeConfig::cloud);
  if (wanted && !policy.power.enabled()) {
    findings.AddNote(config.path,
                     "no node is powered down or up unless both SuspendProgram and ResumeProgram "
                     "are set");
  }
  NoteUnknownExceptions(draft, findings);
  policy.agent_port = draft.agent_port;
  config.node_policy = Share(std::move(policy));
}

}  // namespace drover
