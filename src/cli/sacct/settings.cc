#include "cli/sacct/settings.h"

#include <algorithm>
#include <array>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/json/output.h"

namespace drover::sacct {
namespace {

using Value = std::string_view;

constexpr std::string_view kLongFormat =
    "JobID,JobIDRaw,JobName,Partition,MaxVMSize,MaxVMSizeNode,MaxVMSizeTask,AveVMSize,MaxRSS,"
    "MaxRSSNode,MaxRSSTask,AveRSS,MaxPages,MaxPagesNode,MaxPagesTask,AvePages,MinCPU,MinCPUNode,"
    "MinCPUTask,AveCPU,NTasks,AllocCPUS,Elapsed,State,ExitCode,AveCPUFreq,ReqCPUFreqMin,"
    "ReqCPUFreqMax,ReqCPUFreqGov,ReqMem,ConsumedEnergy,MaxDiskRead,MaxDiskReadNode,"
    "MaxDiskReadTask,AveDiskRead,MaxDiskWrite,MaxDiskWriteNode,MaxDiskWriteTask,AveDiskWrite,"
    "ReqTRES,AllocTRES,TRESUsageInAve,TRESUsageInMax,TRESUsageInMaxNode,TRESUsageInMaxTask,"
    "TRESUsageInMin,TRESUsageInMinNode,TRESUsageInMinTask,TRESUsageInTot,TRESUsageOutMax,"
    "TRESUsageOutMaxNode,TRESUsageOutMaxTask,TRESUsageOutAve,TRESUsageOutTot";

constexpr std::array kKeptReasons = {Reason::kNone,         Reason::kBeginTime,
                                     Reason::kDependency,   Reason::kDependencyNeverSatisfied,
                                     Reason::kJobHeldAdmin, Reason::kJobHeldUser};

template <auto kMember, auto kValue>
Status Set(Settings& settings, Value /*value*/) {
  settings.*kMember = kValue;
  return {};
}

// Slurm takes the items of a list with or without quotes.
std::vector<std::string> Items(Value list) {
  std::vector<std::string> items = SplitList(list);
  const auto is_quote = [](char c) { return c == '"' || c == '\''; };
  if (list.empty() || !is_quote(list.front())) return items;
  for (std::string& item : items) std::erase_if(item, is_quote);
  return items;
}

Status AppendItems(std::vector<std::string>& list, Value value) {
  for (std::string& item : Items(value)) list.push_back(std::move(item));
  return {};
}

template <auto kList>
Status AddToFilter(Settings& settings, Value value) {
  return AppendItems(settings.query.filter.*kList, value);
}

Status AddJobs(Settings& settings, Value value) {
  // No job of Drover's has these steps. Asking for one is no error: it finds nothing.
  std::vector<std::string> items = Items(value);
  settings.jobs_named |= !items.empty();
  std::erase_if(items, [](const std::string& item) {
    return item.ends_with(".extern") || item.ends_with(".interactive");
  });
  ASSIGN_OR_RETURN(std::vector<JobRef> refs, ParseJobRefs(Join(items, ",")));
  for (JobRef& ref : refs) settings.query.filter.jobs.push_back(std::move(ref));
  return {};
}

Status AddStates(Settings& settings, Value value) {
  for (const std::string& name : Items(value)) {
    const Result<std::optional<JobState>> state = ParseJobState(name);
    if (!state.ok()) return Fail("unrecognized job state value {}", Quoted(name));
    if (*state == JobState::kCompleting || *state == JobState::kStopped ||
        *state == JobState::kConfiguring) {
      return Fail("job state {} is not supported / accounted", name);
    }
    settings.states_named = true;
    if (*state) settings.query.filter.states.push_back(**state);
  }
  return {};
}

Status AddUsers(Settings& settings, Value value) {
  settings.all_users = value == "-1";
  if (settings.all_users) return {};
  for (const std::string& name : Items(value)) {
    const Result<uint32_t> uid = ParseUid(name);
    if (!uid.ok()) return Fail("Invalid user id: {}", Quoted(name));
    settings.query.filter.users.push_back(*uid);
  }
  return {};
}

Status AddGroups(Settings& settings, Value value) {
  for (const std::string& name : Items(value)) {
    const Result<uint32_t> gid = ParseGid(name);
    if (!gid.ok()) return Fail("Invalid group id: {}", Quoted(name));
    settings.query.groups.push_back(*gid);
  }
  return {};
}

Status AddReasons(Settings& settings, Value value) {
  for (const std::string& name : Items(value)) {
    const auto* const reason =
        std::find_if(kKeptReasons.begin(), kKeptReasons.end(),
                     [&](Reason kept) { return EqualsIgnoreCase(ReasonName(kept), name); });
    if (reason == kKeptReasons.end()) {
      return Fail("{} is not one of {}", Quoted(name), Join(ReasonNames(), ", "));
    }
    settings.query.reasons.push_back(*reason);
  }
  return {};
}

Status AddAssociations(Settings& settings, Value value) {
  for (const std::string& item : Items(value)) {
    ASSIGN_OR_RETURN(settings.query.filter.associations.emplace_back(), ParseUint32(item));
  }
  return {};
}

// No job has SchedSubmit: one that starts at once does so in an ordinary pass.
Status AddFlags(Settings& settings, Value value) {
  std::vector<Starter>& starters = settings.query.starters;
  for (const std::string& name : Items(value)) {
    settings.starters_named = true;
    if (EqualsIgnoreCase(name, "SchedMain")) {
      starters.push_back(Starter::kMain);
    } else if (EqualsIgnoreCase(name, "SchedBackfill")) {
      starters.push_back(Starter::kBackfill);
    } else if (EqualsIgnoreCase(name, "StartReceived")) {
      starters.insert(starters.end(), {Starter::kMain, Starter::kBackfill});
    } else if (!EqualsIgnoreCase(name, "SchedSubmit")) {
      return Fail("Invalid job flag {}", Quoted(name));
    }
  }
  return {};
}

Status SetWholeHetjob(Settings& settings, Value value) {
  const bool yes = StartsWithIgnoreCase("yes", value);
  if (!yes && !StartsWithIgnoreCase("no", value))
    return Fail("Invalid value {}. Valid values: [yes|no].", Quoted(value));
  settings.query.whole_hetjob = yes;
  return {};
}

Status SetNodes(Settings& settings, Value value) {
  ASSIGN_OR_RETURN(settings.query.filter.nodes, ExpandHostList(value));
  return {};
}

Result<uint64_t> ParseCount(Value text) {
  const bool thousands = text.ends_with('k') || text.ends_with('K');
  ASSIGN_OR_RETURN(const uint64_t count,
                   ParseUint32(text.substr(0, text.size() - (thousands ? 1 : 0))));
  return thousands ? count * 1024 : count;
}

template <auto kRange>
Status SetCountRange(Settings& settings, Value value) {
  const size_t dash = value.find('-');
  CountRange range;
  ASSIGN_OR_RETURN(range.min, ParseCount(value.substr(0, dash)));
  ASSIGN_OR_RETURN(range.max, ParseCount(dash == Value::npos ? value : value.substr(dash + 1)));
  if (range.min > range.max) return Fail("the range {} runs backwards", Quoted(value));
  settings.query.*kRange = range;
  return {};
}

template <auto kLimit>
Status SetLimit(Settings& settings, Value value) {
  ASSIGN_OR_RETURN(settings.*kLimit, ParseTimeLimit(value));
  return {};
}

template <auto kEnd>
Status SetWindow(Settings& settings, Value value) {
  const Result<Time> time = ParseTime(value, settings.now, Looking::kBack);
  if (!time.ok()) return Fail("Invalid time specification: {}", time.error().message);
  settings.query.*kEnd = *time;
  return {};
}

Status SetUnit(Settings& settings, Value value) {
  const std::string unit = ToUpper(value.substr(0, 1));
  if (unit.empty() || Value("KMGTP").find(unit) == Value::npos) {
    return Fail("Invalid unit type {}. Possible options are 'KMGTP'", Quoted(value));
  }
  settings.unit = unit.front();
  return {};
}

template <auto kText>
Status SetText(Settings& settings, Value value) {
  settings.*kText = value;
  return {};
}

template <auto kList>
Status AppendText(Settings& settings, Value value) {
  (settings.*kList).append(value).append(",");
  return {};
}

constexpr OptionSpec Unhonoured(Support support, std::string_view name, char letter, Value value,
                                std::string_view why) {
  return {.names = name, .letter = letter, .value = value, .help = why, .support = support};
}

constexpr std::string_view kNoCompletionLog =
    "Leave it out: sacct always has the history, and reads no completion log.";

constexpr Option<Settings> kOptions[] = {
    {{"accounts", 'A', "LIST", "Only jobs of these accounts."}, AddToFilter<&JobFilter::accounts>},
    {{"allclusters", 'L', "", "Every cluster's jobs, one cluster after another."},
     [](Settings& settings, Value) { return AppendText<&Settings::clusters>(settings, "all"); }},
    {{"allocations", 'X', "", "Leave out steps, and the usage that is summed from them."},
     [](Settings& settings, Value) {
       settings.query.with_steps = false;
       return Status();
     }},
    {{"allusers", 'a', "", "Every user's jobs."}, Set<&Settings::all_users, true>},
    {{"array", 0, "", "A row for each task of an array, even before it starts."},
     Set<&Settings::row_for_each_task, true>},
    {{"associations", 'x', "LIST", "Only jobs of the associations with these ids."},
     AddAssociations},
    {Unhonoured(Support::kRefused, "batch-script", 'B', "",
                "The history keeps no scripts: use scontrol write batch_script.")},
    {{"brief", 'b', "", "Show JobID, State and ExitCode."},
     [](Settings& settings, Value) {
       return SetText<&Settings::preset_format>(settings, "JobID,State,ExitCode");
     }},
    {{"clusters,cluster", 'M', "LIST", "The jobs of these clusters, or of all."},
     AppendText<&Settings::clusters>},
    {Unhonoured(Support::kRefused, "completion", 'c', "", kNoCompletionLog)},
    {{"constraints", 'C', "LIST", "Only jobs whose constraint mentions all of these."},
     [](Settings& settings, Value list) { return AppendItems(settings.query.constraints, list); }},
    {{"delimiter", 0, "TEXT", "What -p and -P put between fields, in place of |."},
     SetText<&Settings::delimiter>},
    {{"duplicates", 'D', "", "Every attempt of a requeued job, not only the latest."},
     [](Settings& settings, Value) {
       settings.query.every_attempt = true;
       return Status();
     }},
    {{"endtime", 'E', "TIME", "The end of the time window."}, SetWindow<&HistoryQuery::to>},
    {Unhonoured(Support::kRefused, "env-vars", 0, "", "The history keeps no environments.")},
    {{"expand-patterns", 0, "", "Show StdIn, StdOut and StdErr as paths, not as patterns."},
     Set<&Settings::expand_patterns, true>},
    {{"federation", 0, "", "The jobs of all clusters of the federation.", "SACCT_FEDERATION"},
     Set<&Settings::federation, true>},
    {Unhonoured(Support::kRefused, "file", 'f', "FILE", kNoCompletionLog)},
    {{"flags", 'F', "LIST",
      "Only jobs started in turn (SchedMain) or ahead of it (SchedBackfill)."},
     AddFlags},
    {{"format,fields", 'o', "LIST", "The fields to show, each NAME, NAME%WIDTH or NAME%-WIDTH."},
     AppendText<&Settings::format>},
    {{"group,gid", 'g', "LIST", "Only jobs of these groups."}, AddGroups},
    {{"helpformat,help-fields", 'e', "", "List the fields."},
     Set<&Settings::listing, Listing::kFields>},
    {{"helpreason", 0, "", "List the reasons that --reason takes."},
     Set<&Settings::listing, Listing::kReasons>},
    {{"helpstate", 0, "", "List the states that a job in the history can have."},
     Set<&Settings::listing, Listing::kStates>},
    {{"jobs", 'j', "LIST",
      "Only these: each ID, ID_TASK, ID_[TASKS] or ID+N, with or without .STEP."},
     AddJobs},
    {kJsonOption, SetJson<Settings>},
    {{"local", 0, "", "Only this cluster's jobs, whatever else is said.", "SACCT_LOCAL"},
     Set<&Settings::local, true>},
    {{"long", 'l', "", "Show many fields."},
     [](Settings& settings, Value) {
       return SetText<&Settings::preset_format>(settings, kLongFormat);
     }},
    {{"name", 0, "LIST", "Only jobs with these names."}, AddToFilter<&JobFilter::names>},
    {{"ncpus", 'I', "MIN[-MAX]", "Only jobs that ran on this many CPUs."},
     SetCountRange<&HistoryQuery::cpu_count>},
    {{"nnodes", 'i', "MIN[-MAX]", "Only jobs that ran on this many nodes."},
     SetCountRange<&HistoryQuery::node_count>},
    {{"noconvert", 0, "", "Show sizes in the units in which they are kept."},
     Set<&Settings::convert, false>},
    {{"nodelist", 'N', "NODES", "Only jobs and steps that ran on any of these nodes."}, SetNodes},
    {{"noheader", 'n', "", "Leave out the header."}, Set<&Settings::header, false>},
    {{"parsable", 'p', "", "Put | after each field, and cut none short."},
     Set<&Settings::layout, Layout::kDelimitedAndEnded>},
    {{"parsable2", 'P', "", "As --parsable, without the last | of each line."},
     Set<&Settings::layout, Layout::kDelimited>},
    {{"partition", 'r', "LIST", "Only jobs of these partitions."},
     AddToFilter<&JobFilter::partitions>},
    {{"qos", 'q', "LIST", "Only jobs with these qualities of service."},
     AddToFilter<&JobFilter::qos>},
    {{"reason", 'R', "LIST", "Only jobs that were last kept waiting for these reasons."},
     AddReasons},
    {{"reservation", 0, "LIST", "Only jobs that ran in these reservations."},
     AddToFilter<&JobFilter::reservations>},
    {{"sibling", 0, "", "As --federation, with each cluster's record of a job, and its name.",
      "SACCT_SIBLING"},
     Set<&Settings::sibling, true>},
    {{"starttime", 'S', "TIME", "The start of the time window."}, SetWindow<&HistoryQuery::from>},
    {{"state", 's', "LIST", "Only jobs that were in these states during the time window."},
     AddStates},
    {{"timelimit-max", 'K', "TIME", "With --timelimit-min: the top of a range of time limits."},
     SetLimit<&Settings::max_limit>},
    {{"timelimit-min", 'k', "TIME", "Only jobs with this time limit."},
     SetLimit<&Settings::min_limit>},
    {{"truncate", 'T', "", "Cut start and end times to the time window."},
     Set<&Settings::truncate, true>},
    {{"units", 0, "UNIT", "Show sizes in K, M, G, T or P."}, SetUnit},
    {{"use-local-uid", 0, "", "Show the UID that the user's name has on this host."},
     Set<&Settings::local_uid, true>},
    {{"user,uid", 'u', "LIST", "These users' jobs, in place of your own."}, AddUsers},
    {{"verbose", 'v', "", "Show the time window on standard error."},
     Set<&Settings::verbose, true>},
    {{"wckeys", 'W', "LIST", "Only jobs with these wckeys."}, AddToFilter<&JobFilter::wckeys>},
    {{"whole-hetjob", 0, "[yes|no]",
      "Whether --jobs selects all components of a heterogeneous job with any one."},
     SetWholeHetjob},
    {kYamlOption},
};

uint64_t Minutes(Duration limit) {
  return limit >= kUnlimited ? UINT32_MAX : static_cast<uint64_t>(limit / std::chrono::minutes(1));
}

Status CompleteWindow(Settings& settings) {
  HistoryQuery& query = settings.query;
  if (settings.states_named && !IsSet(query.to)) query.to = query.from;
  if (!IsSet(query.from) && !settings.jobs_named) {
    ASSIGN_OR_RETURN(query.from, ParseTime(settings.states_named ? "now" : "today", settings.now,
                                           Looking::kBack));
  }
  if (const Time end = IsSet(query.to) ? query.to : settings.now; query.from > end) {
    return Fail("Start time ({}) requested is after end time ({}).", FormatTime(query.from),
                FormatTime(end));
  }
  // A time that was given in seconds stands for the whole of that second.
  if (IsSet(query.to)) query.to += Duration(999);
  return {};
}

}  // namespace

std::span<const Option<Settings>> OptionTable() { return kOptions; }

std::vector<std::string> ReasonNames() {
  std::vector<std::string> names;
  names.reserve(kKeptReasons.size());
  for (const Reason reason : kKeptReasons) names.emplace_back(ReasonName(reason));
  return names;
}

Status CompleteQuery(Settings& settings, uint32_t caller_uid) {
  std::vector<uint32_t>& users = settings.query.filter.users;
  if (settings.all_users) {
    users.clear();
  } else if (users.empty() && !settings.jobs_named && caller_uid != 0) {
    users = {caller_uid};
  }
  if (settings.min_limit) {
    settings.query.limit_minutes = {Minutes(*settings.min_limit),
                                    Minutes(settings.max_limit.value_or(*settings.min_limit))};
  }
  return CompleteWindow(settings);
}

}  // namespace drover::sacct
