#include "sim/process.h"

#include <algorithm>
#include <chrono>
#include <utility>

namespace drover::sim {

// Runs tasks late but in order.
class Process::Lane : public Worker {
 public:
  Lane(Process& process, Duration longest_delay)
      : process_(process), longest_delay_(longest_delay) {}

  void Run(std::function<void()> task) override {
    Timeline& timeline = process_.timeline_;
    last_due_ = std::max(last_due_, timeline.elapsed() + timeline.UpTo(longest_delay_));
    process_.After(last_due_ - timeline.elapsed(), std::move(task));
  }

 private:
  Process& process_;
  const Duration longest_delay_;
  Duration last_due_{};
};

Process::Process(Timeline& timeline)
    : timeline_(timeline), uptime_offset_(timeline.UpTo(std::chrono::hours(1000))) {
  lanes_.push_back(std::make_unique<Lane>(*this, Duration(20)));
}

Process::~Process() {
  life_->running = false;
  DropCallbacks();
}

void Process::DropCallbacks() {
  while (!callbacks_.empty()) Cancel(callbacks_.begin()->first);
}

Worker& Process::AddWorker() {
  return *lanes_.emplace_back(std::make_unique<Lane>(*this, std::chrono::seconds(2)));
}

Loop::TimerId Process::After(Duration delay, std::function<void()> callback) {
  const TimerId id{++last_timer_};
  callbacks_[id] = std::move(callback);
  timeline_.After(delay, [this, id, life = life_] {
    if (life->running) life->paused ? overdue_.push_back(id) : Fire(id);
  });
  return id;
}

void Process::Fire(TimerId id) {
  if (const auto due = callbacks_.extract(id)) due.mapped()();
}

void Process::SetPaused(bool paused) {
  life_->paused = paused;
  if (paused) return;
  for (const TimerId id : std::exchange(overdue_, {})) {
    if (running()) Fire(id);
  }
}

void Process::Post(std::function<void()> callback) { lanes_.front()->Run(std::move(callback)); }

}  // namespace drover::sim
