// Finds, signals and reaps everything that descends from this process.
#pragma once

#include <sys/types.h>

#include <set>
#include <string_view>
#include <vector>

#include "base/files.h"
#include "step/process_usage.h"

namespace drover {

// This process becomes a subreaper: orphans become its children, so no descendant can leave the
// tree, and the tree is empty exactly when it has no children. SIGCHLD must be blocked.
class ProcessTree {
 public:
  struct Ended {
    pid_t pid = 0;
    int wait_status = 0;
    ProcessUsage usage;
  };
  struct Member {
    pid_t pid = 0;
    pid_t parent = 0;
    pid_t group = 0;
  };

  static Result<ProcessTree> Create();

  // Readable when there may be something to reap.
  int fd() const { return child_signals_.get(); }
  std::vector<Ended> Reap();
  // As of the last Reap().
  bool empty() const { return empty_; }
  // Parents come before their children.
  std::vector<Member> List() const;

  void Signal(int signal) const;
  void Freeze() const;
  // Kills all but `spared` and their descendants, and says whether there were any. Some may fork
  // just in time, so repeat it until there are none.
  bool Kill(const std::set<pid_t>& spared) const;

 private:
  explicit ProcessTree(Fd child_signals) : child_signals_(std::move(child_signals)) {}

  Fd child_signals_;
  ReapMeter meter_;
  bool empty_ = true;
};

// For a process that is not of this tree. Its orphans are out of reach.
void KillWithDescendants(pid_t pid);

// Kills what is left in the session of a supervisor that has died. A session's number can be used
// again, so this takes only processes that started with `variable` (NAME=VALUE) set.
void KillSession(pid_t session, std::string_view variable);

}  // namespace drover
