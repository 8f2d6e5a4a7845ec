#include "cli/sacctmgr/sacctmgr.h"

#include <array>
#include <cstdio>

#include "base/text.h"
#include "base/users.h"
#include "cli/common/clusters.h"
#include "cli/common/help.h"
#include "cli/control/conversation.h"
#include "cli/query/report.h"
#include "cli/query/setters.h"
#include "directory/flat_file.h"

namespace drover {
namespace sacctmgr {
namespace {

using Verb = ChangeDirectory::Verb;

template <bool EndsWithBar>
Status SetParsable(Run& run, std::string_view /*value*/) {
  run.parsable = true;
  run.ends_with_bar = EndsWithBar;
  return {};
}

Status SetQuiet(Run& run, std::string_view /*value*/) {
  run.session.quiet = true;
  return {};
}

constexpr auto kOptions = std::to_array<Option<Run>>({
    {{"associations", 's', "", "show accounts and users with their associations"},
     SetTo<&Run::with_associations, true>},
    {{"immediate", 'i', "", "commit changes without asking"}, SetTo<&Run::immediate, true>},
    {{"json", 0, "[VERSION]", kOnlyText, "", Support::kRefused}},
    {{"noheader", 'n', "", "print no headings"}, SetTo<&Run::header, false>},
    {{"parsable", 'p', "", "put | after each field"}, SetParsable<true>},
    {{"parsable2", 'P', "", "put | between fields"}, SetParsable<false>},
    {{"quiet", 'Q', "", "report no changes but those that await an answer"}, SetQuiet},
    {{"readonly", 'r', "", "refuse all changes"}, SetTo<&Run::read_only, true>},
    {{"verbose", 'v', "", kNothingToLog, "", Support::kHarmless}},
    {{"yaml", 0, "[VERSION]", kOnlyText, "", Support::kRefused}},
});

struct EntityName {
  std::string_view name;
  size_t least_letters = 0;
  std::optional<Entity> entity;  // Unset: not supported.
};

constexpr auto kEntities = std::to_array<EntityName>({
    {"accounts", 2, Entity::kAccount},
    {"acct", 4, Entity::kAccount},
    {"associations", 2, Entity::kAssociation},
    {"clusters", 2, Entity::kCluster},
    {"coordinators", 2, Entity::kCoordinator},
    {"federations", 1, Entity::kFederation},
    {"instances", 1},
    {"jobs", 1},
    {"problems", 1},
    {"qos", 1, Entity::kQos},
    {"reservations", 4},
    {"resources", 4},
    {"stats", 1},
    {"transactions", 3, Entity::kTransaction},
    {"txn", 3, Entity::kTransaction},
    {"tres", 2, Entity::kTres},
    {"users", 1, Entity::kUser},
    {"wckeys", 1, Entity::kWckey},
});

Result<ServerInfo> Tell(Run& run, ControlServer::Action action) {
  if (run.read_only && action != ControlServer::Action::kDescribe)
    return Fail("Can't run this command in readonly mode.");
  RETURN_IF_ERROR(Connect(run));
  return run.session.client->Call(ControlServer{action});
}

Status Control(Run& run, ControlServer::Action action) {
  RETURN_IF_ERROR(Tell(run, action));
  return {};
}

Status Ping(Run& run) {
  RETURN_IF_ERROR(Connect(run));
  const Result<ServerInfo> server = Tell(run, ControlServer::Action::kDescribe);
  const ClientConfig& config = run.session.client->config();
  Print(fmt::format(
      "slurmdbd(primary) at {} is {}\n",
      run.session.client->destination() ? config.accounting_host : config.controller_host,
      server.ok() ? "UP" : "DOWN"));
  return server.ok() ? Status() : server.error();
}

Status Dispatch(Run& run, const std::string& typed, Words words) {
  const auto is = [&](std::string_view name, size_t least) {
    return Abbreviates(typed, name, least);
  };
  if (is("add", 3) || is("create", 3)) return Change(run, Verb::kAdd, words);
  if (is("modify", 1) || is("update", 1)) return Change(run, Verb::kModify, words);
  if (is("delete", 3) || is("remove", 3)) return Change(run, Verb::kDelete, words);
  if (is("show", 3) || is("list", 3)) return Show(run, words);
  if (is("dump", 3)) return Dump(run, words);
  if (is("load", 2)) return Load(run, words);
  // Usage is summed as it is recorded.
  if (is("rollup", 2)) return Control(run, ControlServer::Action::kDescribe);
  if (is("reconfigure", 4)) return Control(run, ControlServer::Action::kReconfigure);
  if (is("shutdown", 4)) return Control(run, ControlServer::Action::kShutdown);
  if (is("ping", 3)) return Ping(run);
  for (const std::string_view name : {"archive", "clear"}) {
    if (is(name, 3)) return Fail("sacctmgr: error: {} is not supported", name);
  }
  if (is("associations", 3)) {
    run.with_associations = true;
  } else if (is("exit", 1) || is("quit", 4) || typed == "\\q") {
    run.session.ended = true;
  } else if (is("quiet", 4) || is("verbose", 4)) {
    run.session.quiet = is("quiet", 4);
  } else if (is("readonly", 4)) {
    run.read_only = true;
  } else if (is("help", 2) || is("version", 4)) {
    Print(is("help", 2) ? HelpText(kSacctmgr) : VersionText());
  } else {
    return Fail("invalid keyword: {}", Printable(typed));
  }
  return {};
}

int RunSacctmgr(const Arguments& arguments) {
  Run run;
  const Result<Arguments> command =
      ReadOptions<Run>(kSacctmgr, kOptions, arguments, Operands::kMixWithOptions, run);
  if (!command.ok()) return ReportError(kSacctmgr, command.error());
  const auto execute = [&](Words words) {
    const Status status = Dispatch(run, words.front(), words.subspan(1));
    if (!status.ok()) Complain(status.error().message);
    return status.ok();
  };
  if (!command->empty()) return FinishOutput(kSacctmgr, execute(*command) ? 0 : 1);
  // Answers to questions come from the same input, so no more than a line may be read ahead.
  static_cast<void>(std::setvbuf(stdin, nullptr, _IONBF, 0));
  return FinishOutput(kSacctmgr, Converse(kSacctmgr, run.session, execute));
}

}  // namespace

Status Connect(Run& run) {
  if (run.session.client) return {};
  Result<Client> client = OpenAccounting();
  if (!client.ok()) return Fail("sacctmgr: error: {}", client.error().message);
  run.session.client = *std::move(client);
  return {};
}

Result<std::optional<Entity>> FindEntity(std::string_view word) {
  for (const EntityName& known : kEntities) {
    if (!Abbreviates(word, known.name, known.least_letters)) continue;
    if (!known.entity) return Fail("sacctmgr: error: {} are not supported", known.name);
    return known.entity;
  }
  return std::optional<Entity>();
}

Clause ClauseOf(Entity entity, const std::string& word) {
  using directory::Key;
  Clause clause =
      directory::ParseClause(word.find('=') == std::string::npos ? "Name=" + word : word);
  const directory::Property* property = directory::FindProperty(clause.key);
  if (property == nullptr) return clause;
  const bool of_users = entity == Entity::kUser || entity == Entity::kCoordinator;
  if (property->key != Key::kUser && property->key != Key::kNewName &&
      (property->key != Key::kName || !of_users))
    return clause;
  std::vector<std::string> names = SplitList(clause.value);
  for (std::string& name : names) {
    if (name != ToLower(name) && !FindUser(name).ok()) name = ToLower(name);
  }
  clause.value = Join(names, ",");
  return clause;
}

}  // namespace sacctmgr

const Command kSacctmgr = {
    .name = "sacctmgr",
    .synopsis = "[OPTION...] [COMMAND...]",
    .summary = "Show and change accounts, users, their limits and QOS",
    .details =
        "Without a command, it reads commands from standard input. Keywords and keys may be in any "
        "letter case, and abbreviated.\n\n"
        "  add ENTITY NAMES [KEY=VALUE...]\n"
        "  modify ENTITY [where] CONDITION... set KEY=VALUE...\n"
        "  delete ENTITY [where] CONDITION...\n"
        "  show ENTITY [CONDITION...] [SWITCH...] [format=FIELD[%WIDTH],...]\n"
        "  dump CLUSTER [file=FILE]\n"
        "  load FILE [clean] [cluster=NAME]\n"
        "  ping, reconfigure, shutdown (of slurmdbd)\n\n"
        "Entities: account, cluster, coordinator, federation, qos, user and wckey; to show also "
        "association, config, events, runawayjobs, transaction and tres.\n\n"
        "Events take All_Clusters, All_Time, Clusters, CondFlags=Open, End, Event, MaxCPUs, "
        "MinCPUs, Nodes, Reason, Start, States and User.\n\n"
        "Switches: OnlyDefaults Tree WithAssoc WithCoord WithFed WithRawQOSLevel WithSubAccounts "
        "WOLimits WOPInfo WOPLimits.\n\n"
        "An association's keys: DefaultQOS Fairshare GrpJobs GrpJobsAccrue GrpSubmitJobs GrpTRES "
        "GrpTRESMins GrpTRESRunMins GrpWall MaxJobs MaxJobsAccrue MaxSubmitJobs MaxTRES "
        "MaxTRESMins "
        "MaxTRESPerNode MaxTRESRunMins MaxWall MinPrioThreshold Priority QOS (also += and -=) "
        "RawUsage. The value -1 clears one. Accounts also take Description, Organization and "
        "Parent; "
        "users AdminLevel, DefaultAccount, DefaultWCKey and NewName; clusters Features (also += "
        "and -=), Federation and FedState (ACTIVE, INACTIVE, DRAIN or DRAIN+REMOVE). A "
        "federation's "
        "key is Clusters (also += and -=).\n\n"
        "A QOS's keys: Description Flags (also += and -=) Preempt (likewise) GraceTime GrpJobs "
        "GrpJobsAccrue GrpSubmitJobs GrpTRES GrpTRESMins GrpTRESRunMins GrpWall LimitFactor "
        "MaxTRES MaxTRESMins MaxTRESPerNode MaxWall MinPrioThreshold MinTRES PreemptExemptTime "
        "PreemptMode Priority RawUsage UsageFactor UsageThreshold. These end in PerUser or "
        "PerAccount: MaxJobs MaxJobsAccrue MaxSubmitJobs MaxTRES MaxTRESRunMins.",
    .options = [] { return SpecsOf<sacctmgr::Run>(sacctmgr::kOptions); },
    .run = sacctmgr::RunSacctmgr,
};

}  // namespace drover
