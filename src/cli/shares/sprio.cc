// sprio: shows the parts of pending jobs' priorities.

#include <algorithm>
#include <array>
#include <iterator>
#include <map>

#include "base/text.h"
#include "base/users.h"
#include "cli/query/setters.h"
#include "cli/query/table.h"
#include "cli/shares/commands.h"

namespace drover {
namespace {

struct PrioritySettings {
  ReportOptions report;
  std::optional<std::string> format;
  std::optional<std::string> jobs;
  std::optional<std::string> users;
  std::string partitions;
  std::string sort = "i";
  bool normalized = false;
  bool weights = false;
};

// The line of --weights has no row.
struct PriorityLine {
  const PriorityRow* row;
  const PriorityParts* weights;
  const std::string* tres_weights;  // As slurm.conf has them. Only in that line.
  std::string_view cluster;
};

using P = const PriorityLine&;

constexpr auto kParts =
    std::to_array({&PriorityParts::age, &PriorityParts::association, &PriorityParts::fair_share,
                   &PriorityParts::size, &PriorityParts::partition, &PriorityParts::qos});
constexpr std::string_view kPartLetters = "ABFJPQ";

double WeightedTres(P l, size_t i) {
  return l.row->factors.tres[i].value * l.weights->tres.at(i).value;
}

// Unlike the priority itself, this keeps its fraction.
double Sum(P l) {
  double sum = -static_cast<double>(l.row->nice);
  for (const auto part : kParts) sum += l.row->factors.*part * l.weights->*part;
  for (size_t i = 0; i < l.row->factors.tres.size(); ++i) sum += WeightedTres(l, i);
  return std::max(sum, 1.0);
}

template <auto Part, bool Weighted>
std::string PartText(P l) {
  if (l.row == nullptr) return fmt::format("{:.0f}", l.weights->*Part);
  const double factor = l.row->factors.*Part;
  return Weighted ? fmt::format("{:.0f}", factor * l.weights->*Part)
                  : fmt::format("{:.7f}", factor);
}

template <auto Part>
SortValue PartOrder(P l) {
  constexpr double kPrecision = 1e9;
  return {static_cast<int64_t>(l.row->factors.*Part * kPrecision)};
}

template <auto Part, bool Weighted>
constexpr Field<PriorityLine> PartField(char letter, std::string_view heading) {
  return {{letter, "", heading}, PartText<Part, Weighted>, PartOrder<Part>};
}

template <bool Weighted>
std::string TresText(P l) {
  if (l.row == nullptr) return Weighted ? *l.tres_weights : "";
  std::vector<std::string> items;
  for (size_t i = 0; i < l.row->factors.tres.size(); ++i) {
    const auto& [name, factor] = l.row->factors.tres[i];
    if (WeightedTres(l, i) == 0) continue;
    items.push_back(Weighted ? fmt::format("{}={:.0f}", name, WeightedTres(l, i))
                             : fmt::format("{}={:.2f}", name, factor));
  }
  return Join(items, ",");
}

SortValue TresSum(P l) {
  double sum = 0;
  for (size_t i = 0; i < l.row->factors.tres.size(); ++i) sum += WeightedTres(l, i);
  return {static_cast<int64_t>(sum)};
}

template <auto Member>
std::string NameText(P l) {
  return l.row == nullptr ? "" : l.row->*Member;
}

template <auto Member>
std::string NumberText(P l) {
  return l.row == nullptr ? "" : std::to_string(l.row->*Member);
}

template <auto Member>
SortValue NumberOrder(P l) {
  return {static_cast<int64_t>(l.row->*Member)};
}

std::string NormalizedPriority(P l) {
  if (l.row == nullptr) return "";
  return fmt::format("{:.14f}", l.row->fixed ? l.row->priority : Sum(l) / UINT32_MAX);
}

constexpr auto kPriorityFields = std::to_array<Field<PriorityLine>>({
    PartField<&PriorityParts::age, false>('a', "AGE"),
    PartField<&PriorityParts::age, true>('A', "AGE"),
    PartField<&PriorityParts::association, false>('b', "ASSOC"),
    PartField<&PriorityParts::association, true>('B', "ASSOC"),
    PartField<&PriorityParts::fair_share, false>('f', "FAIRSHARE"),
    PartField<&PriorityParts::fair_share, true>('F', "FAIRSHARE"),
    PartField<&PriorityParts::size, false>('j', "JOBSIZE"),
    PartField<&PriorityParts::size, true>('J', "JOBSIZE"),
    PartField<&PriorityParts::partition, false>('p', "PARTITION"),
    PartField<&PriorityParts::partition, true>('P', "PARTITION"),
    PartField<&PriorityParts::qos, false>('q', "QOS"),
    PartField<&PriorityParts::qos, true>('Q', "QOS"),
    {{'c', "", "CLUSTER"}, [](P l) { return std::string(l.cluster); }},
    {{'i', "", "JOBID"},
     [](P l) { return l.row == nullptr ? "Weights" : fmt::format("{}", l.row->job); },
     NumberOrder<&PriorityRow::job>},
    {{'n', "", "QOSNAME"}, NameText<&PriorityRow::qos>},
    {{'N', "", "NICE"}, NumberText<&PriorityRow::nice>, NumberOrder<&PriorityRow::nice>},
    {{'o', "", "ACCOUNT"}, NameText<&PriorityRow::account>},
    {{'r', "", "PARTITION"}, NameText<&PriorityRow::partition>},
    {{'S', "", "SITE"}, [](P l) { return std::string(l.row == nullptr ? "1" : "0"); }},
    {{'t', "", "TRES"}, TresText<false>, TresSum},
    {{'T', "", "TRES"}, TresText<true>, TresSum},
    {{'u', "", "USER"}, NameText<&PriorityRow::user>},
    {{'y', "", "PRIORITY"}, NormalizedPriority, NumberOrder<&PriorityRow::priority>},
    {{'Y', "", "PRIORITY"},
     NumberText<&PriorityRow::priority>,
     NumberOrder<&PriorityRow::priority>},
});

constexpr auto kSprioOptions = std::to_array<Option<PrioritySettings>>({
    {{"clusters,cluster", 'M', "NAME", "ask this cluster", "SLURM_CLUSTERS"},
     SetClusters<PrioritySettings>},
    {{"federation", 0, "", "the jobs of all clusters of the federation", "SPRIO_FEDERATION"},
     SetView<PrioritySettings, &ViewOptions::federation>},
    {{"format", 'o', "FORMAT", "columns by letter, as in \"%.10i %Y\"", "SPRIO_FORMAT"},
     SetText<&PrioritySettings::format>},
    {{"jobs", 'j', "[LIST]", "only these jobs"}, SetText<&PrioritySettings::jobs>},
    {{"local", 0, "", "only this cluster's, whatever else is said", "SPRIO_LOCAL"},
     SetView<PrioritySettings, &ViewOptions::local>},
    {{"long", 'l', "", "also the user, the nice value and parts without weight"},
     SetLong<PrioritySettings>},
    {{"noheader", 'h', "", "no line of headings"}, SetNoHeadings<PrioritySettings>},
    {{"norm", 'n', "", "the factors, without their weights"},
     SetTo<&PrioritySettings::normalized, true>},
    {{"partition", 'p', "LIST", "only in these partitions"},
     SetText<&PrioritySettings::partitions>},
    {{"sibling", 0, "", "as --federation, with each cluster's copy of a job, and its name",
      "SPRIO_SIBLING"},
     SetView<PrioritySettings, &ViewOptions::sibling>},
    {{"sort", 'S', "LIST", "the order, as format letters; - reverses one"},
     SetText<&PrioritySettings::sort>},
    {{"user,users", 'u', "LIST", "only jobs of these users"}, SetText<&PrioritySettings::users>},
    {{"verbose", 'v', "", kNothingToLog, "", Support::kHarmless}},
    {{"weights", 'w', "", "the weights, in place of the jobs"},
     SetTo<&PrioritySettings::weights, true>},
});

std::string DefaultFormat(const PrioritySettings& settings, const PriorityParts& weights) {
  const bool is_long = settings.report.long_form;
  std::string format = "%.15i %9r";
  if (settings.report.view.sibling && !is_long) format += " %.8c";
  if (is_long || settings.users) format += " %.8u";
  format += settings.normalized ? " %10y" : " %.10Y %.10S";
  for (size_t i = 0; i < kParts.size(); ++i) {
    if (!is_long && weights.*kParts[i] == 0) continue;
    format += settings.normalized ? " %10" : " %.10";
    format += settings.normalized ? ToLower(kPartLetters)[i] : kPartLetters[i];
  }
  if (is_long && !settings.normalized) format += " %.11N";
  if (is_long || !weights.tres.empty()) format += settings.normalized ? " %20t" : " %.20T";
  return format;
}

Result<PrioritySettings> ReadSettings(const Arguments& arguments) {
  PrioritySettings settings;
  ASSIGN_OR_RETURN(const Arguments operands,
                   ReadOptions<PrioritySettings>(kSprio, kSprioOptions, arguments,
                                                 Operands::kMixWithOptions, settings));
  for (const std::string& operand : operands) {
    if (settings.jobs != "") return Fail("Unrecognized option: {}", operand);
    settings.jobs = operand;
  }
  return settings;
}

Result<ListPriorities> MakeRequest(const PrioritySettings& settings) {
  ListPriorities request{{.partitions = SplitList(settings.partitions)}, settings.weights};
  for (const std::string& item : SplitList(settings.jobs.value_or(""))) {
    const Result<JobRef> ref = ParseJobRef(item);
    if (!ref.ok()) return Fail("Invalid job id: {}", item);
    request.filter.jobs.push_back(*ref);
  }
  for (const std::string& name : SplitList(settings.users.value_or(""))) {
    const Result<uint32_t> uid = ParseUid(name);
    if (!uid.ok()) ReportError(kSprio, Fail("Invalid user: {}", name));
    request.filter.users.push_back(uid.ok() ? *uid : UINT32_MAX);
  }
  return request;
}

Result<std::string> FetchTresWeights(Client& client) {
  ASSIGN_OR_RETURN(const ClusterInfo info, client.Call(GetClusterInfo{.with_settings = true}));
  const auto found = std::ranges::find(info.settings, "PriorityWeightTRES", &ShownSetting::name);
  return found == info.settings.end() ? "" : found->value;
}

Result<PriorityRows> FetchPriorities(Client& client, const ListPriorities& request) {
  PriorityRows all;
  RETURN_IF_ERROR(client.Stream(request, [&](PriorityRows& page) {
    all.weights = std::move(page.weights);
    std::ranges::move(page.rows, std::back_inserter(all.rows));
  }));
  return all;
}

// Unless `every_copy`, a job of a federation has the lines of the first cluster that has it.
std::vector<PriorityLine> MakeLines(const std::vector<Members::Answer<PriorityRows>>& answers,
                                    bool federated, bool every_copy) {
  std::vector<PriorityLine> lines;
  std::map<JobId, const Client*> shown_from;
  for (const auto& [client, all] : answers) {
    // Slurm names the cluster only in a federation.
    const std::string_view cluster =
        federated ? std::string_view(client->cluster_name()) : "(null)";
    for (const PriorityRow& row : all.rows) {
      if (!federated || every_copy || OriginIdOf(row.job) == 0 ||
          shown_from.emplace(row.job, client).first->second == client)
        lines.push_back({&row, &all.weights, nullptr, cluster});
    }
  }
  return lines;
}

Status ShowPriorities(const Arguments& arguments) {
  ASSIGN_OR_RETURN(const PrioritySettings settings, ReadSettings(arguments));
  ASSIGN_OR_RETURN(const ListPriorities request, MakeRequest(settings));
  const std::vector<FieldLabel> labels = LabelsOf(kPriorityFields);
  ASSIGN_OR_RETURN(const std::vector<SortKey> keys, ParseSortList(settings.sort, labels));
  ASSIGN_OR_RETURN(Client client, OpenCluster(settings.report.clusters));
  Members members(kSprio, client);
  const ViewOptions& view = settings.report.view;
  if (!settings.weights) RETURN_IF_ERROR(members.Choose(view, settings.report.clusters));
  ASSIGN_OR_RETURN(const auto answers, members.Ask<PriorityRows>([&](Client& member) {
    return FetchPriorities(member, request);
  }));
  const PriorityRows& all = answers.front().value;
  std::vector<PriorityLine> lines = MakeLines(answers, members.federated(), view.sibling);
  if (lines.empty() && !request.filter.jobs.empty() && !settings.weights) {
    Print("Unable to find jobs matching user/id(s) specified\n");
    return {};
  }

  const Layout layout =
      ParseLetterFormat(settings.format.value_or(DefaultFormat(settings, all.weights)), labels);
  for (const std::string& name : layout.unknown_fields)
    ReportError(kSprio, Fail("Invalid job format specification: {}", name));
  std::string tres_weights = "(null)";
  if (settings.weights && !all.weights.tres.empty()) {
    ASSIGN_OR_RETURN(tres_weights, FetchTresWeights(client));
  }
  std::vector<size_t> order = SortRows(lines, kPriorityFields, keys);
  if (settings.weights) {
    lines = {{nullptr, &all.weights, &tres_weights}};
    order = {0};
  }
  if (settings.report.headings) PrintHeadings(kPriorityFields, layout);
  PrintRows(lines, order, kPriorityFields, layout);
  return {};
}

}  // namespace

const Command kSprio = {
    .name = "sprio",
    .synopsis = "[OPTION...]",
    .summary = "Show the parts of pending jobs' priorities",
    .details =
        "Jobs that are held, or that wait for a dependency or a begin time, are left out.\n\n"
        "A column of --format is %[.][WIDTH]LETTER followed by any text. %i is the job, %r its "
        "partition, %u its user, %o its account, %n its QOS, %N its nice value and %Y its "
        "priority. "
        "The parts are %A (age), %B (association), %F (fair share), %J (size), %P (partition), %Q "
        "(QOS) and %T (TRES); in lower case, these give the factors without their weights.",
    .options = [] { return SpecsOf<PrioritySettings>(kSprioOptions); },
    .run =
        [](const Arguments& arguments) {
          const Status shown = ShowPriorities(arguments);
          return FinishOutput(kSprio, shown.ok() ? 0 : ReportError(kSprio, shown.error()));
        },
};

}  // namespace drover
