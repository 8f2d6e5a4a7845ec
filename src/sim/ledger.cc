#include "sim/ledger.h"

#include <algorithm>

#include "model/scheduling_config.h"

namespace drover::sim {
namespace {

std::string Describe(const Job& job) {
  return fmt::format("job {} ({}, id {}, attempt {})", DisplayId(job), job.request->name, job.id,
                     job.attempt);
}

std::vector<uint32_t> TasksOf(const IdSet& array_tasks) {
  return array_tasks.empty() ? std::vector<uint32_t>{0} : array_tasks.ToVector();
}

JobId SubmittedId(const Job& job) { return IsArray(job) ? job.array.id : job.id; }

bool RanToItsEnd(const std::optional<Exited>& exited) {
  return exited && exited->how == Exited::How::kRan;
}

bool EndedByItself(JobState state) {
  return state == JobState::kCompleted || state == JobState::kFailed;
}

}  // namespace

void Ledger::Violated(const std::string& invariant) {
  if (!violation_) violation_ = fmt::format("at {} ms: {}", timeline_.elapsed().count(), invariant);
}

void Ledger::Accepted(const std::string& name, JobId id) {
  submissions_.at(name).accepted_as = id;
  if (const auto [first, is_new] = accepted_.emplace(id, name); !is_new) {
    Violated(
        fmt::format("an accepted job was lost: {} got the id {} of {}", name, id, first->second));
  }
}

// Users ask only for what the cluster has, but may name a job or a reservation that is gone.
void Ledger::Refused(const std::string& name, const Error& why) {
  const bool names_reservation =
      !submissions_.at(name).request.request.resources.reservations.empty();
  if (!why.message.starts_with("Job dependency problem") &&
      !(names_reservation && why.message.starts_with("Requested reservation"))) {
    Violated(fmt::format("{} was refused: {}", name, why.message));
  }
}

void Ledger::Started(const std::string& node, const Launch& order) {
  if (!runs_.emplace(std::pair(order.run, node), Run{order.job, timeline_.Now()}).second) {
    Violated(fmt::format("step {} of {} executed twice on {}", StepName(order.run.step),
                         Describe(*order.job), node));
  }
  CheckLaunch(order);
  CheckCapacity(node);
}

void Ledger::CheckLaunch(const Launch& order) {
  const Job& job = *order.job;
  if (order.run.step != StepId::kBatch) {
    // A step that ended before its srun heard of it ran no task, so a retry may make another.
    const RunKey earlier = std::exchange(steps_[order.step->name], order.run);
    const auto in_use = [&](const auto& run) {
      return run.first.first == earlier && run.second.live && !run.second.told_to_stop &&
             !WasTroubled(run.first.second, run.second.start_time, timeline_.Now());
    };
    if (earlier != order.run && std::any_of(runs_.begin(), runs_.end(), in_use)) {
      Violated(fmt::format("step {} of {} was made twice", order.step->name, Describe(job)));
    }
    return;
  }
  const Submission& submitted = submissions_.at(job.request->name);
  const Task task(job.request->name, TasksOf(job.array.tasks).front());
  if (!attempts_begun_.emplace(task, job.attempt).second) {
    Violated(fmt::format("the script of {} executed twice", Describe(job)));
  }
  if (order.script != submitted.request.script ||
      order.context.environment != submitted.request.context.environment) {
    Violated(fmt::format("{} got another's script or environment", Describe(job)));
  }
  if (!submitted.needs_success_of.empty() && !succeeded_.contains(submitted.needs_success_of)) {
    Violated(
        fmt::format("{} started before {} succeeded", Describe(job), submitted.needs_success_of));
  }
}

void Ledger::CheckCapacity(const std::string& node) {
  std::map<std::pair<JobId, uint32_t>, const Job*> holders;
  for (const auto& [key, run] : runs_) {
    // The runs of a node that was given up on are still dying when it comes back.
    const bool abandoned = run.told_to_stop && WasTroubled(node, run.start_time, timeline_.Now());
    if (key.second == node && run.live && !abandoned) {
      holders[{key.first.job, key.first.attempt}] = run.job.get();
    }
  }
  const bool suspends_victims = config_.scheduling->preemption.mode == PreemptMode::kSuspend;
  std::map<std::string, uint32_t> cpus;  // By partition, where a higher one borrows from the lower.
  uint64_t memory_mib = 0;
  std::multiset<uint32_t> gpus;
  std::string names;
  for (const auto& [attempt, job] : holders) {
    const NodeShare* share = FindShare(*job, node);
    if (share == nullptr)
      return Violated(fmt::format("{} has no share of {}", Describe(*job), node));
    // As in Slurm, a suspended job lends out its CPUs, and may be resumed on top of the borrower.
    const bool lends = submissions_.at(job->request->name).suspended;
    if (!lends) cpus[suspends_victims ? job->partition : ""] += share->cpus;
    memory_mib += share->memory_mib;
    for (const GresGrant& grant : share->gres) {
      for (const uint32_t device : grant.devices.ToVector()) gpus.insert(device);
    }
    names += " " + Describe(*job);
  }
  const auto config = std::find_if(config_.nodes.begin(), config_.nodes.end(),
                                   [&](const NodeConfig& each) { return each.name == node; });
  uint32_t most_cpus = 0;
  for (const auto& [partition, count] : cpus) most_cpus = std::max(most_cpus, count);
  if (most_cpus > config->hardware.cpus || memory_mib > config->hardware.memory_mib ||
      std::adjacent_find(gpus.begin(), gpus.end()) != gpus.end()) {
    Violated(fmt::format("{} is over-committed, with {} CPUs, {} MiB and {} GPUs, by{}", node,
                         most_cpus, memory_mib, gpus.size(), names));
  }
}

void Ledger::ToldToStop(const std::string& node, const RunKey& run) {
  runs_.at({run, node}).told_to_stop = true;
}

void Ledger::Ended(const std::string& node, const RunKey& run,
                   const std::optional<Exited>& exited) {
  Run& ended = runs_.at({run, node});
  ended.live = false;
  ended.exited = exited;
  if (run.step == StepId::kBatch && RanToItsEnd(exited) && Succeeded(exited->exit)) {
    succeeded_.insert(ended.job->request->name);
  }
}

std::vector<Shared<Job>> Ledger::RunningBatchJobs() const {
  std::vector<Shared<Job>> jobs;
  for (const auto& [key, run] : runs_) {
    if (run.live && key.first.step == StepId::kBatch) jobs.push_back(run.job);
  }
  return jobs;
}

std::vector<Ledger::Run> Ledger::BatchRuns() const {
  std::vector<Run> all;
  for (const auto& [key, run] : runs_) {
    if (key.first.step == StepId::kBatch) all.push_back(run);
  }
  return all;
}

// The controller may learn of trouble, or act on it, as much as a silence limit later.
bool Ledger::WasTroubled(const std::string& node, Time from, Time to) const {
  const auto times = troubles_.find(node);
  if (times == troubles_.end()) return false;
  const auto first = times->second.lower_bound(from - config_.node_settings.silence_limit);
  return first != times->second.end() && *first <= to;
}

bool Ledger::WasTroubled(const Job& job, Time until) const {
  return std::any_of(job.allocation.begin(), job.allocation.end(), [&](const NodeShare& share) {
    return WasTroubled(share.node, job.start_time, until);
  });
}

void Ledger::Audit(const std::vector<JobRow>& queue, const std::vector<HistoryRow>& history) {
  AuditIds(history);
  for (const HistoryRow& row : history) AuditAttempt(row.job);
  AuditRecords(queue, history);
}

// Each task of each accepted job is there, and no submission, answered or not, made two.
void Ledger::AuditIds(const std::vector<HistoryRow>& history) {
  std::map<Task, const Job*> found;
  for (const HistoryRow& row : history) {
    const Job& job = row.job;
    for (const uint32_t task : TasksOf(job.array.tasks)) {
      const Job*& first = found[{job.request->name, task}];
      // A task may get an id of its own between attempts.
      if (first != nullptr &&
          (SubmittedId(*first) != SubmittedId(job) || first->attempt == job.attempt)) {
        Violated(fmt::format("{} was made twice, also as {}", Describe(job), first->id));
      }
      first = &job;
    }
  }
  for (const auto& [id, name] : accepted_) {
    for (const uint32_t task : TasksOf(submissions_.at(name).request.array_tasks)) {
      const Job* job = found[{name, task}];
      if (job == nullptr || SubmittedId(*job) != id) {
        Violated(fmt::format("an accepted job was lost: {}, id {}, task {}", name, id, task));
      }
    }
  }
}

// Whatever ended the attempt must have had a cause.
void Ledger::AuditAttempt(const Job& job) {
  const Submission& submitted = submissions_.at(job.request->name);
  const bool is_batch = job.request->kind == JobKind::kBatch;
  const Run* script = nullptr;
  if (is_batch && HasStarted(job)) {
    const auto run = runs_.find({{job.id, job.attempt, StepId::kBatch}, job.allocation[0].node});
    if (run != runs_.end()) script = &run->second;
  }
  bool explained = false;
  if (EndedByItself(job.state)) {
    explained = !is_batch || (script != nullptr && RanToItsEnd(script->exited) &&
                              script->exited->exit == job.exit &&
                              Succeeded(job.exit) == (job.state == JobState::kCompleted));
  } else if (job.state == JobState::kCancelled) {
    explained = submitted.cancelled || !is_batch ||
                (!HasStarted(job) && !submitted.request.dependencies.items.empty());
  } else if (job.state == JobState::kTimeout) {
    explained = !is_batch || (script != nullptr && script->told_to_stop) ||
                !job.started.reservation.empty();  // See Policies::AuditReservations.
  } else if (job.state == JobState::kPreempted) {
    explained = config_.scheduling->preemption.kind != PreemptionConfig::Kind::kNone;
  } else if (job.state == JobState::kRequeued) {
    const bool missed_its_time =
        is_batch && script == nullptr && job.end_time >= job.start_time + job.time_limit;
    explained = submitted.requeued || missed_its_time;
  } else if (job.state == JobState::kNodeFail) {
    explained = WasTroubled(job, job.end_time);
  }
  if (!explained) {
    const bool exited = script != nullptr && script->exited;
    Violated(fmt::format("nothing explains why {} is {} with exit {} ({}); its script's was {}",
                         Describe(job), StateName(job.state), ToString(job.exit), job.detail,
                         exited ? ToString(script->exited->exit) : "none"));
  }
  for (const Shared<Step>& step : job.steps) AuditStep(job, *step);
}

void Ledger::AuditStep(const Job& job, const Step& step) {
  const std::string what = fmt::format("step {} of {}", StepName(step.id), Describe(job));
  if (!HasEnded(step.state)) return Violated(what + " never ended in the history");
  // A job's end is dated by its script's, so a step may have gone on after it.
  if (WasTroubled(job, std::max(job.end_time, step.end_time)) || step.stop != StopCause::kNone)
    return;
  ExitStatus worst;
  for (const StepNode& part : step.nodes) {
    const auto run = runs_.find({{job.id, job.attempt, step.id}, part.node});
    if (run == runs_.end() || !run->second.exited) {
      return Violated(fmt::format("{} is {}, but never ran to an end on {}", what,
                                  StateName(step.state), part.node));
    }
    worst = Worse(worst, run->second.exited->exit);
  }
  if (step.exit != worst) {
    Violated(fmt::format("{} exited {}, not {}", what, ToString(worst), ToString(step.exit)));
  }
}

// The history has every run, a cause for every later attempt, and what the queue still shows.
void Ledger::AuditRecords(const std::vector<JobRow>& queue,
                          const std::vector<HistoryRow>& history) {
  std::map<std::pair<JobId, uint32_t>, const Job*> attempts;
  for (const HistoryRow& row : history) attempts[{row.job.id, row.job.attempt}] = &row.job;
  for (const auto& [key, run] : runs_) {
    const Job* job = attempts[{key.first.job, key.first.attempt}];
    if (job == nullptr || FindStep(*job, key.first.step) == nullptr) {
      Violated(fmt::format("the history lacks step {} of {}", StepName(key.first.step),
                           Describe(*run.job)));
    }
  }
  for (const HistoryRow& row : history) {
    const Job& job = row.job;
    if (job.attempt == 0 || submissions_.at(job.request->name).requeued) continue;
    const Job* before = attempts[{job.id, job.attempt - 1}];
    const bool preempted = before != nullptr && before->state == JobState::kPreempted &&
                           config_.scheduling->preemption.mode == PreemptMode::kRequeue;
    if (before == nullptr || (before->state != JobState::kNodeFail && !preempted) ||
        !*job.request->requeue) {
      Violated(Describe(job) + " was requeued for no reason");
    }
  }
  for (const JobRow& row : queue) {
    const Job* job = attempts[{row.job->id, row.job->attempt}];
    // As in Slurm, only the queue learns how the script of a job that was stopped went on to exit.
    if (job == nullptr || job->state != row.job->state || job->end_time != row.job->end_time ||
        (EndedByItself(job->state) && job->exit != row.job->exit)) {
      Violated("the history and the queue disagree about " + Describe(*row.job));
    }
  }
}

}  // namespace drover::sim
