#include "agent/node_equipment.h"

#include <algorithm>
#include <utility>

#include "agent/hardware.h"
#include "base/log.h"
#include "core/node_devices.h"
#include "model/gpu_parts.h"

namespace drover {

Result<DeviceSurvey::Plan> PlanSurvey(const ClusterConfig& config, const NodeConfig& node,
                                      const std::string& spool_folder) {
  DeviceSurvey::Plan plan{.gres = node.gres};
  ASSIGN_OR_RETURN(plan.conf, LoadGresConf(config, node));
  for (const std::string& note : plan.conf.notes) LogWarning("{}", note);
  if (std::ranges::count(node.gres, kGpu, &Gres::name) != 0)
    plan.cores = NumberCores(node.hardware, config.socket_unit);
  if (!spool_folder.empty()) plan.roster_path = JoinPath(spool_folder, "gpus");
  return plan;
}

NodeEquipment::NodeEquipment(Loop& loop, SupervisorRunner& runner, NodeConfig node,
                             DeviceSurvey::Plan plan, Result<Isolation> isolation,
                             TopologyAddress place, OnChange on_change)
    : runner_(runner),
      node_(std::move(node)),
      plan_(std::move(plan)),
      isolation_(std::move(isolation)),
      place_(std::move(place)),
      on_change_(std::move(on_change)),
      watch_(loop, plan_,
             {.on_change =
                  [this] {
                    Equip();
                    on_change_(devices());
                  },
              .wants_readings = [this] { return WantsReadings(); },
              .on_readings = [this](const GpuReadings& readings) { OnReadings(readings); }}) {
  Equip();
}

bool NodeEquipment::WantsReadings() {
  if (!runner_.List().empty()) return true;
  gpu_loads_.clear();
  return false;
}

void NodeEquipment::OnReadings(const GpuReadings& readings) {
  runner_.Share(readings);
  gpu_loads_.clear();
  for (const GpuReading& gpu : readings.gpus)
    gpu_loads_.push_back({gpu.number, gpu.busy_percent, gpu.memory_mib});
}

Status NodeEquipment::Reload(const ClusterConfig& config, const NodeConfig& node,
                             bool forget_faults) {
  Status read = ReadPlan(config, node);
  Equip();
  watch_.Rediscover(plan_, forget_faults);
  return read;
}

void NodeEquipment::Isolate(Result<Isolation> isolation) {
  if (isolation.ok() || !isolation_.ok()) isolation_ = std::move(isolation);
  Equip();
}

Status NodeEquipment::ReadPlan(const ClusterConfig& config, const NodeConfig& node) {
  ASSIGN_OR_RETURN(plan_, PlanSurvey(config, node, ParentFolder(plan_.roster_path)));
  node_ = node;
  place_ = AddressOf(node_.name, config.topology);
  return {};
}

// Devices beyond those that slurm.conf counts are listed too, so that jobs are fenced off from
// them.
void NodeEquipment::Equip() {
  if (!isolation_.ok()) return runner_.Equip(isolation_.error());
  const auto is_part = [](const Device& device) { return IsPartOfGpu(device.name); };
  std::vector<Device> all = devices();
  std::erase_if(all, is_part);
  NodeConfig node = node_;
  AdoptDevices(devices(), node);
  std::ranges::copy_if(node.devices, std::back_inserter(all), is_part);
  runner_.Equip(
      Equipment{node_.hardware, std::move(all), *isolation_, place_.address, place_.pattern});
}

}  // namespace drover
