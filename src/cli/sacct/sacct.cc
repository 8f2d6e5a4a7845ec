// sacct: reports on jobs and steps from the history.

#include <unistd.h>

#include <cstdlib>

#include "base/text.h"
#include "base/variables.h"
#include "cli/common/clusters.h"
#include "cli/common/command.h"
#include "cli/sacct/fields.h"
#include "cli/sacct/json.h"
#include "cli/sacct/selection.h"
#include "cli/sacct/settings.h"
#include "cli/sacct/table.h"
#include "views/packed_history.h"

namespace drover {
namespace sacct {
namespace {

constexpr std::string_view kDefaultFormat =
    "JobID,JobName,Partition,Account,AllocCPUS,State,ExitCode";

std::vector<std::string> StateNames() {
  std::vector<std::string> names;
  for (uint8_t state = 0; state <= static_cast<uint8_t>(JobState::kRequeued); ++state) {
    names.emplace_back(StateName(static_cast<JobState>(state)));
  }
  for (const JobState state : {JobState::kOutOfMemory, JobState::kPreempted, JobState::kDeadline})
    names.emplace_back(StateName(state));
  return names;
}

Result<std::vector<Field>> ChooseFields(const Settings& settings) {
  const std::string typed = settings.format + settings.preset_format;
  for (const std::string_view format : {std::string_view(typed), VariableOrEmpty("SACCT_FORMAT")}) {
    if (!SplitList(format).empty()) return ParseFormat(AllFields(), format);
  }
  return ParseFormat(AllFields(),
                     fmt::format("{}{}", kDefaultFormat, settings.sibling ? ",Cluster" : ""));
}

void ShowWindow(const Settings& settings) {
  const HistoryQuery& query = settings.query;
  Inform(kSacct, fmt::format("Jobs {} in the time window from {} to {}",
                             settings.states_named ? "in the given states" : "Eligible",
                             IsSet(query.from) ? FormatTime(query.from) : "Epoch 0",
                             FormatTime(IsSet(query.to) ? query.to : settings.now)));
}

// To the history, an empty list would mean all.
bool CanMatch(const Settings& settings) {
  const JobFilter& filter = settings.query.filter;
  return !(settings.jobs_named && filter.jobs.empty()) &&
         !(settings.states_named && filter.states.empty()) &&
         !(settings.starters_named && settings.query.starters.empty());
}

Status AddCluster(Client& client, RecordFilter& filter, Report& report, Table& table) {
  // The filter is for federated jobs, so a page's rows wait for it only from the first of those on.
  std::vector<HistoryRow> waiting;
  const auto add = [&](HistoryRow& row) {
    if (waiting.empty() && !row.job.federated) return table.Add(report, row);
    waiting.push_back(std::move(row));
  };
  Status unpacked;
  const ListHistory request = {report.settings.query, report.cluster, /*packed=*/true};
  RETURN_IF_ERROR(client.Stream(request, [&](HistoryRows& part) {
    report.now = part.now;
    report.tracked_gres = std::move(part.tracked_gres);
    if (unpacked.ok()) unpacked = UnpackRows(part.packed, add);
    filter.Narrow(waiting);
    for (HistoryRow& row : waiting) table.Add(report, row);
    waiting.clear();
  }));
  return unpacked;
}

Status PrintJobs(const Settings& settings, const Arguments& arguments) {
  ASSIGN_OR_RETURN(std::vector<Field> fields, ChooseFields(settings));
  ASSIGN_OR_RETURN(Client client, OpenAccounting());
  ASSIGN_OR_RETURN(const auto clusters, ChooseClusters(client, settings));
  Report report = {.settings = settings};
  if (settings.verbose) ShowWindow(settings);
  if (settings.json) {
    return PrintJobsAsJson(settings, arguments, client,
                           std::span(clusters).first(CanMatch(settings) ? clusters.size() : 0));
  }

  // Nothing is written until there is an answer, or a lot of one.
  Table table(std::move(fields), settings, STDOUT_FILENO);
  table.AddHeader();
  if (!CanMatch(settings)) return table.Flush();
  RecordFilter filter(settings, clusters);
  for (const std::string& cluster : clusters) {
    report.cluster = cluster;
    RETURN_IF_ERROR(AddCluster(client, filter, report, table));
  }
  return table.Flush();
}

Status Run(const Arguments& arguments) {
  Settings settings = {.now = WallClockNow()};
  ASSIGN_OR_RETURN(const Arguments operands, ReadOptions(kSacct, OptionTable(), arguments,
                                                         Operands::kMixWithOptions, settings));
  if (!operands.empty()) return Fail("Unknown arguments:\n {}", Join(operands, "\n "));
  if (settings.listing == Listing::kFields) return PrintInColumns(FieldNames(AllFields()));
  if (settings.listing == Listing::kStates) return PrintInColumns(StateNames());
  if (settings.listing == Listing::kReasons) return PrintInColumns(ReasonNames());

  if (const std::string_view length = VariableOrEmpty("SLURM_BITSTR_LEN"); !length.empty()) {
    const Result<uint32_t> parsed = ParseUint32(length);
    if (!parsed.ok()) return Fail("SLURM_BITSTR_LEN: {}", parsed.error().message);
    settings.max_task_text = *parsed;
  }
  if (settings.max_limit && !settings.min_limit) {
    Hint(kSacct, "--timelimit-max has no effect without --timelimit-min");
  }
  RETURN_IF_ERROR(CompleteQuery(settings, getuid()));
  return PrintJobs(settings, arguments);
}

}  // namespace
}  // namespace sacct

const Command kSacct = {
    .name = "sacct",
    .synopsis = "[OPTION...]",
    .summary = "Show jobs and steps, past and present, from the history",
    .details =
        "Without options, sacct lists your jobs that have been eligible to run, or running, since "
        "midnight. Root sees everyone's. A held job, or one that waits for another, is listed only "
        "when --jobs names it.\n\n"
        "The time window ends now. It starts at midnight; with --state, now; with --jobs, at the "
        "beginning of the history. With --state and --starttime alone, it is that one second.\n\n"
        "A TIME is YYYY-MM-DD[THH:MM[:SS]], MM/DD[/YY][-HH:MM[:SS]], HH:MM[:SS][AM|PM], today, "
        "noon, midnight, or now[{+|-}COUNT[seconds|minutes|hours|days|weeks]].\n\n"
        "As in Slurm, ExitCode shows a status above 128 less 128, so a shell's 137 is 9:0.\n\n"
        "SACCT_FORMAT replaces the default fields, SLURM_TIME_FORMAT sets the form of times, and "
        "SLURM_BITSTR_LEN the length to which an array's list of tasks is cut (64; 0 for no "
        "limit). A step's usage is shown once it has ended; sstat shows that of a running one.",
    .options = [] { return SpecsOf(sacct::OptionTable()); },
    .run =
        [](const Arguments& arguments) {
          const Status status = sacct::Run(arguments);
          return status.ok() ? 0 : ReportError(kSacct, status.error());
        },
};

}  // namespace drover
