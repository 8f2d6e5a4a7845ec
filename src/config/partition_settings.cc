#include "config/partition_settings.h"

#include <algorithm>
#include <optional>
#include <string_view>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"
#include "config/node_policy_settings.h"
#include "config/scheduling_values.h"
#include "model/limits.h"

namespace drover {
namespace {

using PartitionRow = Setting<Partition>;
using Text = std::string_view;

Status SetName(Partition& partition, Text value, Remarks& /*remarks*/) {
  partition.name = value;
  return CheckName(value);
}

Status SetNodes(Partition& partition, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(partition.nodes, ExpandHostList(Trim(value)));
  partition.node_sets.clear();
  return {};
}

Status SetSubmitHosts(Partition& partition, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(partition.allow_submit_hosts,
                   ExpandHostList(EqualsIgnoreCase(value, "ALL") ? "" : value));
  return {};
}

Status SetAlternate(Partition& partition, Text value, Remarks& /*remarks*/) {
  partition.alternate = EqualsIgnoreCase(value, "NONE") ? "" : value;
  return {};
}

template <std::vector<std::string> Partition::* member>
Status SetList(Partition& partition, Text value, Remarks& /*remarks*/) {
  partition.*member = SplitList(EqualsIgnoreCase(value, "ALL") ? "" : value);
  return {};
}

template <std::vector<std::string> Partition::* member>
Status SetDenyList(Partition& partition, Text value, Remarks& /*remarks*/) {
  partition.*member = SplitList(value);
  return {};
}

template <bool Partition::* member>
Status SetSwitch(Partition& partition, Text value, Remarks& /*remarks*/) {
  return SetFlag(partition.*member, value);
}

template <std::optional<uint32_t> Partition::* member>
Status SetMaximum(Partition& partition, Text value, Remarks& /*remarks*/) {
  uint32_t count = 0;
  if (!IsUnlimited(value)) RETURN_IF_ERROR(SetNumber(count, value));
  partition.*member = IsUnlimited(value) ? std::nullopt : std::optional(count);
  return {};
}

// `other` is the setting that this one excludes.
template <uint64_t MemoryPolicy::* member, uint64_t MemoryPolicy::* other>
Status SetMemory(Partition& partition, Text value, Remarks& /*remarks*/) {
  for (MemoryPolicy* policy : {&partition.own_memory, &partition.memory}) {
    RETURN_IF_ERROR(SetMebibytesInsteadOf(policy->*member, policy->*other, value));
  }
  return {};
}

Status SetMemoryPerGpu(Partition& partition, Text value, Remarks& /*remarks*/) {
  RETURN_IF_ERROR(SetMebibytes(partition.own_memory.default_per_gpu_mib, value));
  partition.memory.default_per_gpu_mib = partition.own_memory.default_per_gpu_mib;
  return {};
}

Status SetCpusPerGpu(Partition& partition, Text value, Remarks& /*remarks*/) {
  RETURN_IF_ERROR(SetNumber(partition.own_cpus_per_gpu, value, 0, kMaxTasks));
  partition.default_cpus_per_gpu = partition.own_cpus_per_gpu;
  return {};
}

Result<Duration> ParseLimit(Text value) {
  const Result<Duration> limit = ParseTimeLimit(value);
  if (limit.ok()) return *limit;
  return Fail("{} is not a time; use minutes, H:M:S, D-H:M:S or UNLIMITED", Quoted(value));
}

Status SetMaxTime(Partition& partition, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(partition.max_time, ParseLimit(value));
  return {};
}

Status SetDefaultTime(Partition& partition, Text value, Remarks& /*remarks*/) {
  if (EqualsIgnoreCase(value, "NONE")) {
    partition.default_time.reset();
    return {};
  }
  ASSIGN_OR_RETURN(partition.default_time, ParseLimit(value));
  return {};
}

Status SetOverTime(Partition& partition, Text value, Remarks& /*remarks*/) {
  if (EqualsIgnoreCase(value, "NONE")) {
    partition.own_over_time_limit.reset();
    return {};
  }
  RETURN_IF_ERROR(SetMinutes(partition.over_time_limit, value));
  partition.own_over_time_limit = partition.over_time_limit;
  return {};
}

Status SetOverSubscribe(Partition& partition, Text value, Remarks& /*remarks*/) {
  constexpr uint32_t kUsualJobsPerCpu = 4;
  const size_t colon = value.find(':');
  const std::string mode = ToUpper(value.substr(0, colon));
  RETURN_IF_ERROR(ParseChoice(mode, "NO,EXCLUSIVE,YES,FORCE"));
  partition.exclusive = mode == "EXCLUSIVE";
  partition.forces_oversubscription = mode == "FORCE";
  const bool shares = mode == "YES" || mode == "FORCE";
  partition.jobs_per_cpu = shares ? kUsualJobsPerCpu : 1;
  if (colon == Text::npos) return {};
  if (!shares) return Fail("{} takes no count; only YES and FORCE do", mode);
  return SetNumber(partition.jobs_per_cpu, value.substr(colon + 1), 1, INT16_MAX);
}

Status SetOwnPreemptMode(Partition& partition, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(partition.preempt_mode, ParsePreemptMode(value));
  if (value.empty() || EqualsIgnoreCase(value, "CLUSTER")) partition.preempt_mode.reset();
  return {};
}

Status SetQos(Partition& partition, Text value, Remarks& /*remarks*/) {
  partition.qos = ListHas("N/A,NONE", value) ? "" : ToLower(value);
  return {};
}

Status SetBillingWeights(Partition& partition, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(partition.billing_weights, ParseTresWeights(value));
  partition.billing_text = value;
  return {};
}

Status SetCpuUnit(Partition& partition, Text value, Remarks& /*remarks*/) {
  partition.cpu_unit.reset();
  if (value.empty() || EqualsIgnoreCase(value, "NONE")) return {};
  RETURN_IF_ERROR(ParseChoice(value, "CR_Core,CR_Core_Memory,CR_Socket,CR_Socket_Memory"));
  partition.cpu_unit = StartsWithIgnoreCase(value, "CR_Core") ? CpuUnit::kCore : CpuUnit::kSocket;
  return {};
}

Status SetTier(Partition& partition, Text value, Remarks& /*remarks*/) {
  return SetNumber(partition.priority_tier, value, 0, UINT16_MAX);
}

Status SetJobFactor(Partition& partition, Text value, Remarks& /*remarks*/) {
  return SetNumber(partition.priority_job_factor, value, 0, UINT16_MAX);
}

Status SetBothPriorities(Partition& partition, Text value, Remarks& remarks) {
  RETURN_IF_ERROR(SetTier(partition, value, remarks));
  return SetJobFactor(partition, value, remarks);
}

Status SetState(Partition& partition, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(const size_t place, ParseChoice(value, "UP,DOWN,DRAIN,INACTIVE"));
  partition.state = static_cast<PartitionState>(place);
  return {};
}

Status SetDefaultGpus(Partition& partition, Text value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(const size_t place, ParseChoice(value, "NONE,ALL"));
  partition.gpus_by_default = place == 1;
  return {};
}

using M = MemoryPolicy;

constexpr PartitionRow kPartitionSettings[] = {
    PartitionRow::Honoured("PartitionName", SetName),
    PartitionRow::Honoured("AllocNodes", SetSubmitHosts),
    PartitionRow::Honoured("AllowAccounts", SetList<&Partition::allow_accounts>),
    PartitionRow::Honoured("AllowGroups", SetList<&Partition::allow_groups>),
    PartitionRow::Honoured("AllowQos", SetList<&Partition::allow_qos>),
    PartitionRow::Honoured("Alternate", SetAlternate),
    PartitionRow::NotYet("CpuBind"),
    PartitionRow::Honoured("Default", SetSwitch<&Partition::is_default>),
    PartitionRow::Honoured("DefaultTime", SetDefaultTime),
    PartitionRow::Honoured("DefCpuPerGPU", SetCpusPerGpu),
    PartitionRow::Honoured("DefMemPerCPU",
                           SetMemory<&M::default_per_cpu_mib, &M::default_per_node_mib>),
    PartitionRow::Honoured("DefMemPerGPU", SetMemoryPerGpu),
    PartitionRow::Honoured("DefMemPerNode",
                           SetMemory<&M::default_per_node_mib, &M::default_per_cpu_mib>),
    PartitionRow::Honoured("DenyAccounts", SetDenyList<&Partition::deny_accounts>),
    PartitionRow::Honoured("DenyQos", SetDenyList<&Partition::deny_qos>),
    PartitionRow::Honoured("DisableRootJobs", SetSwitch<&Partition::disable_root_jobs>),
    PartitionRow::Honoured(
        "DroverDefaultGpus", SetDefaultGpus,
        "Drover's own. With ALL, a job that says nothing of GPUs gets its nodes'"),
    PartitionRow::NotYet("ExclusiveTopo"),
    PartitionRow::Honoured("ExclusiveUser", SetSwitch<&Partition::exclusive_user>),
    PartitionRow::Honoured(
        "GraceTime", [](Partition& p, Text v, Remarks&) { return SetSeconds(p.grace_time, v); }),
    PartitionRow::Honoured("Hidden", SetSwitch<&Partition::hidden>),
    PartitionRow::Honoured("LLN", SetSwitch<&Partition::least_loaded_first>),
    PartitionRow::Honoured("MaxCPUsPerNode", SetMaximum<&Partition::max_cpus_per_node>),
    PartitionRow::NotYet("MaxCPUsPerSocket").MetBy("UNLIMITED,INFINITE"),
    PartitionRow::Honoured("MaxMemPerCPU", SetMemory<&M::max_per_cpu_mib, &M::max_per_node_mib>),
    PartitionRow::Honoured("MaxMemPerNode", SetMemory<&M::max_per_node_mib, &M::max_per_cpu_mib>),
    PartitionRow::Honoured("MaxNodes", SetMaximum<&Partition::max_nodes>),
    PartitionRow::Honoured("MaxTime", SetMaxTime),
    PartitionRow::Honoured(
        "MinNodes", [](Partition& p, Text v, Remarks&) { return SetNumber(p.min_nodes, v); }),
    PartitionRow::Honoured("Nodes", SetNodes),
    PartitionRow::Honoured("OverSubscribe", SetOverSubscribe).Formerly("Shared"),
    PartitionRow::Honoured("OverTimeLimit", SetOverTime),
    PartitionRow::Honoured("PowerDownOnIdle", SetSwitch<&Partition::power_down_on_idle>),
    PartitionRow::Honoured("PreemptMode", SetOwnPreemptMode),
    PartitionRow::Honoured("Priority", SetBothPriorities,
                           "Sets both PriorityJobFactor and PriorityTier"),
    PartitionRow::Honoured("PriorityJobFactor", SetJobFactor),
    PartitionRow::Honoured("PriorityTier", SetTier),
    PartitionRow::Honoured("QOS", SetQos),
    PartitionRow::Honoured("ReqResv", SetSwitch<&Partition::requires_reservation>),
    PartitionRow::Honoured(
        "ResumeTimeout",
        [](Partition& p, Text v, Remarks&) { return SetSeconds(p.resume_timeout.emplace(), v); }),
    PartitionRow::Honoured("RootOnly", SetSwitch<&Partition::root_only>),
    PartitionRow::Honoured("SelectTypeParameters", SetCpuUnit,
                           "Whether memory is counted is as for the cluster"),
    PartitionRow::Honoured("State", SetState),
    PartitionRow::Honoured(
        "SuspendTime",
        [](Partition& p, Text v, Remarks&) { return SetIdleSeconds(p.suspend_time.emplace(), v); }),
    PartitionRow::Honoured(
        "SuspendTimeout",
        [](Partition& p, Text v, Remarks&) { return SetSeconds(p.suspend_timeout.emplace(), v); }),
    PartitionRow::NotYet("Topology"),
    PartitionRow::Honoured("TRESBillingWeights", SetBillingWeights),
};

}  // namespace

std::span<const Setting<Partition>> PartitionSettings() { return kPartitionSettings; }

}  // namespace drover
