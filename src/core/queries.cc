#include "core/queries.h"

#include <algorithm>

#include "base/delta.h"
#include "base/host_list.h"
#include "core/accountant.h"
#include "core/federation_desk.h"
#include "core/permissions.h"
#include "core/priorities.h"
#include "core/request_limits.h"
#include "core/reservations.h"
#include "model/federated_job.h"

namespace drover {
namespace {

constexpr size_t kMaxNamedRecords = 256;
constexpr size_t kPageBytes = 256 << 10;
// So that the command works on one page while the next is made.
constexpr size_t kRowsInChainedPage = 1024;

constexpr size_t kMaxStepBytesInRow = size_t{4} << 20;

// Roughly, once encoded, as is the next.
size_t SizeOf(const Step& step) {
  return 200 + step.name.size() + step.submit_line.size() + 32 * step.nodes.size() +
         4 * size_t{TaskCount(step)};
}

size_t SizeOf(const Job& job) {
  const JobRequest& r = *job.request;
  size_t bytes = 400 + 32 * (job.allocation.size() + job.dependencies.items.size());
  if (!job.array.single) bytes += 12 * job.array.tasks.ranges().size();
  for (const std::string* text :
       {&r.name, &r.comment, &r.command, &r.submit_line, &r.work_dir, &r.submit_dir, &r.input,
        &r.output, &r.error, &r.resources.required_nodes, &r.resources.excluded_nodes,
        &r.resources.constraint}) {
    bytes += text->size();
  }
  for (const Shared<Step>& step : job.steps) bytes += SizeOf(*step);
  return bytes;
}

void HideCommandLine(auto& request_or_step) {
  request_or_step.submit_line.clear();
  if constexpr (requires { request_or_step.container; }) request_or_step.container.reset();
}

bool HasReached(const Job& job, const ArrayIndex* array, AwaitJob::Until until) {
  switch (until) {
    case AwaitJob::Until::kStarted:
      return job.state != JobState::kPending;
    case AwaitJob::Until::kPrepared:
      return HasEnded(job.state) ||
             (job.state != JobState::kPending && job.stage == JobStage::kLaunched);
    case AwaitJob::Until::kEnded:
      return HasEnded(job.state);
    case AwaitJob::Until::kFinished:
      return array != nullptr ? array->finished() : IsFinished(job);
    default:
      return true;
  }
}

}  // namespace

std::vector<std::string> ClosedPartitions(const Cluster& cluster, const Caller& caller) {
  std::vector<std::string> names;
  if (RoleOf(cluster, caller) >= Role::kOperator) return names;
  for (Partition partition : cluster.partitions()) {
    partition.root_only = false;
    if (partition.hidden || !MayUse(cluster.config(), caller, partition))
      names.push_back(partition.name);
  }
  return names;
}

Audience::Audience(const Cluster& cluster, const Caller& caller)
    : uid_(caller.owner.uid),
      is_administrator_(RoleOf(cluster, caller) == Role::kAdministrator),
      user_(caller.owner.user) {
  if (HiddenFrom(cluster, caller).jobs) directory_ = cluster.directory();
}

bool Audience::MaySee(const Job& job) const {
  return !directory_ || job.owner.uid == uid_ ||
         directory_->IsCoordinatorOf(user_, job.request->account);
}

void Audience::Censor(Job& job) const {
  if (MaySeeAll(job)) return;
  const auto censor = [](auto& shared) {
    if (shared->submit_line.empty()) return;
    auto copy = *shared;
    HideCommandLine(copy);
    shared = Share(std::move(copy));
  };
  censor(job.request);
  for (Shared<Step>& step : job.steps) censor(step);
}

Shared<Job> Audience::Present(const Shared<Job>& job) const {
  size_t steps = 0;
  for (size_t bytes = 0; steps < job->steps.size() && bytes < kMaxStepBytesInRow; ++steps)
    bytes += SizeOf(*job->steps[steps]);
  // A prolog or an epilog stays, since it keeps the job COMPLETING. Commands pass over it.
  const auto hidden = [](const Shared<Step>& step) { return IsTransfer(step->id); };
  if (steps == job->steps.size() && MaySeeAll(*job) && std::ranges::none_of(job->steps, hidden))
    return job;
  Job shown = *job;
  shown.steps.resize(steps);
  std::erase_if(shown.steps, hidden);
  Censor(shown);
  return Share(std::move(shown));
}

Shared<Job> Audience::Present(const Shared<Job>& job, std::shared_ptr<Spare>& spare) const {
  if (MaySeeAll(*job) || !job->steps.empty() || job->request->submit_line.empty())
    return Present(job);
  if (spare.use_count() != 1) spare = std::make_shared<Spare>();
  spare->job = *job;
  if (spare->request.use_count() != 1) spare->request = std::make_shared<JobRequest>();
  *spare->request = *job->request;
  HideCommandLine(*spare->request);
  spare->job.request = spare->request;
  return {spare, &spare->job};
}

WaitView::WaitView(Cluster& cluster)
    : now(cluster.now()),
      queues(cluster.scheduler().Reasons()),
      priorities(cluster.accountant().priorities()),
      throttled_arrays(cluster.throttled_arrays()),
      sharing(cluster) {}

Reason WaitView::ReasonOf(const Job& job) const {
  if (job.hold == Hold::kReservationDeleted && !HasEnded(job.state))
    return Reason::kReservationDeleted;
  if (job.hold == Hold::kLaunchFailure && !HasEnded(job.state)) return Reason::kLaunchFailedHeld;
  if (job.stage == JobStage::kProlog && !HasEnded(job.state)) return Reason::kProlog;
  if (job.hold == Hold::kTooManyRequeues && !HasEnded(job.state)) return Reason::kJobHoldMaxRequeue;
  if (job.hold != Hold::kNone && !HasEnded(job.state))
    return job.hold == Hold::kAdmin ? Reason::kJobHeldAdmin : Reason::kJobHeldUser;
  if (job.state != JobState::kPending) return job.reason;
  if (IsAway(job)) return Reason::kFedJobLock;
  if (CanNeverBeFulfilled(job.dependencies)) return Reason::kDependencyNeverSatisfied;
  if (!AreFulfilled(job.dependencies)) return Reason::kDependency;
  if (job.eligible_time > now) return Reason::kBeginTime;
  if (throttled_arrays.contains(job.array.id)) return Reason::kJobArrayTaskLimit;
  if (MayQueueHere(job)) return queues.Of(job);
  return ActiveSiblings(job).empty() ? Reason::kBadConstraints : Reason::kResources;
}

JobRow WaitView::RowOf(const Shared<Job>& job) const {
  JobRow row{job, ReasonOf(*job), priorities->Of(*job)};
  row.sharing = sharing.SharingOf(*job);
  row.preemptable_from = sharing.PreemptableFrom(*job);
  if (job->state != JobState::kPending) return row;
  if (const Promise* promise = queues.PromiseOf(job->id)) {
    row.expected_start = std::max(promise->start, now);
    row.planned_nodes = CompressHostList(promise->nodes);
  }
  return row;
}

Result<JobListing> JobListing::Make(Cluster& cluster, const Caller& caller,
                                    const ListJobs& request) {
  const JobFilter& filter = request.filter;
  RETURN_IF_ERROR(CheckLimits(filter));
  JobListing listing(cluster, caller, filter);
  if (filter.jobs.size() == 1) {
    // A sibling may have some tasks of an array, and no record with its id.
    const JobId id = filter.jobs.front().id;
    const auto array = cluster.index().arrays.find(id);
    const Shared<Job> job = cluster.FindJob(
        array == cluster.index().arrays.end() ? id : *array->second.records.begin());
    if (!job || !listing.audience_.MaySee(*job)) return NoSuchJob();
  }
  listing.with_revoked_ = request.with_revoked;
  listing.chained_ = request.chained;
  if (request.skip_hidden) listing.hidden_partitions_ = ClosedPartitions(cluster, caller);

  std::set<JobId, std::greater<>> ids;
  bool few = !filter.jobs.empty();
  for (const JobRef& ref : filter.jobs) {
    const auto array = cluster.index().arrays.find(ref.id);
    const size_t most = array == cluster.index().arrays.end() ? 1
                        : ref.tasks.empty()                   ? array->second.records.size()
                                                              : ref.tasks.size();
    few = few && ids.size() + most <= kMaxNamedRecords;
    if (!few) break;
    for (const JobId id : RecordsOf(cluster, ref)) ids.insert(id);
  }
  if (few) {
    listing.named_.emplace();
    for (const JobId id : ids) listing.named_->push_back(cluster.FindJob(id));
  } else {
    listing.table_ = cluster.FreezeJobs();
  }
  return listing;
}

Shared<Job> JobListing::NextJob(RecordOpener& opener) {
  if (named_) {
    if (named_->empty()) return nullptr;
    Shared<Job> job = std::move(named_->back());
    named_->pop_back();
    return job;
  }
  while (const Shared<KeptRecord>& kept = table_.FindKeptFrom(static_cast<JobId>(next_id_))) {
    next_id_ = Number(kept->id) + 1;
    if (matcher_.AdmitsUser(kept->uid)) return JobOf(opener.Open(*kept));
  }
  return nullptr;
}

Shared<Job> JobListing::NextShown(RecordOpener& opener) {
  const auto hidden = [&](const std::string& name) {
    return std::ranges::find(hidden_partitions_, name) != hidden_partitions_.end();
  };
  while (Shared<Job> job = NextJob(opener)) {
    if (!audience_.MaySee(*job) || (!with_revoked_ && ShownState(*job) == JobState::kRevoked))
      continue;
    job = matcher_.Match(job);
    if (job && !std::ranges::all_of(job->request->partitions, hidden))
      return audience_.Present(job, spares_.at(spares_[0].use_count() > 1 ? 1 : 0));
  }
  return nullptr;
}

JobRows JobListing::NextPage() {
  JobRows page{.now = waits_.now};
  RecordOpener opener;
  auto previous = StartOfChain<JobRow>();
  for (size_t bytes = 0, rows = 0; bytes < kPageBytes && rows < kRowsInChainedPage; ++rows) {
    const Shared<Job> job = NextShown(opener);
    finished_ = !job;
    if (finished_) break;
    JobRow row = waits_.RowOf(job);
    if (chained_) {
      AppendToChain(previous, row, page.chain);
      previous = std::move(row);
      bytes = page.chain.size();
    } else {
      bytes += SizeOf(*job);
      page.rows.push_back(std::move(row));
    }
  }
  return page;
}

std::optional<Result<JobStatus>> Answer(Cluster& cluster, const Caller& caller,
                                        const AwaitJob& request) {
  const Shared<Job> job = cluster.FindJob(request.id);
  const Audience audience(cluster, caller);
  if (!job || !audience.MaySee(*job)) return NoSuchJob();
  const ArrayIndex* array =
      job->array.id == job->id ? &cluster.index().arrays.at(job->id) : nullptr;
  if (!HasReached(*job, array, request.until)) return std::nullopt;
  if (request.until == AwaitJob::Until::kPrepared && !HasEnded(job->state) && !IsAway(*job) &&
      MustStepsWait(cluster, *job))
    return std::nullopt;
  // No pass has looked at it yet, and `--immediate` would take that for a refusal.
  if (job->state == JobState::kPending && cluster.is_filling_scheduler() &&
      cluster.index().interactive.contains(job->id))
    return std::nullopt;
  JobStatus status{.row = {job, job->reason, cluster.accountant().priorities()->Of(*job)},
                   .settings = cluster.config().node_settings};
  if (job->state == JobState::kPending) status.row = WaitView(cluster).RowOf(job);
  status.row.job = audience.Present(job);
  if (IsAway(*job) && job->state == JobState::kRunning) {
    if (const ClusterEntry* holder = cluster.federation().members().Find(PartOf(*job)->holder))
      status.moved_to = *holder;
  }
  if (array != nullptr && request.until == AwaitJob::Until::kFinished) {
    for (const JobId id : array->records)
      status.worst_exit = Worse(status.worst_exit, OutcomeOf(*cluster.FindJob(id)));
  } else if (HasEnded(job->state)) {
    status.worst_exit = OutcomeOf(*job);
  }
  return status;
}

std::optional<StepStatus> Answer(const Cluster& cluster, const Caller& caller,
                                 const AwaitStep& request) {
  const Shared<Job> job = cluster.FindJob(request.step.job);
  if (!job || job->attempt != request.step.attempt || !Audience(cluster, caller).MaySee(*job))
    return StepStatus{.ended = true};
  StepStatus status{.ended = FindStep(*job, request.step.step) == nullptr};
  bool news = status.ended;
  for (const NodeShare& share : job->allocation) {
    if (!share.failed) continue;
    status.failed_nodes.push_back(share.node);
    news =
        news || std::ranges::find(request.known_failed, share.node) == request.known_failed.end();
  }
  return news ? std::optional(status) : std::nullopt;
}

Result<std::string> FindScript(const Cluster& cluster, const Caller& caller, const JobRef& ref) {
  const Shared<JobRecord> record = cluster.state().jobs.Find(ref.id);
  if (!record) return NoSuchJob();
  if (caller.owner.uid != record->job.owner.uid && RoleOf(cluster, caller) != Role::kAdministrator)
    return Denied();
  if (record->job.request->kind != JobKind::kBatch) return Fail("Job script not specified");
  if (IsOffered(record->job))
    return Fail("the script is on cluster {}, the job's origin", PartOf(record->job)->origin);
  return record->content->script;
}

}  // namespace drover
