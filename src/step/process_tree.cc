#include "step/process_tree.h"

#include <dirent.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <csignal>
#include <cstdlib>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <tuple>

#include "base/text.h"
#include "model/limits.h"

namespace drover {
namespace {

constexpr size_t kMaxProcFileBytes = 2 * kMaxEnvironmentBytes;
// How often to look again for processes that were forked meanwhile.
constexpr int kMaxRounds = 20;

struct Process {
  pid_t pid = 0;
  pid_t parent = 0;
  pid_t group = 0;
  pid_t session = 0;
  std::string start_ticks;  // Tells it from a later process with its number.
};

pid_t ToPid(const std::string& text) {
  return static_cast<pid_t>(std::strtol(text.c_str(), nullptr, 10));
}

std::vector<pid_t> NumbersIn(const std::string& path) {
  std::vector<pid_t> numbers;
  const std::unique_ptr<DIR, int (*)(DIR*)> folder(opendir(path.c_str()), closedir);
  while (const dirent* entry = folder ? readdir(folder.get()) : nullptr) {
    if (const pid_t number = ToPid(entry->d_name); number > 0) numbers.push_back(number);
  }
  return numbers;
}

std::string ReadProcFile(pid_t pid, std::string_view name) {
  Result<std::string> text = ReadFile(fmt::format("/proc/{}/{}", pid, name), kMaxProcFileBytes);
  return text.ok() ? *std::move(text) : "";
}

std::optional<Process> Examine(pid_t pid) {
  const std::string text = ReadProcFile(pid, "stat");
  // The name before this may hold anything.
  const size_t name_end = text.rfind(") ");
  if (name_end == std::string::npos) return std::nullopt;
  const std::vector<std::string> fields = Split(std::string_view(text).substr(name_end + 2), ' ');
  if (fields.size() < 20) return std::nullopt;
  return Process{pid, ToPid(fields[1]), ToPid(fields[2]), ToPid(fields[3]), fields[19]};
}

std::vector<Process> AllProcesses() {
  std::vector<Process> processes;
  for (const pid_t pid : NumbersIn("/proc")) {
    if (std::optional<Process> process = Examine(pid)) processes.push_back(*std::move(process));
  }
  return processes;
}

// Asks the kernel for each parent's children. Where it was built without those lists, every
// process of the host has to be read.
class ChildFinder {
 public:
  ChildFinder() : kernel_lists_(access("/proc/thread-self/children", R_OK) == 0) {
    if (kernel_lists_) return;
    for (const Process& process : AllProcesses()) by_parent_[process.parent].push_back(process);
  }

  std::vector<Process> ChildrenOf(pid_t parent) {
    if (!kernel_lists_) return std::exchange(by_parent_[parent], {});
    std::vector<Process> children;
    for (const pid_t thread : NumbersIn(fmt::format("/proc/{}/task", parent))) {
      const std::string list = ReadProcFile(parent, fmt::format("task/{}/children", thread));
      for (const std::string& number : Split(Trim(list), ' ')) {
        const std::optional<Process> child = Examine(ToPid(number));
        if (child && (child->parent == parent || child->parent == getpid())) {
          children.push_back(*child);
        }
      }
    }
    return children;
  }

 private:
  bool kernel_lists_;
  std::map<pid_t, std::vector<Process>> by_parent_;
};

// Parents come before their children.
std::vector<Process> Descendants(std::set<pid_t> passed_over) {
  ChildFinder finder;
  std::vector<Process> found;
  const auto add_children_of = [&](pid_t parent) {
    for (Process& child : finder.ChildrenOf(parent)) {
      if (passed_over.insert(child.pid).second) found.push_back(std::move(child));
    }
  };
  add_children_of(getpid());
  for (size_t next = 0; next < found.size();) add_children_of(found[next++].pid);
  // Those whose parents ended during the walk have moved up here.
  add_children_of(getpid());
  return found;
}

// Never hits another process that has since been given the number.
bool Send(const Process& process, int signal) {
  const Fd handle(static_cast<int>(syscall(SYS_pidfd_open, process.pid, 0)));
  const std::optional<Process> now = Examine(process.pid);
  if (!now || now->start_ticks != process.start_ticks) return false;
  if (!handle.valid()) return kill(process.pid, signal) == 0;  // Before Linux 5.3.
  return syscall(SYS_pidfd_send_signal, handle.get(), signal, nullptr, 0) == 0;
}

// Goes on until `find` has nothing new.
template <class Find>
void SendUntilSettled(const Find& find, int signal) {
  std::set<pid_t> done;
  for (int round = 0; round < kMaxRounds; ++round) {
    const size_t before = done.size();
    for (const Process& process : find()) {
      if (done.insert(process.pid).second) Send(process, signal);
    }
    if (done.size() == before) return;
  }
}

}  // namespace

Result<ProcessTree> ProcessTree::Create() {
  if (prctl(PR_SET_CHILD_SUBREAPER, 1) != 0) return SystemError("cannot become a subreaper");
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGCHLD);
  Fd fd(signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC));
  if (!fd.valid()) return SystemError("cannot watch for children");
  return ProcessTree(std::move(fd));
}

std::vector<ProcessTree::Ended> ProcessTree::Reap() {
  signalfd_siginfo ignored;
  std::ignore = read(child_signals_.get(), &ignored, sizeof ignored);
  std::vector<Ended> ended;
  Ended next;
  rusage used = {};
  while ((next.pid = wait4(-1, &next.wait_status, WNOHANG | __WALL, &used)) > 0) {
    next.usage = meter_.OnReaped(used);
    ended.push_back(next);
  }
  empty_ = next.pid < 0 && errno == ECHILD;
  return ended;
}

std::vector<ProcessTree::Member> ProcessTree::List() const {
  std::vector<Member> members;
  for (const Process& process : Descendants({})) {
    members.push_back({process.pid, process.parent, process.group});
  }
  return members;
}

void ProcessTree::Signal(int signal) const {
  for (const Process& process : Descendants({})) Send(process, signal);
}

void ProcessTree::Freeze() const {
  SendUntilSettled([] { return Descendants({}); }, SIGSTOP);
}

bool ProcessTree::Kill(const std::set<pid_t>& spared) const {
  const std::vector<Process> found = Descendants(spared);
  // A process that keeps forking and exiting outruns any list, but not a signal to its group.
  // Groups do not span sessions, so those of descendants hold nothing else, unless it is ours.
  std::set<pid_t> groups = {0, 1, getpgrp()};
  for (const Process& process : found) {
    if (Send(process, SIGKILL) && groups.insert(process.group).second) {
      kill(-process.group, SIGKILL);
    }
  }
  return !found.empty();
}

void KillWithDescendants(pid_t pid) {
  const std::optional<Process> root = Examine(pid);
  if (!root) return;
  std::vector<Process> family;
  const auto find = [&] {
    ChildFinder finder;
    family = {*root};
    for (size_t next = 0; next < family.size(); ++next) {
      for (Process& child : finder.ChildrenOf(family[next].pid)) family.push_back(std::move(child));
    }
    return family;
  };
  // Stopped, none can fork or be orphaned meanwhile.
  SendUntilSettled(find, SIGSTOP);
  for (const Process& process : family) Send(process, SIGKILL);
}

void KillSession(pid_t session, std::string_view variable) {
  const auto members = [&] {
    std::vector<Process> processes = AllProcesses();
    std::erase_if(processes, [&](const Process& process) {
      if (process.session != session) return true;
      const std::vector<std::string> entries = Split(ReadProcFile(process.pid, "environ"), '\0');
      return std::find(entries.begin(), entries.end(), variable) == entries.end();
    });
    return processes;
  };
  if (session > 1) SendUntilSettled(members, SIGKILL);
}

}  // namespace drover
