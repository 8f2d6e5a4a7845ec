#include "shapes/controller.h"

#include <algorithm>

#include "base/host_list.h"
#include "base/text.h"
#include "model/directory.h"
#include "model/licenses.h"
#include "shapes/parts.h"

namespace drover::shapes {
namespace {

uint64_t MeanOf(const Samples& samples) {
  return samples.sum / std::max<uint64_t>(samples.count, 1);
}

uint64_t WholePart(double value) {
  constexpr double kMost = 1e18;
  return static_cast<uint64_t>(std::clamp(value, 0.0, kMost));
}

void WriteZeros(ShapeWriter& out, std::initializer_list<std::string_view> keys) {
  for (const std::string_view key : keys) out.Integer(key, 0);
}

// A pass that runs out of its share of work is taken up again, so each reaches the queue's end.
void WritePasses(ShapeWriter& out, const Statistics& all) {
  const PassStatistics& passes = all.passes;
  const Samples& times = passes.microseconds;
  const int64_t minutes = std::max<int64_t>((all.now - all.since) / std::chrono::minutes(1), 1);
  out.Integer("schedule_cycle_max", times.max);
  out.Integer("schedule_cycle_last", times.last);
  out.Integer("schedule_cycle_sum", times.sum);
  out.Integer("schedule_cycle_total", times.count);
  out.Integer("schedule_cycle_mean", MeanOf(times));
  out.Integer("schedule_cycle_mean_depth", MeanOf(passes.depth));
  out.Integer("schedule_cycle_per_minute", times.count / static_cast<uint64_t>(minutes));
  out.Integer("schedule_cycle_depth", passes.depth.sum);
  out.Integer("schedule_queue_length", passes.queue_length.last);
  out.Object("schedule_exit", [&] {
    out.Integer("end_job_queue", times.count);
    WriteZeros(
        out, {"default_queue_depth", "max_job_start", "max_rpc_cnt", "max_sched_time", "licenses"});
  });
}

void WriteBackfill(ShapeWriter& out, const Statistics& all) {
  const PassStatistics& passes = all.backfill_passes;
  const Samples& times = passes.microseconds;
  out.Integer("bf_backfilled_jobs", all.backfilled_since_start);
  out.Integer("bf_last_backfilled_jobs", all.backfilled);
  out.Integer("bf_backfilled_het_jobs", all.backfilled_components);
  out.Integer("bf_cycle_counter", times.count);
  out.Integer("bf_cycle_mean", MeanOf(times));
  out.Integer("bf_cycle_sum", times.sum);
  out.Integer("bf_cycle_last", times.last);
  out.Integer("bf_cycle_max", times.max);
  out.Integer("bf_depth_mean", MeanOf(passes.depth));
  out.Integer("bf_depth_mean_try", MeanOf(passes.tried));
  out.Integer("bf_last_depth", passes.depth.last);
  out.Integer("bf_last_depth_try", passes.tried.last);
  out.Integer("bf_depth_sum", passes.depth.sum);
  out.Integer("bf_depth_try_sum", passes.tried.sum);
  out.Integer("bf_queue_len", passes.queue_length.last);
  out.Integer("bf_queue_len_mean", MeanOf(passes.queue_length));
  out.Integer("bf_queue_len_sum", passes.queue_length.sum);
  out.Integer("bf_table_size", passes.promises.last);
  out.Integer("bf_table_size_sum", passes.promises.sum);
  out.Integer("bf_table_size_mean", MeanOf(passes.promises));
  out.Moment("bf_when_last_cycle", passes.last_time);
  out.Bool("bf_active", false);
  out.Object("bf_exit", [&] {
    out.Integer("end_job_queue", times.count);
    WriteZeros(out, {"bf_max_job_start", "bf_max_job_test", "bf_max_time", "bf_node_space_size",
                     "state_changed"});
  });
}

void WriteRequestCounts(ShapeWriter& out, const Statistics& all) {
  const auto write_times = [&](const RequestStatistics& row) {
    out.Integer("count", row.count);
    out.Integer("total_time", row.microseconds);
    out.Number("average_time", row.count == 0 ? kUnset : Amount(row.microseconds / row.count));
  };
  out.List("rpcs_by_message_type", all.by_type, [&](const RequestStatistics& row) {
    out.Integer("type_id", row.id);
    out.Text("message_type", row.name);
    write_times(row);
    WriteZeros(out, {"queued", "dropped", "cycle_last", "cycle_max"});
  });
  out.List("rpcs_by_user", all.by_user, [&](const RequestStatistics& row) {
    out.Integer("user_id", row.id);
    out.Text("user", row.name);
    write_times(row);
  });
  // No orders wait in a queue or for a thread: they go straight to the agents' connections.
  WriteZeros(out, {"agent_queue_size", "agent_count", "agent_thread_count"});
  for (const std::string_view key : {"pending_rpcs", "pending_rpcs_by_hostlist"})
    out.List(key, std::span<const int>(), [](int) {});
}

void WriteReservation(ShapeWriter& out, const Reservation& reservation) {
  std::vector<std::string> flags = SplitList(FlagsText(reservation));
  for (std::string& flag : flags) flag.erase(std::min(flag.find('='), flag.size()));
  out.Text("name", reservation.name);
  out.Moment("start_time", reservation.start);
  out.Moment("end_time", reservation.end());
  out.Texts("flags", flags);
  out.Text("node_list", CompressHostList(reservation.nodes));
  out.Integer("node_count", reservation.nodes.size());
  out.Integer("core_count", reservation.cores);
  out.Text("tres", reservation.cpus == 0 ? "" : fmt::format("cpu={}", reservation.cpus));
  out.Text("licenses", FormatLicenses(reservation.licenses));
  out.Text("features", reservation.features);
  out.Text("partition", reservation.partition);
  out.Text("users", ToString(reservation.users));
  out.Text("groups", ToString(reservation.groups));
  out.Text("accounts", ToString(reservation.accounts));
  out.Object("purge_completed", [&] { out.Number("time", InSeconds(reservation.purge_after)); });
  out.Text("burst_buffer", "");
  out.List("core_specializations", std::span<const int>(), [](int) {});
  out.Integer("max_start_delay", 0);
  out.Number("watts", kUnset);
}

void WriteResourceUse(ShapeWriter& out, const ShareRows& part, const ShareRow& row) {
  constexpr double kSecondsInMinute = 60;
  const auto each = [&](std::string_view key, const std::vector<TresFigure>& figures,
                        const auto& write_value) {
    out.List(key, part.resources, [&](const std::string& name) {
      const auto figure = std::ranges::find(figures, name, &TresFigure::name);
      out.Text("name", name);
      write_value(figure == figures.end() ? std::nullopt : std::optional(figure->value));
    });
  };
  each("run_seconds", row.minutes_left, [&](std::optional<double> minutes) {
    out.Number("value", WholePart(minutes.value_or(0) * kSecondsInMinute));
  });
  each("group_minutes", row.minute_limits, [&](std::optional<double> minutes) {
    out.Number("value", minutes ? Amount(WholePart(*minutes)) : kInfinite);
  });
  each("usage", row.minutes_used, [&](std::optional<double> minutes) {
    out.Real("value", minutes.value_or(0) * kSecondsInMinute);
  });
}

bool IsRootShare(const ShareRow& row) { return row.account == kRootName && row.user.empty(); }

void WriteShare(ShapeWriter& out, const ShareRows& part, const ShareRow& row) {
  const ShareFigures& figures = row.figures;
  const bool is_root = IsRootShare(row);
  out.Integer("id", Number(row.id));
  out.Text("cluster", part.cluster);
  out.Text("name", row.user.empty() ? row.account : row.user);
  out.Text("parent", row.parent);
  out.Text("partition", row.partition);
  out.Flags("type", {row.user.empty() ? "ASSOCIATION" : "USER"});
  out.Number("shares", is_root ? kUnset : Amount(row.shares.value_or(kSharesOfParent)));
  out.RealNumber("shares_normalized", figures.normalized_shares);
  out.Integer("usage", WholePart(row.raw_usage));
  out.RealNumber("usage_normalized",
                 is_root ? std::nullopt : std::optional(figures.normalized_usage));
  out.RealNumber("effective_usage", figures.effective_usage);
  out.Object("fairshare", [&] {
    out.RealNumber("factor", figures.fair_share.value_or(0));
    out.RealNumber("level", figures.level_fair_share);
  });
  out.Object("tres", [&] { WriteResourceUse(out, part, row); });
}

}  // namespace

void WritePings(ShapeWriter& out, std::span<const Ping> pings) {
  out.List("pings", pings, [&](const Ping& ping) {
    std::string mode = ping.rank == 0 ? "primary" : "backup";
    if (ping.rank != 0 && pings.size() > 2) mode += std::to_string(ping.rank);
    out.Text("hostname", ping.host);
    out.Text("pinged", ping.responding ? "UP" : "DOWN");
    out.Bool("responding", ping.responding);
    out.Integer("latency", ping.latency.count());
    out.Text("mode", mode);
    out.Bool("primary", ping.rank == 0);
  });
}

void WriteStatistics(ShapeWriter& out, const Statistics& statistics) {
  out.Object("statistics", [&] {
    out.Integer("parts_packed", 0);
    out.Moment("req_time", statistics.now);
    out.Moment("req_time_start", statistics.since);
    out.Integer("server_thread_count", statistics.requests_under_way);
    out.Integer("dbd_agent_queue_size", statistics.history_backlog);
    out.Integer("gettimeofday_latency", statistics.clock_microseconds);
    out.Integer("jobs_submitted", statistics.submitted);
    out.Integer("jobs_started", statistics.started);
    out.Integer("jobs_completed", statistics.completed);
    out.Integer("jobs_canceled", statistics.cancelled);
    out.Integer("jobs_failed", statistics.failed);
    out.Integer("jobs_pending", statistics.pending);
    out.Integer("jobs_running", statistics.running);
    out.Moment("job_states_ts", statistics.now);
    WritePasses(out, statistics);
    WriteBackfill(out, statistics);
    WriteRequestCounts(out, statistics);
  });
}

void WriteReservations(ShapeWriter& out, const ReservationRows& rows) {
  out.List("reservations", rows.reservations,
           [&](const Reservation& reservation) { WriteReservation(out, reservation); });
  out.Moment("last_update", rows.now);
}

void WriteLicenses(ShapeWriter& out, const LicenseRows& rows, Time now) {
  out.List("licenses", rows.licenses, [&](const LicenseRow& row) {
    out.Text("LicenseName", row.name);
    out.Integer("Total", row.total);
    out.Integer("Used", row.used);
    out.Integer("Free", row.total - std::min(row.total, row.used));
    out.Bool("Remote", false);
    out.Integer("Reserved", row.reserved);
    WriteZeros(out, {"LastConsumed", "LastDeficit", "LastUpdate"});
  });
  out.Moment("last_update", now);
}

void WriteShares(ShapeWriter& out, std::span<const ShareRows> parts) {
  out.Object("shares", [&] {
    uint64_t total = 0;
    out.BeginList("shares");
    for (const ShareRows& part : parts) {
      for (const ShareRow& row : part.rows) {
        out.Object(ShapeWriter::kItem, [&] { WriteShare(out, part, row); });
        if (!IsRootShare(row)) total += row.shares.value_or(0);
      }
    }
    out.EndList();
    out.Integer("total_shares", total);
  });
}

}  // namespace drover::shapes
