#include "agent/node_identity.h"

#include <algorithm>
#include <thread>
#include <utility>

#include "agent/config_source.h"
#include "agent/hardware.h"
#include "base/log.h"
#include "base/text.h"
#include "base/users.h"
#include "config/node_lines.h"
#include "config/setting_table.h"
#include "gpu/found_gpu.h"
#include "gpu/survey.h"
#include "wire/sockets.h"

namespace drover {
namespace {

using Text = std::string_view;

constexpr Text kOption = "--conf";
constexpr int kBackgroundTries = 30;

Result<NodeConfig> FindListedNode(const ClusterConfig& config, const std::string& name) {
  if (!name.empty()) {
    const auto node = std::ranges::find(config.nodes, name, &NodeConfig::name);
    if (node != config.nodes.end()) return *node;
    return Fail("{} has no node {}; add a NodeName line for it, or join with -Z", config.path,
                Quoted(name));
  }
  const std::string own_name = ShortHostName();
  for (const Text host : {Text(own_name), Text("localhost")}) {
    for (const NodeConfig& node : config.nodes) {
      if (node.hostname.substr(0, node.hostname.find('.')) == host || node.name == host)
        return node;
    }
  }
  return Fail(
      "{} has no node on host {}; add a NodeName line for it, name a node with -N, or join with -Z",
      config.path, own_name);
}

// `keys` is comma-separated.
const ConfItem* FindItem(const ConfLine& line, Text keys) {
  const auto item =
      std::ranges::find_if(line, [&](const ConfItem& one) { return ListHas(keys, one.key); });
  return item == line.end() ? nullptr : &*item;
}

// Adds what the host has, of each kind that the line says nothing about.
void AddFindings(const ClusterConfig& config, ConfLine& line) {
  const Hardware found = FindHardware("/tmp", config.socket_unit);
  const auto add = [&](const char* key, const auto& value) {
    line.push_back({key, fmt::format("{}", value), std::string(kOption)});
  };
  if (FindItem(line, "CPUs,Procs,Boards,Sockets,SocketsPerBoard,CoresPerSocket,ThreadsPerCore") ==
      nullptr) {
    add("Sockets", found.sockets);
    add("CoresPerSocket", found.cores_per_socket);
    add("ThreadsPerCore", found.threads_per_core);
  }
  if (FindItem(line, "RealMemory") == nullptr) add("RealMemory", found.memory_mib);
  if (FindItem(line, "Gres") != nullptr || std::ranges::count(config.gres_types, kGpu) == 0) return;
  const std::string gres = GresSetting(FindGpus());
  if (!gres.empty()) add("Gres", gres.substr(gres.find('=') + 1));
}

Result<NodeIdentity> DefineNode(const ClusterConfig& config, const NodeWish& wish) {
  Findings findings;
  ConfLine line = {{"NodeName", wish.name, std::string(kOption)}};
  for (ConfLine& part :
       ReadConfLines(wish.settings, std::string(kOption), LinesWanted::kAll, findings)) {
    for (ConfItem& item : part) {
      if (!EqualsIgnoreCase(item.key, "NodeName")) {
        line.push_back(std::move(item));
      } else if (wish.name.empty()) {
        line.front().value = item.value;
      } else if (item.value != wish.name) {
        findings.AddError(item.where, "NodeName differs from what -N says; keep one");
      }
    }
  }
  if (line.front().value.empty()) line.front().value = ShortHostName();
  AddFindings(config, line);
  std::vector<NodeConfig> nodes = ReadDynamicNodes(line, config.node_policy->agent_port, findings);
  RETURN_IF_ERROR(findings.ToStatus());
  if (nodes.size() != 1) return Fail("an agent serves one node, not {}", Quoted(line[0].value));
  for (const std::string& note : findings.notes()) LogWarning("{}", note);
  NodeIdentity identity{.node = std::move(nodes.front()), .defines_node = true};
  if (FindItem(line, "NodeAddr") != nullptr) identity.stated_address = identity.node.address;
  if (FindItem(line, "NodeHostname") != nullptr) identity.stated_hostname = identity.node.hostname;
  return identity;
}

Result<NodeConfig> ClaimFuture(const ClusterConfig& config, const DaemonOptions& options,
                               const std::string& feature) {
  ASSIGN_OR_RETURN(const Endpoint controller, FindController(config, options));
  for (int tries = 1;; ++tries) {
    const Result<Welcome> answer =
        AskController(config.auth, controller,
                      ClaimFutureNode{FindHardware("/tmp", config.socket_unit), feature,
                                      ShortHostName(), FindSourceAddress(config, options)});
    if (answer.ok() && answer->node) return *answer->node;
    if (answer.ok()) return Fail("the controller named no node");
    if (answer.error().code != ErrorCode::kUnreachable ||
        (!options.foreground && tries == kBackgroundTries))
      return Fail("cannot be given a node: {}", answer.error().message);
    if (tries == 1) LogWarning("waiting for the controller: {}", answer.error().message);
    std::this_thread::sleep_for(std::chrono::seconds(1));
  }
}

}  // namespace

Result<NodeIdentity> FindIdentity(const ClusterConfig& config, const DaemonOptions& options,
                                  const NodeWish& wish) {
  NodeIdentity identity;
  if (wish.dynamic) {
    ASSIGN_OR_RETURN(identity, DefineNode(config, wish));
  } else if (wish.future_feature) {
    ASSIGN_OR_RETURN(identity.node, ClaimFuture(config, options, *wish.future_feature));
  } else {
    ASSIGN_OR_RETURN(identity.node, FindListedNode(config, wish.name));
  }
  identity.claims_reboot = wish.claims_reboot;
  return identity;
}

std::string FindSourceAddress(const ClusterConfig& config, const DaemonOptions& options) {
  const Result<Endpoint> controller = FindController(config, options);
  return controller.ok() ? SourceAddressTowards(controller->address, controller->port) : "";
}

}  // namespace drover
