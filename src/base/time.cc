#include "base/time.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <ctime>
#include <optional>
#include <vector>

#include "base/text.h"

namespace drover {
namespace {

constexpr int64_t kMinute = 60;
constexpr int64_t kHour = 60 * kMinute;
constexpr int64_t kDay = 24 * kHour;
// Over a century, and small enough that a Time this far ahead still fits in nanoseconds.
constexpr int64_t kMaxSeconds = 40'000 * kDay;
constexpr uint64_t kLastUnixSecond = 253'402'300'799;  // The end of the year 9999.
constexpr std::string_view kDigits = "0123456789";

std::tm LocalFields(Time time) {
  const std::time_t seconds = UnixSeconds(time);
  std::tm fields = {};
  localtime_r(&seconds, &fields);
  return fields;
}

// Reads the words of a time from left to right. A later word overrides an earlier one.
class TimeReader {
 public:
  TimeReader(std::string_view text, Time now) : rest_(text), now_(now) {}

  std::optional<Time> Read(Looking looking) {
    while (!rest_.empty()) {
      if (!ReadWord()) return std::nullopt;
    }
    if (exact_) return date_ || clock_ ? std::nullopt : exact_;
    if (!date_ && !clock_) return std::nullopt;
    const std::tm today = LocalFields(now_);
    Date date = date_.value_or(DateOf(today));
    if (!date_ && looking == Looking::kAhead && Combine(date) <= now_) ++date.day;
    if (date.year == 0) {
      date.year = DateOf(today).year;
      if (looking == Looking::kAhead && Combine(date) <= now_) ++date.year;
      if (looking == Looking::kBack && date.month > DateOf(today).month) --date.year;
    }
    // The zero value would mean "not set".
    return std::max(Combine(date), Time(Duration(1)));
  }

 private:
  struct Date {
    int year = 0;  // 0 if left out.
    int month = 0;
    int day = 0;  // May run over into the next month.
  };
  struct Clock {
    int hour = 0;
    int minute = 0;
    int second = 0;
  };

  static Date DateOf(const std::tm& t) { return {t.tm_year + 1900, t.tm_mon + 1, t.tm_mday}; }

  Time Combine(Date date) const {
    const Clock clock = clock_.value_or(Clock());
    std::tm fields = {.tm_sec = clock.second,
                      .tm_min = clock.minute,
                      .tm_hour = clock.hour,
                      .tm_mday = date.day,
                      .tm_mon = date.month - 1,
                      .tm_year = date.year - 1900,
                      .tm_isdst = -1};
    return Time(std::chrono::seconds(std::mktime(&fields)));
  }

  bool Take(std::string_view word) {
    if (!StartsWithIgnoreCase(rest_, word)) return false;
    rest_.remove_prefix(word.size());
    return true;
  }

  size_t DigitsAhead() const { return std::min(rest_.find_first_not_of(kDigits), rest_.size()); }

  // -1 if there is no digit.
  int TakeNumber(size_t max_digits) {
    const size_t digits = std::min(DigitsAhead(), max_digits);
    if (digits == 0) return -1;
    const auto number = static_cast<int>(*ParseUnsigned(rest_.substr(0, digits)));
    rest_.remove_prefix(digits);
    return number;
  }

  bool ReadWord() {
    constexpr std::pair<std::string_view, int> kNamedHours[] = {
        {"midnight", 0}, {"elevenses", 11}, {"noon", 12}, {"fika", 15}, {"teatime", 16}};
    for (const auto& [name, hour] : kNamedHours) {
      if (!Take(name)) continue;
      clock_ = Clock{.hour = hour};
      return true;
    }
    if (const bool tomorrow = Take("tomorrow"); tomorrow || Take("today")) {
      date_ = DateOf(LocalFields(now_));
      if (tomorrow) ++date_->day;
      return true;
    }
    if (Take("now")) return ReadOffsetFromNow();
    if (Take(" ") || Take("\t") || Take("-") || Take("T")) return true;
    const size_t digits = DigitsAhead();
    if (digits == 0) return false;
    const std::string_view after = rest_.substr(digits);
    const bool is_clock = after.starts_with(':') || StartsWithIgnoreCase(Trim(after), "am") ||
                          StartsWithIgnoreCase(Trim(after), "pm");
    return is_clock ? ReadClock() : ReadDate();
  }

  bool ReadOffsetFromNow() {
    exact_ = std::chrono::floor<std::chrono::seconds>(now_);
    rest_ = Trim(rest_);
    if (rest_.empty()) return true;
    const bool back = Take("-");
    if (!back && !Take("+")) return false;
    rest_ = Trim(rest_);
    const size_t digits = DigitsAhead();
    const Result<uint64_t> count = ParseUnsigned(rest_.substr(0, digits), kMaxSeconds);
    if (!count.ok()) return false;
    rest_ = Trim(rest_.substr(digits));
    const int64_t seconds = static_cast<int64_t>(*count) * TakeUnitSeconds();
    exact_ = std::max(*exact_ + std::chrono::seconds(back ? -seconds : seconds), Time(Duration(1)));
    return rest_.empty() && seconds <= kMaxSeconds;
  }

  int64_t TakeUnitSeconds() {
    constexpr std::pair<std::string_view, int64_t> kUnits[] = {
        {"second", 1}, {"minute", kMinute}, {"hour", kHour}, {"day", kDay}, {"week", 7 * kDay}};
    for (const auto& [name, seconds] : kUnits) {
      if (!Take(name)) continue;
      Take("s");
      return seconds;
    }
    return 1;
  }

  bool ReadClock() {
    Clock clock = {.hour = TakeNumber(2)};
    if (Take(":")) clock.minute = TakeNumber(2);
    if (Take(":")) clock.second = TakeNumber(2);
    if (DigitsAhead() > 0) return false;
    rest_ = Trim(rest_);
    if (const bool pm = Take("pm"); pm || Take("am")) {
      if (clock.hour > 12) return false;
      clock.hour = clock.hour % 12 + (pm ? 12 : 0);
    }
    clock_ = clock;
    return clock.hour < 24 && clock.minute >= 0 && clock.minute < 60 && clock.second >= 0 &&
           clock.second < 60;
  }

  // YYYY-MM-DD, MM/DD[/YY], MM.DD[.YY] or MMDD[YY].
  bool ReadDate() {
    Date date;
    if (DigitsAhead() == 4 && rest_.size() > 7 && rest_[4] == '-' && rest_[7] == '-') {
      date.year = TakeNumber(4);
      Take("-");
      date.month = TakeNumber(2);
      if (date.year == 0 || !Take("-")) return false;
      date.day = TakeNumber(2);
    } else {
      date.month = TakeNumber(2);
      const bool separated = Take("/") || Take(".");
      date.day = TakeNumber(2);
      if (separated ? Take("/") || Take(".") : DigitsAhead() > 0) {
        if (DigitsAhead() != 2) return false;
        date.year = 2000 + TakeNumber(2);
      }
    }
    date_ = date;
    return DigitsAhead() == 0 && date.month >= 1 && date.month <= 12 && date.day >= 1 &&
           date.day <= 31;
  }

  std::string_view rest_;
  Time now_;
  std::optional<Time> exact_;
  std::optional<Date> date_;
  std::optional<Clock> clock_;
};

const char* RelativeFormat(const std::tm& then) {
  const std::tm now = LocalFields(WallClockNow());
  const int days_ahead = 1000 * (then.tm_year - now.tm_year) + then.tm_yday - now.tm_yday;
  if (days_ahead == -1) return "Ystday %H:%M";
  if (days_ahead == 0) return "%H:%M:%S";
  if (days_ahead == 1) return "Tomorr %H:%M";
  if (then.tm_year != now.tm_year) return "%-d %b %Y";
  return days_ahead < 0 || days_ahead > 6 ? "%-d %b %H:%M" : "%a %H:%M";
}

}  // namespace

Time WallClockNow() { return std::chrono::floor<Duration>(std::chrono::system_clock::now()); }

Result<Duration> ParseDuration(std::string_view text) {
  if (text == "-1" || EqualsIgnoreCase(text, "UNLIMITED") || EqualsIgnoreCase(text, "INFINITE")) {
    return kUnlimited;
  }
  const auto invalid = [&] {
    return Fail("{} is not a duration: use M, M:S, H:M:S, D-H, D-H:M or D-H:M:S", Quoted(text));
  };
  const size_t dash = text.find('-');
  const bool has_days = dash != std::string_view::npos;
  const std::string_view clock = has_days ? text.substr(dash + 1) : text;
  if (clock.empty() || std::count(clock.begin(), clock.end(), ':') > 2) return invalid();
  std::vector<std::string> parts = Split(clock, ':');
  if (has_days) parts.emplace(parts.begin(), text.substr(0, dash));

  constexpr int64_t kUnitSeconds[] = {kDay, kHour, kMinute, 1};
  size_t unit = has_days ? 0 : (parts.size() == 3 ? 1 : 2);
  int64_t seconds = 0;
  for (const std::string& part : parts) {
    if (part.empty() || part.find_first_not_of(kDigits) != std::string::npos) return invalid();
    const Result<uint64_t> count = ParseUnsigned(part, kMaxSeconds);
    seconds += count.ok() ? static_cast<int64_t>(*count) * kUnitSeconds[unit] : kMaxSeconds + 1;
    ++unit;
  }
  if (seconds > kMaxSeconds) {
    return Fail("{} is longer than {} days: use UNLIMITED", Quoted(text), kMaxSeconds / kDay);
  }
  return Duration(std::chrono::seconds(seconds));
}

Result<Duration> ParseTimeLimit(std::string_view text) {
  ASSIGN_OR_RETURN(const Duration duration, ParseDuration(text));
  if (duration == kUnlimited || duration == Duration::zero()) return kUnlimited;
  return Duration(std::chrono::ceil<std::chrono::minutes>(duration));
}

std::string FormatShortDuration(Duration duration) {
  const int64_t seconds = std::max<int64_t>(duration.count() / 1000, 0);
  if (seconds == 0) return "0:00";  // Most lines of a long queue.
  if (seconds >= kDay) return FormatLongDuration(duration);
  if (seconds < kHour) return fmt::format("{}:{:02}", seconds / kMinute, seconds % kMinute);
  return fmt::format("{}:{:02}:{:02}", seconds / kHour, seconds / kMinute % 60, seconds % kMinute);
}

std::string FormatLongDuration(Duration duration) {
  if (duration >= kUnlimited) return "UNLIMITED";
  const int64_t seconds = std::max<int64_t>(duration.count() / 1000, 0);
  std::string clock = fmt::format("{:02}:{:02}:{:02}", seconds / kHour % 24, seconds / kMinute % 60,
                                  seconds % kMinute);
  if (seconds < kDay) return clock;
  return fmt::format("{}-{}", seconds / kDay, clock);
}

Result<Time> ParseTime(std::string_view text, Time now, Looking looking) {
  if (text.starts_with("uts")) {
    const Result<uint64_t> seconds = ParseUnsigned(text.substr(3), kLastUnixSecond);
    if (seconds.ok() && *seconds > 0) return Time(std::chrono::seconds(*seconds));
  } else if (const std::optional<Time> time = TimeReader(text, now).Read(looking)) {
    return *time;
  }
  return Fail("{} is not a time: use YYYY-MM-DD[THH:MM[:SS]], HH:MM[:SS] or now+COUNT[UNIT]",
              Quoted(text));
}

std::string FormatTime(Time time) {
  const std::tm t = LocalFields(time);
  return fmt::format("{:04}-{:02}-{:02}T{:02}:{:02}:{:02}", t.tm_year + 1900, t.tm_mon + 1,
                     t.tm_mday, t.tm_hour, t.tm_min, t.tm_sec);
}

std::string FormatTimeForUser(Time time) {
  const char* const setting = std::getenv("SLURM_TIME_FORMAT");
  const std::string_view name = setting == nullptr ? "" : setting;
  const bool relative = name == "relative";
  if (!relative && name.find('%') == std::string_view::npos) return FormatTime(time);
  const std::tm fields = LocalFields(time);
  std::array<char, 256> text = {};
  const size_t length =
      std::strftime(text.data(), text.size(), relative ? RelativeFormat(fields) : setting, &fields);
  return length == 0 ? FormatTime(time) : std::string(text.data(), length);
}

}  // namespace drover
