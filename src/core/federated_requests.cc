#include "core/federated_requests.h"

#include <algorithm>
#include <utility>

#include "base/text.h"
#include "core/admission.h"
#include "core/federation_desk.h"
#include "core/request_limits.h"
#include "model/federated_job.h"
#include "model/limits.h"

namespace drover {
namespace {

Status CheckClusterChoice(const ClusterChoice& choice) {
  RETURN_IF_ERROR(CheckLength("the cluster constraint", choice.constraint, kMaxNameBytes));
  if (const std::string_view text = choice.constraint; !text.empty()) {
    const std::string_view features = text.substr(text.starts_with('!') ? 1 : 0);
    if (SplitList(features).empty() || features.find('!') != std::string_view::npos) {
      return Fail("Invalid cluster feature specification: {} is not [!]FEATURE[,FEATURE...]",
                  Quoted(text));
    }
  }
  return CheckLength("the list of clusters", Join(choice.names, ","), kMaxTextBytes);
}

Error NoViableCluster(const FederationMembers& members, const FederatedPart& part, bool may_move) {
  FederatedPart unconstrained = part;
  unconstrained.choice.constraint.clear();
  if (!members.Viable(unconstrained, may_move).empty()) {
    return Fail("Invalid cluster feature specification: no cluster that the job may use matches {}",
                Quoted(part.choice.constraint));
  }
  return Fail(
      "No eligible clusters for federated job: {} is not an ACTIVE member of the federation",
      !may_move                   ? "this cluster, where it must run,"
      : part.choice.names.empty() ? "each cluster"
                                  : "each cluster that it names");
}

// The components of a heterogeneous job stay together at their origin, as in Slurm.
bool MayMove(const SubmitJob& request) { return request.components.empty(); }

FederatedPart PartForSubmission(const FederationMembers& members, const SubmitJob& request) {
  FederatedPart part{
      .origin = members.self(), .origin_id = members.id(), .choice = request.clusters};
  part.viable = members.Viable(part, MayMove(request));
  return part;
}

// It has started here, and has not been handed back.
bool IsRunningGuest(const Job& job) { return HasStarted(job) && !IsFinished(job); }

}  // namespace

Result<Reason> AdmitAtOrigin(Cluster& cluster, const RequestContext& context,
                             const SubmitJob& request, Job& job) {
  const FederationMembers& members = cluster.federation().members();
  RETURN_IF_ERROR(CheckClusterChoice(request.clusters));
  if (members.id() == 0) {
    if (request.clusters.constraint.empty()) return Admit(cluster, context.caller, job);
    return Fail("Invalid cluster feature specification: cluster {} is in no federation",
                members.self());
  }
  FederatedPart part = PartForSubmission(members, request);
  if (part.viable.empty()) return NoViableCluster(members, part, MayMove(request));
  Job admitted = job;
  Result<Reason> obstacle = Admit(cluster, context.caller, admitted);
  const bool runs_here = obstacle.ok() && IsListed(part.viable, members.self());
  if (!runs_here && !context.admitted_elsewhere) {
    if (!obstacle.ok()) return obstacle;
    return Fail("No eligible clusters for federated job: no sibling has taken it");
  }
  if (obstacle.ok()) {
    job = std::move(admitted);
  } else {
    const Job& theirs = *context.admitted_elsewhere;
    part.refusals.push_back({members.self(), obstacle.error().message});
    JobRequest shown = *theirs.request;
    shown.begin = job.request->begin;
    job.request = Share(std::move(shown));
    job.time_limit = theirs.time_limit;
    job.requested = theirs.requested;
  }
  job.federated = Share(std::move(part));
  return runs_here ? *obstacle : Reason::kNone;
}

std::optional<Shared<AsSubmitted>> KeptForSiblings(const RequestContext& context,
                                                   const SubmitJob& request, const Job& job) {
  if (!job.federated || !MayMove(request)) return std::nullopt;
  AsSubmitted submitted{context.unfiltered ? *context.unfiltered : request.request, context.caller};
  // The origin has checked the caller's right to these, and not to any that a plugin took away.
  submitted.request.nice = job.request->nice;
  submitted.request.priority = job.request->priority;
  return Share(std::move(submitted));
}

std::vector<std::string> SiblingsToAsk(const Cluster& cluster, const SubmitJob& request) {
  const FederationMembers& members = cluster.federation().members();
  if (members.siblings().empty() || !CheckLimits(request).ok() ||
      !CheckClusterChoice(request.clusters).ok())
    return {};
  std::vector<std::string> names = PartForSubmission(members, request).viable;
  std::erase(names, members.self());
  return names;
}

bool IsViableHere(const Cluster& cluster, const SubmitJob& request) {
  const FederationMembers& members = cluster.federation().members();
  return IsListed(PartForSubmission(members, request).viable, members.self());
}

Result<JobStatus> AdmitForSibling(Cluster& cluster, const RequestContext& context,
                                  const SubmitJob& request) {
  if (request.hold || request.request.priority == 0)
    return Fail("its job_submit.lua would hold it");
  Job job{.owner = request.run_as.value_or(context.caller.owner),
          .submit_host = context.caller.host,
          .request = Share(request.request),
          .submit_time = cluster.now()};
  job.admin_comment = context.site.admin_comment.value_or("").substr(0, kMaxTextBytes);
  RETURN_IF_ERROR(Admit(cluster, context.caller, job));
  return JobStatus{.row = {Share(std::move(job))}};
}

bool IsRefusedByOrigin(const Job& job) {
  const FederatedPart* part = PartOf(job);
  if (part == nullptr || IsGuest(job)) return false;
  const ClusterRefusal* refusal = RefusalBy(*part, part->origin);
  return refusal != nullptr && !refusal->by_user;
}

Result<std::optional<Shared<FederatedPart>>> UpdatedPart(const Cluster& cluster, const Job& job,
                                                         const UpdateJobs& update) {
  using Outcome = std::optional<Shared<FederatedPart>>;
  if (!update.clusters && !update.cluster_constraint) return Outcome();
  if (!job.federated) return Fail("Job is not a federated job");
  if (job.state != JobState::kPending)
    return Fail(ErrorCode::kJobFinished, "Job is no longer pending execution");
  const FederationMembers& members = cluster.federation().members();
  FederatedPart part = *PartOf(job);
  if (update.clusters) {
    part.choice.names = update.clusters->items;
    for (const std::string& name : part.choice.names) {
      if (!EqualsIgnoreCase(name, members.self()) && !members.IsSibling(ToLower(name)))
        return Fail("Invalid cluster name: {} is no member of the federation", Quoted(name));
    }
  }
  if (update.cluster_constraint) part.choice.constraint = *update.cluster_constraint;
  RETURN_IF_ERROR(CheckClusterChoice(part.choice));
  const bool may_move = cluster.state().jobs.Find(job.id)->submitted.has_value();
  std::vector<std::string> viable = members.Viable(part, may_move);
  if (viable.empty()) return NoViableCluster(members, part, may_move);
  part.viable = std::move(viable);
  std::erase_if(part.refusals, [](const ClusterRefusal& refusal) { return refusal.by_user; });
  return Outcome(Share(std::move(part)));
}

Status RemoveSibling(Cluster& cluster, const Target& target, const std::string& name) {
  const Job& job = *target.job;
  if (!job.federated) return Fail("Job is not a federated job");
  if (job.state != JobState::kPending || IsAway(job))
    return Fail(ErrorCode::kJobFinished, "Job is no longer pending execution");
  FederatedPart part = *PartOf(job);
  const std::string sibling = ToLower(name);
  if (!IsListed(part.viable, sibling))
    return Fail("Invalid cluster name: the job is not offered to {}", Quoted(name));
  if (sibling == part.origin && IsRefusedByOrigin(job)) return {};
  std::erase_if(part.refusals, [&](const ClusterRefusal& one) { return one.cluster == sibling; });
  part.refusals.push_back({sibling, "it was taken off with scancel --sibling", true});
  cluster.Emit(FederatedJobChanged{target.Isolate(cluster)->id, Share(std::move(part))});
  return {};
}

std::string OriginElsewhere(const Cluster& cluster, JobId id) {
  const FederationMembers& members = cluster.federation().members();
  const auto array = cluster.index().arrays.find(id);
  const Shared<Job> job =
      cluster.FindJob(array == cluster.index().arrays.end() ? id : *array->second.records.begin());
  if (!job) return members.OriginOf(id);
  return IsGuest(*job) && members.IsSibling(PartOf(*job)->origin) ? PartOf(*job)->origin : "";
}

std::string WhereToAsk(const Cluster& cluster, const JobRef& ref,
                       const std::vector<JobId>& records) {
  // A job that runs here can be dealt with even while its origin is away.
  if (records.size() == 1 && ref.tasks.size() <= 1) {
    const Shared<Job> job = cluster.FindJob(records.front());
    if (IsRunningGuest(*job) && (job->array.id != ref.id || !ref.tasks.empty())) return "";
  }
  return OriginElsewhere(cluster, ref.id);
}

std::optional<Referral> ReferralFor(const Target& target) {
  const Job& job = *target.job;
  const FederatedPart* part = PartOf(job);
  if (part == nullptr) return std::nullopt;
  Referral referral{.job = {.id = job.id, .step = target.step}};
  if (IsAway(job) && !IsFinished(job)) {
    referral.cluster = part->holder;
  } else if (IsGuest(job) && !IsRunningGuest(job)) {
    referral.cluster = part->origin;
  } else {
    return std::nullopt;
  }
  if (!IsArray(job)) return referral;
  // The id of an array's last task would mean the whole array.
  referral.job.id = job.array.id;
  referral.job.tasks = target.tasks.empty() ? job.array.tasks : target.tasks;
  return referral;
}

}  // namespace drover
