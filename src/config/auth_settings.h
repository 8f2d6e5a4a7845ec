// AuthType and AuthInfo, which slurm.conf and slurmdbd.conf share.
#pragma once

#include <string>
#include <string_view>

#include "base/result.h"
#include "model/auth_config.h"

namespace drover {

Status SetAuthType(AuthConfig& auth, std::string_view value);
Status SetAuthInfo(AuthConfig& auth, std::string_view value);

// Fills in what the file at `conf_path` left unsaid. The key is drover.key beside that file, or
// slurm.key if only that is there. No AuthType means MUNGE, unless a key is named or is there.
void SettleAuth(AuthConfig& auth, const std::string& conf_path, const std::string& slurm_user);

}  // namespace drover
