#include "wire/own_link.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"
#include "base/users.h"
#include "wire/controllers.h"
#include "wire/io_loop.h"

namespace drover {
namespace {

constexpr std::string_view kUsualMungeSocket = "/run/munge/munge.socket.2";
constexpr int kArgumentCount = 8;

OwnLink::RelayMain& RelayOfThisProgram() {
  static OwnLink::RelayMain relay = nullptr;
  return relay;
}

class ThreadLink : public OwnLink {
 public:
  ThreadLink(const Settings& settings, Fd command, Fd daemon) : thread_(StartWorkerThread()) {
    thread_->Run([settings, command = command.Release(), daemon = daemon.Release()] {
      RelayOfThisProgram()(settings, Fd(command), Fd(daemon));
    });
  }

 private:
  std::unique_ptr<Worker> thread_;
};

class ProcessLink : public OwnLink {
 public:
  explicit ProcessLink(pid_t pid) : pid_(pid) {}
  ~ProcessLink() override {
    while (waitpid(pid_, nullptr, 0) < 0 && errno == EINTR) {
    }
  }

 private:
  const pid_t pid_;
};

Result<pid_t> SpawnRelay(const OwnLink::Settings& settings, const Fd& command, const Fd& daemon) {
  const AuthConfig& auth = settings.auth;
  std::array<char, PATH_MAX> self{};
  if (readlink("/proc/self/exe", self.data(), self.size() - 1) < 0) {
    return SystemError("cannot find this program's folder");
  }
  const std::string program = JoinPath(ParentFolder(self.data()), "drover-interactive");
  std::array<std::string, kArgumentCount> words = {
      std::string(kLinkProgramName),
      auth.type == AuthConfig::Type::kMunge ? "munge" : "key",
      auth.key_file,
      auth.munge_socket,
      std::to_string(auth.munge_ttl.count()),
      auth.slurm_user,
      SpellAddresses(settings.daemon),
      std::to_string(settings.daemon.port)};
  std::array<char*, kArgumentCount + 1> argv{};
  for (size_t i = 0; i < words.size(); ++i) argv[i] = words[i].data();
  posix_spawn_file_actions_t files;
  posix_spawn_file_actions_init(&files);
  posix_spawn_file_actions_adddup2(&files, command.get(), kLinkCommandFd);
  if (daemon.valid()) {
    posix_spawn_file_actions_adddup2(&files, daemon.get(), kLinkDaemonFd);
  } else {
    posix_spawn_file_actions_addopen(&files, kLinkDaemonFd, "/dev/null", O_WRONLY, 0);
  }
  posix_spawn_file_actions_addclosefrom_np(&files, STDERR_FILENO + 1);
  // In a session of its own, it is deaf to the keys that interrupt or stop the command.
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  pid_t pid = 0;
  const int error = posix_spawn(&pid, program.c_str(), &files, &attributes, argv.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&files);
  if (error != 0) return ErrorFromErrno(error, "cannot start " + program);
  return pid;
}

}  // namespace

void OwnLink::RelayInProcess(RelayMain relay) { RelayOfThisProgram() = relay; }

Result<std::unique_ptr<OwnLink>> OwnLink::Open(const Settings& settings, Fd daemon,
                                               Fd& command_end) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot make a socket");
  }
  Fd near(ends[0]);
  Fd far(ends[1]);
  std::unique_ptr<OwnLink> link;
  if (RelayOfThisProgram() != nullptr) {
    link = std::make_unique<ThreadLink>(settings, std::move(far), std::move(daemon));
  } else {
    ASSIGN_OR_RETURN(const pid_t pid, SpawnRelay(settings, far, daemon));
    link = std::make_unique<ProcessLink>(pid);
  }
  command_end = std::move(near);
  return link;
}

Status CheckOwnProof(const AuthConfig& auth) {
  if (auth.type != AuthConfig::Type::kMunge) {
    if (access(auth.key_file.c_str(), R_OK) == 0) return {};
    return SystemError("cannot read {}", auth.key_file);
  }
  const std::string socket =
      auth.munge_socket.empty() ? std::string(kUsualMungeSocket) : auth.munge_socket;
  if (access(socket.c_str(), F_OK) == 0) return {};
  return Fail("munged is not answering on {} (it has no socket {})", ShortHostName(), socket);
}

Result<OwnLink::Settings> ReadLinkArguments(int argc, char** argv) {
  if (argc != kArgumentCount) return Fail("this program is only for Drover's commands to start");
  ASSIGN_OR_RETURN(const uint64_t ttl, ParseUnsigned(argv[4], INT64_MAX));
  ASSIGN_OR_RETURN(const uint64_t port, ParseUnsigned(argv[7], UINT16_MAX));
  AuthConfig auth{.type = std::string_view(argv[1]) == "munge" ? AuthConfig::Type::kMunge
                                                               : AuthConfig::Type::kKey,
                  .key_file = argv[2],
                  .munge_socket = argv[3],
                  .munge_ttl = Duration(ttl),
                  .slurm_user = argv[5]};
  return OwnLink::Settings{std::move(auth), ReadAddresses(argv[6], static_cast<uint16_t>(port))};
}

}  // namespace drover
