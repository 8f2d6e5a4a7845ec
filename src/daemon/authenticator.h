// Channels to and from a site's daemons: TLS 1.3 in which both ends prove who they are, with the
// cluster's key or with MUNGE credentials that are bound to the connection.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "model/auth_config.h"
#include "model/requests.h"
#include "wire/channel.h"
#include "wire/io_loop.h"
#include "wire/messages.h"
#include "wire/sockets.h"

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

// Belongs to its loop's thread, which never waits for munged. It must outlive its listeners.
class Authenticator {
 public:
  using OnPeer = std::function<void(std::unique_ptr<Channel> channel, Peer peer)>;

  // Reads the key or loads libmunge. Starts threads only when it first needs munged.
  static Result<std::unique_ptr<Authenticator>> Open(IoLoop& loop, const AuthConfig& config);
  virtual ~Authenticator() = default;

  // Takes up new settings or keys for later connections. A failure changes nothing.
  virtual Status Reload(const AuthConfig& config) = 0;

  // The channel is not yet started. Frames sent on it wait until the other end has proved to be a
  // daemon. Most failures show in on_closed, as kUnauthenticated if that is what failed.
  // Blocks only to resolve a name.
  virtual Result<std::unique_ptr<Channel>> Dial(const Endpoint& endpoint) = 0;

  // Hands over each connection to `listening`, not yet started, once its peer is known. Those that
  // fail are logged. The unproved are limited in number and in time.
  virtual std::unique_ptr<Listener> Serve(Fd listening, OnPeer on_peer) = 0;
};

}  // namespace drover
