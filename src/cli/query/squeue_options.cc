#include "cli/query/squeue_options.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"
#include "base/users.h"
#include "cli/json/output.h"
#include "cli/query/setters.h"

namespace drover {
namespace {

using Settings = SqueueSettings;

template <std::vector<std::string> JobFilter::* List>
Status SetFilter(Settings& settings, std::string_view value) {
  settings.filter.*List = SplitList(value);
  if ((settings.filter.*List).empty()) settings.matches_nothing = true;
  return {};
}

Status SetNodes(Settings& settings, std::string_view value) {
  ASSIGN_OR_RETURN(settings.filter.nodes, ExpandHostList(value));
  return {};
}

Status SetMe(Settings& settings, std::string_view /*value*/) {
  settings.users = std::to_string(geteuid());
  return {};
}

constexpr auto kOptions = std::to_array<Option<Settings>>({
    {{"account,accounts", 'A', "LIST", "only jobs of these accounts", "SQUEUE_ACCOUNT"},
     SetFilter<&JobFilter::accounts>},
    {{"all", 'a', "", "also revoked jobs, and those in partitions that are hidden or closed to you",
      "SQUEUE_ALL"},
     SetTo<&Settings::all_partitions, true>},
    {{"array", 'r', "", "one line for each task of an array", "SQUEUE_ARRAY"},
     SetTo<&Settings::arrays, ArrayDisplay::kEachTask>},
    {{"array-unique", 0, "", "keep waiting tasks that were changed apart from their array",
      "SQUEUE_ARRAY_UNIQUE"},
     SetTo<&Settings::arrays, ArrayDisplay::kAsKept>},
    {{"clusters,cluster", 'M', "LIST", "these clusters, or all", "SLURM_CLUSTERS"},
     SetClusters<Settings>},
    {{"expand-patterns", 0, "", "show STDIN, STDOUT and STDERR with %j and the like filled in"},
     SetTo<&Settings::expand_patterns, true>},
    {{"federation", 0, "", "the jobs of all clusters of the federation", "SQUEUE_FEDERATION"},
     SetView<Settings, &ViewOptions::federation>},
    {{"format", 'o', "FORMAT", "columns by letter, as in \"%.10i %j\"", "SQUEUE_FORMAT"},
     SetText<&Settings::letter_format>},
    {{"Format", 'O', "FIELDS", "columns by name, as in JobID:.10,Name", "SQUEUE_FORMAT2"},
     SetText<&Settings::named_format>},
    {{"hide", 0, "", "undo --all"}, SetTo<&Settings::all_partitions, false>},
    {{"iterate", 'i', "SECONDS", "report again at this interval"}, SetIterate<Settings>},
    {{"jobs", 'j', "[LIST]", "only these jobs: ID, ID_TASK or ID+COMPONENT"},
     SetText<&Settings::jobs>},
    {kJsonOption, SetJson<Settings>},
    {{"licenses,license", 'L', "LIST", "only jobs that use these licences", "SQUEUE_LICENSES"},
     SetFilter<&JobFilter::licenses>},
    {{"local", 0, "", "only this cluster's, whatever else is said", "SQUEUE_LOCAL"},
     SetView<Settings, &ViewOptions::local>},
    {{"long", 'l', "", "also the date, full states and time limits"}, SetLong<Settings>},
    {{"me", 0, "", "only your own jobs"}, SetMe},
    {{"name,names", 'n', "LIST", "only jobs with these names", "SQUEUE_NAMES"},
     SetFilter<&JobFilter::names>},
    {{"noconvert", 0, "", "show sizes in megabytes"}, SetTo<&Settings::convert_units, false>},
    {{"nodelist,nodes,node", 'w', "HOSTS", "only jobs on these nodes"}, SetNodes},
    {{"noheader", 'h', "", "no line of headings"}, SetNoHeadings<Settings>},
    {{"only-job-state", 0, "", "show only ids and states, unless a format is given"},
     SetTo<&Settings::only_state, true>},
    {{"partition,partitions", 'p', "LIST", "only jobs in these partitions", "SQUEUE_PARTITION"},
     SetFilter<&JobFilter::partitions>},
    {{"priority", 'P', "", "one line for each partition that a job waits in", "SQUEUE_PRIORITY"},
     SetTo<&Settings::each_partition, true>},
    {{"qos", 'q', "LIST", "only jobs with these qualities of service", "SQUEUE_QOS"},
     SetFilter<&JobFilter::qos>},
    {{"reservation", 'R', "NAME", "only jobs in this reservation"},
     SetFilter<&JobFilter::reservations>},
    {{"sibling", 0, "", "as --federation, with each cluster's copy of a job", "SQUEUE_SIBLING"},
     SetView<Settings, &ViewOptions::sibling>},
    {{"sort", 'S', "LIST", "the order, as format letters; - reverses one", "SQUEUE_SORT"},
     SetText<&Settings::sort>},
    {{"start", 0, "", "waiting jobs, with their start times where known"},
     SetTo<&Settings::start_times, true>},
    {{"states", 't', "LIST", "only jobs in these states, or all", "SQUEUE_STATES"},
     SetText<&Settings::states>},
    {{"steps", 's', "[LIST]", "show steps, or only these: ID.STEP"}, SetText<&Settings::steps>},
    {{"user,users", 'u', "LIST", "only jobs of these users", "SQUEUE_USERS"},
     SetText<&Settings::users>},
    {{"verbose", 'v', "", kNothingToLog, "", Support::kHarmless}},
    {kYamlOption},
});

// Any option that chooses the columns overrides SQUEUE_FORMAT and SQUEUE_FORMAT2.
Result<Arguments> ApplyVariablesAndArguments(const Arguments& arguments, Settings& settings) {
  ASSIGN_OR_RETURN(ParsedArguments typed,
                   ParseArguments(kSqueue, arguments, Operands::kMixWithOptions));
  ASSIGN_OR_RETURN(const ParsedArguments inherited, ParseVariables(kSqueue));
  RETURN_IF_ERROR(ApplyOptions<Settings>(kOptions, inherited, settings));
  const auto letter_format = std::exchange(settings.letter_format, std::nullopt);
  const auto named_format = std::exchange(settings.named_format, std::nullopt);
  RETURN_IF_ERROR(ApplyOptions<Settings>(kOptions, typed, settings));
  if (settings.letter_format && settings.named_format) {
    return Fail("-O (--Format) is incompatible with -o (--format)");
  }
  if (!settings.letter_format && !settings.named_format && !settings.report.long_form &&
      !settings.steps && !settings.start_times) {
    settings.letter_format = letter_format;
    settings.named_format = named_format;
  }
  return std::move(typed.operands);
}

Result<std::vector<JobRef>> ParseIds(const std::string& list, bool of_steps) {
  Result<std::vector<JobRef>> refs = ParseJobRefs(list);
  const auto has_step = [](const JobRef& ref) { return ref.step.has_value(); };
  if (!refs.ok() || (of_steps && !std::all_of(refs->begin(), refs->end(), has_step))) {
    return Fail("Invalid {} id: {}", of_steps ? "job_step" : "job", Printable(list));
  }
  return refs;
}

// The lists of -j and -s are optional, so one that is set off by a space arrives as an operand.
Status ChooseJobs(const Arguments& operands, Settings& settings) {
  std::optional<std::string>& list = settings.jobs ? settings.jobs : settings.steps;
  if (operands.size() > (list ? 1 : 0)) {
    return Fail("Unrecognized option: {}", Printable(operands[list ? 1 : 0]));
  }
  if (!operands.empty()) list = operands.front();
  ASSIGN_OR_RETURN(settings.filter.jobs, ParseIds(settings.steps.value_or(""), true));
  if (settings.filter.jobs.empty()) {
    ASSIGN_OR_RETURN(settings.filter.jobs, ParseIds(settings.jobs.value_or(""), false));
  }
  if (!operands.empty() && settings.filter.jobs.empty()) settings.matches_nothing = true;
  return {};
}

Status ChooseStates(Settings& settings) {
  const std::string list =
      settings.states.value_or(settings.start_times ? "PD" : "PD,R,S,ST,CG,CF");
  for (const std::string& name : SplitList(list)) {
    if (EqualsIgnoreCase(name, "all")) {
      settings.filter.states.clear();
      return {};
    }
    ASSIGN_OR_RETURN(const std::optional<JobState> state, ParseJobState(name));
    if (state) settings.filter.states.push_back(*state);
  }
  if (settings.filter.states.empty()) settings.matches_nothing = true;
  return {};
}

// As in Slurm, a name that nobody has is reported, and the others are still shown.
void ChooseUsers(Settings& settings) {
  if (!settings.users) return;
  for (const std::string& name : SplitList(*settings.users)) {
    if (const Result<uint32_t> uid = ParseUid(name); uid.ok()) {
      settings.filter.users.push_back(*uid);
    } else {
      ReportError(kSqueue, Fail("Invalid user: {}", Printable(name)));
    }
  }
  if (settings.filter.users.empty()) settings.matches_nothing = true;
}

}  // namespace

std::vector<OptionSpec> SqueueOptionSpecs() { return SpecsOf<Settings>(kOptions); }

Result<SqueueSettings> ReadSqueueSettings(const Arguments& arguments) {
  Settings settings;
  ASSIGN_OR_RETURN(const Arguments operands, ApplyVariablesAndArguments(arguments, settings));
  RETURN_IF_ERROR(ChooseJobs(operands, settings));
  RETURN_IF_ERROR(ChooseStates(settings));
  ChooseUsers(settings);
  return settings;
}

}  // namespace drover
