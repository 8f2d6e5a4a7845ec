#include "config/node_lines.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"
#include "config/setting_table.h"
#include "model/gpu_parts.h"
#include "model/limits.h"

namespace drover {
namespace {

using NodeRow = Setting<NodeLine>;
using Text = std::string_view;
using State = NodeConfig::InitialState;

constexpr uint32_t kMaxCpusPerNode = UINT16_MAX;
constexpr size_t kMaxExpandedBytes = size_t{512} << 20;

Status SetHosts(std::vector<std::string>& out, Text value) {
  Result<std::vector<std::string>> hosts = ExpandHostList(value);
  if (!hosts.ok()) return Fail("{}; write it as in node[01-04,7]", hosts.error().message);
  out = *std::move(hosts);
  return {};
}

Status SetNames(NodeLine& line, Text value, Remarks& /*remarks*/) {
  return SetHosts(line.names, value);
}

Status SetPorts(NodeLine& line, Text value, Remarks& /*remarks*/) {
  const bool bare_range = value.find('[') == Text::npos && value.find('-') != Text::npos;
  std::vector<std::string> ports;
  RETURN_IF_ERROR(SetHosts(ports, bare_range ? fmt::format("[{}]", value) : std::string(value)));
  line.ports.clear();
  for (const std::string& text : ports) {
    ASSIGN_OR_RETURN(const uint16_t port, ParsePort(text));
    line.ports.push_back(port);
  }
  return {};
}

Status SetFeatures(NodeLine& line, Text value, Remarks& /*remarks*/) {
  line.node.features = SplitList(value);
  return {};
}

// sinfo adds the sockets, as in gpu:4(S:0-1), and people paste that.
std::string WithoutParentheses(Text value) {
  std::string text;
  bool inside = false;
  for (const char c : value) {
    if (c != '(' && !inside) text += c;
    inside = inside ? c != ')' : c == '(';
  }
  return inside ? std::string(value) : text;
}

Status AddGres(NodeConfig& node, std::string item) {
  constexpr Text kNoConsume = ":no_consume";
  const size_t mark = ToLower(item).find(kNoConsume);
  if (mark != Text::npos) item.erase(mark, kNoConsume.size());
  const Result<std::vector<Gres>> parsed = ParseGresList(item);
  if (!parsed.ok()) return Fail("{}; write it as in gpu:4 or gpu:a100:4", parsed.error().message);
  if (parsed->empty() || parsed->front().count == 0) return {};
  const Gres& gres = parsed->front();
  if (mark != Text::npos) {
    if (IsGpuOrPart(gres.name)) {
      return Fail("no_consume is not supported for {}; remove it, and share GPUs as shards",
                  gres.name);
    }
    node.unconsumed_gres.push_back(gres.name);
  }
  const auto same = std::ranges::find_if(node.gres, [&](const Gres& other) {
    return other.name == gres.name && other.type == gres.type;
  });
  if (same != node.gres.end()) {
    same->count += gres.count;
  } else if (node.gres.size() < kMaxGresKinds) {
    node.gres.push_back(gres);
  } else {
    return Fail("a node may have at most {} kinds", kMaxGresKinds);
  }
  return {};
}

Status SetGres(NodeLine& line, Text value, Remarks& /*remarks*/) {
  NodeConfig& node = line.node;
  node.gres.clear();
  node.unconsumed_gres.clear();
  for (const std::string& item : SplitList(WithoutParentheses(value))) {
    RETURN_IF_ERROR(AddGres(node, item));
  }
  uint64_t gpus = 0;
  for (const Gres& gres : node.gres) gpus += gres.name == kGpu ? gres.count : 0;
  if (gpus > kMaxCpusPerNode) return Fail("a node may have at most {} GPUs", kMaxCpusPerNode);
  for (const Gres& gres : node.gres) {
    if (gpus == 0 && IsPartOfGpu(gres.name)) {
      return Fail("{0} counts parts of GPUs; name those too, as in gpu:2,{0}:{1}", gres.name,
                  gres.count);
    }
  }
  return {};
}

Status SetState(NodeLine& line, Text value, Remarks& /*remarks*/) {
  RETURN_IF_ERROR(
      ParseChoice(value, "UNKNOWN,IDLE,UP,DOWN,DRAIN,DRAINED,FAIL,FAILING,FUTURE,CLOUD"));
  State& state = line.node.initial_state;
  state = ListHas("DRAIN,DRAINED,FAIL,FAILING", value) ? State::kDrain : State::kUp;
  if (EqualsIgnoreCase(value, "DOWN")) state = State::kDown;
  if (EqualsIgnoreCase(value, "FUTURE")) state = State::kFuture;
  line.node.cloud = EqualsIgnoreCase(value, "CLOUD");
  return {};
}

Status SetReason(NodeLine& line, Text value, Remarks& /*remarks*/) {
  line.node.initial_reason = value;
  return {};
}

template <uint32_t Hardware::* member>
Status SetCount(NodeLine& line, Text value, Remarks& /*remarks*/) {
  return SetNumber(line.node.hardware.*member, value, 1, kMaxCpusPerNode);
}

template <uint64_t Hardware::* member>
Status SetSize(NodeLine& line, Text value, Remarks& /*remarks*/) {
  return SetMebibytes(line.node.hardware.*member, value);
}

constexpr NodeRow kNodeSettings[] = {
    NodeRow::Honoured("NodeName", SetNames),
    NodeRow::Honoured("NodeHostname",
                      [](NodeLine& l, Text v, Remarks&) { return SetHosts(l.hostnames, v); }),
    NodeRow::Honoured("NodeAddr",
                      [](NodeLine& l, Text v, Remarks&) { return SetHosts(l.addresses, v); }),
    NodeRow::Harmless("BcastAddr", "sbcast uses the node's usual address"),
    NodeRow::Honoured("Boards", SetCount<&Hardware::boards>),
    NodeRow::NotYet("CoreSpecCount"),
    NodeRow::Honoured("CoresPerSocket", SetCount<&Hardware::cores_per_socket>),
    NodeRow::NotYet("CpuBind"),
    NodeRow::Honoured("CPUs", SetCount<&Hardware::cpus>).Formerly("Procs"),
    NodeRow::NotYet("CpuSpecList").MetBy("none"),
    NodeRow::Honoured("Features", SetFeatures).Formerly("Feature"),
    NodeRow::Honoured("Gres", SetGres, "no_consume is refused for gpu, shard and mps"),
    NodeRow::Honoured(
        "MemSpecLimit",
        [](NodeLine& l, Text v, Remarks&) { return SetMebibytes(l.node.reserved_memory_mib, v); }),
    NodeRow::NotYet("Parameters"),
    NodeRow::Honoured("Port", SetPorts),
    NodeRow::Honoured("RealMemory", SetSize<&Hardware::memory_mib>),
    NodeRow::Honoured("Reason", SetReason),
    NodeRow::NotYet("RestrictedCoresPerGPU"),
    NodeRow::Honoured("Sockets", SetCount<&Hardware::sockets>),
    NodeRow::Honoured("SocketsPerBoard",
                      [](NodeLine& l, Text v, Remarks&) {
                        return SetNumber(l.sockets_per_board, v, 1, kMaxCpusPerNode);
                      }),
    NodeRow::Honoured("State", SetState),
    NodeRow::Honoured("ThreadsPerCore", SetCount<&Hardware::threads_per_core>),
    NodeRow::Honoured("TmpDisk", SetSize<&Hardware::tmp_disk_mib>),
    NodeRow::NotYet("Topology"),
    NodeRow::NotYet("TRESWeights"),
    NodeRow::Honoured("Weight",
                      [](NodeLine& l, Text v, Remarks&) { return SetNumber(l.node.weight, v); }),
};

constexpr NodeRow kDownNodesSettings[] = {
    NodeRow::Honoured("DownNodes", SetNames),
    NodeRow::Honoured("Reason", SetReason),
    NodeRow::Honoured("State", SetState),
};

constexpr NodeRow kNodeSetSettings[] = {
    NodeRow::Honoured("NodeSet", [](NodeLine&, Text v, Remarks&) { return CheckName(v); }),
    NodeRow::Honoured("Feature", SetFeatures),
    NodeRow::Honoured("Nodes", SetNames),
};

// Works out what the line leaves unsaid.
Status CompleteHardware(Hardware& h, uint32_t sockets_per_board, Remarks& remarks) {
  h.boards = std::max(h.boards, 1U);
  h.threads_per_core = std::max(h.threads_per_core, 1U);
  h.memory_mib = std::max<uint64_t>(h.memory_mib, 1);
  if (sockets_per_board != 0) h.sockets = h.boards * sockets_per_board;
  if (h.sockets == 0) {
    h.cores_per_socket = std::max(h.cores_per_socket, 1U);
    h.sockets = std::max(h.boards, h.cpus / (h.cores_per_socket * h.threads_per_core));
  } else if (h.cores_per_socket == 0) {
    h.cores_per_socket = std::max(1U, h.cpus / h.sockets / h.threads_per_core);
  }
  const uint64_t cores = uint64_t{h.sockets} * h.cores_per_socket;
  const uint64_t threads = cores * h.threads_per_core;
  if (threads > kMaxCpusPerNode) {
    return Fail("Sockets, CoresPerSocket and ThreadsPerCore come to {} CPUs; a node may have {}",
                threads, kMaxCpusPerNode);
  }
  if (h.cpus != 0 && h.cpus != cores && h.cpus != threads) {
    remarks.push_back(fmt::format(
        "CPUs={} is read as {}, the product of Sockets, CoresPerSocket and ThreadsPerCore", h.cpus,
        threads));
  }
  if (h.cpus != cores) h.cpus = static_cast<uint32_t>(threads);
  return {};
}

Status CheckLine(NodeLine& line, Remarks& remarks) {
  if (line.names.empty()) return Fail("no node is named; write it as in NodeName=node[1-4]");
  for (const std::string& name : line.names) {
    RETURN_IF_ERROR(CheckName(name));
    if (EqualsIgnoreCase(name, "ALL")) return Fail("ALL stands for every node; use another name");
  }
  for (const auto& [key, count] : {std::pair{"NodeHostname", line.hostnames.size()},
                                   {"NodeAddr", line.addresses.size()},
                                   {"Port", line.ports.size()}}) {
    if (count > 1 && count < line.names.size()) {
      return Fail("{} lists {} for {} nodes; give one for each, or one for all", key, count,
                  line.names.size());
    }
  }
  NodeConfig& node = line.node;
  RETURN_IF_ERROR(CompleteHardware(node.hardware, line.sockets_per_board, remarks));
  if (node.reserved_memory_mib >= node.hardware.memory_mib) {
    return Fail("MemSpecLimit leaves jobs no memory; make it less than RealMemory");
  }
  return {};
}

size_t SizeOf(const NodeLine& line) {
  size_t bytes = sizeof(NodeConfig) + line.node.initial_reason.size();
  for (const std::string& feature : line.node.features)
    bytes += sizeof(std::string) + feature.size();
  for (const Gres& gres : line.node.gres)
    bytes += sizeof(Gres) + gres.name.size() + gres.type.size();
  for (const auto* list : {&line.hostnames, &line.addresses}) {
    if (!list->empty()) bytes += list->front().size();
  }
  return bytes * line.names.size();
}

template <class T>
const T& Pick(const std::vector<T>& values, size_t index) {
  return values[values.size() == 1 ? 0 : index];
}

}  // namespace

NodeLines::NodeLines(uint16_t default_port, Findings& findings) : findings_(findings) {
  defaults_.ports = {default_port};
  defaults_.node.weight = 1;
}

Status NodeLines::Spend(size_t bytes) {
  spent_bytes_ += bytes;
  if (spent_bytes_ <= kMaxExpandedBytes) return {};
  return Fail("the host lists so far come to more than {} MiB; shorten them",
              kMaxExpandedBytes >> 20);
}

void NodeLines::AddNodes(const ConfLine& items) {
  if (spent_bytes_ > kMaxExpandedBytes) return;
  const std::string& where = items.front().where;
  NodeLine line = defaults_;
  // A line in error still declares its names, lest each partition complain of them too.
  ApplyItems<NodeLine>(kNodeSettings, SettingScope::kNode, items, line, findings_);
  if (EqualsIgnoreCase(items.front().value, "DEFAULT")) {
    line.names.clear();
    defaults_ = std::move(line);
    return;
  }
  if (line.names.empty() && !items.front().value.empty()) return;
  if (const Status room = Spend(SizeOf(line)); !room.ok()) {
    return findings_.AddError(where, room.error().message);
  }
  Remarks remarks;
  const Status status = CheckLine(line, remarks);
  RecordOutcome(items.front(), "NodeName", status, remarks, findings_);
  if (nodes_.size() + line.names.size() > kMaxHostsInList) {
    return findings_.AddError(
        where, fmt::format("more than {} nodes; split the cluster", kMaxHostsInList));
  }
  std::vector<std::string> repeated;
  for (size_t i = 0; i < line.names.size(); ++i) {
    const auto [entry, is_new] = nodes_.try_emplace(line.names[i], line.node);
    if (!is_new) repeated.push_back(line.names[i]);
    if (!is_new || !status.ok()) continue;
    NodeConfig& node = entry->second;
    node.name = line.names[i];
    node.hostname = line.hostnames.empty() ? node.name : Pick(line.hostnames, i);
    node.address = line.addresses.empty() ? node.hostname : Pick(line.addresses, i);
    node.port = line.ports.empty() ? 0 : Pick(line.ports, i);
  }
  if (!repeated.empty()) {
    findings_.AddError(where, fmt::format("NodeName: {} is defined twice; keep one definition",
                                          Quoted(CompressHostList(repeated))));
  }
}

void NodeLines::AddDownNodes(const ConfLine& items) {
  NodeLine line;
  line.node.initial_state = State::kDown;
  line.node.initial_reason = "Set in slurm.conf";
  if (!ApplyItems<NodeLine>(kDownNodesSettings, SettingScope::kDownNodes, items, line, findings_)) {
    return;
  }
  const Result<std::vector<std::string>> names = Resolve(line.names);
  const Status status =
      names.ok() ? Spend(names->size() * line.node.initial_reason.size()) : names.error();
  if (!status.ok()) return RecordOutcome(items.front(), "DownNodes", status, {}, findings_);
  for (const std::string& name : *names) {
    nodes_[name].initial_state = line.node.initial_state;
    nodes_[name].initial_reason = line.node.initial_reason;
  }
}

void NodeLines::AddNodeSet(const ConfLine& items) {
  NodeLine line;
  ApplyItems<NodeLine>(kNodeSetSettings, SettingScope::kNodeSet, items, line, findings_);
  const ConfItem& first = items.front();
  if (nodes_.contains(first.value) || sets_.contains(first.value)) {
    return findings_.AddError(
        first.where, fmt::format("NodeSet: {} already names a node or a set; choose another name",
                                 Quoted(first.value)));
  }
  const std::vector<std::string>& wanted = line.node.features;
  for (const auto& [name, node] : nodes_) {
    if (wanted.empty()) break;
    if (std::find_first_of(node.features.begin(), node.features.end(), wanted.begin(),
                           wanted.end()) != node.features.end()) {
      line.names.push_back(name);
    }
  }
  Result<std::vector<std::string>> names = Resolve(line.names);
  if (!names.ok()) RecordOutcome(first, "NodeSet", names.error(), {}, findings_);
  sets_[first.value] = {first.value, names.ok() ? *std::move(names) : std::vector<std::string>(),
                        wanted};
}

std::vector<std::string> NodeLines::SetsAmong(const std::vector<std::string>& names) const {
  std::vector<std::string> sets;
  for (const std::string& name : names) {
    if (EqualsIgnoreCase(name, kAllNodes)) sets.emplace_back(kAllNodes);
    if (sets_.contains(name)) sets.push_back(name);
  }
  return sets;
}

std::vector<NamedNodeSet> NodeLines::TakeSets() {
  std::vector<NamedNodeSet> sets;
  sets.reserve(sets_.size());
  for (auto& entry : std::exchange(sets_, {})) sets.push_back(std::move(entry.second));
  return sets;
}

Result<std::vector<std::string>> NodeLines::Resolve(const std::vector<std::string>& names) {
  std::set<std::string> found;
  std::vector<std::string> unknown;
  for (const std::string& name : names) {
    if (EqualsIgnoreCase(name, "ALL")) {
      RETURN_IF_ERROR(Spend(nodes_.size() * sizeof(std::string)));
      for (const auto& entry : nodes_) found.insert(found.end(), entry.first);
    } else if (const auto set = sets_.find(name); set != sets_.end()) {
      RETURN_IF_ERROR(Spend(set->second.nodes.size() * sizeof(std::string)));
      found.insert(set->second.nodes.begin(), set->second.nodes.end());
    } else if (nodes_.contains(name)) {
      RETURN_IF_ERROR(Spend(sizeof(std::string) + name.size()));
      found.insert(name);
    } else {
      unknown.push_back(name);
    }
  }
  if (!unknown.empty()) {
    return Fail("no NodeName line defines {}; add one, or correct the list",
                Quoted(CompressHostList(unknown)));
  }
  std::vector<std::string> sorted(found.begin(), found.end());
  std::sort(sorted.begin(), sorted.end(), HostLess);
  return sorted;
}

std::vector<NodeConfig> NodeLines::TakeNodes() {
  std::vector<NodeConfig> nodes;
  nodes.reserve(nodes_.size());
  for (auto& entry : nodes_) nodes.push_back(std::move(entry.second));
  nodes_.clear();
  std::sort(nodes.begin(), nodes.end(),
            [](const NodeConfig& a, const NodeConfig& b) { return HostLess(a.name, b.name); });
  return nodes;
}

std::vector<NodeConfig> ReadDynamicNodes(const ConfLine& line, uint16_t default_port,
                                         Findings& findings) {
  if (EqualsIgnoreCase(line.front().value, "DEFAULT")) {
    findings.AddError(line.front().where, "DEFAULT is no name for a node");
    return {};
  }
  NodeLines lines(default_port, findings);
  lines.AddNodes(line);
  std::vector<NodeConfig> nodes = lines.TakeNodes();
  for (NodeConfig& node : nodes) node.dynamic = true;
  return nodes;
}

std::vector<SettingSpec> NodeSettingSpecs(SettingScope scope) {
  if (scope == SettingScope::kNode) return SpecsOfTable<NodeLine>(kNodeSettings);
  if (scope == SettingScope::kNodeSet) return SpecsOfTable<NodeLine>(kNodeSetSettings);
  return SpecsOfTable<NodeLine>(kDownNodesSettings);
}

}  // namespace drover
