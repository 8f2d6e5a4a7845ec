#include "core/het_jobs.h"

#include <algorithm>
#include <csignal>

#include "core/lifecycle.h"
#include "model/scheduling_config.h"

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

Status CheckLicensesTogether(const Cluster& cluster, const std::vector<Job>& components) {
  for (const auto& [name, total] : cluster.config().scheduling->licenses) {
    uint64_t asked = 0;
    for (const Job& job : components) {
      for (const LicenseCount& license : job.request->resources.licenses)
        asked += license.name == name ? license.count : 0;
    }
    if (asked > total) {
      return Fail(
          "Invalid license specification: the components ask for {} of {} between them, but there "
          "are {}",
          asked, name, total);
    }
  }
  return {};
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

std::vector<Scheduler::Part> PartsOf(Cluster& cluster, const std::vector<Shared<Job>>& components,
                                     const std::string& partition) {
  std::vector<Scheduler::Part> parts;
  for (const Shared<Job>& job : components) {
    const std::vector<std::string>& names = job->request->partitions;
    const auto usable = std::ranges::find_if(names, [&](const std::string& name) {
      return (!parts.empty() || name == partition) && cluster.FindPartition(name) != nullptr &&
             cluster.scheduler().Assess(*job, name).obstacle == Reason::kNone;
    });
    if (usable == names.end()) return {};
    parts.push_back({job.get(), *usable});
  }
  return parts;
}

Status CheckFitTogether(Cluster& cluster, const std::vector<Job>& components) {
  // A held job need not fit yet: its owner may mean to change it first.
  if (components.size() < 2 || components.front().hold != Hold::kNone) return {};
  RETURN_IF_ERROR(CheckLicensesTogether(cluster, components));
  std::vector<Shared<Job>> jobs;
  jobs.reserve(components.size());
  for (const Job& job : components) jobs.push_back(Share(job));
  bool judged = false;
  for (const std::string& partition : components.front().request->partitions) {
    const std::vector<Scheduler::Part> parts = PartsOf(cluster, jobs, partition);
    if (parts.empty()) continue;
    if (cluster.scheduler().FitTogether(parts)) return {};
    judged = true;
  }
  if (!judged) return {};
  return Fail(
      "Requested node configuration is not available: each of the {} components fits by itself, "
      "but the nodes can't hold them all at once",
      components.size());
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
