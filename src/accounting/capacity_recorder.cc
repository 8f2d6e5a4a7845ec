#include "accounting/capacity_recorder.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "base/host_list.h"

namespace drover {
namespace {

class SpanWriter {
 public:
  explicit SpanWriter(ClusterTables tables) : tables_(tables), database_(tables.database) {}

  Status Write(const HistoryChanges::NodeChanges& change) {
    open_.clear();
    if (change.is_census) RETURN_IF_ERROR(ReadOpen("", {}));
    for (const HistoryChanges::NodeChange& node : change.nodes) {
      if (!change.is_census) RETURN_IF_ERROR(ReadOpen("AND node = ?", {KeyColumn(node.name)}));
      RETURN_IF_ERROR(WriteNode(change.time, node));
      open_.erase(node.name);
    }
    // What is left has gone from the configuration.
    for (const auto& [name, span] : open_) RETURN_IF_ERROR(Close(span, ToColumn(change.time)));
    return {};
  }

  // For the spans in which a node began to drain.
  Status CountBusyJobs() {
    if (draining_.empty()) return {};
    const Status status =
        database_.Run(fmt::format("SELECT image FROM drover_jobs {} "
                                  "WHERE cluster = ? AND end_ms > ? AND start_ms IS NOT NULL",
                                  database_.UsingIndex("jobs_by_end")),
                      {tables_.cluster, first_drain_}, [&](const SqlRow& row) -> Result<bool> {
                        Job job;
                        RETURN_IF_ERROR(DecodeImage(row.Bytes(0), job));
                        Count(job);
                        return true;
                      });
    RETURN_IF_ERROR(status);
    for (const auto& [node, span] : draining_) {
      RETURN_IF_ERROR(database_.Run(
          "UPDATE drover_node_spans SET busy_jobs = ?, busy_until_ms = ? WHERE row_id = ?",
          {span.busy_jobs, span.busy_until, span.row}));
    }
    return {};
  }

 private:
  struct Span {
    int64_t row = 0;
    int64_t start = 0;
    int64_t state = 0;
    std::string size;
    int64_t busy_jobs = 0;
    int64_t busy_until = 0;
  };

  Status ReadOpen(std::string_view condition, SqlValues values) {
    values.insert(values.begin(), {tables_.cluster, kNotEnded});
    return database_.Run(
        fmt::format("SELECT node, row_id, start_ms, state, size FROM drover_node_spans "
                    "WHERE cluster = ? AND end_ms = ? {}",
                    condition),
        values, [&](const SqlRow& row) {
          open_[std::string(row.Bytes(0))] = {row.Integer(1), row.Integer(2), row.Integer(3),
                                              std::string(row.Bytes(4))};
          return true;
        });
  }

  Status Close(const Span& span, int64_t end) {
    return database_.Run("UPDATE drover_node_spans SET end_ms = ? WHERE row_id = ?",
                         {std::max(span.start, end), span.row});
  }

  Status WriteNode(Time time, const HistoryChanges::NodeChange& node) {
    const Span& open = open_[node.name];
    // A node without a size is new, and the census that follows has its state too.
    if (open.row == 0 && !node.size) return {};
    const std::string size = node.size ? EncodeImage(*node.size) : open.size;
    if (open.row != 0 && open.state == ToColumn(node.state) && open.size == size) return {};
    const int64_t start = std::max(ToColumn(time), open.start);
    if (open.row != 0) RETURN_IF_ERROR(Close(open, start));
    RETURN_IF_ERROR(database_.Run(
        "INSERT INTO drover_node_spans (cluster, node, start_ms, end_ms, state, size, busy_jobs, "
        "busy_until_ms) VALUES (?, ?, ?, ?, ?, ?, 0, 0)",
        {tables_.cluster, KeyColumn(node.name), start, kNotEnded, ToColumn(node.state),
         SqlBlob{size}}));
    if (node.state != NodeService::kDrain) return {};
    draining_.emplace(node.name, Span{database_.last_key(), start});
    first_drain_ = std::min(first_drain_, start);
    return {};
  }

  void Count(const Job& job) {
    for (const NodeShare& share : job.allocation) {
      for (auto [place, end] = draining_.equal_range(share.node); place != end; ++place) {
        Span& span = place->second;
        if (ToColumn(job.start_time) > span.start) continue;
        if (HasEnded(job.state)) {
          span.busy_until = std::max(span.busy_until, ToColumn(job.end_time));
        } else {
          ++span.busy_jobs;
        }
      }
    }
  }

  ClusterTables tables_;
  Database& database_;
  std::map<std::string, Span> open_;
  std::multimap<std::string, Span> draining_;
  int64_t first_drain_ = kNotEnded;
};

}  // namespace

Status NoteEnds(ClusterTables tables, const std::vector<const Job*>& jobs) {
  if (jobs.empty()) return {};
  const std::string table = "drover_node_spans " + tables.database.UsingIndex("node_spans_busy");
  std::set<std::string> busy;
  RETURN_IF_ERROR(
      tables.database.Run("SELECT node FROM " + table + " WHERE cluster = ? AND busy_jobs > 0",
                          {tables.cluster}, [&](const SqlRow& row) {
                            busy.emplace(row.Bytes(0));
                            return true;
                          }));
  for (const Job* job : jobs) {
    const int64_t end = ToColumn(job->end_time);
    for (const NodeShare& share : job->allocation) {
      if (!busy.contains(share.node)) continue;
      RETURN_IF_ERROR(tables.database.Run(
          "UPDATE " + table +
              " SET busy_jobs = busy_jobs - 1, "
              "busy_until_ms = CASE WHEN busy_until_ms > ? THEN busy_until_ms ELSE ? END "
              "WHERE cluster = ? AND busy_jobs > 0 AND node = ? AND start_ms >= ?",
          {end, end, tables.cluster, share.node, ToColumn(job->start_time)}));
    }
  }
  return {};
}

Status WriteNodes(ClusterTables tables, const std::vector<HistoryChanges::NodeChanges>& changes) {
  SpanWriter writer(tables);
  for (const HistoryChanges::NodeChanges& change : changes) RETURN_IF_ERROR(writer.Write(change));
  return writer.CountBusyJobs();
}

Status WriteReservation(ClusterTables tables, const HistoryChanges::ReservationChange& change) {
  Database& database = tables.database;
  const Reservation& reservation = change.event.reservation;
  const int64_t time = ToColumn(change.time);
  RETURN_IF_ERROR(
      database.Run("DELETE FROM drover_reservation_spans "
                   "WHERE cluster = ? AND name = ? AND end_ms > ? AND start_ms >= ?",
                   {tables.cluster, reservation.name, time, time}));
  RETURN_IF_ERROR(
      database.Run("UPDATE drover_reservation_spans SET end_ms = ? WHERE cluster = ? AND name = ? "
                   "AND end_ms > ?",
                   {time, tables.cluster, reservation.name, time}));
  if (change.event.deleted || reservation.end() <= change.time) return {};

  const std::string nodes = CompressHostList(reservation.nodes);
  const std::string size =
      EncodeImage(Tres{.cpus = reservation.cpus, .billing = 0, .licenses = reservation.licenses});
  SqlValues values = {tables.cluster,
                      reservation.id,
                      reservation.name,
                      reservation.flags,
                      nodes,
                      SqlBlob{size},
                      std::max(time, ToColumn(reservation.start))};
  // A change to nothing that is kept here lets the span go on.
  ASSIGN_OR_RETURN(const int64_t continued,
                   database.ReadInteger(
                       "SELECT row_id FROM drover_reservation_spans WHERE cluster = ? AND id = ? "
                       "AND name = ? AND flags = ? AND nodes = ? AND size = ? AND end_ms = ?",
                       values));
  const int64_t end = ToColumn(reservation.end());
  if (continued != 0) {
    return database.Run("UPDATE drover_reservation_spans SET end_ms = ? WHERE row_id = ?",
                        {end, continued});
  }
  values.emplace_back(end);
  return database.Run(
      "INSERT INTO drover_reservation_spans (cluster, id, name, flags, nodes, size, start_ms, "
      "end_ms) VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
      values);
}

}  // namespace drover
