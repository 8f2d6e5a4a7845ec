#include "operator/pool_plan.h"

#include <algorithm>
#include <map>
#include <set>
#include <tuple>

#include "pod/contract.h"

namespace drover::kube {
namespace {

using PodPhase = Member::Pod::Phase;

constexpr std::string_view kUpdatingDrain = "operator: updating";

bool HasOwnDrain(const NodeRow& node) {
  return node.condition.drain && node.condition.reason.starts_with(kOwnDrainPrefix);
}

// Foreseeing a node anew keeps an administrator's drain, but would end this.
bool IsSetDownByAdministrator(const NodeRow& node) {
  const NodeCondition& condition = node.condition;
  return condition.down && !condition.drain &&
         condition.cause == NodeCondition::Cause::kAdministrator;
}

bool LooksAsForeseen(const NodeConfig& node, const NodeConfig& foreseen) {
  return node.hardware.cpus == foreseen.hardware.cpus &&
         node.hardware.memory_mib == foreseen.hardware.memory_mib && node.gres == foreseen.gres &&
         node.features == foreseen.features;
}

class PoolPlanner {
 public:
  PoolPlanner(const PoolGoal& goal, std::vector<Member> members, const PoolMoment& moment)
      : goal_(goal), moment_(moment) {
    for (Member& member : members) members_[member.ordinal] = std::move(member);
    for (const auto& [ordinal, member] : members_) {
      if (HasLivePod(member)) staying_.push_back(&member);
    }
    FindTrials();
    std::ranges::sort(staying_, {}, [&](const Member* member) { return CostOfTaking(*member); });
  }

  PoolPlan Run() && {
    if (!moment_.frozen) {
      TakeSurplus();
      ChooseNames();
      TakeLongIdle();
      ChooseNewPods();
      Take(SIZE_MAX, "its pod is being evicted",
           [](const Member& member) { return member.pod->evicted; });
      TakeOutdated();
    }
    for (const auto& [ordinal, member] : members_) {
      TendPod(member);
      if (!moment_.frozen && moment_.controller_answers) TendNode(member);
    }
    return std::move(plan_);
  }

 private:
  bool Busy(const Member& member) const { return IsBusy(member, moment_.controller_answers); }

  // Until a pod of the new kind serves, each that an update has taken is replaced, even if no job
  // needs it, or else a pool that may shrink would give up all its good pods for bad ones. The
  // node's drain, which outlasts its pod, is what remembers that.
  void FindTrials() {
    const auto is_old = [](const Member* member) { return member->pod->outdated; };
    const auto is_proof = [&](const Member* one) { return !is_old(one) && IsServing(*one); };
    if (std::ranges::none_of(staying_, is_old) || std::ranges::any_of(staying_, is_proof)) return;
    for (auto& [ordinal, member] : members_) {
      if (member.node == nullptr || IsServing(member) || !member.node->condition.drain ||
          member.node->condition.reason != kUpdatingDrain)
        continue;
      trials_.insert(ordinal);
      member.needed = true;
    }
  }

  // Idle ones go first. A drain is worth keeping only among equals: a node that has just become
  // idle is better than one that may run for days.
  std::tuple<bool, bool, bool, bool, bool, uint32_t, int64_t> CostOfTaking(
      const Member& member) const {
    const NodeRow* node = member.node;
    return {Busy(member),
            IsServing(member),
            node == nullptr || !node->condition.drain,
            member.needed,
            !member.pod->outdated,
            node == nullptr ? 0 : node->jobs,
            -int64_t{member.ordinal}};
  }

  // Takes up to `count` of those that pass `test`, the cheapest first.
  template <class Test>
  void Take(size_t count, std::string_view why, const Test& test) {
    std::erase_if(staying_, [&](const Member* member) {
      if (count == 0 || !test(*member)) return false;
      leaving_[member->ordinal] = fmt::format("{}{}", kOwnDrainPrefix, why);
      --count;
      return true;
    });
  }

  size_t StayingBeyond(size_t count) const {
    return staying_.size() - std::min(staying_.size(), count);
  }

  void TakeSurplus() {
    Take(StayingBeyond(goal_.most), "scaling in", [](const Member&) { return true; });
  }

  // Taking idle pods first leaves gaps, so the names are those in use, and then the lowest.
  void ChooseNames() {
    for (const Member* member : staying_) names_.insert(member->ordinal);
    for (const uint32_t ordinal : trials_) {
      if (names_.size() < goal_.most) names_.insert(ordinal);
    }
    for (uint32_t ordinal = 0; names_.size() < goal_.most; ++ordinal) {
      names_.insert(ordinal);
      members_[ordinal].ordinal = ordinal;
    }
  }

  void TakeLongIdle() {
    Take(StayingBeyond(goal_.least), "scaling in", [&](const Member& member) {
      if (!moment_.controller_answers || member.needed || Busy(member)) return false;
      Time since = member.pod->created;
      if (member.node != nullptr)
        since = std::max({since, member.node->last_busy, member.node->agent.start_time});
      return since + goal_.idle_time <= moment_.now;
    });
  }

  // A name whose pod is on its way out is waited for.
  void ChooseNewPods() {
    size_t count = staying_.size();
    for (const bool needed : {true, false}) {
      for (const uint32_t ordinal : names_) {
        const Member& member = members_.at(ordinal);
        if (HasLivePod(member) || member.needed != needed) continue;
        if (!needed && count >= goal_.least) break;
        ++count;
        if (!member.pod) plan_.create_pods.push_back(ordinal);
      }
    }
  }

  // While replacements fail to come up, no more are taken.
  void TakeOutdated() {
    const size_t size = std::max<size_t>(goal_.least, staying_.size());
    const size_t budget = goal_.max_unavailable.value_or((size + 3) / 4);
    const auto serving = static_cast<size_t>(
        std::ranges::count_if(staying_, [](const Member* member) { return IsServing(*member); }));
    const size_t missing =
        std::max(trials_.size(), goal_.least - std::min<size_t>(goal_.least, serving));
    Take(SIZE_MAX, "updating", [&](const Member& member) {
      return member.pod->outdated && !IsServing(member) && !Busy(member);
    });
    Take(budget - std::min(budget, missing), "updating",
         [](const Member& member) { return member.pod->outdated && IsServing(member); });
  }

  std::string WhyDrained(const Member& member) const {
    if (trials_.contains(member.ordinal) && !leaving_.contains(member.ordinal))
      return std::string(kUpdatingDrain);
    if (!member.pod) return "";
    if (!HasLivePod(member)) return std::string(kStoppingDrain);
    if (const auto why = leaving_.find(member.ordinal); why != leaving_.end()) return why->second;
    if (member.pod->cordoned_host.empty()) return "";
    return fmt::format("{}host {} is cordoned", kOwnDrainPrefix, member.pod->cordoned_host);
  }

  void TendPod(const Member& member) {
    const NodeRow* node = member.node;
    const bool takes_jobs =
        node != nullptr && node->responding && !node->condition.drain && !node->condition.down;
    if ((leaving_.contains(member.ordinal) && !Busy(member) && !takes_jobs) ||
        (member.pod && member.pod->phase == PodPhase::kEnded)) {
      plan_.delete_pods.push_back(member.ordinal);
    }
    if (node == nullptr) return;
    const NodeCondition& condition = node->condition;
    // The pod drained itself, and its agent has not been replaced since.
    if (condition.reason == kStoppingDrain && !IsForeseen(*node) &&
        node->agent.start_time < condition.reason_time)
      return;
    if (const std::string why = WhyDrained(member); !why.empty()) {
      if (HasOwnDrain(*node) ? why != condition.reason && HasLivePod(member)
                             : !condition.drain && !condition.down)
        plan_.drains.push_back({member.ordinal, why});
    } else if (HasOwnDrain(*node) && (IsServing(member) || IsForeseen(*node))) {
      plan_.undrains.push_back(member.ordinal);
    }
  }

  void TendNode(const Member& member) {
    const NodeRow* node = member.node;
    if (node != nullptr && (node->jobs != 0 || node->completing)) return;
    if (!names_.contains(member.ordinal)) {
      if (node != nullptr && !member.pod) plan_.delete_nodes.push_back(member.ordinal);
      return;
    }
    if (node != nullptr && IsSetDownByAdministrator(*node)) return;
    const bool agent_is_gone = node != nullptr && !node->responding &&
                               (!member.pod || member.pod->address != node->config.address);
    if (node == nullptr ||
        (IsForeseen(*node) ? !LooksAsForeseen(node->config, goal_.foreseen) : agent_is_gone))
      plan_.foresee_nodes.push_back(member.ordinal);
  }

  const PoolGoal& goal_;
  const PoolMoment& moment_;
  std::map<uint32_t, Member> members_;
  std::vector<const Member*> staying_;
  std::map<uint32_t, std::string> leaving_;  // With the reasons for their drains.
  std::set<uint32_t> names_;                 // Those that are to be nodes, with or without a pod.
  std::set<uint32_t> trials_;
  PoolPlan plan_;
};

}  // namespace

bool HasLivePod(const Member& member) {
  return member.pod &&
         (member.pod->phase == PodPhase::kPending || member.pod->phase == PodPhase::kRunning);
}

bool IsServing(const Member& member) {
  return HasLivePod(member) && member.node != nullptr && member.node->responding &&
         member.node->config.address == member.pod->address;
}

bool IsBusy(const Member& member, bool controller_answers) {
  if (!controller_answers) return member.pod && member.pod->phase != PodPhase::kPending;
  const NodeRow* node = member.node;
  if (node == nullptr) return false;
  return node->jobs != 0 || node->completing ||
         !(node->responding || node->condition.down || IsForeseen(*node));
}

bool IsForeseen(const NodeRow& node) { return !node.registered && !node.responding; }

PoolPlan PlanPool(const PoolGoal& goal, std::vector<Member> members, const PoolMoment& moment) {
  return PoolPlanner(goal, std::move(members), moment).Run();
}

}  // namespace drover::kube
