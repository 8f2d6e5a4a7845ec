#include "core/reservations.h"

#include <gmock/gmock.h>

#include "base/host_list.h"
#include "core/cluster_fixture.h"
#include "model/scheduling_config.h"

namespace drover {
namespace {

using ReservationAction = ChangeReservation::Action;
using Flag = ReservationFlag;
using ChangeKind = ListChange::Kind;
using std::chrono::hours;
using std::chrono::minutes;
using testing::StartsWith;

class Reservations : public ClusterFixture {
 protected:
  Reservations() { Configure({.licenses = {{"solver", 3}}}); }

  void Configure(SchedulingConfig scheduling) {
    config_.scheduling = Share(std::move(scheduling));
    Restart();
  }

  // For ann, on n1, for an hour.
  ChangeReservation New(std::string name, Duration delay = {}, uint32_t flags = 0) {
    return {.name = std::move(name),
            .start = now_ + delay,
            .duration = hours(1),
            .nodes = ListChange{.names = {"n1"}},
            .set_flags = flags,
            .users = ListChange{.names = {"ann"}}};
  }

  // The reservation's name, or the error.
  std::string Do(const ChangeReservation& request, std::string id = "") {
    const Result<ReservationRows> reply = Ask(kRoot, request, std::move(id));
    return reply.ok() ? reply->reservations.at(0).name : reply.error().message;
  }

  const Reservation& Get(const std::string& name) {
    return cluster_->state().reservations.at(name);
  }

  // A job of a whole node. Returns "ok" or the error.
  std::string Run(const std::string& user, std::vector<std::string> reservations,
                  Duration limit = hours(10), std::vector<LicenseCount> licenses = {}) {
    SubmitJob job = Script(
        {.tasks = 4, .licenses = std::move(licenses), .reservations = std::move(reservations)});
    job.request.time_limit = limit;
    const Caller caller{{user == "ann" ? kAnn : kBob, 100, user, "users"}, {user + "-team"}};
    const std::string id = fmt::format("job {}", ++submissions_);
    const Result<Submitted> reply =
        Decide(*cluster_,
               {caller, id, past_, [](const SubmitJob&) { return BatchContent{"s", "c"}; },
                [] { return std::string("secret"); }},
               job);
    Flush();
    return reply.ok() ? "ok" : reply.error().message;
  }

  std::string NodesOf(std::string_view job) { return NodeList(*List(job).at(0).job); }

  int submissions_ = 0;
};

TEST_F(Reservations, AJobThatNamesNoPartitionTakesItsReservations) {
  config_.partitions.front().nodes = {"n2"};
  config_.partitions.push_back({.name = "other", .nodes = {"n1"}});
  Restart();
  ChangeReservation request = New("course");
  request.partition = "other";
  ASSERT_EQ(Do(request), "course");
  ASSERT_EQ(Run("ann", {"course"}, minutes(10)), "ok");
  EXPECT_EQ(List("1").at(0).job->partition, "other");
}

TEST_F(Reservations, KeepOthersOffTheirNodesAndTheirOwnJobsOn) {
  ASSERT_EQ(Do(New("r", hours(2))), "r");
  Run("ann", {"r"});
  Run("bob", {});
  Run("bob", {});
  Run("bob", {}, hours(1));
  EXPECT_THAT(Queue(), testing::MatchesRegex("1 PD Reservation, 2 R, 3 PD .*, 4 R"));
  EXPECT_EQ(NodesOf("2"), "n2");
  ExitScript("4");
  Restart();
  Pass(2 * 3600);
  EXPECT_EQ(NodesOf("1"), "n1");
  EXPECT_EQ(List("1").at(0).job->started.reservation_id, Get("r").id);
}

TEST_F(Reservations, EndTheirJobsAfterTheOverrunAndHoldThoseThatWait) {
  Configure({.reservation_overrun = minutes(10)});
  Do(New("r"));
  Run("ann", {"r"});
  Run("ann", {"r"});
  EXPECT_THAT(Do({.action = ReservationAction::kDelete, .name = "r"}),
              StartsWith("Requested reservation is in use"));
  EXPECT_LE(cluster_->NextWake(), now_ + hours(1));
  Pass(3600);
  EXPECT_EQ(Queue(), "1 R, 2 RD ReservationDeleted");
  EXPECT_THAT(Run("ann", {"r"}), StartsWith("Requested reservation is invalid"));
  Restart();
  Pass(599);
  EXPECT_EQ(Queue("1"), "1 R");
  Pass(1);
  ExitScript("1");
  EXPECT_TRUE(cluster_->state().reservations.empty());
  EXPECT_EQ(Control(ControlJobs::Action::kRelease, "2"), "ok");
  EXPECT_EQ(Queue("2"), "2 R");
  EXPECT_EQ(List("1").at(0).job->state, JobState::kTimeout);
}

TEST_F(Reservations, WithFlexOrNoHoldLetTheirJobsGoOn) {
  Do(New("r", {}, Bit(Flag::kFlexible) | Bit(Flag::kNoHoldAfter)));
  for (int job = 0; job < 3; ++job) Run("ann", {"r"});
  Pass(3600);
  EXPECT_EQ(Queue(), "1 R, 2 R, 3 PD Resources");
}

TEST_F(Reservations, RecurAndKeepTheirWaitingJobs) {
  const Time first = now_;
  Do(New("r", {}, Bit(Flag::kHourly)));
  Do({.action = ReservationAction::kUpdate, .name = "r", .duration = minutes(20)});
  Run("ann", {"r"});
  Run("ann", {"r"});
  Pass(20 * 60);
  ExitScript("1");
  EXPECT_EQ(Queue(), "1 TO, 2 PD Reservation");
  EXPECT_EQ(Get("r").start, first + hours(1));
  EXPECT_EQ(Get("r").id, 2);
  Do({.action = ReservationAction::kUpdate, .name = "r", .skip = true});
  EXPECT_EQ(Get("r").start, first + hours(2));
  Pass(100 * 3600 - 15 * 60);
  EXPECT_EQ(Get("r").start, first + hours(100));
  EXPECT_EQ(Queue("2"), "2 R");
}

TEST_F(Reservations, OverlapOnlyByLeave) {
  const auto overlaps = StartsWith("Requested reservation overlaps");
  Do(New("daily", hours(1), Bit(Flag::kDaily)));
  EXPECT_THAT(Do(New("a", hours(24 * 40 + 1))), overlaps);
  EXPECT_THAT(Do(New("b", minutes(90), Bit(Flag::kWeekly))), overlaps);
  EXPECT_EQ(Do(New("c", hours(2), Bit(Flag::kWeekly))), "c");
  EXPECT_THAT(
      Do({.action = ReservationAction::kUpdate, .name = "daily", .duration_change = minutes(1)}),
      overlaps);
  EXPECT_EQ(Do(New("repair", hours(1), Bit(Flag::kMaintenance))), "repair");
  EXPECT_EQ(Do({.action = ReservationAction::kUpdate, .name = "daily", .duration = minutes(30)}),
            "daily");
  Pass(3600);
  Run("ann", {"daily"});
  Run("ann", {"repair"});
  EXPECT_THAT(Queue(), testing::MatchesRegex("1 PD .*, 2 R"));
}

TEST_F(Reservations, AvoidRunningJobsAndReplaceLostNodes) {
  Run("bob", {}, hours(3));
  EXPECT_THAT(Do(New("r")), StartsWith("Requested nodes are busy"));
  ChangeReservation counted = New("r");
  counted.nodes.reset();
  counted.node_count = 2;
  EXPECT_THAT(Do(counted), StartsWith("Requested nodes are busy"));
  counted.node_count = 1;
  ASSERT_EQ(Do(counted), "r");
  EXPECT_EQ(CompressHostList(Get("r").nodes), "n2");
  EXPECT_EQ(Do(New("later", hours(3))), "later");
  ExitScript("1");
  NodeSilent(*cluster_, "n2");
  EXPECT_EQ(CompressHostList(Get("r").nodes), "n1");
}

TEST_F(Reservations, AdmitOnlyWhomTheyList) {
  const auto denied = StartsWith("Access denied to requested reservation");
  const auto users = [&](ChangeKind kind, std::vector<std::string> names) {
    Do({.action = ReservationAction::kUpdate,
        .name = "r",
        .users = ListChange{kind, std::move(names)}});
    return ToString(Get("r").users);
  };
  Do(New("r", hours(1)));
  EXPECT_THAT(Run("bob", {"r"}), denied);
  EXPECT_EQ(users(ChangeKind::kAdd, {"bob"}), "ann,bob");
  EXPECT_EQ(Run("bob", {"r"}), "ok");
  EXPECT_EQ(users(ChangeKind::kRemove, {"ann", "bob"}), "ann,bob");
  EXPECT_EQ(users(ChangeKind::kSet, {"ann", "-bob"}), "ann,bob");
  EXPECT_EQ(Queue(), "1 PD Reservation");
  EXPECT_EQ(users(ChangeKind::kSet, {"-bob"}), "-bob");
  EXPECT_EQ(Queue(), "1 RD ReservationDeleted");
  EXPECT_EQ(Run("ann", {"r"}), "ok");
  EXPECT_EQ(users(ChangeKind::kRemove, {"cy"}), "-bob,-cy");
  EXPECT_EQ(users(ChangeKind::kAdd, {"bob"}), "-cy");
  Do({.action = ReservationAction::kUpdate,
      .name = "r",
      .users = ListChange(),
      .groups = ListChange{.names = {"bob-team"}}});
  EXPECT_THAT(Run("ann", {"r"}), denied);
  EXPECT_EQ(Run("bob", {"r"}), "ok");
  Do({.action = ReservationAction::kUpdate,
      .name = "r",
      .accounts = ListChange{.names = {"physics"}}});
  EXPECT_THAT(Run("bob", {"r"}), denied);
}

TEST_F(Reservations, SetLicensesAside) {
  ChangeReservation request = New("r", {}, Bit(Flag::kAnyNodes));
  request.nodes.reset();
  request.licenses = {{{"solver", 2}}};
  ASSERT_EQ(Do(request), "r");
  request.name = "more";
  EXPECT_THAT(Do(request), StartsWith("Invalid license specification"));
  Run("bob", {}, hours(1), {{"solver", 2}});
  Run("ann", {"r"}, hours(1), {{"solver", 3}});
  EXPECT_EQ(Queue(), "1 PD Licenses, 2 R");
  const LicenseRow row = Answer(*cluster_, {}, ListLicenses())->licenses.at(0);
  EXPECT_EQ(std::tuple(row.total, row.used, row.reserved), std::tuple(3, 3, 2));
}

TEST_F(Reservations, AreMadeOnceByARepeatedRequest) {
  const ChangeReservation unnamed = New("", {}, Bit(Flag::kOverlap));
  EXPECT_EQ(Do(unnamed, "same"), "ann_1");
  Restart();
  EXPECT_EQ(Do(unnamed, "same"), "ann_1");
  EXPECT_EQ(Do({.action = ReservationAction::kDelete, .name = "ann_1"}, "gone"), "ann_1");
  EXPECT_EQ(Do({.action = ReservationAction::kDelete, .name = "ann_1"}, "gone"), "ann_1");
  EXPECT_EQ(Do(unnamed), "ann_2");
  EXPECT_EQ(cluster_->state().reservations.size(), 1);
}

TEST_F(Reservations, ArePurgedOnceIdleForLongEnough) {
  Do(New("r", {}, Bit(Flag::kPurgeWhenIdle)));
  Run("ann", {"r"});
  Pass(600);
  ExitScript("1");
  Pass(299);
  EXPECT_EQ(cluster_->state().reservations.size(), 1);
  Pass(1);
  EXPECT_TRUE(cluster_->state().reservations.empty());
}

TEST_F(Reservations, ForMaintenanceExcuseAReboot) {
  Do(New("r", {}, Bit(Flag::kMaintenance)));
  for (const char* node : {"n1", "n2"}) Connect(node, {}, "second");
  EXPECT_FALSE(cluster_->RecordOf("n1").condition.down);
  EXPECT_TRUE(cluster_->RecordOf("n2").condition.down);
}

}  // namespace
}  // namespace drover
