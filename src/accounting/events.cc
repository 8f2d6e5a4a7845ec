#include "accounting/events.h"

#include <algorithm>
#include <map>
#include <utility>

#include "base/host_list.h"
#include "model/tres.h"

namespace drover {
namespace {

using Outage = HistoryChanges::Outage;

constexpr size_t kMaxEventsInPage = 500;
constexpr size_t kMaxEventPageBytes = size_t{256} << 10;

struct EventFacts {
  Outage outage;
  std::string cluster_nodes;
  std::string size;
  bool operator==(const EventFacts&) const = default;
};

void AddSize(const Tres& part, Tres& sum) {
  sum.nodes += part.nodes;
  sum.cpus += part.cpus;
  sum.memory_mib += part.memory_mib;
  sum.billing = sum.billing.value_or(0) + part.billing.value_or(part.cpus);
  for (const Gres& gres : part.gres) {
    const auto same = std::ranges::find_if(
        sum.gres, [&](const Gres& one) { return one.name == gres.name && one.type == gres.type; });
    if (same == sum.gres.end()) {
      sum.gres.push_back(gres);
    } else {
      same->count += gres.count;
    }
  }
  sum.licenses.insert(sum.licenses.end(), part.licenses.begin(), part.licenses.end());
}

EventFacts FactsOfCluster(const HistoryChanges::NodeChanges& census) {
  Tres sum;
  std::vector<std::string> names;
  for (const HistoryChanges::NodeChange& node : census.nodes) {
    if (node.size) AddSize(*node.size, sum);
    if (!node.name.empty()) names.push_back(node.name);
  }
  return {{.reason = "Cluster Registered TRES"}, CompressHostList(names), EncodeImage(sum)};
}

class EventWriter {
 public:
  explicit EventWriter(ClusterTables tables) : tables_(tables) {}

  Status ReadOpen() {
    return tables_.database.Run(
        "SELECT node, row_id, start_ms, state, reason, reason_uid, cluster_nodes, size "
        "FROM drover_events WHERE cluster = ? AND end_ms = ?",
        {tables_.cluster, kNotEnded}, [&](const SqlRow& row) {
          const Outage outage = {static_cast<uint32_t>(row.Integer(3)), std::string(row.Bytes(4)),
                                 static_cast<uint32_t>(row.Integer(5))};
          open_[std::string(row.Bytes(0))] = {
              row.Integer(1),
              row.Integer(2),
              {outage, std::string(row.Bytes(6)), std::string(row.Bytes(7))}};
          return true;
        });
  }

  Status Write(const HistoryChanges::NodeChanges& change) {
    if (change.is_census) {
      RETURN_IF_ERROR(CloseMissing(change));
      EventFacts facts = FactsOfCluster(change);
      if (!open_.contains("") || open_[""].facts != facts)
        RETURN_IF_ERROR(Begin("", change.time, std::move(facts)));
    }
    for (const HistoryChanges::NodeChange& node : change.nodes) {
      if (!node.name.empty()) RETURN_IF_ERROR(WriteNode(change.time, node));
    }
    return {};
  }

 private:
  struct Open {
    int64_t row = 0;
    int64_t start = 0;
    EventFacts facts;
  };

  Status CloseMissing(const HistoryChanges::NodeChanges& census) {
    std::map<std::string, Open> missing = open_;
    missing.erase("");
    for (const HistoryChanges::NodeChange& node : census.nodes) missing.erase(node.name);
    for (const auto& [name, event] : missing) RETURN_IF_ERROR(End(name, census.time));
    return {};
  }

  Status WriteNode(Time time, const HistoryChanges::NodeChange& node) {
    if (node.outage.state == 0) return End(node.name, time);
    if (open_.contains(node.name) && open_[node.name].facts.outage == node.outage) return {};
    EventFacts facts = {node.outage};
    RETURN_IF_ERROR(tables_.database.Run(
        "SELECT size FROM drover_node_spans WHERE cluster = ? AND end_ms = ? AND node = ?",
        {tables_.cluster, kNotEnded, KeyColumn(node.name)}, [&](const SqlRow& row) {
          facts.size = row.Bytes(0);
          return false;
        }));
    return Begin(node.name, time, std::move(facts));
  }

  Status End(const std::string& node, Time time) {
    const auto event = open_.extract(node);
    if (event.empty()) return {};
    return tables_.database.Run(
        "UPDATE drover_events SET end_ms = ? WHERE row_id = ?",
        {std::max(ToColumn(time), event.mapped().start), event.mapped().row});
  }

  Status Begin(const std::string& node, Time time, EventFacts facts) {
    RETURN_IF_ERROR(End(node, time));
    RETURN_IF_ERROR(tables_.database.Run(
        "INSERT INTO drover_events (cluster, node, start_ms, end_ms, state, reason, reason_uid, "
        "cluster_nodes, size) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        {tables_.cluster, KeyColumn(node), ToColumn(time), kNotEnded, facts.outage.state,
         facts.outage.reason, facts.outage.reason_uid, facts.cluster_nodes, SqlBlob{facts.size}}));
    open_[node] = {tables_.database.last_key(), ToColumn(time), std::move(facts)};
    return {};
  }

  ClusterTables tables_;
  std::map<std::string, Open> open_;
};

}  // namespace

Status WriteEvents(ClusterTables tables, const std::vector<HistoryChanges::NodeChanges>& changes) {
  if (changes.empty()) return {};
  EventWriter writer(tables);
  RETURN_IF_ERROR(writer.ReadOpen());
  for (const HistoryChanges::NodeChanges& change : changes) RETURN_IF_ERROR(writer.Write(change));
  return {};
}

Result<std::vector<ClusterEvent>> ReadEvents(ClusterTables tables, const ListEvents& request,
                                             const std::vector<std::string>& tracked_gres,
                                             EventCursor& cursor) {
  std::vector<ClusterEvent> events;
  size_t bytes = 0;
  const auto read = [&](const SqlRow& row) -> Result<bool> {
    cursor.last_row = row.Integer(0);
    Tres size;
    RETURN_IF_ERROR(DecodeImage(row.Bytes(8), size));
    if (!row.Bytes(1).empty()) size.nodes = 0;
    events.push_back({.node = std::string(row.Bytes(1)),
                      .start = Time(Duration(row.Integer(2))),
                      .end = Time(Duration(row.Integer(3) == kNotEnded ? 0 : row.Integer(3))),
                      .state = static_cast<uint32_t>(row.Integer(4)),
                      .reason = std::string(row.Bytes(5)),
                      .reason_uid = static_cast<uint32_t>(row.Integer(6)),
                      .cpus = size.cpus,
                      .tres = FormatTres(size, tracked_gres, TresOrder::kAccounting),
                      .cluster_nodes = std::string(row.Bytes(7))});
    bytes += row.Bytes(5).size() + row.Bytes(7).size();
    return bytes < kMaxEventPageBytes;
  };
  RETURN_IF_ERROR(tables.database.Run(
      fmt::format("SELECT row_id, node, start_ms, end_ms, state, reason, reason_uid, "
                  "cluster_nodes, size FROM drover_events WHERE cluster = ? AND end_ms >= ? "
                  "AND start_ms < ? AND row_id > ? ORDER BY row_id LIMIT {}",
                  kMaxEventsInPage),
      {tables.cluster, request.only_open ? kNotEnded : ToColumn(request.from),
       IsSet(request.to) ? ToColumn(request.to) : kNotEnded, cursor.last_row},
      read));
  cursor.finished = events.size() < kMaxEventsInPage && bytes < kMaxEventPageBytes;
  return events;
}

}  // namespace drover
