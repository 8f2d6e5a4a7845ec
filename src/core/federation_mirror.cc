#include "core/federation_mirror.h"

#include <algorithm>
#include <utility>

#include "core/job_news.h"
#include "core/lifecycle.h"
#include "model/federated_job.h"
#include "model/mail.h"

namespace drover {
namespace {

// The job is at home again, so what was asked of the holder falls to the origin.
void CarryOutCancel(Cluster& cluster, const Job& was_away) {
  const std::optional<uint32_t> by = PartOf(was_away)->cancelled_by;
  if (!by) return;
  EndJob(cluster, {.id = was_away.id,
                   .state = JobState::kCancelled,
                   .cause = StopCause::kCancelled,
                   .cancelled_by = by});
}

void MirrorStart(Cluster& cluster, const Job& away, Time start_time) {
  if (away.state != JobState::kPending) return;
  cluster.Emit(JobMirrored{.id = away.id, .start_time = start_time});
  Mail(cluster, *cluster.FindJob(away.id), kMailBegin);
}

// What was changed while it ran there holds for its next run too.
void AdoptUpdates(Cluster& cluster, JobId id, const Job& there) {
  const Shared<JobRecord> record = cluster.state().jobs.Find(id);
  const JobRequest& theirs = *there.request;
  AsSubmitted submitted = **record->submitted;
  JobRequest own = *record->job.request;
  const bool has_limit = submitted.request.time_limit && theirs.time_limit;
  for (JobRequest* request : {&submitted.request, &own}) {
    request->name = theirs.name;
    request->comment = theirs.comment;
    if (has_limit) request->time_limit = theirs.time_limit;
  }
  cluster.Emit(FederatedJobChanged{.id = id, .submitted = Share(std::move(submitted))});
  cluster.Emit(JobChanged{.id = id,
                          .request = Share(std::move(own)),
                          .hold = there.hold,
                          .time_limit = has_limit ? theirs.time_limit : std::nullopt});
}

void MirrorRequeue(Cluster& cluster, const Job& away, const Job& there) {
  const EarlierRun run = there.earlier_run ? **there.earlier_run : EarlierRun();
  const Time start_time = IsSet(away.start_time) ? away.start_time : run.end_time;
  cluster.Emit(JobMirrored{.id = away.id,
                           .state = HasEnded(run.state) ? run.state : JobState::kRequeued,
                           .reason = run.reason,
                           .exit = run.exit,
                           .start_time = start_time,
                           .end_time = std::max(start_time, run.end_time),
                           .detail = run.detail});
  cluster.Emit(JobRequeued{away.id, there.request->begin, run.failures});
  AdoptUpdates(cluster, away.id, there);
  CarryOutCancel(cluster, away);
}

}  // namespace

void Mirror(Cluster& cluster, const Job& away, const Job& there) {
  if (there.attempt != away.attempt) return MirrorRequeue(cluster, away, there);
  if (HasStarted(there)) MirrorStart(cluster, away, there.start_time);
  if (!IsFinished(there)) return;
  cluster.Emit(JobMirrored{away.id, there.state, there.reason, there.exit, there.derived_exit,
                           there.start_time, there.end_time, there.cancelled_by, there.detail});
  ReportEnd(cluster, *cluster.FindJob(away.id));
}

void TakeBack(Cluster& cluster, const Job& away) {
  FederatedPart part = *PartOf(away);
  part.standing = FederatedPart::Standing::kHome;
  part.holder.clear();
  part.cancelled_by.reset();
  cluster.Emit(FederatedJobChanged{away.id, Share(std::move(part))});
  CarryOutCancel(cluster, away);
}

void MirrorLoss(Cluster& cluster, const Job& away, std::string_view what, bool may_requeue) {
  const Time start_time = IsSet(away.start_time) ? away.start_time : cluster.now();
  cluster.Emit(JobMirrored{
      .id = away.id,
      .state = JobState::kNodeFail,
      .reason = Reason::kNodeDown,
      .exit = {.code = 1},
      .start_time = start_time,
      .end_time = std::max(start_time, cluster.now()),
      .detail = fmt::format("cluster {}, which held it, {}", PartOf(away)->holder, what)});
  const JobRequest& request = *away.request;
  if (may_requeue && request.kind == JobKind::kBatch && request.requeue.value_or(false) &&
      !PartOf(away)->cancelled_by)
    return RequeueJob(cluster, away.id);
  ReportEnd(cluster, *cluster.FindJob(away.id));
}

}  // namespace drover
