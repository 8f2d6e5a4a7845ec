#include "step/enclosure.h"

#include <fcntl.h>
#include <linux/sched.h>
#include <sys/syscall.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>

#include "base/files.h"

namespace drover {
namespace {

constexpr std::string_view kHooksSuffix = ".hooks";
constexpr uint64_t kMaxLimitBytes = uint64_t{1} << 61;

uint64_t BytesOf(uint64_t mib, uint64_t millionths) {
  const long double bytes = static_cast<long double>(mib) * (1 << 20) * millionths / 1'000'000;
  return bytes < kMaxLimitBytes ? static_cast<uint64_t>(bytes) : kMaxLimitBytes;
}

std::string StepPath(const RunKey& run) {
  if (IsHook(run.step)) return fmt::format("{}/step_{}", HooksCgroup(run), StepName(run.step));
  return fmt::format("job_{}.{}/step_{}", Number(run.job), run.attempt, StepName(run.step));
}

bool HostHasSwap() {
  struct sysinfo system = {};
  return sysinfo(&system) != 0 || system.totalswap != 0;
}

Status LimitSwap(const Cgroup& cgroup, std::string_view file, uint64_t bytes) {
  Status written = cgroup.Write(file, std::to_string(bytes));
  if (written.ok() || cgroup.Has(file)) return written;
  if (!HostHasSwap()) return {};
  return Fail("the kernel does not count swap by cgroup; boot it with swapaccount=1");
}

Status LimitMemory(const Isolation& isolation, bool unified, const Cgroup& cgroup,
                   const MemoryLimit& limit) {
  const std::string ram = std::to_string(limit.ram_bytes);
  if (unified) {
    RETURN_IF_ERROR(cgroup.Write("memory.max", ram));
    return isolation.constrain_swap ? LimitSwap(cgroup, "memory.swap.max", limit.swap_bytes)
                                    : Status();
  }
  if (!cgroup.Write("memory.limit_in_bytes", ram).ok()) {
    // A running job's may have to rise past what cgroup.conf gave it before.
    RETURN_IF_ERROR(cgroup.Write("memory.memsw.limit_in_bytes", "-1"));
    RETURN_IF_ERROR(cgroup.Write("memory.limit_in_bytes", ram));
  }
  if (!isolation.constrain_swap) return {};
  if (const std::optional<uint32_t> swappiness = isolation.memory.swappiness) {
    RETURN_IF_ERROR(cgroup.Write("memory.swappiness", std::to_string(*swappiness)));
  }
  return LimitSwap(cgroup, "memory.memsw.limit_in_bytes", limit.ram_bytes + limit.swap_bytes);
}

// A new cpuset of version 1 has neither CPUs nor memory.
Status Inherit(const Cgroup& cgroup, std::string_view file) {
  return cgroup.Write(file, cgroup.Parent().Read(file));
}

// Lets the limits of `cgroup` cover its children, and those have their own.
Status MakeBranch(const CgroupTree& tree, const Cgroup& cgroup) {
  RETURN_IF_ERROR(cgroup.Make());
  if (!tree.unified) return tree.memory ? cgroup.Write("memory.use_hierarchy", "1") : Status();
  if (!tree.cores && !tree.memory) return {};
  return cgroup.Write("cgroup.subtree_control", fmt::format("{} {}", tree.cores ? "+cpuset" : "",
                                                            tree.memory ? "+memory" : ""));
}

std::optional<uint64_t> PeakBytes(const CgroupTree& tree, const Cgroup& cgroup) {
  return cgroup.ReadNumber(tree.unified ? "memory.peak" : "memory.max_usage_in_bytes");
}

uint64_t ToMib(uint64_t bytes) { return (bytes + (1 << 19)) >> 20; }

// Its children are there only if a job of root's has made them.
bool KillAndRemove(const Cgroup& cgroup) {
  if (cgroup.Remove()) return true;
  cgroup.Kill();
  for (const std::string& name : cgroup.ChildNames()) KillAndRemove(cgroup.Child(name));
  return cgroup.Remove();
}

}  // namespace

std::string HooksCgroup(const RunKey& run) {
  return fmt::format("job_{}.{}{}", Number(run.job), run.attempt, kHooksSuffix);
}

MemoryLimit LimitFor(const Isolation& isolation, uint64_t given_mib, uint64_t node_mib) {
  const MemoryRules& rules = isolation.memory;
  // A node whose line has no RealMemory counts as having 1 MiB, which no job could live in.
  if (struct sysinfo system = {}; node_mib <= 1 && sysinfo(&system) == 0) {
    node_mib = uint64_t{system.totalram} * system.mem_unit >> 20;
    if (given_mib == 1) given_mib = 0;
  }
  const uint64_t mib = given_mib != 0 ? given_mib : node_mib;
  const uint64_t share = isolation.constrain_memory ? rules.allowed_ram : 1'000'000;
  const uint64_t ram = std::max(std::min(BytesOf(mib, share), BytesOf(node_mib, rules.max_ram)),
                                BytesOf(rules.min_ram_mib, 1'000'000));
  if (!isolation.constrain_swap) return {ram, 0};
  const uint64_t swap =
      std::min(BytesOf(mib, rules.allowed_swap), BytesOf(node_mib, rules.max_swap));
  return isolation.constrain_memory ? MemoryLimit{ram, swap} : MemoryLimit{ram + swap, 0};
}

Enclosure::Enclosure(const Isolation& isolation, const RunKey& run)
    : isolation_(isolation), run_(run) {}

Cgroup Enclosure::StepIn(const CgroupTree& tree) const {
  return Cgroup(tree.folder).Child(StepPath(run_));
}

const CgroupTree* Enclosure::MemoryTree() const {
  for (const CgroupTree& tree : isolation_.trees) {
    if (tree.memory) return &tree;
  }
  return nullptr;
}

Status Enclosure::Build(const FenceBounds& job, const FenceBounds& step) {
  job_ = job;
  step_ = step;
  for (const CgroupTree& tree : isolation_.trees) {
    const Cgroup node(tree.folder);
    const Cgroup own = StepIn(tree);
    RETURN_IF_ERROR(MakeBranch(tree, node));
    if (tree.cores && !tree.unified) {
      RETURN_IF_ERROR(Inherit(node, "cpuset.mems"));
      RETURN_IF_ERROR(Inherit(node, "cpuset.cpus"));
    }
    // Even if another step has made it: that one's supervisor may have died halfway.
    RETURN_IF_ERROR(MakeBranch(tree, own.Parent()));
    RETURN_IF_ERROR(Bound(tree, own.Parent(), job));
    RETURN_IF_ERROR(own.Make());
    RETURN_IF_ERROR(Bound(tree, own, step));
  }
  return {};
}

Status Enclosure::Bound(const CgroupTree& tree, const Cgroup& cgroup,
                        const FenceBounds& bounds) const {
  if (tree.cores) {
    if (!tree.unified) RETURN_IF_ERROR(Inherit(cgroup, "cpuset.mems"));
    RETURN_IF_ERROR(cgroup.Write("cpuset.cpus", FormatCpuList(bounds.kernel_cpus)));
  }
  return tree.memory ? LimitMemory(isolation_, tree.unified, cgroup, bounds.memory) : Status();
}

Status Enclosure::Deny(const std::set<DeviceNumber>& devices) {
  std::set<DeviceNumber> fresh = devices;
  std::erase_if(fresh, [this](const DeviceNumber& device) { return denied_.contains(device); });
  for (const CgroupTree& tree : isolation_.trees) {
    if (tree.devices) RETURN_IF_ERROR(DenyDevices(StepIn(tree), tree.unified, fresh));
  }
  denied_.merge(fresh);
  return {};
}

bool Enclosure::Remove() const {
  bool gone = true;
  for (const CgroupTree& tree : isolation_.trees) {
    const Cgroup own = StepIn(tree);
    gone = KillAndRemove(own) && gone;
    if (own.Parent().Remove()) Cgroup(tree.folder).Remove();
  }
  return gone;
}

Status Enclosure::Join() const { return JoinAllBut(nullptr); }

std::vector<std::string> Enclosure::Folders() const {
  std::vector<std::string> folders;
  folders.reserve(isolation_.trees.size());
  for (const CgroupTree& tree : isolation_.trees) folders.push_back(StepIn(tree).path());
  return folders;
}

Status Enclosure::Admit(pid_t pid) const {
  for (const CgroupTree& tree : isolation_.trees) {
    RETURN_IF_ERROR(StepIn(tree).Write("cgroup.procs", std::to_string(pid)));
  }
  return {};
}

Status Enclosure::JoinAllBut(const CgroupTree* entered) const {
  for (const CgroupTree& tree : isolation_.trees) {
    if (&tree == entered) continue;
    // Moving a whole process takes a lock that costs milliseconds. Moving one's own thread does
    // not.
    RETURN_IF_ERROR(StepIn(tree).Write(tree.unified ? "cgroup.procs" : "tasks", "0"));
  }
  return {};
}

pid_t Enclosure::Fork(Status& joined) const {
  const CgroupTree* entered = nullptr;
  pid_t pid = -1;
  if (!isolation_.trees.empty() && isolation_.trees.front().unified) {
    entered = &isolation_.trees.front();
    if (const auto folder = OpenFile(StepIn(*entered).path(), O_PATH | O_DIRECTORY); folder.ok()) {
      clone_args arguments{.flags = CLONE_INTO_CGROUP,
                           .exit_signal = SIGCHLD,
                           .cgroup = static_cast<uint64_t>(folder->get())};
      pid = static_cast<pid_t>(syscall(SYS_clone3, &arguments, sizeof arguments));
    }
  }
  // Linux before 5.7 can't do that, and containers may forbid it.
  if (pid < 0) {
    entered = nullptr;
    pid = fork();
  }
  if (pid == 0) joined = JoinAllBut(entered);
  return pid;
}

std::optional<uint64_t> Enclosure::PeakMemoryKib() const {
  const CgroupTree* tree = MemoryTree();
  const auto bytes = tree != nullptr ? PeakBytes(*tree, StepIn(*tree)) : std::nullopt;
  return bytes ? std::optional(*bytes >> 10) : std::nullopt;
}

uint64_t Enclosure::OomKills() const {
  const CgroupTree* tree = MemoryTree();
  if (tree == nullptr) return 0;
  return StepIn(*tree)
      .ReadNumber(tree->unified ? "memory.events" : "memory.oom_control", "oom_kill")
      .value_or(0);
}

std::string Enclosure::DescribeMemory() const {
  const CgroupTree& tree = *MemoryTree();
  const Cgroup own = StepIn(tree);
  // The kernel gives up a little below a limit if what is asked for is large.
  const auto reached = [&](const Cgroup& cgroup, const MemoryLimit& limit) {
    return PeakBytes(tree, cgroup).value_or(limit.ram_bytes) >= limit.ram_bytes / 10 * 9;
  };
  const bool of_step = step_.memory != job_.memory && reached(own, step_.memory);
  const Cgroup cgroup = of_step ? own : own.Parent();
  const MemoryLimit& limit = of_step ? step_.memory : job_.memory;
  // Linux before 5.19 keeps no peak in version 2, but a kill means that the limit was reached.
  const uint64_t peak = PeakBytes(tree, cgroup).value_or(limit.ram_bytes);
  return fmt::format(
      "the {}'s memory limit is {} MiB and its peak was {} MiB{}", of_step ? "step" : "job",
      ToMib(limit.ram_bytes), ToMib(peak),
      reached(cgroup, limit) ? "; ask for more with --mem" : ", so it was the node that ran out");
}

bool ClearAbandoned(const Isolation& isolation, const std::vector<RunKey>& live,
                    const std::function<bool(const std::string&)>& spares_hooks) {
  std::set<std::string> kept;
  for (const RunKey& run : live) {
    kept.insert(StepPath(run));
    kept.insert(HooksCgroup(run));
  }
  bool gone = true;
  for (const CgroupTree& tree : isolation.trees) {
    const Cgroup node(tree.folder);
    for (const std::string& job : node.ChildNames()) {
      if (job.ends_with(kHooksSuffix) && (spares_hooks(job) || kept.contains(job))) {
        gone = gone && kept.contains(job);
        continue;
      }
      for (const std::string& step : node.Child(job).ChildNames()) {
        const std::string path = JoinPath(job, step);
        if (!kept.contains(path)) gone = KillAndRemove(node.Child(path)) && gone;
      }
      node.Child(job).Remove();
    }
    node.Remove();
  }
  return gone;
}

}  // namespace drover
