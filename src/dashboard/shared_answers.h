// Answers of the controller that viewers share, so that its work does not grow with their number.
#pragma once

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <string>

#include "base/result.h"
#include "base/time.h"

namespace drover::dashboard {

// One answer is renewed at a time, and only after a rest of four times as long as the last took.
// Meanwhile viewers get the old one. Safe on any thread.
template <class T>
class SharedAnswers {
 public:
  using Clock = std::chrono::steady_clock;
  using Value = std::shared_ptr<const T>;
  // Is given the old answer, if there is one, and may return it.
  using Fetch = std::function<Result<Value>(const Value& old)>;

  static constexpr int kRestFactor = 4;
  static constexpr size_t kMaxAnswers = 4096;
  // An answer that is this old is dropped, so nobody is shown it.
  static constexpr Duration kOldest = std::chrono::seconds(60);

  explicit SharedAnswers(std::function<Clock::time_point()> now = Clock::now)
      : now_(std::move(now)) {}

  Result<Value> Get(const std::string& key, Duration fresh_for, const Fetch& fetch) {
    std::unique_lock lock(mutex_);
    DropOld();
    if (!entries_.contains(key) && entries_.size() >= kMaxAnswers) {
      lock.unlock();
      return fetch(nullptr);
    }
    std::shared_ptr<Entry>& place = entries_[key];
    if (!place) place = std::make_shared<Entry>();
    const std::shared_ptr<Entry> entry = place;
    if (entry->fetching && !entry->value) {
      fetched_.wait(lock, [&] { return !entry->fetching || entry->value; });
      return entry->value ? Result<Value>(entry->value) : Result<Value>(entry->failure);
    }
    const Clock::time_point began = now_();
    if (entry->value && (began - entry->time < fresh_for || fetches_ > 0 || began < rest_until_))
      return entry->value;

    const Value old = entry->value;
    entry->fetching = true;
    ++fetches_;
    lock.unlock();
    Result<Value> fresh = fetch(old);
    lock.lock();
    --fetches_;
    entry->fetching = false;
    entry->time = now_();
    // After a failure nothing is kept, so that viewers learn of it.
    entry->value = fresh.ok() ? *fresh : nullptr;
    entry->failure = fresh.error();
    if (fresh.ok())
      rest_until_ = std::max(rest_until_, entry->time + kRestFactor * (entry->time - began));
    fetched_.notify_all();
    return fresh;
  }

  void Forget(const std::string& key) {
    const std::lock_guard lock(mutex_);
    entries_.erase(key);
  }

 private:
  struct Entry {
    Value value;
    Error failure;
    Clock::time_point time;
    bool fetching = false;
  };

  void DropOld() {
    const Clock::time_point now = now_();
    if (now < next_sweep_) return;
    next_sweep_ = now + std::chrono::seconds(1);
    std::erase_if(entries_, [&](const auto& item) {
      const Entry& entry = *item.second;
      return !entry.fetching && (!entry.value || now - entry.time > kOldest);
    });
  }

  const std::function<Clock::time_point()> now_;
  std::mutex mutex_;
  std::condition_variable fetched_;
  std::map<std::string, std::shared_ptr<Entry>> entries_;
  size_t fetches_ = 0;
  Clock::time_point rest_until_;
  Clock::time_point next_sweep_;
};

}  // namespace drover::dashboard
