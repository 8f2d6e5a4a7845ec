// Unix and TCP sockets, all non-blocking and close-on-exec, and channels over them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>

#include "base/files.h"
#include "wire/channel.h"
#include "wire/io_loop.h"

namespace drover {

// Replaces a stale socket, but is kBusy if a process listens there. These two take a folder of any
// length, with a name of up to 80 bytes in it.
Result<Fd> ListenUnix(const std::string& path, mode_t mode);
Result<Fd> ConnectUnix(const std::string& path);

// An empty address means all of this host's; port 0 means any that is free.
Result<Fd> ListenTcp(const std::string& address, uint16_t port);
uint16_t LocalPort(int socket);
// Blocks only to resolve the name. A failure to connect may show later, on the socket.
Result<Fd> ConnectTcp(const std::string& address, uint16_t port);

// The address that ConnectTcp() would try first.
Result<std::string> ResolveAddress(const std::string& host);
bool IsNumericAddress(const std::string& address);
// The numeric address that a connection there would come from. Empty if there is no route.
std::string SourceAddressTowards(const std::string& address, uint16_t port);
// Numeric, and empty if the peer has gone.
std::string PeerAddress(int socket);
// Up to the first dot. The address itself if it has no name that leads back to it. May block.
std::string HostNameAt(const std::string& address);

// Accepts connections for as long as it lives, and pauses while descriptors run out.
class Listener {
 public:
  virtual ~Listener() = default;
  static std::unique_ptr<Listener> Create(IoLoop& loop, Fd socket,
                                          std::function<void(Fd)> on_connection);
};

std::unique_ptr<Channel> MakePlainChannel(IoLoop& loop, Fd socket);

}  // namespace drover
