// Purges old records at the start and every hour, a batch at a time between the controllers'
// writes.
#pragma once

#include <memory>

#include "dbd/storage.h"

namespace drover::dbd {

// Belongs to the loop's thread, and must outlive the storage's.
class Purges {
 public:
  Purges(Loop& loop, Storage& storage, const ServerConfig& config)
      : loop_(loop), storage_(storage), config_(config) {}
  ~Purges() { loop_.Cancel(timer_); }

  // By the configuration as it is now. One that is under way stops.
  void Begin();

 private:
  class Round;

  void Continue(const std::shared_ptr<Round>& round);

  Loop& loop_;
  Storage& storage_;
  const ServerConfig& config_;
  std::shared_ptr<Round> round_;
  Loop::TimerId timer_ = Loop::TimerId::kNone;
};

}  // namespace drover::dbd
