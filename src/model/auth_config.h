// How daemons and users prove who they are: AuthType, AuthInfo and the key file.
#pragma once

#include <cstdint>
#include <string>

#include "base/time.h"

namespace drover {

struct AuthConfig {
  // kUnset lasts only until SettleAuth().
  enum class Type : uint8_t { kUnset, kKey, kMunge };

  Type type = Type::kUnset;
  std::string key_file;
  std::string munge_socket;  // Empty: libmunge's own.
  Duration munge_ttl{};      // Zero: munged's own.
  std::string slurm_user;    // Whose MUNGE credentials are a daemon's, as root's are.
  bool operator==(const AuthConfig&) const = default;
};

}  // namespace drover
