#include "cli/control/nodes.h"

#include <algorithm>
#include <utility>

#include "base/host_list.h"
#include "cli/control/reservations.h"
#include "cli/control/update.h"
#include "config/settings.h"

namespace drover {
namespace {

using InventoryAction = ChangeInventory::Action;
using Kind = Assignment::Kind;
using State = UpdateNodes::State;

bool NamesNodes(const Assignment& assignment) { return Abbreviates(assignment.key, "NodeName", 4); }
bool NamesPartition(const Assignment& assignment) {
  return Abbreviates(assignment.key, "PartitionName", 3);
}

std::string Unquoted(const std::string& value) {
  const bool quoted = value.size() >= 2 && value.starts_with('"') && value.ends_with('"');
  return quoted ? value.substr(1, value.size() - 2) : value;
}

Status CreateFrom(Session& session, Assignments assignments, const Assignment& name) {
  const bool nodes = NamesNodes(name);
  const std::vector<SettingSpec> known =
      SettingsOf(nodes ? SettingScope::kNode : SettingScope::kPartition);
  ChangeInventory request{nodes ? InventoryAction::kCreateNodes : InventoryAction::kCreatePartition,
                          name.value};
  for (const Assignment& assignment : assignments) {
    if (assignment.kind != Kind::kSet) return Unsupported(assignment);
    if (&assignment == &name) continue;
    const SettingSpec* setting = FindKey(known, assignment.key);
    if (setting == &known.front()) return Unsupported(assignment);
    request.settings.push_back({setting != nullptr ? std::string(setting->name) : assignment.key,
                                Unquoted(assignment.value)});
  }
  RETURN_IF_ERROR(Ask(session, nodes ? "Error creating node(s)" : "Error creating the partition",
                      std::move(request)));
  return {};
}

Status Send(Session& session, std::string_view call_name, const std::string& list,
            UpdateNodes request) {
  ASSIGN_OR_RETURN(request.nodes, ChooseNodes(session, call_name, list));
  if (request.nodes.empty()) return Fail("{}: Invalid node name specified", call_name);
  RETURN_IF_ERROR(Ask(session, call_name, std::move(request)));
  return {};
}

}  // namespace

Result<std::vector<std::string>> ChooseNodes(Session& session, std::string_view call_name,
                                             const std::string& list) {
  if (!EqualsIgnoreCase(list, "ALL")) {
    Result<std::vector<std::string>> names = ExpandHostList(list);
    if (names.ok()) return names;
    return Fail("{}: Invalid node name specified: {}", call_name, names.error().message);
  }
  ASSIGN_OR_RETURN(const ClusterRows cluster, Ask(session, call_name, ListNodes()));
  std::vector<std::string> names;
  names.reserve(cluster.nodes.size());
  for (const NodeRow& node : cluster.nodes) {
    if (!node.future) names.push_back(node.config.name);
  }
  return names;
}

Status CreateEntity(Session& session, Words words) {
  std::vector<Assignment> assignments;
  for (const std::string& word : words) assignments.push_back(ParseAssignment(word));
  // A reservation has the key PartitionName too.
  if (std::ranges::any_of(assignments, ChoosesReservation)) return Create(session, words);
  const auto name = std::ranges::find_if(assignments, [](const Assignment& assignment) {
    return NamesNodes(assignment) || NamesPartition(assignment);
  });
  if (name != assignments.end()) return CreateFrom(session, assignments, *name);
  return Fail(
      "scontrol: error: Invalid creation entity: {}; give NodeName, PartitionName or Reservation",
      Printable(words[0]));
}

Status DeleteEntity(Session& session, Words words) {
  const Assignment first = ParseAssignment(words[0]);
  if (ChoosesReservation(first)) return Delete(session, words);
  const bool nodes = NamesNodes(first);
  if (!nodes && !NamesPartition(first)) {
    return Fail("Invalid deletion entity: {}; give NodeName, PartitionName or ReservationName",
                Printable(words[0]));
  }
  const bool apart = first.kind == Kind::kBare;
  if (words.size() != (apart ? 2 : 1) || (!apart && first.kind != Kind::kSet))
    return Fail("delete takes one {}=NAME", nodes ? "NodeName" : "PartitionName");
  RETURN_IF_ERROR(
      Ask(session, (nodes ? "delete_node " : "delete_partition ") + Printable(words[0]),
          ChangeInventory{nodes ? InventoryAction::kDeleteNodes : InventoryAction::kDeletePartition,
                          apart ? words[1] : first.value}));
  return {};
}

Status RebootNodes(Session& session, Words words) {
  UpdateNodes request{.state = State::kReboot};
  std::string list;
  for (const std::string& word : words) {
    const Assignment assignment = ParseAssignment(word);
    const bool sets = assignment.kind == Kind::kSet;
    if (EqualsIgnoreCase(word, "ASAP")) {
      request.state = State::kRebootAsap;
    } else if (sets && EqualsIgnoreCase(assignment.key, "Reason")) {
      request.reason = Unquoted(assignment.value);
    } else if (sets && EqualsIgnoreCase(assignment.key, "NextState")) {
      const bool down = Abbreviates(assignment.value, "DOWN", 1);
      if (!down && !Abbreviates(assignment.value, "RESUME", 1)) {
        return Fail("Invalid state: {}\n Valid states: DOWN, RESUME", Printable(assignment.value));
      }
      request.next_state = down ? NodePower::NextState::kDown : NodePower::NextState::kResume;
    } else if (assignment.kind != Kind::kBare) {
      return Unsupported(assignment);
    } else if (!std::exchange(list, word).empty()) {
      return Fail("too many arguments for keyword:reboot");
    }
  }
  if (list.empty()) return Fail("Missing node list. Specify ALL|<NodeList>");
  return Send(session, "scontrol_reboot_nodes error", list, std::move(request));
}

Status CancelReboot(Session& session, Words words) {
  return Send(session, "slurm_update error", words[0], {.state = State::kCancelReboot});
}

Status PowerNodes(Session& session, Words words) {
  const bool up = EqualsIgnoreCase(words[0], "up");
  if (!up && !EqualsIgnoreCase(words[0], "down"))
    return Fail("unexpected argument:{}; use power up or power down", Printable(words[0]));
  UpdateNodes request{.state = up ? State::kPowerUp : State::kPowerDown};
  std::string list;
  for (const std::string& word : words.subspan(1)) {
    const Assignment assignment = ParseAssignment(word);
    if (!up && EqualsIgnoreCase(word, "ASAP")) {
      request.state = State::kPowerDownAsap;
    } else if (!up && EqualsIgnoreCase(word, "FORCE")) {
      request.state = State::kPowerDownForce;
    } else if (!up && assignment.kind == Kind::kSet && EqualsIgnoreCase(assignment.key, "Reason")) {
      request.reason = Unquoted(assignment.value);
    } else if (assignment.kind != Kind::kBare) {
      return Unsupported(assignment);
    } else if (!std::exchange(list, word).empty()) {
      return Fail("too many arguments for keyword:power");
    }
  }
  if (list.empty()) return Fail("Missing node list. Specify ALL|<NodeList>");
  return Send(session, "scontrol_power_nodes error", list, std::move(request));
}

}  // namespace drover
