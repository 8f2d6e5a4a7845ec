#include "step/execute.h"

#include <fcntl.h>
#include <grp.h>
#include <sys/stat.h>
#include <unistd.h>

#include <csignal>

#include "base/files.h"
#include "base/text.h"
#include "step/descriptors.h"
#include "step/private_folders.h"

namespace drover {
namespace {

bool IsProgram(const std::string& path) {
  struct stat status = {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) &&
         access(path.c_str(), X_OK) == 0;
}

std::vector<char*> Pointers(const std::vector<std::string>& texts) {
  std::vector<char*> pointers;
  pointers.reserve(texts.size() + 1);
  for (const std::string& text : texts) pointers.push_back(const_cast<char*>(text.c_str()));
  pointers.push_back(nullptr);
  return pointers;
}

}  // namespace

Status BecomeOwner(const RunPlan& plan, std::vector<int> kept) {
  RETURN_IF_ERROR(EnterJobNamespace(plan));
  CloseAllBut(std::move(kept));
  // A supervisor's input and output are /dev/null already. Its standard error is the agent's log.
  dup2(STDOUT_FILENO, STDERR_FILENO);
  const Owner& owner = plan.job().owner;
  if (geteuid() != 0 && owner.uid == geteuid()) return {};
  if (setgroups(plan.groups.size(), plan.groups.data()) != 0) {
    // A user namespace may forbid it. Root then gains nothing by keeping its own groups.
    if (owner.uid != 0) return SystemError("cannot take on the groups of {}", owner.user);
  }
  if (setresgid(owner.gid, owner.gid, owner.gid) != 0 ||
      setresuid(owner.uid, owner.uid, owner.uid) != 0) {
    return SystemError("cannot become user {}", owner.user);
  }
  return {};
}

std::string FindProgram(const std::string& name, const Environment& environment,
                        const std::string& work_dir) {
  if (name.find('/') != std::string::npos) return JoinPath(work_dir, name);
  std::vector<std::string> folders;
  if (const auto path = environment.find("PATH"); path != environment.end()) {
    folders = Split(path->second, ':');
  }
  folders.push_back(work_dir);
  for (const std::string& folder : folders) {
    if (std::string path = JoinPath(folder, name); IsProgram(path)) return path;
  }
  return name;
}

int Execute(const std::string& path, const std::vector<std::string>& arguments,
            const std::vector<std::string>& environment) {
  const std::vector<char*> argument_pointers = Pointers(arguments);
  const std::vector<char*> environment_pointers = Pointers(environment);
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  execve(path.c_str(), argument_pointers.data(), environment_pointers.data());
  return errno;
}

int SpawnAfresh(const std::vector<std::string>& arguments,
                const std::vector<std::string>& environment,
                const posix_spawn_file_actions_t& actions, pid_t& pid) {
  sigset_t signals;
  posix_spawnattr_t attributes;
  posix_spawnattr_init(&attributes);
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigfillset(&signals);
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);
  const int error = posix_spawn(&pid, arguments[0].c_str(), &actions, &attributes,
                                Pointers(arguments).data(), Pointers(environment).data());
  posix_spawnattr_destroy(&attributes);
  return error;
}

}  // namespace drover
