#include "core/gres_admission.h"

#include <algorithm>

#include "base/text.h"
#include "core/cluster.h"
#include "model/gpu_parts.h"

namespace drover {
namespace {

Error Invalid(std::string_view why) {
  return Fail("Invalid generic resource (gres) specification: {}", why);
}

std::vector<Gres> AllAskedFor(const ResourceRequest& request) {
  std::vector<Gres> all = request.gres_per_node;
  for (const Gres* form : {&request.gpus_per_job, &request.gpus_per_task, &request.gpus_per_socket})
    all.push_back({std::string(kGpu), form->type, form->count});
  std::erase_if(all, [](const Gres& gres) { return gres.count == 0; });
  return all;
}

Status CheckNames(const ClusterConfig& config, const ResourceRequest& request) {
  const std::vector<Gres> all = AllAskedFor(request);
  for (const Gres& gres : all) {
    if (std::ranges::find(config.gres_types, gres.name) == config.gres_types.end())
      return Invalid(fmt::format("{} is not in GresTypes", Quoted(gres.name)));
    const bool is_part = IsPartOfGpu(gres.name);
    for (const Gres& other : all) {
      if (other.name == gres.name && other.type.empty() != gres.type.empty())
        return Fail("Invalid GRES specification (with and without type identification)");
      if (is_part && &other != &gres && IsGpuOrPart(other.name))
        return Invalid(fmt::format("{} can't be combined with {}", gres.name, other.name));
    }
    if (is_part && AsksForGpus(request))
      return Invalid(fmt::format("{} can't be combined with --ntasks-per-gpu", gres.name));
  }
  if (AsksForGpus(request) && std::ranges::find(config.gres_types, kGpu) == config.gres_types.end())
    return Invalid("gpu is not in GresTypes");
  return {};
}

Status CheckTotal(const ResourceRequest& request) {
  const uint64_t total = request.gpus_per_job.count;
  if (total == 0) return {};
  if (total < request.min_nodes)
    return Invalid(fmt::format("--gpus={} is less than the {} nodes", total, request.min_nodes));
  for (const Gres& gres : request.gres_per_node) {
    if (gres.name == kGpu && gres.count != 0 && total % gres.count != 0 &&
        EqualsIgnoreCase(gres.type, request.gpus_per_job.type))
      return Invalid("--gpus is not a multiple of the GPUs for each node");
  }
  if (request.gpus_per_task.count != 0 && total % request.gpus_per_task.count != 0)
    return Invalid("--gpus is not a multiple of --gpus-per-task");
  return {};
}

}  // namespace

bool AsksForGpus(const ResourceRequest& request) {
  return request.gpus_per_job.count != 0 || request.gpus_per_task.count != 0 ||
         request.gpus_per_socket.count != 0 || (request.tasks_per_gpu != 0 && request.tasks != 0) ||
         std::ranges::any_of(request.gres_per_node,
                             [](const Gres& gres) { return gres.name == kGpu && gres.count != 0; });
}

void ApplyDefaultGpus(const Cluster& cluster, JobRequest& request) {
  std::vector<Gres>& asked = request.resources.gres_per_node;
  const auto concerns_gpus = [](const Gres& gres) { return IsGpuOrPart(gres.name); };
  if (request.states_gpus || AsksForGpus(request.resources) ||
      std::ranges::any_of(asked, concerns_gpus))
    return;
  std::optional<uint64_t> fewest;
  for (const std::string& name : request.partitions) {
    const Partition& partition = *cluster.FindPartition(name);
    if (!partition.gpus_by_default) return;
    for (const std::string& node : partition.nodes) {
      uint64_t gpus = 0;
      for (const Gres& gres : cluster.FindNode(node)->gres)
        gpus += gres.name == kGpu ? gres.count : 0;
      fewest = std::min(gpus, fewest.value_or(gpus));
    }
  }
  if (fewest > 0) asked.push_back({.name = std::string(kGpu), .count = *fewest});
}

Status CheckGres(const ClusterConfig& config, const ResourceRequest& request) {
  RETURN_IF_ERROR(CheckNames(config, request));
  if (!AsksForGpus(request) && (request.memory_per_gpu_mib || request.tasks_per_gpu != 0))
    return Invalid("an amount for each GPU is given, but no GPU is asked for");
  if (request.gpus_per_socket.count != 0 && request.sockets_per_node == 0)
    return Invalid("--gpus-per-socket needs --sockets-per-node");
  if (request.tasks_per_gpu != 0 && request.tasks % request.tasks_per_gpu != 0)
    return Invalid("--ntasks is not a multiple of --ntasks-per-gpu");
  if (request.gpus_per_task.count != 0 && request.tasks == 0 && request.tasks_per_node == 0 &&
      request.min_nodes == 0 && request.gpus_per_job.count == 0)
    return Invalid("--gpus-per-task needs --ntasks, --nodes or --gpus");
  return CheckTotal(request);
}

}  // namespace drover
