#include "controller/jwt.h"

#include <openssl/core_names.h>
#include <openssl/crypto.h>
#include <openssl/err.h>
#include <openssl/evp.h>
#include <openssl/hmac.h>
#include <openssl/param_build.h>

#include <algorithm>
#include <array>
#include <memory>
#include <nlohmann/json.hpp>

#include "base/text.h"

namespace drover {
namespace {

using JwtObject = nlohmann::json;

constexpr size_t kMaxTokenBytes = size_t{16} << 10;
constexpr size_t kLeastModulusBytes = 256;
constexpr double kLatestTokenSecond = 1e11;

const unsigned char* Octets(std::string_view bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

std::string ToBase64Url(std::string_view bytes) {
  std::string text((bytes.size() + 2) / 3 * 4 + 1, '\0');
  text.resize(EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()), Octets(bytes),
                              static_cast<int>(bytes.size())));
  std::erase(text, '=');
  std::ranges::replace(text, '+', '-');
  std::ranges::replace(text, '/', '_');
  return text;
}

// Empty unless `text` is exactly what ToBase64Url makes of something.
std::string FromBase64Url(std::string_view text) {
  std::string padded(text);
  std::ranges::replace(padded, '-', '+');
  std::ranges::replace(padded, '_', '/');
  padded.resize((padded.size() + 3) / 4 * 4, '=');
  std::string bytes(padded.size(), '\0');
  if (EVP_DecodeBlock(reinterpret_cast<unsigned char*>(bytes.data()), Octets(padded),
                      static_cast<int>(padded.size())) < 0) {
    return {};
  }
  bytes.resize(text.size() * 3 / 4);
  return ToBase64Url(bytes) == text ? bytes : std::string();
}

std::string Hs256(std::string_view text, std::string_view secret) {
  std::array<unsigned char, 32> mac = {};
  CHECK(HMAC(EVP_sha256(), secret.data(), static_cast<int>(secret.size()), Octets(text),
             text.size(), mac.data(), nullptr) != nullptr);
  return {mac.begin(), mac.end()};
}

bool IsSignedBy(const RsaPublicKey& key, std::string_view text, std::string_view signature) {
  const auto number = [](std::string_view bytes) {
    return std::unique_ptr<BIGNUM, decltype(&BN_free)>(
        BN_bin2bn(Octets(bytes), static_cast<int>(bytes.size()), nullptr), BN_free);
  };
  const auto modulus = number(key.modulus);
  const auto exponent = number(key.exponent);
  OSSL_PARAM_BLD* builder = OSSL_PARAM_BLD_new();
  OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_N, modulus.get());
  OSSL_PARAM_BLD_push_BN(builder, OSSL_PKEY_PARAM_RSA_E, exponent.get());
  OSSL_PARAM* parameters = OSSL_PARAM_BLD_to_param(builder);
  EVP_PKEY_CTX* maker = EVP_PKEY_CTX_new_from_name(nullptr, "RSA", nullptr);
  EVP_MD_CTX* digest = EVP_MD_CTX_new();
  EVP_PKEY* made = nullptr;
  const bool good =
      EVP_PKEY_fromdata_init(maker) == 1 &&
      EVP_PKEY_fromdata(maker, &made, EVP_PKEY_PUBLIC_KEY, parameters) == 1 &&
      EVP_DigestVerifyInit(digest, nullptr, EVP_sha256(), nullptr, made) == 1 &&
      EVP_DigestVerify(digest, Octets(signature), signature.size(), Octets(text), text.size()) == 1;
  EVP_MD_CTX_free(digest);
  EVP_PKEY_free(made);
  EVP_PKEY_CTX_free(maker);
  OSSL_PARAM_free(parameters);
  OSSL_PARAM_BLD_free(builder);
  ERR_clear_error();
  return good;
}

// Empty if there is no such text.
std::string ClaimText(const JwtObject& object, const std::string& name) {
  const auto found = object.find(name);
  return found != object.end() && found->is_string() ? found->get<std::string>() : std::string();
}

std::optional<Time> ClaimTime(const JwtObject& object, const std::string& name) {
  const auto found = object.find(name);
  if (found == object.end() || !found->is_number()) return std::nullopt;
  const double seconds = std::clamp(found->get<double>(), 0.0, kLatestTokenSecond);
  return Time(std::chrono::seconds(static_cast<int64_t>(seconds)));
}

std::optional<Caller> ClaimedIdentity(const JwtObject& payload, const std::string& user) {
  const Result<uint32_t> uid = ParseUint32(ClaimText(payload, "drover_uid"));
  const Result<uint32_t> gid = ParseUint32(ClaimText(payload, "drover_gid"));
  if (!uid.ok() || !gid.ok()) return std::nullopt;
  return Caller{{*uid, *gid, user, ClaimText(payload, "drover_group")},
                SplitList(ClaimText(payload, "drover_groups"))};
}

// Each algorithm has keys of its own, so a header can't have one kind taken for the other.
Status CheckSignature(const JwtObject& header, std::string_view text, const std::string& signature,
                      const TokenKeys& keys) {
  const std::string algorithm = ClaimText(header, "alg");
  bool good = false;
  if (algorithm == "HS256") {
    const std::string expected = keys.secret.empty() ? std::string() : Hs256(text, keys.secret);
    good = !expected.empty() && signature.size() == expected.size() &&
           CRYPTO_memcmp(signature.data(), expected.data(), expected.size()) == 0;
  } else if (algorithm == "RS256") {
    const std::string id = ClaimText(header, "kid");
    good = std::ranges::any_of(keys.public_keys, [&](const RsaPublicKey& key) {
      return key.id == id && IsSignedBy(key, text, signature);
    });
  } else {
    return Fail("the token's algorithm is not HS256 or RS256");
  }
  return good ? Status() : Fail("the token is not signed with a key of this cluster");
}

}  // namespace

std::string SignToken(const TokenClaims& claims, std::string_view secret) {
  JwtObject payload;
  payload["exp"] = UnixSeconds(claims.expires);
  payload["iat"] = UnixSeconds(claims.issued);
  payload["sun"] = claims.user;
  if (claims.identity) {
    payload["drover_uid"] = std::to_string(claims.identity->owner.uid);
    payload["drover_gid"] = std::to_string(claims.identity->owner.gid);
    payload["drover_group"] = claims.identity->owner.group;
    payload["drover_groups"] = Join(claims.identity->groups, ",");
  }
  const std::string text =
      ToBase64Url(R"({"alg":"HS256","typ":"JWT"})") + '.' +
      ToBase64Url(payload.dump(-1, ' ', false, JwtObject::error_handler_t::replace));
  return text + '.' + ToBase64Url(Hs256(text, secret));
}

Result<TokenClaims> VerifyToken(std::string_view token, const TokenKeys& keys, Time now) {
  const Error malformed = Fail("the token is no JSON Web Token");
  if (token.size() > kMaxTokenBytes) return malformed;
  const std::vector<std::string> parts = Split(token, '.');
  if (parts.size() != 3) return malformed;
  const JwtObject header = JwtObject::parse(FromBase64Url(parts[0]), nullptr, false);
  if (!header.is_object() || header.contains("crit")) return malformed;
  RETURN_IF_ERROR(
      CheckSignature(header, token.substr(0, token.rfind('.')), FromBase64Url(parts[2]), keys));
  const JwtObject payload = JwtObject::parse(FromBase64Url(parts[1]), nullptr, false);
  if (!payload.is_object()) return malformed;

  const std::optional<Time> expires = ClaimTime(payload, "exp");
  if (!expires) return Fail("the token has no expiry");
  if (*expires <= now) return Fail("the token has expired");
  if (ClaimTime(payload, "nbf").value_or(now) > now) return Fail("the token is not yet valid");
  TokenClaims claims{ClaimText(payload, "sun"), ClaimTime(payload, "iat").value_or(Time()),
                     *expires};
  if (claims.user.empty()) claims.user = ClaimText(payload, "username");
  if (claims.user.empty() && !keys.user_claim.empty())
    claims.user = ClaimText(payload, keys.user_claim);
  if (claims.user.empty()) return Fail("the token names no user");
  // An identity provider names users, and gives out no uids.
  if (ClaimText(header, "alg") == "HS256") claims.identity = ClaimedIdentity(payload, claims.user);
  return claims;
}

Result<std::vector<RsaPublicKey>> ParseKeySet(std::string_view text) {
  const JwtObject set = JwtObject::parse(text, nullptr, false);
  const auto listed = set.find("keys");
  if (listed == set.end() || !listed->is_array()) return Fail("it is no JSON with a list \"keys\"");
  std::vector<RsaPublicKey> keys;
  for (const JwtObject& entry : *listed) {
    const std::string algorithm = ClaimText(entry, "alg");
    if (ClaimText(entry, "kty") != "RSA" || ClaimText(entry, "use") == "enc" ||
        (!algorithm.empty() && algorithm != "RS256")) {
      continue;
    }
    RsaPublicKey key{ClaimText(entry, "kid"), FromBase64Url(ClaimText(entry, "n")),
                     FromBase64Url(ClaimText(entry, "e"))};
    if (key.modulus.size() < kLeastModulusBytes || key.exponent.empty())
      return Fail("its key {} is malformed, or has fewer than 2048 bits", Quoted(key.id));
    keys.push_back(std::move(key));
  }
  if (keys.empty()) return Fail("it has no RS256 key");
  return keys;
}

}  // namespace drover
