// A run's cgroups: NODE/job_ID.ATTEMPT/step_ID in each of the node's trees.
//
// The first run to need a level makes it, and the last to leave removes it. So Build(), Remove()
// and ClearAbandoned() require the spool's lock.
#pragma once

#include <sys/types.h>

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "model/ids.h"
#include "model/isolation.h"
#include "step/cgroup.h"
#include "step/device_fence.h"

namespace drover {

struct MemoryLimit {
  uint64_t ram_bytes = 0;
  uint64_t swap_bytes = 0;  // On top of that.
  bool operator==(const MemoryLimit&) const = default;
};

// For a job or step that was given `given_mib`, where zero means no particular amount.
MemoryLimit LimitFor(const Isolation& isolation, uint64_t given_mib, uint64_t node_mib);

// What a job's or a step's processes may use together.
struct FenceBounds {
  IdSet kernel_cpus;
  MemoryLimit memory;
};

class Enclosure {
 public:
  // Makes nothing yet. With no trees in `isolation`, nothing here has any effect.
  Enclosure(const Isolation& isolation, const RunKey& run);

  Status Build(const FenceBounds& job, const FenceBounds& step);
  // Adds to the devices that the step can't open.
  Status Deny(const std::set<DeviceNumber>& devices);
  // Kills what is inside. Says whether the step's cgroups are gone; if not, try again soon.
  bool Remove() const;

  // Both are for a process with one thread. The child of Fork() is outside until `joined` is ok.
  Status Join() const;
  pid_t Fork(Status& joined) const;

  // The step's cgroups.
  std::vector<std::string> Folders() const;
  // Moves another process in.
  Status Admit(pid_t pid) const;

  std::optional<uint64_t> PeakMemoryKib() const;
  // How many processes the kernel has killed for want of memory.
  uint64_t OomKills() const;
  // Which limit that was for, and the peak.
  std::string DescribeMemory() const;

 private:
  Cgroup StepIn(const CgroupTree& tree) const;
  const CgroupTree* MemoryTree() const;
  Status Bound(const CgroupTree& tree, const Cgroup& cgroup, const FenceBounds& bounds) const;
  Status JoinAllBut(const CgroupTree* entered) const;

  const Isolation& isolation_;
  RunKey run_;
  FenceBounds job_;
  FenceBounds step_;
  std::set<DeviceNumber> denied_;
};

// The level of a job's prolog and epilog. It is beside the job's own, and has no share in its
// memory limit: else a small --mem would fail them, and so drain the node.
std::string HooksCgroup(const RunKey& run);

// Empties and removes the cgroups of all but the `live` runs, their jobs' hooks, and the hooks that
// are to be spared. Says whether there is no need to look again.
bool ClearAbandoned(const Isolation& isolation, const std::vector<RunKey>& live,
                    const std::function<bool(const std::string&)>& spares_hooks);

}  // namespace drover
