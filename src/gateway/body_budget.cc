#include "gateway/body_budget.h"

#include "base/text.h"

namespace drover {

size_t LongestBodyOf(const HttpHead& head) {
  const size_t most = HttpLimits().body_bytes;
  const Result<uint64_t> length = ParseUnsigned(head.Header("content-length").value_or("0"), most);
  return length.ok() && !head.Header("transfer-encoding") ? *length : most;
}

std::shared_ptr<void> BodyBudget::Take(uint32_t uid, size_t bytes, Duration patience) {
  std::unique_lock lock(mutex_);
  const auto fits = [&] {
    const auto own = of_user_.find(uid);
    return (own == of_user_.end() ? 0 : own->second) + bytes <= kMaxBytesOfUser &&
           of_all_ + bytes <= kMaxBytesOfAll;
  };
  if (!freed_.wait_for(lock, patience, fits)) return nullptr;
  of_all_ += bytes;
  of_user_[uid] += bytes;
  return {this, [this, uid, bytes](void*) {
            const std::lock_guard ending(mutex_);
            of_all_ -= bytes;
            of_user_[uid] -= bytes;
            if (of_user_[uid] == 0) of_user_.erase(uid);
            freed_.notify_all();
          }};
}

}  // namespace drover
