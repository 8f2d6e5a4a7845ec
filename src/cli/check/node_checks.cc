#include "cli/check/node_checks.h"

#include <algorithm>

#include "agent/cgroup_trees.h"
#include "agent/hardware.h"
#include "agent/processors.h"
#include "base/text.h"
#include "base/wording.h"
#include "config/gres_conf.h"
#include "core/nodes.h"
#include "daemon/layout.h"
#include "gpu/survey.h"

namespace drover {
namespace {

void CheckCgroups(const ClusterConfig& config, Findings& findings) {
  const Result<CgroupConfig> cgroups = LoadCgroupConfig(config.path);
  if (!cgroups.ok()) return;  // The check of the files has told.
  if (config.task_affinity || cgroups->task_affinity || cgroups->constrain_cores) {
    if (const auto processors = LoadProcessors(); !processors.ok()) {
      findings.AddError("cgroups", "tasks cannot be bound: " + processors.error().message);
    }
  }
  const bool constrains = cgroups->constrain_cores || cgroups->constrain_memory ||
                          cgroups->constrain_swap || cgroups->constrain_devices;
  if (!constrains && !config.task_cgroup && !config.proctrack_cgroup) {
    return findings.Add(ConfFinding::Kind::kGood, "cgroups",
                        "none are asked for, so jobs are not fenced");
  }
  const Result<int> version = cgroups->plugin == CgroupConfig::Plugin::kDisabled
                                  ? Fail("CgroupPlugin is disabled")
                                  : FindCgroupVersion(*cgroups);
  if (version.ok()) {
    findings.Add(ConfFinding::Kind::kGood, "cgroups",
                 fmt::format("version {} has what cgroup.conf asks for", *version));
  } else if (constrains) {
    findings.AddError("cgroups", "cgroup.conf cannot be enforced: " + version.error().message);
  } else {
    findings.AddNote("cgroups",
                     "processes would be tracked by descent: " + version.error().message);
  }
}

std::vector<Device> CheckGpus(const ClusterConfig& config, const NodeConfig& node,
                              Findings& findings) {
  const Result<GresConf> conf = LoadGresConf(config, node);
  if (!conf.ok()) return {};
  DeviceSurvey survey;
  survey.Discover({*conf, node.gres, NumberCores(node.hardware, config.socket_unit)},
                  /*forget_faults=*/false);
  std::vector<Device> devices = survey.Check();
  uint64_t well = 0;
  for (const Device& device : devices) {
    if (device.name == kUnlistedGpu) {
      findings.AddNote("GPUs", fmt::format("no job can use {}, which gres.conf leaves out",
                                           Join(device.files, ",")));
    } else if (!device.fault.empty()) {
      findings.AddError("GPUs", fmt::format("{} {}: {}", device.name, device.number, device.fault));
    } else if (device.name == kGpu) {
      ++well;
    }
  }
  uint64_t wanted = 0;
  for (const Gres& gres : node.gres) wanted += gres.name == kGpu ? gres.count : 0;
  const bool some = std::ranges::count(devices, kGpu, &Device::name) != 0;
  findings.Add(well == wanted          ? ConfFinding::Kind::kGood
               : some && well < wanted ? ConfFinding::Kind::kError
                                       : ConfFinding::Kind::kNote,
               "GPUs", fmt::format("{} found, and Gres= has {}", Counted(well, "GPU"), wanted));
  return devices;
}

// The controller's own code judges, as if the agent had dialled it.
void CheckHardware(ClusterConfig config, const NodeConfig& node, std::vector<Device> devices,
                   Findings& findings) {
  Register report{.node = node.name,
                  .info = DescribeHost(ExpandNodePath(config.node_settings.tmp_folder, node),
                                       config.socket_unit)};
  report.info.devices = std::move(devices);
  config.nodes = {node};
  config.nodes.front().initial_state = NodeConfig::InitialState::kUp;
  config.partitions.clear();
  config.topology = {};
  State state;
  state.directory = Share(InitialDirectory(config.node_settings.cluster_name));
  Cluster cluster(std::move(config), std::move(state), WallClockNow());
  const std::string warnings = RegisterNode(cluster, report);
  const NodeCondition condition = cluster.RecordOf(node.name).condition;
  if (condition.drain || condition.down) {
    return findings.AddError(
        "hardware", fmt::format("node {} would be drained: {}; `slurmd -C` prints a line that fits",
                                node.name, condition.reason));
  }
  for (const std::string& warning : Split(warnings, '\n')) findings.AddNote("hardware", warning);
  if (warnings.empty()) {
    findings.Add(ConfFinding::Kind::kGood, "hardware",
                 fmt::format("it will do for node {}", node.name));
  }
}

}  // namespace

void CheckNode(const ClusterConfig& config, const NodeConfig& node, Findings& findings) {
  CheckCgroups(config, findings);
  CheckHardware(config, node, CheckGpus(config, node, findings), findings);
}

}  // namespace drover
