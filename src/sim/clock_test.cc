// The controller's clock jumps.
#include <gtest/gtest.h>

#include <chrono>

#include "sim/controller_fixture.h"

namespace drover::sim {
namespace {

class ClockTest : public ControllerFixture {
 protected:
  static constexpr Duration kJump = std::chrono::hours(3);
  static constexpr Duration kWhile = std::chrono::seconds(10);

  ClockTest() { Start("MinJobAge=0"); }

  static SubmitJob WholeNode() {
    return {.request = {.name = "job", .resources = {.cpus_per_task = 16}, .work_dir = "/"},
            .script = "#!/bin/sh"};
  }
  Job JobWith(JobId id) { return *Ask(Root(), AwaitJob{id}).row.job; }
  void Cancel(JobId id) { Ask(Root(), ControlJobs{.filter = {.jobs = {{id}}}}); }
  JobId AnswerTo(const RequestFrame& frame) {
    return std::get<Submitted>(Exchange(Root(), frame).back()).id;
  }
};

TEST_F(ClockTest, WaitingJobsDoNotWaitForAClockThatWasSetBack) {
  JobId running = Ask(Root(), WholeNode()).id;
  for (const bool while_away : {false, true}) {
    const JobId waiting = Ask(Root(), WholeNode()).id;
    MoveClock(-kJump);
    if (while_away) RestartController();
    Ask(Root(), ChangeDirectory{.entity = DirectoryEntity::kAccount,
                                .where = {{"name", while_away ? "one" : "two"}}});
    Cancel(running);
    Wait(kWhile);
    EXPECT_EQ(JobWith(waiting).state, JobState::kRunning) << while_away;
    running = waiting;
  }
}

TEST_F(ClockTest, ABeginTimeThatHadPassedComesAgain) {
  const JobId running = Ask(Root(), WholeNode()).id;
  SubmitJob later = WholeNode();
  later.request.begin = Now() + kWhile;
  const JobId waiting = Ask(Root(), later).id;
  Wait(2 * kWhile);
  MoveClock(-6 * kWhile);
  Cancel(running);
  Wait(kWhile);
  EXPECT_EQ(JobWith(waiting).state, JobState::kPending);
  Wait(6 * kWhile);
  EXPECT_EQ(JobWith(waiting).state, JobState::kRunning);
}

TEST_F(ClockTest, NoJobEndsBeforeItBeganOrIsSuspendedForLessThanNothing) {
  const JobId id = Ask(Root(), WholeNode()).id;
  Ask(Root(), ControlJobs{ControlJobs::Action::kSuspend, {.jobs = {{id}}}});
  MoveClock(-kJump);
  Cancel(id);
  const Job job = JobWith(id);
  EXPECT_EQ(job.end_time, job.start_time);
  EXPECT_EQ(job.suspended_for, Duration());
}

TEST_F(ClockTest, ARetryMakesNoSecondJobWhenTheClockHasLeaptAhead) {
  for (const bool while_away : {false, true}) {
    Wait(20 * kWhile);
    const RequestFrame frame = Frame(WholeNode());
    const JobId first = AnswerTo(frame);
    MoveClock(kJump);
    if (while_away) RestartController();
    Wait(kWhile);
    EXPECT_EQ(AnswerTo(frame), first) << while_away;
    // But answers are not kept for ever.
    Wait(20 * kWhile);
    EXPECT_NE(AnswerTo(frame), first) << while_away;
  }
}

}  // namespace
}  // namespace drover::sim
