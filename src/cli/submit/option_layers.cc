#include "cli/submit/option_layers.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>
#include <set>

#include "base/text.h"
#include "cli/common/help.h"
#include "cli/submit/option_values.h"
#include "model/limits.h"

namespace drover {
namespace {

// Two options that exclude each other.
struct Rivals {
  std::string_view one;
  std::string_view other;
  std::string_view complaint;
};

constexpr std::string_view kOneWayOfMemory =
    "--mem, --mem-per-cpu, and --mem-per-gpu are mutually exclusive.";

constexpr auto kRivals = std::to_array<Rivals>({
    {"mem", "mem-per-cpu", kOneWayOfMemory},
    {"mem", "mem-per-gpu", kOneWayOfMemory},
    {"mem-per-cpu", "mem-per-gpu", kOneWayOfMemory},
    {"cpus-per-task", "cpus-per-gpu", "--cpus-per-gpu is mutually exclusive with --cpus-per-task"},
    {"ntasks-per-gpu", "gpus-per-task",
     "--gpus-per-task is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU"},
    {"ntasks-per-gpu", "gpus-per-socket",
     "--gpus-per-socket is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU"},
    {"ntasks-per-gpu", "ntasks-per-node",
     "--ntasks-per-node is mutually exclusive with --ntasks-per-gpu and SLURM_NTASKS_PER_GPU"},
});

bool IsTyped(const ParsedArguments::Use& use) { return use.origin.starts_with('-'); }

}  // namespace

Result<OptionLayer> MergeLayers(const std::vector<OptionSpec>& specs,
                                std::vector<OptionLayer> layers) {
  std::map<std::string_view, size_t> highest;  // By the option's name: the layer that decides it.
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (const auto& use : layers[layer]) highest[ShownName(specs[use.option])] = layer;
  }
  std::set<std::string_view> beaten;
  for (const Rivals& rivals : kRivals) {
    const auto one = highest.find(rivals.one);
    const auto other = highest.find(rivals.other);
    if (one == highest.end() || other == highest.end() || one->second == other->second) continue;
    beaten.insert(one->second < other->second ? rivals.one : rivals.other);
  }
  for (const std::string_view name : beaten) highest.erase(name);
  for (const Rivals& rivals : kRivals) {
    if (highest.contains(rivals.one) && highest.contains(rivals.other)) {
      return Fail("{}", rivals.complaint);
    }
  }
  OptionLayer merged;
  for (size_t layer = 0; layer < layers.size(); ++layer) {
    for (auto& use : layers[layer]) {
      const auto decided = highest.find(ShownName(specs[use.option]));
      if (decided != highest.end() && decided->second == layer) merged.push_back(std::move(use));
    }
  }
  return merged;
}

const ParsedArguments::Use* FindUse(const std::vector<OptionSpec>& specs, const OptionLayer& layer,
                                    std::string_view name) {
  const auto last = std::find_if(layer.rbegin(), layer.rend(), [&](const auto& use) {
    return ShownName(specs[use.option]) == name;
  });
  return last != layer.rend() ? &*last : nullptr;
}

Status RecordUse(const OptionSpec& spec, const ParsedArguments::Use& use, const Status& applied,
                 JobOptions& options) {
  const std::string_view name = ShownName(spec);
  if (applied.ok()) {
    options.given.push_back({name, use.value, IsTyped(use)});
    return {};
  }
  const std::string& problem = applied.error().message;
  const std::string where = IsTyped(use) ? "" : use.origin + ": ";
  if (applied.error().code == ErrorCode::kDenied) {
    return Fail("{}--{}{}{} is not supported: {}", where, name, use.value.empty() ? "" : "=",
                Printable(use.value), problem);
  }
  if (problem.starts_with(kBadNumberPhrase)) {
    const std::string remedy =
        IsTyped(use) ? "" : fmt::format("{}a count of up to {} is needed\n", where, kMaxTasks);
    return Fail("{}{} for --{}.", remedy, problem, name);
  }
  if (problem.starts_with("Invalid generic resource") || problem.starts_with("unrecognized --") ||
      problem.starts_with("Invalid MPI type")) {
    return Fail("{}{}", where, problem);
  }
  return Fail("{}{}\nInvalid --{} specification", where, problem, name);
}

}  // namespace drover
