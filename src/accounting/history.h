// One cluster's history of jobs, steps, nodes and reservations in SQL: a projection of the
// controller's log, which commits its position with its rows.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "accounting/history_changes.h"
#include "accounting/sql.h"
#include "model/history.h"
#include "model/reports.h"
#include "model/server_requests.h"
#include "views/packed_history.h"

namespace drover {

class DirectoryIndex;
struct ClusterTables;

struct ReportContext {
  Time now;
  Shared<DirectoryIndex> directory;
  // If set, the report has only this user's usage, and that of the accounts that they coordinate.
  std::optional<std::string> only_of;
};

// Where a query goes on from. Callers need only `finished`.
struct HistoryCursor {
  struct Planned {
    int64_t row = 0;
    uint32_t image_bytes = 0;
    bool shares_id = false;  // With another row of the last plan.
    // An array's shared record is read with the plan, since tasks that leave it later get rows
    // that the plan lacks.
    Shared<std::string> image;
  };
  bool finished = false;
  Time now;                    // Of the first page.
  Shared<HistoryQuery> query;  // With components of heterogeneous jobs named by their own ids.
  std::vector<Planned> plan;   // Rows that matched, in order: all of them, or the next batch.
  size_t next = 0;             // In `plan`.
  bool plan_is_last = false;
  int64_t newest_row = 0;              // When the plan was made.
  std::vector<int64_t> last_sort_key;  // Of the plan's last row.
  std::optional<int64_t> last_step;    // The last one delivered, if the next row is partly done.
};

// A row of an answer, valid until the next. It lacks the ids of its QOS and wckey.
struct StoredRow {
  EncodedRow encoded;
  uint32_t uid = 0;
  std::string_view user;
  std::string_view qos;  // In lower case, as is the next.
  std::string_view wckey;
};
using TakeStoredRow = std::function<Status(StoredRow&)>;

struct EventCursor {
  bool finished = false;
  int64_t last_row = 0;
};

// A handle, whose copies share one connection and so one thread. A database may have several
// connections, of which one writes.
class History final : public HistorySink {
 public:
  // A controller's own, which has one cluster whatever that is called.
  static Result<std::unique_ptr<History>> Open(const std::string& path);
  History(std::shared_ptr<Database> database, std::string cluster)
      : database_(std::move(database)), cluster_(std::move(cluster)) {}

  Result<uint64_t> Position() override;
  Status Record(const HistoryChanges& changes) override;
  Status Sync() override;
  // For slurmdbd, where positions are the outbox's tokens. Does nothing if the position is `to`
  // already, and fails with kBusy if it is not `from`.
  Status Advance(uint64_t from, uint64_t to, const std::vector<HistoryChanges>& changes);
  // As ImportJobs describes it.
  Result<ImportOutcome> Import(const std::vector<Shared<Job>>& jobs);

  // The next page of rows, in order of submission and of a bounded size. It may be empty before the
  // cursor is finished. Any connection may serve any page.
  Status Query(const HistoryQuery& query, Time now, HistoryCursor& cursor,
               const TakeStoredRow& take) const;
  // The same, decoded.
  Result<std::vector<HistoryRow>> Query(const HistoryQuery& query, Time now,
                                        HistoryCursor& cursor) const;
  // The latest attempt of job `id` or, if that is an array's id, of each of its records.
  Result<std::vector<PastJob>> FindPast(JobId id) const;
  Status ForEachUnfinished(const std::function<void(const Job&)>& visit) const;
  // Requires a period from 1970 on that is over, and some resources, named in lower case.
  Result<UsageReport> Report(const ReportUsage& request, const ReportContext& context) const;
  // Without their `cluster`.
  Result<std::vector<ClusterEvent>> Events(const ListEvents& request,
                                           const std::vector<std::string>& tracked_gres,
                                           EventCursor& cursor) const;

  // Runs `body` in one transaction.
  Status With(Database::Access access, const std::function<Status(ClusterTables)>& body) const;

 private:
  std::shared_ptr<Database> database_;
  std::string cluster_;
};

}  // namespace drover
