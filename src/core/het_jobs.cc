#include "core/het_jobs.h"

#include <algorithm>
#include <csignal>

#include "core/lifecycle.h"

namespace drover {
namespace {

bool IsToStart(const Shared<Job>& job) {
  return job->state == JobState::kPending || job->requeue_when_stopped;
}

bool ConcernsAll(const Job& job, const JobEnded& ending,
                 const std::vector<Shared<Job>>& components) {
  // Each component of srun's own job lasts as long as its tasks do.
  const bool tasks_ended =
      job.request->kind == JobKind::kSrun && ending.cause == StopCause::kJobEnded;
  return (job.het.offset == 0 && !tasks_ended) || ending.requeue ||
         ending.state == JobState::kNodeFail || ending.state == JobState::kPreempted ||
         std::ranges::any_of(components, IsToStart);
}

Error OnlyAsAWhole() {
  return Fail("Operation not permitted on individual component of heterogeneous job");
}

}  // namespace

std::vector<Shared<Job>> ComponentsOf(const Cluster& cluster, const Job& job) {
  std::vector<Shared<Job>> components;
  for (uint32_t offset = 0; offset < job.het.size; ++offset) {
    if (Shared<Job> component = cluster.FindJob(JobId{Number(job.het.leader) + offset}))
      components.push_back(std::move(component));
  }
  return components;
}

void EndOtherComponents(Cluster& cluster, const Job& job, const JobEnded& ending, bool at_once) {
  const std::vector<Shared<Job>> components = ComponentsOf(cluster, job);
  if (components.empty() || !ConcernsAll(job, ending, components)) return;
  for (const Shared<Job>& listed : components) {
    // Ending one has ended others since the list was made.
    const Shared<Job> other = cluster.FindJob(listed->id);
    if (ending.requeue ? IsToStart(other) : HasEnded(other->state) && !IsToStart(other)) continue;
    if (IsFinished(*other)) {
      RequeueJob(cluster, other->id);
      continue;
    }
    JobEnded shared = ending;
    shared.id = other->id;
    EndJob(cluster, shared, at_once);
  }
}

bool HasUnfinishedComponent(const Cluster& cluster, const Job& job) {
  return std::ranges::any_of(ComponentsOf(cluster, job),
                             [](const Shared<Job>& component) { return !IsFinished(*component); });
}

bool FollowsLeader(const Cluster& cluster, const Job& job) {
  if (job.het.offset == 0) return false;
  const Shared<Job> leader = cluster.FindJob(job.het.leader);
  return leader && !HasEnded(leader->state);
}

std::optional<Status> OutcomeForComponent(const ControlJobs& request, const Target& target) {
  using Action = ControlJobs::Action;
  const Job& job = *target.job;
  if (job.het.leader == JobId::kNone) return std::nullopt;
  const bool ends = request.action == Action::kCancel ||
                    (request.action == Action::kSignal && request.signal == SIGKILL);
  const bool moves_all = request.action == Action::kRequeue ||
                         request.action == Action::kRequeueHold ||
                         request.action == Action::kSuspend || request.action == Action::kResume;
  if (target.component_alone && (moves_all || (ends && job.state == JobState::kPending)))
    return Status(OnlyAsAWhole());
  // The leader has shown it.
  if (request.action == Action::kNotify && !target.component_alone && job.het.offset != 0)
    return Status();
  return std::nullopt;
}

uint32_t NextStepNumber(const Cluster& cluster, const Job& job, const StepRequest& request) {
  const bool continues = request.first_task != 0 && job.het.leader != JobId::kNone;
  uint32_t unused = job.next_step;
  for (const Shared<Job>& component : ComponentsOf(cluster, job))
    unused = std::max(unused, component->next_step);
  return continues && request.least_id >= job.next_step ? std::min(request.least_id, unused)
                                                        : unused;
}

}  // namespace drover
