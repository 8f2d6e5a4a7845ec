#include "cli/control/show_loads.h"

#include <algorithm>
#include <array>
#include <iterator>

#include "base/text.h"
#include "base/users.h"
#include "cli/query/report.h"

namespace drover {
namespace {

using Lines = std::vector<std::string>;

Status ReadFlags(const std::vector<std::string>& flags, ListLoads& request) {
  for (const std::string& flag : flags) {
    if (Abbreviates(flag, "users", 1)) {
      request.with_users = true;
    } else if (Abbreviates(flag, "associations", 1)) {
      request.with_associations = true;
    } else if (Abbreviates(flag, "qos", 1)) {
      request.with_qos = true;
    } else {
      return Fail("invalid flag '{}', valid options are 'Assoc, QOS, and/or Users'",
                  Printable(flag));
    }
  }
  return {};
}

Result<ListLoads> ReadRequest(Words words) {
  ListLoads request;
  for (const std::string& word : words) {
    const size_t equals = word.find('=');
    if (equals == std::string::npos) return Fail("No value given for option {}", Printable(word));
    const std::string key = word.substr(0, equals);
    const std::vector<std::string> items = SplitList(word.substr(equals + 1));
    if (Abbreviates(key, "flags", 1)) {
      RETURN_IF_ERROR(ReadFlags(items, request));
      continue;
    }
    std::vector<std::string>* list = Abbreviates(key, "users", 1)      ? &request.users
                                     : Abbreviates(key, "accounts", 1) ? &request.accounts
                                     : Abbreviates(key, "qos", 1)      ? &request.qos
                                                                       : nullptr;
    if (list == nullptr) {
      return Fail("invalid entity:{} for keyword:show assoc_mgr; use users, accounts, qos or flags",
                  Printable(key));
    }
    list->insert(list->end(), items.begin(), items.end());
  }
  if (!request.with_users && !request.with_associations && !request.with_qos)
    request.with_users = request.with_associations = request.with_qos = true;
  return request;
}

std::string WithUid(const std::string& user) {
  const Result<UserEntry> entry = FindUser(user);
  // Slurm's mark for a user whom the system does not know.
  constexpr uint32_t kNoUid = UINT32_MAX - 1;
  return fmt::format("{}({})", user, entry.ok() ? entry->uid : kNoUid);
}

std::optional<uint64_t> Minutes(std::optional<Duration> wall) {
  return wall ? std::optional<uint64_t>(*wall / std::chrono::minutes(1)) : std::nullopt;
}

std::string IfSet(std::optional<uint64_t> limit) { return limit ? std::to_string(*limit) : ""; }

// As in 4(1), or N(1) without a limit.
std::string Taken(std::optional<uint64_t> limit, uint64_t used) {
  return fmt::format("{}({})", limit ? std::to_string(*limit) : "N", used);
}

std::string TakenIfSet(std::optional<uint64_t> limit, uint64_t used) {
  return limit ? Taken(limit, used) : "";
}

class Writer {
 public:
  Writer(const LoadRows& rows, bool one_line) : rows_(rows), one_line_(one_line) {}

  template <class Row>
  void Section(std::string_view title, std::string_view noun, const std::vector<Row>& rows) const {
    const std::string_view gap = one_line_ ? "" : "\n";
    if (rows.empty())
      return Print(fmt::format("{0}No {1} currently cached in Slurm.\n{0}", gap, noun));
    Print(fmt::format("{0}{1} Records\n{0}", gap, title));
    for (const Row& row : rows) {
      Lines lines = LinesOf(row);
      for (std::string& line : lines) line = Printable(line);
      Print(Join(lines, one_line_ ? " " : "\n    ") + '\n');
    }
  }

 private:
  std::string AllTaken(const TresLimits& limits, const std::vector<TresFigure>& used) const {
    Lines items;
    for (const std::string& name : rows_.resources) {
      const auto found = std::ranges::find(used, name, &TresFigure::name);
      const double amount = found == used.end() ? 0 : found->value;
      items.push_back(name + '=' + Taken(FindLimit(limits, name), static_cast<uint64_t>(amount)));
    }
    return Join(items, ",");
  }

  std::string AllSet(const TresLimits& limits) const {
    Lines items;
    for (const std::string& name : rows_.resources) {
      if (const std::optional<uint64_t> limit = FindLimit(limits, name))
        items.push_back(fmt::format("{}={}", name, *limit));
    }
    return Join(items, ",");
  }

  // The counts of jobs take two lines for an association, and one for a QOS.
  void AddGroup(const LimitSet& group, const JobLoad& load, bool split, Lines& lines) const {
    lines.push_back(fmt::format("GrpJobs={} GrpJobsAccrue={}", Taken(group.jobs, load.running_jobs),
                                Taken(group.accruing_jobs, load.accruing_jobs)));
    (split ? lines.emplace_back() : lines.back() += ' ') += fmt::format(
        "GrpSubmitJobs={} GrpWall={}({:.2f})", Taken(group.submitted_jobs, load.submitted_jobs),
        group.wall ? IfSet(Minutes(group.wall)) : "N", load.wall_minutes);
    lines.push_back("GrpTRES=" + AllTaken(group.tres, load.held));
    lines.push_back("GrpTRESMins=" + AllTaken(group.tres_minutes, load.minutes_used));
    lines.push_back("GrpTRESRunMins=" + AllTaken(group.tres_run_minutes, load.minutes_left));
  }

  void AddPerJob(const LimitSet& limits, Lines& lines) const {
    lines.push_back("MaxTRESPJ=" + AllSet(limits.tres));
    lines.push_back("MaxTRESPN=" + AllSet(limits.tres_per_node));
    lines.push_back("MaxTRESMinsPJ=" + AllSet(limits.tres_minutes));
  }

  void AddMembers(const std::vector<MemberLoad>& members, const LimitSet& limits, bool users,
                  Lines& lines) const {
    const std::string_view kind = users ? "User" : "Account";
    lines.push_back(fmt::format("{} Limits{}", kind, one_line_ ? "=" : ""));
    if (members.empty()) lines.push_back(fmt::format("{}No {}s", one_line_ ? "" : "    ", kind));
    for (const MemberLoad& member : members) {
      const std::string name = users ? fmt::format("{}({})", member.name, member.uid) : member.name;
      const JobLoad& load = member.load;
      const std::string_view per = users ? "PU" : "PA";
      const std::string jobs = fmt::format(
          "MaxJobs{0}={1} MaxJobsAccrue{0}={2} MaxSubmitJobs{0}={3}", per,
          Taken(limits.jobs, load.running_jobs), Taken(limits.accruing_jobs, load.accruing_jobs),
          Taken(limits.submitted_jobs, load.submitted_jobs));
      const std::string tres = fmt::format("MaxTRES{}={}", per, AllTaken(limits.tres, load.held));
      if (one_line_) {
        lines.push_back(fmt::format("{}={{{} {}}}", name, jobs, tres));
      } else {
        lines.insert(lines.end(), {"  " + name, "    " + jobs, "    " + tres});
      }
    }
  }

  Lines LinesOf(const Shared<User>& user) const {
    constexpr std::array kLevels = {"None", "Operator", "Administrator"};
    const UserDefaults defaults = DefaultsOn(*user, rows_.cluster);
    return {fmt::format("UserName={} DefAccount={} DefWckey={} AdminLevel={}", WithUid(user->name),
                        defaults.account, defaults.wckey,
                        kLevels.at(static_cast<size_t>(user->admin_level) % kLevels.size()))};
  }

  Lines LinesOf(const AssociationLoad& row) const {
    // Slurm's number for Fairshare=parent.
    constexpr uint32_t kParentShares = INT32_MAX;
    const Association& own = row.association;
    const std::string parent = row.parent_account.empty()
                                   ? ""
                                   : fmt::format("{}({})", row.parent_account, Number(own.parent));
    Lines lines = {
        fmt::format("ClusterName={} Account={} UserName={} Partition={} Priority={} ID={}",
                    rows_.cluster, own.account, own.user.empty() ? "" : WithUid(own.user),
                    own.partition, own.priority.value_or(0), Number(own.id)),
        fmt::format("SharesRaw/Norm/Level/Factor={}/{:.2f}/{}/{:.2f}",
                    own.shares.value_or(kParentShares), row.figures.normalized_shares,
                    row.level_shares, row.figures.fair_share.value_or(0)),
        fmt::format("UsageRaw/Norm/Efctv={:.2f}/{:.2f}/{:.2f}", row.raw_usage,
                    row.figures.normalized_usage, row.figures.effective_usage),
        fmt::format("ParentAccount={} Lft={} DefAssoc={}", parent, row.place,
                    row.is_default ? "Yes" : "No")};
    AddGroup(own.group, row.load, true, lines);
    lines.push_back(fmt::format("MaxJobs={} MaxJobsAccrue={} MaxSubmitJobs={} MaxWallPJ={}",
                                TakenIfSet(own.max.jobs, row.load.running_jobs),
                                TakenIfSet(own.max.accruing_jobs, row.load.accruing_jobs),
                                TakenIfSet(own.max.submitted_jobs, row.load.submitted_jobs),
                                IfSet(Minutes(own.max.wall))));
    AddPerJob(own.max, lines);
    lines.push_back("MinPrioThresh=" + IfSet(own.min_priority_threshold));
    return lines;
  }

  Lines LinesOf(const QosLoad& row) const {
    constexpr std::array kModes = {"OFF", "CANCEL", "REQUEUE", "SUSPEND"};
    const Qos& qos = *row.qos;
    Lines lines = {fmt::format("QOS={}({})", qos.name, Number(qos.id)),
                   fmt::format("UsageRaw={:f}", row.raw_usage)};
    AddGroup(qos.group, row.load, false, lines);
    lines.push_back("MaxWallPJ=" + IfSet(Minutes(qos.per_job.wall)));
    AddPerJob(qos.per_job, lines);
    lines.push_back(fmt::format("MinPrioThresh={} ", IfSet(qos.min_priority_threshold)));
    lines.push_back("MinTRESPJ=" + AllSet(qos.minimum.tres));
    lines.push_back(fmt::format("PreemptMode={}",
                                kModes.at(static_cast<size_t>(qos.preempt_mode) % kModes.size())));
    lines.push_back(fmt::format("Priority={}", qos.priority));
    AddMembers(row.accounts, qos.per_account, false, lines);
    AddMembers(row.users, qos.per_user, true, lines);
    return lines;
  }

  const LoadRows& rows_;
  bool one_line_;
};

}  // namespace

Status ShowLoads(Session& session, Words words) {
  ASSIGN_OR_RETURN(const ListLoads request, ReadRequest(words));
  RETURN_IF_ERROR(Connect(session));
  LoadRows all;
  const Status status = session.client->Stream(request, [&](LoadRows& part) {
    std::ranges::move(part.users, std::back_inserter(all.users));
    std::ranges::move(part.associations, std::back_inserter(all.associations));
    std::ranges::move(part.qos, std::back_inserter(all.qos));
    all.cluster = std::move(part.cluster);
    all.resources = std::move(part.resources);
  });
  if (!status.ok()) return CallError("slurm_load_assoc_mgr_info error", status.error());
  Print("Current Association Manager state\n");
  const Writer writer(all, session.one_line);
  if (request.with_users) writer.Section("User", "users", all.users);
  if (request.with_associations) writer.Section("Association", "associations", all.associations);
  if (request.with_qos) writer.Section("QOS", "QOS", all.qos);
  return {};
}

}  // namespace drover
