// The tables that are expected here are Slurm 22.05's, for the same figures.
#include <gtest/gtest.h>

#include <cstdlib>

#include "cli/sreport/merged_usage.h"
#include "cli/sreport/reports.h"

namespace drover::sreport {
namespace {

using Kind = ReportUsage::Kind;
using List = std::vector<std::string>;

// 2026-12-25T09:02:49
constexpr Time kNow{std::chrono::seconds(1'798'189'369)};

class SreportTest : public testing::Test {
 protected:
  void SetUp() override {
    setenv("TZ", "UTC", 1);
    tzset();
  }

  static std::string Period(const List& words) {
    const Result<Conditions> conditions = ParseConditions(Subject::kCluster, words, kNow);
    return conditions.ok() ? LongPeriodText(conditions->request) : conditions.error().message;
  }

  std::string Show(Subject subject, Kind kind, const List& words, const UsageReport& report) {
    Result<Conditions> conditions = ParseConditions(subject, words, kNow);
    if (!conditions.ok()) return conditions.error().message;
    conditions->request.kind = kind;
    const Result<Table> table = UsageTable(settings_, *conditions, "lab", report);
    return table.ok() ? Render(*table, settings_) : table.error().message;
  }

  const std::string rule_ = std::string(80, '-') + '\n';
  Settings settings_;
};

TEST_F(SreportTest, ThePeriodIsYesterdayAndNeverAhead) {
  EXPECT_EQ(Period({}), "2026-12-24T00:00:00 - 2026-12-24T23:59:59 (86400 secs)");
  EXPECT_EQ(Period({"s=2026-12-23", "End=2026-12-23T23:59:59"}),
            "2026-12-23T00:00:00 - 2026-12-23T23:59:59 (86400 secs)");
  EXPECT_EQ(Period({"start=now-10", "end=2027-01-01"}),
            "2026-12-25T09:02:39 - 2026-12-25T09:02:48 (10 secs)");
  EXPECT_EQ(Period({"start=today"}), "2026-12-25T00:00:00 - 2026-12-25T00:59:59 (3600 secs)");
  EXPECT_EQ(Period({"users=ann"}), " Unknown condition: users=ann");
  EXPECT_TRUE(Period({"start=x"}).starts_with("Start: Invalid time specification"));
}

TEST_F(SreportTest, ShowsUtilisation) {
  const UsageReport report = {
      {{.tres = "cpu", .count = 48, .reported = 4147200, .allocated = 57600, .idle = 4089600}}};
  EXPECT_EQ(Show(Subject::kCluster, Kind::kCluster, {}, report),
            rule_ + "Cluster Utilization 2026-12-24T00:00:00 - 2026-12-24T23:59:59\n" +
                "Usage reported in CPU Minutes\n" + rule_ +
                "  Cluster Allocate     Down PLND Dow     Idle  Planned Reported \n"
                "--------- -------- -------- -------- -------- -------- -------- \n"
                "      lab      960        0        0    68160        0    69120 \n");
  settings_.header = false;
  settings_.unit = *ParseUnit("hourp");
  EXPECT_EQ(Show(Subject::kCluster, Kind::kCluster, {"format=alloc,count"}, report),
            "        16(1.39%)         48 \n");
  settings_.unit = *ParseUnit("percent");
  settings_.layout = Layout::kDelimitedAndEnded;
  EXPECT_EQ(Show(Subject::kCluster, Kind::kCluster, {}, report),
            "lab|1.39%|0.00%|0.00%|98.61%|0.00%|100.00%|\n");
  EXPECT_EQ(Show(Subject::kCluster, Kind::kCluster, {"format=foo"}, report),
            " Unknown field 'foo'");
}

TEST_F(SreportTest, MakesRoomForLargeFigures) {
  settings_.header = false;
  settings_.tres = "mem";
  const UsageReport report = {{{.tres = "mem", .reported = 13824000000, .idle = 13824000000}}};
  EXPECT_EQ(
      Show(Subject::kCluster, Kind::kCluster, {}, report),
      "      lab            mem        0        0        0   230400000        0   230400000 \n");
}

TEST_F(SreportTest, ShowsTheTree) {
  const UsageReport report = {{{.tres = "cpu", .reported = 4147200}},
                              {{"", "arts", 1, {25113}}, {"a-long-name", "arts\x1b", 2, {25113}}}};
  EXPECT_EQ(Show(Subject::kUsers, Kind::kAccountTree, {"tree"}, report),
            rule_ +
                "Cluster/Account/User Utilization 2026-12-24T00:00:00 - 2026-12-24T23:59:59 "
                "(86400 secs)\nUsage reported in CPU Minutes\n" +
                rule_ +
                "  Cluster Account                  Login     Proper Name     Used   Energy \n"
                "--------- -------------------- --------- --------------- -------- -------- \n"
                "      lab  arts                                               419        0 \n"
                "      lab   arts?              a-long-n+                      419        0 \n");
}

TEST_F(SreportTest, ShowsOnlyWhatAReservationHas) {
  settings_.header = false;
  settings_.unit = *ParseUnit("sec");
  const Time start{std::chrono::seconds(1'798'088'400)};
  const UsageReport report = {
      .resources = {{.tres = "cpu"}, {.tres = "mem"}},
      .reservations = {
          {"r1", 1, start, start + std::chrono::hours(2), "c2", "", {8, 0}, {5029, 9}}}};
  EXPECT_EQ(Show(Subject::kReservations, Kind::kReservations, {}, report),
            "      lab        r1 2026-12-24T05:00:00 2026-12-24T07:00:00            cpu"
            "                 5029                52571 \n");
}

std::string MergedRows(const ReportUsage& request, const std::vector<UsageReport>& parts) {
  std::string text;
  for (const UsageRow& row : MergeUsage(request, parts).rows)
    text += fmt::format("{}/{}={} ", row.group, row.user, row.seconds.front());
  return text;
}

TEST(MergedUsage, KeepsTheTreesOrderAndMatchesResourcesByName) {
  const UsageReport north = {
      {{"cpu"}},
      {{"", "root", 0, {5}}, {"", "art", 1, {5}}, {"ann", "art", 2, {2}}, {"bob", "art", 2, {3}}}};
  const UsageReport south = {{{"mem"}, {"cpu"}},
                             {{"", "root", 0, {0, 8}},
                              {"", "art", 1, {0, 1}},
                              {"ann", "art", 2, {0, 1}},
                              {"", "bio", 1, {0, 7}},
                              {"cat", "bio", 2, {0, 7}}}};
  EXPECT_EQ(MergedRows({.kind = ReportUsage::Kind::kAccountTree}, {north, south}),
            "root/=13 art/=6 art/ann=3 art/bob=3 bio/=7 bio/cat=7 ");
}

TEST(MergedUsage, RanksUsersByTheirSums) {
  const UsageReport north = {{{"cpu"}}, {{"bob", "art", 0, {5}}, {"ann", "art", 0, {4}}}};
  const UsageReport south = {{{"cpu"}}, {{"cat", "bio", 0, {6}}, {"ann", "bio", 0, {4}}}};
  EXPECT_EQ(MergedRows({.kind = ReportUsage::Kind::kUsers, .top_count = 2}, {north, south}),
            "art,bio/ann=8 bio/cat=6 ");
}

}  // namespace
}  // namespace drover::sreport
