// One life of a simulated daemon: its loop and its worker threads, all of which stop when it dies.
#pragma once

#include <functional>
#include <map>
#include <memory>
#include <vector>

#include "sim/timeline.h"
#include "wire/loop.h"

namespace drover::sim {

// What others may know of a process, for as long as they like.
struct Life {
  bool running = true;
  bool host_crashed = false;  // So its peers were not told that it is gone.
  bool paused = false;
};

class Process : public Loop {
 public:
  explicit Process(Timeline& timeline);
  ~Process() override;

  std::shared_ptr<const Life> life() const { return life_; }
  bool running() const { return life_->running; }
  // May be called from inside its own code, which then runs on to its return, heard by no one.
  void Kill(bool host_crashed) { *life_ = {false, host_crashed}; }
  // As SIGSTOP and SIGCONT. With the second, what fell due meanwhile runs at once.
  void SetPaused(bool paused);
  // Destroys what was yet to run.
  void DropCallbacks();

  // Its tasks run whole, between other events, and now and then much later.
  Worker& AddWorker();

  Time Now() const override { return timeline_.Now(); }
  Duration Uptime() const override { return timeline_.elapsed() + uptime_offset_; }
  TimerId After(Duration delay, std::function<void()> callback) override;
  void Cancel(TimerId timer) override { callbacks_.extract(timer); }
  void Post(std::function<void()> callback) override;

 private:
  class Lane;

  void Fire(TimerId id);

  Timeline& timeline_;
  const Duration uptime_offset_;
  const std::shared_ptr<Life> life_ = std::make_shared<Life>();
  uint64_t last_timer_ = 0;
  std::map<TimerId, std::function<void()>> callbacks_;
  std::vector<TimerId> overdue_;
  std::vector<std::unique_ptr<Lane>> lanes_;  // The first is for Post().
};

}  // namespace drover::sim
