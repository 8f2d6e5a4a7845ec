#include "cli/submit/container_options.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/files.h"
#include "base/text.h"
#include "base/variables.h"
#include "image/reference.h"
#include "model/container_inside.h"
#include "model/container_mounts.h"
#include "model/limits.h"

namespace drover {
namespace {

using Value = std::string_view;
using YesOrNo = std::optional<bool> ContainerSwitches::*;

// In the order of ContainerOptions::Mode.
constexpr auto kModeNames = std::to_array<Value>({"auto", "create", "exec", "no_exec"});

constexpr auto kSwitchVariables = std::to_array<std::pair<YesOrNo, const char*>>({
    {&ContainerSwitches::mount_home, "PYXIS_CONTAINER_MOUNT_HOME"},
    {&ContainerSwitches::remap_root, "PYXIS_CONTAINER_REMAP_ROOT"},
    {&ContainerSwitches::entrypoint, "PYXIS_CONTAINER_ENTRYPOINT"},
    {&ContainerSwitches::writable, "PYXIS_CONTAINER_WRITABLE"},
});

constexpr auto kNamespaces = std::to_array<std::pair<Value, bool ContainerOptions::*>>({
    {"net", &ContainerOptions::own_network},
    {"ipc", &ContainerOptions::own_ipc},
    {"uts", &ContainerOptions::own_host_name},
});

std::string CurrentFolder() {
  const std::unique_ptr<char, decltype(&std::free)> folder(getcwd(nullptr, 0), std::free);
  return folder ? folder.get() : "";
}

Status SetImage(JobOptions& options, Value value) {
  // A script's directive needs no backslash, but people copy it from there to other places.
  std::string text(value);
  if (const size_t escape = text.find("\\#"); escape != std::string::npos) text.erase(escape, 1);
  options.container.image = std::move(text);
  return {};
}

Status SetName(JobOptions& options, Value value) {
  const size_t colon = value.find(':');
  const Value mode = colon == Value::npos ? kModeNames.front() : value.substr(colon + 1);
  const auto* found = std::ranges::find(kModeNames, mode);
  if (found == kModeNames.end())
    return Fail("the mode {} is not auto, create, exec or no_exec", Quoted(mode));
  options.container.mode = static_cast<ContainerOptions::Mode>(found - kModeNames.begin());
  options.container.name = value.substr(0, colon);
  return value.empty() ? Status() : CheckContainerName(options.container.name);
}

Status AddMounts(JobOptions& options, Value value) {
  ASSIGN_OR_RETURN(const auto mounts, ParseContainerMounts(value, CurrentFolder()));
  options.container.mounts.insert(options.container.mounts.end(), mounts.begin(), mounts.end());
  return {};
}

Status AddKeptVariables(JobOptions& options, Value value) {
  for (std::string& name : SplitList(value)) {
    if (name.find('=') != std::string::npos)
      return Fail("it takes names alone; set {} with --export",
                  Quoted(name.substr(0, name.find('='))));
    options.container.kept_variables.push_back(std::move(name));
  }
  return {};
}

Status AddNamespaces(JobOptions& options, Value value) {
  for (const std::string& name : SplitList(value)) {
    const auto* found =
        std::ranges::find_if(kNamespaces, [&](const auto& one) { return one.first == name; });
    if (found == kNamespaces.end()) return Fail("{} is not net, ipc or uts", Quoted(name));
    options.container.*found->second = true;
  }
  return {};
}

template <std::string ContainerOptions::* kMember>
Status SetContainerText(JobOptions& options, Value value) {
  options.container.*kMember = value;
  return {};
}

template <bool ContainerOptions::* kMember>
Status SetContainerFlag(JobOptions& options, Value /*value*/) {
  options.container.*kMember = true;
  return {};
}

template <YesOrNo kSwitch, bool kOn>
Status SetSwitch(JobOptions& options, Value /*value*/) {
  options.container.switches.*kSwitch = kOn;
  return {};
}

// The three commands read the same variable.
#define PYXIS_VARIABLE(name) \
  "PYXIS_CONTAINER_" name "|PYXIS_CONTAINER_" name "|PYXIS_CONTAINER_" name

constexpr auto kContainerOptions = std::to_array<Option<JobOptions>>({
    {{"container-image", 0, "IMAGE",
      "Run in this image: [USER@][REGISTRY#]IMAGE[:TAG][@DIGEST], a squashfs file or an archive.",
      PYXIS_VARIABLE("IMAGE")},
     SetImage},
    {{"container-name", 0, "NAME[:MODE]",
      "Keep the container under this name, or use the one that has it. MODE is auto, create, exec "
      "or no_exec.",
      PYXIS_VARIABLE("NAME")},
     SetName},
    {{"container-mounts", 0, "MOUNTS", "Mount SOURCE[:TARGET[:ro]],... SOURCE may be tmpfs.",
      PYXIS_VARIABLE("MOUNTS")},
     AddMounts},
    {{"container-workdir", 0, "FOLDER", "The working folder inside, in place of the image's.",
      PYXIS_VARIABLE("WORKDIR")},
     SetContainerText<&ContainerOptions::workdir>},
    {{"container-save", 0, "FILE", "Write the container to a squashfs file after the last task.",
      PYXIS_VARIABLE("SAVE")},
     SetContainerText<&ContainerOptions::save_path>},
    {{"container-env", 0, "NAMES", "The variables whose values in the job go before the image's.",
      PYXIS_VARIABLE("ENV")},
     AddKeptVariables},
    {{"container-unshare", 0, "NAMESPACES", "Give the container its own net, ipc or uts namespace.",
      PYXIS_VARIABLE("UNSHARE")},
     AddNamespaces},
    {{"container-mount-home", 0, "", "Mount your home folder.", PYXIS_VARIABLE("MOUNT_HOME")},
     SetSwitch<&ContainerSwitches::mount_home, true>},
    {{"no-container-mount-home", 0, "", "Do not mount it."},
     SetSwitch<&ContainerSwitches::mount_home, false>},
    {{"container-remap-root", 0, "", "Be root inside, with no privilege outside.",
      PYXIS_VARIABLE("REMAP_ROOT")},
     SetSwitch<&ContainerSwitches::remap_root, true>},
    {{"no-container-remap-root", 0, "", "Be yourself inside."},
     SetSwitch<&ContainerSwitches::remap_root, false>},
    {{"container-entrypoint", 0, "", "Run the image's entrypoint before the tasks.",
      PYXIS_VARIABLE("ENTRYPOINT")},
     SetSwitch<&ContainerSwitches::entrypoint, true>},
    {{"no-container-entrypoint", 0, "", "Do not run it."},
     SetSwitch<&ContainerSwitches::entrypoint, false>},
    {{"container-entrypoint-log", 0, "", "Show what the entrypoint prints.",
      PYXIS_VARIABLE("ENTRYPOINT_LOG")},
     SetContainerFlag<&ContainerOptions::entrypoint_log>},
    {{"container-readonly", 0, "", "Make the container's own files read-only.",
      PYXIS_VARIABLE("READONLY")},
     SetSwitch<&ContainerSwitches::writable, false>},
    {{"container-writable", 0, "", "Make them writable.", PYXIS_VARIABLE("WRITABLE")},
     SetSwitch<&ContainerSwitches::writable, true>},
    {{"container-inventory", 0, "",
      "Only for `drover images`, which passes it to srun. Other uses are refused."},
     SetContainerFlag<&ContainerOptions::inventory>},
});

bool AsksForContainer(const ContainerOptions& container) {
  return !container.image.empty() || !container.name.empty();
}

// A variable that is 0 gives no option, yet it overrides the site's default.
void TakeRefusals(ContainerSwitches& switches) {
  for (const auto& [which, variable] : kSwitchVariables) {
    const char* value = std::getenv(variable);
    if (!(switches.*which) && value != nullptr && ParseBool(value).ok())
      switches.*which = *ParseBool(value);
  }
}

// Where the node has a folder of the container's, if it does.
std::optional<std::string> PlaceOnNode(const std::string& folder) {
  const Result<std::string> text = ReadFile(kMountsInside, kMaxEnvironmentBytes);
  const std::vector<std::string> words = Split(text.ok() ? *text : "", '\0');
  std::optional<std::string> place;
  size_t longest = 0;
  for (size_t i = 0; i + 1 < words.size(); i += 2) {
    const std::string& target = words[i];
    if (target.size() < longest || !(folder + '/').starts_with(target + '/')) continue;
    longest = target.size();
    place = words[i + 1] + folder.substr(target.size());
  }
  return place;
}

// A job that is submitted from a container starts on a node, where the container's folders are not.
Status SettleFromInside(JobOptions& options) {
  JobRequest& request = options.request;
  if (request.kind == JobKind::kSrun && access(kNoNetworkInside, F_OK) == 0)
    return Fail("srun cannot reach the nodes from a container with --container-unshare=net");
  if (request.kind != JobKind::kBatch) return {};
  const std::string outside =
      PlaceOnNode(request.submit_dir).value_or(std::string(VariableOrEmpty("SLURM_SUBMIT_DIR")));
  if (outside.empty()) return {};
  request.work_dir = request.work_dir == request.submit_dir
                         ? outside
                         : PlaceOnNode(request.work_dir).value_or(request.work_dir);
  request.submit_dir = outside;
  return {};
}

}  // namespace

std::span<const Option<JobOptions>> ContainerOptionTable() { return kContainerOptions; }

Status SettleContainer(const Command& command, JobOptions& options) {
  ContainerOptions& container = options.container;
  JobRequest& request = options.request;
  if (container.inventory) {
    container = {.inventory = true};
    return request.kind == JobKind::kSrun ? Status() : Fail("--container-inventory is for srun");
  }
  for (const GivenOption& given : options.given) {
    // An empty image or name is how a step leaves its job's container.
    const bool leaves = given.name == "container-image" || given.name == "container-name";
    if (given.name.find("container-") == Value::npos || !given.typed ||
        (leaves && given.value.empty()))
      continue;
    if (request.kind == JobKind::kDetached)
      return Fail("--no-shell runs nothing, so give --{} to srun", given.name);
    if (!AsksForContainer(container) && !options.quiet) {
      Inform(command, fmt::format("warning: --{} does nothing without --container-image or "
                                  "--container-name",
                                  given.name));
    }
  }
  if (VariableOrEmpty("SLURM_CONF") == kConfigInside) RETURN_IF_ERROR(SettleFromInside(options));
  if (!AsksForContainer(container)) return {};
  // A step that names an image of its own does not mean its job's named container.
  if (WasTyped(options, "container-image") && !WasTyped(options, "container-name") &&
      !container.image.empty() && !VariableOrEmpty("SLURM_JOB_ID").empty() &&
      container.image != VariableOrEmpty("PYXIS_CONTAINER_IMAGE")) {
    container.name.clear();
    container.mode = {};
  }
  if (request.kind == JobKind::kSalloc && container.mode == ContainerOptions::Mode::kCreate)
    return Fail("only one step can create a container, so give the mode create to that srun");
  TakeRefusals(container.switches);
  if (!container.image.empty()) {
    const Result<ImageReference> image = LocateImage(container.image, request.work_dir);
    if (!image.ok())
      return Fail("{}\nInvalid --container-image specification", image.error().message);
    container.image = FormatImageReference(*image);
  }
  if (!container.save_path.empty())
    container.save_path = JoinPath(request.work_dir, container.save_path);
  container.shows_progress =
      request.kind == JobKind::kSrun && !options.quiet && isatty(STDERR_FILENO) != 0;
  if (!container.name.empty())
    request.container = Share(ContainerName{container.name, container.image});
  return {};
}

std::optional<Shared<ContainerOptions>> ContainerOf(const JobOptions& options) {
  if (!AsksForContainer(options.container) && !options.container.inventory) return std::nullopt;
  return Share(options.container);
}

void AddContainerVariables(const JobOptions& options, Environment& environment) {
  ContainerOptions container = options.container;
  if (!AsksForContainer(container) || options.request.kind == JobKind::kSrun) return;
  // The script's own container does these, once.
  if (options.request.kind == JobKind::kBatch) {
    container.save_path.clear();
    if (container.mode == ContainerOptions::Mode::kCreate) container.mode = {};
  }
  if (container.mode != ContainerOptions::Mode::kAuto)
    container.name.append(":").append(kModeNames.at(static_cast<size_t>(container.mode)));
  std::vector<std::string> unshared;
  for (const auto& [name, member] : kNamespaces) {
    if (container.*member) unshared.emplace_back(name);
  }
  std::erase_if(environment,
                [](const auto& one) { return one.first.starts_with("PYXIS_CONTAINER_"); });
  const auto add = [&](Value name, std::string value) {
    if (!value.empty()) environment[fmt::format("PYXIS_CONTAINER_{}", name)] = std::move(value);
  };
  add("IMAGE", container.image);
  add("NAME", container.name);
  add("MOUNTS", FormatContainerMounts(container.mounts));
  add("WORKDIR", container.workdir);
  add("SAVE", container.save_path);
  add("ENV", Join(container.kept_variables, ","));
  add("UNSHARE", Join(unshared, ","));
  add("ENTRYPOINT_LOG", container.entrypoint_log ? "1" : "");
  for (const auto& [which, variable] : kSwitchVariables) {
    if (const std::optional<bool> on = container.switches.*which)
      environment[variable] = *on ? "1" : "0";
  }
}

}  // namespace drover
