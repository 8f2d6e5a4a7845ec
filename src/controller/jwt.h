// JSON Web Tokens (RFC 7519): signed with HS256, and checked with that or with RS256.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "model/requests.h"

namespace drover {

struct TokenClaims {
  std::string user;
  Time issued;
  Time expires;
  // For a user whom the controller's host does not know. Its `host` is not carried.
  std::optional<Caller> identity;
};

struct RsaPublicKey {
  std::string id;
  std::string modulus;  // Big-endian, as is the next.
  std::string exponent;
};

struct TokenKeys {
  std::string secret;  // Empty: no HS256 token is good.
  std::vector<RsaPublicKey> public_keys;
  std::string user_claim;  // Looked for after "sun" and "username".
};

std::string SignToken(const TokenClaims& claims, std::string_view secret);
// The error says what is wrong, and never quotes the token.
Result<TokenClaims> VerifyToken(std::string_view token, const TokenKeys& keys, Time now);
// The RS256 keys of a JWKS document (RFC 7517).
Result<std::vector<RsaPublicKey>> ParseKeySet(std::string_view text);

}  // namespace drover
