// squeue: lists jobs or their steps.

#include <algorithm>
#include <iterator>
#include <map>
#include <set>
#include <utility>

#include "base/text.h"
#include "base/users.h"
#include "cli/common/command.h"
#include "cli/query/json_listings.h"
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
    if (const Status loaded = Load(members); !loaded.ok()) return LoadFailed(loaded.error());
    if (const Status named = NameNodes(); !named.ok()) return ReportError(kSqueue, named.error());
    const Status printed = PrintLines(members);
    return printed.ok() ? 0 : LoadFailed(printed.error());
  }

  Status WriteJson(shapes::ShapeWriter& out, std::span<Client> clients) {
    JsonQueue::Form form = {.only_states = settings_.only_state && !settings_.steps,
                            .each_task = settings_.arrays == ArrayDisplay::kEachTask};
    if (settings_.steps)
      form.wants_step = [this](const Job& job, const Step& step) { return IsWanted(job, step); };
    JsonQueue queue(out, std::move(form));
    Status status;
    for (Client& client : clients) {
      Members members(kSqueue, client);
      status = Load(members);
      if (status.ok()) status = NameNodes();
      if (status.ok() && !settings_.matches_nothing)
        status = queue.Add(members, MakeRequest(), settings_.report.view.sibling);
      if (!status.ok()) break;
    }
    queue.End();
    return status;
  }

 private:
  using Text = std::string;

  int LoadFailed(const Error& error) const {
    return Complain(fmt::format("{} error: {}",
                                settings_.steps ? "slurm_get_job_steps" : "slurm_load_jobs",
                                error.message));
  }

  // What the lines of one cluster are made with.
  struct Source {
    QueueContext context;
    size_t number = 0;
    std::vector<JobRow> waiting_tasks;
  };

  Status Load(Members& members) {
    const ReportOptions& report = settings_.report;
    RETURN_IF_ERROR(members.Choose(report.view, report.clusters, settings_.filter.jobs));
    // Most uses need no nodes, and are spared the call.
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

  Status NameNodes() {
    ASSIGN_OR_RETURN(settings_.filter.nodes, FindNodeNames(settings_.filter.nodes, nodes_));
    wanted_nodes_ = {settings_.filter.nodes.begin(), settings_.filter.nodes.end()};
    return {};
  }

  Status PrintLines(Members& members) {
    QueueContext common{.convert_units = settings_.convert_units,
                        .expand_patterns = settings_.expand_patterns};
    if (ShowsHeading("SIBLINGS_RAW")) {
      ASSIGN_OR_RETURN(common.federation, members.All().front()->Call(GetFederation()));
    }
    std::map<std::string, Source> sources;
    const auto source_of = [&](const std::string& cluster) -> Source& {
      if (const auto known = sources.find(cluster); known != sources.end()) return known->second;
      Source& source = sources.try_emplace(cluster, Source{common, sources.size()}).first->second;
      source.context.cluster_name = cluster;
      return source;
    };
    for (Client* client : ShowsHeading("TRES_ALLOC") ? members.All() : std::vector<Client*>()) {
      ASSIGN_OR_RETURN(ClusterInfo info, client->Call(GetClusterInfo()));
      source_of(client->cluster_name()).context.tracked_gres = std::move(info.tracked_gres);
    }
    LineStore store(layout_, keys_);
    const auto add = [&](const std::string& cluster, Time now, const JobRow& row) {
      if (settings_.matches_nothing) return;
      Source& source = source_of(cluster);
      source.context.now = now;
      if (settings_.steps) return AddSteps(source, row, store);
      if (MayShareLine(row)) return source.waiting_tasks.push_back(row);
      AddJobs(source, {&row, 1}, store);
    };
    RETURN_IF_ERROR(VisitQueues(members, MakeRequest(), settings_.report.view.sibling, add));
    for (const auto& [cluster, source] : sources) AddJobs(source, source.waiting_tasks, store);
    if (settings_.report.headings)
      settings_.steps ? PrintHeadings(StepFields(), layout_) : PrintHeadings(JobFields(), layout_);
    store.PrintSorted();
    return {};
  }

  bool ShowsHeading(std::string_view ending) const {
    return std::ranges::any_of(layout_.columns, [&](const Column& column) {
      return column.field && labels_[*column.field].heading.ends_with(ending);
    });
  }

  void AddJobs(const Source& source, std::span<const JobRow> rows, LineStore& store) {
    std::vector<JobLine> lines =
        MakeJobLines(source.context, rows, settings_.filter, settings_.arrays);
    if (settings_.each_partition)
      lines = SplitByPartition(lines, settings_.filter, partitions_[source.context.cluster_name]);
    for (const JobLine& line : lines) store.Add(line, JobFields(), TieRank(line, source.number));
  }

  void AddSteps(const Source& source, const JobRow& row, LineStore& store) const {
    for (const Shared<Step>& step : row.job->steps) {
      if (IsWanted(*row.job, *step))
        store.Add(StepLine{&source.context, row.job.get(), step.get()}, StepFields(), {});
    }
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

  bool IsWanted(const Job& job, const Step& step) const {
    const JobFilter& filter = settings_.filter;
    const auto is_wanted = [&](const StepNode& part) { return wanted_nodes_.contains(part.node); };
    return !IsHidden(step.id) && IsNamed(filter.jobs, job, step) &&
           (filter.names.empty() || IsListed(filter.names, step.name)) &&
           (wanted_nodes_.empty() || std::ranges::any_of(step.nodes, is_wanted));
  }

  SqueueSettings settings_;
  std::vector<FieldLabel> labels_;
  Layout layout_;
  bool names_cluster_ = false;
  std::vector<SortKey> keys_;
  std::set<std::string> wanted_nodes_;
  std::vector<NodeRow> nodes_;                                // Of all clusters that are shown.
  std::map<std::string, std::vector<Partition>> partitions_;  // By cluster.
};

int RunSqueue(const Arguments& arguments) {
  const Result<SqueueSettings> settings = ReadSqueueSettings(arguments);
  if (!settings.ok()) return ReportError(kSqueue, settings.error());
  QueueReport report(*settings);
  if (settings->json) {
    return RunJsonReports(
        kSqueue, settings->report,
        EnvelopeOf(kSqueue, arguments, "format,Format,long,noconvert,priority,sort"),
        settings->filter.jobs.empty() ? JsonLength::kLong : JsonLength::kShort,
        [&](shapes::ShapeWriter& out, std::span<Client> clients) {
          return report.WriteJson(out, clients);
        });
  }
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
