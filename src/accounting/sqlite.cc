#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include "accounting/sql.h"
#include "base/files.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr int kBusyTimeoutMilliseconds = 10'000;
// The cache's size is in KiB. It is small, since the system has the file's pages too, and the
// controller's memory counts. A page that many commits change is copied once at a checkpoint.
constexpr const char* kConnectionSettings =
    "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA temp_store = MEMORY; "
    "PRAGMA cache_size = -512; PRAGMA wal_autocheckpoint = 8000; PRAGMA secure_delete = FAST; "
    "PRAGMA journal_size_limit = 67108864";

Error LastError(sqlite3* connection) {
  const char* const path = sqlite3_db_filename(connection, "main");
  const int code = sqlite3_errcode(connection);
  const bool damaged = code == SQLITE_NOTADB || code == SQLITE_CORRUPT;
  return Fail("database {}: {}{}", Printable(path == nullptr ? "" : path),
              sqlite3_errmsg(connection),
              damaged ? "; restore it, or move it and its -wal file aside to begin a new one" : "");
}

int Bind(sqlite3_stmt* statement, int number, const SqlValue& value) {
  // SQLite would take a null pointer for NULL.
  const auto data = [](std::string_view bytes) { return bytes.empty() ? "" : bytes.data(); };
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    return sqlite3_bind_int64(statement, number, *integer);
  }
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    return sqlite3_bind_text64(statement, number, data(*text), text->size(), SQLITE_STATIC,
                               SQLITE_UTF8);
  }
  if (const auto* blob = std::get_if<SqlBlob>(&value)) {
    return sqlite3_bind_blob64(statement, number, data(blob->bytes), blob->bytes.size(),
                               SQLITE_STATIC);
  }
  return sqlite3_bind_null(statement, number);
}

class SqliteRow final : public SqlRow {
 public:
  explicit SqliteRow(sqlite3_stmt* statement) : statement_(statement) {}

  int columns() const override { return sqlite3_column_count(statement_); }
  std::string_view Name(int column) const override {
    return sqlite3_column_name(statement_, column);
  }

  SqlValue Value(int column) const override {
    const int type = sqlite3_column_type(statement_, column);
    if (type == SQLITE_NULL) return {};
    if (type == SQLITE_TEXT) return Bytes(column);
    return type == SQLITE_BLOB ? SqlValue(SqlBlob{Bytes(column)}) : SqlValue(Integer(column));
  }

  int64_t Integer(int column) const override { return sqlite3_column_int64(statement_, column); }

  std::string_view Bytes(int column) const override {
    sqlite3_value* const value = sqlite3_column_value(statement_, column);
    const auto* const data = static_cast<const char*>(sqlite3_value_blob(value));
    return {data == nullptr ? "" : data, static_cast<size_t>(sqlite3_value_bytes(value))};
  }

 private:
  sqlite3_stmt* statement_;
};

Status BindAndStep(sqlite3_stmt* statement, const SqlValues& values,
                   const Database::RowHandler& on_row) {
  int number = 0;
  for (const SqlValue& value : values) {
    if (Bind(statement, ++number, value) != SQLITE_OK) {
      return LastError(sqlite3_db_handle(statement));
    }
  }
  while (true) {
    const int outcome = sqlite3_step(statement);
    if (outcome == SQLITE_DONE) return {};
    if (outcome != SQLITE_ROW) return LastError(sqlite3_db_handle(statement));
    ASSIGN_OR_RETURN(const bool more, on_row(SqliteRow(statement)));
    if (!more) return {};
  }
}

class Sqlite final : public Database {
 public:
  explicit Sqlite(sqlite3* connection) : connection_(connection) {}

  Dialect dialect() const override { return Dialect::kSqlite; }

  Status InTransaction(Access access, const std::function<Status()>& body) override {
    RETURN_IF_ERROR(Run(access == Access::kWrite ? "BEGIN IMMEDIATE" : "BEGIN", {}, nullptr));
    Status status = body();
    if (status.ok()) status = Run("COMMIT", {}, nullptr);
    // After some errors SQLite has rolled back already.
    if (sqlite3_get_autocommit(connection_.get()) == 0) RETURN_IF_ERROR(Alter("ROLLBACK"));
    return status;
  }

  Status Run(const std::string& sql, const SqlValues& values, const RowHandler& on_row) override {
    Statement statement = statements_.Take(sql);
    if (!statement) {
      sqlite3_stmt* prepared = nullptr;
      if (sqlite3_prepare_v2(connection_.get(), sql.c_str(), -1, &prepared, nullptr) != SQLITE_OK)
        return LastError(connection_.get());
      statement.reset(prepared);
    }
    Status status = BindAndStep(statement.get(), values, on_row);
    sqlite3_reset(statement.get());
    sqlite3_clear_bindings(statement.get());
    statements_.Keep(sql, std::move(statement));
    return status;
  }

  Status Alter(const std::string& sql) override {
    if (sqlite3_exec(connection_.get(), sql.c_str(), nullptr, nullptr, nullptr) == SQLITE_OK)
      return {};
    return LastError(connection_.get());
  }

  int64_t last_key() const override { return sqlite3_last_insert_rowid(connection_.get()); }

  Status SyncCommits(bool synced) override {
    return Alter(synced ? "PRAGMA synchronous = FULL" : "PRAGMA synchronous = NORMAL");
  }

 private:
  struct Close {
    void operator()(sqlite3* connection) const { sqlite3_close_v2(connection); }
    void operator()(sqlite3_stmt* statement) const { sqlite3_finalize(statement); }
  };
  using Statement = std::unique_ptr<sqlite3_stmt, Close>;

  std::unique_ptr<sqlite3, Close> connection_;
  StatementCache<Statement> statements_;
};

}  // namespace

Result<std::shared_ptr<Database>> OpenSqlite(const std::string& path) {
  // To count its memory, SQLite would take one lock for all threads at each allocation.
  [[maybe_unused]] static const int configured = sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
  // An existing file is not opened here: closing it would drop other connections' locks on it.
  if (access(path.c_str(), F_OK) != 0) RETURN_IF_ERROR(OpenFile(path, O_WRONLY | O_CREAT, 0600));
  sqlite3* connection = nullptr;
  const int outcome = sqlite3_open_v2(path.c_str(), &connection,
                                      SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr);
  std::shared_ptr<Database> database = std::make_shared<Sqlite>(connection);
  if (outcome != SQLITE_OK) {
    return Fail("database {}: {}", Printable(path), sqlite3_errstr(outcome));
  }
  sqlite3_busy_timeout(connection, kBusyTimeoutMilliseconds);
  RETURN_IF_ERROR(database->Alter(kConnectionSettings));
  return database;
}

}  // namespace drover
