#include "accounting/mysql.h"

#include <mariadb/errmsg.h>
#include <mariadb/mysql.h>
#include <mariadb/mysqld_error.h>

#include <algorithm>
#include <utility>

#include "base/shared_library.h"
#include "base/text.h"

namespace drover {
namespace {

constexpr const char* kLibrary = "libmariadb.so.3";
constexpr unsigned kConnectTimeoutSeconds = 10;
constexpr unsigned kAnswerTimeoutSeconds = 1200;  // Above the 900 s for locks that guides advise.
constexpr size_t kFirstBufferBytes = 1024;

// clang-format off
#define CONNECTOR_FUNCTIONS(X) \
  X(mysql_server_init) X(mysql_init) X(mysql_options) X(mysql_real_connect) X(mysql_close) \
  X(mysql_errno) X(mysql_error) X(mysql_real_query) X(mysql_select_db) X(mysql_get_ssl_cipher) \
  X(mysql_stmt_init) X(mysql_stmt_prepare) X(mysql_stmt_param_count) X(mysql_stmt_bind_param) \
  X(mysql_stmt_execute) X(mysql_stmt_store_result) X(mysql_stmt_result_metadata) \
  X(mysql_stmt_field_count) X(mysql_fetch_fields) X(mysql_free_result) \
  X(mysql_stmt_bind_result) X(mysql_stmt_fetch) X(mysql_stmt_fetch_column) \
  X(mysql_stmt_free_result) X(mysql_stmt_close) X(mysql_stmt_errno) X(mysql_stmt_error) \
  X(mysql_stmt_insert_id)
// clang-format on

struct Connector {
  LIBRARY_TABLE(CONNECTOR_FUNCTIONS)
};

Result<Connector> Load() {
  ASSIGN_OR_RETURN(const Connector connector, LoadTable<Connector>(kLibrary, "libmariadb3"));
  if (connector.mysql_server_init(0, nullptr, nullptr) != 0)
    return Fail("cannot start {}", kLibrary);
  return connector;
}

const Result<Connector>& Loaded() {
  static const Result<Connector> loaded = Load();
  return loaded;
}

// Requires that it has been loaded.
const Connector& Api() { return *Loaded(); }

struct Close {
  void operator()(MYSQL* connection) const { Api().mysql_close(connection); }
  void operator()(MYSQL_STMT* statement) const { Api().mysql_stmt_close(statement); }
  void operator()(MYSQL_RES* metadata) const { Api().mysql_free_result(metadata); }
};
using Connection = std::unique_ptr<MYSQL, Close>;
using Statement = std::unique_ptr<MYSQL_STMT, Close>;

const char* OrNull(const std::string& text) { return text.empty() ? nullptr : text.c_str(); }

Result<Connection> ConnectTo(const StorageConfig& config, const std::string& host) {
  Connection connection(Api().mysql_init(nullptr));
  if (!connection) return Fail("no memory for a connection to the database");
  const auto set = [&](mysql_option option, const void* value) {
    if (value != nullptr) Api().mysql_options(connection.get(), option, value);
    return value != nullptr;
  };
  const unsigned off = 0;
  set(MYSQL_SET_CHARSET_NAME, "binary");
  set(MYSQL_OPT_CONNECT_TIMEOUT, &kConnectTimeoutSeconds);
  set(MYSQL_OPT_READ_TIMEOUT, &kAnswerTimeoutSeconds);
  set(MYSQL_OPT_WRITE_TIMEOUT, &kAnswerTimeoutSeconds);
  set(MYSQL_OPT_LOCAL_INFILE, &off);
  bool wants_tls = false;
  for (const auto& [option, value] : {std::pair{MYSQL_OPT_SSL_CERT, &config.tls_certificate},
                                      {MYSQL_OPT_SSL_KEY, &config.tls_key},
                                      {MYSQL_OPT_SSL_CA, &config.tls_authority},
                                      {MYSQL_OPT_SSL_CAPATH, &config.tls_authority_folder},
                                      {MYSQL_OPT_SSL_CIPHER, &config.tls_ciphers}})
    wants_tls = set(option, OrNull(*value)) || wants_tls;
  if (Api().mysql_real_connect(connection.get(), host.c_str(), OrNull(config.user),
                               OrNull(config.password), nullptr, config.port, OrNull(config.socket),
                               0) == nullptr) {
    const unsigned code = Api().mysql_errno(connection.get());
    const bool absent = code == CR_CONNECTION_ERROR || code == CR_CONN_HOST_ERROR ||
                        code == CR_SERVER_LOST || code == CR_UNKNOWN_HOST ||
                        code == ER_SERVER_SHUTDOWN;
    return Fail(absent ? ErrorCode::kTimedOut : ErrorCode::kFailed,
                "cannot connect to the database on {}: {}{}", host,
                Printable(Api().mysql_error(connection.get())),
                code == ER_ACCESS_DENIED_ERROR ? "; check StorageUser and StoragePass" : "");
  }
  if (wants_tls && Api().mysql_get_ssl_cipher(connection.get()) == nullptr)
    return Fail("the database on {} offers no TLS, which StorageParameters asks for", host);
  return connection;
}

Result<Connection> Connect(const StorageConfig& config) {
  RETURN_IF_ERROR(Loaded());
  Result<Connection> primary = ConnectTo(config, config.host);
  if (primary.ok() || config.backup_host.empty()) return primary;
  Result<Connection> backup = ConnectTo(config, config.backup_host);
  return backup.ok() ? std::move(backup) : std::move(primary);
}

MYSQL_BIND BindingOf(const SqlValue& value) {
  MYSQL_BIND binding = {};
  binding.buffer_type = MYSQL_TYPE_NULL;
  if (const auto* integer = std::get_if<int64_t>(&value)) {
    binding.buffer_type = MYSQL_TYPE_LONGLONG;
    binding.buffer = const_cast<int64_t*>(integer);
  } else if (!std::holds_alternative<std::monostate>(value)) {
    const auto* text = std::get_if<std::string_view>(&value);
    const std::string_view bytes = text != nullptr ? *text : std::get<SqlBlob>(value).bytes;
    binding.buffer_type = MYSQL_TYPE_BLOB;
    binding.buffer = const_cast<char*>(bytes.empty() ? "" : bytes.data());
    binding.buffer_length = bytes.size();
  }
  return binding;
}

// The rows of a statement that has been executed and stored.
class MysqlRow final : public SqlRow {
 public:
  MysqlRow(MYSQL_STMT* statement, const MYSQL_FIELD* fields)
      : statement_(statement),
        fields_(fields),
        cells_(Api().mysql_stmt_field_count(statement)),
        bindings_(cells_.size()) {
    for (size_t i = 0; i < cells_.size(); ++i) {
      bindings_[i].length = &cells_[i].length;
      bindings_[i].is_null = &cells_[i].is_null;
      const enum_field_types type = fields[i].type;
      if (type == MYSQL_TYPE_LONGLONG || type == MYSQL_TYPE_LONG || type == MYSQL_TYPE_TINY) {
        bindings_[i].buffer_type = MYSQL_TYPE_LONGLONG;
        bindings_[i].buffer = &cells_[i].integer;
      } else {
        Grow(i, kFirstBufferBytes);
      }
    }
  }

  // Returns false after the last.
  Result<bool> Fetch() {
    if (!std::exchange(bound_, true) &&
        Api().mysql_stmt_bind_result(statement_, bindings_.data()) != 0)
      return Unreadable();
    const int outcome = Api().mysql_stmt_fetch(statement_);
    if (outcome == MYSQL_NO_DATA) return false;
    if (outcome != 0 && outcome != MYSQL_DATA_TRUNCATED) return Unreadable();
    for (size_t i = 0; i < cells_.size(); ++i) {
      const Cell& cell = cells_[i];
      if (IsInteger(i) || cell.is_null != 0 || cell.length <= cell.bytes.size()) continue;
      Grow(i, cell.length);
      if (Api().mysql_stmt_fetch_column(statement_, &bindings_[i], static_cast<unsigned>(i), 0) !=
          0)
        return Unreadable();
    }
    return true;
  }

  int columns() const override { return static_cast<int>(cells_.size()); }
  std::string_view Name(int column) const override { return fields_[column].name; }

  SqlValue Value(int column) const override {
    const Cell& cell = cells_[static_cast<size_t>(column)];
    if (cell.is_null != 0) return {};
    if (IsInteger(static_cast<size_t>(column))) return cell.integer;
    const std::string_view bytes(cell.bytes.data(), cell.length);
    return fields_[column].type == MYSQL_TYPE_NEWDECIMAL ? SqlValue(bytes) : SqlBlob{bytes};
  }

  int64_t Integer(int column) const override {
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

  std::string_view Bytes(int column) const override {
    const Cell& cell = cells_[static_cast<size_t>(column)];
    if (cell.is_null != 0 || IsInteger(static_cast<size_t>(column))) return {};
    return {cell.bytes.data(), cell.length};
  }

 private:
  struct Cell {
    int64_t integer = 0;
    std::string bytes;
    unsigned long length = 0;
    my_bool is_null = 0;
  };

  bool IsInteger(size_t i) const { return bindings_[i].buffer_type == MYSQL_TYPE_LONGLONG; }
  Error Unreadable() const {
    return Fail("cannot read a row of the database: {}", Api().mysql_stmt_error(statement_));
  }

  void Grow(size_t i, size_t size) {
    cells_[i].bytes.resize(size);
    bindings_[i].buffer_type = MYSQL_TYPE_BLOB;
    bindings_[i].buffer = cells_[i].bytes.data();
    bindings_[i].buffer_length = size;
    bound_ = false;
  }

  MYSQL_STMT* statement_;
  const MYSQL_FIELD* fields_;
  std::vector<Cell> cells_;
  std::vector<MYSQL_BIND> bindings_;
  bool bound_ = false;
};

class Mysql final : public Database {
 public:
  Mysql(StorageConfig config, std::function<Status(Database&)> prepare)
      : config_(std::move(config)), prepare_(std::move(prepare)) {}

  Dialect dialect() const override { return Dialect::kMysql; }

  Status InTransaction(Access /*access*/, const std::function<Status()>& body) override {
    // The server ends idle connections, so one that fails here gets a second chance.
    if (!connection_ || !Execute("START TRANSACTION").ok()) {
      RETURN_IF_ERROR(Reconnect());
      RETURN_IF_ERROR(Execute("START TRANSACTION"));
    }
    Status status = body();
    if (status.ok()) status = Execute("COMMIT");
    // The next connection checks the schema again, in case the database was replaced.
    if (!status.ok() && (std::exchange(failed_, false) || !Execute("ROLLBACK").ok())) Disconnect();
    return status;
  }

  Status Run(const std::string& sql, const SqlValues& values, const RowHandler& on_row) override {
    CHECK(connection_ != nullptr);
    Statement statement = statements_.Take(sql);
    if (!statement) {
      statement.reset(Api().mysql_stmt_init(connection_.get()));
      if (!statement) return LastError();
      if (Api().mysql_stmt_prepare(statement.get(), sql.data(), sql.size()) != 0)
        return LastError(statement.get());
    }
    CHECK(Api().mysql_stmt_param_count(statement.get()) == values.size());
    std::vector<MYSQL_BIND> bindings;
    bindings.reserve(values.size());
    for (const SqlValue& value : values) bindings.push_back(BindingOf(value));
    if ((!values.empty() && Api().mysql_stmt_bind_param(statement.get(), bindings.data()) != 0) ||
        Api().mysql_stmt_execute(statement.get()) != 0)
      return LastError(statement.get());
    last_key_ = static_cast<int64_t>(Api().mysql_stmt_insert_id(statement.get()));
    if (Api().mysql_stmt_field_count(statement.get()) != 0) {
      RETURN_IF_ERROR(ReadRows(statement.get(), on_row));
      Api().mysql_stmt_free_result(statement.get());
    }
    statements_.Keep(sql, std::move(statement));
    return {};
  }

  Status Alter(const std::string& sql) override {
    if (Api().mysql_real_query(connection_.get(), sql.data(), sql.size()) == 0) return {};
    const unsigned code = Api().mysql_errno(connection_.get());
    if (code == ER_TABLE_EXISTS_ERROR || code == ER_DUP_KEYNAME || code == ER_DUP_FIELDNAME)
      return {};
    return LastError();
  }

  int64_t last_key() const override { return last_key_; }
  Status SyncCommits(bool /*synced*/) override { return {}; }

 private:
  Error Failure(const char* message) {
    failed_ = true;
    return Fail("database {}: {}", config_.database, Printable(message));
  }
  Error LastError() { return Failure(Api().mysql_error(connection_.get())); }
  Error LastError(MYSQL_STMT* statement) { return Failure(Api().mysql_stmt_error(statement)); }

  Status Execute(std::string_view sql) {
    if (Api().mysql_real_query(connection_.get(), sql.data(), sql.size()) == 0) return {};
    return LastError();
  }

  Status ReadRows(MYSQL_STMT* statement, const RowHandler& on_row) {
    if (Api().mysql_stmt_store_result(statement) != 0) return LastError(statement);
    const std::unique_ptr<MYSQL_RES, Close> metadata(Api().mysql_stmt_result_metadata(statement));
    if (!metadata) return LastError(statement);
    MysqlRow row(statement, Api().mysql_fetch_fields(metadata.get()));
    for (bool more = true; more;) {
      ASSIGN_OR_RETURN(more, row.Fetch());
      if (!more) break;
      ASSIGN_OR_RETURN(more, on_row(row));
    }
    return {};
  }

  void Disconnect() {
    statements_.Clear();
    connection_.reset();
    failed_ = false;
  }

  Status Reconnect() {
    Disconnect();
    ASSIGN_OR_RETURN(connection_, Connect(config_));
    Status status = SetUpSession();
    if (!status.ok()) Disconnect();
    return status;
  }

  Status UseDatabase() {
    const char* const name = config_.database.c_str();
    if (Api().mysql_select_db(connection_.get(), name) == 0) return {};
    if (Api().mysql_errno(connection_.get()) != ER_BAD_DB_ERROR) return LastError();
    // A name can't be a parameter.
    if (config_.database.find('`') != std::string::npos) return LastError();
    RETURN_IF_ERROR(Execute(fmt::format("CREATE DATABASE IF NOT EXISTS `{}`", name)));
    return Api().mysql_select_db(connection_.get(), name) == 0 ? Status() : LastError();
  }

  Status SetUpSession() {
    RETURN_IF_ERROR(UseDatabase());
    RETURN_IF_ERROR(Execute(
        "SET SESSION sql_mode = 'STRICT_ALL_TABLES,NO_ENGINE_SUBSTITUTION', autocommit = 1"));
    RETURN_IF_ERROR(Execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ"));
    if (!prepare_) return {};
    ASSIGN_OR_RETURN(const int64_t locked, ReadInteger("SELECT GET_LOCK('drover_schema', 600)"));
    if (locked != 1) return Fail("another process is changing the database's tables");
    RETURN_IF_ERROR(prepare_(*this));
    RETURN_IF_ERROR(ReadInteger("SELECT RELEASE_LOCK('drover_schema')"));
    return {};
  }

  const StorageConfig config_;
  const std::function<Status(Database&)> prepare_;
  Connection connection_;
  StatementCache<Statement> statements_;
  int64_t last_key_ = 0;
  bool failed_ = false;
};

}  // namespace

Result<std::shared_ptr<Database>> OpenMysql(StorageConfig config,
                                            std::function<Status(Database&)> prepare) {
  RETURN_IF_ERROR(Loaded());
  return std::shared_ptr<Database>(std::make_shared<Mysql>(std::move(config), std::move(prepare)));
}

Status ProbeMysql(const StorageConfig& config) {
  ASSIGN_OR_RETURN(const Connection connection, Connect(config));
  if (Api().mysql_select_db(connection.get(), config.database.c_str()) == 0 ||
      Api().mysql_errno(connection.get()) == ER_BAD_DB_ERROR)
    return {};
  return Fail("database {}: {}", config.database, Printable(Api().mysql_error(connection.get())));
}

}  // namespace drover
