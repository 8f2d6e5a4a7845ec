#include "cli/drover/host_report.h"

#include <algorithm>

#include "agent/hardware.h"
#include "agent/node_equipment.h"
#include "base/text.h"
#include "base/users.h"
#include "core/node_devices.h"

namespace drover {
namespace {

// Slurm's number for a kind of resource: the bytes of its name, added up four abreast.
uint32_t GresId(std::string_view name) {
  uint32_t id = 0;
  for (size_t i = 0; i < name.size(); ++i)
    id += uint32_t{static_cast<unsigned char>(name[i])} << (i % 4 * 8);
  return id;
}

}  // namespace

void PrintHardware() {
  const AgentInfo host = DescribeHost("/tmp");
  const Hardware& h = host.hardware;
  const int64_t up = UnixSeconds(host.start_time) - UnixSeconds(host.boot_time);
  fmt::print(
      "NodeName={} CPUs={} Boards={} SocketsPerBoard={} CoresPerSocket={} ThreadsPerCore={} "
      "RealMemory={}{}\nUpTime={}-{:02}:{:02}:{:02}\n",
      ShortHostName(), h.cpus, h.boards, h.sockets, h.cores_per_socket, h.threads_per_core,
      h.memory_mib, GresSetting(FindGpus()), up / 86400, up / 3600 % 24, up / 60 % 60, up % 60);
}

Status PrintDevices(const ClusterConfig& config, NodeConfig node) {
  ASSIGN_OR_RETURN(DeviceSurvey::Plan plan, PlanSurvey(config, node, ""));
  DeviceSurvey survey;
  survey.Discover(std::move(plan), /*forget_faults=*/false);
  AdoptDevices(survey.Check(), node);
  for (const Gres& gres : node.gres) {
    if (std::ranges::count(node.devices, gres.name, &Device::name) == 0)
      node.devices.push_back({.name = gres.name, .type = gres.type, .count = gres.count});
  }
  const uint32_t cores = node.hardware.sockets * node.hardware.cores_per_socket;
  for (const Device& device : node.devices) {
    std::vector<std::string> links;
    links.reserve(device.links.size());
    for (const uint32_t count : device.links)
      links.push_back(links.size() == device.number ? "-1" : std::to_string(count));
    std::string line = "slurmd: Gres";
    for (const auto& [key, value] : std::initializer_list<std::pair<std::string_view, std::string>>{
             {"Name", device.name},
             {"Type", device.type},
             {"Count", std::to_string(device.count)},
             {"Index", std::to_string(device.number)},
             {"ID", std::to_string(GresId(device.name))},
             {"File", Join(device.files, ",")},
             {"Cores", device.cores.ToString()},
             {"CoreCnt", device.cores.empty() ? "" : std::to_string(cores)},
             {"Links", Join(links, ",")},
             {"UUID", device.uuid},
             {"Bus", device.bus_id},
             {"Fault", device.fault}}) {
      if (!value.empty()) line += fmt::format(" {}={}", key, value);
    }
    fmt::print("{}\n", Printable(line));
  }
  return {};
}

}  // namespace drover
