// scontrol: shows and changes jobs, nodes and partitions, by one command or by many from its input.

#include <array>
#include <optional>
#include <utility>

#include "base/text.h"
#include "cli/common/command.h"
#include "cli/common/help.h"
#include "cli/control/controllers.h"
#include "cli/control/conversation.h"
#include "cli/control/job_actions.h"
#include "cli/control/nodes.h"
#include "cli/control/reservations.h"
#include "cli/control/show.h"
#include "cli/control/token.h"
#include "cli/control/update.h"
#include "cli/json/output.h"
#include "cli/query/report.h"
#include "cli/query/setters.h"

namespace drover {
namespace {

using Action = ControlJobs::Action;

constexpr size_t kAny = SIZE_MAX;

template <bool ViewOptions::* Flag>
Status SetSessionView(Session& session, std::string_view /*value*/) {
  session.view.*Flag = true;
  return {};
}

constexpr auto kOptions = std::to_array<Option<Session>>({
    {{"all", 'a', "", "also partitions that are hidden or closed to you, and their jobs",
      "SCONTROL_ALL"},
     SetTo<&Session::all_partitions, true>},
    {{"clusters,cluster", 'M', "NAME", "work on this cluster", "SLURM_CLUSTERS"},
     SetText<&Session::clusters>},
    {{"details", 'd', "", "show more of jobs and nodes"}, SetTo<&Session::details, true>},
    {{"federation", 0, "", "the jobs of all clusters of the federation", "SCONTROL_FEDERATION"},
     SetSessionView<&ViewOptions::federation>},
    {{"future", 'F', "", "also nodes in the state FUTURE", "SCONTROL_FUTURE"},
     SetTo<&Session::future_nodes, true>},
    {{"hide", 0, "", "undo --all"}, SetTo<&Session::all_partitions, false>},
    {kJsonOption, SetJson<Session>},
    {{"local", 0, "", "only this cluster's, whatever else is said", "SCONTROL_LOCAL"},
     SetSessionView<&ViewOptions::local>},
    {{"oneliner", 'o', "", "one line for each record"}, SetTo<&Session::one_line, true>},
    {{"quiet", 'Q', "", "print no messages"}, SetTo<&Session::quiet, true>},
    {{"sibling", 0, "", "as --federation, with each cluster's copy of a job", "SCONTROL_SIBLING"},
     SetSessionView<&ViewOptions::sibling>},
    {{"uid", 'u', "USER", "run scontrol as that user instead", "", Support::kRefused}},
    {{"verbose", 'v', "", kNothingToLog, "", Support::kHarmless}},
    {kYamlOption},
});

template <Action Chosen>
Status Act(Session& session, Words words) {
  return ActOnJobs(session, Chosen, words);
}

template <bool Session::* Flag, bool Value>
Status SetFlag(Session& session, Words /*words*/) {
  session.*Flag = Value;
  return {};
}

Status ChooseCluster(Session& session, Words words) {
  session.clusters = words.empty() ? "" : words[0];
  session.client.reset();
  return Connect(session);
}

Status PrintHelp(Session& /*session*/, Words /*words*/) {
  Print(HelpText(kScontrol));
  return {};
}

Status PrintVersion(Session& /*session*/, Words /*words*/) {
  Print(VersionText());
  return {};
}

Status ReadConfigAgain(Session& session, Words /*words*/) {
  RETURN_IF_ERROR(Ask(session, "slurm_reconfigure error", Reconfigure()));
  return {};
}

Status ShutDown(Session& session, Words words) {
  if (!words.empty() && !EqualsIgnoreCase(words[0], "slurmctld") &&
      !EqualsIgnoreCase(words[0], "controller")) {
    return Fail("invalid shutdown argument:{}", Printable(words[0]));
  }
  RETURN_IF_ERROR(Ask(session, "slurm_shutdown error", Shutdown{.agents_too = words.empty()}));
  return {};
}

struct Keyword {
  std::string_view name;
  size_t least_letters = 0;
  Status (*run)(Session& session, Words words) = nullptr;  // Null: refused.
  size_t least_words = 0;
  size_t most_words = 0;
};

constexpr auto kKeywords = std::to_array<Keyword>({
    {"abort", 5},
    {"all", 2, SetFlag<&Session::all_partitions, true>},
    {"cancel_reboot", 3, CancelReboot, 1, 1},
    {"cluster", 2, ChooseCluster, 0, 1},
    {"completing", 2, ShowCompletingJobs},
    {"create", 2, CreateEntity, 1, kAny},
    {"delete", 3, DeleteEntity, 1, 2},
    {"details", 3, SetFlag<&Session::details, true>},
    {"errnumstr", 2},
    {"exit", 1, SetFlag<&Session::ended, true>},
    {"fsdampeningfactor", 3},
    {"getaddrs", 3},
    {"help", 2, PrintHelp},
    {"hide", 2, SetFlag<&Session::all_partitions, false>},
    {"hold", 4, Act<Action::kHold>, 1, kAny},
    {"holdu", 5, Act<Action::kUserHold>, 1, kAny},
    {"listjobs", 5},
    {"listpids", 1},
    {"liststeps", 5},
    {"notify", 1, NotifyJob, 2, kAny},
    {"oneliner", 1, SetFlag<&Session::one_line, true>},
    {"pidinfo", 3},
    {"ping", 3, Ping},
    {"power", 3, PowerNodes, 2, 4},
    {"quiet", 4, SetFlag<&Session::quiet, true>},
    {"quit", 4, SetFlag<&Session::ended, true>},
    {"reboot_nodes", 3, RebootNodes, 0, 4},
    {"reconfigure", 3, ReadConfigAgain},
    {"release", 3, Act<Action::kRelease>, 1, kAny},
    {"requeue", 3, Act<Action::kRequeue>, 1, kAny},
    {"requeuehold", 8, Act<Action::kRequeueHold>, 1, kAny},
    {"resume", 3, Act<Action::kResume>, 1, kAny},
    {"schedloglevel", 3},
    {"setdebug", 3},
    {"setdebugflags", 9},
    {"show", 3, Show, 1, kAny},
    {"shutdown", 8, ShutDown, 0, 1},
    {"suspend", 2, Act<Action::kSuspend>, 1, kAny},
    {"takeover", 8, AskForTakeOver, 0, 1},
    {"token", 3, PrintToken, 0, 2},
    {"top", 3, Act<Action::kTop>, 1, 1},
    {"uhold", 5, Act<Action::kUserHold>, 1, kAny},
    {"update", 1, Update, 0, kAny},
    {"verbose", 4, SetFlag<&Session::quiet, false>},
    {"version", 4, PrintVersion},
    {"wait_job", 2, WaitForJob, 1, 1},
    {"write", 5, WriteScript, 1, 3},
});

Status Dispatch(Session& session, const std::string& typed, Words words) {
  for (const Keyword& keyword : kKeywords) {
    if (!Abbreviates(typed, keyword.name, keyword.least_letters)) continue;
    if (keyword.run == nullptr) return Fail("scontrol: error: {} is not supported", keyword.name);
    if (words.size() < keyword.least_words) return Fail("too few arguments for keyword:{}", typed);
    if (words.size() > keyword.most_words) return Fail("too many arguments for keyword:{}", typed);
    return keyword.run(session, words);
  }
  return Fail("invalid keyword: {}", Printable(typed));
}

// Returns whether it succeeded.
bool Execute(Session& session, Words command) {
  const Status status = Dispatch(session, command.front(), command.subspan(1));
  if (!status.ok() && !session.quiet) Complain(status.error().message);
  return status.ok();
}

int RunScontrol(const Arguments& arguments) {
  Session session;
  const Result<Arguments> command =
      ReadOptions<Session>(kScontrol, kOptions, arguments, Operands::kMixWithOptions, session);
  if (!command.ok()) return ReportError(kScontrol, command.error());
  if (session.json && !command->empty() && !Abbreviates(command->front(), "show", 3) &&
      !Abbreviates(command->front(), "ping", 3))
    return ReportError(kScontrol, Fail("--json is only for show and ping"));
  session.arguments = arguments;
  const auto execute = [&](Words words) { return Execute(session, words); };
  if (command->empty()) return FinishOutput(kScontrol, Converse(kScontrol, session, execute));
  return FinishOutput(kScontrol, Execute(session, *command) ? 0 : 1);
}

}  // namespace

const Command kScontrol = {
    .name = "scontrol",
    .synopsis = "[OPTION...] [COMMAND...]",
    .summary = "Show and change jobs, nodes, partitions and reservations",
    .details =
        "Without a command, it reads commands from standard input. Keywords and keys may be in any "
        "letter case, and abbreviated.\n\n"
        "  show job|step|node|partition [NAME]    show config|aliases|daemons\n"
        "  show hostnames [HOSTS]                 show hostlist|hostlistsorted HOSTS\n"
        "  show reservation|licenses [NAME]       top IDS\n"
        "  show federation\n"
        "  show assoc_mgr [users=|accounts=|qos=LIST] [flags=users,assoc,qos]\n"
        "  hold|uhold|release IDS|Name=NAME       requeue|requeuehold [Incomplete] IDS\n"
        "  suspend|resume IDS                     notify ID MESSAGE\n"
        "  write batch_script ID [FILE|-]         wait_job ID\n"
        "  update JobId=IDS KEY=VALUE...          update NodeName=HOSTS KEY=VALUE...\n"
        "  update PartitionName=NAME KEY=VALUE... completing\n"
        "  create reservation KEY=VALUE...        delete ReservationName=NAME\n"
        "  update ReservationName=NAME KEY=VALUE...\n"
        "  create NodeName=HOSTS KEY=VALUE...     delete NodeName=HOSTS\n"
        "  create PartitionName=NAME KEY=VALUE... delete PartitionName=NAME\n"
        "  reboot [ASAP] [NextState=RESUME|DOWN] [Reason=TEXT] HOSTS|ALL\n"
        "  cancel_reboot HOSTS                    power up|down [ASAP|FORCE] HOSTS\n"
        "  reconfigure                            shutdown [slurmctld]\n"
        "  ping                                   takeover [INDEX]\n"
        "  token [username=NAME] [lifespan=SECONDS|infinite]\n"
        "  version\n\n"
        "A job's keys: Account AdminComment ArrayTaskThrottle ClusterFeatures Clusters Comment "
        "Contiguous CPUsPerTask Deadline Dependency EndTime ExcNodeList Features Gres JobName "
        "Licenses MinCPUsNode "
        "MinMemoryCPU "
        "MinMemoryNode MinTmpDiskNode Nice NumCPUs NumNodes NumTasks OverSubscribe Partition "
        "Prefer "
        "Priority QOS ReqNodeList Requeue ReservationName ResetAccrueTime StartTime StdErr StdIn "
        "StdOut TasksPerNode TimeLimit "
        "(also += and -=) TimeMin WCKey WorkDir.\n\n"
        "A node's keys: State (DOWN, DRAIN, FAIL, FUTURE, IDLE, RESUME, UNDRAIN, CANCEL_REBOOT, "
        "POWER_UP, POWER_DOWN, POWER_DOWN_ASAP or POWER_DOWN_FORCE) NodeAddr NodeHostName Reason "
        "Comment Extra "
        "Features Weight. A partition's are those of slurm.conf; its lists also take += and -=.\n\n"
        "A reservation's keys: ReservationName StartTime EndTime Duration Users Groups Accounts "
        "Nodes NodeCnt Features PartitionName Licenses TRES Skip Flags (ANY_NODES, DAILY, FLEX, "
        "HOURLY, IGNORE_JOBS, MAINT, NO_HOLD_JOBS_AFTER, OVERLAP, PART_NODES, PURGE_COMP[=TIME], "
        "REPLACE_DOWN, STATIC_ALLOC, WEEKDAY, WEEKEND, WEEKLY). Duration, Nodes, Flags and the "
        "lists of who may use it also take += and -=.",
    .options = [] { return SpecsOf<Session>(kOptions); },
    .run = RunScontrol,
};

}  // namespace drover
