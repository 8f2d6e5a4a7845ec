#include "accounting/page_reader.h"

#include <algorithm>
#include <array>
#include <map>
#include <set>
#include <utility>

#include "accounting/selection.h"
#include "base/text.h"

namespace drover {
namespace {

using Planned = HistoryCursor::Planned;

constexpr size_t kMaxPageBytes = size_t{256} << 10;  // Of images read. One more may end the page.
constexpr size_t kMaxPlannedRows = 250'000;
constexpr size_t kMaxPlannedImageBytes = size_t{4} << 20;
constexpr size_t kMaxStepsInRead = 1024;

constexpr std::string_view kSortKey = "submit_ms, COALESCE(array_id, id), task, id, attempt";
constexpr int kSortKeyColumns = 5;
constexpr size_t kTaskInSortKey = 2;

class PagePlanner {
 public:
  PagePlanner(ClusterTables tables, const SqlCondition& condition, HistoryCursor& cursor)
      : database_(tables.database), cursor_(cursor), condition_(condition) {
    condition_.text += " AND cluster = ?";
    condition_.values.emplace_back(tables.cluster);
    if (cursor.last_sort_key.empty()) return;
    condition_.text += fmt::format(" AND ({}) > (?, ?, ?, ?, ?)", kSortKey);
    condition_.values.insert(condition_.values.end(), cursor.last_sort_key.begin(),
                             cursor.last_sort_key.end());
  }

  Status Plan(const Selection& selection) {
    RETURN_IF_ERROR(cursor_.query->filter.jobs.empty() ? FindInWindow() : FindNamed(selection));
    Trim();
    cursor_ = {.now = cursor_.now, .query = cursor_.query};
    ASSIGN_OR_RETURN(cursor_.newest_row,
                     database_.ReadInteger("SELECT MAX(row_id) FROM drover_jobs"));
    size_t image_bytes = 0;
    for (const Found& found : found_) {
      Planned& planned = cursor_.plan.emplace_back(Planned{found.row, found.image_bytes});
      if (found.sort_key[kTaskInSortKey] == kSharedTask) {
        RETURN_IF_ERROR(ReadImage(planned));
        image_bytes += planned.image_bytes;
      }
      if (cursor_.plan.size() < kMaxPlannedRows && image_bytes < kMaxPlannedImageBytes) continue;
      cursor_.last_sort_key.assign(found.sort_key.begin(), found.sort_key.end());
      return {};
    }
    cursor_.plan_is_last = true;
    return {};
  }

 private:
  struct Found {
    std::array<int64_t, kSortKeyColumns> sort_key{};
    int64_t row = 0;
    size_t image_bytes = 0;
  };

  std::string Select(std::string_view index) const {
    return fmt::format("SELECT {}, row_id, LENGTH(image) FROM drover_jobs {} WHERE {}", kSortKey,
                       database_.UsingIndex(index), condition_.text);
  }

  Status FindInWindow() {
    const bool by_user = !cursor_.query->filter.users.empty();
    return database_.Run(Select(by_user ? "jobs_by_user" : "jobs_by_end") + first_rows_,
                         condition_.values, add_);
  }

  Status FindNamed(const Selection& selection) {
    const std::string of_tasks = Select("jobs_by_task");
    std::vector<int64_t> ids;
    std::vector<int64_t> whole_arrays;
    for (const Selection::WantedRows& rows : selection.RowsWanted()) {
      if (ids.empty() || ids.back() != ToColumn(rows.id)) ids.push_back(ToColumn(rows.id));
      if (rows.first_task == 0 && rows.last_task == kSharedTask) {
        whole_arrays.push_back(ids.back());
        continue;
      }
      SqlValues values = condition_.values;
      values.insert(values.end(), {ids.back(), rows.first_task, rows.last_task});
      RETURN_IF_ERROR(database_.Run(
          of_tasks + " AND array_id = ? AND task BETWEEN ? AND ?" + first_rows_, values, add_));
    }
    RETURN_IF_ERROR(database_.RunForKeys(of_tasks + " AND array_id IS NOT NULL AND array_id",
                                         condition_.values, whole_arrays, first_rows_, add_));
    return database_.RunForKeys(Select("jobs_by_id") + " AND id", condition_.values, ids,
                                first_rows_, add_);
  }

  bool Add(const SqlRow& row) {
    Found& found = found_.emplace_back();
    for (int i = 0; i < kSortKeyColumns; ++i)
      found.sort_key[static_cast<size_t>(i)] = row.Integer(i);
    found.row = row.Integer(kSortKeyColumns);
    found.image_bytes = static_cast<size_t>(row.Integer(kSortKeyColumns + 1));
    if (found_.size() >= 2 * kMaxPlannedRows) Trim();
    return true;
  }

  void Trim() {
    if (!std::ranges::is_sorted(found_, {}, &Found::sort_key))
      std::ranges::sort(found_, {}, &Found::sort_key);
    found_.erase(std::ranges::unique(found_, {}, &Found::row).begin(), found_.end());
    found_.resize(std::min(found_.size(), kMaxPlannedRows));
  }

  Status ReadImage(Planned& planned) {
    return database_.Run("SELECT image FROM drover_jobs WHERE row_id = ?", {planned.row},
                         [&](const SqlRow& row) {
                           planned.image = Share(std::string(row.Bytes(0)));
                           return false;
                         });
  }

  Database& database_;
  HistoryCursor& cursor_;
  SqlCondition condition_;
  const std::string first_rows_ = fmt::format(" ORDER BY {} LIMIT {}", kSortKey, kMaxPlannedRows);
  const Database::RowHandler add_ = [this](const SqlRow& row) { return Add(row); };
  std::vector<Found> found_;
};

class PageReader {
 public:
  PageReader(ClusterTables tables, SqlCondition condition, HistoryCursor& cursor)
      : tables_(tables),
        database_(tables.database),
        query_(*cursor.query),
        condition_(std::move(condition)),
        selection_(query_),
        cursor_(cursor) {}

  Result<std::vector<HistoryRow>> Read() {
    if (cursor_.next == cursor_.plan.size() && !cursor_.plan_is_last)
      RETURN_IF_ERROR(PagePlanner(tables_, condition_, cursor_).Plan(selection_));
    ASSIGN_OR_RETURN(const size_t end, ReadAhead());
    page_.reserve(end - cursor_.next);
    while (cursor_.next < end && step_bytes_ < kMaxPageBytes) {
      RETURN_IF_ERROR(ReadRow(cursor_.plan[cursor_.next]));
      if (!cursor_.last_step) ++cursor_.next;
    }
    cursor_.finished = cursor_.plan_is_last && cursor_.next == cursor_.plan.size();
    return std::move(page_);
  }

 private:
  struct StoredJob {
    std::string image;
    Reason blocked_by = Reason::kNone;
    bool ran_again = false;
  };
  using StoredSteps = std::vector<std::pair<int64_t, std::string>>;

  // Fetches the page's jobs and steps with a statement each. Returns the page's end in the plan.
  Result<size_t> ReadAhead() {
    std::vector<int64_t> rows;
    size_t end = cursor_.next;
    const size_t most = cursor_.last_step ? 1 : kMaxKeysInStatement;
    for (size_t bytes = 0; end < cursor_.plan.size() && bytes < kMaxPageBytes && rows.size() < most;
         ++end) {
      rows.push_back(cursor_.plan[end].row);
      bytes += cursor_.plan[end].image_bytes;
    }
    RETURN_IF_ERROR(database_.RunForKeys(
        fmt::format("SELECT row_id, image, blocked_by, EXISTS (SELECT 1 FROM drover_jobs later {} "
                    "WHERE {}) FROM drover_jobs jobs WHERE row_id",
                    database_.UsingIndex("jobs_by_id"), kLaterRow),
        {}, rows, "", [&](const SqlRow& row) {
          jobs_[row.Integer(0)] = {std::string(row.Bytes(1)), static_cast<Reason>(row.Integer(2)),
                                   row.Integer(3) != 0};
          return true;
        }));
    if (!query_.with_steps || cursor_.last_step) return end;
    size_t count = 0;
    RETURN_IF_ERROR(database_.RunForKeys(
        "SELECT job_row, step, image FROM drover_steps WHERE job_row", {}, rows,
        fmt::format("ORDER BY job_row, step LIMIT {}", kMaxStepsInRead), [&](const SqlRow& row) {
          steps_[row.Integer(0)].emplace_back(row.Integer(1), row.Bytes(2));
          ++count;
          return true;
        }));
    steps_known_below_ = count < kMaxStepsInRead ? INT64_MAX : steps_.rbegin()->first;
    return end;
  }

  Status ReadRow(const Planned& planned) {
    const auto stored = jobs_.find(planned.row);
    if (stored == jobs_.end()) {  // It has been purged meanwhile.
      cursor_.last_step.reset();
      return {};
    }
    HistoryRow row = {.index = static_cast<uint64_t>(planned.row),
                      .blocked_by = stored->second.blocked_by};
    RETURN_IF_ERROR(DecodeImage(planned.image ? *planned.image : stored->second.image, row.job));
    const bool selected = selection_.Narrow(row.job);
    if (!cursor_.last_step) {
      if (!selected) return {};
      if (stored->second.ran_again && !query_.every_attempt) {
        ASSIGN_OR_RETURN(const bool superseded, LaterRowIsPlanned(row.job));
        if (superseded) return {};
      }
    }
    if (query_.with_steps) {
      row.steps_only = !selection_.WantsWhole(row.job);
      if (HasStarted(row.job)) RETURN_IF_ERROR(ReadSteps(planned.row, row));
    }
    page_.push_back(std::move(row));
    return {};
  }

  // An attempt that was recorded after the plan was made does not count: neither would be shown.
  Result<bool> LaterRowIsPlanned(const Job& job) {
    const std::string sql = fmt::format(
        "SELECT image, submit_ms, attempt FROM drover_jobs {} WHERE {} AND cluster = ? AND id = ? "
        "AND row_id <= ? AND (submit_ms, attempt) > (?, ?) ORDER BY submit_ms, attempt LIMIT 1",
        database_.UsingIndex("jobs_by_id"), condition_.text);
    std::optional<std::pair<int64_t, int64_t>> after({ToColumn(job.submit_time), job.attempt});
    bool selected = false;
    while (after && !selected) {
      SqlValues values = condition_.values;
      values.insert(values.end(), {tables_.cluster, ToColumn(job.id), cursor_.newest_row,
                                   after->first, after->second});
      after.reset();
      const Status status = database_.Run(sql, values, [&](const SqlRow& found) -> Result<bool> {
        Job later;
        RETURN_IF_ERROR(DecodeImage(found.Bytes(0), later));
        selected = selection_.Narrow(later);
        after.emplace(found.Integer(1), found.Integer(2));
        return false;
      });
      RETURN_IF_ERROR(status);
    }
    return selected;
  }

  Status ReadSteps(int64_t job_row, HistoryRow& row) {
    StoredSteps stored = std::move(steps_[job_row]);
    if (job_row >= steps_known_below_) {
      stored.clear();
      RETURN_IF_ERROR(database_.Run(
          fmt::format("SELECT step, image FROM drover_steps WHERE job_row = ? AND step > ? "
                      "ORDER BY step LIMIT {}",
                      kMaxStepsInRead + 1),
          {job_row, cursor_.last_step.value_or(INT64_MIN)}, [&](const SqlRow& found) {
            stored.emplace_back(found.Integer(0), found.Bytes(1));
            return true;
          }));
    }
    size_t bytes = 0;
    size_t taken = 0;
    for (; taken < std::min(stored.size(), kMaxStepsInRead) && bytes < kMaxPageBytes; ++taken) {
      bytes += stored[taken].second.size();
      Step step;
      RETURN_IF_ERROR(DecodeImage(stored[taken].second, step));
      if (selection_.WantsStep(row.job, step)) row.job.steps.push_back(Share(std::move(step)));
    }
    row.more_steps = taken < stored.size();
    step_bytes_ += row.more_steps ? kMaxPageBytes : bytes;
    cursor_.last_step = row.more_steps ? std::optional(stored[taken - 1].first) : std::nullopt;
    return {};
  }

  ClusterTables tables_;
  Database& database_;
  const HistoryQuery& query_;
  const SqlCondition condition_;
  const Selection selection_;
  HistoryCursor& cursor_;
  std::map<int64_t, StoredJob> jobs_;  // By row, as is the next.
  std::map<int64_t, StoredSteps> steps_;
  int64_t steps_known_below_ = 0;
  std::vector<HistoryRow> page_;
  size_t step_bytes_ = 0;
};

// Names each component of a heterogeneous job that the query means by its own id.
Result<HistoryQuery> NameComponents(ClusterTables tables, HistoryQuery query) {
  std::vector<JobRef>& named = query.filter.jobs;
  std::vector<int64_t> ids;
  ids.reserve(named.size());
  for (const JobRef& ref : named) ids.push_back(ToColumn(ref.id));
  std::map<JobId, std::pair<uint64_t, uint64_t>> groups;
  RETURN_IF_ERROR(tables.database.RunForKeys(
      fmt::format("SELECT id, het_leader, het_size FROM drover_jobs {} WHERE cluster = ? AND id",
                  tables.database.UsingIndex("jobs_by_id")),
      {tables.cluster}, ids, "ORDER BY submit_ms", [&](const SqlRow& row) {
        groups[static_cast<JobId>(row.Integer(0))] = {row.Integer(1), row.Integer(2)};
        return true;
      }));
  std::set<std::pair<uint64_t, std::optional<StepId>>> wholes;
  for (JobRef& ref : std::exchange(named, {})) {
    const auto [leader, size] = groups[ref.id];
    const bool leads = leader == Number(ref.id);
    if (ref.component && (!leads || *ref.component >= size)) {
      named.push_back({});  // No job has this id, whereas an empty list would mean all.
    } else if (leader == 0 || !query.whole_hetjob.value_or(leads && !ref.component)) {
      ref.id = static_cast<JobId>(Number(ref.id) + ref.component.value_or(0));
      named.push_back(std::move(ref));
    } else if (wholes.emplace(leader, ref.step).second) {
      for (uint64_t id = leader; id < leader + size; ++id)
        named.push_back({.id = static_cast<JobId>(id), .step = ref.step});
    }
  }
  return query;
}

}  // namespace

Result<std::vector<HistoryRow>> ReadPage(ClusterTables tables, const HistoryQuery& query, Time now,
                                         HistoryCursor& cursor) {
  if (cursor.query == nullptr) {
    ASSIGN_OR_RETURN(HistoryQuery named, NameComponents(tables, query));
    for (std::vector<std::string>* list :
         {&named.filter.partitions, &named.filter.names, &named.filter.accounts, &named.filter.qos,
          &named.filter.wckeys, &named.constraints}) {
      for (std::string& item : *list) item = ToLower(item);
    }
    cursor.query = Share(std::move(named));
    cursor.now = now;
  }
  ASSIGN_OR_RETURN(SqlCondition condition, JobCondition(*cursor.query, cursor.now));
  return PageReader(tables, std::move(condition), cursor).Read();
}

}  // namespace drover
