// Decides who gets in: has tokens checked by the controller, and shares out the gateway's threads.
#pragma once

#include <chrono>
#include <condition_variable>
#include <map>
#include <memory>
#include <mutex>

#include "http/server.h"
#include "wire/client.h"

namespace drover {

// From Slurm's headers or from Authorization.
Result<Bearer> BearerOf(const HttpHead& head);

// Safe on any thread.
class Doorkeeper {
 public:
  // Streams of events count too.
  static constexpr size_t kMaxRequestsOfUser = 128;

  // Leaves `controller` carrying the token.
  Result<CallerFacts> Identify(Client& controller, const Bearer& bearer);
  // Holds one of the user's places for as long as it lives. Null if none is left.
  std::shared_ptr<void> Admit(uint32_t uid);

 private:
  using Clock = std::chrono::steady_clock;

  struct Known {
    CallerFacts facts;
    Clock::time_point checked;
  };

  std::mutex mutex_;
  std::condition_variable check_ended_;
  size_t strangers_in_check_ = 0;
  std::map<Bearer, Known> known_;
  std::map<uint32_t, size_t> requests_;  // By uid.
};

}  // namespace drover
