// The controller's answers to the requests that may change something.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "core/cluster.h"
#include "core/dependencies.h"
#include "model/requests.h"

namespace drover {

// What a decision needs from outside the state machine.
struct RequestContext {
  const Caller& caller;
  const std::string& request_id;
  const PastJobs& past;  // Must hold the request's UnknownTargets.
  std::function<BatchContent(const SubmitJob&)> store_content;
  std::function<std::string()> make_secret;
  // What the site's job_submit.lua has chosen that the caller might not be allowed to.
  struct SiteChoices {
    std::optional<std::string> admin_comment;
    bool priority = false;  // And nice value.
  } site;
  // For a submission that this cluster can't run: the job as a sibling would admit it.
  Shared<Job> admitted_elsewhere;
  // Of a submission that the site's plugins may have changed: what siblings are to be offered.
  Shared<JobRequest> unfiltered;
  bool referred = false;  // It follows a Referral, and so names just the records that it means.
};

// The caller has checked LeastRoleFor. A refused request changes nothing, and one that is repeated
// with the same id is answered as it was before.
Result<Submitted> Decide(Cluster& cluster, const RequestContext& context, const SubmitJob& request);
Result<JobOutcomes> Decide(Cluster& cluster, const RequestContext& context,
                           const ControlJobs& request);
Result<JobOutcomes> Decide(Cluster& cluster, const RequestContext& context,
                           const UpdateJobs& request);
Result<Done> Decide(Cluster& cluster, const RequestContext& context, const EndAllocation& request);
Result<StepGrant> Decide(Cluster& cluster, const RequestContext& context,
                         const CreateStep& request);
Result<Done> Decide(Cluster& cluster, const RequestContext& context, const UpdateNodes& request);
Result<Done> Decide(Cluster& cluster, const RequestContext& context,
                    const UpdatePartition& request);
Result<Done> Decide(Cluster& cluster, const RequestContext& context,
                    const ChangeInventory& request);

// Null unless this caller's request with this id has had its effect.
inline Shared<Answered> EarlierAnswer(const Cluster& cluster, const RequestContext& context) {
  const Shared<Answered> found = cluster.state().answers.Find(context.request_id);
  return found && found->uid == context.caller.owner.uid ? found : nullptr;
}

}  // namespace drover
