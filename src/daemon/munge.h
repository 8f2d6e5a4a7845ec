// The site's munged, through libmunge, which is loaded when it is first needed.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "base/result.h"
#include "model/auth_config.h"

namespace drover {

// Calls wait for munged, and are safe on any thread. Errors name this host and the remedy, since
// they are shown at both ends of a connection.
class Munge {
 public:
  struct Credential {
    uint32_t uid = 0;
    uint32_t gid = 0;
    std::string payload;
  };

  static Result<Munge> Load(const AuthConfig& config);

  // A credential for this process's user, which only `reader`, if given, can decode.
  Result<std::string> Encode(std::string_view payload, std::optional<uint32_t> reader) const;
  Result<Credential> Decode(const std::string& text) const;

 private:
  struct Library;
  class Context;

  Munge(const Library& library, const AuthConfig& config)
      : library_(&library), socket_(config.munge_socket), ttl_(config.munge_ttl) {}

  const Library* library_;
  std::string socket_;
  Duration ttl_;
};

}  // namespace drover
