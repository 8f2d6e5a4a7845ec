#include "scheduler/queues.h"

#include <algorithm>

#include "scheduler/deadline.h"

namespace drover {
namespace {

constexpr uint32_t kLanesPerPartition = 1U << 16;
constexpr size_t kMaxQueuesRerankedForUser = 256;

// A limit may keep a job from gaining priority by age, however old it is.
bool Accrues(const Job& job) { return job.accrue_time >= job.eligible_time; }

Ticket::Seat& SeatIn(Ticket& ticket, const Queue& queue) {
  return *std::ranges::find(ticket.seats, &queue, &Ticket::Seat::queue);
}

Shared<JobFacts> FactsOf(const Ticket& ticket) {
  if (ticket.seats.size() == 1) return ticket.seats.front().queue->of_sole_seat;
  JobFacts facts;
  facts.queues.reserve(ticket.seats.size());
  for (const Ticket::Seat& seat : ticket.seats) facts.queues.push_back(seat.queue->facts);
  return Share(std::move(facts));
}

}  // namespace

bool LeavesTimeLimitOpen(const Job& job) {
  return job.request->partitions.size() > 1 && !job.request->time_limit;
}

Rights RightsOf(const Queue& queue) {
  return {queue.need.shape->partition, queue.example->request->qos};
}

Queues::Queues(Shapes& shapes, const ClusterConfig& config, Policy& policy, const Time& clock)
    : shapes_(shapes),
      config_(config.scheduling),
      kill_wait_(config.node_settings.kill_wait),
      policy_(policy),
      clock_(clock) {}

Need Queues::NeedOf(const Job& job, uint32_t partition_place) {
  const Partition& partition = shapes_.partitions()[partition_place];
  const ResourceRequest& request = job.request->resources;
  const Bounds bounds = policy_.BoundsOf(job, partition);
  Need need{.shape = shapes_.Of(job.request, partition_place, bounds),
            .uid = job.owner.uid,
            .lane = partition_place * kLanesPerPartition,
            .limit = LeavesTimeLimitOpen(job) ? partition.default_time.value_or(partition.max_time)
                                              : job.time_limit,
            .allowance = kill_wait_ + std::min(partition.over_time_limit, kYear)};
  const Duration most = bounds.over_partition_time ? kUnlimited : partition.max_time;
  if (request.min_time)
    need.limit = std::min(need.limit, std::max(*request.min_time, std::min(most, bounds.max_time)));
  need.least_limit = std::min(need.limit, request.min_time.value_or(kUnlimited));
  if (IsSet(request.deadline)) {
    need.deadline = request.deadline;
    need.latest_start = request.deadline - LeastTimeToRun(job);
  }
  need.obstacle = need.shape->assessment.obstacle;
  if (need.obstacle == Reason::kNone && need.limit > most)
    need.obstacle = Reason::kPartitionTimeLimit;
  return need;
}

std::vector<Need> Queues::NeedsOf(const Job& job, bool insists_on_switches) {
  const ResourceRequest& request = job.request->resources;
  std::vector<Need> needs;
  for (const std::string& name : job.request->partitions) {
    const std::optional<uint32_t> partition = shapes_.FindPartition(name);
    const auto is_same = [&](const Need& need) { return need.shape->partition == partition; };
    if (!partition || std::ranges::any_of(needs, is_same)) continue;
    Need need = NeedOf(job, *partition);
    if (insists_on_switches) need.max_switches = request.max_switches;
    if (PartitionOf(need).state == PartitionState::kDown) need.obstacle = Reason::kPartitionDown;
    if (PartitionOf(need).state == PartitionState::kInactive)
      need.obstacle = Reason::kPartitionInactive;
    for (const std::string& reservation : request.reservations) {
      needs.push_back(need);
      needs.back().reservation = reservation;
      ++need.lane;
    }
    if (request.reservations.empty()) needs.push_back(std::move(need));
  }
  return needs;
}

Ticket::Age Queues::AgeOf(const Job& job) const {
  const PriorityConfig& priority = config_->priority;
  const JobId array = IsArray(job) ? job.array.id : job.id;
  Time since = job.eligible_time;
  if (priority.multifactor && priority.age_weight != 0) {
    since = std::max(priority.accrue_always ? job.submit_time : job.eligible_time, job.accrue_time);
  } else if (!config_->backfill.small_first) {
    // In a federation, ids tell the order only within one origin.
    return {job.federated ? job.submit_time : Time(), array, job.id};
  }
  return {IsSet(since) ? since : clock_, array, job.id};
}

Time Queues::RipensAt(const Job& job) const {
  return (IsSet(job.eligible_time) ? job.eligible_time : clock_) + *config_->backfill.small_first;
}

Rank Queues::RankOf(const Job& job, const Need& need, uint32_t turn) const {
  return RankOf(job, need, turn, policy_.StandingOf(job, PartitionOf(need)));
}

Rank Queues::RankOf(const Job& job, const Need& need, uint32_t turn,
                    const Standing& standing) const {
  const Partition& partition = PartitionOf(need);
  Rank rank{
      .precedence =
          need.reservation.empty() ? Rank::Precedence::kPlain : Rank::Precedence::kInReservation,
      .negated_tier = -static_cast<int32_t>(std::min<uint32_t>(partition.priority_tier, INT32_MAX)),
      .negated_priority = -int64_t{standing.priority},
      .nice = job.request->nice,
      .lane = need.lane,
      .turn = turn};
  std::tie(rank.since, rank.array, rank.job) = AgeOf(job);
  if (put_first_.contains(job.id)) rank.precedence = Rank::Precedence::kPutFirst;
  if (!config_->backfill.small_first) return rank;
  if (RipensAt(job) <= clock_) {
    // priority/basic counts down from the oldest job, so there age only takes away.
    rank.negated_priority = -int64_t{std::max(standing.priority, standing.without_age)};
    return rank;
  }

  Duration length = std::min(need.limit, kYear);
  if (const auto last = run_times_.find(need.uid); last != run_times_.end())
    length = std::min(length, (last->second[0] + last->second[1]) / 2);
  const auto seconds =
      static_cast<uint64_t>(std::chrono::ceil<std::chrono::seconds>(length).count());
  rank.negated_priority = -int64_t{standing.without_age};
  rank.size = 1 + seconds * need.shape->assessment.requested.cpus;
  return rank;
}

Ticket* Queues::Find(JobId job) { return tickets_.Find(job).get(); }

bool Queues::IsLike(const Ticket& ticket, const Job& job, const Scheduler::Terms& terms) const {
  const Job& was = *ticket.job();
  return HaveSameRequest(was, job) && was.time_limit == job.time_limit &&
         was.exempt == job.exempt && was.association == job.association &&
         Accrues(was) == Accrues(job) && ticket.age == AgeOf(job) &&
         ticket.terms.insists_on_switches == terms.insists_on_switches;
}

Queue& Queues::QueueOf(const Ticket& ticket, Need need) {
  const Job& job = *ticket.job();
  const JobRequest& request = *job.request;
  const bool alone = put_first_.contains(job.id) || job.het.leader != JobId::kNone ||
                     IsSet(request.resources.deadline) || job.exempt != Exemptions();
  const auto [entry, is_new] = queues_.try_emplace(
      {need.uid, need.shape->serial, need.limit, need.least_limit, need.max_switches, need.lane,
       request.nice, request.priority, job.association, Accrues(job), alone ? job.id : JobId::kNone,
       request.account, request.qos});
  Queue& queue = entry->second;
  if (!is_new) return queue;
  queue.serial = ++serial_;
  queue.key = &entry->first;
  queue.example = ticket.job();
  queue.need = std::move(need);
  const Partition& partition = PartitionOf(queue.need);
  const Tres& tres = queue.need.shape->assessment.requested;
  queue.need.claims = policy_.ClaimsOf(job, partition, tres);
  queue.facts = std::make_shared<QueueFacts>();
  queue.of_sole_seat = Share(JobFacts{{queue.facts}});
  queue.facts->obstacle = queue.need.obstacle;
  queue.facts->reservation = queue.need.reservation;
  for (const Claim& claim : queue.need.claims)
    queue.facts->claims.emplace_back(claim, policy_.PoolOf(claim.pool).reason);
  queue.facts->bar = policy_.Bar(job, partition, tres);
  queue.barred = queue.facts->bar != Reason::kNone;
  queue.may_hold_promise = policy_.StandingOf(job, partition).may_hold_promise;
  if (queue.need.shape->demand.excludes_other_users()) NoteExclusiveUser(job.owner.uid);
  JoinLine(queue, alone || !queue.may_hold_promise || exclusive_users_.contains(job.owner.uid));
  return queue;
}

void Queues::JoinLine(Queue& queue, bool apart) {
  const Need& need = queue.need;
  const Line::Key key(need.shape->serial, need.limit, need.least_limit, need.max_switches,
                      need.lane, apart ? queue.serial : 0);
  Line& line = lines_[key];
  if (line.queues++ == 0) {
    line.key = key;
    line.least = need.shape->demand.least();
    line.partition = need.shape->partition;
    line.of_nodes =
        queue.facts->of_nodes ? queue.facts->of_nodes : std::make_shared<std::atomic<Reason>>();
  }
  if (!queue.facts->of_nodes) queue.facts->of_nodes = line.of_nodes;
  queue.line = &line;
}

void Queues::LeaveLine(Queue& queue) {
  SetRank(queue, std::nullopt);
  if (--queue.line->queues == 0) lines_.erase(Line::Key(queue.line->key));
}

bool Queues::SetApart(Queue& queue) {
  if (std::get<5>(queue.line->key) != 0) return false;
  LeaveLine(queue);
  JoinLine(queue, true);
  Place(queue);
  return true;
}

void Queues::SetRank(Queue& queue, const std::optional<Rank>& rank) {
  if (rank == queue.rank) return;
  Line& line = *queue.line;
  const auto first = [&] {
    return line.heads.empty() ? std::nullopt : std::optional(line.heads.begin()->first);
  };
  const std::optional<Rank> before = first();
  if (queue.rank) line.heads.erase(*queue.rank);
  if (rank) line.heads.emplace(*rank, &queue);
  if (config_->preemption.kind != PreemptionConfig::Kind::kNone ||
      PartitionOf(queue.need).jobs_per_cpu > 1) {
    const auto peers = by_rights_.try_emplace(RightsOf(queue)).first;
    if (queue.rank) peers->second.erase(*queue.rank);
    if (rank) peers->second.emplace(*rank, &queue);
    if (peers->second.empty()) by_rights_.erase(peers);
  }
  queue.rank = rank;
  const std::optional<Rank> after = first();
  if (before == after) return;
  ++version_;
  if (before) {
    ranked_.erase(*before);
    fresh_.erase(*before);
  }
  if (!after) return;
  ranked_.emplace(*after, &line);
  fresh_.insert(*after);
  if (*after < line.tried) line.shortfall = {};
}

void Queues::Place(Queue& queue) {
  if (IsSet(queue.ripens)) ripening_.erase({std::exchange(queue.ripens, {}), queue.serial});
  if (queue.waiting.empty() || queue.barred || queue.need.obstacle != Reason::kNone)
    return SetRank(queue, std::nullopt);
  Ticket& head = *queue.waiting.begin()->second;
  const Standing standing = policy_.StandingOf(*head.job(), PartitionOf(queue.need));
  queue.may_hold_promise = standing.may_hold_promise;
  SetRank(queue, RankOf(*head.job(), queue.need, SeatIn(head, queue).next_turn, standing));
  if (queue.rank->size == 0) return;
  queue.ripens = RipensAt(*head.job());
  ripening_.emplace(std::pair(queue.ripens, queue.serial), &queue);
}

void Queues::Seat(Ticket& ticket, const Ticket::Seat& seat) {
  Queue& queue = *seat.queue;
  const bool in_front = queue.waiting.empty() || ticket.age <= queue.waiting.begin()->first;
  if (seat.promised < ticket.starts) {
    queue.waiting.try_emplace(queue.waiting.end(), ticket.age, &ticket);
  } else {
    queue.waiting.erase(ticket.age);
  }
  if (in_front) Place(queue);
}

bool Queues::IsInFront(const Ticket& ticket) {
  return std::ranges::any_of(ticket.seats, [&](const Ticket::Seat& seat) {
    const auto& waiting = seat.queue->waiting;
    return seat.promised != 0 || (!waiting.empty() && waiting.begin()->second == &ticket);
  });
}

Ticket& Queues::Add(const Shared<Job>& job, const Scheduler::Terms& terms, bool put_first) {
  auto made = std::make_shared<Ticket>(Ticket{job, nullptr, terms, AgeOf(*job)});
  Ticket& ticket = *made;
  tickets_.Put(job->id, std::move(made));
  ++size_;
  if (put_first) put_first_.insert(job->id);
  for (Need& need : NeedsOf(*job, terms.insists_on_switches)) {
    Queue& queue = QueueOf(ticket, std::move(need));
    ++queue.seats;
    ticket.seats.push_back({&queue});
  }
  facts_.Put(job->id, FactsOf(ticket));
  return ticket;
}

void Queues::Remove(Ticket& ticket) {
  SetStarts(ticket, 0);
  for (const Ticket::Seat& seat : ticket.seats) {
    if (--seat.queue->seats != 0) continue;
    LeaveLine(*seat.queue);
    queues_.erase(queues_.find(*seat.queue->key));
  }
  const JobId id = ticket.id();
  put_first_.erase(id);
  facts_.Erase(id);
  tickets_.Erase(id);
  --size_;
}

void Queues::SetStarts(Ticket& ticket, uint32_t starts) {
  if (std::exchange(ticket.starts, starts) == starts) return;
  for (const Ticket::Seat& seat : ticket.seats) Seat(ticket, seat);
}

void Queues::NotePromise(Queue& queue) {
  Ticket& ticket = *queue.waiting.begin()->second;
  Ticket::Seat& seat = SeatIn(ticket, queue);
  ++seat.promised;
  ++seat.next_turn;
  Seat(ticket, seat);
}

void Queues::NotePromiseDropped(Ticket& ticket, Queue& queue, uint32_t turn) {
  Ticket::Seat& seat = SeatIn(ticket, queue);
  --seat.promised;
  if (turn + 1 == seat.next_turn) seat.next_turn = turn;
  Seat(ticket, seat);
}

void Queues::SetBar(Queue& queue, Reason bar) {
  queue.facts->bar = bar;
  queue.barred = bar != Reason::kNone;
  Place(queue);
}

void Queues::NoteRunTime(uint32_t uid, Duration run_time) {
  if (!config_->backfill.small_first ||
      config_->backfill.estimate != BackfillConfig::Estimate::kHistory)
    return;
  std::array<Duration, 2>& last =
      run_times_.try_emplace(uid, std::array{run_time, run_time}).first->second;
  last = {last[1], run_time};
  Queue::Key first;
  std::get<0>(first) = uid;
  auto queue = queues_.lower_bound(first);
  for (size_t i = 0;
       i < kMaxQueuesRerankedForUser && queue != queues_.end() && queue->second.need.uid == uid;
       ++i, ++queue)
    Place(queue->second);
}

bool Queues::Rerank(size_t most) {
  auto entry = queues_.lower_bound(next_to_rerank_);
  for (; entry != queues_.end() && most > 0; ++entry, --most) {
    Queue& queue = entry->second;
    const Job& job = *queue.example;
    const Partition& partition = PartitionOf(queue.need);
    queue.need.claims.clear();
    for (const auto& [claim, reason] : queue.facts->claims) queue.need.claims.push_back(claim);
    SetBar(queue, policy_.Bar(job, partition, queue.need.shape->assessment.requested));
  }
  next_to_rerank_ = entry == queues_.end() ? Queue::Key() : entry->first;
  return entry == queues_.end();
}

void Queues::Ripen() { Place(*ripening_.begin()->second); }

}  // namespace drover
