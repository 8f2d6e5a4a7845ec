#include "wire/caller.h"

#include <sys/socket.h>

#include <chrono>

#include "base/users.h"
#include "wire/sockets.h"

namespace drover {
namespace {

constexpr Duration kRememberFor = std::chrono::seconds(10);
constexpr size_t kMaxEntries = 4096;

}  // namespace

Caller LocalCaller(uint32_t uid, uint32_t gid) {
  Caller caller{.owner = {uid, gid, UserName(uid), GroupName(gid)}, .host = ShortHostName()};
  for (const uint32_t group : GroupsOf(caller.owner.user, gid)) {
    caller.groups.push_back(GroupName(group));
  }
  return caller;
}

Result<Caller> CallerDirectory::Identify(int socket, Duration uptime) {
  ucred peer = {};
  socklen_t size = sizeof peer;
  if (getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) != 0) {
    return SystemError("cannot learn who is calling");
  }
  if (peer.uid == static_cast<uid_t>(-1)) {
    return Fail(ErrorCode::kDenied, "the kernel does not know who is calling");
  }
  return Find(peer.uid, peer.gid, "", uptime);
}

Caller CallerDirectory::IdentifyRemote(uint32_t uid, uint32_t gid, const std::string& address,
                                       Duration uptime) {
  return Find(uid, gid, address.empty() ? "0.0.0.0" : address, uptime);
}

Caller CallerDirectory::Find(uint32_t uid, uint32_t gid, const std::string& address,
                             Duration uptime) {
  const std::tuple key(uid, gid, address);
  if (const auto known = entries_.find(key);
      known != entries_.end() && uptime - known->second.looked_up < kRememberFor) {
    return known->second.caller;
  }
  if (entries_.size() >= kMaxEntries) entries_.clear();
  Caller caller = LocalCaller(uid, gid);
  if (!address.empty()) caller.host = HostNameAt(address);
  return (entries_[key] = {std::move(caller), uptime}).caller;
}

}  // namespace drover
