#include "controller/token_desk.h"

#include <fcntl.h>
#include <sys/stat.h>

#include <algorithm>

#include "base/files.h"
#include "base/log.h"
#include "base/text.h"
#include "base/users.h"
#include "core/permissions.h"
#include "wire/caller.h"

namespace drover {
namespace {

constexpr size_t kTokenKeyBytes = 32;
constexpr size_t kMaxTokenKeyFileBytes = size_t{1} << 20;
constexpr size_t kMaxTokenUsers = 4096;
constexpr Duration kTokenFactsLast = std::chrono::seconds(2);
// Other readers of a token keep its times in 32 bits.
constexpr Time kLatestExpiry{std::chrono::seconds(INT32_MAX)};

// Every byte counts, as it does for Slurm and for the site's own signers.
Result<std::string> ReadTokenKey(const std::string& path) {
  ASSIGN_OR_RETURN(const Fd file, OpenFile(path, O_RDONLY | O_NONBLOCK));
  struct stat status = {};
  if (fstat(file.get(), &status) != 0) return SystemError("cannot examine {}", path);
  if ((status.st_mode & (S_IROTH | S_IWOTH)) != 0)
    return Fail("other users can read or change the key of tokens; run: chmod 600 {}", path);
  ASSIGN_OR_RETURN(std::string key, ReadAll(file.get(), kMaxTokenKeyFileBytes));
  if (key.size() < kTokenKeyBytes) return Fail("{} has fewer than {} bytes", path, kTokenKeyBytes);
  return key;
}

Error BadToken(std::string_view why) {
  return Fail(ErrorCode::kDenied, "Authentication failure: {}", why);
}

}  // namespace

Result<TokenKeys> TokenDesk::ReadSiteKeys() const {
  const TokenConfig& config = cluster_.config().tokens;
  TokenKeys keys{.user_claim = config.user_claim};
  const Result<std::string> secret = ReadTokenKey(
      config.key_file.empty() ? JoinPath(cluster_.config().controller_files.folder, "jwt_hs256.key")
                              : config.key_file);
  if (secret.ok()) {
    keys.secret = *secret;
  } else if (!config.key_file.empty() || secret.error().code != ErrorCode::kNotFound) {
    return secret.error();
  }
  if (config.jwks_file.empty()) return keys;
  ASSIGN_OR_RETURN(const std::string text, ReadFile(config.jwks_file, kMaxTokenKeyFileBytes));
  Result<std::vector<RsaPublicKey>> set = ParseKeySet(text);
  if (!set.ok()) return Fail("{}: {}", config.jwks_file, set.error().message);
  keys.public_keys = *std::move(set);
  return keys;
}

void TokenDesk::Refresh() {
  if (std::chrono::abs(cluster_.now() - refreshed_) < kTokenFactsLast) return;
  refreshed_ = cluster_.now();
  users_.clear();
  Result<TokenKeys> fresh = ReadSiteKeys();
  if (!fresh.ok() && site_keys_.ok()) LogError("no token is good: {}", fresh.error().message);
  site_keys_ = std::move(fresh);
}

Result<TokenKeys> TokenDesk::Keys() {
  Refresh();
  if (!site_keys_.ok())
    return Fail("the controller cannot use tokens: {}", site_keys_.error().message);
  TokenKeys keys = *site_keys_;
  if (keys.secret.empty()) keys.secret = cluster_.state().token_key;
  return keys;
}

std::optional<Caller> TokenDesk::FindCaller(const std::string& user) {
  if (const auto known = users_.find(user); known != users_.end()) return known->second;
  if (users_.size() >= kMaxTokenUsers) users_.clear();
  std::optional<Caller>& caller = users_[user];
  // FindUser would also take "0" for root.
  if (const Result<UserEntry> entry = FindUser(user); entry.ok() && entry->name == user)
    caller = LocalCaller(entry->uid, entry->gid);
  return caller;
}

Result<TokenDesk::Holder> TokenDesk::Identify(const Bearer& bearer) {
  const Result<TokenKeys> keys = Keys();
  // Anyone at all may be asking, so the paths stay in the log.
  if (!keys.ok()) return BadToken("the controller cannot read its keys; see its log");
  const Result<TokenClaims> claims = VerifyToken(bearer.token, *keys, cluster_.now());
  if (!claims.ok()) return BadToken(claims.error().message);
  std::string user = claims->user;
  std::optional<Caller> caller = claims->identity ? claims->identity : FindCaller(user);
  if (caller && !bearer.user.empty() && bearer.user != user) {
    if (!RunsCluster(cluster_.config(), *caller))
      return BadToken(fmt::format("the token is not that of {}", Quoted(bearer.user)));
    user = bearer.user;
    caller = FindCaller(user);
  }
  if (!caller) return BadToken(fmt::format("the controller's host has no user {}", Quoted(user)));
  return Holder{*std::move(caller), claims->expires};
}

Result<IssuedToken> TokenDesk::Issue(const Caller& caller, const IssueToken& request, Time latest,
                                     const std::function<std::string(size_t)>& random_bytes) {
  const TokenConfig& config = cluster_.config().tokens;
  const bool for_caller = request.user.empty() || request.user == caller.owner.user;
  if (!RunsCluster(cluster_.config(), caller)) {
    if (!config.users_may_create) return Denied("AuthAltParameters has disable_token_creation");
    if (!for_caller) return Denied("only root and SlurmUser get tokens for other users");
    if (request.lifespan > config.max_lifespan)
      return Denied(fmt::format("max_token_lifespan is {} s", config.max_lifespan.count() / 1000));
  }
  if (request.lifespan < std::chrono::seconds(1)) return Fail("a token lasts at least a second");
  ASSIGN_OR_RETURN(TokenKeys keys, Keys());
  const Time now = std::chrono::floor<std::chrono::seconds>(cluster_.now());
  TokenClaims claims{.user = for_caller ? caller.owner.user : request.user,
                     .issued = now,
                     .expires = std::min(now + std::min(request.lifespan, kUnlimited),
                                         IsSet(latest) ? latest : kLatestExpiry)};
  const std::optional<Caller> known = FindCaller(claims.user);
  if (!for_caller && !known)
    return Fail("Invalid user id: the controller's host has no user {}", Quoted(claims.user));
  if (for_caller && (!known || known->owner.uid != caller.owner.uid)) claims.identity = caller;
  if (keys.secret.empty()) {
    keys.secret = random_bytes(kTokenKeyBytes);
    cluster_.Emit(TokenKeyMade{keys.secret});
  }
  return IssuedToken{SignToken(claims, keys.secret), claims.expires};
}

}  // namespace drover
