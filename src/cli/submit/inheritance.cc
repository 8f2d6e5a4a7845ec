#include "cli/submit/inheritance.h"

#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <climits>
#include <cstdlib>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "cli/submit/container_options.h"
#include "model/limit_names.h"
#include "model/limits.h"

namespace drover {
namespace {

// Splits at commas outside quotes. As in Slurm, the quotes stay in the value.
std::vector<std::string_view> ExportItems(std::string_view text) {
  std::vector<std::string_view> items;
  size_t start = 0;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || text[at] == ',') {
      if (at > start) items.push_back(text.substr(start, at - start));
      start = at + 1;
    } else if (text[at] == '"' || text[at] == '\'') {
      const size_t closing = text.find(text[at], at + 1);
      if (closing != std::string_view::npos) at = closing;
    }
  }
  return items;
}

}  // namespace

Environment CallerEnvironment() {
  std::vector<std::string> entries;
  for (char** entry = environ; *entry != nullptr; ++entry) entries.emplace_back(*entry);
  return ParseEnvironment(entries);
}

Environment EnvironmentForNewJob() {
  Environment environment = CallerEnvironment();
  if (environment.contains("SLURM_JOB_ID") || environment.contains("SLURM_JOBID")) {
    RemoveAllocationVariables(environment);
  }
  return environment;
}

Result<Exported> ChooseVariables(std::string_view choice, const Environment& source) {
  Exported exported;
  for (const std::string_view item : ExportItems(choice)) {
    const size_t equals = item.find('=');
    const std::string name(Trim(item.substr(0, equals)));
    if (name.empty()) return Fail("--export: {} has no name", Quoted(item));
    if (equals != std::string_view::npos) {
      exported.environment[name] = item.substr(equals + 1);
    } else if (EqualsIgnoreCase(name, "ALL")) {
      exported.everything = true;
    } else if (const auto variable = source.find(name); variable != source.end()) {
      exported.environment.insert(*variable);
    }
  }
  for (const auto& variable : source) {
    const std::string& name = variable.first;
    if (exported.everything || name.starts_with("SLURM") || name == "DROVER_CONF") {
      exported.environment.insert(exported.environment.end(), variable);
    }
  }
  return exported;
}

Result<Environment> ReadVariablesFile(const std::string& source) {
  const Result<uint64_t> descriptor = ParseUnsigned(source, INT_MAX);
  const Result<std::string> text =
      descriptor.ok() && *descriptor > STDERR_FILENO
          ? ReadAll(static_cast<int>(*descriptor), kMaxEnvironmentBytes)
          : ReadFile(source, kMaxEnvironmentBytes);
  if (!text.ok()) {
    return Fail("{}\nCould not open user environment file {}", text.error().message, source);
  }
  return ParseEnvironment(Split(*text, '\0'));
}

void AddOptionVariables(const JobOptions& options, Environment& environment) {
  static constexpr auto kRepeated = std::to_array<std::pair<std::string_view, const char*>>({
      {"acctg-freq", "SLURM_ACCTG_FREQ"},
      {"dependency", "SLURM_JOB_DEPENDENCY"},
      {"gpus-per-node", "SLURM_GPUS_PER_NODE"},
      {"tres-bind", "SLURM_TRES_BIND"},
  });
  for (const auto& [option, variable] : kRepeated) {
    const GivenOption* given = FindGiven(options, option);
    if (given != nullptr && !given->value.empty()) environment[variable] = given->value;
  }
  AddContainerVariables(options, environment);
  const JobRequest& request = options.request;
  if (options.hint != CpuBinding::Hint::kNone) {
    environment["SLURM_HINT"] = FindGiven(options, "hint")->value;
  }
  if (!request.gpu_binding.empty()) environment["SLURM_GPU_BIND"] = request.gpu_binding;
  if (request.open_mode != OpenMode::kDefault) {
    environment["SLURM_OPEN_MODE"] = request.open_mode == OpenMode::kAppend ? "a" : "t";
  }
  if (const GivenOption* given = FindGiven(options, "distribution");
      given != nullptr && request.distribution.kind != Distribution::Kind::kPlane) {
    environment["SLURM_DISTRIBUTION"] = given->value;
  }
  if (request.distribution.kind == Distribution::Kind::kArbitrary) {
    environment["SLURM_ARBITRARY_NODELIST"] = request.resources.required_nodes;
  }
}

void AddOptionVariables(const Components& components, Environment& environment) {
  AddOptionVariables(*components.front(), environment);
  for (size_t offset = 0; offset < components.size() && components.size() > 1; ++offset) {
    Environment own;
    AddOptionVariables(*components[offset], own);
    AddAsComponent(own, offset, environment);
  }
}

void EnterComponent(uint32_t offset) {
  if (std::getenv("SLURM_HET_SIZE") == nullptr) return;
  const Environment before = CallerEnvironment();
  Environment after = before;
  SelectComponent(offset, after);
  for (const auto& [name, value] : before) {
    if (!after.contains(name)) unsetenv(name.c_str());
  }
  for (const auto& [name, value] : after) {
    const auto old = before.find(name);
    if (old == before.end() || old->second != value) setenv(name.c_str(), value.c_str(), 1);
  }
}

std::vector<ResourceLimit> CallerLimits(const JobOptions& options) {
  std::vector<ResourceLimit> limits;
  for (const uint32_t resource : options.propagated_limits.value_or(*ParseLimitNames("ALL"))) {
    rlimit limit{};
    if (getrlimit(static_cast<__rlimit_resource_t>(resource), &limit) == 0) {
      limits.push_back({resource, limit.rlim_cur});
    }
  }
  return limits;
}

uint32_t CallerUmask() {
  if (const char* text = std::getenv("SLURM_UMASK"); text != nullptr) {
    char* end = nullptr;
    const uint64_t mask = std::strtoul(text, &end, 8);
    if (end != text && *end == '\0' && mask <= 0777) return static_cast<uint32_t>(mask);
  }
  const mode_t mask = umask(0);
  umask(mask);
  return mask;
}

}  // namespace drover
