// The NodeName, DownNodes and NodeSet lines of slurm.conf.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "config/conf_lines.h"
#include "config/settings.h"
#include "model/node_policy.h"

namespace drover {

// What one line says. In `node.hardware`, zero means not stated.
struct NodeLine {
  std::vector<std::string> names;
  std::vector<std::string> hostnames;
  std::vector<std::string> addresses;
  std::vector<uint16_t> ports;
  uint32_t sockets_per_board = 0;
  NodeConfig node;
};

// Lines are to be added in the file's order, all NodeName lines first.
class NodeLines {
 public:
  NodeLines(uint16_t default_port, Findings& findings);

  void AddNodes(const ConfLine& line);
  void AddDownNodes(const ConfLine& line);
  void AddNodeSet(const ConfLine& line);

  // Replaces ALL and the names of node sets, and returns the nodes once each, in HostLess order.
  Result<std::vector<std::string>> Resolve(const std::vector<std::string>& names);
  // Those of `names` that stand for several nodes.
  std::vector<std::string> SetsAmong(const std::vector<std::string>& names) const;
  std::vector<NamedNodeSet> TakeSets();
  // In HostLess order.
  std::vector<NodeConfig> TakeNodes();

 private:
  // Keeps a short file from asking for unbounded memory through its host lists.
  Status Spend(size_t bytes);

  Findings& findings_;
  NodeLine defaults_;  // From NodeName=DEFAULT.
  std::map<std::string, NodeConfig> nodes_;
  std::map<std::string, NamedNodeSet> sets_;
  size_t spent_bytes_ = 0;
};

// A NodeName line from outside slurm.conf, whose NodeName=DEFAULT does not apply.
std::vector<NodeConfig> ReadDynamicNodes(const ConfLine& line, uint16_t default_port,
                                         Findings& findings);

// `scope` is kNode, kDownNodes or kNodeSet.
std::vector<SettingSpec> NodeSettingSpecs(SettingScope scope);

}  // namespace drover
