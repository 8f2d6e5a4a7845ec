#include "step/task_group.h"

#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <chrono>
#include <csignal>
#include <cstring>

#include "base/log.h"
#include "step/cpu_binding.h"
#include "step/cpu_map.h"
#include "step/spool.h"

namespace drover {
namespace {

using std::chrono::seconds;

constexpr Duration kShortestSweepPause{5};
constexpr Duration kLongestSweepPause = seconds(1);
// How long the starter may go on writing labelled output once everything else is being killed.
constexpr Duration kLabellingLimit = seconds(10);
// A starter that is stuck, as on a dead file server, has nothing to save and no use for KillWait.
constexpr Duration kStuckStartLimit = seconds(1);
constexpr Duration kLeastClosingTime = seconds(10);
constexpr Duration kMissingDevicePause = seconds(1);
constexpr Duration kOomPause{200};
// A cgroup may be busy for a moment after its last process.
constexpr int kMaxRemovalAttempts = 200;

FenceBounds BoundsOf(const Equipment& equipment, const IdSet& cpus, uint64_t memory_mib) {
  const Isolation& isolation = equipment.isolation;
  FenceBounds bounds{.memory = LimitFor(isolation, memory_mib, equipment.configured.memory_mib)};
  if (isolation.constrain_cores) {
    bounds.kernel_cpus = CpuMap(equipment.configured, isolation.processors).ToKernel(cpus);
  }
  return bounds;
}

Result<Fd> LockCgroups(const RunPlan& plan) {
  return Spool(plan.context.spool_folder, plan.context.node).Lock();
}

}  // namespace

TaskGroup::TaskGroup(IoLoop& loop, const RunPlan& plan, ProcessTree& tree, Handlers handlers)
    : loop_(loop),
      plan_(plan),
      tree_(tree),
      handlers_(std::move(handlers)),
      enclosure_(plan.equipment.isolation, plan.launch.run) {}

Status TaskGroup::Enclose() {
  const Equipment& equipment = plan_.equipment;
  if (equipment.isolation.trees.empty()) return {};
  const bool is_hook = IsHook(plan_.launch.run.step);
  const uint64_t job_mib = is_hook ? 0 : FindShare(plan_.job(), plan_.context.node)->memory_mib;
  const uint64_t step_mib =
      is_hook || plan_.part().memory_mib == 0 ? job_mib : plan_.part().memory_mib;
  {
    ASSIGN_OR_RETURN(const Fd lock, LockCgroups(plan_));
    RETURN_IF_ERROR(enclosure_.Build(BoundsOf(equipment, JobCpus(plan_), job_mib),
                                     BoundsOf(equipment, StepCpus(plan_), step_mib)));
  }
  return equipment.isolation.constrain_devices ? FenceDevices() : Status();
}

Status TaskGroup::FenceDevices() {
  const DeviceFence fence = PlanFence(plan_.equipment.devices, plan_.part().gres);
  RETURN_IF_ERROR(enclosure_.Deny(fence.denied));
  if (!fence.incomplete) return {};
  loop_.After(kMissingDevicePause, [this] {
    if (gone_) return;
    if (const Status fenced = FenceDevices(); !fenced.ok()) {
      LogError("ending run {}: {}", RunName(plan_.launch.run), fenced.error().message);
      Sweep();
    }
  });
  return {};
}

Status TaskGroup::JoinEnclosure() const { return enclosure_.Join(); }

std::optional<uint64_t> TaskGroup::PeakMemoryKib() const {
  return gone_ ? final_peak_kib_ : enclosure_.PeakMemoryKib();
}

// The victim may be a process that no task misses.
void TaskGroup::WatchForOomKills() {
  if (gone_) return;
  if (enclosure_.OomKills() > 0) return Sweep();
  loop_.After(kOomPause, [this] { WatchForOomKills(); });
}

Status TaskGroup::Start(const StartTasks& order, std::vector<StreamEnds> ends,
                        std::vector<TaskExtras> extras) {
  const size_t count = plan_.part().tasks.size();
  const auto is_empty = [](const List<std::string>& command) { return command.items.empty(); };
  if ((order.commands.size() != 1 && order.commands.size() != count) ||
      std::any_of(order.commands.begin(), order.commands.end(), is_empty)) {
    return Fail("a task has no command");
  }
  ASSIGN_OR_RETURN(container_, ContainerHost::Open(plan_, order));
  ASSIGN_OR_RETURN(starter_, ForkStarter(plan_, order, enclosure_, std::move(ends),
                                         std::move(extras), container_.get()));
  if (container_) container_->OnStarterForked();
  tasks_left_ = count;
  epilogs_ = TaskEpilogs::Of(plan_, order);
  const Isolation& isolation = plan_.equipment.isolation;
  if (order.oom_kills_step && (isolation.constrain_memory || isolation.constrain_swap)) {
    WatchForOomKills();
  }
  children_watch_ = loop_.WatchFd(tree_.fd(), [this] { Collect(); }, nullptr);
  children_watch_->Want(true, false);
  reports_watch_ = loop_.WatchFd(starter_.reports.get(), [this] { Collect(); }, nullptr);
  reports_watch_->Want(true, false);
  return {};
}

void TaskGroup::Signal(int signal, bool with_children) {
  if (signal <= 0 || signal >= NSIG) return;
  if (starting()) {
    early_signals_[signal] |= with_children;
  } else if (with_children) {
    tree_.Signal(signal);
  } else {
    for (const auto& [pid, local_task] : local_task_of_) kill(pid, signal);
  }
}

void TaskGroup::Freeze(bool frozen) {
  if (in_grace_ || std::exchange(frozen_, frozen) == frozen || starting()) return;
  if (frozen) return tree_.Freeze();
  tree_.Signal(SIGCONT);
}

void TaskGroup::Terminate(Duration grace) {
  terminated_ = true;
  if (closer_ != 0) return LimitClosing();
  if (grace <= Duration()) return Sweep();
  if ((epilogs_ && epilogs_->started()) || std::exchange(in_grace_, true)) return;
  frozen_ = false;
  Signal(SIGCONT, true);
  Signal(SIGTERM, true);
  loop_.After(grace, [this] { Sweep(); });
  loop_.After(kStuckStartLimit, [this] {
    if (starting()) Sweep();
  });
}

void TaskGroup::Collect() {
  const std::vector<ProcessTree::Ended> ended = tree_.Reap();
  // A task reports before it can end, so these are all known after this.
  ReadReports();
  for (const auto& [pid, wait_status, usage] : ended) {
    if (pid == starter_.pid && !starter_status_) starter_status_ = wait_status;
    if (pid == closer_) {
      closer_ = 0;
      container_->OnClosed(wait_status);
    }
    const auto task = local_task_of_.extract(pid);
    if (handlers_.on_reaped) {
      handlers_.on_reaped(pid, task ? std::optional(task.mapped()) : std::nullopt, usage);
    }
    if (task) EndTask(task.mapped(), wait_status);
  }
  if (starting()) return;
  if (in_epilogs_ && epilogs_->OnReaped(ended)) in_epilogs_ = false;
  if (starter_status_) {
    // Tasks that the starter never got to share its fate.
    while (reported_tasks_ < plan_.part().tasks.size()) {
      EndTask(reported_tasks_++, *starter_status_);
    }
  }
  if (tree_.empty()) {
    if (!StartEpilogs() && !StartClosing() && !std::exchange(gone_, true)) Finish();
  } else if (failure_ || (!running() && !in_grace_)) {
    Sweep();
  }
}

bool TaskGroup::StartEpilogs() {
  if (!epilogs_ || epilogs_->started() || failure_ || gone_) return false;
  if (const Status started = epilogs_->Start(enclosure_); !started.ok()) {
    LogError("run {} has no TaskEpilog: {}", RunName(plan_.launch.run), started.error().message);
    return false;
  }
  in_epilogs_ = true;
  StopSweeping();
  loop_.After(epilogs_->time_limit(), [this] {
    if (std::exchange(in_epilogs_, false)) Sweep();
  });
  return true;
}

bool TaskGroup::StartClosing() {
  if (!container_ || gone_) return false;
  closer_ = container_->StartClosing(enclosure_, !failure_);
  if (closer_ == 0) return false;
  StopSweeping();
  if (terminated_) LimitClosing();
  return true;
}

void TaskGroup::LimitClosing() {
  loop_.After(std::max(plan_.settings.kill_wait, kLeastClosingTime), [this] {
    if (closer_ == 0) return;
    closer_ = 0;
    container_->OnClosed(SIGKILL);
    Sweep();
  });
}

void TaskGroup::StopSweeping() {
  in_grace_ = false;
  sweeping_since_.reset();
  loop_.Cancel(sweep_timer_);
  loop_.Cancel(unkillable_timer_);
}

void TaskGroup::Finish() {
  if (plan_.equipment.isolation.trees.empty()) return handlers_.on_gone();
  final_peak_kib_ = enclosure_.PeakMemoryKib();
  if (const uint64_t kills = enclosure_.OomKills(); kills > 0) {
    const RunKey& run = plan_.launch.run;
    // Programs look for one spelling or the other, depending on Slurm's release.
    out_of_memory_ = fmt::format(
        "Detected {} oom_kill event{} in StepId={}.{}. Some of the step tasks have been OOM Killed "
        "(oom-kill): {}",
        kills, kills == 1 ? "" : "s", Number(run.job), StepName(run.step),
        enclosure_.DescribeMemory());
  }
  RemoveEnclosure(kMaxRemovalAttempts);
}

void TaskGroup::RemoveEnclosure(int attempts_left) {
  if (const Result<Fd> lock = LockCgroups(plan_); !enclosure_.Remove() && attempts_left > 0) {
    loop_.After(kShortestSweepPause, [this, attempts_left] { RemoveEnclosure(attempts_left - 1); });
    return;
  }
  handlers_.on_gone();
}

void TaskGroup::ReadReports() {
  if (!starting()) return;
  std::array<char, 4096> chunk;
  ssize_t count = 0;
  while ((count = read(starter_.reports.get(), chunk.data(), chunk.size())) > 0) {
    unread_reports_.append(chunk.data(), count);
  }
  std::string_view rest = unread_reports_;
  for (StartReport report; rest.size() >= sizeof report; rest.remove_prefix(sizeof report)) {
    std::memcpy(&report, rest.data(), sizeof report);
    if (report.local_task == StartReport::kFailure) {
      failure_ = rest.substr(sizeof report);
      break;
    }
    if (reported_tasks_ < plan_.part().tasks.size()) local_task_of_[report.pid] = reported_tasks_++;
  }
  unread_reports_.erase(0, unread_reports_.size() - rest.size());
  if (count == 0) OnAllStarted();
}

void TaskGroup::OnAllStarted() {
  reports_watch_.reset();
  starter_.reports.Reset();
  if (!frozen_ && early_signals_.empty()) return;
  // Not now: `local_task_of_` may still have tasks that have just been reaped.
  loop_.Post([this] {
    if (frozen_) tree_.Freeze();
    for (const auto& [signal, with_children] : early_signals_) Signal(signal, with_children);
  });
}

void TaskGroup::EndTask(uint32_t local_task, int wait_status) {
  --tasks_left_;
  if (container_ && !running()) container_->OnTasksEnded();
  if (failure_) return;
  TaskEnd end{plan_.part().tasks[local_task], FromWaitStatus(wait_status),
              WIFSIGNALED(wait_status) && WCOREDUMP(wait_status) != 0};
  // The kernel does not say whom it killed, so each kill is put down to the next task that fails,
  // or else to the last.
  const bool suspect = !Succeeded(end.exit) || (tasks_left_ == 0 && tasks_out_of_memory_ == 0);
  end.out_of_memory = suspect && enclosure_.OomKills() > tasks_out_of_memory_;
  if (end.out_of_memory) ++tasks_out_of_memory_;
  worst_exit_ = Worse(worst_exit_, end.exit);
  handlers_.on_task_end(end);
}

void TaskGroup::Sweep() {
  if (gone_ || sweeping_since_ || in_epilogs_ || closer_ != 0) return;
  sweeping_since_ = loop_.Uptime();
  if (const Duration limit = plan_.settings.hooks.unkillable_limit; limit != Duration()) {
    unkillable_timer_ = loop_.After(limit, [this] {
      if (!gone_) handlers_.on_unkillable();
    });
  }
  KillRemaining();
}

void TaskGroup::KillRemaining() {
  if (gone_) return;
  const Duration elapsed = loop_.Uptime() - *sweeping_since_;
  const bool labelling = !starting() && !failure_ && !starter_status_ &&
                         reported_tasks_ == plan_.part().tasks.size() &&
                         !local_task_of_.contains(starter_.pid) && elapsed < kLabellingLimit;
  std::set<pid_t> spared;
  if (labelling) {
    spared.insert(starter_.pid);
    kill(starter_.pid, SIGCONT);
  }
  tree_.Kill(spared);
  sweep_timer_ = loop_.After(std::clamp(elapsed / 4, kShortestSweepPause, kLongestSweepPause),
                             [this] { KillRemaining(); });
}

}  // namespace drover
