#include "accounting/directory_tables.h"

#include <algorithm>
#include <utility>

#include "base/codec.h"

namespace drover {
namespace {

template <class Row>
Status ReadTable(Database& database, int64_t kind, std::vector<Shared<Row>>& table) {
  const auto read = [&](const SqlRow& found) -> Result<bool> {
    Row row;
    if (!DecodeMessage(found.Bytes(0), row).ok()) return Fail("the directory has a damaged row");
    table.push_back(Share(std::move(row)));
    return true;
  };
  RETURN_IF_ERROR(
      database.Run("SELECT image FROM drover_directory_rows WHERE kind = ?", {kind}, read));
  std::ranges::sort(table, [](const auto& a, const auto& b) { return KeyOf(*a) < KeyOf(*b); });
  return {};
}

}  // namespace

Result<Directory> LockDirectoryHead(Database& database) {
  Directory head;
  const bool locks_rows = database.dialect() == Database::Dialect::kMysql;
  const Status status = database.Run(
      fmt::format("SELECT image FROM drover_directory_head {}", locks_rows ? "FOR UPDATE" : ""), {},
      [&](const SqlRow& row) -> Result<bool> {
        RETURN_IF_ERROR(DecodeMessage(row.Bytes(0), head));
        return false;
      });
  RETURN_IF_ERROR(status);
  return head;
}

Status ReadDirectoryRows(Database& database, Directory& directory) {
  Status status;
  int64_t kind = 0;
  ForEachTable(
      [&](auto& table) {
        if (status.ok()) status = ReadTable(database, ++kind, table);
      },
      directory);
  return status;
}

Status WriteChange(Database& database, const DirectoryChange& change) {
  RowWriter writer(database, "REPLACE INTO drover_directory_rows (kind, name, image)");
  Directory head = change.put;
  Status status;
  int64_t kind = 0;
  ForEachTable(
      [&](auto& fresh, const auto& gone) {
        ++kind;
        for (const auto& row : gone) {
          if (!status.ok()) return;
          status = database.Run("DELETE FROM drover_directory_rows WHERE kind = ? AND name = ?",
                                {kind, fmt::format("{}", KeyOf(*row))});
        }
        for (const auto& row : std::exchange(fresh, {})) {
          if (!status.ok()) return;
          status = writer.Add({kind, fmt::format("{}", KeyOf(*row)), SqlBlob{EncodeMessage(*row)}});
        }
      },
      head, change.removed);
  RETURN_IF_ERROR(status);
  RETURN_IF_ERROR(writer.Flush());
  return database.Run("REPLACE INTO drover_directory_head VALUES (1, ?)",
                      {SqlBlob{EncodeMessage(head)}});
}

}  // namespace drover
