// The settings of slurm.conf that concern the whole cluster.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

#include "config/controller_hosts.h"
#include "config/setting_table.h"
#include "model/cluster_config.h"
#include "model/node_policy.h"
#include "model/scheduling_config.h"

namespace drover {

// A configuration being read, with the settings that only give defaults to nodes and partitions.
struct ClusterDraft {
  ClusterConfig config;
  ControllerLines controllers;
  SchedulingConfig scheduling;
  NodePolicy node_policy;
  MemoryPolicy memory;
  uint32_t default_cpus_per_gpu = 0;
  Duration over_time_limit{};
  bool disable_root_jobs = false;
  bool least_loaded_first = false;
  bool whole_nodes = false;  // select/linear
  std::string interactive_step_options;
  std::string plug_stack;
  uint16_t agent_port = 0;
  bool value_is_stated = false;  // Not a default.
  std::string shown_value;       // Of the setting being applied, which may spell it better.
};

// In the order of `scontrol show config`, which is also that in which they are applied.
std::span<const Setting<ClusterDraft>> ClusterSettings();

}  // namespace drover
