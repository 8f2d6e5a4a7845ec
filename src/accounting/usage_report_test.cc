#include <random>

#include "accounting/history.h"
#include "accounting/purge.h"
#include "accounting/store_fixture.h"
#include "accounting/usage_series.h"
#include "base/text.h"
#include "model/directory_index.h"

namespace drover {
namespace {

using enum JobState;
using enum NodeService;
using Kind = ReportUsage::Kind;

constexpr int64_t kHour = 3600;

// Second 0 is a whole hour.
Time Past(int64_t second) { return Time(std::chrono::seconds(500'000 * kHour + second)); }

Job Waiting(uint64_t id, int64_t since, uint32_t cpus) {
  return {.id = JobId{id},
          .owner = {.user = "ann"},
          .request = Share(JobRequest()),
          .requested = {.cpus = cpus},
          .submit_time = Past(since),
          .eligible_time = Past(since)};
}

Job Running(uint64_t id, int64_t start, uint32_t cpus, const std::string& user = "ann",
            const std::string& account = "", const std::string& wckey = "") {
  Job job = Waiting(id, start, cpus);
  job.owner.user = user;
  job.request = Share(JobRequest{.account = account, .wckey = wckey});
  job.state = kRunning;
  job.start_time = Past(start);
  job.allocation = {{.node = "n1", .cpus = cpus}};
  return job;
}

Job EndedAt(Job job, int64_t end) {
  job.state = kCompleted;
  job.end_time = Past(end);
  return job;
}

// root has arts and sci, and sci has physics. bob coordinates sci.
Shared<DirectoryIndex> Accounts() {
  Directory directory = InitialDirectory("lab");
  const auto add = [&](const std::string& account, AssociationId parent) {
    const AssociationId id{++directory.last_association_id};
    directory.associations.push_back(Share(Association{id, parent, "lab", account}));
    return id;
  };
  const AssociationId root = directory.associations.front()->id;
  add("physics", add("sci", root));
  add("arts", root);
  directory.users.insert(directory.users.begin(),
                         Share(User{.name = "bob", .coordinator_of = {"sci"}}));
  return std::make_shared<DirectoryIndex>(Share(std::move(directory)), "lab");
}

class UsageTest : public StoreTest {
 protected:
  void SetUp() override { Reopen(); }
  void Reopen() { history_ = std::make_unique<History>(Connect(), "lab"); }

  void Commit(const HistoryChanges& changes) {
    const Status status = history_->Record(changes);
    ASSERT_TRUE(status.ok()) << status.error().message;
  }

  void Record(const std::vector<Job>& jobs) {
    HistoryChanges changes;
    for (const Job& job : jobs) changes.jobs.push_back(Share(job));
    Commit(changes);
  }

  void SumUp() { ASSERT_TRUE(history_->With(Database::Access::kWrite, SumUpRecentUsage).ok()); }

  // Nodes n1, n2, ... with these numbers of CPUs.
  void Configure(int64_t second, const std::vector<uint32_t>& cpus) {
    HistoryChanges::NodeChanges census = {.time = Past(second), .is_census = true};
    for (const uint32_t count : cpus)
      census.nodes.push_back(
          {fmt::format("n{}", census.nodes.size() + 1), kUp, Tres{.cpus = count}});
    Commit({.nodes = {census}});
  }

  void SetNode(int64_t second, const std::string& node, NodeService state) {
    Commit({.nodes = {{Past(second), {{node, state}}}}});
  }

  void Reserve(int64_t second, const Reservation& reservation, bool deleted = false) {
    Commit({.reservations = {{Past(second), {reservation, deleted}}}});
  }

  UsageReport Report(int64_t from, int64_t to, ReportUsage request) {
    request.from = Past(from);
    request.to = Past(to);
    if (request.tres.empty()) request.tres = {"cpu"};
    Result<UsageReport> report = history_->Report(request, {Past(to), directory_, only_of_});
    EXPECT_TRUE(report.ok()) << report.error().message;
    return report.ok() ? *std::move(report) : UsageReport{{{}}};
  }

  std::string Cluster(int64_t from, int64_t to) {
    const ResourceUse use = Report(from, to, {}).resources.front();
    return fmt::format("allocated {} down {} maintained {} planned {}+{} idle {} of {}",
                       use.allocated, use.down, use.planned_down, use.planned, use.overcommitted,
                       use.idle, use.reported);
  }

  // Of the first 100 seconds, with a dot for each level of depth.
  std::string Rows(const ReportUsage& request) {
    std::vector<std::string> rows;
    for (const UsageRow& row : Report(0, 100, request).rows) {
      rows.push_back(fmt::format("{}{}/{}={}", std::string(row.depth, '.'), row.group, row.user,
                                 row.seconds.front()));
    }
    return Join(rows, " ");
  }

  std::unique_ptr<History> history_;
  Shared<DirectoryIndex> directory_ = Accounts();
  std::optional<std::string> only_of_;
};

TEST_P(UsageTest, AgreesWithCountingEachStretchOfEachJob) {
  struct Stretch {
    int64_t from = 0;
    int64_t to = 0;
    int64_t cpus = 0;
  };
  constexpr int64_t kSpan = kHour * 24 * 70;
  std::mt19937 random(4);
  const auto below = [&](int64_t limit) { return static_cast<int64_t>(random()) % limit; };
  const auto a_while = [&] { return below(below(3) == 0 ? kSpan / 10 : 100); };
  std::vector<Stretch> stretches;
  for (uint64_t id = 1; id <= 120; ++id) {
    int64_t now = below(kSpan);
    const int64_t cpus = 1 + below(64);
    Job job = Running(id, now, static_cast<uint32_t>(cpus));
    std::vector<Job> images = {Waiting(id, now, 1), job};
    for (int64_t pauses = below(3);; --pauses) {
      stretches.push_back({now, now + a_while(), cpus});
      now = stretches.back().to;
      if (pauses == 0) break;
      job.state = kSuspended;
      job.suspend_time = Past(now);
      images.push_back(job);
      now += a_while();
      job.state = kRunning;
      job.suspended_for += Past(now) - std::exchange(job.suspend_time, Past(now));
      images.push_back(job);
    }
    if (id % 10 == 0) stretches.back().to = 2 * kSpan;
    if (id % 10 != 0) images.push_back(EndedAt(job, now));
    const auto cut = images.begin() + below(static_cast<int64_t>(images.size()));
    Record({images.begin(), cut});
    if (id < 90 && below(3) == 0) SumUp();
    Record({cut, images.end()});
    Record({images.back()});
  }
  for (int i = 0; i < 60; ++i) {
    const int64_t from = i % 2 == 0 ? below(kSpan) : stretches[static_cast<size_t>(i)].from + 3;
    const int64_t to = from + 1 + a_while();
    int64_t expected = 0;
    for (const Stretch& ran : stretches)
      expected += ran.cpus * std::max<int64_t>(std::min(to, ran.to) - std::max(from, ran.from), 0);
    const std::vector<UsageRow> rows = Report(from, to, {.kind = Kind::kUsers}).rows;
    EXPECT_EQ(rows.empty() ? 0 : rows.front().seconds.front(), expected) << from << " to " << to;
    EXPECT_EQ(Report(from, to, {}).resources.front().allocated, expected) << from << " to " << to;
  }
}

TEST_P(UsageTest, RecentChangesAreSummedUpOnceTheyAreManyAndReportsStayTheSame) {
  const auto recent_rows = [&] {
    int64_t count = 0;
    EXPECT_TRUE(history_
                    ->With(Database::Access::kRead,
                           [&](ClusterTables tables) -> Status {
                             ASSIGN_OR_RETURN(count,
                                              tables.database.ReadInteger(
                                                  "SELECT COUNT(*) FROM drover_recent_usage"));
                             return {};
                           })
                    .ok());
    return count;
  };
  Configure(0, {8});
  Record({EndedAt(Running(1, kHour + 7, 3), 4 * kHour + 9), Waiting(2, 2 * kHour + 5, 6)});
  const std::string before = Cluster(10, 6 * kHour);
  EXPECT_EQ(recent_rows(), 1);
  // Long names make for a lot of changes with few jobs. They come after the period.
  for (uint64_t id = 3; id < 8; ++id)
    Record({Running(id, 7 * kHour, 1, fmt::format("{}{}", id, std::string(450'000, 'u')))});
  EXPECT_EQ(recent_rows(), 0);
  EXPECT_EQ(Cluster(10, 6 * kHour), before);
  EXPECT_EQ(Report(0, 7 * kHour + 1, {}).resources.front().allocated, 3 * (3 * kHour + 2) + 5);
}

TEST_P(UsageTest, CountsGpusByNameAndByType) {
  Job job = Running(1, 10, 2);
  job.allocation.front().memory_mib = 500;
  job.allocation.front().gres = {{.gres = {"gpu", "A100", 2}}, {.gres = {"gpu", "v100", 1}}};
  Record({job});
  const UsageReport report =
      Report(0, 20, {.kind = Kind::kUsers, .tres = {"gres/gpu", "gres/gpu:a100", "mem", "node"}});
  ASSERT_EQ(report.rows.size(), 1);
  EXPECT_EQ(report.rows.front().seconds, (std::vector<uint64_t>{30, 20, 5000, 10}));
}

TEST_P(UsageTest, FollowsTheConfigurationThroughRestarts) {
  Configure(10, {4, 4});
  Reopen();
  Configure(20, {4, 4});
  Configure(30, {8});
  EXPECT_EQ(Cluster(0, 10), "allocated 0 down 0 maintained 0 planned 0+0 idle 0 of 0");
  EXPECT_EQ(Report(0, 30, {}).resources.front().count, 8);
  Configure(40, {8, 1, 1});
  EXPECT_EQ(Cluster(0, 50), "allocated 0 down 0 maintained 0 planned 0+0 idle 340 of 340");
  EXPECT_EQ(Report(0, 50, {}).resources.front().count, 10);
}

TEST_P(UsageTest, ADrainingNodeIsDownOnceItsLastJobHasEnded) {
  Configure(0, {4, 2});
  Record({Running(1, 0, 1), Running(2, 0, 1), EndedAt(Running(3, 0, 1), 12)});
  SetNode(10, "n1", kDrain);
  SetNode(10, "n2", kDown);
  SetNode(15, "n2", kUp);
  Record({EndedAt(Running(1, 0, 1), 30)});
  EXPECT_EQ(Cluster(0, 35), "allocated 77 down 10 maintained 0 planned 0+0 idle 123 of 210");
  Reopen();
  Record({EndedAt(Running(2, 0, 1), 40)});
  SetNode(50, "n1", kUp);
  EXPECT_EQ(Cluster(0, 100), "allocated 82 down 50 maintained 0 planned 0+0 idle 468 of 600");
}

TEST_P(UsageTest, WaitingJobsTakeEachHoursIdleTime) {
  Configure(0, {4});
  Job cancelled = Waiting(1, kHour, 6);
  Record({cancelled, Running(2, 0, 1)});
  Record({EndedAt(cancelled, 2 * kHour)});
  EXPECT_EQ(Cluster(0, 4 * kHour),
            "allocated 14400 down 0 maintained 0 planned 10800+10800 idle 32400 of 57600");
}

TEST_P(UsageTest, MaintenanceIsPlannedEvenIfTheNodeIsDown) {
  Configure(0, {4, 4});
  Reservation work = {.name = "work",
                      .id = 1,
                      .start = Past(20),
                      .duration = std::chrono::hours(1),
                      .nodes = {"n1"},
                      .cpus = 4,
                      .flags = Bit(ReservationFlag::kMaintenance)};
  Reserve(5, work);
  SetNode(10, "n1", kDown);
  Reserve(30, work, true);
  SetNode(40, "n1", kUp);
  work.id = 2;
  work.start = Past(80);
  Reserve(50, work);
  Reserve(60, work, true);
  EXPECT_EQ(Cluster(0, 100), "allocated 0 down 80 maintained 40 planned 0+0 idle 680 of 800");
}

TEST_P(UsageTest, AReservationIsAllocatedWhetherOrNotItIsUsed) {
  Configure(0, {4, 4});
  Reservation course = {.name = "course",
                        .id = 7,
                        .start = Past(10),
                        .duration = std::chrono::seconds(20),
                        .nodes = {"n1"},
                        .cpus = 4};
  Reserve(0, course);
  course.duration = std::chrono::seconds(40);
  Reserve(20, course);
  Job job = Running(1, 15, 2);
  job.started.reservation_id = 7;
  Record({EndedAt(job, 25)});
  EXPECT_EQ(Cluster(0, 100), "allocated 160 down 0 maintained 0 planned 0+0 idle 640 of 800");
  const std::vector<ReservationUse> uses =
      Report(40, 100, {.kind = Kind::kReservations}).reservations;
  ASSERT_EQ(uses.size(), 1);
  EXPECT_EQ(uses.front().start, Past(10));
  EXPECT_EQ(uses.front().end, Past(50));
  EXPECT_EQ(uses.front().allocated.front(), 20);
  EXPECT_TRUE(Report(0, 100, {.kind = Kind::kReservations, .nodes = {"n2"}}).reservations.empty());
}

class UsersTest : public UsageTest {
 protected:
  void SetUp() override {
    UsageTest::SetUp();
    Record({Running(1, 99, 1, "ann", "Physics", "x"), Running(2, 99, 2, "ann", "arts", "y"),
            Running(3, 99, 4, "bob", "sci", "x"), Running(4, 99, 8, "cy", "gone"),
            Running(5, 99, 16, "cy"), Running(6, 100, 32, "dee")});
  }
};

TEST_P(UsersTest, SumsUpTheTree) {
  EXPECT_EQ(Rows({.kind = Kind::kAccountTree}),
            "root/=31 .root/cy=16 .arts/=2 ..arts/ann=2 .gone/=8 ..gone/cy=8 "
            ".sci/=5 ..sci/bob=4 ..physics/=1 ...physics/ann=1");
  EXPECT_EQ(Rows({.kind = Kind::kAccountTree, .accounts = {"SCI"}}),
            "sci/=5 .sci/bob=4 .physics/=1 ..physics/ann=1");
  EXPECT_EQ(Rows({.kind = Kind::kAccountTree, .users = {"ann"}}), "arts/ann=2 physics/ann=1");
}

TEST_P(UsersTest, RanksUsers) {
  EXPECT_EQ(Rows({.kind = Kind::kUsersByAccount, .top_count = 3}),
            "root/cy=16 gone/cy=8 sci/bob=4");
  EXPECT_EQ(Rows({.kind = Kind::kUsers}), "gone, root/cy=24 sci/bob=4 arts, physics/ann=3");
  EXPECT_EQ(Rows({.kind = Kind::kUsersByAccount, .accounts = {"sci"}}), "sci/bob=4");
  EXPECT_EQ(Rows({.kind = Kind::kWckeys}), "x/=5 .x/ann=1 .x/bob=4 y/=2 .y/ann=2");
  EXPECT_EQ(Rows({.kind = Kind::kUsersByWckey, .wckeys = {"x"}}), "x/bob=4 x/ann=1");
}

TEST_P(UsersTest, PrivateUsageLeavesNoSumToSubtractFrom) {
  only_of_ = "ann";
  EXPECT_EQ(Rows({.kind = Kind::kAccountTree}), "arts/ann=2 physics/ann=1");
  EXPECT_EQ(Rows({.kind = Kind::kWckeys}), "x/=1 .x/ann=1 y/=2 .y/ann=2");
  EXPECT_EQ(Rows({.kind = Kind::kUsers, .users = {"bob"}}), "");
  only_of_ = "bob";
  EXPECT_EQ(Rows({.kind = Kind::kAccountTree}), "sci/=5 .sci/bob=4 .physics/=1 ..physics/ann=1");
}

TEST_P(UsageTest, ImportedJobsCountOnceAndAPurgeLeavesLaterSumsExact) {
  const auto used = [&](int64_t from, int64_t to) {
    const Result<UsageReport> report = history_->Report(
        {.kind = Kind::kUsers, .from = Past(from), .to = Past(to), .tres = {"cpu"}},
        {Past(to), Accounts()});
    return report->rows.empty() ? 0 : report->rows[0].seconds[0];
  };
  const int64_t limit = 1000 * kHour;
  Record({Running(1, 7, 1)});
  for (int times = 0; times < 2; ++times)
    ASSERT_TRUE(history_->Import({Share(EndedAt(Running(2, 17, 2), limit + 5))}).ok());
  EXPECT_EQ(used(0, 20), 13U + 6U);
  size_t batches = 0;
  while (*PurgeBatch(*history_, RecordKind::kUsage, Past(limit), nullptr) != 0) ++batches;
  EXPECT_GT(batches, 0U);
  EXPECT_EQ(used(0, 20), 0U);
  EXPECT_EQ(used(0, limit + 10), 10U + 10U);
}

RUN_ON_BOTH_STORES(UsageTest);
RUN_ON_BOTH_STORES(UsersTest);

}  // namespace
}  // namespace drover
