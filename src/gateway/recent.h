// A value that is costly to fetch, and that callers within a short while may share.
#pragma once

#include <chrono>
#include <functional>
#include <mutex>
#include <optional>

#include "base/result.h"
#include "base/time.h"

namespace drover {

// Safe on any thread. While one caller fetches, the others wait for what it gets.
template <class T>
class Recent {
 public:
  explicit Recent(Duration lifetime) : lifetime_(lifetime) {}

  T Get(const std::function<T()>& fetch) {
    const std::lock_guard lock(mutex_);
    if (!value_ || std::chrono::steady_clock::now() - fetched_ >= lifetime_) {
      value_ = fetch();
      fetched_ = std::chrono::steady_clock::now();
    }
    return *value_;
  }

 private:
  const Duration lifetime_;
  std::mutex mutex_;
  std::optional<T> value_;
  std::chrono::steady_clock::time_point fetched_;
};

}  // namespace drover
