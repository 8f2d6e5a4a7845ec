// The part of cli/top/pages.h that lists nodes and jobs.

#include <algorithm>
#include <array>
#include <tuple>

#include "base/text.h"
#include "cli/top/pages.h"
#include "views/node_view.h"

namespace drover::top {
namespace {

constexpr TableColumn::Kind kFigure = TableColumn::Kind::kNumber;
constexpr TableColumn::Kind kWords = TableColumn::Kind::kLoose;

bool HasWords(const std::vector<std::string>& words,
              std::initializer_list<std::string_view> texts) {
  const auto same = [](char a, char b) { return EqualsIgnoreCase({&a, 1}, {&b, 1}); };
  return std::ranges::all_of(words, [&](const std::string& word) {
    return word.empty() || std::ranges::any_of(texts, [&](std::string_view text) {
             return !std::ranges::search(text, word, same).empty();
           });
  });
}

Tone ToneOf(const NodeState& state) {
  if (state.base == NodeState::Base::kDown || state.silent) return Tone::kBad;
  if (state.drain || state.fail || state.maintenance) return Tone::kWarning;
  return IsBusy(state) ? Tone::kGood : Tone::kPlain;
}

Tone ToneOf(const QueuedJob& job) {
  if (job.state == JobState::kRunning) return Tone::kGood;
  return job.state == JobState::kPending ? Tone::kPlain : Tone::kWarning;
}

// The mean over the GPUs that are measured.
std::string GpuBusyText(const NodeRow& node) {
  if (node.load.gpus.empty()) return {};
  uint64_t sum = 0;
  for (const GpuLoad& gpu : node.load.gpus) sum += gpu.busy_percent;
  return fmt::format("{}%", sum / node.load.gpus.size());
}

TableRow RowOf(const NodeRow& node, size_t bar_width) {
  const Hardware& hardware = node.config.hardware;
  const NodeState state = StateOf(node);
  const uint64_t gpus = GpusOf(node);
  return {Line(node.config.name),
          Line(LongStateName(state), ToneOf(state)),
          Bar(static_cast<double>(node.allocated_cpus) / std::max(hardware.cpus, 1U), bar_width),
          Line(fmt::format("{}/{}", node.allocated_cpus, hardware.cpus)),
          Line(node.responding ? LoadText(node.load.load_percent) : std::string()),
          Line(fmt::format("{}/{}", MemoryText(node.allocated_memory_mib),
                           MemoryText(hardware.memory_mib))),
          Line(gpus == 0 ? std::string() : fmt::format("{}/{}", UsedGpusOf(node), gpus)),
          Line(GpuBusyText(node)),
          Line(ShownReason(node), Tone::kWarning)};
}

TableRow RowOf(const QueuedJob& job) {
  return {Line(job.shown_id),
          Line(job.user),
          Line(job.partition),
          Line(job.name),
          Line(StateCode(job.state), ToneOf(job)),
          Line(FormatShortDuration(job.time), job.waits ? Tone::kFaint : Tone::kPlain),
          Line(job.limit >= kUnlimited ? std::string() : FormatShortDuration(job.limit)),
          Line(std::to_string(job.cpus)),
          Line(job.gpus == 0 ? std::string() : std::to_string(job.gpus)),
          job.waits ? Line(fmt::format("({})", ReasonName(job.reason)), Tone::kFaint)
                    : Line(job.nodes)};
}

bool ComesFirst(const QueuedJob& a, const QueuedJob& b, JobOrder order) {
  switch (order) {
    case JobOrder::kNewest:
      return a.id > b.id;
    case JobOrder::kUser:
      return std::tie(a.user, a.waits) < std::tie(b.user, b.waits);
    case JobOrder::kLargest:
      return std::tie(a.gpus, a.cpus) > std::tie(b.gpus, b.cpus);
    case JobOrder::kLongest:
      return a.time > b.time;
    default:
      return a.waits != b.waits ? b.waits : a.waits && a.priority > b.priority;
  }
}

}  // namespace

std::string MemoryText(uint64_t mib) {
  constexpr double kStep = 1024;
  const double gib = static_cast<double>(mib) / kStep;
  if (mib == 0) return std::to_string(mib);
  if (gib < 1) return fmt::format("{}M", mib);
  return gib < kStep ? fmt::format("{:.1f}G", gib) : fmt::format("{:.1f}T", gib / kStep);
}

std::vector<const NodeRow*> FindNodes(const Snapshot& snapshot, std::string_view search) {
  const std::vector<std::string> words = Split(search, ' ');
  std::vector<const NodeRow*> found;
  for (const NodeRow& node : snapshot.rows.nodes) {
    if (words.empty() ||
        HasWords(words, {node.config.name, LongStateName(StateOf(node)), ShownReason(node),
                         Join(node.config.features, ","), FormatGresList(node.config.gres)}))
      found.push_back(&node);
  }
  return found;
}

std::vector<Line> NodeLines(std::span<const NodeRow* const> nodes, size_t width) {
  constexpr size_t kRoomyWidth = 100;
  std::vector<TableRow> rows;
  rows.reserve(nodes.size());
  for (const NodeRow* node : nodes) rows.push_back(RowOf(*node, width < kRoomyWidth ? 8 : 16));
  return LayOut({{"NODE", kWords},
                 {"STATE"},
                 {"USE"},
                 {"CPUS", kFigure},
                 {"LOAD", kFigure},
                 {"MEMORY", kFigure},
                 {"GPUS", kFigure},
                 {"BUSY", kFigure},
                 {"REASON", TableColumn::Kind::kRemark}},
                rows, width);
}

std::string_view NameOf(JobOrder order) {
  constexpr auto kNames =
      std::to_array<std::string_view>({"queue", "newest", "user", "largest", "longest"});
  return kNames[static_cast<size_t>(order)];
}

std::vector<const QueuedJob*> FindJobs(const Snapshot& snapshot, const JobChoice& choice) {
  const std::vector<std::string> words = Split(choice.search, ' ');
  std::vector<const QueuedJob*> found;
  for (const QueuedJob& job : snapshot.jobs) {
    if (choice.owner.value_or(job.uid) == job.uid &&
        HasWords(words, {job.shown_id, job.name, job.user, job.account, job.partition, job.nodes,
                         StateName(job.state), job.waits ? ReasonName(job.reason) : ""}))
      found.push_back(&job);
  }
  std::ranges::stable_sort(found, [&](const QueuedJob* a, const QueuedJob* b) {
    return ComesFirst(*a, *b, choice.order);
  });
  return found;
}

std::vector<Line> QueueLines(std::span<const QueuedJob* const> jobs, size_t width) {
  std::vector<TableRow> rows;
  rows.reserve(jobs.size());
  for (const QueuedJob* job : jobs) rows.push_back(RowOf(*job));
  return LayOut({{"JOB", kWords},
                 {"USER", kWords},
                 {"PART", kWords},
                 {"NAME", TableColumn::Kind::kRemark},
                 {"ST"},
                 {"TIME", kFigure},
                 {"LIMIT", kFigure},
                 {"CPUS", kFigure},
                 {"GPUS", kFigure},
                 {"WHERE", kWords}},
                rows, width);
}

}  // namespace drover::top
