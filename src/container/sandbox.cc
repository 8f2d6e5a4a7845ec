#include "container/sandbox.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.h"
#include "container/inside_paths.h"
#include "model/container_mounts.h"
#include "model/limits.h"
#include "step/container_messages.h"
#include "step/descriptors.h"
#include "step/execute.h"

namespace drover {
namespace {

constexpr size_t kMaxOutputShown = 1000;
constexpr size_t kMaxLogBytes = size_t{64} << 20;
constexpr int kLookAgainMs = 200;

// bubblewrap's options. They go through a file, which keeps them out of the list of processes.
class Script {
 public:
  void Add(std::initializer_list<std::string_view> words) {
    for (const std::string_view word : words) text_.append(word).append(1, '\0');
  }
  // Returns its number. It is left open for bubblewrap.
  Result<std::string> AddFile(std::string_view bytes) {
    ASSIGN_OR_RETURN(Fd file, MakeMemoryFile(bytes));
    fcntl(file.get(), F_SETFD, 0);
    return std::to_string(files_.emplace_back(std::move(file)).get());
  }
  Result<std::string> Seal() { return AddFile(text_); }

 private:
  std::string text_;
  std::vector<Fd> files_;
};

// An earlier step's mount leaves an empty file or folder in a named container.
void RemoveStubOfOtherKind(const std::string& source, const std::string& target) {
  struct stat stub = {};
  struct stat wanted = {};
  if (lstat(target.c_str(), &stub) != 0) return;
  if (source != kTmpfsSource && stat(source.c_str(), &wanted) == 0 && !S_ISDIR(wanted.st_mode)) {
    if (S_ISDIR(stub.st_mode)) rmdir(target.c_str());
  } else if (S_ISREG(stub.st_mode) && stub.st_size == 0) {
    unlink(target.c_str());
  }
}

Status AddMounts(const RootTree& tree, std::vector<ContainerMount> mounts, Script& script) {
  for (ContainerMount& mount : mounts) {
    ASSIGN_OR_RETURN(std::string target, tree.Resolve(mount.target));
    if (target == "/") return Fail("nothing can be mounted on the container's root");
    RemoveStubOfOtherKind(mount.source, tree.root() + target);
    mount.target = std::move(target);
  }
  // So that none hides one beneath it.
  std::ranges::stable_sort(mounts, {}, [](const ContainerMount& mount) {
    return std::ranges::count(mount.target, '/');
  });
  for (const auto& [source, target, read_only] : mounts) {
    if (source == kTmpfsSource) {
      script.Add({"--perms", "1777", "--tmpfs", target});
    } else {
      script.Add({read_only ? "--ro-bind" : "--dev-bind", source, target});
    }
  }
  for (const auto& [source, target, read_only] : mounts) {
    if (source == kTmpfsSource && read_only) script.Add({"--remount-ro", target});
  }
  return {};
}

Status Describe(const RootTree& tree, const SandboxPlan& plan, Script& script) {
  const ContainerOptions& options = plan.options;
  script.Add({"--unshare-user"});
  if (*options.switches.remap_root) script.Add({"--uid", "0", "--gid", "0"});
  if (options.own_network) script.Add({"--unshare-net"});
  if (options.own_ipc) script.Add({"--unshare-ipc"});
  if (options.own_host_name) script.Add({"--unshare-uts"});
  script.Add({"--bind", tree.root(), "/"});
  // bubblewrap would follow a link of the image's in its place.
  unlink((tree.root() + kOwnFolderInside).c_str());
  script.Add({"--tmpfs", kOwnFolderInside});
  RETURN_IF_ERROR(AddMounts(tree, plan.furnishings.mounts, script));
  for (const auto& [path, target] : plan.furnishings.links) script.Add({"--symlink", target, path});
  for (const auto& [path, bytes] : plan.furnishings.files) {
    ASSIGN_OR_RETURN(const std::string file, script.AddFile(bytes));
    script.Add({"--perms", "0644", "--file", file, path});
  }
  if (!*options.switches.writable) script.Add({"--remount-ro", "/"});
  script.Add({"--chdir", plan.entrypoint.empty() ? "/" : plan.work_dir});
  // Not in bubblewrap's own environment, where an image's LD_PRELOAD would act on the node.
  if (!plan.entrypoint.empty()) {
    for (const auto& [name, value] : plan.environment) script.Add({"--setenv", name, value});
  }
  return {};
}

std::string LastWords(const Fd& output) {
  const off_t size = lseek(output.get(), 0, SEEK_END);
  std::string text(std::min<size_t>(size, kMaxOutputShown), '\0');
  std::ignore = pread(output.get(), text.data(), text.size(), size - std::ssize(text));
  return Printable(Join(Split(Trim(text), '\n'), "; "));
}

// Returns 0 if bubblewrap ends first. The socket's end would not show that, since an entrypoint may
// leave a process behind that has it open.
pid_t AwaitHolder(const Fd& socket, pid_t bubblewrap) {
  pollfd ready{.fd = socket.get(), .events = POLLIN};
  while (poll(&ready, 1, kLookAgainMs) == 0) {
    if (waitpid(bubblewrap, nullptr, WNOHANG) != 0) return 0;
  }
  pid_t holder = 0;
  if (read(socket.get(), &holder, sizeof holder) == sizeof holder) return holder;
  waitpid(bubblewrap, nullptr, 0);  // For its last words.
  return 0;
}

Result<Sandbox> TakeHold(pid_t holder, const SandboxPlan& plan) {
  Sandbox sandbox;
  std::vector<std::string_view> kinds = {"user", "mnt"};
  if (plan.options.own_network) kinds.emplace_back("net");
  if (plan.options.own_ipc) kinds.emplace_back("ipc");
  if (plan.options.own_host_name) kinds.emplace_back("uts");
  for (const std::string_view kind : kinds) {
    ASSIGN_OR_RETURN(Fd one, OpenFile(fmt::format("/proc/{}/ns/{}", holder, kind), O_RDONLY));
    sandbox.namespaces.push_back(std::move(one));
  }
  if (plan.entrypoint.empty()) return sandbox;
  ASSIGN_OR_RETURN(const std::string entries,
                   ReadFile(fmt::format("/proc/{}/environ", holder), 2 * kMaxEnvironmentBytes));
  sandbox.added_variables = ParseEnvironment(Split(entries, '\0'));
  std::erase_if(sandbox.added_variables, [&](const auto& variable) {
    const auto& [name, value] = variable;
    const auto before = plan.environment.find(name);
    const bool of_shell = name == "PWD" || name == "OLDPWD" || name == "SHLVL" || name == "_";
    return of_shell || (before != plan.environment.end() && before->second == value);
  });
  return sandbox;
}

}  // namespace

Result<Sandbox> BuildSandbox(const RootTree& tree, const SandboxPlan& plan) {
  Script script;
  RETURN_IF_ERROR(Describe(tree, plan, script));
  ASSIGN_OR_RETURN(const std::string script_file, script.Seal());
  ASSIGN_OR_RETURN(const Fd output, MakeMemoryFile(""));
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0)
    return SystemError("cannot make a socket");
  const Fd own_end(ends[0]);
  Fd holder_end(ends[1]);

  std::vector<std::string> command = {"bwrap", "--args", script_file, "--"};
  command.insert(command.end(), plan.entrypoint.begin(), plan.entrypoint.end());
  command.insert(command.end(), {fmt::format("/proc/self/fd/{}", plan.inside_program), kHoldOption,
                                 std::to_string(holder_end.get())});
  const pid_t bubblewrap = fork();
  if (bubblewrap < 0) return SystemError("cannot start bwrap");
  if (bubblewrap == 0) {
    dup2(output.get(), STDOUT_FILENO);
    dup2(output.get(), STDERR_FILENO);
    fcntl(holder_end.get(), F_SETFD, 0);
    fcntl(plan.inside_program, F_SETFD, 0);
    const int error = Execute(plan.bubblewrap, command, {});
    std::ignore = WriteAll(STDERR_FILENO, ErrorFromErrno(error, plan.bubblewrap).message);
    _exit(1);
  }
  holder_end.Reset();
  const pid_t holder = AwaitHolder(own_end, bubblewrap);
  if (holder != 0 && plan.options.entrypoint_log) {
    lseek(output.get(), 0, SEEK_SET);
    if (const Result<std::string> log = ReadAll(output.get(), kMaxLogBytes); log.ok())
      std::ignore = WriteAll(STDERR_FILENO, *log);
  }
  if (holder != 0) return TakeHold(holder, plan);
  const std::string words = LastWords(output);
  if (plan.entrypoint.empty()) return Fail("{}", words.empty() ? "bwrap failed" : words);
  return Fail("the entrypoint {} ended without running its arguments{}{}",
              Quoted(plan.entrypoint.front()), words.empty() ? "" : ": ", words);
}

}  // namespace drover
