// Keeps any one user from taking all of a daemon's descriptors or memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <string_view>

#include "base/result.h"

namespace drover {

// Root is not limited. Refusals are kUnreachable, so that a command in a burst tries again.
class Quota {
 public:
  struct Limits {
    size_t connections = 0;
    size_t bytes = 0;
  };

  // One connection's part of its user's quota. It may outlive the Quota.
  class Ticket {
   public:
    virtual ~Ticket() = default;
    // The connection now holds this much. A little is always allowed, and so is less than before.
    virtual Status Hold(size_t bytes) = 0;
    // Holds a frame of a reply, and `besides`. Fails too if no channel could carry it.
    Status HoldReply(std::string_view frame, size_t besides);
  };

  explicit Quota(Limits limits) : limits_(limits) {}

  Result<std::unique_ptr<Ticket>> Admit(uint32_t uid);

 private:
  struct Use;
  class CountedTicket;

  const Limits limits_;
  std::map<uint32_t, std::shared_ptr<Use>> users_;
};

}  // namespace drover
