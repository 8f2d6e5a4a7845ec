// Keeps the supervisors told of the node's isolation and devices, and of how busy its GPUs are.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "agent/device_watch.h"
#include "agent/supervisor_runner.h"
#include "config/topology_conf.h"

namespace drover {

// Reads gres.conf, and logs its notes. Without a `spool_folder`, nothing is remembered.
Result<DeviceSurvey::Plan> PlanSurvey(const ClusterConfig& config, const NodeConfig& node,
                                      const std::string& spool_folder);

class NodeEquipment {
 public:
  using OnChange = std::function<void(const std::vector<Device>&)>;

  NodeEquipment(Loop& loop, SupervisorRunner& runner, NodeConfig node, DeviceSurvey::Plan plan,
                Result<Isolation> isolation, TopologyAddress place, OnChange on_change);

  const std::vector<Device>& devices() const { return watch_.devices(); }
  const std::vector<GpuLoad>& gpu_loads() const { return gpu_loads_; }
  // Looks at the devices again. If the files are in error, it is with what they said before.
  Status Reload(const ClusterConfig& config, const NodeConfig& node, bool forget_faults);
  // After an error the last good one stays, for the steps of running jobs. Without one, nothing
  // runs.
  void Isolate(Result<Isolation> isolation);

 private:
  Status ReadPlan(const ClusterConfig& config, const NodeConfig& node);
  void Equip();
  bool WantsReadings();
  void OnReadings(const GpuReadings& readings);

  SupervisorRunner& runner_;
  NodeConfig node_;
  DeviceSurvey::Plan plan_;
  Result<Isolation> isolation_;
  TopologyAddress place_;
  const OnChange on_change_;
  std::vector<GpuLoad> gpu_loads_;  // As of the latest look.
  DeviceWatch watch_;
};

}  // namespace drover
