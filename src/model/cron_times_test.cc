#include "model/cron_times.h"

#include <gmock/gmock.h>

#include <cstdlib>
#include <ctime>

#include "base/text.h"

namespace drover {
namespace {

using testing::HasSubstr;

constexpr const char* kBerlin = "CET-1CEST,M3.5.0,M10.5.0/3";

class CronTimesTest : public testing::Test {
 protected:
  CronTimesTest() {
    if (const char* zone = std::getenv("TZ")) usual_zone_ = zone;
    SetZone("UTC0");
  }
  ~CronTimesTest() override { SetZone(usual_zone_ ? usual_zone_->c_str() : nullptr); }

  static void SetZone(const char* zone) {
    EXPECT_EQ(zone != nullptr ? setenv("TZ", zone, 1) : unsetenv("TZ"), 0);
    tzset();
  }

  // The next `count` after a local time, each as `format` shows it. Or the error.
  static std::string Next(std::string_view text, std::string_view from, int count,
                          const char* format = "%F %R") {
    const Result<CronTimes> times = CronTimes::Parse(text);
    if (!times.ok()) return times.error().message;
    Time time = *ParseTime(from, Time(), Looking::kAhead);
    std::vector<std::string> shown;
    for (int i = 0; i < count; ++i) {
      time = times->After(time);
      const time_t instant = UnixSeconds(time);
      tm local{};
      std::string& line = shown.emplace_back(64, '\0');
      line.resize(strftime(line.data(), line.size(), format, localtime_r(&instant, &local)));
    }
    return Join(shown, ", ");
  }

  std::optional<std::string> usual_zone_;
};

TEST_F(CronTimesTest, ListsRangesStepsAndNamesCombine) {
  EXPECT_EQ(Next("* * * * *", "2026-12-31T23:58:00", 2), "2026-12-31 23:59, 2027-01-01 00:00");
  EXPECT_EQ(Next("1-2,30\t 8-11/2 * * wed", "2026-03-04T08:01:30", 6, "%d %R"),
            "04 08:02, 04 08:30, 04 10:01, 04 10:02, 04 10:30, 11 08:01");
  EXPECT_EQ(Next("50/4 0 1 JAN,July *", "2026-01-01T00:55:00", 2),
            "2026-01-01 00:58, 2026-07-01 00:50");
  EXPECT_EQ(Next("0 0 * * fri-sun", "2026-03-02", 4, "%a"), "Fri, Sat, Sun, Fri");
  EXPECT_EQ(Next("0 0 * * 7", "2026-03-02", 1, "%a"), "Sun");
  EXPECT_EQ(Next("0 0 31 * *", "2026-01-31T00:00:01", 2, "%F"), "2026-03-31, 2026-05-31");
  EXPECT_EQ(Next("0 0 29 2 *", "2096-03-01", 1, "%F"), "2104-02-29");
}

TEST_F(CronTimesTest, EitherKindOfDayWillDoUnlessOneIsStarred) {
  EXPECT_EQ(Next("0 0 4 * mon", "2026-03-01", 3, "%a %d"), "Mon 02, Wed 04, Mon 09");
  EXPECT_EQ(Next("0 0 */2 * mon", "2026-03-01", 2, "%a %d"), "Mon 09, Mon 23");
}

TEST_F(CronTimesTest, ShortcutsStandForFields) {
  for (const auto& [shortcut, next] : {std::pair("@hourly", "2026-03-04 13:00"),
                                       {"@daily", "2026-03-05 00:00"},
                                       {"@midnight", "2026-03-05 00:00"},
                                       {"@weekly", "2026-03-08 00:00"},
                                       {"@monthly", "2026-04-01 00:00"},
                                       {"@yearly", "2027-01-01 00:00"},
                                       {"@annually", "2027-01-01 00:00"},
                                       {"@elevenses", "2026-03-05 11:00"},
                                       {"@fika", "2026-03-04 15:00"},
                                       {"@teatime", "2026-03-04 16:00"}})
    EXPECT_EQ(Next(shortcut, "2026-03-04T12:00:00", 1), next) << shortcut;
}

TEST_F(CronTimesTest, ErrorsNameTheField) {
  for (const auto& [text, error] : {std::pair("60 * * * *", "minute"),
                                    {"* 24 * * *", "hour"},
                                    {"* * 0 * *", "day of month"},
                                    {"* * * ja *", "month"},
                                    {"* * * * 8", "day of week"},
                                    {"5-1 * * * *", "backwards"},
                                    {"*/0 * * * *", "step"},
                                    {"*/90 * * * *", "step"},
                                    {"1,,2 * * * *", "minute"},
                                    {"* * * *", "five fields"},
                                    {"", "five fields"},
                                    {"@reboot", "none of @hourly"},
                                    {"0 0 30 feb *", "has a day"}})
    EXPECT_THAT(Next(text, "2026-01-01", 1), HasSubstr(error)) << text;
}

TEST_F(CronTimesTest, ASkippedHoursJobComesRightAfterIt) {
  SetZone(kBerlin);
  EXPECT_EQ(Next("15,30 2 * * *", "2026-03-28T12:00:00", 2, "%d %R %Z"),
            "29 03:00 CEST, 30 02:15 CEST");
  EXPECT_EQ(Next("30 * * * *", "2026-03-29T01:00:00", 2, "%R %Z"), "01:30 CET, 03:30 CEST");
  EXPECT_EQ(Next("0 12 * * *", "2026-03-27T13:00:00", 3, "%d %R"), "28 12:00, 29 12:00, 30 12:00");
  // Here midnight is skipped.
  SetZone("<-04>4<-03>,M9.1.6/24,M4.1.6/24");
  EXPECT_EQ(Next("@daily", "2026-09-05T12:00:00", 2, "%d %R"), "06 01:00, 07 00:00");
}

TEST_F(CronTimesTest, ARepeatedHoursJobComesOnceUnlessItIsHourly) {
  SetZone(kBerlin);
  EXPECT_EQ(Next("30 2 * * *", "2026-10-24T12:00:00", 2, "%d %R %Z"),
            "25 02:30 CEST, 26 02:30 CET");
  EXPECT_EQ(Next("*/30 * * * *", "2026-10-25T01:45:00", 5, "%R %Z"),
            "02:00 CEST, 02:30 CEST, 02:00 CET, 02:30 CET, 03:00 CET");
}

TEST_F(CronTimesTest, TheDayIsTheLocalOne) {
  SetZone("<+1245>-12:45");
  EXPECT_EQ(Next("10 0 * * mon", "2026-03-01T23:00:00", 1, "%a %d %R"), "Mon 02 00:10");
  SetZone("<-11>11");
  EXPECT_EQ(Next("50 23 * * sun", "2026-03-01T23:00:00", 1, "%a %d %R"), "Sun 01 23:50");
}

}  // namespace
}  // namespace drover
