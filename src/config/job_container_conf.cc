#include "config/job_container_conf.h"

#include <unistd.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/host_list.h"
#include "base/paths.h"
#include "base/text.h"
#include "config/cluster_settings.h"

namespace drover {
namespace {

using Rules = JobContainerConf::Rules;
using RuleRow = Setting<Rules>;
using Value = std::string_view;

constexpr uint32_t kUsualScriptSeconds = 10;
constexpr std::string_view kFileName = "job_container.conf";

Result<std::string> ParsePath(Value value) {
  while (value.size() > 1 && value.ends_with('/')) value.remove_suffix(1);
  if (!value.starts_with('/') || value == "/") {
    return Fail("{} is not valid; use a full path below /", Quoted(value));
  }
  return std::string(value);
}

template <std::string PrivateFolders::* kPath>
Status SetPath(Rules& rules, Value value, Remarks& /*remarks*/) {
  const bool none = value.empty() || EqualsIgnoreCase(value, "none");
  ASSIGN_OR_RETURN(rules.folders.*kPath, none ? std::string() : ParsePath(value));
  return {};
}

template <uint32_t PrivateFolders::* kSeconds>
Status SetWait(Rules& rules, Value value, Remarks& /*remarks*/) {
  return SetNumber(rules.folders.*kSeconds, value, 1);
}

Status SetFolders(Rules& rules, Value value, Remarks& /*remarks*/) {
  std::vector<std::string> folders;
  for (const std::string& item : SplitList(value)) {
    ASSIGN_OR_RETURN(std::string folder, ParsePath(item));
    for (const std::string& other : folders) {
      if (IsWithin(folder, other) || IsWithin(other, folder)) {
        return Fail("{} and {} overlap; keep the outer one", Quoted(other), Quoted(folder));
      }
    }
    folders.push_back(std::move(folder));
  }
  if (folders.empty()) return Fail("name a folder, as in /tmp,/dev/shm");
  rules.folders.folders = std::move(folders);
  return {};
}

constexpr auto kRuleSettings = std::to_array<RuleRow>({
    RuleRow::Honoured("AutoBasePath", [](Rules& rules, Value v,
                                         Remarks&) { return SetFlag(rules.auto_base_path, v); }),
    RuleRow::Honoured("BasePath", SetPath<&PrivateFolders::base_path>),
    RuleRow::Honoured("CloneNSEpilog", SetPath<&PrivateFolders::clone_epilog>),
    RuleRow::Honoured("CloneNSEpilog_Wait", SetWait<&PrivateFolders::clone_epilog_seconds>),
    RuleRow::Honoured("CloneNSScript", SetPath<&PrivateFolders::clone_script>),
    RuleRow::Honoured("CloneNSScript_Wait", SetWait<&PrivateFolders::clone_script_seconds>),
    RuleRow::Honoured("Dirs", SetFolders),
    RuleRow::Harmless("EntireStepInNS", "all that runs as the job's user is inside the namespace"),
    RuleRow::Honoured("InitScript", SetPath<&PrivateFolders::init_script>),
    RuleRow::Honoured("NodeName", [](Rules&, Value, Remarks&) { return Status(); }),
    RuleRow::Honoured(
        "Shared", [](Rules& rules, Value v, Remarks&) { return SetFlag(rules.folders.shared, v); }),
});

void ApplyLine(const ConfLine& line, Rules& rules, Findings& findings) {
  for (const ConfItem& item : line) {
    const RuleRow* setting = FindSetting<Rules>(kRuleSettings, item.key);
    if (setting == nullptr) {
      findings.AddError(item.where,
                        fmt::format("unknown setting {}; correct or remove it", Quoted(item.key)));
      continue;
    }
    Remarks remarks;
    const Status status = ApplySetting(*setting, item.value, rules, remarks);
    RecordOutcome(item, setting->spec.name, status, remarks, findings);
  }
}

const ConfItem* NodeItemOf(const ConfLine& line) {
  const auto found = std::ranges::find_if(
      line, [](const ConfItem& item) { return EqualsIgnoreCase(item.key, "NodeName"); });
  return found == line.end() ? nullptr : &*found;
}

}  // namespace

const Rules& JobContainerConf::For(const std::string& node) const {
  const auto own = by_node.find(node);
  return own == by_node.end() ? general : own->second;
}

JobContainerConf ReadJobContainerConf(std::string_view text, const std::string& path,
                                      Findings& findings) {
  JobContainerConf conf{.general = {{.folders = {"/tmp", "/dev/shm"},
                                     .clone_script_seconds = kUsualScriptSeconds,
                                     .clone_epilog_seconds = kUsualScriptSeconds}}};
  const std::vector<ConfLine> lines = ReadConfLines(text, path, LinesWanted::kAll, findings);
  for (const ConfLine& line : lines) {
    if (NodeItemOf(line) == nullptr) ApplyLine(line, conf.general, findings);
  }
  for (const ConfLine& line : lines) {
    const ConfItem* item = NodeItemOf(line);
    if (item == nullptr) continue;
    Rules rules = conf.general;
    ApplyLine(line, rules, findings);
    const Result<std::vector<std::string>> nodes = ExpandHostList(item->value);
    if (!nodes.ok()) {
      findings.AddError(item->where, "NodeName: " + nodes.error().message);
      continue;
    }
    for (const std::string& node : *nodes) {
      if (conf.by_node.try_emplace(node, rules).second) continue;
      findings.AddError(item->where,
                        fmt::format("node {} is on an earlier line too; keep one", Quoted(node)));
      break;
    }
  }
  if (conf.general.folders.base_path.empty() && conf.by_node.empty()) {
    findings.AddNote(path, "it sets no BasePath, so no job gets folders of its own");
  }
  return conf;
}

JobContainerConf LoadJobContainerConf(const std::string& slurm_conf_path, Findings& findings) {
  const std::string path = JoinPath(ParentFolder(slurm_conf_path), kFileName);
  const Result<std::string> text = ReadFile(path, kMaxConfigBytes);
  if (text.ok()) return ReadJobContainerConf(*text, path, findings);
  findings.AddError(path, text.error().message + "; job_container/tmpfs needs it, with a BasePath");
  return {};
}

std::vector<SettingSpec> JobContainerSettings() { return SpecsOfTable<Rules>(kRuleSettings); }

Status SetNamespaceType(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  const std::string_view kind = value.substr(value.find('/') + 1);
  if (EqualsIgnoreCase(kind, "tmpfs")) {
    draft.config.private_folders = true;
  } else if (!kind.empty() && !EqualsIgnoreCase(kind, "none")) {
    return Fail(
        "{} is not supported; job_container/tmpfs or namespace/tmpfs gives each job its "
        "own /tmp",
        Quoted(value));
  }
  return {};
}

void SettleJobContainers(ClusterConfig& config, Findings& findings) {
  if (config.private_folders) {
    config.node_settings.hooks.frames_jobs = true;
    config.node_settings.hooks.contain = true;
  } else if (const std::string path = JoinPath(ParentFolder(config.path), kFileName);
             access(path.c_str(), F_OK) == 0) {
    findings.AddNote(path, "it is used only with JobContainerType=job_container/tmpfs");
  }
}

}  // namespace drover
