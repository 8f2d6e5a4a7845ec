#include "container/keeper.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <tuple>

#include "base/host_list.h"
#include "base/paths.h"
#include "base/text.h"
#include "base/users.h"
#include "container/ending.h"
#include "container/gpu_driver.h"
#include "container/mounted_root.h"
#include "container/node_commands.h"
#include "container/sandbox.h"
#include "container/variables.h"
#include "image/obtain.h"
#include "model/container_inside.h"
#include "model/container_mounts.h"
#include "model/limits.h"
#include "step/descriptors.h"
#include "step/execute.h"

namespace drover {
namespace {

using Mode = ContainerOptions::Mode;

constexpr size_t kMaxOrderBytes = 4 * kMaxEnvironmentBytes;
constexpr const char* kSystemPath = "/usr/local/bin:/usr/bin:/bin";

void Tell(std::string_view line) {
  std::ignore = WriteAll(STDERR_FILENO, fmt::format("drover: {}\n", Printable(line)));
}

// In a step that is started from a container, HOME may be the image's.
std::string FindHome(const Environment& environment) {
  const auto home = environment.find("HOME");
  struct stat status = {};
  if (home != environment.end() && home->second.starts_with('/') &&
      stat(home->second.c_str(), &status) == 0 && status.st_uid == geteuid())
    return home->second;
  const Result<UserEntry> user = FindUser(geteuid());
  return user.ok() ? user->home : "/";
}

ContainerSwitches Settle(const ContainerSwitches& asked, const ContainerSwitches& site) {
  return {.mount_home = asked.mount_home.value_or(site.mount_home.value_or(true)),
          .remap_root = asked.remap_root.value_or(site.remap_root.value_or(false)),
          .entrypoint = asked.entrypoint.value_or(site.entrypoint.value_or(false)),
          .writable = asked.writable.value_or(site.writable.value_or(true))};
}

// The first of the options that a running container does not meet, or nothing.
std::string_view UnmetOption(const ContainerOptions& asked, const ContainerOptions& running) {
  const auto differs = [&](std::optional<bool> ContainerSwitches::* which) {
    return (asked.switches.*which) && asked.switches.*which != running.switches.*which;
  };
  for (const ContainerMount& mount : asked.mounts) {
    if (std::ranges::count(running.mounts, mount) == 0) return "mounts";
  }
  if (differs(&ContainerSwitches::mount_home)) return "home folder";
  if (differs(&ContainerSwitches::remap_root)) return "user";
  if (differs(&ContainerSwitches::entrypoint)) return "entrypoint";
  if (differs(&ContainerSwitches::writable)) return "writability";
  if (asked.own_network > running.own_network || asked.own_ipc > running.own_ipc ||
      asked.own_host_name > running.own_host_name)
    return "namespaces";
  return "";
}

class Keeper {
 public:
  explicit Keeper(ContainerOrder order)
      : order_(std::move(order)),
        options_(order_.options),
        job_variables_(ParseEnvironment(order_.environment)),
        home_(FindHome(job_variables_)),
        job_umask_(umask(022)) {
    const ContainerSettings& site = order_.settings;
    options_.switches = Settle(options_.switches, site.defaults);
    cache_.folder = order_.cache_folder;
    cache_.limit_bytes = site.cache_mib.value_or(kDefaultImageCacheMib) << 20;
    if (site.tag_lifetime) cache_.tag_lifetime = *site.tag_lifetime;
    cache_.plain_http_registries = site.plain_http_registries;
    fcntl(order_.control_socket, F_SETFD, FD_CLOEXEC);
    fcntl(order_.inside_program, F_SETFD, FD_CLOEXEC);
  }

  Result<ContainerEntry> Start() {
    RETURN_IF_ERROR(CheckNode());
    ASSIGN_OR_RETURN(container_, FindContainer());
    const bool named = !options_.name.empty();
    RETURN_IF_ERROR(
        SendParcel(order_.control_socket, named ? container_.image.pinned : kNoImage, {}));
    // Before the namespaces, in which root's files seem to be nobody's.
    AddNodeCommands(order_.programs_folder, order_.config_path, furnishings_);
    Result<MountedRoot> root =
        MountedRoot::Attach(container_, !named && options_.save_path.empty());
    RETURN_IF_ERROR(LeaveEnding(order_.control_socket, cache_, container_, options_.save_path,
                                order_.environment, job_umask_));
    ASSIGN_OR_RETURN(root_, std::move(root));

    const ImageConfig& config = container_.image.config;
    Environment variables =
        MergeVariables(job_variables_, config.environment, options_.kept_variables);
    const std::string work_dir = options_.workdir.empty()
                                     ? JoinPath("/", config.workdir)
                                     : JoinPath(JoinPath("/", config.workdir), options_.workdir);
    ASSIGN_OR_RETURN(const RunningContainer running, JoinOrBuild(variables));
    RETURN_IF_ERROR(root_->Announce(running));
    for (const auto& [name, value] : ParseEnvironment(running.added_variables))
      variables[name] = value;
    AddOwnPaths(running.has_driver, variables);
    variables["PWD"] = work_dir;
    return ContainerEntry{.namespaces = running.namespaces,
                          .environment = ToEntries(variables),
                          .work_dir = work_dir};
  }

  void Stay() const {
    waitpid(-1, nullptr, WNOHANG);
    SweepCache(cache_);
    pollfd control{.fd = order_.control_socket, .events = POLLRDHUP};
    while (poll(&control, 1, -1) < 0 && errno == EINTR) {
    }
  }

 private:
  // What would fail anyway should fail before a long pull.
  Status CheckNode() {
    RETURN_IF_ERROR(CheckUserNamespaces());
    if (options_.image.empty() && options_.name.empty()) return Fail("no image is named");
    bubblewrap_ =
        FindProgram("bwrap", {{"PATH", Join(order_.agent_folders, ":") + ":" + kSystemPath}}, "/");
    if (!bubblewrap_.starts_with('/'))
      return Fail("node {} has no bwrap: install the package bubblewrap", order_.node);
    for (const auto* mounts : {&order_.settings.mounts, &order_.options.mounts}) {
      for (const ContainerMount& mount : *mounts) {
        if (mount.source == kTmpfsSource || Exists(mount.source)) continue;
        return SystemError("the mount source {} on node {}", Printable(mount.source), order_.node);
      }
    }
    return CheckSavePath();
  }

  // Afterwards it would be too late: the work would go with the container.
  Status CheckSavePath() const {
    const std::string& path = options_.save_path;
    if (path.empty()) return {};
    struct stat status = {};
    const bool is_folder = stat(path.c_str(), &status) == 0 && S_ISDIR(status.st_mode);
    if (!is_folder && access(ParentFolder(path).c_str(), W_OK | X_OK) == 0) return {};
    if (is_folder) errno = EISDIR;
    return SystemError("cannot save the container as {}", Printable(path));
  }

  Result<StoredContainer> FindContainer() const {
    const std::string& name = options_.name;
    if (!name.empty()) {
      RETURN_IF_ERROR(CheckContainerName(name));
      Result<StoredContainer> found = OpenContainer(cache_, name);
      if (found.ok()) RETURN_IF_ERROR(CheckReuse(*found));
      if (found.ok() || found.error().code != ErrorCode::kNotFound) return found;
      if (options_.mode == Mode::kExec) return NotRunning();
      if (options_.image.empty() && !order_.known)
        return Fail("you have no container named {}; make it with --container-image", Quoted(name));
    }
    const std::string& image = options_.image.empty() ? (*order_.known)->image : options_.image;
    Environment variables = job_variables_;
    variables["HOME"] = home_;
    ImageRequest request{.environment = ToEntries(variables), .home = home_};
    ASSIGN_OR_RETURN(request.reference, ParseImageReference(image));
    if (options_.shows_progress) request.progress = Tell;
    ASSIGN_OR_RETURN(Image obtained, ObtainImage(cache_, request));
    ASSIGN_OR_RETURN(StoredContainer made, CreateContainer(cache_, name, std::move(obtained)));
    if (!made.created) RETURN_IF_ERROR(CheckReuse(made));
    if (made.created && !name.empty()) OnNamed(made, image);
    return made;
  }

  Error NotRunning() const {
    return Fail("container {} is not running on node {}, which its mode exec needs",
                Quoted(options_.name), order_.node);
  }

  static std::string SourceFile(const StoredContainer& container) {
    return JoinPath(container.folder, "asked-for");
  }

  Status CheckReuse(const StoredContainer& container) const {
    if (options_.mode == Mode::kCreate) {
      return Fail("node {} has a container named {} already, which its mode create forbids",
                  order_.node, Quoted(options_.name));
    }
    if (options_.image.empty() || options_.image == container.image.pinned) return {};
    const Result<std::string> source = ReadFile(SourceFile(container), kMaxTextBytes);
    if (source.ok() && *source != options_.image) {
      Tell(fmt::format("container {} was made from {}, and is used in place of {}", options_.name,
                       *source, options_.image));
    }
    return {};
  }

  void OnNamed(const StoredContainer& container, const std::string& image) const {
    if (!options_.image.empty()) std::ignore = ReplaceFile(SourceFile(container), image, 0600);
    if (!order_.known) return;
    const NamedContainer& known = **order_.known;
    const bool was_here = std::ranges::count(known.nodes, order_.node) != 0;
    if (was_here && (!known.confirmed || !options_.image.empty())) return;
    Tell(fmt::format("container {} {}, so {} has a fresh copy of {} without what was written in it",
                     options_.name,
                     was_here ? "has been removed" : "is on " + CompressHostList(known.nodes),
                     order_.node, image));
  }

  Result<RunningContainer> JoinOrBuild(const Environment& variables) {
    const std::optional<RunningContainer>& running = root_->running();
    if (!running && options_.mode == Mode::kExec) return NotRunning();
    if (!running || options_.mode == Mode::kNoExec) return Build(variables);
    if (const std::string_view unmet = UnmetOption(order_.options, running->options);
        !unmet.empty()) {
      Tell(
          fmt::format("container {0} is running, so this step has its {1}; for its own, use "
                      "--container-name={0}:no_exec",
                      options_.name, unmet));
    }
    return *running;
  }

  // The node's /dev has the GPUs and the RDMA devices, and the step's cgroup fences them as it does
  // outside.
  void AddSystemMounts() {
    std::vector<ContainerMount>& mounts = furnishings_.mounts;
    for (const char* path : {"/dev", "/proc", "/sys"}) mounts.push_back({path, path});
    for (const char* path : {"/etc/hosts", "/etc/resolv.conf"}) {
      if (Exists(path)) mounts.push_back({path, path, true});
    }
    if (options_.own_ipc) mounts.push_back({std::string(kTmpfsSource), "/dev/shm"});
    if (!*options_.switches.writable) mounts.push_back({std::string(kTmpfsSource), "/tmp"});
    for (const Device& device : order_.devices) {
      for (const std::string& file : device.files) {
        if (!file.starts_with("/dev/") && Exists(file)) mounts.push_back({file, file});
      }
    }
    const auto key = job_variables_.find("XAUTHORITY");
    if (key != job_variables_.end() && key->second.starts_with("/tmp/") && Exists(key->second))
      mounts.push_back({key->second, key->second, true});
    if (*options_.switches.mount_home && home_ != "/" && Exists(home_)) {
      mounts.push_back({home_, home_});
      if (*options_.switches.remap_root && home_ != "/root") mounts.push_back({home_, "/root"});
    }
  }

  // For sbatch and srun inside.
  void DescribeMounts() {
    std::string& list = furnishings_.files[kMountsInside];
    for (const ContainerMount& mount : furnishings_.mounts) {
      if (mount.source != kTmpfsSource) list += mount.target + '\0' + mount.source + '\0';
    }
    if (options_.own_network) furnishings_.files[kNoNetworkInside] = "";
  }

  Result<RunningContainer> Build(Environment variables) {
    const RootTree tree(root_->path());
    const ImageConfig& config = container_.image.config;
    AddSystemMounts();
    ASSIGN_OR_RETURN(Environment added, AddGpuDriver(order_, variables, tree, furnishings_));
    for (const auto* mounts : {&order_.settings.mounts, &order_.options.mounts})
      furnishings_.mounts.insert(furnishings_.mounts.end(), mounts->begin(), mounts->end());
    DescribeMounts();
    const bool has_driver = !furnishings_.lasting_links.empty();
    for (const auto& [path, target] : furnishings_.lasting_links)
      RETURN_IF_ERROR(tree.PlaceLink(path, target));
    RETURN_IF_ERROR(tree.AddUser(order_.owner, home_));
    RETURN_IF_ERROR(tree.MakeFolder("/tmp", 01777));
    RETURN_IF_ERROR(tree.MakeFolder(config.workdir, 0755));

    for (const auto& [name, value] : added) variables[name] = value;
    AddOwnPaths(has_driver, variables);
    SandboxPlan plan{bubblewrap_, order_.inside_program, options_, std::move(furnishings_)};
    if (*options_.switches.entrypoint) plan.entrypoint = config.entrypoint;
    plan.environment = std::move(variables);
    plan.work_dir = JoinPath("/", config.workdir);
    ASSIGN_OR_RETURN(sandbox_, BuildSandbox(tree, plan));
    sandbox_.added_variables.merge(added);
    RunningContainer running{.namespaces = {.keeper = getpid()},
                             .joinable = options_.mode != Mode::kNoExec,
                             .options = options_,
                             .added_variables = ToEntries(sandbox_.added_variables),
                             .has_driver = has_driver};
    for (const Fd& one : sandbox_.namespaces) running.namespaces.descriptors.push_back(one.get());
    return running;
  }

  const ContainerOrder order_;
  ContainerOptions options_;  // With the switches settled.
  const Environment job_variables_;
  const std::string home_;
  const mode_t job_umask_;
  ImageCache cache_;
  std::string bubblewrap_;
  StoredContainer container_;
  Furnishings furnishings_;
  Sandbox sandbox_;
  std::optional<MountedRoot> root_;  // Last, so that its record goes before what that points to.
};

void Answer(const ContainerEntry& entry) {
  std::ignore = WriteAll(STDOUT_FILENO, Encode(entry));
  // The starter reads to the end, and srun waits for the end of the tasks' standard error.
  const Fd nothing(open("/dev/null", O_RDWR | O_CLOEXEC));
  dup2(nothing.get(), STDOUT_FILENO);
  dup2(nothing.get(), STDERR_FILENO);
}

}  // namespace

int RunKeeper() {
  ContainerOrder order;
  const Result<std::string> bytes = ReadAll(STDIN_FILENO, kMaxOrderBytes);
  if (const Status read = bytes.ok() ? Decode(*bytes, order) : bytes.error(); !read.ok()) {
    Answer({.failure = read.error().message});
    return 1;
  }
  Keeper keeper(std::move(order));
  const Result<ContainerEntry> entry = keeper.Start();
  Answer(entry.ok() ? *entry : ContainerEntry{.failure = entry.error().message});
  if (!entry.ok()) return 1;
  keeper.Stay();
  return 0;
}

}  // namespace drover
