#include "config/slurm_conf.h"

#include <unistd.h>

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "base/version.h"
#include "config/auth_settings.h"
#include "config/client_config.h"
#include "config/cluster_settings.h"
#include "config/conf_lines.h"
#include "config/container_conf.h"
#include "config/hook_settings.h"
#include "config/job_container_conf.h"
#include "config/node_lines.h"
#include "config/node_policy_settings.h"
#include "config/partition_settings.h"
#include "config/topology_conf.h"

namespace drover {
namespace {

using ClusterSetting = Setting<ClusterDraft>;
using StatedSettings = std::map<const ClusterSetting*, std::vector<const ConfItem*>>;

constexpr size_t kMaxPartitions = 10'000;
constexpr std::string_view kRecordKeys = "NodeName,PartitionName,NodeSet,DownNodes";
// Slurm reads these, from the folder of slurm.conf, without being told to.
constexpr std::string_view kUnreadFiles[] = {"acct_gather.conf", "helpers.conf", "mpi.conf",
                                             "oci.conf", "topology.yaml"};

// People put a record after other settings on one line, and Slurm reads it from there on.
void SplitOffRecords(std::vector<ConfLine>& lines, ConfLine& cluster_items) {
  for (ConfLine& line : lines) {
    const auto record = std::find_if(line.begin(), line.end(), [](const ConfItem& item) {
      return ListHas(kRecordKeys, item.key);
    });
    cluster_items.insert(cluster_items.end(), line.begin(), record);
    line.erase(line.begin(), record);
  }
  std::erase_if(lines, [](const ConfLine& line) { return line.empty(); });
}

StatedSettings FindStated(const ConfLine& items, Findings& findings) {
  StatedSettings stated;
  for (const ConfItem& item : items) {
    const ClusterSetting* setting = FindSetting(ClusterSettings(), item.key);
    if (setting == nullptr) {
      findings.AddError(item.where, DescribeUnknownSetting(SettingScope::kCluster, item.key));
      continue;
    }
    if (item.value.empty()) continue;
    std::vector<const ConfItem*>& earlier = stated[setting];
    if (std::ranges::count(earlier, item.value, &ConfItem::value) != 0) continue;
    if (earlier.empty() || ListHas(kRepeatableSettings, setting->spec.name) ||
        setting->spec.name == "SlurmctldHost") {
      earlier.push_back(&item);
      continue;
    }
    findings.AddNote(item.where, fmt::format("{} replaces the value given at {}", item.key,
                                             earlier.back()->where));
    earlier = {&item};
  }
  for (const std::string_view part : {"Host", "Port", "Type"}) {
    const auto named = [&](std::string_view prefix) {
      return FindSetting(ClusterSettings(), fmt::format("{}{}", prefix, part));
    };
    if (const auto fallback = stated.find(named("DefaultStorage")); fallback != stated.end())
      stated.try_emplace(named("AccountingStorage"), fallback->second);
  }
  return stated;
}

void ApplyClusterSettings(const ConfLine& items, ClusterDraft& draft, Findings& findings) {
  const StatedSettings stated = FindStated(items, findings);
  for (const ClusterSetting& setting : ClusterSettings()) {
    const auto entry = stated.find(&setting);
    draft.value_is_stated = entry != stated.end();
    Remarks remarks;
    if (draft.value_is_stated) {
      for (const ConfItem* item : entry->second) {
        const Result<std::string> spelled = SpellValue(setting.form, item->value);
        draft.shown_value = spelled.ok() ? *spelled : item->value;
        const Status status = ApplySetting(setting, item->value, draft, remarks);
        RecordOutcome(*item, setting.spec.name, status, remarks, findings);
      }
    } else {
      draft.shown_value = setting.default_value;
      if (setting.apply != nullptr && !setting.default_value.empty()) {
        CHECK(setting.apply(draft, setting.default_value, remarks).ok());
      }
      if (ListHas("ClusterName,SlurmctldHost", setting.spec.name)) {
        findings.AddError(draft.config.path,
                          fmt::format("{0} is not set; add a line {0}=NAME", setting.spec.name));
      }
    }
    if (!setting.shown) continue;
    std::string value = draft.shown_value.empty() ? "(null)" : Printable(draft.shown_value);
    if (!setting.unit.empty() && !IsUnlimited(value)) value += fmt::format(" {}", setting.unit);
    draft.config.shown.push_back({std::string(setting.spec.name), std::move(value)});
  }
}

void ShowControllers(const std::vector<ControllerHost>& hosts, std::vector<ShownSetting>& shown) {
  auto place = shown.erase(std::ranges::find(shown, "SlurmctldHost", &ShownSetting::name));
  for (size_t i = 0; i < hosts.size(); ++i) {
    const auto& [name, address] = hosts[i];
    place =
        1 + shown.insert(
                place, {fmt::format("SlurmctldHost[{}]", i),
                        address == name ? name : fmt::format("{}({})", name, Printable(address))});
  }
}

// The few lines of `scontrol show config` that are not simply a setting and its value.
void FinishShown(ClusterDraft& draft) {
  std::vector<ShownSetting>& shown = draft.config.shown;
  const auto line = [&](std::string_view name) {
    return std::find_if(shown.begin(), shown.end(),
                        [&](const ShownSetting& setting) { return setting.name == name; });
  };
  const MemoryPolicy& memory = draft.memory;
  const auto show_memory = [&](const std::string& prefix, uint64_t per_cpu, uint64_t per_node) {
    const std::string kept = prefix + (per_cpu != 0 ? "CPU" : "Node");
    shown.erase(line(prefix + (per_cpu != 0 ? "Node" : "CPU")));
    const uint64_t mib = std::max(per_cpu, per_node);
    line(kept)->value = mib == 0 ? "UNLIMITED" : std::to_string(mib);
  };
  show_memory("DefMemPer", memory.default_per_cpu_mib, memory.default_per_node_mib);
  show_memory("MaxMemPer", memory.max_per_cpu_mib, memory.max_per_node_mib);

  std::vector<std::string> job_defaults;
  if (draft.default_cpus_per_gpu != 0) {
    job_defaults.push_back(fmt::format("DefCpuPerGPU={}", draft.default_cpus_per_gpu));
  }
  if (memory.default_per_gpu_mib != 0) {
    job_defaults.push_back(fmt::format("DefMemPerGPU={}", memory.default_per_gpu_mib));
  }
  shown.insert(line("JobFileAppend"),
               {"JobDefaults", job_defaults.empty() ? "(null)" : Join(job_defaults, ",")});
  shown.insert(line("SrunEpilog"), {"SLURM_CONF", Printable(draft.config.path)});
  shown.insert(line("SrunEpilog"), {"SLURM_VERSION", std::string(kSlurmVersion)});
  line("AuthType")->value =
      draft.config.auth.type == AuthConfig::Type::kMunge ? "auth/munge" : "auth/slurm";
  ShowControllers(draft.config.failover.hosts, shown);
  if (std::string& count = line("MaxNodeCount")->value; count == "(null)") {
    count = std::to_string(draft.config.nodes.size());
  }
  if (std::string& flags = line("PriorityFlags")->value; flags == "(null)") flags.clear();
  if (line("PropagateResourceLimitsExcept")->value != "(null)") {
    line("PropagateResourceLimits")->value = "(null)";
  }
}

// Beside SUSPEND, GANG also has Slurm's jobs take turns on the CPUs that they share.
void NoteSharedCpus(const ClusterConfig& config, Findings& findings) {
  const auto mode = std::ranges::find(config.shown, "PreemptMode", &ShownSetting::name);
  if (!ListHas(mode->value, "GANG") || !ListHas(mode->value, "SUSPEND")) return;
  for (const Partition& partition : config.partitions) {
    if (partition.jobs_per_cpu == 1) continue;
    findings.AddNote(config.path,
                     fmt::format("PreemptMode=GANG is not yet in effect: jobs that share CPUs in "
                                 "partition {} run at the same time, and take no turns",
                                 partition.name));
  }
}

std::vector<Partition> ReadPartitions(const std::vector<const ConfLine*>& lines,
                                      ClusterDraft& draft, NodeLines& nodes, Findings& findings) {
  Partition defaults;
  defaults.memory = draft.memory;
  defaults.default_cpus_per_gpu = draft.default_cpus_per_gpu;
  defaults.over_time_limit = draft.over_time_limit;
  defaults.disable_root_jobs = draft.disable_root_jobs;
  defaults.least_loaded_first = draft.least_loaded_first;
  draft.node_policy.partition_defaults = defaults;

  std::vector<Partition> partitions;
  std::map<std::string, std::string> defined_at;
  for (const ConfLine* line : lines) {
    const ConfItem& first = line->front();
    if (partitions.size() == kMaxPartitions) {
      findings.AddError(first.where,
                        fmt::format("more than {} partitions; merge some", kMaxPartitions));
      break;
    }
    Partition partition = defaults;
    ApplyItems(PartitionSettings(), SettingScope::kPartition, *line, partition, findings);
    if (EqualsIgnoreCase(first.value, "DEFAULT")) {
      defaults = std::move(partition);
      continue;
    }
    const auto fail = [&](const std::string& message) {
      findings.AddError(first.where, fmt::format("partition {}: {}", Quoted(first.value), message));
    };
    if (const auto [entry, is_new] = defined_at.try_emplace(first.value, first.where); !is_new) {
      fail(fmt::format("it is also defined at {}; keep one definition", entry->second));
    }
    partition.node_sets = nodes.SetsAmong(partition.nodes);
    Result<std::vector<std::string>> members = nodes.Resolve(partition.nodes);
    if (!members.ok()) fail(members.error().message);
    partition.nodes = members.ok() ? *std::move(members) : std::vector<std::string>();
    if (partition.max_nodes && partition.min_nodes > *partition.max_nodes) {
      fail("MinNodes is above MaxNodes; lower it");
    }
    if (partition.default_time > partition.max_time) {
      findings.AddNote(first.where, "DefaultTime is above MaxTime, and is read as MaxTime");
      partition.default_time = partition.max_time;
    }
    for (Partition& earlier : partitions) {
      if (!partition.is_default || !std::exchange(earlier.is_default, false)) continue;
      findings.AddNote(first.where, fmt::format("{} replaces {} as the default partition",
                                                partition.name, earlier.name));
    }
    partitions.push_back(std::move(partition));
  }
  for (const Partition& partition : partitions) {
    if (partition.alternate.empty() || defined_at.contains(partition.alternate)) continue;
    findings.AddError(defined_at[partition.name],
                      fmt::format("Alternate: there is no partition {}; define it, or name another",
                                  Quoted(partition.alternate)));
  }
  return partitions;
}

void AddMissingGresTypes(ClusterConfig& config, Findings& findings) {
  std::set<std::string> known(config.gres_types.begin(), config.gres_types.end());
  for (const NodeConfig& node : config.nodes) {
    for (const Gres& gres : node.gres) {
      if (!known.insert(gres.name).second) continue;
      config.gres_types.push_back(gres.name);
      findings.AddNote(config.path, fmt::format("{} is added to GresTypes, since node {} has it",
                                                gres.name, node.name));
    }
  }
}

// Requires the form that TopologyPlugin names in `config.topology`.
void ReadTopology(ClusterConfig& config, Findings& findings) {
  const std::string path = JoinPath(ParentFolder(config.path), "topology.conf");
  const Topology::Form form = std::exchange(config.topology.form, Topology::Form::kFlat);
  if (form == Topology::Form::kFlat) {
    if (access(path.c_str(), F_OK) != 0) return;
    return findings.AddNote(path,
                            "it is used only with TopologyPlugin=topology/tree or topology/block");
  }
  const Result<std::string> text = ReadFile(path, kMaxConfigBytes);
  if (text.ok()) {
    config.topology = ParseTopology(*text, path, form, config.nodes, findings);
  } else if (text.error().code == ErrorCode::kNotFound) {
    findings.AddNote(path, "there is no such file, so the network is flat");
  } else {
    findings.AddError(path, text.error().message);
  }
}

}  // namespace

void NoteUnreadFiles(const std::string& path, Findings& findings) {
  for (const std::string_view name : kUnreadFiles) {
    const std::string beside = JoinPath(ParentFolder(path), name);
    if (access(beside.c_str(), F_OK) == 0)
      findings.AddNote(beside, "not in effect: it is not read");
  }
}

Result<ClusterConfig> LoadClusterConfig(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string absolute, AbsolutePath(path));
  ASSIGN_OR_RETURN(const std::string text, ReadFile(absolute, kMaxConfigBytes));
  Findings findings;
  NoteUnreadFiles(absolute, findings);
  ClusterConfig config = ReadClusterConfig(text, absolute, findings);
  RETURN_IF_ERROR(findings.ToStatus());
  return config;
}

Result<ClusterConfig> ParseClusterConfig(std::string_view text, const std::string& path) {
  Findings findings;
  ClusterConfig config = ReadClusterConfig(text, path, findings);
  RETURN_IF_ERROR(findings.ToStatus());
  return config;
}

ClusterConfig ReadClusterConfig(std::string_view text, const std::string& path,
                                Findings& findings) {
  std::vector<ConfLine> records = ReadConfLines(text, path, LinesWanted::kAll, findings);
  ConfLine cluster_items;
  SplitOffRecords(records, cluster_items);
  const auto records_of = [&](std::string_view key) {
    std::vector<const ConfLine*> lines;
    for (const ConfLine& line : records) {
      if (EqualsIgnoreCase(line.front().key, key)) lines.push_back(&line);
    }
    return lines;
  };

  ClusterDraft draft;
  ClusterConfig& config = draft.config;
  config.path = path;
  ApplyClusterSettings(cluster_items, draft, findings);
  SettleControllers(draft.controllers, config);
  SettleAuth(config.auth, path, config.slurm_user);
  NodeLines nodes(draft.agent_port, findings);
  for (const ConfLine* line : records_of("NodeName")) nodes.AddNodes(*line);
  for (const ConfLine* line : records_of("NodeSet")) nodes.AddNodeSet(*line);
  for (const ConfLine* line : records_of("DownNodes")) nodes.AddDownNodes(*line);
  config.partitions = ReadPartitions(records_of("PartitionName"), draft, nodes, findings);
  NoteSharedCpus(config, findings);
  config.nodes = nodes.TakeNodes();
  draft.node_policy.node_sets = nodes.TakeSets();
  FinishNodePolicy(draft, findings);
  ReadTopology(config, findings);
  LoadContainerSettings(draft.plug_stack, config, findings);

  SettleJobContainers(config, findings);
  AddMissingGresTypes(config, findings);
  FinishShown(draft);
  config.scheduling = Share(std::move(draft.scheduling));
  config.notes = findings.notes();
  return std::move(config);
}

Status SetPartitionValue(Partition& partition, std::string_view key, std::string_view value) {
  const Setting<Partition>* setting = FindSetting(PartitionSettings(), key);
  if (setting == nullptr) return Fail("{}", DescribeUnknownSetting(SettingScope::kPartition, key));
  Partition changed = partition;
  Remarks remarks;
  if (const Status status = ApplySetting(*setting, value, changed, remarks); !status.ok()) {
    return Fail("{}: {}", setting->spec.name, status.error().message);
  }
  if (!remarks.empty()) return Fail("{}", remarks.front());
  partition = std::move(changed);
  return {};
}

}  // namespace drover
