#include "accounting/history_changes.h"

#include <iterator>
#include <map>
#include <utility>

#include "core/state.h"

namespace drover {
namespace {

template <class T>
void MoveOnto(std::vector<T>& from, std::vector<T>& to) {
  to.insert(to.end(), std::make_move_iterator(from.begin()), std::make_move_iterator(from.end()));
}

std::vector<Shared<Job>> NeededImages(const std::vector<Shared<Job>>& jobs) {
  std::map<std::pair<JobId, uint32_t>, const Shared<Job>*> last;
  for (const Shared<Job>& job : jobs) last[{job->id, job->attempt}] = &job;
  std::vector<Shared<Job>> needed;
  for (const Shared<Job>& job : jobs) {
    if (last[{job->id, job->attempt}] != &job && !IsSet(job->suspend_time) &&
        BlockedBy(*job) == Reason::kNone)
      continue;
    needed.push_back(job);
    if (job->steps.empty()) continue;
    Job alone = *job;
    alone.steps.clear();
    needed.back() = Share(std::move(alone));
  }
  return needed;
}

std::vector<HistoryChanges::StepChange> LastImages(
    const std::vector<HistoryChanges::StepChange>& steps) {
  std::map<RunKey, const HistoryChanges::StepChange*> last;
  for (const auto& change : steps) last[{change.job, change.attempt, change.step->id}] = &change;
  std::vector<HistoryChanges::StepChange> images;
  images.reserve(last.size());
  for (const auto& [key, change] : last) images.push_back(*change);
  return images;
}

}  // namespace

void Append(HistoryChanges later, HistoryChanges& changes) {
  changes.log_index = later.log_index;
  MoveOnto(later.jobs, changes.jobs);
  MoveOnto(later.steps, changes.steps);
  MoveOnto(later.nodes, changes.nodes);
  MoveOnto(later.reservations, changes.reservations);
  MoveOnto(later.whole_jobs, changes.whole_jobs);
  MoveOnto(later.plain_rows, changes.plain_rows);
  if (later.roll_call) changes.roll_call = std::move(later.roll_call);
}

Reason BlockedBy(const Job& job) {
  if (job.state != JobState::kPending) return Reason::kNone;
  if (job.hold == Hold::kUser) return Reason::kJobHeldUser;
  if (job.hold == Hold::kAdmin) return Reason::kJobHeldAdmin;
  if (CanNeverBeFulfilled(job.dependencies)) return Reason::kDependencyNeverSatisfied;
  if (!AreFulfilled(job.dependencies)) return Reason::kDependency;
  return job.request->begin > job.submit_time ? Reason::kBeginTime : Reason::kNone;
}

std::vector<HistoryChanges> Divide(const HistoryChanges& changes, size_t most) {
  std::vector<HistoryChanges> parts;
  const auto with_room = [&]() -> HistoryChanges& {
    if (parts.empty() || parts.back().size() >= most) parts.push_back({changes.log_index});
    return parts.back();
  };
  const auto deal = [&](const auto& records, auto member) {
    for (const auto& record : records) (with_room().*member).push_back(record);
  };
  deal(changes.whole_jobs, &HistoryChanges::whole_jobs);
  deal(changes.plain_rows, &HistoryChanges::plain_rows);
  deal(NeededImages(changes.jobs), &HistoryChanges::jobs);
  deal(LastImages(changes.steps), &HistoryChanges::steps);
  if (changes.roll_call) {
    std::vector<JobId>& present = with_room().roll_call.emplace(*changes.roll_call).items;
    for (const Shared<Job>& job : changes.jobs) present.push_back(job->id);
  }
  deal(changes.nodes, &HistoryChanges::nodes);
  deal(changes.reservations, &HistoryChanges::reservations);
  return parts;
}

}  // namespace drover
