// Tells what an update is of, and makes those of nodes and partitions.

#include "cli/control/update.h"

#include <algorithm>
#include <array>
#include <set>
#include <utility>
#include <vector>

#include "base/host_list.h"
#include "cli/control/nodes.h"
#include "cli/control/reservations.h"
#include "config/settings.h"
#include "config/slurm_conf.h"

namespace drover {
namespace {

using Kind = Assignment::Kind;
using Names = std::vector<std::string>;

constexpr std::string_view kCallName = "slurm_update error";

bool ChoosesJob(const Assignment& assignment) {
  return Abbreviates(assignment.key, "JobId", 3) || Abbreviates(assignment.key, "JobName", 4);
}
bool ChoosesNode(const Assignment& assignment) {
  return Abbreviates(assignment.key, "NodeName", 3);
}
bool ChoosesPartition(const Assignment& assignment) {
  return Abbreviates(assignment.key, "PartitionName", 3);
}

Status SetNodeState(UpdateNodes& update, const std::string& value) {
  using State = UpdateNodes::State;
  constexpr auto kStates = std::to_array<std::pair<std::string_view, State>>({
      {"DRAIN", State::kDrain},
      {"DRAINED", State::kDrain},
      {"FAIL", State::kFail},
      {"DOWN", State::kDown},
      {"RESUME", State::kResume},
      {"UNDRAIN", State::kUndrain},
      {"IDLE", State::kIdle},
      {"FUTURE", State::kFuture},
      {"CANCEL_REBOOT", State::kCancelReboot},
      {"POWER_DOWN", State::kPowerDown},
      {"POWER_DOWN_ASAP", State::kPowerDownAsap},
      {"POWER_DOWN_FORCE", State::kPowerDownForce},
      {"POWER_UP", State::kPowerUp},
  });
  for (const auto& [name, state] : kStates) {
    if (!Abbreviates(value, name, name.starts_with("POWER") ? 7 : 3)) continue;
    update.state = state;
    return {};
  }
  return Fail(
      "Invalid input: state={}\nRequest aborted\n"
      "Valid states are: CANCEL_REBOOT DOWN DRAIN FAIL FUTURE IDLE POWER_DOWN POWER_DOWN_ASAP "
      "POWER_DOWN_FORCE POWER_UP RESUME UNDRAIN",
      Printable(value));
}

Status SetReason(UpdateNodes& update, const std::string& value) {
  const bool quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
  update.reason = quoted ? value.substr(1, value.size() - 2) : value;
  return {};
}

Status SetWeight(UpdateNodes& update, const std::string& value) {
  const Result<uint32_t> weight = ParseUint32(value);
  if (!weight.ok())
    return Fail("scontrol: error: Invalid Weight value: {}", weight.error().message);
  update.weight = *weight;
  return {};
}

Status SetFeatures(UpdateNodes& update, const std::string& value) {
  update.features = {SplitList(value)};
  return {};
}

template <std::optional<std::string> UpdateNodes::* Member>
Status SetNodeText(UpdateNodes& update, const std::string& value) {
  update.*Member = value;
  return {};
}

template <Names UpdateNodes::* Member>
Status SetHosts(UpdateNodes& update, const std::string& value) {
  Result<Names> hosts = ExpandHostList(value);
  if (!hosts.ok()) return Fail("scontrol: error: Invalid input: {}", hosts.error().message);
  if (hosts->empty()) return Fail("scontrol: error: Invalid input: no name or address is given");
  update.*Member = *std::move(hosts);
  return {};
}

struct NodeKey {
  std::string_view name;
  Status (*set)(UpdateNodes& update, const std::string& value) = nullptr;
};

constexpr auto kNodeKeys = std::to_array<NodeKey>({
    {"AvailableFeatures", SetFeatures},
    {"Comment", SetNodeText<&UpdateNodes::comment>},
    {"Extra", SetNodeText<&UpdateNodes::extra>},
    {"Features", SetFeatures},
    {"NodeAddr", SetHosts<&UpdateNodes::addresses>},
    {"NodeHostName", SetHosts<&UpdateNodes::hostnames>},
    {"Reason", SetReason},
    {"State", SetNodeState},
    {"Weight", SetWeight},
});

Status UpdateNode(Session& session, Assignments assignments) {
  using State = UpdateNodes::State;
  UpdateNodes update;
  bool changes = false;
  for (const Assignment& assignment : assignments) {
    if (assignment.kind != Kind::kSet) return Unsupported(assignment);
    if (ChoosesNode(assignment)) {
      ASSIGN_OR_RETURN(update.nodes, ChooseNodes(session, kCallName, assignment.value));
      continue;
    }
    const NodeKey* key = FindKey(kNodeKeys, assignment.key);
    if (key == nullptr) return Unsupported(assignment);
    RETURN_IF_ERROR(key->set(update, assignment.value));
    changes = true;
  }
  if (!changes) return Fail("No changes specified");
  if (update.nodes.empty()) return Fail("{}: Invalid node name specified", kCallName);
  if ((update.state == State::kDown || update.state == State::kDrain ||
       update.state == State::kFail) &&
      update.reason.value_or("").empty()) {
    return Fail("You must specify a reason when DOWNING or DRAINING a node. Request denied");
  }
  RETURN_IF_ERROR(Ask(session, kCallName, std::move(update)));
  return {};
}

struct PartitionList {
  std::string_view name;
  Names Partition::* list = nullptr;
};

constexpr auto kPartitionLists = std::to_array<PartitionList>({
    {"AllocNodes", &Partition::allow_submit_hosts},
    {"AllowAccounts", &Partition::allow_accounts},
    {"AllowGroups", &Partition::allow_groups},
    {"AllowQos", &Partition::allow_qos},
    {"DenyAccounts", &Partition::deny_accounts},
    {"DenyQos", &Partition::deny_qos},
    {"Nodes", &Partition::nodes},
});

// The whole list that a += or -= results in.
Result<std::string> ChangedList(const Partition& partition, const Assignment& assignment) {
  const PartitionList* key = FindKey(kPartitionLists, assignment.key);
  if (key == nullptr) return Unsupported(assignment);
  ASSIGN_OR_RETURN(const Names given, ExpandHostList(assignment.value));
  const std::set<std::string> named(given.begin(), given.end());
  Names list = partition.*key->list;
  std::erase_if(list, [&](const std::string& item) { return named.contains(item); });
  if (assignment.kind == Kind::kAdd) list.insert(list.end(), named.begin(), named.end());
  if (assignment.kind == Kind::kAdd && key->list == &Partition::nodes)
    list.insert(list.end(), partition.node_sets.begin(), partition.node_sets.end());
  return Join(list, ",");
}

Status ChangePartition(Session& session, Assignments assignments) {
  if (assignments.size() == 1) return Fail("scontrol: error: No changes specified");
  const std::string& name =
      std::find_if(assignments.begin(), assignments.end(), ChoosesPartition)->value;
  ASSIGN_OR_RETURN(ClusterRows cluster, Ask(session, kCallName, ListNodes()));
  const auto partition = std::find_if(cluster.partitions.begin(), cluster.partitions.end(),
                                      [&](const Partition& other) { return other.name == name; });
  if (partition == cluster.partitions.end()) {
    return Fail("{}: Invalid partition name specified", kCallName);
  }
  const std::vector<SettingSpec> settings = SettingsOf(SettingScope::kPartition);
  for (const Assignment& assignment : assignments) {
    if (assignment.kind == Kind::kBare) return Unsupported(assignment);
    if (ChoosesPartition(assignment)) continue;
    std::string value = assignment.value;
    if (assignment.kind != Kind::kSet) {
      ASSIGN_OR_RETURN(value, ChangedList(*partition, assignment));
    }
    const SettingSpec* setting = FindKey(settings, assignment.key);
    const std::string_view key = setting != nullptr ? setting->name : assignment.key;
    if (const Status set = SetPartitionValue(*partition, key, value); !set.ok()) {
      return Fail("scontrol: error: Invalid input: {}\nscontrol: error: {}",
                  Printable(assignment.word), set.error().message);
    }
  }
  RETURN_IF_ERROR(Ask(session, kCallName, UpdatePartition{*partition}));
  return {};
}

}  // namespace

Assignment ParseAssignment(const std::string& word) {
  const size_t equals = word.find('=');
  if (equals == std::string::npos) return {word, word, Kind::kBare};
  Assignment assignment{word, word.substr(0, equals), Kind::kSet, word.substr(equals + 1)};
  if (assignment.key.ends_with('+')) assignment.kind = Kind::kAdd;
  if (assignment.key.ends_with('-')) assignment.kind = Kind::kSubtract;
  if (assignment.kind != Kind::kSet) assignment.key.pop_back();
  return assignment;
}

Error Unsupported(const Assignment& assignment) {
  return Fail("{}: {}\nRequest aborted",
              assignment.kind == Kind::kBare ? "Invalid input"
                                             : "Update of this parameter is not supported",
              Printable(assignment.word));
}

namespace {

bool NamesEntity(const Assignment& assignment) {
  return ChoosesJob(assignment) || ChoosesNode(assignment) || ChoosesPartition(assignment) ||
         ChoosesReservation(assignment);
}

}  // namespace

Status Update(Session& session, Words words) {
  if (words.empty()) return Fail("too few arguments for update keyword");
  std::vector<Assignment> assignments;
  for (size_t i = 0; i < words.size(); ++i) {
    Assignment assignment = ParseAssignment(words[i]);
    // "job 7" stands for "job=7".
    if (assignment.kind == Kind::kBare && i + 1 < words.size() &&
        words[i + 1].find('=') == std::string::npos && NamesEntity(assignment)) {
      assignment.kind = Kind::kSet;
      assignment.value = words[++i];
    }
    assignments.push_back(std::move(assignment));
  }
  // "reservation ReservationName=r" names the kind twice.
  if (assignments.size() > 1 && assignments.front().kind == Kind::kBare &&
      NamesEntity(assignments.front()))
    assignments.erase(assignments.begin());
  const auto any = [&](bool (*test)(const Assignment&)) {
    return std::any_of(assignments.begin(), assignments.end(), test);
  };
  if (any(ChoosesJob)) return UpdateJob(session, assignments);
  if (any(ChoosesReservation)) return UpdateReservation(session, assignments);
  if (any(ChoosesNode)) return UpdateNode(session, assignments);
  if (any(ChoosesPartition)) return ChangePartition(session, assignments);
  return Fail(
      "No valid entity in update command\n"
      "Input line must include \"NodeName\", \"PartitionName\", \"Reservation\" or \"JobId\"; "
      "updating {} is not supported",
      Quoted(assignments.front().key));
}

}  // namespace drover
