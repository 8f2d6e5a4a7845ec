#include "cli/sreport/sreport.h"

#include <algorithm>
#include <iterator>
#include <memory>
#include <set>

#include "base/text.h"
#include "cli/common/clusters.h"
#include "cli/common/help.h"
#include "cli/control/conversation.h"
#include "cli/query/report.h"
#include "cli/sreport/merged_usage.h"
#include "cli/sreport/reports.h"

namespace drover {
namespace sreport {
namespace {

using Kind = ReportUsage::Kind;
using Value = std::string_view;

template <Layout kLayout>
Status SetLayout(Settings& settings, Value /*value*/) {
  settings.layout = kLayout;
  return {};
}

Status SetUnit(Settings& settings, Value value) {
  ASSIGN_OR_RETURN(settings.unit, ParseUnit(value));
  return {};
}

constexpr OptionSpec Harmless(std::string_view name, char letter, std::string_view why) {
  return {.names = name, .letter = letter, .help = why, .support = Support::kHarmless};
}

template <bool ViewOptions::* kFlag>
Status SetReportView(Settings& settings, Value /*value*/) {
  settings.session.view.*kFlag = true;
  return {};
}

constexpr Option<Settings> kOptions[] = {
    {{"all_clusters", 'a', "", "Report on every cluster."},
     [](Settings& settings, Value) {
       settings.session.clusters = "all";
       return Status();
     }},
    {{"cluster", 'M', "LIST", "Report on these clusters, or on all.", "SREPORT_CLUSTER"},
     [](Settings& settings, Value list) {
       settings.session.clusters = list;
       return Status();
     }},
    {{"federation", 0, "", "Report on the federation as on one cluster.", "SREPORT_FEDERATION"},
     SetReportView<&ViewOptions::federation>},
    {{"local", 0, "", "Report on this cluster alone, whatever else is said.", "SREPORT_LOCAL"},
     SetReportView<&ViewOptions::local>},
    {{"noheader", 'n', "", "Leave out the header."},
     [](Settings& settings, Value) {
       settings.header = false;
       return Status();
     }},
    {{"parsable", 'p', "", "Put | after each field, and cut none short."},
     SetLayout<Layout::kDelimitedAndEnded>},
    {{"parsable2", 'P', "", "As --parsable, without the last | of each line."},
     SetLayout<Layout::kDelimited>},
    {{"quiet", 'Q', "", "Print no warnings."},
     [](Settings& settings, Value) {
       settings.session.quiet = true;
       return Status();
     }},
    {{"sibling", 0, "", "Report on each cluster of the federation, in rows of its own.",
      "SREPORT_SIBLING"},
     SetReportView<&ViewOptions::sibling>},
    {{"time", 't', "UNIT",
      "Seconds, Minutes (the default), Hours, Percent, SecPer, MinPer or HourPer."},
     SetUnit},
    {{"tres", 'T', "LIST", "The resources to report, such as cpu,gres/gpu,mem,billing, or ALL.",
      "SREPORT_TRES"},
     [](Settings& settings, Value list) {
       settings.tres = list;
       return Status();
     }},
    {Harmless("verbose", 'v', "There is nothing more to say.")},
};

std::span<const Option<Settings>> OptionTable() { return kOptions; }

struct Report {
  std::string_view type;
  std::string_view name;
  size_t least = 1;  // Of its letters.
  Subject subject{};
  Kind kind{};
  SizesBy sizes_by{};
};

constexpr Report kReports[] = {
    {"cluster", "AccountUtilizationByUser", 1, Subject::kUsers, Kind::kAccountTree},
    {"cluster", "UserUtilizationByAccount", 18, Subject::kUsers, Kind::kUsersByAccount},
    {"cluster", "UserUtilizationByWckey", 18, Subject::kWckeys, Kind::kUsersByWckey},
    {"cluster", "Utilization", 2, Subject::kCluster, Kind::kCluster},
    {"cluster", "WCKeyUtilizationByUser", 1, Subject::kWckeys, Kind::kWckeys},
    {"job", "SizesByAccount", 1, Subject::kJobs, Kind::kAccounts, SizesBy::kAccount},
    {"job", "SizesByAccountAndWckey", 15, Subject::kJobs, Kind::kAccounts,
     SizesBy::kAccountAndWckey},
    {"job", "SizesByWckey", 8, Subject::kJobs, Kind::kAccounts, SizesBy::kWckey},
    {"reservation", "Utilization", 1, Subject::kReservations, Kind::kReservations},
    {"user", "TopUsage", 1, Subject::kTopUsers, Kind::kUsersByAccount},
};

// Sets `conditions.summed_as` if they are a federation's, and are to be summed.
Result<std::vector<std::string>> ChooseClusters(Session& session, Conditions& conditions) {
  Client& store = *session.client;
  if (conditions.clusters.empty()) conditions.clusters = session.clusters;
  const std::string list = conditions.all_clusters ? "all" : conditions.clusters;
  std::vector<std::string> names;
  if (ShowsFederation(session.view, list, store.config())) {
    ASSIGN_OR_RETURN(const std::vector<ClusterEntry> members, FederationOfStore(store));
    for (const ClusterEntry& member : members) names.push_back(member.name);
    if (!members.empty() && !session.view.sibling)
      conditions.summed_as = "FED:" + members.front().membership.federation;
  }
  return names.empty() ? ClustersOfStore(store, list) : names;
}

Result<Table> SummedTable(Settings& settings, const Conditions& conditions,
                          const std::vector<std::string>& clusters) {
  ReportUsage request = conditions.request;
  request.top_count = 0;
  std::vector<UsageReport> parts;
  for (const std::string& cluster : clusters) {
    request.cluster = cluster;
    ASSIGN_OR_RETURN(parts.emplace_back(), Fetch(settings, request, "cpu"));
  }
  return UsageTable(settings, conditions, conditions.summed_as,
                    MergeUsage(conditions.request, parts));
}

Result<Table> MakeTable(Settings& settings, const Report& report, Words words) {
  ASSIGN_OR_RETURN(Conditions conditions, ParseConditions(report.subject, words, WallClockNow()));
  conditions.request.kind = conditions.merge_accounts ? Kind::kUsers : report.kind;
  Session& session = settings.session;
  if (!session.client) {
    ASSIGN_OR_RETURN(session.client, OpenAccounting());
  }
  // A report may take several questions about one cluster.
  session.client->OnNotice(
      [quiet = session.quiet,
       said = std::make_shared<std::set<std::string>>()](const std::string& line) {
        if (!quiet && said->insert(line).second) Inform(kSreport, line);
      });
  ASSIGN_OR_RETURN(const auto clusters, ChooseClusters(session, conditions));
  if (report.subject == Subject::kJobs)
    return JobSizes(settings, conditions, clusters, report.sizes_by);
  if (report.kind == Kind::kCluster &&
      std::ranges::count(SplitList(ToLower(settings.tres)), "node") != 0) {
    return Fail(
        "TRES node usage is no longer reported in the Cluster Utilization report.  "
        "Please use TRES CPU instead.");
  }
  if (!conditions.summed_as.empty() && report.kind != Kind::kReservations)
    return SummedTable(settings, conditions, clusters);
  ASSIGN_OR_RETURN(Table table, UsageTable(settings, conditions, "", {}));
  for (const std::string& cluster : clusters) {
    conditions.request.cluster = cluster;
    ASSIGN_OR_RETURN(
        const UsageReport answer,
        Fetch(settings, conditions.request, report.kind == Kind::kReservations ? "all" : "cpu"));
    ASSIGN_OR_RETURN(Table part, UsageTable(settings, conditions, cluster, answer));
    std::ranges::move(part.rows, std::back_inserter(table.rows));
  }
  return table;
}

Status PrintReport(Settings& settings, std::string_view type, Words words) {
  if (words.empty()) return Fail("too few arguments for keyword:{}", type);
  std::vector<std::string> valid;
  for (const Report& report : kReports) {
    if (report.type != type) continue;
    valid.push_back(fmt::format("\"{}\"", report.name));
    if (!Abbreviates(words.front(), report.name, report.least)) continue;
    Result<Table> table = MakeTable(settings, report, words.subspan(1));
    // Slurm's own complaints about a report's words start with a space.
    if (!table.ok() && table.error().message.starts_with(' ')) return table.error();
    if (!table.ok()) return Fail("sreport: error: {}", table.error().message);
    Print(Render(*std::move(table), settings));
    return {};
  }
  if (valid.size() > 1) valid.back().insert(0, "and ");
  return Fail("Not valid report {}\nValid {} reports are, {}", words.front(), type,
              Join(valid, ", "));
}

Status Execute(Settings& settings, Words words) {
  const std::string& keyword = words.front();
  const auto is = [&](std::string_view name, size_t least) {
    return Abbreviates(keyword, name, least);
  };
  for (const std::string_view type : {"cluster", "job", "reservation", "user"}) {
    if (is(type, 1)) return PrintReport(settings, type, words.subspan(1));
  }
  if (is("resv", 4)) return PrintReport(settings, "reservation", words.subspan(1));
  if (is("time", 1)) {
    if (words.size() != 2) return Fail("the keyword time takes one argument");
    return SetUnit(settings, words[1]);
  }
  if (is("exit", 1) || is("quit", 4)) {
    settings.session.ended = true;
  } else if (is("help", 1)) {
    Print(std::string(kSreport.details) + '\n');
  } else if (is("nonparsable", 4)) {
    settings.layout = Layout::kAligned;
  } else if (is("parsable2", 1)) {
    settings.layout = is("parsable", 1) ? Layout::kDelimitedAndEnded : Layout::kDelimited;
  } else if (is("quiet", 4) || is("verbose", 4)) {
    settings.session.quiet = is("quiet", 4);
  } else if (is("version", 4)) {
    Print(VersionText());
  } else {
    return Fail("invalid keyword: {}", keyword);
  }
  if (words.size() > 1) return Fail("too many arguments for keyword:{}", keyword);
  return {};
}

int Run(const Arguments& arguments) {
  Settings settings;
  const Result<Arguments> words =
      ReadOptions(kSreport, OptionTable(), arguments, Operands::kMixWithOptions, settings);
  if (!words.ok()) return ReportError(kSreport, words.error());
  const auto execute = [&](Words command) {
    const Status status = Execute(settings, command);
    if (!status.ok()) Complain(status.error().message);
    return status.ok();
  };
  if (words->empty()) return FinishOutput(kSreport, Converse(kSreport, settings.session, execute));
  return FinishOutput(kSreport, execute(*words) ? 0 : 1);
}

}  // namespace
}  // namespace sreport

const Command kSreport = {
    .name = "sreport",
    .synopsis = "[OPTION...] [TYPE REPORT [CONDITION...]]",
    .summary = "Sum up who used how much of the cluster",
    .details =
        "The reports are cluster Utilization, AccountUtilizationByUser, UserUtilizationByAccount, "
        "UserUtilizationByWckey and WCKeyUtilizationByUser; user TopUsage; job SizesByAccount, "
        "SizesByWckey and SizesByAccountAndWckey; and reservation Utilization.\n\n"
        "All take Start=TIME, End=TIME and Format=FIELD[%WIDTH],... The period is yesterday unless "
        "they say otherwise. It is exact to the second and includes running jobs: today's use is "
        "Start=today End=now.\n\n"
        "Reports of users take Users= and Accounts= or Wckeys=. AccountUtilizationByUser takes "
        "Tree, and TopUsage takes TopCount=N and Group. Job reports also take Grouping=SIZE,... or "
        "Grouping=individual, FlatView, AcctAsParent, PrintJobCount, GID=, Jobs=, Nodes= and "
        "Partitions=. The reservation report takes Names= and Nodes=.\n\n"
        "Without a report, sreport reads commands: reports, time UNIT, parsable, parsable2, "
        "nonparsable, quiet, verbose, version, help, !! and exit.",
    .options = [] { return SpecsOf(sreport::OptionTable()); },
    .run = sreport::Run,
};

}  // namespace drover
