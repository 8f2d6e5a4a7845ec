#include "agent/isolation.h"

#include <sys/stat.h>
#include <unistd.h>

#include <cctype>

#include "agent/cgroup_trees.h"
#include "agent/private_folder_upkeep.h"
#include "agent/processors.h"
#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "config/cgroup_conf.h"
#include "daemon/layout.h"
#include "step/enclosure.h"

namespace drover {
namespace {

// It fits the name of a systemd unit.
constexpr size_t kMaxNodeNameBytes = 100;

// Clusters that share a host may use the same node names, but not the same folders.
std::string CgroupName(const ClusterConfig& config, const NodeConfig& node) {
  struct stat folder = {};
  if (stat(ExpandNodePath(config.agent_files.folder, node).c_str(), &folder) != 0) {
    stat(ParentFolder(config.path).c_str(), &folder);
  }
  std::string name = "drover-";
  for (const unsigned char byte : node.name.substr(0, kMaxNodeNameBytes)) {
    const bool plain = std::isalnum(byte) != 0 || byte == '-' || byte == '_' || byte == '.';
    name += plain ? std::string(1, static_cast<char>(byte)) : fmt::format("{:02x}", byte);
  }
  return fmt::format("{}-{:x}.{:x}", name, folder.st_dev, folder.st_ino);
}

std::string NameConstraints(const CgroupConfig& config) {
  std::vector<std::string> names;
  if (config.constrain_cores) names.emplace_back("ConstrainCores");
  if (config.constrain_memory) names.emplace_back("ConstrainRAMSpace");
  if (config.constrain_swap) names.emplace_back("ConstrainSwapSpace");
  if (config.constrain_devices) names.emplace_back("ConstrainDevices");
  return Join(names, ", ");
}

// Builds what a job would get, apart from the jobs that an earlier agent may have left running.
Status Rehearse(Isolation isolation, const NodeConfig& node) {
  for (CgroupTree& tree : isolation.trees) tree.folder += ".trial";
  FenceBounds bounds{.memory = LimitFor(isolation, 0, node.hardware.memory_mib)};
  for (const Processor& processor : isolation.processors) {
    bounds.kernel_cpus.Insert(processor.number);
  }
  Enclosure enclosure(isolation, RunKey());
  Status built = enclosure.Build(bounds, bounds);
  if (built.ok()) built = enclosure.Deny({{.major_number = 195}});
  enclosure.Remove();
  return built;
}

Status PrepareCgroups(const CgroupConfig& cgroups, const ClusterConfig& config,
                      const NodeConfig& node, HeldScope& scope, Isolation& isolation) {
  if (cgroups.plugin == CgroupConfig::Plugin::kDisabled) return Fail("CgroupPlugin is disabled");
  if (geteuid() != 0) return Fail("the agent does not run as root");
  RETURN_IF_ERROR(PlantTrees(cgroups, CgroupName(config, node), scope, isolation));
  RETURN_IF_ERROR(Rehearse(isolation, node));
  for (const CgroupTree& tree : isolation.trees) {
    LogInfo("jobs get cgroups (v{}) in {}", tree.unified ? 2 : 1, tree.folder);
    if (cgroups.memory.swappiness && tree.memory && tree.unified) {
      LogWarning("MemorySwappiness is not in effect: cgroup v2 has no such setting");
    }
  }
  return {};
}

}  // namespace

Result<Isolation> PrepareIsolation(const ClusterConfig& config, const NodeConfig& node,
                                   HeldScope& scope) {
  ASSIGN_OR_RETURN(const CgroupConfig cgroups, LoadCgroupConfig(config.path));
  for (const std::string& note : cgroups.notes) LogWarning("{}", note);
  if (cgroups.memory.swappiness && !cgroups.constrain_swap) {
    LogWarning("MemorySwappiness is not in effect without ConstrainSwapSpace=yes");
  }
  Isolation isolation{.bind_tasks = config.task_affinity || cgroups.task_affinity,
                      .constrain_cores = cgroups.constrain_cores,
                      .constrain_memory = cgroups.constrain_memory,
                      .constrain_swap = cgroups.constrain_swap,
                      .constrain_devices = cgroups.constrain_devices,
                      .memory = cgroups.memory};
  ASSIGN_OR_RETURN(isolation.private_folders, PreparePrivateFolders(config, node));
  if (isolation.bind_tasks || isolation.constrain_cores) {
    Result<std::vector<Processor>> processors = LoadProcessors(config.socket_unit);
    if (!processors.ok()) {
      return Fail("{} cannot be enforced: {}",
                  isolation.constrain_cores ? "ConstrainCores" : "task/affinity",
                  processors.error().message);
    }
    isolation.processors = *std::move(processors);
  }
  const std::string constraints = NameConstraints(cgroups);
  // RunInJob means nothing without cgroups, so it asks for them too.
  if (constraints.empty() && !config.task_cgroup && !config.proctrack_cgroup &&
      !config.node_settings.hooks.run_in_job)
    return isolation;
  if (const Status prepared = PrepareCgroups(cgroups, config, node, scope, isolation);
      !prepared.ok()) {
    if (!constraints.empty()) {
      return Fail("{} cannot be enforced: {}", constraints, prepared.error().message);
    }
    LogWarning("jobs' processes are tracked by descent, not by cgroup: {}",
               prepared.error().message);
    if (config.node_settings.hooks.run_in_job) LogWarning("so PrologFlags=RunInJob has no effect");
    isolation.trees.clear();
  }
  // Slurm would run them unfenced, which whoever wrote cgroup.conf can't have meant.
  if (!constraints.empty() && !config.task_cgroup) {
    LogWarning("enforcing cgroup.conf's {}, though TaskPlugin lacks task/cgroup", constraints);
  }
  return isolation;
}

}  // namespace drover
