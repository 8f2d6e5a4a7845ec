// Sorts a partition's nodes by the first thing that keeps a job off each.
#include <algorithm>
#include <array>
#include <set>

#include "base/host_list.h"
#include "core/accountant.h"
#include "core/explain_parts.h"
#include "scheduler/constraint.h"

#include "core/node_power.h"
#include "scheduler/offers.h"
#include "scheduler/placement.h"

namespace drover::explain {
namespace {

// From kTaken on, a node only needs time.
enum class Verdict : uint8_t {
  kNotAskedFor,
  kFeatures,
  kTooSmall,
  kOutsideReservation,
  kDown,
  kDrained,
  kInTransit,
  kFaulty,
  kReserved,
  kTaken,
  kGres,
  kCpus,
  kMemory,
  kPromised,
  kFree,
};

struct Wording {
  std::string_view key;
  std::string_view text;  // Follows a number of nodes, or one node and "is".
};

constexpr auto kWordings = std::to_array<Wording>({
    {"excluded", "ruled out by the job's node lists"},
    {"features", "without the features that the job asks for"},
    {"too_small", "too small for the job, even when idle"},
    {"outside_reservation", "outside the job's reservation"},
    {"down", "down or not responding"},
    {"drained", "drained"},
    {"powering_down", "powering down or rebooting"},
    {"faulty_gpus", "short of working GPUs"},
    {"reserved", "reserved"},
    {"not_shared", "in use, and not to be shared"},
    {"gpus", "short of free GPUs"},
    {"cpus", "short of free CPUs"},
    {"memory", "short of free memory"},
    {"promised", "promised"},
    {"free", "with room"},
});

struct Judgement {
  Verdict verdict = Verdict::kFree;
  Offer idle;
  Offer now;
  const Reserved* reserved = nullptr;
  const Promise* promise = nullptr;
  std::optional<Verdict> limited_by;  // What keeps a node with some room from taking more tasks.
};

std::set<std::string> NamesIn(const std::string& list) {
  const Result<std::vector<std::string>> names = ExpandHostList(list);
  return names.ok() ? std::set(names->begin(), names->end()) : std::set<std::string>();
}

class Judge {
 public:
  Judge(Cluster& cluster, const Job& job, const Partition& partition)
      : cluster_(cluster),
        table_(cluster.scheduler().table()),
        job_(job),
        required_(NamesIn(job.request->resources.required_nodes)),
        excluded_(NamesIn(job.request->resources.excluded_nodes)),
        demand_(table_, job.request, partition, cluster.accountant().BoundsOf(job, partition)),
        constraint_(ParseConstraint(job.request->resources.constraint)),
        promises_(cluster.scheduler().Promises()) {
    const Duration length = job.request->resources.min_time.value_or(
        LeavesTimeLimitOpen(job) ? partition.default_time.value_or(partition.max_time)
                                 : job.time_limit);
    const Time end = cluster.now() + length;
    FindReservations(end);
    for (const Promise& promise : promises_) {
      if (promise.job == job.id) break;
      if (promise.start >=
          end + cluster.config().node_settings.kill_wait + partition.over_time_limit)
        continue;
      for (const std::string& node : promise.nodes) promised_.try_emplace(node, &promise);
    }
  }

  const Demand& demand() const { return demand_; }
  bool Requires(const std::string& node) const {
    return required_.size() <= demand_.max_nodes() && required_.contains(node);
  }

  Judgement Of(NodeIndex node) const {
    const NodeConfig& config = table_.nodes[node];
    if (const std::optional<Verdict> unfit = Unfit(node)) return {*unfit};
    const Offer idle = OfferOf(node, Occupancy::kAsIfIdle);
    if (!Suffices(idle)) return {Verdict::kFaulty, OfferOf(node, Occupancy::kAsConfigured)};
    if (const std::optional<Verdict> absent = OutOfService(config)) return {*absent, idle};
    const bool may_join = CanJoin(node);
    Offer now = may_join ? OfferOf(node, Occupancy::kNow) : Offer();
    if (!Suffices(now)) now = {};
    if (const auto found = reserved_.find(config.name); found != reserved_.end())
      return {Verdict::kReserved, idle, now, found->second};
    if (now.tasks == 0) {
      const auto suffices = [&](const Offer& offer) { return Suffices(offer); };
      return {may_join ? Shortage(node, suffices) : Verdict::kTaken, idle};
    }
    if (const auto found = promised_.find(config.name); found != promised_.end())
      return {Verdict::kPromised, idle, now, nullptr, found->second};
    if (now.tasks >= idle.tasks) return {Verdict::kFree, idle, now};
    const auto is_more = [&](const Offer& offer) { return offer.tasks > now.tasks; };
    return {.idle = idle, .now = now, .limited_by = Shortage(node, is_more)};
  }

 private:
  void FindReservations(Time end) {
    const std::vector<Reserved>& all = cluster_.scheduler().reserved();
    const std::vector<std::string>& names = job_.request->resources.reservations;
    const auto own = std::ranges::find_if(all, [&](const Reserved& reserved) {
      return std::ranges::find(names, reserved.name) != names.end() &&
             reserved.end > cluster_.now() &&
             (reserved.flexible || reserved.start <= cluster_.now());
    });
    if (own != all.end() && !own->flexible && !own->any_nodes)
      inside_.emplace(own->nodes.begin(), own->nodes.end());
    for (const Reserved& reserved : all) {
      if (reserved.start >= end || reserved.end <= cluster_.now() ||
          (own != all.end() && !own->YieldsTo(reserved)))
        continue;
      for (const std::string& node : reserved.nodes) reserved_.try_emplace(node, &reserved);
    }
  }

  std::optional<Verdict> Unfit(NodeIndex node) const {
    const NodeConfig& config = table_.nodes[node];
    const ResourceRequest& request = job_.request->resources;
    const bool may_grow = demand_.tasks() != 0 || demand_.job_gpus() != 0;
    const bool only_required =
        required_.size() >= (may_grow ? demand_.max_nodes() : demand_.wanted_nodes());
    if (excluded_.contains(config.name) || (only_required && !required_.contains(config.name)))
      return Verdict::kNotAskedFor;
    const auto passes = [&](const FeatureTest& test) { return test.Passes(config.features); };
    if (constraint_.ok() && (!passes(constraint_->every_node) ||
                             (!constraint_->alternatives.empty() &&
                              std::ranges::none_of(constraint_->alternatives, passes))))
      return Verdict::kFeatures;
    if (!HasHardware(config.hardware, request) ||
        !Suffices(OfferOf(node, Occupancy::kAsConfigured)))
      return Verdict::kTooSmall;
    if (inside_ && !inside_->contains(config.name)) return Verdict::kOutsideReservation;
    return std::nullopt;
  }

  std::optional<Verdict> OutOfService(const NodeConfig& node) const {
    if (IsInService(cluster_, node)) return std::nullopt;
    const NodeRecord record = cluster_.RecordOf(node.name);
    if (record.condition.down) return Verdict::kDown;
    if (record.condition.drain) return Verdict::kDrained;
    const bool in_transit = record.power.phase == NodePower::Phase::kPoweringDown ||
                            record.power.phase == NodePower::Phase::kRebooting;
    return in_transit ? Verdict::kInTransit : Verdict::kDown;
  }

  bool CanJoin(NodeIndex node) const {
    return std::ranges::all_of(table_.tenants[node],
                               [&](const NodeTable::Tenant& tenant) {
                                 const bool exclusive = demand_.excludes_other_users() ||
                                                        tenant.tenancy.excludes_other_users;
                                 return !exclusive || tenant.tenancy.uid == job_.owner.uid;
                               }) &&
           (!demand_.least().idle || table_.summaries[node].idle);
  }

  Offer OfferOf(NodeIndex node, Occupancy occupancy) const {
    return demand_.OfferOf(table_, node, table_.Available(node, occupancy));
  }

  // For an even part of the job, spread as widely as it allows.
  bool Suffices(const Offer& offer) const {
    return offer.tasks != 0 && offer.tasks >= demand_.tasks() / demand_.max_nodes() &&
           offer.gpus >= demand_.job_gpus() / demand_.max_nodes();
  }

  // Takes away from the idle node what is in use, one kind at a time, until too little is left.
  Verdict Shortage(NodeIndex node, const std::function<bool(const Offer&)>& is_enough) const {
    const Resources& now = table_.Available(node, Occupancy::kNow);
    Resources some = table_.Available(node, Occupancy::kAsIfIdle);
    some.devices = now.devices;
    some.counts = now.counts;
    if (!is_enough(demand_.OfferOf(table_, node, some))) return Verdict::kGres;
    some.cpus = now.cpus;
    return is_enough(demand_.OfferOf(table_, node, some)) ? Verdict::kMemory : Verdict::kCpus;
  }

  Cluster& cluster_;
  const NodeTable& table_;
  const Job& job_;
  std::set<std::string> required_;
  std::set<std::string> excluded_;
  Demand demand_;
  Result<Constraint> constraint_;
  std::vector<Promise> promises_;
  std::optional<std::set<std::string_view>> inside_;
  std::map<std::string_view, const Reserved*> reserved_;
  std::map<std::string_view, const Promise*> promised_;
};

struct Group {
  std::vector<std::string> nodes;
  Judgement first;
  Capacity idle;
  Capacity now;
  bool has_required = false;
  std::map<Verdict, size_t> limited_by;
};

using Groups = std::map<Verdict, Group>;

std::string Phrase(const Inquiry& inquiry, const Demand& demand, const Judgement& judgement) {
  const Time now = inquiry.cluster.now();
  if (const Promise* promise = judgement.promise) {
    return fmt::format("promised to {}, which starts {}", inquiry.Mention(promise->job),
                       FromNow(promise->start, now));
  }
  if (const Reserved* reserved = judgement.reserved) {
    const bool maintenance = reserved->precedence == Reserved::Precedence::kMaintenance;
    return fmt::format("reserved{}{}{}", maintenance ? " for maintenance" : "",
                       inquiry.hidden.reservations ? "" : " (" + reserved->name + ")",
                       reserved->start > now ? ", starting in " + Spoken(reserved->start - now)
                                             : " for another " + Spoken(reserved->end - now));
  }
  if (judgement.verdict == Verdict::kGres && !demand.wants_gpus())
    return "short of free " + FormatGresList(demand.request().gres_per_node);
  return std::string(kWordings.at(static_cast<size_t>(judgement.verdict)).text);
}

// Whether the job would fit if it could have the nodes `among` these, as they are now or when idle.
bool WouldFit(const Groups& groups, const Demand& demand, Capacity Group::* when,
              const std::function<bool(Verdict)>& among) {
  Capacity sum;
  for (const auto& [verdict, group] : groups) {
    if (among(verdict)) {
      sum = sum + group.*when;
    } else if (group.has_required) {
      return false;
    }
  }
  return sum.Holds(demand, demand.min_nodes());
}

// Each node has room for a part of the job, but together not for enough.
Verdict PartialShortage(const Groups& groups, const Demand& demand) {
  const auto found = groups.find(Verdict::kFree);
  if (found == groups.end() || found->second.limited_by.empty() ||
      found->second.now.gpus < demand.job_gpus())
    return demand.job_gpus() != 0 ? Verdict::kGres : Verdict::kCpus;
  const auto nodes = [](const auto& counted) { return counted.second; };
  return std::ranges::max_element(found->second.limited_by, {}, nodes)->first;
}

Verdict Decisive(const Groups& groups, const Demand& demand) {
  const auto most_common = [&](Verdict from, Verdict to, Verdict otherwise) {
    std::pair<bool, size_t> most;
    for (const auto& [verdict, group] : groups) {
      const std::pair weight(group.has_required, group.nodes.size());
      if (verdict < from || verdict > to || weight <= most) continue;
      most = weight;
      otherwise = verdict;
    }
    return otherwise;
  };
  const auto from = [](Verdict least) { return [least](Verdict other) { return other >= least; }; };
  if (!WouldFit(groups, demand, &Group::idle, from(Verdict::kReserved)))
    return most_common(Verdict::kDown, Verdict::kFaulty,
                       most_common(Verdict::kNotAskedFor, Verdict::kReserved, Verdict::kFree));
  if (!WouldFit(groups, demand, &Group::idle, from(Verdict::kTaken))) return Verdict::kReserved;
  if (WouldFit(groups, demand, &Group::now, from(Verdict::kFree))) return Verdict::kFree;
  if (WouldFit(groups, demand, &Group::now, from(Verdict::kPromised))) return Verdict::kPromised;
  if (WouldFit(groups, demand, &Group::now, [](Verdict other) {
        return other >= Verdict::kPromised || other == Verdict::kReserved;
      }))
    return Verdict::kReserved;
  return most_common(Verdict::kTaken, Verdict::kMemory, PartialShortage(groups, demand));
}

void NameTheCause(Inquiry& inquiry, const Job& job, const Partition& partition,
                  const Demand& demand, const Groups& groups) {
  const Verdict verdict = Decisive(groups, demand);
  const auto found = groups.find(verdict);
  const Judgement example = found == groups.end() ? Judgement{verdict} : found->second.first;
  const std::string phrase = Phrase(inquiry, demand, example);
  const std::string too_long =
      job.time_limit >= kUnlimited
          ? ", and it has no time limit"
          : fmt::format(", and its time limit of {} reaches past that", Spoken(job.time_limit));
  std::vector<Fact> facts = {
      TextFact("partition", partition.name),
      TextFact("why", std::string(kWordings.at(static_cast<size_t>(verdict)).key))};
  if (verdict == Verdict::kFree && job.het.leader != JobId::kNone) {
    inquiry.Cause("other_components", "there is room for it, but not for all its job's components");
  } else if (verdict == Verdict::kFree && inquiry.answer.reason == ReasonName(Reason::kPriority)) {
    inquiry.Cause("priority", "other jobs go first");
  } else if (verdict == Verdict::kFree) {
    inquiry.Cause("layout", "nodes have room, but not in the combination that it asks for", facts);
  } else if (verdict == Verdict::kPromised) {
    inquiry.Cause("priority", fmt::format("the nodes that have room are {}{}", phrase, too_long),
                  facts);
  } else if (verdict == Verdict::kReserved) {
    const bool ahead =
        example.reserved != nullptr && example.reserved->start > inquiry.cluster.now();
    inquiry.Cause("nodes_reserved",
                  fmt::format("the nodes that it needs {} {}{}", ahead ? "will be" : "are", phrase,
                              ahead ? too_long : ""),
                  facts);
  } else if (verdict < Verdict::kReserved) {
    inquiry.Cause("nodes_unavailable", "the nodes that it needs are " + phrase, facts);
  } else {
    inquiry.Cause("resources",
                  fmt::format("it needs {}, and the nodes that suit it are {}",
                              SizeText(job.requested), phrase),
                  facts);
  }
}

}  // namespace

void ExplainNodes(Inquiry& inquiry, const Job& job, const Partition& partition) {
  const Judge judge(inquiry.cluster, job, partition);
  const NodeTable& table = inquiry.cluster.scheduler().table();
  Groups groups;
  for (const std::string& name : partition.nodes) {
    const std::optional<NodeIndex> node = table.Find(name);
    if (!node) continue;
    const Judgement judgement = judge.Of(*node);
    Group& group = groups.try_emplace(judgement.verdict, Group{.first = judgement}).first->second;
    group.nodes.push_back(name);
    group.idle.Add(judgement.idle);
    if (judgement.now.tasks != 0) group.now.Add(judgement.now);
    if (judgement.limited_by) ++group.limited_by[*judgement.limited_by];
    group.has_required = group.has_required || judge.Requires(name);
  }
  const Demand& demand = judge.demand();
  if (inquiry.answer.findings.empty()) NameTheCause(inquiry, job, partition, demand, groups);

  inquiry.Say(
      "partition",
      fmt::format("Partition {} has {}:", partition.name, Counted(partition.nodes.size(), "node")),
      {TextFact("partition", partition.name), NumberFact("count", partition.nodes.size())});
  for (const auto& [verdict, group] : groups) {
    std::string text =
        fmt::format("{} {}", Grouped(group.nodes.size()), Phrase(inquiry, demand, group.first));
    const std::string_view in_all = group.nodes.size() > 1 ? " in all" : "";
    if (verdict == Verdict::kFree && group.now.gpus < demand.job_gpus()) {
      text += fmt::format("{} for {} of its {}", in_all, group.now.gpus,
                          Counted(demand.job_gpus(), "GPU"));
    } else if (verdict == Verdict::kFree && group.now.tasks < demand.tasks()) {
      text += fmt::format("{} for {} of its {}", in_all, group.now.tasks,
                          Counted(demand.tasks(), "task"));
    }
    std::vector<Fact> facts = {
        TextFact("why", std::string(kWordings.at(static_cast<size_t>(verdict)).key)),
        NumberFact("count", group.nodes.size())};
    if (!inquiry.hidden.nodes) {
      text += fmt::format(" ({})", Hosts(group.nodes));
      facts.push_back(TextFact("nodes", CompressHostList(group.nodes)));
    }
    inquiry.Item("nodes", std::move(text), std::move(facts));
  }
}

bool FitsIn(Inquiry& inquiry, const Job& job, const Partition& partition,
            const std::vector<std::string>& nodes) {
  const Judge judge(inquiry.cluster, job, partition);
  const std::set<std::string_view> within(nodes.begin(), nodes.end());
  Capacity sum;
  for (const std::string& name : partition.nodes) {
    const std::optional<NodeIndex> node = inquiry.cluster.scheduler().table().Find(name);
    const Judgement judgement = node && within.contains(name) ? judge.Of(*node) : Judgement();
    if (judgement.idle.tasks != 0) {
      sum.Add(judgement.idle);
    } else if (judge.Requires(name)) {
      return false;
    }
  }
  return sum.Holds(judge.demand(), judge.demand().min_nodes());
}

std::string ObjectionTo(Inquiry& inquiry, const Job& job, const Partition& partition,
                        NodeIndex node) {
  const Judge judge(inquiry.cluster, job, partition);
  const Judgement judgement = judge.Of(node);
  return judgement.verdict == Verdict::kFree ? "" : Phrase(inquiry, judge.demand(), judgement);
}

}  // namespace drover::explain
