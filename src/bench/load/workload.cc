#include "bench/load/workload.h"

#include <sys/resource.h>

#include <algorithm>
#include <array>

#include "base/text.h"

namespace drover::load {
namespace {

constexpr uint32_t kFirstUid = 100'000;
constexpr uint32_t kUsersOfAccount = 20;
constexpr uint32_t kHabitsOfUser = 10;
constexpr uint32_t kModuleVariables = 30;
// No job takes more than this part of the cluster.
constexpr uint32_t kLargestJobsInCluster = 8;

std::string AccountOf(uint32_t user) { return fmt::format("group{}", user / kUsersOfAccount); }

BatchContext ContextOf(const std::string& user, const std::string& folder) {
  BatchContext context{
      .environment = {"USER=" + user, "LOGNAME=" + user, "HOME=/home/" + user, "PWD=" + folder,
                      "SHELL=/bin/bash", "LANG=en_US.UTF-8", "TERM=xterm-256color",
                      "CONDA_PREFIX=/home/" + user + "/envs/torch",
                      "LD_LIBRARY_PATH=/opt/cuda/12.4/lib64:/opt/openmpi/5.0/lib",
                      "PATH=/home/" + user + "/envs/torch/bin:/opt/cuda/12.4/bin:/usr/bin:/bin"},
      .umask = 022};
  for (uint32_t i = 0; i < kModuleVariables; ++i)
    context.environment.push_back(fmt::format("MODULE{0}_ROOT=/opt/software/module{0}/1.{0}.0", i));
  for (const auto resource : {RLIMIT_CPU, RLIMIT_FSIZE, RLIMIT_DATA, RLIMIT_STACK, RLIMIT_CORE,
                              RLIMIT_RSS, RLIMIT_NPROC, RLIMIT_NOFILE, RLIMIT_MEMLOCK, RLIMIT_AS})
    context.limits.push_back({static_cast<uint32_t>(resource), RLIM_INFINITY});
  return context;
}

}  // namespace

std::string NodeName(uint32_t node) { return fmt::format("n{:05}", node); }

AgentInfo DescribeNode(uint32_t node) {
  AgentInfo info{.hardware = kNodeHardware,
                 .port = 6818,
                 .version = "pretend",
                 .architecture = "x86_64",
                 .operating_system = "Linux 6.1.0-18-amd64 #1 SMP PREEMPT_DYNAMIC Debian 6.1.76-1",
                 .boot_time = WallClockNow() - std::chrono::hours(1),
                 .start_time = WallClockNow()};
  for (uint32_t gpu = 0; gpu < kGpusOfNode; ++gpu) {
    const uint32_t first_core = gpu < kGpusOfNode / 2 ? 0 : kNodeHardware.cores_per_socket;
    Device device{.name = std::string(kGpu),
                  .type = "h100",
                  .number = gpu,
                  .files = {fmt::format("/dev/nvidia{}", gpu)},
                  .variables = {.cuda = true},
                  .uuid = fmt::format("GPU-{:08x}-5f1c-7b2e-9d40-{:012x}", node, gpu),
                  .model = "NVIDIA H100 80GB HBM3",
                  .bus_id = fmt::format("00000000:{:02X}:00.0", 0x18 + 0x10 * gpu),
                  .memory_mib = 81'559,
                  .ordinal = gpu};
    for (uint32_t core = 0; core < kNodeHardware.cores_per_socket; ++core)
      device.cores.Insert(first_core + core);
    device.links.assign(kGpusOfNode, 18);
    device.links[gpu] = 0;
    info.devices.push_back(std::move(device));
  }
  return info;
}

Caller UserNumbered(uint32_t user) {
  const std::string group = AccountOf(user);
  return {
      {kFirstUid + user, kFirstUid + user / kUsersOfAccount, fmt::format("user{}", user), group},
      {group},
      "login1"};
}

std::string AccountsFile(uint32_t users) {
  std::string text = fmt::format("Cluster - '{}'\n", kClusterName);
  for (uint32_t user = 0; user < users; ++user) {
    if (user % kUsersOfAccount == 0)
      text += fmt::format("Parent - 'root'\nAccount - '{0}'\nParent - '{0}'\n", AccountOf(user));
    text += fmt::format("User - '{}':DefaultAccount='{}'\n", UserNumbered(user).owner.user,
                        AccountOf(user));
  }
  return text;
}

std::optional<uint64_t> SerialAtEnd(std::string_view text) {
  text = Trim(text);
  const Result<uint64_t> serial =
      ParseUnsigned(text.substr(text.find_last_not_of("0123456789") + 1));
  return serial.ok() ? std::optional(*serial) : std::nullopt;
}

Workload::Workload(const Options& options) : random_(options.seed) {
  habits_.reserve(size_t{options.users} * kHabitsOfUser);
  for (uint32_t user = 0; user < options.users; ++user) {
    for (uint32_t number = 0; number < kHabitsOfUser; ++number)
      habits_.push_back(MakeHabit(user, number, options.nodes));
  }
}

Workload::Habit Workload::MakeHabit(uint32_t user, uint32_t number, uint32_t cluster_nodes) {
  constexpr std::array kGpus{1U, 2U, 4U, 8U, 16U, 32U, 64U, 128U, 512U};
  constexpr std::array kHours{1, 2, 4, 8, 12, 24, 48};
  constexpr std::array kNames{"train", "evaluate", "finetune", "sweep-lr", "fold", "render"};
  const uint32_t gpus =
      kGpus[std::discrete_distribution<size_t>({500, 150, 120, 130, 50, 30, 12, 6, 2})(random_)];
  const uint32_t nodes =
      std::max(1U, std::min(gpus / kGpusOfNode, cluster_nodes / kLargestJobsInCluster));
  const uint32_t each = std::min(gpus, kGpusOfNode);
  const std::string owner = UserNumbered(user).owner.user;
  const std::string folder = fmt::format("/home/{}/projects/experiment{}", owner, number);
  const std::string name = kNames[random_() % kNames.size()];
  const int hours = kHours[random_() % kHours.size()];
  const ResourceRequest resources{
      .min_nodes = nodes,
      .max_nodes = nodes,
      .tasks_per_node = 1,
      .cpus_per_task = each * (4U << random_() % 2),
      .memory_per_node_mib = uint64_t{each} * (32'000U << random_() % 2),
      .gres_per_node = {{std::string(kGpu), "", each}}};
  return {name,
          fmt::format("#!/bin/bash\n#SBATCH --nodes={} --gres=gpu:{} --time={}:00:00\n"
                      "#SBATCH --output=logs/%x-%j.out\nset -euo pipefail\nmodule load cuda/12.4\n"
                      "cd {}\nsrun python {}.py --config configs/base.yaml --trial",
                      nodes, each, hours, folder, name),
          {.request = {.resources = resources,
                       .time_limit = std::chrono::hours(hours),
                       .work_dir = folder,
                       .submit_dir = folder,
                       .command = fmt::format("{}/{}.sh", folder, name),
                       .output = "logs/%x-%j.out",
                       .states_gpus = true},
           .context = ContextOf(owner, folder)}};
}

const SubmitJob& Workload::Make(uint32_t user, uint64_t serial) {
  Habit& habit = habits_[size_t{user} * kHabitsOfUser + random_() % kHabitsOfUser];
  JobRequest& request = habit.submission.request;
  request.name = fmt::format("{}-{}", habit.name, serial);
  request.submit_line = fmt::format("sbatch -J {} {}.sh", request.name, habit.name);
  habit.submission.script = fmt::format("{} {}\n", habit.script, serial);
  return habit.submission;
}

}  // namespace drover::load
