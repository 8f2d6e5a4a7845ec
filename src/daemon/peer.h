// Who is at the other end of an authenticated channel.
#pragma once

#include <optional>
#include <string>

#include "model/requests.h"
#include "wire/messages.h"

namespace drover {

struct Peer {
  // Set for a plain user, whom MUNGE vouches for. Otherwise the peer is a daemon of the site: it
  // holds the key, or MUNGE says that it is root, SlurmUser or this process's own user.
  std::optional<Caller> user;
  std::string address;  // Numeric.
};

// Whom a peer that said `hello` speaks for. A daemon is believed. A user is no one but that user,
// and is refused any role but kRelay.
Result<Caller> CallerOf(const Peer& peer, const Hello& hello);

}  // namespace drover
