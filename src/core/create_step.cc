#include <algorithm>

#include "core/decide.h"
#include "core/het_jobs.h"
#include "core/lifecycle.h"
#include "core/named_containers.h"
#include "core/node_power.h"
#include "core/permissions.h"
#include "core/request_limits.h"
#include "core/selection.h"
#include "core/step_access.h"
#include "model/federated_job.h"
#include "model/hook_phrases.h"
#include "model/limits.h"
#include "scheduler/step_layout.h"

namespace drover {
namespace {

constexpr ptrdiff_t kMaxTransfersAtOnce = 256;

StepGrant GrantOf(const Cluster& cluster, const Job& job, const StepSecret& secret) {
  StepGrant grant{.job = WithoutSteps(job),
                  .step = Share(*FindStep(job, secret.step)),
                  .secret = secret.secret,
                  .settings = cluster.config().node_settings};
  for (const StepNode& part : grant.step->nodes)
    grant.agents.push_back(AgentOf(cluster, part.node));
  return grant;
}

StepGrant Start(Cluster& cluster, const RequestContext& context, JobId job, Step step) {
  const StepSecret secret{step.id, context.make_secret(), context.request_id};
  cluster.Emit(StepStarted{job, Share(std::move(step)), secret});
  SendLaunch(cluster, job, secret.step);
  return GrantOf(cluster, *cluster.FindJob(job), secret);
}

// It has a task on each node, reserves nothing and waits for nothing.
Result<StepGrant> StartTransfer(Cluster& cluster, const RequestContext& context,
                                const JobRecord& record, std::optional<StepId> to) {
  const Job& job = record.job;
  const Step* target = to ? FindStep(job, *to) : nullptr;
  if (to && target == nullptr) return NoSuchJob();
  const auto is_transfer = [](const Shared<Step>& step) { return IsTransfer(step->id); };
  if (std::ranges::count_if(job.steps, is_transfer) >= kMaxTransfersAtOnce)
    return Fail(ErrorCode::kBusy, "the job is receiving {} files already", kMaxTransfersAtOnce);

  const uint32_t first = Number(StepId::kFirstTransfer);
  Step step{.id = StepId{first + record.transfers % (Number(StepId::kBatch) - first)},
            .name = "sbcast",
            .no_kill = true,
            .time_limit = kUnlimited,
            .start_time = cluster.now(),
            .state = JobState::kRunning,
            .submit_host = context.caller.host};
  for (const NodeShare& share : job.allocation) {
    if (share.failed) continue;
    if (to && std::ranges::count(target->nodes, share.node, &StepNode::node) == 0) continue;
    const auto task = static_cast<uint32_t>(step.nodes.size());
    step.nodes.push_back(
        {.node = share.node, .tasks = {task}, .cpus = share.cpus, .cpu_ids = share.cpu_ids});
  }
  if (step.nodes.empty()) return Fail("Required node not available (down, drained or reserved)");
  return Start(cluster, context, job.id, std::move(step));
}

}  // namespace

Result<StepGrant> Decide(Cluster& cluster, const RequestContext& context,
                         const CreateStep& request) {
  const Shared<JobRecord> record = cluster.state().jobs.Find(request.job);
  if (!record) return NoSuchJob();
  const Job& job = record->job;
  if (!MayActAsOwner(context.caller, job)) return Denied();
  const auto earlier =
      std::ranges::find(record->secrets, context.request_id, &StepSecret::request_id);
  if (earlier != record->secrets.end()) return GrantOf(cluster, job, *earlier);

  const StepRequest& asked = request.request;
  RETURN_IF_ERROR(CheckLimits(asked));
  if (HasEnded(job.state))
    return Fail(ErrorCode::kJobFinished, "Job/step already completing or completed");
  if (job.state == JobState::kPending)
    return Fail(ErrorCode::kJobPending, "Job is pending execution");
  if (IsAway(job)) return Fail("the job runs on cluster {0}; use -M {0}", PartOf(job)->holder);
  if (job.state == JobState::kSuspended)
    return Fail(ErrorCode::kBusy, "Requested operation is presently disabled");
  if (job.stage != JobStage::kLaunched || MustStepsWait(cluster, job))
    return Fail(ErrorCode::kBusy, "{}", kNotYetPrepared);
  if (request.transfer) return StartTransfer(cluster, context, *record, request.transfer_to);
  const ClusterConfig& config = cluster.config();
  const uint32_t number = NextStepNumber(cluster, job, asked);
  if (number >= config.max_step_count)
    return Fail("Step limit reached for this job: MaxStepCount is {}", config.max_step_count);

  ASSIGN_OR_RETURN(std::vector<StepNode> nodes,
                   LayOutStep(cluster.early_scheduler().table(), job, asked));
  for (StepNode& part : nodes) {
    for (uint32_t& task : part.tasks) task += asked.first_task;
    if (part.tasks.size() > std::max(config.max_tasks_per_node, part.cpus)) {
      return Fail("Task count specification invalid: MaxTasksPerNode is {}",
                  config.max_tasks_per_node);
    }
  }
  const bool reserves = !asked.overlap && !asked.external_launcher;
  Step step{.id = static_cast<StepId>(number),
            .name = asked.name,
            .nodes = std::move(nodes),
            .cpus_per_task = asked.cpus_per_task,
            .distribution = asked.distribution,
            .reserves_cpus = reserves,
            .reserves_gres = reserves && AsksForGres(asked),
            .no_kill = asked.no_kill,
            .time_limit = asked.time_limit.value_or(kUnlimited),
            .start_time = cluster.now(),
            .state = JobState::kRunning,
            .submit_line = asked.submit_line.substr(0, kMaxTextBytes),
            .submit_host = context.caller.host};
  if (asked.container) step.container_name = (*asked.container)->name;
  ExpectContainer(cluster, job, step, asked.container);
  return Start(cluster, context, job.id, std::move(step));
}

}  // namespace drover
