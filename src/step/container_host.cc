#include "step/container_host.h"

#include <fcntl.h>
#include <sched.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>
#include <cstdlib>
#include <tuple>

#include "base/text.h"
#include "base/users.h"
#include "model/gpu_parts.h"
#include "model/limits.h"
#include "step/container_entry.h"
#include "step/container_sweep.h"
#include "step/descriptors.h"
#include "step/execute.h"
#include "step/spool.h"

namespace drover {
namespace {

constexpr size_t kKeeperStackBytes = size_t{64} << 10;
constexpr size_t kMaxEntryBytes = 2 * kMaxEnvironmentBytes;
constexpr size_t kMaxPacketBytes = 4096;
constexpr off_t kReserveBytes = off_t{8} << 20;

std::string CacheParent(const RunPlan& plan, std::string folder) {
  const std::string& node = plan.context.node;
  if (folder.empty())
    return JoinPath(plan.context.spool_folder, fmt::format("drover-{}/containers", node));
  for (size_t at = 0; (at = folder.find('%', at)) != std::string::npos; ++at) {
    if (folder.compare(at, 2, "%n") == 0) folder.replace(at, 2, node);
    if (folder.compare(at, 2, "%h") == 0) folder.replace(at, 2, ShortHostName());
  }
  return folder;
}

// No user can put a link in its place, since the folder above it is ours alone to write.
Result<std::string> MakeUserCache(const std::string& parent, const Owner& owner) {
  const mode_t mask = umask(022);
  const Status made = MakeFolders(parent, 0711);
  umask(mask);
  RETURN_IF_ERROR(made);
  ASSIGN_OR_RETURN(const Fd above, OpenFile(parent, O_RDONLY | O_DIRECTORY));
  struct stat status = {};
  if (fstat(above.get(), &status) != 0 || status.st_uid != geteuid() ||
      (status.st_mode & (S_IWGRP | S_IWOTH)) != 0) {
    return Fail(
        "{} cannot hold users' images: it must belong to {}, and no one else may write to it; see "
        "CacheFolder in containers.conf",
        parent, UserName(geteuid()));
  }
  const std::string name = std::to_string(owner.uid);
  std::string path = JoinPath(parent, name);
  if ((mkdirat(above.get(), name.c_str(), 0700) != 0 && errno != EEXIST) ||
      fstatat(above.get(), name.c_str(), &status, AT_SYMLINK_NOFOLLOW) != 0)
    return SystemError("cannot make {}", path);
  if (!S_ISDIR(status.st_mode) || (status.st_uid != owner.uid && status.st_uid != geteuid()))
    return Fail("{} is not a folder of user {}", path, owner.user);
  if (status.st_uid != owner.uid &&
      fchownat(above.get(), name.c_str(), owner.uid, owner.gid, AT_SYMLINK_NOFOLLOW) != 0)
    return SystemError("cannot give {} to {}", path, owner.user);
  return path;
}

bool IsNearlyFull(const struct statvfs& disk) {
  return disk.f_blocks != 0 && disk.f_bfree * disk.f_frsize < kReserveBytes / 2;
}

// A container may write until the disk is full. Where that disk is the spool's too, a file holds
// some room, which is given up when the container ends so that the node can go on.
std::string ReservePath(const RunPlan& plan) {
  return JoinPath(plan.context.spool_folder, fmt::format("drover-{}/reserve", plan.context.node));
}

Status HoldReserve(const RunPlan& plan, const std::string& cache_parent) {
  const std::string path = ReservePath(plan);
  struct stat spool = {};
  struct stat cache = {};
  if (stat(path.c_str(), &spool) == 0 && spool.st_size >= kReserveBytes) return {};
  if (stat(ParentFolder(path).c_str(), &spool) != 0 || stat(cache_parent.c_str(), &cache) != 0 ||
      spool.st_dev != cache.st_dev)
    return {};
  const Fd file(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  const bool held = file.valid() && fallocate(file.get(), 0, 0, kReserveBytes) == 0;
  struct statvfs disk = {};
  const bool is_full =
      held ? fstatvfs(file.get(), &disk) == 0 && IsNearlyFull(disk) : errno == ENOSPC;
  if (!is_full) return {};
  unlink(path.c_str());
  return Fail("the disk of {} is full; `drover images` can make room", cache_parent);
}

void GiveUpReserveIfFull(const RunPlan& plan) {
  struct statvfs disk = {};
  if (statvfs(plan.context.spool_folder.c_str(), &disk) == 0 && IsNearlyFull(disk))
    unlink(ReservePath(plan).c_str());
}

std::vector<Device> DevicesOfStep(const RunPlan& plan) {
  std::vector<Device> devices;
  for (const Device& device : plan.equipment.devices) {
    const auto holds_it = [&](const GresGrant& grant) {
      const std::string& name = grant.gres.name;
      const bool a_part = device.name == kGpu && IsPartOfGpu(name);
      return (name == device.name || a_part) && grant.devices.Contains(device.number);
    };
    if (std::ranges::any_of(plan.part().gres, holds_it)) devices.push_back(device);
  }
  return devices;
}

std::vector<std::string> AgentFolders() {
  std::vector<std::string> folders;
  for (const char* name : {"LD_LIBRARY_PATH", "PATH"}) {
    const char* list = std::getenv(name);
    for (std::string& folder : Split(list != nullptr ? list : "", ':')) {
      if (folder.starts_with('/')) folders.push_back(std::move(folder));
    }
  }
  return folders;
}

// Signals stay blocked: those that are sent to the step are not for it.
void RunProgram(const Fd& program, const char* option) {
  const std::array<char*, 3> arguments = {const_cast<char*>(kContainerProgram),
                                          const_cast<char*>(option), nullptr};
  fexecve(program.get(), arguments.data(), &arguments.back());
}

}  // namespace

Result<std::unique_ptr<ContainerHost>> ContainerHost::Open(const RunPlan& plan,
                                                           const StartTasks& order) {
  if (!order.container) return std::unique_ptr<ContainerHost>();
  auto host = std::make_unique<ContainerHost>(plan);
  if (const Status prepared = host->Prepare(**order.container); !prepared.ok())
    return Fail("node {} cannot run containers: {}", plan.context.node, prepared.error().message);
  return host;
}

Status ContainerHost::Prepare(const ContainerOptions& options) {
  std::array<char, PATH_MAX> self{};
  std::ignore = readlink("/proc/self/exe", self.data(), self.size() - 1);
  order_ = {
      .options = options,
      .settings = plan_.settings.containers ? **plan_.settings.containers : ContainerSettings(),
      .known = plan_.launch.known_container,
      .node = plan_.context.node,
      .owner = plan_.job().owner,
      .config_path = plan_.context.config_path,
      .programs_folder = ParentFolder(self.data()),
      .agent_folders = AgentFolders(),
      .devices = DevicesOfStep(plan_)};
  if (plan_.node_number != 0) order_.options.save_path.clear();
  const std::string parent = CacheParent(plan_, order_.settings.cache_folder);
  ASSIGN_OR_RETURN(order_.cache_folder, MakeUserCache(parent, order_.owner));
  if (!options.inventory) RETURN_IF_ERROR(HoldReserve(plan_, parent));
  NoteCacheParent(plan_.context, parent);
  // The user may not be able to enter their folder.
  ASSIGN_OR_RETURN(program_, OpenFile(JoinPath(order_.programs_folder, kContainerProgram), O_PATH));
  ASSIGN_OR_RETURN(inside_program_,
                   OpenFile(JoinPath(order_.programs_folder, kInsideProgram), O_PATH));
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("cannot make a socket");
  own_end_.Reset(ends[0]);
  keeper_end_.Reset(ends[1]);
  order_.control_socket = keeper_end_.get();
  order_.inside_program = inside_program_.get();
  return {};
}

std::vector<int> ContainerHost::descriptors() const {
  return {program_.get(), inside_program_.get(), keeper_end_.get()};
}

Result<ContainerEntry> ContainerHost::StartKeeper(int notes) const {
  ASSIGN_OR_RETURN(const Fd input, MakeMemoryFile(Encode(order_)));
  ASSIGN_OR_RETURN(Pipe output, MakePipe());
  int error = 0;
  auto become_keeper = [&] {
    dup2(input.get(), STDIN_FILENO);
    dup2(output.write_end.get(), STDOUT_FILENO);
    if (notes >= 0) dup2(notes, STDERR_FILENO);
    fcntl(keeper_end_.get(), F_SETFD, 0);
    fcntl(inside_program_.get(), F_SETFD, 0);
    RunProgram(program_, kStartContainerOption);
    error = errno;
  };
  const auto start = [](void* body) {
    (*static_cast<decltype(become_keeper)*>(body))();
    return 1;
  };
  // A sibling, or the last task would find itself with a child that it did not start.
  const auto stack = std::make_unique_for_overwrite<char[]>(kKeeperStackBytes);
  if (clone(start, stack.get() + kKeeperStackBytes, CLONE_PARENT | CLONE_VM | CLONE_VFORK | SIGCHLD,
            &become_keeper) < 0)
    error = errno;
  if (error != 0) return ErrorFromErrno(error, fmt::format("cannot run {}", kContainerProgram));
  output.write_end.Reset();
  ASSIGN_OR_RETURN(const std::string bytes, ReadAll(output.read_end.get(), kMaxEntryBytes));
  if (bytes.empty())
    return Fail("{} was killed; the job may have too little memory", kContainerProgram);
  ContainerEntry entry;
  RETURN_IF_ERROR(Decode(bytes, entry));
  if (!entry.failure.empty()) return Fail("{}", entry.failure);
  return entry;
}

Status ContainerHost::Build(const Environment& environment, int notes) {
  if (order_.options.inventory) return {};
  order_.environment = ToEntries(environment);
  Result<ContainerEntry> entry = StartKeeper(notes);
  if (!entry.ok()) return Fail("cannot start the container: {}", entry.error().message);
  entry_ = *std::move(entry);
  return {};
}

Status ContainerHost::Enter(const StartTasks& order, Environment& environment,
                            std::string& work_dir) {
  if (order_.options.inventory) return {};
  Fd script;
  if (plan_.batch()) {
    ASSIGN_OR_RETURN(script, OpenFile(order.commands.front().items.front(), O_RDONLY));
  }
  RETURN_IF_ERROR(EnterNamespaces(entry_.namespaces));
  if (script.valid()) {
    ASSIGN_OR_RETURN(script_inside_, CopyScriptInside(script, RunName(plan_.launch.run)));
  }
  // A task's prolog may have set variables since the keeper was told of them.
  const Environment before = ParseEnvironment(order_.environment);
  const Environment after = ParseEnvironment(entry_.environment);
  for (const auto& [name, value] : before) {
    if (!after.contains(name)) environment.erase(name);
  }
  for (const auto& [name, value] : after) {
    const auto old = before.find(name);
    if (old == before.end() || old->second != value) environment[name] = value;
  }
  work_dir = entry_.work_dir;
  if (chdir(work_dir.c_str()) == 0) return {};
  const Error error = SystemError("the container's working folder {}", Printable(work_dir));
  return Fail("{}; --container-mounts puts a folder of the node there", error.message);
}

void ContainerHost::Adapt(std::vector<std::string>& command) const {
  if (!script_inside_.empty()) command.front() = script_inside_;
  if (!order_.options.inventory) return;
  command.insert(
      command.begin(),
      {fmt::format("/proc/self/fd/{}", program_.get()), kInventoryOption, order_.cache_folder,
       std::to_string(order_.settings.cache_mib.value_or(kDefaultImageCacheMib))});
}

void ContainerHost::OnTasksEnded() const {
  if (own_end_.valid()) shutdown(own_end_.get(), SHUT_WR);
}

pid_t ContainerHost::StartClosing(const Enclosure& enclosure, bool tasks_ran) {
  const Fd socket = std::move(own_end_);
  if (!socket.valid()) return 0;
  GiveUpReserveIfFull(plan_);
  std::array<char, kMaxPacketBytes> packet;
  const ssize_t size = recv(socket.get(), packet.data(), packet.size(), MSG_DONTWAIT);
  if (size > 0) image_.assign(packet.data(), size);
  if (image_ == kNoImage) image_.clear();
  if (recv(socket.get(), packet.data(), 1, MSG_DONTWAIT | MSG_PEEK) <= 0) return 0;

  Result<Fd> complaints = MakeMemoryFile("");
  Status joined;
  const pid_t pid = complaints.ok() ? enclosure.Fork(joined) : -1;
  if (pid < 0) {
    failure_ = SystemError("cannot start {}", kContainerProgram).message;
    return 0;
  }
  complaints_ = *std::move(complaints);
  if (pid != 0) return pid;
  dup2(socket.get(), STDIN_FILENO);
  if (joined.ok() && BecomeOwner(plan_, {program_.get(), complaints_.get()}).ok()) {
    dup2(complaints_.get(), STDERR_FILENO);
    RunProgram(program_, tasks_ran ? kFinishContainerOption : kDiscardContainerOption);
  }
  _exit(1);
}

void ContainerHost::OnClosed(int wait_status) {
  // What is only left over goes with the user's next container.
  if (wait_status == 0 || order_.options.save_path.empty()) return;
  std::array<char, kMaxPacketBytes> text;
  const ssize_t size = pread(complaints_.get(), text.data(), text.size(), 0);
  const std::string_view cause =
      size > 0 ? std::string_view(text.data(), size) : "it was cut short";
  failure_ = fmt::format("cannot save the container as {}: {}", Printable(order_.options.save_path),
                         Printable(Trim(cause)));
}

}  // namespace drover
