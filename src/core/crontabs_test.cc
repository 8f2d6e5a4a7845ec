#include "core/crontabs.h"

#include <gmock/gmock.h>

#include <csignal>

#include "core/policy_fixture.h"
#include "core/reservations.h"

namespace drover {
namespace {

using namespace std::chrono_literals;
using Action = ControlJobs::Action;
using testing::HasSubstr;
using testing::StartsWith;

// The clock starts on a whole hour. Times here are the same in each zone.
class Recurring : public PolicyTest {
 protected:
  Recurring() {
    scheduling_.cron.enabled = true;
    Member("user1", "physics");
    Publish();
  }

  // One entry on each line, all every five minutes.
  static SetCrontab Table(const std::vector<std::string>& commands) {
    SetCrontab table{.user = Caller{{kAnn, kAnn, "user1"}}};
    for (const std::string& command : commands) {
      const auto line = static_cast<uint32_t>(table.entries.size() + 1);
      table.text += "*/5 * * * * " + command + "\n";
      table.entries.push_back({Script(), "*/5 * * * *", line, line});
      table.entries.back().submission.request.command = command;
    }
    return table;
  }

  std::string Install(const SetCrontab& table, uint32_t uid = kRoot, std::string id = "") {
    const Result<Done> reply = Ask(uid, table, std::move(id));
    return reply.ok() ? "ok" : reply.error().message;
  }

  std::string Text(uint32_t viewer = kAnn) {
    const auto reply = Answer(*cluster_, {{viewer}}, GetCrontab{kAnn});
    return reply.ok() ? reply->text : reply.error().message;
  }

  Duration UntilNext(std::string_view id) { return List(id).at(0).job->request->begin - now_; }
};

TEST_F(Recurring, OneJobComesAgainAndSkipsTheTimesThatItOverruns) {
  ASSERT_EQ(Install(Table({"a"})), "ok");
  Pass(299);
  EXPECT_EQ(Queue(), "1 PD BeginTime");
  Pass(1);
  Pass(400);
  EXPECT_EQ(Queue(), "1 R");
  EXPECT_EQ(TakeOrders<Launch>().size(), 1U);
  ExitScript("1", 3);
  EXPECT_EQ(UntilNext("1"), 200s);
  // After an outage it runs once, however many times it has missed.
  now_ += 24h;
  Restart();
  EXPECT_EQ(Queue(), "1 R");
  ExitScript("1");
  EXPECT_EQ(UntilNext("1"), 200s);
  EXPECT_EQ(List("1").at(0).job->attempt, 2U);
}

TEST_F(Recurring, ATimeLimitOrALostNodeEndsOnlyThatRun) {
  SetCrontab table = Table({"a"});
  table.entries[0].submission.request.time_limit = 1min;
  table.entries[0].submission.request.requeue = false;
  Install(table);
  Pass(300);
  Pass(60);
  ExitScript("1");
  EXPECT_EQ(UntilNext("1"), 4min);
  Pass(240);
  NodeSilent(*cluster_, NodeList(*List("1").at(0).job));
  Flush();
  EXPECT_EQ(UntilNext("1"), 5min);
}

TEST_F(Recurring, CancellingDisablesTheEntryWithItsOptions) {
  SetCrontab table = Table({"a", "b"});
  table.text = "#SCRON -t 5\nA=1\n#SCRON -c 2\n*/5 * * * * a\n*/5 * * * * b";
  table.entries[0].last_line = 4;
  table.entries[1].first_line = table.entries[1].last_line = 5;
  Install(table);
  EXPECT_EQ(Control(Action::kCancel, "1"), "ok");
  const std::string first =
      "#DISABLED: #SCRON -t 5\nA=1\n#DISABLED: #SCRON -c 2\n#DISABLED: */5 * * * * a\n";
  EXPECT_EQ(Text(), first + "*/5 * * * * b");
  scheduling_.cron.explicit_scancel = true;
  config_.min_job_age = {};
  Publish();
  Pass(300);
  EXPECT_THAT(Control(Action::kCancel, "2"), HasSubstr("--cron"));
  EXPECT_THAT(Change(kAnn, ControlJobs{Action::kSignal, Jobs("2"), SIGKILL}), HasSubstr("--cron"));
  EXPECT_EQ(Change(kAnn, ControlJobs{.filter = Jobs("2"), .cron = true}), "ok");
  ExitScript("2");
  EXPECT_EQ(Queue(), "1 CA, 2 CA");
  EXPECT_EQ(Text(), first + "#DISABLED: */5 * * * * b");
}

TEST_F(Recurring, ANewTableLetsRunsEndAndDoesNotOverlapThem) {
  config_.min_job_age = {};
  Publish();
  Install(Table({"a", "b"}));
  Pass(300);
  ExitScript("2");
  EXPECT_EQ(Install(Table({"a", "c"}), kRoot, "same"), "ok");
  EXPECT_EQ(Install(Table({"a", "c"}), kRoot, "same"), "ok");
  Pass(300);
  EXPECT_EQ(Queue(), "1 R, 2 CA, 3 PD Dependency, 4 R");
  ExitScript("1");
  EXPECT_EQ(Queue("1,3"), "1 CD, 3 R");
  ExitScript("3");
  EXPECT_EQ(Queue("3"), "3 PD BeginTime");
  EXPECT_EQ(Install(Table({})), "ok");
  ExitScript("4");
  EXPECT_EQ(Queue("3,4"), "3 CA, 4 CD");
  EXPECT_EQ(Text(), "");
}

TEST_F(Recurring, ARefusedTableChangesNothing) {
  Member("user1", "physics").max.submitted_jobs = 2;
  Publish();
  Install(Table({"a", "b"}));
  const auto with = [&](const auto& spoil) {
    SetCrontab table = Table({"c", "d"});
    spoil(table.entries[1]);
    return Install(table);
  };
  using Entry = CronSubmission;
  EXPECT_THAT(with([](Entry& e) { e.submission.request.partitions = {"x"}; }),
              StartsWith("line 2: Invalid partition"));
  EXPECT_THAT(with([](Entry& e) { e.submission.request.nice = -1; }), HasSubstr("administrator"));
  EXPECT_THAT(with([](Entry& e) { e.submission.array_tasks.Insert(1); }), HasSubstr("an array"));
  EXPECT_THAT(with([](Entry& e) { e.times = "often"; }), HasSubstr("five fields"));
  EXPECT_THAT(with([](Entry& e) { e.last_line = 9; }), HasSubstr("do not match"));
  EXPECT_THAT(Install(Table({"c", "d", "e"})), HasSubstr("AssocMaxSubmitJobLimit"));
  EXPECT_THAT(Install(Table({}), kBob), StartsWith("Access/permission denied"));
  EXPECT_THAT(Text(kBob), StartsWith("Access/permission denied"));
  EXPECT_EQ(Text(kRoot), Table({"a", "b"}).text);
  EXPECT_EQ(Queue(), "1 PD BeginTime, 2 PD BeginTime");
  EXPECT_EQ(Install(Table({"c", "d"})), "ok");
  scheduling_.cron.enabled = false;
  Publish();
  EXPECT_THAT(Install(Table({})), StartsWith("scrontab is disabled"));
}

TEST_F(Recurring, ListedExitCodesRequeueOrHold) {
  scheduling_.requeue = {*IdSet::Parse("3-4", 255), *IdSet::Parse("9", 255)};
  Publish();
  Run(1, {.requeue = false});
  for (int i = 0; i < 8; ++i) ExitScript("1", 3);
  EXPECT_EQ(Queue(), "1 R");
  ExitScript("1", 9);
  Restart();
  EXPECT_EQ(Queue(), "1 SE JobHeldUser");
  EXPECT_EQ(Control(Action::kRelease, "1"), "ok");
  ExitScript("1", 5);
  EXPECT_EQ(Queue(), "1 F");
  // A script that answers a cancellation with such a code stays cancelled.
  Run(1);
  Control(Action::kCancel, "2");
  ExitScript("2", 3);
  EXPECT_EQ(Queue("2"), "2 CA");
}

TEST_F(Recurring, AJobThatIsRequeuedOnceItsReservationHasGoneIsHeld) {
  ASSERT_TRUE(Ask(kRoot, ChangeReservation{.name = "brief",
                                           .start = now_,
                                           .duration = 1min,
                                           .nodes = ListChange{.names = {"n1"}},
                                           .users = ListChange{.names = {"user1"}}})
                  .ok());
  ASSERT_EQ(Run(1, {.resources = {.reservations = {"brief"}}}), "1");
  ExitScript("1");
  Pass(61);
  EXPECT_EQ(Control(Action::kRequeue, "1"), "ok");
  EXPECT_EQ(Queue(), "1 RD ReservationDeleted");
  Control(Action::kRelease, "1");
  EXPECT_EQ(Queue(), "1 R");
}

TEST_F(Recurring, AJobThatFailuresRequeueTooOftenIsHeldForAnAdministrator) {
  scheduling_.requeue.max_failures = 2;
  Publish();
  Run(1, {.resources = {.required_nodes = "n1"}});
  int boots = 0;
  const auto reboot = [&] {
    Connect("n1", {}, fmt::format("boot {}", ++boots));
    static_cast<void>(
        Ask(kRoot, UpdateNodes{.nodes = {"n1"}, .state = UpdateNodes::State::kResume}));
    return Queue();
  };
  EXPECT_EQ(reboot(), "1 R");
  EXPECT_EQ(reboot(), "1 R");
  EXPECT_EQ(reboot(), "1 PD JobHoldMaxRequeue");
  EXPECT_EQ(Control(Action::kRelease, "1"), "Access/permission denied");
  Control(Action::kHold, "1");
  EXPECT_EQ(Control(Action::kRelease, "1"), "Access/permission denied");
  EXPECT_EQ(Control(Action::kRelease, "1", kRoot), "ok");
  EXPECT_EQ(reboot(), "1 R");
}

}  // namespace
}  // namespace drover
