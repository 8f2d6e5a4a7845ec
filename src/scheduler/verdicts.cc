// What the policy says of a job that the nodes have room for.
#include "scheduler/planner.h"

namespace drover {

std::vector<Placed> Planner::PartsOf(const Proposal& proposal) const {
  std::vector<Placed> parts;
  parts.reserve(proposal.berths.size());
  for (const Berth& berth : proposal.berths) {
    parts.push_back({*berth.member.job, queues_.PartitionOf(*berth.member.need), berth.fit.shares,
                     berth.term.limit});
  }
  return parts;
}

Reason Planner::BarOf(const Member& member) const {
  const Need& need = *member.need;
  if (need.obstacle != Reason::kNone) return need.obstacle;
  return policy_.Bar(*member.job, queues_.PartitionOf(need), need.shape->assessment.requested);
}

Reason Planner::Judge(const Proposal& proposal, const Rank& rank) {
  for (const Berth& berth : proposal.berths) {
    if (const Reason bar = BarOf(berth.member); bar != Reason::kNone) return bar;
  }
  if (const Reason bar = policy_.BarStart(PartsOf(proposal)); bar != Reason::kNone) return bar;
  for (const Berth& berth : proposal.berths) {
    if (StopperOf(rank, berth.member.need->shape->partition) == JobId::kNone) continue;
    has_stopped_ = true;
    return Reason::kPriority;
  }
  return Reason::kNone;
}

std::vector<Claim> Planner::ClaimsOf(const Berth& berth) {
  if (berth.member.need->claims.empty()) return {};
  const Job& job = *berth.member.job;
  const Job placed{.request = job.request, .allocation = berth.fit.shares};
  return policy_.ClaimsOf(job, queues_.PartitionOf(*berth.member.need), Allocated(placed));
}

JobId Planner::StopperOf(const Rank& rank, uint32_t partition) const {
  if (!config_->stops_at_association_limit) return JobId::kNone;
  Rank first = rank;
  nodes_.Spend(queues_.all().size() / 4);
  for (const auto& [key, queue] : queues_.all()) {
    const Need& need = queue.need;
    if (need.shape->partition != partition || queue.waiting.empty() ||
        need.obstacle != Reason::kNone || (queue.rank && *queue.rank >= first))
      continue;
    Reason reason = queue.facts->bar;
    if (const Claim* claim = queue.barred ? nullptr : pools_.Short(need.claims, {.rank = &first}))
      reason = policy_.PoolOf(claim->pool).reason;
    if (reason == Reason::kNone || reason == Reason::kPriority) continue;
    const Job& head = *queue.waiting.begin()->second->job();
    const Rank own = queues_.RankOf(head, need, 0);
    if (own < first && own.job != rank.job &&
        policy_.StopsOthers(head, queues_.PartitionOf(need), need.shape->assessment.requested,
                            reason))
      first = own;
  }
  return first == rank ? JobId::kNone : first.job;
}

JobId Planner::StoppedBy(const Job& job) {
  JobId stopper = JobId::kNone;
  for (const auto& [rank, need] : ProspectsOf(job)) {
    stopper = StopperOf(rank, need.shape->partition);
    if (stopper == JobId::kNone) break;
  }
  return stopper;
}

void Planner::LiftStops() {
  if (std::exchange(has_stopped_, false)) Rerank();
}

}  // namespace drover
