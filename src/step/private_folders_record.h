// What a node's spool holds of a job's private folders.
#pragma once

#include <cstdint>
#include <string>

#include "model/isolation.h"

namespace drover {

struct PrivateFoldersRecord {
  static constexpr uint32_t kVersion = 1;

  uint32_t version = 0;
  std::string folder;    // The job's, under BasePath.
  PrivateFolders rules;  // As they were when the job started.
  FIELDS(version, folder, rules)
};

}  // namespace drover
