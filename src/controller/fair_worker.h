// Shares a worker between users. It is handed only a few of each user's tasks at a time, so a task
// waits behind no more than those of each other user.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <map>

#include "wire/loop.h"

namespace drover {

// Belongs to the loop's thread, and must outlive the worker.
class FairWorker {
 public:
  // The worker has the second while the loop hears of the first.
  static constexpr size_t kTasksOfUserOnWorker = 2;

  struct Task {
    std::function<bool()> is_wanted;  // If not when its turn comes, it is dropped.
    // Runs on the worker. What it returns is then run on the loop.
    std::function<std::function<void()>()> work;
  };

  FairWorker(Loop& loop, Worker& worker) : loop_(loop), worker_(worker) {}

  void Run(uint32_t uid, Task task);
  size_t UnfinishedOf(uint32_t uid) const;

 private:
  struct User {
    size_t on_worker = 0;
    std::list<Task> waiting;
  };

  void HandOver(uint32_t uid);

  Loop& loop_;
  Worker& worker_;
  std::map<uint32_t, User> users_;  // Those with unfinished tasks.
};

}  // namespace drover
