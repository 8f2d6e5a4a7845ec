// Waiting between tries, and sleeping until there is news.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>

#include "base/time.h"

namespace drover::kube {

// Never jumps.
inline Duration SteadyNow() {
  return std::chrono::duration_cast<Duration>(std::chrono::steady_clock::now().time_since_epoch());
}

// Each delay is twice the last, up to a limit.
class Backoff {
 public:
  static constexpr Duration kFirst{250};
  static constexpr Duration kLongest = std::chrono::seconds(30);

  Duration Next() { return last_ = std::clamp(last_ * 2, kFirst, kLongest); }
  void Reset() { last_ = {}; }

 private:
  Duration last_{};
};

// One thread sleeps on it, and any other wakes or stops that one.
class Alarm {
 public:
  // Each returns false once it has been stopped. Only the second is cut short by Wake().
  bool Sleep(Duration length) {
    std::unique_lock lock(mutex_);
    return !changed_.wait_for(lock, length, [&] { return stopped_; });
  }
  bool AwaitNews(Duration at_most) {
    std::unique_lock lock(mutex_);
    changed_.wait_for(lock, at_most, [&] { return stopped_ || woken_; });
    woken_ = false;
    return !stopped_;
  }

  void Wake() { Raise(woken_); }
  void Stop() { Raise(stopped_); }

 private:
  void Raise(bool& flag) {
    const std::lock_guard lock(mutex_);
    flag = true;
    changed_.notify_all();
  }

  std::mutex mutex_;
  std::condition_variable changed_;
  bool woken_ = false;
  bool stopped_ = false;
};

}  // namespace drover::kube
