// A connection to SQLite or to MariaDB, with errors as values. Statements are written in what the
// two have in common, and hold no values but as parameters.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <unordered_map>
#include <variant>
#include <vector>

#include "base/result.h"

namespace drover {

struct SqlBlob {
  std::string_view bytes;
};

// NULL, an integer, text or a blob. Text is compared byte by byte.
using SqlValue = std::variant<std::monostate, int64_t, std::string_view, SqlBlob>;
using SqlValues = std::vector<SqlValue>;

// One row of an answer, valid until the next.
class SqlRow {
 public:
  virtual ~SqlRow() = default;
  virtual int columns() const = 0;
  virtual std::string_view Name(int column) const = 0;
  virtual SqlValue Value(int column) const = 0;
  // NULL reads as zero or empty.
  virtual int64_t Integer(int column) const = 0;
  virtual std::string_view Bytes(int column) const = 0;
};

// For one thread at a time.
class Database {
 public:
  enum class Dialect : uint8_t { kSqlite, kMysql };
  enum class Access : uint8_t { kRead, kWrite };
  // Returns whether it wants more rows. It may run other statements.
  using RowHandler = std::function<Result<bool>(const SqlRow&)>;

  virtual ~Database() = default;
  virtual Dialect dialect() const = 0;

  // Commits if `body` succeeds, and otherwise rolls back. A lost connection is made again here.
  virtual Status InTransaction(Access access, const std::function<Status()>& body) = 0;
  // Binds `values` to the '?'s in order. MariaDB sends all rows at once, so give a LIMIT.
  virtual Status Run(const std::string& sql, const SqlValues& values = {},
                     const RowHandler& on_row = nullptr) = 0;
  // For a statement that changes the schema, which MariaDB can't roll back: it is no error if an
  // interrupted migration has had the effect already.
  virtual Status Alter(const std::string& sql) = 0;
  // The key that the last INSERT made up.
  virtual int64_t last_key() const = 0;
  // Whether a commit outlasts a power cut. MariaDB's own settings decide that for it.
  virtual Status SyncCommits(bool synced) = 0;

  // The first column of the first row, or 0.
  Result<int64_t> ReadInteger(const std::string& sql, const SqlValues& values = {});
  // Runs `before` IN (...) `after` for all of `keys`, some at a time. `values` are for `before`.
  Status RunForKeys(std::string_view before, const SqlValues& values,
                    const std::vector<int64_t>& keys, std::string_view after,
                    const RowHandler& on_row);
  // Follows a table's name.
  std::string UsingIndex(std::string_view index) const;
  // Follows an INSERT's rows: one whose `key` is there already sets only these columns, and leaves
  // alone the indexes that have none of them.
  std::string OrUpdating(std::string_view key, std::string_view columns) const;
};

inline constexpr size_t kMaxKeysInStatement = 256;

// Writes many rows with few statements, since each is a round trip to a server.
class RowWriter {
 public:
  // `head` ends before VALUES, and `tail` follows the rows.
  RowWriter(Database& database, std::string head, std::string tail = "");

  // Copies what `row` points to.
  Status Add(std::span<const SqlValue> row);
  Status Add(std::initializer_list<SqlValue> row) { return Add(std::span(row)); }
  Status Flush();

 private:
  const std::string& StatementFor(size_t rows, size_t columns);

  Database& database_;
  const std::string head_;
  const std::string tail_;
  const size_t most_rows_;
  SqlValues cells_;    // Of text and blobs only the size counts...
  std::string bytes_;  // ...and their bytes are here, in order.
  size_t rows_ = 0;
  std::string statement_;
  size_t rows_in_statement_ = 0;
};

// A connection's prepared statements. One that is in use is not in here, so uses may nest.
template <class Statement>
class StatementCache {
 public:
  // Null if there is none.
  Statement Take(const std::string& sql) {
    const auto found = idle_.find(sql);
    return found == idle_.end() ? nullptr : std::move(found->second);
  }
  void Keep(const std::string& sql, Statement statement) {
    if (idle_.size() >= kMaxStatements) idle_.clear();
    idle_[sql] = std::move(statement);
  }
  void Clear() { idle_.clear(); }

 private:
  static constexpr size_t kMaxStatements = 128;
  std::unordered_map<std::string, Statement> idle_;
};

// A new file is for its owner alone. Commits are synced until SyncCommits() says otherwise.
Result<std::shared_ptr<Database>> OpenSqlite(const std::string& path);

}  // namespace drover
