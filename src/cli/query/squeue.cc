// squeue: lists jobs or their steps.

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/users.h"
#include "cli/common/command.h"
#include "cli/query/fetch_jobs.h"
#include "cli/query/queue_lines.h"
#include "cli/query/squeue_options.h"
#include "views/job_view.h"

namespace drover {
namespace {

std::string_view DefaultFormat(const SqueueSettings& settings) {
  if (settings.steps) return "%.15i %.8j %.9P %.8u %.9M %N";
  if (settings.start_times) return "%.18i %.9P %.8j %.8u %.2t %.19S %.6D %20Y %R";
  if (settings.only_state) return "%.18i %.2t";
  if (settings.report.long_form) return "%.18i %.9P %.8j %.8u %.8T %.10M %.9l %.6D %R";
  return "%.18i %.9P %.8j %.8u %.2t %.10M %.6D %R";
}

std::string_view DefaultSort(const SqueueSettings& settings) {
  if (settings.steps) return "P,i";
  return settings.start_times ? "S" : "P,t,-p";
}

// -w takes a node's name or its host's.
Result<std::vector<std::string>> FindNodeNames(const std::vector<std::string>& given,
                                               const std::vector<NodeRow>& nodes) {
  std::map<std::string, std::string> known;
  for (const NodeRow& node : nodes) known.emplace(node.config.name, node.config.name);
  for (const NodeRow& node : nodes) known.emplace(node.config.hostname, node.config.name);
  std::vector<std::string> names;
  for (const std::string& name : given) {
    auto found = known.find(name);
    if (found == known.end() && name == "localhost") found = known.find(ShortHostName());
    if (found == known.end()) return Fail("Invalid node name {}", name);
    names.push_back(found->second);
  }
  return names;
}

bool IsNamed(const std::vector<JobRef>& refs, const Job& job, const Step& step) {
  return refs.empty() || std::any_of(refs.begin(), refs.end(), [&](const JobRef& ref) {
           return NamesJob(ref, job) && ref.step.value_or(step.id) == step.id;
         });
}

class QueueReport {
 public:
  explicit QueueReport(SqueueSettings settings)
      : settings_(std::move(settings)),
        labels_(settings_.steps ? LabelsOf(StepFields()) : LabelsOf(JobFields())) {}

  Status ChooseColumns() {
    const std::string letters = settings_.letter_format.value_or(Text(DefaultFormat(settings_)));
    layout_ = settings_.named_format && !settings_.letter_format
                  ? ParseNamedFormat(*settings_.named_format, labels_)
                  : ParseLetterFormat(letters, labels_);
    for (const std::string& name : layout_.unknown_fields) {
      ReportError(kSqueue, Fail("Invalid job {}format specification: {}",
                                settings_.steps ? "step " : "", Printable(name)));
    }
    ASSIGN_OR_RETURN(keys_,
                     ParseSortList(settings_.sort.value_or(Text(DefaultSort(settings_))), labels_));
    return {};
  }

  // For several clusters without headings, unless the user has chosen the columns.
  void NameClusterInEachLine() {
    if (settings_.report.headings || settings_.letter_format || settings_.named_format ||
        std::exchange(names_cluster_, true))
      return;
    layout_.columns.insert(layout_.columns.begin(),
                           ParseNamedFormat("Cluster:11", labels_).columns.front());
  }

  int Run(Client& client) {
    if (const Status loaded = LoadCluster(client); !loaded.ok()) return LoadFailed(loaded.error());
    Result<std::vector<std::string>> nodes = FindNodeNames(settings_.filter.nodes, cluster_.nodes);
    if (!nodes.ok()) return ReportError(kSqueue, nodes.error());
    settings_.filter.nodes = *std::move(nodes);
    Result<JobRows> jobs = FetchJobs(client, MakeRequest());
    if (!jobs.ok()) return LoadFailed(jobs.error());
    if (settings_.matches_nothing) jobs->rows.clear();
    context_.now = jobs->now;
    if (settings_.steps) {
      PrintTable(MakeStepLines(jobs->rows), StepFields());
      return 0;
    }
    std::vector<JobLine> lines =
        MakeJobLines(context_, jobs->rows, settings_.filter, settings_.arrays);
    if (settings_.each_partition) {
      lines = SplitByPartition(lines, settings_.filter, cluster_.partitions);
    }
    PrintTable(lines, JobFields());
    return 0;
  }

 private:
  using Text = std::string;

  int LoadFailed(const Error& error) const {
    return Complain(fmt::format("{} error: {}",
                                settings_.steps ? "slurm_get_job_steps" : "slurm_load_jobs",
                                error.message));
  }

  // Most uses need none of this, and are spared the calls.
  Status LoadCluster(Client& client) {
    context_ = {.cluster_name = client.cluster_name(),
                .convert_units = settings_.convert_units,
                .expand_patterns = settings_.expand_patterns};
    if (settings_.each_partition || !settings_.filter.nodes.empty()) {
      ASSIGN_OR_RETURN(cluster_,
                       client.Call(ListNodes{.nodes_optional = true, .partitions_optional = true}));
    }
    if (std::any_of(layout_.columns.begin(), layout_.columns.end(), [&](const Column& column) {
          return column.field && labels_[*column.field].heading == "TRES_ALLOC";
        })) {
      ASSIGN_OR_RETURN(ClusterInfo info, client.Call(GetClusterInfo()));
      context_.tracked_gres = std::move(info.tracked_gres);
    }
    return {};
  }

  ListJobs MakeRequest() const {
    ListJobs request{.filter = settings_.filter};
    JobFilter& filter = request.filter;
    request.skip_hidden =
        !settings_.all_partitions && filter.jobs.empty() && filter.partitions.empty();
    for (JobRef& ref : filter.jobs) ref.step.reset();
    if (settings_.steps) {
      filter.states = {JobState::kRunning, JobState::kSuspended, JobState::kCompleting,
                       JobState::kStopped, JobState::kConfiguring};
      filter.names.clear();
    }
    return request;
  }

  std::vector<StepLine> MakeStepLines(const std::vector<JobRow>& rows) const {
    const JobFilter& filter = settings_.filter;
    const std::set<std::string> nodes(filter.nodes.begin(), filter.nodes.end());
    const std::set<std::string> names(filter.names.begin(), filter.names.end());
    const auto is_wanted = [&](const StepNode& part) { return nodes.contains(part.node); };
    std::vector<StepLine> lines;
    for (const JobRow& row : rows) {
      for (const Shared<Step>& step : row.job->steps) {
        if (!IsHidden(step->id) && IsNamed(filter.jobs, *row.job, *step) &&
            (names.empty() || names.contains(step->name)) &&
            (nodes.empty() || std::any_of(step->nodes.begin(), step->nodes.end(), is_wanted))) {
          lines.push_back({&context_, row.job.get(), step.get()});
        }
      }
    }
    return lines;
  }

  template <class Line>
  void PrintTable(const std::vector<Line>& lines, std::span<const Field<Line>> fields) const {
    if (settings_.report.headings) PrintHeadings(fields, layout_);
    PrintRows(lines, SortRows(lines, fields, keys_), fields, layout_);
  }

  SqueueSettings settings_;
  std::vector<FieldLabel> labels_;
  Layout layout_;
  bool names_cluster_ = false;
  std::vector<SortKey> keys_;
  QueueContext context_;
  ClusterRows cluster_;
};

int RunSqueue(const Arguments& arguments) {
  const Result<SqueueSettings> settings = ReadSqueueSettings(arguments);
  if (!settings.ok()) return ReportError(kSqueue, settings.error());
  QueueReport report(*settings);
  if (const Status chosen = report.ChooseColumns(); !chosen.ok()) {
    return ReportError(kSqueue, chosen.error());
  }
  return RunReports(kSqueue, settings->report, [&](Client& client, bool one_of_several) {
    if (one_of_several) report.NameClusterInEachLine();
    return report.Run(client);
  });
}

}  // namespace

const Command kSqueue = {
    .name = "squeue",
    .synopsis = "[OPTION...]",
    .summary = "List the jobs in the queue, or their steps",
    .details =
        "A column of --format is %[.][WIDTH]LETTER followed by any text, and one of --Format is "
        "NAME[:[.][WIDTH][TEXT]]. The dot justifies it to the right. --format=%all shows every "
        "field that has a letter.\n\n"
        "Common fields: %i JobArrayID, %A JobID, %j Name, %u UserName, %a Account, %P Partition, "
        "%t StateCompact, %T State, %r Reason, %R ReasonList, %N NodeList, %D NumNodes, %C "
        "NumCPUs, "
        "%m MinMemory, %M TimeUsed, %l TimeLimit, %L TimeLeft, %V SubmitTime, %S StartTime, "
        "%e EndTime, %E Dependency, %Z WorkDir, and tres-alloc.\n\n"
        "SLURM_TIME_FORMAT (standard, relative or a strftime format) spells times. A list of array "
        "tasks is cut at SLURM_BITSTR_LEN bytes: 64 by default, and 0 for no limit.",
    .options = SqueueOptionSpecs,
    .run = RunSqueue,
};

}  // namespace drover
