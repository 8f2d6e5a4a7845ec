#include "config/auth_settings.h"

#include <unistd.h>

#include <chrono>

#include "base/files.h"
#include "base/paths.h"
#include "base/text.h"

namespace drover {

Status SetAuthType(AuthConfig& auth, std::string_view value) {
  std::string name = ToLower(value);
  if (name.starts_with("auth/")) name.erase(0, name.find('/') + 1);
  if (name == "munge") {
    auth.type = AuthConfig::Type::kMunge;
  } else if (name == "slurm" || name == "none") {
    auth.type = AuthConfig::Type::kKey;
  } else {
    return Fail("{} is not auth/munge or auth/slurm", Quoted(value));
  }
  return {};
}

Status SetAuthInfo(AuthConfig& auth, std::string_view value) {
  for (const std::string& item : SplitList(value)) {
    const size_t equals = item.find('=');
    const std::string name = ToLower(item.substr(0, equals));
    const std::string text = equals == std::string::npos ? "" : item.substr(equals + 1);
    if (item.starts_with('/')) {
      auth.munge_socket = item;
    } else if (name == "socket") {
      if (!text.starts_with('/')) return Fail("socket= needs the full path of munged's socket");
      auth.munge_socket = text;
    } else if (name == "ttl") {
      ASSIGN_OR_RETURN(const uint64_t seconds, ParseUnsigned(text, INT32_MAX));
      auth.munge_ttl = std::chrono::seconds(seconds);
    } else if (name != "cred_expire" && name != "use_client_ids") {
      // There are no job credentials to expire, and a caller's host always names the caller.
      return Fail("{} is not one of socket, ttl, cred_expire and use_client_ids", Quoted(item));
    }
  }
  return {};
}

void SettleAuth(AuthConfig& auth, const std::string& conf_path, const std::string& slurm_user) {
  auth.slurm_user = slurm_user;
  bool has_key = !auth.key_file.empty();
  if (!has_key) {
    const std::string folder = ParentFolder(conf_path);
    auth.key_file = JoinPath(folder, "drover.key");
    has_key = Exists(auth.key_file);
    // Slurm itself reads this only for auth/slurm, so it says nothing about the type.
    if (std::string slurms = JoinPath(folder, "slurm.key"); !has_key && Exists(slurms)) {
      auth.key_file = std::move(slurms);
    }
  }
  if (auth.type != AuthConfig::Type::kUnset) return;
  auth.type = has_key ? AuthConfig::Type::kKey : AuthConfig::Type::kMunge;
}

}  // namespace drover
