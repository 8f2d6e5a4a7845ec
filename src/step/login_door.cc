#include "step/login_door.h"

#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <utility>

#include "base/log.h"
#include "base/text.h"
#include "step/enclosure.h"
#include "step/gpu_environment.h"
#include "step/login_protocol.h"
#include "step/process_tree.h"

namespace drover {
namespace {

// A new socket has room for far more than is ever said on one.
void Say(int socket, std::string_view lines) {
  send(socket, lines.data(), lines.size(), MSG_NOSIGNAL);
}

bool HasEnded(const Fd& process) {
  pollfd question = {process.get(), POLLIN, 0};
  return poll(&question, 1, 0) != 0;
}

}  // namespace

Result<std::unique_ptr<LoginDoor>> LoginDoor::Open(IoLoop& loop, const RunPlan& plan) {
  const std::string folder(login::kFolder);
  RETURN_IF_ERROR(MakeFolders(folder, 0700));
  std::string path = fmt::format("{}/{}.{}", folder, plan.job().owner.uid, getpid());
  ASSIGN_OR_RETURN(Fd socket, ListenUnix(path, 0600));
  return std::make_unique<LoginDoor>(loop, plan, std::move(path), std::move(socket));
}

LoginDoor::LoginDoor(IoLoop& loop, const RunPlan& plan, std::string path, Fd socket)
    : loop_(loop),
      plan_(plan),
      path_(std::move(path)),
      listener_(Listener::Create(loop, std::move(socket),
                                 [this](Fd caller) { Greet(std::move(caller)); })) {}

LoginDoor::~LoginDoor() {
  unlink(path_.c_str());
  for (const auto& [pid, login] : logins_) {
    if (!HasEnded(login.fd)) KillWithDescendants(pid);
  }
}

void LoginDoor::Greet(Fd socket) {
  const int fd = socket.get();
  Say(fd, fmt::format("{}{} {} {}\n", login::kJob, Number(plan_.job().id),
                      plan_.job().start_time.time_since_epoch().count(), plan_.context.node));
  Watched& caller = callers_[fd];
  caller = {std::move(socket), loop_.WatchFd(fd, [this, fd] { Answer(fd); }, nullptr)};
  caller.watch->Want(true, false);
}

void LoginDoor::Answer(int socket) {
  std::array<char, login::kAdopt.size()> request{};
  if (recv(socket, request.data(), request.size(), 0) < 0 && errno == EAGAIN) return;
  if (std::string_view(request.data(), request.size()) == login::kAdopt) {
    const Result<std::string> lines = Adopt(socket);
    if (lines.ok()) {
      Say(socket, fmt::format("{}{}\n", *lines, login::kOk));
    } else {
      LogError("cannot adopt a login into job {}: {}", plan_.job().id, lines.error().message);
      Say(socket, fmt::format("{}{}\n", login::kFailed, Printable(lines.error().message)));
    }
  }
  callers_.erase(socket);
}

// The caller itself is the login.
Result<std::string> LoginDoor::Adopt(int socket) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0 || peer.uid != 0) {
    return Fail("it is not root that asks");
  }
  if (peer.pid <= 1) return Fail("its process is outside the agent's pid namespace");
  // Before Linux 5.3 there is no such handle, and only cgroups end a login.
  if (Fd process(static_cast<int>(syscall(SYS_pidfd_open, peer.pid, 0))); process.valid()) {
    const auto forget = [this, pid = peer.pid] { logins_.erase(pid); };
    std::unique_ptr<IoLoop::Watch> watch = loop_.WatchFd(process.get(), forget, nullptr);
    watch->Want(true, false);
    forget();
    logins_[peer.pid] = {std::move(process), std::move(watch)};
  }
  RETURN_IF_ERROR(Enclosure(plan_.equipment.isolation, plan_.launch.run).Admit(peer.pid));
  Environment variables = {{"SLURM_JOB_ID", std::to_string(Number(plan_.job().id))}};
  AddGpuVariables(plan_, variables);
  std::string lines;
  for (const std::string& entry : ToEntries(variables)) {
    lines += fmt::format("{}{}\n", login::kVariable, entry);
  }
  if (plan_.mount_namespace >= 0) {
    lines += fmt::format("{}/proc/{}/fd/{}\n", login::kNamespace, getpid(), plan_.mount_namespace);
  }
  return lines;
}

}  // namespace drover
