// A pass goes down the promises and the lines together, in the order of rank. Each starts if it
// can; if not, a promise is mended or moved earlier, and a line's first job is given one if there
// are any left. What a job does can matter only to those below it.
#include <algorithm>

#include "scheduler/pass_work.h"
#include "scheduler/planner.h"

namespace drover {
namespace {

constexpr Duration kPause = std::chrono::seconds(1);
constexpr size_t kDeepLinesAtOnce = 8192;
constexpr Duration kDeepPause = std::chrono::milliseconds(50);
constexpr size_t kQueuesRerankedAtOnce = 64;
constexpr size_t kMaxPassesSpentReranking = 512;
// Ranking more lines than this takes seconds, so each of them adds to a pause that follows.
constexpr size_t kLinesRerankedFreely = 32'768;
constexpr std::chrono::microseconds kRerankPausePerLine(300);
// As in Slurm, smaller claims on a pool may pass a larger one; but not for ever.
constexpr Duration kPoolPatience = std::chrono::minutes(10);

// The reservations that recur so often that a job with this limit never fits in between. The plan
// has only their next occurrences, and would promise it the time after those.
std::vector<const Reserved*> RecurringWithin(const std::vector<Reserved>& reserved, Duration limit,
                                             Time now) {
  struct Series {
    const Reserved* last = nullptr;
    Duration longest_gap{};
    size_t count = 0;
  };
  std::map<std::string_view, Series> by_name;
  for (const Reserved& one : reserved) {
    Series& series = by_name[one.name];
    const Time free_from = series.last == nullptr ? now : series.last->end;
    series = {&one, std::max(series.longest_gap, one.start - free_from), series.count + 1};
  }
  std::vector<const Reserved*> found;
  for (const auto& [name, series] : by_name) {
    if (series.count > 1 && series.longest_gap < limit) found.push_back(series.last);
  }
  return found;
}

}  // namespace

const std::pair<const Rank, Line*>* Planner::Cursor::Peek(const Queues& queues) {
  if (version_ != queues.version()) line_ = queues.lines().lower_bound(*rank_);
  version_ = queues.version();
  while (line_ != queues.lines().end() && line_->first < *rank_) ++line_;
  return line_ == queues.lines().end() ? nullptr : &*line_;
}

std::optional<Time> Planner::NextDue() const {
  if (queues_.size() == 0) return std::nullopt;
  const Time due =
      std::min({next_boundary_, first_ripening_, queues_.next_ripening(), credit_due_,
                std::max(first_pledge_, last_pass_ + kPause), deep_.rank() ? deep_resumes_ : kNever,
                reranks_left_ > 0 ? rerank_resumes_ : kNever});
  return due < now() + kUnlimited / 2 ? std::optional(due) : std::nullopt;
}

bool Planner::has_work() const {
  return front_.rank() || !queues_.fresh().empty() || IsReranking() ||
         (deep_.rank() && deep_left_ > 0) || NextDue().value_or(kNever) <= now();
}

void Planner::RunPass(const Scheduler::Start& start, PassCounters& counters) {
  counters = {.passes = counters.passes + 1};
  start_ = &start;
  counters_ = &counters;
  const uint64_t most = nodes_.work() + kWorkPerPass;
  KeepTime();
  for (; queues_.next_ripening() <= now() && nodes_.work() < most; nodes_.Spend(20))
    queues_.Ripen();
  if (IsReranking()) RerankSome();
  // Nothing is decided on a mixture of old and new ranks, unless there are very many.
  if (!IsReranking() || ++rerank_slices_ > kMaxPassesSpentReranking) {
    bool more = Step();
    while (more && nodes_.work() < most) more = Step();
    if (!more && !IsReranking()) rerank_slices_ = 0;
  }
  if (!front_.rank() || first_pledge_ <= now()) {
    first_pledge_ = kNever;
    for (const auto& [rank, pledge] : pledges_)
      first_pledge_ = std::min(first_pledge_, pledge.proposal.start);
  }
  last_pass_ = now();
  counters.queue_length = queues_.size();
  counters.promises = pledges_.size();
  start_ = nullptr;
}

void Planner::KeepTime() {
  if (next_boundary_ <= now()) {
    next_boundary_ = kNever;
    for (const Reserved& one : reserved_) {
      if (one.end > now())
        next_boundary_ = std::min(next_boundary_, one.start > now() ? one.start : one.end);
    }
    ++epoch_;
    nodes_.GainAll();
    NoteGain();
  }
  if (first_ripening_ <= now() && RerankPledges()) {
    nodes_.GainAll();
    NoteGain();
  }
  if (credit_due_ <= now()) {
    credit_due_ = kNever;
    credit_ = kCreditPerPause;
    Rewind({});
  }
  if (first_pledge_ <= now() && last_pass_ < now()) Rewind({});
  if (deep_resumes_ <= now()) {
    deep_left_ = kDeepLinesAtOnce;
    deep_resumes_ = now() + kDeepPause;
  }
}

void Planner::RerankSome() {
  const uint64_t version = queues_.version();
  const bool finished = queues_.Rerank(kQueuesRerankedAtOnce);
  rerank_changed_ = rerank_changed_ || queues_.version() != version;
  if (!finished) return nodes_.Spend(kWorkPerPass / 2);
  --reranks_left_;
  if (const size_t lines = queues_.lines().size(); lines > kLinesRerankedFreely)
    rerank_resumes_ = now() + std::chrono::ceil<Duration>(kRerankPausePerLine * lines);
  for (const auto& [rank, pledge] : pledges_) {
    if (!pledge.for_pool_only) BarIfLimited(*pledge.queue, pledge.proposal);
  }
  const bool pledges_changed = RerankPledges();
  if (std::exchange(rerank_changed_, false) || pledges_changed) nodes_.GainAll();
  // As time passes, more jobs would reach into a reservation.
  if (!reserved_.empty()) ++epoch_;
  NoteGain();
}

bool Planner::Step() {
  const std::pair<const Rank, Line*>* line = nullptr;
  Pledge* pledge = nullptr;
  if (front_.rank()) {
    if (front_left_ > 0) line = front_.Peek(queues_);
    if (!pledges_.empty() && *front_.rank() <= pledges_.rbegin()->first)
      pledge = &pledges_.lower_bound(*front_.rank())->second;
    if (line == nullptr && pledge == nullptr) front_.Set(std::nullopt);
  }
  std::set<Rank>& fresh = queues_.fresh();
  const bool is_fresh = !fresh.empty() && (line == nullptr || *fresh.begin() <= line->first);
  const Rank* line_rank = line == nullptr ? nullptr : &line->first;
  if (is_fresh) line_rank = &*fresh.begin();
  if (pledge != nullptr && (line_rank == nullptr || pledge->rank < *line_rank)) {
    front_.Pass(pledge->rank);
    Examine(*pledge);
    return true;
  }
  if (line_rank == nullptr) return StepDeep();
  const Rank rank = *line_rank;
  if (line != nullptr && line->first == rank) {
    front_.Pass(rank);
    if (--front_left_ == 0 && deep_.rank()) deep_again_ = rank;
    if (front_left_ == 0 && !deep_.rank()) deep_.Set(rank);
  } else {
    line = &*queues_.lines().find(rank);
  }
  if (is_fresh) fresh.erase(fresh.begin());
  Examine(rank, *line->second);
  return true;
}

bool Planner::StepDeep() {
  if (!deep_.rank() || deep_left_ == 0) return false;
  --deep_left_;
  if (const auto* line = deep_.Peek(queues_)) {
    deep_.Pass(line->first);
    nodes_.Spend(3);
    Examine(line->first, *line->second);
  } else {
    deep_.Set(std::exchange(deep_again_, std::nullopt));
  }
  return true;
}

Reason Planner::Obstacle(const Need& need, bool& stuck) const {
  const Shape& shape = *need.shape;
  const auto fits = [&](const NodeSet& within, uint32_t max_switches) {
    nodes_.Spend(100 + 4 * uint64_t{shape.assessment.requested.nodes});
    return PlaceOnIdle(table(), shape.demand, *shape.choices, Occupancy::kAsIfIdle, &within,
                       max_switches)
        .has_value();
  };
  // Its assessment was made with all of its nodes.
  const bool as_assessed = shape.assessment.obstacle == Reason::kNone && !table().has_faults &&
                           std::ranges::all_of(*shape.choices, [&](const Candidates& candidates) {
                             return nodes_.in_service().Includes(candidates.set);
                           });
  stuck = true;
  if (!as_assessed && !fits(nodes_.in_service(), 0)) return Reason::kReqNodeNotAvail;
  // Holding nodes would not bring it the switches, so it only waits out its time.
  if (need.max_switches != 0 && !fits(nodes_.in_service(), need.max_switches))
    return Reason::kResources;
  stuck = false;
  if (reserved_.empty()) return Reason::kNone;
  const auto own = std::ranges::find_if(reserved_, [&](const Reserved& one) {
    return one.name == need.reservation && one.end > now();
  });
  const NodeQuery query = seeker_.QueryOf(need, own == reserved_.end() ? nullptr : &*own, {});
  NodeSet open = nodes_.in_service();
  if (query.within != nullptr) open &= *query.within;
  if (need.reservation.empty() && need.deadline == kNever) {
    for (const Reserved* one : RecurringWithin(reserved_, need.least_limit, now()))
      open -= nodes_.NodesOf(*one);
  }
  if (!fits(open, 0)) {
    stuck = true;
    const bool too_small = query.within != nullptr && !fits(*query.within, 0);
    return too_small ? Reason::kReservation : Reason::kReqNodeNotAvail;
  }
  const Window window = query.term.From(now());
  for (const Reserved& one : reserved_) {
    if (one.start < window.limit_end && one.end > now() && query.sight.YieldsTo(one))
      open -= nodes_.NodesOf(one);
  }
  return fits(open, 0) ? Reason::kNone : Reason::kReqNodeNotAvail;
}

bool Planner::IsStuck(const Queue& queue) {
  Line& line = *queue.line;
  if (std::exchange(line.judged_at, epoch_) != epoch_)
    *line.of_nodes = Obstacle(queue.need, line.stuck);
  return line.stuck;
}

bool Planner::MayFit(Shortfall& shortfall, const Demand::Least& least, const Line& line,
                     const Pledge* pledge) {
  const GainLog& log = nodes_.present_gains();
  if (nodes_.FreeNow(least).empty()) {
    shortfall = {log.end(), std::max(shortfall.nodes, 1U)};
    return false;
  }
  const auto gained = log.Since(std::exchange(shortfall.seen, log.end()));
  if (!gained) shortfall.nodes = 0;
  if (shortfall.nodes == 0) return true;
  nodes_.Spend(gained->size() / 16);
  for (const NodeIndex node : *gained) {
    const NodeTable::Summary& free = table().summaries[node];
    if (free.free_gpus < least.gpus || free.free_cpus < least.cpus || (least.idle && !free.idle))
      continue;
    const auto [rank, queue] =
        pledge != nullptr ? std::pair(&pledge->rank, pledge->queue)
                          : std::pair(&line.heads.begin()->first, line.heads.begin()->second);
    const NodeQuery query = seeker_.QueryOf(queue->need, seeker_.InForce(queue->need.reservation),
                                            {.rank = rank, .own = rank->job});
    if (nodes_.RoomOver(node, query.term, now(), query.sight).Has(least) && --shortfall.nodes == 0)
      return true;
  }
  return false;
}

std::optional<NodeSet> Planner::OpenTo(const Sight& sight) const {
  if (config_->backfill.enabled) return std::nullopt;
  NodeSet open = nodes_.in_service();
  for (const auto& [rank, pledge] : pledges_) {
    if (!sight.Sees(&rank, rank.job) || pledge.for_pool_only) continue;
    // One that waits for a reservation to begin or to end stands in nobody's way.
    if (!pledge.queue->need.reservation.empty() || *pledge.queue->line->of_nodes != Reason::kNone)
      continue;
    for (const Berth& berth : pledge.proposal.berths) open -= *berth.member.need->shape->nodes;
  }
  return open;
}

bool Planner::IsBehindAnother(const Rank& rank, const Shape& shape) const {
  for (const auto& [other, pledge] : pledges_) {
    if (other >= rank) break;
    if (other.job != rank.job && !pledge.for_pool_only &&
        pledge.queue->need.shape->nodes->Meets(*shape.nodes))
      return true;
  }
  return false;
}

bool Planner::TryStart(Ticket& ticket, Queue& queue, Rank rank, Shortfall& shortfall) {
  ++counters_->tried;
  nodes_.Spend(kSearchWork);
  Sight sight{.rank = &rank, .own = rank.job};
  const std::optional<NodeSet> open = OpenTo(sight);
  std::optional<Proposal> proposal =
      seeker_.StartNow(MembersOf(ticket, queue), sight, open ? &*open : nullptr, shortfall.nodes);
  shortfall.seen = nodes_.present_gains().end();
  if (!proposal) return false;
  shortfall.nodes = 0;
  if (const Reason bar = Judge(*proposal, rank); bar != Reason::kNone) {
    queues_.SetBar(queue, bar);
    DropPledges(ticket, 0);
    return true;
  }
  std::vector<Placement> placements;
  const bool backfilled = IsBehindAnother(rank, *queue.need.shape);
  for (Berth& berth : proposal->berths) {
    // Whole cores or nodes may come to more than it asked for.
    std::vector<Claim> claims = ClaimsOf(berth);
    sight.reservation = berth.reservation;
    if (!pools_.Earliest(claims, berth.term, sight, now(), now())) {
      if (const Claim* claim = pools_.Short(claims, sight))
        queue.facts->bar = policy_.PoolOf(claim->pool).reason;
      if (berth.member.need == &queue.need) queue.need.claims = std::move(claims);
      return queues_.SetApart(queue);
    }
    nodes_.Spend(kStartWork + kStartWorkPerNode * berth.fit.nodes.size());
    placements.push_back(PlacementOf(std::move(berth)));
    placements.back().backfilled = backfilled;
  }
  queue.facts->bar = Reason::kNone;
  if (const auto own = pledges_.find(rank); own != pledges_.end()) Drop(own->second);
  (*start_)(std::move(placements));
  // An array's next task may have the same rank.
  if (queues_.lines().contains(rank)) queues_.fresh().insert(rank);
  return true;
}

void Planner::Examine(Rank rank, Line& line) {
  ++counters_->depth;
  nodes_.Spend(2);
  const bool may_fit = MayFit(line.shortfall, line.least, line, nullptr);
  const bool wants_pledge = line.hopeless_at != epoch_ && HasPledgeFor(line.partition, rank);
  if (!may_fit && !wants_pledge && line.judged_at == epoch_) return;
  Queue& queue = *line.heads.begin()->second;
  if (IsStuck(queue)) return;
  const Sight sight{.rank = &rank, .reservation = seeker_.InForce(queue.need.reservation)};
  const Claim* claim = pools_.Short(queue.need.claims, sight);
  const bool crowded = claim != nullptr || pools_.IsCrowded(queue.need.claims, sight);
  nodes_.Spend(2 + 2 * queue.need.claims.size());
  if (crowded && queues_.SetApart(queue)) return;
  if (claim != nullptr) return PledgePool(queue, *claim);
  if (may_fit) {
    line.tried = rank;
    if (TryStart(*queue.waiting.begin()->second, queue, rank, line.shortfall)) return;
  }
  counters_->backfilled = config_->backfill.enabled;
  if (wants_pledge && !crowded && queue.may_hold_promise) MakePledge(queue);
}

void Planner::Examine(Pledge& pledge) {
  ++counters_->depth;
  nodes_.Spend(3);
  Queue& queue = *pledge.queue;
  const Line& line = *queue.line;
  // One for a pool is cheap to make anew, which its line does next.
  if (pledge.for_pool_only || queue.barred || IsStuck(queue) ||
      (pledge.rank.size != 0 && !HasPledgeFor(line.partition, pledge.rank)))
    return Drop(pledge);
  const bool is_due = pledge.proposal.start <= now();
  if ((MayFit(pledge.shortfall, line.least, line, &pledge) || is_due) &&
      TryStart(*pledge.ticket, queue, pledge.rank, pledge.shortfall))
    return;
  counters_->backfilled = config_->backfill.enabled;
  if (is_due || pledge.proposal.berths.empty()) return Replan(pledge);
  if (pledge.gains_seen == nodes_.gains().end()) return;
  // To move a job of several nodes takes a look at them all.
  const bool is_wide = queue.need.shape->demand.max_nodes() > 1;
  if (credit_ <= static_cast<int64_t>(is_wide ? table().size() / kNodesScannedPerUnit : 0)) {
    credit_due_ = std::min(credit_due_, now() + kPause);
    return;
  }
  const uint64_t before = nodes_.work();
  Improve(pledge);
  credit_ -= static_cast<int64_t>(nodes_.work() - before);
}

}  // namespace drover
