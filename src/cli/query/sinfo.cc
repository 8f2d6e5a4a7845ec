// sinfo: lists partitions and nodes, those that are alike on one line.

#include <algorithm>
#include <iterator>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "base/host_list.h"
#include "base/text.h"
#include "cli/common/command.h"
#include "cli/json/output.h"
#include "cli/query/json_listings.h"
#include "cli/query/node_fields.h"
#include "cli/query/reservation_table.h"
#include "cli/query/sinfo_options.h"
#include "cli/query/table.h"
#include "views/gres_text.h"
#include "views/node_view.h"

namespace drover {
namespace {

// A format of sinfo's own is as wide as the longest name among the groups.
std::string ChooseFormat(const SinfoSettings& settings, const std::vector<NodeGroup>& groups) {
  size_t partition_width = 9;
  size_t node_width = 9;
  for (const NodeGroup& group : groups) {
    const Partition& partition = *group.partition;
    partition_width =
        std::max(partition_width, partition.name.size() + (partition.is_default ? 1 : 0));
    if (!group.nodes.empty()) node_width = std::max(node_width, group.nodes[0]->config.name.size());
  }
  const bool long_form = settings.report.long_form;
  if (settings.format) return *settings.format;
  if (settings.summary) return fmt::format("%{}P %.5a %.10l %.16F %N", partition_width);
  if (settings.each_node) {
    return fmt::format("%{}N %.6D %.{}P {}", node_width, partition_width,
                       long_form ? "%.11T %4c %.8z %.6m %.8d %.6w %.8f %20E" : "%6t");
  }
  if (settings.reasons) return long_form ? "%20E %12U %19H %6t %N" : "%20E %9u %19H %N";
  if (settings.inherited_format) return *settings.inherited_format;
  const bool federated = !groups.empty() && !groups.front().cluster.empty();
  return fmt::format("%{}P {}%.5a %.10l {} %N", partition_width, federated ? "%8V " : "",
                     long_form ? "%.10s %.4r %.8h %.10g %.6D %.11T %.11i" : "%.6D %.6t");
}

class ClusterReport {
 public:
  explicit ClusterReport(SinfoSettings settings)
      : settings_(std::move(settings)), fields_(NodeFields()), labels_(LabelsOf(fields_)) {}

  Status Prepare() {
    ASSIGN_OR_RETURN(states_, NodeStateFilter::Parse(settings_.states.value_or("")));
    ASSIGN_OR_RETURN(
        keys_,
        ParseSortList(settings_.sort.value_or(settings_.each_node ? "N" : "#P,-t"), labels_));
    layout_ = MakeLayout({});
    for (const std::string& name : layout_.unknown_fields) {
      ReportError(kSinfo, Fail("Invalid {} format specification: {}",
                               settings_.format_has_names ? "job" : "node", Printable(name)));
    }
    return {};
  }

  int Run(Client& client) {
    Members members(kSinfo, client);
    const Status chosen = members.Choose(settings_.report.view, settings_.report.clusters);
    if (!chosen.ok()) return Complain("slurm_load_partitions: " + chosen.error().message);
    if (!settings_.report.view.sibling || !members.federated()) return ShowTable(members);
    std::vector<Client*> all = members.All();
    std::ranges::sort(all, {}, &Client::cluster_name);
    int exit_status = 0;
    for (Client* member : all) {
      if (settings_.report.headings)
        Print(fmt::format("{}CLUSTER: {}\n", member == all.front() ? "" : "\n",
                          member->cluster_name()));
      Members alone(kSinfo, *member);
      exit_status = std::max(exit_status, ShowTable(alone, /*names_cluster=*/true));
    }
    return exit_status;
  }

  Status WriteJson(shapes::ShapeWriter& out, std::span<Client> clients) const {
    const ReportOptions& report = settings_.report;
    if (settings_.reservations)
      return WriteReservationsJson(out, clients, report.view, report.clusters);
    return WriteSinfoJson(out, clients, report.view, report.clusters,
                          {[this](const Partition& partition, const ClusterRows& rows) {
                             return IsShown(partition, rows);
                           },
                           [this](const NodeRow& node) { return IsShown(node); },
                           settings_.each_node, settings_.exact});
  }

 private:
  struct LoadedCluster {
    ClusterRows rows;
    std::vector<std::string> gres_names;
    std::string preempt_mode;
  };

  int ShowTable(Members& members, bool names_cluster = false) const {
    if (settings_.reservations) return ShowReservations(members);
    const auto clusters = members.Ask<LoadedCluster>([&](Client& one) { return Load(one); });
    if (!clusters.ok()) return Complain("slurm_load_partitions: " + clusters.error().message);
    std::vector<NodeGroup> groups;
    std::map<std::string_view, size_t> partition_numbers;  // Namesakes are listed together.
    for (const auto& [from, cluster] : *clusters) {
      for (const Partition& partition : cluster.rows.partitions)
        partition_numbers.emplace(partition.name, partition_numbers.size());
      for (NodeGroup& group : MakeGroups(cluster)) {
        group.partition_number = partition_numbers.at(group.partition->name);
        if (names_cluster || members.federated()) group.cluster = from->cluster_name();
        groups.push_back(std::move(group));
      }
    }
    const Layout layout = MakeLayout(groups);
    if (settings_.report.headings) PrintHeadings(fields_, ForHeadings(layout));
    PrintRows(groups, Sort(groups), fields_, layout);
    return 0;
  }

  int ShowReservations(Members& members) const {
    auto answers =
        members.Ask<ReservationRows>([](Client& one) { return one.Call(ListReservations()); });
    if (!answers.ok()) return Complain("slurm_load_reservations: " + answers.error().message);
    ReservationRows& all = answers->front().value;
    for (size_t i = 1; i < answers->size(); ++i)
      std::ranges::move((*answers)[i].value.reservations, std::back_inserter(all.reservations));
    Print(ReservationTable(all, settings_.report.headings));
    return 0;
  }

  Result<LoadedCluster> Load(Client& client) const {
    LoadedCluster cluster;
    ASSIGN_OR_RETURN(cluster.rows, client.Call(ListNodes()));
    cluster.gres_names = GresNames(cluster.rows.nodes);
    const auto shows_it = [&](const Column& column) { return LetterOf(column) == 'M'; };
    if (std::ranges::none_of(layout_.columns, shows_it)) return cluster;
    ASSIGN_OR_RETURN(const ClusterInfo info, client.Call(GetClusterInfo{true}));
    const auto found = std::ranges::find(info.settings, "PreemptMode", &ShownSetting::name);
    if (found != info.settings.end()) cluster.preempt_mode = found->value;
    return cluster;
  }

  char LetterOf(const Column& column) const {
    return column.field ? labels_[*column.field].letter : '\0';
  }

  Layout MakeLayout(const std::vector<NodeGroup>& groups) const {
    const std::string format = ChooseFormat(settings_, groups);
    Layout layout = settings_.format_has_names ? ParseNamedFormat(format, labels_)
                                               : ParseLetterFormat(format, labels_);
    for (Column& column : layout.columns) {
      const char letter = LetterOf(column);
      column.keeps_star = letter == 'P';
      // Slurm's own list has a space after each field with a capital letter.
      if (format == "%all" && letter >= 'A' && letter <= 'Z') column.suffix.insert(0, " ");
    }
    return layout;
  }

  // Slurm does not cut the headings of host lists when they are justified to the right.
  Layout ForHeadings(Layout layout) const {
    for (Column& column : layout.columns) {
      const char letter = LetterOf(column);
      if ((letter == 'N' || letter == 'n' || letter == 'o') && column.right_justified) {
        column.width = std::max(column.width, labels_[*column.field].heading.size());
      }
    }
    return layout;
  }

  bool IsShown(const Partition& partition, const ClusterRows& cluster) const {
    if (settings_.partitions) return settings_.partitions->contains(partition.name);
    const std::vector<std::string>& closed = cluster.closed_partitions;
    return settings_.all_partitions ||
           std::find(closed.begin(), closed.end(), partition.name) == closed.end();
  }

  bool IsShown(const NodeRow& node) const {
    const NodeState state = StateOf(node);
    if (settings_.nodes && !settings_.nodes->contains(node.config.name)) return false;
    if (state.silent ? settings_.only_responding : settings_.only_silent) return false;
    if (settings_.states) return states_.Matches(state);
    if (settings_.reasons) {
      return node.condition.down || node.condition.drain || !GresDrainText(node.config).empty();
    }
    return settings_.future_nodes || state.base != NodeState::Base::kFuture;
  }

  // Equal for nodes that share a line.
  std::string GroupKey(const NodeGroup& lone_node) const {
    std::string key;
    for (const Column& column : layout_.columns) {
      if (!column.field) continue;
      const NodeField& field = fields_[*column.field];
      if (field.splits == NodeField::Splits::kAlways ||
          (field.splits == NodeField::Splits::kIfExact && settings_.exact)) {
        key += field.text(lone_node) + '\0';
      }
    }
    return key;
  }

  bool ListsEmptyPartitions() const {
    return !settings_.each_node &&
           std::any_of(layout_.columns.begin(), layout_.columns.end(), [&](const Column& column) {
             return LetterOf(column) == 'P' || LetterOf(column) == 'R';
           });
  }

  std::vector<NodeGroup> MakeGroups(const LoadedCluster& loaded) const {
    const ClusterRows& cluster = loaded.rows;
    std::map<std::string_view, const NodeRow*> shown_nodes;
    for (const NodeRow& node : cluster.nodes) {
      if (IsShown(node)) shown_nodes.emplace(node.config.name, &node);
    }
    std::vector<NodeGroup> groups;
    std::map<std::string, size_t> group_numbers;
    for (size_t number = 0; number < cluster.partitions.size(); ++number) {
      const Partition& partition = cluster.partitions[number];
      if (!IsShown(partition, cluster)) continue;
      NodeGroup lone{&loaded.gres_names, &partition, number, loaded.preempt_mode};
      for (const std::string& name : partition.nodes) {
        const auto node = shown_nodes.find(name);
        if (node == shown_nodes.end()) continue;
        lone.nodes = {node->second};
        const size_t group =
            settings_.each_node
                ? groups.size()
                : group_numbers.emplace(GroupKey(lone), groups.size()).first->second;
        if (group == groups.size()) {
          groups.push_back(lone);
        } else {
          groups[group].nodes.push_back(node->second);
        }
      }
      if (lone.nodes.empty() && ListsEmptyPartitions()) groups.push_back(lone);
    }
    // A node of several partitions counts once. The pointers ascend with the nodes' names.
    for (NodeGroup& group : groups) {
      std::sort(group.nodes.begin(), group.nodes.end());
      group.nodes.erase(std::unique(group.nodes.begin(), group.nodes.end()), group.nodes.end());
    }
    return groups;
  }

  std::vector<size_t> Sort(const std::vector<NodeGroup>& groups) const {
    std::vector<NodeField> fields(fields_.begin(), fields_.end());
    for (const SortKey& key : keys_) {
      if (!key.as_configured || labels_[key.field].heading != "PARTITION") continue;
      fields[key.field].order = [](const NodeGroup& group) {
        return SortValue{static_cast<int64_t>(group.partition_number)};
      };
    }
    return SortRows(groups, fields, keys_);
  }

  SinfoSettings settings_;
  std::span<const NodeField> fields_;
  std::vector<FieldLabel> labels_;
  NodeStateFilter states_;
  std::vector<SortKey> keys_;
  Layout layout_;  // With the right fields; the widths of each report may differ.
};

int RunSinfo(const Arguments& arguments) {
  const Result<SinfoSettings> settings = ReadSinfoSettings(arguments);
  if (!settings.ok()) return ReportError(kSinfo, settings.error());
  ClusterReport report(*settings);
  if (const Status prepared = report.Prepare(); !prepared.ok()) {
    return ReportError(kSinfo, prepared.error());
  }
  if (settings->json) {
    return RunJsonReports(kSinfo, settings->report,
                          EnvelopeOf(kSinfo, arguments, "format,Format,long,sort,summarize"),
                          JsonLength::kShort,
                          [&](shapes::ShapeWriter& out, std::span<Client> clients) {
                            return report.WriteJson(out, clients);
                          });
  }
  return RunReports(kSinfo, settings->report,
                    [&](Client& client, bool) { return report.Run(client); });
}

}  // namespace

const Command kSinfo = {
    .name = "sinfo",
    .synopsis = "[OPTION...]",
    .summary = "List partitions and the states of their nodes",
    .details =
        "Nodes that are alike in the fields shown share a line. Where their sizes differ, the "
        "least is shown with a +. A * marks the default partition, and the state of a node that "
        "does not respond.\n\n"
        "Formats are written as for squeue. Common fields: %P Partition, %R PartitionName, "
        "%a Available, %l Time, %N NodeList, %n NodeHost, %D Nodes, %F NodeAIOT, %t StateCompact, "
        "%T StateLong, %E Reason, %c CPUs, %C CPUsState, %O CPUsLoad, %m Memory, %e FreeMem, "
        "%f Features, %G Gres, and AllocMem and GresUsed.",
    .options = SinfoSpecs,
    .run = RunSinfo,
};

}  // namespace drover
