#include "cli/control/reservations.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/host_list.h"
#include "base/users.h"
#include "cli/control/shown_entry.h"
#include "model/licenses.h"
#include "views/job_view.h"

namespace drover {
namespace {

using ReservationAction = ChangeReservation::Action;
using Given = const Assignment&;
using Kind = Assignment::Kind;

struct Draft {
  ChangeReservation request;
  Time now = WallClockNow();  // One for all, so that times can be compared.
};

template <std::optional<Time> ChangeReservation::* Member>
Status SetTime(Draft& draft, Given given) {
  ASSIGN_OR_RETURN(draft.request.*Member, ParseTime(given.value, draft.now, Looking::kAhead));
  return {};
}

Status SetDuration(Draft& draft, Given given) {
  ASSIGN_OR_RETURN(Duration length, ParseDuration(given.value));
  if (length < kUnlimited) length = std::chrono::ceil<std::chrono::minutes>(length);
  if (given.kind == Kind::kSet) {
    draft.request.duration = length;
  } else {
    draft.request.duration_change = given.kind == Kind::kAdd ? length : -length;
  }
  return {};
}

ListChange ChangeOf(Given given, std::vector<std::string> names) {
  if (given.kind == Kind::kSet) return {ListChange::Kind::kSet, std::move(names)};
  return {given.kind == Kind::kAdd ? ListChange::Kind::kAdd : ListChange::Kind::kRemove,
          std::move(names)};
}

template <std::optional<ListChange> ChangeReservation::* Member>
Status SetList(Draft& draft, Given given) {
  draft.request.*Member = ChangeOf(given, SplitList(given.value));
  return {};
}

Status SetNodes(Draft& draft, Given given) {
  draft.request.nodes = ChangeOf(given, {});
  if (!given.value.empty()) draft.request.nodes->names = {given.value};
  return {};
}

// Several counts add up.
Status SetNodeCount(Draft& draft, Given given) {
  uint64_t total = 0;
  for (std::string_view text : Split(given.value, ',')) {
    const bool thousands = text.ends_with('k') || text.ends_with('K');
    if (thousands) text.remove_suffix(1);
    ASSIGN_OR_RETURN(const uint64_t count, ParseUint32(text));
    total += count * (thousands ? 1024 : 1);
  }
  if (total == 0 || total > kMaxHostsInList) return Fail("give from 1 to {}", kMaxHostsInList);
  draft.request.node_count = static_cast<uint32_t>(total);
  return {};
}

Status SetLicenses(Draft& draft, Given given) {
  std::vector<LicenseCount>& licenses = draft.request.licenses.emplace().items;
  if (given.value.empty()) return {};
  ASSIGN_OR_RETURN(licenses, ParseLicenses(given.value));
  return {};
}

Status SetTres(Draft& draft, Given given) {
  constexpr std::string_view kLicense = "license/";
  std::vector<std::string> licenses;
  for (const std::string& item : SplitList(given.value)) {
    const Assignment part = ParseAssignment(item);
    if (EqualsIgnoreCase(part.key, "node")) {
      RETURN_IF_ERROR(SetNodeCount(draft, part));
    } else if (StartsWithIgnoreCase(part.key, kLicense)) {
      licenses.push_back(fmt::format("{}:{}", part.key.substr(kLicense.size()), part.value));
    } else {
      return Fail("only whole nodes and licences can be reserved");
    }
  }
  return licenses.empty() ? Status() : SetLicenses(draft, {.value = Join(licenses, ",")});
}

Status SetFlags(Draft& draft, Given given) {
  ChangeReservation& request = draft.request;
  for (std::string_view item : SplitList(given.value)) {
    const bool clears = item.starts_with('-') || given.kind == Kind::kSubtract;
    if (item.starts_with('-') || item.starts_with('+')) item.remove_prefix(1);
    const size_t equals = item.find('=');
    ASSIGN_OR_RETURN(const ReservationFlag flag, ParseReservationFlag(item.substr(0, equals)));
    (clears ? request.cleared_flags : request.set_flags) |= Bit(flag);
    if (equals == std::string_view::npos) continue;
    if (flag != ReservationFlag::kPurgeWhenIdle) return Fail("only PURGE_COMP takes a value");
    ASSIGN_OR_RETURN(request.purge_after, ParseTimeLimit(item.substr(equals + 1)));
  }
  return {};
}

template <auto Member>
Status SetDraftText(Draft& draft, Given given) {
  draft.request.*Member = given.value;
  return {};
}

Status SetSkip(Draft& draft, Given /*given*/) {
  if (draft.request.action == ReservationAction::kCreate)
    return Fail("a new one cannot be skipped");
  draft.request.skip = true;
  return {};
}

struct Key {
  std::string_view name;
  size_t least_letters = 0;
  Status (*set)(Draft& draft, Given given) = nullptr;  // Null: refused.
  bool takes_signs = false;
};

constexpr auto kReservationKeys = std::to_array<Key>({
    {"Accounts", 1, SetList<&ChangeReservation::accounts>, true},
    {"BurstBuffer", 2},
    {"Comment", 3},
    {"CoreCnt", 5},
    {"CoreCount", 5},
    {"CPUCnt", 4},
    {"Duration", 1, SetDuration, true},
    {"EndTime", 1, SetTime<&ChangeReservation::end>},
    {"Features", 2, SetDraftText<&ChangeReservation::features>},
    {"Flags", 2, SetFlags, true},
    {"Groups", 1, SetList<&ChangeReservation::groups>, true},
    {"Licenses", 1, SetLicenses},
    {"MaxStartDelay", 1},
    {"NodeCnt", 5, SetNodeCount},
    {"NodeCount", 5, SetNodeCount},
    {"Nodes", 5, SetNodes, true},
    {"PartitionName", 1, SetDraftText<&ChangeReservation::partition>},
    {"QOS", 1},
    {"ReservationName", 1, SetDraftText<&ChangeReservation::name>},
    {"Skip", 2, SetSkip},
    {"StartTime", 1, SetTime<&ChangeReservation::start>},
    {"TRES", 1, SetTres},
    {"TRESPerNode", 5},
    {"Users", 1, SetList<&ChangeReservation::users>, true},
    {"Watts", 1},
});

Status Take(Draft& draft, Given given) {
  const auto* key = std::ranges::find_if(kReservationKeys, [&](const Key& known) {
    return Abbreviates(given.key, known.name, known.least_letters);
  });
  if (given.kind == Kind::kBare && ChoosesReservation(given)) return {};
  if (key == kReservationKeys.end() || (given.kind == Kind::kBare) != (key->set == SetSkip))
    return Fail("Unknown parameter {}", Printable(given.word));
  if (key->set == nullptr) return Fail("{} is not supported", key->name);
  if ((given.kind == Kind::kAdd || given.kind == Kind::kSubtract) && !key->takes_signs)
    return Fail("The +=/-= notation is not supported for {}", key->name);
  const Status set = key->set(draft, given);
  return set.ok() ? set : Fail("Invalid {}: {}", Printable(given.word), set.error().message);
}

Status CheckComplete(const ChangeReservation& request) {
  if (request.start && request.end && *request.start > *request.end)
    return Fail("Start time cannot be after end time");
  if (request.start && request.end && request.duration &&
      *request.start + *request.duration != *request.end)
    return Fail("StartTime + Duration does not equal EndTime");
  if (request.action == ReservationAction::kUpdate)
    return request.name.empty() ? Fail("Reservation must be given") : Status();
  if (!request.start) return Fail("A start time must be given");
  if (!request.end && !request.duration) return Fail("An end time or duration must be given");
  if (!request.nodes && !request.node_count && !request.licenses && !request.partition)
    return Fail("Nodes, NodeCnt, PartitionName or Licenses must be specified");
  if (!request.users && !request.groups && !request.accounts)
    return Fail("Either Users/Groups and/or Accounts must be specified");
  return {};
}

Result<ChangeReservation> MakeRequest(ReservationAction action, Assignments assignments) {
  Draft draft{{.action = action}};
  Status status;
  for (const Assignment& given : assignments) {
    if (status.ok()) status = Take(draft, given);
  }
  if (status.ok()) status = CheckComplete(draft.request);
  if (status.ok()) return draft.request;
  return Fail("scontrol: error: {}.  No reservation {}.", status.error().message,
              action == ReservationAction::kCreate ? "created" : "update");
}

// The controller knows users and groups by name. One that is gone can still be taken off a list.
Status Resolve(std::optional<ListChange>& list, bool updates, std::string_view what,
               Result<uint32_t> (*parse)(std::string_view), std::string (*name_of)(uint32_t)) {
  if (!list) return {};
  for (std::string& name : list->names) {
    const size_t sign = name.starts_with('-') || name.starts_with('+') ? 1 : 0;
    if (const Result<uint32_t> id = parse(name.substr(sign)); id.ok()) {
      name.replace(sign, std::string::npos, name_of(*id));
    } else if (!updates || list->kind != ListChange::Kind::kRemove) {
      return Fail("Invalid {0} id: there is no {0} {1}", what, Quoted(name.substr(sign)));
    }
  }
  return {};
}

Result<ReservationRows> Send(Session& session, std::string_view call_name,
                             ChangeReservation request) {
  const bool updates = request.action == ReservationAction::kUpdate;
  Status resolved = Resolve(request.users, updates, "user", ParseUid, UserName);
  if (resolved.ok()) resolved = Resolve(request.groups, updates, "group", ParseGid, GroupName);
  if (!resolved.ok()) return CallError(call_name, resolved.error());
  return Ask(session, call_name, std::move(request));
}

void ShowReservation(const Session& session, const Reservation& reservation, Time now) {
  ShownEntry entry;
  entry.AddLine("ReservationName={} StartTime={} EndTime={} Duration={}", reservation.name,
                FormatTimeForUser(reservation.start), FormatTimeForUser(reservation.end()),
                FormatLongDuration(reservation.duration));
  entry.AddLine("Nodes={} NodeCnt={} CoreCnt={} Features={} PartitionName={} Flags={}",
                OrNull(CompressHostList(reservation.nodes)), reservation.nodes.size(),
                reservation.cores, OrNull(reservation.features), OrNull(reservation.partition),
                FlagsText(reservation));
  entry.AddLine("TRES={}",
                reservation.cpus == 0 ? "(null)" : fmt::format("cpu={}", reservation.cpus));
  entry.AddLine("Users={} Groups={} Accounts={} Licenses={} State={} BurstBuffer=(null)",
                OrNull(ToString(reservation.users)), OrNull(ToString(reservation.groups)),
                OrNull(ToString(reservation.accounts)),
                OrNull(FormatLicenses(reservation.licenses)),
                reservation.IsActive(now) ? "ACTIVE" : "INACTIVE");
  entry.AddLine("MaxStartDelay=(null)");
  entry.Show(session.one_line);
}

}  // namespace

bool ChoosesReservation(const Assignment& assignment) {
  return Abbreviates(assignment.key, "ReservationName", 3);
}

Status Create(Session& session, Words words) {
  std::vector<Assignment> assignments;
  for (const std::string& word : words) assignments.push_back(ParseAssignment(word));
  ASSIGN_OR_RETURN(ChangeReservation request, MakeRequest(ReservationAction::kCreate, assignments));
  ASSIGN_OR_RETURN(const ReservationRows made,
                   Send(session, "Error creating the reservation", std::move(request)));
  for (const Reservation& reservation : made.reservations)
    Print(fmt::format("Reservation created: {}\n", Printable(reservation.name)));
  return {};
}

Status UpdateReservation(Session& session, Assignments assignments) {
  ASSIGN_OR_RETURN(ChangeReservation request, MakeRequest(ReservationAction::kUpdate, assignments));
  RETURN_IF_ERROR(Send(session, "Error updating the reservation", std::move(request)));
  Print("Reservation updated.\n");
  return {};
}

Status Delete(Session& session, Words words) {
  const Assignment first = ParseAssignment(words[0]);
  if (words.size() != (first.kind == Kind::kBare ? 2 : 1))
    return Fail("delete takes one ReservationName=NAME");
  RETURN_IF_ERROR(Send(
      session, "delete_reservation " + Printable(words[0]),
      {.action = ReservationAction::kDelete, .name = words.size() == 2 ? words[1] : first.value}));
  return {};
}

Status ShowReservations(Session& session, const std::string& name) {
  ASSIGN_OR_RETURN(ReservationRows rows,
                   Ask(session, "slurm_load_reservations error", ListReservations()));
  if (!name.empty()) {
    std::erase_if(rows.reservations, [&](const Reservation& other) { return other.name != name; });
    if (rows.reservations.empty()) return NotFound(session, "Reservation " + name);
  }
  if (rows.reservations.empty() && !session.quiet) Print("No reservations in the system\n");
  for (const Reservation& reservation : rows.reservations)
    ShowReservation(session, reservation, rows.now);
  return {};
}

// As in Slurm, a name that is not there is no failure.
Status ShowLicenses(Session& session, const std::string& name) {
  ASSIGN_OR_RETURN(const LicenseRows rows,
                   Ask(session, "slurm_load_licenses error", ListLicenses()));
  if (rows.licenses.empty()) Print("No licenses configured in Slurm.\n");
  for (const LicenseRow& row : rows.licenses) {
    if (!name.empty() && row.name != name) continue;
    Print(fmt::format("LicenseName={}{}Total={} Used={} Free={} Reserved={} Remote=no\n",
                      Printable(row.name), session.one_line ? " " : "\n    ", row.total, row.used,
                      row.total - std::min(row.total, row.used), row.reserved));
  }
  return {};
}

}  // namespace drover
