#include "pod/node_setup.h"

#include <glob.h>

#include <algorithm>
#include <cstdlib>

#include "agent/hardware.h"
#include "base/files.h"
#include "base/text.h"
#include "gpu/survey.h"

namespace drover {
namespace {

// NVIDIA's plugin names them by mounts in this folder, or else in the variable.
std::vector<std::string> GivenGpuNames() {
  glob_t found = {};
  glob("/var/run/nvidia-container-devices/*", 0, nullptr, &found);
  std::vector<std::string> names;
  names.reserve(found.gl_pathc);
  for (size_t i = 0; i < found.gl_pathc; ++i) names.push_back(BaseName(found.gl_pathv[i]));
  globfree(&found);
  const char* listed = std::getenv("NVIDIA_VISIBLE_DEVICES");
  return names.empty() && listed != nullptr ? SplitList(listed) : names;
}

std::vector<FoundGpu> OwnGpus(const PodSight& sight) {
  std::vector<FoundGpu> own;
  for (size_t index = 0; index < sight.gpus.size(); ++index) {
    const FoundGpu& gpu = sight.gpus[index];
    if (!gpu.files.empty() &&
        (IsListed(sight.given_gpus, gpu.uuid) || IsListed(sight.given_gpus, std::to_string(index))))
      own.push_back(gpu);
  }
  return own;
}

// Returns how many the node has.
Result<size_t> ChooseGpus(const PodGrant& grant, const PodSight& sight, NodeSetup& setup) {
  const size_t count = grant.gpus.value_or(grant.privileged ? 0 : sight.gpus.size());
  if (sight.gpus.size() <= count) return count;
  if (count == 0) {
    for (const FoundGpu& gpu : sight.gpus) {
      if (grant.privileged && !gpu.files.empty() && !IsListed(setup.hidden_files, gpu.files[0]))
        setup.hidden_files.push_back(gpu.files[0]);
    }
    return count;
  }
  const std::vector<FoundGpu> own = OwnGpus(sight);
  if (own.size() != count) {
    return Fail(
        "this pod sees {} GPUs and was given {}, but NVIDIA_VISIBLE_DEVICES names {} of them; set "
        "the device plugin's list strategy to envvar or volume-mounts",
        sight.gpus.size(), count, own.size());
  }
  for (const FoundGpu& gpu : own) {
    setup.gres_conf += fmt::format(
        "Name=gpu {}={}\n", gpu.files.size() == 1 ? "File" : "MultipleFiles", Join(gpu.files, ","));
  }
  return count;
}

}  // namespace

PodSight LookAroundPod() { return {FindHardware("/tmp").cpus, FindGpus(), GivenGpuNames()}; }

Result<NodeSetup> PlanNodeSetup(const PodGrant& grant, const PodSight& sight) {
  NodeSetup setup;
  ASSIGN_OR_RETURN(const size_t gpus, ChooseGpus(grant, sight, setup));
  // A quota is a share of all the CPUs. Only a pod that has its CPUs to itself has a topology, and
  // if any other held jobs to cores, all pods of a host would choose the same ones.
  const bool has_own_cpus = grant.cpus.value_or(sight.cpus) == sight.cpus;
  std::vector<std::string> settings;
  if (!has_own_cpus)
    settings.push_back(fmt::format("Sockets=1 CoresPerSocket={} ThreadsPerCore=1", *grant.cpus));
  if (grant.memory_mib) settings.push_back(fmt::format("RealMemory={}", *grant.memory_mib));
  // Without any Gres=, the agent would take all that it sees.
  if (gpus != 0 || !sight.gpus.empty())
    settings.push_back("Gres=" + FormatGresList({{std::string(kGpu), grant.gpu_type, gpus}}));
  if (!grant.features.empty()) settings.push_back("Features=" + grant.features);
  if (!grant.address.empty()) settings.push_back("NodeAddr=" + grant.address);
  setup.settings = Join(settings, " ");
  if (grant.privileged) {
    setup.cgroup_conf =
        fmt::format("ConstrainCores={}\nConstrainRAMSpace=yes\nConstrainDevices=yes\n",
                    has_own_cpus ? "yes" : "no");
  }
  return setup;
}

}  // namespace drover
