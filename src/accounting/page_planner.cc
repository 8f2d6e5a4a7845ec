#include "accounting/page_planner.h"

#include <algorithm>
#include <array>
#include <numeric>

namespace drover {
namespace {

constexpr size_t kMaxPlannedRows = 250'000;
constexpr size_t kMaxPlannedImageBytes = size_t{4} << 20;
// Each user costs a look into each block of rows.
constexpr size_t kMaxUsersLookedUp = 64;

constexpr std::string_view kSortKey = "submit_ms, COALESCE(array_id, id), task, id, attempt";
constexpr int kSortKeyColumns = 5;
constexpr size_t kTaskInSortKey = 2;
constexpr size_t kIdInSortKey = 3;

class PagePlanner {
 public:
  PagePlanner(ClusterTables tables, SqlCondition condition, const Selection& selection,
              HistoryCursor& cursor)
      : database_(tables.database),
        selection_(selection),
        cursor_(cursor),
        condition_(std::move(condition)) {
    condition_.text += " AND cluster = ?";
    condition_.values.emplace_back(tables.cluster);
    if (cursor.last_sort_key.empty()) return;
    condition_.text += fmt::format(" AND ({}) > (?, ?, ?, ?, ?)", kSortKey);
    condition_.values.insert(condition_.values.end(), cursor.last_sort_key.begin(),
                             cursor.last_sort_key.end());
  }

  Status Plan() {
    ASSIGN_OR_RETURN(newest_row_, database_.ReadInteger("SELECT MAX(row_id) FROM drover_jobs"));
    // The database is slow to sort, and need do so only to choose among too many.
    const bool is_first = cursor_.last_sort_key.empty();
    if (is_first) RETURN_IF_ERROR(Find(/*in_order=*/false));
    if (!is_first || rows_read_ >= kMaxPlannedRows) RETURN_IF_ERROR(Find(/*in_order=*/true));
    Trim();
    cursor_ = {.now = cursor_.now, .query = cursor_.query, .newest_row = newest_row_};
    cursor_.plan.reserve(found_.size());
    size_t image_bytes = 0;
    for (const Found& found : found_) {
      HistoryCursor::Planned& planned = cursor_.plan.emplace_back();
      planned = {found.row, found.image_bytes};
      if (found.sort_key[kTaskInSortKey] == kSharedTask) {
        RETURN_IF_ERROR(ReadImage(planned));
        image_bytes += planned.image_bytes;
      }
      if (cursor_.plan.size() < kMaxPlannedRows && image_bytes < kMaxPlannedImageBytes) continue;
      cursor_.last_sort_key.assign(found.sort_key.begin(), found.sort_key.end());
      return {};
    }
    cursor_.plan_is_last = true;
    MarkSharedIds();
    return {};
  }

 private:
  struct Found {
    std::array<int64_t, kSortKeyColumns> sort_key{};
    int64_t row = 0;
    uint32_t image_bytes = 0;
  };

  std::string Select(std::string_view index) const {
    return fmt::format("SELECT {}, row_id, LENGTH(image) FROM drover_jobs {} WHERE {}", kSortKey,
                       database_.UsingIndex(index), condition_.text);
  }

  Status Find(bool in_order) {
    found_.clear();
    limit_ = fmt::format(" LIMIT {}", kMaxPlannedRows);
    if (in_order) limit_ = fmt::format(" ORDER BY {}{}", kSortKey, limit_);
    const JobFilter& filter = cursor_.query->filter;
    if (!filter.jobs.empty()) return FindNamed();
    if (!filter.users.empty() && filter.users.size() <= kMaxUsersLookedUp) return FindOfUsers();
    return database_.Run(Select("jobs_by_end") + limit_, condition_.values, add_);
  }

  Status FindOfUsers() {
    ASSIGN_OR_RETURN(const int64_t oldest_row,
                     database_.ReadInteger("SELECT MIN(row_id) FROM drover_jobs"));
    const int64_t first = oldest_row / kRowsInBlock;
    std::vector<int64_t> blocks(static_cast<size_t>(newest_row_ / kRowsInBlock - first + 1));
    std::iota(blocks.begin(), blocks.end(), first);
    return database_.RunForKeys(Select("jobs_by_user") + " AND row_block", condition_.values,
                                blocks, limit_, add_);
  }

  Status FindNamed() {
    const std::string of_tasks = Select("jobs_by_task");
    std::vector<int64_t> ids;
    std::vector<int64_t> whole_arrays;
    for (const Selection::WantedRows& rows : selection_.RowsWanted()) {
      if (ids.empty() || ids.back() != ToColumn(rows.id)) ids.push_back(ToColumn(rows.id));
      if (rows.first_task == 0 && rows.last_task == kSharedTask) {
        whole_arrays.push_back(ids.back());
        continue;
      }
      SqlValues values = condition_.values;
      values.insert(values.end(), {ids.back(), rows.first_task, rows.last_task});
      RETURN_IF_ERROR(database_.Run(
          of_tasks + " AND array_id = ? AND task BETWEEN ? AND ?" + limit_, values, add_));
    }
    RETURN_IF_ERROR(database_.RunForKeys(of_tasks + " AND array_id IS NOT NULL AND array_id",
                                         condition_.values, whole_arrays, limit_, add_));
    return database_.RunForKeys(Select("jobs_by_id") + " AND id", condition_.values, ids, limit_,
                                add_);
  }

  bool Add(const SqlRow& row) {
    Found& found = found_.emplace_back();
    for (int i = 0; i < kSortKeyColumns; ++i)
      found.sort_key[static_cast<size_t>(i)] = row.Integer(i);
    found.row = row.Integer(kSortKeyColumns);
    found.image_bytes = static_cast<uint32_t>(row.Integer(kSortKeyColumns + 1));
    ++rows_read_;
    if (found_.size() >= 2 * kMaxPlannedRows) Trim();
    return true;
  }

  void Trim() {
    if (!std::ranges::is_sorted(found_, {}, &Found::sort_key))
      std::ranges::sort(found_, {}, &Found::sort_key);
    found_.erase(std::ranges::unique(found_, {}, &Found::row).begin(), found_.end());
    found_.resize(std::min(found_.size(), kMaxPlannedRows));
  }

  void MarkSharedIds() {
    std::vector<std::pair<int64_t, size_t>> places(found_.size());
    for (size_t i = 0; i < places.size(); ++i) places[i] = {found_[i].sort_key[kIdInSortKey], i};
    if (!std::ranges::is_sorted(places)) std::ranges::sort(places);
    for (size_t i = 1; i < places.size(); ++i) {
      if (places[i - 1].first != places[i].first) continue;
      cursor_.plan[places[i - 1].second].shares_id = true;
      cursor_.plan[places[i].second].shares_id = true;
    }
  }

  Status ReadImage(HistoryCursor::Planned& planned) {
    return database_.Run("SELECT image FROM drover_jobs WHERE row_id = ?", {planned.row},
                         [&](const SqlRow& row) {
                           planned.image = Share(std::string(row.Bytes(0)));
                           return false;
                         });
  }

  Database& database_;
  const Selection& selection_;
  HistoryCursor& cursor_;
  SqlCondition condition_;
  std::string limit_;
  const Database::RowHandler add_ = [this](const SqlRow& row) { return Add(row); };
  int64_t newest_row_ = 0;
  size_t rows_read_ = 0;
  std::vector<Found> found_;
};

}  // namespace

Status PlanPages(ClusterTables tables, const SqlCondition& condition, const Selection& selection,
                 HistoryCursor& cursor) {
  return PagePlanner(tables, condition, selection, cursor).Plan();
}

}  // namespace drover
