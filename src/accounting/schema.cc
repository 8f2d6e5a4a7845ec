#include "accounting/schema.h"

#include <array>

#include "accounting/mysql.h"
#include "base/text.h"

namespace drover {
namespace {

// Every name starts with drover_, since Slurm's own tables may be in the same database. A migration
// that has been released never changes. Spelled() says what the words in braces stand for.
constexpr auto kHistoryMigrations = std::to_array<std::string_view>({
    R"(
CREATE TABLE drover_clusters (
  id {serial},
  name {key} NOT NULL,
  reached {int},
  usage_from_s {int},
  UNIQUE (name)
) {table};

CREATE TABLE drover_counters (name {key} NOT NULL PRIMARY KEY, last_id {int}) {keyed_table};
REPLACE INTO drover_counters VALUES ('jobs', 0), ('syncs', 0);

CREATE TABLE drover_jobs (
  row_id {integer} PRIMARY KEY,
  cluster {int},
  id {int},
  attempt {int},
  array_id {integer},
  task {int},
  submit_ms {int},
  eligible_ms {integer},
  start_ms {integer},
  end_ms {int},
  state {int},
  blocked_by {int},
  row_block {int},
  uid {int},
  gid {int},
  user_name {text},
  name {text},
  account {text},
  qos {text},
  wckey {text},
  partitions {text},
  constraints {text},
  suspend_ms {integer},
  suspended_for_ms {int},
  limit_minutes {int},
  nodes {int},
  cpus {int},
  association {int},
  reservation {text},
  starter {int},
  het_leader {integer},
  het_size {int},
  image {blob}
) {table};
CREATE UNIQUE INDEX jobs_by_id ON drover_jobs (cluster, id, attempt, submit_ms);
CREATE INDEX jobs_by_task ON drover_jobs (cluster, array_id, task) {only_arrays};
CREATE INDEX jobs_by_end ON drover_jobs (cluster, end_ms, submit_ms);
CREATE INDEX jobs_by_user ON drover_jobs (cluster, row_block, uid, end_ms, submit_ms);

CREATE TABLE drover_steps (
  job_row {int},
  step {int},
  cluster {int},
  start_ms {int},
  end_ms {int},
  image {blob},
  PRIMARY KEY (job_row, step)
) {keyed_table};

CREATE TABLE drover_imported (
  cluster {int},
  id {int},
  submit_ms {int},
  end_ms {int},
  attempt {int},
  PRIMARY KEY (cluster, id, submit_ms, attempt)
) {keyed_table};

CREATE TABLE drover_series (
  id {serial},
  cluster {int},
  kind {int},
  user_name {key} NOT NULL,
  name {key} NOT NULL,
  UNIQUE (cluster, kind, user_name, name)
) {table};

CREATE TABLE drover_usage (
  width_s {int},
  series {int},
  start_s {int},
  tres {key} NOT NULL,
  delta {sum},
  moment {sum},
  PRIMARY KEY (width_s, series, start_s, tres)
) {keyed_table};

CREATE TABLE drover_usage_seconds (
  cluster {int},
  start_s {int},
  series {int},
  part {int},
  changes {blob},
  PRIMARY KEY (cluster, start_s, series, part)
) {keyed_table};

CREATE TABLE drover_recent_usage (
  id {serial},
  cluster {int},
  bytes_so_far {int},
  changes {blob}
) {table};
CREATE INDEX recent_usage_by_cluster ON drover_recent_usage (cluster, id);

CREATE TABLE drover_node_spans (
  row_id {serial},
  cluster {int},
  node {key} NOT NULL,
  start_ms {int},
  end_ms {int},
  state {int},
  busy_jobs {int},
  busy_until_ms {int},
  size {blob}
) {table};
CREATE INDEX node_spans_by_end ON drover_node_spans (cluster, end_ms, node);
CREATE INDEX node_spans_busy ON drover_node_spans (cluster, busy_jobs);

CREATE TABLE drover_events (
  row_id {serial},
  cluster {int},
  node {key} NOT NULL,
  start_ms {int},
  end_ms {int},
  state {int},
  reason {text},
  reason_uid {int},
  cluster_nodes {text},
  size {blob}
) {table};
CREATE INDEX events_by_end ON drover_events (cluster, end_ms, node);

CREATE TABLE drover_reservation_spans (
  row_id {serial},
  cluster {int},
  id {int},
  name {text},
  start_ms {int},
  end_ms {int},
  flags {int},
  nodes {text},
  size {blob}
) {table};
CREATE INDEX reservation_spans_by_end ON drover_reservation_spans (cluster, end_ms);
)",
});

// Only slurmdbd purges, so a controller need not keep this index up.
constexpr auto kPurgeMigrations = std::to_array<std::string_view>(
    {"CREATE INDEX steps_by_end ON drover_steps (cluster, end_ms)"});

constexpr auto kDirectoryMigrations = std::to_array<std::string_view>({
    R"(
CREATE TABLE drover_directory_head (id {integer} PRIMARY KEY, image {blob}) {table};

CREATE TABLE drover_directory_rows (
  kind {int},
  name {key} NOT NULL,
  image {blob},
  PRIMARY KEY (kind, name)
) {keyed_table};

CREATE TABLE drover_transactions (
  id {serial},
  time_ms {int},
  action {text},
  actor {key} NOT NULL,
  conditions {text},
  settings {text},
  clusters {text},
  accounts {text},
  users {text},
  request_id {key} NOT NULL,
  report {blob}
) {table};
CREATE UNIQUE INDEX transactions_by_request ON drover_transactions (request_id, actor);
CREATE INDEX transactions_by_time ON drover_transactions (time_ms);
)",
});

constexpr auto kOutboxMigrations = std::to_array<std::string_view>({
    R"(
CREATE TABLE drover_outbox (id {serial}, token {int}, records {int}, image {blob}) {table};
CREATE INDEX outbox_by_token ON drover_outbox (token);
CREATE TABLE drover_outbox_head (log_index {int}, delivered {int}) {table};
INSERT INTO drover_outbox_head VALUES (0, 0);
)",
});

std::string Spelled(std::string_view statement, Database::Dialect dialect) {
  struct Word {
    std::string_view name;
    std::string_view sqlite;
    std::string_view mysql;
  };
  // In MariaDB all text is binary, whatever the database's character set and collation are.
  constexpr auto kWords = std::to_array<Word>({
      {"{integer}", "INTEGER", "BIGINT"},
      {"{int}", "INTEGER NOT NULL", "BIGINT NOT NULL"},
      {"{serial}", "INTEGER PRIMARY KEY AUTOINCREMENT", "BIGINT PRIMARY KEY AUTO_INCREMENT"},
      {"{sum}", "INTEGER NOT NULL", "DECIMAL(38) NOT NULL"},
      {"{key}", "TEXT", "VARBINARY(1024)"},
      {"{text}", "TEXT NOT NULL", "LONGBLOB NOT NULL"},
      {"{blob}", "BLOB NOT NULL", "LONGBLOB NOT NULL"},
      {"{table}", "", "ENGINE=InnoDB ROW_FORMAT=DYNAMIC"},
      {"{keyed_table}", "WITHOUT ROWID", "ENGINE=InnoDB ROW_FORMAT=DYNAMIC"},
      {"{only_arrays}", "WHERE array_id IS NOT NULL", ""},
  });
  std::string text(statement);
  for (const auto& [name, sqlite, mysql] : kWords) {
    for (size_t at = text.find(name); at != std::string::npos; at = text.find(name))
      text.replace(at, name.size(), dialect == Database::Dialect::kSqlite ? sqlite : mysql);
  }
  return text;
}

Status MigratePart(Database& database, SchemaPart part) {
  if (part == SchemaPart::kHistory) return Migrate(database, "history", kHistoryMigrations);
  if (part == SchemaPart::kDirectory) return Migrate(database, "directory", kDirectoryMigrations);
  return Migrate(database, "outbox", kOutboxMigrations);
}

}  // namespace

Status Migrate(Database& database, std::string_view part,
               std::span<const std::string_view> migrations) {
  RETURN_IF_ERROR(
      database.Alter(Spelled("CREATE TABLE IF NOT EXISTS drover_schema "
                             "(part {key} NOT NULL PRIMARY KEY, version {int}) {keyed_table}",
                             database.dialect())));
  ASSIGN_OR_RETURN(
      const int64_t found,
      database.ReadInteger("SELECT version FROM drover_schema WHERE part = ?", {part}));
  if (static_cast<size_t>(found) > migrations.size()) {
    return Fail("the {} has version {}, from a later release; this one reads up to {}", part, found,
                migrations.size());
  }
  for (int64_t version = found; static_cast<size_t>(version) < migrations.size(); ++version) {
    for (const std::string& statement : Split(migrations[static_cast<size_t>(version)], ';')) {
      if (statement.find_first_not_of(" \n") == std::string::npos) continue;
      RETURN_IF_ERROR(database.Alter(Spelled(statement, database.dialect())));
    }
    RETURN_IF_ERROR(database.Run("REPLACE INTO drover_schema VALUES (?, ?)", {part, version + 1}));
  }
  return {};
}

Result<std::shared_ptr<Database>> OpenStore(const std::string& path, SchemaPart part) {
  ASSIGN_OR_RETURN(std::shared_ptr<Database> database, OpenSqlite(path));
  // It takes the lock for writing only if there is something to do.
  RETURN_IF_ERROR(database->InTransaction(Database::Access::kRead,
                                          [&] { return MigratePart(*database, part); }));
  return database;
}

Result<std::shared_ptr<Database>> OpenStore(const StorageConfig& storage) {
  const auto migrate = [](Database& database) -> Status {
    RETURN_IF_ERROR(MigratePart(database, SchemaPart::kHistory));
    RETURN_IF_ERROR(Migrate(database, "purges", kPurgeMigrations));
    return MigratePart(database, SchemaPart::kDirectory);
  };
  if (storage.file.empty()) return OpenMysql(storage, migrate);
  ASSIGN_OR_RETURN(std::shared_ptr<Database> database, OpenSqlite(storage.file));
  RETURN_IF_ERROR(
      database->InTransaction(Database::Access::kRead, [&] { return migrate(*database); }));
  return database;
}

}  // namespace drover
