// When a crontab's entry recurs: cron's five fields.
#pragma once

#include <bitset>
#include <cstddef>
#include <string_view>

#include "base/result.h"
#include "base/time.h"

namespace drover {

inline constexpr size_t kMaxCrontabBytes = size_t{256} << 10;
inline constexpr size_t kMaxCronEntries = 500;

class CronTimes {
 public:
  // MINUTE HOUR DAY MONTH WEEKDAY, or an @ shortcut. Refuses times that never come.
  static Result<CronTimes> Parse(std::string_view text);

  // The first that is later than `time`, by the local time zone. As in cron, an entry for certain
  // hours comes once in an hour that the clock repeats, and right after one that it skips. One
  // whose hours begin with * goes by the time that passes.
  Time After(Time time) const;

 private:
  struct Field {
    std::bitset<64> values;
    bool starred = false;
  };

  bool FallsOn(std::chrono::sys_days day) const;
  // Not set if there is none.
  Time FirstOn(std::chrono::sys_days day, Time after) const;

  Field minutes_;
  Field hours_;
  Field days_;
  Field months_;
  Field weekdays_;
};

}  // namespace drover
