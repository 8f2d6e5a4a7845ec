#include "accounting/purge.h"

#include <algorithm>
#include <ctime>

#include "accounting/schema.h"
#include "accounting/usage_series.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr size_t kMaxRowsInBatch = 256;

// Only for the archive's files: no value reaches the database as text from here.
std::string Literal(const SqlValue& value) {
  if (const auto* integer = std::get_if<int64_t>(&value)) return std::to_string(*integer);
  if (std::holds_alternative<std::monostate>(value)) return "NULL";
  const auto* text = std::get_if<std::string_view>(&value);
  std::string hex = "x'";
  for (const char byte : text != nullptr ? *text : std::get<SqlBlob>(value).bytes) {
    hex += "0123456789abcdef"[static_cast<uint8_t>(byte) >> 4];
    hex += "0123456789abcdef"[static_cast<uint8_t>(byte) & 15];
  }
  return text != nullptr ? "CAST(" + hex + "' AS CHAR)" : hex + "'";
}

std::string Restoring(std::string_view table, const SqlRow& row) {
  std::vector<std::string> names;
  std::vector<std::string> values;
  for (int i = 0; i < row.columns(); ++i) {
    names.emplace_back(row.Name(i));
    values.push_back(Literal(row.Value(i)));
  }
  return fmt::format("REPLACE INTO {} ({}) VALUES ({});\n", table, Join(names, ","),
                     Join(values, ","));
}

// Some rows of one table, named `t`.
struct OldRows {
  std::string_view table;
  std::string_view key;  // The table's first columns, as a condition.
  std::string from;
  SqlValues values;
  std::string_view action = "DELETE FROM {} WHERE {}";
};

class Purger {
 public:
  Purger(ClusterTables tables, Time limit, const Archiver& archive)
      : database_(tables.database), cluster_(tables.cluster), limit_(limit), archive_(archive) {}

  Result<size_t> Purge(RecordKind kind) {
    switch (kind) {
      case RecordKind::kStep:
        return Remove(kind, Ended("drover_steps", kStepKey));
      case RecordKind::kJob:
        return PurgeJobs();
      case RecordKind::kEvent:
        return Remove(kind, Ended("drover_events", kRowKey));
      case RecordKind::kReservation:
        return PurgeReservations();
      case RecordKind::kUsage:
        return PurgeUsage();
      case RecordKind::kTransaction:
        break;
    }
    return Remove(kind, {"drover_transactions",
                         "id = ?",
                         "drover_transactions t WHERE time_ms < ?",
                         {ToColumn(limit_)}});
  }

 private:
  static constexpr std::string_view kRowKey = "row_id = ?";
  static constexpr std::string_view kStepKey = "job_row = ? AND step = ?";

  OldRows Ended(std::string_view table, std::string_view key, std::string_view more = "") const {
    return {table,
            key,
            fmt::format("{} t WHERE cluster = ? AND end_ms < ? {}", table, more),
            {cluster_, ToColumn(limit_)}};
  }

  Result<size_t> Remove(RecordKind kind, const OldRows& selection) {
    const auto key_columns = static_cast<int>(std::ranges::count(selection.key, '?'));
    struct Key {
      SqlValues numbers;
      std::optional<std::string> text;  // Only ever the last.
    };
    std::vector<Key> keys;
    std::string statements;
    RETURN_IF_ERROR(
        database_.Run(fmt::format("SELECT t.* FROM {} LIMIT {}", selection.from, kMaxRowsInBatch),
                      selection.values, [&](const SqlRow& row) {
                        Key& key = keys.emplace_back();
                        for (int i = 0; i < key_columns; ++i) {
                          if (std::holds_alternative<int64_t>(row.Value(i))) {
                            key.numbers.emplace_back(row.Integer(i));
                          } else {
                            key.text = row.Bytes(i);
                          }
                        }
                        if (archive_) statements += Restoring(selection.table, row);
                        return true;
                      }));
    if (archive_ && !keys.empty()) RETURN_IF_ERROR(archive_(kind, statements));
    const std::string sql =
        fmt::format(fmt::runtime(selection.action), selection.table, selection.key);
    for (Key& key : keys) {
      if (key.text) key.numbers.emplace_back(*key.text);
      RETURN_IF_ERROR(database_.Run(sql, key.numbers));
    }
    return keys.size();
  }

  Result<size_t> PurgeJobs() {
    const OldRows ended = Ended("drover_jobs", kRowKey);
    SqlValues rows;
    RETURN_IF_ERROR(database_.Run(
        fmt::format("SELECT row_id FROM {} ORDER BY end_ms LIMIT {}", ended.from, kMaxRowsInBatch),
        ended.values, [&](const SqlRow& row) {
          rows.emplace_back(row.Integer(0));
          return true;
        }));
    if (rows.empty()) return size_t{0};
    const std::string list = Join(std::vector<std::string>(rows.size(), "?"), ",");
    ASSIGN_OR_RETURN(
        const size_t steps,
        Remove(RecordKind::kStep,
               {"drover_steps", kStepKey, "drover_steps t WHERE job_row IN (" + list + ")", rows}));
    if (steps != 0) return steps;
    return Remove(RecordKind::kJob,
                  {"drover_jobs", kRowKey, "drover_jobs t WHERE row_id IN (" + list + ")", rows});
  }

  // The cluster's utilisation needs a reservation's size for as long as the usage is kept.
  Result<size_t> PurgeReservations() {
    OldRows named = Ended("drover_reservation_spans", kRowKey, "AND name != ''");
    named.action = "UPDATE {} SET name = '' WHERE {}";
    return Remove(RecordKind::kReservation, named);
  }

  // A sum up to any later time reads a row only if no wider one has it. The widest stay, since
  // they carry what is held from before.
  Result<size_t> PurgeUsage() {
    const int64_t limit = UnixSeconds(limit_);
    RETURN_IF_ERROR(database_.Run(
        "UPDATE drover_clusters SET usage_from_s = ? WHERE id = ? AND usage_from_s < ?",
        {limit, cluster_, limit}));
    RETURN_IF_ERROR(SumUpRecentUsage({database_, cluster_}));
    std::vector<OldRows> selections = {Ended("drover_node_spans", kRowKey),
                                       Ended("drover_reservation_spans", kRowKey, "AND name = ''"),
                                       {"drover_usage_seconds",
                                        "cluster = ? AND start_s = ? AND series = ? AND part = ?",
                                        "drover_usage_seconds t WHERE cluster = ? AND start_s < ?",
                                        {cluster_, limit - limit % kSecondsInHour}}};
    for (size_t i = kUsageWidths.size() - 1; i > 0; --i) {
      selections.push_back({"drover_usage",
                            "width_s = ? AND series = ? AND start_s = ? AND tres = ?",
                            "drover_series s CROSS JOIN drover_usage t ON t.width_s = ? AND "
                            "t.series = s.id AND t.start_s < ? WHERE s.cluster = ?",
                            {kUsageWidths[i], limit - limit % kUsageWidths[i - 1], cluster_}});
    }
    for (const OldRows& selection : selections) {
      ASSIGN_OR_RETURN(const size_t removed, Remove(RecordKind::kUsage, selection));
      if (removed != 0) return removed;
    }
    return size_t{0};
  }

  Database& database_;
  const int64_t cluster_;
  const Time limit_;
  const Archiver& archive_;
};

}  // namespace

Time PurgeLimit(const Retention& retention, Time now) {
  const time_t seconds = UnixSeconds(now);
  tm local = {};
  localtime_r(&seconds, &local);
  const auto count = static_cast<int>(retention.count);
  if (retention.unit == Retention::Unit::kHour) {
    const int into_hour = local.tm_min * 60 + local.tm_sec;
    return Time(std::chrono::seconds(seconds - into_hour)) - std::chrono::hours(count);
  }
  if (retention.unit == Retention::Unit::kDay) {
    local.tm_mday -= count;
  } else {
    local.tm_mday = 1;
    local.tm_mon -= count;
  }
  local.tm_hour = local.tm_min = local.tm_sec = 0;
  local.tm_isdst = -1;
  return Time(std::chrono::seconds(mktime(&local)));
}

Result<std::vector<std::string>> ClustersWithHistory(Database& database) {
  std::vector<std::string> names;
  RETURN_IF_ERROR(database.InTransaction(Database::Access::kRead, [&] {
    return database.Run("SELECT name FROM drover_clusters ORDER BY name", {},
                        [&](const SqlRow& row) {
                          names.emplace_back(row.Bytes(0));
                          return true;
                        });
  }));
  return names;
}

Result<size_t> PurgeBatch(const History& history, RecordKind kind, Time limit,
                          const Archiver& archive) {
  size_t removed = 0;
  if (limit <= Time()) return removed;
  RETURN_IF_ERROR(history.With(Database::Access::kWrite, [&](ClusterTables tables) -> Status {
    ASSIGN_OR_RETURN(removed, Purger(tables, limit, archive).Purge(kind));
    return {};
  }));
  return removed;
}

}  // namespace drover
