#include "config/gres_conf.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/files.h"
#include "base/host_list.h"
#include "base/text.h"
#include "config/conf_lines.h"
#include "config/setting_table.h"
#include "model/gpu_parts.h"

namespace drover {
namespace {

using Text = std::string_view;

constexpr uint32_t kMaxCoreNumber = 65535;
constexpr int64_t kMaxLinks = 1024;
constexpr Text kOldCores = "CPUs";

struct Line {
  std::string where;
  bool for_some_nodes = false;
  std::vector<std::string> nodes;
  std::string detection;
  std::string name;
  std::string type;
  std::optional<uint64_t> count;
  std::vector<std::string> files;
  std::vector<std::string> files_of_one;
  IdSet cores;
  bool cores_are_cpus = false;
  std::vector<uint32_t> links;
  std::vector<std::string> flags;  // In lower case.
};

// Paths with commas between them, each with at most one list of ranges in brackets.
Status SetFiles(std::vector<std::string>& files, Text value) {
  if (value.empty()) return Fail("it is empty; write it as in /dev/nvidia[0-3]");
  while (!value.empty()) {
    const size_t open = std::min(value.find_first_of("[,"), value.size());
    const size_t close = value.substr(open).starts_with('[') ? value.find(']', open) : open - 1;
    if (!value.starts_with('/') || close == Text::npos) {
      return Fail("{} is not a full path; write it as in /dev/nvidia[0-3]", Quoted(value));
    }
    const size_t end = std::min(value.find(',', close + 1), value.size());
    const Text suffix = value.substr(close + 1, end - close - 1);
    const Result<std::vector<std::string>> numbers =
        ExpandHostList(fmt::format("x{}", value.substr(open, close + 1 - open)));
    if (!numbers.ok() || value.substr(0, open).find_first_of("*?]") != Text::npos ||
        suffix.find_first_of("*?[]") != Text::npos) {
      return Fail("{} is not valid; use one range and no wildcard, as in /dev/nvidia[0-3,6]",
                  Quoted(value.substr(0, end)));
    }
    if (files.size() + numbers->size() > kMaxDevicesPerNode) {
      return Fail("more than {} files; shorten the range", kMaxDevicesPerNode);
    }
    for (const std::string& number : *numbers) {
      files.push_back(fmt::format("{}{}{}", value.substr(0, open), number.substr(1), suffix));
    }
    value.remove_prefix(std::min(end + 1, value.size()));
  }
  return {};
}

Status SetCount(Line& line, Text value) {
  const Result<std::vector<Gres>> list = ParseGresList(fmt::format("x:y:{}", value));
  if (!list.ok() || list->size() != 1 || value.ends_with(',')) {
    return Fail("{} is not valid; use a whole number, with K, M, G or T if need be", Quoted(value));
  }
  line.count = list->front().count;
  return {};
}

Status SetCores(Line& line, Text value) {
  if (value.starts_with('[') && value.ends_with(']')) value = value.substr(1, value.size() - 2);
  Result<IdSet> cores = IdSet::Parse(value, kMaxCoreNumber);
  if (!cores.ok()) return Fail("{} is not valid; write it as in 0-7,16-23", Quoted(value));
  line.cores = *std::move(cores);
  return {};
}

Status SetLinks(Line& line, Text value) {
  for (const std::string& item : SplitList(value)) {
    const Result<int64_t> count = ParseSigned(item, -1, kMaxLinks);
    if (!count.ok() || line.links.size() == kMaxDevicesPerNode) {
      return Fail("{} is not valid; give a count for each device and -1 for this one, as in -1,2,0",
                  Quoted(value));
    }
    line.links.push_back(static_cast<uint32_t>(std::max<int64_t>(*count, 0)));
  }
  return {};
}

Status SetFlags(Line& line, Text value) {
  for (const std::string& flag : SplitList(value)) {
    RETURN_IF_ERROR(ParseChoice(flag,
                                "CountOnly,explicit,one_sharing,all_sharing,nvidia_gpu_env,"
                                "amd_gpu_env,intel_gpu_env,opencl_env,no_gpu_env,env_uuid"));
    line.flags.push_back(ToLower(flag));
  }
  return {};
}

Status SetWord(std::string& word, Text value) {
  const Result<std::vector<Gres>> list = ParseGresList(fmt::format("x:{}:1", value));
  if (!list.ok() || list->size() != 1 || list->front().type != value) {
    return Fail("{} is not valid; use letters, digits and _ - . +", Quoted(value));
  }
  word = value;
  return {};
}

Status SetItem(Line& line, Text key, Text value) {
  const auto is = [&](Text name) { return EqualsIgnoreCase(key, name); };
  if (is("Name")) return SetWord(line.name, value);
  if (is("Type")) return SetWord(line.type, value);
  if (is("File") || is("Files")) return SetFiles(line.files, value);
  if (is("MultipleFiles")) return SetFiles(line.files_of_one, value);
  if (is("Count")) return SetCount(line, value);
  if (is("Links") || is("Link")) return SetLinks(line, value);
  if (is("Flags")) return SetFlags(line, value);
  if (is("Cores") || is(kOldCores)) {
    line.cores_are_cpus = is(kOldCores);
    return SetCores(line, value);
  }
  if (is("NodeName")) {
    line.for_some_nodes = true;
    ASSIGN_OR_RETURN(line.nodes, ExpandHostList(value));
    if (line.nodes.empty()) return Fail("it is empty; name the nodes, or leave it out for all");
    return {};
  }
  if (is("AutoDetect")) {
    RETURN_IF_ERROR(ParseChoice(value, "nvml,nvidia,off,rsmi,oneapi,nrt"));
    line.detection = ToLower(value);
    return {};
  }
  return Fail(
      "unknown setting; gres.conf has AutoDetect, Cores, Count, File, Flags, Links, MultipleFiles, "
      "Name, NodeName and Type");
}

bool HasFlag(const Line& line, Text flag) { return std::ranges::count(line.flags, flag) != 0; }

std::optional<GpuVariables> VariablesOf(const Line& line) {
  const GpuVariables variables{.cuda = HasFlag(line, "nvidia_gpu_env"),
                               .rocr = HasFlag(line, "amd_gpu_env"),
                               .level_zero = HasFlag(line, "intel_gpu_env"),
                               .opencl = HasFlag(line, "opencl_env")};
  if (variables == GpuVariables() && !HasFlag(line, "no_gpu_env")) return std::nullopt;
  return variables;
}

// What can be told without knowing the node.
Status CheckLine(const Line& line, size_t items) {
  if (line.name.empty()) {
    if (!line.detection.empty() && items == (line.for_some_nodes ? 2 : 1)) return {};
    return Fail("the line has no Name; add one, as in Name=gpu");
  }
  if (!line.files.empty() && !line.files_of_one.empty()) {
    return Fail("File and MultipleFiles exclude each other; keep one");
  }
  const size_t devices = line.files_of_one.empty() ? line.files.size() : 1;
  if (IsPartOfGpu(line.name)) {
    if (devices > 1 && line.count.value_or(devices) % devices != 0) {
      return Fail("Count={} can't be divided among {} GPUs; use a multiple, or a line for each",
                  *line.count, devices);
    }
  } else if (devices != 0 && line.count.value_or(devices) != devices) {
    return Fail("Count={}, but the line names {} device(s); leave Count out", *line.count, devices);
  }
  if (line.name == kGpu && line.count > kMaxDevicesPerNode) {
    return Fail("a node may have at most {} GPUs; lower Count", kMaxDevicesPerNode);
  }
  if (!line.links.empty() && devices > 1) {
    return Fail("Links is about one device; write a line for each file");
  }
  if (HasFlag(line, "no_gpu_env") && VariablesOf(line) != GpuVariables()) {
    return Fail("no_gpu_env excludes the other flags for variables; keep one or the other");
  }
  return {};
}

class NodeReader {
 public:
  NodeReader(const ClusterConfig& config, const NodeConfig& node, Findings& findings)
      : config_(config), node_(node), findings_(findings) {}

  void Read(const Line& line) {
    if (line.for_some_nodes && std::ranges::count(line.nodes, node_.name) == 0) return;
    Status status = line.detection.empty() ? Status() : ReadDetection(line);
    if (status.ok() && !line.name.empty()) status = ReadResource(line);
    if (!status.ok()) findings_.AddError(line.where, status.error().message);
  }

  GresConf Finish() {
    const std::optional<Line>& chosen = own_detection_ ? own_detection_ : common_detection_;
    if (chosen) ApplyDetection(*chosen);
    const std::set<std::string>& gpu_files = files_[std::string(kGpu)];
    for (const auto& [file, where] : shared_files_) {
      if (gpu_files.empty() || gpu_files.contains(file) ||
          conf_.detection == GresConf::Detection::kRequired) {
        continue;
      }
      findings_.AddError(where,
                         fmt::format("{} is no GPU's file; add a Name=gpu line for it", file));
    }
    return std::move(conf_);
  }

 private:
  bool NodeHas(Text name) const { return std::ranges::count(node_.gres, name, &Gres::name) != 0; }

  Status ReadDetection(const Line& line) {
    std::optional<Line>& earlier = line.for_some_nodes ? own_detection_ : common_detection_;
    if (earlier && earlier->detection != line.detection) {
      return Fail("AutoDetect={} contradicts {}; keep one", line.detection, earlier->where);
    }
    earlier = line;
    return {};
  }

  void ApplyDetection(const Line& line) {
    const bool supported = line.detection == "nvml" || line.detection == "nvidia";
    conf_.detection = supported ? GresConf::Detection::kRequired : GresConf::Detection::kOff;
    if (supported || line.detection == "off" || !NodeHas(kGpu)) return;
    const std::string lack = fmt::format("AutoDetect={} is not supported", line.detection);
    if (files_[std::string(kGpu)].empty()) {
      return findings_.AddError(line.where, lack +
                                                "; name the cards, as in Name=gpu "
                                                "File=/dev/dri/renderD[128-131]");
    }
    findings_.AddNote(line.where, lack + ": the GPUs are those that File names");
    if (conf_.variables) return;
    conf_.variables = {.rocr = line.detection == "rsmi", .level_zero = line.detection == "oneapi"};
  }

  Status ReadFlags(const Line& line) {
    if (HasFlag(line, "explicit")) {
      findings_.AddNote(
          line.where, "Flags=explicit is not yet in effect: a job with a whole node gets this too");
    }
    if (HasFlag(line, line.name == kMps ? "all_sharing" : "one_sharing")) {
      findings_.AddNote(line.where, "one_sharing and all_sharing are not yet in effect");
    }
    const std::optional<GpuVariables> variables = VariablesOf(line);
    if (line.name != kGpu) return {};
    conf_.uuids = conf_.uuids || HasFlag(line, "env_uuid");
    if (variables && conf_.variables && variables != conf_.variables) {
      return Fail("node {}'s GPUs have different Flags for variables; give all the same",
                  node_.name);
    }
    if (variables) conf_.variables = variables;
    return {};
  }

  // Old files count hardware threads as the kernel does: every core's first, then every second.
  Result<IdSet> CoresOf(const Line& line) {
    const Hardware& hardware = node_.hardware;
    const uint32_t cores = std::max(1U, hardware.sockets * hardware.cores_per_socket);
    const uint32_t threads = cores * std::max(1U, hardware.threads_per_core);
    if (line.cores.empty()) return IdSet();
    if (!line.cores_are_cpus && line.cores.back() < cores) return line.cores;
    if (!line.cores_are_cpus && line.cores.back() >= threads) {
      return Fail("Cores={}, but node {} has cores 0-{}; correct this or its line in slurm.conf",
                  line.cores.ToString(), node_.name, cores - 1);
    }
    IdSet near;
    for (const uint32_t cpu : line.cores.ToVector()) {
      if (cpu < threads) near.Insert(cpu % cores);
    }
    findings_.AddNote(
        line.where,
        fmt::format("{}={} is read as {}: node {} has {} cores, and Cores= counts "
                    "cores, not threads",
                    line.cores_are_cpus ? kOldCores : "Cores", line.cores.ToString(),
                    near.empty() ? "any core" : "Cores=" + near.ToString(), node_.name, cores));
    return near;
  }

  Status ReadResource(const Line& line) {
    if (!NodeHas(line.name)) {
      if (!ListHas("gpu,mps,shard,nic", line.name) || line.name != ToLower(line.name)) {
        if (std::ranges::count(config_.gres_types, line.name) == 0) {
          return Fail("{} is not in slurm.conf's GresTypes; correct it, or add it there",
                      Quoted(line.name));
        }
      }
      findings_.AddNote(line.where, fmt::format("passed over: node {} has no Gres={} in slurm.conf",
                                                node_.name, line.name));
      return {};
    }
    RETURN_IF_ERROR(ReadFlags(line));
    GresConf::Entry entry{.name = line.name, .type = line.type, .links = line.links};
    ASSIGN_OR_RETURN(entry.cores, CoresOf(line));
    std::vector<std::vector<std::string>> devices;
    devices.reserve(line.files.size() + 1);
    for (const std::string& file : line.files) devices.push_back({file});
    if (!line.files_of_one.empty()) devices.push_back(line.files_of_one);
    RETURN_IF_ERROR(ClaimFiles(line));
    if (devices.empty() && line.name != kGpu && (!entry.cores.empty() || !entry.links.empty())) {
      findings_.AddNote(line.where, "Cores and Links mean nothing without File");
    }
    if (devices.empty()) devices.emplace_back();
    entry.count = line.count.value_or(devices.size()) / devices.size();
    if (conf_.entries.size() + devices.size() > 4 * kMaxDevicesPerNode) {
      return Fail("node {} has more than {} devices", node_.name, 4 * kMaxDevicesPerNode);
    }
    for (std::vector<std::string>& files : devices) {
      entry.files = std::move(files);
      conf_.entries.push_back(entry);
    }
    return {};
  }

  Status ClaimFiles(const Line& line) {
    std::set<std::string>& claimed = files_[line.name];
    // MIG instances share their GPU's file, so only the whole set must be new.
    if (!line.files_of_one.empty() && !claimed.insert(Join(line.files_of_one, ",")).second) {
      return Fail("these files are an earlier line's; give each device its own");
    }
    for (const std::string& file : line.files) {
      if (!claimed.insert(file).second) {
        return Fail("{} is named twice for node {}; remove one", file, node_.name);
      }
      if (IsPartOfGpu(line.name)) shared_files_.emplace(file, line.where);
    }
    claimed.insert(line.files_of_one.begin(), line.files_of_one.end());
    return {};
  }

  const ClusterConfig& config_;
  const NodeConfig& node_;
  Findings& findings_;
  GresConf conf_;
  std::optional<Line> common_detection_;
  std::optional<Line> own_detection_;
  std::map<std::string, std::set<std::string>> files_;  // By Name.
  std::map<std::string, std::string> shared_files_;     // And where each is named.
};

std::optional<Line> ParseLine(const ConfLine& items, Findings& findings) {
  Line line{.where = items.front().where};
  std::set<std::string> seen;
  bool good = true;
  for (const ConfItem& item : items) {
    const Status status = seen.insert(ToLower(item.key)).second
                              ? SetItem(line, item.key, item.value)
                              : Fail("given twice; start a new line for each resource");
    if (status.ok()) continue;
    findings.AddError(item.where, fmt::format("{}: {}", item.key, status.error().message));
    good = false;
  }
  if (!good) return std::nullopt;
  const Status status = CheckLine(line, items.size());
  if (status.ok()) return line;
  findings.AddError(line.where, status.error().message);
  return std::nullopt;
}

}  // namespace

GresConf ReadGresConf(const std::vector<ConfLine>& lines, const ClusterConfig& config,
                      const NodeConfig& node, Findings& findings) {
  NodeReader reader(config, node, findings);
  for (const ConfLine& items : lines) {
    if (const std::optional<Line> line = ParseLine(items, findings)) reader.Read(*line);
  }
  return reader.Finish();
}

Result<GresConf> ParseGresConf(std::string_view text, const std::string& path,
                               const ClusterConfig& config, const NodeConfig& node) {
  Findings findings;
  GresConf conf =
      ReadGresConf(ReadConfLines(text, path, LinesWanted::kAll, findings), config, node, findings);
  RETURN_IF_ERROR(findings.ToStatus());
  conf.notes = findings.notes();
  return conf;
}

Result<GresConf> LoadGresConf(const ClusterConfig& config, const NodeConfig& node) {
  const std::string path = JoinPath(ParentFolder(config.path), "gres.conf");
  const Result<std::string> text = ReadFile(path, kMaxConfigBytes);
  if (text.ok()) return ParseGresConf(*text, path, config, node);
  if (text.error().code == ErrorCode::kNotFound) return GresConf();
  return text.error();
}

}  // namespace drover
