#include "accounting/sql.h"

#include <algorithm>
#include <utility>

namespace drover {
namespace {

constexpr size_t kMaxRowsInStatement = 64;
// Far below any server's max_allowed_packet.
constexpr size_t kMaxBytesInStatement = size_t{512} << 10;

std::string Repeated(std::string_view item, size_t count) {
  std::string list(item);
  while (--count > 0) list.append(",").append(item);
  return list;
}

}  // namespace

int64_t SqlRow::Integer(int column) const {
  const SqlValue value = Value(column);
  if (const auto* integer = std::get_if<int64_t>(&value)) return *integer;
  // A DECIMAL comes as text. Sums wrap around, as they do in memory.
  const std::string_view text = Bytes(column);
  uint64_t number = 0;
  for (const char digit : text.substr(text.starts_with('-'))) {
    if (digit < '0' || digit > '9') break;
    number = number * 10 + static_cast<uint64_t>(digit - '0');
  }
  return static_cast<int64_t>(text.starts_with('-') ? 0 - number : number);
}

std::string_view SqlRow::Bytes(int column) const {
  const SqlValue value = Value(column);
  if (const auto* text = std::get_if<std::string_view>(&value)) return *text;
  const auto* blob = std::get_if<SqlBlob>(&value);
  return blob == nullptr ? std::string_view() : blob->bytes;
}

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

Status RowWriter::Add(const SqlValues& row) {
  for (const SqlValue& value : row) {
    Cell& cell = cells_.emplace_back(Cell{value});
    if (const auto* text = std::get_if<std::string_view>(&value)) cell.bytes = *text;
    if (const auto* blob = std::get_if<SqlBlob>(&value)) cell.bytes = blob->bytes;
    bytes_ += cell.bytes.size();
  }
  return ++rows_ < kMaxRowsInStatement && bytes_ < kMaxBytesInStatement ? Status() : Flush();
}

Status RowWriter::Flush() {
  const std::vector<Cell> cells = std::exchange(cells_, {});
  size_t left = std::exchange(rows_, 0);
  bytes_ = 0;
  if (left == 0) return {};
  const size_t columns = cells.size() / left;
  const std::string row = "(" + Repeated("?", columns) + ")";
  auto next = cells.begin();
  for (size_t rows = kMaxRowsInStatement; left > 0; left -= rows) {
    while (rows > left) rows /= 4;
    SqlValues values;
    values.reserve(rows * columns);
    for (; values.size() < rows * columns; ++next) {
      SqlValue& value = values.emplace_back(next->value);
      if (std::holds_alternative<std::string_view>(value)) value = std::string_view(next->bytes);
      if (std::holds_alternative<SqlBlob>(value)) value = SqlBlob{next->bytes};
    }
    RETURN_IF_ERROR(
        database_.Run(fmt::format("{} VALUES {} {}", head_, Repeated(row, rows), tail_), values));
  }
  return {};
}

}  // namespace drover
