// What a federation adds to the submission and the changing of a job.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/decide.h"
#include "core/selection.h"

namespace drover {

// Admit, for a new job. In a federation it also sets `job.federated`, and takes a job that this
// cluster can't or may not run if `context.admitted_elsewhere` says that a sibling can.
Result<Reason> AdmitAtOrigin(Cluster& cluster, const RequestContext& context,
                             const SubmitJob& request, Job& job);
// What the record of a new job must keep for its siblings, if it may have any.
std::optional<Shared<AsSubmitted>> KeptForSiblings(const RequestContext& context,
                                                   const SubmitJob& request, const Job& job);
// Those that could be asked about a submission which this cluster has refused.
std::vector<std::string> SiblingsToAsk(const Cluster& cluster, const SubmitJob& request);
// Whether this cluster is one that the submission may run on, if it fits.
bool IsViableHere(const Cluster& cluster, const SubmitJob& request);
// A sibling's answer: the job as it would be in this cluster's queue. Changes nothing.
Result<JobStatus> AdmitForSibling(Cluster& cluster, const RequestContext& context,
                                  const SubmitJob& request);

// Its request is a sibling's version, by which the origin's rules can't judge it.
bool IsRefusedByOrigin(const Job& job);
// Where the job may run after the update. Nothing if that does not change.
Result<std::optional<Shared<FederatedPart>>> UpdatedPart(const Cluster& cluster, const Job& job,
                                                         const UpdateJobs& update);
// scancel --sibling
Status RemoveSibling(Cluster& cluster, const Target& target, const std::string& name);

// The cluster that gave out the id, if that is another. Empty if the job is this one's or nobody's.
std::string OriginElsewhere(const Cluster& cluster, JobId id);
// The origin, if a request that names this should go there as a whole. `records` are those of it
// that this cluster has.
std::string WhereToAsk(const Cluster& cluster, const JobRef& ref,
                       const std::vector<JobId>& records);
// Nothing if this cluster is the one to change the target.
std::optional<Referral> ReferralFor(const Target& target);

}  // namespace drover
