#include "bench/load/job_book.h"

#include <utility>

#include "bench/load/workload.h"

namespace drover::load {

uint64_t JobBook::Open(uint64_t count) {
  entries_.resize(entries_.size() + count);
  return entries_.size() - count;
}

JobBook::Entry* JobBook::Match(std::optional<uint64_t> serial, JobId id) {
  if (!serial || *serial >= entries_.size()) {
    Fault(Fail("nobody submitted job {}", id));
    return nullptr;
  }
  Entry& entry = entries_[*serial];
  if (entry.id == JobId::kNone) entry.id = id;
  if (entry.id == id) return &entry;
  Fault(Fail("one submission became jobs {} and {}", entry.id, id));
  return nullptr;
}

void JobBook::Accepted(uint64_t serial, JobId id) {
  if (Match(serial, id) != nullptr) ++accepted_;
}

uint64_t JobBook::Started(const Launch& launch) {
  const std::optional<uint64_t> serial = SerialAtEnd(launch.job->request->name);
  Entry* entry = Match(serial, launch.run.job);
  if (entry == nullptr) return 0;
  if (SerialAtEnd(launch.script) != serial || launch.context.environment.empty())
    Fault(Fail("job {} was launched without its own script and environment", entry->id));
  if (std::exchange(entry->state, JobState::kRunning) != JobState::kPending)
    Fault(Fail("job {} ran twice", entry->id));
  ++started_;
  for (const NodeShare& share : launch.job->allocation) {
    for (const GresGrant& grant : share.gres) gpus_given_ += grant.gres.count;
  }
  return entry - entries_.data();
}

void JobBook::Finished(uint64_t serial) {
  entries_[serial].state = JobState::kCompleted;
  last_finished_ = entries_[serial].id;
  ++finished_;
}

void JobBook::BeginListing(std::string what) {
  listing_ = std::move(what);
  for (Entry& entry : entries_) entry.listed = false;
}

void JobBook::Listed(const Job& job) {
  Entry* entry = Match(SerialAtEnd(job.request->name), job.id);
  if (entry == nullptr) return;
  if (std::exchange(entry->listed, true)) Fault(Fail("{} has job {} twice", listing_, job.id));
  // The scheduler goes on, so a job may start just before or after the listing's view is taken.
  if (HasEnded(job.state) ? job.state != entry->state : HasEnded(entry->state)) {
    Fault(Fail("{} has job {} as {}, not {}", listing_, job.id, StateName(job.state),
               StateName(entry->state)));
  }
}

void JobBook::EndListing() {
  for (const Entry& entry : entries_) {
    if (entry.id != JobId::kNone && !entry.listed)
      return Fault(Fail("{} lacks job {}", listing_, entry.id));
  }
}

void JobBook::Fault(Error error) {
  if (status_.ok()) status_ = std::move(error);
}

}  // namespace drover::load
