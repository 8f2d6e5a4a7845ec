// Learns from the kernel who is at the other end of a Unix socket.
#pragma once

#include <map>
#include <string>
#include <tuple>

#include "model/requests.h"

namespace drover {

// A user of this host.
Caller LocalCaller(uint32_t uid, uint32_t gid);

// Remembers names and groups for a short while, since looking them up can be slow.
class CallerDirectory {
 public:
  Result<Caller> Identify(int socket, Duration uptime);
  // A user whom MUNGE vouches for, by this host's names for the user and the address.
  Caller IdentifyRemote(uint32_t uid, uint32_t gid, const std::string& address, Duration uptime);

 private:
  struct Entry {
    Caller caller;
    Duration looked_up{};
  };

  // No address means this host.
  Caller Find(uint32_t uid, uint32_t gid, const std::string& address, Duration uptime);

  std::map<std::tuple<uint32_t, uint32_t, std::string>, Entry> entries_;
};

}  // namespace drover
