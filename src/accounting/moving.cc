#include "accounting/moving.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/text.h"

namespace drover {
namespace {

using PlainRow = HistoryChanges::PlainRow;

constexpr size_t kMaxPartBytes = size_t{512} << 10;
constexpr size_t kBytesOfPlainRow = 256;

struct PlainTable {
  std::string_view name;
  std::string_view numbers;  // Of a cluster's table, start_ms and end_ms come first.
  std::string_view texts;
  std::string_view blob;  // The last of PlainRow::texts.
  bool of_cluster = true;
};

// By PlainRow::Table. Lists only grow at the end.
constexpr auto kPlainTables = std::to_array<PlainTable>({
    {"drover_node_spans", "start_ms, end_ms, state, busy_jobs, busy_until_ms", "node", "size"},
    {"drover_events", "start_ms, end_ms, state, reason_uid", "node, reason, cluster_nodes", "size"},
    {"drover_reservation_spans", "start_ms, end_ms, id, flags", "name, nodes", "size"},
    {"drover_transactions", "time_ms",
     "action, actor, conditions, settings, clusters, accounts, users, request_id", "report", false},
});

// Gathers records into parts.
class Packer {
 public:
  explicit Packer(const TakeChanges& take) : take_(take) {}

  HistoryChanges& part() { return part_; }
  Result<bool> Added(size_t bytes) {
    bytes_ += bytes;
    if (bytes_ >= kMaxPartBytes) RETURN_IF_ERROR(Flush());
    return true;
  }
  Status Flush() {
    bytes_ = 0;
    return part_.size() == 0 ? Status() : take_(std::exchange(part_, {}));
  }

 private:
  const TakeChanges& take_;
  HistoryChanges part_;
  size_t bytes_ = 0;
};

Status ExportTable(Database& database, PlainRow::Table which, Time now, Packer& packer,
                   std::string_view condition = {}) {
  const PlainTable& table = kPlainTables.at(static_cast<size_t>(which));
  const auto numbers = static_cast<int>(SplitList(table.numbers).size());
  const std::string sql =
      fmt::format("SELECT {}, {}, {} FROM {} {} ORDER BY {}", table.numbers, table.texts,
                  table.blob, table.name, condition, table.of_cluster ? "row_id" : "id");
  return database.Run(sql, {}, [&](const SqlRow& found) {
    PlainRow& row = packer.part().plain_rows.emplace_back(PlainRow{which});
    size_t bytes = kBytesOfPlainRow;
    for (int i = 0; i < numbers; ++i) row.numbers.push_back(found.Integer(i));
    for (int i = numbers; i < found.columns(); ++i)
      bytes += row.texts.emplace_back(found.Bytes(i)).size();
    if (table.of_cluster && row.numbers[1] == kNotEnded)
      row.numbers[1] = std::max(row.numbers[0], ToColumn(now));
    return packer.Added(bytes);
  });
}

Status ExportJobs(Database& database, Packer& packer) {
  const auto read = [&](const SqlRow& found) -> Result<bool> {
    Job job;
    RETURN_IF_ERROR(DecodeImage(found.Bytes(2), job));
    size_t bytes = found.Bytes(2).size();
    const Status status = database.Run("SELECT image FROM drover_steps WHERE job_row = ?",
                                       {found.Integer(0)}, [&](const SqlRow& row) -> Result<bool> {
                                         Step step;
                                         RETURN_IF_ERROR(DecodeImage(row.Bytes(0), step));
                                         bytes += row.Bytes(0).size();
                                         job.steps.push_back(Share(std::move(step)));
                                         return true;
                                       });
    RETURN_IF_ERROR(status);
    packer.part().whole_jobs.push_back(
        {Share(std::move(job)), static_cast<Reason>(found.Integer(1))});
    return packer.Added(bytes);
  };
  return database.Run("SELECT row_id, blocked_by, image FROM drover_jobs ORDER BY row_id", {},
                      read);
}

}  // namespace

Status ExportHistory(const History& history, Time now, const TakeChanges& take) {
  return history.With(Database::Access::kRead, [&](ClusterTables tables) -> Status {
    Packer packer(take);
    RETURN_IF_ERROR(ExportJobs(tables.database, packer));
    using enum PlainRow::Table;
    for (const PlainRow::Table table : {kNodeSpans, kEvents, kReservationSpans})
      RETURN_IF_ERROR(ExportTable(tables.database, table, now, packer));
    return packer.Flush();
  });
}

Status ExportTransactions(Database& directory, const TakeChanges& take) {
  return directory.InTransaction(Database::Access::kRead, [&]() -> Status {
    Packer packer(take);
    RETURN_IF_ERROR(ExportTable(directory, PlainRow::Table::kTransactions, {}, packer));
    return packer.Flush();
  });
}

Result<HistoryChanges> ExportProvisional(Database& directory) {
  HistoryChanges found;
  const TakeChanges take = [&](const HistoryChanges& part) {
    Append(part, found);
    return Status();
  };
  Packer packer(take);
  RETURN_IF_ERROR(
      ExportTable(directory, PlainRow::Table::kTransactions, {}, packer, "WHERE time_ms < 0"));
  RETURN_IF_ERROR(packer.Flush());
  for (PlainRow& row : found.plain_rows) row.numbers.front() = -row.numbers.front();
  return found;
}

Status ConfirmProvisional(Database& directory, const HistoryChanges& exported) {
  return directory.InTransaction(Database::Access::kWrite, [&]() -> Status {
    for (const PlainRow& row : exported.plain_rows) {
      const std::string& request_id = row.texts[row.texts.size() - 2];
      RETURN_IF_ERROR(directory.Run(
          "UPDATE drover_transactions SET time_ms = -time_ms WHERE time_ms < 0 AND request_id = ?",
          {request_id}));
    }
    return {};
  });
}

Status DropProvisional(Database& directory) {
  return directory.InTransaction(Database::Access::kWrite, [&] {
    return directory.Run("DELETE FROM drover_transactions WHERE time_ms < 0", {});
  });
}

Status WritePlainRows(ClusterTables tables, const std::vector<PlainRow>& rows) {
  for (auto row = rows.begin(); row != rows.end();) {
    const PlainRow::Table which = row->table;
    if (static_cast<size_t>(which) >= kPlainTables.size())
      return Fail("the controller is of a later release than slurmdbd");
    const PlainTable& table = kPlainTables[static_cast<size_t>(which)];
    const size_t numbers = SplitList(table.numbers).size();
    const size_t texts = SplitList(table.texts).size();
    RowWriter writer(tables.database,
                     fmt::format("REPLACE INTO {} ({}, {}, {}{})", table.name, table.numbers,
                                 table.texts, table.blob, table.of_cluster ? ", cluster" : ""));
    for (; row != rows.end() && row->table == which; ++row) {
      if (row->numbers.size() != numbers || row->texts.size() != texts + 1)
        return Fail("a row for {} has the wrong number of columns", table.name);
      SqlValues values(row->numbers.begin(), row->numbers.end());
      values.insert(values.end(), row->texts.begin(), row->texts.end() - 1);
      values.emplace_back(SqlBlob{row->texts.back()});
      if (table.of_cluster) values.emplace_back(tables.cluster);
      RETURN_IF_ERROR(writer.Add(values));
    }
    RETURN_IF_ERROR(writer.Flush());
  }
  return {};
}

}  // namespace drover
