#include "accounting/cluster_usage.h"

#include <algorithm>
#include <functional>
#include <set>

#include "accounting/history.h"
#include "accounting/schema.h"
#include "base/host_list.h"
#include "model/reservation.h"

namespace drover {
namespace {

// Ten years. What a period has before that is weighed as a whole.
constexpr int64_t kMaxHours = 87'660;
constexpr size_t kMaxReservationRows = 100'000;

uint64_t Less(uint64_t from, uint64_t taken) { return from - std::min(from, taken); }
Period Overlap(Period a, Period b) { return {std::max(a.from, b.from), std::min(a.to, b.to)}; }
uint64_t Length(Period period) {
  return static_cast<uint64_t>(std::max<int64_t>(period.to - period.from, 0));
}

// The ends of the period, with the whole hours between them if `hourly`.
std::vector<int64_t> CutsOf(Period period, bool hourly) {
  std::vector<int64_t> cuts = {period.from};
  const int64_t first = std::max(period.from, period.to - kMaxHours * kSecondsInHour);
  for (int64_t hour = first / kSecondsInHour + 1; hourly && hour * kSecondsInHour < period.to;
       ++hour)
    cuts.push_back(hour * kSecondsInHour);
  cuts.push_back(period.to);
  return cuts;
}

// Sums of amounts times seconds, between each cut and the next.
class Timeline {
 public:
  explicit Timeline(const std::vector<int64_t>& cuts)
      : cuts_(cuts), rises_(cuts.size()), parts_(cuts.size()) {}

  void Add(Period period, uint64_t amount) {
    period = Overlap(period, {cuts_.front(), cuts_.back()});
    if (Length(period) == 0) return;
    Rise(period.from, amount);
    Rise(period.to, 0 - amount);
  }

  std::vector<uint64_t> Sums() const {
    std::vector<uint64_t> sums(cuts_.size() - 1);
    uint64_t level = 0;
    for (size_t i = 0; i < sums.size(); ++i) {
      level += rises_[i];
      sums[i] = level * Length({cuts_[i], cuts_[i + 1]}) - parts_[i];
    }
    return sums;
  }

 private:
  void Rise(int64_t second, uint64_t amount) {
    const auto slot =
        static_cast<size_t>(std::ranges::upper_bound(cuts_, second) - cuts_.begin() - 1);
    rises_[slot] += amount;
    parts_[slot] += amount * Length({cuts_[slot], second});
  }

  const std::vector<int64_t>& cuts_;
  std::vector<uint64_t> rises_;
  std::vector<uint64_t> parts_;  // What each slot lacks for rises after its start.
};

Result<Amounts> DecodeSize(std::string_view image) {
  Tres size;
  RETURN_IF_ERROR(DecodeImage(image, size));
  return AmountsOf(size);
}

struct NodeSpan {
  std::string_view node;
  Period period;
  Period out;  // The part of it in which the node was of no use.
  NodeService state = NodeService::kUp;
  const Amounts& size;
};

Status ForEachNodeSpan(ClusterTables tables, Period period, bool only_out,
                       const std::function<void(const NodeSpan&)>& visit) {
  // Neighbours are mostly alike.
  std::string image;
  Amounts size;
  const auto read = [&](const SqlRow& row) -> Result<bool> {
    if (row.Bytes(6) != image) {
      image = row.Bytes(6);
      ASSIGN_OR_RETURN(size, DecodeSize(image));
    }
    NodeSpan span = {.node = row.Bytes(0),
                     .period = Overlap(period, {row.Integer(1) / 1000, row.Integer(2) / 1000}),
                     .state = static_cast<NodeService>(row.Integer(3)),
                     .size = size};
    if (span.state != NodeService::kUp && row.Integer(4) == 0)
      span.out = Overlap(span.period, {row.Integer(5) / 1000, period.to});
    visit(span);
    return true;
  };
  return tables.database.Run(
      "SELECT node, start_ms, end_ms, state, busy_jobs, busy_until_ms, size FROM drover_node_spans "
      "WHERE cluster = ? AND end_ms >= ? AND start_ms < ? AND state >= ?",
      {tables.cluster, period.from * 1000, period.to * 1000, only_out ? 1 : 0}, read);
}

struct ReservationSpan {
  Reservation reservation;  // Only its name, id and flags.
  Period period;
  std::string_view nodes;
  Amounts size;
};

Status ForEachReservationSpan(ClusterTables tables, Period period,
                              const std::function<Status(const ReservationSpan&)>& visit) {
  const auto read = [&](const SqlRow& row) -> Result<bool> {
    ReservationSpan span = {.reservation = {.name = std::string(row.Bytes(0)),
                                            .id = static_cast<uint32_t>(row.Integer(1)),
                                            .flags = static_cast<uint32_t>(row.Integer(2))},
                            .period = {row.Integer(3) / 1000, row.Integer(4) / 1000},
                            .nodes = row.Bytes(5)};
    ASSIGN_OR_RETURN(span.size, DecodeSize(row.Bytes(6)));
    RETURN_IF_ERROR(visit(span));
    return true;
  };
  return tables.database.Run(
      "SELECT name, id, flags, start_ms, end_ms, nodes, size FROM drover_reservation_spans "
      "WHERE cluster = ? AND end_ms >= ? AND start_ms < ? ORDER BY start_ms, id",
      {tables.cluster, (period.from + 1) * 1000, period.to * 1000}, read);
}

// Divides one resource up, hour by hour if jobs can be said to wait for it.
class Utilisation {
 public:
  Utilisation(ClusterTables tables, UsageReader& usage, Period period, std::string_view tres)
      : tables_(tables),
        usage_(usage),
        period_(period),
        tres_(tres),
        cuts_(CutsOf(period, tres == "cpu")) {}

  Status Read(ResourceUse& use) {
    RETURN_IF_ERROR(ForEachNodeSpan(tables_, period_, false, [this](const NodeSpan& span) {
      const uint64_t amount = AmountOf(span.size, tres_);
      reported_.Add(span.period, amount);
      (span.state == NodeService::kFuture ? maintained_ : down_).Add(span.out, amount);
    }));
    RETURN_IF_ERROR(ForEachReservationSpan(
        tables_, period_, [this](const ReservationSpan& span) { return AddReservation(span); }));
    ASSIGN_OR_RETURN(const auto jobs, ReadSeries({.kind = Series::Kind::kAllocated}, cuts_));
    ASSIGN_OR_RETURN(const auto waiting, ReadSeries({.kind = Series::Kind::kWaiting}, cuts_));
    const std::vector<uint64_t> reported = reported_.Sums();
    const std::vector<uint64_t> down = down_.Sums();
    const std::vector<uint64_t> down_as_planned = down_in_maintenance_.Sums();
    const std::vector<uint64_t> maintained = maintained_.Sums();
    for (size_t i = 0; i < jobs.size(); ++i) {
      const uint64_t busy = Less(jobs[i], used_in_maintenance_[i]);
      uint64_t left = Less(reported[i], busy);
      // Reservations may overlap each other and nodes that are down.
      const auto take = [&left](uint64_t wanted) {
        const uint64_t taken = std::min(wanted, left);
        left -= taken;
        return taken;
      };
      use.planned_down += take(maintained[i]);
      use.down += take(Less(down[i], down_as_planned[i]));
      use.allocated += busy + take(reserved_unused_[i]);
      const uint64_t planned = take(waiting[i]);
      use.planned += planned;
      use.overcommitted += waiting[i] - planned;
      use.idle += left;
    }
    return {};
  }

 private:
  Result<std::vector<uint64_t>> ReadSeries(const Series& series, const std::vector<int64_t>& cuts) {
    ASSIGN_OR_RETURN(const UsageReader::Found found, usage_.Find(series));
    return usage_.SumBetween(found, tres_, cuts);
  }

  Status AddReservation(const ReservationSpan& span) {
    const uint64_t amount = AmountOf(span.size, tres_);
    const Period period = Overlap(span.period, period_);
    if (amount == 0 || Length(period) == 0 || span.reservation.Has(ReservationFlag::kIgnoreJobs))
      return {};
    const auto inner = std::ranges::upper_bound(cuts_, period.from);
    const auto first = static_cast<size_t>(inner - cuts_.begin() - 1);
    std::vector<int64_t> cuts = {period.from};
    cuts.insert(cuts.end(), inner, std::ranges::lower_bound(cuts_, period.to));
    cuts.push_back(period.to);
    ASSIGN_OR_RETURN(const auto used, ReadSeries(SeriesOfReservation(span.reservation.id), cuts));
    const bool maintenance = span.reservation.Has(ReservationFlag::kMaintenance);
    for (size_t i = 0; i < used.size(); ++i) {
      const uint64_t whole = amount * Length({cuts[i], cuts[i + 1]});
      if (maintenance) {
        used_in_maintenance_[first + i] += std::min(used[i], whole);
      } else {
        reserved_unused_[first + i] += Less(whole, used[i]);
      }
    }
    if (!maintenance) return {};
    maintained_.Add(period, amount);
    return span.nodes.empty() ? Status() : AddDownNodes(span.nodes, period);
  }

  Status AddDownNodes(std::string_view list, Period period) {
    ASSIGN_OR_RETURN(std::vector<std::string> nodes, ExpandHostList(list));
    std::ranges::sort(nodes);
    return ForEachNodeSpan(tables_, period, true, [&](const NodeSpan& span) {
      if (span.state != NodeService::kFuture &&
          std::binary_search(nodes.begin(), nodes.end(), span.node))
        down_in_maintenance_.Add(span.out, AmountOf(span.size, tres_));
    });
  }

  ClusterTables tables_;
  UsageReader& usage_;
  const Period period_;
  const std::string_view tres_;
  const std::vector<int64_t> cuts_;
  Timeline reported_{cuts_};
  Timeline down_{cuts_};
  Timeline maintained_{cuts_};
  Timeline down_in_maintenance_{cuts_};
  std::vector<uint64_t> used_in_maintenance_ = std::vector<uint64_t>(cuts_.size());
  std::vector<uint64_t> reserved_unused_ = std::vector<uint64_t>(cuts_.size());
};

Time TimeAt(int64_t second) { return Time(std::chrono::seconds(second)); }

}  // namespace

Result<std::vector<ResourceUse>> ReadCapacity(ClusterTables tables, Period period,
                                              const std::vector<std::string>& tres) {
  std::vector<ResourceUse> resources;
  resources.reserve(tres.size());
  for (const std::string& name : tres) resources.push_back({.tres = name});
  RETURN_IF_ERROR(ForEachNodeSpan(tables, period, false, [&](const NodeSpan& span) {
    for (ResourceUse& resource : resources) {
      const uint64_t amount = AmountOf(span.size, resource.tres);
      resource.reported += amount * Length(span.period);
      if (span.period.to == period.to) resource.count += amount;
    }
  }));
  return resources;
}

Status ReadUtilisation(ClusterTables tables, UsageReader& usage, Period period,
                       ResourceUse& resource) {
  if (Length(period) == 0) return {};
  return Utilisation(tables, usage, period, resource.tres).Read(resource);
}

Result<std::vector<ReservationUse>> ReadReservations(ClusterTables tables, UsageReader& usage,
                                                     const ReportUsage& request, Time now) {
  const std::set<std::string> names(request.reservations.begin(), request.reservations.end());
  const std::set<std::string> wanted(request.nodes.begin(), request.nodes.end());
  std::vector<ReservationUse> found;
  const auto add = [&](const ReservationSpan& span) -> Status {
    if (span.reservation.name.empty()) return {};  // Purged, but for its part in the utilisation.
    if (!names.empty() && !names.contains(span.reservation.name)) return {};
    if (!wanted.empty()) {
      if (span.nodes.empty()) return {};
      ASSIGN_OR_RETURN(const std::vector<std::string> nodes, ExpandHostList(span.nodes));
      if (std::ranges::none_of(nodes,
                               [&](const std::string& node) { return wanted.contains(node); }))
        return {};
    }
    if (found.size() == kMaxReservationRows)
      return Fail("the period has more than {} reservations", kMaxReservationRows);
    const Period period = Overlap(span.period, {0, UnixSeconds(now)});
    ASSIGN_OR_RETURN(const UsageReader::Found series,
                     usage.Find(SeriesOfReservation(span.reservation.id)));
    ASSIGN_OR_RETURN(const Amounts used, usage.Sum(series, period.from, period.to));
    found.push_back({span.reservation.name, span.reservation.id, TimeAt(period.from),
                     TimeAt(period.to), std::string(span.nodes), FlagsText(span.reservation)});
    for (const std::string& tres : request.tres) {
      found.back().counts.push_back(AmountOf(span.size, tres));
      found.back().allocated.push_back(AmountOf(used, tres));
    }
    return {};
  };
  RETURN_IF_ERROR(
      ForEachReservationSpan(tables, {UnixSeconds(request.from), UnixSeconds(request.to)}, add));
  return found;
}

}  // namespace drover
