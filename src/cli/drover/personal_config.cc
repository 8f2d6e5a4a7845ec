#include "cli/drover/personal_config.h"

#include <unistd.h>

#include <algorithm>
#include <string_view>

#include "agent/hardware.h"
#include "base/files.h"
#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "gpu/survey.h"

namespace drover {
namespace {

constexpr std::string_view kSettings =
    R"(# Your personal cluster. After editing this file, run `scontrol reconfigure`.
Include host.conf
ClusterName={}
DroverSocketDir=sockets
StateSaveLocation=state
SlurmdSpoolDir=spool/%n
SlurmctldPidFile=slurmctld.pid
SlurmdPidFile=slurmd-%n.pid
SlurmctldLogFile=log/slurmctld.log
SlurmdLogFile=log/slurmd-%n.log
# Any free port, on loopback.
SlurmctldPort=0
SlurmdPort=0
SlurmdParameters=config_overrides
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU_Memory
ReturnToService=2
KillWait=10
MaxArraySize=1000001
MaxJobCount=2000000

PartitionName=main Nodes=ALL Default=YES MaxTime=INFINITE State=UP
)";

constexpr std::string_view kMemberSettings = R"(AuthType=auth/slurm
DroverKeyFile=../drover.key
AccountingStorageType=accounting_storage/slurmdbd
AccountingStorageHost=127.0.0.1
AccountingStoragePort={}
)";

constexpr std::string_view kWrittenAnew =
    "# `drover up` writes this file anew. Put your own settings in ";

// Nodes get the host's GPUs in runs, so that linked ones stay together. No GPU is on two nodes.
std::vector<std::vector<FoundGpu>> DealGpus(const std::vector<FoundGpu>& gpus,
                                            uint32_t node_count) {
  std::vector<std::vector<FoundGpu>> hands(node_count);
  // Without files, gres.conf can't tell them apart.
  if (std::ranges::any_of(
          gpus, [](const FoundGpu& gpu) { return gpu.files.empty() && gpu.fault.empty(); })) {
    hands.front() = gpus;
    return hands;
  }
  auto next = gpus.begin();
  for (uint32_t node = 0; node < node_count; ++node) {
    const size_t count = gpus.size() / node_count + (node < gpus.size() % node_count ? 1 : 0);
    hands[node].assign(next, next + static_cast<ptrdiff_t>(count));
    next += static_cast<ptrdiff_t>(count);
    if (node_count > 1)
      std::erase_if(hands[node], [](const FoundGpu& gpu) { return gpu.files.empty(); });
  }
  return hands;
}

struct HostFiles {
  std::string nodes = std::string(kWrittenAnew) + "slurm.conf.\n";
  std::string gpus = std::string(kWrittenAnew) + "gres.conf.\n";
};

HostFiles DescribeNodes(uint32_t count, const std::optional<PersonalMember>& member) {
  const Hardware hardware = FindHardware("/tmp");
  const std::string host = ShortHostName();
  const std::vector<FoundGpu> gpus = FindGpus();
  HostFiles files;
  files.nodes +=
      fmt::format("SlurmctldHost={}(127.0.0.1)\nSlurmUser={}\nDefMemPerCPU={}\n", host,
                  UserName(geteuid()), std::max<uint64_t>(1, hardware.memory_mib / hardware.cpus));
  if (!gpus.empty()) files.nodes += "GresTypes=gpu\nAccountingStorageTRES=gres/gpu\n";
  if (member) files.nodes += fmt::format(kMemberSettings, member->server_port);
  const uint32_t on_host = count * (member ? member->count : 1);
  std::vector<std::vector<FoundGpu>> hands = DealGpus(gpus, on_host);
  if (member) hands.erase(hands.begin(), hands.begin() + ptrdiff_t{member->place} * count);
  const std::string stem = member ? member->name + "-node" : "node";
  const uint32_t lines = gpus.empty() ? 1 : count;
  for (uint32_t line = 0; line < lines; ++line) {
    std::string name =
        lines == count ? fmt::format("{}{}", stem, line + 1) : fmt::format("{}[1-{}]", stem, count);
    if (count == 1 && !member) name = host;
    files.nodes += fmt::format(
        "NodeName={} NodeHostname={} NodeAddr=127.0.0.1 Sockets={} CoresPerSocket={} "
        "ThreadsPerCore={} RealMemory={} TmpDisk={}{}\n",
        name, host, hardware.sockets, hardware.cores_per_socket, hardware.threads_per_core,
        hardware.memory_mib, hardware.tmp_disk_mib, GresSetting(hands[line]));
    for (const FoundGpu& gpu : hands[line]) {
      if (on_host == 1 || gpu.files.empty()) continue;
      files.gpus +=
          fmt::format("NodeName={} Name=gpu {}={}\n", name,
                      gpu.files.size() == 1 ? "File" : "MultipleFiles", Join(gpu.files, ","));
    }
  }
  return files;
}

Status WriteOnce(const std::string& path, std::string_view text) {
  return access(path.c_str(), F_OK) == 0 ? Status() : ReplaceFile(path, text, 0644);
}

}  // namespace

Status CheckPersonalFolder(const std::string& folder) {
  const std::string path = JoinPath(folder, "slurm.conf");
  if (access(path.c_str(), F_OK) != 0 || access(JoinPath(folder, "host.conf").c_str(), F_OK) == 0) {
    return {};
  }
  return Fail("{0} is not of a personal cluster; to start it, add --config {0}", path);
}

uint32_t WrittenNodeCount(const std::string& folder) {
  constexpr std::string_view kKey = "NodeName=";
  constexpr size_t kMaxBytes = 1 << 20;
  const Result<std::string> text = ReadFile(JoinPath(folder, "host.conf"), kMaxBytes);
  if (!text.ok()) return 0;
  uint32_t count = 0;
  for (const std::string& line : Split(*text, '\n')) {
    if (!line.starts_with(kKey)) continue;
    const Result<std::vector<std::string>> names =
        ExpandHostList(line.substr(kKey.size(), line.find(' ') - kKey.size()));
    if (names.ok()) count += static_cast<uint32_t>(names->size());
  }
  return count;
}

Status WritePersonalConfig(const std::string& folder, uint32_t node_count,
                           const std::optional<PersonalMember>& member) {
  const HostFiles files = DescribeNodes(node_count, member);
  RETURN_IF_ERROR(ReplaceFile(JoinPath(folder, "host.conf"), files.nodes, 0644));
  RETURN_IF_ERROR(ReplaceFile(JoinPath(folder, "host-gres.conf"), files.gpus, 0644));
  RETURN_IF_ERROR(WriteOnce(JoinPath(folder, "gres.conf"), "Include host-gres.conf\n"));
  return WriteOnce(JoinPath(folder, "slurm.conf"),
                   fmt::format(kSettings, member ? member->name : "drover"));
}

}  // namespace drover
