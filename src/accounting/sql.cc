#include "accounting/sql.h"

#include <algorithm>
#include <utility>

#include "base/text.h"

namespace drover {
namespace {

constexpr size_t kMaxRowsInStatement = 64;
// SQLite has no round trips to save, and takes 100 bytes for each value of a prepared statement.
constexpr size_t kMaxRowsInSqliteStatement = 16;
// Far below any server's max_allowed_packet.
constexpr size_t kMaxBytesInStatement = size_t{512} << 10;

std::string Repeated(std::string_view item, size_t count) {
  std::string list(item);
  while (--count > 0) list.append(",").append(item);
  return list;
}

std::string_view* BytesIn(SqlValue& value) {
  auto* const blob = std::get_if<SqlBlob>(&value);
  return blob != nullptr ? &blob->bytes : std::get_if<std::string_view>(&value);
}

}  // namespace

Result<int64_t> Database::ReadInteger(const std::string& sql, const SqlValues& values) {
  int64_t value = 0;
  RETURN_IF_ERROR(Run(sql, values, [&](const SqlRow& row) {
    value = row.Integer(0);
    return false;
  }));
  return value;
}

Status Database::RunForKeys(std::string_view before, const SqlValues& values,
                            const std::vector<int64_t>& keys, std::string_view after,
                            const RowHandler& on_row) {
  for (size_t first = 0; first < keys.size(); first += kMaxKeysInStatement) {
    const size_t count = std::min(kMaxKeysInStatement, keys.size() - first);
    // The last key is repeated, so that a few prepared statements serve all lengths.
    size_t length = 1;
    while (length < count) length *= 4;
    SqlValues all = values;
    for (size_t i = 0; i < length; ++i) all.emplace_back(keys[first + std::min(i, count - 1)]);
    RETURN_IF_ERROR(
        Run(fmt::format("{} IN ({}) {}", before, Repeated("?", length), after), all, on_row));
  }
  return {};
}

std::string Database::UsingIndex(std::string_view index) const {
  return dialect() == Dialect::kSqlite ? fmt::format("INDEXED BY {}", index)
                                       : fmt::format("FORCE INDEX ({})", index);
}

std::string Database::OrUpdating(std::string_view key, std::string_view columns) const {
  const bool is_sqlite = dialect() == Dialect::kSqlite;
  std::vector<std::string> settings = SplitList(columns);
  for (std::string& column : settings) {
    column = is_sqlite ? fmt::format("{0} = excluded.{0}", column)
                       : fmt::format("{0} = VALUES({0})", column);
  }
  return (is_sqlite ? fmt::format("ON CONFLICT ({}) DO UPDATE SET ", key)
                    : "ON DUPLICATE KEY UPDATE ") +
         Join(settings, ", ");
}

RowWriter::RowWriter(Database& database, std::string head, std::string tail)
    : database_(database),
      head_(std::move(head)),
      tail_(std::move(tail)),
      most_rows_(database.dialect() == Database::Dialect::kSqlite ? kMaxRowsInSqliteStatement
                                                                  : kMaxRowsInStatement) {}

Status RowWriter::Add(std::span<const SqlValue> row) {
  for (const SqlValue& value : row) {
    if (const std::string_view* bytes = BytesIn(cells_.emplace_back(value))) bytes_ += *bytes;
  }
  return ++rows_ < most_rows_ && bytes_.size() < kMaxBytesInStatement ? Status() : Flush();
}

Status RowWriter::Flush() {
  if (rows_ == 0) return {};
  const char* next_byte = bytes_.data();
  for (SqlValue& cell : cells_) {
    std::string_view* const bytes = BytesIn(cell);
    if (bytes == nullptr) continue;
    *bytes = {next_byte, bytes->size()};
    next_byte += bytes->size();
  }
  const size_t columns = cells_.size() / rows_;
  Status status;
  // A few lengths of statement serve all numbers of rows.
  for (size_t rows = most_rows_; rows_ > 0 && status.ok(); rows_ -= rows) {
    while (rows > rows_) rows /= 4;
    const std::string& sql = StatementFor(rows, columns);
    const auto first = cells_.end() - static_cast<ptrdiff_t>(rows_ * columns);
    status = rows * columns == cells_.size()
                 ? database_.Run(sql, cells_)
                 : database_.Run(sql, {first, first + static_cast<ptrdiff_t>(rows * columns)});
  }
  rows_ = 0;
  cells_.clear();
  bytes_.clear();
  return status;
}

const std::string& RowWriter::StatementFor(size_t rows, size_t columns) {
  if (std::exchange(rows_in_statement_, rows) != rows) {
    const std::string row = fmt::format("({})", Repeated("?", columns));
    statement_ = fmt::format("{} VALUES {} {}", head_, Repeated(row, rows), tail_);
  }
  return statement_;
}

}  // namespace drover
