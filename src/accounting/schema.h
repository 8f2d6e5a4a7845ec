// The tables, and how values are kept in them. docs/history-format.md describes both.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "accounting/history_changes.h"
#include "accounting/sql.h"
#include "model/history.h"
#include "model/server_config.h"

namespace drover {

// end_ms until there is an end, so that one index range finds all that overlaps a window.
inline constexpr int64_t kNotEnded = INT64_MAX;
// `task` of a record that is not one task's own. It sorts after every task.
inline constexpr int64_t kSharedTask = UINT32_MAX;
// limit_minutes without a limit.
inline constexpr int64_t kNoLimit = UINT32_MAX;
// row_block is row_id over this. It comes before the user in their index, so that new rows change
// a few of its pages and not one for each user. A query looks into each block.
inline constexpr int64_t kRowsInBlock = 8192;
// Whether row `later` of the jobs is a later attempt than row `jobs`, or a later use of its id.
inline constexpr std::string_view kLaterRow =
    "later.cluster = jobs.cluster AND later.id = jobs.id AND later.submit_ms >= jobs.submit_ms AND "
    "(later.submit_ms > jobs.submit_ms OR later.attempt > jobs.attempt)";

// Each part has its own migrations, and in SQLite its own file.
enum class SchemaPart : uint8_t { kHistory, kDirectory, kOutbox };

// These bring the tables up to this release's version, and refuse a later one. MariaDB, which gets
// the history and the directory, is first connected to when it is used.
Result<std::shared_ptr<Database>> OpenStore(const std::string& path, SchemaPart part);
Result<std::shared_ptr<Database>> OpenStore(const StorageConfig& storage);
// Item N takes the part from version N to N + 1.
Status Migrate(Database& database, std::string_view part,
               std::span<const std::string_view> migrations);

// The part of a name that an index has room for.
inline std::string_view KeyColumn(std::string_view name) { return name.substr(0, 1024); }

inline int64_t ToColumn(Time time) { return time.time_since_epoch().count(); }
inline int64_t ToColumn(JobId id) { return static_cast<int64_t>(id); }
inline int64_t ToColumn(JobState state) { return static_cast<int64_t>(state); }
inline int64_t ToColumn(Reason reason) { return static_cast<int64_t>(reason); }
inline int64_t ToColumn(Starter starter) { return static_cast<int64_t>(starter); }
inline int64_t ToColumn(NodeService state) { return static_cast<int64_t>(state); }
inline int64_t ToColumn(StepId id) {
  if (id == StepId::kBatch) return -2;
  return id == StepId::kExtern ? -1 : int64_t{Number(id)};
}

// One cluster's rows, in an open transaction.
struct ClusterTables {
  Database& database;
  int64_t cluster = 0;  // 0 has no rows.
};

// The `image` and `size` columns. A job's is without its steps.
std::string EncodeImage(const Job& job);
std::string EncodeImage(const Step& step);
std::string EncodeImage(const Tres& size);
std::string EncodeImage(const HistoryChanges& changes);
Status DecodeImage(std::string_view image, Tres& size);
Status DecodeImage(std::string_view image, Job& job);
Status DecodeImage(std::string_view image, Step& step);
Status DecodeImage(std::string_view image, HistoryChanges& changes);

}  // namespace drover
