#include "scheduler/node_plan.h"

#include <algorithm>
#include <bit>

namespace drover {
namespace {

constexpr size_t kMaxGainsToTell = 256;

size_t ColumnOf(int64_t count, size_t columns) {
  return std::min<size_t>(std::bit_width(static_cast<uint64_t>(count) | 1) - 1, columns - 1);
}

bool Covers(const Resources& free, const Resources& held) {
  for (size_t i = 0; i < held.counts.size(); ++i) {
    if (held.counts[i] > free.counts[i]) return false;
  }
  return held.memory_mib <= std::max<int64_t>(free.memory_mib, 0) &&
         (held.cpus - free.cpus).empty() && (held.devices - free.devices).empty();
}

}  // namespace

void GainLog::Add(NodeIndex node) {
  if (nodes_.size() == 2 * kMaxGainsToTell) {
    nodes_.erase(nodes_.begin(), nodes_.begin() + kMaxGainsToTell);
    first_ += kMaxGainsToTell;
  }
  nodes_.push_back(node);
}

void GainLog::AddAll() {
  first_ = end() + 1;
  nodes_.clear();
}

std::optional<std::span<const NodeIndex>> GainLog::Since(Mark mark) const {
  if (mark < first_ || end() - mark > kMaxGainsToTell) return std::nullopt;
  return std::span(nodes_).subspan(mark - first_);
}

NodePlan::NodePlan(NodeTable table, const std::vector<Reserved>& reserved, const Time& clock)
    : table_(std::move(table)),
      reserved_(reserved),
      clock_(clock),
      lines_(table_.size()),
      in_service_(table_.size()),
      with_cpus_(table_.size()),
      with_gpus_(table_.size()),
      idle_(table_.size()),
      untouched_(table_.size()),
      idle_at_(table_.size()),
      walls_(table_.size()) {
  cpus_ready_.fill(idle_at_);
  gpus_ready_.fill(idle_at_);
  for (NodeIndex node = 0; node < table_.size(); ++node) {
    const Resources& all = table_.Available(node, Occupancy::kAsIfIdle);
    lines_[node].cpus = static_cast<int32_t>(all.cpus.Count());
    lines_[node].gpus = static_cast<int32_t>((all.devices & table_.ShapeOf(node).gpus).Count());
    lines_[node].memory_mib = all.memory_mib;
    Recount(node);
  }
  for (const Reserved& one : reserved) {
    NodeSet& nodes = reserved_nodes_.emplace_back(table_.size());
    for (const std::string& name : one.nodes) {
      const std::optional<NodeIndex> node = table_.Find(name);
      if (!node) continue;
      nodes.Set(*node, true);
      lines_[*node].reserved.push_back(&one);
    }
  }
}

const NodeSet& NodePlan::NodesOf(const Reserved& reserved) const {
  return reserved_nodes_[static_cast<size_t>(&reserved - reserved_.data())];
}

const NodeSet& NodePlan::FreeNow(const Demand::Least& least) const {
  if (least.idle) return idle_;
  return least.gpus != 0 ? with_gpus_ : with_cpus_;
}

std::pair<const TimeColumn&, const TimeColumn&> NodePlan::Readiness(
    const Demand::Least& least) const {
  if (least.idle) return {idle_at_, idle_at_};
  const TimeColumn& cpus = cpus_ready_[ColumnOf(least.cpus, kCpuColumns)];
  return {cpus, least.gpus == 0 ? cpus : gpus_ready_[ColumnOf(least.gpus, kGpuColumns)]};
}

void NodePlan::GainAll() {
  present_gains_.AddAll();
  gains_.AddAll();
}

void NodePlan::Gain(NodeIndex node) {
  gains_.Add(node);
  if (with_cpus_.Has(node)) present_gains_.Add(node);
}

void NodePlan::FindWall(NodeIndex node) {
  const Line& line = lines_[node];
  Wall& wall = walls_[node] = {};
  for (const Span& span : std::span(line.spans).subspan(line.running)) {
    const bool takes_cpus = span.cpus >= line.cpus;
    if (span.rank != nullptr && span.start < wall.start && (takes_cpus || span.gpus >= line.gpus))
      wall = {span.start, span.end, span.rank, takes_cpus};
  }
}

void NodePlan::Recount(NodeIndex node) {
  Line& line = lines_[node];
  const NodeTable::Summary& summary = table_.summaries[node];
  const bool in_service = in_service_.Has(node);
  with_cpus_.Set(node, in_service && summary.free_cpus != 0);
  with_gpus_.Set(node, with_cpus_.Has(node) && summary.free_gpus != 0);
  idle_.Set(node, in_service && summary.idle);
  untouched_.Set(node, line.spans.empty());

  const DeviceMask& gpus = table_.ShapeOf(node).gpus;
  Resources free = table_.Available(node, Occupancy::kAsIfIdle);
  int64_t free_cpus = line.cpus;
  int64_t free_gpus = line.gpus;
  const auto note = [&](auto& columns, int64_t before, int64_t after, Time time) {
    for (size_t i = 0; i < columns.size(); ++i) {
      if (before >> i != 0 && after >> i == 0) columns[i] = time;
    }
  };
  const auto reset = [&](auto& columns, int64_t count) {
    for (size_t i = 0; i < columns.size(); ++i) columns[i] = count >> i != 0 ? Time() : kNever;
  };
  std::array<Time, kCpuColumns> cpus_ready;
  std::array<Time, kGpuColumns> gpus_ready;
  reset(cpus_ready, free_cpus);
  reset(gpus_ready, free_gpus);
  idle_at_.Set(node, line.running == 0 ? Time() : line.spans.front().end);
  for (Span& span : std::span(line.spans).first(line.running)) {
    span.cpus = static_cast<int32_t>((free.cpus & span.claim->cpus).Count());
    span.gpus = static_cast<int32_t>((free.devices & span.claim->devices & gpus).Count());
    free.cpus -= span.claim->cpus;
    free.devices -= span.claim->devices;
    note(cpus_ready, free_cpus, free_cpus - span.cpus, span.end);
    note(gpus_ready, free_gpus, free_gpus - span.gpus, span.end);
    free_cpus -= span.cpus;
    free_gpus -= span.gpus;
  }
  for (size_t i = 0; i < kCpuColumns; ++i) cpus_ready_[i].Set(node, cpus_ready[i]);
  for (size_t i = 0; i < kGpuColumns; ++i) gpus_ready_[i].Set(node, gpus_ready[i]);
  Spend(20 + line.running);
}

NodePlan::Span NodePlan::SpanOf(NodeIndex node, const Resources& held) const {
  const NodeShape& shape = table_.ShapeOf(node);
  Span span{.memory_mib = held.memory_mib,
            .claim = std::make_unique<Resources>(table_.ClaimOf(node, held))};
  span.cpus = static_cast<int32_t>(span.claim->cpus.Count());
  span.gpus = static_cast<int32_t>((held.devices & span.claim->devices & shape.gpus).Count());
  for (size_t i = 0; i < span.claim->counts.size(); ++i)
    span.has_counts = span.has_counts || span.claim->counts[i] != 0;
  if (span.has_counts) span.held = std::make_unique<Resources>(held);
  return span;
}

void NodePlan::SetInService(NodeIndex node, bool in_service, std::vector<Rank>& displaced) {
  in_service_.Set(node, in_service);
  Recount(node);
  if (in_service) return Gain(node);
  for (const Span& span : std::span(lines_[node].spans).subspan(lines_[node].running))
    displaced.push_back(*span.rank);
}

std::vector<NodeIndex> NodePlan::Occupy(const std::vector<NodeShare>& shares,
                                        const Tenancy& tenancy, std::vector<Rank>& displaced) {
  std::vector<NodeIndex> nodes;
  for (const NodeShare& share : shares) {
    const std::optional<NodeIndex> node = share.released ? std::nullopt : table_.Find(share.node);
    if (!node) continue;
    Span span = SpanOf(*node, table_.Occupy(*node, share, tenancy));
    if (!tenancy.holds_cpus) span.claim->cpus = {};
    span.end = tenancy.end;
    span.shown_end = tenancy.shown_end;
    span.job = tenancy.job;
    span.uid = tenancy.uid;
    span.excludes_other_users = tenancy.excludes_other_users;
    Line& line = lines_[*node];
    const auto place =
        std::partition_point(line.spans.begin(), line.spans.begin() + line.running++,
                             [&](const Span& other) { return other.end >= span.end; });
    const Span& added = *line.spans.insert(place, std::move(span));
    Recount(*node);
    FindDisplaced(*node, added, displaced);
    nodes.push_back(*node);
  }
  return nodes;
}

void NodePlan::Vacate(const std::vector<NodeIndex>& nodes, JobId job) {
  for (const NodeIndex node : nodes) {
    table_.Vacate(node, job);
    Line& line = lines_[node];
    line.running -= static_cast<uint32_t>(std::erase_if(
        line.spans, [&](const Span& span) { return !IsSet(span.start) && span.job == job; }));
    Recount(node);
    Gain(node);
  }
}

void NodePlan::Book(NodeIndex node, const NodeShare& share, const Booking& booking,
                    std::vector<Rank>& displaced) {
  Span& span = lines_[node].spans.emplace_back(SpanOf(node, table_.Read(node, share)));
  span.start = booking.window.start;
  span.end = booking.window.end;
  span.shown_end = booking.shown_end;
  span.rank = booking.rank;
  span.job = booking.job;
  span.uid = booking.uid;
  span.excludes_other_users = booking.excludes_other_users;
  span.whole_node = booking.whole_nodes;
  untouched_.Set(node, false);
  FindWall(node);
  Spend(10);
  if (booking.rank != nullptr) FindDisplaced(node, span, displaced);
}

void NodePlan::Unbook(NodeIndex node, const Rank* rank) {
  std::vector<Span>& spans = lines_[node].spans;
  std::erase_if(spans, [&](const Span& span) { return IsSet(span.start) && span.rank == rank; });
  untouched_.Set(node, spans.empty());
  FindWall(node);
  Spend(3);
  if (rank != nullptr) Gain(node);
}

void NodePlan::FindDisplaced(NodeIndex node, const Span& added,
                             std::vector<Rank>& displaced) const {
  const Line& line = lines_[node];
  int64_t memory_mib = 0;
  for (const Span& span : line.spans) memory_mib += span.memory_mib;
  for (const Span& span : std::span(line.spans).subspan(line.running)) {
    if (span.start >= EndOf(added) || span.end <= added.start ||
        (added.rank != nullptr && *added.rank >= *span.rank))
      continue;
    bool clash =
        span.whole_node || !(span.claim->cpus & added.claim->cpus).empty() ||
        (span.uid != added.uid && (span.excludes_other_users || added.excludes_other_users));
    if (!clash && !span.has_counts) clash = !(span.claim->devices & added.claim->devices).empty();
    if (!clash && (memory_mib > line.memory_mib || span.has_counts)) {
      const Resources free = FreeOver(node, {span.start, span.end, span.end}, {.rank = span.rank});
      clash =
          !Covers(free, span.has_counts ? *span.held : Resources{.memory_mib = span.memory_mib});
    }
    if (clash) displaced.push_back(*span.rank);
  }
}

void NodePlan::AddReservations(const Line& line, const Term& term, const Window& window,
                               const Sight& sight, Room& room) const {
  for (const Reserved* reserved : line.reserved) {
    if (reserved->end <= window.start || !sight.YieldsTo(*reserved)) continue;
    if (reserved->start < window.limit_end) {
      room.open = false;
      room.grows = std::min(room.grows, reserved->end);
    } else if (const Time less = reserved->start - term.limit + kInstant; less > window.start) {
      room.shrinks = std::min(room.shrinks, less);
    }
  }
}

Time NodePlan::NextEnd(Time after, const Sight& sight) const {
  Time next = kNever;
  for (const Line& line : lines_) {
    for (const Span& span : line.spans) {
      if (EndOf(span) > after && sight.Sees(span.rank, span.job))
        next = std::min(next, EndOf(span));
    }
    Spend(1);
  }
  for (const Reserved& one : reserved_) {
    if (one.end > after) next = std::min(next, one.end);
  }
  return next;
}

NodePlan::Room NodePlan::RoomOver(NodeIndex node, const Term& term, Time start,
                                  const Sight& sight) const {
  const Line& line = lines_[node];
  const Window window = term.From(start);
  Room room{line.cpus, line.gpus, line.memory_mib};
  Spend(1 + line.spans.size() / 8);
  AddReservations(line, term, window, sight, room);
  // It is counted at the start, and where the last promise in the window starts.
  Time last = start;
  bool has_absent = false;
  const auto subtract = [](Room& from, const Span& span) {
    from.cpus -= span.cpus;
    from.gpus -= span.gpus;
    from.memory_mib -= span.memory_mib;
  };
  for (const Span& span : line.spans) {
    const Time end = EndOf(span);
    if (end <= start) continue;
    if (!IsSet(span.start) && sight.AbsenceOf(span.job) != nullptr) {
      has_absent = true;
    } else if (IsSet(span.start) && !sight.Sees(span.rank, span.job)) {
      room.contested = room.contested || (span.start < window.end && span.job != sight.own &&
                                          span.rank != sight.rank);
    } else if (span.start >= window.end) {
      room.next_promise = std::min(room.next_promise, span.start);
    } else {
      room.idle = false;
      room.grows = std::min(room.grows, end);
      if (span.uid != sight.uid && (span.excludes_other_users || sight.excludes_other_users))
        room.open = false;
      last = std::max(last, span.start);
      if (span.start <= start) subtract(room, span);
    }
  }
  if (const Time less = room.next_promise - term.limit - term.allowance + kInstant;
      room.next_promise != kNever && less > start)
    room.shrinks = std::min(room.shrinks, less);
  if (last == start || has_absent) return room;
  Room later{line.cpus, line.gpus, line.memory_mib};
  for (const Span& span : line.spans) {
    if (span.start <= last && EndOf(span) > last && sight.Sees(span.rank, span.job))
      subtract(later, span);
  }
  room.cpus = std::min(room.cpus, later.cpus);
  room.gpus = std::min(room.gpus, later.gpus);
  room.memory_mib = std::min(room.memory_mib, later.memory_mib);
  return room;
}

Resources NodePlan::FreeOver(NodeIndex node, const Window& window, const Sight& sight) const {
  const Line& line = lines_[node];
  Resources free = table_.Available(node, Occupancy::kAsIfIdle);
  // Only the table knows of CPUs that jobs were given before the node shrank.
  if (window.start <= clock_ && sight.absent == nullptr)
    free.cpus = table_.Available(node, Occupancy::kNow).cpus;
  std::vector<const Span*> present;
  for (const Span& span : line.spans) {
    if (span.start >= window.end || EndOf(span) <= window.start || !sight.Sees(span.rank, span.job))
      continue;
    const Scheduler::Absent* absent = IsSet(span.start) ? nullptr : sight.AbsenceOf(span.job);
    if (absent != nullptr && !absent->only_cpus) continue;
    if (absent == nullptr) free.cpus -= span.claim->cpus;
    free.devices -= span.claim->devices;
    if (present.empty()) present.reserve(line.spans.size());
    present.push_back(&span);
  }
  Spend(2 + line.spans.size() / 8 + present.size());
  SubtractPeaks(present, window.start, free);
  return free;
}

void NodePlan::SubtractPeaks(const std::vector<const Span*>& spans, Time start,
                             Resources& free) const {
  if (std::ranges::all_of(spans, [&](const Span* span) { return span->start <= start; })) {
    for (const Span* span : spans) {
      free.memory_mib -= span->memory_mib;
      if (span->has_counts) free.Subtract({.counts = span->claim->counts});
    }
    return;
  }
  std::vector<std::pair<Time, int64_t>> changes;
  changes.reserve(2 * spans.size());
  const Resources all{.counts = free.counts};
  for (const Span* span : spans) {
    changes.emplace_back(span->start, span->memory_mib);
    changes.emplace_back(EndOf(*span), -span->memory_mib);
    if (!span->has_counts) continue;
    Resources left = all;
    const Time time = std::max(span->start, start);
    for (const Span* other : spans) {
      if (other->has_counts && other->start <= time && EndOf(*other) > time)
        left.Subtract(*other->claim);
    }
    free.counts.Combine(left.counts, [](uint64_t a, uint64_t b) { return std::min(a, b); });
    Spend(spans.size());
  }
  std::ranges::sort(changes);
  int64_t used = 0;
  int64_t peak = 0;
  for (const auto& [time, change] : changes) peak = std::max(peak, used += change);
  free.memory_mib -= peak;
  Spend(changes.size());
}

bool NodePlan::Holds(NodeIndex node, const NodeShare& share, const Term& term, Time start,
                     const Sight& sight) const {
  return RoomOver(node, term, start, sight).open &&
         Covers(FreeOver(node, term.From(start), sight), table_.Read(node, share));
}

Time NodePlan::ShownStart(const std::vector<NodeIndex>& nodes, Time start,
                          const Sight& sight) const {
  Time shown = clock_;
  bool follows = false;
  for (const NodeIndex node : nodes) {
    for (const Span& span : lines_[node].spans) {
      if (EndOf(span) > start || !sight.Sees(span.rank, span.job)) continue;
      follows = follows || EndOf(span) == start;
      shown = std::max(shown, span.shown_end);
    }
  }
  return follows ? shown : start;
}

}  // namespace drover
