// squeue: lists jobs or their steps.

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/users.h"
#include "cli/common/command.h"
#include "cli/query/member_queues.h"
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
    Members members(kSqueue, client);
    const ReportOptions& report = settings_.report;
    Status loaded = members.Choose(report.view, report.clusters, settings_.filter.jobs);
    if (loaded.ok()) loaded = LoadNodes(members);
    if (!loaded.ok()) return LoadFailed(loaded.error());
    Result<std::vector<std::string>> nodes = FindNodeNames(settings_.filter.nodes, nodes_);
    if (!nodes.ok()) return ReportError(kSqueue, nodes.error());
    settings_.filter.nodes = *std::move(nodes);
    Result<std::vector<MemberQueue>> queues =
        FetchQueues(members, MakeRequest(), report.view.sibling);
    if (!queues.ok()) return LoadFailed(queues.error());
    if (settings_.matches_nothing) queues->clear();
    if (const Status made = MakeContexts(client, *queues); !made.ok())
      return LoadFailed(made.error());
    settings_.steps ? PrintSteps(*queues) : PrintJobs(*queues);
    return 0;
  }

 private:
  using Text = std::string;

  int LoadFailed(const Error& error) const {
    return Complain(fmt::format("{} error: {}",
                                settings_.steps ? "slurm_get_job_steps" : "slurm_load_jobs",
                                error.message));
  }

  // Most uses need none of this and the next, and are spared the calls.
  Status LoadNodes(Members& members) {
    if (!settings_.each_partition && settings_.filter.nodes.empty()) return {};
    ASSIGN_OR_RETURN(auto answers, members.Ask<ClusterRows>([](Client& client) {
      return client.Call(ListNodes{.nodes_optional = true, .partitions_optional = true});
    }));
    nodes_.clear();
    for (auto& [client, rows] : answers) {
      std::ranges::move(rows.nodes, std::back_inserter(nodes_));
      partitions_[client->cluster_name()] = std::move(rows.partitions);
    }
    return {};
  }

  Status MakeContexts(Client& home, const std::vector<MemberQueue>& queues) {
    QueueContext common{.convert_units = settings_.convert_units,
                        .expand_patterns = settings_.expand_patterns};
    if (ShowsHeading("SIBLINGS_RAW")) {
      ASSIGN_OR_RETURN(common.federation, home.Call(GetFederation()));
    }
    contexts_.assign(queues.size(), common);
    for (size_t i = 0; i < queues.size(); ++i) {
      contexts_[i].now = queues[i].jobs.now;
      contexts_[i].cluster_name = queues[i].cluster;
      if (queues[i].client == nullptr || !ShowsHeading("TRES_ALLOC")) continue;
      ASSIGN_OR_RETURN(ClusterInfo info, queues[i].client->Call(GetClusterInfo()));
      contexts_[i].tracked_gres = std::move(info.tracked_gres);
    }
    return {};
  }

  bool ShowsHeading(std::string_view ending) const {
    return std::ranges::any_of(layout_.columns, [&](const Column& column) {
      return column.field && labels_[*column.field].heading.ends_with(ending);
    });
  }

  void PrintJobs(const std::vector<MemberQueue>& queues) {
    std::vector<JobLine> all;
    for (size_t i = 0; i < queues.size(); ++i) {
      std::vector<JobLine> lines =
          MakeJobLines(contexts_[i], queues[i].jobs.rows, settings_.filter, settings_.arrays);
      if (settings_.each_partition)
        lines = SplitByPartition(lines, settings_.filter, partitions_[queues[i].cluster]);
      if (i == 0) all.swap(lines);
      std::ranges::move(lines, std::back_inserter(all));
    }
    PrintTable(all, JobFields());
  }

  void PrintSteps(const std::vector<MemberQueue>& queues) const {
    std::vector<StepLine> all;
    for (size_t i = 0; i < queues.size(); ++i)
      std::ranges::move(MakeStepLines(contexts_[i], queues[i].jobs.rows), std::back_inserter(all));
    PrintTable(all, StepFields());
  }

  ListJobs MakeRequest() const {
    ListJobs request{.filter = settings_.filter, .with_revoked = settings_.all_partitions};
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

  std::vector<StepLine> MakeStepLines(const QueueContext& context,
                                      const std::vector<JobRow>& rows) const {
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
          lines.push_back({&context, row.job.get(), step.get()});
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
  std::vector<QueueContext> contexts_;                        // One for each queue.
  std::vector<NodeRow> nodes_;                                // Of all clusters that are shown.
  std::map<std::string, std::vector<Partition>> partitions_;  // By cluster.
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
