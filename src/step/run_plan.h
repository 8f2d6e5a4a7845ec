// All that a supervisor knows when it is born.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "model/isolation.h"
#include "model/node_orders.h"

namespace drover {

// What is the same for all of an agent's runs.
struct NodeContext {
  std::string node;
  std::string spool_folder;
  std::string config_path;
};

// What the node has, as its agent knew when it started the run.
struct Equipment {
  Hardware configured;  // By which CPUs are numbered.
  std::vector<Device> devices;
  Isolation isolation;
  std::string topology_address;  // Empty if it is not known, as is the next.
  std::string topology_pattern;
  FIELDS(configured, devices, isolation, topology_address, topology_pattern)
};

struct RunPlan {
  NodeContext context;
  NodeSettings settings;
  Launch launch;
  std::vector<uint32_t> groups;  // The owner's.
  Equipment equipment;
  uint32_t node_number = 0;     // This node's place among the step's.
  uint64_t max_open_files = 0;  // The agent's limit, which the supervisor raises for itself.
  int mount_namespace = -1;     // The job's, if it has private folders. It stays open.

  const Job& job() const { return *launch.job; }
  const Step& step() const { return *launch.step; }
  const StepNode& part() const { return step().nodes[node_number]; }
  bool batch() const { return launch.run.step == StepId::kBatch; }
};

}  // namespace drover
