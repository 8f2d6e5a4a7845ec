// scontrol create, update and delete reservation.

#include <algorithm>
#include <bit>
#include <set>

#include "base/host_list.h"
#include "base/text.h"
#include "core/request_limits.h"
#include "core/reservation_access.h"
#include "core/reservations.h"
#include "core/reserved_nodes.h"
#include "model/limits.h"
#include "model/scheduling_config.h"
#include "scheduler/constraint.h"

namespace drover {
namespace {

using Action = ChangeReservation::Action;
using Flag = ReservationFlag;
using Kind = ListChange::Kind;
using Names = std::vector<std::string>;

constexpr size_t kMaxReservations = 4096;
constexpr size_t kMaxAccessNames = 10'000;
constexpr Duration kYear = std::chrono::days(365);
constexpr Duration kFurthest = 100 * kYear;
// StartTime=now is worked out by the command, which may then have had to wait.
constexpr Duration kMostLateness = std::chrono::minutes(10);
constexpr Duration kUsualPurgeTime = std::chrono::minutes(5);

constexpr uint32_t kRepeatFlags = Bit(Flag::kHourly) | Bit(Flag::kDaily) | Bit(Flag::kWeekday) |
                                  Bit(Flag::kWeekend) | Bit(Flag::kWeekly);
constexpr uint32_t kOwnFlags = Bit(Flag::kSpecificNodes) | Bit(Flag::kAllNodes);
constexpr uint32_t kKnownFlags = 2 * Bit(Flag::kNoHoldAfter) - 1;

Error BadTime(std::string_view why) { return Fail("Invalid time specified: {}", why); }
Error Unsuitable(std::string_view why) { return Fail("Requested reservation is invalid: {}", why); }

Status CheckName(std::string_view what, const std::string& name) {
  RETURN_IF_ERROR(CheckLength(what, name, kMaxNameBytes));
  if (!name.empty() && Printable(name) == name && name.find_first_of(", ") == std::string::npos)
    return {};
  return Unsuitable(fmt::format("{} cannot be {}", what, Quoted(name)));
}

// Taking a name from a list of those who may, or from an empty one, denies it; and the reverse.
Status ChangeAccess(const ListChange& change, std::string_view phrase, AccessList& list) {
  if (change.kind == Kind::kSet) list = {};
  const bool only_adds = list.names.empty();
  if (list.names.size() + change.names.size() > kMaxAccessNames)
    return Fail("{}: a list has at most {} names", phrase, kMaxAccessNames);
  for (std::string name : change.names) {
    const bool minus = name.starts_with('-') || change.kind == Kind::kRemove;
    if (name.starts_with('-') || name.starts_with('+')) name.erase(0, 1);
    RETURN_IF_ERROR(CheckName("a name in a list", name));
    if (only_adds && list.names.empty()) list.denies = minus;
    if (minus == list.denies) {
      if (std::ranges::count(list.names, name) == 0) list.names.push_back(std::move(name));
    } else if (only_adds) {
      return Fail("{}: a list either allows or denies", phrase);
    } else {
      std::erase(list.names, name);
    }
  }
  return {};
}

Status CheckAccounts(const Cluster& cluster, const Names& accounts, const Names& before) {
  const DirectoryIndex& directory = *cluster.directory();
  // Where none have been made, jobs name any account that they like.
  if (!cluster.config().scheduling->enforce.associations &&
      directory.directory().accounts.size() <= 1)
    return {};
  for (const std::string& name : accounts) {
    if (directory.OfAccount(name) != nullptr || std::ranges::count(before, name) != 0) continue;
    return Fail(
        "Invalid account or account/partition combination specified: there is no account {}",
        Quoted(name));
  }
  return {};
}

class Editor {
 public:
  // A new reservation has no id yet.
  Editor(const Cluster& cluster, const ChangeReservation& request, const Reservation& before)
      : cluster_(cluster), request_(request), before_(before), edited_(before) {}

  Result<Reservation> Edit() {
    RETURN_IF_ERROR(SetFlags());
    RETURN_IF_ERROR(SetTimes());
    RETURN_IF_ERROR(SetAccess());
    if (is_new()) RETURN_IF_ERROR(SetName());
    RETURN_IF_ERROR(SetLicenses());
    RETURN_IF_ERROR(SetNodes());
    const bool moved_up = edited_.start < before_.start;
    RETURN_IF_ERROR(CheckVacancy(cluster_, edited_, moved_up ? Names() : before_.nodes));
    return edited_;
  }

 private:
  bool is_new() const { return before_.id == 0; }

  Status SetFlags() {
    if (((request_.set_flags | request_.cleared_flags) & (kOwnFlags | ~kKnownFlags)) != 0)
      return Unsuitable("this controller does not take one of its flags");
    edited_.flags = (edited_.flags & ~request_.cleared_flags) | request_.set_flags;
    if (std::popcount(edited_.flags & kRepeatFlags) > 1)
      return Unsuitable("it can have only one of HOURLY, DAILY, WEEKDAY, WEEKEND and WEEKLY");
    if ((request_.set_flags & Bit(Flag::kPurgeWhenIdle)) != 0) {
      edited_.purge_after = request_.purge_after.value_or(kUsualPurgeTime);
      edited_.idle_since = {};
      if (edited_.purge_after <= Duration() || edited_.purge_after > kFurthest)
        return BadTime("PURGE_COMP needs a definite time");
    }
    return {};
  }

  Status SetStart(Time start) {
    const Time now = cluster_.now();
    if (start < now - kMostLateness) return BadTime("the start is in the past");
    if (start > now + kFurthest) return BadTime("the start is too far away");
    if (!is_new() && before_.start <= now) return Fail("Reservation already started");
    edited_.start = edited_.first_start = std::chrono::floor<std::chrono::seconds>(start);
    return {};
  }

  Status SetTimes() {
    if (is_new() && !request_.start) return BadTime("a start time must be given");
    if (request_.start && *request_.start != before_.start)
      RETURN_IF_ERROR(SetStart(*request_.start));
    if ((edited_.flags & kRepeatFlags) != (before_.flags & kRepeatFlags))
      edited_.first_start = edited_.start;
    Duration& duration = edited_.duration;
    if (request_.duration) duration = *request_.duration >= kUnlimited ? kYear : *request_.duration;
    if (request_.end) {
      const Time end = std::clamp(*request_.end, Time(), Time(kUnlimited));
      duration = std::chrono::floor<std::chrono::seconds>(end) - edited_.start;
    }
    duration = std::max(duration, Duration()) +
               std::clamp(request_.duration_change.value_or(Duration()), -kUnlimited, kUnlimited);
    if (duration <= Duration()) return BadTime("the end must be after the start");
    if (duration > kFurthest) return BadTime("the end is too far away");
    if (edited_.end() == before_.end()) return {};
    if (edited_.end() < cluster_.now() - kMostLateness) return BadTime("the end is in the past");
    edited_.ended = false;
    return {};
  }

  Status SetAccess() {
    if (request_.users)
      RETURN_IF_ERROR(ChangeAccess(*request_.users, "Invalid user id", edited_.users));
    if (request_.groups)
      RETURN_IF_ERROR(ChangeAccess(*request_.groups, "Invalid group id", edited_.groups));
    if (request_.accounts) {
      ListChange change = *request_.accounts;
      for (std::string& name : change.names) name = ToLower(name);
      RETURN_IF_ERROR(ChangeAccess(
          change, "Invalid account or account/partition combination specified", edited_.accounts));
      RETURN_IF_ERROR(CheckAccounts(cluster_, edited_.accounts.names, before_.accounts.names));
    }
    if (edited_.groups.denies) return Fail("Invalid group id: groups cannot be denied");
    if (!edited_.users.names.empty() && !edited_.groups.names.empty())
      return Fail("Reservations can't have users and groups specified, only one or the other");
    if (FirstAccessList().names.empty())
      return Fail("Reservation request lacks users, groups or accounts");
    return {};
  }

  const AccessList& FirstAccessList() const {
    if (!edited_.accounts.names.empty()) return edited_.accounts;
    return edited_.users.names.empty() ? edited_.groups : edited_.users;
  }

  Status SetName() {
    const auto& all = cluster_.state().reservations;
    if (all.size() >= kMaxReservations)
      return Unsuitable(fmt::format("a cluster has at most {} reservations", kMaxReservations));
    edited_.id = cluster_.state().last_reservation_id;
    do {
      ++edited_.id;
      edited_.name = request_.name.empty()
                         ? fmt::format("{}_{}", FirstAccessList().names.front(), edited_.id)
                         : request_.name;
    } while (request_.name.empty() && all.contains(edited_.name));
    if (all.contains(edited_.name)) return Fail("Duplicate reservation name");
    return CheckName("its name", edited_.name);
  }

  Status SetLicenses() {
    if (!request_.licenses) return {};
    edited_.licenses = request_.licenses->items;
    std::set<std::string_view> seen;
    for (const auto& [name, count] : edited_.licenses) {
      if (count == 0 || !seen.insert(name).second)
        return Fail("Invalid license specification: give {} once, with a count", Quoted(name));
    }
    return {};
  }

  Status SetPlace() {
    if (request_.partition) {
      edited_.partition = *request_.partition;
      if (!edited_.partition.empty() && cluster_.FindPartition(edited_.partition) == nullptr)
        return Fail("Invalid partition name specified");
    }
    if (request_.features) {
      RETURN_IF_ERROR(CheckLength("the features", *request_.features, kMaxTextBytes));
      if (!request_.features->empty()) RETURN_IF_ERROR(ParseConstraint(*request_.features));
      edited_.features = *request_.features;
    }
    return {};
  }

  // ALL is the partition's nodes, if it has a partition.
  void TakeAllNodes() {
    edited_.flags |= Bit(Flag::kSpecificNodes) |
                     Bit(edited_.partition.empty() ? Flag::kAllNodes : Flag::kPartitionNodes);
  }

  Status NameNodes(const ListChange& change) {
    edited_.flags &= ~(Bit(Flag::kAllNodes) | Bit(Flag::kPartitionNodes));
    if (change.names.size() == 1 && EqualsIgnoreCase(change.names[0], "ALL") &&
        change.kind == Kind::kSet) {
      TakeAllNodes();
      return {};
    }
    if (change.kind == Kind::kSet) edited_.nodes.clear();
    std::set<std::string> nodes(edited_.nodes.begin(), edited_.nodes.end());
    ASSIGN_OR_RETURN(const Names named, ExpandHostList(Join(change.names, ",")));
    for (const std::string& node : named) {
      if (cluster_.FindNode(node) == nullptr)
        return Fail("Invalid node name specified: there is no node {}", Quoted(node));
      if (change.kind == Kind::kRemove) {
        nodes.erase(node);
      } else {
        nodes.insert(node);
      }
    }
    edited_.nodes.assign(nodes.begin(), nodes.end());
    edited_.flags &= ~Bit(Flag::kSpecificNodes);
    if (!nodes.empty()) edited_.flags |= Bit(Flag::kSpecificNodes);
    return {};
  }

  Status SetNodes() {
    RETURN_IF_ERROR(SetPlace());
    std::optional<size_t> count = request_.node_count;
    if (request_.nodes) RETURN_IF_ERROR(NameNodes(*request_.nodes));
    const bool emptied = request_.nodes && request_.nodes->names.empty();
    if (emptied && !count && !edited_.Has(Flag::kAnyNodes)) count = before_.nodes.size();
    if (is_new() && !request_.nodes && !count && !edited_.partition.empty()) TakeAllNodes();
    if (count) edited_.flags &= ~(Bit(Flag::kAllNodes) | Bit(Flag::kPartitionNodes));
    if ((request_.set_flags & Bit(Flag::kPartitionNodes)) != 0 &&
        (edited_.partition.empty() || !edited_.Has(Flag::kPartitionNodes)))
      return Unsuitable("PART_NODES needs PartitionName and Nodes=ALL");
    CompleteNodes(cluster_, edited_);
    if (count) RETURN_IF_ERROR(Resize(cluster_, edited_, *count));
    CompleteNodes(cluster_, edited_);
    if (edited_.Has(Flag::kReplaceDown) &&
        (edited_.Has(Flag::kSpecificNodes) || edited_.Has(Flag::kStatic) ||
         edited_.Has(Flag::kMaintenance)))
      return Unsuitable("REPLACE_DOWN needs NodeCnt, and neither STATIC_ALLOC nor MAINT");
    if (edited_.nodes.empty() && (edited_.licenses.empty() || !edited_.Has(Flag::kAnyNodes)))
      return Fail("Invalid node name specified: it needs nodes, or Licenses and Flags=ANY_NODES");
    return {};
  }

  const Cluster& cluster_;
  const ChangeReservation& request_;
  const Reservation& before_;
  Reservation edited_;
};

// Of a job's owner only the primary group is known, so the others count while no group is dropped.
void ReviewWaitingJobs(Cluster& cluster, const Reservation& before, const Reservation& after) {
  const auto stays = [&](const std::string& group) {
    return std::ranges::count(after.groups.names, group) != 0;
  };
  const Names groups =
      std::ranges::all_of(before.groups.names, stays) ? before.groups.names : Names();
  for (const Shared<Job>& job : JobsOf(cluster, after)) {
    if (job->state == JobState::kPending && !Admits(cluster, after, *job, groups))
      TurnAway(cluster, after, *job);
  }
}

Status CheckUnused(const Cluster& cluster, const Reservation& reservation, bool by_waiting_jobs) {
  for (const Shared<Job>& job : JobsOf(cluster, reservation)) {
    if (!by_waiting_jobs && job->state == JobState::kPending) continue;
    return Fail("Requested reservation is in use: by job {}", DisplayId(*job));
  }
  return {};
}

Result<ReservationChanged> Work(const Cluster& cluster, const ChangeReservation& request,
                                const Reservation& before) {
  if (request.action == Action::kDelete) {
    RETURN_IF_ERROR(CheckUnused(cluster, before, true));
    return ReservationChanged{before, true};
  }
  ASSIGN_OR_RETURN(Reservation edited, Editor(cluster, request, before).Edit());
  if (!request.skip) return ReservationChanged{std::move(edited)};
  if (!Recurs(edited)) return Fail("Reservation given is not skipable, try deleting instead");
  RETURN_IF_ERROR(CheckUnused(cluster, before, false));
  return ReservationChanged{NextOccurrence(cluster, std::move(edited))};
}

}  // namespace

Result<ReservationRows> Decide(Cluster& cluster, const RequestContext& context,
                               const ChangeReservation& request) {
  const auto& all = cluster.state().reservations;
  const auto reply = [&](const std::string& name) {
    const auto found = all.find(name);
    return ReservationRows{{found == all.end() ? Reservation{.name = name} : found->second},
                           cluster.now()};
  };
  if (const Shared<Answered> earlier = EarlierAnswer(cluster, context)) return reply(earlier->name);
  Reservation before;
  if (request.action != Action::kCreate) {
    const auto found = all.find(request.name);
    if (found == all.end())
      return Unsuitable(fmt::format("there is no reservation {}", Quoted(request.name)));
    before = found->second;
  }
  ASSIGN_OR_RETURN(const ReservationChanged change, Work(cluster, request, before));
  cluster.Emit(change);
  ReviewWaitingJobs(cluster, before, change.reservation);
  cluster.Emit(Answered{.request_id = context.request_id,
                        .uid = context.caller.owner.uid,
                        .name = change.reservation.name});
  return reply(change.reservation.name);
}

}  // namespace drover
