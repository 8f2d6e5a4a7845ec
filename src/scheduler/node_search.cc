#include "scheduler/node_search.h"

#include <algorithm>
#include <queue>

#include "scheduler/deal.h"
#include "scheduler/offers.h"
#include "scheduler/pass_work.h"

namespace drover {
namespace {

// In NodePlan's units of work.
constexpr uint64_t kOfferWork = 6;
constexpr uint64_t kShareWork = 40;

constexpr size_t kFewNodes = 512;  // A search takes in so many at once.
// The first nodes to be ready are often promised.
constexpr size_t kSpareNodes = 24;

// As much of `all` as `count`, with as little as can be of `spare`.
template <class Mask>
Mask Sparing(const Mask& all, const Mask& spare, uint32_t count) {
  const Mask rest = all - spare;
  return rest | (all & spare).Lowest(count - std::min(count, rest.Count()));
}

class PlannedSupply final : public Supply {
 public:
  PlannedSupply(const NodePlan& plan, const NodeQuery& query, Time start)
      : plan_(plan),
        query_(query),
        demand_(query.shape.demand),
        idle_(plan.table(), demand_),
        start_(start) {}

  void MoveTo(Time start) { start_ = start; }

  Offer OfferOf(const Opening& opening) override {
    if (opening.idle && query_.sight.absent == nullptr) return idle_.OfferOf(opening);
    plan_.Spend(kOfferWork);
    return demand_.OfferOf(plan_.table(), opening.node, Free(opening.node, query_.sight));
  }

  std::optional<NodeShare> ShareOn(NodeIndex node, uint32_t tasks, uint64_t gpus) override {
    const NodeTable& table = plan_.table();
    if (plan_.untouched().Has(node) || (demand_.least().idle && query_.sight.absent == nullptr) ||
        LeavesNoChoice(table.ShapeOf(node)))
      return idle_.ShareOn(node, tasks, gpus);
    const auto share_of = [&](const Resources& free) {
      plan_.Spend(kShareWork);
      return demand_.ShareOf(table, node, free, tasks, gpus);
    };
    // What is promised to lower ranks is taken only if nothing else will do. So are a suspended
    // job's CPUs, since it will want them back.
    Sight all = query_.sight;
    all.rank = nullptr;
    all.may_delay = nullptr;
    all.moving = query_.sight.rank;
    Resources free = Free(node, all);
    for (const NodeTable::Tenant& tenant : table.tenants[node]) {
      if (!tenant.tenancy.holds_cpus) free.cpus -= tenant.held.cpus;
    }
    std::optional<NodeShare> share = demand_.least().idle ? std::nullopt : share_of(free);
    if (!share) share = share_of(free = Free(node, query_.sight));
    if (!share || start_ <= plan_.now()) return share;

    const Resources& spare = table.Available(node, Occupancy::kNow);
    const Resources held = table.ShapeOf(node).Read(share->cpu_ids, 0, share->gres);
    if ((held.cpus & spare.cpus).empty() && (held.devices & spare.devices).empty()) return share;
    const DeviceMask& all_gpus = table.ShapeOf(node).gpus;
    free.cpus = Sparing(free.cpus, spare.cpus, table.ClaimOf(node, held).cpus.Count());
    if (const uint32_t count = (held.devices & all_gpus).Count(); count != 0)
      free.devices =
          (free.devices - all_gpus) | Sparing(free.devices & all_gpus, spare.devices, count);
    std::optional<NodeShare> sparing = share_of(free);
    return sparing ? sparing : share;
  }

 private:
  // Whether the job takes all of the node's CPUs and devices, whatever else is planned there.
  bool LeavesNoChoice(const NodeShape& shape) const {
    const Demand::Least& least = demand_.least();
    return !least.idle && least.cpus >= shape.cpus &&
           (shape.pools.empty() ||
            (shape.pools.size() == 1 && least.gpus != 0 && least.gpus >= shape.gpus.Count()));
  }

  Resources Free(NodeIndex node, const Sight& sight) const {
    return plan_.FreeOver(node, query_.term.From(start_), sight);
  }

  const NodePlan& plan_;
  const NodeQuery& query_;
  const Demand& demand_;
  IdleSupply idle_;
  Time start_;
};

NodeSet Usable(const NodePlan& plan, const NodeQuery& query, const Candidates& candidates) {
  NodeSet nodes = candidates.set;
  if (candidates.required.size() >= query.shape.demand.max_nodes())
    nodes = NodeSet(plan.table().size(), candidates.required);
  nodes &= plan.in_service();
  if (query.within != nullptr) nodes &= *query.within;
  plan.Spend(1 + plan.table().size() / 1024);
  return nodes;
}

Opening OpeningOf(const NodePlan& plan, const NodeQuery& query, NodeIndex node,
                  const NodePlan::Room& room) {
  const Reserved* own = query.sight.reservation;
  return {.node = node,
          .last_resort = own != nullptr && !plan.NodesOf(*own).Has(node),
          .contested = room.contested,
          .cpus = static_cast<uint32_t>(room.cpus),
          .gpus = static_cast<uint32_t>(room.gpus),
          .idle = room.idle};
}

// Returns whether it has looked at all of `nodes`.
bool AddOpenings(const NodePlan& plan, const NodeQuery& query, const NodeSet& nodes, size_t most,
                 std::vector<Opening>& openings) {
  const Demand::Least& least = query.shape.demand.least();
  size_t scanned = 0;
  const bool all = nodes.While([&](NodeIndex node) {
    const NodeTable::Summary& summary = plan.table().summaries[node];
    ++scanned;
    if ((query.sight.vacated == nullptr || !query.sight.vacated->Has(node)) &&
        (summary.free_cpus < least.cpus || summary.free_gpus < least.gpus))
      return true;
    if (plan.PastWall(node, plan.now(), query.term, least, query.sight) != plan.now()) return true;
    const NodePlan::Room room = plan.RoomOver(node, query.term, plan.now(), query.sight);
    if (!room.Has(least)) return true;
    Opening& opening = openings.emplace_back(OpeningOf(plan, query, node, room));
    opening.weight = summary.weight;
    // The tightest gap, which leaves the longer ones to longer jobs.
    opening.cost = room.next_promise.time_since_epoch().count();
    return --most != 0;
  });
  plan.Spend(scanned / kNodesScannedPerUnit);
  return all;
}

uint32_t NodesLacking(const NodeTable& table, const Demand& demand,
                      const std::vector<Opening>& openings) {
  uint64_t cpus = demand.total_cpus();
  uint64_t gpus = demand.total_gpus();
  for (const Opening& opening : openings) {
    cpus -= std::min<uint64_t>(cpus, opening.cpus);
    gpus -= std::min<uint64_t>(gpus, opening.gpus);
  }
  return static_cast<uint32_t>(
      std::max({demand.min_nodes() - std::min<uint64_t>(demand.min_nodes(), openings.size()),
                CeilDivide(cpus, std::max(table.most_cpus, 1U)),
                CeilDivide(gpus, std::max(table.most_gpus, 1U))}));
}

// Goes through time, looking at a node only when what it has for the job may change, and tries a
// placement whenever the offers add up.
class Sweep {
 public:
  Sweep(const NodePlan& plan, const NodeQuery& query, const Candidates& candidates, Time from,
        Time until)
      : plan_(plan),
        query_(query),
        demand_(query.shape.demand),
        candidates_(candidates),
        supply_(plan, query, from),
        waiting_(Usable(plan, query, candidates)),
        columns_(plan.Readiness(demand_.least())),
        from_(from),
        until_(until),
        first_few_(kSpareNodes + 2 * size_t{demand_.wanted_nodes()}) {}

  std::optional<TimedFit> Run() {
    // A network or a count of features can fail a placement again and again.
    constexpr uint64_t kFailuresBeforeHaste = 16;
    uint64_t failures = 0;
    uint64_t next_try = 1;
    while (const std::optional<Time> time = NextTime()) {
      supply_.MoveTo(*time);
      LookAtDue(*time, failures == 0);
      if (!total_.Holds(demand_, demand_.min_nodes()) || required_ < candidates_.required.size())
        continue;
      if (growths_ < next_try && NextTime()) continue;
      if (std::optional<TimedFit> fit = Try(*time)) return fit;
      next_try = growths_ + 1 + (++failures < kFailuresBeforeHaste ? 0 : growths_ / 4);
    }
    return std::nullopt;
  }

 private:
  struct State {
    Opening opening;
    Offer offer;
  };

  // Many nodes may become free at once. If `only_enough`, it stops when they are plenty.
  void LookAtDue(Time time, bool only_enough) {
    const size_t plenty =
        only_enough ? PlentyOfOpenings(plan_.table(), demand_, candidates_) : SIZE_MAX;
    Capacity best;  // Of those that it would prefer to any others.
    for (size_t open = 0; !due_.empty() && due_.top().first == time && open < plenty;) {
      const uint32_t place = due_.top().second;
      due_.pop();
      Look(place, time);
      const State& state = states_[place];
      if (state.offer.tasks == 0 || state.opening.cost != CostOf(time)) continue;
      ++open;
      if (!state.opening.contested && !state.opening.last_resort) best.Add(state.offer);
      if (plenty != SIZE_MAX && best.Holds(demand_, demand_.wanted_nodes())) break;
    }
  }

  static int64_t CostOf(Time opened) { return -opened.time_since_epoch().count(); }

  std::optional<Time> NextTime() {
    while ((horizon_ < until_ || left_ties_) && (due_.empty() || due_.top().first > horizon_))
      Widen();
    return due_.empty() ? std::nullopt : std::optional(due_.top().first);
  }

  // The earliest at which the node may have room, as far as that is quick to tell.
  Time ReadyAt(size_t node) const {
    const Time free = std::max({from_, columns_.first[node], columns_.second[node]});
    return plan_.PastWall(static_cast<NodeIndex>(node), free, query_.term, demand_.least(),
                          query_.sight);
  }

  // Most jobs need only the first few nodes, and sorting them all would take longer than the
  // search. The column tells where the first dozens end, and a sample where the first hundreds do.
  Time NextHorizon() {
    constexpr size_t kSamples = 64;
    const size_t size = plan_.table().size();
    if (size <= kFewNodes || share_ >= kSamples) return until_;
    if (first_few_ < columns_.second.blocks())
      return std::max(from_, columns_.second.Covering(std::exchange(first_few_, first_few_ * 4)));
    std::array<Time, kSamples> samples;
    for (size_t i = 0; i < kSamples; ++i) samples[i] = ReadyAt(i * size / kSamples);
    std::ranges::nth_element(samples, samples.begin() + static_cast<ptrdiff_t>(share_));
    return samples[std::exchange(share_, share_ * 3)];
  }

  // Takes in the nodes that may be ready next. Jobs that started together end together, so of the
  // nodes right on the horizon it first takes only plenty.
  void Widen() {
    size_t ties = SIZE_MAX;
    if (!std::exchange(left_ties_, false)) {
      horizon_ = std::min(until_, std::max(horizon_, NextHorizon()));
      if (plan_.table().size() > kFewNodes)
        ties = PlentyOfOpenings(plan_.table(), demand_, candidates_);
    }
    // One column rules out nearly all.
    columns_.second.ForEachUpTo(horizon_, [&](NodeIndex node) {
      if (!waiting_.Has(node)) return;
      if (ties == 0 && columns_.second[node] == horizon_) {
        left_ties_ = true;
      } else if (const Time time = ReadyAt(node); time <= horizon_) {
        if (ties != 0 && time == horizon_) --ties;
        waiting_.Set(node, false);
        due_.emplace(time, states_.size());
        states_.push_back({{node}});
        plan_.Spend(1);
      }
    });
    plan_.Spend(plan_.table().size() / kNodesScannedPerUnit);
  }

  void Look(uint32_t place, Time time) {
    State& state = states_[place];
    const NodeIndex node = state.opening.node;
    const NodePlan::Room room = plan_.RoomOver(node, query_.term, time, query_.sight);
    const Offer before = std::exchange(state.offer, {});
    const int64_t cost = state.opening.cost;
    if (room.Has(demand_.least())) {
      state.opening = OpeningOf(plan_, query_, node, room);
      state.offer = supply_.OfferOf(state.opening);
    }
    const bool grew = state.offer.tasks > before.tasks || state.offer.gpus > before.gpus;
    state.opening.cost = grew ? CostOf(time) : cost;
    growths_ += grew ? 1 : 0;
    const bool open = state.offer.tasks != 0;
    const uint64_t change = uint64_t{open} - uint64_t{before.tasks != 0};
    total_ = {total_.gpus + state.offer.gpus - before.gpus,
              total_.tasks + state.offer.tasks - before.tasks, total_.nodes + change};
    if (std::ranges::binary_search(candidates_.required, node)) required_ += change;
    const Time next = std::min(room.grows, open ? room.shrinks : kNever);
    if (next <= until_) due_.emplace(next, place);
    plan_.Spend(1);
  }

  std::optional<TimedFit> Try(Time time) {
    std::vector<Opening> openings;
    NodeSet contested(plan_.table().size());
    for (const State& state : states_) {
      if (state.offer.tasks == 0) continue;
      // The window has moved since the node was looked at.
      const NodeIndex node = state.opening.node;
      const NodePlan::Room room = plan_.RoomOver(node, query_.term, time, query_.sight);
      if (!room.Has(demand_.least())) continue;
      openings.emplace_back(OpeningOf(plan_, query_, node, room)).cost = state.opening.cost;
      contested.Set(node, room.contested);
    }
    plan_.Spend(2 * openings.size());
    std::optional<Fit> fit = Place(plan_.table(), demand_, candidates_, std::move(openings),
                                   supply_, query_.max_switches);
    if (!fit) return std::nullopt;
    const bool is_contested =
        std::ranges::any_of(fit->nodes, [&](NodeIndex node) { return contested.Has(node); });
    return TimedFit{time, *std::move(fit), is_contested};
  }

  using Due = std::pair<Time, uint32_t>;

  const NodePlan& plan_;
  const NodeQuery& query_;
  const Demand& demand_;
  const Candidates& candidates_;
  PlannedSupply supply_;
  NodeSet waiting_;  // Not yet taken in: none is ready before the horizon.
  std::pair<const TimeColumn&, const TimeColumn&> columns_;
  Time from_;
  Time until_;
  size_t first_few_;  // How many nodes the next horizon takes in, while they are few.
  Time horizon_;
  bool left_ties_ = false;  // Some that are ready right at the horizon still wait.
  size_t share_ = 1;        // How many of the samples the next horizon takes in.
  std::vector<State> states_;
  std::priority_queue<Due, std::vector<Due>, std::greater<>> due_;
  Capacity total_;
  uint64_t required_ = 0;
  uint64_t growths_ = 0;
};

}  // namespace

std::optional<Fit> FitNow(const NodePlan& plan, const NodeQuery& query, uint32_t& lacking) {
  const NodeTable& table = plan.table();
  const Demand& demand = query.shape.demand;
  PlannedSupply supply(plan, query, plan.now());
  lacking = UINT32_MAX;
  for (const Candidates& candidates : *query.shape.choices) {
    NodeSet used = Usable(plan, query, candidates);
    NodeSet promising = plan.FreeNow(demand.least());
    if (query.sight.vacated != nullptr) promising |= *query.sight.vacated;
    used &= promising;
    NodeSet unused = used;
    unused &= plan.untouched();
    used -= unused;
    const bool all_alike = !table.has_weights && query.sight.reservation == nullptr;
    for (const size_t most :
         {all_alike ? PlentyOfOpenings(table, demand, candidates) : SIZE_MAX, SIZE_MAX}) {
      std::vector<Opening> openings;
      const bool all_used = AddOpenings(plan, query, used, most, openings);
      const bool all = AddOpenings(plan, query, unused, most, openings) && all_used;
      const uint32_t short_by = NodesLacking(table, demand, openings);
      if (short_by == 0) {
        plan.Spend(openings.size());
        if (auto fit =
                Place(table, demand, candidates, std::move(openings), supply, query.max_switches))
          return fit;
      }
      if (!all) continue;
      lacking = std::min(lacking, std::max(short_by, 1U));
      break;
    }
  }
  return std::nullopt;
}

std::optional<TimedFit> EarliestFit(const NodePlan& plan, const NodeQuery& query, Time from,
                                    Time until) {
  std::optional<TimedFit> best;
  for (const Candidates& candidates : *query.shape.choices) {
    if (from > until) break;
    std::optional<TimedFit> fit = Sweep(plan, query, candidates, from, until).Run();
    if (!fit) continue;
    until = fit->start - kInstant;
    best = std::move(fit);
  }
  return best;
}

bool MayOpen(const NodePlan& plan, const NodeQuery& query, NodeIndex node, Time from, Time until) {
  const auto has_node = [&](const Candidates& candidates) { return candidates.set.Has(node); };
  if (!plan.in_service().Has(node) || std::ranges::none_of(*query.shape.choices, has_node))
    return false;
  const Demand::Least& least = query.shape.demand.least();
  const auto [cpus_ready, gpus_ready] = plan.Readiness(least);
  for (Time time = std::max({from, cpus_ready[node], gpus_ready[node]}); time <= until;) {
    const NodePlan::Room room = plan.RoomOver(node, query.term, time, query.sight);
    if (room.Has(least)) return true;
    time = room.grows;
  }
  return false;
}

}  // namespace drover
