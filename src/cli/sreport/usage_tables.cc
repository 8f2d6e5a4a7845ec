#include <pwd.h>

#include <algorithm>
#include <iterator>

#include "base/text.h"
#include "cli/query/report.h"
#include "cli/sreport/reports.h"

namespace drover::sreport {
namespace {

using Kind = ReportUsage::Kind;

constexpr int kTreeWidth = -20;

// What one line is made from.
struct Line {
  const Conditions& conditions;
  const std::string& cluster;
  const ResourceUse& resource;
  size_t place = 0;  // Of the resource.
  const UsageRow* row = nullptr;
  const ReservationUse* reservation = nullptr;
};

struct Field {
  std::string_view name;
  std::string_view heading;
  int width = 0;
  Cell (*value)(const Line&) = nullptr;
  int least = 8;
};

template <auto kMember>
Cell Part(const Line& line) {
  return {"", line.resource.*kMember, line.resource.reported};
}

Cell Count(const Line& line) { return {std::to_string(line.resource.count)}; }
Cell Used(const Line& line) { return {"", line.row->seconds[line.place], line.resource.reported}; }

Cell Group(const Line& line) {
  return {std::string(line.conditions.tree ? line.row->depth : 0, ' ') + line.row->group};
}

Cell ProperName(const Line& line) {
  const passwd* const entry = line.row->user.empty() ? nullptr : getpwnam(line.row->user.c_str());
  const std::string_view gecos =
      entry == nullptr || entry->pw_gecos == nullptr ? "" : entry->pw_gecos;
  return {std::string(gecos.substr(0, gecos.find(',')))};
}

Duration Lasted(const Line& line) { return line.reservation->end - line.reservation->start; }

uint64_t Reserved(const Line& line) {
  return line.reservation->counts[line.place] * static_cast<uint64_t>(Lasted(line).count() / 1000);
}

uint64_t UsedOfReserved(const Line& line) {
  return std::min(line.reservation->allocated[line.place], Reserved(line));
}

constexpr Field kClusterField = {"Clusters", "Cluster", 9,
                                 [](const Line& l) { return Cell{l.cluster}; }};
constexpr Field kTresName = {"TresName", "TRES Name", 14,
                             [](const Line& l) { return Cell{l.resource.tres}; }};

constexpr Field kClusterFields[] = {
    {"Allocated", "Allocated", 0, Part<&ResourceUse::allocated>},
    kClusterField,
    {"Count", "TRES Count", 10, Count},
    {"CPUCount", "TRES Count", 10, Count},
    {"Down", "Down", 0, Part<&ResourceUse::down>},
    {"Idle", "Idle", 0, Part<&ResourceUse::idle>},
    {"OverCommitted", "Over Comm", 0, Part<&ResourceUse::overcommitted>},
    {"Planned", "Planned", 0, Part<&ResourceUse::planned>},
    {"PlannedDown", "PLND Down", 0, Part<&ResourceUse::planned_down>},
    {"Reported", "Reported", 0, Part<&ResourceUse::reported>},
    {"Reserved", "Planned", 0, Part<&ResourceUse::planned>},
    {"TresCount", "TRES Count", 10, Count},
    kTresName,
};

// The first is only for reports by account, and the last for those by wckey.
constexpr Field kUserFields[] = {
    {"Accounts", "Account", 15, Group},
    kClusterField,
    {"Count", "TRES Count", 10, Count},
    {"Energy", "Energy", 0, [](const Line&) { return Cell{"", 0}; }},
    {"Login", "Login", 9, [](const Line& l) { return Cell{l.row->user}; }},
    {"Proper", "Proper Name", 15, ProperName},
    {"TresCount", "TRES Count", 10, Count},
    kTresName,
    {"Used", "Used", 0, Used},
    {"Wckey", "WCKey", 15, Group},
};

Cell ReservedCount(const Line& line) {
  return {std::to_string(line.reservation->counts[line.place])};
}

Cell ReservedTime(const Line& line) {
  const uint64_t longest = static_cast<uint64_t>(kUnlimited.count() / 1000);
  return {FormatLongDuration(std::chrono::seconds(std::min(Reserved(line), longest)))};
}

constexpr Field kReservationFields[] = {
    {"Allocated", "Allocated", 0,
     [](const Line& l) { return Cell{"", UsedOfReserved(l), Reserved(l)}; }, 20},
    kClusterField,
    {"Count", "TRES count", 10, ReservedCount},
    {"CPUTime", "TRES Time", 9, ReservedTime},
    {"End", "End", 19, [](const Line& l) { return Cell{FormatTimeForUser(l.reservation->end)}; }},
    {"Flags", "Flags", 20, [](const Line& l) { return Cell{l.reservation->flags}; }},
    {"Idle", "Idle", 0,
     [](const Line& l) { return Cell{"", Reserved(l) - UsedOfReserved(l), Reserved(l)}; }, 20},
    {"Name", "Name", 9, [](const Line& l) { return Cell{l.reservation->name}; }},
    {"Nodes", "Nodes", 15, [](const Line& l) { return Cell{l.reservation->nodes}; }},
    {"ReservationId", "Id", 8,
     [](const Line& l) { return Cell{std::to_string(l.reservation->id)}; }},
    {"Start", "Start", 19,
     [](const Line& l) { return Cell{FormatTimeForUser(l.reservation->start)}; }},
    {"TotalTime", "TotalTime", 9,
     [](const Line& l) { return Cell{FormatLongDuration(Lasted(l))}; }},
    {"TresCount", "TRES count", 10, ReservedCount},
    kTresName,
    {"TresTime", "TRES Time", 9, ReservedTime},
};

struct Form {
  std::string title;
  std::span<const Field> fields;
  std::string format;
};

Form FormOf(const ReportUsage& request, bool names_tres) {
  const std::string used = names_tres ? "TresName,Used" : "Used";
  const std::string period = LongPeriodText(request);
  const auto by_account = [&](const std::string& title, const std::string& first) {
    return Form{title + " " + period, std::span(kUserFields).first(std::size(kUserFields) - 1),
                first + used + (names_tres ? "" : ",Energy")};
  };
  const auto by_wckey = [&](const std::string& title, const std::string& first) {
    return Form{title + " " + period, std::span(kUserFields).subspan(1), first + used};
  };
  switch (request.kind) {
    case Kind::kCluster:
      return {"Cluster Utilization " + PeriodText(request), kClusterFields,
              fmt::format("Cluster,{}Allocated,Down,PlannedDown,Idle,Planned,Reported",
                          names_tres ? "TresName," : "")};
    case Kind::kReservations:
      return {"Reservation Utilization " + PeriodText(request), kReservationFields,
              "Cluster,Name,Start,End,TresName,Allocated,Idle"};
    case Kind::kAccountTree:
      return by_account("Cluster/Account/User Utilization", "Cluster,Account,Login,Proper,");
    case Kind::kWckeys:
      return by_wckey("Cluster/WCKey/User Utilization", "Cluster,Wckey,Login,Proper,");
    case Kind::kUsersByWckey:
      return by_wckey("Cluster/User/WCKey Utilization", "Cluster,Login,Proper,Wckey,");
    default:
      return by_account(request.top_count == 0 ? "Cluster/User/Account Utilization"
                                               : fmt::format("Top {} Users", request.top_count),
                        "Cluster,Login,Proper,Account,");
  }
}

std::vector<Line> LinesOf(const Conditions& conditions, const std::string& cluster,
                          const UsageReport& report) {
  std::vector<Line> lines;
  const auto add = [&](const UsageRow* row, const ReservationUse* reservation) {
    for (size_t i = 0; i < report.resources.size(); ++i) {
      if (reservation != nullptr && reservation->counts[i] == 0) continue;
      // Jobs share nodes, so nodes' time does not add up.
      if (conditions.request.kind == Kind::kCluster && report.resources[i].tres == "node") continue;
      lines.push_back({conditions, cluster, report.resources[i], i, row, reservation});
    }
  };
  const auto existed = [](const ResourceUse& resource) { return resource.reported != 0; };
  if (conditions.request.kind == Kind::kCluster && std::ranges::any_of(report.resources, existed))
    add(nullptr, nullptr);
  for (const UsageRow& row : report.rows) add(&row, nullptr);
  for (const ReservationUse& reservation : report.reservations) add(nullptr, &reservation);
  return lines;
}

}  // namespace

Result<UsageReport> Fetch(Settings& settings, ReportUsage request, std::string_view default_tres) {
  request.tres =
      SplitList(ToLower(SplitList(settings.tres).empty() ? default_tres : settings.tres));
  if (std::ranges::count(request.tres, "all") != 0) request.tres.clear();
  const std::vector<std::string> wanted = request.tres;
  UsageReport whole;
  RETURN_IF_ERROR(settings.session.client->Stream(std::move(request), [&](UsageReport& part) {
    whole.resources = std::move(part.resources);
    std::ranges::move(part.rows, std::back_inserter(whole.rows));
    std::ranges::move(part.reservations, std::back_inserter(whole.reservations));
  }));
  for (const std::string& name : wanted) {
    if (!settings.session.quiet &&
        std::ranges::count(whole.resources, name, &ResourceUse::tres) == 0)
      Complain(fmt::format("sreport: the cluster has no TRES {}", Quoted(name)));
  }
  return whole;
}

Result<Table> UsageTable(const Settings& settings, const Conditions& conditions,
                         const std::string& cluster, const UsageReport& report) {
  const bool names_tres = !settings.tres.empty() || conditions.request.kind == Kind::kReservations;
  const Form form = FormOf(conditions.request, names_tres);
  std::vector<std::string_view> names;
  names.reserve(form.fields.size());
  for (const Field& field : form.fields) names.push_back(field.name);
  ASSIGN_OR_RETURN(
      const std::vector<FieldChoice> choices,
      ParseFormat(names, SplitList(conditions.format).empty() ? form.format : conditions.format));
  const std::string_view of_what = settings.unit.seconds == 0 ? "" : names_tres ? "TRES " : "CPU ";
  Table table = {
      fmt::format("{}\nUsage reported in {}{}\n", form.title, of_what, settings.unit.title)};
  for (const FieldChoice& choice : choices) {
    const Field& field = form.fields[choice.place];
    const int width = conditions.tree && field.value == Group ? kTreeWidth : field.width;
    table.columns.push_back(
        {std::string(field.heading), choice.width.value_or(width), field.least});
  }
  for (const Line& line : LinesOf(conditions, cluster, report)) {
    std::vector<Cell>& cells = table.rows.emplace_back();
    cells.reserve(choices.size());
    for (const FieldChoice& choice : choices)
      cells.push_back(form.fields[choice.place].value(line));
  }
  return table;
}

}  // namespace drover::sreport
