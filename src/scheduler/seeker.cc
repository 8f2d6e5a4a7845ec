#include "scheduler/seeker.h"

#include <algorithm>

#include "scheduler/deal.h"
#include "scheduler/together.h"

namespace drover {
namespace {

using std::chrono::minutes;

// Components can put each other off for a long time before they agree.
constexpr int kMaxRoundsToAgree = 64;

// `both` is only storage.
void Confine(NodeQuery& query, const NodeSet* within, NodeSet& both) {
  if (within == nullptr) return;
  if (query.within != nullptr) {
    both = *within;
    both &= *query.within;
    within = &both;
  }
  query.within = within;
}

std::optional<Proposal> InOrderOfIds(std::optional<Proposal> proposal) {
  if (proposal)
    std::ranges::sort(proposal->berths, {}, [](const Berth& one) { return one.member.job->id; });
  return proposal;
}

}  // namespace

const Reserved* Seeker::InForce(const std::string& name) const {
  for (const Reserved& one : reserved_) {
    if (one.name == name && nodes_.now() < one.end && (one.flexible || one.start <= nodes_.now()))
      return &one;
  }
  return nullptr;
}

Time Seeker::CutoffOf(const Reserved* reservation) const {
  return reservation == nullptr || reservation->flexible ? kNever : reservation->end + overrun_;
}

NodeQuery Seeker::QueryOf(const Need& need, const Reserved* reservation, Sight sight) const {
  sight.uid = need.uid;
  sight.excludes_other_users = need.shape->demand.excludes_other_users();
  sight.reservation = reservation;
  const bool confined = reservation != nullptr && !reservation->flexible && !reservation->any_nodes;
  return {*need.shape,
          sight,
          {need.least_limit, need.allowance, std::min(need.deadline, CutoffOf(reservation))},
          need.max_switches,
          confined ? &nodes_.NodesOf(*reservation) : nullptr};
}

void Seeker::Stretch(Berth& berth, const Sight& sight, Duration most) const {
  const Time now = nodes_.now();
  const Duration least = berth.term.limit;
  const auto spare =
      static_cast<uint64_t>((std::min(most, std::max(least, kYear)) - least) / minutes(1));
  const uint64_t more = Largest(0, spare, [&](uint64_t count) {
    Term term = berth.term;
    term.limit += minutes(count);
    for (size_t i = 0; i < berth.fit.nodes.size(); ++i) {
      if (!nodes_.Holds(berth.fit.nodes[i], berth.fit.shares[i], term, now, sight)) return false;
    }
    return pools_.Earliest(berth.claims, term, sight, now, now).has_value();
  });
  berth.term.limit += minutes(more);
}

std::optional<Berth> Seeker::StartOne(const Member& member, const Sight& sight,
                                      const NodeSet* within, uint32_t& lacking) const {
  const Need& need = *member.need;
  const Time now = nodes_.now();
  lacking = 0;
  const Reserved* reservation = need.reservation.empty() ? nullptr : InForce(need.reservation);
  if (now > need.latest_start || (reservation == nullptr && !need.reservation.empty()))
    return std::nullopt;
  NodeQuery query = QueryOf(need, reservation, sight);
  NodeSet both;
  Confine(query, within, both);
  const auto start_with = [&](Duration limit) -> std::optional<Berth> {
    query.term.limit = limit;
    lacking = 0;
    if (!pools_.Earliest(need.claims, query.term, query.sight, now, now)) return std::nullopt;
    std::optional<Fit> fit = FitNow(nodes_, query, lacking);
    if (!fit) return std::nullopt;
    return Berth{member, reservation, query.term, *std::move(fit), need.claims};
  };
  Duration most = need.limit;
  if (need.deadline != kNever && now + most > need.deadline)
    most = std::max<Duration>(std::chrono::floor<minutes>(need.deadline - now),
                              need.deadline - need.latest_start);
  std::optional<Berth> berth = start_with(most);
  if (berth || need.least_limit >= most) return berth;
  berth = start_with(need.least_limit);
  if (berth) Stretch(*berth, query.sight, most);
  return berth;
}

std::optional<Proposal> Seeker::StartNow(std::span<const Member> members, const Sight& sight,
                                         const NodeSet* within, uint32_t& lacking) {
  if (members.size() == 1) return StartInTurn(members, sight, within, true, lacking);
  for (const std::vector<Member>& lineup : LineupsOf(members)) {
    if (auto proposal = StartTogether(lineup, sight, within, lacking)) return proposal;
  }
  return std::nullopt;
}

std::optional<Proposal> Seeker::StartTogether(std::span<const Member> members, const Sight& sight,
                                              const NodeSet* within, uint32_t& lacking) {
  // Components keep apart if they can, as in Slurm.
  if (auto proposal = StartInTurn(members, sight, within, true, lacking)) return proposal;
  for (const std::vector<Member>& order : PackingOrders(members)) {
    if (auto proposal = StartInTurn(order, sight, within, false, lacking))
      return InOrderOfIds(std::move(proposal));
  }
  return std::nullopt;
}

std::optional<Proposal> Seeker::StartInTurn(std::span<const Member> members, const Sight& sight,
                                            const NodeSet* within, bool keep_apart,
                                            uint32_t& lacking) {
  Proposal proposal{nodes_.now()};
  for (const Member& member : members) {
    std::optional<Berth> berth;
    if (!proposal.berths.empty()) Pencil(proposal.berths.back(), proposal.start);
    if (!proposal.berths.empty() && keep_apart) {
      NodeSet apart = within != nullptr ? *within : nodes_.in_service();
      for (const Berth& other : proposal.berths)
        apart -= NodeSet(nodes_.table().size(), other.fit.nodes);
      berth = StartOne(member, sight, &apart, lacking);
    }
    if (!berth) berth = StartOne(member, sight, within, lacking);
    if (!berth) break;
    proposal.berths.push_back(*std::move(berth));
  }
  if (members.size() > 1) {
    lacking = 0;
    for (const Berth& berth : proposal.berths) Unbook(berth, nullptr);
  }
  if (proposal.berths.size() < members.size()) return std::nullopt;
  return proposal;
}

std::optional<Proposal> Seeker::EarliestIn(const Member& member, const Reserved* reservation,
                                           const Sight& sight, const NodeSet* within, Time from,
                                           Time until) const {
  const Need& need = *member.need;
  NodeQuery query = QueryOf(need, reservation, sight);
  NodeSet both;
  Confine(query, within, both);
  Proposal proposal;
  std::optional<TimedFit> fit;
  while (from <= until) {
    const std::optional<Time> start =
        pools_.Earliest(need.claims, query.term, query.sight, from, until);
    if (!start) break;
    if (fit && *start == from) {
      proposal.start = from;
      proposal.contested = fit->contested;
      proposal.berths.push_back(
          {member, reservation, query.term, std::move(fit->fit), need.claims});
      return proposal;
    }
    proposal.waits_for_pool = proposal.waits_for_pool || *start > from;
    fit = EarliestFit(nodes_, query, *start, until);
    if (!fit) break;
    from = fit->start;
  }
  return std::nullopt;
}

std::optional<Proposal> Seeker::EarliestOne(const Member& member, const Sight& sight,
                                            const NodeSet* within, Time from, Time until) const {
  const Need& need = *member.need;
  // Beyond this lies only the end of what has no end.
  until = std::min({until, need.latest_start, nodes_.now() + kUnlimited / 2});
  if (need.reservation.empty()) return EarliestIn(member, nullptr, sight, within, from, until);
  for (const Reserved& one : reserved_) {
    if (one.name != need.reservation) continue;
    std::optional<Proposal> proposal =
        one.flexible ? EarliestIn(member, &one, sight, within, from, until)
                     : EarliestIn(member, &one, sight, within, std::max(from, one.start),
                                  std::min(until, one.end - kInstant));
    if (proposal) return proposal;
  }
  return std::nullopt;
}

std::optional<Proposal> Seeker::Earliest(std::span<const Member> members, const Sight& sight,
                                         const NodeSet* within, Time from, Time until) {
  if (members.size() == 1) return EarliestOne(members.front(), sight, within, from, until);
  std::optional<Proposal> best;
  for (const std::vector<Member>& lineup : LineupsOf(members)) {
    if (auto sooner = EarliestTogether(lineup, sight, within, from, until)) {
      until = sooner->start - kInstant;
      best = std::move(sooner);
    }
    if (until < from) break;
  }
  return best;
}

std::optional<Proposal> Seeker::EarliestTogether(std::span<const Member> members,
                                                 const Sight& sight, const NodeSet* within,
                                                 Time from, Time until) {
  for (const std::vector<Member>& order : PackingOrders(members)) {
    if (auto all = EarliestInTurn(order, sight, within, from, until))
      return InOrderOfIds(std::move(all));
  }
  return EarliestInTurn(members, sight, within, from, until);
}

std::optional<Proposal> Seeker::EarliestInTurn(std::span<const Member> members, const Sight& sight,
                                               const NodeSet* within, Time from, Time until) {
  for (int round = 0; round < kMaxRoundsToAgree; ++round) {
    std::optional<Proposal> all = EarliestOne(members.front(), sight, within, from, until);
    if (!all) return all;
    std::optional<Proposal> next;
    for (const Member& member : members.subspan(1)) {
      Pencil(all->berths.back(), all->start);
      next = EarliestOne(member, sight, within, all->start, all->start);
      if (!next) break;
      all->contested = all->contested || next->contested;
      all->berths.push_back(std::move(next->berths.front()));
    }
    const size_t placed = all->berths.size();
    if (placed < members.size())
      next = EarliestOne(members[placed], sight, within, all->start, until);
    for (const Berth& berth : all->berths) Unbook(berth, nullptr);
    if (placed == members.size()) return all;
    if (!next) break;
    // It may have been put off only by those before it, which now move too.
    const std::optional<Proposal> alone =
        EarliestOne(members[placed], sight, within, all->start + kInstant, until);
    const Time change = nodes_.NextEnd(all->start, sight);
    from = std::max(alone ? alone->start : next->start, std::min(change, next->start));
  }
  return std::nullopt;
}

void Seeker::Pencil(const Berth& berth, Time start) {
  Displaced none;
  Book(berth, start, start, nullptr, none);
}

void Seeker::Book(const Berth& berth, Time start, Time shown_start, const Rank* rank,
                  Displaced& displaced) {
  const Demand& demand = berth.member.need->shape->demand;
  // All components count as their leader.
  const NodePlan::Booking booking{.rank = rank,
                                  .job = rank == nullptr ? JobId::kNone : rank->job,
                                  .uid = berth.member.need->uid,
                                  .excludes_other_users = demand.excludes_other_users(),
                                  .whole_nodes = demand.least().idle,
                                  .window = berth.term.Booked(start),
                                  .shown_end = berth.term.Booked(shown_start).limit_end};
  for (size_t i = 0; i < berth.fit.nodes.size(); ++i)
    nodes_.Book(berth.fit.nodes[i], berth.fit.shares[i], booking, displaced.from_nodes);
  pools_.Book(berth.claims, booking.window, rank, booking.job, berth.reservation,
              displaced.from_pools);
}

void Seeker::Unbook(const Berth& berth, const Rank* rank) {
  for (const NodeIndex node : berth.fit.nodes) nodes_.Unbook(node, rank);
  pools_.Unbook(berth.claims, rank);
}

}  // namespace drover
