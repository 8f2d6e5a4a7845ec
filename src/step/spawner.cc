#include "step/spawner.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <csignal>
#include <ctime>
#include <map>
#include <optional>
#include <set>
#include <tuple>

#include "base/codec.h"
#include "base/log.h"
#include "base/users.h"
#include "step/cgroup.h"
#include "step/descriptors.h"
#include "step/idle_supervisors.h"
#include "step/process_tree.h"
#include "step/supervisor.h"
#include "wire/messages.h"

namespace drover {
namespace {

using Clock = std::chrono::steady_clock;

// A spawner is started with its socket as standard input.
constexpr int kAgentSocket = STDIN_FILENO;
constexpr size_t kMaxRequestBytes = size_t{128} << 10;
constexpr timeval kSendPatience = {.tv_sec = 5};
constexpr auto kGroupsLifetime = std::chrono::seconds(30);
constexpr int kSweepPauseMs = 10;
constexpr Duration kIdlePatience = std::chrono::seconds(2);

// Comes with the run's control socket and a file that holds the Launch, which only the supervisor
// reads: what the spawner has read, every later supervisor inherits.
struct SpawnRequest {
  uint32_t protocol = 0;
  Owner owner;
  NodeSettings settings;
  Equipment equipment;
  std::vector<uint32_t> groups;  // The owner's, which the spawner adds.
  bool awaits_srun = false;
  FIELDS(protocol, owner, settings, equipment, groups, awaits_srun)
};

// Tasks inherit ignored signals. The C library's sigaction() would not touch its own two.
void ResetAndBlockSignals() {
  sigset_t all;
  sigfillset(&all);
  sigprocmask(SIG_SETMASK, &all, nullptr);
  const std::array<uint64_t, 8> default_action = {};
  for (int signal = 1; signal < NSIG; ++signal) {
    syscall(SYS_rt_sigaction, signal, default_action.data(), nullptr, NSIG / 8);
  }
}

Result<Launch> ReadLaunch(Fd file) {
  ASSIGN_OR_RETURN(const std::string bytes, ReadAll(file.get(), kMaxFrameBytes));
  Order order;
  RETURN_IF_ERROR(Decode(bytes, order));
  auto* launch = std::get_if<Launch>(&order);
  if (launch == nullptr || !launch->job || !launch->step) return Fail("it is not a launch");
  return std::move(*launch);
}

// The life of a newly forked supervisor.
[[noreturn]] void SuperviseRuns(const NodeContext& context, const RunKind& kind, Parcel next,
                                const Fd& door, TlsOnDemand& tls) {
  const auto quit = [](const Error& error) {
    LogError("a supervisor cannot take up its run: {}", error.message);
    _exit(1);
  };
  setsid();
  const uint64_t max_open_files = RaiseOpenFileLimit();
  Result<ProcessTree> tree = ProcessTree::Create();
  if (!tree.ok()) quit(tree.error());
  while (next.descriptors.size() == 2) {
    SpawnRequest request;
    if (const Status read = DecodeMessage(next.bytes, request); !read.ok()) quit(read.error());
    Result<Launch> launch = ReadLaunch(std::move(next.descriptors[1]));
    if (!launch.ok()) quit(launch.error());
    Supervise({.context = context,
               .settings = std::move(request.settings),
               .launch = *std::move(launch),
               .groups = std::move(request.groups),
               .equipment = std::move(request.equipment),
               .max_open_files = max_open_files},
              std::move(next.descriptors[0]), *tree, tls);
    next = AwaitAssignment(door, kind, kIdlePatience, kMaxRequestBytes);
  }
  _exit(0);
}

class SpawnService {
 public:
  SpawnService(NodeContext context, Fd agent, ProcessTree tree, IdleSupervisors idle)
      : context_(std::move(context)),
        agent_(std::move(agent)),
        tree_(std::move(tree)),
        idle_(std::move(idle)) {}

  // Outlasts the agent while it has supervisors: should one be killed, its processes become ours.
  void Run() {
    while (agent_.valid() || !supervisors_.empty() || has_orphans_) {
      std::array<pollfd, 2> events = {{{agent_.get(), POLLIN, 0}, {tree_.fd(), POLLIN, 0}}};
      poll(events.data(), events.size(), has_orphans_ ? kSweepPauseMs : -1);
      if (events[0].revents != 0) TakeRequest();
      if (events[1].revents != 0) Reap();
      if (has_orphans_) has_orphans_ = tree_.Kill(supervisors_);
    }
  }

 private:
  void Reap() {
    for (const ProcessTree::Ended& ended : tree_.Reap()) {
      if (supervisors_.erase(ended.pid) != 0 && ended.wait_status != 0) has_orphans_ = true;
    }
  }

  // Supervisors are born where this process is.
  void MoveTo(const std::vector<std::string>& cgroups) {
    if (cgroups == cgroups_) return;
    cgroups_ = cgroups;
    ++moves_;
    for (const std::string& path : cgroups) {
      if (const Status moved = Cgroup(path).Write("cgroup.procs", "0"); !moved.ok()) {
        LogError("jobs may end when the agent's service stops: {}", moved.error().message);
      }
    }
  }

  // On any failure the run's socket closes, from which the agent learns that it is lost.
  void TakeRequest() {
    Result<Parcel> parcel = ReceiveParcel(agent_.get(), kMaxRequestBytes);
    if (!parcel.ok()) return LogError("{}", parcel.error().message);
    if (parcel->bytes.empty()) {
      const IdleSupervisors dismissed = std::move(idle_);
      return agent_.Reset();
    }
    SpawnRequest request;
    if (!DecodeMessage(parcel->bytes, request).ok() || parcel->descriptors.size() != 2 ||
        request.protocol < kOldestProtocolVersion) {
      return LogError("drover-step cannot read its agent's request: restart the agent");
    }
    MoveTo(request.equipment.isolation.supervisor_cgroups);
    request.groups = GroupsOfOwner(request.owner);
    parcel->bytes = EncodeMessage(request);
    const RunKind kind{request.owner.uid, moves_};
    const std::vector<int> descriptors = {parcel->descriptors[0].get(),
                                          parcel->descriptors[1].get()};
    if (parcel->bytes.size() <= kMaxRequestBytes &&
        idle_.Assign(kind, parcel->bytes, descriptors)) {
      return;
    }
    // From the first step on, supervisors inherit TLS. Until then, each fork is cheaper without it.
    if (request.awaits_srun) std::ignore = tls_.SetUp();
    const pid_t pid = fork();
    if (pid < 0) return LogError("{}", SystemError("cannot start a supervisor").message);
    if (pid > 0) {
      supervisors_.insert(pid);
      return;
    }
    agent_.Reset();
    close(tree_.fd());
    const Fd door = IdleSupervisors(std::move(idle_)).TakeDoor();
    SuperviseRuns(context_, kind, *std::move(parcel), door, tls_);
  }

  const std::vector<uint32_t>& GroupsOfOwner(const Owner& owner) {
    if (Clock::now() - groups_since_ > kGroupsLifetime) {
      groups_.clear();
      groups_since_ = Clock::now();
    }
    const auto [entry, added] = groups_.try_emplace({owner.user, owner.gid});
    if (added && geteuid() == 0) entry->second = GroupsOf(owner.user, owner.gid);
    return entry->second;
  }

  NodeContext context_;
  Fd agent_;
  ProcessTree tree_;
  IdleSupervisors idle_;
  TlsOnDemand tls_{Tls::Rehearsal::kYes};
  std::set<pid_t> supervisors_;
  bool has_orphans_ = false;
  std::vector<std::string> cgroups_;
  uint32_t moves_ = 0;
  std::map<std::pair<std::string, uint32_t>, std::vector<uint32_t>> groups_;
  Clock::time_point groups_since_;
};

Status Serve(const std::vector<std::string>& arguments) {
  struct stat input = {};
  if (arguments.size() != 3 || fstat(kAgentSocket, &input) != 0 || !S_ISSOCK(input.st_mode)) {
    return Fail("drover-step is not a command: slurmd starts it to supervise jobs");
  }
  ResetAndBlockSignals();
  CloseAllBut({});
  Fd agent(fcntl(kAgentSocket, F_DUPFD_CLOEXEC, STDERR_FILENO + 1));
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO}) {
    ASSIGN_OR_RETURN(const Fd nothing, OpenFile("/dev/null", O_RDWR));
    dup2(nothing.get(), stream);
  }
  std::ignore = chdir("/");
  umask(022);
  tzset();
  ASSIGN_OR_RETURN(ProcessTree tree, ProcessTree::Create());
  ASSIGN_OR_RETURN(IdleSupervisors idle, IdleSupervisors::Create());
  SpawnService({arguments[0], arguments[1], arguments[2]}, std::move(agent), std::move(tree),
               std::move(idle))
      .Run();
  return {};
}

}  // namespace

Status Spawner::Start() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot make a socket");
  }
  Fd ours(ends[0]);
  const Fd theirs(ends[1]);
  setsockopt(ours.get(), SOL_SOCKET, SO_SNDTIMEO, &kSendPatience, sizeof kSendPatience);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, theirs.get(), kAgentSocket);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "/dev/null", O_WRONLY, 0);
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID);
  const std::array<char*, 5> arguments = {program_.data(), context_.node.data(),
                                          context_.spool_folder.data(), context_.config_path.data(),
                                          nullptr};
  const int error =
      posix_spawn(&pid_, program_.c_str(), &actions, &attributes, arguments.data(), environ);
  posix_spawnattr_destroy(&attributes);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) return ErrorFromErrno(error, "cannot run " + program_);
  socket_ = std::move(ours);
  return {};
}

Status Spawner::Spawn(const Launch& launch, const NodeSettings& settings,
                      const Equipment& equipment, const Fd& listener) {
  ASSIGN_OR_RETURN(const Fd order, MakeMemoryFile(Encode(Order(launch))));
  const std::string request =
      EncodeMessage(SpawnRequest{.protocol = kProtocolVersion,
                                 .owner = launch.job->owner,
                                 .settings = settings,
                                 .equipment = equipment,
                                 .awaits_srun = launch.run.step < StepId::kBatch});
  const auto send = [&] {
    return SendParcel(socket_.get(), request, {listener.get(), order.get()});
  };
  if (Status sent = send(); sent.ok() || !HasDied()) return sent;
  LogWarning("{} has died, and is started again", program_);
  RETURN_IF_ERROR(Start());
  return send();
}

bool Spawner::HasDied() {
  if (!socket_.valid()) return true;
  pollfd state{.fd = socket_.get()};
  if (poll(&state, 1, 0) != 1) return false;
  socket_.Reset();
  // It closes its end only by dying, so this does not take long.
  waitpid(pid_, nullptr, 0);
  return true;
}

int RunSpawner(const std::vector<std::string>& arguments) {
  const Status served = Serve(arguments);
  if (!served.ok()) LogError("{}", served.error().message);
  return served.ok() ? 0 : 1;
}

}  // namespace drover
