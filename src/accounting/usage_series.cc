#include "accounting/usage_series.h"

#include <algorithm>

#include "model/tres.h"

namespace drover {
namespace {

// Every report reads the recent changes whole, and summing them up holds the history up.
constexpr int64_t kMaxRecentBytes = int64_t{2} << 20;
constexpr int64_t kBytesCountedForRow = 2048;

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

// Returns the id of the last row, or 0.
Result<int64_t> ReadRecent(ClusterTables tables, UsageChanges& recent) {
  int64_t last = 0;
  RETURN_IF_ERROR(
      tables.database.Run("SELECT id, changes FROM drover_recent_usage WHERE cluster = ?",
                          {tables.cluster}, [&](const SqlRow& row) -> Result<bool> {
                            last = std::max(last, row.Integer(0));
                            RETURN_IF_ERROR(recent.Merge(row.Bytes(1)));
                            return true;
                          }));
  return last;
}

class SumWriter {
 public:
  // `part` tells these rows of seconds from all others.
  SumWriter(ClusterTables tables, const UsageChanges& changes, int64_t part)
      : tables_(tables),
        changes_(changes),
        part_(part),
        sums_(tables.database,
              "INSERT INTO drover_usage (width_s, series, start_s, tres, delta, moment)",
              AddingClause(tables.database.dialect())),
        seconds_(tables.database,
                 "INSERT INTO drover_usage_seconds (cluster, start_s, series, part, changes)") {}

  Status Write() {
    for (const auto& [series, by_second] : changes_.series()) {
      ASSIGN_OR_RETURN(const int64_t id, FindOrAddSeries(tables_, series));
      for (const int64_t width : kUsageWidths) {
        for (auto next = by_second.begin(); next != by_second.end();) {
          const int64_t start = next->first - next->first % width;
          const auto last = by_second.lower_bound(start + width);
          RETURN_IF_ERROR(WriteStretch(id, width, start, std::exchange(next, last), last));
        }
      }
    }
    RETURN_IF_ERROR(sums_.Flush());
    return seconds_.Flush();
  }

 private:
  using Iterator = UsageChanges::BySecond::const_iterator;

  Status WriteStretch(int64_t series, int64_t width, int64_t start, Iterator first, Iterator last) {
    const std::vector<std::string>& resources = changes_.resources();
    for (size_t i = 0; i < resources.size(); ++i) {
      uint64_t sum = 0;
      uint64_t moment = 0;
      for (auto next = first; next != last; ++next) {
        const uint64_t change = i < next->second.size() ? next->second[i] : 0;
        sum += change;
        moment += change * static_cast<uint64_t>(next->first - start);
      }
      if (sum == 0 && moment == 0) continue;
      RETURN_IF_ERROR(sums_.Add({width, series, start, KeyColumn(resources[i]),
                                 static_cast<int64_t>(sum), static_cast<int64_t>(moment)}));
    }
    if (width != kSecondsInHour) return {};
    const std::string encoded = changes_.EncodePart(first, last);
    if (encoded.empty()) return {};
    return seconds_.Add({tables_.cluster, start, series, part_, SqlBlob{encoded}});
  }

  ClusterTables tables_;
  const UsageChanges& changes_;
  const int64_t part_;
  RowWriter sums_;
  RowWriter seconds_;
};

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

Status WriteUsage(ClusterTables tables, const UsageChanges& changes) {
  const std::string encoded = changes.Encode();
  if (encoded.empty()) return {};
  ASSIGN_OR_RETURN(int64_t bytes,
                   tables.database.ReadInteger("SELECT bytes_so_far FROM drover_recent_usage "
                                               "WHERE cluster = ? ORDER BY id DESC LIMIT 1",
                                               {tables.cluster}));
  bytes += std::ssize(encoded) + kBytesCountedForRow;
  RETURN_IF_ERROR(tables.database.Run(
      "INSERT INTO drover_recent_usage (cluster, bytes_so_far, changes) VALUES (?, ?, ?)",
      {tables.cluster, bytes, SqlBlob{encoded}}));
  return bytes < kMaxRecentBytes ? Status() : SumUpRecentUsage(tables);
}

Status SumUpRecentUsage(ClusterTables tables) {
  UsageChanges recent;
  ASSIGN_OR_RETURN(const int64_t last, ReadRecent(tables, recent));
  if (last == 0) return {};
  RETURN_IF_ERROR(SumWriter(tables, recent, last).Write());
  return tables.database.Run("DELETE FROM drover_recent_usage WHERE cluster = ?", {tables.cluster});
}

struct UsageReader::Reading {
  void Add(const std::string& tres, int64_t since, uint64_t change, uint64_t moment) {
    level[tres] += change;
    total[tres] += change * static_cast<uint64_t>(second - since) - moment;
  }

  void Add(const std::vector<std::string>& resources, const UsageChanges::BySecond& changes) {
    for (const auto& [since, counts] : changes) {
      if (since >= second) break;
      for (size_t i = 0; i < counts.size(); ++i) {
        if (counts[i] != 0) Add(resources[i], since, counts[i], 0);
      }
    }
  }

  int64_t second = 0;
  Amounts level;
  Amounts total;  // Of all time before.
};

Result<UsageReader> UsageReader::Open(ClusterTables tables) {
  UsageReader reader(tables);
  RETURN_IF_ERROR(ReadRecent(tables, reader.recent_));
  return reader;
}

Result<std::map<Series, UsageReader::Found>> UsageReader::List(Series::Kind kind) {
  std::map<Series, Found> all;
  RETURN_IF_ERROR(tables_.database.Run(
      "SELECT user_name, name, id FROM drover_series WHERE cluster = ? AND kind = ?",
      {tables_.cluster, static_cast<int64_t>(kind)}, [&](const SqlRow& row) {
        all[{kind, std::string(row.Bytes(0)), std::string(row.Bytes(1))}].id = row.Integer(2);
        return true;
      }));
  for (const auto& [series, by_second] : recent_.series()) {
    if (series.kind == kind) all[series].recent = &by_second;
  }
  return all;
}

Result<UsageReader::Found> UsageReader::Find(const Series& series) {
  ASSIGN_OR_RETURN(const int64_t id, FindSeries(tables_, series));
  const auto recent = recent_.series().find(series);
  return Found{id, recent == recent_.series().end() ? nullptr : &recent->second};
}

Result<UsageReader::Reading> UsageReader::ReadAt(Found series, int64_t second) {
  Reading reading = {second};
  if (series.recent != nullptr) reading.Add(recent_.resources(), *series.recent);
  const auto add = [&](const SqlRow& row) {
    reading.Add(std::string(row.Bytes(1)), row.Integer(0), static_cast<uint64_t>(row.Integer(2)),
                static_cast<uint64_t>(row.Integer(3)));
    return true;
  };
  int64_t reached = 0;
  for (const int64_t width : kUsageWidths) {
    const int64_t until = second - second % width;
    if (until > reached) {
      RETURN_IF_ERROR(
          tables_.database.Run(kReadChangesSql, {width, series.id, reached, until}, add));
    }
    reached = until;
  }
  if (reached == second) return reading;
  UsageChanges of_hour;
  RETURN_IF_ERROR(tables_.database.Run(
      "SELECT changes FROM drover_usage_seconds WHERE cluster = ? AND start_s = ? AND series = ?",
      {tables_.cluster, reached, series.id}, [&](const SqlRow& row) -> Result<bool> {
        RETURN_IF_ERROR(of_hour.Merge(row.Bytes(0)));
        return true;
      }));
  for (const auto& [blank, by_second] : of_hour.series())
    reading.Add(of_hour.resources(), by_second);
  return reading;
}

Result<Amounts> UsageReader::Sum(Found series, int64_t from, int64_t to) {
  ASSIGN_OR_RETURN(const Reading first, ReadAt(series, from));
  ASSIGN_OR_RETURN(Reading last, ReadAt(series, to));
  for (auto& [tres, total] : last.total) total = NotNegative(total - AmountOf(first.total, tres));
  std::erase_if(last.total, [](const auto& entry) { return entry.second == 0; });
  return std::move(last.total);
}

Result<std::vector<uint64_t>> UsageReader::SumBetween(Found series, std::string_view tres,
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
      kReadChangesSql, {kSecondsInHour, series.id, cuts[1], cuts[last - 1]},
      [&](const SqlRow& row) {
        const auto hour = static_cast<size_t>((row.Integer(0) - cuts[1]) / kSecondsInHour);
        if (row.Bytes(1) == tres) changes[hour + 1] = {row.Integer(2), row.Integer(3)};
        return true;
      }));
  if (series.recent != nullptr) {
    const std::vector<std::string>& resources = recent_.resources();
    const auto place = static_cast<size_t>(std::ranges::find(resources, tres) - resources.begin());
    for (const auto& [second, counts] : *series.recent) {
      if (second < cuts[1] || second >= cuts[last - 1] || place >= counts.size()) continue;
      auto& [sum, moment] = changes[static_cast<size_t>((second - cuts[1]) / kSecondsInHour) + 1];
      sum += counts[place];
      moment += counts[place] * static_cast<uint64_t>(second % kSecondsInHour);
    }
  }
  ASSIGN_OR_RETURN(const Reading start, ReadAt(series, cuts[1]));
  uint64_t level = AmountOf(start.level, tres);
  for (size_t i = 1; i + 1 < last; ++i) {
    level += changes[i].first;
    sums[i] = NotNegative(level * uint64_t{kSecondsInHour} - changes[i].second);
  }
  return sums;
}

}  // namespace drover
