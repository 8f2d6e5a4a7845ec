// Finding a user's login for a registry, in enroot's file or Docker's.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/documents.h"
#include "image/reference.h"

namespace drover {

struct FoundLogin {
  std::optional<Login> login;
  std::string file;  // Where it is from, or else where the user should put one.
};

// `environment` is the job's, with HOME. No error repeats any part of a login.
Result<FoundLogin> FindLogin(const ImageReference& reference,
                             const std::vector<std::string>& environment);

}  // namespace drover
