#include "core/step_access.h"

#include <algorithm>

#include "core/permissions.h"
#include "core/selection.h"

namespace drover {
namespace {

// Without a task, an array's id means the one record that has it.
Shared<JobRecord> FindRecord(const Cluster& cluster, const JobRef& ref) {
  Shared<JobRecord> own = cluster.state().jobs.Find(ref.id);
  if (ref.tasks.empty() && !ref.component && (!own || IsArray(own->job))) return own;
  if (!ref.tasks.IsWellFormed() || ref.tasks.size() > 1) return nullptr;
  const std::vector<JobId> ids = RecordsOf(cluster, ref);
  return ids.empty() ? nullptr : cluster.state().jobs.Find(ids.front());
}

}  // namespace

Endpoint AgentOf(const Cluster& cluster, const std::string& node) {
  const NodeRecord record = cluster.RecordOf(node);
  const NodeConfig* config = cluster.FindNode(node);
  std::string address = record.agent.address.empty() ? record.address : record.agent.address;
  if (address.empty() && config != nullptr) address = config->address;
  return {address, record.agent.port};
}

Result<StepAccess> Answer(const Cluster& cluster, const Caller& caller,
                          const GetStepAccess& request) {
  const Shared<JobRecord> record = FindRecord(cluster, request.job);
  if (!record) return NoSuchJob();
  Job job = record->job;
  if (!(request.streams ? MayActAsOwner(caller, job) : MayManage(cluster, caller, job)))
    return Denied();
  std::erase_if(job.steps, [&](const Shared<Step>& step) {
    return IsHidden(step->id) || request.job.step.value_or(step->id) != step->id;
  });

  StepAccess access{.secret = record->usage_secret};
  if (request.streams && request.job.step == StepId::kBatch) {
    if (record->output_secret.empty() || job.steps.empty()) return NoSuchJob();
    access.secret = record->output_secret;
  } else if (request.streams) {
    const auto own = std::ranges::find(record->secrets, request.job.step, &StepSecret::step);
    if (own == record->secrets.end() || job.steps.empty()) return NoSuchJob();
    access.secret = own->secret;
  }
  for (const NodeShare& share : job.allocation)
    access.agents.push_back(AgentOf(cluster, share.node));
  access.job = Share(std::move(job));
  return access;
}

}  // namespace drover
