#include "simulate/replay.h"

#include <algorithm>
#include <csignal>
#include <map>
#include <set>

#include "core/decide.h"
#include "core/lifecycle.h"
#include "core/nodes.h"
#include "core/queries.h"
#include "model/scheduling_config.h"
#include "simulate/accounts.h"

namespace drover::simulate {
namespace {

constexpr uint32_t kFirstUid = 100'000;

// How long after all else a waiting job may still come to start, as the usage that holds it fades.
Duration PatienceAt(const Site& site) {
  constexpr Duration kLeast = std::chrono::minutes(10);
  constexpr Duration kMost = std::chrono::hours(28 * 24);
  const SchedulingConfig& config = *site.config.scheduling;
  return config.enforce.limits ? std::clamp(4 * config.priority.half_life, kLeast, kMost) : kLeast;
}

State FirstState(const Site& site) {
  State state;
  state.directory = Share(site.directory);
  return state;
}

std::string WouldWaitForEver(Reason reason) {
  if (reason == Reason::kPartitionConfig || reason == Reason::kPartitionNodeLimit)
    return "it is larger than its partition allows or has";
  if (reason == Reason::kPartitionTimeLimit) return "its time limit is above its partition's";
  return fmt::format("it would wait for ever, with the reason {}", ReasonName(reason));
}

class Replayer {
 public:
  Replayer(const Trace& trace, const Site& site)
      : trace_(trace), site_(site), cluster_(site.config, FirstState(site), trace.jobs[0].submit) {
    outcome_.fates.resize(trace.jobs.size());
    for (const NodeConfig& node : site.config.nodes) {
      if (node.initial_state != NodeConfig::InitialState::kFuture)
        RegisterNode(cluster_, {node.name, {node.hardware}, "simulated"});
    }
  }

  Outcome Run(const std::function<void(size_t)>& progress) {
    while (const std::optional<Time> time = NextEvent()) {
      cluster_.SetTime(*time);
      while (!endings_.empty() && endings_.begin()->first <= *time) {
        EndJob(cluster_, {endings_.extract(endings_.begin()).value().second, JobState::kCompleted,
                          StopCause::kJobEnded});
      }
      FollowEffects();
      while (submitted_ < trace_.jobs.size() && trace_.jobs[submitted_].submit <= *time)
        Submit(submitted_++);
      for (bool more = true; more;) {
        more = Settle(cluster_, true);
        more = FollowEffects() || more;
      }
      load_.time = *time;
      if (last_change_ == *time) outcome_.loads.push_back(load_);
      if (progress) progress(submitted_ - active_.size());
    }
    const WaitView waits(cluster_);
    for (const auto& [id, job] : active_)
      outcome_.fates[job.index].refusal = WouldWaitForEver(waits.ReasonOf(*cluster_.FindJob(id)));
    return std::move(outcome_);
  }

 private:
  struct Active {
    size_t index = 0;
    Time due;  // While it runs.
  };

  std::optional<Time> NextEvent() const {
    std::optional<Time> next;
    const auto consider = [&](Time time) { next = std::min(next.value_or(time), time); };
    if (submitted_ < trace_.jobs.size()) consider(trace_.jobs[submitted_].submit);
    if (!endings_.empty()) consider(endings_.begin()->first);
    if (last_begin_ > cluster_.now()) consider(last_begin_);
    // Wakes alone would go on for ever around a job that can't start.
    const std::optional<Time> wake = cluster_.NextWake();
    if (wake && !active_.empty() && (next || *wake <= last_change_ + PatienceAt(site_)))
      consider(std::max(*wake, cluster_.now() + Duration(1)));
    return next;
  }

  void Submit(size_t index) {
    const TraceJob& job = trace_.jobs[index];
    const std::string user = UserOf(job);
    const uint32_t uid =
        uids_.try_emplace(user, kFirstUid + static_cast<uint32_t>(uids_.size())).first->second;
    const Caller caller{{uid, uid, user}};
    const std::string request_id = std::to_string(index);
    SubmitJob request{.request = RequestOf(site_, job)};
    if (request.request.kind == JobKind::kBatch) request.script = "#!/bin/sh\n";
    const Result<Submitted> reply =
        Decide(cluster_,
               {caller, request_id, past_, [](const SubmitJob&) { return BatchContent(); },
                [] { return std::string(); }},
               request);
    if (!reply.ok()) {
      outcome_.fates[index].refusal = reply.error().message;
      return;
    }
    active_.emplace(reply->id, Active{index});
    if (reply->obstacle == Reason::kNone) return;
    outcome_.fates[index].refusal = WouldWaitForEver(reply->obstacle);
    EndJob(cluster_, {reply->id, JobState::kCancelled});
  }

  // Returns whether it has given the cluster more to settle.
  bool FollowEffects() {
    for (bool stopped_any = false;; stopped_any = true) {
      const Effects effects = cluster_.TakeEffects();
      cluster_.TakeTouched();
      for (const Changes::OfJob& change : effects.changes.jobs) {
        if (change.after) Follow(change.before ? &change.before->job : nullptr, change.after->job);
      }
      bool stopped = false;
      for (const Dispatch& dispatch : effects.orders) {
        const auto* stop = std::get_if<Stop>(&dispatch.order);
        if (stop == nullptr) continue;
        NodeExited(cluster_, dispatch.node,
                   {.run = stop->run, .how = Exited::How::kStopped, .exit = {.signal = SIGTERM}});
        stopped = true;
      }
      if (stopped) continue;
      Purge();
      return stopped_any;
    }
  }

  void Follow(const Job* before, const Job& after) {
    if (before != nullptr && before->state == after.state) return;
    const auto found = active_.find(after.id);
    if (found == active_.end()) return;
    Active& active = found->second;
    const TraceJob& job = trace_.jobs[active.index];
    Fate& fate = outcome_.fates[active.index];
    const Time now = cluster_.now();
    last_change_ = now;
    if (before != nullptr) Count(*before, -1);
    Count(after, 1);
    if (before != nullptr && before->state == JobState::kRunning) {
      endings_.erase({active.due, after.id});
      if (after.state != JobState::kCompleted && after.state != JobState::kTimeout)
        ++fate.preemptions;
    }
    if (after.state == JobState::kRunning) {
      active.due = now + job.run - RunTime(after, now);
      endings_.emplace(active.due, after.id);
    } else if (after.state == JobState::kPending) {
      last_begin_ = std::max(last_begin_, after.request->begin);
    } else if (HasEnded(after.state) && !after.requeue_when_stopped) {
      fate.run = RunTime(after, now);
      fate.wait = now - job.submit - fate.run;
      fate.cut_short = after.state != JobState::kCompleted;
      ended_.push_back(after.id);
      active_.erase(found);
    }
  }

  // Unsigned sums wrap, so adding -1 times an amount takes it away.
  void Count(const Job& job, int sign) {
    const auto times = static_cast<uint64_t>(sign);
    if (job.state == JobState::kPending) load_.waiting += times;
    if (job.state != JobState::kRunning) return;
    for (const NodeShare& share : job.allocation) {
      load_.cpus += times * share.cpus;
      for (const GresGrant& grant : share.gres)
        load_.gpus += grant.gres.name == kGpu ? times * grant.gres.count : 0;
    }
  }

  void Purge() {
    if (!ended_.empty()) cluster_.Emit(JobsPurged{std::exchange(ended_, {})});
  }

  const Trace& trace_;
  const Site& site_;
  Cluster cluster_;
  PastJobs past_;
  std::map<std::string, uint32_t> uids_;
  size_t submitted_ = 0;
  std::map<JobId, Active> active_;
  std::set<std::pair<Time, JobId>> endings_;
  std::vector<JobId> ended_;
  Time last_begin_;   // Of a requeued job.
  Time last_change_;  // Of any job's state.
  Load load_;
  Outcome outcome_;
};

}  // namespace

Outcome Replay(const Trace& trace, const Site& site, const std::function<void(size_t)>& progress) {
  return Replayer(trace, site).Run(progress);
}

}  // namespace drover::simulate
