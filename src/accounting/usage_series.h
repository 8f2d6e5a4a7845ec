// Amounts of resources that are held over time, kept so that their sum over any period takes a few
// short reads, however many jobs there were. docs/history-format.md describes the tables.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "accounting/schema.h"
#include "accounting/usage_changes.h"

namespace drover {

inline constexpr int64_t kSecondsInHour = 3600;
// Of the rows that sum changes. Each is a multiple of the next.
inline constexpr std::array<int64_t, 3> kUsageWidths = {kSecondsInHour * 24 * 32,
                                                        kSecondsInHour * 24, kSecondsInHour};

// By the name of the resource. Sums wrap around, so negative changes need no type of their own.
using Amounts = std::map<std::string, uint64_t, std::less<>>;

// All that it has, tracked or not, so that AccountingStorageTRES can be changed in hindsight.
Amounts AmountsOf(const Tres& tres);
uint64_t AmountOf(const Amounts& amounts, std::string_view tres);

// To add to the sums takes a dozen rows for each user, so changes are first written as one row of
// recent ones, and added to the sums once there are many.
Status WriteUsage(ClusterTables tables, const UsageChanges& changes);
// Moves the recent changes into the sums.
Status SumUpRecentUsage(ClusterTables tables);

// Times are seconds since 1970.
class UsageReader {
 public:
  // Where a series' changes are. Valid as long as the reader is.
  struct Found {
    int64_t id = 0;  // 0 has no sums.
    const UsageChanges::BySecond* recent = nullptr;
  };

  static Result<UsageReader> Open(ClusterTables tables);

  Result<std::map<Series, Found>> List(Series::Kind kind);
  Result<Found> Find(const Series& series);
  // Amounts times seconds, without zeros.
  Result<Amounts> Sum(Found series, int64_t from, int64_t to);
  // The sums between each cut and the next. All but the outer two are consecutive whole hours.
  Result<std::vector<uint64_t>> SumBetween(Found series, std::string_view tres,
                                           const std::vector<int64_t>& cuts);

 private:
  struct Reading;

  explicit UsageReader(ClusterTables tables) : tables_(tables) {}

  Result<Reading> ReadAt(Found series, int64_t second);

  ClusterTables tables_;
  UsageChanges recent_;
};

}  // namespace drover
