// Tokens, with which a caller of the REST API proves who it is to the controller.
#pragma once

#include <cstdint>
#include <string>

#include "base/fields.h"
#include "base/time.h"

namespace drover {

// AuthAltParameters
struct TokenConfig {
  std::string key_file;    // jwt_key=
  std::string jwks_file;   // jwks=: the public keys of an identity provider.
  std::string user_claim;  // userclaimfield=
  bool users_may_create = true;
  Duration max_lifespan = kUnlimited;  // Of those that users create.
};

// What a request carries if it is not made as the user who opened the connection.
struct Bearer {
  std::string token;
  std::string user;  // X-SLURM-USER-NAME. If it is not the token's, that must run the cluster.
  auto operator<=>(const Bearer&) const = default;
  FIELDS(token, user)
};

struct IssuedToken {
  std::string token;
  Time expires;
  FIELDS(token, expires)
};

// scontrol token
struct IssueToken {
  using Reply = IssuedToken;
  std::string user;  // Empty: the caller.
  Duration lifespan = std::chrono::minutes(30);
  FIELDS(user, lifespan)
};

// The log's event: the key with which the controller signs where the site has given none.
struct TokenKeyMade {
  std::string key;
  FIELDS(key)
};

}  // namespace drover
