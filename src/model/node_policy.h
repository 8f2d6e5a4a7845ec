// What slurm.conf says of nodes that come and go: dynamic nodes, power saving and reboots.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/cluster_config.h"

namespace drover {

// The set of every node, among Partition::node_sets.
inline constexpr std::string_view kAllNodes = "ALL";

struct NamedNodeSet {
  std::string name;
  std::vector<std::string> nodes;     // Those of slurm.conf.
  std::vector<std::string> features;  // A dynamic node with any of these belongs too.
};

// One part of SuspendExcNodes.
struct SparedNodes {
  std::vector<std::string> names;  // Of nodes and node sets.
  std::optional<uint32_t> count;   // How many of them to keep idle and up. Not set: all.
};

struct PowerPolicy {
  std::string suspend_program;
  std::string resume_program;
  std::string resume_fail_program;
  Duration suspend_time = kUnlimited;
  Duration suspend_timeout = std::chrono::seconds(30);
  Duration resume_timeout = std::chrono::seconds(60);
  uint32_t suspend_rate = 60;  // Nodes a minute, as is the next. Zero: no limit.
  uint32_t resume_rate = 300;
  std::vector<SparedNodes> spared_nodes;
  std::vector<std::string> spared_partitions;
  std::vector<std::string> spared_states;  // In upper case.
  bool idle_on_suspend = false;

  bool enabled() const { return !suspend_program.empty() && !resume_program.empty(); }
};

struct NodePolicy {
  PowerPolicy power;
  std::string reboot_program;
  bool reboot_from_controller = false;
  bool configless = false;
  bool cloud_reg_addrs = false;
  bool keep_partitions = false;  // ReconfigFlags, as is the next.
  bool keep_partition_states = false;
  uint32_t max_node_count = 0;
  uint16_t agent_port = 0;  // SlurmdPort
  std::vector<NamedNodeSet> node_sets;
  Partition partition_defaults;  // What `scontrol create` starts from.
};

}  // namespace drover
