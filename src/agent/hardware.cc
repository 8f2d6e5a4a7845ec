#include "agent/hardware.h"

#include <sched.h>
#include <sys/statvfs.h>
#include <sys/sysinfo.h>
#include <sys/utsname.h>

#include <algorithm>
#include <array>
#include <ctime>
#include <map>
#include <string_view>
#include <vector>

#include "agent/processors.h"
#include "base/files.h"
#include "base/log.h"
#include "base/version.h"
#include "step/cpu_map.h"

namespace drover {
namespace {

constexpr size_t kCpuSets = 64;  // Of 1024 CPUs each.
constexpr size_t kMaxIdBytes = 64;

std::vector<uint32_t> AllowedCpus() {
  std::array<cpu_set_t, kCpuSets> mask{};
  if (sched_getaffinity(0, sizeof mask, mask.data()) != 0) return {0};
  std::vector<uint32_t> cpus;
  for (uint32_t cpu = 0; cpu < kCpuSets * CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET_S(cpu, sizeof mask, mask.data())) cpus.push_back(cpu);
  }
  return cpus;
}

std::string TopologyId(uint32_t cpu, std::string_view name, const std::string& otherwise) {
  const Result<std::string> id =
      ReadFile(fmt::format("/sys/devices/system/cpu/cpu{}/topology/{}", cpu, name), kMaxIdBytes);
  return id.ok() ? *id : otherwise;
}

// By the kernel's number of each CPU. Empty for packages, which need no hwloc.
std::map<uint32_t, uint32_t> SocketNumbers(SocketUnit unit) {
  std::map<uint32_t, uint32_t> sockets;
  if (unit == SocketUnit::kPackage) return sockets;
  if (const Result<std::vector<Processor>> processors = LoadProcessors(unit); processors.ok()) {
    for (const Processor& processor : *processors) sockets[processor.number] = processor.socket;
  } else {
    LogWarning("packages count as sockets, despite SlurmdParameters: {}",
               processors.error().message);
  }
  return sockets;
}

void FindProcessors(SocketUnit unit, Hardware& hardware) {
  const std::vector<uint32_t> cpus = AllowedCpus();
  const std::map<uint32_t, uint32_t> sockets = SocketNumbers(unit);
  std::map<std::string, std::map<std::string, uint32_t>> threads;  // By socket and core.
  for (const uint32_t cpu : cpus) {
    const std::string socket = sockets.contains(cpu) ? std::to_string(sockets.at(cpu))
                                                     : TopologyId(cpu, "physical_package_id", "");
    ++threads[socket][TopologyId(cpu, "core_id", std::to_string(cpu))];
  }
  const auto& first_socket = threads.begin()->second;
  hardware.cpus = static_cast<uint32_t>(cpus.size());
  hardware.boards = 1;
  hardware.sockets = static_cast<uint32_t>(threads.size());
  hardware.cores_per_socket = static_cast<uint32_t>(first_socket.size());
  hardware.threads_per_core = first_socket.begin()->second;
  // Cores of several kinds, or a lopsided mask, fit no grid. Each CPU then counts as a core.
  if (hardware.sockets * hardware.cores_per_socket * hardware.threads_per_core != hardware.cpus) {
    hardware.sockets = hardware.threads_per_core = 1;
    hardware.cores_per_socket = hardware.cpus;
  }
}

Time BootTime() {
  timespec up = {};
  clock_gettime(CLOCK_BOOTTIME, &up);
  return WallClockNow() - std::chrono::seconds(up.tv_sec) - Duration(up.tv_nsec / 1'000'000);
}

}  // namespace

Hardware FindHardware(const std::string& tmp_folder, SocketUnit unit) {
  Hardware hardware;
  FindProcessors(unit, hardware);
  struct sysinfo system = {};
  sysinfo(&system);
  hardware.memory_mib = uint64_t{system.totalram} * system.mem_unit >> 20;
  if (struct statvfs disk = {}; statvfs(tmp_folder.c_str(), &disk) == 0) {
    hardware.tmp_disk_mib = uint64_t{disk.f_blocks} * disk.f_frsize >> 20;
  }
  return hardware;
}

std::map<uint32_t, uint32_t> NumberCores(const Hardware& configured, SocketUnit unit) {
  const uint32_t cores = std::max(1U, configured.sockets * configured.cores_per_socket);
  std::map<uint32_t, uint32_t> numbers;
  if (cores > AllowedCpus().size()) {
    // The node is not this host's likeness, so the numbers are taken to be the node's.
    const uint32_t threads = cores * std::max(1U, configured.threads_per_core);
    for (uint32_t cpu = 0; cpu < threads; ++cpu) numbers[cpu] = cpu % cores;
    return numbers;
  }
  const Result<std::vector<Processor>> processors = LoadProcessors(unit);
  if (!processors.ok()) {
    LogInfo("only gres.conf can say which cores are near a GPU: {}", processors.error().message);
    return numbers;
  }
  const CpuMap map(configured, *processors);
  const CpuGrid grid(configured);
  for (uint32_t cpu = 0; cpu < grid.cpus(); ++cpu) {
    for (const uint32_t thread : map.ToKernel(IdSet::FromRanges({{cpu, cpu}})).ToVector())
      numbers.emplace(thread, grid.CoreOf(cpu));
  }
  return numbers;
}

AgentInfo DescribeHost(const std::string& tmp_folder, SocketUnit unit) {
  utsname system = {};
  uname(&system);
  return {
      .hardware = FindHardware(tmp_folder, unit),
      .version = std::string(kSlurmVersion),
      .architecture = system.machine,
      .operating_system = fmt::format("{} {} {}", system.sysname, system.release, system.version),
      .boot_time = BootTime(),
      .start_time = WallClockNow()};
}

NodeLoad MeasureLoad() {
  struct sysinfo system = {};
  sysinfo(&system);
  return {.load_percent = static_cast<uint32_t>(system.loads[1] * 100 >> SI_LOAD_SHIFT),
          .free_memory_mib = uint64_t{system.freeram} * system.mem_unit >> 20};
}

}  // namespace drover
