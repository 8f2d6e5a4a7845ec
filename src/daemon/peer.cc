#include "daemon/peer.h"

namespace drover {

Result<Caller> CallerOf(const Peer& peer, const Hello& hello) {
  if (!peer.user) return hello.caller;
  if (hello.role == Hello::Role::kRelay) return *peer.user;
  return Fail(ErrorCode::kDenied,
              "a daemon must run as root or SlurmUser, and that at {} runs as {}", peer.address,
              peer.user->owner.user);
}

}  // namespace drover
