// What the plan has to say, without being changed.
#include <algorithm>
#include <deque>

#include "scheduler/lineups.h"
#include "scheduler/planner.h"
#include "scheduler/together.h"

namespace drover {

struct WaitSnapshot {
  struct Promised {
    Shared<Promise> promise;
    bool is_first = false;  // No job above it waits for any of the nodes that it could use.
  };

  // What the other components of its job take.
  PoolAmounts ClaimsBeside(const Job& job) const;
  Reason Of(const QueueFacts& queue, const Promised* promised, const PoolAmounts& beside) const;

  IdTable<JobId, const JobFacts> jobs;
  std::map<JobId, Promised> promises;
  std::vector<std::pair<PoolId, uint64_t>> used;
  // For no reservation, and for each that is in force: what others withhold of each licence.
  std::map<std::string, std::vector<uint64_t>> withheld;
};

namespace {

constexpr size_t kMaxJobsCounted = 20'000;
constexpr size_t kLateHeadsOfSameRights = 8;

// Of a job's reasons in several partitions, the one nearest to starting is shown.
int Distance(Reason reason) {
  if (reason == Reason::kResources) return 0;
  return reason == Reason::kPriority ? 1 : 2;
}

}  // namespace

PoolAmounts WaitSnapshot::ClaimsBeside(const Job& job) const {
  PoolAmounts sum;
  for (uint32_t offset = 0; offset < job.het.size; ++offset) {
    const Shared<JobFacts>& facts = jobs.Find(JobId{Number(job.het.leader) + offset});
    if (!facts || offset == job.het.offset) continue;
    std::vector<std::vector<Claim>> ways;
    for (const Shared<QueueFacts>& queue : facts->queues) {
      if (queue->obstacle != Reason::kNone) continue;
      std::vector<Claim>& way = ways.emplace_back();
      for (const auto& [claim, reason] : queue->claims) way.push_back(claim);
    }
    AddLeastClaims(ways, sum);
  }
  return sum;
}

Reason WaitSnapshot::Of(const QueueFacts& queue, const Promised* promised,
                        const PoolAmounts& beside) const {
  if (queue.obstacle != Reason::kNone) return queue.obstacle;
  if (const Reason bar = queue.bar; bar != Reason::kNone) return bar;
  const auto licenses = withheld.find(queue.reservation);
  if (licenses == withheld.end()) return Reason::kReservation;
  for (const auto& [claim, reason] : queue.claims) {
    const auto pool = std::ranges::lower_bound(used, std::pair(claim.pool, uint64_t{0}));
    uint64_t taken = pool != used.end() && pool->first == claim.pool ? pool->second : 0;
    if (claim.pool < licenses->second.size()) taken += licenses->second[claim.pool];
    if (Exceeds(taken + AmountIn(beside, claim.pool), claim)) return reason;
  }
  if (const Reason reason = *queue.of_nodes; reason != Reason::kNone) return reason;
  return (promised != nullptr ? promised->is_first : promises.empty()) ? Reason::kResources
                                                                       : Reason::kPriority;
}

Reason WaitReasons::Of(const Job& job) const {
  const Shared<JobFacts>& facts = snapshot_->jobs.Find(job.id);
  if (!facts) return Reason::kNone;
  const auto promised = snapshot_->promises.find(job.id);
  const PoolAmounts beside = snapshot_->ClaimsBeside(job);
  std::optional<Reason> best;
  for (const Shared<QueueFacts>& queue : facts->queues) {
    const Reason reason = snapshot_->Of(
        *queue, promised == snapshot_->promises.end() ? nullptr : &promised->second, beside);
    if (!best || Distance(reason) < Distance(*best)) best = reason;
  }
  return best.value_or(Reason::kPartitionConfig);
}

const Promise* WaitReasons::PromiseOf(JobId job) const {
  const auto found = snapshot_->promises.find(job);
  return found == snapshot_->promises.end() ? nullptr : found->second.promise.get();
}

WaitReasons Planner::Reasons() {
  WaitSnapshot snapshot{.jobs = queues_.FreezeFacts(), .used = pools_.AllUsed()};
  NodeSet wanted(table().size());
  for (const auto& [rank, pledge] : pledges_) {
    const Need& need = pledge.queue->need;
    const NodeSet& nodes = *need.shape->nodes;
    for (const Shared<Promise>& promise : pledge.shown) {
      WaitSnapshot::Promised& entry = snapshot.promises[promise->job];
      if (!entry.promise || promise->start < entry.promise->start) entry.promise = promise;
      entry.is_first = entry.is_first || !wanted.Meets(nodes);
    }
    if (!pledge.for_pool_only && need.reservation.empty() &&
        *pledge.queue->line->of_nodes == Reason::kNone)
      wanted |= nodes;
  }
  const auto note_withheld = [&](const Reserved* own) {
    std::vector<uint64_t>& amounts = snapshot.withheld[own == nullptr ? "" : own->name];
    for (PoolId pool = 0; pool < config_->licenses.size(); ++pool)
      amounts.push_back(pools_.Withheld(pool, {.reservation = own}));
  };
  note_withheld(nullptr);
  for (const Reserved& one : reserved_) {
    if (seeker_.InForce(one.name) == &one) note_withheld(&one);
  }
  return WaitReasons(Share(std::move(snapshot)));
}

std::vector<Promise> Planner::Promises() const {
  std::vector<Promise> promises;
  for (const auto& [rank, pledge] : pledges_) {
    for (const Shared<Promise>& promise : pledge.shown) promises.push_back(*promise);
  }
  return promises;
}

Scheduler::Assessment Planner::Assess(const Job& job, const std::string& partition) {
  const std::optional<uint32_t> place = shapes_.FindPartition(partition);
  CHECK(place.has_value());
  const Need need = queues_.NeedOf(job, *place);
  return {need.obstacle, need.shape->assessment.requested};
}

Scheduler::Placement Planner::PlacementOf(Berth berth) const {
  return {.job = berth.member.job->id,
          .partition = queues_.PartitionOf(*berth.member.need).name,
          .shares = std::move(berth.fit.shares),
          .time_limit = berth.term.limit,
          .reservation = berth.reservation};
}

std::vector<std::pair<Rank, Need>> Planner::ProspectsOf(const Job& job) {
  const Ticket* ticket = queues_.Find(job.id);
  std::vector<std::pair<Rank, Need>> prospects;
  for (Need& need : queues_.NeedsOf(job, ticket != nullptr && ticket->terms.insists_on_switches)) {
    if (need.obstacle != Reason::kNone) continue;
    need.claims =
        policy_.ClaimsOf(job, queues_.PartitionOf(need), need.shape->assessment.requested);
    const Rank rank = queues_.RankOf(job, need, 0);
    prospects.emplace_back(rank, std::move(need));
  }
  std::ranges::sort(prospects, {}, &std::pair<Rank, Need>::first);
  return prospects;
}

std::optional<std::pair<Time, Scheduler::Placement>> Planner::Forecast(const Job& job) {
  const Shared<Job> copy = Share(job);
  std::optional<std::pair<Time, Placement>> best;
  for (const auto& [rank, need] : ProspectsOf(job)) {
    bool stuck = false;
    if (!reserved_.empty() && Obstacle(need, stuck) != Reason::kResources && stuck) continue;
    const Sight sight{.rank = &rank, .own = job.id};
    const std::array members{Member{copy, &need}};
    const Time from = std::max(PlanFrom(rank, need.shape->partition), job.request->begin);
    const std::optional<NodeSet> open = OpenTo(sight);
    uint32_t lacking = 0;
    std::optional<Proposal> proposal;
    if (job.request->begin <= now())
      proposal = seeker_.StartNow(members, sight, open ? &*open : nullptr, lacking);
    if (!proposal) proposal = seeker_.Earliest(members, sight, nullptr, from, kNever);
    if (!proposal) continue;
    Berth& berth = proposal->berths.front();
    const Time start =
        std::max(job.request->begin, nodes_.ShownStart(berth.fit.nodes, proposal->start, sight));
    if (!best || start < best->first) best = {start, PlacementOf(std::move(berth))};
  }
  return best;
}

std::vector<Scheduler::Placement> Planner::Approved(Proposal proposal, Sight sight) {
  if (Judge(proposal, *sight.rank) != Reason::kNone) return {};
  std::vector<Placement> placements;
  for (Berth& berth : proposal.berths) {
    sight.reservation = berth.reservation;
    if (!pools_.Earliest(ClaimsOf(berth), berth.term, sight, now(), now())) return {};
    placements.push_back(PlacementOf(std::move(berth)));
  }
  return placements;
}

std::vector<Scheduler::Placement> Planner::PlaceNow(const std::vector<Scheduler::Part>& parts,
                                                    Sight sight) {
  std::vector<std::vector<std::pair<Rank, Need>>> prospects;
  std::vector<Member> members;
  for (const Scheduler::Part& part : parts) {
    prospects.push_back(ProspectsOf(*part.job));
    std::erase_if(prospects.back(), [&](const auto& prospect) {
      return !part.partition.empty() && queues_.PartitionOf(prospect.second).name != part.partition;
    });
    if (prospects.back().empty()) return {};
    members.push_back({Share(*part.job), &prospects.back().front().second});
    for (size_t i = 1; members.size() > 1 && i < prospects.back().size(); ++i)
      members.back().others.push_back(&prospects.back()[i].second);
  }
  NodeSet vacated(table().size());
  for (size_t i = 0; sight.absent != nullptr && i < sight.absent->size(); ++i) {
    const auto running = running_.find((*sight.absent)[i].job->id);
    if (running == running_.end()) continue;
    for (const NodeIndex node : running->second.nodes) vacated.Set(node, true);
  }
  if (sight.absent != nullptr) sight.vacated = &vacated;
  sight.own = parts.front().job->id;
  for (const auto& [rank, need] : prospects.front()) {
    members.front().need = &need;
    sight.rank = &rank;
    const std::optional<NodeSet> open = OpenTo(sight);
    uint32_t lacking = 0;
    std::optional<Proposal> proposal =
        seeker_.StartNow(members, sight, open ? &*open : nullptr, lacking);
    if (!proposal) continue;
    if (auto placements = Approved(*std::move(proposal), sight); !placements.empty())
      return placements;
  }
  return {};
}

bool Planner::FitTogether(const std::vector<Scheduler::Part>& parts) {
  std::deque<Need> needs;
  std::vector<Member> members;
  for (const auto& [job, partition] : parts) {
    const std::optional<uint32_t> place = shapes_.FindPartition(partition);
    CHECK(place.has_value());
    members.push_back({Share(*job), &needs.emplace_back(queues_.NeedOf(*job, *place))});
  }
  return FitWhenIdle(members);
}

bool Planner::FitWhenIdle(const std::vector<Member>& members) const {
  Confines confines;
  for (const Member& member : members) {
    const std::vector<std::string>& names = member.job->request->resources.reservations;
    if (names.empty()) continue;
    NodeSet within(table().size());
    bool confined = true;
    for (const Reserved& one : reserved_) {
      if (one.end <= now() || std::ranges::find(names, one.name) == names.end()) continue;
      confined = confined && !one.flexible && !one.any_nodes;
      within |= nodes_.NodesOf(one);
    }
    // One that is too large for its reservation by itself has a reason of its own to wait.
    const Shape& shape = *member.need->shape;
    if (confined &&
        PlaceOnIdle(table(), shape.demand, *shape.choices, Occupancy::kAsConfigured, &within))
      confines.emplace(member.job->id, std::move(within));
  }
  return FitTogetherOnIdle(table(), members, confines);
}

Scheduler::Ahead Planner::JobsAhead(const Job& job, size_t most) {
  const std::vector<std::pair<Rank, Need>> prospects = ProspectsOf(job);
  if (prospects.empty()) return {};
  const Rank& own = prospects.front().first;
  NodeSet nodes(table().size());
  for (const auto& [rank, need] : prospects) nodes |= shapes_.NodesOf(need.shape->partition);
  std::vector<bool> shares_nodes(pledged_.size());
  for (uint32_t partition = 0; partition < pledged_.size(); ++partition)
    shares_nodes[partition] = shapes_.NodesOf(partition).Meets(nodes);

  std::vector<Rank> ranks;
  for (const auto& [rank, pledge] : pledges_) {
    if (rank < own && shares_nodes[pledge.queue->line->partition]) ranks.push_back(rank);
  }
  size_t left = kMaxJobsCounted;
  const auto count_queue = [&](const Queue& queue) {
    for (auto next = queue.waiting.begin(); next != queue.waiting.end() && left > 0;
         ++next, --left) {
      const Rank rank = queues_.RankOf(*next->second->job(), queue.need, 0);
      if (rank >= own) break;
      ranks.push_back(rank);
    }
  };
  for (const auto& [first, line] : queues_.lines()) {
    if (first >= own || left == 0) break;
    --left;
    if (!shares_nodes[line->partition] || line->stuck) continue;
    for (auto head = line->heads.begin();
         head != line->heads.end() && head->first < own && left > 0; ++head)
      count_queue(*head->second);
  }
  std::ranges::sort(ranks);
  Scheduler::Ahead ahead{.at_least = left == 0};
  std::set<JobId> seen{job.id};
  for (const Rank& rank : ranks) {
    if (seen.insert(rank.job).second && ahead.count++ < most) ahead.first.push_back(rank.job);
  }
  return ahead;
}

void Planner::AddLateHeads(std::map<Rank, const Queue*>& heads) const {
  std::map<Rights, size_t> counts;
  std::set<const Queue*> seen;
  for (const auto& [rank, queue] : heads) {
    seen.insert(queue);
    ++counts[RightsOf(*queue)];
  }
  const auto add = [&](const Rank& rank, const Queue* queue, size_t& count) {
    if (count < kLateHeadsOfSameRights && !queue->barred && !queue->line->stuck &&
        seen.insert(queue).second && heads.emplace(rank, queue).second)
      ++count;
  };
  for (const auto& [rank, pledge] : pledges_)
    add(rank, pledge.queue, counts[RightsOf(*pledge.queue)]);
  for (const auto& [rights, peers] : queues_.by_rights()) {
    size_t& count = counts[rights];
    for (auto next = peers.begin(); next != peers.end() && count < kLateHeadsOfSameRights; ++next)
      add(next->first, next->second, count);
  }
}

std::vector<std::pair<JobId, std::string>> Planner::WaitingHeads(size_t most) const {
  std::map<Rank, const Queue*> heads;
  std::set<const Queue*> seen;
  // Returns false if it comes too late, as all of lower rank then do.
  const auto add = [&](const Rank& rank, const Queue* queue) {
    if (heads.size() == most && (most == 0 || rank > heads.rbegin()->first)) return false;
    if (!queue->barred && !queue->line->stuck && seen.insert(queue).second)
      heads.emplace(rank, queue);
    if (heads.size() > most) heads.erase(std::prev(heads.end()));
    return true;
  };
  for (const auto& [rank, pledge] : pledges_) add(rank, pledge.queue);
  for (const auto& [first, line] : queues_.lines()) {
    if (line->stuck) continue;
    auto head = line->heads.begin();
    while (head != line->heads.end() && add(head->first, head->second)) ++head;
    if (head == line->heads.begin()) break;
  }
  if (most != 0 && heads.size() == most) AddLateHeads(heads);
  std::vector<std::pair<JobId, std::string>> jobs;
  jobs.reserve(heads.size());
  for (const auto& [rank, queue] : heads)
    jobs.emplace_back(rank.job, queues_.PartitionOf(queue->need).name);
  return jobs;
}

}  // namespace drover
