// A command's own link to a daemon, for when none on its host relays. The command still speaks in
// plain frames, to a relay of its own that has TLS.
#pragma once

#include <memory>
#include <string_view>

#include "base/files.h"
#include "model/auth_config.h"
#include "model/requests.h"

namespace drover {

// What drover-interactive is called when it is that relay, and where it finds its two sockets.
inline constexpr std::string_view kLinkProgramName = "drover-link";
inline constexpr int kLinkCommandFd = 0;
inline constexpr int kLinkDaemonFd = 1;

// Destroying it waits for the relay, which ends once the command's end of their socket is closed.
class OwnLink {
 public:
  struct Settings {
    AuthConfig auth;
    // If it has `others`, the relay dials the leader among them, and is given no socket to it.
    Endpoint daemon;
  };

  // Carries frames between the two sockets until `command` closes.
  using RelayMain = void (*)(const Settings& settings, Fd command, Fd daemon);

  // A program that has TLS itself calls this first, and its relays are then threads.
  static void RelayInProcess(RelayMain relay);

  // `daemon` is connected. `command_end` gets the socket to speak on.
  static Result<std::unique_ptr<OwnLink>> Open(const Settings& settings, Fd daemon,
                                               Fd& command_end);
  virtual ~OwnLink() = default;
};

// Fails, saying why, if this process has no way to prove who it is. Requires: `auth` is settled.
Status CheckOwnProof(const AuthConfig& auth);

// The settings that Open() gave to the program.
Result<OwnLink::Settings> ReadLinkArguments(int argc, char** argv);

}  // namespace drover
