#include "pod/pod_init.h"

#include <netdb.h>
#include <spawn.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <climits>
#include <csignal>

#include "base/log.h"
#include "base/users.h"
#include "pod/contract.h"
#include "pod/pod_files.h"
#include "step/spool.h"
#include "wire/client.h"

namespace drover {
namespace {

constexpr timespec kInitTick = {.tv_sec = 1};
// Longer than a Client goes on trying a controller that has another key.
constexpr Duration kControllerPatience = std::chrono::seconds(3);
constexpr int kSignsOfDeletion = 2;

Result<std::string> SetUpNode(const PodGrant& grant, PodFiles& files) {
  ASSIGN_OR_RETURN(const NodeSetup setup, PlanNodeSetup(grant, LookAroundPod()));
  for (const std::string& file : setup.hidden_files) {
    if (mount("/dev/null", file.c_str(), nullptr, MS_BIND, nullptr) != 0 && errno != ENOENT)
      return SystemError("cannot hide {}, which is not this pod's", file);
  }
  if (!setup.gres_conf.empty()) RETURN_IF_ERROR(files.Write("gres.conf", setup.gres_conf));
  if (grant.privileged) {
    RETURN_IF_ERROR(files.Write("cgroup.conf", setup.cgroup_conf));
    // Kubernetes makes an emptyDir writable by all.
    if (chmod(std::string(kPodCacheMount).c_str(), 0755) != 0)
      return SystemError("cannot protect {}", kPodCacheMount);
  }
  return setup.settings;
}

// With those that have ended and that the controller has yet to hear of.
bool SpoolHasRuns() {
  const Result<std::vector<RunKey>> runs = Spool(kPodSpoolFolder, ShortHostName()).List();
  return runs.ok() && !runs->empty();
}

// Drains the node, in case the operator is away. A job may hold it with nothing running here yet.
Result<bool> IsDrainedAndEmpty() {
  ASSIGN_OR_RETURN(Client client, Client::Open());
  client.SetPatience(kControllerPatience);
  const std::string name = ShortHostName();
  for (const bool may_drain : {true, false}) {
    ASSIGN_OR_RETURN(const ClusterRows rows, client.Call(ListNodes()));
    const auto node =
        std::ranges::find(rows.nodes, name, [](const NodeRow& row) { return row.config.name; });
    if (node == rows.nodes.end()) return true;
    if (node->condition.drain || node->condition.down) return node->jobs == 0;
    if (!may_drain) break;
    RETURN_IF_ERROR(client.Call(UpdateNodes{.nodes = {name},
                                            .state = UpdateNodes::State::kDrain,
                                            .reason = std::string(kStoppingDrain),
                                            .expected_reason = node->condition.reason}));
  }
  return false;
}

// A deleted cluster's Service goes with it, and its successor has another key. DNS that is merely
// away gives another error. The kubelet does not cut short a grace period that has begun, so the
// operator could not end this pod.
bool SeemsDeleted(const Error& unreachable, const std::string& service) {
  if (unreachable.code == ErrorCode::kUnauthenticated) return true;
  if (service.empty()) return false;
  addrinfo* found = nullptr;
  const int error = getaddrinfo(service.c_str(), nullptr, nullptr, &found);
  if (error == 0) freeaddrinfo(found);
  return error == EAI_NONAME;
}

class PodInit {
 public:
  PodInit(std::vector<std::string> command, PodFiles& files, std::string service)
      : command_(std::move(command)),
        files_(files),
        service_(std::move(service)),
        is_worker_(command_[0] == "slurmd") {}

  Status Run() {
    sigset_t signals;
    sigemptyset(&signals);
    for (const int signal : {SIGCHLD, SIGTERM, SIGINT}) sigaddset(&signals, signal);
    sigprocmask(SIG_BLOCK, &signals, nullptr);
    RETURN_IF_ERROR(Spawn());
    for (;;) {
      const int signal = sigtimedwait(&signals, nullptr, &kInitTick);
      if (signal == SIGTERM || signal == SIGINT) stopping_ = true;
      if (const std::optional<int> status = Reap()) {
        if (daemon_told_) return {};
        const Error ended =
            Fail("{} ended with status {}", command_[0], ShellStatus(FromWaitStatus(*status)));
        // The kubelet would restart the whole container, and so kill the jobs.
        if (!is_worker_ || !SpoolHasRuns()) return ended;
        LogError("{}; starting it again, since jobs are running", ended.message);
      }
      if (signal != SIGCHLD) RETURN_IF_ERROR(Tend());
    }
  }

 private:
  Status Spawn() {
    std::array<char, PATH_MAX> self{};
    if (readlink("/proc/self/exe", self.data(), self.size() - 1) < 0)
      return SystemError("cannot find this program");
    std::vector<char*> argv;
    argv.reserve(command_.size() + 1);
    for (std::string& word : command_) argv.push_back(word.data());
    argv.push_back(nullptr);
    sigset_t none;
    sigemptyset(&none);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    const int error =
        posix_spawn(&daemon_, self.data(), nullptr, &attributes, argv.data(), environ);
    posix_spawnattr_destroy(&attributes);
    return error == 0 ? Status() : ErrorFromErrno(error, "cannot start " + command_[0]);
  }

  // Returns the daemon's status, if it is among the dead.
  std::optional<int> Reap() {
    std::optional<int> daemons;
    int status = 0;
    for (pid_t pid = 0; (pid = waitpid(-1, &status, WNOHANG)) > 0;) {
      if (pid != daemon_) continue;
      daemons = status;
      daemon_ = 0;
    }
    return daemons;
  }

  Status Tend() {
    if (daemon_ == 0) return Spawn();
    if (stopping_ && !daemon_told_ && MayStop()) daemon_told_ = kill(daemon_, SIGTERM) == 0;
    const Result<bool> changed = files_.Refresh();
    if (changed.ok() && *changed) kill(daemon_, SIGHUP);
    if (!changed.ok() &&
        std::exchange(complaint_, changed.error().message) != changed.error().message)
      LogError("keeping the old files: {}", complaint_);
    return {};
  }

  bool MayStop() {
    if (!is_worker_) return true;
    const Result<bool> empty = IsDrainedAndEmpty();
    if (empty.ok() ? *empty : !SpoolHasRuns()) return true;
    signs_of_deletion_ =
        !empty.ok() && SeemsDeleted(empty.error(), service_) ? signs_of_deletion_ + 1 : 0;
    if (signs_of_deletion_ >= kSignsOfDeletion) {
      LogWarning("the cluster has been deleted, so its jobs end with this pod");
      return true;
    }
    if (!std::exchange(told_of_wait_, true)) LogInfo("the pod is to stop, and waits for its jobs");
    return false;
  }

  std::vector<std::string> command_;
  PodFiles& files_;
  const std::string service_;
  const bool is_worker_;
  int signs_of_deletion_ = 0;
  pid_t daemon_ = 0;
  bool stopping_ = false;
  bool daemon_told_ = false;
  bool told_of_wait_ = false;
  std::string complaint_;
};

}  // namespace

Status RunPodInit(const std::string& daemon, const PodGrant& grant) {
  // It rewrites /etc/passwd and /etc/slurm, which on a host would be someone's own.
  if (access(std::string(kPodConfigMount).c_str(), F_OK) != 0)
    return Fail("this is only for the operator's pods, which have {}", kPodConfigMount);
  umask(022);
  PodFiles files;
  RETURN_IF_ERROR(files.Refresh());
  std::vector<std::string> command = {daemon, "-D"};
  if (daemon == "slurmd") {
    ASSIGN_OR_RETURN(const std::string settings, SetUpNode(grant, files));
    command.insert(command.end(), {"-Z", "--conf=" + settings});
  }
  return PodInit(std::move(command), files, grant.service).Run();
}

}  // namespace drover
