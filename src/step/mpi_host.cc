#include "step/mpi_host.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>

#include "base/users.h"
#include "model/mpi_variables.h"
#include "step/descriptors.h"
#include "step/execute.h"
#include "step/mpi_offer.h"
#include "step/private_folders.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr size_t kPieceBytes = size_t{64} << 10;
// Far above the window for output, so that output which nobody reads holds up no exchange.
constexpr uint64_t kMaxBacklogBytes = uint64_t{24} << 20;
constexpr Duration kBacklogPause{10};
// A server that was killed along with the tasks is no news.
constexpr Duration kLossPatience{500};
constexpr const char* kLoopback = "127.0.0.1";

Result<std::array<Fd, 2>> MakeSocketPair() {
  std::array<int, 2> ends = {};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) {
    return SystemError("cannot make a socket for MPI");
  }
  return std::array{Fd(ends[0]), Fd(ends[1])};
}

// In memory if it can be, since Open MPI maps files there.
Result<std::string> MakePrivateFolder(const Owner& owner) {
  for (const char* parent : {"/dev/shm", "/tmp"}) {
    std::string path = fmt::format("{}{}XXXXXX", parent, kPmixFolderPrefix);
    if (mkdtemp(path.data()) == nullptr) continue;
    // Nobody can put a link in its place: it is root's, in a sticky folder.
    if (geteuid() != 0 || lchown(path.c_str(), owner.uid, owner.gid) == 0) return path;
    rmdir(path.c_str());
  }
  return SystemError("cannot make a folder for PMIx in /dev/shm or /tmp");
}

// Open MPI names its shared memory after the host, so the ranks of two nodes on one host would
// overwrite each other's.
void KeepSharedMemoryApart(const StartTasks& order, const std::string& folder,
                           Environment& variables) {
  for (const std::string name : kSharedMemoryFolderVariables) {
    const auto sets_it = [&](const std::string& entry) { return entry.starts_with(name + "="); };
    if (std::none_of(order.environment.begin(), order.environment.end(), sets_it)) {
      variables[name] = folder;
    }
  }
}

// Root opens it, since the user may not be able to enter its folder.
Result<Fd> OpenServerProgram() {
  std::error_code ignored;
  const std::string self = std::filesystem::read_symlink("/proc/self/exe", ignored);
  return OpenFile(JoinPath(ParentFolder(self), "drover-mpi"), O_PATH);
}

size_t CountTasks(const RunPlan& plan, const World& world) {
  if (world.layout.empty()) return TaskCount(plan.step());
  size_t count = 0;
  for (const mpi::NodeTasks& node : world.layout) count += node.tasks.size();
  return count;
}

// Makes the sockets that the tasks will use, and starts drover-mpi on them only when one does.
// From then on it passes bytes between that and srun.
class RelayingHost : public MpiHost {
 public:
  RelayingHost(IoLoop& loop, const RunPlan& plan, const World& world, TaskGroup& tasks,
               Handlers handlers)
      : loop_(loop),
        plan_(plan),
        tasks_(tasks),
        handlers_(std::move(handlers)),
        extras_(plan.part().tasks.size()) {
    setup_.step_name =
        fmt::format("{}.{}", Number(plan.launch.run.job), Number(plan.launch.run.step));
    if (!world.layout.empty()) setup_.step_name = world.name;
    setup_.layout = world.layout;
    setup_.own_node = world.first_node + plan.node_number;
  }

  Status OfferPmi(size_t task_count) {
    const std::string size = std::to_string(task_count);
    for (size_t i = 0; i < extras_.size(); ++i) {
      ASSIGN_OR_RETURN(auto ends, MakeSocketPair());
      Environment& variables = extras_[i].variables;
      variables["PMI_FD"] = std::to_string(ends[1].get());
      variables["PMI_RANK"] = std::to_string(plan_.part().tasks[i]);
      variables["PMI_SIZE"] = size;
      variables["PMI_JOBID"] = setup_.step_name;
      extras_[i].inherited = std::move(ends[1]);
      setup_.pmi_sockets.push_back(ends[0].get());
      AwaitUse(std::move(ends[0]));
    }
    return {};
  }

  Status OfferPmix(const StartTasks& order, std::string library) {
    ASSIGN_OR_RETURN(Fd listener, ListenTcp(kLoopback, 0));
    const auto make_folder = [this]() -> Status {
      ASSIGN_OR_RETURN(setup_.pmix_folder, MakePrivateFolder(plan_.job().owner));
      return {};
    };
    RETURN_IF_ERROR(InJobNamespace(plan_, make_folder));
    setup_.pmix_listener = listener.get();
    setup_.pmix_library = std::move(library);
    setup_.pmix_namespace = "slurm.pmix." + setup_.step_name;
    const std::string uri = fmt::format("{}.{};tcp4://{}:{}", mpi::kPmixServerName, setup_.own_node,
                                        kLoopback, LocalPort(listener.get()));
    const bool alone = setup_.layout.empty();
    const std::string& host = alone ? plan_.context.node : setup_.layout[setup_.own_node].node;
    // What PMIx_server_setup_fork would set. Each release of the client reads its own URI.
    Environment common = {{"PMIX_NAMESPACE", setup_.pmix_namespace},
                          {"PMIX_HOSTNAME", host},
                          {"PMIX_SERVER_TMPDIR", setup_.pmix_folder},
                          {"PMIX_SECURITY_MODE", "native"},
                          {"PMIX_GDS_MODULE", "hash"},
                          {"PMIX_BFROP_BUFFER_TYPE", "PMIX_BFROP_BUFFER_NON_DESC"}};
    for (const char* release : {"2", "21", "3", "4", "41"}) {
      common[fmt::format("PMIX_SERVER_URI{}", release)] = uri;
    }
    if ((!alone || plan_.step().nodes.size() > 1) && host != ShortHostName()) {
      KeepSharedMemoryApart(order, setup_.pmix_folder, common);
    }
    for (size_t i = 0; i < extras_.size(); ++i) {
      extras_[i].variables.insert(common.begin(), common.end());
      extras_[i].variables["PMIX_RANK"] = std::to_string(plan_.part().tasks[i]);
    }
    AwaitUse(std::move(listener));
    return {};
  }

  std::vector<TaskExtras> TakeExtras() override { return std::move(extras_); }

  void OnMessage(const MpiMessage& message) override {
    NeedServer();
    if (!socket_.valid()) return;
    if (unwritten_.size() + message.bytes.size() > kMpiWindowBytes) {
      return Lose("srun sent more than the MPI server may be owed");
    }
    unwritten_ += message.bytes;
    WriteToServer();
  }

  void OnTaskEnd(const TaskEnd& /*end*/) override {
    // srun must hear that a task has finalised before it hears of its end.
    while (ReadFromServer()) {
    }
    // The server then exits, rather than outstay the tasks for KillWait.
    if (!tasks_.running()) HangUp();
  }

  void OnGone() override {
    HangUp();
    if (setup_.pmix_folder.empty() || rmdir(setup_.pmix_folder.c_str()) == 0 || fork() != 0) return;
    // As the user, whose files these are. Nobody waits, since the user could hold this up.
    std::error_code ignored;
    if (BecomeOwner(plan_, {}).ok()) std::filesystem::remove_all(setup_.pmix_folder, ignored);
    _exit(0);
  }

 private:
  struct Door {
    Fd socket;
    std::unique_ptr<IoLoop::Watch> watch;
  };

  void AwaitUse(Fd socket) {
    const auto on_readable = [this, index = doors_.size()] {
      char byte = 0;
      const ssize_t count = recv(doors_[index].socket.get(), &byte, 1, MSG_PEEK | MSG_DONTWAIT);
      // A task has ended without a word. A listener fails with ENOTCONN.
      if (count == 0) return doors_[index].watch.reset();
      if (count > 0 || errno != EAGAIN) NeedServer();
    };
    std::unique_ptr<IoLoop::Watch> watch = loop_.WatchFd(socket.get(), on_readable, nullptr);
    watch->Want(true, false);
    doors_.push_back({std::move(socket), std::move(watch)});
  }

  void NeedServer() {
    if (doors_.empty()) return;
    if (const Status started = StartServer(); !started.ok()) Lose(started.error().message);
    doors_.clear();
  }

  Status StartServer() {
    ASSIGN_OR_RETURN(const Fd program, OpenServerProgram());
    ASSIGN_OR_RETURN(auto ends, MakeSocketPair());
    if (setup_.layout.empty()) setup_.layout = MpiLayoutOf(plan_.step());
    setup_.hub_socket = ends[1].get();
    ASSIGN_OR_RETURN(const Fd setup, MakeMemoryFile(Encode(setup_)));
    const pid_t pid = fork();
    if (pid < 0) return SystemError("cannot start the MPI server");
    if (pid == 0) {
      const mpi::Abort abort{BecomeServer(program, setup).error().message, 1};
      _exit(WriteAll(setup_.hub_socket, mpi::EncodeFrame(abort)).ok() ? 1 : 2);
    }
    socket_ = std::move(ends[0]);
    SetNonBlocking(socket_.get());
    watch_ =
        loop_.WatchFd(socket_.get(), [this] { ReadFromServer(); }, [this] { WriteToServer(); });
    Rewatch();
    return {};
  }

  // Returns only on failure. Signals stay blocked: those that are sent to the step are not for it.
  Status BecomeServer(const Fd& program, const Fd& setup) {
    RETURN_IF_ERROR(tasks_.JoinEnclosure());
    dup2(setup.get(), STDIN_FILENO);
    std::vector<int> kept = {setup_.hub_socket};
    for (const Door& door : doors_) kept.push_back(door.socket.get());
    for (const int fd : kept) fcntl(fd, F_SETFD, 0);
    kept.push_back(program.get());
    RETURN_IF_ERROR(BecomeOwner(plan_, std::move(kept)));
    std::string name = "drover-mpi";
    const std::array<char*, 2> arguments = {name.data(), nullptr};
    fexecve(program.get(), arguments.data(), &arguments.back());
    return SystemError("cannot run {}", name);
  }

  // Whether there may be more to read.
  bool ReadFromServer() {
    if (!socket_.valid() || paused_) return false;
    if (handlers_.backlog_bytes() > kMaxBacklogBytes) {
      Pause(true);
      loop_.After(kBacklogPause, [this] { Pause(false); });
      return false;
    }
    std::array<char, kPieceBytes> piece;
    const ssize_t count = read(socket_.get(), piece.data(), piece.size());
    if (count > 0) {
      handlers_.send_to_srun({.bytes = std::string(piece.data(), count)});
    } else if (count == 0 || errno != EAGAIN) {
      HangUp();
      loop_.After(kLossPatience, [this] { Lose("the MPI server has died"); });
    }
    return count > 0;
  }

  void WriteToServer() {
    const ssize_t count = send(socket_.get(), unwritten_.data(), unwritten_.size(), MSG_NOSIGNAL);
    if (count > 0) {
      unwritten_.erase(0, count);
      untold_bytes_ += count;
    } else if (errno != EAGAIN) {
      unwritten_.clear();  // Reading will show that it has gone.
    }
    if (untold_bytes_ >= kMpiWindowBytes / 4) {
      handlers_.send_to_srun({.taken = std::exchange(untold_bytes_, 0)});
    }
    Rewatch();
  }

  void Pause(bool paused) {
    paused_ = paused;
    Rewatch();
  }

  void Rewatch() {
    if (watch_) watch_->Want(!paused_, !unwritten_.empty());
  }

  void Lose(std::string reason) {
    HangUp();
    if (tasks_.running()) handlers_.send_to_srun({.failure = std::move(reason)});
  }

  void HangUp() {
    doors_.clear();
    watch_.reset();
    socket_.Reset();
  }

  IoLoop& loop_;
  const RunPlan& plan_;
  TaskGroup& tasks_;
  Handlers handlers_;
  std::vector<TaskExtras> extras_;
  mpi::Setup setup_;
  std::vector<Door> doors_;  // Until the server has them.
  Fd socket_;
  std::unique_ptr<IoLoop::Watch> watch_;
  std::string unwritten_;
  uint64_t untold_bytes_ = 0;
  bool paused_ = false;
};

}  // namespace

Result<std::unique_ptr<MpiHost>> MpiHost::Open(IoLoop& loop, const RunPlan& plan,
                                               const StartTasks& order, TaskGroup& tasks,
                                               const Handlers& handlers) {
  const World& world = order.world;
  const size_t task_count = CountTasks(plan, world);
  if (!OffersMpi(order.mpi, task_count)) return std::unique_ptr<MpiHost>();
  if (!world.layout.empty() && size_t{world.first_node} + plan.node_number >= world.layout.size())
    return Fail("srun left node {} out of the MPI world", plan.context.node);
  auto host = std::make_unique<RelayingHost>(loop, plan, world, tasks, handlers);
  if (order.mpi != MpiType::kPmix) RETURN_IF_ERROR(host->OfferPmi(task_count));
  if (order.mpi != MpiType::kPmi2) {
    if (std::string library = FindPmixLibrary(); !library.empty()) {
      RETURN_IF_ERROR(host->OfferPmix(order, std::move(library)));
    } else if (order.mpi == MpiType::kPmix) {
      return Fail("--mpi=pmix needs libpmix on node {}: install the package libpmix2 (or pmix)",
                  plan.context.node);
    }
  }
  return std::unique_ptr<MpiHost>(std::move(host));
}

}  // namespace drover
