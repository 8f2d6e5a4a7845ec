// Bounds the memory that requests' bodies take at one time: each user's, and everybody's.
#pragma once

#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "http/server.h"

namespace drover {

// By its head, in bytes. A body in chunks may be as long as any.
size_t LongestBodyOf(const HttpHead& head);

// Safe on any thread.
class BodyBudget {
 public:
  static constexpr size_t kMaxBytesOfUser = size_t{64} << 20;
  static constexpr size_t kMaxBytesOfAll = size_t{512} << 20;

  // Holds the bytes for as long as it lives. Null if they do not come free in time.
  std::shared_ptr<void> Take(uint32_t uid, size_t bytes, Duration patience);

 private:
  std::mutex mutex_;
  std::condition_variable freed_;
  size_t of_all_ = 0;
  std::map<uint32_t, size_t> of_user_;
};

}  // namespace drover
