#include "config/container_conf.h"

#include <glob.h>

#include <algorithm>
#include <array>

#include "base/files.h"
#include "base/memory_size.h"
#include "base/text.h"
#include "config/setting_table.h"
#include "model/container_mounts.h"

namespace drover {
namespace {

using ContainerRow = Setting<ContainerSettings>;
using Value = std::string_view;

constexpr int kMaxPlugstackDepth = 8;
constexpr size_t kMaxPlugStackFiles = 256;

Status SetCacheFolder(ContainerSettings& settings, Value value, Remarks& /*remarks*/) {
  if (!value.starts_with('/')) return Fail("use a full path, such as /scratch/containers");
  settings.cache_folder = value;
  return {};
}

Status SetCacheSize(ContainerSettings& settings, Value value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(settings.cache_mib,
                   IsUnlimited(value) ? Result<uint64_t>(0) : ParseMemoryMib(value));
  return {};
}

Status SetTagLifetime(ContainerSettings& settings, Value value, Remarks& /*remarks*/) {
  return SetSeconds(settings.tag_lifetime.emplace(), value);
}

Status AddRegistries(ContainerSettings& settings, Value value, Remarks& /*remarks*/) {
  for (const std::string& registry : SplitList(value)) {
    if (registry.find_first_of("/#@ ") != std::string::npos)
      return Fail("{} is not HOST or HOST:PORT", Quoted(registry));
    settings.plain_http_registries.push_back(ToLower(registry));
  }
  return {};
}

Status AddMounts(ContainerSettings& settings, Value value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(const std::vector<ContainerMount> mounts, ParseContainerMounts(value, ""));
  settings.mounts.insert(settings.mounts.end(), mounts.begin(), mounts.end());
  return {};
}

template <std::vector<std::string> ContainerSettings::* kList>
Status AddFolders(ContainerSettings& settings, Value value, Remarks& /*remarks*/) {
  for (std::string& folder : SplitList(value)) {
    if (!folder.starts_with('/')) return Fail("{} is not a full path", Quoted(folder));
    (settings.*kList).push_back(std::move(folder));
  }
  return {};
}

template <std::optional<bool> ContainerSwitches::* kSwitch>
Status SetDefault(ContainerSettings& settings, Value value, Remarks& /*remarks*/) {
  ASSIGN_OR_RETURN(settings.defaults.*kSwitch, ParseBool(value));
  return {};
}

constexpr auto kContainerSettings = std::to_array<ContainerRow>({
    ContainerRow::Honoured("CacheFolder", SetCacheFolder),
    ContainerRow::Honoured("CacheSize", SetCacheSize),
    ContainerRow::Honoured("CdiFolders", AddFolders<&ContainerSettings::cdi_folders>),
    ContainerRow::Honoured("DriverFolders", AddFolders<&ContainerSettings::driver_folders>),
    ContainerRow::Honoured("Entrypoint", SetDefault<&ContainerSwitches::entrypoint>),
    ContainerRow::Honoured("MountHome", SetDefault<&ContainerSwitches::mount_home>),
    ContainerRow::Honoured("Mounts", AddMounts),
    ContainerRow::Honoured("PlainHttpRegistries", AddRegistries),
    ContainerRow::Honoured("RemapRoot", SetDefault<&ContainerSwitches::remap_root>),
    ContainerRow::Honoured("TagLifetime", SetTagLifetime),
    ContainerRow::Honoured("Writable", SetDefault<&ContainerSwitches::writable>),
});

Status CheckScope(ContainerSettings& /*settings*/, Value value, Remarks& remarks) {
  ASSIGN_OR_RETURN(const size_t choice, ParseChoice(value, "global,job"));
  if (choice != 0)
    remarks.emplace_back(
        "container_scope=job is not in effect: named containers outlast their jobs");
  return {};
}

Status CheckSbatchSupport(ContainerSettings& /*settings*/, Value value, Remarks& remarks) {
  ASSIGN_OR_RETURN(const bool wanted, ParseBool(value));
  if (!wanted)
    remarks.emplace_back("sbatch_support=0 is not in effect: sbatch and salloc have the options");
  return {};
}

constexpr auto kPyxisArguments = std::to_array<ContainerRow>({
    ContainerRow::Honoured("container_scope", CheckScope),
    ContainerRow::Honoured("execute_entrypoint", SetDefault<&ContainerSwitches::entrypoint>),
    ContainerRow::Honoured("remap_root", SetDefault<&ContainerSwitches::remap_root>),
    ContainerRow::Harmless("runtime_path", "images are kept in CacheFolder of containers.conf"),
    ContainerRow::Honoured("sbatch_support", CheckSbatchSupport),
    ContainerRow::Harmless("use_enroot_load", "Drover does not use enroot"),
    ContainerRow::Harmless("use_squashfuse", "Drover unpacks an image once and keeps it"),
});

// Returns false if the table lacks it.
bool Apply(std::span<const ContainerRow> table, const ConfItem& item, ContainerSettings& settings,
           Findings& findings) {
  const ContainerRow* setting = FindSetting(table, item.key);
  if (setting == nullptr) return false;
  Remarks remarks;
  const Status status = ApplySetting(*setting, item.value, settings, remarks);
  RecordOutcome(item, setting->spec.name, status, remarks, findings);
  return true;
}

std::vector<std::string> WordsOf(std::string line) {
  line.resize(std::min(line.find('#'), line.size()));
  std::ranges::replace_if(line, [](char c) { return c == '\t' || c == '\r'; }, ' ');
  std::vector<std::string> words = Split(line, ' ');
  std::erase(words, "");
  return words;
}

class PlugStackReader {
 public:
  PlugStackReader(ContainerSettings& settings, Findings& findings)
      : settings_(settings), findings_(findings) {}

  void Read(std::string_view text, const std::string& path, int depth) {
    if (text.starts_with("\xEF\xBB\xBF")) text.remove_prefix(3);
    size_t number = 0;
    for (const std::string& line : Split(text, '\n')) {
      const std::string where = fmt::format("{}:{}", path, ++number);
      const std::vector<std::string> words = WordsOf(line);
      if (words.empty()) continue;
      if (words.size() < 2 || !ListHas("include,optional,required", words[0])) {
        findings_.AddNote(
            where, "not in effect: it is not `required`, `optional` or `include` and a path");
      } else if (EqualsIgnoreCase(words[0], "include")) {
        Include(JoinPath(ParentFolder(path), words[1]), where, depth + 1);
      } else if (BaseName(words[1]).find("pyxis") != std::string::npos) {
        ReadPyxis(words, where);
      } else {
        findings_.AddNote(where, fmt::format("{} is not in effect: Drover loads no SPANK plugins",
                                             Printable(words[1])));
      }
    }
  }

 private:
  void Include(const std::string& pattern, const std::string& where, int depth) {
    if (depth > kMaxPlugstackDepth || ++includes_ > kMaxPlugStackFiles)
      return findings_.AddError(where, "there are too many includes; does a file include itself?");
    glob_t found = {};
    glob(pattern.c_str(), GLOB_MARK, nullptr, &found);
    for (const std::string path : std::span(found.gl_pathv, found.gl_pathc)) {
      if (path.ends_with('/')) continue;
      const Result<std::string> text = ReadFile(path, kMaxConfigBytes);
      text.ok() ? Read(*text, path, depth) : findings_.AddNote(where, text.error().message);
    }
    globfree(&found);
  }

  void ReadPyxis(const std::vector<std::string>& words, const std::string& where) {
    findings_.AddHarmless(where, "pyxis is not loaded, since Drover has its options built in");
    for (const std::string& word : std::span(words).subspan(2)) {
      const size_t equals = std::min(word.find('='), word.size());
      const ConfItem item{word.substr(0, equals), word.substr(std::min(equals + 1, word.size())),
                          where};
      if (!Apply(kPyxisArguments, item, settings_, findings_))
        findings_.AddNote(where, fmt::format("pyxis's {} is not in effect", Quoted(item.key)));
    }
  }

  ContainerSettings& settings_;
  Findings& findings_;
  size_t includes_ = 0;
};

}  // namespace

void ReadContainerConf(std::string_view text, const std::string& path, ContainerSettings& settings,
                       Findings& findings) {
  for (const ConfLine& line : ReadConfLines(text, path, LinesWanted::kAll, findings)) {
    for (const ConfItem& item : line) {
      if (Apply(kContainerSettings, item, settings, findings)) continue;
      findings.AddError(item.where,
                        fmt::format("unknown setting {}; correct or remove it", Quoted(item.key)));
    }
  }
}

void ReadPlugStack(std::string_view text, const std::string& path, ContainerSettings& settings,
                   Findings& findings) {
  PlugStackReader(settings, findings).Read(text, path, 0);
}

void LoadContainerSettings(const std::string& plug_stack, ClusterConfig& config,
                           Findings& findings) {
  ContainerSettings settings;
  const auto load = [&](std::string_view name, auto read) {
    const std::string path = JoinPath(ParentFolder(config.path), name);
    const Result<std::string> text = ReadFile(path, kMaxConfigBytes);
    if (text.ok()) {
      read(*text, path, settings, findings);
      config.node_settings.containers = Share(settings);
    } else if (text.error().code != ErrorCode::kNotFound) {
      findings.AddError(path, text.error().message);
    }
  };
  load(plug_stack.empty() ? "plugstack.conf" : plug_stack, ReadPlugStack);
  load("containers.conf", ReadContainerConf);
}

}  // namespace drover
