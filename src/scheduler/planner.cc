#include "scheduler/planner.h"

#include <algorithm>

namespace drover {
namespace {

constexpr size_t kFrontLines = 1024;

// A search of a large cluster is dear, so there most moves wait for a pause.
int64_t CreditPerEvent(const NodeTable& table) {
  return static_cast<int64_t>(std::min<size_t>(3000, 1'000'000 / (table.size() + 1)) + 1);
}

bool HoldsTheSame(const Job& a, const Job& b) {
  return a.request == b.request && a.attempt == b.attempt && a.time_limit == b.time_limit &&
         a.association == b.association &&
         std::ranges::equal(a.allocation, b.allocation, {}, &NodeShare::released,
                            &NodeShare::released);
}

JobId ComponentId(const HetPart& het, uint32_t offset) {
  return JobId{Number(het.leader) + offset};
}

}  // namespace

Planner::Planner(NodeTable table, const std::vector<Partition>& partitions,
                 const ClusterConfig& config, std::vector<Reserved> reserved, Policy& policy,
                 const Time& clock)
    : config_(config.scheduling),
      kill_wait_(config.node_settings.kill_wait),
      policy_(policy),
      reserved_(std::move(reserved)),
      nodes_(std::move(table), reserved_, clock),
      pools_(config_->licenses, reserved_, clock),
      shapes_(nodes_.table(), partitions),
      queues_(shapes_, config, policy, clock),
      seeker_(nodes_, pools_, reserved_, config_->reservation_overrun),
      pledged_(partitions.size()),
      next_boundary_(reserved_.empty() ? kNever : clock) {}

void Planner::Rewind(const Rank& rank) {
  if (front_.rank() && *front_.rank() <= rank) return;
  front_.Set(rank);
  front_left_ = kFrontLines;
}

void Planner::NoteGain() {
  credit_ = std::max(credit_, CreditPerEvent(table()));
  if (queues_.size() != 0) Rewind({});
}

void Planner::SetInService(NodeIndex node, bool in_service) {
  if (nodes_.in_service().Has(node) == in_service) return;
  Seeker::Displaced displaced;
  nodes_.SetInService(node, in_service, displaced.from_nodes);
  Displace(displaced);
  ++epoch_;
  NoteGain();
}

Tenancy Planner::TenancyOf(const Job& job, const Partition* partition,
                           const Reserved* reservation) const {
  const bool is_victim = job.preemption.by != JobId::kNone;
  const Duration over =
      partition == nullptr ? Duration() : std::min(partition->over_time_limit, kYear);
  Time shown_end =
      job.start_time + job.suspended_for + (job.time_limit < kUnlimited ? job.time_limit : kYear);
  Time end = std::min(shown_end + over, seeker_.CutoffOf(reservation));
  if (job.state == JobState::kSuspended) {
    end = shown_end = job.suspend_time + kYear;
  } else if (HasEnded(job.state)) {
    end = job.end_time;
  } else if (is_victim && IsSet(job.preemption.due)) {
    end = std::min(end, job.preemption.due);
  }
  return {.job = job.id,
          .uid = job.owner.uid,
          // A victim keeps its CPUs from all but those who preempt.
          .holds_cpus = job.state != JobState::kSuspended || is_victim,
          .excludes_other_users = ExcludesOtherUsers(job.request->resources, partition),
          .end = end + kill_wait_,
          .shown_end = std::min(shown_end, end)};
}

void Planner::Occupy(const Shared<Job>& job) {
  const std::optional<uint32_t> place = shapes_.FindPartition(job->partition);
  const Partition* partition = place ? &shapes_.partitions()[*place] : nullptr;
  const auto found = std::ranges::find_if(reserved_, [&](const Reserved& one) {
    return one.id == job->started.reservation_id && one.name == job->started.reservation;
  });
  const Reserved* reservation = found == reserved_.end() ? nullptr : &*found;
  const Tenancy tenancy = TenancyOf(*job, partition, reservation);
  if (const auto was = running_.find(job->id); was != running_.end()) {
    if (was->second.tenancy == tenancy && HoldsTheSame(*was->second.job, *job)) {
      was->second.job = job;
      return;
    }
    Vacate(job->id);
  }
  Dequeue(job->id);
  if (tenancy.excludes_other_users) queues_.NoteExclusiveUser(tenancy.uid);
  Seeker::Displaced displaced;
  running_[job->id] = {job, tenancy, nodes_.Occupy(job->allocation, tenancy, displaced.from_nodes)};
  const Partition gone{.name = job->partition};
  pools_.Occupy(job->id,
                policy_.ClaimsOf(*job, partition != nullptr ? *partition : gone, Allocated(*job)),
                tenancy.end, reservation, displaced.from_pools);
  Displace(displaced);
}

void Planner::Vacate(JobId job) {
  const auto entry = running_.extract(job);
  if (!entry) return;
  nodes_.Vacate(entry.mapped().nodes, job);
  pools_.Vacate(job);
  LiftStops();
  NoteGain();
}

void Planner::Enqueue(const Shared<Job>& job, Scheduler::Terms terms, Shared<KeptJob> kept,
                      bool put_first) {
  Ticket* ticket = queues_.Find(job->id);
  // An array is put first for one start.
  const bool was_first = queues_.IsPutFirst(job->id);
  put_first = put_first || (was_first && ticket->job()->array.tasks == job->array.tasks);
  if (ticket != nullptr && put_first == was_first && queues_.IsLike(*ticket, *job, terms)) {
    ticket->opened = job;
    ticket->terms = terms;
  } else {
    Dequeue(job->id);
    ticket = &queues_.Add(job, terms, put_first);
  }
  ticket->kept = std::move(kept);
  if (Ticket* leader = job->het.leader == JobId::kNone ? ticket : queues_.Find(job->het.leader))
    UpdateStarts(*leader);
  if (ticket->kept && !Queues::IsInFront(*ticket)) ticket->opened = nullptr;
}

void Planner::UpdateStarts(Ticket& ticket) {
  const Job& job = *ticket.job();
  auto starts = static_cast<uint32_t>(
      std::clamp<uint64_t>(job.array.tasks.size(), 1, std::max(ticket.terms.most_starts, 1U)));
  if (queues_.IsPutFirst(job.id)) starts = 1;
  for (uint32_t offset = 1; offset < job.het.size; ++offset) {
    const Ticket* component = queues_.Find(ComponentId(job.het, offset));
    if (component == nullptr || component->seats.empty()) starts = 0;
  }
  DropPledges(ticket, starts);
  queues_.SetStarts(ticket, starts);
  if (job.het.leader == JobId::kNone) return;
  // What held the leader may have come from a component that has now changed.
  for (const Ticket::Seat& seat : ticket.seats) {
    const Need& need = seat.queue->need;
    seat.queue->line->hopeless_at = 0;
    queues_.SetBar(*seat.queue,
                   policy_.Bar(job, queues_.PartitionOf(need), need.shape->assessment.requested));
  }
}

void Planner::Dequeue(JobId job) {
  Ticket* ticket = queues_.Find(job);
  if (ticket == nullptr) return;
  const JobId leader = ticket->job()->het.leader;
  if (Ticket* first = leader == JobId::kNone ? ticket : queues_.Find(leader)) {
    queues_.SetStarts(*first, 0);
    DropPledges(*first, 0);
  }
  queues_.Remove(*ticket);
  LiftStops();
}

void Planner::PutFirst(JobId job) {
  if (const Ticket* ticket = queues_.Find(job))
    Enqueue(Shared<Job>(ticket->job()), ticket->terms, ticket->kept, true);
}

std::vector<Member> Planner::MembersOf(const Ticket& ticket, const Queue& queue) {
  std::vector<Member> members{{ticket.job(), &queue.need}};
  for (uint32_t offset = 1; offset < ticket.job()->het.size; ++offset) {
    const Ticket& component = *queues_.Find(ComponentId(ticket.job()->het, offset));
    std::vector<const Need*> needs;
    for (const Ticket::Seat& seat : component.seats) {
      if (seat.queue->need.obstacle == Reason::kNone && !seat.queue->barred)
        needs.push_back(&seat.queue->need);
    }
    if (needs.empty()) {
      // It can't start, and this one will say why.
      const auto usable =
          std::ranges::find(component.seats, Reason::kNone,
                            [](const Ticket::Seat& seat) { return seat.queue->need.obstacle; });
      needs.push_back(
          &(usable == component.seats.end() ? component.seats.front() : *usable).queue->need);
    }
    members.push_back({component.job(), needs.front(), {needs.begin() + 1, needs.end()}});
  }
  return members;
}

void Planner::Displace(const Seeker::Displaced& displaced) {
  for (const std::vector<Rank>* ranks : {&displaced.from_nodes, &displaced.from_pools}) {
    for (const Rank& rank : *ranks) {
      Pledge& pledge = pledges_.at(rank);
      Unbook(pledge);
      pledge.lost_pool = pledge.lost_pool || ranks == &displaced.from_pools;
      Rewind(rank);
    }
  }
}

Planner::Pledge& Planner::AddPledge(Queue& queue, bool for_pool_only) {
  const Rank rank = *queue.rank;
  Pledge& pledge = pledges_[rank] = {rank, queue.waiting.begin()->second, &queue, for_pool_only};
  if (!for_pool_only) pledged_[queue.line->partition].insert(rank);
  if (rank.size != 0) first_ripening_ = std::min(first_ripening_, queue.ripens);
  queues_.NotePromise(queue);
  return pledge;
}

void Planner::Book(Pledge& pledge, Proposal proposal) {
  Unbook(pledge);
  pledge.proposal = std::move(proposal);
  pledge.lost_pool = false;
  const Time start = pledge.proposal.start;
  first_pledge_ = std::min(first_pledge_, start);
  std::vector<NodeIndex> nodes;
  for (const Berth& berth : pledge.proposal.berths)
    nodes.insert(nodes.end(), berth.fit.nodes.begin(), berth.fit.nodes.end());
  Time shown = nodes_.ShownStart(nodes, start, {.rank = &pledge.rank});
  if (pledge.proposal.waits_for_pool && shown == start) shown -= pledge.queue->need.allowance;
  Seeker::Displaced displaced;
  for (const Berth& berth : pledge.proposal.berths) {
    seeker_.Book(berth, start, shown, &pledge.rank, displaced);
    Promise promise{berth.member.job->id, shown, berth.term.Booked(shown).limit_end,
                    queues_.PartitionOf(*berth.member.need).name};
    promise.nodes.reserve(berth.fit.shares.size());
    for (const NodeShare& share : berth.fit.shares) promise.nodes.push_back(share.node);
    if (!pledge.for_pool_only) pledge.shown.push_back(Share(std::move(promise)));
  }
  Displace(displaced);
  pledge.gains_seen = nodes_.gains().end();
}

void Planner::Unbook(Pledge& pledge) {
  if (pledge.proposal.berths.empty()) return;
  for (const Berth& berth : pledge.proposal.berths) seeker_.Unbook(berth, &pledge.rank);
  pledge.proposal.berths.clear();
  pledge.shown.clear();
  Rewind(pledge.rank.Next());
}

void Planner::Drop(Pledge& pledge) {
  const Rank rank = pledge.rank;
  Unbook(pledge);
  pledged_[pledge.queue->line->partition].erase(rank);
  queues_.NotePromiseDropped(*pledge.ticket, *pledge.queue, rank.turn);
  pledges_.erase(rank);
  // Without backfill it has also kept others from nodes that it did not hold.
  if (!config_->backfill.enabled) nodes_.GainAll();
  Rewind(rank.Next());
}

void Planner::DropPledges(const Ticket& ticket, uint32_t keep) {
  for (const Ticket::Seat& seat : ticket.seats) {
    while (seat.promised > keep) {
      const auto last = std::find_if(pledges_.rbegin(), pledges_.rend(), [&](const auto& entry) {
        return entry.second.ticket == &ticket && entry.second.queue == seat.queue;
      });
      Drop(last->second);
      credit_ = std::max(credit_, start_ == nullptr ? CreditPerEvent(table()) : 0);
    }
  }
}

bool Planner::RerankPledges() {
  bool changed = false;
  std::map<Rank, Pledge> reranked;
  for (std::set<Rank>& ranks : pledged_) ranks.clear();
  first_ripening_ = kNever;
  while (!pledges_.empty()) {
    auto entry = pledges_.extract(pledges_.begin());
    Pledge& pledge = entry.mapped();
    pledge.rank = queues_.RankOf(*pledge.ticket->job(), pledge.queue->need, pledge.rank.turn);
    changed = changed || pledge.rank != entry.key();
    entry.key() = pledge.rank;
    if (!pledge.for_pool_only) pledged_[pledge.queue->line->partition].insert(pledge.rank);
    if (pledge.rank.size != 0)
      first_ripening_ = std::min(first_ripening_, queues_.RipensAt(*pledge.ticket->job()));
    reranked.insert(std::move(entry));
    nodes_.Spend(8);
  }
  pledges_.swap(reranked);
  return changed;
}

}  // namespace drover
