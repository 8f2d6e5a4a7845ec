#include "bench/load/controller_process.h"

#include <fcntl.h>
#include <net/if.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>
#include <ctime>
#include <filesystem>
#include <utility>

#include "base/files.h"
#include "base/random.h"
#include "base/text.h"
#include "base/users.h"
#include "bench/load/workload.h"
#include "wire/sockets.h"

namespace drover::load {
namespace {

namespace fs = std::filesystem;

// Below those that the kernel gives to outgoing connections, which could take it during a restart.
constexpr uint16_t kLowestPort = 20'000;
constexpr uint16_t kPorts = 10'000;
constexpr size_t kKeyBytes = 32;
constexpr size_t kShownLogBytes = 1000;

constexpr std::string_view kConfig = R"(ClusterName={cluster}
SlurmctldHost=ctl(127.0.0.1)
SlurmctldPort={port}
SlurmUser={user}
AuthType=auth/slurm
DroverKeyFile={folder}/drover.key
DroverSocketDir={folder}/sockets
StateSaveLocation={folder}/state
SlurmctldPidFile={folder}/slurmctld.pid
MaxJobCount=100000000
MinJobAge={min_job_age}
SchedulerType=sched/backfill
SelectType=select/cons_tres
SelectTypeParameters=CR_Core_Memory
PriorityType=priority/multifactor
PriorityWeightAge=1000
PriorityWeightFairshare=10000
PriorityWeightJobSize=1000
AccountingStorageEnforce=associations,limits
AccountingStorageTRES=gres/gpu
GresTypes=gpu
NodeName=DEFAULT Sockets={sockets} CoresPerSocket={cores} ThreadsPerCore=1 RealMemory={memory}
NodeName=n[00000-{last:05}] Gres=gpu:h100:{gpus}
PartitionName=gpu Nodes=ALL Default=YES MaxTime=2-00:00:00
)";

Result<uint16_t> FindFreePort() {
  for (int tried = 0; tried < kPorts; ++tried) {
    const auto port = static_cast<uint16_t>(kLowestPort + (getpid() + tried) % kPorts);
    if (ListenTcp("", port).ok()) return port;
  }
  return Fail("no port is free");
}

uint64_t BytesAfter(std::string_view label, const std::string& status) {
  const size_t at = status.find(label);
  return at == std::string::npos ? 0 : std::strtoull(&status[at + label.size()], nullptr, 10) << 10;
}

}  // namespace

Status PrepareHost(uint64_t descriptors_needed) {
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  limit.rlim_cur = limit.rlim_max = std::max<rlim_t>(limit.rlim_max, descriptors_needed);
  if (setrlimit(RLIMIT_NOFILE, &limit) != 0) {
    return SystemError("this size needs `ulimit -Hn` of {}, or fewer --nodes and --users",
                       descriptors_needed);
  }
  if (unshare(CLONE_NEWNET) != 0) return {};
  const Fd control(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  ifreq loopback = {};
  std::string_view("lo").copy(loopback.ifr_name, IFNAMSIZ - 1);
  loopback.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
  if (ioctl(control.get(), SIOCSIFFLAGS, &loopback) != 0) return SystemError("cannot bring lo up");
  return {};
}

ControllerProcess::ControllerProcess(Options options, std::string folder)
    : options_(std::move(options)), folder_(std::move(folder)), key_(RandomBytes(kKeyBytes)) {}

Result<std::unique_ptr<ControllerProcess>> ControllerProcess::Create(const Options& options) {
  std::string folder = JoinPath(options.folder, "drover-bench-XXXXXX");
  if (mkdtemp(folder.data()) == nullptr)
    return SystemError("cannot make a folder in {}", options.folder);
  std::unique_ptr<ControllerProcess> made(new ControllerProcess(options, std::move(folder)));
  RETURN_IF_ERROR(made->WriteFiles());
  return made;
}

ControllerProcess::~ControllerProcess() {
  Kill();
  std::error_code ignored;
  if (!options_.keep) fs::remove_all(folder_, ignored);
}

Status ControllerProcess::WriteFiles() {
  ASSIGN_OR_RETURN(port_, FindFreePort());
  RETURN_IF_ERROR(ReplaceFile(folder_ + "/drover.key", key_, 0600));
  using fmt::arg;
  return ReplaceFile(
      config_path(),
      fmt::format(fmt::runtime(kConfig), arg("cluster", kClusterName), arg("port", port_),
                  arg("user", UserName(geteuid())), arg("folder", folder_),
                  arg("min_job_age", options_.min_job_age), arg("sockets", kNodeHardware.sockets),
                  arg("cores", kNodeHardware.cores_per_socket),
                  arg("memory", kNodeHardware.memory_mib), arg("last", options_.nodes - 1),
                  arg("gpus", kGpusOfNode)),
      0644);
}

Status ControllerProcess::Start() {
  const std::string program = JoinPath(options_.bin, "slurmctld");
  const std::string config = config_path();
  if (access(program.c_str(), X_OK) != 0) return SystemError("cannot run {}", program);
  ASSIGN_OR_RETURN(const Fd log,
                   OpenFile(folder_ + "/slurmctld.log", O_WRONLY | O_CREAT | O_APPEND));
  const pid_t pid = fork();
  if (pid < 0) return SystemError("cannot start {}", program);
  if (pid == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(log.get(), STDOUT_FILENO);
    dup2(log.get(), STDERR_FILENO);
    execl(program.c_str(), program.c_str(), "-D", "-f", config.c_str(), nullptr);
    _exit(127);
  }
  pid_ = pid;
  return {};
}

void ControllerProcess::Kill() {
  if (pid_ == 0) return;
  kill(pid_, SIGKILL);
  waitpid(std::exchange(pid_, 0), nullptr, 0);
}

Status ControllerProcess::CheckAlive() {
  if (pid_ != 0 && waitpid(pid_, nullptr, WNOHANG) == 0) return {};
  pid_ = 0;
  ASSIGN_OR_RETURN(const std::string log, ReadFile(folder_ + "/slurmctld.log", SIZE_MAX / 2));
  return Fail("slurmctld has ended:\n{}",
              log.substr(log.size() - std::min(log.size(), kShownLogBytes)));
}

Use ControllerProcess::Measure() const {
  clockid_t clock = 0;
  timespec time = {};
  if (clock_getcpuclockid(pid_, &clock) == 0) clock_gettime(clock, &time);
  Use use{static_cast<double>(time.tv_sec) + static_cast<double>(time.tv_nsec) / 1e9};
  if (const auto status = ReadFile(fmt::format("/proc/{}/status", pid_), 1 << 20); status.ok()) {
    use.resident_bytes = BytesAfter("VmRSS:", *status);
    use.peak_resident_bytes = BytesAfter("VmHWM:", *status);
  }
  return use;
}

uint64_t ControllerProcess::Descriptors() const {
  std::error_code ignored;
  return std::distance(fs::directory_iterator(fmt::format("/proc/{}/fd", pid_), ignored), {});
}

uint64_t ControllerProcess::StateBytes() const {
  uint64_t total = 0;
  std::error_code error;
  for (const fs::directory_entry& file : fs::directory_iterator(folder_ + "/state", error)) {
    if (file.path().extension().string().starts_with(".db")) continue;
    if (const uint64_t size = file.file_size(error); !error) total += size;
  }
  return total;
}

}  // namespace drover::load
