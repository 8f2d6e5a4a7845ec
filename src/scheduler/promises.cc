// Which jobs are promised a start, and how a promise is made, mended and moved earlier.
#include <algorithm>

#include "scheduler/pass_work.h"
#include "scheduler/planner.h"

namespace drover {
namespace {

// Jobs of reservations rank above the rest even while they wait for next week, so they get only
// half of a partition's promises. Returns the last of them, if they have that many.
const Rank* LastInReservations(const std::set<Rank>& ranks, size_t promises) {
  size_t left = (promises + 1) / 2;
  for (const Rank& rank : ranks) {
    if (rank.precedence > Rank::Precedence::kInReservation) break;
    if (rank.precedence == Rank::Precedence::kInReservation && --left == 0) return &rank;
  }
  return nullptr;
}

}  // namespace

bool Planner::HasPledgeFor(uint32_t partition, const Rank& rank) const {
  const std::set<Rank>& ranks = pledged_[partition];
  if (ranks.empty()) return true;
  // Any smaller job may yet pass one that is ranked by its size, so only the first is promised.
  if (rank.size != 0) return rank <= *ranks.begin();
  if (rank.precedence == Rank::Precedence::kInReservation) {
    if (const Rank* last = LastInReservations(ranks, config_->backfill.promises))
      return rank <= *last;
  }
  return ranks.size() < config_->backfill.promises || rank <= *ranks.rbegin();
}

Time Planner::PlanFrom(const Rank& rank, uint32_t partition) const {
  if (config_->backfill.enabled) return now() + kInstant;
  const std::set<Rank>& ranks = pledged_[partition];
  const auto place = ranks.lower_bound(rank);
  if (place == ranks.begin() || std::prev(place)->precedence == Rank::Precedence::kInReservation)
    return now() + kInstant;
  return std::max(now() + kInstant, pledges_.at(*std::prev(place)).proposal.start);
}

bool Planner::BarIfLimited(Queue& queue, const Proposal& proposal) {
  const Reason bar = policy_.BarPromise(PartsOf(proposal));
  if (bar != Reason::kNone) queues_.SetBar(queue, bar);
  return bar != Reason::kNone;
}

void Planner::MakePledge(Queue& queue) {
  const Rank rank = *queue.rank;
  Line& line = *queue.line;
  const std::vector<Member> members = MembersOf(*queue.waiting.begin()->second, queue);
  for (const Member& member : members) {
    if (const Reason bar = BarOf(member); bar != Reason::kNone) return queues_.SetBar(queue, bar);
  }
  nodes_.Spend(kSearchWork);
  std::optional<Proposal> proposal =
      seeker_.Earliest(members, {.rank = &rank}, nullptr, PlanFrom(rank, line.partition), kNever);
  if (!proposal) {
    if (members.size() > 1 && !FitWhenIdle(members))
      return queues_.SetBar(queue, Reason::kBadConstraints);
    if (queue.need.claims.empty() || !queues_.SetApart(queue)) line.hopeless_at = epoch_;
    return;
  }
  if (BarIfLimited(queue, *proposal)) return;
  Pledge& pledge = AddPledge(queue, false);
  pledge.shortfall = line.shortfall;
  Book(pledge, *std::move(proposal));
  const std::set<Rank>& ranks = pledged_[line.partition];
  if (const Rank* kept = LastInReservations(ranks, config_->backfill.promises)) {
    const auto extra = ranks.upper_bound(*kept);
    if (extra != ranks.end() && extra->precedence == Rank::Precedence::kInReservation)
      Drop(pledges_.at(*extra));
  }
  const Rank last = *ranks.rbegin();
  if (last != rank && (ranks.size() > config_->backfill.promises || last.size != 0))
    Drop(pledges_.at(last));
}

void Planner::PledgePool(Queue& queue, const Claim& claim) {
  const Ticket& ticket = *queue.waiting.begin()->second;
  const Sight sight{.rank = &*queue.rank, .reservation = seeker_.InForce(queue.need.reservation)};
  if (claim.amount <= 1 || now() < ticket.job()->eligible_time + kPoolPatience ||
      !queue.may_hold_promise || pools_.IsPromised(claim.pool, sight))
    return;
  const Term term{queue.need.least_limit, queue.need.allowance};
  const std::optional<Time> start =
      pools_.Earliest(std::vector{claim}, term, sight, now(), now() + kUnlimited / 2);
  if (!start) return;
  Proposal proposal{*start, {{{ticket.job(), &queue.need}, sight.reservation, term, {}, {claim}}}};
  Book(AddPledge(queue, true), std::move(proposal));
}

void Planner::Replan(Pledge& pledge) {
  // It now waits for a limit or a licence, and so must not keep nodes from others.
  if (pledge.lost_pool) return Drop(pledge);
  nodes_.Spend(kSearchWork);
  std::optional<Proposal> proposal =
      seeker_.Earliest(MembersOf(*pledge.ticket, *pledge.queue), {.rank = &pledge.rank}, nullptr,
                       PlanFrom(pledge.rank, pledge.queue->line->partition), kNever);
  if (!proposal) return Drop(pledge);
  Book(pledge, *std::move(proposal));
}

void Planner::Improve(Pledge& pledge) {
  const Proposal& old = pledge.proposal;
  const Need& need = pledge.queue->need;
  const Sight sight{.rank = &pledge.rank};
  const Time from = PlanFrom(pledge.rank, need.shape->partition);
  // Other nodes at the same time are better if that frees some for backfill.
  const std::vector<NodeIndex>& held = old.berths.front().fit.nodes;
  const bool is_wide = need.shape->demand.max_nodes() > 1;
  const bool may_swap = is_wide && std::ranges::any_of(held, [&](NodeIndex node) {
                          return nodes_.FreeNow({.idle = true}).Has(node);
                        });
  const Time until = may_swap ? old.start : old.start - kInstant;

  const auto gained = nodes_.gains().Since(std::exchange(pledge.gains_seen, nodes_.gains().end()));
  std::optional<NodeSet> within;
  if (gained && old.berths.size() == 1 && !old.waits_for_pool && need.reservation.empty()) {
    const NodeQuery query = seeker_.QueryOf(need, nullptr, sight);
    nodes_.Spend(gained->size() / 4);
    for (const NodeIndex node : *gained) {
      if (!MayOpen(nodes_, query, node, from, until)) continue;
      if (!within) within.emplace(table().size());
      within->Set(node, true);
      if (is_wide) break;
    }
    if (!within) return;
  }
  nodes_.Spend(kSearchWork);
  std::optional<Proposal> proposal =
      seeker_.Earliest(MembersOf(*pledge.ticket, *pledge.queue), sight,
                       within && !is_wide ? &*within : nullptr, from, until);
  if (proposal && (proposal->start < old.start ||
                   (!proposal->contested && proposal->berths.front().fit.nodes != held)))
    Book(pledge, *std::move(proposal));
}

}  // namespace drover
