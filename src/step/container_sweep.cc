#include "step/container_sweep.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include <array>
#include <chrono>
#include <climits>
#include <thread>
#include <tuple>

#include "base/files.h"
#include "base/folder_tree.h"
#include "step/container_messages.h"

namespace drover {
namespace {

// What a lost supervisor had started holds its container until it has been killed.
constexpr std::array kSweepPauses = {std::chrono::seconds(1), std::chrono::seconds(30)};

std::string NotePath(const NodeContext& context) {
  return JoinPath(context.spool_folder, fmt::format("drover-{}/caches", context.node));
}

std::string LinkTarget(const std::string& path) {
  std::array<char, PATH_MAX> target{};
  std::ignore = readlink(path.c_str(), target.data(), target.size() - 1);
  return target.data();
}

void SweepAsOwner(const Fd& program, const std::string& folder) {
  struct stat owner = {};
  if (lstat(folder.c_str(), &owner) != 0 || !S_ISDIR(owner.st_mode)) return;
  const std::array<const char*, 4> arguments = {kContainerProgram, kSweepOption, folder.c_str()};
  const pid_t pid = fork();
  if (pid > 0) waitpid(pid, nullptr, 0);
  if (pid != 0) return;
  // The folder's group is its owner's to choose, so none of any use is taken.
  constexpr gid_t kNoGroup = 65534;
  if (owner.st_uid != geteuid() &&
      (setgroups(0, nullptr) != 0 || setgid(kNoGroup) != 0 || setuid(owner.st_uid) != 0))
    _exit(1);
  const int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) dup2(nothing, stream);
  auto* const words = const_cast<char* const*>(arguments.data());
  fexecve(program.get(), words, words + arguments.size() - 1);
  _exit(1);
}

}  // namespace

void NoteCacheParent(const NodeContext& context, const std::string& parent) {
  const std::string path = NotePath(context);
  if (LinkTarget(path) == parent) return;
  unlink(path.c_str());
  std::ignore = symlink(parent.c_str(), path.c_str());
}

void SweepContainersSoon(const NodeContext& context) {
  std::string parent = LinkTarget(NotePath(context));
  if (parent.empty()) return;
  std::thread([parent = std::move(parent)] {
    const Result<Fd> program =
        OpenFile(JoinPath(ParentFolder(LinkTarget("/proc/self/exe")), kContainerProgram), O_PATH);
    if (!program.ok()) return;
    for (const std::chrono::seconds pause : kSweepPauses) {
      std::this_thread::sleep_for(pause);
      for (const std::string& name : NamesIn(parent)) {
        if (name.find_first_not_of("0123456789") == std::string::npos)
          SweepAsOwner(*program, JoinPath(parent, name));
      }
    }
  }).detach();
}

}  // namespace drover
