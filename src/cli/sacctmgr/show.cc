// show and dump.
#include <fcntl.h>

#include <algorithm>
#include <array>

#include "base/text.h"
#include "cli/query/report.h"
#include "cli/sacctmgr/columns.h"
#include "config/slurm_conf.h"
#include "directory/flat_file.h"

namespace drover::sacctmgr {
namespace {

constexpr int kTreeWidth = -20;

struct Switch {
  std::string_view name;
  size_t least_letters = 0;
  bool ListDirectory::* flag = nullptr;
};

constexpr auto kSwitches = std::to_array<Switch>({
    {"OnlyDefaults", 5, &ListDirectory::only_defaults},
    {"Tree", 4, &ListDirectory::tree},
    {"WithAssociations", 5, &ListDirectory::with_associations},
    {"WithCoordinators", 5, &ListDirectory::with_coordinators},
    {"WithRawQOSLevel", 5, &ListDirectory::raw_qos},
    {"WithSubAccounts", 5, &ListDirectory::with_subaccounts},
    {"WOPInfo", 4, &ListDirectory::without_parents},
    {"WOPLimits", 4, &ListDirectory::without_inherited},
    // What is deleted is gone, so there is no more to show.
    {"WithDeleted", 5},
    {"Where", 5},
});

std::string DefaultFormat(const ListDirectory& request, bool limits) {
  const auto when = [](bool wanted, const char* more) { return std::string(wanted ? more : ""); };
  switch (request.entity) {
    case Entity::kCluster:
      return "Cluster,ControlHost,ControlPort,RPC" +
             when(limits,
                  ",Share,GrpJobs,GrpTRES,GrpSubmit,MaxJobs,MaxTRES,MaxSubmit,MaxWall,QOS,DefQOS");
    case Entity::kAccount:
      return "Account,Description,Organization" +
             when(request.with_associations,
                  ",Cluster,ParentName,User,Share,Priority,GrpJobs,GrpNodes,GrpCPUs,GrpMem,"
                  "GrpSubmit,"
                  "GrpWall,GrpCPUMins,MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,MaxWall,MaxCPUMins,QOS,"
                  "DefQOS") +
             when(request.with_coordinators, ",Coordinators");
    case Entity::kUser:
      return "User,DefaultAccount,AdminLevel" + when(request.with_coordinators, ",Coordinators") +
             when(request.with_associations,
                  ",Cluster,Account,Partition,Share,Priority,MaxJobs,MaxNodes,MaxCPUs,MaxSubmit,"
                  "MaxWall,MaxCPUMins,QOS,DefQOS");
    case Entity::kQos:
      return "Name,Priority,GraceTime,Preempt,PreemptExemptTime,PreemptMode,Flags%40,UsageThres,"
             "UsageFactor,GrpTRES,GrpTRESMins,GrpTRESRunMins,GrpJobs,GrpSubmit,GrpWall,MaxTRES,"
             "MaxTRESPerNode,MaxTRESMins,MaxWall,MaxTRESPU,MaxJobsPU,MaxSubmitPU,MaxTRESPA,"
             "MaxJobsPA,MaxSubmitPA,MinTRES";
    case Entity::kFederation:
      return "Federation,Cluster,ID%2,Features,FedState";
    case Entity::kWckey:
      return "Name,Cluster,User";
    case Entity::kTres:
      return "Type,Name%15,ID";
    case Entity::kTransaction:
      return "Time,Action,Actor,Where,Info";
    default:
      return "Cluster,Account,User,Partition" +
             when(limits,
                  ",Share,Priority,GrpJobs,GrpTRES,GrpSubmit,GrpWall,GrpTRESMins,MaxJobs,MaxTRES,"
                  "MaxTRESPerNode,MaxSubmit,MaxWall,MaxTRESMins,QOS,DefQOS,GrpTRESRunMins");
  }
}

bool IsText(const directory::Property& property) {
  using enum directory::Key;
  if (property.key == kLimit) return property.tres != nullptr && property.resource.empty();
  constexpr std::array kNumbers = {kId,
                                   kParentId,
                                   kPriority,
                                   kShares,
                                   kControlPort,
                                   kRpc,
                                   kGraceTime,
                                   kUsageFactor,
                                   kLimitFactor,
                                   kPreemptExemptTime,
                                   kUsageThreshold,
                                   kMinPriorityThreshold};
  return std::ranges::find(kNumbers, property.key) == kNumbers.end();
}

Result<std::vector<Column>> ChooseColumns(std::string_view format, ListDirectory& request) {
  std::vector<Column> columns;
  for (const std::string& item : SplitList(format)) {
    const std::string name = item.substr(0, item.find('%'));
    const directory::Property* property = directory::FindProperty(name);
    if (request.entity == Entity::kCluster &&
        IsListed({"tres", "nodecount", "nodenames", "cpucount"}, ToLower(name)))
      return Fail("Unknown field {}: clusters' sizes are not kept here; use sinfo",
                  Quoted(ToLower(name)));
    if (property == nullptr || property->heading.empty())
      return Fail("Unknown field {}", Quoted(ToLower(name)));
    Column column{property->heading, property->width, IsText(*property)};
    if (request.tree && property->key == directory::Key::kAccount) column.width = kTreeWidth;
    if (request.entity == Entity::kWckey && property->key == directory::Key::kName)
      column.heading = "WCKey";
    RETURN_IF_ERROR(TakeWidth(item, column));
    columns.push_back(column);
    request.columns.push_back(name);
  }
  return columns;
}

void PrintSetting(const ShownSetting& setting) {
  Print(fmt::format("{:<22} = {}\n", setting.name, Printable(setting.value)));
}

Status ShowConfig(Run& run) {
  Client& store = *run.session.client;
  ASSIGN_OR_RETURN(const ServerInfo server, store.Call(ControlServer()));
  ClusterInfo info;
  if (server.host.empty()) {
    ASSIGN_OR_RETURN(info, store.Call(GetClusterInfo{.with_settings = true}));
  } else if (Result<ClusterConfig> config = LoadClusterConfig(store.config().path); config.ok()) {
    info.settings = std::move(config->shown);
  }
  Print(fmt::format("Configuration data as of {}\n", FormatTimeForUser(WallClockNow())));
  constexpr auto kShown = std::to_array<std::string_view>(
      {"AccountingStorage", "AuthType", "MessageTimeout", "PrivateData", "SlurmUser", "SLURM_CONF",
       "SLURM_VERSION", "TCPTimeout", "TrackWCKey"});
  for (const ShownSetting& setting : info.settings) {
    if (std::ranges::any_of(kShown, [&](auto start) { return setting.name.starts_with(start); }))
      PrintSetting(setting);
  }
  if (!server.host.empty()) Print("\nSlurmDBD configuration:\n");
  for (const ShownSetting& setting : server.settings) PrintSetting(setting);
  return {};
}

// The history is made from the controller's own log, so it can't miss a job's end.
Status ShowRunawayJobs(Run& run) {
  RETURN_IF_ERROR(run.session.client->Call(ControlServer()));
  Print(fmt::format("Runaway Jobs: No runaway jobs found on cluster {}\n",
                    Printable(run.session.client->config().cluster_name)));
  return {};
}

Status ShowTable(Run& run, Entity entity, Words words) {
  ListDirectory request{.entity = entity, .with_associations = run.with_associations};
  std::string format;
  bool limits = true;
  bool with_federation = false;
  for (const std::string& word : words) {
    const auto* const named = std::ranges::find_if(kSwitches, [&](const Switch& one) {
      return Abbreviates(word, one.name, one.least_letters);
    });
    const Clause clause = ClauseOf(entity, word);
    if (named != kSwitches.end()) {
      if (named->flag != nullptr) request.*named->flag = true;
    } else if (Abbreviates(word, "WOLimits", 3)) {
      limits = false;
    } else if (EqualsIgnoreCase(word, "WithFed")) {
      with_federation = true;
    } else if (Abbreviates(clause.key, "Format", 1)) {
      format += clause.value + ',';
    } else {
      request.where.push_back(clause);
    }
  }
  request.without_inherited = request.without_inherited || request.without_parents;
  if (with_federation && entity != Entity::kCluster) return Fail(" WithFed is only for clusters");
  if (SplitList(format).empty()) {
    format = DefaultFormat(request, limits);
    if (with_federation) format += ",Federation,ID,Features,FedState";
  }
  ASSIGN_OR_RETURN(const std::vector<Column> columns, ChooseColumns(format, request));
  request.home = run.session.client->cluster_name();
  bool header = run.header;
  return run.session.client->Stream<ListDirectory>(std::move(request), [&](DirectoryRows& page) {
    if (std::exchange(header, false)) PrintHeader(run, columns);
    for (const List<std::string>& row : page.rows) PrintRow(run, columns, row.items);
  });
}

}  // namespace

Status Show(Run& run, Words words) {
  const std::string word = words.empty() ? "" : words[0];
  RETURN_IF_ERROR(Connect(run));
  if (Abbreviates(word, "Configuration", 3)) return ShowConfig(run);
  if (Abbreviates(word, "RunawayJobs", 2) || Abbreviates(word, "LostJobs", 1))
    return ShowRunawayJobs(run);
  if (Abbreviates(word, "Events", 1)) return ShowEvents(run, words.subspan(1));
  ASSIGN_OR_RETURN(const std::optional<Entity> entity, FindEntity(word));
  if (entity && *entity != Entity::kCoordinator) return ShowTable(run, *entity, words.subspan(1));
  return Fail(
      "No valid entity in list command\n"
      R"(Input line must include "Account", "Association", "Cluster", "Configuration",)"
      "\n"
      R"("Event", "Federation", "QOS", "RunAwayJobs", "Transaction", "TRES", "User", or "WCKey")");
}

Status Dump(Run& run, Words words) {
  ListDirectory request{.entity = Entity::kFlatFile};
  std::string path;
  for (const std::string& word : words) {
    const Clause clause = ClauseOf(request.entity, word);
    if (Abbreviates(clause.key, "File", 1)) {
      path = clause.value;
    } else {
      request.where.push_back(clause);
    }
  }
  if (request.where.empty()) return Fail(" We need a cluster to dump.");
  const std::string cluster = request.where[0].value;
  RETURN_IF_ERROR(Connect(run));
  std::string text =
      "# A cluster's associations, for `sacctmgr load`. Each Account and User line is beneath the\n"
      "# Parent line before it. QOS are not included: add those first.\n";
  RETURN_IF_ERROR(
      run.session.client->Stream<ListDirectory>(std::move(request), [&](DirectoryRows& page) {
        for (const List<std::string>& row : page.rows) {
          const std::string line = Join(row.items, "");
          if (!run.session.quiet) Inform(kSacctmgr, line);
          text += line + '\n';
        }
      }));
  if (path.empty()) {
    path = fmt::format("./{}.cfg", cluster);
    Print(fmt::format(" No filename given, using {}.\n", Printable(path)));
  }
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_WRONLY | O_CREAT | O_TRUNC, 0666));
  return WriteAll(file.get(), text);
}

}  // namespace drover::sacctmgr
