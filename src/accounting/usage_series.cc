#include "accounting/usage_series.h"

#include <algorithm>

#include "base/text.h"
#include "model/federated_job.h"
#include "model/tres.h"

namespace drover {
namespace {

constexpr const char* kReadChangesSql =
    "SELECT start_s, tres, delta, moment FROM drover_usage "
    "WHERE width_s = ? AND series = ? AND start_s >= ? AND start_s < ?";

SqlValues KeyOf(ClusterTables tables, const Series& series) {
  return {tables.cluster, static_cast<int64_t>(series.kind), KeyColumn(series.user),
          KeyColumn(series.name)};
}

Result<int64_t> FindSeries(ClusterTables tables, const Series& series) {
  return tables.database.ReadInteger(
      "SELECT id FROM drover_series WHERE cluster = ? AND kind = ? AND user_name = ? AND name = ?",
      KeyOf(tables, series));
}

Result<int64_t> FindOrAddSeries(ClusterTables tables, const Series& series) {
  ASSIGN_OR_RETURN(const int64_t id, FindSeries(tables, series));
  if (id != 0) return id;
  RETURN_IF_ERROR(tables.database.Run(
      "INSERT INTO drover_series (cluster, kind, user_name, name) VALUES (?, ?, ?, ?)",
      KeyOf(tables, series)));
  return tables.database.last_key();
}

const char* AddingClause(Database::Dialect dialect) {
  return dialect == Database::Dialect::kSqlite
             ? "ON CONFLICT DO UPDATE SET delta = delta + excluded.delta, "
               "moment = moment + excluded.moment"
             : "ON DUPLICATE KEY UPDATE delta = delta + VALUES(delta), "
               "moment = moment + VALUES(moment)";
}

// As sacct rounds it, so that the two agree.
int64_t SuspendedSeconds(const Job& job) {
  return std::chrono::round<std::chrono::seconds>(job.suspended_for).count();
}

// When it gave its resources up, if it has. Requires a job that has started.
std::optional<int64_t> StopOf(const Job& job) {
  if (job.state == JobState::kRunning) return std::nullopt;
  return UnixSeconds(
      std::max(HasEnded(job.state) ? job.end_time : job.suspend_time, job.start_time));
}

// A suspension that is rounded up can outlast its job by a second.
uint64_t NotNegative(uint64_t sum) { return static_cast<int64_t>(sum) < 0 ? 0 : sum; }

}  // namespace

Amounts AmountsOf(const Tres& tres) {
  Amounts amounts;
  for (TresAmount& amount : ListAllTres(tres)) amounts[std::move(amount.name)] = amount.count;
  return amounts;
}

uint64_t AmountOf(const Amounts& amounts, std::string_view tres) {
  const auto found = amounts.find(tres);
  return found == amounts.end() ? 0 : found->second;
}

Series SeriesOfReservation(uint32_t id) {
  return {.kind = Series::Kind::kReservation, .name = std::to_string(id)};
}

void UsageWriter::Replace(const Job* before, const Job& after) {
  if (before != nullptr) AddJob(*before, -1);
  AddJob(after, 1);
  // An image has only the total of its suspensions, so each is taken off as it ends.
  const int64_t pause = SuspendedSeconds(after) - (before ? SuspendedSeconds(*before) : 0);
  if (pause == 0) return;
  const int64_t from = before != nullptr && before->state == JobState::kSuspended
                           ? UnixSeconds(before->suspend_time)
                           : UnixSeconds(after.suspend_time) - pause;
  AddHolding(after, from, from + pause, -1);
}

void UsageWriter::AddJob(const Job& job, int sign) {
  if (HasStarted(job)) AddHolding(job, UnixSeconds(job.start_time), StopOf(job), sign);
  if (!IsSet(job.eligible_time)) return;
  std::optional<int64_t> until;
  if (job.state != JobState::kPending) {
    until = UnixSeconds(std::max(HasStarted(job) || IsAway(job) ? job.start_time : job.end_time,
                                 job.eligible_time));
  }
  const uint64_t tasks = IsArray(job) ? job.array.tasks.size() : 1;
  Add({.kind = Series::Kind::kWaiting}, {{"cpu", job.requested.cpus * tasks}},
      UnixSeconds(job.eligible_time), until, sign);
}

void UsageWriter::AddHolding(const Job& job, int64_t from, std::optional<int64_t> to, int sign) {
  if (from == to) return;
  const Amounts amounts = AmountsOf(Allocated(job));
  const JobRequest& request = *job.request;
  Add({.kind = Series::Kind::kAllocated}, amounts, from, to, sign);
  Add({Series::Kind::kAccount, job.owner.user, ToLower(request.account)}, amounts, from, to, sign);
  if (!request.wckey.empty()) {
    const std::string_view wckey = request.wckey;
    Add({Series::Kind::kWckey, job.owner.user, ToLower(wckey.substr(wckey.starts_with('*')))},
        amounts, from, to, sign);
  }
  if (job.started.reservation_id != 0)
    Add(SeriesOfReservation(job.started.reservation_id), amounts, from, to, sign);
}

void UsageWriter::Add(const Series& series, const Amounts& amounts, int64_t from,
                      std::optional<int64_t> to, int sign) {
  if (from == to) return;
  std::map<int64_t, Amounts>& by_second = changes_[series];
  for (const auto& [tres, count] : amounts) {
    by_second[from][tres] += count * static_cast<uint64_t>(sign);
    if (to) by_second[*to][tres] -= count * static_cast<uint64_t>(sign);
  }
}

Status UsageWriter::Write(ClusterTables tables) const {
  RowWriter writer(tables.database,
                   "INSERT INTO drover_usage (width_s, series, start_s, tres, delta, moment)",
                   AddingClause(tables.database.dialect()));
  for (const auto& [series, by_second] : changes_) {
    // By width, start and resource: the change and its moment.
    std::map<std::tuple<int64_t, int64_t, std::string_view>, std::pair<uint64_t, uint64_t>> rows;
    for (const auto& [second, amounts] : by_second) {
      for (const auto& [tres, change] : amounts) {
        if (change == 0) continue;
        for (const int64_t width : kUsageWidths) {
          auto& [sum, moment] = rows[{width, second - second % width, tres}];
          sum += change;
          moment += change * static_cast<uint64_t>(second % width);
        }
      }
    }
    if (rows.empty()) continue;
    ASSIGN_OR_RETURN(const int64_t id, FindOrAddSeries(tables, series));
    for (const auto& [key, sums] : rows) {
      const auto& [width, start, tres] = key;
      RETURN_IF_ERROR(
          writer.Add({width, id, start, KeyColumn(tres), static_cast<int64_t>(sums.first),
                      static_cast<int64_t>(sums.second)}));
    }
  }
  return writer.Flush();
}

Result<std::vector<std::pair<Series, int64_t>>> UsageReader::List(Series::Kind kind) {
  std::vector<std::pair<Series, int64_t>> all;
  RETURN_IF_ERROR(tables_.database.Run(
      "SELECT user_name, name, id FROM drover_series WHERE cluster = ? AND kind = ?",
      {tables_.cluster, static_cast<int64_t>(kind)}, [&](const SqlRow& row) {
        all.emplace_back(Series{kind, std::string(row.Bytes(0)), std::string(row.Bytes(1))},
                         row.Integer(2));
        return true;
      }));
  return all;
}

Result<int64_t> UsageReader::Find(const Series& series) { return FindSeries(tables_, series); }

Result<UsageReader::Reading> UsageReader::ReadAt(int64_t series, int64_t second) {
  Reading reading;
  const auto add = [&](const SqlRow& row) {
    const std::string tres(row.Bytes(1));
    const auto change = static_cast<uint64_t>(row.Integer(2));
    reading.level[tres] += change;
    reading.total[tres] += change * static_cast<uint64_t>(second - row.Integer(0)) -
                           static_cast<uint64_t>(row.Integer(3));
    return true;
  };
  int64_t reached = 0;
  for (const int64_t width : kUsageWidths) {
    const int64_t until = second - second % width;
    if (until > reached)
      RETURN_IF_ERROR(tables_.database.Run(kReadChangesSql, {width, series, reached, until}, add));
    reached = until;
  }
  return reading;
}

Result<Amounts> UsageReader::Sum(int64_t series, int64_t from, int64_t to) {
  ASSIGN_OR_RETURN(const Reading first, ReadAt(series, from));
  ASSIGN_OR_RETURN(Reading last, ReadAt(series, to));
  for (auto& [tres, total] : last.total) total = NotNegative(total - AmountOf(first.total, tres));
  std::erase_if(last.total, [](const auto& entry) { return entry.second == 0; });
  return std::move(last.total);
}

Result<std::vector<uint64_t>> UsageReader::SumBetween(int64_t series, std::string_view tres,
                                                      const std::vector<int64_t>& cuts) {
  const size_t last = cuts.size() - 1;
  std::vector<uint64_t> sums(last);
  for (const size_t outer : {size_t{0}, last - 1}) {
    ASSIGN_OR_RETURN(const Amounts sum, Sum(series, cuts[outer], cuts[outer + 1]));
    sums[outer] = AmountOf(sum, tres);
  }
  if (last < 3) return sums;
  std::vector<std::pair<uint64_t, uint64_t>> changes(last);
  RETURN_IF_ERROR(tables_.database.Run(
      kReadChangesSql, {kSecondsInHour, series, cuts[1], cuts[last - 1]}, [&](const SqlRow& row) {
        const auto hour = static_cast<size_t>((row.Integer(0) - cuts[1]) / kSecondsInHour);
        if (row.Bytes(1) == tres) changes[hour + 1] = {row.Integer(2), row.Integer(3)};
        return true;
      }));
  ASSIGN_OR_RETURN(const Reading start, ReadAt(series, cuts[1]));
  uint64_t level = AmountOf(start.level, tres);
  for (size_t i = 1; i + 1 < last; ++i) {
    level += changes[i].first;
    sums[i] = NotNegative(level * uint64_t{kSecondsInHour} - changes[i].second);
  }
  return sums;
}

}  // namespace drover
