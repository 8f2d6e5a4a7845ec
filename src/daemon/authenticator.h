// Channels to and from a site's daemons: TLS 1.3 in which both ends prove who they are, with the
// cluster's key or with MUNGE credentials that are bound to the connection.
#pragma once

#include <functional>
#include <memory>

#include "daemon/peer.h"
#include "model/auth_config.h"
#include "model/requests.h"
#include "wire/channel.h"
#include "wire/io_loop.h"
#include "wire/messages.h"
#include "wire/sockets.h"

namespace drover {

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
  // Blocks only to resolve a name. With Endpoint::others, it is a channel of a LeaderFinder.
  virtual Result<std::unique_ptr<Channel>> Dial(const Endpoint& endpoint) = 0;
  // The same, on a socket that is connected already.
  virtual std::unique_ptr<Channel> DialOver(Fd socket) = 0;
  // The same, to where a command chose. It never blocks, and gives away nothing of use elsewhere.
  virtual Result<std::unique_ptr<Channel>> DialForCommand(const Endpoint& endpoint) = 0;

  // Hands over each connection to `listening`, not yet started, once its peer is known and has sent
  // a frame. Those that fail are logged. The unproved are limited in number and in time.
  virtual std::unique_ptr<Listener> Serve(Fd listening, OnPeer on_peer) = 0;
};

// Whether this host's munged makes and reads a credential. It waits for the answer.
Status CheckMunge(const AuthConfig& config);
// For a daemon that is starting. It goes on, since munged may be starting too.
void WarnIfMungeIsDown(const AuthConfig& config);

}  // namespace drover
