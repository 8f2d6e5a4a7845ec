#include "views/node_view.h"

#include <algorithm>
#include <array>

#include "base/text.h"
#include "views/gres_text.h"

namespace drover {
namespace {

using Base = NodeState::Base;
using Phase = NodePower::Phase;
using Wish = NodePower::Wish;
using State = const NodeState&;

struct Spelling {
  std::string_view name;
  std::string_view compact;
};

// In the order of Base.
constexpr auto kBases = std::to_array<Spelling>({{"unknown", "unk"},
                                                 {"down", "down"},
                                                 {"idle", "idle"},
                                                 {"allocated", "alloc"},
                                                 {"mixed", "mix"},
                                                 {"future", "futr"}});

bool IsInMaintenanceAlone(State state) {
  return state.maintenance && !state.drain && !state.fail && !IsBusy(state) &&
         state.base != Base::kDown;
}

bool ConcernsReboot(State state) {
  return state.wish == Wish::kReboot || state.phase == Phase::kRebooting;
}

Spelling SpellingOf(State state) {
  if (ConcernsReboot(state) && !IsBusy(state)) return {"reboot", "boot"};
  if (state.drain)
    return IsBusy(state) ? Spelling{"draining", "drng"} : Spelling{"drained", "drain"};
  if (state.fail) return IsBusy(state) ? Spelling{"failing", "failg"} : Spelling{"fail", "fail"};
  if (state.completing && state.base == Base::kAllocated) return {"allocated+", "alloc+"};
  if (state.completing && state.base != Base::kDown) return {"completing", "comp"};
  if (IsInMaintenanceAlone(state)) return {"maint", "maint"};
  if (state.base == Base::kIdle && !state.silent && state.phase == Phase::kUp) {
    if (state.reserved) return {"reserved", "resv"};
    if (state.planned) return {"planned", "plnd"};
  }
  return kBases[static_cast<size_t>(state.base)];
}

const char* MarkOf(State state) {
  if (state.maintenance && !IsInMaintenanceAlone(state)) return "$";
  if (state.phase == Phase::kRebooting) return "^";
  if (state.wish == Wish::kReboot && IsBusy(state)) return "@";
  if (state.phase == Phase::kPoweringUp) return "#";
  if (state.phase == Phase::kPoweringDown) return "%";
  if (state.phase == Phase::kOff) return "~";
  if (state.wish == Wish::kPowerDown) return "!";
  if (state.silent) return "*";
  return state.planned && SpellingOf(state).name == "mixed" ? "-" : "";
}

struct StateTest {
  std::string_view names;
  bool (*holds)(State state);
};

bool Never(State /*state*/) { return false; }

// An abbreviation means the first name that it fits.
constexpr auto kStateTests = std::to_array<StateTest>({
    {"unknown", [](State s) { return s.base == Base::kUnknown; }},
    {"down", [](State s) { return s.base == Base::kDown; }},
    {"idle", [](State s) { return s.base == Base::kIdle; }},
    {"allocated", [](State s) { return s.base == Base::kAllocated || s.base == Base::kMixed; }},
    {"mixed", [](State s) { return s.base == Base::kMixed; }},
    {"future,futr", [](State s) { return s.base == Base::kFuture; }},
    {"drain", [](State s) { return s.drain; }},
    {"drained", [](State s) { return s.drain && !IsBusy(s); }},
    {"draining,drng", [](State s) { return s.drain && IsBusy(s); }},
    {"no_respond,not_responding", [](State s) { return s.silent; }},
    {"completing", [](State s) { return s.completing; }},
    {"fail", [](State s) { return s.fail; }},
    {"failing,failg", [](State s) { return s.fail && IsBusy(s); }},
    {"all", [](State /*state*/) { return true; }},
    {"maintenance", [](State s) { return s.maintenance; }},
    {"reserved,resv", [](State s) { return s.reserved; }},
    {"planned,plnd", [](State s) { return s.planned; }},
    {"cloud", [](State s) { return s.cloud; }},
    {"dynamic_norm", [](State s) { return s.dynamic; }},
    {"dynamic_future", [](State s) { return s.dynamic_future; }},
    {"power_down", [](State s) { return s.wish == Wish::kPowerDown; }},
    {"power_up", [](State s) { return s.wish == Wish::kPowerUp; }},
    {"powered_down", [](State s) { return s.phase == Phase::kOff; }},
    {"powering_down", [](State s) { return s.phase == Phase::kPoweringDown; }},
    {"powering_up", [](State s) { return s.phase == Phase::kPoweringUp; }},
    {"reboot,reboot_requested", [](State s) { return s.wish == Wish::kReboot; }},
    {"reboot^,reboot_issued", [](State s) { return s.phase == Phase::kRebooting; }},
    {"blocked,error,invalid_reg,npc,perfctrs", Never},
});

const StateTest* FindStateTest(std::string_view word) {
  for (const StateTest& test : kStateTests) {
    for (const std::string& name : Split(test.names, ',')) {
      if (!word.empty() && StartsWithIgnoreCase(name, word)) return &test;
    }
  }
  return nullptr;
}

}  // namespace

NodeState StateOf(const NodeRow& node) {
  const Phase phase = node.power.phase;
  NodeState state{.maintenance = node.in_maintenance,
                  .fail = node.condition.fail,
                  .silent = phase == Phase::kUp ? !node.responding : phase == Phase::kPoweringUp,
                  .completing = node.completing,
                  .drain = node.condition.drain && !node.condition.fail,
                  .reserved = !node.reservation.empty(),
                  .phase = phase,
                  .wish = node.power.wish,
                  .cloud = node.config.cloud,
                  .dynamic = node.config.dynamic,
                  .dynamic_future = node.dynamic_future};
  if (node.future) {
    state = {.base = Base::kFuture, .dynamic = state.dynamic};
  } else if (node.condition.down || (phase == Phase::kRebooting && node.allocated_cpus == 0)) {
    state.base = Base::kDown;
  } else if (node.allocated_cpus != 0) {
    state.base = node.allocated_cpus < node.config.hardware.cpus ? Base::kMixed : Base::kAllocated;
  } else if (node.registered || phase != Phase::kUp) {
    state.base = Base::kIdle;
  }
  state.planned = node.planned && (state.base == Base::kIdle || state.base == Base::kMixed);
  return state;
}

bool IsBusy(const NodeState& state) {
  return state.completing || state.base == Base::kAllocated || state.base == Base::kMixed;
}

int64_t StateRank(const NodeState& state) {
  constexpr int64_t kRoomForWishes = 8;
  int64_t rank =
      static_cast<int64_t>(state.phase) * kRoomForWishes + static_cast<int64_t>(state.wish);
  for (const bool flag : {state.planned, state.maintenance, state.fail, state.silent,
                          state.completing, state.drain, state.reserved}) {
    rank = rank * 2 + (flag ? 1 : 0);
  }
  return rank * static_cast<int64_t>(kBases.size()) + static_cast<int64_t>(state.base);
}

std::string LongStateName(const NodeState& state) {
  return std::string(SpellingOf(state).name) + MarkOf(state);
}

std::string CompactStateName(const NodeState& state) {
  return std::string(SpellingOf(state).compact) + MarkOf(state);
}

std::string CompleteStateName(const NodeState& state) {
  std::string text(kBases[static_cast<size_t>(state.base)].name);
  for (const auto& [holds, name] : std::initializer_list<std::pair<bool, const char*>>{
           {state.cloud, "+cloud"},
           {state.completing, "+completing"},
           {state.drain, "+drain"},
           {state.dynamic_future, "+dynamic_future"},
           {state.dynamic, "+dynamic_norm"},
           {state.fail, "+fail"},
           {state.maintenance, "+maintenance"},
           {state.wish == Wish::kPowerDown, "+power_down"},
           {state.wish == Wish::kPowerUp, "+power_up"},
           {state.phase == Phase::kOff, "+powered_down"},
           {state.wish == Wish::kReboot, "+reboot_requested"},
           {state.phase == Phase::kRebooting, "+reboot_issued"},
           {state.reserved, "+reserved"},
           {state.silent, "+not_responding"},
           {state.planned, "+planned"},
           {state.phase == Phase::kPoweringUp, "+powering_up"},
           {state.phase == Phase::kPoweringDown, "+powering_down"}}) {
    if (holds) text += name;
  }
  return text;
}

Result<NodeStateFilter> NodeStateFilter::Parse(std::string_view text) {
  NodeStateFilter filter;
  std::string list(text);
  filter.needs_all_ = list.find_first_of("&+") != std::string::npos;
  std::replace_if(list.begin(), list.end(), [](char c) { return c == '&' || c == '+'; }, ',');
  for (const std::string& item : SplitList(list)) {
    const bool negated = item.starts_with('~');
    const StateTest* test = FindStateTest(item.substr(negated ? 1 : 0));
    if (test == nullptr) {
      return Fail(
          "Bad state string: \"{}\"\nvalid states: unknown,down,idle,allocated,mixed,future,drain,"
          "drained,draining,no_respond,completing,fail,failing,maint,reserved,planned,cloud,"
          "dynamic_norm,dynamic_future,power_down,power_up,powered_down,powering_down,powering_up,"
          "reboot_requested,reboot_issued",
          Printable(item));
    }
    filter.terms_.push_back({test->holds, negated});
  }
  return filter;
}

bool NodeStateFilter::Matches(const NodeState& state) const {
  const auto holds = [&](const Term& term) { return term.holds(state) != term.negated; };
  return needs_all_ || terms_.empty() ? std::all_of(terms_.begin(), terms_.end(), holds)
                                      : std::any_of(terms_.begin(), terms_.end(), holds);
}

bool IsOutOfService(const NodeState& state) {
  return state.drain || state.base == NodeState::Base::kDown;
}

UseTally TallyNodes(std::span<const NodeRow* const> nodes) {
  UseTally tally;
  for (const NodeRow* node : nodes) {
    const NodeState state = StateOf(*node);
    int64_t& unused = IsOutOfService(state) ? tally.other : tally.idle;
    ++(IsBusy(state) ? tally.allocated : unused);
  }
  return tally;
}

UseTally TallyCpus(std::span<const NodeRow* const> nodes) {
  UseTally tally;
  for (const NodeRow* node : nodes) {
    const int64_t total = node->config.hardware.cpus;
    const int64_t allocated = std::min<int64_t>(node->allocated_cpus, total);
    tally.allocated += allocated;
    (IsOutOfService(StateOf(*node)) ? tally.other : tally.idle) += total - allocated;
  }
  return tally;
}

std::string ShownReason(const NodeRow& node) {
  const std::string& own = node.condition.reason;
  const std::string faults = DeviceFaultsText(node.config);
  return own + (own.empty() || faults.empty() ? "" : "; ") + faults;
}

std::string LoadText(uint32_t load_percent) {
  return fmt::format("{}.{:02}", load_percent / 100, load_percent % 100);
}

std::string JobDefaultsText(const Partition& partition) {
  std::vector<std::string> defaults;
  if (partition.own_cpus_per_gpu != 0) {
    defaults.push_back(fmt::format("DefCpuPerGPU={}", partition.own_cpus_per_gpu));
  }
  if (partition.own_memory.default_per_gpu_mib != 0) {
    defaults.push_back(fmt::format("DefMemPerGPU={}", partition.own_memory.default_per_gpu_mib));
  }
  return Join(defaults, ",");
}

std::string_view PartitionStateName(PartitionState state) {
  switch (state) {
    case PartitionState::kUp:
      return "UP";
    case PartitionState::kDown:
      return "DOWN";
    case PartitionState::kDrain:
      return "DRAIN";
    case PartitionState::kInactive:
      break;
  }
  return "INACTIVE";
}

std::string OverSubscribeText(const Partition& partition) {
  if (partition.exclusive) return "EXCLUSIVE";
  if (partition.forces_oversubscription) return fmt::format("FORCE:{}", partition.jobs_per_cpu);
  return partition.jobs_per_cpu > 1 ? fmt::format("YES:{}", partition.jobs_per_cpu) : "NO";
}

std::string_view PreemptModeText(PreemptMode mode) {
  constexpr auto kNames = std::to_array<std::string_view>({"OFF", "CANCEL", "REQUEUE", "SUSPEND"});
  return kNames[std::min(static_cast<size_t>(mode), kNames.size() - 1)];
}

}  // namespace drover
