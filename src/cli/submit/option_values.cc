#include "cli/submit/option_values.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cstdlib>

#include "base/files.h"
#include "base/host_list.h"
#include "base/signal_names.h"
#include "base/text.h"
#include "model/limits.h"

namespace drover {
namespace {

constexpr size_t kMaxHostFileBytes = size_t{16} << 20;
constexpr uint64_t kMaxWarningSeconds = 65'535;

Result<uint32_t> ParseOneNodeCount(std::string_view text) {
  const bool thousands = text.ends_with('k') || text.ends_with('K');
  const uint32_t unit = thousands ? 1024 : 1;
  const Result<uint64_t> count =
      ParseUnsigned(text.substr(0, text.size() - (thousands ? 1 : 0)), kMaxTasks / unit);
  if (!count.ok() || *count == 0) {
    return Fail("\"{}\" is not a valid node count", Printable(text.substr(0, kMaxShownBytes)));
  }
  return static_cast<uint32_t>(*count) * unit;
}

Status ParseNodeDistribution(const std::string& word, Distribution& distribution) {
  using Kind = Distribution::Kind;
  if (word == "*") return {};
  if (word == "block" || word == "cyclic" || word == "arbitrary") {
    distribution.kind = Kind::kArbitrary;
    if (word == "block") distribution.kind = Kind::kBlock;
    if (word == "cyclic") distribution.kind = Kind::kCyclic;
    return {};
  }
  if (word != "plane" && !word.starts_with("plane=")) {
    return Fail("{} is not block, cyclic, arbitrary or plane=SIZE", Quoted(word));
  }
  const char* inherited = std::getenv("SLURM_DIST_PLANESIZE");
  std::string size = inherited != nullptr ? inherited : "";
  if (word != "plane") size = word.substr(word.find('=') + 1);
  const Result<uint32_t> plane_size = ParseCount(size);
  if (!plane_size.ok()) return Fail("the plane size is missing or invalid, as in plane=2");
  distribution.kind = Kind::kPlane;
  distribution.plane_size = *plane_size;
  return {};
}

Result<Distribution::Spread> ParseSpread(const std::string& word) {
  if (word == "*" || word.empty()) return Distribution::Spread::kDefault;
  if (word == "block") return Distribution::Spread::kBlock;
  if (word == "cyclic") return Distribution::Spread::kCyclic;
  if (word == "fcyclic") return Distribution::Spread::kFullyCyclic;
  return Fail("{} is not block, cyclic or fcyclic", Quoted(word));
}

// Splits at commas that are not inside brackets.
std::vector<std::string_view> HostItems(std::string_view text) {
  std::vector<std::string_view> items;
  size_t start = 0;
  bool bracketed = false;
  for (size_t at = 0; at <= text.size(); ++at) {
    if (at == text.size() || (text[at] == ',' && !bracketed)) {
      if (at > start) items.push_back(text.substr(start, at - start));
      start = at + 1;
    } else if (text[at] == '[' || text[at] == ']') {
      bracketed = text[at] == '[';
    }
  }
  return items;
}

}  // namespace

Error Unsupported(std::string_view reason) { return {ErrorCode::kDenied, std::string(reason)}; }

Status AcceptOnly(std::string_view list, std::initializer_list<std::string_view> words,
                  std::string_view reason) {
  for (const std::string& item : SplitList(ToLower(list))) {
    if (std::find(words.begin(), words.end(), item) == words.end()) return Unsupported(reason);
  }
  return {};
}

Result<uint32_t> ParseCount(std::string_view text, uint32_t least) {
  const Result<uint64_t> count = ParseUnsigned(Trim(text), kMaxTasks);
  if (!count.ok() || *count < least) {
    return Fail("{} \"{}\"", kBadNumberPhrase, Printable(text.substr(0, kMaxShownBytes)));
  }
  return static_cast<uint32_t>(*count);
}

Status ParseNodeCount(std::string_view text, ResourceRequest& resources) {
  if (text.find_first_of(",:") != std::string_view::npos) {
    return Unsupported("give one count or one range, not a list of sizes");
  }
  const size_t dash = text.find('-', 1);
  ASSIGN_OR_RETURN(resources.min_nodes, ParseOneNodeCount(text.substr(0, dash)));
  resources.max_nodes = resources.min_nodes;
  if (dash == std::string_view::npos) return {};
  ASSIGN_OR_RETURN(resources.max_nodes, ParseOneNodeCount(text.substr(dash + 1)));
  if (resources.max_nodes < resources.min_nodes) {
    return Fail("Maximum node count {} is less than minimum node count {}", resources.max_nodes,
                resources.min_nodes);
  }
  return {};
}

Status ParseNodeShape(std::string_view text, ResourceRequest& resources) {
  const std::array<uint32_t*, 3> counts = {&resources.sockets_per_node, &resources.cores_per_socket,
                                           &resources.threads_per_core};
  const std::vector<std::string> parts = Split(text, ':');
  if (parts.size() > counts.size()) return Fail("write SOCKETS[:CORES[:THREADS]]");
  for (size_t i = 0; i < parts.size(); ++i) {
    if (parts[i] == "*" || parts[i].empty()) continue;
    ASSIGN_OR_RETURN(*counts[i], ParseCount(parts[i].substr(0, parts[i].find('-', 1))));
  }
  return {};
}

Status ParseTresPerTask(std::string_view text, ResourceRequest& resources) {
  ASSIGN_OR_RETURN(const std::vector<Gres> list, ParseGresList(text));
  for (const Gres& item : list) {
    if (item.name == "cpu") {
      ASSIGN_OR_RETURN(resources.cpus_per_task, ParseCount(std::to_string(item.count)));
    } else if (item.name == kGpu) {
      resources.gpus_per_task = item.count != 0 ? item : Gres();
    } else {
      return Unsupported("only cpu and gres/gpu can be asked for by the task");
    }
  }
  return {};
}

Result<std::vector<Gres>> ParseGpuList(std::string_view text) {
  std::vector<std::string> items = SplitList(text);
  for (std::string& item : items) item = fmt::format("{}:{}", kGpu, item);
  ASSIGN_OR_RETURN(std::vector<Gres> list, ParseGresList(Join(items, ",")));
  std::erase_if(list, [](const Gres& gpus) { return gpus.count == 0; });
  return list;
}

Result<Gres> ParseGpus(std::string_view text) {
  ASSIGN_OR_RETURN(const std::vector<Gres> list, ParseGpuList(text));
  if (list.size() > 1) return Unsupported("name one type of GPU, or use --gpus-per-node");
  return list.empty() ? Gres() : list.front();
}

Result<Distribution> ParseDistribution(std::string_view text) {
  Distribution distribution;
  for (const std::string& item : SplitList(ToLower(text))) {
    if (item == "pack" || item == "nopack") {
      distribution.pack = item == "pack";
      distribution.no_pack = !distribution.pack;
      continue;
    }
    const std::vector<std::string> levels = Split(item, ':');
    if (levels.size() > 3) return Fail("{} has more than three levels", Quoted(item));
    RETURN_IF_ERROR(ParseNodeDistribution(levels.front(), distribution));
    if (levels.size() > 1) {
      ASSIGN_OR_RETURN(distribution.over_sockets, ParseSpread(levels[1]));
    }
    if (levels.size() > 2) {
      ASSIGN_OR_RETURN(distribution.over_cores, ParseSpread(levels[2]));
    }
  }
  return distribution;
}

Result<WarningSignal> ParseWarningSignal(std::string_view text) {
  WarningSignal warning{.before_end = std::chrono::seconds(60)};
  if (text.empty()) return WarningSignal();
  if (const size_t colon = text.rfind(':'); colon != std::string_view::npos) {
    const std::string flags = ToUpper(text.substr(0, colon));
    if (flags.empty() || flags.find_first_not_of("BR:") != std::string::npos) {
      return Fail("{} is not [B:]SIGNAL[@SECONDS]", Quoted(text));
    }
    if (flags.find('R') != std::string::npos) {
      return Fail(
          "R: is not supported, since no reservation has a MaxStartDelay for the job to overlap");
    }
    warning.batch_shell_only = flags.find('B') != std::string::npos;
    text.remove_prefix(colon + 1);
  }
  const size_t at = text.find('@');
  ASSIGN_OR_RETURN(warning.signal, ParseSignal(text.substr(0, at)));
  if (at != std::string_view::npos) {
    ASSIGN_OR_RETURN(const uint64_t seconds,
                     ParseUnsigned(text.substr(at + 1), kMaxWarningSeconds));
    warning.before_end = std::chrono::seconds(seconds);
  }
  return warning;
}

Result<std::string> ReadHostFile(const std::string& path) {
  ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxHostFileBytes));
  std::string list;
  bool in_comment = false;
  for (const char c : text) {
    in_comment = c != '\n' && (in_comment || c == '#');
    const bool separates = in_comment || c == ',' || Trim(std::string_view(&c, 1)).empty();
    if (!separates) {
      list += c;
    } else if (!list.empty() && list.back() != ',') {
      list += ',';
    }
  }
  if (list.empty()) return Fail("{} names no host", Quoted(path));
  if (list.back() == ',') list.pop_back();
  return list;
}

Result<std::vector<std::string>> ExpandRequestedHosts(const std::string& text) {
  std::string list = text;
  if (text.find('/') != std::string::npos) {
    ASSIGN_OR_RETURN(list, ReadHostFile(text));
  }
  std::vector<std::string> hosts;
  for (const std::string_view item : HostItems(list)) {
    const size_t star = item.find('*');
    uint64_t repeats = 1;
    if (star != std::string_view::npos) {
      ASSIGN_OR_RETURN(repeats, ParseUnsigned(item.substr(star + 1), kMaxHostsInList));
    }
    ASSIGN_OR_RETURN(const std::vector<std::string> names, ExpandHostList(item.substr(0, star)));
    if (hosts.size() + (names.size() * repeats) > kMaxHostsInList) {
      return Fail("{} names more than {} hosts", Quoted(text), kMaxHostsInList);
    }
    for (const std::string& name : names) hosts.insert(hosts.end(), repeats, name);
  }
  return hosts;
}

}  // namespace drover
