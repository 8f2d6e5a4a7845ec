// Changes in the amounts of resources that jobs hold or wait for, by series and second.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/result.h"
#include "model/job.h"

namespace drover {

struct Series {
  // Stored, so only ever appended to.
  enum class Kind : uint8_t { kAccount, kWckey, kAllocated, kWaiting, kReservation };

  Kind kind = Kind::kAllocated;
  std::string user;
  std::string name;  // Of the account or wckey, or the reservation's id.
  auto operator<=>(const Series&) const = default;
  FIELDS(kind, user, name)
};

Series SeriesOfReservation(uint32_t id);

// Gathers changes, of which many cancel out.
class UsageChanges {
 public:
  // By a resource's place in resources(), and perhaps shorter than that. Sums wrap around, so
  // negative changes need no type of their own.
  using Counts = std::vector<uint64_t>;
  using BySecond = std::map<int64_t, Counts>;

  // `before` is the image that `after` replaces, or null.
  void Replace(const Job* before, const Job& after);
  // Adds what Encode() or EncodePart() has made.
  Status Merge(std::string_view encoded);

  // Empty if all have cancelled out.
  std::string Encode() const;
  // Likewise some seconds of one series, as those of a blank Series.
  std::string EncodePart(BySecond::const_iterator first, BySecond::const_iterator last) const;

  const std::vector<std::string>& resources() const { return resources_; }
  const std::map<Series, BySecond>& series() const { return series_; }

 private:
  size_t PlaceOf(std::string_view resource);
  Counts CountsOf(const Tres& tres);
  // Adds `sign` times what the job holds, from `from` until `to` or for good.
  void AddHolding(const Job& job, int64_t from, std::optional<int64_t> to, int sign);
  void AddJob(const Job& job, int sign);
  void Add(const Series& series, const Counts& counts, int64_t from, std::optional<int64_t> to,
           int sign);

  std::vector<std::string> resources_ = {"cpu", "mem", "node", "billing"};
  std::map<Series, BySecond> series_;
};

}  // namespace drover
