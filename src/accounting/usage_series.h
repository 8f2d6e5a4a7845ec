// Amounts of resources that are held over time, kept so that their sum over any period takes a few
// short reads, however many jobs there were. docs/history-format.md describes the tables.
#pragma once

#include <array>
#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "accounting/schema.h"
#include "model/job.h"

namespace drover {

inline constexpr int64_t kSecondsInHour = 3600;
// Of the rows that sum changes. Each is a multiple of the next.
inline constexpr std::array<int64_t, 4> kUsageWidths = {kSecondsInHour * 24 * 32,
                                                        kSecondsInHour * 24, kSecondsInHour, 1};

// By the name of the resource. Sums wrap around, so negative changes need no type of their own.
using Amounts = std::map<std::string, uint64_t, std::less<>>;

// All that it has, tracked or not, so that AccountingStorageTRES can be changed in hindsight.
Amounts AmountsOf(const Tres& tres);
uint64_t AmountOf(const Amounts& amounts, std::string_view tres);

struct Series {
  // Stored, so only ever appended to.
  enum class Kind : uint8_t { kAccount, kWckey, kAllocated, kWaiting, kReservation };

  Kind kind = Kind::kAllocated;
  std::string user;
  std::string name;  // Of the account or wckey, or the reservation's id.
  auto operator<=>(const Series&) const = default;
};

Series SeriesOfReservation(uint32_t id);

// Gathers changes, of which many cancel out, and writes what is left.
class UsageWriter {
 public:
  // `before` is the image that `after` replaces, or null.
  void Replace(const Job* before, const Job& after);
  Status Write(ClusterTables tables) const;

 private:
  // Adds `sign` times what the job holds, from `from` until `to` or for good.
  void AddHolding(const Job& job, int64_t from, std::optional<int64_t> to, int sign);
  void AddJob(const Job& job, int sign);
  void Add(const Series& series, const Amounts& amounts, int64_t from, std::optional<int64_t> to,
           int sign);

  std::map<Series, std::map<int64_t, Amounts>> changes_;  // By second.
};

// Times are seconds since 1970.
class UsageReader {
 public:
  explicit UsageReader(ClusterTables tables) : tables_(tables) {}

  Result<std::vector<std::pair<Series, int64_t>>> List(Series::Kind kind);
  // 0, which has no usage, if there is no such series.
  Result<int64_t> Find(const Series& series);
  // Amounts times seconds, without zeros.
  Result<Amounts> Sum(int64_t series, int64_t from, int64_t to);
  // The sums between each cut and the next. All but the outer two are consecutive whole hours.
  Result<std::vector<uint64_t>> SumBetween(int64_t series, std::string_view tres,
                                           const std::vector<int64_t>& cuts);

 private:
  struct Reading {
    Amounts level;
    Amounts total;  // Of all time before.
  };

  Result<Reading> ReadAt(int64_t series, int64_t second);

  ClusterTables tables_;
};

}  // namespace drover
