#include "controller/stored_records.h"

namespace drover {
namespace {

Shared<Job> WithoutComment(Job job) {
  JobRequest request = *job.request;
  request.comment.clear();
  job.request = Share(std::move(request));
  return Share(std::move(job));
}

}  // namespace

void StoredRecords::Adopt(const AccountingConfig& config) {
  jobs_ = config.stores_jobs;
  steps_ = config.stores_jobs && config.stores_steps;
  comments_ = config.stores_comments;
}

Status StoredRecords::RecordIn(HistorySink& sink, const HistoryChanges& changes) const {
  if (jobs_ && steps_ && comments_) return sink.Record(changes);
  HistoryChanges wanted = changes;
  if (!jobs_) wanted.jobs.clear();
  if (!steps_) wanted.steps.clear();
  for (Shared<Job>& job : wanted.jobs) {
    if (!comments_ && !job->request->comment.empty()) job = WithoutComment(*job);
  }
  return sink.Record(wanted);
}

}  // namespace drover
