#include "sim/users.h"

#include <chrono>
#include <utility>

#include "sim/policies.h"

namespace drover::sim {
namespace {

using Action = ControlJobs::Action;

// Longer than the faults go on for, so that only a run which never ends reaches it.
constexpr Duration kTimeLimit = std::chrono::minutes(10);
// Users mostly act on what they submitted lately.
constexpr size_t kRecentJobs = 8;

Caller User(uint32_t uid) {
  return {.owner = {uid, uid, fmt::format("user{}", uid), "users"},
          .groups = {"users"},
          .host = "login"};
}

ControlJobs ControlOf(JobId id, Action action) {
  return {.action = action, .filter = {.jobs = {{.id = id}}}};
}

}  // namespace

Caller Operator() { return {.owner = {0, 0, "root", "root"}, .groups = {"root"}, .host = "login"}; }

void Users::Act() {
  const uint64_t percent = timeline_.Below(100);
  if (percent < 40) {
    Sbatch();
  } else if (percent < 46) {
    Srun();
  } else if (percent < 66) {
    SrunInsideAJob();
  } else if (percent < 92) {
    Control();
  } else if (percent < 96) {
    commands_.Tell(User(1000), ListJobs());
  } else if (percent < 99) {
    commands_.Tell(User(1000), ListHistory());
  } else {
    commands_.Tell(Operator(), Reconfigure());
  }
}

SubmitJob Users::NewJob(JobKind kind) {
  SubmitJob job;
  job.request = {.kind = kind,
                 .name = fmt::format("job{}", ++names_used_),
                 .time_limit = kTimeLimit,
                 .work_dir = "/home"};
  ResourceRequest& resources = job.request.resources;
  resources.min_nodes = resources.max_nodes = timeline_.OneIn(4) ? timeline_.Between(2, 3) : 1;
  resources.cpus_per_task = timeline_.Between(1, 3);
  resources.memory_per_node_mib = 100 * timeline_.Between(1, 20);
  if (timeline_.OneIn(8)) resources.gres_per_node = {{.name = "gpu", .count = 1}};
  if (timeline_.OneIn(20)) resources.sharing = Sharing::kExclusive;
  return job;
}

void Users::AddDependency(SubmitJob& job) {
  using Kind = Dependency::Kind;
  if (accepted_batch_jobs_.empty()) return;
  const std::string& other = timeline_.Pick(accepted_batch_jobs_);
  const Kind kind =
      timeline_.Pick<Kind>({Kind::kAfter, Kind::kAfterAny, Kind::kAfterOk, Kind::kAfterNotOk});
  job.dependencies.items = {{.kind = kind, .job = ledger_.submission(other).accepted_as}};
  if (kind == Kind::kAfterOk) ledger_.submission(job.request.name).needs_success_of = other;
}

void Users::Submit(const Caller& user, const SubmitJob& job,
                   std::function<void(JobId)> on_accepted) {
  const std::string& name = job.request.name;
  ledger_.submission(name).request = job;
  commands_.Ask(user, job, [this, name, on_accepted = std::move(on_accepted)](const auto& answer) {
    if (answer.ok()) {
      ledger_.Accepted(name, answer->back().id);
      on_accepted(answer->back().id);
    } else if (answer.error().code != ErrorCode::kUnreachable) {
      ledger_.Refused(name, answer.error());
    }
  });
}

void Users::Sbatch() {
  SubmitJob job = NewJob(JobKind::kBatch);
  // Some scripts and environments are shared, and some are one job's alone.
  job.script = fmt::format("#!/bin/sh\n{:300}\n", timeline_.Below(20));
  job.context.environment = {fmt::format("X={:500}", timeline_.OneIn(2) ? 0 : names_used_)};
  job.hold = timeline_.OneIn(15);
  job.request.requeue = !timeline_.OneIn(4);
  job.request.no_kill = timeline_.OneIn(10);
  if (timeline_.OneIn(12)) job.request.begin = timeline_.Now() + timeline_.UpTo(kTimeLimit);
  if (timeline_.OneIn(5)) {
    for (uint32_t i = timeline_.Between(1, 6); i > 0; --i)
      job.array_tasks.Insert(timeline_.Below(9));
    job.array_throttle = timeline_.Below(3);
  }
  if (timeline_.OneIn(4)) AddDependency(job);
  const Caller user = User(1000 + timeline_.Below(2));
  if (policies_ != nullptr) policies_->ChoosePlace(user, job.request);
  Submit(user, job, [this, name = job.request.name](JobId) {
    if (accepted_batch_jobs_.size() == kRecentJobs)
      accepted_batch_jobs_.erase(accepted_batch_jobs_.begin());
    accepted_batch_jobs_.push_back(name);
  });
}

void Users::Srun() {
  const Caller user = User(1000);
  Submit(user, NewJob(JobKind::kSrun), [this, user](JobId id) {
    commands_.Ask(user, AwaitJob{id, AwaitJob::Until::kStarted},
                  [this, user, id](const auto&) { RunStepThenLeave(user, id); });
  });
}

void Users::RunStepThenLeave(const Caller& user, JobId job) {
  const auto leave = [this, user, job](const auto&) { commands_.Tell(user, EndAllocation{job}); };
  commands_.Ask(user, NewStep(job), [this, user, leave](const auto& answer) {
    if (!answer.ok()) return leave(answer);
    const StepGrant& grant = answer->back();
    commands_.Ask(user, AwaitStep{{grant.job->id, grant.job->attempt, grant.step->id}}, leave);
  });
}

CreateStep Users::NewStep(JobId job) {
  return {.job = job,
          .request = {.name = fmt::format("step{}", ++names_used_), .overlap = timeline_.OneIn(3)},
          .wait = timeline_.OneIn(2)};
}

void Users::SrunInsideAJob() {
  const std::vector<Shared<Job>> running = ledger_.RunningBatchJobs();
  if (running.empty()) return;
  const Job& job = *timeline_.Pick(running);
  commands_.Tell(User(job.owner.uid), NewStep(job.id));
}

void Users::Control() {
  const std::vector<Shared<Job>> running = ledger_.RunningBatchJobs();
  std::string name;
  JobId id = JobId::kNone;
  if (!running.empty() && timeline_.OneIn(2)) {
    const Job& job = *timeline_.Pick(running);
    name = job.request->name;
    id = job.id;
  } else if (!accepted_batch_jobs_.empty()) {
    name = timeline_.Pick(accepted_batch_jobs_);
    id = ledger_.submission(name).accepted_as;
  } else {
    return;
  }
  const Action action = timeline_.Pick<Action>(
      {Action::kCancel, Action::kCancel, Action::kHold, Action::kRelease, Action::kRequeue,
       Action::kRequeueHold, Action::kSuspend, Action::kResume});
  Ledger::Submission& submission = ledger_.submission(name);
  submission.cancelled |= action == Action::kCancel;
  submission.requeued |= action == Action::kRequeue || action == Action::kRequeueHold;
  submission.suspended |= action == Action::kSuspend;
  commands_.Tell(Operator(), ControlOf(id, action));
  if (action == Action::kSuspend) {
    timeline_.After(timeline_.UpTo(std::chrono::minutes(1)),
                    [this, id] { commands_.Tell(Operator(), ControlOf(id, Action::kResume)); });
  }
}

void Users::Unblock(const std::vector<JobRow>& jobs, const std::vector<NodeRow>& nodes) {
  for (const JobRow& row : jobs) {
    if (row.job->state == JobState::kSuspended) {
      commands_.Tell(Operator(), ControlOf(row.job->id, Action::kResume));
    } else if (row.job->state == JobState::kPending && row.job->hold != Hold::kNone) {
      commands_.Tell(Operator(), ControlOf(row.job->id, Action::kRelease));
    }
  }
  for (const NodeRow& node : nodes) {
    if (!node.condition.down) continue;
    commands_.Tell(Operator(), UpdateNodes{{node.config.name}, UpdateNodes::State::kResume});
  }
}

}  // namespace drover::sim
