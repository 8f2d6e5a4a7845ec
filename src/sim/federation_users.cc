#include "sim/federation_users.h"

#include <algorithm>
#include <chrono>
#include <map>
#include <utility>

#include "base/text.h"
#include "model/federated_job.h"

namespace drover::sim {
namespace {

// Only a run that never ends reaches it.
constexpr Duration kFederatedTimeLimit = std::chrono::minutes(1);
constexpr size_t kRecentFederatedJobs = 8;

Caller FederatedUser() {
  return {.owner = {1000, 1000, "user1000", "users"}, .groups = {"users"}, .host = "login"};
}

// The last attempt at that task.
Shared<Job> LastRecordOf(const FakeServer::History& history, const std::string& name,
                         uint32_t task) {
  Shared<Job> last;
  for (const auto& [key, job] : history) {
    const bool is_it =
        job->request->name == name && (!IsArray(*job) || job->array.tasks.Contains(task));
    if (is_it && (!last || job->attempt >= last->attempt)) last = job;
  }
  return last;
}

// Those of the simulation are named after their cluster.
std::string ClusterOfRun(const Ledger::Run& run) {
  return run.job->allocation.front().node.substr(0, 1);
}

}  // namespace

void FederationUsers::Act() {
  if (accepted_.empty() || timeline_.Below(100) < 60) return Submit();
  const size_t recent = std::min(accepted_.size(), kRecentFederatedJobs);
  Change(accepted_[accepted_.size() - 1 - timeline_.Below(recent)]);
}

void FederationUsers::Submit() {
  // The first cluster gets the most, so that its jobs must spill over.
  const size_t origin = timeline_.OneIn(2) ? 0 : timeline_.Below(clusters_.size());
  const Sent sent{fmt::format("job{}", sent_.size()), clusters_[origin]};
  sent_.push_back(sent);
  Ledger::Submission& submission = ledger_.submission(sent.name);
  SubmitJob& job = submission.request;
  job.request = {.name = sent.name, .time_limit = kFederatedTimeLimit, .work_dir = "/home"};
  job.request.resources.cpus_per_task = timeline_.Between(1, 3);
  job.request.resources.memory_per_node_mib = 100;
  job.script = "#!/bin/sh\n# " + sent.name;
  job.context.environment = {"NAME=" + sent.name};
  if (timeline_.OneIn(4)) {
    job.array_tasks = IdSet::FromRanges({{0, timeline_.Between(0, 9)}});
    job.array_throttle = timeline_.OneIn(3) ? timeline_.Between(1, 3) : 0;
  }
  if (timeline_.OneIn(8)) job.request.resources.constraint = "big";
  if (timeline_.OneIn(6)) job.clusters.names = {timeline_.Pick(clusters_), clusters_.back()};
  if (timeline_.OneIn(8)) job.clusters.constraint = "!first";
  if (!accepted_.empty() && timeline_.OneIn(5)) {
    const std::string& other = timeline_.Pick(accepted_).name;
    submission.needs_success_of = other;
    job.dependencies.items = {{Dependency::Kind::kAfterOk, ledger_.submission(other).accepted_as}};
  }
  commands_[origin]->Ask(FederatedUser(), job, [this, sent](const auto& answer) {
    if (!answer.ok()) return;
    ledger_.Accepted(sent.name, answer->front().id);
    accepted_.push_back(sent);
  });
}

void FederationUsers::Change(const Sent& sent) {
  using Verb = ControlJobs::Action;
  Ledger::Submission& submission = ledger_.submission(sent.name);
  Commands& commands = *timeline_.Pick(commands_);
  JobRef ref{submission.accepted_as};
  const IdSet& tasks = submission.request.array_tasks;
  if (!tasks.empty() && timeline_.OneIn(2)) ref.tasks.Insert(timeline_.Between(0, tasks.back()));
  const uint64_t percent = timeline_.Below(100);
  if (percent < 15) return commands.Tell(FederatedUser(), Explain{ref});
  if (percent < 30) {
    return commands.Tell(FederatedUser(),
                         UpdateJobs{.filter = {{ref}}, .comment = fmt::format("{}", percent)});
  }
  const Verb verb = percent < 45   ? Verb::kCancel
                    : percent < 65 ? Verb::kRequeue
                    : percent < 82 ? Verb::kHold
                                   : Verb::kRelease;
  submission.cancelled = submission.cancelled || verb == Verb::kCancel;
  submission.requeued = submission.requeued || verb == Verb::kRequeue;
  commands.Tell(FederatedUser(), ControlJobs{verb, {{ref}}});
}

void FederationUsers::Audit(FakeServer& server) {
  std::map<std::pair<std::string, uint32_t>, std::vector<Ledger::Run>> runs;
  for (const Ledger::Run& run : ledger_.BatchRuns()) {
    const Job& job = *run.job;
    runs[{job.request->name, IsArray(job) ? job.array.tasks.front() : 0}].push_back(run);
  }
  for (const Sent& sent : sent_) {
    const IdSet& tasks = ledger_.submission(sent.name).request.array_tasks;
    for (uint32_t task = 0; task <= (tasks.empty() ? 0 : tasks.back()); ++task)
      AuditTask(sent, task, runs[{sent.name, task}], server);
  }
}

void FederationUsers::AuditTask(const Sent& sent, uint32_t task,
                                const std::vector<Ledger::Run>& runs, FakeServer& server) {
  const Ledger::Submission& submission = ledger_.submission(sent.name);
  const auto violated = [&](std::string_view what) {
    ledger_.Violated(
        fmt::format("task {} of {} (id {}) {}", task, sent.name, submission.accepted_as, what));
  };
  if (runs.size() > 1 && !submission.requeued) return violated("ran twice");
  for (size_t i = 0; i < runs.size(); ++i) {
    const std::vector<std::string>& chosen = submission.request.clusters.names;
    const std::string cluster = ClusterOfRun(runs[i]);
    if (!runs[i].exited) return violated("is still running");
    if (i > 0 && runs[i].start_time < runs[i - 1].exited->time)
      return violated("ran in two places at once");
    // A cluster that is in no federation takes no notice of the list.
    const bool unchosen = runs[i].job->federated && !chosen.empty() && !IsListed(chosen, cluster);
    if (unchosen || (!submission.request.clusters.constraint.empty() && cluster == clusters_[0]))
      return violated("ran on a cluster that it had ruled out");
  }
  if (submission.accepted_as == JobId::kNone) return;
  const Shared<Job> at_origin = LastRecordOf(server.HistoryOf(sent.origin), sent.name, task);
  if (!at_origin || !HasEnded(at_origin->state)) return violated("has no end in its history");
  if (submission.cancelled || at_origin->reason == Reason::kDependencyNeverSatisfied) return;
  if (runs.empty()) {
    return violated(fmt::format("was lost: it ended as {}, for the reason {}",
                                StateName(at_origin->state), ReasonName(at_origin->reason)));
  }
  const Ledger::Run& last = runs.back();
  const JobState expected = last.told_to_stop              ? JobState::kTimeout
                            : Succeeded(last.exited->exit) ? JobState::kCompleted
                                                           : JobState::kFailed;
  const Shared<Job> at_runner = LastRecordOf(server.HistoryOf(ClusterOfRun(last)), sent.name, task);
  // The news of its end may be held up until after its limit.
  if (!at_runner || !HasStarted(*at_runner) ||
      (at_runner->state != expected && at_runner->state != JobState::kTimeout))
    return violated("is wrong in the history of the cluster that ran it");
  if (at_origin->state != at_runner->state || at_origin->attempt != last.job->attempt ||
      IsAway(*at_origin) != (ClusterOfRun(last) != sent.origin))
    violated("is wrong in its origin's history");
}

}  // namespace drover::sim
