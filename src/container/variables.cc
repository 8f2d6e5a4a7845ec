#include "container/variables.h"

#include <algorithm>

#include "base/text.h"
#include "container/inside_paths.h"

namespace drover {
namespace {

constexpr const char* kUsualPath = "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin";

bool DescribesJob(std::string_view name) {
  return name.starts_with("SLURM") || name == "CUDA_VISIBLE_DEVICES" ||
         name == "CUDA_DEVICE_ORDER" || name == "ROCR_VISIBLE_DEVICES" ||
         name == "ZE_AFFINITY_MASK" || name == "GPU_DEVICE_ORDINAL";
}

void Append(std::string& list, std::string_view folder) {
  if (std::ranges::count(Split(list, ':'), folder) != 0) return;
  list.append(list.empty() ? "" : ":").append(folder);
}

}  // namespace

Environment MergeVariables(Environment job, const std::vector<std::string>& image,
                           const std::vector<std::string>& kept) {
  const auto stays = [&](const std::string& name) {
    return job.contains(name) && (DescribesJob(name) || std::ranges::count(kept, name) != 0);
  };
  for (const char* name : {"LANG", "LANGUAGE", "LC_ALL"}) {
    if (!stays(name)) job.erase(name);
  }
  Environment own = ParseEnvironment(image);
  own.try_emplace("PATH", kUsualPath);
  for (auto& [name, value] : own) {
    if (!stays(name)) job[name] = std::move(value);
  }
  return job;
}

void AddOwnPaths(bool has_driver, Environment& environment) {
  environment["SLURM_CONF"] = environment["DROVER_CONF"] = kConfigInside;
  Append(environment["PATH"], kCommandsInside);
  if (has_driver) Append(environment["LD_LIBRARY_PATH"], kDriverInside);
}

}  // namespace drover
