// slurm.conf and the files that go with it, as the controller hands them to nodes.
#pragma once

#include <string>
#include <vector>

#include "base/fields.h"

namespace drover {

struct ConfigFile {
  std::string name;  // Without a folder. Include lines are rewritten to match.
  std::string text;
  bool common = false;      // It must be the same on every host, as gres.conf need not be.
  bool owner_only = false;  // The original is not for everyone to read.
  FIELDS(name, text, common, owner_only)
};

struct ConfigFiles {
  std::vector<ConfigFile> files;  // slurm.conf is the last.
  std::string digest;
  std::string common_digest;  // Of the common files alone. Never equal to `digest`.
  FIELDS(files, digest, common_digest)
};

}  // namespace drover
