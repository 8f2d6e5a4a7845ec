// The part of cli/top/pages.h that sums the cluster up.

#include <algorithm>
#include <map>
#include <tuple>

#include "base/text.h"
#include "base/wording.h"
#include "cli/top/pages.h"
#include "views/node_view.h"

namespace drover::top {
namespace {

constexpr size_t kLabelWidth = 9;
constexpr size_t kMostUsers = 10;
constexpr size_t kMostReasons = 5;

struct Fill {
  uint64_t used = 0;
  uint64_t total = 0;

  double fraction() const {
    return static_cast<double>(used) / static_cast<double>(std::max<uint64_t>(total, 1));
  }
};

struct Capacity {
  uint64_t nodes = 0;
  Fill cpus;
  Fill gpus;
  Fill memory_mib;

  void Add(const NodeRow& node) {
    const Hardware& hardware = node.config.hardware;
    ++nodes;
    cpus = {cpus.used + node.allocated_cpus, cpus.total + hardware.cpus};
    gpus = {gpus.used + UsedGpusOf(node), gpus.total + GpusOf(node)};
    memory_mib = {memory_mib.used + node.allocated_memory_mib,
                  memory_mib.total + hardware.memory_mib};
  }
};

struct JobCounts {
  uint64_t running = 0;
  uint64_t waiting = 0;
  uint64_t cpus = 0;  // Held, as are the GPUs.
  uint64_t gpus = 0;

  void Add(const QueuedJob& job) {
    (job.waits ? waiting : running) += job.tasks;
    cpus += job.waits ? 0 : job.cpus;
    gpus += job.waits ? 0 : job.gpus;
  }
};

Line Labelled(std::string_view label) { return Line(label, Tone::kBold).PadTo(kLabelWidth); }

// "3 idle, 1 mixed": the commonest first.
std::string CountsText(const std::map<std::string, uint64_t>& counts, size_t most) {
  std::vector<std::pair<std::string, uint64_t>> sorted(counts.begin(), counts.end());
  std::ranges::stable_sort(sorted,
                           [](const auto& a, const auto& b) { return a.second > b.second; });
  sorted.resize(std::min(sorted.size(), most));
  std::vector<std::string> items;
  items.reserve(sorted.size());
  for (const auto& [name, count] : sorted)
    items.push_back(fmt::format("{} {}", Grouped(count), name));
  return Join(items, ", ");
}

void AddCapacity(const Snapshot& snapshot, size_t bar_width, std::vector<Line>& lines) {
  Capacity all;
  std::map<std::string, uint64_t> states;
  for (const NodeRow& node : snapshot.rows.nodes) {
    all.Add(node);
    ++states[LongStateName(StateOf(node))];
  }
  const auto add = [&](std::string_view label, const Fill& fill, std::string (*spell)(uint64_t)) {
    if (fill.total == 0) return;
    lines.push_back(Labelled(label)
                        .Add(Bar(fill.fraction(), bar_width))
                        .Add(fmt::format(" {:3.0f}%  {} of {}", 100 * fill.fraction(),
                                         spell(fill.used), spell(fill.total))));
  };
  add("CPUs", all.cpus, Grouped);
  add("GPUs", all.gpus, Grouped);
  add("Memory", all.memory_mib, MemoryText);
  lines.push_back(
      Labelled("Nodes").Add(all.nodes == 0 ? "none to show" : CountsText(states, SIZE_MAX)));
}

void AddQueue(const Snapshot& snapshot, std::vector<Line>& lines) {
  JobCounts all;
  std::map<std::string, uint64_t> reasons;
  for (const QueuedJob& job : snapshot.jobs) {
    all.Add(job);
    if (job.waits) reasons[std::string(ReasonName(job.reason))] += job.tasks;
  }
  Line line = Labelled("Jobs").Add(
      fmt::format("{} running, {} waiting", Grouped(all.running), Grouped(all.waiting)));
  if (!reasons.empty())
    line.Add(fmt::format(" ({})", CountsText(reasons, kMostReasons)), Tone::kFaint);
  lines.push_back(line);
}

void AddPlots(const std::vector<TrendPoint>& trend, size_t width, std::vector<Line>& lines) {
  if (trend.size() < 2) return;
  const auto values_of = [&](double TrendPoint::* member) {
    std::vector<double> values;
    values.reserve(trend.size());
    for (const TrendPoint& point : trend) values.push_back(point.*member);
    return values;
  };
  const auto add = [&](std::string_view label, double TrendPoint::* member, bool is_share) {
    const std::vector<double> values = values_of(member);
    const double peak = std::ranges::max(values);
    if (peak == 0 && member == &TrendPoint::gpus) return;
    lines.push_back(Labelled(label)
                        .Add(Plot(values, is_share ? 1 : peak, width))
                        .Add(is_share ? fmt::format(" peak {:.0f}%", 100 * peak)
                                      : fmt::format(" peak {:.0f}", peak),
                             Tone::kFaint));
  };
  lines.emplace_back();
  lines.emplace_back(fmt::format("The whole cluster over the last {}",
                                 Spoken(trend.back().time - trend.front().time)),
                     Tone::kFaint);
  add("CPUs", &TrendPoint::cpus, true);
  add("GPUs", &TrendPoint::gpus, true);
  add("Waiting", &TrendPoint::pending, false);
}

Line FillText(const Fill& fill) {
  return Line(fill.total == 0 ? std::string() : fmt::format("{}/{}", fill.used, fill.total));
}

std::vector<Line> PartitionLines(const Snapshot& snapshot, size_t width) {
  using enum TableColumn::Kind;
  std::map<std::string_view, const NodeRow*> nodes;
  for (const NodeRow& node : snapshot.rows.nodes) nodes[node.config.name] = &node;
  std::map<std::string, JobCounts> jobs;
  for (const QueuedJob& job : snapshot.jobs) {
    for (const std::string& name : Split(job.partition, ',')) jobs[name].Add(job);
  }
  std::vector<TableRow> rows;
  for (const Partition& partition : snapshot.rows.partitions) {
    Capacity capacity;
    for (const std::string& name : partition.nodes) {
      if (const auto node = nodes.find(name); node != nodes.end()) capacity.Add(*node->second);
    }
    const bool up = partition.state == PartitionState::kUp;
    rows.push_back(
        {Line(partition.name).Add(partition.is_default ? "*" : ""),
         Line(ToLower(PartitionStateName(partition.state)), up ? Tone::kPlain : Tone::kBad),
         Line(Grouped(partition.nodes.size())), Bar(capacity.cpus.fraction(), 10),
         FillText(capacity.cpus), FillText(capacity.gpus),
         Line(Grouped(jobs[partition.name].running)), Line(Grouped(jobs[partition.name].waiting))});
  }
  return LayOut({{"PARTITION", kLoose},
                 {"STATE"},
                 {"NODES", kNumber},
                 {"USE"},
                 {"CPUS", kNumber},
                 {"GPUS", kNumber},
                 {"RUNNING", kNumber},
                 {"WAITING", kNumber}},
                rows, width);
}

std::vector<Line> UserLines(const Snapshot& snapshot, size_t width) {
  using enum TableColumn::Kind;
  std::map<std::string_view, JobCounts> by_name;
  for (const QueuedJob& job : snapshot.jobs) by_name[job.user].Add(job);
  std::vector<std::pair<std::string_view, JobCounts>> users(by_name.begin(), by_name.end());
  std::ranges::stable_sort(users, std::greater(), [](const auto& user) {
    return std::tuple(user.second.gpus, user.second.cpus, user.second.waiting);
  });
  users.resize(std::min(users.size(), kMostUsers));
  std::vector<TableRow> rows;
  rows.reserve(users.size());
  for (const auto& [name, counts] : users) {
    rows.push_back({Line(name), Line(Grouped(counts.cpus)), Line(Grouped(counts.gpus)),
                    Line(Grouped(counts.running)), Line(Grouped(counts.waiting))});
  }
  std::vector<Line> lines = LayOut({{"USER", kLoose},
                                    {"CPUS", kNumber},
                                    {"GPUS", kNumber},
                                    {"RUNNING", kNumber},
                                    {"WAITING", kNumber}},
                                   rows, width);
  if (by_name.size() > users.size())
    lines.emplace_back(fmt::format("and {} more", by_name.size() - users.size()), Tone::kFaint);
  return lines;
}

}  // namespace

std::vector<Line> OverviewLines(const Snapshot& snapshot, size_t width) {
  const size_t bar_width = std::clamp<size_t>(width / 2, 5, 60);
  std::vector<Line> lines;
  AddCapacity(snapshot, bar_width, lines);
  AddQueue(snapshot, lines);
  AddPlots(snapshot.trend, bar_width, lines);
  for (const std::vector<Line>& table :
       {PartitionLines(snapshot, width), UserLines(snapshot, width)}) {
    if (table.size() == 1) continue;
    lines.emplace_back();
    lines.insert(lines.end(), table.begin(), table.end());
  }
  return lines;
}

}  // namespace drover::top
