// What the policy says of a job that the nodes have room for.
#include <algorithm>

#include "scheduler/planner.h"

namespace drover {
namespace {

// Why the queue waits, if that is a limit which may yet have room. A claim that bars it is too
// large even by itself.
Reason PassingWaitOf(const Queue& queue, const PoolPlan& pools, const Policy& policy) {
  if (!queue.barred) {
    const Claim* claim = pools.Short(queue.need.claims, {});
    return claim == nullptr || Exceeds(0, *claim) ? Reason::kNone
                                                  : policy.PoolOf(claim->pool).reason;
  }
  const Reason bar = queue.facts->bar;
  const bool by_claim = std::ranges::any_of(queue.facts->claims,
                                            [&](const auto& claim) { return claim.second == bar; });
  return by_claim || bar == Reason::kPriority ? Reason::kNone : bar;
}

}  // namespace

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
    const Reason reason = PassingWaitOf(queue, pools_, policy_);
    if (reason == Reason::kNone) continue;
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
