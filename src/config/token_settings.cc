#include "config/token_settings.h"

#include "base/files.h"
#include "base/text.h"

namespace drover {

Status SetAltAuthTypes(ClusterDraft& /*draft*/, std::string_view value, Remarks& /*remarks*/) {
  for (const std::string& type : SplitList(value)) {
    if (!ListHas("auth/jwt,jwt", type)) return Fail("{} is not auth/jwt", Quoted(type));
  }
  return {};
}

Status SetAltAuthParameters(ClusterDraft& draft, std::string_view value, Remarks& /*remarks*/) {
  TokenConfig& tokens = draft.config.tokens;
  for (const std::string& item : SplitList(value)) {
    const size_t equals = item.find('=');
    const std::string name = ToLower(item.substr(0, equals));
    const std::string text = equals == std::string::npos ? "" : item.substr(equals + 1);
    if (name == "disable_token_creation" && text.empty()) {
      tokens.users_may_create = false;
    } else if (name == "jwt_key" && !text.empty()) {
      tokens.key_file = JoinPath(ParentFolder(draft.config.path), text);
    } else if (name == "jwks" && !text.empty()) {
      tokens.jwks_file = JoinPath(ParentFolder(draft.config.path), text);
    } else if (name == "userclaimfield" && !text.empty()) {
      tokens.user_claim = text;
    } else if (name == "max_token_lifespan") {
      ASSIGN_OR_RETURN(const uint64_t seconds, ParseUnsigned(text, INT32_MAX));
      tokens.max_lifespan = seconds == 0 ? kUnlimited : Duration(std::chrono::seconds(seconds));
    } else {
      return Fail(
          "{} is not one of jwt_key=FILE, jwks=FILE, userclaimfield=NAME, "
          "max_token_lifespan=SECONDS and disable_token_creation",
          Quoted(item));
    }
  }
  return {};
}

}  // namespace drover
