#include "scheduler/scheduler.h"

#include "scheduler/planner.h"

namespace drover {
namespace {

std::optional<Scheduler::Placement> OnlyOne(std::vector<Scheduler::Placement> placements) {
  if (placements.empty()) return std::nullopt;
  return std::move(placements.front());
}

}  // namespace

Scheduler::Scheduler(NodeTable table, const std::vector<Partition>& partitions,
                     const ClusterConfig& config, std::vector<Reserved> reserved, Policy& policy,
                     const Time& clock)
    : planner_(std::make_unique<Planner>(std::move(table), partitions, config, std::move(reserved),
                                         policy, clock)) {}
Scheduler::~Scheduler() = default;

const NodeTable& Scheduler::table() const { return planner_->table(); }
const std::vector<Reserved>& Scheduler::reserved() const { return planner_->reserved(); }
uint64_t Scheduler::Used(PoolId pool) const { return planner_->Used(pool); }

void Scheduler::SetInService(NodeIndex node, bool in_service) {
  planner_->SetInService(node, in_service);
}
void Scheduler::Occupy(const Shared<Job>& job) { planner_->Occupy(job); }
void Scheduler::Vacate(JobId job) { planner_->Vacate(job); }
void Scheduler::Enqueue(const Shared<Job>& job, Terms terms, Shared<KeptJob> kept) {
  planner_->Enqueue(job, terms, std::move(kept));
}
void Scheduler::Dequeue(JobId job) { planner_->Dequeue(job); }
void Scheduler::PutFirst(JobId job) { planner_->PutFirst(job); }
void Scheduler::Rerank() { planner_->Rerank(); }
void Scheduler::NoteRunTime(uint32_t uid, Duration run_time) {
  planner_->NoteRunTime(uid, run_time);
}

bool Scheduler::has_work() const { return planner_->has_work(); }
std::optional<Time> Scheduler::NextDue() const { return planner_->NextDue(); }
void Scheduler::RunPass(const Start& start, PassCounters& counters) {
  planner_->RunPass(start, counters);
}

Scheduler::Assessment Scheduler::Assess(const Job& job, const std::string& partition) {
  return planner_->Assess(job, partition);
}
WaitReasons Scheduler::Reasons() { return planner_->Reasons(); }
std::vector<Promise> Scheduler::Promises() const { return planner_->Promises(); }

std::optional<std::pair<Time, Scheduler::Placement>> Scheduler::Forecast(const Job& job) {
  return planner_->Forecast(job);
}

std::optional<Scheduler::Placement> Scheduler::WouldStartNow(const Job& job) {
  return OnlyOne(planner_->PlaceNow({{&job}}, {}));
}

std::optional<Scheduler::Placement> Scheduler::PlaceWithout(
    const Job& job, const std::string& partition, const std::vector<Absent>& absent,
    const std::function<bool(JobId)>& may_delay) {
  return OnlyOne(PlaceAllWithout({{&job, partition}}, absent, may_delay));
}

std::vector<Scheduler::Placement> Scheduler::PlaceAllWithout(
    const std::vector<Part>& parts, const std::vector<Absent>& absent,
    const std::function<bool(JobId)>& may_delay) {
  std::vector<Absent> by_id = absent;
  std::ranges::sort(by_id, {}, [](const Absent& one) { return one.job->id; });
  return planner_->PlaceNow(parts, {.absent = by_id.empty() ? nullptr : &by_id,
                                    .may_delay = may_delay ? &may_delay : nullptr});
}

bool Scheduler::FitTogether(const std::vector<Part>& parts) { return planner_->FitTogether(parts); }

Scheduler::Ahead Scheduler::JobsAhead(const Job& job, size_t most) {
  return planner_->JobsAhead(job, most);
}

JobId Scheduler::StoppedBy(const Job& job) { return planner_->StoppedBy(job); }

std::vector<std::pair<JobId, std::string>> Scheduler::WaitingHeads(size_t most) const {
  return planner_->WaitingHeads(most);
}

}  // namespace drover
