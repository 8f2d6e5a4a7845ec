#include "model/cron_times.h"

#include <algorithm>
#include <array>
#include <ctime>
#include <string>
#include <utility>
#include <vector>

#include "base/text.h"

namespace drover {
namespace {

using std::chrono::days;
using std::chrono::hours;
using std::chrono::minutes;
using std::chrono::seconds;
using std::chrono::sys_days;

struct Scale {
  std::string_view what;
  uint32_t least = 0;
  uint32_t most = 0;
  std::string_view names;  // Of the values from `least` on.
};

constexpr auto kScales = std::to_array<Scale>({
    {"minute", 0, 59},
    {"hour", 0, 23},
    {"day of month", 1, 31},
    {"month", 1, 12,
     "january,february,march,april,may,june,july,august,september,october,november,december"},
    {"day of week", 0, 7, "sunday,monday,tuesday,wednesday,thursday,friday,saturday"},
});

constexpr auto kShortcuts = std::to_array<std::pair<std::string_view, std::string_view>>({
    {"@yearly", "0 0 1 1 *"},
    {"@annually", "0 0 1 1 *"},
    {"@monthly", "0 0 1 * *"},
    {"@weekly", "0 0 * * 0"},
    {"@daily", "0 0 * * *"},
    {"@midnight", "0 0 * * *"},
    {"@hourly", "0 * * * *"},
    {"@elevenses", "0 11 * * *"},
    {"@fika", "0 15 * * *"},
    {"@teatime", "0 16 * * *"},
});

Result<uint32_t> ParseValue(std::string_view text, const Scale& scale) {
  constexpr size_t kLeastLetters = 3;
  uint32_t value = scale.least;
  for (const std::string& name : SplitList(scale.names)) {
    if (text.size() >= kLeastLetters && StartsWithIgnoreCase(name, text)) return value;
    ++value;
  }
  const Result<uint64_t> number = ParseUnsigned(text, scale.most);
  if (number.ok() && *number >= scale.least) return static_cast<uint32_t>(*number);
  return Fail("the {} {} is not from {} to {}{}", scale.what, Quoted(text), scale.least, scale.most,
              scale.names.empty() ? "" : ", or a name");
}

// *, A or A-B, each with a /STEP or not.
Status AddItem(std::string_view item, const Scale& scale, std::bitset<64>& values) {
  const size_t slash = item.find('/');
  const std::string_view range = item.substr(0, slash);
  uint64_t step = 1;
  if (slash != std::string_view::npos) {
    const Result<uint64_t> given = ParseUnsigned(item.substr(slash + 1), scale.most + 1);
    if (!given.ok() || *given == 0)
      return Fail("the step of the {} {} is not from 1 to {}", scale.what, Quoted(item),
                  scale.most + 1);
    step = *given;
  }
  uint32_t first = scale.least;
  uint32_t last = scale.most;
  if (range != "*") {
    const size_t dash = range.find('-');
    ASSIGN_OR_RETURN(first, ParseValue(range.substr(0, dash), scale));
    if (dash != std::string_view::npos) {
      ASSIGN_OR_RETURN(last, ParseValue(range.substr(dash + 1), scale));
      if (&scale == &kScales.back() && last == 0 && first != 0) last = 7;  // As in fri-sun.
    } else if (slash == std::string_view::npos) {
      last = first;
    }
  }
  if (first > last) return Fail("the {} range {} runs backwards", scale.what, Quoted(range));
  for (uint64_t value = first; value <= last; value += step) values.set(value);
  return {};
}

Result<std::vector<std::string>> FieldsOf(std::string_view text) {
  if (text.starts_with('@')) {
    const auto* shortcut = std::ranges::find_if(
        kShortcuts, [&](const auto& each) { return EqualsIgnoreCase(each.first, text); });
    if (shortcut == kShortcuts.end())
      return Fail("{} is none of @hourly, @daily, @weekly, @monthly and @yearly", Quoted(text));
    text = shortcut->second;
  }
  std::string plain(text);
  std::ranges::replace(plain, '\t', ' ');
  std::vector<std::string> fields = Split(plain, ' ');
  std::erase(fields, "");
  if (fields.size() != kScales.size())
    return Fail("five fields are needed: minute, hour, day of month, month and day of week");
  return fields;
}

seconds OffsetAt(Time time) {
  const time_t instant = UnixSeconds(time);
  tm local{};
  localtime_r(&instant, &local);
  return seconds(local.tm_gmtoff);
}

// When the clock shows `wall`, on a day near which its offset goes from `before` to `after`.
std::vector<Time> InstantsOf(Time wall, seconds before, seconds after, bool exactly_once) {
  std::vector<Time> instants;
  for (const seconds offset : {std::max(before, after), std::min(before, after)}) {
    if (OffsetAt(wall - offset) == offset) instants.push_back(wall - offset);
  }
  if (!exactly_once) return instants;
  if (!instants.empty()) return {instants.front()};
  Time jump = wall - after;
  while (jump < wall - before && OffsetAt(jump) != after) jump += minutes(1);
  return {jump};
}

}  // namespace

Result<CronTimes> CronTimes::Parse(std::string_view text) {
  ASSIGN_OR_RETURN(const std::vector<std::string> words, FieldsOf(Trim(text)));
  CronTimes times;
  const std::array fields = {&times.minutes_, &times.hours_, &times.days_, &times.months_,
                             &times.weekdays_};
  for (size_t i = 0; i < fields.size(); ++i) {
    fields[i]->starred = words[i].starts_with('*');
    for (const std::string& item : Split(words[i], ','))
      RETURN_IF_ERROR(AddItem(item, kScales[i], fields[i]->values));
  }
  if (times.weekdays_.values[7]) times.weekdays_.values.set(0);
  // In 28 years, each date falls on each day of the week.
  constexpr sys_days kFirst = std::chrono::year(2000) / 1 / 1;
  for (sys_days day = kFirst; day < kFirst + days(28 * 366); day += days(1)) {
    if (times.FallsOn(day)) return times;
  }
  return Fail("none of the months {} has a day {}", Quoted(words[3]), Quoted(words[2]));
}

bool CronTimes::FallsOn(sys_days day) const {
  const std::chrono::year_month_day date(day);
  if (!months_.values[static_cast<unsigned>(date.month())]) return false;
  const bool by_date = days_.values[static_cast<unsigned>(date.day())];
  const bool by_weekday = weekdays_.values[std::chrono::weekday(day).c_encoding()];
  return days_.starred || weekdays_.starred ? by_date && by_weekday : by_date || by_weekday;
}

Time CronTimes::FirstOn(sys_days day, Time after) const {
  const seconds old_offset = OffsetAt(day - days(1));
  const seconds new_offset = OffsetAt(day + days(2));
  Time first;
  for (size_t hour = 0; hour < 24; ++hour) {
    for (size_t minute = 0; hours_.values[hour] && minute < 60; ++minute) {
      if (!minutes_.values[minute]) continue;
      const Time wall = day + hours(hour) + minutes(minute);
      if (old_offset == new_offset) {
        if (wall - old_offset > after) return wall - old_offset;
        continue;
      }
      for (const Time instant : InstantsOf(wall, old_offset, new_offset, !hours_.starred)) {
        if (instant > after && (!IsSet(first) || instant < first)) first = instant;
      }
    }
  }
  return first;
}

Time CronTimes::After(Time time) const {
  const sys_days today = std::chrono::floor<days>(time + OffsetAt(time));
  for (sys_days day = today; day < today + days(50 * 366); day += days(1)) {
    if (!FallsOn(day)) continue;
    if (const Time first = FirstOn(day, time); IsSet(first)) return first;
  }
  // The clock skips each of its times.
  return time + days(50 * 366);
}

}  // namespace drover
