#include "step/idle_supervisors.h"

#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <thread>

namespace drover {
namespace {

constexpr RunKind kAlice{.uid = 1001};
constexpr Duration kEndlessPatience = std::chrono::hours(1);

// Forks a process that offers itself once, and exits with the size of what it is given.
pid_t ForkIdler(IdleSupervisors& idle, Duration patience) {
  const pid_t pid = fork();
  if (pid != 0) return pid;
  const Fd door = IdleSupervisors(std::move(idle)).TakeDoor();
  _exit(static_cast<int>(AwaitAssignment(door, kAlice, patience, 100).bytes.size()));
}

int BytesGivenTo(pid_t idler) {
  int status = 0;
  EXPECT_EQ(waitpid(idler, &status, 0), idler);
  return WIFEXITED(status) ? WEXITSTATUS(status) : -1;
}

TEST(IdleSupervisorsTest, ServesOnlyItsOwnKindAndOnlyOnce) {
  IdleSupervisors idle = *IdleSupervisors::Create();
  const pid_t idler = ForkIdler(idle, kEndlessPatience);
  do {
    std::this_thread::yield();
    ASSERT_FALSE(idle.Assign({.uid = 1002}, "another user's", {}));
    ASSERT_FALSE(idle.Assign({.uid = kAlice.uid, .home = 1}, "elsewhere", {}));
  } while (!idle.Assign(kAlice, "run", {}));
  EXPECT_FALSE(idle.Assign(kAlice, "second", {}));
  EXPECT_EQ(BytesGivenTo(idler), 3);
}

TEST(IdleSupervisorsTest, RunIsNeitherLostNorDoubledWhenPatienceEnds) {
  IdleSupervisors idle = *IdleSupervisors::Create();
  for (int round = 0; round < 50; ++round) {
    const pid_t idler = ForkIdler(idle, Duration(round % 2));
    std::this_thread::sleep_for(std::chrono::microseconds(round * 40));
    const bool assigned = idle.Assign(kAlice, "run", {});
    EXPECT_EQ(BytesGivenTo(idler), assigned ? 3 : 0);
  }
}

TEST(IdleSupervisorsTest, LeavesWhenTheSpawnerDoes) {
  pid_t idler = 0;
  {
    IdleSupervisors idle = *IdleSupervisors::Create();
    idler = ForkIdler(idle, kEndlessPatience);
  }
  EXPECT_EQ(BytesGivenTo(idler), 0);
}

}  // namespace
}  // namespace drover
