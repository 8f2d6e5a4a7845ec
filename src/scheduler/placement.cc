#include "scheduler/placement.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "base/host_list.h"
#include "scheduler/deal.h"
#include "scheduler/switch_choice.h"

namespace drover {
namespace {

// The lists were checked at submission, but a node may have left the configuration since.
std::optional<std::set<NodeIndex>> NodesNamed(const NodeTable& table, const std::string& list,
                                              bool all_must_exist) {
  std::set<NodeIndex> nodes;
  if (list.empty()) return nodes;
  const Result<std::vector<std::string>> names = ExpandHostList(list);
  if (!names.ok()) return std::nullopt;
  for (const std::string& name : *names) {
    if (const std::optional<NodeIndex> node = table.Find(name)) {
      nodes.insert(*node);
    } else if (all_must_exist) {
      return std::nullopt;
    }
  }
  return nodes;
}

// Puts before the choices the part of each that lies among those nodes.
void PutFirst(const NodeTable& table, const std::string& list, std::vector<Candidates>& choices) {
  const auto preferred = NodesNamed(table, list, false);
  if (!preferred) return;
  std::vector<Candidates> first;
  for (const Candidates& wider : choices) {
    std::vector<NodeIndex> nodes = *wider.nodes;
    std::erase_if(nodes, [&](NodeIndex node) { return !preferred->contains(node); });
    if (nodes.empty() || !wider.required.empty()) continue;
    NodeSet set(table.size(), nodes);
    first.push_back({Share(std::move(nodes)), std::move(set), {}, wider.counted});
  }
  choices.insert(choices.begin(), first.begin(), first.end());
}

// Whether it is all the same to the job which of the candidates it has together.
bool TakesAnyNodes(const NodeTable& table, const Demand& demand, const Candidates& candidates) {
  return candidates.required.empty() && candidates.counted.empty() &&
         !demand.request().contiguous &&
         (table.network.form == Topology::Form::kFlat || demand.max_nodes() == 1);
}

// One attempt to choose nodes from one set of candidates.
class Chooser {
 public:
  Chooser(const NodeTable& table, const Demand& demand, const Candidates& candidates,
          Supply& supply, uint32_t max_switches)
      : table_(table),
        demand_(demand),
        candidates_(candidates),
        supply_(supply),
        max_switches_(max_switches) {}

  std::optional<Offers> Choose(std::vector<Opening> openings) {
    if (demand_.request().contiguous) return Contiguous(std::move(openings));
    if (demand_.wanted_nodes() == 1 && candidates_.required.empty() &&
        candidates_.counted.empty()) {
      if (const std::optional<Offer> offer = BestSingle(openings)) return Offers{*offer};
      if (demand_.max_nodes() == 1) return std::nullopt;
    }
    Prefer(openings);
    // Offers are dear, so the first nodes are tried alone if no later one could be preferred.
    bool in_order = TakesAnyNodes(table_, demand_, candidates_);
    Offers offers;
    Capacity capacity;
    for (const Opening& opening : openings) {
      const Offer offer = supply_.OfferOf(opening);
      if (offer.tasks == 0) continue;
      offers.push_back(offer);
      capacity.Add(offer);
      in_order = in_order && offers.size() <= demand_.max_nodes();
      if (in_order && capacity.Holds(demand_, demand_.wanted_nodes())) return offers;
    }
    return Several(offers);
  }

 private:
  // Lower is better. Full nodes go first, which keeps others free for large jobs, and by counting
  // GPUs before CPUs a job without GPUs goes where it strands the fewest.
  uint64_t Emptiness(const Opening& node) const {
    if (demand_.least_loaded_first()) return UINT32_MAX - node.cpus;
    if (demand_.goes_to_end()) return UINT32_MAX - node.node;
    return uint64_t{node.idle && demand_.wants_gpus()} << 63 |
           uint64_t{node.gpus & INT32_MAX} << 32 | node.cpus;
  }

  std::optional<Offer> BestSingle(const std::vector<Opening>& openings) {
    const auto order = [&](const Opening* one) {
      return std::tuple(one->last_resort, one->weight, one->contested, one->cost, Emptiness(*one),
                        one->node);
    };
    std::vector<const Opening*> heap;
    for (const Opening& opening : openings) {
      if (opening.cpus >= demand_.total_cpus() && opening.gpus >= demand_.total_gpus())
        heap.push_back(&opening);
    }
    std::ranges::make_heap(heap, std::greater(), order);
    for (; !heap.empty(); heap.pop_back()) {
      const Offer offer = supply_.OfferOf(*heap.front());
      if (offer.tasks != 0 && offer.tasks >= demand_.tasks() && offer.gpus >= demand_.job_gpus())
        return offer;
      std::ranges::pop_heap(heap, std::greater(), order);
    }
    return std::nullopt;
  }

  // A job whose count of nodes is fixed loses nothing by taking those that are in use already.
  void Prefer(std::vector<Opening>& openings) const {
    const bool fixed = demand_.min_nodes() == demand_.max_nodes();
    const auto order = [&](const Opening& one) {
      return std::tuple(one.last_resort, demand_.least_loaded_first() ? Emptiness(one) : 0,
                        one.weight, one.contested, one.cost, fixed && one.idle, one.node);
    };
    if (!std::ranges::is_sorted(openings, {}, order)) std::ranges::sort(openings, {}, order);
  }

  // Moves from `rest` to `chosen` what `test`'s count still lacks.
  bool TakeCounted(const FeatureTest& test, Offers& chosen, Offers& rest) const {
    const auto passes = [&](const Offer& offer) {
      return test.Passes(table_.nodes[offer.node].features);
    };
    int64_t missing = int64_t{test.count} - std::ranges::count_if(chosen, passes);
    Offers left;
    for (const Offer& offer : rest) {
      const bool take = missing > 0 && passes(offer);
      (take ? chosen : left).push_back(offer);
      if (take) --missing;
    }
    rest = std::move(left);
    return missing <= 0;
  }

  std::optional<Offers> Several(const Offers& offers) const {
    Offers chosen;
    Offers rest;
    rest.reserve(offers.size());
    for (const Offer& offer : offers)
      (std::ranges::binary_search(candidates_.required, offer.node) ? chosen : rest)
          .push_back(offer);
    if (chosen.size() < candidates_.required.size()) return std::nullopt;
    for (const FeatureTest& test : candidates_.counted) {
      if (!TakeCounted(test, chosen, rest)) return std::nullopt;
    }
    return GatherNearby(table_, demand_, max_switches_, chosen, rest);
  }

  std::optional<Offers> Contiguous(std::vector<Opening> openings) {
    std::ranges::sort(openings, {}, &Opening::node);
    Offers usable;
    for (const Opening& opening : openings) {
      if (const Offer offer = supply_.OfferOf(opening); offer.tasks != 0) usable.push_back(offer);
    }
    for (size_t first = 0, end = 0; first < usable.size(); ++first) {
      const bool starts_run = first == end;
      if (starts_run) {
        do ++end;
        while (end < usable.size() && usable[end].node == usable[end - 1].node + 1);
      }
      const size_t length = std::min<size_t>(end - first, demand_.max_nodes());
      // A later start helps only if the job can't have the whole run, or must start at some node.
      if (length < demand_.min_nodes() ||
          (!starts_run && length < demand_.max_nodes() && candidates_.required.empty()))
        continue;
      const auto begin = usable.begin() + static_cast<ptrdiff_t>(first);
      std::optional<Offers> chosen = Several({begin, begin + static_cast<ptrdiff_t>(length)});
      if (!chosen) continue;
      const auto [lowest, highest] = std::ranges::minmax(*chosen, {}, &Offer::node);
      if (highest.node - lowest.node + 1 == chosen->size()) return chosen;
    }
    return std::nullopt;
  }

  const NodeTable& table_;
  const Demand& demand_;
  const Candidates& candidates_;
  Supply& supply_;
  uint32_t max_switches_;
};

// Nodes are filled in the order in which they were chosen.
std::optional<Fit> Deal(const Demand& demand, const Offers& offers, Supply& supply) {
  const uint32_t group = demand.task_group();
  std::vector<uint64_t> tasks;
  std::vector<uint64_t> gpus;
  for (const Offer& offer : offers) {
    tasks.push_back(offer.tasks / group);
    gpus.push_back(offer.gpus);
  }
  const ResourceRequest& request = demand.request();
  const bool evenly = (demand.exclusive() && !demand.packs()) || request.overcommit ||
                      request.spread || request.tasks_per_node != 0;
  if (const uint32_t groups = demand.tasks() / group; groups != 0)
    tasks = evenly ? DealEvenly(groups, tasks) : DealInOrder(groups, tasks);
  if (demand.job_gpus() != 0) gpus = DealInOrder(demand.job_gpus(), gpus);
  // GPUs that follow their tasks already add up to --gpus.
  const bool gpus_follow_tasks =
      request.gpus_per_task.count * demand.tasks() >= demand.job_gpus() ||
      (request.tasks_per_gpu != 0 && demand.tasks() / request.tasks_per_gpu >= demand.job_gpus());

  std::vector<size_t> in_table_order(offers.size());
  std::iota(in_table_order.begin(), in_table_order.end(), 0);
  std::ranges::sort(in_table_order, {}, [&](size_t i) { return offers[i].node; });
  Fit fit;
  fit.nodes.reserve(offers.size());
  fit.shares.reserve(offers.size());
  for (const size_t i : in_table_order) {
    std::optional<NodeShare> share = supply.ShareOn(
        offers[i].node, static_cast<uint32_t>(tasks[i] * group), gpus_follow_tasks ? 0 : gpus[i]);
    if (!share) return std::nullopt;
    fit.nodes.push_back(offers[i].node);
    fit.shares.push_back(*std::move(share));
  }
  return fit;
}

}  // namespace

bool HasHardware(const Hardware& hardware, const ResourceRequest& request) {
  return hardware.sockets >= request.sockets_per_node &&
         hardware.cores_per_socket >= request.cores_per_socket &&
         hardware.threads_per_core >= request.threads_per_core &&
         hardware.tmp_disk_mib >= request.tmp_disk_mib;
}

Offer IdleSupply::OfferOf(const Opening& opening) {
  const NodeIndex node = opening.node;
  const uint32_t twin = table_.summaries[node].twin;
  if (twin != offer_twin_)
    offer_ = demand_.OfferOf(table_, node, table_.Available(node, occupancy_));
  offer_twin_ = twin;
  return {node, offer_.tasks, offer_.gpus};
}

std::optional<NodeShare> IdleSupply::ShareOn(NodeIndex node, uint32_t tasks, uint64_t gpus) {
  const std::tuple asked(table_.summaries[node].twin, tasks, gpus);
  if (asked != share_asked_)
    share_ = demand_.ShareOf(table_, node, table_.Available(node, occupancy_), tasks, gpus);
  share_asked_ = asked;
  if (share_) share_->node = table_.nodes[node].name;
  return share_;
}

std::vector<Candidates> FindCandidates(const NodeTable& table, const Demand& demand,
                                       const Shared<std::vector<NodeIndex>>& partition_nodes,
                                       Occupancy occupancy) {
  const ResourceRequest& request = demand.request();
  const auto named = NodesNamed(table, request.required_nodes, true);
  const auto excluded = NodesNamed(table, request.excluded_nodes, false);
  if (!named || !excluded) return {};
  // Naming more nodes than the job takes means any of them.
  const bool among_named = request.max_nodes != 0 && named->size() > request.max_nodes;

  IdleSupply supply(table, demand, occupancy);
  std::vector<Candidates> choices;
  for (const std::string* text : {&request.preferred_constraint, &request.constraint}) {
    if (text == &request.preferred_constraint && text->empty()) continue;
    Result<Constraint> constraint = ParseConstraint(*text);
    if (!constraint.ok()) continue;
    if (constraint->alternatives.empty()) constraint->alternatives.emplace_back();
    for (const FeatureTest& alternative : constraint->alternatives) {
      std::vector<NodeIndex> nodes;
      Candidates candidates{.counted = constraint->counted};
      for (const NodeIndex node : *partition_nodes) {
        const NodeConfig& config = table.nodes[node];
        if (excluded->contains(node) || (among_named && !named->contains(node)) ||
            !HasHardware(config.hardware, request) ||
            !constraint->every_node.Passes(config.features) ||
            !alternative.Passes(config.features) || supply.OfferOf({node}).tasks == 0) {
          continue;
        }
        nodes.push_back(node);
        if (!among_named && named->contains(node)) candidates.required.push_back(node);
      }
      if (nodes.empty() || (!among_named && candidates.required.size() < named->size())) continue;
      std::ranges::sort(candidates.required);
      candidates.set = NodeSet(table.size(), nodes);
      candidates.nodes = partition_nodes;
      if (nodes.size() != partition_nodes->size()) candidates.nodes = Share(std::move(nodes));
      choices.push_back(std::move(candidates));
    }
  }
  if (!request.preferred_nodes.empty()) PutFirst(table, request.preferred_nodes, choices);
  return choices;
}

size_t PlentyOfOpenings(const NodeTable& table, const Demand& demand,
                        const Candidates& candidates) {
  constexpr size_t kSpare = 128;
  if (!TakesAnyNodes(table, demand, candidates) || demand.least_loaded_first() ||
      demand.goes_to_end())
    return SIZE_MAX;
  return kSpare + 2 * std::max({uint64_t{demand.wanted_nodes()},
                                demand.total_cpus() / std::max(table.most_cpus, 1U),
                                demand.total_gpus() / std::max(table.most_gpus, 1U)});
}

std::optional<Fit> Place(const NodeTable& table, const Demand& demand, const Candidates& candidates,
                         std::vector<Opening> openings, Supply& supply, uint32_t max_switches) {
  if (demand.min_nodes() > demand.max_nodes()) return std::nullopt;
  const std::optional<Offers> offers =
      Chooser(table, demand, candidates, supply, max_switches).Choose(std::move(openings));
  return offers ? Deal(demand, *offers, supply) : std::nullopt;
}

std::optional<Fit> PlaceOnIdle(const NodeTable& table, const Demand& demand,
                               const std::vector<Candidates>& choices, Occupancy occupancy,
                               const NodeSet* within, uint32_t max_switches) {
  IdleSupply supply(table, demand, occupancy);
  for (const Candidates& candidates : choices) {
    for (const size_t most : {PlentyOfOpenings(table, demand, candidates), SIZE_MAX}) {
      std::vector<Opening> openings;
      for (const NodeIndex node : *candidates.nodes) {
        if (within == nullptr || within->Has(node))
          openings.push_back({.node = node, .weight = table.summaries[node].weight});
        if (openings.size() == most) break;
      }
      const bool all = openings.size() < most;
      if (auto fit = Place(table, demand, candidates, std::move(openings), supply, max_switches))
        return fit;
      if (all) break;
    }
  }
  return std::nullopt;
}

}  // namespace drover
