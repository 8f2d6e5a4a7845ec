#include "accounting/page_reader.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "accounting/page_planner.h"
#include "accounting/selection.h"
#include "base/text.h"

namespace drover {
namespace {

using Planned = HistoryCursor::Planned;

constexpr size_t kMaxPageBytes = size_t{256} << 10;  // Of images read. One more may end the page.
constexpr size_t kMaxRowsInPage = 1024;
constexpr size_t kMaxStepsInRead = 1024;

class PageReader {
 public:
  PageReader(ClusterTables tables, SqlCondition condition, HistoryCursor& cursor,
             const TakeStoredRow& take)
      : tables_(tables),
        database_(tables.database),
        query_(*cursor.query),
        condition_(std::move(condition)),
        selection_(query_),
        cursor_(cursor),
        take_(take) {}

  Status Read() {
    if (cursor_.next == cursor_.plan.size() && !cursor_.plan_is_last)
      RETURN_IF_ERROR(PlanPages(tables_, condition_, selection_, cursor_));
    const size_t end = ChooseRows();
    RETURN_IF_ERROR(ReadJobs());
    if (query_.with_steps && !cursor_.last_step) RETURN_IF_ERROR(ReadSteps());
    while (cursor_.next < end && step_bytes_ < kMaxPageBytes) {
      RETURN_IF_ERROR(Deliver(cursor_.plan[cursor_.next]));
      if (!cursor_.last_step) ++cursor_.next;
    }
    cursor_.finished = cursor_.plan_is_last && cursor_.next == cursor_.plan.size();
    return {};
  }

 private:
  // A part of `bytes_`.
  struct Text {
    size_t start = 0;
    size_t size = 0;
  };
  struct StoredStep {
    int64_t id = 0;
    int64_t start_ms = 0;
    int64_t end_ms = 0;
    Text image;
  };
  struct StoredJob {
    bool found = false;
    bool ran_again = false;
    Reason blocked_by = Reason::kNone;
    uint32_t uid = 0;
    Text image;
    Text user;
    Text qos;
    Text wckey;
    std::vector<StoredStep> steps;
  };

  Text Keep(std::string_view bytes) {
    bytes_ += bytes;
    return {bytes_.size() - bytes.size(), bytes.size()};
  }
  std::string_view View(Text text) const {
    return std::string_view(bytes_).substr(text.start, text.size);
  }

  // Null if the page lacks that row.
  StoredJob* Find(int64_t row) {
    const auto found = std::ranges::lower_bound(rows_, row);
    if (found == rows_.end() || *found != row) return nullptr;
    return &jobs_[static_cast<size_t>(found - rows_.begin())];
  }

  // Returns the page's end in the plan.
  size_t ChooseRows() {
    size_t most = query_.with_steps ? kMaxKeysInStatement : kMaxRowsInPage;
    if (cursor_.last_step) most = 1;
    size_t end = cursor_.next;
    size_t bytes = 0;
    for (; end < cursor_.plan.size() && bytes < kMaxPageBytes && rows_.size() < most; ++end) {
      rows_.push_back(cursor_.plan[end].row);
      bytes += cursor_.plan[end].image_bytes;
    }
    std::ranges::sort(rows_);
    jobs_.resize(rows_.size());
    bytes_.reserve(bytes + bytes / 4);
    return end;
  }

  // As RunForKeys() for the page's rows. Where they lie close it scans, and gives those between
  // too.
  Status RunForRows(std::string_view before, std::string_view after,
                    const Database::RowHandler& on_row) {
    if (rows_.empty() || rows_.back() - rows_.front() >= 2 * std::ssize(rows_))
      return database_.RunForKeys(before, {}, rows_, after, on_row);
    return database_.Run(fmt::format("{} BETWEEN ? AND ? {}", before, after),
                         {rows_.front(), rows_.back()}, on_row);
  }

  Status ReadJobs() {
    // Only the last plan has every later attempt that could be shown.
    const std::string ran_again =
        cursor_.plan_is_last || query_.every_attempt
            ? "NULL"
            : fmt::format("EXISTS (SELECT 1 FROM drover_jobs later {} WHERE {})",
                          database_.UsingIndex("jobs_by_id"), kLaterRow);
    return RunForRows(
        fmt::format("SELECT row_id, {}, blocked_by, uid, image, user_name, qos, wckey "
                    "FROM drover_jobs jobs WHERE row_id",
                    ran_again),
        "", [&](const SqlRow& row) {
          if (StoredJob* job = Find(row.Integer(0))) {
            *job = {true,
                    row.Integer(1) != 0,
                    static_cast<Reason>(row.Integer(2)),
                    static_cast<uint32_t>(row.Integer(3)),
                    Keep(row.Bytes(4)),
                    Keep(row.Bytes(5)),
                    Keep(row.Bytes(6)),
                    Keep(row.Bytes(7))};
          }
          return true;
        });
  }

  static constexpr std::string_view kSelectSteps =
      "SELECT job_row, step, start_ms, end_ms, image FROM drover_steps WHERE job_row";

  bool AddStep(const SqlRow& row) {
    if (StoredJob* job = Find(row.Integer(0)))
      job->steps.push_back({row.Integer(1), row.Integer(2), row.Integer(3), Keep(row.Bytes(4))});
    return true;
  }

  Status ReadSteps() {
    size_t count = 0;
    steps_known_below_ = INT64_MAX;
    return RunForRows(kSelectSteps, fmt::format("ORDER BY job_row, step LIMIT {}", kMaxStepsInRead),
                      [&](const SqlRow& row) {
                        if (++count == kMaxStepsInRead) steps_known_below_ = row.Integer(0);
                        return AddStep(row);
                      });
  }

  Status ReadNextSteps(int64_t job_row, StoredJob& stored) {
    stored.steps.clear();
    return database_.Run(fmt::format("{} = ? AND step > ? ORDER BY step LIMIT {}", kSelectSteps,
                                     kMaxStepsInRead + 1),
                         {job_row, cursor_.last_step.value_or(INT64_MIN)},
                         [this](const SqlRow& row) { return AddStep(row); });
  }

  Status Deliver(const Planned& planned) {
    StoredJob& stored = *Find(planned.row);
    if (!stored.found) {  // It has been purged meanwhile.
      cursor_.last_step.reset();
      return {};
    }
    const bool may_be_superseded = (planned.shares_id || stored.ran_again) && !query_.every_attempt;
    // Most rows are selected by their columns alone, and are never decoded here.
    const bool decoded = selection_.NeedsImages() || may_be_superseded || planned.image;
    if (decoded) {
      RETURN_IF_ERROR(DecodeImage(planned.image ? *planned.image : View(stored.image), job_));
      const bool is_shared = IsArray(job_) && !job_.array.single;
      if (!selection_.Narrow(job_) && !cursor_.last_step) return {};
      if (may_be_superseded && !cursor_.last_step) {
        ASSIGN_OR_RETURN(const bool superseded, LaterRowIsPlanned(job_));
        if (superseded) return {};
      }
      if (is_shared || planned.image) stored.image = Keep(EncodeImage(job_));
    }
    row_.encoded.steps.clear();
    row_.encoded.steps_only = query_.with_steps && decoded && !selection_.WantsWhole(job_);
    row_.encoded.more_steps = false;
    if (query_.with_steps && (!decoded || HasStarted(job_)))
      RETURN_IF_ERROR(ChooseSteps(planned.row, stored));
    row_.encoded.job = View(stored.image);
    row_.encoded.index = static_cast<uint64_t>(planned.row);
    row_.encoded.blocked_by = stored.blocked_by;
    row_.uid = stored.uid;
    row_.user = View(stored.user);
    row_.qos = View(stored.qos);
    row_.wckey = View(stored.wckey);
    return take_(row_);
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

  Status ChooseSteps(int64_t job_row, StoredJob& stored) {
    if (job_row >= steps_known_below_) RETURN_IF_ERROR(ReadNextSteps(job_row, stored));
    const std::vector<StoredStep>& steps = stored.steps;
    size_t bytes = 0;
    size_t taken = 0;
    for (; taken < std::min(steps.size(), kMaxStepsInRead) && bytes < kMaxPageBytes; ++taken) {
      const std::string_view image = View(steps[taken].image);
      bytes += image.size();
      if (!selection_.Overlaps(steps[taken].start_ms, steps[taken].end_ms)) continue;
      if (selection_.NeedsImages()) {
        Step step;
        RETURN_IF_ERROR(DecodeImage(image, step));
        if (!selection_.WantsStep(job_, step)) continue;
      }
      row_.encoded.steps.push_back(image);
    }
    const bool more = row_.encoded.more_steps = taken < steps.size();
    step_bytes_ += more ? kMaxPageBytes : bytes;
    cursor_.last_step = more ? std::optional(steps[taken - 1].id) : std::nullopt;
    return {};
  }

  ClusterTables tables_;
  Database& database_;
  const HistoryQuery& query_;
  const SqlCondition condition_;
  const Selection selection_;
  HistoryCursor& cursor_;
  const TakeStoredRow& take_;
  std::vector<int64_t> rows_;    // The page's, ascending.
  std::vector<StoredJob> jobs_;  // Of each of those.
  std::string bytes_;
  int64_t steps_known_below_ = 0;
  Job job_;  // Of the row at hand, as is the next.
  StoredRow row_;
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

Status ReadPage(ClusterTables tables, const HistoryQuery& query, Time now, HistoryCursor& cursor,
                const TakeStoredRow& take) {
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
  return PageReader(tables, std::move(condition), cursor, take).Read();
}

}  // namespace drover
