#include "cli/visit/preparation.h"

#include "model/hook_phrases.h"

namespace drover {

Status AwaitPreparation(Client& client, JobId job) {
  ASSIGN_OR_RETURN(const JobStatus status, client.Call(AwaitJob{job, AwaitJob::Until::kPrepared}));
  const Job& now = *status.row.job;
  if (!HasEnded(now.state)) return {};
  return Fail("Job/step already completing or completed{}{}", now.detail.empty() ? "" : ": ",
              now.detail);
}

Result<StepGrant> CreateStepOncePrepared(Client& client, const CreateStep& request) {
  Result<StepGrant> grant = client.Call(request);
  if (grant.ok() || grant.error().message != kNotYetPrepared) return grant;
  RETURN_IF_ERROR(AwaitPreparation(client, request.job));
  return client.Call(request);
}

}  // namespace drover
