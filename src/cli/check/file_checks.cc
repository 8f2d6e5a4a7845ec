#include "cli/check/file_checks.h"

#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "cli/check/script_check.h"
#include "config/cgroup_conf.h"
#include "config/container_conf.h"
#include "config/gres_conf.h"
#include "config/job_container_conf.h"
#include "config/slurm_conf.h"
#include "config/slurmdbd_conf.h"
#include "config/topology_conf.h"
#include "image/tool.h"

namespace drover {
namespace {

// Beyond this many, gres.conf is read only for nodes that differ from the one before.
constexpr size_t kMaxNodesReadFor = 2000;

using Text = std::string_view;

// One fault of a line is told once, not for each node.
void CheckGres(Text text, const std::string& path, const ClusterConfig& config,
               Findings& findings) {
  const std::vector<ConfLine> lines = ReadConfLines(text, path, LinesWanted::kAll, findings);
  std::set<std::pair<std::string, ConfFinding::Kind>> told;
  const auto read_for = [&](const NodeConfig& node, bool errors_only) {
    Findings of_node;
    ReadGresConf(lines, config, node, of_node);
    for (const ConfFinding& finding : of_node.all()) {
      if (told.contains({finding.where, finding.kind})) continue;
      if (!errors_only || finding.kind == ConfFinding::Kind::kError) {
        findings.Add(finding.kind, finding.where, finding.message);
      }
    }
    for (const ConfFinding& finding : of_node.all()) told.emplace(finding.where, finding.kind);
  };
  const NodeConfig* last = nullptr;
  size_t count = 0;
  for (const NodeConfig& node : config.nodes) {
    if (node.gres.empty()) continue;
    const bool alike =
        last != nullptr && last->gres == node.gres && last->hardware == node.hardware;
    if (++count <= kMaxNodesReadFor || !alike) read_for(node, /*errors_only=*/false);
    last = &node;
  }
  if (last != nullptr || lines.empty()) return;
  findings.AddNote(path,
                   "no node of a slurm.conf beside it has Gres=, so only its form is checked");
  read_for({.name = "any", .hardware = {UINT16_MAX, 1, 1, UINT16_MAX, 1}}, /*errors_only=*/true);
}

void CheckTopology(Text text, const std::string& path, const ClusterConfig& config,
                   Findings& findings) {
  const bool blocks = ToLower(text).find("blockname") != std::string::npos;
  ParseTopology(text, path, blocks ? Topology::Form::kBlock : Topology::Form::kTree, config.nodes,
                findings);
}

// Only drover-lua loads Lua.
void CheckLua(Text /*text*/, const std::string& path, const ClusterConfig& /*config*/,
              Findings& findings) {
  std::error_code unknown;
  const std::string program =
      std::filesystem::read_symlink("/proc/self/exe", unknown).replace_filename("drover-lua");
  const Result<std::string> fault =
      RunTool({.tool = {program, ""}, .arguments = {"--check", path}});
  if (!fault.ok()) return findings.AddNote(path, "not checked: " + fault.error().message);
  if (!fault->empty()) findings.AddError(path, *fault);
}

// The file that cgroup.conf's AllowedDevicesFile names may have any name.
bool IsDeviceList(Text text) {
  for (const std::string& line : Split(text, '\n')) {
    if (!Trim(line).empty() && !Trim(line).starts_with('#')) return Trim(line).starts_with("/dev/");
  }
  return false;
}

struct Companion {
  Text name;
  void (*check)(Text text, const std::string& path, const ClusterConfig& config,
                Findings& findings);
  bool read_with_slurm_conf = false;
};

template <auto kRead>
void JustRead(Text text, const std::string& path, const ClusterConfig& /*config*/,
              Findings& findings) {
  kRead(text, path, findings);
}

template <auto kRead>
void ReadForContainers(Text text, const std::string& path, const ClusterConfig& /*config*/,
                       Findings& findings) {
  ContainerSettings settings;
  kRead(text, path, settings, findings);
}

constexpr Companion kCompanions[] = {
    {"gres.conf", CheckGres},
    {"cgroup.conf", JustRead<ReadCgroupConfig>},
    {"slurmdbd.conf", JustRead<ReadServerConfig>},
    {"job_submit.lua", CheckLua},
    {"topology.conf", CheckTopology, true},
    {"job_container.conf", JustRead<ReadJobContainerConf>},
    {"containers.conf", ReadForContainers<ReadContainerConf>, true},
    {"plugstack.conf", ReadForContainers<ReadPlugStack>, true},
};

// As in gres.conf.new or old-gres.conf too.
const Companion* CompanionNamed(const std::string& path) {
  for (const Companion& companion : kCompanions) {
    if (BaseName(path).find(companion.name) != std::string::npos) return &companion;
  }
  return nullptr;
}

bool IsScript(const std::string& path, Text text) {
  if (BaseName(path).find(".conf") != std::string::npos) return false;
  return text.substr(0, 5).find("#!") != Text::npos || text.find("#SBATCH") != Text::npos ||
         path.ends_with(".sh") || path.ends_with(".sbatch") || path.ends_with(".slurm");
}

ClusterConfig CheckSlurmConf(Text text, const std::string& path, Findings& findings) {
  ClusterConfig config = ReadClusterConfig(text, path, findings);
  NoteUnreadFiles(path, findings);
  for (const Companion& companion : kCompanions) {
    const bool unused = companion.check == CheckLua &&
                        std::ranges::count(config.hooks.submit_plugins, SubmitPlugin::kLua) == 0;
    if (companion.read_with_slurm_conf || unused) continue;
    const std::string beside = JoinPath(ParentFolder(path), companion.name);
    const Result<std::string> its_text = ReadFile(beside, kMaxConfigBytes);
    if (its_text.ok()) {
      companion.check(*its_text, beside, config, findings);
    } else if (its_text.error().code != ErrorCode::kNotFound) {
      findings.AddNote(beside, "not checked: " + its_text.error().message);
    }
  }
  return config;
}

// What is wrong with that slurm.conf was not asked.
ClusterConfig ConfigBeside(const std::string& path) {
  const std::string beside = JoinPath(ParentFolder(path), "slurm.conf");
  const Result<std::string> text = ReadFile(beside, kMaxConfigBytes);
  Findings unwanted;
  return text.ok() ? ReadClusterConfig(*text, beside, unwanted) : ClusterConfig();
}

}  // namespace

std::optional<ClusterConfig> CheckSite(const std::string& path, Findings& findings) {
  const Result<std::string> text = ReadFile(path, kMaxConfigBytes);
  if (text.ok()) return CheckSlurmConf(*text, path, findings);
  findings.AddError(path, text.error().message);
  return std::nullopt;
}

void CheckFile(const std::string& path, Findings& findings) {
  if (struct stat file = {}; stat(path.c_str(), &file) == 0 && S_ISDIR(file.st_mode)) {
    CheckSite(JoinPath(path, "slurm.conf"), findings);
    return;
  }
  const Result<std::string> text = ReadFile(path, kMaxConfigBytes);
  if (!text.ok()) return findings.AddError(path, text.error().message);
  if (const Companion* companion = CompanionNamed(path)) {
    companion->check(*text, path, ConfigBeside(path), findings);
  } else if (IsDeviceList(*text)) {
    ReadCgroupConfig(fmt::format("AllowedDevicesFile=\"{}\"", path), path, findings);
  } else if (IsScript(path, *text)) {
    CheckScript(*text, path, findings);
  } else {
    CheckSlurmConf(*text, path, findings);
  }
}

}  // namespace drover
