#include "step/cpu_binding.h"

#include <sched.h>
#include <unistd.h>

#include <algorithm>
#include <deque>
#include <set>

#include "base/text.h"
#include "step/cpu_map.h"

namespace drover {
namespace {

using Kind = CpuBinding::Kind;
using Spread = Distribution::Spread;

// The kernel refuses to run a program with a variable of 128 KiB.
constexpr size_t kMaxMaskListBytes = size_t{100} << 10;

// Hands out CPUs to one task after another, and starts again when they run out.
class Dealer {
 public:
  Dealer(const CpuGrid& grid, const IdSet& cpus, Spread over_sockets, Spread over_cores)
      : over_sockets_(over_sockets), over_cores_(over_cores) {
    uint32_t last = 0;
    for (const uint32_t cpu : cpus.ToVector()) {
      if (all_.empty() || grid.SocketOf(cpu) != grid.SocketOf(last)) all_.emplace_back();
      Socket& socket = all_.back();
      if (socket.empty() || grid.CoreOf(cpu) != grid.CoreOf(last)) socket.emplace_back();
      socket.back().push_back(last = cpu);
    }
  }

  IdSet Take(uint64_t count) {
    IdSet taken;
    for (uint64_t i = 1; i <= count; ++i) {
      if (left_.empty()) left_ = all_;
      Socket& socket = left_.front();
      taken.Insert(socket.front().front());
      socket.front().pop_front();
      MoveOn(socket, over_cores_, i == count);
      MoveOn(left_, over_sockets_, i == count);
    }
    return taken;
  }

 private:
  using Socket = std::deque<std::deque<uint32_t>>;

  template <class Queue>
  static void MoveOn(Queue& queue, Spread spread, bool task_is_served) {
    if (queue.front().empty()) return queue.pop_front();
    if (spread == Spread::kFullyCyclic || (spread == Spread::kCyclic && task_is_served)) {
      queue.push_back(std::move(queue.front()));
      queue.pop_front();
    }
  }

  Spread over_sockets_;
  Spread over_cores_;
  std::deque<Socket> all_;
  std::deque<Socket> left_;
};

// A step's CPUs on the node, and what its options and the cluster's defaults make of them.
struct Layout {
  Layout(const RunPlan& plan, const StartTasks& order)
      : grid(plan.equipment.configured),
        tasks(plan.part().tasks.size()),
        cpus_per_task(std::max(plan.step().cpus_per_task, 1U)),
        max_threads(order.threads_per_core),
        kind(order.cpu_binding.kind) {
    using Hint = CpuBinding::Hint;
    const Hint hint = order.cpu_binding.hint;
    if (hint != Hint::kNone && hint != Hint::kMultithread) max_threads = 1;
    std::set<uint32_t> sockets;
    for (const uint32_t cpu : StepCpus(plan).ToVector()) {
      const bool opens_core = usable.empty() || grid.CoreOf(usable.back()) != grid.CoreOf(cpu);
      if (opens_core) first_threads.Insert(cpu);
      if (max_threads == 0 || cpu - first_threads.back() < max_threads) usable.Insert(cpu);
      sockets.insert(grid.SocketOf(cpu));
    }
    if (kind == Kind::kDefault && hint != Hint::kNone) {
      kind = hint == Hint::kComputeBound ? Kind::kCores : Kind::kThreads;
    }
    if (kind == Kind::kDefault) kind = plan.settings.default_binding.kind;
    if (kind == Kind::kDefault) kind = Automatic(sockets.size());
    if (kind == Kind::kDefault) kind = plan.settings.fallback_binding;
  }

  // The unit of which the step has just as many as its tasks need CPUs, if any.
  Kind Automatic(size_t sockets) const {
    const uint64_t needed = tasks * cpus_per_task;
    if (needed == usable.size()) return Kind::kThreads;
    if (needed == first_threads.size()) return Kind::kCores;
    const bool whole_sockets = first_threads.size() == sockets * grid.cores_per_socket();
    return needed == sockets && whole_sockets ? Kind::kSockets : Kind::kDefault;
  }

  // With the step's other CPUs in the same cores or sockets.
  IdSet Widen(const IdSet& cpus, uint32_t (CpuGrid::*unit_of)(uint32_t) const) const {
    std::set<uint32_t> units;
    for (const uint32_t cpu : cpus.ToVector()) units.insert((grid.*unit_of)(cpu));
    IdSet wide;
    for (const uint32_t cpu : usable.ToVector()) {
      if (units.contains((grid.*unit_of)(cpu))) wide.Insert(cpu);
    }
    return wide;
  }

  CpuGrid grid;
  uint64_t tasks;
  uint64_t cpus_per_task;
  uint32_t max_threads;
  Kind kind;  // kDefault: each task may use all.
  IdSet usable;
  IdSet first_threads;  // One of each core.
};

std::vector<IdSet> Deal(const RunPlan& plan, const Layout& layout) {
  Spread over_sockets = plan.step().distribution.over_sockets;
  Spread over_cores = plan.step().distribution.over_cores;
  if (over_sockets == Spread::kDefault) {
    const bool block = plan.settings.block_over_sockets && layout.kind != Kind::kSockets;
    over_sockets = block ? Spread::kBlock : Spread::kCyclic;
  }
  if (over_cores == Spread::kDefault) over_cores = over_sockets;
  const uint64_t cores = layout.first_threads.size();
  const bool whole_cores =
      layout.kind == Kind::kCores && (layout.tasks * layout.cpus_per_task == cores ||
                                      (layout.cpus_per_task == 1 && layout.tasks < cores));
  const IdSet& cpus = whole_cores ? layout.first_threads : layout.usable;
  if (layout.kind == Kind::kRank) over_sockets = over_cores = Spread::kBlock;
  Dealer dealer(layout.grid, cpus, over_sockets, over_cores);
  std::vector<IdSet> dealt(layout.tasks);
  for (IdSet& own : dealt) {
    own = dealer.Take(std::min(layout.cpus_per_task, cpus.size()));
    if (layout.kind == Kind::kCores) own = layout.Widen(own, &CpuGrid::CoreOf);
    if (layout.kind == Kind::kSockets) own = layout.Widen(own, &CpuGrid::SocketOf);
  }
  return dealt;
}

std::string FormatMask(const IdSet& cpus) {
  std::vector<uint8_t> digits(cpus.empty() ? 1 : cpus.back() / 4 + 1);
  for (const uint32_t cpu : cpus.ToVector()) digits[cpu / 4] |= 1 << cpu % 4;
  std::string text = "0x";
  for (size_t i = digits.size(); i-- > 0;) text += "0123456789ABCDEF"[digits[i]];
  return text;
}

IdSet DomainsOf(const std::vector<Processor>& processors, const IdSet& cpus) {
  IdSet domains;
  for (const Processor& processor : processors) {
    if (cpus.Contains(processor.number)) domains.Insert(processor.domain);
  }
  return domains;
}

IdSet CpusIn(const std::vector<Processor>& processors, const IdSet& domains) {
  IdSet cpus;
  for (const Processor& processor : processors) {
    if (domains.Contains(processor.domain)) cpus.Insert(processor.number);
  }
  return cpus;
}

Result<std::vector<IdSet>> MakeMasks(const RunPlan& plan, const Layout& layout,
                                     const std::vector<IdSet>& list) {
  const std::vector<Processor>& processors = plan.equipment.isolation.processors;
  const CpuMap map(plan.equipment.configured, processors);
  const bool listed = layout.kind == Kind::kCpuList || layout.kind == Kind::kDomainList;
  const IdSet all =
      listed ? map.ToKernel(StepCpus(plan)) : map.ToKernel(layout.usable, layout.max_threads);
  if (layout.kind == Kind::kDefault) return std::vector<IdSet>(layout.tasks, all);
  const auto is_well_formed = [](const IdSet& entry) { return entry.IsWellFormed(); };
  if (listed && (list.empty() || !std::all_of(list.begin(), list.end(), is_well_formed))) {
    return Fail("--cpu-bind has no valid list");
  }
  const std::vector<uint32_t> domains = DomainsOf(processors, all).ToVector();
  std::vector<IdSet> masks = Deal(plan, layout);
  for (size_t task = 0; task < masks.size(); ++task) {
    IdSet mask = map.ToKernel(masks[task], layout.max_threads);
    if (layout.kind == Kind::kDomains) {
      mask = CpusIn(processors, DomainsOf(processors, mask));
    } else if (layout.kind == Kind::kRankDomains) {
      const uint32_t domain = domains[task % domains.size()];
      mask = CpusIn(processors, IdSet::FromRanges({{domain, domain}}));
    } else if (listed) {
      mask = list[task % list.size()];
      if (layout.kind == Kind::kDomainList) mask = CpusIn(processors, mask);
    }
    masks[task] = all.Intersection(mask);
    if (masks[task].empty()) {
      return Fail("CPU binding outside of job step allocation, allocated CPUs are: {}",
                  FormatMask(all));
    }
  }
  return masks;
}

}  // namespace

IdSet JobCpus(const RunPlan& plan) {
  const IdSet& cpus = FindShare(plan.job(), plan.context.node)->cpu_ids;
  if (!cpus.empty()) return cpus;
  // A release that did not number CPUs has placed it.
  return IdSet::FromRanges({{0, CpuGrid(plan.equipment.configured).cpus() - 1}});
}

IdSet StepCpus(const RunPlan& plan) {
  return plan.part().cpu_ids.empty() ? JobCpus(plan) : plan.part().cpu_ids;
}

std::vector<IdSet> DealCpus(const RunPlan& plan, const StartTasks& order) {
  return Deal(plan, Layout(plan, order));
}

Result<TaskBinding> TaskBinding::Plan(const RunPlan& plan, const StartTasks& order) {
  const Isolation& isolation = plan.equipment.isolation;
  const CpuBinding& asked = order.cpu_binding;
  const bool chosen = asked.kind != Kind::kDefault && asked.kind != Kind::kNone;
  TaskBinding binding;
  if (isolation.processors.empty()) {
    // These options imply a binding, but have their effect on the allocation without one.
    const bool implied =
        order.threads_per_core != 0 || plan.job().request->resources.tasks_per_core != 0;
    if ((chosen && !implied) || asked.verbose) {
      binding.warning_ =
          "cluster configuration lacks support for cpu binding: tasks are not bound without "
          "TaskPlugin=task/affinity";
    }
    return binding;
  }
  const CpuMap map(plan.equipment.configured, isolation.processors);
  const IdSet whole = map.ToKernel(StepCpus(plan));
  if (plan.batch()) {
    binding.masks_ = {whole};
    return binding;
  }
  const Layout layout(plan, order);
  const bool wanted = isolation.bind_tasks || chosen || asked.hint != CpuBinding::Hint::kNone;
  binding.verbose_ = asked.verbose || plan.settings.default_binding.verbose;
  binding.announced_ = wanted || binding.verbose_;
  binding.none_ = !wanted || layout.kind == Kind::kNone;
  if (!binding.none_) {
    ASSIGN_OR_RETURN(binding.masks_, MakeMasks(plan, layout, asked.list));
  } else if (isolation.constrain_cores) {
    // Some kernels leave a process that is born into a cpuset with its parent's CPUs.
    binding.masks_.assign(layout.tasks, whole);
  }
  return binding;
}

void TaskBinding::AddVariables(Environment& environment) const {
  // Those of an outer step.
  if (environment.erase("SLURM_CPU_BIND_TYPE") != 0) {
    for (const char* name : {"SLURM_CPU_BIND", "SLURM_CPU_BIND_LIST", "SLURM_CPU_BIND_VERBOSE"}) {
      environment.erase(name);
    }
  }
  if (!announced_) return;
  std::vector<std::string> texts;
  for (size_t i = 0; i < masks_.size() && !none_; ++i) texts.push_back(FormatMask(masks_[i]));
  std::string list = Join(texts, ",");
  if (list.size() > kMaxMaskListBytes) list.clear();
  const char* verbosity = verbose_ ? "verbose" : "quiet";
  const char* type = none_ ? "none" : "mask_cpu:";
  environment["SLURM_CPU_BIND"] = fmt::format("{},{}{}", verbosity, type, list);
  environment["SLURM_CPU_BIND_VERBOSE"] = verbosity;
  environment["SLURM_CPU_BIND_TYPE"] = type;
  environment["SLURM_CPU_BIND_LIST"] = list;
}

Result<std::string> TaskBinding::Apply(const RunPlan& plan, size_t local_task) const {
  IdSet cpus;
  if (masks_.empty()) {
    if (!verbose_) return std::string();
    for (const Processor& each : plan.equipment.isolation.processors) cpus.Insert(each.number);
  } else {
    cpus = masks_[local_task];
    std::vector<cpu_set_t> mask(cpus.back() / CPU_SETSIZE + 1);
    const size_t bytes = mask.size() * sizeof(cpu_set_t);
    for (const uint32_t cpu : cpus.ToVector()) CPU_SET_S(cpu, bytes, mask.data());
    if (sched_setaffinity(0, bytes, mask.data()) != 0) {
      return SystemError("cannot bind the task to CPUs {}", FormatMask(cpus));
    }
  }
  if (!verbose_) return std::string();
  return fmt::format("cpu-bind={} - {}, task {:2} {:2} [{}]: mask {}{}\n", none_ ? "NONE" : "MASK",
                     plan.context.node, plan.part().tasks[local_task], local_task, getpid(),
                     ToLower(FormatMask(cpus)), none_ ? "" : " set");
}

}  // namespace drover
