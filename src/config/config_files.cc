#include "config/config_files.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <string_view>
#include <utility>

#include "base/files.h"
#include "base/text.h"
#include "config/cgroup_conf.h"
#include "config/conf_lines.h"
#include "config/gres_conf.h"
#include "model/node_policy.h"

namespace drover {
namespace {

using Text = std::string_view;

constexpr Text kMainFile = "slurm.conf";
constexpr Text kCompanions[] = {"acct_gather.conf", "cgroup.conf",  "containers.conf",
                                "gres.conf",        "helpers.conf", "job_container.conf",
                                "mpi.conf",         "oci.conf",     "plugstack.conf",
                                "topology.conf",    "topology.yaml"};
// Lists the files that were stored, so that nothing else in the folder is ever removed.
constexpr Text kManifest = ".fetched";
constexpr size_t kMaxFiles = 10'000;
constexpr size_t kMaxDepth = 17;
constexpr size_t kMaxFileNameBytes = 150;
constexpr size_t kMaxDifferences = 20;
constexpr size_t kMaxShownBytes = 300;

// With its line end, which may be of any kind.
Text TakeLine(Text& text) {
  size_t end = std::min(text.find_first_of("\r\n"), text.size());
  if (end < text.size()) end += text.substr(end).starts_with("\r\n") ? 2 : 1;
  const Text line = text.substr(0, end);
  text.remove_prefix(end);
  return line;
}

// Without its comment, and with single spaces.
std::string Essence(Text line) {
  constexpr Text kByteOrderMark = "\xEF\xBB\xBF";
  if (line.starts_with(kByteOrderMark)) line.remove_prefix(kByteOrderMark.size());
  std::string essence;
  bool quoted = false;
  for (const char c : line) {
    if (c == '#' && !quoted && !essence.ends_with('\\')) break;
    if (c == '"') quoted = !quoted;
    const bool blank = !quoted && Text(" \t\r\n\v\f").find(c) != Text::npos;
    if (!blank || !essence.ends_with(' ')) essence += blank ? ' ' : c;
  }
  return std::string(Trim(essence));
}

std::optional<std::string> IncludedName(Text line) {
  constexpr Text kKeyword = "Include ";
  const std::string essence = Essence(line);
  if (!StartsWithIgnoreCase(essence, kKeyword)) return std::nullopt;
  const std::string name = essence.substr(kKeyword.size());
  const bool quoted = name.size() >= 2 && name.starts_with('"') && name.ends_with('"');
  return quoted ? name.substr(1, name.size() - 2) : name;
}

bool IsSecret(const std::string& path) {
  return BaseName(path) == "slurmdbd.conf" || path.ends_with(".key");
}

bool IsPlainName(Text name) {
  return !name.empty() && !name.starts_with('.') && name.size() <= 2 * kMaxFileNameBytes &&
         name.find_first_of(Text("/\n\0", 3)) == Text::npos;
}

class Gatherer {
 public:
  Gatherer(const std::string& main_path, std::vector<std::string>& notes)
      : folder_(ParentFolder(main_path)), notes_(notes) {
    const Result<std::string> text = ReadFile(main_path, kMaxConfigBytes);
    if (!text.ok() || text->find("%c") == std::string::npos) return;
    Findings ignored;
    for (const ConfLine& line :
         ReadConfLines(*text, main_path, LinesWanted::kWithoutNodesAndPartitions, ignored)) {
      for (const ConfItem& item : line) {
        if (EqualsIgnoreCase(item.key, "ClusterName")) cluster_name_ = ToLower(item.value);
      }
    }
  }

  void Add(const std::string& path, std::string name, bool common, size_t depth) {
    if (depth > kMaxDepth || names_.size() >= kMaxFiles || !names_.insert(name).second) return;
    Result<std::string> text = ReadFile(path, kMaxConfigBytes);
    if (!text.ok()) {
      if (text.error().code != ErrorCode::kNotFound) notes_.push_back(text.error().message);
      return;
    }
    struct stat status = {};
    const bool owner_only = stat(path.c_str(), &status) != 0 || (status.st_mode & S_IROTH) == 0;
    // Its include takes a pattern, and names plugins that are each node's own.
    if (name != "plugstack.conf") *text = FollowIncludes(*text, common, depth);
    files_.push_back({std::move(name), *std::move(text), common, owner_only});
  }

  std::vector<ConfigFile> TakeFiles() { return std::exchange(files_, {}); }

 private:
  std::string FollowIncludes(Text rest, bool common, size_t depth) {
    std::string text;
    while (!rest.empty()) {
      const Text line = TakeLine(rest);
      std::optional<std::string> written = IncludedName(line);
      if (!written || IsSecret(*written)) {
        text += line;
        continue;
      }
      if (const size_t mark = written->find("%c"); mark != std::string::npos)
        written->replace(mark, 2, cluster_name_);
      const std::string name = FlatName(*written);
      Add(JoinPath(folder_, *written), name, common, depth + 1);
      text += fmt::format("Include \"{}\"\n", name);
    }
    return text;
  }

  // Names that differ stay different, and a flat name stays as it is.
  static std::string FlatName(const std::string& written) {
    if (IsPlainName(written) && written != kMainFile) return written;
    const std::string base = BaseName(written).substr(0, kMaxFileNameBytes);
    const auto hash = static_cast<uint32_t>(XXH3_64bits(written.data(), written.size()));
    return fmt::format("{:08x}-{}", hash, base);
  }

  const std::string folder_;
  std::vector<std::string>& notes_;
  std::string cluster_name_;
  std::set<std::string> names_;
  std::vector<ConfigFile> files_;
};

std::string DigestOf(const std::vector<ConfigFile>& files, bool common_only) {
  std::string all;
  for (const ConfigFile& file : files) {
    if (common_only && !file.common) continue;
    all += fmt::format("{}/{}/", file.name, file.text.size()) + file.text;
  }
  return fmt::format("{}-{:016x}", common_only ? "common" : "all",
                     XXH3_64bits(all.data(), all.size()));
}

struct SourceLine {
  std::string where;
  std::string essence;
};

std::vector<SourceLine> CommonLines(const ConfigFiles& files) {
  std::vector<SourceLine> lines;
  for (const ConfigFile& file : files.files) {
    size_t number = 0;
    for (Text rest = file.common ? Text(file.text) : Text(); !rest.empty();) {
      const Text line = TakeLine(rest);
      ++number;
      std::string essence = Essence(line);
      if (essence.empty() || IncludedName(line)) continue;
      lines.push_back({fmt::format("{}:{}", file.name, number), std::move(essence)});
    }
  }
  return lines;
}

// Logs may be open to all.
std::string Shown(const std::string& essence) {
  const size_t pass = ToLower(essence).find("pass=");
  const size_t kept = std::min(kMaxShownBytes, pass == Text::npos ? pass : pass + 5);
  return kept >= essence.size() ? essence : essence.substr(0, kept) + "...";
}

void AddMissing(const std::vector<SourceLine>& lines, const std::vector<SourceLine>& others,
                Text whose, std::vector<std::string>& sentences) {
  std::map<Text, size_t> counts;
  for (const SourceLine& line : others) ++counts[line.essence];
  size_t missing = 0;
  for (const SourceLine& line : lines) {
    if (size_t& left = counts[line.essence]; left != 0) {
      --left;
    } else if (++missing <= kMaxDifferences) {
      sentences.push_back(
          fmt::format("only {} {} has: {}", whose, line.where, Shown(line.essence)));
    }
  }
  if (missing > kMaxDifferences)
    sentences.push_back(fmt::format("and {} more such lines", missing - kMaxDifferences));
}

}  // namespace

ConfigFiles GatherConfigFiles(const std::string& path, std::vector<std::string>& notes) {
  Gatherer gatherer(path, notes);
  gatherer.Add(path, std::string(kMainFile), true, 0);
  std::vector<ConfigFile> main = gatherer.TakeFiles();
  for (const Text name : kCompanions)
    gatherer.Add(JoinPath(ParentFolder(path), name), std::string(name), name == "topology.conf", 0);
  ConfigFiles gathered{.files = gatherer.TakeFiles()};
  std::ranges::move(main, std::back_inserter(gathered.files));
  gathered.digest = DigestOf(gathered.files, false);
  gathered.common_digest = DigestOf(gathered.files, true);
  return gathered;
}

size_t SizeOf(const ConfigFiles& files) {
  size_t bytes = 0;
  for (const ConfigFile& file : files.files) bytes += file.name.size() + file.text.size();
  return bytes;
}

Status CheckFilesForNodes(const ClusterConfig& config) {
  if (!config.node_policy->configless) return {};
  if (SizeOf(*config.files) > kMaxSharedConfigBytes) {
    return Fail("the files for the nodes come to more than {} MiB; use host lists",
                kMaxSharedConfigBytes >> 20);
  }
  RETURN_IF_ERROR(LoadCgroupConfig(config.path));
  const std::string path = JoinPath(ParentFolder(config.path), "gres.conf");
  const Result<std::string> text = ReadFile(path, kMaxConfigBytes);
  if (!text.ok()) return {};
  Findings findings;
  const std::vector<ConfLine> lines = ReadConfLines(*text, path, LinesWanted::kAll, findings);
  RETURN_IF_ERROR(findings.ToStatus());
  for (const NodeConfig& node : config.nodes) {
    Findings own;
    ReadGresConf(lines, config, node, own);
    RETURN_IF_ERROR(own.ToStatus());
  }
  return {};
}

std::vector<std::string> DescribeDifferences(const ConfigFiles& own,
                                             const ConfigFiles& controllers) {
  const std::vector<SourceLine> ours = CommonLines(own);
  const std::vector<SourceLine> theirs = CommonLines(controllers);
  std::vector<std::string> sentences;
  AddMissing(ours, theirs, "the node's", sentences);
  AddMissing(theirs, ours, "the controller's", sentences);
  return sentences;
}

Status StoreConfigFiles(const ConfigFiles& files, const std::string& folder) {
  std::vector<std::string> names;
  for (const ConfigFile& file : files.files) {
    if (!IsPlainName(file.name)) return Fail("{} is no name for a file", Quoted(file.name));
    names.push_back(file.name);
  }
  if (names.empty() || names.back() != kMainFile) return Fail("{} is missing", kMainFile);
  RETURN_IF_ERROR(MakeFolders(folder, 0755));
  // A host's slurmd and sackd may share the folder.
  ASSIGN_OR_RETURN(const Fd lock, OpenFile(folder, O_RDONLY | O_DIRECTORY));
  struct stat status = {};
  if (flock(lock.get(), LOCK_EX) != 0 || fstat(lock.get(), &status) != 0)
    return SystemError("cannot lock {}", folder);
  if (status.st_uid != geteuid() || (status.st_mode & (S_IWGRP | S_IWOTH)) != 0)
    return Fail("{} must belong to this daemon's user, and no one else may write to it", folder);
  const std::string manifest = JoinPath(folder, kManifest);
  const Result<std::string> earlier = ReadFile(manifest, kMaxConfigBytes);
  if (!earlier.ok() && access(JoinPath(folder, kMainFile).c_str(), F_OK) == 0)
    return Fail("{} holds a {} that was not fetched; move it away", folder, kMainFile);
  if (!earlier.ok()) RETURN_IF_ERROR(ReplaceFile(manifest, "", 0644));
  for (const ConfigFile& file : files.files) {
    RETURN_IF_ERROR(
        ReplaceFile(JoinPath(folder, file.name), file.text, file.owner_only ? 0600 : 0644));
  }
  for (const std::string& name : Split(earlier.ok() ? *earlier : "", '\n')) {
    if (IsPlainName(name) && std::ranges::count(names, name) == 0)
      unlink(JoinPath(folder, name).c_str());
  }
  return ReplaceFile(manifest, Join(names, "\n"), 0644);
}

}  // namespace drover
